"""The record that projection writes for each splat that shows, and that blending reads.

Records are the rows of one float32 table, which has a row for each slot: the place of one splat of one
instance. A frame keeps only as many columns as its outputs and kernels need.
"""

import math
from typing import Any

from ...splats import color_spaces
from .. import kernels
from ..kernels import Ellipse, Trace, Vector
from .compiling import inline_all, inlined

inline_all(kernels)
inline_all(color_spaces)

ELLIPSE = 0  # Five columns, as in `Ellipse`. For a disc it is the low-pass filter.
LOG_OPACITY = 5  # Its base is 2. At a pixel, log2(alpha) is this minus the falloff.
COLOUR = 6  # Three columns.
DEPTH = 9  # Of its centre.
PLAIN_COLUMNS = 10  # These are enough for the colour and the expected depth of ellipses.
NORMAL = 10  # Three columns.
COLUMNS_WITH_NORMALS = 13
IS_TRACED = 13  # It is 1 if the splat is evaluated along each pixel's ray, and else 0.
TRACE = 14  # Thirteen columns, as in `Trace`.
HIT_BOUNDS = 27  # Two columns: the least and the greatest depth at which a ray may hit it.
ALL_COLUMNS = 29

MIN_LOG_ALPHA = math.log2(kernels.MIN_ALPHA)


@inlined
def vector_at(records: Any, slot: Any, column: int) -> Vector:
    return records[slot, column], records[slot, column + 1], records[slot, column + 2]


@inlined
def ellipse_at(records: Any, slot: Any) -> Ellipse:
    x, y, u_per_x = vector_at(records, slot, ELLIPSE)
    return Ellipse(x, y, u_per_x, records[slot, ELLIPSE + 3], records[slot, ELLIPSE + 4])


@inlined
def trace_at(records: Any, slot: Any) -> Trace:
    return Trace(
        vector_at(records, slot, TRACE),
        vector_at(records, slot, TRACE + 3),
        vector_at(records, slot, TRACE + 6),
        records[slot, TRACE + 9],
        vector_at(records, slot, TRACE + 10),
    )
