"""Levels in the commands."""

import json
from argparse import ArgumentTypeError

import numpy as np
import pytest
from PIL import Image

import splatview as sv
from splatview.cli import info, main, values

from support.levels.roads import camera_at, road


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_convert_builds_levels_of_all_its_inputs(capsys):
    road(100).save("a.ply")
    road(200).save("b.splat")
    assert main(["convert", "a.ply", "b.splat", "new/lod-meta.json", "--kernel", "disc"]) == 0
    levels = sv.load_levels("new")
    assert levels.counts == (300, 150, 75, 37) and levels.kernel == "disc"
    assert "300 splats in 4 levels" in capsys.readouterr().err


@pytest.mark.parametrize("streamed", [True, False], ids=["streamed", "built from a plain file"])
def test_render_keeps_to_a_budget(saved, renderer, streamed, capsys):
    road().save("road.ply")
    sv.save_cameras([camera_at(0)], "view.json")
    words = ["render", str(saved) if streamed else "road.ply", "--cameras", "view.json", "-o"]
    assert main([*words, "few.png", "--budget", "900"]) == main([*words, "all.png"]) == 0
    assert "warning" not in capsys.readouterr().err
    renderer.add(sv.load_levels(saved) if streamed else sv.Levels.build(sv.load("road.ply")))
    renderer.budget, renderer.depth_bits = 900, 32
    expected = renderer.capture(camera_at(0)).rgb
    assert np.array_equal(Image.open("few.png"), expected)
    assert not np.array_equal(Image.open("all.png"), expected)


def test_a_budget_is_read_as_people_type_it():
    assert {
        values.count(text) for text in ("1100000", "1,100,000", "1_100_000", "1.1e6", "1.1M", " 1100k")
    } == {1_100_000}
    for text in "0", "1,5M", "2.5", "nan", "1e99", "many", "":
        with pytest.raises(ArgumentTypeError):
            values.count(text)


def test_info_tells_a_large_scene_by_its_tree(folder, levels, monkeypatch, capsys):
    monkeypatch.setattr(info, "MAX_SPLATS_READ", 1000)
    for image in folder.glob("*/*.webp"):
        image.unlink()
    assert main(["info", str(folder), "--json"]) == 0
    facts = json.loads(capsys.readouterr().out)
    assert (facts["count"], tuple(facts["levels"])) == (len(levels), levels.counts)
    np.testing.assert_allclose(facts["bounds"]["max"], levels.bounds[:, 1].max(axis=0))
