"""Fewer splats that look like many: neighbours are merged in pairs, round after round.

A merged splat has the mass (opacity times area), centre and covariance of its parts, as in Kerbl et al.'s
Hierarchical 3D Gaussians. In each round every splat looks for its cheapest partner among its nearest
neighbours, and the cheaper of those pairs are merged.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from ..common.threads import ThreadPool
from ..splats import SH_C0, Splats
from ..splats.attributes import Attributes
from ..splats.covariances import DIAGONAL, MATRIX, covariances_of, outer_products, squared_mahalanobis
from ..splats.neighbours import normalised, tree_of
from ..splats.rotations import Array, quats_of
from .merge_cost import TINY, areas_of, merge_errors

# These numbers were chosen by the PSNR of real captures at a half and at a tenth of their splats.
NEIGHBOURS = 4
MATCHING_STEPS = 5
MAX_MERGED_SHARE = 0.4  # One round takes away at most this share of the splats.
MAX_COST_RATIO = 100  # A pair that costs this many times the median waits for a later round.
MIN_CONTRAST = 0.03  # What a change of coverage costs among splats of one colour, as a squared difference.
SH_CONTRAST = 2  # The weight of a difference in view-dependent colour, against one in base colour.
MASS_DISCOUNT = 0.35  # Costs are divided by this power of the mass, since heavy splats are mostly covered.
OVERLAP_LOSS = 0.6  # Two splats that overlap cover less than their sum. So much of that is taken off.
WIDENING = 1.1  # How much a splat's area grows for each factor of e by which its opacity would exceed 1.

BLOCK = 2**13  # The splats in one thread's job. Partners are sought within a block.
_INDEX_BITS = 20  # enough to number the pairs of a block

# The rows of the table of splats.
MEAN, COVARIANCE, MASS, VISIBILITY = slice(0, 3), slice(3, 9), 9, 10


class Merger:
    """Splats that get fewer and fewer. Their order stays, and a merger takes the place of one of its parts.

    Args:
        splats: A still scene that is not empty, in an order that keeps neighbours together.
        leaves: (N,) leaf numbers, in rising order. Only splats of the same leaf are merged.
        contributions: (N,) positive numbers: how much each splat shows. By default that follows its mass.
        pool: Threads for the work. By default it is done on the caller's.

    Attributes:
        leaves: The leaf of each splat that is left.
    """

    def __init__(
        self,
        splats: Splats,
        leaves: Array,
        contributions: Array | None = None,
        pool: ThreadPool | None = None,
    ) -> None:
        self._source, self.leaves, self._pool = splats, leaves, pool
        # Only the search for neighbours uses these points, and only the costs use their unit.
        self._points, self._unit = normalised(splats.means)
        self._table = table = np.empty((VISIBILITY + 1, len(splats)))
        table[MEAN] = splats.means.T / np.float64(self._unit)

        def measure(rows: slice) -> None:
            scales = splats.scales[rows] / np.float64(self._unit)
            table[COVARIANCE, rows] = covariances_of(splats.quats[rows], scales, splats.kernel)
            table[MASS, rows] = np.maximum(splats.opacities[rows], 1e-6) * areas_of(table[COVARIANCE, rows])

        self._for_blocks(measure, len(splats))
        table[VISIBILITY] = 1 if contributions is None else contributions / table[MASS]
        self._source_weights = table[MASS] * table[VISIBILITY]
        self._sh = splats.sh.copy()
        self._places = np.arange(len(splats))  # For each of the source's splats, the one that it is part of.

    def __len__(self) -> int:
        return len(self.leaves)

    def _for_blocks(self, work: Callable[[slice], Any], count: int) -> list[Any]:
        """Call work on slices of equal length that cover count rows."""
        ends = np.linspace(0, count, count // BLOCK + 2).astype(int).tolist()
        blocks = list(map(slice, ends, ends[1:]))
        return list(self._pool.map(work, blocks) if self._pool else map(work, blocks))

    def reduce(self, count: int, progress: Callable[[float], None] | None = None) -> None:
        """Merge until count splats are left, or one in each leaf."""
        start = len(self)
        while len(self) > count:
            proposals = self._for_blocks(self._propose_pairs, len(self))
            first, second, costs = (np.concatenate(parts) for parts in zip(*proposals, strict=True))
            if not len(costs):
                return
            affordable = (costs <= MAX_COST_RATIO * np.median(costs)).sum()
            wanted = min(len(self) - count, int(MAX_MERGED_SHARE * len(self)) + 1, affordable)
            cheapest = np.sort(costs.argpartition(wanted - 1)[:wanted])
            self._merge(first[cheapest], second[cheapest])
            if progress:
                progress((start - len(self)) / (start - count))

    def _propose_pairs(self, rows: slice) -> tuple[Array, Array, Array]:
        """Return the first rows, second rows and costs of pairs in a block that have no splat in common."""
        first, second = _neighbouring_pairs(self._points[rows], self.leaves[rows])
        costs = _costs(self._table[:, rows], self._sh[rows], first, second)
        matched = _match(rows.stop - rows.start, first, second, costs)
        return first[matched] + rows.start, second[matched] + rows.start, costs[matched]

    def _merge(self, first: Array, second: Array) -> None:
        def merge(pairs: slice) -> None:
            kept, gone = first[pairs], second[pairs]
            a, b = self._table.take(kept, axis=1), self._table.take(gone, axis=1)
            self._table[:, kept] = _merged(a, b)
            self._points[kept] += (self._points[gone] - self._points[kept]) * _shares(b[MASS], a[MASS])[
                :, None
            ]
            # The colour is that of what shows, so a hidden layer does not tint the surface.
            shares = _shares(a[MASS] * a[VISIBILITY], b[MASS] * b[VISIBILITY])
            shares = shares.astype(np.float32)[:, None, None]
            self._sh[kept] = shares * self._sh[kept] + (1 - shares) * self._sh[gone]

        self._for_blocks(merge, len(first))
        stays = np.ones(len(self), bool)
        stays[second] = False
        new_rows = stays.cumsum() - 1
        new_rows[second] = new_rows[first]
        self._places = new_rows[self._places]
        self._table = self._table.compress(stays, axis=1)
        self._points, self._sh = self._points.compress(stays, axis=0), self._sh.compress(stays, axis=0)
        self.leaves = self.leaves[stays]

    def splats(self) -> Splats:
        """Return the splats as they are now. Those that were never merged keep their exact values."""
        heaviest_weights = np.zeros(len(self))
        np.maximum.at(heaviest_weights, self._places, self._source_weights)
        is_heaviest = self._source_weights == heaviest_weights[self._places]
        heaviest_parts = np.empty(len(self), np.int64)
        heaviest_parts[self._places[is_heaviest]] = np.flatnonzero(is_heaviest)
        result = self._source[heaviest_parts]
        mergers = np.flatnonzero(np.bincount(self._places) > 1)

        def decompose(some: slice) -> None:
            rows = mergers[some]
            table = self._table.take(rows, axis=1)
            variances, axes = np.linalg.eigh(table[COVARIANCE].T[:, MATRIX])
            opacities = table[MASS] / areas_of(table[COVARIANCE])
            # Layers of splats hide more than one opaque splat does, so it widens to cover as much.
            widening = 1 + WIDENING * np.log(np.maximum(opacities, 1))
            scales = self._unit * np.sqrt(np.maximum(variances[:, ::-1], 0) * widening[:, None])
            if result.kernel == "disc":
                scales[:, 2] = 0
            result.means[rows] = self._unit * table[MEAN].T
            result.quats[rows] = quats_of(axes[:, :, ::-1])
            result.scales[rows] = np.minimum(scales, np.finfo(np.float32).max)
            result.opacities[rows] = np.minimum(opacities, 1)

        self._for_blocks(decompose, len(mergers))
        return replace(result, sh=self._sh.copy(), attributes=result.attributes | self._mean_attributes())

    def _mean_attributes(self) -> Attributes:
        """Return the weighted means of the attributes that have fractions. The others are labels."""
        features = {
            name: values
            for name, values in self._source.attributes.items()
            if values.dtype.kind == "f" and not np.array_equal(values, values.round(), equal_nan=True)
        }
        if not features:
            return {}
        shares = self._source_weights / np.bincount(self._places, self._source_weights)[self._places]
        averaging = csr_array((shares.astype(np.float32), (self._places, np.arange(len(shares)))))
        return {
            name: (averaging @ values.astype(np.result_type(values, np.float32), copy=False)).astype(
                values.dtype
            )
            for name, values in features.items()
        }


def _shares(own: Array, other: Array) -> Array:
    return own / (own + other)


def _neighbouring_pairs(points: Array, leaves: Array) -> tuple[Array, Array]:
    """Return the two rows of each pair of one leaf in which one is among the other's nearest neighbours."""
    count = min(NEIGHBOURS + 1, len(points))
    if leaves[0] != leaves[-1]:
        # A fourth coordinate puts other leaves farther away than any splat of the same leaf.
        points = np.column_stack([points, 4 * abs(points).max() * (leaves - leaves[0])])
    neighbours = tree_of(points).query(points, count)[1].reshape(-1, count)
    first, second = np.arange(len(points)).repeat(count), neighbours.ravel()
    # Two splats may each list the other. That pair is taken once, from the lower row.
    is_mutual = np.logical_or.reduce([column[second] == first for column in neighbours.T])
    wanted = ((first < second) | ~is_mutual) & (leaves[first] == leaves[second])
    return first[wanted], second[wanted]


def _costs(table: Array, sh: Array, first: Array, second: Array) -> Array:
    """Return the cost of merging each pair, given a block's part of the table and its SH."""
    a, b = table.take(first, axis=1), table.take(second, axis=1)
    coverage_errors, colour_errors = merge_errors(
        b[MEAN] - a[MEAN], (a[COVARIANCE], b[COVARIANCE]), (a[MASS], b[MASS])
    )
    sh = sh.clip(-1e9, 1e9)  # so that no square overflows
    differences = sh.take(first, axis=0) - sh.take(second, axis=0)
    base, rest = differences[:, :1], differences[:, 1:]
    base_contrasts = SH_C0**2 * np.einsum("ijk,ijk->i", base, base)
    contrasts = base_contrasts + SH_CONTRAST * SH_C0**2 * np.einsum("ijk,ijk->i", rest, rest)

    # A change of coverage shows as much as the splats differ from what is around them.
    ends = np.concatenate([first, second])
    around = np.bincount(ends, np.tile(base_contrasts, 2)) / np.maximum(np.bincount(ends), 1)
    background_contrasts = MIN_CONTRAST + (around[first] + around[second]) / 4

    masses = a[MASS] + b[MASS]
    visibilities = (a[MASS] * a[VISIBILITY] + b[MASS] * b[VISIBILITY]) / masses
    errors = background_contrasts * coverage_errors + contrasts * colour_errors
    return errors * visibilities / masses**MASS_DISCOUNT


def _match(count: int, first: Array, second: Array, costs: Array) -> Array:
    """Return the numbers of the pairs in which each splat is the other's cheapest partner that is free."""
    # Positive floats order as their bits do. A shuffled number in the lowest bits breaks every tie.
    pairs = np.arange(len(costs))
    keys = costs.view(np.int64) >> _INDEX_BITS << _INDEX_BITS | pairs * 648_055 % 2**_INDEX_BITS
    matched = []
    for _ in range(MATCHING_STEPS):
        cheapest = np.full(count, np.iinfo(np.int64).max)
        np.minimum.at(cheapest, first, keys)
        np.minimum.at(cheapest, second, keys)
        is_mutual = (keys == cheapest[first]) & (keys == cheapest[second])
        matched.append(pairs[is_mutual])
        is_taken = np.zeros(count, bool)
        is_taken[first[is_mutual]] = is_taken[second[is_mutual]] = True
        free = np.flatnonzero(~(is_taken[first] | is_taken[second]))
        pairs, first, second, keys = pairs[free], first[free], second[free], keys[free]
    return np.concatenate(matched)


def _merged(a: Array, b: Array) -> Array:
    """Return the table's columns for the mergers of two sets of its columns."""
    shares, offsets = _shares(a[MASS], b[MASS]), b[MEAN] - a[MEAN]
    other_shares = _shares(b[MASS], a[MASS])
    merged = shares * a + other_shares * b
    merged[COVARIANCE] += outer_products(offsets) * (shares * other_shares)

    # The integral of the product of the two alphas is what both cover, and it counts only once.
    both = a[COVARIANCE] + b[COVARIANCE]
    opaque_masses = [np.minimum(own[MASS], areas_of(own[COVARIANCE])) for own in (a, b)]
    overlaps = opaque_masses[0] * opaque_masses[1] / areas_of(both)
    size = both[DIAGONAL].sum(axis=0) + TINY
    both /= size
    both[DIAGONAL] += 0.1  # Flat splats overlap in a picture even if they lie a little apart.
    overlaps *= np.exp(-0.5 * squared_mahalanobis(both, offsets) / size)
    merged[MASS] = a[MASS] + b[MASS] - OVERLAP_LOSS * overlaps
    return merged
