"""The second step of projection: each splat's shape on the screen, and the box of tiles that it may touch.

`placing.py` describes the arguments. A set of a group's splats, such as `shown`, has a bit for each lane.
"""

from typing import Any

import numpy as np

from ...splats import KERNELS
from .. import kernels
from ..kernels import MAX_FINITE, Ellipse, Vector, dot, dots, normalised, plus_scaled, scaled
from . import records
from .compiling import helper, inlined
from .grid import TILE_SHIFT
from .lanes import (
    broadcast,
    clamp,
    from_bits,
    load,
    load_vector,
    log2,
    mask_of,
    store,
    store_vector,
    to_ints,
    trailing_zeros,
)
from .lenses import GRADIENTS, PROJECT, PROJECT_WITH_JACOBIAN, LensFunction, call_lens, new_table
from .placing import (
    ANTIALIASED,
    BLUR,
    BOX_HIGH,
    BOX_LOW,
    KERNEL,
    Gaussians,
    View,
)
from .rays import Rays, touched_tiles
from .records import MIN_LOG_ALPHA, trace_at

ELLIPSE_KERNEL, DISC_KERNEL = KERNELS.index("ellipse"), KERNELS.index("disc")
JACOBIAN_MARGIN = 0.15  # As in the trainers, a pinhole's Jacobian stops changing this far outside the image.
MIN_BLUR = 1e-7
MAX_FACTOR = 1e15  # An ellipse is culled unless its factors lie between this and its reciprocal.
FACING_FOCAL_LENGTH = 1000.0  # For `kernels.trace`. It keeps the numbers in the range of an ordinary image's.
NOWHERE = -1e6  # The centre of the ellipse of a splat that is only traced.


@inlined
def plain_shape(
    view: View, floats: Any, words: Any, splats: Gaussians, shown: int, results: Any, table: Any, optics: Any
) -> int:
    """Put a group's shapes and boxes into the results, and return which of its splats still show."""
    return shown & _flatten(view, floats, words, splats, _through_straight_lens(view, splats.centre), results)


@inlined
def any_shape(
    view: View, floats: Any, words: Any, splats: Gaussians, shown: int, results: Any, table: Any, optics: Any
) -> int:
    """Like `plain_shape`, for every kernel and lens, and for records with any number of columns."""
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
