"""`splatview convert`: merging, editing and writing."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import splatview as sv
from splatview.cli import messages
from splatview.splats import Motion

from support.scene_checks import assert_same, random_scene
from support.scene_writers import ply, ply_columns
from support.shared import SHARED, needs_shared


def test_converting_a_file_in_place_changes_only_the_given_settings(command, splats):
    labelled = replace(splats, attributes={"label": np.arange(60, dtype="u2")}, comments=["CC BY 4.0"])
    labelled.save("a.ply")
    command("convert a.ply a.ply --up z --antialiased")
    again = sv.load("a.ply")
    assert (again.up, again.antialiased, again.comments) == ((0, 0, 1), True, ("CC BY 4.0",))
    assert again.attributes["label"].tolist() == list(range(60))
    assert_same(again, sv.load("scene.ply"))


def test_inputs_are_merged_upright_into_the_format_of_the_name(command, splats, monkeypatch):
    monkeypatch.setattr(messages, "PROGRESS_DELAY", 0)
    replace(splats[:5], up="z", color_space="linear").save("z.ply")
    err = command("convert scene.ply z.ply a.GLB").err
    for line in "turned z.ply", "converted the colours of z.ply", "writing a.GLB", "wrote 65 splats":
        assert line in err
    assert json.loads(command("info a.GLB --json").out)["format"] == "GLB"
    merged = sv.load("a.GLB")
    assert (merged.up, merged.color_space) == ((0, -1, 0), "srgb")
    np.testing.assert_allclose(merged.means, np.r_[splats.means, splats.means[:5, [0, 2, 1]] * [1, -1, 1]])
    assert (merged.colors[60:] > splats.colors[:5]).all()


def test_inputs_whose_kernels_differ_need_a_flag(command, splats):
    replace(splats, kernel="ray").save("ray.ply")
    assert "differ in kernel" in command("convert scene.ply ray.ply a.ply", status=2).err
    command("convert scene.ply ray.ply a.ply --kernel ray")


@pytest.mark.parametrize("name", ["a.ksplat", "a.usdz", "a", "a.json"])
def test_python_and_the_command_refuse_the_same_names(command, splats, name):
    with pytest.raises(ValueError, match="must end in one of") as refusal:
        splats.save(name)
    assert str(refusal.value) in command(f"convert scene.ply {name}", status=2).err
    assert not Path(name).exists()


def test_python_and_the_command_write_levels_under_the_same_name(command, splats):
    command("convert scene.ply a/lod-meta.json")
    splats.save("b/lod-meta.json")
    assert sv.load_levels("a").counts == sv.load_levels("b").counts
    assert "lose its finer levels" in command("convert a a/lod-meta.json --level 1", status=2).err


def test_lossy_lets_an_input_be_replaced_by_less(command, splats):
    Path("a.ply").write_bytes(data := ply(ply_columns(splats) | {"filter_3D": np.full(60, 0.01)}))
    assert "--lossy" in command("convert a.ply a.ply", status=1).err
    assert Path("a.ply").read_bytes() == data
    command("convert a.ply a.ply --lossy")
    assert b"filter_3D" not in Path("a.ply").read_bytes()


def test_splats_are_chosen_in_the_inputs_coordinates_and_then_moved(command):
    scene = replace(random_scene(200, 2), origin=(583000, 4507000, 30), attributes={"row": np.arange(200)})
    scene.save("a.ply")
    flags = "--translate -583000,0,5 --rotate 90,0,90 --scale 2 --sh-degree 1 --min-opacity 0.3"
    err = command(f"convert a.ply b.ply {flags} --crop 583002,4506000,0,582999,4508000,31").err
    x, _, z = scene.means.T
    inside = (x >= -1) & (x <= 2) & (z <= 1)
    rows = np.flatnonzero(inside & (scene.opacities >= 0.3))
    result = sv.load("b.ply")
    assert (result.attributes["row"].tolist(), result.sh_degree, result.up) == (rows.tolist(), 1, scene.up)
    expected = 2 * (scene.means[rows] + np.array(scene.origin))[:, [2, 0, 1]] + [-583000, 0, 5]
    np.testing.assert_allclose(result.means + np.array(result.origin), expected, rtol=0, atol=1e-5)
    assert [line for line in err.splitlines() if line.startswith("splatview")] == [
        f"splatview: --crop removed {200 - inside.sum()} of 200 splats",
        f"splatview: --min-opacity removed {inside.sum() - len(rows)} of {inside.sum()} splats",
        "splatview: --sh-degree lowered the degree from 2 to 1",
        "splatview: scaled by 2, then rotated by 90,0,90 degrees, then moved by -583000,0,5",
        f"splatview: wrote {len(rows)} splats to b.ply",
    ]


def test_floaters_are_removed_and_colours_tinted(command, splats):
    stray = replace(splats[0], means=[[90, 0, 0]])
    sv.Splats.concatenate([splats, stray]).save("a.ply")
    assert (
        "--remove-floaters removed 1 of 61"
        in command("convert a.ply b.ply --remove-floaters --tint 2,1,0").err
    )
    np.testing.assert_allclose(sv.load("b.ply").colors, splats.colors * [2, 1, 0], atol=1e-6)


def test_count_keeps_what_the_cameras_see(command, splats):
    sv.Splats.concatenate([splats, replace(splats, means=splats.means + np.array([5, 0, 0]))]).save("a.ply")
    sv.save_cameras([sv.Camera.look_at((0, 0, -3), (0, 0, 0), width=48, height=48)], "cameras.json")
    near_counts = []
    for flags in "", "--cameras cameras.json":
        assert "--count reduced 120 splats to" in command(f"convert a.ply b.ply --count 60 {flags}").err
        reduced = sv.load("b.ply")
        assert len(reduced) == 60
        near_counts.append(np.count_nonzero(reduced.means[:, 0] < 2.5))
    assert near_counts[1] > near_counts[0] + 10


def test_cameras_need_a_count_and_must_see_the_scene(command):
    sv.save_cameras([sv.Camera.look_at((0, 0, -3), (0, 0, -9), width=48, height=48)], "away.json")
    assert "needs it" in command("convert scene.ply a.ply --cameras away.json", status=2).err
    assert "see almost none" in command("convert scene.ply a.ply --cameras away.json --count 9", status=1).err


def test_time_keeps_the_splats_that_show_at_that_moment(command, splats):
    motion = Motion(np.arange(60) // 30, np.full(60, 0.1), np.ones((60, 1, 3)))
    replace(splats, motion=motion).save("a.ply")
    assert "with --time" in command("convert a.ply b.ply --count 9", status=2).err
    command("convert a.ply b.ply --time 0.1")
    moment = sv.load("b.ply")
    assert moment.motion is None
    np.testing.assert_allclose(moment.means, splats.means[:30] + 0.1, atol=1e-6)


def test_an_edit_that_would_leave_nothing_writes_nothing(command):
    before = Path("scene.ply").read_bytes()
    assert "remove all 60 splats" in command("convert scene.ply scene.ply --crop 5,5,5,6,6,6", status=1).err
    assert Path("scene.ply").read_bytes() == before


@pytest.mark.parametrize(
    "flag", ["--crop 1,2,3", "--min-opacity 5", "--sh-degree 5", "--scale 0", "--scale -1", "--rotate 90"]
)
def test_a_bad_value_is_a_usage_error_that_names_its_flag(command, flag):
    assert f"argument {flag.split()[0]}:" in command(f"convert scene.ply a.ply {flag}", status=2).err


@needs_shared
def test_two_cones_whose_ups_differ_both_stand_up(command):
    command("convert", SHARED / "faults/cone-left.ply", SHARED / "faults/cone-right.glb", "both.ply")
    both, count = sv.load("both.ply"), len(sv.load(SHARED / "faults/cone-left.ply"))
    for cone in both[:count], both[count:]:
        heights, is_tip = cone.means @ both.up, cone.colors[:, 0] > cone.colors[:, 1:].max(axis=1) + 0.3
        assert heights[is_tip].min() > np.median(heights)
    assert both.means[:count, 0].max() < both.means[count:, 0].min()  # They are still side by side.
