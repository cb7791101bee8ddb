"""Moving, turning, scaling, cropping, hiding, measuring and saving."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import splatview as sv
from splatview.io.scenes.formats import WRITTEN
from splatview.viewer.edits import crop_box, to_world

from support.viewer.driving import alike, blobs

CONTROL, SHIFT = {"modifiers": ("Control",)}, {"modifiers": ("Shift",)}


def ball(centre, **settings):
    return sv.Splats.from_colors([centre], [[1, 0, 0, 0]], [[0.2] * 3], [1], [[1, 1, 1]], **settings)


@pytest.fixture(params=[(0, 0, 0), (583_000.3, 5_000_000.7, 30)], ids=["near", "far"])
def pair(request, renderer, new_user):
    """A user, and two objects side by side. The second has a ball at its centre."""
    right = sv.Splats.concatenate([blobs(30, scale=0.5, centre=(1.5, 0, 0)), ball((1.5, 0, -0.6))])
    objects = [renderer.add(replace(s, origin=request.param)) for s in (ball((-1.5, 0, 0)), right)]
    return new_user(), *objects


def place(instance, index=-1):
    return to_world(instance, instance.splats.means[index])


def pixel(user, point):
    return user.viewer.camera.project(point)[:2]


def test_a_drag_moves_the_object_under_it_and_is_one_step_to_undo(pair):
    user, left, right = pair
    camera, start = user.viewer.camera, pixel(user, place(right))
    user.press("1")
    user.send("pointer_down", x=start[0], y=start[1], button=1, buttons=(1,))
    for step in 10, 20:
        user.send("pointer_move", x=start[0] - step, y=start[1] + step, button=0, buttons=(1,))
    user.send("pointer_up", x=start[0] - 20, y=start[1] + 20, button=1, buttons=())
    assert pixel(user, place(right)) == pytest.approx(start + np.array([-20, 20]), abs=1.5)
    assert user.viewer.camera == camera and (left.transform == np.eye(4)).all()
    moved = right.transform
    user.press("z", **CONTROL)
    assert (right.transform == np.eye(4)).all() and not user.viewer.show_depth
    user.press("z", **CONTROL)
    assert "nothing to undo" in user.viewer.message
    user.press("Z", modifiers=("Control", "Shift"))
    assert (right.transform == moved).all()
    user.drag((3, 3), (30, 3))
    assert user.viewer.camera != camera and (right.transform == moved).all()


def test_turning_and_scaling_keep_the_objects_centre(pair):
    user, _, right = pair
    middle = crop_box(right).mean(axis=0)
    centre = to_world(right, middle)
    for key, drag in ("2", (30, 4)), ("3", (30, 0)):
        user.press(key)
        start = pixel(user, place(right))
        user.drag(start, start + drag)
    assert to_world(right, middle) == pytest.approx(centre, abs=1e-6)
    # A quarter turn about up, in which the near side followed the drag, and a growth.
    assert right.transform[:3, :3] == pytest.approx(np.e**0.5 * np.array([[0, 0, -1], [0, 1, 0], [1, 0, 0]]))


def test_a_face_of_the_crop_box_follows_its_dot(pair):
    user, _, right = pair
    user.canvas.set_logical_size(400, 300)
    user.press("4")
    user.drag(*[pixel(user, place(right))] * 2)
    assert user.viewer.edits.selected is right and right.crop is None
    box = crop_box(right)
    face = np.array([box[1, 0], *box.mean(axis=0)[1:]])
    start, end = (pixel(user, to_world(right, point)) for point in (face, face - [0.6, 0, 0]))
    assert tuple(user.picture()[int(start[1]), int(start[0])]) == (255, 204, 110)
    user.drag(start, end)
    assert np.array(right.crop) - box == pytest.approx(np.array([[0, 0, 0], [-0.6, 0, 0]]), abs=0.02)


def test_hiding_framing_what_is_left_and_showing_all(pair):
    user, left, right = pair
    axes = user.viewer.camera.view[:3, :3]
    user.press("x")
    user.press("v")
    x, y, _ = user.viewer.camera.project(to_world(right, right.splats.means)).T
    assert not left.visible and user.viewer.camera.view[:3, :3] == pytest.approx(axes)
    assert x.min() > 0 and x.max() < 160 and y.min() > 0 and y.max() < 120 and np.ptp(y) > 50
    user.press("X", **SHIFT)
    assert left.visible
    user.press("z", **CONTROL)
    assert not left.visible


def test_the_distance_between_two_clicks_follows_the_objects(renderer, new_user):
    renderer.add(ball((-1.5, 0, 0)))
    right = renderer.add(ball((1.5, 0, 0)))
    user = new_user(size=(400, 200))
    user.press("5")
    for x in -1.5, 1.5:
        user.drag(*[pixel(user, (x, 0, 0))] * 2)
    assert float(user.viewer.tools.status.removeprefix("Distance: ")) == pytest.approx(3, abs=0.03)
    assert user.picture()[95:105, 200].max() == 255 and not user.expected()[95:105, 200].any()
    right.transform = np.diag([3, 1, 1, 1])
    assert user.viewer.tools.distance == pytest.approx(6, abs=0.06)
    renderer.remove(right)
    assert user.viewer.tools.distance is None


def test_undo_passes_over_objects_that_are_gone(pair):
    user, left, right = pair
    for instance in left, right:
        user.viewer.edits.change(instance, visible=False)
    user.viewer.renderer.remove(right)
    assert user.viewer.edits.undo() and left.visible and not user.viewer.edits.undo()


@pytest.mark.parametrize("suffix", WRITTEN)
def test_the_saved_scene_gives_the_same_picture_and_replaces_no_file(
    renderer, new_user, first_picture, suffix
):
    turn = np.array([[0, 0, 1.5, 1], [0, 1.5, 0, 0], [-1.5, 0, 0, 0], [0, 0, 0, 1]])
    renderer.add(blobs(seed=1), turn).crop = (-1, -1, -1), (1, 0.2, 1)
    renderer.add(blobs(20, seed=2, centre=(-2, 0, 0)))
    renderer.add(blobs(seed=3)).visible = False
    user = new_user()
    Path(f"splatview-001{suffix}").write_text("precious")
    user.viewer.save_format = suffix
    user.press("o")
    user.wait_for(lambda: user.viewer.message == f"Saved splatview-002{suffix}")
    assert Path(f"splatview-001{suffix}").read_text() == "precious"
    saved, expected = sv.load(f"splatview-002{suffix}"), user.expected()
    for instance in renderer.instances:
        instance.visible = False
    if suffix == ".glb":  # whose up is +Y
        saved = saved.transformed(np.diag([-1, -1, 1, 1]))
    assert alike(first_picture(saved, 0, 0, user.viewer.camera), expected, 50 if suffix == ".ply" else 33)


def test_a_far_scene_is_saved_in_its_place_with_the_views_up(pair):
    user, left, right = pair
    user.press("u")
    scene = user.viewer.edited_scene()
    assert scene.up == (0, 0, 1)
    assert scene.means[[0, -1]] + np.array(scene.origin) == pytest.approx(
        np.array([place(left), place(right)]), abs=1e-5
    )


@pytest.mark.parametrize(
    ("scenes", "words"), [([], "nothing to save"), ([{}, {"blur": 0.1}], "differ in blur")]
)
def test_what_cannot_be_saved_is_a_message_and_leaves_no_file(renderer, new_user, scenes, words):
    for settings in scenes:
        renderer.add(replace(blobs(), **settings))
    user = new_user()
    user.press("o")
    user.wait_for(lambda: words in user.viewer.message)
    assert not list(Path().iterdir())
