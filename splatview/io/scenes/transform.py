"""Baking a matrix into splats: their centres, their covariances and their view-dependent colour."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...errors import FormatError
from ...splats import SH_C0
from .draft import Draft
from .request import BLOCK

Array = NDArray[Any]


def transformed(draft: Draft, matrix: Array) -> Draft:
    """A copy of draft moved by a 4x4 matrix, which may stretch, shear or mirror."""
    if not np.isfinite(matrix).all():
        raise FormatError("a transform in it is not finite")
    linear = matrix[:3, :3]
    if np.array_equal(matrix, np.eye(4)):
        return draft
    left, stretch, right = np.linalg.svd(linear)
    turn = left @ right  # the nearest rotation or reflection
    uniform = stretch[0] - stretch[2] <= 1e-6 * stretch[0]
    # A Gaussian is symmetric through its centre, so a reflection acts on it as its negative does.
    product = _left_product(quats_of(turn[None] * np.sign(np.linalg.det(turn)))[0])
    colour = _sh_rotation(turn, draft.sh.shape[1])

    moved = replace(Draft.zeros(len(draft), draft.degree), settings=draft.settings, warnings=draft.warnings)
    moved.opacities[:] = draft.opacities
    for first in range(0, len(draft), BLOCK):
        rows = slice(first, first + BLOCK)
        moved.means[rows] = np.einsum("ij,nj->ni", linear, draft.means[rows]) + matrix[:3, 3]
        moved.sh[rows] = colour @ draft.sh[rows]
        if uniform:
            moved.quats[rows] = np.einsum("ij,nj->ni", product, draft.quats[rows])
            moved.scales[rows] = draft.scales[rows] * stretch[0]
        else:
            moved.quats[rows], moved.scales[rows] = _reshaped(linear, draft.quats[rows], draft.scales[rows])
    return moved


def _left_product(quats: Array) -> Array:
    """(..., 4, 4): the matrices that multiply a quaternion by these, from the left."""
    w, x, y, z = np.moveaxis(quats, -1, 0)
    rows = [[w, -x, -y, -z], [x, w, -z, y], [y, z, w, -x], [z, -y, x, w]]
    return np.moveaxis(np.array(rows), (0, 1), (-2, -1))


def rotations_of(quats: Array) -> Array:
    """(N, 3, 3) from (N, 4) quaternions of any length."""
    unit = quats / np.linalg.norm(quats, axis=1, keepdims=True)
    half = _left_product(unit)[:, 1:, 1:]  # w I + [v]x
    return half @ half + unit[:, 1:, None] * unit[:, None, 1:]


def quats_of(rotations: Array) -> Array:
    """(N, 4) from (N, 3, 3), by Shepperd's method: the largest row of 4 q q^T."""
    trace = np.trace(rotations, axis1=1, axis2=2)
    outer = np.empty((len(rotations), 4, 4))
    outer[:, 0, 0] = 1 + trace
    outer[:, 0, 1:] = outer[:, 1:, 0] = (rotations - rotations.mT)[:, [2, 0, 1], [1, 2, 0]]
    outer[:, 1:, 1:] = rotations + rotations.mT + (1 - trace)[:, None, None] * np.eye(3)
    best = outer[np.arange(len(outer)), outer.diagonal(axis1=1, axis2=2).argmax(axis=1)]
    return best / np.linalg.norm(best, axis=1, keepdims=True)


def _reshaped(linear: Array, quats: Array, scales: Array) -> tuple[Array, Array]:
    """The principal axes of Gaussians under a matrix that does not keep angles."""
    axes = linear @ rotations_of(quats.astype(np.float64)) * scales[:, None, :]
    valid = np.isfinite(axes).all(axis=(1, 2)) & (scales >= 0).all(axis=1)
    rotations, sizes, _ = np.linalg.svd(np.where(valid[:, None, None], axes, 0))
    rotations *= np.sign(np.linalg.det(rotations))[:, None, None]
    return quats_of(rotations), np.where(valid[:, None], sizes, np.nan)


def _sh_basis(directions: Array) -> Array:
    """(N, 25): the real spherical harmonics with the signs that 3DGS uses, by the Legendre recurrence."""
    x, y, z = directions.T
    basis = np.empty((len(z), 25))
    diagonal = SH_C0
    for order in range(5):
        around = (x + 1j * y) ** order * (2**0.5 if order else 1)
        before, legendre = np.zeros_like(z), np.full_like(z, diagonal)
        for degree in range(order, 5):
            centre = degree * (degree + 1)
            basis[:, centre - order] = legendre * around.imag
            basis[:, centre + order] = legendre * around.real
            this, following = (np.sqrt((n * n - order**2) / (4 * n * n - 1)) for n in (degree, degree + 1))
            before, legendre = legendre, (z * legendre - this * before) / following
        diagonal *= -np.sqrt((2 * order + 3) / (2 * order + 2))
    return basis


def _sh_rotation(turn: Array, count: int) -> Array:
    """(count, count): what turns SH coefficients. Each degree maps onto itself, so a fit is exact."""
    directions = np.random.default_rng(0).normal(size=(64, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    fit = np.linalg.lstsq(_sh_basis(directions)[:, :count], _sh_basis(directions @ turn)[:, :count])[0]
    return fit.round(12).astype(np.float32)
