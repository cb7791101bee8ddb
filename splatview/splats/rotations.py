"""Quaternions, as w, x, y, z, and their matrices."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def left_product(quats: Array) -> Array:
    """(..., 4, 4): the matrices that multiply a quaternion by these, from the left."""
    w, x, y, z = np.moveaxis(quats, -1, 0)
    rows = [[w, -x, -y, -z], [x, w, -z, y], [y, z, w, -x], [z, -y, x, w]]
    return np.moveaxis(np.array(rows), (0, 1), (-2, -1))


def unit_quats(quats: Array) -> Array:
    """In float64, in which no float32's square overflows."""
    wide = quats.astype(np.float64)
    return wide / np.sqrt(np.einsum("ij,ij->i", wide, wide))[:, None]


def rotations_of(quats: Array) -> Array:
    """(N, 3, 3) from (N, 4) quaternions of any length."""
    unit = unit_quats(quats)
    half = left_product(unit)[:, 1:, 1:]  # w I + [v]x
    return half @ half + unit[:, 1:, None] * unit[:, None, 1:]


def quats_of(turns: Array) -> Array:
    """(N, 4) from (N, 3, 3), by Shepperd's method: the largest row of 4 q q^T.

    A reflection is taken as its negative, which does the same to a Gaussian.
    """
    rotations = turns * np.sign(np.linalg.det(turns))[:, None, None]
    trace = np.trace(rotations, axis1=1, axis2=2)
    outer = np.empty((len(rotations), 4, 4))
    outer[:, 0, 0] = 1 + trace
    outer[:, 0, 1:] = outer[:, 1:, 0] = (rotations - rotations.mT)[:, [2, 0, 1], [1, 2, 0]]
    outer[:, 1:, 1:] = rotations + rotations.mT + (1 - trace)[:, None, None] * np.eye(3)
    return unit_quats(outer[np.arange(len(outer)), outer.diagonal(axis1=1, axis2=2).argmax(axis=1)])


def multiply_quats(left: Array, right: Array) -> Array:
    """Return the (N, 4) Hamilton products of quaternions of any length. Either side may have one row."""
    return (left_product(left) @ right[..., None])[..., 0]
