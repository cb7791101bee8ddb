"""Finding the part of a scene that people came to see, and where to stand to see all of it."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...common.arrays import Matrix
from ...splats import Splats
from ..rotations import rotation_about
from .place import Place
from .planes import Mask

SAMPLE_SIZE = 50_000
KEPT_PERCENT = 99.7  # This much of the subject lies inside each edge of the picture.
TURNTABLE_STEPS = 16
SKY_DIRECTIONS = 60
MIN_SKY_COVER = 0.35  # Of all directions. A dome covers a half, and an object's far side at most a quarter.
SKY_BAND = 0.7, 1.45  # The nearest and the farthest part of a sky, in multiples of its radius.
LIMB_CELL = 0.6  # The side of the grid on which limbs are traced, in median distances from the centre.
NEIGHBOUR_STEPS = list(itertools.product((-1, 0, 1), repeat=3))


@dataclass(frozen=True)
class Subject:
    """A sample of the splats as balls, without floaters, haze, sky and far surroundings.

    Attributes:
        centre: (3,) The subject's middle, in the world.
        offsets: (N, 3) The balls' centres, measured from it.
        sizes: (N,) Their radii.
        surroundings: (M, 3) The centres of all solid splats under the sky, measured from it too.
        sky_distance: The distance to the nearest part of the sky, or infinity if there is none.
    """

    centre: Matrix
    offsets: Matrix
    sizes: Matrix
    surroundings: Matrix
    sky_distance: float = math.inf

    @classmethod
    def of(cls, splats: Splats) -> Subject:
        """Find the subject of a scene. That of an empty scene is a unit ball at the origin."""
        if not len(splats):
            return cls(np.zeros(3), np.zeros((1, 3)), np.ones(1), np.zeros((1, 3)))
        step = max(1, len(splats) // SAMPLE_SIZE)
        is_solid = splats.opacities[::step] >= 0.2 * np.median(splats.opacities[::step])
        scene = splats.means[::step][is_solid].astype(np.float64)
        rows, is_sky = _subject_rows(scene), _sky_mask(scene)
        if is_sky.mean() > 0.25 or is_sky[rows].any():
            # The ground may run on to the sky, so the subject is what stands on it.
            rows = np.flatnonzero(~is_sky & Place.of(scene[~is_sky]).above_ground(scene))
            rows = rows[_subject_rows(scene[rows])]

        means = scene[rows]
        centre = np.percentile(means, [0.5, 99.5], axis=0).mean(axis=0)
        sizes = 2 * drawn_scales(splats, step).max(axis=1)[is_solid][rows].astype(np.float64)
        sizes = np.minimum(sizes, 3 * np.median(sizes))
        if not sizes.any() and not np.ptp(means, axis=0).any():  # A single point still needs a view.
            sizes = sizes + 1
        sky_distance = np.linalg.norm(scene[is_sky] - centre, axis=1).min(initial=math.inf)
        return cls(centre + splats.origin, means - centre, sizes, scene[~is_sky] - centre, sky_distance)

    @property
    def radius(self) -> float:
        """The radius of a sphere about the centre that holds nearly all of the subject."""
        return float(np.percentile(np.linalg.norm(self.offsets, axis=1) + self.sizes, 98))

    def viewpoint(self, axes: Matrix, slopes: Matrix, turn_axis: Matrix | None = None) -> Matrix:
        """Return the nearest point from which a camera sees the whole subject, but never one outside the sky.

        Args:
            axes: The camera's right, down and forward directions, in rows.
            slopes: The tangents of half its horizontal and vertical angles.
            turn_axis: If this is given, the camera aims at the centre, and sees the subject however that is
                turned about this axis. Otherwise the subject is centred in the picture.
        """
        offsets = self.offsets[None] if turn_axis is None else self._turned(turn_axis)
        local = offsets @ axes.T
        sideways = local[..., :2]
        # A camera at the centre would have this much room to each side of a ball, at that ball's depth.
        room = local[..., 2:] * slopes - self.sizes[:, None] * np.hypot(1, slopes)
        # The subject overflows that camera's right and bottom edges by `high`, and the others by `low`.
        high = np.percentile(sideways - room, KEPT_PERCENT, axis=1).max(axis=0)
        low = np.percentile(-sideways - room, KEPT_PERCENT, axis=1).max(axis=0)
        shift = (high - low) / 2 if turn_axis is None else np.zeros(2)
        distance = max(*np.maximum(high - shift, low + shift) / slopes, self.radius / 10)
        distance = min(distance, 0.8 * self.sky_distance - np.hypot(*shift))
        return self.centre + np.array([*shift, -distance]) @ axes

    def _turned(self, axis: Matrix) -> Matrix:
        """Return the offsets at each step of a turn about a unit axis, (TURNTABLE_STEPS, N, 3)."""
        turns = [rotation_about(axis, math.tau * step / TURNTABLE_STEPS) for step in range(TURNTABLE_STEPS)]
        return self.offsets @ np.array(turns)


def bulk_sphere(splats: Splats) -> tuple[Matrix, float]:
    """Return a sphere around the part of a scene that people came to see, without its floaters and sky.

    Args:
        splats: The scene.

    Returns:
        The sphere's centre in the world, (3,), and its radius.
    """
    subject = Subject.of(splats)
    return subject.centre, subject.radius


def drawn_scales(splats: Splats, step: int = 1) -> NDArray[np.float32]:
    """Return every `step`th splat's scales as they are drawn. A disc's third scale is zero."""
    scales = splats.scales[::step]
    return scales * np.array([1, 1, 0], np.float32) if splats.kernel == "disc" else scales


def _subject_rows(points: Matrix) -> NDArray[np.intp]:
    """Return the rows of the points that make up the subject. Some rows are repeated to weigh more."""
    offsets = points - np.median(points, axis=0)
    distances = np.linalg.norm(offsets, axis=1)
    typical = np.median(distances)
    beyond_three, beyond_four = (distances > 3 * typical).mean(), (distances > 4 * typical).mean()
    # An object ends, with a gap before any floaters. A capture of a place trails off, and from outside
    # it shows only the back of its surroundings, so there the subject is the inner part.
    trails_off = len(points) > 500 and beyond_four > 0.01 and beyond_three - beyond_four > 0.01
    body = np.flatnonzero(distances <= (1.4 if trails_off else 4) * typical)
    if not typical:
        return body
    cell_side = LIMB_CELL * typical
    limbs = _limb_rows(offsets / cell_side, np.percentile(distances[body], KEPT_PERCENT) / cell_side)
    # Limbs are repeated until they weigh a tenth of the body, so that no percentile trims their tips.
    return np.concatenate([body, np.repeat(limbs, len(body) // (10 * len(limbs) + 1) + 1)])


def _limb_rows(points: Matrix, body_radius: float) -> NDArray[np.intp]:
    """Return the rows of long thin parts, such as a neck, that grow out of the body. Lengths are in cells."""
    distances = np.linalg.norm(points, axis=1)
    outer = np.flatnonzero((distances > body_radius) & (distances < 1000))
    if not len(outer):
        return outer

    # A flood fill from the body's edge finds the occupied cells that are joined to it.
    cells = list(map(tuple, np.floor(points[outer]).astype(int).tolist()))
    frontier = set(itertools.compress(cells, distances[outer] < body_radius + 1))
    unreached = set(cells) - frontier
    while frontier:
        frontier = {(x + i, y + j, z + k) for x, y, z in frontier for i, j, k in NEIGHBOUR_STEPS} & unreached
        unreached -= frontier
    joined = outer[[cell not in unreached for cell in cells]]

    start = 1.3 * body_radius
    far = joined[distances[joined] > start]
    if len(far) < 8:
        return outer[:0]
    filled_cells, tip = len(np.unique(np.floor(points[far]), axis=0)), distances[far].max()
    # Ground would fill a whole ring of cells.
    is_thin = filled_cells < math.pi * ((tip + 1) ** 2 - start**2) / 3
    # Haze has one splat in each cell, and much of it is joined to nothing.
    is_solid = len(far) > min(1.5 * filled_cells, 0.6 * ((distances > start) & (distances <= tip)).sum())
    # Surroundings thin out with distance.
    is_even = np.median(distances[far]) - start > 0.2 * (tip - start)
    return joined if is_thin and is_solid and is_even else outer[:0]


def _sky_mask(points: Matrix) -> Mask:
    """Return which points belong to a sky: a shell that stands clear around a core."""
    sample = points[:: len(points) // 4000 + 1]
    core = np.median(sample, axis=0)
    for percent in 50, 50, 25, 25, 12:  # This closes in on the densest part, wherever the median started.
        distances = np.linalg.norm(sample - core, axis=1)
        core = np.median(sample[distances <= np.percentile(distances, percent)], axis=0)
    distances = np.linalg.norm(sample - core, axis=1)
    directions = ((sample - core) @ _spread_directions(SKY_DIRECTIONS).T).argmax(axis=1)

    def counts_by_direction(near: float, far: float) -> NDArray[np.intp]:
        return np.bincount(directions[(distances > near) & (distances < far)], minlength=SKY_DIRECTIONS)

    for radius in np.percentile(distances, [55, 75, 93]):
        near, far = radius * np.array(SKY_BAND)
        stands_clear = counts_by_direction(near, far) > 0.8 * counts_by_direction(near / 2, far)
        has_core = (distances < radius / 4).mean() > 0.08
        if stands_clear.mean() > MIN_SKY_COVER and has_core:
            place = Place.of(points)
            if place.is_room and not place.dwarfs_contents:  # The shell is a room's walls.
                break
            return np.linalg.norm(points - core, axis=1) > near
    return np.zeros(len(points), bool)


def _spread_directions(count: int) -> Matrix:
    """Return unit vectors that are spread evenly over the sphere, on a Fibonacci spiral."""
    heights = np.linspace(-1, 1, 2 * count + 1)[1::2]
    angles = math.pi * (3 - math.sqrt(5)) * np.arange(count)
    radii = np.sqrt(1 - heights**2)
    return np.column_stack([radii * np.cos(angles), radii * np.sin(angles), heights])
