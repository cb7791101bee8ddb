"""Choosing a few values to stand for many: codebooks of numbers, and palettes of vectors."""

from math import isqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .progress import Progress

Array = NDArray[Any]
ENTRIES = 256  # of a codebook
BINS = 1024
ROUNDS = 5  # of k-means
SAMPLES = 64  # for each centre, to place the coarse cells


def codebook(values: Array, favour_large: float = 0) -> tuple[Array, NDArray[np.uint8]]:
    """256 numbers, and the index of the nearest for each value. An error at x weighs e^(favour_large x)."""
    ordered = np.sort(values, axis=None).astype(np.float64)
    book = ordered[np.r_[True, ordered[1:] > ordered[:-1]]]
    if len(book) > ENTRIES:
        even = np.linspace(0, 1, min(values.size // 8, BINS))
        edges = np.unique([np.quantile(book[:: len(book) // 65536 + 1], even), book[0] + np.ptp(book) * even])
        middles = (edges[1:] + edges[:-1]) / 2
        # Counts weigh by their root, as in splat-transform: rare values matter, and the bytes pack better.
        weights = np.sqrt(np.diff(ordered.searchsorted(edges))) * np.exp(favour_large * middles)
        # Squared error is least where entries are as dense as the weight's cube root (Panter and Dite).
        shares = np.r_[0, np.cumsum(np.cbrt(weights * np.diff(edges) ** 2))]
        book = np.interp(np.linspace(0, shares[-1], ENTRIES), shares, edges)
        book[[0, -1]] = ordered[[0, -1]]
    codes = ((book[1:] + book[:-1]) / 2).searchsorted(values).astype(np.uint8)
    return np.pad(book, (0, ENTRIES - len(book)), "edge"), codes


def palette(vectors: Array, weights: Array, size: int, progress: Progress) -> tuple[Array, Array]:
    """At most size vectors, and a label for each of those given, by weighted k-means.

    Comparing every vector with every centre would take minutes, so centres compete only within coarse cells.
    """
    random = np.random.default_rng(0)
    fingerprints = np.einsum("ij,j->i", vectors, random.normal(size=vectors.shape[1]))
    _, firsts, repeats = np.unique(fingerprints, return_index=True, return_inverse=True)
    vectors, weights = vectors[firsts], np.bincount(repeats, weights)

    vectors.clip(-1e9, 1e9, out=vectors)  # so that no square overflows
    cell_count = min(isqrt(size), len(vectors))
    some = _draw(weights, SAMPLES * cell_count, random)
    coarse, _ = _k_means(vectors[some], np.ones(len(some)), vectors[some[:cell_count]])
    cells = _nearest(vectors, coarse, progress.part(0, 0.3))
    order = cells.argsort(kind="stable")
    members = np.split(order, np.flatnonzero(np.diff(cells[order])) + 1)

    # Centres start at the vectors that their cell serves worst, with at least one in each cell.
    need = np.empty(len(vectors))
    for rows in members:
        need[rows] = weights[rows] * (np.square(vectors[rows] - coarse[cells[rows[0]]]).sum(axis=1) + 1e-30)
        need[rows[need[rows].argmax()]] = np.inf
    seeds = np.zeros(len(vectors), bool)
    seeds[_draw(need, size, random)] = True

    found, labels, used = [], np.empty(len(vectors), np.int64), 0
    for rows, step in zip(members, progress.part(0.3, 1).split(list(map(len, members))), strict=True):
        centres, own = _k_means(vectors[rows], weights[rows], vectors[rows[seeds[rows]]])
        labels[rows] = used + own
        used += len(centres)
        found.append(centres)
        step.report(1)
    return np.concatenate(found), labels[repeats]


def _draw(weights: Array, count: int, random: np.random.Generator) -> Array:
    """Up to count indices without repeats, each as likely as its weight."""
    return (random.exponential(size=len(weights)) / weights).argsort()[:count]


def _k_means(vectors: Array, weights: Array, centres: Array) -> tuple[Array, Array]:
    if len(centres) == len(vectors):
        return vectors, np.arange(len(vectors))
    weighted = (vectors * weights[:, None]).T.copy()
    for _ in range(ROUNDS):
        labels = np.unique(_nearest(vectors, centres, Progress()), return_inverse=True)[1]  # none is empty
        sums = np.column_stack([np.bincount(labels, column) for column in weighted])
        centres = (sums / np.bincount(labels, weights)[:, None]).astype(np.float32)
    return centres, labels


def _nearest(vectors: Array, centres: Array, progress: Progress) -> Array:
    labels, halves = np.empty(len(vectors), np.int64), np.square(centres).sum(axis=1) / 2
    for rows in progress.blocks(len(vectors)):
        scores = vectors[rows] @ centres.T
        scores -= halves
        labels[rows] = scores.argmax(axis=1)
    return labels
