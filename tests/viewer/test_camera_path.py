"""Keyframes, the preview and the saved flight."""

import numpy as np
import pytest
from PIL import Image

import splatview as sv
from splatview.cli import main

from support.viewer.driving import alike, blobs

SHIFT = {"modifiers": ("Shift",)}


@pytest.fixture
def keys(user):
    """Three keyframes, a tenth of a second apart."""
    cameras = []
    for end in (80, 60), (130, 80), (110, 20):
        user.drag((80, 60), end)
        user.press("k")
        cameras.append(user.viewer.camera)
    user.viewer.camera_path.seconds = 0.1
    return cameras


def test_keyframes_are_visited_replaced_inserted_and_deleted(user, keys):
    path = user.viewer.camera_path
    user.press("[")
    assert (user.viewer.camera, user.viewer.message) == (keys[1], "Keyframe 2 of 3")
    user.press("w")
    user.press("K", **SHIFT)
    replaced = user.viewer.camera
    user.press("w")
    user.press("k")
    assert path.keyframes == [keys[0], replaced, user.viewer.camera, keys[2]]
    user.press("Delete")
    assert path.keyframes == [keys[0], replaced, keys[2]]
    for _ in range(4):
        user.press("Delete")
    assert path.keyframes == []
    user.press("l")
    assert "two keyframes" in user.viewer.message


def test_a_deleted_keyframe_comes_back_with_undo(user, keys):
    user.press("[")
    user.press("Backspace")
    user.press("z", modifiers=("Control",))
    assert (user.viewer.camera_path.keyframes, user.viewer.camera_path.index) == (keys, 1)


def test_the_timeline_marks_the_keyframes_and_seeks_along_the_flight(user, keys):
    user.viewer.show_panel = True
    assert user.widget("path.time")["ticks"] == pytest.approx([0, 0.1, 0.2])
    user.use("path.time", 0.1)
    assert user.viewer.camera.view == pytest.approx(keys[1].view)
    assert (user.widget("path.time")["value"], user.viewer.camera_path.index) == (pytest.approx(0.1), 1)


def test_the_preview_flies_to_the_end_unless_the_view_is_moved(user, keys):
    path = user.viewer.camera_path
    user.press("r")
    user.press("l")
    user.wait_for(lambda: not path.previewing)
    assert user.viewer.camera.view == pytest.approx(keys[2].view)
    path.seconds = 20
    user.press("l")
    assert path.previewing and user.viewer.camera.view == pytest.approx(keys[0].view, abs=0.5)
    user.drag((80, 60), (90, 60))
    assert not path.previewing


def test_the_path_is_drawn_over_the_scene_but_not_in_a_screenshot(user, keys):
    user.canvas.set_logical_size(320, 240)
    user.send("wheel", dx=0, dy=900, x=80, y=60, buttons=())
    user.viewer.say("")
    assert (user.picture() == (102, 191, 255)).all(axis=2).sum() > 20
    assert alike(np.asarray(Image.open(user.viewer.screenshot())), user.expected())


def test_render_films_the_saved_path_and_the_viewer_takes_it_up_again(user, keys, new_user):
    blobs().save("scene.ply")
    user.press("L", **SHIFT)
    user.use("save.submit")
    assert main(["render", "scene.ply", "--cameras", "splatview-001.json", "-o", "film/"]) == 0
    frames = sorted(user.viewer.screenshot().parent.glob("film/*.png"))
    assert len(frames) == 7
    for frame, key in zip(frames[::3], keys, strict=True):
        assert alike(np.asarray(Image.open(frame)), user.viewer.renderer.capture(key).rgb)
    cameras, later = sv.load_cameras("splatview-001.json"), new_user().viewer
    assert max(abs(camera.view[0, 1]) for camera in cameras) < 1e-6
    later.set_home(views=cameras)
    assert later.camera_path.seconds == pytest.approx(0.1)
    assert np.allclose([key.view for key in later.camera_path.keyframes], [key.view for key in keys])
