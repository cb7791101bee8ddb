"""Covariances of many splats as a (6, N) array, whose rows are xx, yy, zz, xy, xz and yz.

With a row for each entry, the formulas below are a few passes over contiguous memory.
"""

import numpy as np

from .rotations import Array, unit_quats

DIAGONAL = slice(0, 3)
FIRST_AXES, SECOND_AXES = [0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]  # the two axes of each row
MATRIX = [[0, 3, 4], [3, 1, 5], [4, 5, 2]]  # the row for each entry of a 3x3 matrix


def covariances_of(quats: Array, scales: Array, kernel: str) -> Array:
    """Return (6, N) float64 covariances from (N, 4) quaternions and (N, 3) scales. A disc's is flat."""
    w, x, y, z = np.ascontiguousarray(unit_quats(quats).T)
    half_axes = [
        (0.5 - y * y - z * z, x * y + w * z, x * z - w * y),
        (x * y - w * z, 0.5 - x * x - z * z, y * z + w * x),
        (x * z + w * y, y * z - w * x, 0.5 - x * x - y * y),
    ]
    covariances = np.zeros((6, len(quats)))
    for axis in range(2 if kernel == "disc" else 3):
        covariances += outer_products(2 * np.array(half_axes[axis]) * scales[:, axis])
    return covariances


def outer_products(vectors: Array) -> Array:
    """Return the (6, N) products of (3, N) vectors with themselves."""
    return vectors[FIRST_AXES] * vectors[SECOND_AXES]


def squared_mahalanobis(covariances: Array, offsets: Array) -> Array:
    """Return the (N,) squared lengths of (3, N) offsets, in standard deviations of their covariances."""
    xx, yy, zz, xy, xz, yz = covariances
    x, y, z = offsets
    # The inverse is the matrix of cofactors, divided by the determinant.
    cxx, cyy, czz = yy * zz - yz * yz, xx * zz - xz * xz, xx * yy - xy * xy
    cxy, cxz, cyz = xz * yz - xy * zz, xy * yz - xz * yy, xy * xz - xx * yz
    form = cxx * x * x + cyy * y * y + czz * z * z + 2 * (cxy * x * y + cxz * x * z + cyz * y * z)
    return form / (xx * cxx + xy * cxy + xz * cxz)
