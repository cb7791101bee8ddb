"""Rooms, streets and open ground, told by the planes that bound a scene: which way is up, where to stand."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Mask = NDArray[np.bool_]

POINTS, SEEDS, PATCH = 2000, 150, 14  # a plane is grown from the patch of points about a seed
THICKNESS = 0.07  # half a plane's, in the scene's spread along its second axis
LEAST_SHARE = 0.03  # of the points, in a plane
ALIGNED = 0.95  # the cosine between directions that count as the same


@dataclass(frozen=True, eq=False)
class Plane:
    """A surface that has the scene on one side, which its normal points to."""

    normal: Array
    level: float  # along the normal
    on: Mask  # which of a place's points lie in it

    def heights(self, points: Array) -> Array:
        return points @ self.normal - self.level


@dataclass(frozen=True)
class Place:
    """An object is a place too, but has no up and no viewpoint."""

    splats: Array  # (N, 3) centres
    points: Array  # the same, thinned where they crowd, so that a bare wall counts by its area
    planes: list[Plane]

    @classmethod
    def of(cls, splats: Array) -> Place:
        splats = splats[:: len(splats) // 10_000 + 1]
        distances = np.linalg.norm(splats - np.median(splats, axis=0), axis=1)
        splats = splats[distances <= 2.5 * np.percentile(distances, 90)]
        if len(splats) < 300:
            return cls(splats, splats, [])
        aside = np.linalg.norm((splats - np.median(splats, axis=0)) @ _principal(splats)[1][:2].T, axis=1)
        points = splats = splats[aside <= 3 * np.percentile(aside, 92)]  # floaters beside a long street
        for _ in range(2):  # a dense subject hides the true spread at first
            points = _thinned(splats, _principal(points)[0][1] / 5 + 1e-30)
        return cls(splats, points, _bounding_planes(points))

    @cached_property
    def contents(self) -> Array:
        """The points that are clear of every plane, unless they are too few to be more than floaters."""
        clear = np.all([p.heights(self.points) > 1.5 * self._roughness(p) for p in self.planes], axis=0)
        return self.points[clear & (clear.mean() > 0.012)]

    @cached_property
    def gaps(self) -> dict[Plane, float]:
        """For each plane that faces another, the distance between them."""
        pairs = itertools.permutations(self.planes, 2)
        facing = ((a, b) for a, b in pairs if a.normal @ b.normal < -ALIGNED)
        return {a: float(a.heights(self.points[b.on]).mean()) for a, b in facing}

    @cached_property
    def is_room(self) -> bool:
        if len(self.planes) < 4 or not self.gaps or len(self.contents) > 0.6 * len(self.points):
            return False
        height, length = min(self.gaps.values()), max(self.gaps.values())
        # A bare room and a scanned box differ only in size, so there the units are taken for metres.
        tall = height > 1.9
        if not len(self.contents):
            return tall and len(self.gaps) >= 4 and length > 1.15 * height
        return tall or self._floor() is not None

    @property
    def dwarfs_contents(self) -> bool:
        """Whether a room's walls stand so far from all that they hold that they may be a sky box."""
        if not len(self.contents):
            return False
        spread = np.median(np.linalg.norm(self.contents - np.median(self.contents, axis=0), axis=1))
        return bool(min(self.gaps.values()) > 10 * spread)

    @cached_property
    def ground(self) -> Plane | None:
        """The plane that things stand on, where that is clear."""
        if self.is_room:
            return self._floor()
        grounds = (plane for plane in self.planes if plane not in self.gaps and self._is_ground(plane))
        return max(grounds, key=lambda plane: self._spread(plane)[1:].prod(), default=None)

    @property
    def is_street(self) -> bool:
        if self.is_room or self.ground is None:
            return False
        _, breadth, length = self._spread(self.ground)
        return bool(length > 3 * breadth)

    @property
    def up(self) -> Array | None:
        if self.ground is None:
            return None
        normal = self.ground.normal
        slope = 3 if self.is_room or self.is_street else 10  # degrees that it may lie off a world axis
        return np.round(normal) + 0.0 if np.abs(normal).max() > np.cos(np.radians(slope)) else normal

    def above_ground(self, points: Array) -> Mask:
        ground = self.ground
        return ground.heights(points) > self._roughness(ground) if ground else np.ones(len(points), bool)

    def viewpoint(self, up: Array, turntable: bool) -> tuple[Array, Array] | None:
        """An eye and a target in a room or a street."""
        if self.is_room:
            return self._in_room(max(self.planes, key=lambda plane: plane.normal @ up), turntable)
        if self.ground and self.is_street and self.ground.normal @ up > 0.8 and not turntable:
            return self._in_street(self.ground)
        return None

    def _floor(self) -> Plane | None:
        if len(self.contents):
            # Furniture stands on the floor. Where it also lines a wall, a room is lower than it is long.
            spans = {plane: np.percentile(plane.heights(self.points), 98) for plane in self.planes}
            heights = {plane: np.median(plane.heights(self.contents)) for plane in self.planes}
            low = [plane for plane in self.planes if heights[plane] < 0.38 * spans[plane]]
            return min(low, key=lambda plane: heights[plane] * spans[plane], default=None)
        # Nothing tells a bare floor from its ceiling but custom: +Z or -Y is up.
        lowest = sorted(self.gaps, key=self.gaps.__getitem__)
        if self.gaps[lowest[2]] < 1.15 * self.gaps[lowest[0]]:
            return None
        return next((p for p in lowest[:2] if max(p.normal[2], -p.normal[1]) > 0.998), None)

    def _is_ground(self, plane: Plane) -> bool:
        """Whether things stand on it, and it reaches much farther than they rise, unlike an object's base."""
        heights, margin = plane.heights(self.splats), self._roughness(plane)
        above, below = heights[heights > margin], heights[heights < -margin]
        if plane.on.mean() < 0.08 or len(above) < max(0.03 * len(heights), 8 * len(below)):
            return False
        return bool(self._spread(plane)[2] > 1.4 * np.percentile(above, 95))

    def _spread(self, plane: Plane) -> Array:
        """A plane's half thickness, breadth and length, were it evenly filled, whatever the floaters."""
        local = self.points[plane.on] @ _principal(self.points[plane.on])[1].T
        return np.percentile(np.abs(local - np.median(local, axis=0)), 80, axis=0) / 0.8

    def _roughness(self, plane: Plane) -> float:
        """How far the plane's own splats stray from it."""
        return float(6 * np.median(np.abs(plane.heights(self.points[plane.on]))) + 1e-3 * self.points.std())

    def _in_room(self, floor: Plane, turntable: bool) -> tuple[Array, Array]:
        height = np.percentile(floor.heights(self.points), 98)
        spots = self.points[floor.on] + 0.55 * height * floor.normal
        # Not by the floor's edge, nor over a floater beyond it.
        across = spots @ _principal(spots)[1][1:].T
        low, high = np.percentile(across, [6, 94], axis=0)
        spots = spots[((across >= low) & (across <= high)).all(axis=1)]
        clearance = _distances(spots, self.points).min(axis=1)
        open_spots = spots[clearance >= 0.5 * clearance.max()]
        middle = open_spots[_distances(open_spots, self.points.mean(axis=0)[None]).argmin()]
        target = middle - 0.2 * height * floor.normal
        if turntable:  # the circle must clear the walls
            walls = self.points[floor.heights(self.points) > 0.6 * height] - middle
            walls = walls[np.abs(walls @ floor.normal) < 0.3 * height]
            radius = 0.8 * np.linalg.norm(walls, axis=1).min(initial=10 * height)
            return middle + radius * _principal(spots)[1][2], target
        # From as far back as there is a clear line of sight.
        eyes = open_spots[np.argsort(-_distances(open_spots, middle[None])[:, 0])]
        steps = np.linspace(0, 1, 12)[:, None]
        sight = (_distances(eye + steps * (middle - eye), self.points).min() for eye in eyes)
        return next((e for e, gap in zip(eyes, sight, strict=True) if gap > 0.08 * height), eyes[0]), target

    def _in_street(self, ground: Plane) -> tuple[Array, Array]:
        road = self.points[ground.on]
        breadth, along = self._spread(ground)[1], _principal(road)[1][2]
        heights = ground.heights(self.points)
        things = self.points[~ground.on & (heights > 0)]
        lift = min(0.35 * breadth, np.percentile(heights, 98) / 2 + breadth / 8) * ground.normal

        def middle(start: float, end: float) -> Array:
            """A clear spot over the middle of the road, between two percentiles of its length."""
            low, high = np.percentile(road @ along, [start, end])
            spots = road[(road @ along >= low) & (road @ along <= high)] + lift
            clearance = _distances(spots, things).min(axis=1, initial=breadth)
            spots = spots[clearance >= 0.7 * clearance.max()]
            centre = spots.mean(axis=0)
            blocked = _distances(centre[None], things).min(initial=breadth) < 0.5 * clearance.max()
            return spots[_distances(spots, centre[None]).argmin()] if blocked else centre

        eye = middle(2, 12)
        ahead = middle(20, 45) - eye
        return eye, eye + 3.5 * breadth * ahead / np.linalg.norm(ahead) - 0.5 * lift


def _principal(points: Array) -> tuple[Array, Array]:
    """The standard deviations along the principal axes, least first, and those axes in rows."""
    variances, axes = np.linalg.eigh(np.cov(points.T))
    largest = axes[np.abs(axes).argmax(axis=0), range(3)]  # its sign is otherwise LAPACK's choice
    return np.sqrt(np.maximum(variances, 0)), (axes * np.sign(largest)).T


def _distances(some: Array, others: Array) -> Array:
    squares = (some**2).sum(axis=1)[:, None] + (others**2).sum(axis=1) - 2 * some @ others.T
    return np.sqrt(np.maximum(squares, 0))


def _thinned(points: Array, cell: float) -> Array:
    """A sample in which no cell of a grid has more than a typical share."""
    keys = np.floor(points / cell) @ [1, 2.0**16, 2.0**32]
    _, cells, counts = np.unique(keys, return_inverse=True, return_counts=True)
    totals = np.cumsum(np.minimum(1, np.exp(np.log(counts).mean()) / counts[cells]))
    marks = np.arange(POINTS) * (np.sqrt(5) - 1) / 2 % 1  # even, and in step with no pattern of a file
    return points[np.searchsorted(totals, totals[-1] * marks)]


def _bounding_planes(points: Array) -> list[Plane]:
    """Greedily, as in sequential RANSAC: the candidate with the most points left is refined and taken out."""
    spread, axes = _principal(points)
    if spread[1] <= 1e-4 * spread[2]:  # a line or a point
        return []
    thickness = THICKNESS * spread[1]
    squeezed = points @ axes.T / np.maximum(spread, spread[1])  # or a long street's patches would span it
    patches = points[np.argpartition(_distances(squeezed[:SEEDS], squeezed), PATCH, axis=1)[:, :PATCH]]
    centres = patches.mean(axis=1)
    normals = np.linalg.svd(patches - centres[:, None], full_matrices=False)[2][:, 2]
    apart = np.abs(normals @ points.T - (normals * centres).sum(axis=1, keepdims=True)) / thickness
    # Points just beside a candidate count against it, or slices of a solid would use up the tries.
    votes = np.select([apart < 1, apart < 3], [1, -0.5]).astype(np.float32)
    free, planes = np.ones(len(points), bool), []
    for _ in range(14):
        best = (votes @ free).argmax()
        on, votes[best] = (votes[best] > 0) & free, 0
        if on.sum() < PATCH:
            break
        for _ in range(4):
            normal = _principal(points[on])[1][0]
            heights = points @ normal - (level := float(np.median(points[on] @ normal)))
            on = free & (np.abs(heights) < thickness)
            if on.sum() < PATCH:
                break
        side = 1 if (heights > thickness).sum() >= (heights < -thickness).sum() else -1
        if np.abs(heights).max() < 2 * thickness:  # all that stands on it is low
            side = 1 if (heights**3).sum() >= 0 else -1
        # A slice of something solid or curved has about as many points in the next slice.
        flat = (free & (np.abs(side * heights - 2 * thickness) < thickness)).sum() < 0.4 * on.sum()
        if flat and on.mean() >= LEAST_SHARE:
            free &= ~on
            broad = _principal(points[on])[0][1] > 0.2 * spread[1]  # a ridge lies in many planes
            if broad and (side * heights < -2 * thickness).mean() < 0.1:
                planes.append(Plane(side * normal, side * level, on))
    return planes
