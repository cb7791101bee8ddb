"""Cutting a scene into leaves, and making each leaf's coarser levels."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..common.threads import ThreadPool
from ..splats import Splats
from ..splats.morton import morton_order
from ..splats.rotations import Array, rotations_of

MAX_BLOCK_SIZE = 2**16  # The most splats in one thread's job, unless a single leaf has more.
MAX_THREADS = 16
HALVED_LEVELS = 4  # This many levels have half the splats of the one before. Later ones have a quarter.
MAX_COARSEST_PER_LEAF = 8  # Levels are added until a leaf has this many splats on average, or fewer.


class LeafBlock(NamedTuple):
    """Neighbouring leaves that are merged together, so that a detailed leaf keeps more than a plain one.

    Attributes:
        levels: The splats of each level, leaf after leaf.
        counts: (levels, leaves). The number of splats of each leaf at each level.
        bounds: (leaves, 2, 3). The low and high corner of each leaf, at all its levels.
    """

    levels: list[Splats]
    counts: Array
    bounds: Array


def build_blocks(
    splats: Splats, leaf_size: int | None, progress: Callable[[float], None] | None
) -> list[LeafBlock]:
    """Halve the scene into blocks and those into leaves, and merge each block on a thread."""
    leaf_depth = halvings_to_fit(len(splats), leaf_size or default_leaf_size(len(splats)))
    block_depth = min(halvings_to_fit(len(splats), MAX_BLOCK_SIZE), leaf_depth)
    fractions = _level_fractions(len(splats), leaf_count=2**leaf_depth)

    def build_block(rows: Array) -> LeafBlock:
        leaves = [rows]
        for _ in range(leaf_depth - block_depth):
            leaves = [half for leaf in leaves for half in _halves(splats.means, leaf)]
        return _merge_block(splats, leaves, fractions)

    blocks = []
    with ThreadPool(MAX_THREADS) as pool:
        block_rows = split_into_blocks(splats.means, block_depth, pool)
        for block in pool.map(build_block, block_rows):
            blocks.append(block)
            if progress:
                progress(len(blocks) / len(block_rows))
    return blocks


def default_leaf_size(scene_size: int) -> int:
    """Return the most splats in a leaf. Small leaves follow a view closely, but cost time in each frame."""
    return max(64, int(2.5 * math.sqrt(scene_size)))


def halvings_to_fit(count: int, size: int) -> int:
    """Return how often count must be halved to come down to size."""
    return max(0, math.ceil(math.log2(max(count, 1) / size)))


def split_into_blocks(means: Array, halvings: int, pool: ThreadPool) -> list[Array]:
    """Return the rows of 2 ** halvings compact blocks of space, which hold equally many centres."""
    blocks = [np.arange(len(means))]
    for _ in range(halvings):
        pairs = pool.map(lambda rows: _halves(means, rows), blocks)
        blocks = [half for pair in pairs for half in pair]
    return blocks


def _level_fractions(count: int, leaf_count: int) -> list[float]:
    """Return the fraction of the scene's splats that each level has."""
    fractions = [1.0]
    while fractions[-1] * count > MAX_COARSEST_PER_LEAF * leaf_count:
        divisor = 2 if len(fractions) <= HALVED_LEVELS else 4
        fractions.append(fractions[-1] / divisor)
    return fractions


def widest_axis(points: Array) -> int:
    """Return the axis along which the middle 90% of (N, 3) points is widest, so that floaters have no say."""
    ordered = np.sort(points.astype(np.float64), axis=0)
    outliers = len(points) // 20
    return int((ordered[-1 - outliers] - ordered[outliers]).argmax())


def _halves(means: Array, rows: Array) -> list[Array]:
    """Cut rows at the median of their widest axis."""
    axis = widest_axis(means[rows[:: len(rows) // 1024 + 1]])
    middle = len(rows) // 2
    return np.split(rows[means[rows, axis].argpartition(middle)], [middle])


def _merge_block(splats: Splats, leaves: list[Array], fractions: list[float]) -> LeafBlock:
    """Make every level of one block, given the rows of each of its leaves."""
    from .merge import Merger  # It needs SciPy, which a program that only draws should not wait for.

    rows = np.concatenate(leaves)
    leaf_numbers = np.repeat(np.arange(len(leaves)), [len(leaf) for leaf in leaves])
    # Morton order within each leaf lets its images compress well when it is saved.
    order = morton_order(splats.means[rows])
    order = order[leaf_numbers[order].argsort(kind="stable")]
    finest = splats[rows[order]]

    levels = [finest]
    counts = [np.bincount(leaf_numbers, minlength=len(leaves))]
    if len(fractions) > 1:
        merger = Merger(finest, leaf_numbers)
        for fraction in fractions[1:]:
            merger.reduce(int(fraction * len(finest)))
            levels.append(merger.splats())
            counts.append(np.bincount(merger.leaves))

    boxes = np.array([leaf_boxes(level, own) for level, own in zip(levels, counts, strict=True)])
    bounds = np.stack([boxes[:, 0].min(axis=0), boxes[:, 1].max(axis=0)], axis=1)
    return LeafBlock(levels, np.array(counts), bounds)


def leaf_boxes(splats: Splats, counts: Array) -> tuple[Array, Array]:
    """Return each leaf's low and high corner, around its splats' rotated boxes of one standard deviation."""
    if not splats:
        return np.zeros((1, 3)), np.zeros((1, 3))
    extents = np.einsum("nij,nj->ni", abs(rotations_of(splats.quats)), splats.scales)
    starts = counts.cumsum() - counts
    low = np.minimum.reduceat(splats.means - extents, starts)
    high = np.maximum.reduceat(splats.means + extents, starts)
    return low, high
