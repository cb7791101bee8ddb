"""Estimating whether the values that a packed format clips or moves would show in the picture.

Saving needs no GPU, so nothing is rendered here. Each changed splat has a squared error, which is weighted by
the solid angle that it covers for a camera near the scene's middle. The sum is divided by the solid angle of
all ordinary splats together, since most of them hide each other.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...splats import Splats
from ...splats.arrays import sample
from ...splats.harmonics import color_of
from .packing import sizes_of, typical_size
from .progress import Progress
from .writer import SaveRequest

Array = NDArray[Any]
Rows = NDArray[np.intp]

MAX_SQUARED_ERROR = 10 ** (-33 / 10)  # an estimated PSNR of 33 dB
VIEW_DISTANCE = 3  # of the imagined camera from the scene's middle, in median distances of the splats
PICTURE_AREA = 0.8  # the solid angle that this camera sees
OVERLAP = 5  # The errors of overlapping splats partly hide each other. Renders of real scenes show 10 to 20.
CONTRAST = 0.3  # the usual difference between a splat's colour and what is behind it
MAX_COLOR = 1e4  # A brighter splat looks the same: it saturates every pixel that it touches.
MAX_FOOTPRINT = 11  # the area in which a splat's alpha is over 1/255, as a multiple of its one-sigma ellipse


class FidelityCheck:
    """Refuses a save if a change to some of the splats would show in the picture.

    Most `check_` methods take the rows of the splats that change, what they become, and a clause that names
    the format's limit. They call `SaveRequest.refuse` if the estimated error is too large.

    Attributes:
        middle: (3,) the median of the centres.
        radius: The distance from the middle within which nine tenths of the splats lie.
        view_distance: The distance of the imagined camera from the middle.
        typical_size: The median length of a splat's longest axis.
    """

    def __init__(self, splats: Splats, request: SaveRequest) -> None:
        self.splats, self.request = splats, request
        self.typical_size = typical_size(splats)
        self.middle = np.zeros(3)
        self.radius = self.view_distance = self.typical_size
        self._covered_area = PICTURE_AREA
        if not splats:
            return
        rows = sample(np.arange(len(splats)))
        self.middle = np.quantile(splats.means[rows], 0.5, axis=0, method="lower").astype(np.float64)
        distances = self.distances(rows)
        median, most = np.quantile(distances, [0.5, 0.9], method="lower").clip(min=3 * self.typical_size)
        self.radius, self.view_distance = float(most), VIEW_DISTANCE * float(median)
        # A sky or a few giants must not count, or they would make every other error look small.
        areas = splats.opacities[rows] * _mean_area(self.angular_sizes(rows))
        areas = np.minimum(areas, np.quantile(areas, 0.99, method="lower"))
        total = areas[distances <= self.radius].sum() * len(splats) / len(rows)
        self._covered_area = float(total) or PICTURE_AREA

    def distances(self, rows: Rows | slice) -> Array:
        """Return how far the splats are from the scene's middle."""
        offsets = self.splats.means[rows] - self.middle
        return np.sqrt(np.einsum("ij,ij->i", offsets, offsets))

    def angular_sizes(self, rows: Rows | slice, sizes: Array | None = None) -> Array:
        """Return (N, 3): the angles that the splats' axes span, which are at most 1.

        `sizes` takes the place of the splats' own sizes.
        """
        sizes = sizes_of(self.splats, rows) if sizes is None else sizes
        # The screen filter hides the exact length of an axis that is much shorter than a typical splat.
        squares = np.square(sizes, dtype=np.float64) + (self.typical_size / 8) ** 2
        return np.sqrt(squares / (squares + np.square(self._view_distances(rows))[:, None]))

    def check_colors(self, rows: Rows, new_sh: Array, limit: str, alternative: str = ".ply") -> None:
        """Check the splats' new (N, K, 3) SH coefficients."""
        errors = np.empty(len(rows))
        for block in Progress().blocks(len(rows)):
            some = rows[block]
            changes = _color_errors(self.splats.sh[some], new_sh[block], self.splats.opacities[some])
            errors[block] = changes * _mean_area(self.angular_sizes(some))
        self._check(errors, limit, alternative)

    def check_sizes(self, rows: Rows, new_sizes: Array, limit: str, alternative: str = ".ply") -> None:
        """Check the splats' new (N, 3) linear sizes."""
        old, new = self.angular_sizes(rows), self.angular_sizes(rows, new_sizes)
        # The integral of (g - h)² for two Gaussians, by way of the integral of their product.
        shared = old * new * np.sqrt(2 / (old**2 + new**2))
        differences = _mean_area(old) + _mean_area(new) - 2 * _mean_area(shared)
        self._check(np.square(CONTRAST * self.splats.opacities[rows]) * differences, limit, alternative)

    def check_shifts(self, rows: Rows, distances: Array, limit: str) -> None:
        """Check moving the splats sideways by these (N,) distances."""
        areas = _mean_area(self.angular_sizes(rows))
        angles = distances / self._view_distances(rows)
        differences = -2 * areas * np.expm1(-np.pi * angles**2 / (4 * areas))
        self._check(np.square(CONTRAST * self.splats.opacities[rows]) * differences, limit, ".ply")

    def check_haze(self, format_name: str) -> None:
        """Check rounding opacities to a byte. A splat that is rounded to 1/255 is not drawn at all.

        That shows only where many such splats each cover the whole picture.
        """
        opacities = self.splats.opacities
        rows = np.flatnonzero((opacities > 1 / 255) & (opacities < 1.5 / 255))
        rows = rows[_mean_area(self.angular_sizes(rows)) > PICTURE_AREA]
        limit = f"{format_name} rounds the opacity of very faint splats away"
        self._refuse_if_visible(float(CONTRAST * opacities[rows].sum()) ** 2, len(rows), limit, ".ply")

    def _view_distances(self, rows: Rows | slice) -> Array:
        return np.maximum(self.distances(rows), self.view_distance)

    def _check(self, errors: Array, limit: str, alternative: str) -> None:
        """`errors` has each changed splat's squared error, integrated over its solid angle."""
        # Any one splat may be in front of all the others.
        estimate = max(errors.sum() / (OVERLAP * self._covered_area), errors.max(initial=0) / PICTURE_AREA)
        self._refuse_if_visible(estimate, len(errors), limit, alternative)

    def _refuse_if_visible(self, squared_error: float, count: int, limit: str, alternative: str) -> None:
        if squared_error > MAX_SQUARED_ERROR:
            cause = (
                f"{limit}, and the change to {count:,} of {len(self.splats):,} splats "
                "would show in the picture"
            )
            self.request.refuse(cause, alternative)


def rows_outside(values: Array, low: float, high: float) -> Rows:
    """Return the rows of an (N, ...) array that have a value outside the range."""
    outside = np.flatnonzero((values < low) | (values > high))
    return np.unique(outside // max(values[:1].size, 1))


def _mean_area(axes: Array) -> Array:
    """Return the area of each ellipsoid's outline, averaged over the views along its three axes."""
    x, y, z = axes.T
    return np.pi / 3 * (x * y + y * z + z * x)


def _color_errors(old_sh: Array, new_sh: Array, opacities: Array) -> Array:
    """Return the squared error of each splat's colour, averaged over its area and over all directions."""
    old_sh, new_sh = (sh.clip(-MAX_COLOR, MAX_COLOR).astype(np.float64) for sh in (old_sh, new_sh))
    old_base, new_base = color_of(old_sh[:, 0]), color_of(new_sh[:, 0])
    old_spread, new_spread = np.sqrt(_variance(old_sh)), np.sqrt(_variance(new_sh))
    # Negative colours are drawn as black, so a base colour below this is black from nearly every side.
    black = -2 * np.maximum(old_spread, new_spread)
    squares = np.square(np.maximum(old_base, black) - np.maximum(new_base, black))
    squares += np.where(np.maximum(old_base, new_base) > black, _variance(old_sh - new_sh), 0)
    # A pixel saturates at 1. Above that, a brighter splat only saturates a little more of its footprint.
    alphas = opacities[:, None]
    peaks = alphas * np.minimum(old_base + old_spread, new_base + new_spread)
    errors = np.log1p(squares * np.square(alphas / np.maximum(peaks, 1)))
    return np.minimum(errors, MAX_FOOTPRINT).mean(axis=1)


def _variance(sh: Array) -> Array:
    """Return (N, 3): the variance of each colour channel over all directions."""
    return np.square(sh[:, 1:]).sum(axis=1) / (4 * np.pi)
