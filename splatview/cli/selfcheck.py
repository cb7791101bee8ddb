"""The checks of `info --check` and `bench`: a sort and a small image on an adapter must match NumPy's."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import wgpu

import splatview as sv

from ..gpu.adapters import is_cpu, open_device
from ..render.first_use.scenes import known_scene
from ..render.method_choice import has_cpu_extra
from ..sort import sort_arrays
from ..sort.check import trying_keys
from ..testing import psnr

SORT_SIZES = (1_000, 1_000_003)  # Some drivers fail only when many workgroups run together.
MIN_PSNR = {"quads": 48, "tiles": 55, "cpu": 55}  # in dB, by method

Outcome = tuple[bool, str]  # whether a check passed, and what it measured


class CheckResult(NamedTuple):
    """One line of the report."""

    name: str
    passed: bool
    detail: str

    @property
    def verdict(self) -> str:
        return "ok" if self.passed else "FAILED"


def device_if_any(adapter: str | None) -> wgpu.GPUDevice | None:
    """Open a device, or return None on a machine where only the CPU method can draw."""
    if adapter is None and has_cpu_extra() and not sv.adapters():
        return None
    return open_device(adapter)


def methods_on(device: wgpu.GPUDevice | None) -> list[str]:
    """Return the methods that are worth trying. The CPU's is not, beside a GPU. None means no adapter."""
    methods = [] if device is None else ["quads", "tiles"]
    if has_cpu_extra() and (device is None or is_cpu(device)):
        methods.append("cpu")
    return methods


def run_checks(device: wgpu.GPUDevice | None) -> Iterator[CheckResult]:
    """Check the sort and each method, and yield each result at once. A failure does not stop the rest."""
    if device is not None:
        for count in SORT_SIZES:
            yield _attempt(f"sort of {count:,} pairs", partial(_check_sort, device, count))
    for method in methods_on(device):
        yield _attempt(f"image by {method}", partial(_check_image, device, method))


def require(results: Iterable[CheckResult]) -> None:
    """Raise DeviceError if any check failed."""
    if failed := [result.name for result in results if not result.passed]:
        raise sv.DeviceError(f"this adapter failed: {'; '.join(failed)}. Put this output in a bug report")


def compare_images(image: object, other: object, min_psnr: int) -> Outcome:
    """Pass if the images agree to at least this many dB."""
    score = psnr(image, other)
    return score >= min_psnr, f"{score:.1f} dB, of {min_psnr} needed"


def _attempt(name: str, check: Callable[[], Outcome]) -> CheckResult:
    try:
        return CheckResult(name, *check())
    except (sv.DeviceError, wgpu.GPUError) as error:
        return CheckResult(name, False, " ".join(str(error).split()))


def _check_sort(device: wgpu.GPUDevice, count: int) -> Outcome:
    keys = trying_keys(count)
    order = np.argsort(keys, kind="stable")
    sorted_keys, values = sort_arrays(keys, np.arange(count, dtype=np.uint32), device=device)
    wrong = np.count_nonzero((sorted_keys != keys[order]) | (values != order))
    return not wrong, f"{wrong:,} out of place"


def _check_image(device: wgpu.GPUDevice | None, method: str) -> Outcome:
    splats, camera, expected = known_scene()
    with sv.Renderer(splats, device=device, method=method) as renderer:
        frame = renderer.capture(camera)
        if renderer.method != method:
            return False, f"it is wrong here, so {renderer.method} are drawn in its place"
        return compare_images(frame, expected, MIN_PSNR[method])
