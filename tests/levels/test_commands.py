"""Levels in the commands and the viewer."""

import json
import shutil
from argparse import ArgumentTypeError

import numpy as np
import pytest
from PIL import Image
from rendercanvas.offscreen import OffscreenRenderCanvas

import splatview as sv
from splatview.cli import info, main, values, view
from splatview.viewer import edits, scene_files

from support.levels.roads import camera_at, road
from support.viewer.driving import User, alike


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(scene_files, "BUDGETS", {})
    monkeypatch.setattr(scene_files, "OTHER_BUDGET", 900)


@pytest.fixture
def user(renderer):
    user = User(renderer, size=(56, 40))
    yield user
    user.viewer.close()


def test_convert_builds_levels_of_all_its_inputs(capsys):
    road(100).save("a.ply")
    road(200).save("b.splat")
    assert main(["convert", "a.ply", "b.splat", "new/lod-meta.json", "--kernel", "disc"]) == 0
    levels = sv.load_levels("new")
    assert levels.counts == (300, 150, 75, 37) and levels.kernel == "disc"
    assert "300 splats in 4 levels" in capsys.readouterr().err


def test_the_viewer_streams_says_so_and_comes_to_rest(user, renderer, saved):
    viewer, rows = user.viewer, []
    viewer.files.open(saved)
    viewer.camera = camera_at(0)
    user.wait_for(
        lambda: rows.extend(viewer._rows()) or (viewer.title.count("900 of 4,000") and not viewer._stale)
    )
    assert any(text.startswith("Loading") for _, text in rows) and not renderer.loading
    assert alike(user.picture(), user.expected())
    road(2000).save("plain.ply")
    for paths, budget in (["plain.ply", saved], 2900), (["plain.ply"], None):
        viewer.files.open(*paths)
        assert renderer.budget == budget
    renderer.budget = 500
    viewer.files.open(saved)
    assert renderer.budget == 500


def test_the_viewer_outlives_a_missing_chunk(user, renderer, folder):
    shutil.rmtree(folder / "0_0")
    with pytest.warns(UserWarning, match="0_0") as caught:
        user.viewer.files.open(folder)
        user.viewer.camera = camera_at(0)
        user.wait_for(lambda: not user.viewer._stale)
    assert len(caught) == 1 and user.picture()[-1, 28].any()


def test_the_viewer_saves_a_crop_of_the_finest_level(user, renderer, levels, monkeypatch):
    monkeypatch.setattr(edits, "MOST_BAKED", 2000)
    instance = renderer.add(levels)
    with pytest.raises(sv.SplatviewError, match="Crop it first"):
        user.viewer.edited_scene()
    instance.crop = [[-9, -9, 0], [9, 9, 5]]
    assert len(user.viewer.edited_scene()) == (levels.level(0).means[:, 2] <= 5).sum()


@pytest.mark.parametrize(
    ("flags", "kind", "budget"),
    [([], sv.Levels, 900), (["--budget", "1.5k"], sv.Levels, 1500), (["--level", "1"], sv.Splats, None)],
)
def test_what_the_viewer_opens(saved, monkeypatch, flags, kind, budget):
    seen = []
    monkeypatch.setattr(view, "new_canvas", lambda _: OffscreenRenderCanvas(size=(320, 240)))

    def run(viewer):
        viewer.canvas.draw()
        splats = viewer.renderer.instances[0].splats
        seen.append((type(splats), splats.blur, viewer.renderer.budget, viewer.message))

    monkeypatch.setattr(sv.Viewer, "run", run)
    assert main([str(saved), "--blur", "0.5", *flags]) == 0
    assert seen == [(kind, 0.5, budget, "")]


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
    monkeypatch.setattr(info, "MOST_READ", 1000)
    for image in folder.glob("*/*.webp"):
        image.unlink()
    assert main(["info", str(folder), "--json"]) == 0
    facts = json.loads(capsys.readouterr().out)
    assert (facts["count"], tuple(facts["levels"])) == (len(levels), levels.counts)
    np.testing.assert_allclose(facts["bounds"]["max"], levels.bounds[:, 1].max(axis=0))
