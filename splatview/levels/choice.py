"""Choosing a level for each leaf, for one view and a budget.

The leaf whose splats lie farthest apart on the screen is refined first, until the next step would pass the
budget. It runs in every frame, so priorities are whole numbers and a histogram takes the place of a sort.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from ..camera import Camera
from ..splats.rotations import Array
from .levels import Indices, Levels

PER_OCTAVE = 16  # priorities for each doubling of the distance between splats
OCTAVES = 48  # either side of 1
COVERING = 4 * OCTAVES * PER_OCTAVE  # added for a leaf in view that has nothing yet; more than all else
LARGEST = 1e15  # its square fits float32
NOTHING = -1  # in place of a run

# Out of view, splats may lie so many times farther apart: at the edge, and more for each radian beyond it.
AT_EDGE, PER_RADIAN = 4.0, 64.0


def _priorities(lengths: Array) -> Indices:
    return (PER_OCTAVE * (OCTAVES + np.log2(lengths.clip(2.0**-OCTAVES, 2.0**OCTAVES)))).astype(np.int64)


class Sight(NamedTuple):
    """(instances, leaves): how a view sees each leaf of each instance."""

    weights: Indices
    in_view: Array


class Leaves:
    """What is needed of a scene's leaves to weigh them."""

    def __init__(self, levels: Levels) -> None:
        low, high = levels.bounds.clip(-LARGEST, LARGEST).transpose(1, 2, 0)
        self._low, self._high = low.astype(np.float32, order="C"), high.astype(np.float32, order="C")
        halves = (high - low) / 2
        self._boxes = np.vstack([low + halves, np.ones(len(levels.bounds)), halves]).astype(np.float32, "C")
        self._radii = np.linalg.norm(halves, axis=0).astype(np.float32)
        self.counts = levels.run_counts.ravel()
        # As if a leaf's splats covered the faces of its box. Floaters swell a box, so the median counts too.
        sides = np.sqrt((halves * np.roll(halves, 1, axis=0)).sum(axis=0) + 0.01 * self._radii**2)
        counts = np.maximum.accumulate(levels.run_counts[::-1].clip(1))[::-1]
        spacings = sides / np.sqrt(counts)
        self.spacings = _priorities(np.sqrt(spacings * np.median(spacings, axis=1, keepdims=True))).ravel()
        # Leaf by leaf, coarsest first. One that lacks the finest level ends as nothing, as that level does.
        runs = np.arange(self.counts.size).reshape(counts.shape)[::-1].T.ravel()
        self.runs = runs[(self.counts[runs] > 0) | (runs < len(self))]

    def __len__(self) -> int:
        return len(self._radii)

    def seen(self, camera: Camera, intrinsics: Array, to_camera: Array, low: Array, high: Array) -> Sight:
        """From fx, fy, cx and cy, (instances, 3, 4) matrices, and (instances, 3) corners of crop boxes."""
        with np.errstate(all="ignore"):
            scales = np.sqrt(np.square(to_camera[..., :3]).sum(axis=(1, 2)) / 3)[:, None]
            if camera.projection == "orthographic":
                distances = np.full((1, len(self)), camera.width / intrinsics[0], np.float32)
            else:
                centres, radii = to_camera @ self._boxes[:4], scales * self._radii / 2
                distances = np.maximum(np.sqrt(np.einsum("ijk,ijk->ik", centres, centres)) - radii, radii)
            sides = _frustum(camera, intrinsics)
            planes = sides[:, :3] @ to_camera
            planes[..., 3] += sides[:, 3]
            outside = -(np.concatenate([planes, abs(planes[..., :3])], axis=2) @ self._boxes).min(axis=1)
            in_view = outside <= 0
            distances = np.where(in_view, distances, AT_EDGE * distances + PER_RADIAN * outside)
            sizes = scales / distances
            if max(low.max(), -high.min()) > -LARGEST:
                kept = ((self._high >= low[..., None]) & (self._low <= high[..., None])).all(axis=1)
                sizes, in_view = sizes * kept, in_view & kept
            return Sight(_priorities(np.fmax(sizes, 0)), in_view)

    def gauge(self, to_camera: Array, sight: Sight, chosen: Indices) -> Array:
        """(instances, 4, 4): times a change of to_camera, how far that moves the view, in radians or so.

        It watches the leaf that most wants refining.
        """
        leaves = (sight.weights * (chosen.view(np.uint64) >= len(self))).argmax(axis=1)
        gauge = np.tile(np.eye(4), (len(leaves), 1, 1))
        gauge[..., 3] = self._boxes[:4, leaves].T
        with np.errstate(all="ignore"):
            gauge[..., :3] /= abs(to_camera[..., :3]).max(axis=(1, 2), keepdims=True)
            gauge[..., 3:] /= np.linalg.norm(to_camera @ gauge[..., 3:], axis=1, keepdims=True)
        return gauge


def _frustum(camera: Camera, intrinsics: Array) -> Array:
    """Planes in camera space, with unit normals that point inwards."""
    planes = [[0, 0, 1, -max(camera.near, -LARGEST)], [0, 0, -1, min(camera.far, LARGEST)]]
    fx, fy, cx, cy = intrinsics.tolist()
    margin = 1.5 if any(camera.distortion) else 1
    edges = (
        (1, 0, cx / fx),
        (-1, 0, (camera.width - cx) / fx),
        (0, 1, cy / fy),
        (0, -1, (camera.height - cy) / fy),
    )
    for x, y, slope in edges:
        if camera.projection == "orthographic":
            planes.append([x, y, 0, slope])
        elif camera.projection == "perspective":
            length = (1 + (margin * slope) ** 2) ** 0.5
            planes.append([x / length, y / length, margin * slope / length, 0])
    return np.array(planes, np.float32)


class Ladder:
    """The steps by which leaves are refined: from nothing, through each of their usable runs in turn."""

    def __init__(self, leaves: Leaves, usable: Array | None = None) -> None:
        self._runs = leaves.runs if usable is None else leaves.runs.compress(usable.take(leaves.runs))
        owners = self._runs % len(leaves)
        self._lengths = np.bincount(owners, minlength=len(leaves))
        self._leaves = np.flatnonzero(self._lengths)  # that have any step
        self._firsts = (self._lengths.cumsum() - self._lengths).take(self._leaves)
        self.coarsest = np.full(len(leaves), NOTHING)  # of each leaf
        self.coarsest[self._leaves] = self._runs.take(self._firsts)
        counts, spacings = leaves.counts.take(self._runs), leaves.spacings.take(self._runs)
        # A step costs the splats that it adds, and is worth the spacing that it does away with.
        self.costs, self._gains = counts.astype(np.float64), spacings + PER_OCTAVE
        first_costs, first_gains = self.costs.take(self._firsts), self._gains.take(self._firsts)
        self.costs[1:] -= counts[:-1]
        self._gains[1:] = spacings[:-1]
        self.costs[self._firsts], self._gains[self._firsts] = first_costs, first_gains
        self._gains *= counts > 0  # a leaf ends as nothing only after all else

    def priorities(self, sight: Sight) -> Indices:
        """(instances, steps). They never rise along a leaf's steps."""
        priorities = sight.weights.repeat(self._lengths, axis=1)
        priorities += self._gains
        priorities[:, self._firsts] += COVERING * sight.in_view.take(self._leaves, axis=1)
        return priorities

    def reached(self, taken: Array) -> Indices:
        """(instances, leaves): the run that each leaf comes to by these steps, or NOTHING."""
        runs = np.full((len(taken), len(self._lengths)), NOTHING)
        if len(self._runs):
            steps = np.add.reduceat(taken.view(np.uint8), self._firsts, axis=1, dtype=np.uint8)
            runs[:, self._leaves] = np.where(steps, self._runs.take(self._firsts - 1 + steps), NOTHING)
        return runs


def choose(ladders: Sequence[Ladder], sights: Sequence[Sight], budget: float) -> list[Indices]:
    """For each scene, the run to draw for each leaf of each instance. In all they hold at most the budget."""
    priorities = list(map(Ladder.priorities, ladders, sights))
    flat = _joined([each.ravel() for each in priorities])
    costs = _joined([ladder.costs for ladder, each in zip(ladders, priorities, strict=True) for _ in each])
    totals = np.append(np.bincount(flat, costs), 0)[::-1].cumsum()  # from the highest priority down
    if totals[-1] <= budget:
        taken = np.ones(len(flat), bool)
    else:
        over = int((totals > budget).argmax())
        last = len(totals) - 1 - over  # the priority at which the budget runs out
        taken, tied = flat > last, np.flatnonzero(flat == last)
        taken[tied[: (costs[tied].cumsum() > budget - totals[over - 1]).argmax()]] = True
    ends = accumulate(each.size for each in priorities)
    return [
        ladder.reached(taken[end - each.size : end].reshape(each.shape))
        for ladder, each, end in zip(ladders, priorities, ends, strict=True)
    ]


def _joined(arrays: list[Array]) -> Array:
    return arrays[0] if len(arrays) == 1 else np.concatenate([np.zeros(0, np.int64), *arrays])
