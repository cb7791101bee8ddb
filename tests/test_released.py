"""What users stored with a release opens whole, and what the docs of a release import is still there.

Each folder in tests/released is named for the commit whose code wrote its files.
"""

import pickle
import pkgutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import splatview as sv
from splatview.splats import ARRAYS
from splatview.testing import psnr

from support.scene_checks import assert_same

FIRST, SECOND = (Path(__file__).parent / "released" / commit for commit in ("a01a134", "9ce6822"))
DOCUMENTED_IMPORTS = """
    batch:file_stems batch:write_frames camera:bulk_sphere demo:load_demo gpu:open_device paths:interpolate
    paths:orbit sort:PrefixSum sort:RadixSorter sort:sort_arrays testing:assert_matches testing:psnr
    video:write_video viewer.scene_files:Source viewer.server:ServedCanvas
"""
ORIGIN = (583000, 4507000, 30)


def unpickled(path):
    return pickle.loads(path.with_suffix(".pickle").read_bytes())


def settings(scene):
    return scene.antialiased, scene.blur, scene.up, scene.kernel, scene.origin


def in_order_of(splats, expected):
    """Some writers reorder the splats."""
    assert len(splats) == len(expected)
    return splats[np.square(expected.means[:, None] - splats.means).sum(axis=2).argmin(axis=1)]


@pytest.mark.parametrize("name", DOCUMENTED_IMPORTS.split())
def test_a_documented_import_still_works(name):
    assert callable(pkgutil.resolve_name(f"splatview.{name}"))


def test_version_1_ply_and_pickle_hold_the_same_scene():
    pickled, saved = unpickled(FIRST / "splats"), sv.load(FIRST / "scene.ply")
    for splats in pickled, pickled[:], saved:
        assert (len(splats), *settings(splats)) == (21, True, 0.2, (0, 0, 1), "ellipse", (0, 0, 0))
    for name in ARRAYS:
        np.testing.assert_allclose(getattr(saved, name), getattr(pickled, name), atol=1e-5)


def test_version_1_camera_shows_its_frame():
    camera, frame = unpickled(FIRST / "camera"), unpickled(FIRST / "frame")
    assert (camera.name, camera.far, camera.reversed_z, camera.distortion) == ("first", 500, True, ())
    assert camera == camera.resized(24, 16) and frame.transparent
    drawn = sv.Renderer(unpickled(FIRST / "splats")).capture(camera, depth=True, background=None)
    assert psnr(drawn, frame) > 48
    np.testing.assert_allclose(drawn.depth[frame.alpha > 127], frame.depth[frame.alpha > 127], rtol=0.01)


@pytest.mark.parametrize("folder", [FIRST, SECOND], ids=["version 1", "version 2"])
def test_an_old_pickle_has_the_newer_fields_and_can_be_edited_and_saved(tmp_path, folder):
    splats = unpickled(folder / "splats")
    assert (splats.attributes, splats.comments, splats.color_space, splats.motion) == ({}, (), "srgb", None)
    splats.attributes["label"] = np.ones(len(splats), "u1")
    assert unpickled(folder / "splats").attributes == {}
    sv.Splats.concatenate([splats, splats[:2]]).save(tmp_path / "a.ply")
    assert sv.load(tmp_path / "a.ply").attributes["label"].sum() == len(splats) + 2


@pytest.mark.parametrize(
    ("name", "expected_settings", "tolerances"),
    [
        ("scene.ply", (True, 0.2, (0, 0, 1), "ray", ORIGIN), {}),
        ("scene.compressed.ply", (True, 0.2, (0, 0, 1), "ray", (0, 0, 0)), {"tolerance": 0.004, "sh": 0.016}),
        ("scene.spz", (True, 0.1, (0, -1, 0), "ellipse", (0, 0, 0)), {"tolerance": 0.032}),
        ("scene.sog", (True, 0.1, (0, -1, 0), "ellipse", (0, 0, 0)), {"tolerance": 0.007}),
        ("scene.splat", (False, 0.3, (0, -1, 0), "ellipse", (0, 0, 0)), {"tolerance": 0.008}),
        ("levels", (True, 0.2, (0, 0, 1), "ray", ORIGIN), {"tolerance": 0.007}),
    ],
)
def test_version_2_scene_files_open_as_they_did(name, expected_settings, tolerances):
    scene, splats = unpickled(SECOND / "splats"), sv.load(SECOND / name)
    if name == "scene.splat":
        scene = replace(scene, sh=scene.sh[:, :1])
    assert (settings(splats), splats.comments, splats.attributes) == (expected_settings, (), {})
    assert_same(in_order_of(splats, scene), scene, **tolerances)


def test_version_2_glb_stays_turned_because_it_has_no_record():
    splats = sv.load(SECOND / "scene.glb")
    assert settings(splats) == (False, 0.3, (0, 1, 0), "ellipse", (583000, 30, -4507000))
    z_to_y = [[1, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0], [0, 0, 0, 1]]
    assert_same(splats, unpickled(SECOND / "splats").transformed(z_to_y))


def test_version_2_levels_open_from_their_folder_and_their_pickle():
    scene = unpickled(SECOND / "splats")
    for levels in sv.load_levels(SECOND / "levels"), unpickled(SECOND / "levels"):
        assert (levels.counts, settings(levels)) == ((24,), settings(scene))
        assert_same(in_order_of(levels.level(0), scene), scene, 0.007)


def test_version_2_camera_file_holds_the_pickled_cameras():
    pickled, saved = unpickled(SECOND / "cameras"), sv.load_cameras(SECOND / "cameras.json", distortion=True)
    assert [camera.name for camera in saved] == ["first", "lens", "fish"]
    for camera, expected in zip(saved, pickled, strict=True):
        assert (camera.width, camera.height, camera.projection) == (24, 16, expected.projection)
        assert camera.distortion == expected.distortion
        np.testing.assert_allclose(camera.view, expected.view, atol=1e-6)
        np.testing.assert_allclose(camera.K, expected.K)


def test_version_2_camera_shows_its_frame():
    camera, frame = unpickled(SECOND / "cameras")[0], unpickled(SECOND / "frame")
    drawn = sv.Renderer(unpickled(SECOND / "splats")).capture(camera, ids=True, background=None)
    assert psnr(drawn, frame) > 48 and frame.normals.shape == (16, 24, 3)
    solid = frame.alpha > 127
    assert solid.sum() > 10
    # These are the depths that version 2 drew. It used the centres of ray splats, and not their hits.
    np.testing.assert_allclose(frame.depth[solid][:3], [3.2834, 3.20698, 3.65988], rtol=1e-5)
    assert (drawn.index == frame.index)[solid].mean() > 0.95
