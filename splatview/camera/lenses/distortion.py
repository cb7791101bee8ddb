"""OpenCV's lens distortion on the image plane, and its inverse."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ...common.arrays import Matrix

Values = Any  # A number, or an array of numbers. The arguments of one call broadcast together.

NEWTON_STEPS = 20
MAX_NEWTON_ERROR = 1e-6  # On the image plane. A point that is missed by more has no ray.
FOLD, IS_DISTORTED = 10, 11  # Places in `Distortion.as_array`, after the ten coefficients.


class Distortion(NamedTuple):
    """OpenCV's pinhole and fisheye models in one form.

    A point at radius r moves outwards by the gain (1 + numerator · powers) / (1 + denominator · powers),
    where the powers are r², r⁴, r⁶ and r⁸, and then sideways by the tangential terms.

    Attributes:
        numerator: Four coefficients.
        denominator: Four coefficients.
        tangential: OpenCV's p1 and p2.
        fold: The radius beyond which the polynomials would turn the image back on itself. It may be infinite.
    """

    numerator: tuple[float, ...]
    denominator: tuple[float, ...]
    tangential: tuple[float, ...]
    fold: float

    @classmethod
    def of_pinhole(cls, coefficients: tuple[float, ...]) -> Distortion:
        """Return the model for (k1, k2, p1, p2, k3, k4, k5, k6), of which missing ones are zero."""
        k1, k2, p1, p2, k3, k4, k5, k6 = coefficients + (0.0,) * (8 - len(coefficients))
        numerator, denominator = (k1, k2, k3, 0.0), (k4, k5, k6, 0.0)
        return cls(numerator, denominator, (p1, p2), _fold_radius(numerator, denominator))

    @classmethod
    def of_fisheye(cls, coefficients: tuple[float, ...]) -> Distortion:
        """Return the model for (k1, k2, k3, k4), or for no coefficients."""
        zeros = (0.0, 0.0, 0.0, 0.0)
        numerator = coefficients or zeros
        return cls(numerator, zeros, (0.0, 0.0), _fold_radius(numerator, zeros))

    def as_array(self) -> Matrix:
        """Return the `parameters` that `distort` and `undistort` take."""
        coefficients = (*self.numerator, *self.denominator, *self.tangential)
        return np.array([*coefficients, self.fold, any(coefficients)], np.float64)


@lru_cache(1024)
def _fold_radius(numerator: tuple[float, ...], denominator: tuple[float, ...]) -> float:
    """Return the least radius at which the distorted radius stops growing, or the gain has a pole."""
    if not any(numerator + denominator):
        return math.inf
    # These are polynomials in r², lowest power first. The slope is the derivative of r * top / bottom by r,
    # times bottom².
    top, bottom = np.array([1, *numerator]), np.array([1, *denominator])
    twice_powers = 2 * np.arange(5)
    slope = np.convolve(top * (1 + twice_powers), bottom) - np.convolve(top, bottom * twice_powers)
    roots = np.concatenate([np.roots(slope[::-1]), np.roots(bottom[::-1])])
    turns = roots.real[(abs(roots.imag) < 1e-9) & (roots.real > 0)]
    return math.sqrt(turns.min(initial=math.inf))


def distort_with_jacobian(
    u: Values, v: Values, parameters: Matrix
) -> tuple[Values, Values, Values, Values, Values]:
    """Return the distorted (u, v), and the entries uu, uv and vv of the symmetric Jacobian there.

    A point beyond the fold keeps going outwards, so that it cannot come back into the picture.
    """
    n1, n2, n3, n4 = parameters[0], parameters[1], parameters[2], parameters[3]
    d1, d2, d3, d4 = parameters[4], parameters[5], parameters[6], parameters[7]
    p1, p2 = parameters[8], parameters[9]
    beyond_fold = np.maximum(np.sqrt(u * u + v * v) / parameters[FOLD], 1.0)
    u, v = u / beyond_fold, v / beyond_fold

    r2 = u * u + v * v
    bottom = 1 + r2 * (d1 + r2 * (d2 + r2 * (d3 + r2 * d4)))
    gain = (1 + r2 * (n1 + r2 * (n2 + r2 * (n3 + r2 * n4)))) / bottom
    top_slope = n1 + r2 * (2 * n2 + r2 * (3 * n3 + r2 * 4 * n4))
    bottom_slope = d1 + r2 * (2 * d2 + r2 * (3 * d3 + r2 * 4 * d4))
    gain_slope = (top_slope - gain * bottom_slope) / bottom  # The gain's derivative by r².

    scale = gain + 2 * (p2 * u + p1 * v)
    return (
        (u * scale + p2 * r2) * beyond_fold,
        (v * scale + p1 * r2) * beyond_fold,
        scale + 2 * gain_slope * u * u + 4 * p2 * u,
        2 * (gain_slope * u * v + p1 * u + p2 * v),
        scale + 2 * gain_slope * v * v + 4 * p1 * v,
    )


def distort(u: Values, v: Values, parameters: Matrix) -> tuple[Values, Values]:
    """Return where the lens moves a point of the image plane."""
    if not parameters[IS_DISTORTED]:
        return u, v
    moved_u, moved_v, _, _, _ = distort_with_jacobian(u, v, parameters)
    return moved_u, moved_v


def undistort(u: Values, v: Values, parameters: Matrix) -> tuple[Values, Values, Values]:
    """Invert `distort` by Newton's method. Return the point, and whether it really lands at (u, v).

    Where no point does, the one that is returned lies just inside the fold.
    """
    if not parameters[IS_DISTORTED]:
        return u, v, np.isfinite(u + v)
    x, y = 0.0 * u, 0.0 * v
    for _ in range(NEWTON_STEPS):
        here_u, here_v, uu, uv, vv = distort_with_jacobian(x, y, parameters)
        determinant = uu * vv - uv * uv
        x = x + (vv * (u - here_u) - uv * (v - here_v)) / determinant
        y = y + (uu * (v - here_v) - uv * (u - here_u)) / determinant
        beyond_fold = np.maximum(np.sqrt(x * x + y * y) / (0.999 * parameters[FOLD]), 1.0)
        x, y = x / beyond_fold, y / beyond_fold
    here_u, here_v = distort(x, y, parameters)
    return x, y, np.hypot(here_u - u, here_v - v) < MAX_NEWTON_ERROR


def undistorted_edges(edges: tuple[float, float, float, float], parameters: Matrix) -> list[float]:
    """Return where an image's left, right, top and bottom edges cross the axes without the distortion."""
    if not parameters[IS_DISTORTED]:
        return list(edges)
    left, right, top, bottom = edges
    with np.errstate(all="ignore"):
        u, v, found = undistort(np.array([left, right, 0, 0]), np.array([0, 0, top, bottom]), parameters)
    # An edge that no ray reaches lies outside the lens's circle, so the view ends at the fold.
    at_fold = np.copysign(parameters[FOLD], edges) if parameters[FOLD] < math.inf else edges
    return np.where(found, [u[0], u[1], v[2], v[3]], at_fold).tolist()
