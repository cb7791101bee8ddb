"""Cutting a scene into leaves, and making each leaf's coarser levels."""

import math
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from ..splats import Splats
from ..splats.morton import morton_order
from ..splats.rotations import Array, rotations_of
from .merge import Merger

BLOCK = 2**16  # the most splats in one thread's job, unless a leaf has more
HALVINGS = 4  # after so many levels, each has a quarter of the one before
FEWEST = 8  # the coarsest level has at most so many splats for each leaf
MOST_THREADS = 16


class Block(NamedTuple):
    """Neighbouring leaves, whose splats compete to be kept."""

    levels: list[Splats]  # each in leaf order
    counts: Array  # (levels, leaves)
    bounds: Array  # (leaves, 2, 3)


def build_blocks(
    splats: Splats, leaf_size: int | None, progress: Callable[[float], None] | None
) -> list[Block]:
    # Small leaves follow a view more closely, but each costs time in every frame.
    leaf_size = leaf_size or max(64, int(2.5 * math.sqrt(len(splats))))
    depth, top = (max(0, math.ceil(math.log2(max(len(splats), 1) / size))) for size in (leaf_size, BLOCK))
    shares = [1.0]
    while shares[-1] * len(splats) > FEWEST << depth:
        shares.append(shares[-1] / (2 if len(shares) <= HALVINGS else 4))

    def block(rows: Array) -> Block:
        leaves = [rows]
        for _ in range(top, depth):
            leaves = [half for leaf in leaves for half in _halves(splats.means, leaf)]
        return _block(splats, leaves, shares)

    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, MOST_THREADS))
    try:
        nodes, blocks = [np.arange(len(splats))], []
        for _ in range(min(top, depth)):
            nodes = [
                half for two in pool.map(lambda rows: _halves(splats.means, rows), nodes) for half in two
            ]
        for made in pool.map(block, nodes):
            blocks.append(made)
            if progress:
                progress(len(blocks) / len(nodes))
        return blocks
    finally:
        pool.shutdown(cancel_futures=True)  # so that Ctrl-C need not wait for them all


def _halves(means: Array, rows: Array) -> list[Array]:
    """Cut at the median of the axis along which the bulk of the centres is widest."""
    some = np.sort(means[rows[:: len(rows) // 1024 + 1]].astype(np.float64), axis=0)
    axis = (some[-1 - len(some) // 20] - some[len(some) // 20]).argmax()
    return np.split(rows[means[rows, axis].argpartition(len(rows) // 2)], [len(rows) // 2])


def _block(splats: Splats, leaves: list[Array], shares: list[float]) -> Block:
    rows, owners = np.concatenate(leaves), np.repeat(np.arange(len(leaves)), list(map(len, leaves)))
    order = morton_order(splats.means[rows])
    finest = splats[rows[order[owners[order].argsort(kind="stable")]]]
    merger = Merger(finest, owners)
    levels, counts = [finest], [np.bincount(owners, minlength=len(leaves))]
    for share in shares[1:]:
        merger.reduce(int(share * len(finest)))
        levels.append(merger.splats())
        counts.append(np.bincount(merger.leaves))
    boxes = np.array([_boxes(*level) for level in zip(levels, counts, strict=True)])
    return Block(levels, np.array(counts), np.stack([boxes[:, 0].min(axis=0), boxes[:, 1].max(axis=0)], 1))


def _boxes(splats: Splats, counts: Array) -> tuple[Array, Array]:
    """Each leaf's low and high corner, about its splats' turned boxes of one standard deviation."""
    if not splats:
        return np.zeros((1, 3)), np.zeros((1, 3))
    extents = np.einsum("nij,nj->ni", abs(rotations_of(splats.quats)), splats.scales)
    firsts = counts.cumsum() - counts
    return np.minimum.reduceat(splats.means - extents, firsts), np.maximum.reduceat(
        splats.means + extents, firsts
    )
