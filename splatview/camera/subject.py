"""The part of a scene that people came to see, and where to stand to see it."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..splats import Splats
from .place import Array, Mask, Place

SAMPLE_SIZE = 50_000
KEPT_PERCENT = 99.7  # of the subject, inside each edge of the picture
TURNTABLE_STEPS = 16
SKY_COVER = 0.35  # of all directions; a dome has a half, and an object's far side at most a quarter
SKY_BAND = 0.7, 1.45  # the sky's nearest and farthest, in its radius
CELL = 0.6  # of the typical distance from the centre: splats in cells that touch are joined
NEIGHBOURS = list(itertools.product((-1, 0, 1), repeat=3))


@dataclass(frozen=True)
class Subject:
    """A sample of the splats as balls, less floaters, haze, sky and far surroundings."""

    centre: Array
    offsets: Array  # (N, 3) from the centre
    sizes: Array  # (N,) radii
    surroundings: Array  # (M, 3) from the centre: every solid splat under the sky
    sky: float = math.inf  # the distance to its nearest part

    @classmethod
    def of(cls, splats: Splats) -> Subject:
        if not len(splats):
            return cls(np.zeros(3), np.zeros((1, 3)), np.ones(1), np.zeros((1, 3)))
        step = max(1, len(splats) // SAMPLE_SIZE)
        solid = splats.opacities[::step] >= 0.2 * np.median(splats.opacities[::step])
        scene = splats.means[::step][solid].astype(np.float64)
        rows, sky = _body(scene), _sky(scene)
        if sky.mean() > 0.25 or sky[rows].any():
            # The ground may run on to the sky, so the subject is what stands on it.
            rows = np.flatnonzero(~sky & Place.of(scene[~sky]).above_ground(scene))
            rows = rows[_body(scene[rows])]
        means, sizes = scene[rows], 2 * longest_scales(splats, step)[solid][rows].astype(np.float64)
        centre = np.percentile(means, [0.5, 99.5], axis=0).mean(axis=0)
        sizes = np.minimum(sizes, 3 * np.median(sizes))
        sizes = sizes if sizes.any() or np.ptp(means, axis=0).any() else sizes + 1
        nearest = np.linalg.norm(scene[sky] - centre, axis=1).min(initial=math.inf)
        return cls(centre + splats.origin, means - centre, sizes, scene[~sky] - centre, nearest)

    @property
    def radius(self) -> float:
        return float(np.percentile(np.linalg.norm(self.offsets, axis=1) + self.sizes, 98))

    def viewpoint(self, axes: Array, slopes: Array, turn_axis: Array | None = None) -> Array:
        """The nearest point from which a camera sees the subject, centred; but never outside the sky.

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
        distance = min(distance, 0.8 * self.sky - np.hypot(*shift))
        return self.centre + np.array([*shift, -distance]) @ axes

    def _turned(self, axis: Array) -> Array:
        angles = np.linspace(0, 2 * np.pi, TURNTABLE_STEPS, endpoint=False)[:, None, None]
        along = np.outer(self.offsets @ axis, axis)
        return along + np.cos(angles) * (self.offsets - along) + np.sin(angles) * np.cross(axis, self.offsets)


def longest_scales(splats: Splats, step: int) -> NDArray[np.float32]:
    return splats.scales[::step, : 2 if splats.kernel == "disc" else 3].max(axis=1)


def _body(points: Array) -> NDArray[np.intp]:
    """The rows that make up the subject."""
    offsets = points - np.median(points, axis=0)
    distances = np.linalg.norm(offsets, axis=1)
    typical = np.median(distances)
    beyond_three, beyond_four = ((distances > factor * typical).mean() for factor in (3, 4))
    # An object ends, with a gap before any floaters. A capture of a place trails off, and from outside
    # it shows only the back of its surroundings, so there the subject is the inner part.
    trails_off = len(points) > 500 and beyond_four > 0.01 and beyond_three - beyond_four > 0.01
    body = np.flatnonzero(distances <= (1.4 if trails_off else 4) * typical)
    edge = np.percentile(distances[body], KEPT_PERCENT)
    if not typical:
        return body
    limbs = _limbs(offsets / (CELL * typical), edge / (CELL * typical))
    # Repeated until they weigh a tenth of the rest, so that no percentile trims their tips.
    return np.concatenate([body, np.repeat(limbs, len(body) // (10 * len(limbs) + 1) + 1)])


def _limbs(points: Array, edge: float) -> NDArray[np.intp]:
    """The rows of long thin parts that grow out past the body's edge. Lengths are in cells."""
    distances, start = np.linalg.norm(points, axis=1), 1.3 * edge
    outer = np.flatnonzero((distances > edge) & (distances < 1000))
    cells = list(map(tuple, np.floor(points[outer]).astype(int).tolist()))
    front = set(itertools.compress(cells, distances[outer] < edge + 1))
    unseen = set(cells) - front
    while front:
        front = {(x + i, y + j, z + k) for x, y, z in front for i, j, k in NEIGHBOURS} & unseen
        unseen -= front
    joined = outer[[cell not in unseen for cell in cells]] if cells else outer
    far = joined[distances[joined] > start]
    if len(far) < 8:
        return outer[:0]
    filled, tip = len(np.unique(np.floor(points[far]), axis=0)), distances[far].max()
    thin = filled < math.pi * ((tip + 1) ** 2 - start**2) / 3  # ground would fill a ring of cells
    # Haze has a cell to each splat, and much of it is joined to nothing.
    solid = len(far) > min(1.5 * filled, 0.6 * ((distances > start) & (distances <= tip)).sum())
    lasts = np.median(distances[far]) - start > 0.2 * (tip - start)  # surroundings fade with distance
    return joined if thin and solid and lasts else outer[:0]


def _sky(points: Array) -> Mask:
    """Which points belong to a shell that stands clear around a core."""
    few = points[:: len(points) // 4000 + 1]
    core = np.median(few, axis=0)
    for share in 50, 50, 25, 25, 12:  # closes in on the densest part, wherever the sky drew the median
        distances = np.linalg.norm(few - core, axis=1)
        core = np.median(few[distances <= np.percentile(distances, share)], axis=0)
    distances = np.linalg.norm(few - core, axis=1)
    directions = ((few - core) @ _spread_directions(60).T).argmax(axis=1)
    for radius in np.percentile(distances, [55, 75, 93]):
        near, far = radius * np.array(SKY_BAND)
        in_band, around = (
            np.bincount(directions[(distances > low) & (distances < far)], minlength=60)
            for low in (near, near / 2)
        )
        if (in_band > 0.8 * around).mean() > SKY_COVER and (distances < radius / 4).mean() > 0.08:
            if (place := Place.of(points)).is_room and not place.dwarfs_contents:
                break
            return np.linalg.norm(points - core, axis=1) > near
    return np.zeros(len(points), bool)


def _spread_directions(count: int) -> Array:
    """Unit vectors on a Fibonacci spiral."""
    heights, turns = np.linspace(-1, 1, 2 * count + 1)[1::2], math.pi * (3 - math.sqrt(5)) * np.arange(count)
    rings = np.sqrt(1 - heights**2)
    return np.column_stack([rings * np.cos(turns), rings * np.sin(turns), heights])


def bulk_sphere(splats: Splats) -> tuple[Array, float]:
    """Centre and radius of the part of a scene that people came to see."""
    subject = Subject.of(splats)
    return subject.centre, subject.radius
