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
    # This is written out because every first frame needs it, and importing SciPy takes 0.3 s.
    with np.errstate(invalid="ignore"):
        w, x, y, z = unit_quats(quats).T
    rows = [
        [1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)],
        [2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)],
        [2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)],
    ]
    return np.moveaxis(np.array(rows), 2, 0)


def quats_of(matrices: Array) -> Array:
    """Return the (N, 4) unit quaternions of (N, 3, 3) rotations.

    A reflection is taken as its negative, which is a rotation that does the same to a Gaussian.
    """
    from scipy.spatial.transform import Rotation  # Most loads can do without this slow import.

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
