"""Applying matrices to splats: to their centres, their covariances and their view-dependent colour."""

import numpy as np

from .arrays import ARRAYS, Arrays
from .harmonics import sh_maps
from .rotations import Array, left_product, quats_of, rotations_of

SPLATS_PER_BLOCK = 8192  # Few enough for the temporary arrays to stay in the processor's cache.
MAX_SH_MAPS_PER_BLOCK = 256  # Fitting one takes 60 KB at degree 4.
JACOBI_SWEEPS = 4  # Enough for float32, since each sweep squares the error.
# For each pair of axes: the matrix that multiplies a quaternion from the right by the axis of the turn that
# takes the first towards the second.
_PLANES = {
    pair: (left_product(np.eye(4)) @ axis).T.astype(np.float32)
    for pair, axis in {(0, 1): (0, 0, 0, 1), (0, 2): (0, 0, -1, 0), (1, 2): (0, 1, 0, 0)}.items()
}


def copies(source: Arrays, matrices: Array, *, discs: bool, stretch_sh: bool) -> Arrays:
    """Return a copy of the splats under each of (M, 4, 4) matrices, with float64 means. See `place`."""
    result = Arrays.zeros(len(matrices) * len(source), source.degree, np.float64)
    place(source, matrices, result, discs=discs, stretch_sh=stretch_sh)
    return result


def place(source: Arrays, matrices: Array, result: Arrays, *, discs: bool, stretch_sh: bool) -> None:
    """Write a copy of the splats under each matrix. An invalid splat stays invalid.

    Args:
        source: N splats.
        matrices: (M, 4, 4) transforms, which may stretch, shear or mirror.
        result: Room for M * N splats of at least the source's degree. If M is 1, it may share the
            source's arrays.
        discs: Whether the splats' third scale is ignored.
        stretch_sh: Whether a stretch changes the directions of the SH, as it does for an instance. A glTF
            node only turns them.
    """
    count = len(source)
    if not count or not len(matrices):
        return
    means, quats, scales, opacities, sh = (
        values.reshape(len(matrices), count, *values.shape[1:])
        for values in (getattr(result, name) for name in ARRAYS)
    )
    sh = sh[:, :, : source.sh.shape[1]]
    opacities[:] = source.opacities
    step = max(SPLATS_PER_BLOCK // count, 1)
    if source.degree:
        step = min(step, MAX_SH_MAPS_PER_BLOCK)
    for first_copy in range(0, len(matrices), step):
        some = slice(first_copy, first_copy + step)
        linear, shift = matrices[some, :3, :3], matrices[some, None, :3, 3]
        factors = _uniform_scale_factors(linear)
        if factors is not None:
            quat_maps = left_product(quats_of(linear / factors))
        if source.degree:
            color_maps = sh_maps(_direction_maps(linear, stretch_sh), source.degree)[:, None]
        for first in range(0, count, SPLATS_PER_BLOCK):
            rows = slice(first, first + SPLATS_PER_BLOCK)
            means[some, rows] = source.means[rows] @ linear.mT + shift
            sh[some, rows] = color_maps @ source.sh[rows] if source.degree else source.sh[rows]
            if factors is not None:
                quats[some, rows] = source.quats[rows] @ quat_maps.mT
                scales[some, rows] = source.scales[rows] * factors
            else:
                kept_axes = [1, 1, 0 if discs else 1]
                quats[some, rows], sizes = _stretched(
                    linear, source.quats[rows], source.scales[rows] * kept_axes
                )
                scales[some, rows] = sizes * kept_axes


def rotate_in_place(arrays: Arrays, rotation: Array) -> None:
    """Turn splats about the point (0, 0, 0) by a 3x3 rotation, with no second copy of their arrays."""
    if not np.array_equal(rotation, np.eye(3)):
        matrix = np.eye(4)
        matrix[:3, :3] = rotation
        place(arrays, matrix[None], arrays, discs=False, stretch_sh=False)


def _uniform_scale_factors(linear: Array) -> Array | None:
    """Return the (M, 1, 1) factors by which matrices scale, or None unless all of them keep angles."""
    gram = linear.mT @ linear
    squares = np.trace(gram, axis1=1, axis2=2)[:, None, None] / 3
    keeps_angles = (squares > 0).all() and (abs(gram - squares * np.eye(3)) <= 1e-6 * squares).all()
    return np.sqrt(squares) if keeps_angles else None


def _direction_maps(linear: Array, stretch: bool) -> Array:
    """Return the matrices that take a view direction after each transform to the direction before it."""
    left, sizes, right = np.linalg.svd(linear)
    if stretch:  # The inverse, kept finite where a matrix flattens the scene.
        left = left / (sizes + 1e-12 * sizes[:, :1] + 1e-100)[:, None]
    return (left @ right).mT


def _stretched(linear: Array, quats: Array, scales: Array) -> tuple[Array, Array]:
    """Return the (M, N, 4) quaternions and (M, N, 3) scales of N Gaussians under M matrices of any kind."""
    scales = np.where(scales >= 0, scales, np.nan)
    axes = np.einsum("mij,njk->ikmn", linear, rotations_of(quats) * scales[:, None, :], optimize=True)
    new_quats, new_scales = _principal_axes(axes.reshape(3, 3, -1))
    return new_quats.T.reshape(len(linear), -1, 4), new_scales.T.reshape(len(linear), -1, 3)


def _principal_axes(matrices: Array) -> tuple[Array, Array]:
    """Return the left singular vectors of (3, 3, N) matrices as (4, N) quaternions, and the (3, N) values.

    The values come largest first. This is the one-sided Jacobi method, which turns pairs of rows until they
    are orthogonal. Working on all the matrices at once, it is several times as fast as `np.linalg.svd`.
    """
    magnitudes = abs(matrices).max(axis=(0, 1)) + 1e-300
    rows = list((matrices / magnitudes).astype(np.float32, order="C"))
    quats = np.zeros((4, matrices.shape[2]), np.float32)
    quats[0] = 1
    for _ in range(JACOBI_SWEEPS):
        for (p, q), product in _PLANES.items():
            a, b = rows[p], rows[q]
            angles = np.arctan2(2 * (a * b).sum(axis=0), (a * a - b * b).sum(axis=0)) / 2
            cos, sin = np.cos(angles), np.sin(angles)
            rows[p], rows[q] = cos * a + sin * b, cos * b - sin * a
            quats = np.cos(angles / 2) * quats + np.sin(angles / 2) * (product @ quats)
    return quats, np.linalg.norm(rows, axis=1) * magnitudes
