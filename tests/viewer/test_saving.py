"""Saving the scene and the camera path: the dialog, the names, and what the files hold."""

import shlex
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import splatview as sv
from splatview.cli import main
from splatview.io.scenes.formats import WRITTEN

from support.viewer.driving import alike, blobs


def enter(user, id, value=None):
    """Use a widget with no frame drawn, since ImGui's own field would put its old text back."""
    user.viewer.interface.use(id, value, None)


def save_as(user, name, key="o", **fields):
    user.press(key, **fields)
    enter(user, "save.name", name)
    enter(user, "save.submit")


def files_here():
    return sorted(path.name for path in Path().iterdir())


@pytest.mark.parametrize("suffix", WRITTEN)
def test_the_saved_scene_gives_the_same_picture_and_replaces_no_file(
    renderer, new_user, first_picture, suffix
):
    turn = np.array([[0, 0, 1.5, 1], [0, 1.5, 0, 0], [-1.5, 0, 0, 0], [0, 0, 0, 1]])
    renderer.add(blobs(seed=1), turn).crop = (-1, -1, -1), (1, 0.2, 1)
    renderer.add(blobs(20, seed=2, centre=(-2, 0, 0))).tint = (1, 0.5, 0.2, 0.6)
    renderer.add(blobs(seed=3)).visible = False
    user = new_user()
    Path(f"splatview-001{suffix}").write_text("precious")
    user.viewer.save_format = suffix
    user.viewer.save_scene()
    user.wait_for(lambda: user.viewer.message.startswith(f"Saved splatview-002{suffix}"))
    assert Path(f"splatview-001{suffix}").read_text() == "precious"
    saved, expected = sv.load(f"splatview-002{suffix}"), user.expected()
    for instance in renderer.instances:
        instance.visible = False
    assert alike(first_picture(saved, 0, 0, user.viewer.camera), expected, 50 if suffix == ".ply" else 33)


def test_a_save_keeps_the_attributes_and_comments_of_the_splats_that_are_left(renderer, new_user):
    scene = replace(blobs(), attributes={"label": np.arange(60, dtype=np.int16)}, comments=("licence: CC0",))
    renderer.add(scene).crop = (0, -9, -9), (9, 9, 9)
    user = new_user()
    save_as(user, "half")
    user.wait_for(lambda: user.viewer.message == "Saved half.ply")
    saved = sv.load("half.ply")
    assert saved.comments == scene.comments and saved.attributes["label"].dtype == np.int16
    assert saved.attributes["label"].tolist() == np.flatnonzero(scene.means[:, 0] >= 0).tolist()


def test_a_far_scene_is_saved_in_its_place_with_the_views_up(renderer, new_user):
    origin = (583_000.3, 5_000_000.7, 30)
    renderer.add(replace(blobs(), origin=origin))
    user = new_user()
    user.press("u")
    scene = user.viewer.edited_scene()
    assert scene.up == (0, 0, 1)
    assert scene.means + np.array(scene.origin) == pytest.approx(blobs().means + np.array(origin), abs=1e-5)


@pytest.mark.parametrize(
    ("scenes", "words"), [([], "nothing to save"), ([{}, {"blur": 0.1}], "differ in blur")]
)
def test_what_cannot_be_saved_is_a_message_and_leaves_no_file(renderer, new_user, scenes, words):
    for settings in scenes:
        renderer.add(replace(blobs(), **settings))
    user = new_user()
    save_as(user, "scene")
    user.wait_for(lambda: words in user.viewer.message)
    assert files_here() == []


def test_a_file_is_replaced_only_after_the_user_was_asked_about_that_file(user):
    for name in "a.ply", "b.ply":
        Path(name).write_text("precious")
    save_as(user, "a")
    assert "a.ply already exists." in user.texts()
    enter(user, "save.submit")  # This is Enter, pressed again.
    enter(user, "save.name", "b")
    enter(user, "save.replace")
    assert user.viewer.save_form and Path("a.ply").read_text() == "precious"
    enter(user, "save.submit")
    enter(user, "save.replace")
    user.wait_for(lambda: user.viewer.message == "Saved b.ply")
    assert len(sv.load("b.ply")) == 60 and Path("a.ply").read_text() == "precious"


@pytest.mark.parametrize(
    "name", ["", " ", "../up", "sub/file", "..\\up", "C:x", ".hidden", "a\nb", "x" * 300]
)
def test_a_name_that_is_no_plain_file_name_is_refused_in_the_dialog(user, name):
    Path("sub").mkdir()
    save_as(user, name)
    assert user.viewer.save_form.problem in user.texts()
    assert files_here() == ["sub"]


@pytest.mark.filterwarnings("ignore:.*cannot hold attributes")
def test_a_typed_ending_chooses_the_format_and_the_message_names_what_it_lost(renderer, new_user):
    renderer.add(replace(blobs(), attributes={"label": np.arange(60, dtype=np.int16)}))
    user = new_user()
    save_as(user, " café 1.splat ")
    user.wait_for(lambda: user.viewer.message.startswith("Saved café 1.splat. "))
    assert "label" in user.viewer.message and files_here() == ["café 1.splat"]


def test_a_program_cannot_replace_a_file_without_saying_so(user):
    Path("a.ply").write_text("precious")
    user.viewer.save_scene("a.ply")
    user.wait_for(lambda: user.viewer.message == "a.ply: File exists")
    assert Path("a.ply").read_text() == "precious"


def test_with_no_way_to_draw_a_dialog_the_save_key_takes_a_new_name(user, monkeypatch):
    monkeypatch.setitem(sys.modules, "imgui_bundle", None)
    user.press("o")
    user.wait_for(lambda: user.viewer.message == "Saved splatview-001.ply")


@pytest.mark.parametrize("edit", ["none", "crop", "deleted splats", "two kernels"])
def test_the_suggested_command_films_what_the_preview_showed(renderer, new_user, edit):
    blobs().save("-my scene.ply")
    user = new_user(size=(64, 48))
    user.viewer.files.open("-my scene.ply")
    user.viewer.background, user.viewer.camera_path.seconds = (0.2, 0.4, 1), 0.1
    if edit == "crop":
        user.viewer.edits.change(renderer.instances[0], crop=((0, -9, -9), (9, 9, 9)))
    elif edit == "deleted splats":
        renderer.instances[0].selected = np.arange(60) < 30
        user.press("Delete")
    elif edit == "two kernels":
        renderer.add(replace(blobs(9, seed=4), kernel="disc"))
    for _ in range(2):
        user.drag((10, 10), (30, 15))
        user.press("k")
    save_as(user, "my flight", "L", modifiers=("Shift",))
    user.wait_for(lambda: user.viewer.command_line)
    words = shlex.split(user.viewer.command_line)
    assert words[-2:] == ["-o", "my flight.mp4"]
    assert ("my flight.ply" in files_here()) == (edit != "none")
    assert main([*words[1:-1], "film/"]) == 0
    last_frame = np.asarray(Image.open(sorted(Path("film").iterdir())[-1]))
    assert alike(last_frame, user.expected(background=user.viewer.background))
