"""Streamed scenes in the viewer."""

import shutil

import pytest
from rendercanvas.offscreen import OffscreenRenderCanvas

import splatview as sv
from splatview.cli import main, view
from splatview.io.scenes import streamed_sog_writer
from splatview.viewer import scene_files
from splatview.viewer.editing import baking

from support.levels.roads import camera_at, road
from support.viewer.driving import alike


@pytest.fixture(scope="module")
def levels():
    return sv.Levels.build(road())


@pytest.fixture(scope="module")
def folder(levels, tmp_path_factory):
    """The levels on disk, with several chunks for each of the finer ones."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(streamed_sog_writer, "CHUNK_SIZE", 1100)
        levels.save(folder := tmp_path_factory.mktemp("levels"))
    return folder


@pytest.fixture
def user(new_user, monkeypatch):
    monkeypatch.setattr(scene_files, "BUDGETS", {})
    monkeypatch.setattr(scene_files, "DEFAULT_BUDGET", 900)
    return new_user(size=(56, 40))


def wait_until_at_rest(user):
    """Return all the notices that were shown on the way."""
    texts = []

    def draws_nothing():
        frames = user.viewer.frames_drawn
        texts.extend(user.texts())
        return user.viewer.poll() and user.viewer.frames_drawn == frames

    while not draws_nothing():
        pass
    return texts


def test_the_viewer_streams_says_so_and_comes_to_rest(user, renderer, folder):
    user.viewer.files.open(folder)
    user.viewer.camera = camera_at(0)
    assert any(text.startswith("Loading") for text in wait_until_at_rest(user))
    assert "900 of 4,000" in user.viewer.title and not renderer.loading
    assert alike(user.picture(), user.expected())


def test_the_budget_follows_the_files_unless_the_user_has_set_one(user, renderer, folder):
    road(2000).save("plain.ply")
    for paths, budget in (["plain.ply", folder], 2900), (["plain.ply"], None):
        user.viewer.files.open(*paths)
        assert renderer.budget == budget
    renderer.budget = 500
    user.viewer.files.open(folder)
    assert renderer.budget == 500


def test_the_viewer_outlives_a_missing_chunk_and_says_so(user, folder):
    shutil.rmtree(shutil.copytree(folder, "road") + "/0_0")
    with pytest.warns(UserWarning, match="0_0") as caught:
        user.viewer.files.open("road")
        user.viewer.camera = camera_at(0)
        wait_until_at_rest(user)
    assert len(caught) == 1 and user.picture()[-1, 28].any()
    assert any("another level" in text and "0_0" in text for text in user.texts())


def test_the_viewer_saves_a_crop_of_the_finest_level(user, renderer, levels, monkeypatch):
    monkeypatch.setattr(baking, "MAX_BAKED_SPLATS", 2000)
    instance = renderer.add(levels)
    with pytest.raises(sv.SplatviewError, match="Crop it first"):
        user.viewer.edited_scene()
    instance.crop = [[-9, -9, 0], [9, 9, 5]]
    assert len(user.viewer.edited_scene()) == (levels.level(0).means[:, 2] <= 5).sum()


@pytest.mark.parametrize(
    ("flags", "kind", "budget"),
    [([], sv.Levels, 900), (["--budget", "1.5k"], sv.Levels, 1500), (["--level", "1"], sv.Splats, None)],
)
def test_the_command_streams_levels_unless_one_is_asked_for(user, folder, monkeypatch, flags, kind, budget):
    seen = []

    def run(viewer):
        splats = viewer.renderer.instances[0].splats
        seen.append((type(splats), splats.blur, viewer.renderer.budget, viewer.files.loads_as_stored))

    monkeypatch.setattr(view, "new_canvas", lambda _: OffscreenRenderCanvas(size=(320, 240)))
    monkeypatch.setattr(sv.Viewer, "run", run)
    assert main([str(folder), "--blur", "0.5", *flags]) == 0
    assert seen == [(kind, 0.5, budget, False)]
