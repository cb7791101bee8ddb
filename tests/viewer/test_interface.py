"""What the interface's widgets do, whoever draws them, and the controls that a program adds."""

import json

import numpy as np
import pytest
from PIL import Image

import splatview as sv
from splatview.paths import orbit
from splatview.viewer.theme import ICONS
from splatview.viewer.widgets import InvalidInputError

from support.viewer.driving import alike, blobs


@pytest.fixture
def user(renderer, new_user):
    renderer.add(blobs())
    user = new_user(size=(360, 240))
    user.press("m")
    return user


def test_the_description_is_json_with_unique_ids_and_known_icons(user):
    for _ in range(2):
        user.press("k")
    for widget in user.widgets():
        if widget.kind == "section" and not widget["open"]:
            user.use(widget.id)
    widgets = user.widgets()
    ids = [widget.id for widget in widgets if widget.action]
    assert all(ids) and len(set(ids)) == len(ids)
    assert {widget["icon"] for widget in widgets} - {None} <= set(ICONS)
    json.dumps([widget.as_json() for widget in widgets], allow_nan=False)


def test_the_scene_is_centred_in_the_part_of_the_canvas_that_is_free(renderer, new_user):
    renderer.add(blobs())
    user = new_user(size=(660, 200))
    user.viewer.show_panel, user.viewer.show_grid = True, False
    x, y, width, height = user.viewer.picture_area
    assert (x, y, width, height) == (44, 44, 320, 156)
    expected = renderer.capture(sv.Camera.framing(blobs(), width=width, height=height)).rgb
    assert alike(user.picture()[y:, x : x + 210], expected[:, :210])  # The gizmo covers the rest.


def test_the_renderers_settings_and_timings_are_under_advanced(user):
    renderer = user.viewer.renderer
    assert "method.tiles" not in [widget.id for widget in user.widgets()]
    user.use("section.advanced")
    assert user.widget(f"depth_bits.{renderer.depth_bits}")["active"]
    for setting, value in ("max_sh_degree", 1), ("depth_bits", 32), ("method", "quads"):
        user.use(f"{setting}.{value}")
        assert getattr(renderer, setting) == value

    def timings():
        return dict(next(widget["rows"] for widget in user.widgets() if widget.kind == "table"))

    renderer.instances[0].update(blobs(7, scale=0.5))
    user.viewer.request_draw()
    user.wait_for(lambda: timings()["In view"] == "7 splats")
    assert {stage.capitalize() for stage in renderer.stats().stage_ms} < set(timings())


def test_numbers_move_turn_and_scale_the_selected_object_and_each_drag_is_undone_whole(user):
    instance = user.viewer.renderer.add(blobs(7, centre=(3, 0, 0)))
    user.use("object.1")
    transforms = [instance.transform]
    for id, values in ("position", (1, 2)), ("rotation", (10, 30)), ("size", (3, 2)):
        for value in values:
            user.use(id, [0, value], gesture=1)
        assert user.widget(id)["value"][0] == pytest.approx(values[-1])
        transforms.append(instance.transform)
    _, moved, turned, scaled = transforms
    assert moved[:3, 3] == pytest.approx([2, 0, 0])
    assert turned[2, 1] == pytest.approx(0.5) and scaled[:3, :3] == pytest.approx(2 * turned[:3, :3])
    assert user.widget("position")["value"] == pytest.approx([2, 0, 0])
    for transform in transforms[2::-1]:
        user.use("key.control+z")
        assert (instance.transform == transform).all()


def test_the_crop_box_comes_back_as_the_user_left_it(user):
    instance = user.viewer.renderer.instances[0]
    user.use("crop", True)
    user.use("crop.X", [0, 0.25])
    box = np.array(instance.crop)
    user.use("crop", False)
    assert instance.crop is None
    user.use("crop", True)
    assert box[0, 0] == 0.25 and np.array_equal(instance.crop, box)


@pytest.mark.parametrize(
    ("id", "value"),
    [("size", [0, float("nan")]), ("size", [1, 2]), ("size", 2), ("show", 9), ("background", [1, 1])],
)
def test_input_that_a_widget_cannot_hold_changes_nothing(user, id, value):
    user.use("section.view")
    before = user.widget(id)["value"]
    with pytest.raises(InvalidInputError):
        user.use(id, value)
    assert user.widget(id)["value"] == before


@pytest.mark.parametrize("index", range(6))
def test_the_gizmo_looks_along_an_axis_and_a_second_click_looks_back(user, index):
    user.drag((100, 150), (130, 160))
    side, rig = np.concatenate([np.eye(3), -np.eye(3)])[index], user.viewer.navigation.rig
    for sign in 1, -1:
        user.use("gizmo", index)
        camera = user.viewer.camera
        assert camera.position == pytest.approx(rig.target + sign * rig.distance * side, abs=1e-5)
        assert np.abs(camera.view[0, :3]).max() == pytest.approx(1)


def test_the_grid_lies_behind_the_splats_and_stays_out_of_screenshots(user):
    def picture():
        x, y, width, height = user.viewer.picture_area
        return user.picture()[y : y + height, x : x + width][100:].astype(int)  # This is below the gizmo.

    user.viewer.camera = sv.Camera.look_at((0, -3, -3), (0, -0.5, 0))
    with_grid, frame = picture(), user.viewer.renderer.capture(user.viewer.camera)
    differs = np.abs(with_grid - frame.rgb[100:]).max(axis=2) > 3
    is_solid = frame.alpha[100:] >= 0.99 * frame.alpha.max()
    assert differs.sum() > 300 and is_solid.any() and not differs[is_solid].any()
    user.viewer.screenshot()
    assert alike(np.asarray(Image.open("splatview-001.png")), frame.rgb)
    user.press("g")
    assert alike(picture().astype(np.uint8), frame.rgb[100:])


def test_a_click_on_a_frustum_looks_through_that_camera(user):
    views = orbit(sv.Camera.look_at((0, -1, -3), (0, 0, 0)), (0, 0, 0), "-y", 5)
    user.viewer.set_home(sv.Camera.look_at((0, -9, -6), (0, 0, 0)), views=views)
    x, y = user.pixel_of(views[3].position).astype(int)
    assert user.picture()[y - 2 : y + 3, x - 2 : x + 3, 2].max() > 150
    user.click((x, y))
    assert user.viewer.camera.position == pytest.approx(views[3].position)


def test_the_timeline_scrubs_a_sequence(user):
    for number in range(1, 6):
        blobs(number).save(f"{number}.ply")
    user.viewer.files.open(".")
    user.use("player.frame", 2)
    user.wait_for(lambda: "Frame 3 of 5" in user.texts())
    assert len(user.viewer.renderer.instances[1].splats) == 3


def test_a_programs_controls_hold_the_users_input_and_call_back(renderer, new_user):
    user, events = new_user(), []
    gui = user.viewer.gui
    controls = [
        gui.add_slider("Steps", 0, 10, 2, 4),
        gui.add_slider("Rate", min=0, max=1, step=0.1),
        gui.add_checkbox("Train", True),
        gui.add_dropdown("Shape", ["knot", "ring"]),
        gui.add_text("Name", "a"),
        gui.add_button("Go"),
    ]
    for control in controls:
        control.on_update(lambda event: events.append((event.target.label, event.target.value)))
    for number, value in enumerate([7.2, 0.31, False, 1, "<b>", None]):
        user.use(f"gui.{number}", value)
    assert events == [
        ("Steps", 8),
        ("Rate", 0.3),
        ("Train", False),
        ("Shape", "ring"),
        ("Name", "<b>"),
        ("Go", 1),
    ]
    assert type(controls[0].value) is int


def test_a_program_sets_disables_hides_and_removes_its_controls(user):
    slider = user.viewer.gui.add_slider("Rate", 0, 1)
    slider.value, slider.disabled = 0.5, True
    user.viewer.interface.use("gui.0", 1, None)
    assert user.widget("gui.0")["value"] == 0.5
    with pytest.raises(ValueError, match="from 0 to 1"):
        slider.value = 2
    with pytest.raises(AttributeError):
        slider.vaule = 1
    slider.visible = False
    assert "section.controls" not in [widget.id for widget in user.widgets()]
    slider.visible = True
    slider.remove()
    assert "gui.0" not in [widget.id for widget in user.widgets()]


def test_a_callback_redraws_the_scene_and_one_that_fails_becomes_a_message(user, caplog):
    instance = user.viewer.renderer.instances[0]
    user.viewer.gui.add_button("Hide").on_click(lambda _: setattr(instance, "visible", False))
    user.viewer.gui.add_button("Fail").on_click(lambda _: 1 / 0)
    user.use("gui.0")
    assert user.viewer.title.startswith("0 splats")
    user.use("gui.1")
    assert user.viewer.message.startswith("Fail: ZeroDivisionError") and "Traceback" in caplog.text
