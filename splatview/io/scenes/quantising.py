"""Quantisation for the SOG format: scalar codebooks of 256 entries, and the k-means palette of SH vectors."""

from math import isqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .packing import fractions_of
from .progress import Progress

Array = NDArray[Any]
CODEBOOK_SIZE = 256
MIN_OUTLIER_ENTRIES, MAX_OUTLIER_ENTRIES = 16, 128  # of a codebook, which are set aside for outliers
MAX_BINS, MIN_VALUES_PER_BIN = 256, 8  # of the histogram from which a codebook is made
# Two floors on the entries that a bin gets: a share of what it would get if all weights were equal, and a
# share of what it would get if the entries were evenly spaced. So a value that has little weight, or is
# alone in a gap, is still stored fairly well.
MIN_SHARE_BY_COUNT, MIN_SHARE_BY_WIDTH = 0.7, 0.15
K_MEANS_ROUNDS = 5
SAMPLES_PER_CELL = 64  # vectors that are sampled to place the coarse cells
MAX_COMPONENT = 1e9  # of a vector, so that no square overflows


def codebook(values: Array, weights: Array, low: float, high: float) -> tuple[Array, NDArray[np.uint8]]:
    """Choose 256 numbers that stand for the values with little weighted squared error.

    Args:
        values: An array of any shape.
        weights: How much an error in each value matters. It is broadcast to the shape of `values`.
        low: Values below this are outliers. They share a few entries of their own, so however wild they are,
            they cost the other values almost nothing.
        high: Values above this are outliers too.

    Returns:
        The numbers in ascending order, and the index of the nearest one for each value.
    """
    book = np.unique(values).astype(np.float64)
    if len(book) > CODEBOOK_SIZE:
        weights = np.broadcast_to(weights, values.shape)
        is_ordinary = (low <= values) & (values <= high)
        outliers = values[~is_ordinary]
        wanted_entries = CODEBOOK_SIZE * np.sqrt(outliers.size / values.size)
        outlier_entries = int(np.clip(wanted_entries, MIN_OUTLIER_ENTRIES, MAX_OUTLIER_ENTRIES))
        # arcsinh is nearly logarithmic, so outliers of every magnitude get about the same relative error.
        compressed = np.arcsinh(outliers, dtype=np.float64)
        outlier_book = np.sinh(_entries(compressed, weights[~is_ordinary], outlier_entries))
        ordinary_book = _entries(values[is_ordinary], weights[is_ordinary], CODEBOOK_SIZE - len(outlier_book))
        book = np.sort(np.r_[ordinary_book, outlier_book])
    midpoints = (book[1:] + book[:-1]) / 2
    codes = midpoints.searchsorted(values).astype(np.uint8)
    return np.pad(book, (0, CODEBOOK_SIZE - len(book)), "edge"), codes


def _entries(values: Array, weights: Array, size: int) -> Array:
    """Return up to `size` numbers that span the (N,) values, and lie closest where those weigh most."""
    # The first few values usually show that there are too many distinct ones, which saves a sort.
    if len(np.unique(values[: 16 * size])) <= size:
        distinct = np.unique(values)
        if len(distinct) <= size:
            return distinct.astype(np.float64)
    low, high = float(values.min()), float(values.max())
    bin_count = min(len(values) // MIN_VALUES_PER_BIN, MAX_BINS)
    bins = (fractions_of(values, low, high) * bin_count).astype(np.intp).clip(max=bin_count - 1)
    # The squared error is least where entries are as dense as the weight's cube root (Panter and Dite).
    by_weight, by_count = np.cbrt(np.bincount(bins, weights)), np.cbrt(np.bincount(bins))
    shares = np.maximum(by_weight / by_weight.sum(), MIN_SHARE_BY_COUNT * by_count / by_count.sum())
    shares = np.maximum(shares, MIN_SHARE_BY_WIDTH / bin_count)
    # The entries lie at equal steps of the cumulative share.
    totals = np.r_[0, shares.cumsum()]
    return np.interp(np.linspace(0, totals[-1], size), totals, np.linspace(low, high, bin_count + 1))


def palette(vectors: Array, weights: Array, size: int, progress: Progress) -> tuple[Array, Array]:
    """Cluster (N, D) vectors by k-means, with (N,) positive weights.

    Comparing every vector with every centre would take minutes. So the vectors are first divided among
    coarse cells, and each cell is then clustered alone.

    Returns:
        At most `size` centres, and the index of its centre for each vector.
    """
    random = np.random.default_rng(0)
    # Equal vectors are merged first. A random projection tells them apart.
    fingerprints = np.einsum("ij,j->i", vectors, random.normal(size=vectors.shape[1]))
    _, firsts, repeats = np.unique(fingerprints, return_index=True, return_inverse=True)
    vectors, weights = vectors[firsts], np.bincount(repeats, weights)

    vectors.clip(-MAX_COMPONENT, MAX_COMPONENT, out=vectors)
    cell_count = min(isqrt(size), len(vectors))
    sample = _weighted_sample(weights, SAMPLES_PER_CELL * cell_count, random)
    coarse, _ = _k_means(vectors[sample], np.ones(len(sample)), vectors[sample[:cell_count]])
    cells = _nearest(vectors, coarse, progress.part(0, 0.3))
    order = cells.argsort(kind="stable")
    rows_by_cell = np.split(order, np.flatnonzero(np.diff(cells[order])) + 1)

    # The first centres are sampled by weighted squared distance from the cell's centre, as in k-means++. An
    # infinite chance makes sure that each cell gets at least one.
    chances = np.empty(len(vectors))
    for rows in rows_by_cell:
        squared_distances = np.square(vectors[rows] - coarse[cells[rows[0]]]).sum(axis=1)
        chances[rows] = weights[rows] * (squared_distances + 1e-30)
        chances[rows[chances[rows].argmax()]] = np.inf
    is_seed = np.zeros(len(vectors), bool)
    is_seed[_weighted_sample(chances, size, random)] = True

    all_centres = []
    centre_count = 0
    labels = np.empty(len(vectors), np.int64)
    steps = progress.part(0.3, 1).split([len(rows) for rows in rows_by_cell])
    for rows, step in zip(rows_by_cell, steps, strict=True):
        centres, labels_in_cell = _k_means(vectors[rows], weights[rows], vectors[rows[is_seed[rows]]])
        labels[rows] = centre_count + labels_in_cell
        centre_count += len(centres)
        all_centres.append(centres)
        step.report(1)
    return np.concatenate(all_centres), labels[repeats]


def _weighted_sample(weights: Array, count: int, random: np.random.Generator) -> Array:
    """Return up to `count` distinct indices, with chances in proportion to the weights."""
    return (random.exponential(size=len(weights)) / weights).argsort()[:count]


def _k_means(vectors: Array, weights: Array, centres: Array) -> tuple[Array, Array]:
    """Improve the centres by Lloyd's method, and return them with each vector's label."""
    if len(centres) == len(vectors):
        return vectors, np.arange(len(vectors))
    weighted = (vectors * weights[:, None]).T.copy()
    for _ in range(K_MEANS_ROUNDS):
        # Numbering the labels anew drops the centres that no vector chose.
        _, labels = np.unique(_nearest(vectors, centres, Progress()), return_inverse=True)
        sums = np.column_stack([np.bincount(labels, column) for column in weighted])
        centres = (sums / np.bincount(labels, weights)[:, None]).astype(np.float32)
    return centres, labels


def _nearest(vectors: Array, centres: Array, progress: Progress) -> Array:
    """Return each vector's nearest centre, which is the one with the greatest v·c - |c|²/2."""
    labels, half_squared_norms = np.empty(len(vectors), np.int64), np.square(centres).sum(axis=1) / 2
    for rows in progress.blocks(len(vectors)):
        scores = vectors[rows] @ centres.T
        scores -= half_squared_norms
        labels[rows] = scores.argmax(axis=1)
    return labels
