"""The last stage: it blends each tile's splats, and writes the finished images. A task is one tile.

Like projection, it is compiled twice. The plain one knows only the colour of ellipses, over one background.
"""

from typing import Any, NamedTuple

import numpy as np

from ...splats.color_spaces import linear_from_srgb, srgb_from_linear
from ..kernels import MAX_FINITE, Trace, along_ray, ellipse_falloff, normalised
from . import records, tasks
from .compiling import helper, inlined, stage
from .grid import BLOCKS
from .lanes import (
    LANES,
    bits_of,
    broadcast,
    clamp,
    from_bits,
    gather,
    lane_numbers,
    load,
    load_vector,
    mask_of,
    scratch_maker,
    store,
    store_vector,
    to_ints,
    trailing_zeros,
)
from .rays import Rays
from .records import ellipse_at, vector_at
from .walking import (
    MIN_TRANSMITTANCE,
    OWN_PLANES,
    TRANSMITTANCE,
    Projected,
    Tile,
    X,
    Y,
    absorb,
    any_kernel,
    hit_depth,
    is_traced,
    ray_of,
    read_plane,
    start_tile,
    tile_numbered,
    traced_blocks,
    walk,
    write_plane,
)

# The planes of a tile's pixels. COLOUR, NORMAL and BACKGROUND are three each. Once the walk is over, the
# finished values take the place of the sums, with alpha as the fourth plane of COLOUR.
COLOUR = OWN_PLANES
ALPHA, PLAIN_PLANES = COLOUR + 3, COLOUR + 4
DEPTH, NORMAL, OCCLUDER = PLAIN_PLANES, PLAIN_PLANES + 1, PLAIN_PLANES + 4
SURFACE = OCCLUDER + 1  # Its bits are the surface splat's slot, plus one.
INSTANCE, INDEX, BACKGROUND, ALL_PLANES = SURFACE + 1, SURFACE + 2, SURFACE + 3, SURFACE + 6
new_plain_pixels = scratch_maker(np.float32, BLOCKS, PLAIN_PLANES, LANES)
new_pixels = scratch_maker(np.float32, BLOCKS, ALL_PLANES, LANES)

# What becomes of the light that gets past all splats.
OVER_BACKGROUND, STRAIGHT_ALPHA, PREMULTIPLIED_ALPHA = range(3)


class ColourOutput(NamedTuple):
    """The colour output, and how it is finished."""

    image: Any  # (H, W, 4) float32, or (H, W, 1) with four bytes in the bits of each number.
    background: tuple[float, float, float]
    alpha_mode: int
    min_alpha: float
    max_value: float


class Extras(NamedTuple):
    """All else. Each image is (H, W, C) float32, or has no rows if it is not wanted."""

    depth: Any
    median: Any
    normals: Any
    instance: Any  # The bits of this and the next are int32.
    index: Any
    occluder: Any
    background: Any
    owners: Any  # (groups, 2) int32: the instance of each group of slots, and the row of its first splat.
    rays: Rays
    is_linear_light: bool


@stage
def blend_plain(queue: Any, turns: int, tiles: Any, projected: Projected, colour: ColourOutput) -> None:
    pixels = new_plain_pixels()
    for _ in range(turns):
        task = tasks.next_task(queue)
        if task < 0:
            return
        tile = tile_numbered(projected, tiles[task])
        walk(projected, tile, pixels, start_tile(projected, tile, pixels), _take_colour, None)
        for block in range(BLOCKS):
            transmittance, factor = _finish_alpha(pixels, block, colour)
            for channel in range(3):
                blended = load(pixels, (block, COLOUR + channel))
                store(
                    pixels,
                    (block, COLOUR + channel),
                    blended * factor + transmittance * colour.background[channel],
                )
        _write_colour(projected, tile, pixels, colour)


@inlined
def _take_colour(
    projected: Projected,
    tile: Tile,
    pixels: Any,
    intersection: int,
    slot: Any,
    blocks: int,
    open_blocks: int,
    state: Any,
) -> int:
    ellipse, colour = ellipse_at(projected.records, slot), vector_at(projected.records, slot, records.COLOUR)
    log_opacity = projected.records[slot, records.LOG_OPACITY]
    remaining = blocks & open_blocks
    while remaining:
        block = trailing_zeros(remaining)
        remaining &= remaining - 1
        falloff = ellipse_falloff(ellipse, load(pixels, (block, X)), load(pixels, (block, Y)))
        _add_vector(pixels, block, COLOUR, absorb(pixels, block, log_opacity - falloff), colour)
    return blocks & open_blocks


@inlined
def _add_vector(pixels: Any, block: int, plane: int, weight: Any, vector: Any) -> None:
    store(pixels, (block, plane), load(pixels, (block, plane)) + weight * vector[0])
    store(pixels, (block, plane + 1), load(pixels, (block, plane + 1)) + weight * vector[1])
    store(pixels, (block, plane + 2), load(pixels, (block, plane + 2)) + weight * vector[2])


@inlined
def _finish_alpha(pixels: Any, block: int, colour: ColourOutput) -> tuple[Any, Any]:
    """Store a block's alpha. Return the factors of the background and of the blended colour."""
    transmittance = load(pixels, (block, TRANSMITTANCE))
    transmittance = np.where(transmittance >= MIN_TRANSMITTANCE, transmittance, 0.0)
    alpha = 1.0 - transmittance
    store(pixels, (block, ALPHA), np.maximum(alpha, colour.min_alpha))
    if colour.alpha_mode == STRAIGHT_ALPHA:
        return broadcast(0.0), np.where(alpha > 0.0, 1.0 / alpha, 0.0)
    return transmittance, broadcast(1.0)


@inlined
def _write_colour(projected: Projected, tile: Tile, pixels: Any, colour: ColourOutput) -> None:
    channels = colour.image.shape[2]
    for block in range(BLOCKS):
        packed = lane_numbers() & 0
        for channel in range(4):
            value = clamp(load(pixels, (block, COLOUR + channel)), 0.0, colour.max_value)
            store(pixels, (block, COLOUR + channel), value)
            packed |= to_ints(value * 255.0 + 0.5) << 8 * channel
        if channels == 1:
            store(pixels, (block, COLOUR), from_bits(packed))
    for channel in range(channels):
        write_plane(projected, tile, pixels, COLOUR + channel, colour.image, channel)


@stage
def blend_any(
    queue: Any, turns: int, tiles: Any, projected: Projected, colour: ColourOutput, extras: Extras
) -> None:
    pixels = new_pixels()
    for _ in range(turns):
        task = tasks.next_task(queue)
        if task < 0:
            return
        tile = tile_numbered(projected, tiles[task])
        blocks = start_tile(projected, tile, pixels)
        if len(extras.occluder):
            _read_planes(projected, tile, pixels, OCCLUDER, extras.occluder, 1)
        if len(extras.background):
            _read_planes(projected, tile, pixels, BACKGROUND, extras.background, 3)
        walk(projected, tile, pixels, blocks, _take_any, extras)
        for block in range(BLOCKS):
            _finish_colour(pixels, block, colour, extras)
            _finish_extras(projected, tile, pixels, block, extras)
        _write_colour(projected, tile, pixels, colour)
        _write_planes(projected, tile, pixels, DEPTH, extras.depth)
        _write_planes(projected, tile, pixels, DEPTH, extras.median)
        _write_planes(projected, tile, pixels, NORMAL, extras.normals)
        _write_planes(projected, tile, pixels, INSTANCE, extras.instance)
        _write_planes(projected, tile, pixels, INDEX, extras.index)


@helper
def _read_planes(projected: Projected, tile: Tile, pixels: Any, first: int, image: Any, count: int) -> None:
    for channel in range(count):
        read_plane(projected, tile, pixels, first + channel, image, channel)


@helper
def _write_planes(projected: Projected, tile: Tile, pixels: Any, first: int, image: Any) -> None:
    for channel in range(image.shape[2]):
        write_plane(projected, tile, pixels, first + channel, image, channel)


@inlined
def _take_any(
    projected: Projected,
    tile: Tile,
    pixels: Any,
    intersection: int,
    slot: Any,
    blocks: int,
    open_blocks: int,
    extras: Extras,
) -> int:
    table = projected.records
    if is_traced(projected, slot):
        blocks |= traced_blocks(projected, tile, slot, extras.rays)
    remaining = blocks & open_blocks
    while remaining:
        block = trailing_zeros(remaining)
        remaining &= remaining - 1
        log_alpha, depth = any_kernel(projected, tile, pixels, slot, block, extras.rays)
        if len(extras.occluder):
            log_alpha = np.where(
                table[slot, records.DEPTH] <= load(pixels, (block, OCCLUDER)), log_alpha, -MAX_FINITE
            )
        if len(extras.median) or len(extras.instance):
            # The last splat to find more than half of the light is the surface, if less than half is left.
            is_ahead = load(pixels, (block, TRANSMITTANCE)) > 0.5
            number = from_bits((lane_numbers() & 0) + slot + 1)
            store(pixels, (block, SURFACE), np.where(is_ahead, number, load(pixels, (block, SURFACE))))
        weight = absorb(pixels, block, log_alpha)
        _add_vector(pixels, block, COLOUR, weight, vector_at(table, slot, records.COLOUR))
        if len(extras.depth):
            store(pixels, (block, DEPTH), load(pixels, (block, DEPTH)) + weight * depth)
        if len(extras.normals):
            _add_vector(pixels, block, NORMAL, weight, vector_at(table, slot, records.NORMAL))
    return blocks & open_blocks


@inlined
def _finish_colour(pixels: Any, block: int, colour: ColourOutput, extras: Extras) -> None:
    transmittance, factor = _finish_alpha(pixels, block, colour)
    alpha = 1.0 - transmittance
    for channel in range(3):
        blended = load(pixels, (block, COLOUR + channel)) * factor
        background = broadcast(colour.background[channel])
        if len(extras.background):
            background = load(pixels, (block, BACKGROUND + channel))
        if not extras.is_linear_light:
            finished = blended + transmittance * background
        elif colour.alpha_mode == PREMULTIPLIED_ALPHA:
            finished = srgb_from_linear(np.where(alpha > 0.0, blended / alpha, 0.0)) * alpha
        else:
            finished = srgb_from_linear(blended + transmittance * linear_from_srgb(background))
        store(pixels, (block, COLOUR + channel), finished)


@inlined
def _finish_extras(projected: Projected, tile: Tile, pixels: Any, block: int, extras: Extras) -> None:
    planes = pixels[block]
    transmittance = load(planes, TRANSMITTANCE)
    if len(extras.depth):
        store(planes, DEPTH, np.where(transmittance < 1.0, load(planes, DEPTH) / (1.0 - transmittance), 0.0))
    if len(extras.normals):
        store_vector(planes, NORMAL, normalised(load_vector(planes, NORMAL)))

    slots = bits_of(load(planes, SURFACE)) - 1
    has_surface = (transmittance <= 0.5) & (slots >= 0)
    slots = np.where(has_surface, slots, 0)
    instance = index = slots | -1
    if len(extras.instance) and mask_of(has_surface):
        instance = np.where(has_surface, gather(extras.owners, slots >> 4, 0), -1)
        index = np.where(has_surface, gather(extras.owners, slots >> 4, 1) + (slots & (LANES - 1)), -1)
    store(planes, INSTANCE, from_bits(instance))
    store(planes, INDEX, from_bits(index))
    if len(extras.median) and mask_of(has_surface):
        hits = _hits_of(projected, slots, ray_of(extras.rays, tile, block))
        store(planes, DEPTH, np.where(has_surface, hits, 0.0))


new_hit_terms = scratch_maker(np.float32, records.ALL_COLUMNS, LANES)


@inlined
def _hits_of(projected: Projected, slots: Any, ray: Any) -> Any:
    """Return the depths at which rays hit splats, where each lane has its own splat."""
    terms = new_hit_terms()
    for column in range(records.TRACE, records.ALL_COLUMNS):
        store(terms, column, gather(projected.records, slots, column))
    u, v = load_vector(terms, records.TRACE), load_vector(terms, records.TRACE + 3)
    w, hit = load_vector(terms, records.TRACE + 6), load_vector(terms, records.TRACE + 10)
    _, distance = along_ray(Trace(u, v, w, load(terms, records.TRACE + 9), hit), ray)
    return hit_depth(
        projected, ray, distance, load(terms, records.HIT_BOUNDS), load(terms, records.HIT_BOUNDS + 1)
    )
