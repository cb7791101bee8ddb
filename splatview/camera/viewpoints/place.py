"""Recognising rooms, streets and open ground by their planes, to find which way is up and where to stand."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...common.arrays import Matrix
from ..rotations import snapped_to_axis
from .planes import Mask, Plane, bounding_planes, distances_between, principal_axes
from .sketch import even_sequence, grid_cells

THINNED_COUNT = 2000
MIN_FACING_COSINE = 0.95  # Two planes face each other if their normals are this nearly opposite.
MIN_BARE_ROOM_HEIGHT = 1.9  # In the scene's units, which are taken for metres where nothing else tells.


@dataclass(frozen=True)
class Place:
    """A scene's shape. An object is a place too, but one that has no `up` and no `viewpoint`.

    Attributes:
        centres: (N, 3) The splats' centres, without far floaters.
        points: (M, 3) The same, thinned where they crowd, so that a bare wall counts by its area.
        planes: The planes that bound the points.
    """

    centres: Matrix
    points: Matrix
    planes: list[Plane]

    @classmethod
    def of(cls, centres: Matrix) -> Place:
        """Analyse the scene whose splats have these centres, (N, 3)."""
        centres = centres[:: len(centres) // 10_000 + 1]
        distances = np.linalg.norm(centres - np.median(centres, axis=0), axis=1)
        centres = centres[distances <= 2.5 * np.percentile(distances, 90)]
        if len(centres) < 300:
            return cls(centres, centres, [])
        # Floaters beside a long street are near its middle, but far from its axis.
        shorter_axes = principal_axes(centres)[1][:2]
        off_axis = np.linalg.norm((centres - np.median(centres, axis=0)) @ shorter_axes.T, axis=1)
        points = centres = centres[off_axis <= 3 * np.percentile(off_axis, 92)]
        for _ in range(2):  # At first, a dense subject hides the true spread.
            points = _thinned(centres, cell_side=principal_axes(points)[0][1] / 5 + 1e-30)
        return cls(centres, points, bounding_planes(points))

    @cached_property
    def contents(self) -> Matrix:
        """The points that are clear of every plane, or none if they are so few that they may be floaters."""
        is_clear = np.ones(len(self.points), bool)
        for plane in self.planes:
            is_clear &= plane.heights(self.points) > 1.5 * self._roughness(plane)
        return self.points[is_clear] if is_clear.mean() > 0.012 else self.points[:0]

    @cached_property
    def gaps(self) -> dict[Plane, float]:
        """For each plane that faces another, the distance between the two."""
        return {
            plane: float(plane.heights(self.points[other.members]).mean())
            for plane, other in itertools.permutations(self.planes, 2)
            if plane.normal @ other.normal < -MIN_FACING_COSINE
        }

    @cached_property
    def is_room(self) -> bool:
        """Whether four or more planes, two of them facing, hold a good part of the points."""
        if len(self.planes) < 4 or not self.gaps or len(self.contents) > 0.6 * len(self.points):
            return False
        height, length = min(self.gaps.values()), max(self.gaps.values())
        is_tall = height > MIN_BARE_ROOM_HEIGHT
        if not len(self.contents):  # A bare room and a scanned box differ only in size.
            return is_tall and len(self.gaps) >= 4 and length > 1.15 * height
        return is_tall or self._floor() is not None

    @property
    def dwarfs_contents(self) -> bool:
        """Whether a room's walls stand so far from all that they hold that they may be a sky box."""
        if not len(self.contents):
            return False
        spread = np.median(np.linalg.norm(self.contents - np.median(self.contents, axis=0), axis=1))
        return bool(min(self.gaps.values()) > 10 * spread)

    @cached_property
    def ground(self) -> Plane | None:
        """The plane that things stand on, if that is clear."""
        if self.is_room:
            return self._floor()
        grounds = (plane for plane in self.planes if plane not in self.gaps and self._is_ground(plane))
        return max(grounds, key=lambda plane: self._half_extents(plane)[1:].prod(), default=None)

    @property
    def is_street(self) -> bool:
        """Whether the ground is open, and over three times as long as it is broad."""
        if self.is_room or self.ground is None:
            return False
        _, breadth, length = self._half_extents(self.ground)
        return bool(length > 3 * breadth)

    @property
    def up(self) -> Matrix | None:
        """The ground's normal, or the world axis that it nearly follows."""
        if self.ground is None:
            return None
        # Open ground slopes more often than a floor or a road does.
        return snapped_to_axis(self.ground.normal, max_degrees=3 if self.is_room or self.is_street else 10)

    def above_ground(self, points: Matrix) -> Mask:
        """Return which points stand clear of the ground. If there is no ground, all do."""
        if self.ground is None:
            return np.ones(len(points), bool)
        return self.ground.heights(points) > self._roughness(self.ground)

    def viewpoint(self, up: Matrix, turntable: bool) -> tuple[Matrix, Matrix] | None:
        """Return an eye and a target inside a room or a street, or `None` if this is neither."""
        if self.is_room:
            floor = max(self.planes, key=lambda plane: plane.normal @ up)
            return self._viewpoint_in_room(floor, turntable)
        if self.ground and self.is_street and self.ground.normal @ up > 0.8 and not turntable:
            return self._viewpoint_in_street(self.ground)
        return None

    def _floor(self) -> Plane | None:
        """Return the plane of a room that is its floor, if that is clear."""
        if len(self.contents):
            # Furniture stands on the floor. If it also lines a wall, a room is still lower than it is long.
            spans = {plane: np.percentile(plane.heights(self.points), 98) for plane in self.planes}
            heights = {plane: np.median(plane.heights(self.contents)) for plane in self.planes}
            near_furniture = [plane for plane in self.planes if heights[plane] < 0.38 * spans[plane]]
            return min(near_furniture, key=lambda plane: heights[plane] * spans[plane], default=None)
        # In a bare room, the floor and the ceiling are the closest pair. By custom, +Z or -Y is up.
        by_gap = sorted(self.gaps, key=lambda plane: self.gaps[plane])
        if self.gaps[by_gap[2]] < 1.15 * self.gaps[by_gap[0]]:
            return None
        return next((plane for plane in by_gap[:2] if max(plane.normal[2], -plane.normal[1]) > 0.998), None)

    def _is_ground(self, plane: Plane) -> bool:
        """Return whether things stand on a plane, and it reaches much farther than they rise.

        The base of an object does not reach that far.
        """
        heights, margin = plane.heights(self.centres), self._roughness(plane)
        above, below = heights[heights > margin], heights[heights < -margin]
        if plane.members.mean() < 0.08 or len(above) < max(0.03 * len(heights), 8 * len(below)):
            return False
        return bool(self._half_extents(plane)[2] > 1.4 * np.percentile(above, 95))

    def _half_extents(self, plane: Plane) -> Matrix:
        """Return half a plane's thickness, breadth and length. A percentile keeps floaters out of them."""
        members = self.points[plane.members]
        local = members @ principal_axes(members)[1].T
        return np.percentile(np.abs(local - np.median(local, axis=0)), 80, axis=0) / 0.8

    def _roughness(self, plane: Plane) -> float:
        """Return how far the plane's own splats stray from it."""
        typical = np.median(np.abs(plane.heights(self.points[plane.members])))
        return float(6 * typical + 1e-3 * self.points.std())

    def _viewpoint_in_room(self, floor: Plane, turntable: bool) -> tuple[Matrix, Matrix]:
        """Return an eye at about half the room's height, and a target in the middle of its open space."""
        height = np.percentile(floor.heights(self.points), 98)
        spots = self.points[floor.members] + 0.55 * height * floor.normal
        # Spots by the floor's edge are left out, and so are those over floaters beyond it.
        in_plan = spots @ principal_axes(spots)[1][1:].T
        low, high = np.percentile(in_plan, [6, 94], axis=0)
        spots = spots[((in_plan >= low) & (in_plan <= high)).all(axis=1)]
        clearance = distances_between(spots, self.points).min(axis=1)
        open_spots = spots[clearance >= 0.5 * clearance.max()]
        middle = open_spots[np.linalg.norm(open_spots - self.points.mean(axis=0), axis=1).argmin()]
        target = middle - 0.2 * height * floor.normal

        if turntable:  # The circle must clear the walls.
            to_walls = self.points[floor.heights(self.points) > 0.6 * height] - middle
            to_walls = to_walls[np.abs(to_walls @ floor.normal) < 0.3 * height]
            radius = 0.8 * np.linalg.norm(to_walls, axis=1).min(initial=10 * height)
            return middle + radius * principal_axes(spots)[1][2], target

        # The eye stands as far back as there is a clear line of sight.
        eyes = open_spots[np.argsort(-np.linalg.norm(open_spots - middle, axis=1))]
        for eye in eyes:
            line_of_sight = np.linspace(eye, middle, 12)
            if distances_between(line_of_sight, self.points).min() > 0.08 * height:
                return eye, target
        return eyes[0], target

    def _viewpoint_in_street(self, ground: Plane) -> tuple[Matrix, Matrix]:
        """Return an eye above one end of the road, and a target farther along it."""
        road = self.points[ground.members]
        breadth = self._half_extents(ground)[1]
        along_road = road @ principal_axes(road)[1][2]
        heights = ground.heights(self.points)
        obstacles = self.points[~ground.members & (heights > 0)]
        lift = min(0.35 * breadth, np.percentile(heights, 98) / 2 + breadth / 8) * ground.normal

        def clear_spot(start: float, end: float) -> Matrix:
            """Return a clear spot over the middle of the road, between two percentiles of its length."""
            low, high = np.percentile(along_road, [start, end])
            spots = road[(along_road >= low) & (along_road <= high)] + lift
            clearance = distances_between(spots, obstacles).min(axis=1, initial=breadth)
            spots = spots[clearance >= 0.7 * clearance.max()]
            centre = spots.mean(axis=0)
            if np.linalg.norm(obstacles - centre, axis=1).min(initial=breadth) >= 0.5 * clearance.max():
                return centre
            return spots[np.linalg.norm(spots - centre, axis=1).argmin()]

        eye = clear_spot(2, 12)
        ahead = clear_spot(20, 45) - eye
        return eye, eye + 3.5 * breadth * ahead / np.linalg.norm(ahead) - 0.5 * lift


def _thinned(points: Matrix, cell_side: float) -> Matrix:
    """Return a sample of the points in which no cell of a grid has more than a typical share."""
    cells, counts = grid_cells(points, cell_side)
    typical_count = np.exp(np.log(counts).mean())
    cumulative_weights = np.cumsum(np.minimum(1, typical_count / counts[cells]))
    return points[np.searchsorted(cumulative_weights, cumulative_weights[-1] * even_sequence(THINNED_COUNT))]
