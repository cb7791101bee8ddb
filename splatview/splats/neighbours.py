"""Searching among splats' centres, safely for scenes with duplicates or with floaters at any distance."""

import numpy as np
from scipy.spatial import KDTree

from .arrays import sample
from .rotations import Array


def normalised(means: Array) -> tuple[Array, float]:
    """Return (N, 3) float64 centres about their median, and the radius that was their unit.

    The radius holds nine in ten centres. Equal centres are parted by a trifle, since a k-d tree takes
    quadratic time on them.
    """
    points = means - np.median(sample(means), axis=0).astype(np.float64)
    radius = float(np.quantile(np.linalg.norm(sample(points), axis=1), 0.9)) or 1.0
    points /= radius
    points += np.random.default_rng(0).uniform(-1e-10, 1e-10, points.shape) * (1 + abs(points))
    return points, radius


def tree_of(points: Array) -> KDTree:
    """Return a k-d tree that is quick to build. Its `indices` list the points with neighbours together."""
    return KDTree(points, balanced_tree=False, compact_nodes=False)
