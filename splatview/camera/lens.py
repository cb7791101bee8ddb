"""OpenCV's lens distortion, on the image plane of focal length 1. It is the twin of frame/lens.wgsl."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Polynomial

from ..common.arrays import Matrix

COUNTS = {"perspective": (4, 5, 8), "fisheye": (4,), "orthographic": ()}  # of coefficients
NEWTON_STEPS = 20


class Lens(NamedTuple):
    """Both of OpenCV's models in one form. A fisheye's plane holds angles from the axis."""

    numerator: tuple[float, ...]  # the radial gain's terms in r², r⁴, r⁶ and r⁸
    denominator: tuple[float, ...]
    tangential: tuple[float, ...]
    fold: float  # the radius beyond which the polynomials would turn the image back on itself

    def distort(self, plane: Matrix) -> Matrix:
        """Points (..., 2) as the lens moves them. Beyond the fold they keep going outwards."""
        beyond = np.maximum(np.linalg.norm(plane, axis=-1, keepdims=True) / self.fold, 1)
        plane = plane / beyond
        squared = np.sum(plane * plane, axis=-1, keepdims=True)
        gain = Polynomial([1, *self.numerator])(squared) / Polynomial([1, *self.denominator])(squared)
        skew = np.array(self.tangential[::-1])
        return (plane * (gain + 2 * (plane @ skew)[..., None]) + skew * squared) * beyond

    def undistort(self, moved: Matrix) -> Matrix:
        """The inverse, by Newton's method; NaN where no ray lands."""
        plane, nudge = np.zeros_like(moved), 1e-7
        with np.errstate(all="ignore"):
            for _ in range(NEWTON_STEPS):
                here = self.distort(plane)
                by_x, by_y = ((self.distort(plane + nudge * axis) - here) / nudge for axis in np.eye(2))
                step = np.stack([_cross(moved - here, by_y), _cross(by_x, moved - here)], -1)
                plane = plane + step / _cross(by_x, by_y)[..., None]
                plane /= np.maximum(np.linalg.norm(plane, axis=-1, keepdims=True) / (0.999 * self.fold), 1)
            missed = np.linalg.norm(self.distort(plane) - moved, axis=-1, keepdims=True)
        return np.where(missed < 1e-6, plane, np.nan)


def _cross(a: Matrix, b: Matrix) -> Matrix:
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]


@lru_cache(256)
def lens_of(projection: str, distortion: tuple[float, ...]) -> Lens:
    k1, k2, p1, p2, k3, k4, k5, k6 = (*distortion, *[0.0] * 8)[:8]
    terms = (k1, k2, k3, 0.0), (k4, k5, k6, 0.0), (p1, p2)
    if projection == "fisheye":
        terms = (k1, k2, p1, p2), (0.0, 0.0, 0.0, 0.0), (0.0, 0.0)
    top, bottom = (Polynomial([1, *part]).trim() for part in terms[:2])
    # The derivative of r top(r²) / bottom(r²), times bottom², as a polynomial in r².
    slope = top * bottom + Polynomial([0, 2]) * (top.deriv() * bottom - top * bottom.deriv())
    roots = np.concatenate([slope.trim().roots(), bottom.roots()])
    turns = roots.real[(abs(roots.imag) < 1e-9) & (roots.real > 0)]
    return Lens(*terms, math.sqrt(turns.min(initial=math.inf)))
