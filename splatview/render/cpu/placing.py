"""The first step of projection: a group of 16 splats is moved to its instance's time, and into camera space.

The steps of projection read an instance's row as `floats` and as `words`, which are the same memory. They
write to a group's `results`, a table that has a row for each column of a record, and a column for each splat.
"""

from typing import Any, NamedTuple

import numpy as np

from .. import kernels
from ..instance_table import ROW
from ..kernels import Axes, Vector, cross, dot, dots, plus_scaled, scaled
from . import packing, records
from .compiling import inlined
from .lanes import (
    LANES,
    broadcast,
    exp2,
    load,
    load_vector,
    scratch_maker,
)


def _word(name: str) -> int:
    """Return where a field starts in an instance's row, in words of four bytes."""
    return ROW.fields[name][1] // 4  # type: ignore[index]


TO_CAMERA, CROP_LOW, CROP_HIGH, TINT = map(_word, ["to_camera", "crop_low", "crop_high", "tint"])
BLUR, TIME, KERNEL, ANTIALIASED = map(_word, ["blur", "time", "kernel", "antialiased"])
LINEAR_LIGHT, SH_DEGREE = map(_word, ["linear_light", "sh_degree"])
HIDDEN_START, SELECTED_START = map(_word, ["hidden_start", "selected_start"])

# One group's results have a row for each column of a record, and then these.
BOX_LOW, BOX_HIGH = records.ALL_COLUMNS, records.ALL_COLUMNS + 1  # Each has a tile's column and row, as bits.
new_results = scratch_maker(np.float32, records.ALL_COLUMNS + 2, LANES)


class View(NamedTuple):
    """What projection needs to know of the camera and of the renderer's settings."""

    width: float
    height: float
    fx: float
    fy: float
    cx: float
    cy: float
    near: float
    far: float
    has_parallel_rays: bool
    is_rectilinear: bool
    bends_lines: bool
    is_wide: bool
    depth_is_range: bool
    sorts_by_distance: bool
    mixes_colour_spaces: bool
    highlights_selection: bool
    max_sh_degree: int


class Gaussians(NamedTuple):
    """One group of splats as the camera sees them."""

    centre: Vector
    axes: Axes
    opacity: Any
    depth: Any
    rotation: Axes  # The axes with unit length, in the instance's own space.
    scales: Vector
    inverse: Axes  # The columns of the camera-to-object matrix, times its determinant's size.


@inlined
def _broadcast_vector(floats: Any, word: int) -> Vector:
    return broadcast(floats[word]), broadcast(floats[word + 1]), broadcast(floats[word + 2])


@inlined
def place(view: View, floats: Any, shapes: Any) -> tuple[Gaussians, Any]:
    """Move a group to its instance's time and into camera space. Also say which of its splats may show."""
    mean, opacity = load_vector(shapes, packing.MEAN), load(shapes, packing.OPACITY)
    w, (x, y, z) = load(shapes, packing.QUAT), load_vector(shapes, packing.QUAT + 1)
    if len(shapes) == packing.MOVING_FIELDS:
        dt = floats[TIME] - load(shapes, packing.PEAK_TIME)
        offset = load_vector(shapes, packing.DISPLACEMENT + 6)
        offset = plus_scaled(load_vector(shapes, packing.DISPLACEMENT + 3), offset, dt)
        mean = plus_scaled(mean, plus_scaled(load_vector(shapes, packing.DISPLACEMENT), offset, dt), dt)
        spin_w, spin = load(shapes, packing.SPIN), load_vector(shapes, packing.SPIN + 1)
        turned_w, turned = w + dt * spin_w, plus_scaled((x, y, z), spin, dt)
        turn = np.where(turned_w * turned_w + dot(turned, turned) > 0.0, dt, 0.0)
        w, (x, y, z) = w + turn * spin_w, plus_scaled((x, y, z), spin, turn)
        sigmas = np.minimum(np.abs(dt) * load(shapes, packing.FADE_RATE), 10.0)
        opacity *= exp2(-kernels.HALF_LOG2_E * sigmas * sigmas)

    twice = 2.0 / (w * w + x * x + y * y + z * z)
    rotation = (
        (1.0 - twice * (y * y + z * z), twice * (x * y + w * z), twice * (x * z - w * y)),
        (twice * (x * y - w * z), 1.0 - twice * (x * x + z * z), twice * (y * z + w * x)),
        (twice * (x * z + w * y), twice * (y * z - w * x), 1.0 - twice * (x * x + y * y)),
    )
    matrix = (
        _broadcast_vector(floats, TO_CAMERA),
        _broadcast_vector(floats, TO_CAMERA + 4),
        _broadcast_vector(floats, TO_CAMERA + 8),
    )
    scales = load_vector(shapes, packing.SCALES)
    axes = (
        scaled(dots(matrix, rotation[0]), scales[0]),
        scaled(dots(matrix, rotation[1]), scales[1]),
        scaled(dots(matrix, rotation[2]), scales[2]),
    )
    x, y, z = dots(matrix, mean)
    centre = x + floats[TO_CAMERA + 3], y + floats[TO_CAMERA + 7], z + floats[TO_CAMERA + 11]
    depth = np.sqrt(dot(centre, centre)) if view.depth_is_range else centre[2]
    opacity = np.minimum(opacity * floats[TINT + 3], 1.0)

    sign = np.where(dot(matrix[0], cross(matrix[1], matrix[2])) < 0.0, -1.0, 1.0)
    inverse = (
        scaled(cross(matrix[1], matrix[2]), sign),
        scaled(cross(matrix[2], matrix[0]), sign),
        scaled(cross(matrix[0], matrix[1]), sign),
    )
    shows = (depth >= view.near) & (depth <= view.far) & (opacity >= kernels.MIN_ALPHA)
    shows &= (mean[0] >= floats[CROP_LOW]) & (mean[0] <= floats[CROP_HIGH])
    shows &= (mean[1] >= floats[CROP_LOW + 1]) & (mean[1] <= floats[CROP_HIGH + 1])
    shows &= (mean[2] >= floats[CROP_LOW + 2]) & (mean[2] <= floats[CROP_HIGH + 2])
    return Gaussians(centre, axes, opacity, depth, rotation, scales, inverse), shows
