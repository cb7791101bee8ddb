"""Spherical harmonics (SH), which give a splat its colour from each direction."""

from functools import cache

import numpy as np

from .rotations import Array

SH_C0 = 0.28209479177387814  # the basis function of degree 0
SH_COUNTS = (1, 4, 9, 16, 25)  # the number of coefficients, for degrees 0 to 4


def dc_of(colors: Array) -> Array:
    """Return the SH coefficients of degree 0 that give these base colours."""
    return (colors - 0.5) / SH_C0


def color_of(dc: Array) -> Array:
    """Return the base colours that these SH coefficients of degree 0 give."""
    return 0.5 + SH_C0 * dc


def sh_basis(directions: Array, degree: int) -> Array:
    """Return the (..., K) real SH basis along (..., 3) unit directions, with the signs that 3DGS uses.

    For each order, the normalised Legendre recurrence climbs through the bands.
    """
    x, y, z = np.moveaxis(directions, -1, 0)
    basis = np.empty((*z.shape, SH_COUNTS[degree]))
    diagonal = SH_C0
    cosine, sine = np.ones_like(z), np.zeros_like(z)  # the real and imaginary parts of (x + iy) ** order
    for order in range(degree + 1):
        scale = 2**0.5 if order else 1
        before, legendre = np.zeros_like(z), np.full_like(z, diagonal)
        for band in range(order, degree + 1):
            centre = band * (band + 1)
            basis[..., centre - order] = legendre * scale * sine
            basis[..., centre + order] = legendre * scale * cosine
            this, following = (np.sqrt((n * n - order**2) / (4 * n * n - 1)) for n in (band, band + 1))
            before, legendre = legendre, (z * legendre - this * before) / following
        diagonal *= -np.sqrt((2 * order + 3) / (2 * order + 2))
        cosine, sine = x * cosine - y * sine, x * sine + y * cosine
    return basis


@cache
def _probes(degree: int) -> tuple[Array, Array]:
    """Return directions spread evenly on a spiral, and the matrix that fits SH to the colours along them."""
    count = 8 * SH_COUNTS[degree]
    z = (2 * np.arange(count) + 1) / count - 1
    angles = np.arange(count) * np.pi * (3 - 5**0.5)  # steps of the golden angle
    directions = np.column_stack(
        [np.sqrt(1 - z * z) * np.cos(angles), np.sqrt(1 - z * z) * np.sin(angles), z]
    )
    return directions, np.linalg.pinv(sh_basis(directions, degree))


def sh_maps(undo: Array, degree: int) -> Array:
    """Return the (M, K, K) matrices that transform SH coefficients, given (M, 3, 3) maps of directions.

    The new SH have, along each direction d, the colour that the old ones had along `undo @ d`. That is exact
    for a rotation or a reflection, and otherwise the best fit.
    """
    directions, fit = _probes(degree)
    before = directions @ undo.mT
    before /= np.linalg.norm(before, axis=-1, keepdims=True)
    return (fit @ sh_basis(before, degree)).round(12).astype(np.float32)
