"""Finding a first view of a real place by trying viewpoints.

A trainer makes splats small where its photographs were taken from nearby, and large elsewhere. So a view of
the back of a capture, or of the floaters around it, shows splats that are far larger than the typical one.
When the first view is like that, or the scene has the shape of a cropped place, we sketch the scene from
many points above its ground, and keep the view that shows the most solid, fine detail.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...common.arrays import Matrix
from ...splats import Splats
from ...splats.rotations import rotations_of, unit_quats
from ..rotations import level_direction, look_rotation, snapped_to_axis, upright_frame
from .planes import distances_between
from .sketch import CELL_ANGLE, COLUMNS, ROWS, Sketch, Sketcher
from .subject import drawn_scales

SAMPLE_SIZE = 30_000
MIN_SPLATS = 2000  # Fewer are too sparse to sketch.
MIN_COARSENESS = 2.5  # A view is poor if most of it shows splats this many times the scene's median size.
MIN_GAIN = 1.5  # A view gives way to one with this many times its detail, and splats this much smaller.
MIN_LEVEL_SHARE = 0.09  # A cropped place has this share of its flat splats level; chance gives 0.03.
MAX_HEIGHT_TO_WIDTH = 0.6  # It is also this low.
MIN_ENCLOSURE = 0.6  # From inside it, this share of the first 17° above the horizon is covered.
MIN_INNER_DETAIL = 0.45  # It has this much detail there. Real places had over 0.6, and objects under 0.3.
MIN_CLEARANCE = 0.5  # An eye should be this many times its height from every splat.
MIN_FLAT_SPLATS = 200
SPOTS = 64  # The places on the ground that are tried.
EYE_HEIGHTS = 1.2, 2.4  # The heights that are tried there, in typical heights of a splat above the ground.
MAX_SHARP_BLUR = math.radians(6)  # A patch that spans this angle counts as half the detail of a distant one.
TILT = math.radians(8)  # How far the view looks down.
HALF_COLUMNS, HALF_ROWS = 14, 9  # A view is judged by this many cells to each side: 80° by 50° in all.
MAX_FLAT_THICKNESS = 0.3  # A splat is flat if its shortest axis is under this share of its middle one.
PARALLEL = math.cos(math.radians(15))  # The cosine between normals that count as the same.


class Viewpoint(NamedTuple):
    """Where to stand, what to look at, and which way is up."""

    eye: Matrix
    target: Matrix
    up: Matrix


class Trial(NamedTuple):
    """What was seen from one eye. The detail is a mean over a view's cells, from 0 to 1."""

    eye: Matrix
    sketch: Sketch
    column: int  # The sketch's column that is in the middle of the best view.
    detail: float
    detail_all_round: float
    is_enclosed: bool


@dataclass(frozen=True)
class ViewSearch:
    """A sample of a scene, by which views are judged.

    Attributes:
        origin: (3,) The point of the world from which the centres are measured.
        centres: (N, 3)
        sizes: (N,) The radius of the area that each splat covers.
        splats: The sample itself.
    """

    origin: Matrix
    centres: Matrix
    sizes: Matrix
    splats: Splats

    @classmethod
    def of(cls, splats: Splats) -> ViewSearch | None:
        """Sample a scene, or return `None` if it has too few splats to judge."""
        sample = splats[:: max(1, len(splats) // SAMPLE_SIZE)]
        _, middle, longest = np.sort(drawn_scales(sample).astype(np.float64), axis=1).T
        sizes = np.sqrt(middle * longest * sample.opacities)
        sample, sizes = sample[sizes > 0], sizes[sizes > 0]
        if len(sample) < MIN_SPLATS:
            return None
        median = np.median(sample.means.astype(np.float64), axis=0)
        return cls(median + splats.origin, sample.means - median, sizes, sample)

    def improve(self, eye: Matrix, axes: Matrix, up: Matrix | None, turntable: bool) -> Viewpoint | None:
        """Return a much better view than the given one, or `None` if there is none.

        Args:
            eye: Where the given view stands.
            axes: Its right, down and forward directions, in rows.
            up: The up direction as a unit vector, or `None` to find it.
            turntable: Whether the view must suit a whole orbit about its target.
        """
        has_coarse_splats = np.percentile(self.sizes, 99) >= MIN_COARSENESS * self._typical_size
        if not has_coarse_splats:  # No trainer made these, so their sizes are no evidence.
            return None
        sketch = self._sketcher.draw(eye - self.origin, axes)
        ahead = _window(COLUMNS // 2, tilt=0)
        is_coarse = _percentile(sketch.sizes[ahead], 25, math.inf) >= MIN_COARSENESS * self._typical_size
        if up is None:
            up = self._find_up()
        if up is None or not (is_coarse or self._is_low_and_level(up)):
            return None

        trials = [self._try(spot, height, up) for spot, height in self._eyes(up)]
        if not is_coarse:  # Then only surroundings tell a cropped place from an object on a broad base.
            trials = [trial for trial in trials if trial.is_enclosed and trial.detail >= MIN_INNER_DETAIL]
        if not trials:
            return None
        best = max(trials, key=lambda trial: trial.detail_all_round if turntable else trial.detail)
        best_size = _percentile(best.sketch.sizes[_window(best.column, TILT)], 50, math.inf)
        is_finer = MIN_GAIN * best_size < _percentile(sketch.sizes[ahead], 50, math.inf)
        shows_more = best.detail > MIN_GAIN * self._detail(sketch)[ahead].mean()
        # A view from inside a place may have detail enough, and yet lie on its side.
        is_inside = np.isfinite(sketch.distances).mean() >= MIN_ENCLOSURE
        is_upright = -axes[1] @ up > math.cos(math.radians(45))
        if (is_finer and shows_more) or (is_inside and not is_upright):
            return self._viewpoint(best, up, turntable)
        return None

    @cached_property
    def _typical_size(self) -> float:
        return float(np.median(self.sizes))

    @cached_property
    def _sketcher(self) -> Sketcher:
        return Sketcher(self.centres, self.sizes)

    @cached_property
    def _flat_splats(self) -> tuple[Matrix, Matrix]:
        """The centres and the normals of the splats that are flat and solid enough to lie in a surface."""
        scales = drawn_scales(self.splats)
        shortest, middle, _ = np.sort(scales, axis=1).T
        is_solid = self.splats.opacities >= np.percentile(self.splats.opacities, 25)
        rows = np.flatnonzero((shortest < MAX_FLAT_THICKNESS * middle) & is_solid)
        rotations = rotations_of(unit_quats(self.splats.quats[rows].astype(np.float64)))
        return self.centres[rows], rotations[np.arange(len(rows)), :, scales[rows].argmin(axis=1)]

    def _detail(self, sketch: Sketch) -> Matrix:
        """Rate each cell from 0 to 1. It is high where the splat is fine, and not so near as to be a blur."""
        fineness = np.nan_to_num(np.minimum(1, 2 * self._typical_size / sketch.sizes))
        return fineness / (1 + (sketch.blur / MAX_SHARP_BLUR) ** 2)

    def _find_up(self) -> Matrix | None:
        """Return the normal of the ground, or `None` if there are too few flat splats to tell."""
        centres, normals = self._flat_splats
        if len(normals) < MIN_FLAT_SPLATS:
            return None

        def evidence(axis: Matrix) -> float:
            # Many splats lie in the ground, and a place is lower than it is wide. Custom puts up on Y or Z.
            low, high = np.percentile(self.centres @ axis, [15, 85])
            custom = 2 if np.abs(axis[1:]).max() > PARALLEL else 1
            return float(custom * (np.abs(normals @ axis) > PARALLEL).mean() / (high - low + 1e-30))

        axis = snapped_to_axis(max(_common_axes(normals), key=evidence), max_degrees=10)
        is_level = np.abs(normals @ axis) > PARALLEL
        if not is_level.any():
            return None
        # Two things tell up from down, each from -1 to 1. Level surfaces crowd towards the bottom, and the
        # other surfaces stand on them.
        heights = centres @ axis
        low, median, high = np.percentile(heights[is_level], [5, 50, 95])
        skew = (high + low - 2 * median) / (high - low + 1e-30)
        standing = np.sign(heights[~is_level] - median).sum() / max(1, (~is_level).sum())
        # Custom settles close cases: +Z is more usual than -Z, and -Y than +Y.
        custom = 0.2 * axis[2] - 0.1 * axis[1]
        return axis if skew + standing + custom >= 0 else 0.0 - axis

    def _is_low_and_level(self, up: Matrix) -> bool:
        """Return whether the scene is much wider than it is high, and has many level surfaces."""
        _, normals = self._flat_splats
        if len(normals) < MIN_FLAT_SPLATS or (np.abs(normals @ up) > PARALLEL).mean() < MIN_LEVEL_SHARE:
            return False
        low, high = np.percentile(self.centres @ upright_frame(up).T, [5, 95], axis=0)
        width, depth, height = high - low
        return bool(height < MAX_HEIGHT_TO_WIDTH * math.sqrt(width * depth))

    def _eyes(self, up: Matrix) -> list[tuple[Matrix, float]]:
        """Return spots on the ground, spread as the fine splats are, each with a height to try there."""
        heights = self.centres @ up
        plan = self.centres - np.outer(heights, up)
        fine = np.flatnonzero(self.sizes <= self._typical_size)
        spots = plan[fine[np.linspace(0, len(fine) - 1, SPOTS).astype(int)]]
        # The ground at a spot is near the bottom of the splats that are closest to it, as seen from above.
        count = len(heights) // 50
        neighbours = np.argpartition(distances_between(spots, plan), count, axis=1)[:, :count]
        ground, middle = np.percentile(heights[neighbours], [5, 60], axis=1)
        typical_height = float(np.median(middle - ground))
        spots = spots + np.outer(ground, up)
        return [(spot, factor * typical_height) for spot in spots for factor in EYE_HEIGHTS]

    def _try(self, spot: Matrix, height: float, up: Matrix) -> Trial:
        """Sketch the scene from a height above a spot, and find the heading that shows the most detail."""
        eye = spot + height * up
        sketch = self._sketcher.draw(eye, look_rotation(level_direction(up), up))
        rows, _ = _window(0, TILT)
        by_column = self._detail(sketch)[rows].mean(axis=0)
        by_heading = by_column[_window(np.arange(COLUMNS)[:, None], TILT)[1]].mean(axis=1)
        # A sample has gaps, so an eye that is close to any splat may well be inside a wall or a bush.
        clearance = min(1, float(sketch.distances.min()) / (MIN_CLEARANCE * height + 1e-30))
        above_horizon = sketch.distances[ROWS // 2 - 6 : ROWS // 2]
        return Trial(
            eye=eye,
            sketch=sketch,
            column=int(by_heading.argmax()),
            detail=clearance * by_heading.max(),
            detail_all_round=clearance * by_column.mean(),
            is_enclosed=np.isfinite(above_horizon).mean() >= MIN_ENCLOSURE,
        )

    def _viewpoint(self, trial: Trial, up: Matrix, turntable: bool) -> Viewpoint:
        """Return a trial's best view, in the world."""
        right, ahead, _ = upright_frame(up)
        heading = (trial.column + 0.5) * CELL_ANGLE - math.pi
        level = math.sin(heading) * right + math.cos(heading) * ahead
        eye, distances = trial.eye + self.origin, trial.sketch.distances
        if turntable:  # The orbit is a circle about the eye that was tried, within the space that is clear.
            radius = 0.5 * _percentile(distances[_window(0, tilt=0)[0]], 10, self._typical_size)
            return Viewpoint(eye - radius * level, eye - radius * math.tan(TILT) * up, up)
        distance = _percentile(distances[_window(trial.column, TILT)], 50, self._typical_size)
        return Viewpoint(eye, eye + distance * (math.cos(TILT) * level - math.sin(TILT) * up), up)


def _window(column: int | NDArray[np.intp], tilt: float) -> tuple[slice, NDArray[np.intp]]:
    """Return the index of the cells of a sketch that a view sees, by its middle column and downward tilt."""
    row = ROWS // 2 + round(tilt / CELL_ANGLE)
    columns = (column + np.arange(-HALF_COLUMNS, HALF_COLUMNS + 1)) % COLUMNS
    return slice(row - HALF_ROWS, row + HALF_ROWS), columns


def _percentile(cells: Matrix, percent: float, default: float) -> float:
    """Return a percentile of the cells that show a splat, or the default if none does."""
    covered = cells[np.isfinite(cells)]
    return float(np.percentile(covered, percent)) if len(covered) else default


def _common_axes(normals: Matrix) -> list[Matrix]:
    """Return the three axes that the most normals lie along, either way."""
    normals = normals[:: len(normals) // 5000 + 1]
    guesses = normals[:: len(normals) // 300 + 1]
    votes = (np.abs(guesses @ normals.T) > PARALLEL).sum(axis=1)
    axes = []
    for _ in range(3):
        axis = guesses[votes.argmax()]
        votes[np.abs(guesses @ axis) > 0.7] = -1
        for _ in range(5):  # This is mean shift: the axis moves to the middle of the normals near it.
            near = normals[np.abs(normals @ axis) > PARALLEL]
            axis = np.linalg.eigh(near.T @ near)[1][:, -1]
        axes.append(axis)
    return axes
