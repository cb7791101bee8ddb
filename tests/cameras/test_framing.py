"""First views, and what cameras see of a scene."""

from dataclasses import replace

import numpy as np
import pytest

import splatview as sv
from splatview.camera.framing import focus_point, sample_of, sees_scene, up_of
from splatview.paths import orbit

from support.camera_files import ring
from support.shared import SHARED, needs_shared

RANDOM = np.random.default_rng(3)
BOX = RANDOM.uniform(-1, 1, (4000, 3))


def splats_at(means, size=0.01, **settings):
    count = len(means)
    arrays = np.ones((count, 4)), np.full((count, 3), size), np.ones(count), np.ones((count, 3))
    return sv.Splats.from_colors(np.reshape(means, (-1, 3)), *arrays, **settings)


def shown(camera, means):
    """The share of the points in the picture, and how much of its width or height they span."""
    points = camera.project(means) / [camera.width, camera.height, 1]
    inside = ((points[:, :2] >= 0) & (points[:, :2] <= 1)).all(axis=1) & (points[:, 2] > camera.near)
    return inside.mean(), np.ptp(points[inside, :2], axis=0).max()


@pytest.mark.parametrize("size", [(1280, 720), (300, 900)])
@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 0.02, 1), (0.05, 1, 0.05), (1, 0.1, 0.1)])
@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-4, 0), (1e4, 1e6)])
def test_an_object_of_any_shape_and_scale_fills_the_picture(size, shape, scale, offset):
    splats = splats_at(BOX * shape * scale + offset, 0.005 * scale)
    share, span = shown(sv.Camera.framing(splats, width=size[0], height=size[1]), splats.means)
    assert share > 0.998
    assert span > 0.55


@pytest.mark.parametrize("up", [(0, -1, 0), (0, 1, 0), (0, 0, 1), (-1, 0, 0), (1, 2, 3)])
def test_the_view_is_level_and_looks_a_little_down(up):
    right, down, forward = sv.Camera.framing(splats_at(BOX, up=up)).view[:3, :3] @ up / np.linalg.norm(up)
    assert right == pytest.approx(0, abs=1e-9)
    assert down < -0.9
    assert -0.4 < forward < 0


def test_floaters_do_not_move_the_view():
    floaters = RANDOM.normal(size=(200, 3)) * 10.0 ** RANDOM.uniform(2, 6, (200, 1))
    views = [sv.Camera.framing(splats_at(means)) for means in (BOX, np.vstack([BOX, floaters]))]
    np.testing.assert_allclose(views[0].position, views[1].position, atol=0.01)


def test_the_view_of_a_place_is_from_within_its_surroundings():
    directions = RANDOM.normal(size=(2000, 3))
    around = directions / np.linalg.norm(directions, axis=1, keepdims=True) * RANDOM.uniform(2, 12, (2000, 1))
    camera = sv.Camera.framing(splats_at(np.vstack([BOX, around])))
    assert np.linalg.norm(camera.position) < 6
    assert shown(camera, BOX)[0] > 0.99


@pytest.mark.parametrize("size", [0, 0.3])
@pytest.mark.parametrize("count", [0, 1, 5])
def test_nothing_or_one_point_still_has_a_view(count, size):
    x, y, depth = sv.Camera.framing(splats_at(np.zeros((count, 3)), size)).project([0, 0, 0])
    assert (x, y) == pytest.approx((640, 360))
    assert depth > max(size, 0.01)


def test_a_turntable_keeps_a_long_object_in_the_picture():
    splats = splats_at(BOX * [0.1, 0.1, 1] + 5)
    camera = sv.Camera.framing(splats, width=400, height=400, turntable=True)
    path = orbit(camera, focus_point(camera, splats), splats.up, 12)
    assert min(shown(camera, splats.means)[0] for camera in path) > 0.998


@needs_shared
@pytest.mark.parametrize("name", ["plant.splat", "skull.sog", "koala.ply", "playbot"])
def test_real_objects_are_framed(name):
    splats = sv.load(SHARED / "scenes" / name)
    share, span = shown(sv.Camera.framing(splats), splats.means[splats.opacities > 0.5])
    assert share > 0.99
    assert span > 0.65


def test_cameras_that_miss_the_scene_are_told_from_those_that_see_it():
    assert sees_scene(ring(), splats_at(BOX))
    assert sees_scene(ring(), splats_at(BOX * 20))  # from inside
    assert sees_scene(ring(), splats_at([[0, 0, 0]], 0.3))
    assert not sees_scene(ring(1), splats_at(BOX - [0, 0, 10]))  # behind
    assert not sees_scene(ring(), splats_at(BOX + np.array([0, 30, 0])))  # below
    assert not sees_scene(ring(), splats_at(BOX / 200, 1e-5))  # a speck


def test_a_camera_aimed_off_centre_focuses_on_what_it_sees():
    wall = splats_at(BOX * [10, 10, 0])
    camera = sv.Camera.look_at((5, 0, -2), (6, 0, 0))
    np.testing.assert_allclose(focus_point(camera, wall), [6, 0, 0], atol=0.3)


def test_up_comes_from_cameras_that_all_look_down_from_one_side():
    up = np.array([0.6, 0, 0.8])
    eyes = [
        3 * up + 3 * np.sin(a) * np.array([0.8, 0, -0.6]) + [0, 3 * np.cos(a), 0] for a in (-1, 0, 0.5, 1)
    ]
    assert up_of([sv.Camera.look_at(eye, (0, 0, 0), up=up) for eye in eyes]) @ up > np.cos(np.radians(3))
    assert up_of(ring(1)) == pytest.approx(-ring(1)[0].view[1, :3])


def test_a_sample_stands_for_every_scene():
    large = splats_at(np.tile(BOX, (30, 1)), up=(0, 0, 1))
    small = replace(splats_at(BOX + 10), sh=np.zeros((len(BOX), 4, 3)))
    sample = sample_of([large, small])
    assert len(sample) < len(large)
    assert sample.up == (0, 0, 1)
    assert (sample.means[:, 0] > 5).mean() == pytest.approx(1 / 31, rel=0.01)
