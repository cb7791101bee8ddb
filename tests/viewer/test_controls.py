"""The mouse and keys, on a viewer that draws offscreen."""

import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

import splatview as sv
from splatview.cli import main
from splatview.viewer import navigation
from splatview.viewer.commands import HELP
from splatview.viewer.text import typeset

from support.shared import ROOT
from support.viewer.driving import alike, blobs


def test_the_first_view_is_the_framing_of_the_scene(user):
    framing = sv.Camera.framing(blobs(), width=160, height=120)
    assert user.picture().any()
    assert alike(user.picture(), user.viewer.renderer.capture(framing).rgb)


def test_a_dense_display_gets_every_pixel(renderer, new_user):
    renderer.add(blobs())
    user = new_user(pixel_ratio=2)
    assert alike(user.picture(), renderer.capture(sv.Camera.framing(blobs(), width=320, height=240)).rgb)


def test_a_scene_that_arrives_later_is_framed_where_its_transform_puts_it(renderer, new_user):
    user = new_user()
    user.drag((10, 10), (10, 10))
    transform = np.diag([50.0, 50, 50, 1])
    transform[0, 3] = 900
    renderer.add(blobs(), transform)
    expected = sv.Camera.framing(blobs(scale=50, centre=(900, 0, 0)))
    assert user.viewer.camera.position == pytest.approx(expected.position, abs=0.01)


@pytest.mark.parametrize("scale", [1e-3, 1e4])
def test_the_same_gestures_give_the_same_picture_at_any_scale(renderer, new_user, scale):
    pictures = []
    for size in 1, scale:
        instance = renderer.add(blobs(scale=size))
        user = new_user()
        user.drag((80, 60), (110, 70))
        user.drag((80, 60), (70, 65), button=2)
        user.send("wheel", dx=0, dy=-200, x=80, y=60, buttons=())
        user.press("a")
        pictures.append(user.picture())
        renderer.remove(instance)
    assert pictures[0].any()
    assert alike(*pictures, min_psnr=40)


@pytest.mark.parametrize("gesture", [{"button": 2}, {"button": 3}, {"modifiers": ("Shift",)}])
def test_a_pan_carries_the_scene_with_the_pointer(renderer, new_user, gesture):
    renderer.add(blobs(1, centre=(5, 5, 5)))
    user = new_user(pixel_ratio=2)
    user.drag((80, 60), (100, 50), **gesture)
    assert user.viewer.camera.project(renderer.instances[0].splats.means[0])[:2] == pytest.approx([200, 100])


def test_double_click_centres_the_point_and_orbits_it(renderer, new_user):
    points = np.array([[-1.0, 0, 0], [1, 0.3, 0.5]])
    renderer.add(
        sv.Splats.from_colors(points, [[1, 0, 0, 0]] * 2, np.full((2, 3), 0.1), [1, 1], np.ones((2, 3)))
    )
    user = new_user(pixel_ratio=2)
    before = user.viewer.camera
    user.send("double_click", x=2, y=2, button=1, buttons=())
    assert user.viewer.camera == before
    x, y, _ = before.project(points[1]) / 2
    user.send("double_click", x=x, y=y, button=1, buttons=())
    assert user.viewer.camera.position == pytest.approx(before.position)
    user.drag((80, 60), (120, 80))
    assert user.viewer.camera.project(points[1])[:2] == pytest.approx([160, 120], abs=1.5)


@pytest.mark.parametrize(
    ("key", "axis", "sign"), [("w", 2, 1), ("S", 2, -1), ("d", 0, 1), ("a", 0, -1), ("e", 1, -1), ("q", 1, 1)]
)
def test_a_flight_key_moves_the_camera_its_way(user, key, axis, sign):
    before = user.viewer.camera
    user.press(key)
    step = (before.view @ [*user.viewer.camera.position, 1])[:3]
    assert sign * step[axis] > 0.9 * np.linalg.norm(step) > 0


@pytest.mark.parametrize("ending", [("key_up", "W"), ("key_down", "Alt"), ("pointer_leave", "")])
def test_flight_goes_on_until_the_key_is_let_go_or_the_focus_may_be_lost(user, ending):
    user.send("key_down", key="w")
    flying = user.viewer.camera
    user.viewer.poll()
    assert user.viewer.camera != flying
    user.send(ending[0], key=ending[1])
    landed, frames = user.viewer.camera, user.viewer.frames_drawn
    user.viewer.poll()
    assert (user.viewer.camera, user.viewer.frames_drawn) == (landed, frames)


def test_in_fly_mode_a_drag_turns_the_camera_on_the_spot(user):
    before = user.viewer.camera
    user.press("f")
    user.drag((80, 60), (110, 60))
    assert user.viewer.camera != before
    assert user.viewer.camera.position == pytest.approx(before.position)
    user.press("f")
    user.drag((80, 60), (110, 60))
    assert user.viewer.camera.position != pytest.approx(before.position)


@pytest.mark.parametrize(("pause", "focuses"), [(0.45, True), (0.7, False)])
def test_two_clicks_make_a_double_click_where_the_canvas_reports_none(user, pause, focuses):
    before = user.viewer.camera
    for moment in 10, 10 + pause:
        user.drag((95, 50), (95, 50), time_stamp=moment)
    assert (user.viewer.camera != before) == focuses


def test_reset_goes_home_unless_it_is_part_of_a_shortcut(user):
    home = user.viewer.camera
    user.drag((80, 60), (120, 80))
    user.press("r", modifiers=("Control",))
    assert user.viewer.camera != home
    user.press("r")
    assert user.viewer.camera == home


def test_the_up_key_visits_all_six_axes_and_reset_keeps_the_choice(user):
    ups = []
    for _ in range(6):
        user.press("u")
        user.press("r")
        ups.append(tuple(np.round(-user.viewer.camera.view[1, :3]).astype(int)))
    assert ups == [(0, 0, 1), (0, 1, 0), (0, 0, -1), (1, 0, 0), (-1, 0, 0), (0, -1, 0)]


@pytest.mark.parametrize(("up", "hinted"), [((0, -1, 0), True), ((0, 0, 1), False)])
def test_where_nothing_says_which_way_is_up_a_hint_names_the_key(renderer, new_user, up, hinted):
    user = new_user()
    user.viewer.host.greets = True  # As in a window or a browser.
    renderer.add(replace(blobs(), up=up))
    user.viewer.request_draw()
    assert not alike(user.picture(), user.expected())
    assert ("U turns it" in user.viewer.hints.text) == hinted
    user.press("r")
    assert alike(user.picture(), user.expected())


def test_a_camera_that_is_set_is_kept_exactly_and_orbits_about_its_own_up(user):
    camera = sv.Camera.look_at((4, 4, 2), (0, 0, 0), up=(0, 0, 1), width=160, height=120)
    user.viewer.camera = camera
    assert user.viewer.camera == camera
    user.drag((80, 60), (120, 60))
    assert user.viewer.camera.position[2] == pytest.approx(2)
    assert user.viewer.camera.position[0] != pytest.approx(4)


def test_arrow_keys_step_round_a_datasets_views(user):
    eyes = [(5, 0, 1), (0, 5, 2), (-4, -3, 1)]
    views = [sv.Camera.look_at(eye, (0, 0, 0), up=(0, 0, 1), name=f"photo{eye[0]}") for eye in eyes]
    user.press("ArrowRight")
    assert "no dataset cameras" in user.viewer.message
    user.viewer.set_home(views=views)
    assert user.viewer.camera.position == pytest.approx(eyes[0])
    for key, index in ("ArrowRight", 1), ("ArrowLeft", 0), ("ArrowLeft", 2):
        user.press(key)
        assert user.viewer.camera.position == pytest.approx(eyes[index])
    assert user.viewer.message == "View 3 of 3  photo-4"
    user.drag((80, 60), (120, 60))
    assert user.viewer.camera.position[2] == pytest.approx(1, abs=0.05)


def test_the_depth_key_swaps_colour_for_depth_and_back(user):
    user.press("z")
    assert user.picture().any()
    assert not alike(user.picture(), user.expected(), min_psnr=25)
    user.press("z")
    assert alike(user.picture(), user.expected())


def test_the_output_key_goes_round_all_the_outputs(user):
    user.viewer.renderer.add(blobs(9, seed=5, centre=(1, 0, -1)))
    pictures = {}
    for _ in range(5):
        user.press("n")
        user.viewer.say("")
        pictures[user.viewer.show] = user.picture()
    assert list(pictures) == ["depth", "median", "normals", "ids", "colour"]
    assert len({picture.tobytes() for picture in pictures.values() if picture.any()}) == 5
    assert alike(pictures["colour"], user.expected())


def test_a_screenshot_is_the_bare_view_in_a_file_that_was_not_there(user):
    Path("splatview-001.png").write_text("precious")
    user.press("h")
    user.press("p")
    assert Path("splatview-001.png").read_text() == "precious"
    assert alike(np.asarray(Image.open("splatview-002.png")), user.expected())
    assert "splatview-002.png" in user.viewer.message


def test_a_screenshot_that_cannot_be_written_is_a_message(user, tmp_path, monkeypatch):
    (tmp_path / "gone").mkdir()
    monkeypatch.chdir(tmp_path / "gone")
    (tmp_path / "gone").rmdir()
    user.press("p")
    assert user.viewer.message == "splatview-001.png: No such file or directory"


@pytest.mark.parametrize("up", [(0, -1, 0), (0.4, -1, 0)])
def test_the_printed_camera_renders_the_same_picture(user, capsys, up):
    blobs().save("scene.ply")
    user.viewer.set_home(sv.Camera.look_at((-3, -1, 2), (0, 0, 0), up=up, fov=63), up=(0, -1, 0))
    user.drag((80, 60), (70, 65), button=2)
    user.press("c")
    flags = capsys.readouterr().out.split()
    assert main(["render", "scene.ply", "-o", "out.png", *flags]) == 0
    assert alike(np.asarray(Image.open("out.png")), user.expected(), min_psnr=50)


def test_the_printed_camera_keeps_its_near_plane_after_a_deep_zoom(user, capsys):
    blobs(scale=0.01).save("scene.ply")
    user.viewer.renderer.instances[0].update(sv.load("scene.ply"))
    user.viewer.background = "white"
    user.viewer.set_home(sv.Camera.look_at((0, 0, -1), (0, 0, 0), near=0.2), target=(0, 0, 0))
    user.send("wheel", dx=0, dy=-2900, x=80, y=60, buttons=())
    user.press("c")
    assert user.widget("command")["text"] == (options := capsys.readouterr().out.strip())
    assert main(["render", "scene.ply", "-o", "out.png", *options.split()]) == 0
    assert alike(np.asarray(Image.open("out.png")), user.expected(background=(1, 1, 1)), min_psnr=50)


def test_printing_a_lens_that_options_cannot_express_says_so(user):
    user.viewer.camera = sv.Camera(user.viewer.camera.view, [[100, 0, 60], [0, 100, 60], [0, 0, 1]], 160, 120)
    user.press("c")
    assert "lens" in user.viewer.message


@pytest.mark.parametrize("key", ["h", "?", "F1"])
def test_help_is_drawn_over_the_scene_until_escape(user, key):
    user.press(key)
    assert not alike(user.picture(), user.expected(), min_psnr=25)
    user.press("Escape")
    assert alike(user.picture(), user.expected())


def test_the_manual_lists_every_control(user):
    manual = (ROOT / "docs/viewer.md").read_text()
    user.press("h")
    rows = next(widget["rows"] for widget in user.widgets() if widget.kind == "table")
    assert [keys for keys, _ in rows if f"| {keys} |" not in manual] == []


@pytest.mark.parametrize("size", [(1, 1), (40, 2000), (2000, 12), (300, 200)])
def test_text_never_outgrows_its_room(size):
    for rows in HELP, [("", "a/very/long/path" * 40)]:
        width, height = typeset(rows, *size, 2).size
        assert 0 < width <= size[0] and 0 < height <= size[1]


def test_a_message_goes_away_by_itself(user):
    user.viewer.say("not for long", seconds=0.2)
    assert not alike(user.picture(), user.expected(), min_psnr=30)
    user.wait_for(lambda: not user.viewer.message)
    assert alike(user.picture(), user.expected())


@pytest.mark.parametrize("up", [(0, -1, 0), (0, 0, 1), (0.2, -1, 0.3)])
def test_the_up_keys_whole_cycle_ends_at_the_first_view(user, up):
    user.viewer.set_home(up=up)
    user.drag((80, 60), (120, 80))
    views = [user.viewer.camera.view]
    for _ in range(6):
        user.press("u")
        views.append(user.viewer.camera.view)
    assert [np.allclose(view, views[0]) for view in views[1:]] == [False] * 5 + [True]


def test_a_scene_far_from_zero_frames_orbits_and_picks_as_a_plain_one(renderer, new_user):
    results = []
    for origin in (0, 0, 0), (583_000.3, 5_000_000.7, 30):
        instance = renderer.add(replace(blobs(), origin=origin))
        instance.crop = (-1, -1, -1), (0.5, 1, 1)
        user = new_user()
        user.drag((80, 60), (110, 70))
        user.send("double_click", x=90, y=50, button=1, buttons=())
        user.drag((80, 60), (60, 50))
        results.append((user.viewer.camera.position - origin, user.picture()))
        renderer.remove(instance)
    assert results[0][0] == pytest.approx(results[1][0], abs=1e-4)
    assert results[0][1].any() and alike(results[0][1], results[1][1])


@pytest.mark.parametrize("between", [[], [(30, 60)], [(10, 110), (10, 110)]])
def test_the_scene_stays_under_two_fingers_however_their_moves_arrive(user, between):
    viewer = user.viewer
    point = viewer.camera.unproject(40, 50, viewer.camera.project(viewer.navigation.rig.target)[2])
    for xs in (20, 60), *between, (50, 130):
        touches = {str(n): {"x": x, "y": 50} for n, x in enumerate(xs)}
        user.send("pointer_move", x=0, y=0, button=1, buttons=(1,), ntouches=2, touches=touches)
    assert viewer.camera.project(point)[:2] == pytest.approx((90, 50), abs=0.1)


def test_without_imgui_the_help_is_plain_text_over_the_picture(user, monkeypatch):
    monkeypatch.setitem(sys.modules, "imgui_bundle", None)
    user.press("h")
    assert not alike(user.picture(), user.expected(), min_psnr=25)
    user.press("m")
    assert "pip install '.[ui]'" in user.viewer.message


@pytest.mark.parametrize("key", ["r", "v", "u", "ArrowRight"])
def test_a_jump_is_drawn_in_steps_round_the_target_while_the_camera_is_already_there(user, monkeypatch, key):
    viewer, clock = user.viewer, SimpleNamespace(monotonic=lambda: 0.0)
    monkeypatch.setattr(navigation, "time", clock)
    viewer.set_home(views=[sv.Camera.look_at((0, 0, z), (0, 0, 0)) for z in (-4, 4)], target=(0, 0, 0))
    user.drag((80, 60), (110, 70))
    viewer.navigation.eases, start = True, viewer.camera.position
    user.press(key)
    end, eyes = viewer.camera.position, []
    for fraction in 0, 0.5, 1:
        clock.monotonic = lambda fraction=fraction: fraction * navigation.EASING_SECONDS
        eyes.append(viewer.navigation.drawn_camera().position)
    assert np.allclose([eyes[0], eyes[2]], [start, end])
    assert not np.allclose(eyes[1], start) and not np.allclose(eyes[1], end)
    assert np.linalg.norm(eyes[1]) > 2.5


def test_a_drag_ends_an_eased_jump_at_once(user):
    user.drag((80, 60), (110, 70))
    user.viewer.navigation.eases = True
    user.press("r")
    user.drag((80, 60), (90, 60))
    assert alike(user.picture(), user.expected())
