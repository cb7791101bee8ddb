"""For `info --check` and `bench`: the sort and a small image on an adapter, against NumPy."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import wgpu

import splatview as sv

from ..render.trial_scenes import known_scene
from ..sort import sort_arrays
from ..sort.check import trying_keys
from ..testing import psnr

SORT_SIZES = (1_000, 1_000_003)  # some drivers fail only where many workgroups meet
LEAST_PSNR = {"quads": 48, "tiles": 55}
FAULTS = sv.DeviceError, wgpu.GPUError


class Check(NamedTuple):
    name: str
    passed: bool
    detail: str

    @property
    def verdict(self) -> str:
        return "ok" if self.passed else "FAILED"


def run_checks(device: wgpu.GPUDevice) -> Iterator[Check]:
    """One failure does not stop the rest."""
    for count in SORT_SIZES:
        yield _attempt(f"sort of {count:,} pairs", partial(_check_sort, device, count))
    for method in LEAST_PSNR:
        yield _attempt(f"image by {method}", partial(_check_image, device, method))


def require(checks: Iterable[Check]) -> None:
    if failed := [check.name for check in checks if not check.passed]:
        raise sv.DeviceError(f"this adapter failed: {'; '.join(failed)}. Put this output in a bug report")


def likeness(image: object, other: object, least: int) -> tuple[bool, str]:
    score = psnr(image, other)
    return score >= least, f"{score:.1f} dB, of {least} needed"


def _attempt(name: str, check: Callable[[], tuple[bool, str]]) -> Check:
    try:
        return Check(name, *check())
    except FAULTS as error:
        return Check(name, False, " ".join(str(error).split()))


def _check_sort(device: wgpu.GPUDevice, count: int) -> tuple[bool, str]:
    keys = trying_keys(count)
    order = np.argsort(keys, kind="stable")
    sorted_keys, values = sort_arrays(keys, np.arange(count, dtype=np.uint32), device=device)
    wrong = np.count_nonzero((sorted_keys != keys[order]) | (values != order))
    return not wrong, f"{wrong:,} out of place"


def _check_image(device: wgpu.GPUDevice, method: str) -> tuple[bool, str]:
    splats, camera, expected = known_scene()
    with sv.Renderer(splats, device=device, method=method) as renderer:
        if renderer.method != method:
            return False, f"it is wrong here, so {renderer.method} are drawn in its place"
        return likeness(renderer.capture(camera), expected, LEAST_PSNR[method])
