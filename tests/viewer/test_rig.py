"""The camera's moves, as geometry."""

import math
from dataclasses import replace

import numpy as np
import pytest

import splatview as sv
from splatview.viewer.rig import UP_AXES, Rig, fitted, up_for

TARGET = np.array([1.0, 2.0, 3.0])


def rig_at(offset=(2, -1, -5), up=(0, -1, 0), camera_up=None):
    camera = sv.Camera.look_at(TARGET + offset, TARGET, up=camera_up or up, width=200, height=100)
    return Rig(camera, TARGET, np.array(up, dtype=float), 2.0)


def roll_of(rig):
    return rig.camera.view[0, :3] @ rig.up


@pytest.mark.parametrize("up", UP_AXES.values())
def test_any_orbit_keeps_the_target_centred_at_its_distance_and_the_view_upright(up):
    rig = start = rig_at(up=up)
    for turn in np.random.default_rng(1).normal(0, 1.5, (60, 2)):
        rig = rig.orbited(*turn)
        assert rig.camera.project(TARGET) == pytest.approx([100, 50, start.distance])
        assert roll_of(rig) == pytest.approx(0, abs=1e-9)
        assert rig.camera.view[1, :3] @ up < 0


def test_the_near_side_of_the_scene_follows_an_orbit_drag():
    rig = rig_at()
    near_side = (TARGET + rig.camera.position) / 2
    assert rig.orbited(0.1, 0).camera.project(near_side)[0] > 105
    assert rig.orbited(0, 0.1).camera.project(near_side)[1] > 55


def test_looking_turns_towards_the_drag_on_the_spot():
    rig = rig_at()
    looked = rig.looked(0.1, 0.1)
    assert looked.camera.position == pytest.approx(rig.camera.position)
    assert (looked.camera.project(TARGET)[:2] < [95, 45]).all()


def test_a_view_from_straight_above_can_be_orbited_away_from():
    rig = rig_at(offset=(0, -5, 0)).orbited(0, -0.5)
    assert rig.camera.view[2, :3] @ rig.up == pytest.approx(-math.cos(0.5))


@pytest.mark.parametrize("projection", ["perspective", "orthographic", "fisheye"])
def test_a_pan_keeps_the_target_under_the_pointer(projection):
    rig = rig_at()
    rig = replace(rig, camera=replace(rig.camera, projection=projection))
    camera = fitted(rig.panned(30, -12, (400, 300)).camera, 400, 300)
    assert camera.project(TARGET)[:2] == pytest.approx([230, 138])


@pytest.mark.parametrize("projection", ["perspective", "orthographic"])
def test_zoom_magnifies_and_comes_back_from_both_limits(projection):
    rig = rig_at()
    rig = replace(rig, camera=replace(rig.camera, projection=projection))
    beside = TARGET + 0.1 * rig.camera.view[0, :3]

    def offset(rig):
        return rig.camera.project(beside)[0] - 100

    assert offset(rig.zoomed(0.5)) == pytest.approx(2 * offset(rig))
    closest, farthest = rig.zoomed(1e-30), rig.zoomed(1e30)
    assert offset(closest.zoomed(2)) == pytest.approx(offset(closest) / 2)
    assert offset(farthest.zoomed(0.5)) == pytest.approx(offset(farthest) * 2)
    assert closest.camera.project(TARGET)[2] > closest.camera.near


def test_a_rolled_view_levels_out_as_it_turns():
    rig = rig_at(camera_up=(0.3, -1, 0))
    assert 0.9 * abs(roll_of(rig)) < abs(roll_of(rig.orbited(0.01, 0))) < abs(roll_of(rig))
    assert roll_of(rig.orbited(1, 0)) == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("up", UP_AXES.values())
def test_a_new_up_axis_points_up_on_screen(up):
    rig = rig_at()
    turned = rig.with_up(np.array(up, dtype=float))
    assert turned.camera.project(TARGET + up) == pytest.approx(rig.camera.project(TARGET + rig.up))


@pytest.mark.parametrize("up", UP_AXES.values())
def test_a_camera_tells_the_axis_it_was_levelled_to(up):
    camera = sv.Camera.look_at((4, 4.5, 5), (0, 0, 0), up=up)
    assert up_for(camera, np.array([0.0, -1, 0])) == pytest.approx(up)


@pytest.mark.parametrize("size", [(200, 100), (50, 400), (1000, 100), (1, 1)])
def test_a_fitted_view_is_the_framing_at_that_size_and_never_stretched(size):
    camera = fitted(rig_at().camera, *size)
    assert camera.K[0, 0] == camera.K[1, 1] == pytest.approx(min(size) / 2 / math.tan(math.radians(25)))
    assert camera.K[:2, 2] == pytest.approx(np.array(size) / 2)
