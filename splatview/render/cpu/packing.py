"""The copy of a scene that projection reads: groups of 16 splats, with one splat in each lane."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...splats import Splats
from ...splats.arrays import clipped_opacities
from .lanes import LANES

# The fields of a group's shapes.
MEAN, QUAT, SCALES, OPACITY, STILL_FIELDS = 0, 3, 7, 10, 11
# A scene that moves has these too. DISPLACEMENT is three vectors, the coefficients of dt, dt² and dt³.
PEAK_TIME, FADE_RATE, SPIN, DISPLACEMENT, MOVING_FIELDS = 11, 12, 13, 17, 26
MAX_COEFFICIENT = 65504  # The GPU keeps spherical harmonics in half precision, and clips them to this.
ROWS_PER_PIECE = 2**13  # Rows are packed in pieces, which stay in the processor's cache.


class PackedSplats(NamedTuple):
    """Both arrays are (groups, fields, LANES). Lanes beyond the last splat have an opacity of zero."""

    splat_count: int
    shapes: NDArray[np.float32]
    harmonics: NDArray[np.float32]  # They lie apart, so that a group which does not show never reads them.


def pack(splats: Splats, start: int, end: int) -> PackedSplats:
    """Pack the rows from start up to end."""
    groups = -(-(end - start) // LANES)
    shape_fields = STILL_FIELDS if splats.motion is None else MOVING_FIELDS
    shapes = np.zeros((groups, shape_fields, LANES), np.float32)
    harmonics = np.zeros((groups, 3 * splats.sh.shape[1], LANES), np.float32)
    for first in range(0, end - start, ROWS_PER_PIECE):
        rows = slice(start + first, min(start + first + ROWS_PER_PIECE, end))
        own_shapes, own_harmonics = shapes[first // LANES :], harmonics[first // LANES :]
        _fill(own_shapes, _shape_columns(splats, rows))
        _fill(own_harmonics, splats.sh[rows].clip(-MAX_COEFFICIENT, MAX_COEFFICIENT))
    return PackedSplats(end - start, shapes, harmonics)


@np.errstate(invalid="ignore")
def _shape_columns(splats: Splats, rows: slice) -> NDArray[np.float32]:
    """Return (splats, fields). Arrays that were edited in place may hold any value."""
    quats, scales = splats.quats[rows], splats.scales[rows]
    # Scaling the quaternions keeps their squares within the range of float32.
    largest = np.maximum.reduce(list(np.abs(quats).T))[:, None]
    if splats.kernel == "disc":
        scales = scales * np.array([1, 1, 0], np.float32)
    opacities = clipped_opacities(splats.opacities[rows])
    columns = [splats.means[rows], quats / largest, np.abs(scales), opacities]
    if (motion := splats.motion) is not None:
        columns += [motion.peak_times[rows], 1 / np.maximum(motion.durations[rows], 1e-30)]
        columns.append(np.zeros_like(quats) if motion.spin is None else motion.spin[rows] / largest)
        columns.append(motion.displacement[rows].reshape(len(quats), -1))
    return np.column_stack(columns)


def _fill(groups: NDArray[np.float32], values: NDArray[np.float32]) -> None:
    """Write values that have a row for each splat into the first groups, and their first fields."""
    values = values.reshape(len(values), -1)
    fields = values.shape[1]
    whole, rest = divmod(len(values), LANES)
    groups[:whole, :fields] = values[: whole * LANES].reshape(whole, LANES, fields).mT
    if rest:
        groups[whole, :fields, :rest] = values[-rest:].T
