"""The part of a scene that people came to see, and where to stand to see it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..splats import Splats

SAMPLE_SIZE = 50_000
KEPT_PERCENT = 99.7  # of the subject, inside each edge of the picture
TURNTABLE_STEPS = 16

Array = NDArray[np.float64]


@dataclass(frozen=True)
class Subject:
    """A sample of the splats as balls, less floaters, haze and far surroundings."""

    centre: Array
    offsets: Array  # (N, 3) from the centre
    sizes: Array  # (N,) radii

    @classmethod
    def of(cls, splats: Splats) -> Subject:
        if not len(splats):
            return cls(np.zeros(3), np.zeros((1, 3)), np.ones(1))
        step = max(1, len(splats) // SAMPLE_SIZE)
        solid = splats.opacities[::step] >= 0.2 * np.median(splats.opacities[::step])
        means = splats.means[::step][solid].astype(np.float64)
        distances = np.linalg.norm(means - np.median(means, axis=0), axis=1)
        typical = np.median(distances)
        beyond_three, beyond_four = ((distances > factor * typical).mean() for factor in (3, 4))
        # An object ends, with a gap before any floaters. A room or a street trails off, and from outside
        # it shows only the back of its surroundings, so there the subject is the inner part.
        trails_off = len(means) > 500 and beyond_four > 0.01 and beyond_three - beyond_four > 0.01
        keep = distances <= (1.4 if trails_off else 4) * typical
        means, sizes = means[keep], 2 * splats.scales[::step][solid][keep].max(axis=1).astype(np.float64)
        centre = np.percentile(means, [0.5, 99.5], axis=0).mean(axis=0)
        sizes = np.minimum(sizes, 3 * np.median(sizes))
        return cls(centre, means - centre, sizes if sizes.any() or typical else sizes + 1)

    @property
    def radius(self) -> float:
        return float(np.percentile(np.linalg.norm(self.offsets, axis=1) + self.sizes, 98))

    def viewpoint(self, axes: Array, slopes: Array, turn_axis: Array | None = None) -> Array:
        """The nearest point from which a camera sees the subject, centred.

        axes are the camera's right, down and forward, in rows. slopes are the tangents of half its
        horizontal and vertical angles. With a turn_axis, the camera aims at the centre and sees the subject
        however it is turned about that axis.
        """
        offsets = self.offsets[None] if turn_axis is None else self._turned(turn_axis)
        local = offsets @ axes.T
        sideways, inside = local[..., :2], local[..., 2:] * slopes - self.sizes[:, None] * np.hypot(1, slopes)
        # How far the subject reaches past each edge of the view of a camera at its centre.
        high, low = (np.percentile(sign * sideways - inside, KEPT_PERCENT, axis=1).max(0) for sign in (1, -1))
        shift = (high - low) / 2 if turn_axis is None else np.zeros(2)
        distance = max(*np.maximum(high - shift, low + shift) / slopes, self.radius / 10)
        return self.centre + np.array([*shift, -distance]) @ axes

    def _turned(self, axis: Array) -> Array:
        angles = np.linspace(0, 2 * np.pi, TURNTABLE_STEPS, endpoint=False)[:, None, None]
        along = np.outer(self.offsets @ axis, axis)
        return along + np.cos(angles) * (self.offsets - along) + np.sin(angles) * np.cross(axis, self.offsets)


def bulk_sphere(splats: Splats) -> tuple[Array, float]:
    """Centre and radius of the part of a scene that people came to see."""
    subject = Subject.of(splats)
    return subject.centre, subject.radius
