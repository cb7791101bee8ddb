"""Choosing which splats share a chunk of a compressed PLY.

A chunk is 256 consecutive rows. It stores the range of their centres, sizes and colours, and each row stores
fractions of those ranges. One outlier therefore makes all of its chunk coarse. To prevent that, outliers get
chunks of their own, and a chunk that has too few splats is filled up with invisible padding.
"""

import heapq

import numpy as np

from ...splats.harmonics import color_of
from .far_splats import spatial_order
from .fidelity import Array, FidelityCheck, Rows
from .packing import sizes_of

CHUNK_SIZE = 256
POSITION_STEPS = 1023  # across a chunk's range, along Y. The other axes have twice as many.
MAX_ORDINARY_COLOR = 3  # as a distance from mid-grey
MAX_ORDINARY_SIZE = 3000  # as a multiple of the typical size
MIN_SHRINK = 4  # A split must make the box of the inner splats this many times smaller.
# It must also undo as much harm as this many misplaced splats do. The bar is lower for a chunk whose box is
# wider than MAX_ORDINARY_RADII of the scene. So a scene without floaters seldom gets any padding.
MIN_GAIN, MIN_GAIN_WITH_FLOATERS, MAX_ORDINARY_RADII = 48, 0.25, 8
MIN_WEIGHT = 1 / 64  # of a far splat's harm
MIN_SPLITS, MAX_PADDING_SHARE = 32, 0.02  # The number of splits is limited to the larger of these.


def group_into_chunks(check: FidelityCheck) -> list[Rows]:
    """Return the rows of the splats in each chunk. Neighbours in space share a chunk."""
    order = spatial_order(check)
    classes = _outlier_classes(check)[order]
    chunks = []
    for outlier_class in np.flatnonzero(np.bincount(classes)):
        rows = order[classes == outlier_class]
        chunks += np.split(rows, range(CHUNK_SIZE, len(rows), CHUNK_SIZE))
    return _Splitter(check).split_worst(chunks)


def _outlier_classes(check: FidelityCheck) -> Array:
    """Return 0 for each ordinary splat, and for the others a number that outliers of one magnitude share."""
    splats = check.splats
    classes = np.zeros(len(splats), np.uint8)
    strengths = abs(color_of(splats.sh[:, 0]) - 0.5)
    for limit in MAX_ORDINARY_COLOR * 4.0 ** np.arange(7):
        wild = np.flatnonzero(strengths > limit) // 3
        if not len(wild):
            break
        classes[wild] += 1
    giants = np.flatnonzero(sizes_of(splats) > MAX_ORDINARY_SIZE * check.typical_size) // 3
    classes[giants] += 8
    return classes


class _Splitter:
    """Splits the chunks whose box is stretched by far splats.

    The harm to a splat is the squared ratio of its rounding error to its size, and at most 1.
    """

    def __init__(self, check: FidelityCheck) -> None:
        self._check = check

    def split_worst(self, chunks: list[Rows]) -> list[Rows]:
        """Return the chunks, with the widest ones split where that helps. The new chunks come last."""
        max_splits = max(MIN_SPLITS, int(MAX_PADDING_SHARE * len(chunks)))
        max_chunks = len(chunks) + max_splits
        queue = [(-self._width(rows), number) for number, rows in enumerate(chunks)]
        heapq.heapify(queue)
        for _ in range(4 * max_splits):  # Many chunks cannot be improved, so the attempts are limited too.
            if not queue or len(chunks) == max_chunks:
                break
            _, number = heapq.heappop(queue)
            if parts := self._split(chunks[number]):
                chunks[number] = parts[0]
                chunks.append(parts[1])
                for changed in number, len(chunks) - 1:
                    heapq.heappush(queue, (-self._width(chunks[changed]), changed))
        return chunks

    def _width(self, rows: Rows) -> float:
        by_axis = self._check.splats.means.take(rows, axis=0).T.astype(np.float64, order="C")
        return float(np.ptp(by_axis, axis=1).max())

    def _split(self, rows: Rows) -> tuple[Rows, Rows] | None:
        """Return a compact group of the rows and the rest of them, if parting them is worth a chunk."""
        check, width = self._check, self._width(rows)
        sizes = np.maximum(sizes_of(check.splats, rows).max(axis=1), check.typical_size / 4, dtype=np.float64)
        # Times the squared width of a box, this is the harm: a rounding error's variance is step² / 12.
        sensitivities = 1 / (12 * np.square(POSITION_STEPS * sizes))
        # Far splats are seldom seen from close by, so a few of them are not worth a chunk.
        distances = check.distances(rows)
        weights = np.maximum(np.square(check.radius / distances.clip(min=check.radius)), MIN_WEIGHT)
        harms = weights * np.minimum(width**2 * sensitivities, 1)
        best_gain = MIN_GAIN_WITH_FLOATERS if width > MAX_ORDINARY_RADII * check.radius else MIN_GAIN
        if harms.sum() < best_gain:
            return None

        means, best = check.splats.means[rows].astype(np.float64), None
        # The group grows around the chunk's median, or around the splat nearest to the scene's middle.
        for pivot in np.quantile(means, 0.5, axis=0, method="lower"), means[distances.argmin()]:
            order = abs(means - pivot).max(axis=1).argsort(kind="stable")
            # Entry k of each array is for the group of the k + 1 splats nearest to the pivot.
            widths = (np.maximum.accumulate(means[order]) - np.minimum.accumulate(means[order])).max(axis=1)
            harms_left = widths**2 * np.cumsum((weights * sensitivities)[order])
            gains = np.where(MIN_SHRINK * widths < width, np.cumsum(harms[order]) - harms_left, 0)
            if gains.max() >= best_gain:
                size = gains.argmax() + 1
                best_gain, best = gains.max(), (rows[order[:size]], rows[order[size:]])
        return best
