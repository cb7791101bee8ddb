"""The settings panel, worked with the mouse."""

import sys

import numpy as np
import pytest
from imgui_bundle import imgui

from support.viewer.driving import alike, blobs

SIZE = (520, 640)
OTHERS = "button", "collapsing_header", "drag_float", "drag_float3", "slider_int", "selectable"


@pytest.fixture
def places(monkeypatch):
    """Where each widget and text was last drawn, by its label: a point near its left edge."""
    places = {}

    def watch(name):
        widget = getattr(imgui, name)

        def watched(label, *args, **kwargs):
            result = widget(label, *args, **kwargs)
            corner = imgui.get_item_rect_min()
            places[label] = corner.x + 8, corner.y + 8
            return result

        monkeypatch.setattr(imgui, name, watched)

    for name in "checkbox", "radio_button", "drag_float_range2", "color_edit3", "text", *OTHERS:
        watch(name)
    return places


@pytest.fixture
def user(renderer, new_user, places):
    renderer.add(blobs())
    user = new_user(size=SIZE)
    user.press("m")
    settle(user)
    return user


def settle(user):
    for _ in range(12):
        frames = user.viewer.frames_drawn
        user.viewer.poll()
        if user.viewer.frames_drawn == frames:
            return
    pytest.fail("the viewer never comes to rest")


def click(user, place, times=1):
    """All within one frame, as on a slow device."""
    x, y = place
    for kind in ("pointer_down", "pointer_up") * times:
        buttons = (1,) if kind == "pointer_down" else ()
        user.canvas.submit_event(
            {"event_type": kind, "x": x, "y": y, "button": 1, "buttons": buttons, "modifiers": ()}
        )
    settle(user)


def test_the_panel_comes_and_goes_with_its_key(user):
    assert not alike(user.picture(), user.expected(), least=25)
    user.press("m")
    assert alike(user.picture(), user.expected())


def test_its_choices_reach_the_renderer(user, places):
    renderer = user.viewer.renderer
    for setting, value in ("max_sh_degree", 1), ("depth_bits", 24), ("method", "tiles"), ("method", "quads"):
        click(user, places[f"{value}##{setting}"])
        assert getattr(renderer, setting) == value
    for bits in 16, "auto":
        click(user, places[f"{bits}##depth_bits"])
        assert (renderer.depth_bits, renderer.refines_order) == (16, bits == "auto")
    click(user, places["##visible"])
    assert not renderer.instances[0].visible
    assert user.viewer.title.startswith("0 splats")


def test_it_lists_the_stage_times(user, places):
    click(user, places["Timing"])
    stats = user.viewer.renderer.stats()
    assert stats.stage_ms
    assert {"60 splats", *(stage.capitalize() for stage in stats.stage_ms)} <= set(places)


def test_its_figures_catch_up_once_the_view_rests(user, places):
    click(user, places["Timing"])
    user.viewer.renderer.instances[0].update(blobs(7, scale=0.5))
    user.viewer.request_draw()
    user.wait_for(lambda: "7 splats" in places)
    settle(user)


def test_dragging_a_side_of_the_crop_box_cuts_the_scene_and_leaves_the_camera(user, places):
    instance, camera, whole = user.viewer.renderer.instances[0], user.viewer.camera, user.expected()
    click(user, places["Crop box"])
    before = np.array(instance.crop)
    assert alike(user.expected(), whole)
    x, y = places["##x"]
    user.drag((x, y), (x + 150, y))
    settle(user)
    moved = np.array(instance.crop) - before
    assert moved[0, 0] > 0.5 and np.count_nonzero(abs(moved) > 1e-6) == 1
    assert not alike(user.expected(), whole, least=30)
    assert user.viewer.camera == camera


def test_numbers_move_turn_and_scale_the_selected_object_and_each_drag_is_undone_whole(user, places):
    instance = user.viewer.renderer.add(blobs(7, centre=(3, 0, 0)))
    user.viewer.request_draw()
    settle(user)
    click(user, places["Object 2, 7 splats###name"])
    transforms = [instance.transform]
    for field in "##position", "##rotation", "##size":
        x, y = places[field]
        for kind, step in ("pointer_down", 0), ("pointer_move", 30), ("pointer_move", 60), ("pointer_up", 60):
            user.send(kind, x=x + step, y=y, button=1, buttons=() if kind == "pointer_up" else (1,))
            settle(user)
        transforms.append(instance.transform)
    _, moved, turned, scaled = transforms
    assert moved[0, 3] > 0.2 and np.count_nonzero(abs(moved - np.eye(4)) > 1e-9) == 1
    assert turned[0] == pytest.approx(moved[0]) and turned[2, 1] == pytest.approx(0.5, abs=0.05)
    assert scaled[0, 0] > 1.2 and scaled[:3, :3] == pytest.approx(scaled[0, 0] * turned[:3, :3])
    for transform in transforms[2::-1]:
        click(user, places["Undo"])
        assert (instance.transform == transform).all()


def test_its_buttons_make_a_path_and_its_slider_scrubs_a_sequence(user, places):
    for number in range(1, 6):
        blobs(number).save(f"{number}.ply")
    user.viewer.files.open(".")
    settle(user)
    x, y = places["##frame"]
    user.send("pointer_down", x=x + 90, y=y, button=1, buttons=(1,))
    user.wait_for(lambda: len(user.viewer.renderer.instances[1].splats) == 3)
    user.send("pointer_up", x=x + 90, y=y, button=1, buttons=())
    for label in "Add keyframe", "Add keyframe", "Save path":
        click(user, places[label])
    assert user.viewer.message.startswith("Saved splatview-001.json")


def test_on_a_narrow_canvas_it_starts_folded(renderer, new_user, places):
    user = new_user(size=(380, 700))
    user.press("m")
    settle(user)
    assert "Reset" not in places
    click(user, places["Menu (M hides)"])
    assert "Reset" in places


def test_a_typed_value_goes_to_the_panel_and_not_to_the_keys(user, places):
    click(user, places["##background"], times=2)
    camera = user.viewer.camera
    user.press("w")
    for digit in "255":
        user.send("char", data=digit)
    user.press("Enter")
    settle(user)
    assert user.viewer.background == pytest.approx((1, 0, 0))
    assert list(user.picture()[0, 0]) == [255, 0, 0]
    assert user.viewer.camera == camera


def test_a_drag_that_begins_on_the_scene_may_cross_the_panel(user, places):
    camera, frames = user.viewer.camera, user.viewer.frames_drawn
    user.send("pointer_move", x=20, y=20, button=0, buttons=())
    assert user.viewer.frames_drawn == frames
    user.drag((20, 20), places["##visible"])
    settle(user)
    assert user.viewer.camera != camera
    assert user.viewer.renderer.instances[0].visible


def test_pointing_at_the_panel_does_not_draw_the_splats_again(user, places, monkeypatch):
    before, calls = user.picture(), []
    monkeypatch.setattr(user.viewer.renderer, "encode", lambda *args, **_: calls.append(args))
    x, y = places["Crop box"]
    user.send("pointer_move", x=x, y=y, button=0, buttons=())
    user.viewer.refresh()
    after = user.picture()
    assert not calls and (after != before).any()
    assert np.array_equal(after[:, :200], before[:, :200])


def test_without_the_extra_its_key_says_what_to_install(new_user, monkeypatch):
    monkeypatch.setitem(sys.modules, "imgui_bundle", None)
    user = new_user()
    user.press("m")
    assert "pip install '.[ui]'" in user.viewer.message
