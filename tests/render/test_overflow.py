"""A frame whose tile intersections outgrow their buffers is still right, and the buffers then grow."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import splatview as sv
from splatview.gpu import memory
from splatview.render.rasterizers.tiles import INTERSECTIONS

from support import oracle
from support.devices import limited_device
from support.render.checks import assert_close, assert_shows, encoded
from support.render.insides import plans_of
from support.render.scenes import BACKGROUND, flat_camera, joined, scattered

USUAL, COARSE, WHOLE = 0, 2, 6  # as in shaders/tiles/grid.wgsl
FAINT = 0.0041, 0.0045

both_levels = pytest.mark.parametrize(
    "level", [COARSE, pytest.param(WHOLE, marks=pytest.mark.long)], ids=["coarse", "whole"]
)


@cache
def overflowing(level):
    """Small splats among many that span the image, so faint that light gets through them all."""
    if level == COARSE:
        camera = flat_camera(132, 40)
        large = scattered(camera, 1900, seed=1, scales=(2000, 4000), opacities=FAINT)
    else:
        camera = flat_camera(1024, 8)
        large = scattered(camera, 8400, seed=1, opacities=FAINT)
        large.means[:, 1] = np.arange(len(large)) % 8 + 0.5  # each covers one row
        large.quats[:], large.scales[:] = (1, 0, 0, 0), (1e5, 0.1, 0.1)
    splats = joined(scattered(camera), large)
    return splats, camera, oracle.render(splats, camera, BACKGROUND)


def latest_coarsening(renderer):
    return plans_of(renderer)[-1].memory.read(INTERSECTIONS)[0]["coarsening"]


def tile_renderer(splats, device=None):
    return sv.Renderer(splats, device=device, method="tiles", depth_bits=32)


@both_levels
def test_encode_is_right_in_the_frame_that_overflows_and_then_grows(level):
    splats, camera, picture = overflowing(level)
    renderer = tile_renderer(splats)
    encoded(renderer, replace(camera, far=1.1))
    levels = [latest_coarsening(renderer)]
    while len(levels) < 2 or (levels[-1] != USUAL and len(levels) < 8):
        assert_close(f"frame {len(levels)}", encoded(renderer, camera), picture.colour, 55)
        levels.append(latest_coarsening(renderer))
    assert levels[:2] == [USUAL, level] and levels[-1] == USUAL


@both_levels
def test_capture_is_right_at_once_and_repeats_its_bytes(level):
    splats, camera, picture = overflowing(level)
    renderer = tile_renderer(splats)
    first = renderer.capture(camera, background=BACKGROUND)
    assert_shows(renderer, first, picture)
    assert latest_coarsening(renderer) == USUAL
    np.testing.assert_array_equal(renderer.capture(camera, background=BACKGROUND).rgba, first.rgba)


@both_levels
def test_capture_is_right_when_there_is_no_memory_to_grow_and_grows_once_there_is(level, monkeypatch):
    def no_room(device, label, size, *rest):
        if label.startswith("shared memory"):
            raise sv.DeviceError("no room")
        return create_buffer(device, label, size, *rest)

    splats, camera, picture = overflowing(level)
    renderer = tile_renderer(splats)
    renderer.capture(replace(camera, far=1.1))
    create_buffer = memory.create_buffer
    monkeypatch.setattr(memory, "create_buffer", no_room)
    assert_shows(renderer, renderer.capture(camera, background=BACKGROUND), picture)
    assert latest_coarsening(renderer) == level
    monkeypatch.undo()
    assert_shows(renderer, renderer.capture(camera, background=BACKGROUND), picture)
    assert latest_coarsening(renderer) == USUAL


def test_capture_is_right_when_no_binding_could_hold_the_lists():
    splats, camera, picture = overflowing(WHOLE)
    renderer = tile_renderer(splats, limited_device(max_storage_buffer_binding_size=2**18))
    assert_shows(renderer, renderer.capture(camera, background=BACKGROUND), picture)
    assert latest_coarsening(renderer) == WHOLE


def test_a_stream_repeats_capture_s_bytes_when_the_scene_changes_behind_an_overflow():
    splats, camera, _ = overflowing(COARSE)
    renderer = tile_renderer(splats)

    def cameras():
        yield camera
        renderer.instances[0].update(scattered(camera, 10))
        renderer.depth_bits = 16
        yield camera

    first, _ = renderer.capture_many(cameras())
    np.testing.assert_array_equal(first.rgba, tile_renderer(splats).capture(camera).rgba)
