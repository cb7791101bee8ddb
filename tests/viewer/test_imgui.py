"""The interface as Dear ImGui draws it, worked with the mouse and the keyboard."""

import itertools

import numpy as np
import pytest

import splatview as sv

from support.viewer.driving import alike, blobs

CLOCK = itertools.count(0, 5)  # Seconds for the clicks, which come at a slow person's pace.


@pytest.fixture
def user(renderer, new_user):
    renderer.add(blobs())
    user = new_user(size=(640, 440))
    user.press("m")
    settle(user)
    return user


def settle(user):
    for _ in range(30):
        frames = user.viewer.frames_drawn
        user.viewer.poll()
        if user.viewer.frames_drawn == frames:
            return
    pytest.fail("the viewer never comes to rest")


def places(user):
    return user.viewer._imgui.drawer.places


def submit(user, kind, **fields):
    """Queue an event without drawing, as on a slow device."""
    user.canvas.submit_event({"event_type": kind, "modifiers": (), **fields})


def submit_clicks(user, id, count=1):
    (x, y), time = places(user)[id].centre, next(CLOCK)
    for _ in range(count):
        submit(user, "pointer_down", x=x, y=y, button=1, buttons=(1,), time_stamp=time)
        submit(user, "pointer_up", x=x, y=y, button=1, buttons=(), time_stamp=time)


def click(user, id, count=1):
    submit_clicks(user, id, count)
    settle(user)


def type_keys(user, *keys, modifiers=()):
    for key in keys:
        submit(user, "key_down", key=key, modifiers=modifiers)
        if len(key) == 1 and not modifiers:
            submit(user, "char", data=key)
        submit(user, "key_up", key=key, modifiers=modifiers)
        settle(user)


def test_the_panel_comes_and_goes_with_its_key(user):
    assert user.viewer.size == (300, 396)
    type_keys(user, "m")
    assert alike(user.picture(), user.expected())


def test_buttons_checkboxes_and_dropdowns_take_clicks(user):
    for id in (
        "key.4",
        "crop",
        "object.0.visible",
        "section.objects",
        "section.view",
        "show",
        "show.3",
        "gizmo.+X",
    ):
        click(user, id)
    viewer, instance = user.viewer, user.viewer.renderer.instances[0]
    assert (viewer.tools.name, viewer.show, instance.visible) == ("crop", "normals", False)
    assert instance.crop is not None and viewer.camera.view[2, :3] == pytest.approx([-1, 0, 0])


@pytest.mark.parametrize("clicks", [1, 2])
def test_a_number_opens_for_typing_every_time_and_its_digits_are_no_shortcuts(user, clicks):
    for digits in "12", "3":
        submit_clicks(user, "position.0", clicks)
        submit(user, "key_down", key="5")  # This comes before the frame that opens the field.
        settle(user)
        type_keys(user, *digits, "Enter")
        assert user.viewer.renderer.instances[0].transform[0, 3] == pytest.approx(float(digits))
        assert user.viewer.tools.name is None
    type_keys(user, "5")
    assert user.viewer.tools.name == "measure"


def test_tab_and_select_all_work_in_a_number(user):
    click(user, "position.0")
    type_keys(user, "7", "7")
    type_keys(user, "a", modifiers=("Control",))
    type_keys(user, "1", "Tab", "2", "Enter")
    assert user.viewer.renderer.instances[0].transform[:3, 3] == pytest.approx([1, 2, 0])


def test_a_drag_of_a_number_or_a_slider_changes_it_and_leaves_the_camera(user):
    slider, camera = user.viewer.gui.add_slider("Rate", 0, 1), user.viewer.camera
    settle(user)
    for id in "size.0", "gui.0":
        x, y = places(user)[id].centre
        for kind, step in ("pointer_down", 0), ("pointer_move", 30), ("pointer_move", 90), ("pointer_up", 90):
            user.send(kind, x=x + step, y=y, button=1, buttons=() if kind == "pointer_up" else (1,))
            settle(user)
    assert user.viewer.renderer.instances[0].transform[0, 0] > 1.2 and len(user.viewer.edits) == 1
    assert slider.value == 1 and user.viewer.camera == camera


@pytest.mark.parametrize("has_panel", [True, False])
def test_the_save_dialog_takes_a_name_each_time_and_gives_the_keys_back(user, has_panel):
    user.viewer.show_panel = has_panel
    type_keys(user, "o", "Escape")
    assert user.viewer.save_form is None
    type_keys(user, "o", *"x1", "Enter")
    user.wait_for(lambda: user.viewer.message == "Saved x1.ply")
    type_keys(user, "h")
    assert user.viewer.show_help and len(sv.load("x1.ply")) == 60
    click(user, "help")
    assert not user.viewer.show_help


def test_on_a_narrow_canvas_the_sidebar_starts_folded(user):
    user.canvas.set_logical_size(400, 300)
    settle(user)
    assert "crop" not in places(user)
    click(user, "sidebar")
    assert "crop" in places(user)


def test_a_drag_that_begins_on_the_scene_may_cross_the_panel(user):
    camera, frames = user.viewer.camera, user.viewer.frames_drawn
    user.send("pointer_move", x=60, y=60, button=0, buttons=())
    assert user.viewer.frames_drawn == frames
    user.drag((60, 60), places(user)["object.0.visible"].centre)
    settle(user)
    assert user.viewer.camera != camera and user.viewer.renderer.instances[0].visible


def test_pointing_at_the_panel_does_not_draw_the_splats_again(user, monkeypatch):
    before, calls = user.picture().copy(), []
    monkeypatch.setattr(sv.Renderer, "encode", lambda *args, **_: calls.append(args))
    x, y = places(user)["key.o"].centre
    user.send("pointer_move", x=x, y=y, button=0, buttons=())
    user.viewer.refresh()
    after = user.picture()
    assert not calls and (after != before).any()
    assert np.array_equal(after[:, :300], before[:, :300])
