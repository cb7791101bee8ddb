"""Conversion between a camera's intrinsics and a host engine's projection matrix.

A host's camera looks along -Z with +Y up, and its matrices act on column vectors.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..common.arrays import Matrix, finite_array

FLIP_YZ = np.diag([1.0, -1.0, -1.0, 1.0])  # This turns OpenCV's axes into OpenGL's, and back.
WEBGPU_CLIP_DEPTH, OPENGL_CLIP_DEPTH = (0, 1), (-1, 1)


class AssumedClipDepth(tuple[float, float]):
    """The type of the default `clip_depth`. It tells the default from an equal range that a caller gave."""


ASSUMED_CLIP_DEPTH = AssumedClipDepth(WEBGPU_CLIP_DEPTH)


class HostProjection(NamedTuple):
    """What a projection matrix says of a camera. The fields mean what those of `Camera` do."""

    K: Matrix
    near: float
    far: float
    is_perspective: bool
    reversed_z: bool


def decompose(
    projection: ArrayLike, width: int, height: int, clip_depth: tuple[float, float]
) -> tuple[HostProjection, Matrix]:
    """Read a projection matrix. Also return the 4x4 mirror that it applies, which belongs in the view."""
    depth_range = _checked_clip_depth(clip_depth)
    matrix = _normalised(finite_array("projection", projection, (4, 4)))
    is_perspective = bool(matrix[3, 2])
    ends = _depths_at(matrix, depth_range)
    if isinstance(clip_depth, AssumedClipDepth):
        _refuse_opengl_matrix(matrix)
    elif depth_range == OPENGL_CLIP_DEPTH and is_perspective and abs(matrix[2, 2]) < 0.99:
        raise ValueError(
            "this projection matrix never reaches a clip depth of -1, so it is not OpenGL's: "
            "it is for reversed depth from 1 to 0. Pass clip_depth=(0, 1)"
        )
    shift_x, shift_y = -matrix[:2, 2] if is_perspective else matrix[:2, 3]
    K = np.diag([abs(matrix[0, 0]) * width / 2, abs(matrix[1, 1]) * height / 2, 1])
    K[:2, 2] = (1 + shift_x) * width / 2, (1 - shift_y) * height / 2
    mirror = np.diag([math.copysign(1, matrix[0, 0]), math.copysign(1, matrix[1, 1]), 1, 1])
    return HostProjection(K, min(ends), max(ends), is_perspective, reversed_z=ends[0] > ends[1]), mirror


def compose(projection: HostProjection, width: int, height: int, clip_depth: tuple[float, float]) -> Matrix:
    """Return the projection matrix that `decompose` would read as this."""
    (fx, _, cx), (_, fy, cy), _ = projection.K
    near, far = projection.near, projection.far
    shift = np.array([2 * cx / width - 1, 1 - 2 * cy / height])
    matrix = np.diag([2 * fx / width, 2 * fy / height, 0, 0])
    if projection.is_perspective:
        stretch = 1 / (1 - near / far)
        matrix[:2, 2] = -shift
        matrix[2:, 2:] = [[-stretch, -near * stretch], [-1, 0]]
    elif far == math.inf:
        raise ValueError("an orthographic camera needs a finite far to have a projection matrix")
    else:
        matrix[:2, 3] = shift
        matrix[2:, 2:] = [[-1 / (far - near), -near / (far - near)], [0, 1]]
    if projection.reversed_z:
        matrix[2] = matrix[3] - matrix[2]
    if _checked_clip_depth(clip_depth) == OPENGL_CLIP_DEPTH:
        matrix[2] = 2 * matrix[2] - matrix[3]
    return matrix


def _checked_clip_depth(clip_depth: tuple[float, float]) -> tuple[float, float]:
    low, high = finite_array("clip_depth", clip_depth, (2,)).tolist()
    if (low, high) not in (WEBGPU_CLIP_DEPTH, OPENGL_CLIP_DEPTH):
        raise ValueError(
            f"clip_depth must be (0, 1), or (-1, 1) for OpenGL; got {clip_depth!r}. "
            "Reversed depth is recognised from the matrix"
        )
    return low, high


def _normalised(matrix: Matrix) -> Matrix:
    """Check that a camera can express the matrix, and scale its last row to (0, 0, -1, 0) or (0, 0, 0, 1)."""
    is_perspective = matrix[3, 2] != 0
    if (matrix[2, 3] == -1 and matrix[3, 2] not in (0, -1)) or matrix[3, :2].any():
        raise ValueError(f"projection's last row is {matrix[3]}. Is it transposed?")
    scale = -matrix[3, 2] if is_perspective else matrix[3, 3]
    if scale <= 0 or (is_perspective and (matrix[3, 3] or not matrix[2, 3])):
        raise ValueError(f"projection's last row must be 0, 0, -1, 0 or 0, 0, 0, 1; got {matrix[3]}")
    matrix = matrix / scale
    off_axis = matrix[:2, 3] if is_perspective else matrix[:2, 2]
    if np.abs([matrix[0, 1], matrix[1, 0], *matrix[2, :2], *off_axis]).max() > 1e-6:
        raise ValueError("projection is sheared or oblique, which a Camera cannot express")
    if not is_perspective and not matrix[2, 2]:
        raise ValueError("projection maps every depth to the same value")
    return matrix


def _depths_at(matrix: Matrix, clip_depths: tuple[float, float]) -> list[float]:
    """Return the depth in front of the camera that has each clip depth, or infinity where none has."""
    slope, offset = matrix[2, 2:].tolist()
    if not matrix[3, 2]:
        return [(offset - z) / slope for z in clip_depths]
    return [offset / (slope + z) if (slope + z) * offset > 0 else math.inf for z in clip_depths]


def _refuse_opengl_matrix(matrix: Matrix) -> None:
    """Raise if clip depths of 0 to 1 leave only a thin slab of what would be an ordinary view in OpenGL."""
    near, far = sorted(_depths_at(matrix, WEBGPU_CLIP_DEPTH))
    opengl_near, opengl_far = sorted(_depths_at(matrix, OPENGL_CLIP_DEPTH))
    rounding = 1e-5 * far  # The matrix may have been float32.
    is_thin_slab = far < math.inf and far - rounding <= 2 * near
    is_ordinary_in_opengl = -rounding <= opengl_near <= opengl_far / 10 + rounding
    if matrix[3, 2] and abs(matrix[2, 2]) < 0.99:  # This perspective never reaches a clip depth of -1.
        is_ordinary_in_opengl = False
    if is_thin_slab and is_ordinary_in_opengl:
        raise ValueError(
            f"this looks like an OpenGL projection matrix, with near {max(opengl_near, 0):.4g} and far "
            f"{opengl_far:.4g}: pass clip_depth=(-1, 1). If it really shows only the depths from {near:.4g} "
            f"to {far:.4g}, pass clip_depth=(0, 1)"
        )
