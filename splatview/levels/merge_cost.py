"""What merging two splats costs: the squared error that it adds to a picture.

Seen along an axis, a splat is a 2D Gaussian, and the integral of the product of two of those has a closed
form. So has the squared difference between two splats and their merger. It is summed over the three axes.
"""

from typing import NamedTuple

import numpy as np

from ..splats.covariances import DIAGONAL, outer_products
from ..splats.rotations import Array

TINY = 1e-100
DISTANCE_POWER = 0.6  # chosen on real captures
# For the view along each axis: the image's two axes, and the row of their covariance.
_VIEWS = (0, 1, 3), (0, 2, 4), (1, 2, 5)


def areas_of(covariances: Array) -> Array:
    """Return the root of the summed squares of the areas that are seen along the three axes, over pi."""
    xx, yy, zz, xy, xz, yz = covariances
    squared = xx * yy + xx * zz + yy * zz - xy * xy - xz * xz - yz * yz
    needle = 1e-3 * (xx + yy + zz)  # A splat with only one long side shows too.
    return np.sqrt(np.maximum(squared, needle**2 + TINY))


class Footprint(NamedTuple):
    """Splats as 2D Gaussians: the integral of each one's alpha, its centre and its covariance."""

    mass: Array
    x: Array
    y: Array
    xx: Array
    yy: Array
    xy: Array

    def energy(self) -> Array:
        """Return the integral of each Gaussian's square, times 2 pi."""
        determinants = self.xx * self.yy - self.xy * self.xy
        return self.mass * self.mass / (2 * np.sqrt(determinants))

    def overlap(self, other: "Footprint") -> Array:
        """Return the integral of each Gaussian's product with the other's, times 2 pi."""
        xx, yy, xy = self.xx + other.xx, self.yy + other.yy, self.xy + other.xy
        x, y = self.x - other.x, self.y - other.y
        determinants = xx * yy - xy * xy
        with np.errstate(over="ignore"):
            exponents = (xy * x * y - 0.5 * (yy * x * x + xx * y * y)) / determinants
        return self.mass * other.mass * np.exp(exponents.clip(-30, 0)) / np.sqrt(determinants)


def merge_errors(
    offsets: Array, covariances: tuple[Array, Array], masses: tuple[Array, Array]
) -> tuple[Array, Array]:
    """Return the squared errors of merging N pairs of splats.

    Args:
        offsets: (3, N). From the centre of each first splat to that of its second.
        covariances: (6, N) for the first splats, and for the second.
        masses: (N,) for the first splats, and for the second. A mass is opacity times area.

    Returns:
        The (N,) error in coverage, and the error in colour if the two differ by 1 in colour.
    """
    total = masses[0] + masses[1]
    shares = masses[0] / total, masses[1] / total
    merged = shares[0] * covariances[0] + shares[1] * covariances[1]
    merged += shares[0] * shares[1] * outer_products(offsets)
    # In units of the merger's size and mass, float32 holds everything, and is twice as quick.
    squared_size = merged[DIAGONAL].sum(axis=0) + TINY
    offsets = (offsets / np.sqrt(squared_size)).clip(-1e8, 1e8).astype(np.float32)
    first_share, second_share = (share.astype(np.float32) for share in shares)
    shapes = [_thickened(own / squared_size) for own in (*covariances, merged)]
    centres = np.zeros_like(offsets), offsets, second_share * offsets
    opacities = [
        share / areas_of(shape) for share, shape in zip((first_share, second_share, 1), shapes, strict=True)
    ]

    coverage_errors, colour_errors = np.zeros((2, len(total)), np.float32)
    for view in _VIEWS:
        first, second, merger = (
            _footprint(*splats, view) for splats in zip(centres, shapes, opacities, strict=True)
        )
        first_energy, second_energy, overlap = first.energy(), second.energy(), first.overlap(second)
        coverage_errors += first_energy + second_energy + merger.energy()
        coverage_errors += 2 * (overlap - first.overlap(merger) - second.overlap(merger))
        # The merger has the mean colour, from which each splat differs by the other's share.
        colour_errors += second_share**2 * first_energy + first_share**2 * second_energy
        colour_errors -= 2 * first_share * second_share * overlap
    # The squared error stops growing once a merger is so spread out that it vanishes. The cost must not.
    spreading = 1 / (shapes[0] + shapes[1])[DIAGONAL].sum(axis=0)
    unit = total * (total / squared_size) * np.maximum(spreading, 1)
    # Splats smaller than a pixel show where they are but not their shapes, so distance counts once more.
    unit *= (np.square(offsets).sum(axis=0) + 0.05) ** DISTANCE_POWER
    return abs(coverage_errors) * unit, abs(colour_errors) * unit


def _thickened(covariances: Array) -> Array:
    """Return float32 covariances that have some width from every side, so that no determinant is zero."""
    sizes = covariances[DIAGONAL].sum(axis=0)
    covariances = (covariances / np.maximum(sizes / 1e8, 1)).astype(np.float32)  # so that none overflows
    covariances[DIAGONAL] += 1e-4 * covariances[DIAGONAL].sum(axis=0) + 1e-12
    return covariances


def _footprint(centres: Array, covariances: Array, opacities: Array, view: tuple[int, int, int]) -> Footprint:
    across, down, between = view
    xx, yy, xy = covariances[across], covariances[down], covariances[between]
    mass = opacities * np.sqrt(xx * yy - xy * xy)
    return Footprint(mass, centres[across], centres[down], xx, yy, xy)
