"""`splatview info`, and the flags that say how a scene is read."""

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import splatview as sv
from splatview.cli import messages, selfcheck
from splatview.splats import Motion

from support.scene_writers import ply, ply_columns, spz


def test_info_describes_a_file(command, splats):
    means = np.clip(splats.means * 100, [-1, -2, -3], [4, 5, 6.5])
    replace(splats, means=means, sh=np.zeros((60, 9, 3)), antialiased=True, blur=0.1, up=(0, 0, 1)).save(
        "a.ply"
    )
    assert json.loads(command("info a.ply --json").out) == {
        "file": "a.ply",
        "format": "PLY",
        "count": 60,
        "sh_degree": 2,
        "bounds": {"min": [-1, -2, -3], "max": [4, 5, 6.5]},
        "origin": [0, 0, 0],
        "kernel": "ellipse",
        "antialiased": True,
        "blur": 0.1,
        "up": [0, 0, 1],
        "color_space": "srgb",
        "time": None,
        "attributes": {},
        "elements": {},
        "comments": [],
    }
    rows = [" ".join(row.split()) for row in command("info a.ply").out.splitlines()]
    assert {"splats 60", "SH degree 2", "bounds -1,-2,-3 to 4,5,6.5", "antialiased yes", "up 0,0,1"} < set(
        rows
    )


def test_info_gives_the_place_of_a_far_scene(command, splats):
    replace(splats, means=np.sign(splats.means) / 4, origin=(583000, 4507000, 30)).save("a.ply")
    rows = {" ".join(row.split()) for row in command("info a.ply").out.splitlines()}
    assert {
        "bounds 582999.75,4506999.75,29.75 to 583000.25,4507000.25,30.25",
        "origin 583000,4507000,30",
    } < rows


def rows_of(text):
    return [" ".join(row.split()) for row in text.splitlines()]


def test_info_lists_attributes_comments_and_time(command, splats):
    attributes = {"label": np.zeros(60, "u1"), "clip": np.ones((60, 12), "f4")}
    motion = Motion(np.zeros(60), np.ones(60), np.ones((60, 1, 3)), span=(0, 2.5))
    replace(splats, attributes=attributes, comments=["CC BY \x1b[2J"], motion=motion).save("a.ply")
    assert rows_of(command("info a.ply").out)[-4:] == [
        "time 0 to 2.5",
        "attribute label: uint8",
        "attribute clip: float32 x 12",
        r"comment CC BY \x1b[2J",
    ]
    facts = json.loads(command("info a.ply --json").out)
    assert facts["attributes"]["clip"] == {"dtype": "float32", "shape": [60, 12]}
    np.testing.assert_allclose(facts["bounds"]["min"], splats.means.min(axis=0) + 1.25, atol=1e-6)


def test_info_describes_a_folder_of_frames_by_its_first(command, splats):
    Path("frames").mkdir()
    for number in 9, 10, 11:
        splats[:number].save(f"frames/f{number}.ply")
    assert {"sequence 3 frames, from f9.ply to f11.ply", "splats 9"} < set(
        rows_of(command("info frames").out)
    )


def test_activated_opacities_are_read_as_they_are_unless_a_flag_says_otherwise(command, splats):
    Path("a.ply").write_bytes(ply(ply_columns(splats) | {"opacity": splats.opacities}))
    (flag,) = re.findall(r"--[a-z-]+", command("convert a.ply b.ply").err)
    np.testing.assert_allclose(sv.load("b.ply").opacities, splats.opacities, atol=1e-6)
    assert "warning" not in command("convert a.ply b.ply", flag).err
    np.testing.assert_allclose(sv.load("b.ply").opacities, 1 / (1 + np.exp(-splats.opacities)), atol=1e-6)


def test_an_spz_with_no_declared_up_gets_a_note_unless_up_is_given(command, splats):
    Path("a.spz").write_bytes(spz(splats, 3))
    assert "--up y" not in command("convert a.spz a.ply --up y").err
    assert "splatview: a.spz does not say which way is up" in command("convert a.spz a.ply").err


def test_a_scene_with_no_splats_is_described_and_drawn(command, splats):
    splats[:0].save("none.ply")
    assert json.loads(command("info none.ply --json").out)["bounds"] is None
    assert "wrote a.png" in command("render none.ply -o a.png --size 8x8").err


def test_a_loaders_warning_is_one_line_on_stderr(command):
    data = Path("scene.ply").read_bytes()
    start = data.index(b"end_header\n") + 11
    Path("nan.ply").write_bytes(data[:start] + np.float32("nan").tobytes() + data[start + 4 :])
    result = command("info nan.ply --json")
    assert json.loads(result.out)["count"] == 59
    (line,) = [line for line in result.err.splitlines() if line.startswith("splatview")]
    assert line.startswith("splatview: warning: nan.ply: ")


def test_a_slow_load_shows_progress(command, monkeypatch):
    monkeypatch.setattr(messages, "PROGRESS_DELAY", 0)
    assert "loading scene.ply" in command("info scene.ply").err


def test_info_lists_the_adapters(command):
    out = command("info").out
    assert all(adapter.name in out for adapter in sv.adapters())
    report = json.loads(command("info --json").out)
    assert report["adapters"][report["chosen"]]["kind"] == "cpu"


def test_the_check_passes_here(command):
    checks = json.loads(command("info --check --json").out)["checks"]
    assert [check["passed"] for check in checks] == [True] * 5


def test_the_check_catches_an_unstable_sort_and_a_wrong_picture(command, monkeypatch):
    def unstable(keys, values, device):
        order = np.lexsort((-values.astype(int), keys))
        return keys[order], values[order]

    add = sv.Renderer.add
    monkeypatch.setattr(selfcheck, "sort_arrays", unstable)
    monkeypatch.setattr(sv.Renderer, "add", lambda self, splats: add(self, replace(splats, blur=0.1)))
    result = command("info --check", status=1)
    assert result.out.count("FAILED") == 5
    assert "bug report" in result.err


@pytest.mark.parametrize("line", ["info", "convert a.ply", "render -o a.png --size 8x8"])
def test_the_level_reaches_the_loader(command, monkeypatch, splats, line):
    levels = []
    monkeypatch.setattr(sv, "load", lambda path, level, **_: levels.append(level) or splats)
    name, _, rest = line.partition(" ")
    command(f"{name} scene.ply {rest} --level 2")
    assert levels == [2]
