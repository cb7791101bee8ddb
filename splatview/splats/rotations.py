"""Quaternions, as w, x, y, z, and their matrices."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def unit_quats(quats: Array) -> Array:
    """Return (N, 4) quaternions at unit length, in float64, where no float32's square overflows."""
    wide = quats.astype(np.float64)
    return wide / np.sqrt(np.einsum("ij,ij->i", wide, wide))[:, None]


def rotations_of(quats: Array) -> Array:
    """Return the (N, 3, 3) matrices of (N, 4) quaternions. One that is zero or not finite gives NaN."""
    from scipy.spatial.transform import Rotation  # The import takes 0.3 s, which most loads can do without.

    with np.errstate(invalid="ignore"):
        units = unit_quats(quats)
    invalid = np.isnan(units.sum(axis=1))
    units[invalid] = 1
    matrices = Rotation.from_quat(units[:, [1, 2, 3, 0]]).as_matrix() if len(units) else np.empty((0, 3, 3))
    matrices[invalid] = np.nan
    return matrices


def quats_of(matrices: Array) -> Array:
    """Return the (N, 4) unit quaternions of (N, 3, 3) rotations.

    A reflection is taken as its negative, which is a rotation that does the same to a Gaussian.
    """
    from scipy.spatial.transform import Rotation

    if not len(matrices):
        return np.empty((0, 4))
    rotations = matrices * np.sign(np.linalg.det(matrices))[:, None, None]
    return Rotation.from_matrix(rotations).as_quat()[:, [3, 0, 1, 2]]


def left_product(quats: Array) -> Array:
    """Return the (..., 4, 4) matrices that multiply a quaternion by these, from the left.

    Unlike SciPy's products, these keep a quaternion's length, which a splat's spin depends on.
    """
    w, x, y, z = np.moveaxis(quats, -1, 0)
    rows = [[w, -x, -y, -z], [x, w, -z, y], [y, z, w, -x], [z, -y, x, w]]
    return np.moveaxis(np.array(rows), (0, 1), (-2, -1))


def multiply_quats(left: Array, right: Array) -> Array:
    """Return the (N, 4) Hamilton products of quaternions of any length. Either side may have one row."""
    return (left_product(left) @ right[..., None])[..., 0]
