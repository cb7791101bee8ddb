"""`splatview info --check`: the sort and a small image on this adapter, against NumPy."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import wgpu

import splatview as sv

from ..camera import Matrix
from ..sort import sort_arrays
from ..splats import SH_C0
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
    camera, splats = sv.Camera.look_at((0, 0, 0), (0, 0, 1), width=67, height=45), _spheres()
    renderer.add(splats)
    expected = _draw_spheres(splats, camera)
    for method in LEAST_PSNR:
        yield _attempt(f"image by {method}", partial(_check_image, renderer, method, camera, expected))


def _attempt(name: str, check: Callable[[], tuple[bool, str]]) -> Check:
    try:
        return Check(name, *check())
    except (sv.DeviceError, wgpu.GPUError) as error:
        return Check(name, False, " ".join(str(error).split()))


def _check_sort(device: wgpu.GPUDevice, count: int) -> tuple[bool, str]:
    random = np.random.default_rng(count)
    # Each key comes about four times, so that an unstable sort shows.
    keys = random.choice(random.integers(0, 2**32, count // 4, dtype=np.uint32), count)
    order = np.argsort(keys, kind="stable")
    sorted_keys, values = sort_arrays(keys, np.arange(count, dtype=np.uint32), device=device)
    wrong = np.count_nonzero((sorted_keys != keys[order]) | (values != order))
    return not wrong, f"{wrong:,} out of place"


def _check_image(renderer: sv.Renderer, method: str, camera: sv.Camera, expected: Matrix) -> tuple[bool, str]:
    renderer.method = method
    score = psnr(renderer.capture(camera, dtype=np.float32), expected)
    return score >= LEAST_PSNR[method], f"{score:.1f} dB, of {LEAST_PSNR[method]} needed"


def _spheres(count: int = 3000) -> sv.Splats:
    """Round, faint splats from far to near, all with their centres in the picture."""
    random = np.random.default_rng(0)
    directions = np.column_stack([random.uniform(-1, 1, (count, 2)) * (0.65, 0.45), np.ones(count)])
    means = directions * np.linspace(6, 2, count)[:, None]
    scales = random.uniform(0.01, 0.1, (count, 1)).repeat(3, axis=1)
    opacities, colors = random.uniform(0.05, 0.9, count), random.random((count, 3))
    return sv.Splats.from_colors(means, random.normal(size=(count, 4)), scales, opacities, colors)


def _draw_spheres(splats: sv.Splats, camera: sv.Camera) -> Matrix:
    """The picture of round splats, given from far to near, for a camera at the origin."""
    image = np.zeros((camera.height, camera.width, 3))
    pixels = np.dstack(np.meshgrid(np.arange(camera.width), np.arange(camera.height))) + 0.5
    for mean, scale, opacity, sh in zip(
        splats.means, splats.scales, splats.opacities, splats.sh, strict=True
    ):
        slope, spread = mean[:2] / mean[2], camera.K[0, 0] * scale[0] / mean[2]
        covariance = spread**2 * (np.eye(2) + np.outer(slope, slope)) + splats.blur * np.eye(2)
        offsets = pixels - camera.project(mean)[:2]
        alpha = opacity * np.exp(-0.5 * np.sum(offsets @ np.linalg.inv(covariance) * offsets, axis=2))
        hit = alpha >= 1 / 255
        image[hit] += alpha[hit, None] * (0.5 + SH_C0 * sh[0] - image[hit])
    return image
