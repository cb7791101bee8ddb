"""Frames, one at a time and in a stream."""

import gc
import io
import itertools
import pickle
import resource
import threading
from unittest.mock import Mock

import numpy as np
import pytest
from PIL import Image

import splatview as sv
from splatview.gpu import recording
from splatview.gpu.shaders import ceil_div
from splatview.render import copying, readback
from splatview.render.frames import cache

from support import oracle
from support.embedding.hosting import (
    BACKGROUND,
    CAMERA,
    SCENE,
    SIDE_CAMERA,
    assert_close,
    expected,
    placement,
)
from support.render.insides import plans_of


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_a_frame_has_colour_over_the_background_or_straight(renderer, dtype):
    renderer.add(SCENE)
    over, straight = (
        renderer.capture(CAMERA, background=colour, dtype=dtype) for colour in (BACKGROUND, None)
    )
    assert over.rgba.dtype == dtype
    assert over.rgb.base is over.alpha.base is over.rgba
    assert_close(over.rgb, expected(background=BACKGROUND).colour)
    assert_close(over.alpha, expected().alpha)
    assert_close(straight.rgba, np.dstack(expected(background=None)[:2]))


def test_frames_come_in_order_and_stay_valid(renderer):
    renderer.add(SCENE)
    cameras = [CAMERA, SIDE_CAMERA, CAMERA.resized(33, 17)]
    frames = list(renderer.capture_many(cameras * 2, background=BACKGROUND, depth=True))
    singles = [renderer.capture(camera, background=BACKGROUND, depth=True) for camera in cameras]
    renderer.close()
    gc.collect()
    for frame, single, camera in zip(frames, singles * 2, cameras * 2, strict=True):
        assert np.array_equal(frame.rgba, single.rgba)
        assert np.array_equal(frame.depth, single.depth)
        assert_close(frame, expected(camera, BACKGROUND).colour)


@pytest.mark.parametrize("largest_buffer", [2**21, 2**22 - 256], ids=["an image in parts", "a buffer each"])
def test_frames_larger_than_a_buffer_come_whole_from_the_copying_threads(monkeypatch, largest_buffer):
    camera = CAMERA.resized(1001, 700)
    wanted = sv.Renderer(SCENE, method="quads").capture(camera, depth=True)
    monkeypatch.setattr(copying, "MIN_BYTES_PER_THREAD", 512)
    monkeypatch.setattr(copying, "BYTES_PER_PIECE", 50_000)
    monkeypatch.setattr(readback, "MAX_STAGING_BYTES", largest_buffer)
    for frame in sv.Renderer(SCENE, method="quads").capture_many([camera] * 5, depth=True):
        assert np.array_equal(frame.rgba, wanted.rgba)
        assert np.array_equal(frame.depth, wanted.depth)


def test_several_downloads_survive_a_frame_that_is_drawn_again(monkeypatch):
    renderer, options = sv.Renderer(SCENE, method="tiles"), {"depth": True, "ids": True}
    wanted = renderer.capture(CAMERA, **options)
    # A buffer has room for the report of overflow and for one output, whose rows are padded.
    stride = ceil_div(4 * CAMERA.width, readback.ROW_ALIGNMENT) * readback.ROW_ALIGNMENT
    monkeypatch.setattr(readback, "MAX_STAGING_BYTES", readback.ROW_ALIGNMENT + CAMERA.height * stride)
    # Every frame seems to have overflowed, and to have been given more room.
    plan = plans_of(renderer)[-1]
    monkeypatch.setattr(plan, "overflow", plan.overflow._replace(capacity=lambda _: -1))
    monkeypatch.setattr(cache.FrameCache, "grow_for", lambda *_: True)
    downloads = Mock(wraps=recording.Download)
    monkeypatch.setattr(recording, "Download", downloads)
    np.testing.assert_equal(renderer.capture(CAMERA, **options).arrays(), wanted.arrays())
    assert downloads.call_count == 2 * len(wanted.arrays())


def test_each_frame_shows_the_instances_as_its_camera_found_them(renderer):
    instance = renderer.add(SCENE)
    states = [(SCENE[: 30 * step], placement((0.2 * step, 0, 0))) for step in range(1, 6)]

    def cameras():
        for splats, transform in states:
            instance.transform = transform
            instance.update(splats)
            yield CAMERA
        renderer.remove(instance)

    for frame, state in zip(renderer.capture_many(cameras()), states, strict=True):
        assert_close(frame, oracle.render([state], CAMERA).colour)


def test_streams_and_single_captures_can_interleave(one_renderer):
    one_renderer.add(SCENE)
    streams = [one_renderer.capture_many([camera] * 3) for camera in (CAMERA, SIDE_CAMERA)]
    for front, side in zip(*streams, strict=True):
        assert_close(one_renderer.capture(CAMERA), front)
        assert_close(front, expected().colour)
        assert_close(side, expected(SIDE_CAMERA).colour)


def test_an_endless_stream_can_be_abandoned(renderer, monkeypatch):
    monkeypatch.setenv("SPLATVIEW_THREADS", "1")  # The CPU method's own helpers outlive any frame.
    renderer.add(SCENE)
    threads, taken = set(threading.enumerate()), itertools.count()
    stream = renderer.capture_many(SIDE_CAMERA for _ in taken)
    assert_close(next(stream), expected(SIDE_CAMERA).colour)
    del stream
    assert next(taken) <= 6
    assert set(threading.enumerate()) <= threads
    for frame in renderer.capture_many([CAMERA] * 3):
        assert_close(frame, expected().colour)


def broken_cameras():
    yield from [CAMERA] * 3
    raise OSError("the list ends badly")


@pytest.mark.parametrize(
    ("cameras", "error"), [(broken_cameras, OSError), (lambda: [CAMERA] * 3 + [None, CAMERA], TypeError)]
)
def test_an_error_comes_after_the_frames_before_it(one_renderer, cameras, error):
    one_renderer.add(SCENE)
    frames = []
    with pytest.raises(error):
        frames.extend(one_renderer.capture_many(cameras()))
    assert len(frames) == 3
    assert np.array_equal(one_renderer.capture(CAMERA).rgba, frames[2].rgba)


def test_closing_the_renderer_ends_a_stream_with_an_error(one_renderer):
    stream = one_renderer.capture_many(itertools.repeat(CAMERA))
    next(stream)
    one_renderer.close()
    with pytest.raises(sv.SplatviewError, match="closed"):
        list(stream)


def test_bad_options_are_refused_before_the_first_frame(one_renderer):
    assert list(one_renderer.capture_many([])) == []
    for options in {"dtype": np.float64}, {"dtype": "bytes8"}, {"background": (2, 0, 0)}:
        with pytest.raises(ValueError, match=f"{next(iter(options))} must be"):
            one_renderer.capture_many([CAMERA], **options)
    with pytest.raises(TypeError, match="cameras must be an iterable"):
        one_renderer.capture_many(CAMERA)


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
@pytest.mark.parametrize(("background", "mode"), [(BACKGROUND, "RGB"), (None, "RGBA")])
def test_a_saved_frame_has_alpha_only_without_a_background(one_renderer, tmp_path, dtype, background, mode):
    one_renderer.add(SCENE)
    frame = pickle.loads(pickle.dumps(one_renderer.capture(CAMERA, background=background, dtype=dtype)))
    frame.save(tmp_path / "frame.PNG")
    wanted = frame.rgba[..., : len(mode)] * (1.0 if dtype == np.uint8 else 255)
    for file in tmp_path / "frame.PNG", io.BytesIO(frame._repr_png_()):
        with Image.open(file) as image:
            assert image.mode == mode
            assert np.abs(np.asarray(image) - wanted).max() <= 0.5


@pytest.mark.parametrize(
    ("name", "error", "words"),
    [
        ("frame.ply", ValueError, "no image format"),
        ("frame", ValueError, "no image format"),
        ("frame.jpg", ValueError, "cannot hold transparency"),
        ("frame.ppm", ValueError, "cannot hold transparency"),
        ("frame.bmp", ValueError, "cannot hold transparency"),
        ("absent/frame.png", FileNotFoundError, "absent"),
    ],
)
def test_a_save_that_fails_leaves_no_file(tmp_path, name, error, words):
    with pytest.raises(error, match=words):
        sv.Frame(np.zeros((2, 2, 4), np.uint8), transparent=True).save(tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "bmp", "tif", "ppm"])
def test_a_disk_that_fills_in_the_last_write_keeps_the_old_image(tmp_path, suffix):
    frame = sv.Frame(np.random.default_rng(0).integers(0, 256, (40, 40, 4), np.uint8))
    frame.save(path := tmp_path / f"frame.{suffix}")
    whole, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(OSError, match="too large"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(whole) - 1, limits[1]))
        try:
            frame.save(path)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.read_bytes() == whole
    assert list(tmp_path.iterdir()) == [path]
