"""Tiny depth-buffered panoramas of a sample of splats, by which viewpoints are judged without a renderer."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...common.arrays import Matrix

COLUMNS, ROWS = 128, 64  # The panorama's cells, in longitude and latitude.
CELL_ANGLE = math.tau / COLUMNS
BLOCK_LEVELS = 6  # A splat fills one aligned block of 1, 2, 4, ... or 32 cells a side.
MIN_NEIGHBOURS = 5  # The spacing around a splat is measured in the smallest cube that holds this many.
EMPTY = np.iinfo(np.int64).max


@dataclass(frozen=True)
class Sketch:
    """What an eye sees in each cell of a panorama. Each array is (ROWS, COLUMNS), and row 0 is at the top.

    Attributes:
        distances: The distance to the nearest splat, or infinity where there is none.
        sizes: That splat's own radius in the world, or NaN.
        blur: The angle, in radians, that its patch of surface spans, or infinity.
    """

    distances: Matrix
    sizes: Matrix
    blur: Matrix


class Sketcher:
    """Draws a sample of a scene as opaque patches, each large enough to stand for the splats around it."""

    def __init__(self, centres: Matrix, sizes: Matrix) -> None:
        """Take the splats' centres (N, 3) and the radii (N,) of the areas that they cover."""
        self._centres, self._sizes = centres.astype(np.float32), sizes
        # The sample's share of the scene is unknown. Surfaces are opaque, so the typical gap tells it.
        spacings = _spacings(centres)
        growth = np.median(spacings / sizes)
        self._radii = np.maximum(sizes, np.minimum(growth * sizes, spacings)).astype(np.float32)
        # A patch that covers a tenth of a cell fills it one time in ten.
        self._thresholds = np.sqrt(even_sequence(len(sizes))).astype(np.float32)

    def draw(self, eye: Matrix, axes: Matrix) -> Sketch:
        """Draw the panorama from an eye. `axes` has its right, down and forward directions in rows."""
        x, y, z = axes.astype(np.float32) @ (self._centres - eye.astype(np.float32)).T
        distances = np.sqrt(x * x + y * y + z * z) + np.float32(1e-30)
        cells_across = self._radii / distances * np.float32(2 / CELL_ANGLE)
        shown = np.flatnonzero(cells_across > self._thresholds)
        x, y, z, distances = x[shown], y[shown], z[shown], distances[shown]
        columns = ((np.arctan2(x, z) + math.pi) / CELL_ANGLE).astype(int).clip(0, COLUMNS - 1)
        rows = ((np.arctan2(y, np.hypot(x, z)) + math.pi / 2) / CELL_ANGLE).astype(int).clip(0, ROWS - 1)
        levels = np.rint(np.log2(cells_across[shown].clip(1, 2 ** (BLOCK_LEVELS - 1)))).astype(int)

        # Positive floats sort as their bits do, so the least key in a cell names its nearest splat.
        keys = distances.view(np.int32).astype(np.int64) << 32 | shown
        blocks = np.full((BLOCK_LEVELS, ROWS, COLUMNS), EMPTY)
        places = (levels * ROWS + (rows >> levels)) * COLUMNS + (columns >> levels)
        np.minimum.at(blocks.ravel(), places, keys)
        nearest = blocks[0]
        for level in range(1, BLOCK_LEVELS):
            coarse = blocks[level, : ROWS >> level, : COLUMNS >> level]
            nearest = np.minimum(nearest, coarse.repeat(2**level, axis=0).repeat(2**level, axis=1))

        is_covered = nearest != EMPTY
        splat = np.where(is_covered, nearest & 0xFFFFFFFF, 0)
        distance = np.where(is_covered, (nearest >> 32).astype(np.int32).view(np.float32), np.inf)
        return Sketch(
            distances=distance,
            sizes=np.where(is_covered, self._sizes[splat], np.nan),
            blur=np.where(is_covered, 2 * self._radii[splat] / distance, np.inf),
        )


def even_sequence(count: int) -> Matrix:
    """Return numbers that are spread evenly from 0 to 1, and are in step with no pattern of a file's rows."""
    return np.arange(count) * (math.sqrt(5) - 1) / 2 % 1


def grid_cells(points: Matrix, side: float) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Put points (N, 3) into a grid. Return each point's cell number, and the count in each cell."""
    keys = np.floor(points / side) @ [1, 2.0**16, 2.0**32]
    _, cells, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return cells, counts


def _spacings(points: Matrix) -> Matrix:
    """Estimate the distance from each point to its neighbours, as if they lay on a surface."""
    extent = np.percentile(np.linalg.norm(points - np.median(points, axis=0), axis=1), 90)
    spacings = np.full(len(points), extent)
    for side in extent / 2.0 ** np.arange(8):
        cells, counts = grid_cells(points, side)
        neighbours = counts[cells]
        spacings = np.where(neighbours >= MIN_NEIGHBOURS, side / np.sqrt(neighbours), spacings)
    return spacings
