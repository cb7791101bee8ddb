"""Quantities that each splat has, such as its opacity or an attribute: their histogram, and their colours."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import ImageColor

from ...splats import SH_C0, Splats
from .masks import Mask

BUILT_IN_NAMES = ("opacity", "size")
HISTOGRAM_BARS = 48
MAX_SAMPLES = 200_000  # For a histogram.
AXIS_PERCENTILES = (0.1, 99.9)  # A few outliers must not squeeze all other splats into one bar.
# The colours from the lowest value to the highest. Yellow is left out, since it marks the selection.
RAMP = ["#3d1f8f", "#2f74d6", "#22bfb0", "#e2fbee"]
MISSING_COLOR = 0.35  # The grey of splats that lack the quantity.


class Quantity(NamedTuple):
    """A number for each splat: "opacity", "size" (its longest scale), or one channel of an attribute."""

    name: str = "opacity"
    channel: int = 0

    def values(self, splats: Splats, stride: int = 1) -> NDArray[Any] | None:
        """Return the value of every `stride`-th splat, or None if the scene lacks the quantity."""
        if self.name == "opacity":
            return splats.opacities[::stride]
        if self.name == "size":
            first, second, third = splats.scales[::stride].T
            in_plane = np.maximum(first, second)
            return in_plane if splats.kernel == "disc" else np.maximum(in_plane, third)
        if self.channel >= channel_count(splats, self.name):
            return None
        values = splats.attributes[self.name][::stride]
        return values if values.ndim == 1 else values[:, self.channel]


def quantity_names(scenes: Sequence[Splats]) -> list[str]:
    return list(dict.fromkeys([*BUILT_IN_NAMES, *(name for splats in scenes for name in splats.attributes)]))


def channel_count(splats: Splats, name: str) -> int:
    """Return how many numbers each splat has under an attribute's name."""
    values = splats.attributes.get(name)
    if values is None:
        return 0
    return 1 if values.ndim == 1 else values.shape[1]


class Axis(NamedTuple):
    """The range of a quantity that a histogram or a legend spans. Sizes are spread logarithmically."""

    quantity: Quantity
    low: float
    high: float

    def fractions(self, values: Any) -> NDArray[np.float64]:
        """Return where values lie along the axis, from 0 to 1."""
        low, high = self._warped(np.array([self.low, self.high]))
        return np.clip((self._warped(np.asarray(values, np.float64)) - low) / (high - low), 0, 1)

    def value_at(self, fraction: float) -> float:
        """Return the value at a place along the axis. Its ends stand for all that lies beyond them."""
        if fraction in (0, 1):
            return np.inf if fraction else -np.inf
        if self.quantity.name == "size":
            return self.low * (self.high / self.low) ** fraction
        return self.low + fraction * (self.high - self.low)

    def _warped(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.log(np.maximum(values, self.low)) if self.quantity.name == "size" else values


class Histogram(NamedTuple):
    axis: Axis
    bars: list[float]  # Heights from 0 to 1.


def histogram_of(quantity: Quantity, scenes: Sequence[tuple[Splats, Mask | None]]) -> Histogram:
    """Return the histogram of a sample of some scenes. Each comes with the splats to leave out."""
    stride = sum(len(splats) for splats, _ in scenes) // MAX_SAMPLES + 1
    parts = [np.zeros(0)]
    for splats, left_out in scenes:
        values = quantity.values(splats, stride)
        if values is not None:
            parts.append(values if left_out is None else values[~left_out[::stride]])
    sample = np.concatenate(parts, dtype=np.float64)
    sample = sample[np.isfinite(sample)]

    spanned = sample[sample > 0] if quantity.name == "size" else sample
    if quantity.name == "opacity":
        low, high = 0.0, 1.0
    elif len(spanned):
        low, high = np.percentile(spanned, AXIS_PERCENTILES, method="nearest").tolist()
        if low == high:  # Nearly all are equal, as in a mask, so the rest are what matters.
            low, high = float(spanned.min()), float(spanned.max())
    else:
        low = high = 1.0
    axis = Axis(quantity, low, high if high > low else low + (abs(low) or 1))
    counts, _ = np.histogram(axis.fractions(sample), HISTOGRAM_BARS, (0, 1))
    # The root keeps the few outliers visible, and those are what a user is looking for.
    return Histogram(axis, np.sqrt(counts / max(counts.max(), 1)).round(3).tolist())


def false_colored(splats: Splats, axis: Axis) -> Splats:
    """Return the splats in the colours of `RAMP`, by where their values lie along an axis."""
    colors = np.full((len(splats), 3), MISSING_COLOR, np.float32)
    values = axis.quantity.values(splats)
    if values is not None:
        fractions, stops = axis.fractions(values), np.linspace(0, 1, len(RAMP))
        for channel, levels in enumerate(zip(*map(ImageColor.getrgb, RAMP), strict=True)):
            colors[:, channel] = np.nan_to_num(np.interp(fractions, stops, levels) / 255, nan=MISSING_COLOR)
    painted = replace(splats, sh=((colors - 0.5) / SH_C0)[:, None], color_space="srgb")
    return painted.in_color_space(splats.color_space)
