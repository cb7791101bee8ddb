"""The first stage: it culls, projects and colours 16 splats at a time. A task is one cluster.

For each slot it writes a depth key, or CULLED. For a splat that shows, it also writes a record and a box of
tiles. The stage is compiled twice. The plain one knows only the colour of ellipses through a straight lens,
and so it is ready sooner.
"""

from typing import Any, NamedTuple

import numpy as np

from ...splats import KERNELS
from ...splats.color_spaces import srgb_from_linear
from ...splats.harmonics import SH_C0, SH_COUNTS
from .. import kernels
from ..instance_table import NO_MASK, ROW
from ..kernels import MAX_FINITE, Axes, Ellipse, Vector, cross, dot, dots, normalised, plus_scaled, scaled
from . import packing, records, tasks
from .compiling import helper, inlined, stage
from .grid import TILE_SHIFT
from .lanes import (
    LANES,
    array_at,
    bits_of,
    broadcast,
    clamp,
    exp2,
    from_bits,
    lane_numbers,
    load,
    load_vector,
    log2,
    mask_of,
    scratch_maker,
    store,
    store_vector,
    to_ints,
    trailing_zeros,
)
from .lenses import GRADIENTS, PROJECT, PROJECT_WITH_JACOBIAN, LensFunction, call_lens, new_table
from .rays import Rays, touched_tiles
from .records import MIN_LOG_ALPHA, trace_at
from .sorting import CULLED

ELLIPSE_KERNEL, DISC_KERNEL = KERNELS.index("ellipse"), KERNELS.index("disc")
JACOBIAN_MARGIN = 0.15  # As in the trainers, a pinhole's Jacobian stops changing this far outside the image.
MAX_COLOUR = 65000.0
MIN_BLUR = 1e-7
MAX_FACTOR = 1e15  # An ellipse is culled unless its factors lie between this and its reciprocal.
FACING_FOCAL_LENGTH = 1000.0  # For `kernels.trace`. It keeps the numbers in the range of an ordinary image's.
HIGHLIGHT, HIGHLIGHT_STRENGTH = (1.0, 0.75, 0.1), 0.6
NOWHERE = -1e6  # The centre of the ellipse of a splat that is only traced.

# The columns of the table of clusters. A cluster is some groups of one instance that lie side by side.
SHAPES_ADDRESS, HARMONICS_ADDRESS, SHAPE_FIELDS, HARMONIC_FIELDS = range(4)
GROUPS, INSTANCE, FIRST_ROW, FIRST_SLOT, CLUSTER_COLUMNS = range(4, 9)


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

# The factors of the recurrence for spherical harmonics, by band and by order.
_orders = np.arange(len(SH_COUNTS))
_bands = np.arange(len(SH_COUNTS) + 1)[:, None]
_steps = np.sqrt(np.abs((_bands**2 - _orders**2) / (4 * _bands**2 - 1)))
STEPS, CLIMBS = _steps.astype(np.float32), (1 / np.maximum(_steps[1:], 1e-9)).astype(np.float32)
_diagonals = SH_C0 * np.cumprod([1, *-np.sqrt((2 * _orders[1:] + 1) / (2 * _orders[1:]))])
DIAGONALS = (_diagonals * np.where(_orders, 2**0.5, 1)).astype(np.float32)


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


class Inputs(NamedTuple):
    clusters: Any  # (clusters, 8) int64
    floats: Any  # (instances, words). The instances' rows, read as float32.
    words: Any  # The same memory, read as uint32.
    masks: Any  # `InstanceTable.mask_words`


class Outputs(NamedTuple):
    """Each has a row for each slot."""

    keys: Any  # int32
    boxes: Any  # (slots, 2). The bits of each number are the column and the row of a tile.
    records: Any


class Gaussians(NamedTuple):
    """One group of splats as the camera sees them."""

    centre: Vector
    axes: Axes
    opacity: Any
    depth: Any
    rotation: Axes  # The axes with unit length, in the instance's own space.
    scales: Vector
    inverse: Axes  # The columns of the camera-to-object matrix, times its determinant's size.


@stage
def project_plain(queue: Any, turns: int, view: View, inputs: Inputs, outputs: Outputs) -> None:
    _project_clusters(queue, turns, view, inputs, outputs, _plain_shape, _keep_colour, None)


@stage
def project_any(
    queue: Any, turns: int, view: View, inputs: Inputs, outputs: Outputs, lens: LensFunction, rays: Rays
) -> None:
    _project_clusters(queue, turns, view, inputs, outputs, _any_shape, _match_colour_space, (lens, rays))


@inlined
def _project_clusters(
    queue: Any,
    turns: int,
    view: View,
    inputs: Inputs,
    outputs: Outputs,
    shape: Any,
    recolour: Any,
    optics: Any,
) -> None:
    results = new_results()
    for _ in range(turns):
        task = tasks.next_task(queue)
        if task < 0:
            return
        cluster = inputs.clusters[task]
        floats, words = inputs.floats[cluster[INSTANCE]], inputs.words[cluster[INSTANCE]]
        shapes = array_at(
            cluster[SHAPES_ADDRESS], (cluster[GROUPS], cluster[SHAPE_FIELDS], LANES), np.float32
        )
        harmonics = array_at(
            cluster[HARMONICS_ADDRESS], (cluster[GROUPS], cluster[HARMONIC_FIELDS], LANES), np.float32
        )
        for group in range(cluster[GROUPS]):
            row, first_slot = cluster[FIRST_ROW] + LANES * group, cluster[FIRST_SLOT] + LANES * group
            splats, shows = _place(view, floats, shapes[group])
            shown = mask_of(shows) & ~_masked(inputs.masks, words[HIDDEN_START], row)
            if shown:
                shown = shape(view, floats, words, splats, shown, results, outputs.records, optics)
            if shown:
                selected = _masked(inputs.masks, words[SELECTED_START], row)
                _colour(
                    view,
                    floats,
                    min(np.int64(words[SH_DEGREE]), view.max_sh_degree),
                    splats,
                    harmonics[group],
                    results,
                )
                recolour(view, words, results)
                if selected and view.highlights_selection:
                    _highlight(selected, results)
            distance = np.sqrt(dot(splats.centre, splats.centre)) if view.sorts_by_distance else splats.depth
            _write(first_slot, shown, distance, results, outputs)


@inlined
def _masked(masks: Any, start: Any, row: int) -> Any:
    """Return a mask's bits for the group that starts at a row. The bits above those mean nothing."""
    return 0 if start == NO_MASK else np.int64(masks[start + (row >> 5)]) >> (row & 31)


@inlined
def _flags_of(mask: int) -> Any:
    return (mask >> lane_numbers() & 1) == 1


@inlined
def _broadcast_vector(floats: Any, word: int) -> Vector:
    return broadcast(floats[word]), broadcast(floats[word + 1]), broadcast(floats[word + 2])


@inlined
def _place(view: View, floats: Any, shapes: Any) -> tuple[Gaussians, Any]:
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


@inlined
def _within_margin(view: View, u: Any, v: Any) -> tuple[Any, Any]:
    """Keep a point of the image plane within the margin of the Jacobian."""
    right, down = JACOBIAN_MARGIN * view.width, JACOBIAN_MARGIN * view.height
    return (
        clamp(u, (-right - view.cx) / view.fx, (view.width + right - view.cx) / view.fx),
        clamp(v, (-down - view.cy) / view.fy, (view.height + down - view.cy) / view.fy),
    )


@inlined
def _through_straight_lens(view: View, point: Vector) -> tuple[Any, Any, Vector, Vector]:
    """Return where a point lands on the image plane, and the gradients of u and of v there."""
    zero = broadcast(0.0)
    if view.has_parallel_rays:
        return point[0], point[1], (zero + 1.0, zero, zero), (zero, zero + 1.0, zero)
    inverse_depth = 1.0 / point[2]
    u, v = point[0] * inverse_depth, point[1] * inverse_depth
    slope_x, slope_y = _within_margin(view, u, v)
    return (
        u,
        v,
        (inverse_depth, zero, -slope_x * inverse_depth),
        (zero, inverse_depth, -slope_y * inverse_depth),
    )


@inlined
def _through_any_lens(view: View, point: Vector, lens: LensFunction) -> tuple[Any, Any, Vector, Vector]:
    if not view.bends_lines:
        return _through_straight_lens(view, point)
    table = new_table()
    store_vector(table, 0, point)
    call_lens(lens, table, PROJECT if view.is_rectilinear else PROJECT_WITH_JACOBIAN)
    u, v = load(table, 0), load(table, 1)
    if view.is_rectilinear:
        inner_u, inner_v = _within_margin(view, u, v)
        x = np.where(inner_u == u, point[0], point[0] * inner_u / u)
        y = np.where(inner_v == v, point[1], point[1] * inner_v / v)
        store_vector(table, 0, (x, y, point[2]))
        call_lens(lens, table, PROJECT_WITH_JACOBIAN)
    return u, v, load_vector(table, GRADIENTS), load_vector(table, GRADIENTS + 3)


@inlined
def _plain_shape(
    view: View, floats: Any, words: Any, splats: Gaussians, shown: int, results: Any, table: Any, optics: Any
) -> int:
    """Put a group's shapes and boxes into the results, and return which of its splats still show."""
    return shown & _flatten(view, floats, words, splats, _through_straight_lens(view, splats.centre), results)


@inlined
def _flatten(view: View, floats: Any, words: Any, splats: Gaussians, seen: Any, results: Any) -> int:
    u, v, u_gradient, v_gradient = seen
    x_row = scaled(dots(splats.axes, u_gradient), broadcast(view.fx))
    y_row = scaled(dots(splats.axes, v_gradient), broadcast(view.fy))
    blur = np.maximum(broadcast(floats[BLUR]), MIN_BLUR)
    ellipse, compensation = kernels.flatten(u * view.fx + view.cx, v * view.fy + view.cy, x_row, y_row, blur)
    opacity = splats.opacity * compensation if words[ANTIALIASED] else splats.opacity
    return _store_ellipse(view, ellipse, opacity, splats.depth, results)


@inlined
def _store_ellipse(view: View, ellipse: Ellipse, opacity: Any, depth: Any, results: Any) -> int:
    """Put ellipses and their boxes into the results, and return which of them cover the centre of a pixel."""
    x, y, u_per_x, u_per_y, v_per_y = ellipse
    log_opacity = log2(opacity)
    store_vector(results, records.ELLIPSE, (x, y, u_per_x))
    store_vector(results, records.ELLIPSE + 3, (u_per_y, v_per_y, log_opacity))
    store(results, records.DEPTH, depth)

    radius, shear = np.sqrt(log_opacity - MIN_LOG_ALPHA), u_per_y / v_per_y
    left, right = _pixel_span(x, radius * np.sqrt(1.0 + shear * shear) / u_per_x, view.width)
    top, bottom = _pixel_span(y, radius / v_per_y, view.height)
    store(results, BOX_LOW, from_bits(left >> TILE_SHIFT | top >> TILE_SHIFT << 16))
    store(results, BOX_HIGH, from_bits(right >> TILE_SHIFT | bottom >> TILE_SHIFT << 16))
    is_finite = (np.minimum(v_per_y, u_per_x) > 1 / MAX_FACTOR) & (u_per_x + v_per_y < MAX_FACTOR)
    is_finite &= np.abs(x) + np.abs(y) + np.abs(u_per_y) < MAX_FINITE
    return mask_of(is_finite & (opacity >= kernels.MIN_ALPHA) & (left <= right) & (top <= bottom))


@inlined
def _pixel_span(centre: Any, radius: Any, pixels: float) -> tuple[Any, Any]:
    """Return the first and the last pixel whose centres lie within a radius, with room for rounding."""
    return to_ints(clamp(centre - radius + 0.49, 0.0, pixels)), to_ints(
        clamp(centre + radius + 0.51, 0.0, pixels)
    ) - 1


@inlined
def _any_shape(
    view: View, floats: Any, words: Any, splats: Gaussians, shown: int, results: Any, table: Any, optics: Any
) -> int:
    """Like `_plain_shape`, for every kernel and lens, and for records with any number of columns."""
    lens, rays = optics
    is_traced = view.is_wide or words[KERNEL] != ELLIPSE_KERNEL
    is_disc = words[KERNEL] == DISC_KERNEL
    covering = 0  # The splats whose ellipses cover a pixel.
    if view.is_wide or (is_traced and not is_disc):
        nowhere = broadcast(NOWHERE)
        _store_ellipse(view, kernels.low_pass(nowhere, nowhere), splats.opacity, splats.depth, results)
    else:
        point = splats.centre
        if is_disc and not view.has_parallel_rays:
            point = kernels.outline_centre(point, splats.axes)
        seen = _through_any_lens(view, point, lens)
        if is_disc:
            x = clamp(seen[0] * view.fx + view.cx, NOWHERE, -NOWHERE)
            y = clamp(seen[1] * view.fy + view.cy, NOWHERE, -NOWHERE)
            covering = _store_ellipse(view, kernels.low_pass(x, y), splats.opacity, splats.depth, results)
        else:
            covering = _flatten(view, floats, words, splats, seen, results)
    if not is_traced:
        shown &= covering
    if shown and table.shape[1] > records.PLAIN_COLUMNS:
        store_vector(results, records.NORMAL, _normal(view, splats))
    if shown and table.shape[1] > records.COLUMNS_WITH_NORMALS:
        store(results, records.IS_TRACED, broadcast(is_traced))
        _store_trace(view, splats, results)
        if is_traced:
            shown = _add_traced_boxes(shown, covering, results, rays)
    return shown


@inlined
def _normal(view: View, splats: Gaussians) -> Vector:
    """Return the normal of the plane of a splat's two longest axes, in camera space and facing the camera."""
    scales, rotation = splats.scales, splats.rotation
    is_third = (scales[2] < np.minimum(scales[0], scales[1])) | (scales[2] == 0.0)
    first = np.where(~is_third & (scales[0] <= scales[1]), 1.0, 0.0)
    third = np.where(is_third, 1.0, 0.0)
    shortest = plus_scaled(
        plus_scaled(scaled(rotation[0], first), rotation[1], 1.0 - first - third), rotation[2], third
    )
    x, y, z = normalised(dots(splats.inverse, shortest))
    normal = clamp(x, -1.0, 1.0), clamp(y, -1.0, 1.0), clamp(z, -1.0, 1.0)
    away = normal[2] if view.has_parallel_rays else dot(normal, splats.centre)
    return scaled(normal, np.where(away > 0.0, -1.0, 1.0))


@inlined
def _store_trace(view: View, splats: Gaussians, results: Any) -> None:
    focal = broadcast(view.fx if view.has_parallel_rays else FACING_FOCAL_LENGTH)
    traced = kernels.trace(splats.centre, splats.axes, focal, view.has_parallel_rays)
    store_vector(results, records.TRACE, traced.u)
    store_vector(results, records.TRACE + 3, traced.v)
    store_vector(results, records.TRACE + 6, traced.w)
    store(results, records.TRACE + 9, traced.bend)
    store_vector(results, records.TRACE + 10, traced.hit)
    low, high = kernels.hit_bounds(splats.depth, splats.axes, view.near, view.is_wide)
    store(results, records.HIT_BOUNDS, low)
    store(results, records.HIT_BOUNDS + 1, high)


@helper
def _add_traced_boxes(shown: int, covering: int, results: Any, rays: Rays) -> int:
    """Widen the boxes to the tiles whose rays meet the splats. Return which splats then have any tile."""
    corners = results[BOX_LOW:].view(np.uint16)  # For each lane in turn, a column and a row.
    remaining = shown
    while remaining:
        lane = trailing_zeros(remaining)
        remaining &= remaining - 1
        max_falloff = np.float32(results[records.LOG_OPACITY, lane] - MIN_LOG_ALPHA)
        left, top, right, bottom = touched_tiles(trace_at(results.T, lane), max_falloff, rays)
        if covering >> lane & 1:
            left, top = min(left, corners[0, 2 * lane]), min(top, corners[0, 2 * lane + 1])
            right, bottom = max(right, corners[1, 2 * lane]), max(bottom, corners[1, 2 * lane + 1])
        if left > right or top > bottom:
            shown &= ~(1 << lane)
        corners[0, 2 * lane], corners[0, 2 * lane + 1] = left, top
        corners[1, 2 * lane], corners[1, 2 * lane + 1] = right, bottom
    return shown


@inlined
def _colour(view: View, floats: Any, degree: Any, splats: Gaussians, harmonics: Any, results: Any) -> None:
    """Evaluate the spherical harmonics, by the same recurrence as `splats.harmonics.sh_basis`."""
    inverse, centre = splats.inverse, splats.centre
    x, y, z = normalised(
        plus_scaled(plus_scaled(scaled(inverse[0], centre[0]), inverse[1], centre[1]), inverse[2], centre[2])
    )
    half = broadcast(0.5)
    colour = half, half, half
    cosine, sine = broadcast(1.0), broadcast(0.0)  # The real and imaginary parts of (x + iy) ** order.
    for order in range(degree + 1):
        before, legendre = broadcast(0.0), broadcast(DIAGONALS[order])
        for band in range(order, degree + 1):
            middle = band * (band + 1)
            colour = plus_scaled(colour, load_vector(harmonics, 3 * (middle + order)), legendre * cosine)
            if order:
                colour = plus_scaled(colour, load_vector(harmonics, 3 * (middle - order)), legendre * sine)
            before, legendre = legendre, (z * legendre - STEPS[band, order] * before) * CLIMBS[band, order]
        cosine, sine = cosine * x - sine * y, cosine * y + sine * x
    store(results, records.COLOUR, clamp(colour[0] * floats[TINT], 0.0, MAX_COLOUR))
    store(results, records.COLOUR + 1, clamp(colour[1] * floats[TINT + 1], 0.0, MAX_COLOUR))
    store(results, records.COLOUR + 2, clamp(colour[2] * floats[TINT + 2], 0.0, MAX_COLOUR))


@inlined
def _keep_colour(view: View, words: Any, results: Any) -> None:
    pass


@inlined
def _match_colour_space(view: View, words: Any, results: Any) -> None:
    """Among sRGB instances, one in linear light is blended as sRGB too."""
    if view.mixes_colour_spaces and words[LINEAR_LIGHT]:
        for row in range(records.COLOUR, records.COLOUR + 3):
            store(results, row, srgb_from_linear(load(results, row)))


@inlined
def _highlight(selected: int, results: Any) -> None:
    for channel in range(3):
        colour = load(results, records.COLOUR + channel)
        mixed = (1 - HIGHLIGHT_STRENGTH) * np.minimum(colour, 1.0) + HIGHLIGHT_STRENGTH * HIGHLIGHT[channel]
        store(results, records.COLOUR + channel, np.where(_flags_of(selected), mixed, colour))


@inlined
def _write(first_slot: int, shown: int, distance: Any, results: Any, outputs: Outputs) -> None:
    # These bits, as an unsigned number, are in the same order as the floats.
    bits = bits_of(distance)
    keys = np.where(bits < 0, ~bits, bits | -(2**31))
    store(outputs.keys, first_slot, np.where(_flags_of(shown), keys, CULLED))
    while shown:
        lane = trailing_zeros(shown)
        shown &= shown - 1
        slot = np.uint64(first_slot + lane)
        outputs.boxes[slot, 0], outputs.boxes[slot, 1] = results[BOX_LOW, lane], results[BOX_HIGH, lane]
        for column in range(records.PLAIN_COLUMNS):
            outputs.records[slot, column] = results[column, lane]
        for column in range(records.PLAIN_COLUMNS, outputs.records.shape[1]):
            outputs.records[slot, column] = results[column, lane]
