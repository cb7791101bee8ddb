"""Turntables and interpolated paths."""

from dataclasses import replace

import numpy as np
import pytest

import splatview as sv
from splatview.paths import interpolate, orbit

from support.camera_files import assert_same_cameras, ring


def positions(cameras):
    return np.array([camera.position for camera in cameras])


def test_an_orbit_turns_evenly_about_the_axis_and_keeps_its_aim():
    start = sv.Camera.look_at((3, 2, 4), (1, 2, 3), up=(0, 0, 1), width=48, height=32)
    cameras = orbit(start, (1, 2, 3), (0, 0, 5), 4)
    np.testing.assert_allclose(positions(cameras), [(3, 2, 4), (1, 4, 4), (-1, 2, 4), (1, 0, 4)], atol=1e-9)
    level = [sv.Camera.look_at(c.position, (1, 2, 3), up=(0, 0, 1), width=48, height=32) for c in cameras]
    assert_same_cameras(cameras, level)
    assert [camera.name for camera in cameras] == ["00000", "00001", "00002", "00003"]


def test_a_path_passes_through_every_camera():
    keys = [replace(c, K=np.diag([1 + i, 1 + i, 1]) @ c.K) for i, c in enumerate(ring(12))]
    assert_same_cameras(interpolate(keys, 45)[::4], keys)


def test_a_path_has_no_jumps_or_corners_past_a_full_turn():
    views = np.array([camera.view for camera in interpolate(ring(12), 1101)])
    rotations = views[:, :3, :3]
    np.testing.assert_allclose(rotations @ rotations.transpose(0, 2, 1), [np.eye(3)] * 1101, atol=1e-4)
    steps, bends = (np.linalg.norm(np.diff(views, order, axis=0), axis=(1, 2)) for order in (1, 2))
    assert steps.max() < 2 * np.median(steps)
    assert bends.max() < 0.1 * np.median(steps)


def test_a_short_leg_or_a_pause_beside_a_long_leg_does_not_overshoot():
    keys = [sv.Camera.look_at((x, 0, 0), (x, 0, 1)) for x in (0, 100, 100.1, 100.1, 200)]
    assert np.diff(positions(interpolate(keys, 201))[:, 0]).min() > -1e-9


def test_cameras_of_other_sizes_keep_their_field_of_view():
    first, second = ring(2)
    last = interpolate([first, second.refitted(100, 20)], 3)[-1]
    assert_same_cameras([last], [second])


def test_a_mirrored_world_stays_mirrored():
    keys = [replace(camera, view=camera.view @ np.diag([-1, 1, 1, 1])) for camera in ring()]
    assert_same_cameras(interpolate(keys, 5)[::2], keys)


def test_paths_refuse_too_little():
    with pytest.raises(ValueError, match="at least two cameras"):
        interpolate(ring(1), 5)
    with pytest.raises(ValueError, match="at least one frame"):
        orbit(ring(1)[0], (0, 0, 0), (0, 0, 1), 0)
    with pytest.raises(ValueError, match=r"up must.*not all zero"):
        orbit(ring(1)[0], (0, 0, 0), (0, 0, 0), 3)


@pytest.mark.parametrize("up", [(0, -1, 0), (0, 0, 1), (1, 2, 3)])
@pytest.mark.parametrize("count", [2, 3, 8])
def test_the_horizon_stays_level_between_level_cameras(up, count):
    for eyes in np.random.default_rng(count).normal(size=(10, count, 3)):
        keys = [sv.Camera.look_at(eye, (0, 0, 0), up=up) for eye in eyes]
        path = interpolate(keys, 6 * (count - 1) + 1)
        assert max(abs(camera.view[0, :3] @ up) for camera in path) < 1e-3
        assert_same_cameras(path[::6], keys)


@pytest.mark.parametrize(("up", "given"), [((0, 0, 1), None), ((0, 0.6, 0.8), (0, 3, 4))])
def test_opposite_cameras_turn_about_a_world_axis_or_the_given_one(up, given):
    keys = [sv.Camera.look_at(eye, (0, 0, 0), up=up) for eye in ((0, -3, 2), (0, 3, 0))]
    assert max(abs(camera.view[0, :3] @ up) for camera in interpolate(keys, 9, up=given)) < 1e-6


def test_a_roll_between_two_cameras_is_even():
    keys = [sv.Camera.look_at((0, 0, -3), (0, 0, 0), up=up) for up in ((0, -1, 0), (1, -1, 0), (1, 0, 0))]
    assert_same_cameras(interpolate(keys[::2], 3), keys)
