"""`splatview info --check`: the sort and a small image on this adapter, against NumPy."""

from collections.abc import Callable, Iterator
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


class Check(NamedTuple):
    name: str
    passed: bool
    detail: str


def run_checks(renderer: sv.Renderer) -> Iterator[Check]:
    """Check an empty renderer that sorts with 32-bit keys. One failure does not stop the rest."""
    for count in SORT_SIZES:
        yield _attempt(f"sort of {count:,} pairs", partial(_check_sort, renderer.device, count))
    splats, camera, expected = known_scene()
    renderer.add(splats)
    for method in LEAST_PSNR:
        yield _attempt(f"image by {method}", partial(_check_image, renderer, method, camera, expected))


def _attempt(name: str, check: Callable[[], tuple[bool, str]]) -> Check:
    try:
        return Check(name, *check())
    except (sv.DeviceError, wgpu.GPUError) as error:
        return Check(name, False, " ".join(str(error).split()))


def _check_sort(device: wgpu.GPUDevice, count: int) -> tuple[bool, str]:
    keys = trying_keys(count)
    order = np.argsort(keys, kind="stable")
    sorted_keys, values = sort_arrays(keys, np.arange(count, dtype=np.uint32), device=device)
    wrong = np.count_nonzero((sorted_keys != keys[order]) | (values != order))
    return not wrong, f"{wrong:,} out of place"


def _check_image(renderer: sv.Renderer, method: str, camera: sv.Camera, expected: object) -> tuple[bool, str]:
    renderer.method = method
    if renderer.method != method:
        return False, f"it is wrong here, so {renderer.method} are drawn in its place"
    score = psnr(renderer.capture(camera, dtype=np.float32), expected)
    return score >= LEAST_PSNR[method], f"{score:.1f} dB, of {LEAST_PSNR[method]} needed"
