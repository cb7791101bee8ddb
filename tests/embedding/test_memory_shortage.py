"""Batches on a device whose memory holds only a few of their views."""

import gc
import math
import time
import weakref
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import splatview as sv
from splatview.errors import NoRoomError
from splatview.gpu import memory
from splatview.render.frames import cache
from splatview.render.readback import Readback

from support.embedding.hosting import CAMERA, SCENE, placement
from support.render.insides import note_views_of_frames
from support.render.scenes import flat_camera, scattered

SMALL = CAMERA.resized(37, 21)
CAMERAS = [replace(SMALL, view=SMALL.view @ placement((0.1 * step, 0, 0))) for step in range(13)]

each_call = pytest.mark.parametrize("as_list", [False, True], ids=["capture_batch", "capture_many"])


class Room:
    """Counts the buffers that are alive, and refuses one that would take their total past `limit`."""

    def __init__(self, create_buffer):
        self._create_buffer, self._sizes = create_buffer, weakref.WeakKeyDictionary()
        self.limit, self.refusals = math.inf, 0

    @property
    def used(self):
        return sum(self._sizes.values())

    def __call__(self, device, label, size, *rest):
        if self.used + size > self.limit:
            self.refusals += 1
            raise NoRoomError("no room")
        buffer = self._create_buffer(device, label, size, *rest)
        self._sizes[buffer] = size
        return buffer

    def renderer_with_room_for(self, views, splats, cameras):
        """Return a renderer that has memory for about this many of the cameras, and their single captures."""
        with sv.Renderer(splats, method="tiles") as renderer:
            renderer.capture_batch(cameras[:1] * 2, depth=True)  # The first-use checks need memory too.
        gc.collect()
        before = self.used
        renderer = sv.Renderer(splats, method="tiles")
        singles = [renderer.capture(camera, depth=True) for camera in cameras]
        self.limit = before + views * (self.used - before)
        return renderer, singles


@pytest.fixture
def room(monkeypatch):
    monkeypatch.setattr(memory, "create_buffer", room := Room(memory.create_buffer))
    return room


def draw(renderer, cameras, as_list):
    if as_list:
        return list(renderer.capture_many(cameras, depth=True))
    return list(renderer.capture_batch(cameras, depth=True))


def assert_same(frames, wanted):
    np.testing.assert_equal([frame.arrays() for frame in frames], [frame.arrays() for frame in wanted])


@each_call
@pytest.mark.parametrize("views", [1.2, 3, 5])
def test_a_batch_that_does_not_fit_is_drawn_in_parts(room, views, as_list):
    renderer, singles = room.renderer_with_room_for(views, SCENE, CAMERAS)
    assert_same(draw(renderer, CAMERAS, as_list), singles)
    assert room.refusals


def test_each_part_of_a_batch_has_its_own_backgrounds(room):
    renderer, _ = room.renderer_with_room_for(3, SCENE, CAMERAS)
    pictures = np.random.default_rng(0).random((len(CAMERAS), SMALL.height, SMALL.width, 3))
    batch = renderer.capture_batch(CAMERAS, background=pictures)
    assert room.refusals
    pairs = zip(CAMERAS, pictures, strict=True)
    assert_same(batch, [renderer.capture(camera, background=picture) for camera, picture in pairs])


@each_call
def test_batches_stay_small_for_a_while_after_one_did_not_fit(room, as_list, monkeypatch):
    renderer, singles = room.renderer_with_room_for(5, SCENE, CAMERAS)
    draw(renderer, CAMERAS, as_list)
    assert room.refusals
    room.refusals = 0
    assert_same(draw(renderer, CAMERAS, as_list), singles)
    assert not room.refusals

    room.limit, views_of_frames = math.inf, note_views_of_frames(monkeypatch, renderer)
    assert_same(draw(renderer, CAMERAS, as_list), singles)
    assert 1 < max(views_of_frames) <= 5

    later = time.monotonic() + cache.SHORTAGE_SECONDS
    monkeypatch.setattr(cache, "time", SimpleNamespace(monotonic=lambda: later))
    assert_same(draw(renderer, CAMERAS, as_list), singles)
    assert views_of_frames[-1] == len(CAMERAS)


@each_call
def test_the_later_requests_of_one_call_keep_to_the_lower_limit(room, as_list, monkeypatch):
    renderer, singles = room.renderer_with_room_for(5, SCENE, CAMERAS)
    monkeypatch.setattr(cache, "MAX_BATCH_SLOTS", 8 * 256 * math.ceil(len(SCENE) / 256))
    views_of_frames = note_views_of_frames(monkeypatch, renderer)
    assert_same(draw(renderer, 3 * CAMERAS, as_list), 3 * singles)
    assert views_of_frames[0] > 5 >= max(views_of_frames[3:])


def overflowing_views():
    """Return faint splats that each span the image, so that the first buffers are too small for a frame."""
    camera = flat_camera(132, 40)
    splats = scattered(camera, 1900, seed=1, scales=(2000, 4000), opacities=(0.0041, 0.0045))
    return splats, [replace(camera, view=placement((step, 0, 0))) for step in range(4)]


def refuse_to_grow_batches(monkeypatch):
    grow_for, refused = cache.FrameCache.grow_for, []

    def for_single_views(frames, frame, wanted):
        if frame.settings.views == 1:
            return grow_for(frames, frame, wanted)
        refused.append(frame.settings.views)
        return False

    monkeypatch.setattr(cache.FrameCache, "grow_for", for_single_views)
    return refused


@each_call
def test_a_batch_that_overflows_with_no_room_to_grow_has_the_bytes_of_single_captures(as_list, monkeypatch):
    splats, cameras = overflowing_views()
    singles = [sv.Renderer(splats, method="tiles").capture(camera, depth=True) for camera in cameras]
    refused = refuse_to_grow_batches(monkeypatch)
    assert_same(draw(sv.Renderer(splats, method="tiles"), cameras, as_list), singles)
    assert refused == [4, 2]


def test_views_that_are_drawn_again_follow_instances_that_were_added_meanwhile(monkeypatch):
    splats, cameras = overflowing_views()
    looking_away = replace(cameras[0].resized(16, 16), far=1.1)
    renderer, refused = sv.Renderer(splats, method="tiles"), refuse_to_grow_batches(monkeypatch)
    monkeypatch.setattr(Readback, "is_drawn", False)
    frames = renderer.capture_many([looking_away, *cameras[:2], cameras[0].resized(130, 40)], depth=True)
    next(frames)
    assert not refused
    renderer.add(scattered(cameras[0], 50))
    drawn_again = [next(frames), next(frames)]
    assert refused
    assert_same(drawn_again, [renderer.capture(camera, depth=True) for camera in cameras[:2]])


def test_a_view_that_cannot_fit_is_an_error_after_the_frames_before_it(room):
    renderer, singles = room.renderer_with_room_for(3, SCENE, CAMERAS[:2])
    frames = renderer.capture_many([*CAMERAS[:2], SMALL.resized(2000, 2000)], depth=True)
    assert_same([next(frames), next(frames)], singles)
    with pytest.raises(sv.DeviceError, match="no room"):
        next(frames)
    assert_same([renderer.capture(CAMERAS[0], depth=True)], singles[:1])


def test_one_view_is_drawn_in_the_memory_that_an_earlier_batch_took(room):
    renderer, singles = room.renderer_with_room_for(100, SCENE, CAMERAS[:1])
    renderer.capture_batch(CAMERAS, depth=True)
    room.limit = room.used
    frame = renderer.capture(CAMERAS[0], depth=True, normals=True)
    assert room.refusals
    np.testing.assert_equal(frame.depth, singles[0].depth)
