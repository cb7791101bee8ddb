"""What a released version wrote still opens whole, and what programs import is still there."""

import pickle
import pkgutil
from pathlib import Path

import numpy as np
import pytest

import splatview as sv
from splatview.splats import ARRAYS
from splatview.testing import psnr

FOLDER = Path(__file__).parent / "released" / "a01a134"
NAMES = """
    batch:file_stems batch:is_written batch:write_frames camera:bulk_sphere camera:Camera cli:main
    demo:load_demo errors:FormatError frame:Frame gpu:open_device io:load io:save io:resolve io:format_of
    io.cameras:load_cameras paths:interpolate paths:orbit render:Renderer sort:PrefixSum sort:RadixSorter
    sort:sort_arrays splats:Splats testing:assert_matches testing:psnr video:write_video viewer:Viewer
    viewer.scene_files:Source viewer.server:ServedCanvas
"""


def unpickled(name):
    return pickle.loads((FOLDER / f"{name}.pickle").read_bytes())


@pytest.mark.parametrize("name", NAMES.split())
def test_an_import_path_still_works(name):
    assert callable(pkgutil.resolve_name(f"splatview.{name}"))


def test_the_saved_ply_and_the_pickle_hold_the_same_scene():
    pickled, saved = unpickled("splats"), sv.load(FOLDER / "scene.ply")
    for splats in pickled, pickled[:], saved:
        assert (len(splats), splats.antialiased, splats.blur, splats.up) == (21, True, 0.2, (0, 0, 1))
        assert (splats.kernel, splats.origin) == ("ellipse", (0, 0, 0))
    for name in ARRAYS:
        np.testing.assert_allclose(getattr(saved, name), getattr(pickled, name), atol=1e-5)


def test_the_pickled_camera_shows_the_pickled_frame():
    camera, frame = unpickled("camera"), unpickled("frame")
    assert (camera.name, camera.far, camera.reversed_z, camera.distortion) == ("first", 500, True, ())
    assert camera == camera.resized(24, 16) and frame.transparent
    now = sv.Renderer(unpickled("splats")).capture(camera, depth=True, background=None)
    assert psnr(now, frame) > 48
    np.testing.assert_allclose(now.depth[frame.alpha > 127], frame.depth[frame.alpha > 127], rtol=0.01)
