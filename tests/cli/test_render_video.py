"""`splatview render` to a video."""

import ctypes
import json
import os
import sys
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest

from splatview.testing import psnr
from splatview.video import write_video

from support.camera_files import WRITERS, ring


def decoded(path):
    with av.open(path) as container:
        stream = container.streams.video[0]
        facts = stream.codec_context.name, stream.codec_context.pix_fmt, stream.average_rate
        return facts, [frame.to_ndarray(format="rgb24") for frame in container.decode(stream)]


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "h264"), ("a.MOV", "h264"), ("a.webm", "vp9")])
def test_a_video_holds_the_views_in_order(command, draw, folder, name, codec):
    cameras = ring(5, width=160, height=96)
    WRITERS["inria"](folder, cameras)
    command(f"render scene.ply --cameras cameras.json -o {name} --fps 24")
    facts, frames = decoded(name)
    assert facts == (codec, "yuv420p", 24)
    for frame, camera in zip(frames, cameras, strict=True):
        assert psnr(frame, draw(camera)) > 33


@pytest.mark.skipif(sys.platform != "linux", reason="needs glibc")
def test_a_video_does_not_depend_on_what_was_in_memory(draw, folder):
    """By default x264 reads uninitialised memory, where the CPU has AVX-512."""
    frames = [draw(camera) for camera in ring(24, width=200, height=120)]
    libc, perturb, videos = ctypes.CDLL(None), -6, set()
    try:
        for filling in 1, 77, 128, 200, 254:
            libc.mallopt(perturb, filling)
            write_video(frames, folder / "a.mp4")
            videos.add((folder / "a.mp4").read_bytes())
    finally:
        libc.mallopt(perturb, 0)
    assert len(videos) == 1


@pytest.mark.parametrize(("size", "shape"), [("47x33", (34, 48, 3)), ("1x1", (2, 2, 3))])
def test_an_odd_size_is_padded_for_players(command, size, shape):
    assert "padded" in command(f"render scene.ply --orbit 3 -o a.mp4 --size {size} --fps 30000/1001").err
    facts, frames = decoded("a.mp4")
    assert facts == ("h264", "yuv420p", Fraction(30000, 1001))
    assert [frame.shape for frame in frames] == [shape] * 3
    data = Path("a.mp4").read_bytes()
    assert data.index(b"moov") < data.index(b"mdat")  # so that it plays while it downloads


def test_colours_are_those_that_a_player_computes(command):
    command("render scene.ply --orbit 1 -o a.mp4 --size 128x32 --background 0,1,0")
    with av.open("a.mp4") as container:
        frame = next(container.decode(video=0))
        assert (frame.colorspace, frame.color_range) == (1, 1)  # BT.709, 16 to 235
        np.testing.assert_allclose([bytes(plane)[0] for plane in frame.planes], [173, 42, 26], atol=2)


def test_cameras_of_mixed_sizes_are_fitted_to_the_first(command, folder):
    WRITERS["inria"](folder, ring(1) + ring(1, width=20, height=60))
    assert "differ in size" in command("render scene.ply --cameras cameras.json -o a.mkv").err
    assert [frame.shape for frame in decoded("a.mkv")[1]] == [(32, 48, 3)] * 2


def test_without_pyav_it_says_what_to_install(command, monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    assert "pip install av" in command("render scene.ply --orbit 3 -o a.mp4", status=1).err
    assert os.listdir() == ["scene.ply"]


@pytest.mark.parametrize("flag", ["--median-depth", "--ids", "--normals"])
def test_a_video_has_no_room_for_arrays(command, flag):
    assert f" {flag} needs images" in command(f"render scene.ply --orbit 3 -o a.mp4 {flag}", status=2).err


@pytest.mark.parametrize(("flags", "rate"), [("", 12), ("--fps 25", 25), ("--interpolate 4", 30)])
def test_a_camera_paths_own_rate_sets_that_of_its_film(command, folder, flags, rate):
    path = WRITERS["camera_path"](folder, ring())
    path.write_text(json.dumps(json.loads(path.read_text()) | {"fps": 12}))
    command(f"render scene.ply -o a.mp4 {flags} --cameras", path)
    assert decoded("a.mp4")[0][2] == rate


def test_transparent_frames_are_refused_since_their_colours_would_show_at_full_strength(draw):
    with pytest.raises(ValueError, match="no transparency"):
        write_video([draw(ring(1)[0], background=None)], "a.mp4")
    assert os.listdir() == ["scene.ply"]
