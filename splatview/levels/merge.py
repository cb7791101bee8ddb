"""Fewer splats that look like many: neighbours are merged in pairs, the cheapest first.

A merged splat has the mass (opacity times area), centre and covariance of its parts, as in Kerbl et al.'s
Hierarchical 3D Gaussians.
"""

from dataclasses import replace

import numpy as np

from ..splats import SH_C0, Splats
from ..splats.morton import morton_order
from ..splats.rotations import Array, quats_of, rotations_of

WINDOW = 3  # places along the Morton curve in which a partner is sought
SHARE = 0.3  # of the splats go in one round; with more, dear pairs would be merged too
MATCHING_STEPS = 3
SAME_COLOUR = 0.02  # what blurring one colour costs, as a squared difference of colour
SPREAD = 1.1  # how much wider a splat is drawn for each e-fold of opacity above 1
TINY = 1e-100

# The rows of the table of moments. A covariance is xx, yy, zz, xy, xz and yz.
MEAN, COVARIANCE, VARIANCES, COLOUR, MASS = slice(0, 3), slice(3, 9), slice(3, 6), slice(9, 12), 12
LEFT, RIGHT = [0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]


def _area(covariances: Array) -> Array:
    """The root of the summed squares of the areas seen along the three axes."""
    xx, yy, zz, xy, xz, yz = covariances
    squared = xx * yy + xx * zz + yy * zz - xy * xy - xz * xz - yz * yz
    return np.sqrt(np.maximum(squared, (1e-3 * (xx + yy + zz)) ** 2 + TINY))  # a needle shows too


class Merger:
    """Splats that get fewer and fewer. Only those of one leaf are merged, and they stay in leaf order."""

    def __init__(self, splats: Splats, leaves: Array) -> None:
        self._source, self.leaves = splats, leaves
        sizes = splats.scales * [1, 1, splats.kernel != "disc"]
        axes = (rotations_of(splats.quats) * sizes[:, None]).transpose(1, 2, 0)
        covariances = (axes[LEFT] * axes[RIGHT]).sum(axis=1)
        masses = np.maximum(splats.opacities, 1e-6) * _area(covariances)
        self._moments = np.vstack([splats.means.T, covariances, SH_C0 * splats.sh[:, 0].T, masses])
        self._sh, self._sh_rows = splats.sh.copy(), np.arange(len(splats))
        self._random = np.random.default_rng(0)

    def reduce(self, count: int) -> None:
        """Merge until so many are left, or one in each leaf."""
        while (extra := len(self.leaves) - count) > 0:
            # Turned anew each round, so that the curve's jumps part other neighbours.
            turn = rotations_of(self._random.normal(size=(1, 4)))[0]
            self._keep(self._in_leaf_order(np.einsum("ij,jn->ni", turn, self._moments[MEAN])))
            first, second = self._pairs(min(extra, int(SHARE * len(self.leaves)) + 1))
            if not len(first):
                return
            self._merge(first, second)

    def splats(self) -> Splats:
        """As they now are, each leaf in Morton order so that its images pack well."""
        self._keep(self._in_leaf_order(self._moments[MEAN].T))
        covariances = self._moments[COVARIANCE]
        variances, axes = np.linalg.eigh(covariances.T[:, [[0, 3, 4], [3, 1, 5], [4, 5, 2]]])
        opacities = self._moments[MASS] / _area(covariances)
        # Layers of splats hide more than one opaque splat does, so it widens to cover as much.
        widening = 1 + SPREAD * np.log(np.maximum(opacities, 1))
        scales = np.sqrt(np.maximum(variances[:, ::-1], 0) * widening[:, None])
        return replace(
            self._source[self._sh_rows],
            means=self._moments[MEAN].T,
            quats=quats_of(axes[:, :, ::-1]),
            scales=np.minimum(scales * [1, 1, self._source.kernel != "disc"], np.finfo(np.float32).max),
            opacities=np.minimum(opacities, 1),
            sh=self._sh[self._sh_rows],
        )

    def _in_leaf_order(self, points: Array) -> Array:
        order = morton_order(points)
        return order[self.leaves[order].argsort(kind="stable")]

    def _keep(self, rows: Array) -> None:
        self._moments = self._moments.take(rows, axis=1)
        self.leaves, self._sh_rows = self.leaves[rows], self._sh_rows[rows]

    def _costs(self) -> Array:
        """(WINDOW, N): for a splat and each of the next, how far merging spreads mass, times the contrast."""
        means, colours, masses = (self._moments[rows] for rows in (MEAN, COLOUR, MASS))
        variances = self._moments[VARIANCES].sum(axis=0)
        inertias, spreads = masses * variances, masses * np.sqrt(variances)
        costs = np.full((WINDOW, len(masses)), np.inf)
        for step, row in enumerate(costs, 1):
            a, b = np.s_[..., :-step], np.s_[..., step:]
            apart, contrast = (np.square(values[a] - values[b]).sum(axis=0) for values in (means, colours))
            merged = np.sqrt(
                (masses[a] + masses[b]) * (inertias[a] + inertias[b]) + masses[a] * masses[b] * apart
            )
            cost = (abs(merged - spreads[a] - spreads[b]) + TINY) * (SAME_COLOUR + contrast)
            cost *= self._random.uniform(1, 1.001, len(cost))  # no ties
            row[a] = np.where(self.leaves[a] == self.leaves[b], cost, np.inf)
        return costs

    def _pairs(self, most: int) -> tuple[Array, Array]:
        """The cheapest of the pairs in which each splat is the other's best partner that is still free."""
        costs = self._costs()
        free, matched = costs.copy(), np.zeros(costs.shape, bool)
        for _ in range(MATCHING_STEPS):
            best, taken = free.min(axis=0), np.zeros(costs.shape[1], bool)
            for step, row in enumerate(free, 1):
                np.minimum(best[step:], row[:-step], out=best[step:])
            for step, row in enumerate(free, 1):
                mutual = (row[:-step] == best[:-step]) & (row[:-step] == best[step:]) & (best[step:] < np.inf)
                for marks in matched[step - 1, :-step], taken[:-step], taken[step:]:
                    marks |= mutual
            for step, row in enumerate(free, 1):
                row[:-step] = np.where(taken[:-step] | taken[step:], np.inf, row[:-step])
        steps, first = matched.nonzero()
        cheapest = np.sort(costs[steps, first].argsort()[:most])
        return first[cheapest], (first + steps + 1)[cheapest]

    def _merge(self, first: Array, second: Array) -> None:
        a, b = self._moments.take(first, axis=1), self._moments.take(second, axis=1)
        masses, offsets = a[MASS] + b[MASS], b[MEAN] - a[MEAN]
        own, other = a[MASS] / masses, b[MASS] / masses
        merged = own * a + other * b
        merged[COVARIANCE] += offsets[LEFT] * offsets[RIGHT] * (own * other)
        merged[MASS] = masses
        self._moments[:, first] = merged
        kept, gone = self._sh_rows[first], self._sh_rows[second]
        weights = np.array([own, other], np.float32)[..., None, None]
        self._sh[kept] = weights[0] * self._sh[kept] + weights[1] * self._sh[gone]
        self._keep(np.delete(np.arange(len(self.leaves)), second))
