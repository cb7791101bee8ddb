"""Baking matrices into splats: their centres, their covariances and their view-dependent colour."""

import numpy as np

from .arrays import Arrays
from .harmonics import sh_maps
from .rotations import Array, left_product, quats_of, rotations_of

BLOCK = 4096  # splats moved at a time


def copies(source: Arrays, matrices: Array, *, discs: bool, stretch_sh: bool) -> Arrays:
    """A copy of the splats under each of (M, 4, 4) matrices, which may stretch, shear or mirror.

    An instance stretches the directions of its SH too, whereas a glTF node only turns them.
    The centres are float64. An invalid splat stays invalid.
    """
    count = len(source)
    result = Arrays.zeros(len(matrices) * count, source.degree, np.float64)
    if not len(result):
        return result
    means, quats, scales, opacities, sh = (
        values.reshape(len(matrices), count, *values.shape[1:]) for values in vars(result).values()
    )
    opacities[:] = source.opacities
    step = min(BLOCK // count + 1, 256)
    for some in (slice(first, first + step) for first in range(0, len(matrices), step)):
        linear, shift = matrices[some, :3, :3], matrices[some, None, :3, 3]
        left, stretch, right = np.linalg.svd(linear)
        turns = left @ right  # the nearest rotations or reflections
        uniform = (stretch[:, 0] - stretch[:, 2] <= 1e-6 * stretch[:, 0]).all()
        undo = left / (stretch + 1e-12 * stretch[:, :1] + 1e-100)[:, None] @ right if stretch_sh else turns
        products, colours = left_product(quats_of(turns)), sh_maps(undo.mT, source.degree)
        for rows in (slice(first, first + BLOCK) for first in range(0, count, BLOCK)):
            means[some, rows] = source.means[rows] @ linear.mT + shift
            sh[some, rows] = colours[:, None] @ source.sh[rows]
            if uniform:
                quats[some, rows] = source.quats[rows] @ products.mT
                scales[some, rows] = source.scales[rows] * stretch[:, :1, None]
            else:
                sizes = source.scales[rows] * [1, 1, not discs]
                quats[some, rows], scales[some, rows] = _reshaped(linear, source.quats[rows], sizes)
    return result


def _reshaped(linear: Array, quats: Array, scales: Array) -> tuple[Array, Array]:
    """The principal axes of Gaussians, longest first, under each of matrices that do not keep angles."""
    axes = linear[:, None] @ (rotations_of(quats) * scales[:, None, :])
    valid = np.isfinite(axes).all(axis=(2, 3)) & (scales >= 0).all(axis=1)
    turns, sizes, _ = np.linalg.svd(np.where(valid[..., None, None], axes, 0))
    turned = quats_of(turns.reshape(-1, 3, 3)).reshape(len(linear), -1, 4)
    return turned, np.where(valid[..., None], sizes, np.nan)


def rotate_in_place(arrays: Arrays, rotation: Array) -> None:
    """Turn splats about the point (0, 0, 0) by a 3x3 rotation, with no second copy of their arrays."""
    if np.array_equal(rotation, np.eye(3)):
        return
    quat_map = left_product(quats_of(rotation[None]))[0]
    sh_map = sh_maps(rotation.T[None], arrays.degree)[0]
    for first in range(0, len(arrays), BLOCK):
        rows = slice(first, first + BLOCK)
        arrays.means[rows] = arrays.means[rows] @ rotation.T
        arrays.quats[rows] = arrays.quats[rows] @ quat_map.T
        if arrays.degree:
            arrays.sh[rows] = sh_map @ arrays.sh[rows]
