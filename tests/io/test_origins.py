"""A scene placed on the Earth keeps its shape and its place."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

import splatview as sv
from splatview.testing import psnr

from support.scene_checks import assert_same, put, random_scene, strict
from support.scene_writers import Gltf, ply, ply_columns
from support.shared import SHARED, needs_shared

pytestmark = strict

SCENE = random_scene()
FAR = np.array([1334000.125, -4654000.5, 4138000])


def doubles(shift, **options):
    return ply(ply_columns(SCENE) | dict(zip("xyz", (SCENE.means + shift).T, strict=True)), **options)


def on_a_node(shift):
    document = Gltf(SCENE)
    document.json["nodes"][0]["translation"] = shift.tolist()
    return document.glb()


def assert_at(splats, place, scene=SCENE):
    assert_same(replace(splats, means=splats.means + (splats.origin - place)), scene)


@pytest.mark.parametrize("write", [doubles, on_a_node, lambda shift: doubles(shift, form="ascii")])
def test_only_a_far_scene_gets_an_origin(tmp_path, write):
    assert_at(sv.load(put(tmp_path / "far", write(FAR))), FAR)
    assert sv.load(put(tmp_path / "near", write(np.array([900.0, 0, 0])))).origin == (0, 0, 0)


def test_slicing_pickling_and_saving_keep_the_place(tmp_path):
    splats = pickle.loads(pickle.dumps(sv.load(put(tmp_path / "a.ply", doubles(FAR)))[5:]))
    splats.save(tmp_path / "b.ply")
    assert_at(sv.load(tmp_path / "b.ply"), FAR, SCENE[5:])


@needs_shared
def test_a_scene_in_utm_looks_like_the_plain_one():
    to_utm = np.array([[1, 0, 0, 583000], [0, 0, 1, 4507000], [0, -1, 0, 30], [0, 0, 0, 1]])
    camera = sv.Camera.look_at((1, -2, -4), (0, 0, 0), width=64, height=48)
    with sv.Renderer(adapter="cpu", depth_bits=32) as renderer:
        instance = renderer.add(sv.load(SHARED / "faults/koala.right.ply"))
        plain = renderer.capture(camera)
        instance.update(sv.load(SHARED / "faults/utm.ply"))
        assert psnr(renderer.capture(replace(camera, view=camera.view @ np.linalg.inv(to_utm))), plain) >= 45
