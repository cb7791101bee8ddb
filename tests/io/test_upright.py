"""A saved scene stands upright in other viewers, and comes back in its own coordinates."""

import json
import logging
import struct
from dataclasses import replace

import numpy as np
import pytest

import splatview as sv
from splatview.splats import SCENE_FIELDS, upright_transforms
from splatview.splats.up import rotation_between

from support.scene_checks import assert_refused, assert_same, put, random_scene, strict
from support.scene_writers import Gltf, spz

pytestmark = strict

SCENE = random_scene(50, 3)
UPS = [(0, -1, 0), (0, 2, 0), (0, 0, 1), (0, 0, -1), (-1, 0, 0), (0.3, -0.9, 0.1), (1e-12, 1, 0)]


def heights(splats):
    """How far up each splat is."""
    return splats.means @ np.array(splats.up) / np.linalg.norm(splats.up)


@pytest.mark.parametrize("old", UPS)
@pytest.mark.parametrize("new", UPS)
def test_the_turn_between_two_ups_is_the_shortest_rotation(old, new):
    turn = rotation_between(old, new)
    old, new = (np.array(up) / np.linalg.norm(up) for up in (old, new))
    np.testing.assert_allclose(turn @ old, new, atol=1e-9)
    np.testing.assert_allclose(turn @ turn.T, np.eye(3), atol=1e-9)
    assert np.linalg.det(turn) == pytest.approx(1)
    assert (np.trace(turn) - 1) / 2 == pytest.approx(old @ new, abs=1e-9)


@pytest.mark.parametrize("up", UPS)
def test_a_glb_is_y_up_for_others_and_unturned_for_us(tmp_path, up):
    settings = {"kernel": "ray", "blur": 0.2, "antialiased": True, "color_space": "linear", "comments": ["a"]}
    scene = replace(SCENE, up=up, **settings)
    scene.save(path := tmp_path / "a.glb")
    splats = sv.load(path)
    assert_same(splats, scene, 5e-6)
    assert [getattr(splats, name) for name in SCENE_FIELDS] == [getattr(scene, name) for name in SCENE_FIELDS]
    foreign = sv.load(put(path, path.read_bytes().replace(b'"splatview":', b'"elsewhere":')))
    assert foreign.up == (0, 1, 0)
    np.testing.assert_allclose(heights(foreign), heights(scene), atol=1e-6)


@pytest.mark.parametrize("suffix", [".spz", ".sog", ".compressed.ply", ".ply"])
def test_a_scene_comes_back_with_its_coordinates_and_settings(tmp_path, suffix):
    scene = replace(random_scene(50, 0), up=UPS[5], color_space="linear", blur=0.2)
    scene.save(tmp_path / f"a{suffix}")
    splats = sv.load(tmp_path / f"a{suffix}")
    assert (splats.up, splats.color_space, splats.blur) == (scene.up, "linear", 0.2)
    assert np.linalg.norm(scene.means[:, None] - splats.means, axis=2).min(axis=1).max() < 0.005


def test_a_turned_glb_keeps_its_place_on_the_earth(tmp_path):
    scene = replace(SCENE, up="z", origin=(583000, 4507000, 30))
    scene.save(path := tmp_path / "a.glb")
    (length,) = struct.unpack_from("<I", path.read_bytes(), 12)
    assert json.loads(path.read_bytes()[20 : 20 + length])["nodes"][0]["translation"] == [
        583000,
        30,
        -4507000,
    ]
    splats = sv.load(path)
    np.testing.assert_allclose(
        splats.means + np.subtract(splats.origin, scene.origin), scene.means, atol=1e-6
    )


def test_a_splat_file_says_that_it_was_turned_and_converted(tmp_path):
    scene = sv.Splats.from_colors(
        SCENE.means, SCENE.quats, SCENE.scales, SCENE.opacities, np.full((50, 3), 0.214), up="z"
    )
    with pytest.warns(UserWarning) as caught:
        replace(scene, color_space="linear").save(tmp_path / "a.splat")
    converted, turned = (str(warning.message) for warning in caught)
    assert "converted to sRGB" in converted and "was turned" in turned
    splats = sv.load(tmp_path / "a.splat")
    np.testing.assert_allclose(np.sort(heights(splats)), np.sort(heights(scene)), atol=1e-6)
    np.testing.assert_allclose(splats.colors, 0.5, atol=0.004)


@pytest.mark.parametrize("record", [{"turn": [[2, 0, 0]] * 3}, {"up": "sideways"}, {"blur": "a"}, 7])
def test_a_damaged_record_is_refused(tmp_path, record):
    document = Gltf(SCENE)
    document.json["asset"]["extras"] = {"splatview": record}
    assert_refused(put(tmp_path / "a.glb", document.glb()), "splatview")


def test_scenes_are_turned_about_their_origins_to_the_first_ones_up():
    scenes = [replace(SCENE, up=up, origin=(10, 20, 30)) for up in UPS[2:]]
    transforms = upright_transforms(scenes)
    assert np.array_equal(transforms[0], np.eye(4))
    for scene, transform in zip(scenes, transforms, strict=True):
        turned = scene.turned_up(scenes[0].up)
        expected = (scene.means + np.array(scene.origin)) @ transform[:3, :3].T + transform[:3, 3]
        np.testing.assert_allclose(turned.means + np.array(turned.origin), expected, atol=1e-5)
        np.testing.assert_allclose(turned.means[:, 2] + turned.origin[2] - 30, heights(scene), atol=1e-5)


def test_an_spz_that_declares_no_up_gets_a_note_unless_it_is_given_one(tmp_path, caplog):
    caplog.set_level(logging.INFO, "splatview")
    path = put(tmp_path / "a.spz", spz(SCENE, 3))
    assert sv.load(path, up="y").up == (0, 1, 0) and not caplog.text
    assert sv.load(path).up == (0, -1, 0) and "--up y" in caplog.text


def test_load_takes_the_settings_that_the_command_takes(tmp_path):
    SCENE.save(path := tmp_path / "a.ply")
    splats = sv.load(path, up="-x", kernel="ray", antialiased=True, blur=0.25)
    assert (splats.up, splats.kernel, splats.antialiased, splats.blur) == ((-1, 0, 0), "ray", True, 0.25)
    with pytest.raises(ValueError, match="up must be"):
        sv.load(path, up="north")


def test_converting_the_colour_space_keeps_each_splats_look():
    colors = np.linspace(0.2, 0.8, 150).reshape(50, 3)
    scene = replace(SCENE, sh=np.concatenate([(colors[:, None] - 0.5) / 0.2820948, SCENE.sh[:, 1:4] / 20], 1))
    linear = scene.in_color_space("linear")
    along_z = [splats.colors + 0.4886025 * splats.sh[:, 2] for splats in (scene, linear)]
    np.testing.assert_allclose(1.055 * along_z[1] ** (1 / 2.4) - 0.055, along_z[0], atol=0.002)
    assert_same(linear.in_color_space("srgb"), scene, sh=0.001)
