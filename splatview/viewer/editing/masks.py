"""Masks with a bool for each splat, and quick ways to compute them for millions of splats."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...camera import Camera, Matrix
from ...common.threads import ThreadPool

Mask = NDArray[np.bool_]
Means = NDArray[np.float32]  # (N, 3) centres.

BLOCK_ROWS = 1 << 16  # The temporary arrays of a block stay in the processor's cache.
MAX_THREADS = 8

_threads = ThreadPool(MAX_THREADS)


class PackedMask(NamedTuple):
    """A mask in an eighth of the memory, as the undo history keeps it."""

    bits: NDArray[np.uint8]
    length: int

    @classmethod
    def of(cls, mask: Mask) -> "PackedMask":
        return cls(np.packbits(mask), len(mask))

    def unpacked(self) -> Mask:
        return np.unpackbits(self.bits, count=self.length).view(bool)


def union(first: Mask | None, second: Mask | None) -> Mask | None:
    """Return the union of two masks, where None stands for no splats."""
    if first is None or second is None:
        return second if first is None else first
    return first | second


def count_of(mask: Mask | None) -> int:
    return 0 if mask is None else int(np.count_nonzero(mask))


def in_box(means: Means, box: ArrayLike) -> Mask:
    """Return which centres lie in a crop box, by the comparison that the GPU makes."""
    with np.errstate(over="ignore"):
        low, high = np.array(box, np.float32)[..., None]

    def test(block: Means) -> Mask:
        columns = np.ascontiguousarray(block.T)
        return np.logical_and.reduce((columns >= low) & (columns <= high))

    return _by_blocks(test, means)


def in_sphere(means: Means, to_world: Matrix, centre: Matrix, radius: float) -> Mask:
    """Return which centres lie in a sphere of the world. `to_world` is their 4x4 transform."""
    to_unit_sphere = to_world[:3] / radius
    to_unit_sphere[:, 3] -= centre / radius

    def test(block: Means) -> Mask:
        x, y, z = _transformed(block, to_unit_sphere)
        return x * x + y * y + z * z <= 1

    return _by_blocks(test, means)


def in_region(means: Means, to_world: Matrix, camera: Camera, region: Mask) -> Mask:
    """Return which centres a camera sees at the pixels of an (H, W) region, whatever is in front of them."""
    is_pinhole = camera.lens.has_projection_matrix and not camera.lens.has_parallel_rays
    if is_pinhole:
        project = partial(_project_by_matrix, camera.K @ (camera.view @ to_world)[:3])
    else:
        project = partial(_project_by_lens, camera, to_world)

    def test(block: Means) -> Mask:
        x, y, depth = project(block)
        inside = (depth > camera.near) & (depth < camera.far)
        inside &= (x >= 0) & (x < camera.width) & (y >= 0) & (y < camera.height)
        # Splats outside the picture look up pixel 0, which is quicker than leaving them out.
        pixels = (y.astype(np.int32) * camera.width + x.astype(np.int32)) * inside
        return inside & region.ravel().take(pixels)

    return _by_blocks(test, means)


def _transformed(block: Means, matrix: Matrix) -> Means:
    """Return a 3x4 matrix times each centre, as three rows. The matrix was composed in float64."""
    single = matrix.astype(np.float32)
    # A matrix product would start BLAS's own threads, which fight with ours and take ten times as long.
    rows = np.einsum("ij,jn->in", single[:, :3], np.ascontiguousarray(block.T))
    rows += single[:, 3:]
    return rows


def _project_by_matrix(matrix: Matrix, block: Means) -> NDArray[np.floating]:
    rows = _transformed(block, matrix)
    rows[:2] /= rows[2]
    return rows


def _project_by_lens(camera: Camera, to_world: Matrix, block: Means) -> NDArray[np.floating]:
    return camera.project(block @ to_world[:3, :3].T + to_world[:3, 3]).T


def _by_blocks(test: Callable[[Means], Mask], means: Means) -> Mask:
    """Apply a test to every centre, a block at a time and on several threads."""
    blocks = [means[start : start + BLOCK_ROWS] for start in range(0, len(means), BLOCK_ROWS)]
    with np.errstate(all="ignore"):  # A centre in the camera's own plane divides by zero.
        return np.concatenate(list(_threads.map(test, blocks))) if len(blocks) > 1 else test(means)
