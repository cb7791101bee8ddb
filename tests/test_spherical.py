"""Panoramas carry the metadata by which viewers and players know them."""

import math
import os
import struct
from dataclasses import replace
from xml.etree import ElementTree

import av
import numpy as np
import pytest
from PIL import Image

import splatview as sv
from splatview.video import write_video

PANORAMA = sv.Camera.look_at((0, 0, 0), (0, 0, 1), width=64, height=32, projection="equirectangular")
# This one is the upper front quarter of a sphere of 128x64 pixels.
QUARTER = replace(PANORAMA, K=[[64 / math.pi, 0, 32], [0, 64 / math.pi, 32], [0, 0, 1]])
FRAMES = [sv.Frame(np.full((32, 64, 4), grey, np.uint8)) for grey in range(0, 250, 50)]


def gpano(path):
    with Image.open(path) as image:
        description = ElementTree.fromstring(image.info["xmp"])[0][0]
    prefix = "{http://ns.google.com/photos/1.0/panorama/}"
    return {name.removeprefix(prefix): value for name, value in description.items()}


@pytest.mark.parametrize("suffix", ["png", "jpg", "webp"])
def test_a_panoramas_image_has_photo_sphere_metadata(tmp_path, suffix):
    FRAMES[0].save(tmp_path / f"a.{suffix}", camera=PANORAMA)
    found = gpano(tmp_path / f"a.{suffix}")
    assert found["ProjectionType"] == "equirectangular"
    assert (found["FullPanoWidthPixels"], found["FullPanoHeightPixels"]) == ("64", "32")


def test_part_of_a_sphere_says_where_it_lies(tmp_path):
    FRAMES[0].save(tmp_path / "a.jpg", camera=QUARTER)
    found = gpano(tmp_path / "a.jpg")
    names = "FullPanoWidth", "FullPanoHeight", "CroppedAreaLeft", "CroppedAreaTop"
    assert [found[f"{name}Pixels"] for name in names] == ["128", "64", "32", "0"]
    write_video(FRAMES, tmp_path / "a.mp4", camera=QUARTER)
    _, _, box = (tmp_path / "a.mp4").read_bytes().partition(b"equi")
    assert struct.unpack_from(">4I", box, 4) == (0, 2**31, 2**30, 2**30)  # top, bottom, left, right


def decoded(path):
    with av.open(path) as container:
        frames = list(container.decode(video=0))
        kinds = {kind.name for frame in frames for kind in frame.side_data}
        return kinds, [(frame.time, frame.colorspace, frame.to_ndarray().tobytes()) for frame in frames]


@pytest.mark.parametrize("suffix", ["mp4", "mov", "mkv", "webm"])
def test_a_panoramas_video_is_the_same_video_marked_as_spherical(tmp_path, suffix):
    plain, marked = tmp_path / f"plain.{suffix}", tmp_path / f"marked.{suffix}"
    write_video(FRAMES, plain, 25, camera=sv.Camera.look_at((0, 0, 0), (0, 0, 1)))
    write_video(FRAMES, marked, 25, camera=PANORAMA)
    assert "SPHERICAL" in decoded(marked)[0] - decoded(plain)[0]
    assert decoded(marked)[1] == decoded(plain)[1]
    assert len(os.listdir(tmp_path)) == 2
