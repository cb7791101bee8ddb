"""The five arrays of splats while they are being made, and the choice of a scene's origin."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .harmonics import SH_COUNTS

ARRAYS = ("means", "quats", "scales", "opacities", "sh")
MAX_SAMPLE_ROWS = 4096  # These are enough to tell what is typical.
MAX_HIDDEN_STEP = 1 / 32  # Rounding a centre by this share of the splat's size does not show.

Floats = NDArray[np.float32]
Point = tuple[float, float, float]


def sample(values: NDArray[Any]) -> NDArray[Any]:
    """Return a view of a few thousand rows, evenly spaced."""
    return values[:: len(values) // MAX_SAMPLE_ROWS + 1]


def clipped_opacities(opacities: Floats) -> Floats:
    """Clip opacities to 0..1, and turn a NaN into zero. They may have been edited since they were checked."""
    return np.fmin(np.fmax(opacities, 0), 1)


@dataclass
class Arrays:
    """The arrays of `Splats`, unchecked and writable. The means may be float64."""

    means: NDArray[Any]
    quats: Floats
    scales: Floats
    opacities: Floats
    sh: Floats

    @classmethod
    def zeros(cls, count: int, degree: int, means_type: DTypeLike = np.float32) -> Self:
        """Return room for `count` splats of an SH degree."""
        shapes = (4,), (3,), (), (SH_COUNTS[degree], 3)
        quats, scales, opacities, sh = (np.zeros((count, *shape), np.float32) for shape in shapes)
        return cls(np.zeros((count, 3), means_type), quats, scales, opacities, sh)

    @classmethod
    def stacked(cls, parts: Sequence["Arrays"]) -> Self:
        """Return all the parts in order, at the highest SH degree among them."""
        degree = max((part.degree for part in parts), default=0)
        means_type = np.result_type(np.float32, *{part.means.dtype for part in parts})
        whole = cls.zeros(sum(map(len, parts)), degree, means_type)
        first = 0
        for part in parts:
            rows = slice(first, first + len(part))
            for name in "means", "quats", "scales", "opacities":
                getattr(whole, name)[rows] = getattr(part, name)
            whole.sh[rows, : part.sh.shape[1]] = part.sh
            first += len(part)
        return whole

    @property
    def degree(self) -> int:
        return SH_COUNTS.index(self.sh.shape[1])

    def __len__(self) -> int:
        return len(self.means)

    def rows(self, rows: slice) -> "Arrays":
        """Return views of a range of rows."""
        return Arrays(*(getattr(self, name)[rows] for name in ARRAYS))

    def origin(self, usual: Point = (0.0, 0.0, 0.0)) -> Point:
        """Return the point to measure centres from.

        It is `usual`, unless float32 would then be too coarse for the splats. Then it is the scene's middle.
        """
        means, sizes = sample(self.means), sample(self.scales).max(axis=1)
        valid = (abs(means) < 1e38).all(axis=1) & np.isfinite(sizes)
        if not valid.any():
            return usual
        middle = np.median(means[valid], axis=0).round() + 0.0  # The sum turns -0.0 into 0.0.
        step = np.spacing(np.float32(abs(middle - usual).max()))
        return tuple(middle.tolist()) if step > MAX_HIDDEN_STEP * np.median(sizes[valid]) else usual

    def recentre(self) -> Point:
        """Make the means float32, relative to the origin that suits them, and return that origin."""
        origin = self.origin()
        with np.errstate(over="ignore"):
            self.means = np.subtract(self.means, origin, out=np.empty(self.means.shape, np.float32))
        return origin
