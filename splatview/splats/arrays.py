"""The arrays of splats while they are being made: unchecked, and with centres that may be float64."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .harmonics import SH_COUNTS

ARRAYS = ("means", "quats", "scales", "opacities", "sh")
SAMPLE = 4096  # splats that are enough to tell what is typical
FINE = 1 / 32  # of a splat's size: float32 steps below this do not show

Floats = NDArray[np.float32]
Point = tuple[float, float, float]


def sample(values: NDArray[Any]) -> NDArray[Any]:
    return values[:: len(values) // SAMPLE + 1]


@dataclass
class Arrays:
    means: NDArray[Any]
    quats: Floats
    scales: Floats
    opacities: Floats
    sh: Floats

    @classmethod
    def zeros(cls, count: int, degree: int, means_type: DTypeLike = np.float32) -> Self:
        shapes = (4,), (3,), (), (SH_COUNTS[degree], 3)
        quats, scales, opacities, sh = (np.zeros((count, *shape), np.float32) for shape in shapes)
        return cls(np.zeros((count, 3), means_type), quats, scales, opacities, sh)

    @classmethod
    def stacked(cls, parts: Sequence["Arrays"]) -> Self:
        """All the parts in order, at the highest degree among them."""
        degree = max((part.degree for part in parts), default=0)
        whole = cls.zeros(sum(map(len, parts)), degree, np.result_type("f4", *{p.means.dtype for p in parts}))
        first = 0
        for part in parts:
            for name in ARRAYS:
                values = getattr(part, name)
                getattr(whole, name)[first:][tuple(map(slice, values.shape))] = values
            first += len(part)
        return whole

    @property
    def degree(self) -> int:
        return SH_COUNTS.index(self.sh.shape[1])

    def __len__(self) -> int:
        return len(self.means)

    def origin(self, usual: Point = (0.0, 0.0, 0.0)) -> Point:
        """The point to measure centres from: the usual one, unless float32 would then spoil the scene."""
        means, sizes = sample(self.means), sample(self.scales).max(axis=1)
        valid = (abs(means) < 1e38).all(axis=1) & np.isfinite(sizes)
        if not valid.any():
            return usual
        middle = np.median(means[valid], axis=0).round() + 0
        step = np.spacing(np.float32(abs(middle - usual).max()))
        return tuple(middle.tolist()) if step > FINE * np.median(sizes[valid]) else usual

    def recentre(self) -> Point:
        """Round the centres to float32 about their origin, and return that."""
        origin = self.origin()
        with np.errstate(over="ignore"):
            self.means = np.subtract(self.means, origin, out=np.empty(self.means.shape, np.float32))
        return origin
