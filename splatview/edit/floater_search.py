"""Finding floaters: stray splats, and small clumps of them, that are attached to nothing else.

Splats that lie close together or overlap are linked, and linked splats form groups. The large groups are the
body of the scene. A small group is a floater, unless most of its splats touch that body. Distances are
measured against the spacing and the size of the splats around, so the scene's units do not matter, and a sky
of huge splats holds together just as a fine surface does.
"""

from collections.abc import Callable
from itertools import product
from numbers import Real
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ..common.threads import ThreadPool
from ..splats import Splats
from ..splats.covariances import DIAGONAL, covariances_of, squared_mahalanobis
from ..splats.neighbours import normalised, tree_of
from ..splats.rotations import Array
from .checks import check_splats

T = TypeVar("T")

NEIGHBOURS = 6  # A splat's spacing is its distance to the farthest of this many neighbours.
REGION_SIZE = 2048  # The usual spacing is the median among this many splats that lie together.
MAX_SPACING_PER_SIZE = 3  # A small splat in a sparse region, such as a sky, is held to its own size.
# Splats are linked within this many usual spacings: their region's, or the scene's if that is more.
NEAR = 3.0
# They are linked too if each one's centre is within this many standard deviations of the other.
OVERLAP = 2.5
THICKNESS = 0.2  # Flat splats are thickened by this part of their size, so that those of one surface meet.
MIN_COVER = 0.4  # A splat touches the body if the body's alphas at its centre add up to this.
MAX_CLUMP_EXTENT = 0.3  # A group that is longer than this part of the scene's radius is a thin part.
DISTANT = 4  # A splat is distant beyond this many times the median distance from the middle of the scene.
DISTANT_DEPTH_WEIGHT = 0.05
MIN_SKY_ANGLE = 0.01  # A distant splat that looks larger than this, in radians, may be part of a sky.
MIN_SKY_SPLATS = 50
BLOCK = 2**13  # splats in one thread's job


def floaters(splats: Splats, *, gap: float = 1.0, max_clump: int | None = None) -> NDArray[np.bool_]:
    """Find stray splats and small clumps that float free of the rest of the scene.

    `splats[~floaters(splats)]` is the scene without them. Thin parts, skies and distant backgrounds stay,
    and so does haze that is attached to a surface. It runs on all cores, in about linear time.

    Args:
        splats: The scene, in any units.
        gap: A factor on how far from the rest a floater must lie. 0.7 takes more, and 2 only what is far off.
        max_clump: The most splats in a floating clump. Larger groups count as objects. By default it is a
            200th of the scene, kept between 100 and 500, and at most a tenth of the scene.

    Returns:
        An (N,) boolean array that is True for the floaters.

    Raises:
        TypeError: If `splats` is not a `Splats`.
        ValueError: If `gap` is not a positive number, or `max_clump` is not a whole number of 1 or more.
    """
    check_splats(splats)
    if not (isinstance(gap, Real) and 0 < gap < np.inf):
        raise ValueError(f"gap must be a positive number; got {gap!r}")
    if max_clump is None:
        max_clump = min(max(100, len(splats) // 200), 500, len(splats) // 10)
    elif not (isinstance(max_clump, int | np.integer) and max_clump >= 1):
        raise ValueError(f"max_clump must be a whole number, 1 or more; got {max_clump!r}")
    found = np.zeros(len(splats), bool)
    if len(splats) <= NEIGHBOURS:
        return found

    with ThreadPool() as pool, np.errstate(all="ignore"):
        cloud = SplatCloud(splats, gap, pool)
        groups = _components(len(splats), *cloud.links_to_neighbours())
        # A splat's nearest neighbours may all be in its own clump, or be far smaller than it is. So small
        # groups get a second, wider look.
        loose = cloud.in_small_group(groups, max_clump)
        (first, second), touches_body = cloud.links_of_loose(loose)
        groups = _components(groups.max() + 1, groups[first], groups[second])[groups]
        is_attached = 2 * np.bincount(groups, touches_body) >= np.bincount(groups)
        floating = cloud.in_small_group(groups, max_clump) & ~is_attached[groups]
    found[cloud.order] = floating & ~cloud.in_sky(floating)
    return found


class SplatCloud:
    """A scene's centres and shapes, in units of its radius and in an order that keeps neighbours together.

    Attributes:
        order: The scene's row for each row here.
    """

    def __init__(self, splats: Splats, gap: float, pool: ThreadPool) -> None:
        self._gap, self._pool = gap, pool
        points, radius = normalised(splats.means)
        self.order = order = tree_of(points).indices
        self._points = points[order]
        self._coordinates = np.ascontiguousarray(self._points.T)
        self._opacities = splats.opacities[order]

        tree = tree_of(self._points)
        self._covariances = np.empty((6, len(order)))
        self._neighbours = np.empty((len(order), NEIGHBOURS), np.int32)
        spacings = np.empty(len(order))

        def measure(rows: Array) -> None:
            scales = splats.scales[order[rows]] / np.float64(radius)
            self._covariances[:, rows] = covariances_of(splats.quats[order[rows]], scales, splats.kernel)
            distances, neighbours = tree.query(self._points[rows], NEIGHBOURS + 1)
            self._neighbours[rows], spacings[rows] = neighbours[:, 1:], distances[:, -1]

        self._map(measure)
        sizes = np.sqrt(self._covariances[DIAGONAL].sum(axis=0))
        scene_spacing = np.median(spacings)
        regional = np.minimum(_regional_medians(spacings), MAX_SPACING_PER_SIZE * sizes)
        self._link_radii = gap * NEAR * np.maximum(scene_spacing, regional)
        distances = np.linalg.norm(self._points, axis=1)
        self._is_distant = distances > DISTANT * np.median(distances)
        self._looks_like_sky = self._is_distant & (sizes > MIN_SKY_ANGLE * distances)
        self._covariances[DIAGONAL] += (THICKNESS * sizes) ** 2 + (0.3 * scene_spacing) ** 2
        # Each class has splats three times as large as the one before.
        self._size_classes = (np.log(np.maximum(sizes / scene_spacing, 1)) / np.log(3)).astype(np.int16)

    def _map(self, work: Callable[[Array], T], rows: Array | None = None) -> list[T]:
        """Call work on each block of the rows, or of all rows, on all cores."""
        if rows is None:
            rows = np.arange(len(self.order))
        return list(self._pool.map(work, np.split(rows, range(BLOCK, len(rows), BLOCK))))

    def _nearest_among(self, others: Array, rows: Array, count: int) -> Array:
        """Return, for each of the rows, the positions in `others` of its `count` nearest splats."""
        tree = tree_of(self._points[others])
        return np.concatenate(self._map(lambda block: tree.query(self._points[block], count)[1], rows))

    def _offsets(self, first: Array, second: Array) -> Array:
        return self._coordinates.take(first, axis=1) - self._coordinates.take(second, axis=1)

    def _are_near(self, first: Array, offsets: Array) -> Array:
        return _squared_lengths(offsets) < self._link_radii[first] ** 2

    def _squared_sigmas(self, rows: Array, offsets: Array) -> Array:
        """Return the squared lengths of offsets, in standard deviations of these splats times the gap."""
        return squared_mahalanobis(self._covariances.take(rows, axis=1), offsets) / self._gap**2

    def _reaches(self, first: Array, second: Array) -> Array:
        """Return whether each first splat's extent holds the second's centre.

        Training hardly fixes the depth of a distant background, whose splats overlap only as seen from the
        scene. So between distant splats, a difference in depth counts for little.
        """
        offsets = self._offsets(first, second)
        distant = np.flatnonzero(self._is_distant[first] & self._is_distant[second])
        outwards = self._coordinates[:, first[distant]] + self._coordinates[:, second[distant]]
        depths = (offsets[:, distant] * outwards).sum(axis=0) / _squared_lengths(outwards)
        offsets[:, distant] -= (1 - DISTANT_DEPTH_WEIGHT) * depths * outwards
        return self._squared_sigmas(first, offsets) < OVERLAP**2

    def _are_linked(self, first: Array, second: Array) -> Array:
        linked = self._are_near(first, self._offsets(first, second))
        apart = np.flatnonzero(~linked)
        first, second = first[apart], second[apart]
        linked[apart] = self._reaches(first, second) & self._reaches(second, first)
        return linked

    def links_to_neighbours(self) -> Array:
        """Return (2, links): the rows of splats and of those nearest neighbours that they are linked to."""

        def link(rows: Array) -> Array:
            first, second = rows.repeat(NEIGHBOURS), self._neighbours[rows].ravel()
            linked = self._are_linked(first, second)
            return np.array([first[linked], second[linked]], np.int32)

        return np.concatenate(self._map(link), axis=1)

    def links_of_loose(self, loose: Array) -> tuple[Array, Array]:
        """Compare the splats of small groups with the nearest of each size, in the body and outside it.

        Args:
            loose: (N,) flags of the splats in small groups.

        Returns:
            The (2, links) rows of further links, and (N,) flags of the loose splats that touch the body.
        """
        links = [np.zeros((2, 0), np.int64)]
        cover, reaches_body = np.zeros(len(loose)), np.zeros(len(loose), bool)
        loose_rows = np.flatnonzero(loose)
        for size_class, others_are_loose in product(np.unique(self._size_classes), (False, True)):
            others = np.flatnonzero((self._size_classes == size_class) & (loose == others_are_loose))
            if not len(others) or not len(loose_rows):
                continue
            count = min(2 * NEIGHBOURS, len(others))
            nearest = self._nearest_among(others, loose_rows, count)
            first, second = loose_rows.repeat(count), others[nearest.ravel()]
            if others_are_loose:
                linked = self._are_linked(first, second)
            else:
                # An overlap with the body makes no link, or one large splat would anchor a whole clump.
                offsets = self._offsets(first, second)
                linked = self._are_near(first, offsets)
                alphas = self._opacities[second] * np.exp(-self._squared_sigmas(second, offsets) / 2)
                np.add.at(cover, first, alphas)
                reaches_body[first[self._reaches(first, second)]] = True
            links.append(np.array([first[linked], second[linked]]))
        return np.concatenate(links, axis=1), reaches_body | (cover > MIN_COVER)

    def in_small_group(self, groups: Array, max_clump: int) -> Array:
        """Flag the splats whose group has few splats, and looks short from the middle of the scene."""
        is_small = np.bincount(groups)[groups] <= max_clump
        rows = np.flatnonzero(is_small)
        numbers, own_groups = np.unique(groups[rows], return_inverse=True)
        low, high = np.full((len(numbers), 3), np.inf), np.full((len(numbers), 3), -np.inf)
        np.minimum.at(low, own_groups, self._points[rows])
        np.maximum.at(high, own_groups, self._points[rows])
        extents, distances = np.linalg.norm(high - low, axis=1), np.linalg.norm(high + low, axis=1) / 2
        is_small[rows] = (extents < MAX_CLUMP_EXTENT * np.maximum(distances, 1))[own_groups]
        return is_small

    def in_sky(self, floating: Array) -> Array:
        """Flag the splats that are as large and as far as the sky, since real skies have loose patches."""
        distances = np.linalg.norm(self._points, axis=1)
        sky = self._looks_like_sky & ~floating
        if sky.sum() < MIN_SKY_SPLATS:
            return np.zeros(len(sky), bool)
        return self._looks_like_sky & (distances > 0.8 * np.quantile(distances[sky], 0.1))


def _squared_lengths(vectors: Array) -> Array:
    return np.square(vectors).sum(axis=0)


def _regional_medians(values: Array) -> Array:
    """Replace each value by the median of its region, which is REGION_SIZE consecutive values."""
    regions = np.pad(values, (0, -len(values) % REGION_SIZE), "reflect").reshape(-1, REGION_SIZE)
    return np.median(regions, axis=1).repeat(REGION_SIZE)[: len(values)]


def _components(count: int, first: Array, second: Array) -> Array:
    """Return the number of the connected component of each of count nodes, given the ends of the links."""
    graph = coo_array((np.ones(len(first), bool), (first, second)), shape=(count, count))
    return connected_components(graph, directed=False)[1]
