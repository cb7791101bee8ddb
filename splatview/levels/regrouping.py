"""Sharing out among leaves the splats of levels that another program made, by their positions."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ..splats.rotations import Array
from .build import default_leaf_size, halvings_to_fit, widest_axis
from .levels import Indices

SAMPLES_PER_LEAF = 32
BLOCK = 2**16  # This many splats are assigned at a time, to stay in the cache.


class LeafCuts:
    """A k-d tree that cuts part of a scene into leaves with about equally many splats.

    Args:
        means: (N, 3) centres of the part's finest level. Only a sample of them is read.
        scene_size: The number of splats in the whole scene's finest level, which decides the leaves' size.
    """

    def __init__(self, means: Array, scene_size: int) -> None:
        self._depth = halvings_to_fit(len(means), default_leaf_size(scene_size))
        step = max(1, len(means) // (SAMPLES_PER_LEAF * len(self)))
        # The nodes are numbered as in a heap: the root is 1, and node n has the children 2n and 2n + 1.
        self._axes = np.zeros(len(self), np.int64)
        self._cuts = np.zeros(len(self), np.float32)
        samples = {1: np.nan_to_num(means[::step])}
        for node in range(1, len(self)):
            points = samples.pop(node)
            axis, middle = widest_axis(points), len(points) // 2
            points = points[points[:, axis].argsort()]
            self._axes[node], self._cuts[node] = axis, points[middle, axis]
            samples[2 * node], samples[2 * node + 1] = points[:middle], points[middle:]

    def __len__(self) -> int:
        return 2**self._depth

    def assign(self, means: Array, scales_of: Callable[[slice], Array]) -> tuple[Indices, Array]:
        """Find the leaf of each splat.

        Args:
            means: (N, 3) centres.
            scales_of: Returns the (n, 3) scales of some rows.

        Returns:
            The (N,) leaf numbers, and the (leaves, 2, 3) corners of boxes that hold each leaf's splats to
            one standard deviation. A leaf with no valid splat has an infinite box that is inside out.
        """
        leaves = np.empty(len(means), np.int64)
        low, high = np.full((3, len(self)), np.inf), np.full((3, len(self)), -np.inf)
        for start in range(0, len(means), BLOCK):
            rows = slice(start, start + BLOCK)
            points = np.ascontiguousarray(means[rows])
            nodes, first_coordinates = np.ones(len(points), np.int64), 3 * np.arange(len(points))
            for _ in range(self._depth):
                coordinates = points.take(first_coordinates + self._axes.take(nodes))
                nodes = 2 * nodes + (coordinates >= self._cuts.take(nodes))
            leaves[rows] = nodes - len(self)

            radii = np.maximum.reduce(list(scales_of(rows).T))
            valid = np.isfinite(sum(points.T) + radii)
            own_leaves, radii = leaves[rows][valid], radii[valid]
            for axis in range(3):
                coordinates = points[:, axis][valid]
                np.minimum.at(low[axis], own_leaves, coordinates - radii)
                np.maximum.at(high[axis], own_leaves, coordinates + radii)
        return leaves, np.stack([low.T, high.T], axis=1)


def nearest_boxes(means: Array, boxes: Array) -> Indices:
    """Return for each of (N, 3) centres the nearest of (M, 2, 3) boxes, in units of each box's own size."""
    nearest, best = np.zeros(len(means), np.int64), np.full(len(means), np.inf)
    for number, (low, high) in enumerate(boxes):
        offsets = abs(means - (low + high) / 2) / np.maximum(high - low, 1e-30)
        distances = np.maximum.reduce(list(offsets.T))
        nearest[distances < best] = number
        best = np.fmin(best, distances)
    return nearest


def group_by_leaf(leaves: Indices, leaf_count: int) -> tuple[NDArray[np.uint32], Indices]:
    """Return the order that lists splats leaf by leaf, and the number of splats in each leaf."""
    keys = leaves.astype(np.min_scalar_type(leaf_count))  # NumPy sorts keys of 16 bits in linear time.
    return keys.argsort(kind="stable").astype(np.uint32), np.bincount(leaves, minlength=leaf_count)
