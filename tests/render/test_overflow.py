"""A frame whose tile intersections outgrow their buffers is still right, and the buffers then grow."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import splatview as sv
from splatview.gpu import memory
from splatview.render.rasterizers import tile_sizes
from splatview.render.rasterizers.tiles import INTERSECTIONS

from support import oracle
from support.devices import limited_device
from support.render.checks import assert_close, assert_shows, encoded
from support.render.insides import plans_of
from support.render.scenes import BACKGROUND, flat_camera, joined, scattered

# How far the bins are coarsened, as in shaders/tiles/grid.wgsl. WHOLE is one bin for the whole image.
USUAL, COARSE, WHOLE = 0, 2, 6
FAINT = 0.0041, 0.0045  # Opacities just above the cut-off of 1/255.

each_coarsening = pytest.mark.parametrize(
    "coarsening", [COARSE, pytest.param(WHOLE, marks=pytest.mark.long)], ids=["coarse", "whole"]
)


@cache
def overflowing(coarsening):
    """Small splats among many that span the image, so faint that light gets through them all."""
    if coarsening == COARSE:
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


@each_coarsening
def test_encode_is_right_in_the_frame_that_overflows_and_then_grows(coarsening):
    splats, camera, picture = overflowing(coarsening)
    renderer = tile_renderer(splats)
    encoded(renderer, replace(camera, far=1.1))
    coarsenings = [latest_coarsening(renderer)]
    while len(coarsenings) < 2 or (coarsenings[-1] != USUAL and len(coarsenings) < 8):
        assert_close(f"frame {len(coarsenings)}", encoded(renderer, camera), picture.colour, 55)
        coarsenings.append(latest_coarsening(renderer))
    assert coarsenings[:2] == [USUAL, coarsening] and coarsenings[-1] == USUAL


@each_coarsening
def test_a_capture_that_overflows_is_right_at_once_and_repeats_its_bytes(coarsening):
    splats, camera, picture = overflowing(coarsening)
    renderer = tile_renderer(splats)
    first = renderer.capture(camera, background=BACKGROUND)
    assert_shows(renderer, first, picture)
    assert latest_coarsening(renderer) == USUAL
    np.testing.assert_array_equal(renderer.capture(camera, background=BACKGROUND).rgba, first.rgba)


@each_coarsening
def test_capture_is_right_when_there_is_no_memory_to_grow_and_grows_once_there_is(coarsening, monkeypatch):
    def no_room(device, label, size, *rest):
        if label.startswith("shared memory"):
            raise sv.DeviceError("no room")
        return create_buffer(device, label, size, *rest)

    splats, camera, picture = overflowing(coarsening)
    renderer = tile_renderer(splats)
    renderer.capture(replace(camera, far=1.1))
    create_buffer = memory.create_buffer
    monkeypatch.setattr(memory, "create_buffer", no_room)
    assert_shows(renderer, renderer.capture(camera, background=BACKGROUND), picture)
    assert latest_coarsening(renderer) == coarsening
    monkeypatch.undo()
    assert_shows(renderer, renderer.capture(camera, background=BACKGROUND), picture)
    assert latest_coarsening(renderer) == USUAL


@pytest.mark.long
def test_capture_is_right_when_no_binding_could_hold_the_lists():
    splats, camera, picture = overflowing(WHOLE)
    renderer = tile_renderer(splats, limited_device(max_storage_buffer_binding_size=2**18))
    assert_shows(renderer, renderer.capture(camera, background=BACKGROUND), picture)
    assert latest_coarsening(renderer) == WHOLE


@pytest.mark.parametrize("limit", [2**15, 2**12], ids=["one view fits", "no view fits"])
@pytest.mark.parametrize("capture", [sv.Renderer.capture_batch, sv.Renderer.capture_many])
def test_a_batch_with_more_intersections_than_buffers_may_hold_repeats_capture_s_bytes(
    capture, limit, monkeypatch
):
    monkeypatch.setattr(tile_sizes, "MAX_INTERSECTIONS_PER_SLOT", 1)
    monkeypatch.setattr(tile_sizes, "MAX_INTERSECTIONS_OF_SMALL_FRAMES", limit)
    splats, camera, _ = overflowing(COARSE)
    alone = tile_renderer(splats).capture(camera, dtype="float32")
    frames = capture(tile_renderer(splats), [camera] * 3, dtype="float32")
    np.testing.assert_array_equal([frame.rgba for frame in frames], [alone.rgba] * 3)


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
