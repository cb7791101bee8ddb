"""Scenes that move: their moments, their edits and their files."""

import json
import pickle
import struct
from dataclasses import replace

import numpy as np
import plyfile
import pytest

import splatview as sv
from splatview.splats import Motion

from support.scene_checks import assert_refused, assert_same, put, random_scene, strict
from support.scene_writers import C0, ply, ply_columns

pytestmark = strict

RANDOM = np.random.default_rng(4)
STILL = random_scene(40, 0)
PEAKS, WIDTHS = RANDOM.random(40), RANDOM.uniform(0.2, 2, 40)
DISPLACEMENT, SPIN = RANDOM.normal(size=(40, 9)), RANDOM.normal(size=(40, 4)) / 2
MOVING = replace(STILL, motion=Motion(PEAKS, WIDTHS / 2**0.5, DISPLACEMENT.reshape(40, 3, 3), SPIN))
TURN = np.array([[2, -1, 2, 1], [2, 2, -1, 2], [-1, 2, 2, 3], [0, 0, 0, 3]]) / 3


def numbered(stem, values):
    return {f"{stem}_{n}": column for n, column in enumerate(values.T)}


# SpacetimeGaussians does not keep its quaternions at unit length.
SPACETIME = ply_columns(STILL) | numbered("f_dc", STILL.colors) | numbered("rot", 3 * STILL.quats)
SPACETIME |= {"trbf_center": PEAKS, "trbf_scale": np.log(WIDTHS)}
SPACETIME |= numbered("motion", DISPLACEMENT) | numbered("omega", 3 * SPIN)


def spacetime_moment(time):
    """SpacetimeGaussians' formulas."""
    dt = (time - PEAKS)[:, None]
    means = (
        STILL.means + DISPLACEMENT[:, :3] * dt + DISPLACEMENT[:, 3:6] * dt**2 + DISPLACEMENT[:, 6:] * dt**3
    )
    quats = STILL.quats + SPIN * dt
    quats /= np.linalg.norm(quats, axis=1, keepdims=True)
    return replace(
        STILL, means=means, quats=quats, opacities=STILL.opacities * np.exp(-((dt[:, 0] / WIDTHS) ** 2))
    )


def splatv():
    def halves(*arrays):
        return np.column_stack(arrays).astype("<f2").view("u1")

    rgba = np.rint(255 * np.column_stack([STILL.colors, STILL.opacities])).astype("u1")
    padding = np.zeros(40)
    before, after = (
        halves(STILL.quats, STILL.scales, padding),
        halves(DISPLACEMENT, padding, SPIN, PEAKS, WIDTHS),
    )
    texture = np.hstack([STILL.means.view("u1"), before, rgba, after]).tobytes().ljust(64 * 1024, b"\0")
    text = json.dumps([{"type": "splat", "size": len(texture), "texwidth": 4096, "texheight": 1}]).encode()
    return struct.pack("<II", 0x674B, len(text)) + text + texture


@pytest.mark.parametrize("time", [0, 0.3, 1])
def test_spacetime_gaussians_move_turn_and_fade(tmp_path, time):
    splats = sv.load(put(tmp_path / "a.ply", ply(SPACETIME)))
    assert (splats.attributes, splats.motion.span, splats.at(time).motion) == ({}, (0, 1), None)
    assert_same(splats.at(time), spacetime_moment(time), 1e-5)


def test_a_splatv_holds_the_same_model_without_its_padding(tmp_path):
    assert_same(sv.load(put(tmp_path / "a", splatv())).at(0.8), spacetime_moment(0.8), 0.004, sh=0.002 / C0)
    assert_refused(put(tmp_path / "a", splatv()[: -64 * 1000]), "holds 24 of 1,024 splats")


@pytest.mark.parametrize("seconds", [1, 30])
def test_freetimegs_moves_in_lines_and_finds_its_span(tmp_path, seconds):
    scene, velocities = random_scene(40, 2), DISPLACEMENT[:, :3] / seconds
    times = {"t": PEAKS * seconds, "t_scale": np.log(WIDTHS * seconds)}
    splats = sv.load(
        put(tmp_path / "a.ply", ply(ply_columns(scene) | times | numbered("motion", velocities)))
    )
    span = (0, 1) if seconds == 1 else (PEAKS.min(), PEAKS.max())
    np.testing.assert_allclose(np.array(splats.motion.span) / seconds, span, atol=0.03)
    dt = 0.25 - PEAKS
    fade = np.exp(-0.5 * (dt / WIDTHS) ** 2)
    expected = replace(
        scene, means=scene.means + DISPLACEMENT[:, :3] * dt[:, None], opacities=scene.opacities * fade
    )
    assert_same(splats.at(0.25 * seconds), expected)


@pytest.mark.parametrize("degree", [0, 2])
@pytest.mark.parametrize("changes", [{}, {"spin": None, "durations": np.full(40, np.inf), "span": (-2, 7)}])
def test_a_saved_ply_keeps_the_motion(tmp_path, degree, changes):
    scene = replace(random_scene(40, degree), motion=replace(MOVING.motion, **changes))
    for count in 0, 40:
        scene[:count].save(tmp_path / "a.ply")
        splats = sv.load(tmp_path / "a.ply")
        assert (splats.motion.span, splats.comments, splats.attributes) == (scene.motion.span, (), {})
        assert_same(splats.at(0.9), scene[:count].at(0.9))


def test_a_spacetime_ply_is_saved_in_its_own_layout(tmp_path):
    sv.load(path := put(tmp_path / "a.ply", ply(SPACETIME))).save(path)
    saved = plyfile.PlyData.read(path)["vertex"].data
    assert set(saved.dtype.names) == set(SPACETIME)
    for name in "f_dc_1", "trbf_scale", "motion_8":
        np.testing.assert_allclose(saved[name], SPACETIME[name], atol=1e-6)


def test_another_format_gets_the_middle_moment_and_a_warning(tmp_path):
    with pytest.warns(UserWarning, match="cannot hold motion, so only time 0.5"):
        MOVING.save(tmp_path / "a.glb")
    assert_same(sv.load(tmp_path / "a.glb"), spacetime_moment(0.5), 1e-5)


@pytest.mark.parametrize("matrix", [TURN, TURN @ np.diag([2, -2, 2, 1])])
def test_transforming_and_taking_a_moment_commute(matrix):
    assert_same(MOVING.transformed(matrix).at(0.9), MOVING.at(0.9).transformed(matrix), 1e-5)


def test_paths_are_exact_under_a_stretch():
    matrix = TURN @ np.diag([1, 2, 3, 1])
    expected = MOVING.at(0.9).transformed(matrix)
    np.testing.assert_allclose(MOVING.transformed(matrix).at(0.9).means, expected.means, atol=1e-5)


def test_motion_survives_indexing_joining_and_pickling():
    whole = pickle.loads(pickle.dumps(sv.Splats.concatenate([STILL[:3], MOVING[[9, 2]]])))
    assert_same(whole.at(7)[:3], STILL[:3])
    assert_same(whole.at()[3:], spacetime_moment(0.5)[[9, 2]], 1e-5)
    assert STILL.at(0.5) is STILL


def test_a_splat_with_invalid_motion_is_dropped(tmp_path):
    spoilt = {"motion_4": np.where(np.arange(40) < 2, np.nan, DISPLACEMENT[:, 4])}
    with pytest.warns(UserWarning, match="dropped 2 of 40"):
        splats = sv.load(put(tmp_path / "a.ply", ply(SPACETIME | spoilt)))
    assert_same(splats.at(0.1), spacetime_moment(0.1)[2:], 1e-5)


@pytest.mark.parametrize("time", [np.nan, np.inf, "noon", [0.5], True])
def test_a_time_that_is_no_number_is_refused(time):
    with pytest.raises(ValueError, match="time must be a finite number"):
        MOVING.at(time)


@pytest.mark.parametrize(
    "change",
    [{"durations": np.zeros(40)}, {"spin": SPIN[:, :3]}, {"peak_times": PEAKS * np.nan}, {"span": (1, 0)}],
)
def test_invalid_motion_is_refused_by_name(change):
    with pytest.raises(ValueError, match=next(iter(change))):
        replace(MOVING.motion, **change)
    with pytest.raises(ValueError, match="motion must be"):
        replace(STILL[:5], motion=MOVING.motion)


@pytest.mark.parametrize(
    ("columns", "beside", "cause"),
    [
        (SPACETIME | {"f_t_0": PEAKS}, "other", "full SpacetimeGaussians.*network"),
        (ply_columns(STILL), "point_cloud/iteration_9/deformation.pth", "4DGaussians.*network"),
        (ply_columns(STILL), "deform/iteration_9/deform.pth", "Deformable 3D Gaussians.*network"),
        (ply_columns(STILL) | {"t": PEAKS, "scale_t": PEAKS}, "other", "4D Gaussians"),
    ],
    ids=["SpacetimeGaussians", "4DGaussians", "Deformable", "4D"],
)
def test_a_moving_model_that_cannot_be_drawn_is_refused_by_name(tmp_path, columns, beside, cause):
    put(tmp_path / beside, b"weights")
    assert_refused(put(tmp_path / "point_cloud/iteration_9/point_cloud.ply", ply(columns)), cause)
