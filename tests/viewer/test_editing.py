"""Moving, turning, scaling, cropping, hiding, measuring and levelling."""

from dataclasses import replace

import numpy as np
import pytest

import splatview as sv
from splatview.camera.rotations import rotation_about
from splatview.viewer.editing.handles import HANDLE_LENGTH
from splatview.viewer.editing.objects import SceneObject

from support.viewer.driving import alike, ball, blobs

CONTROL, SHIFT = {"modifiers": ("Control",)}, {"modifiers": ("Shift",)}


@pytest.fixture(params=[(0, 0, 0), (583_000.3, 5_000_000.7, 30)], ids=["near", "far"])
def pair(request, renderer, new_user):
    """A user, and two objects side by side. The second has a ball at its centre."""
    right = sv.Splats.concatenate([blobs(30, scale=0.5, centre=(1.5, 0, 0)), ball((1.5, 0, -0.6))])
    objects = [renderer.add(replace(s, origin=request.param)) for s in (ball((-1.5, 0, 0)), right)]
    return new_user(), *objects


def to_world(instance, points):
    return SceneObject(instance).to_world(points)


def crop_box(instance):
    return SceneObject(instance).crop_box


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
    assert (right.transform == np.eye(4)).all() and user.viewer.show == "colour"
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


@pytest.fixture
def wide_user(renderer, new_user):
    """A user who sees one object from an angle, with room for its handles."""
    renderer.add(blobs(scale=0.3))
    user = new_user(size=(320, 240))
    user.viewer.camera = sv.Camera.look_at((3, -2.5, -4), (0, 0, 0), width=320, height=240)
    return user


def handle_length(user, centre):
    camera = user.viewer.camera
    return HANDLE_LENGTH * camera.project(centre)[2] / camera.K[0, 0]


@pytest.mark.parametrize("axis", np.eye(3), ids=list("xyz"))
def test_an_arrow_moves_the_object_along_its_axis_alone(wide_user, axis):
    instance = wide_user.viewer.renderer.instances[0]
    centre = SceneObject(instance).centre
    tip = centre + 0.9 * handle_length(wide_user, centre) * axis
    wide_user.press("1")
    wide_user.drag(pixel(wide_user, tip), pixel(wide_user, tip + 0.5 * axis))
    assert instance.transform[:3, 3] == pytest.approx(0.5 * axis, abs=1e-6)


@pytest.mark.parametrize("axis", np.eye(3), ids=list("xyz"))
def test_a_ring_turns_the_object_about_its_axis_as_far_as_the_pointer_goes(wide_user, axis):
    instance = wide_user.viewer.renderer.instances[0]
    centre, turn = SceneObject(instance).centre, rotation_about(axis, 0.7)
    spoke = handle_length(wide_user, centre) * (1 - axis) / 2**0.5
    wide_user.press("2")
    wide_user.drag(pixel(wide_user, centre + spoke), pixel(wide_user, centre + turn @ spoke))
    assert instance.transform[:3, :3] == pytest.approx(turn, abs=1e-6)
    assert SceneObject(instance).centre == pytest.approx(centre)


def test_a_refused_change_changes_nothing_and_is_no_step(user):
    instance = user.viewer.renderer.instances[0]
    with pytest.raises(ValueError, match="crop"):
        user.viewer.edits.change(instance, visible=False, crop="everything")
    assert instance.visible and len(user.viewer.edits) == 0


def test_three_clicks_level_a_tilted_floor_with_its_cameras_and_the_crop_box_follows(renderer, new_user):
    x, z = np.mgrid[-1:1:21j, -1:1:21j].reshape(2, -1)
    count, tilt = len(x), np.eye(4)
    colors = np.column_stack([(x + 1) / 2, (z + 1) / 2, np.ones(count)])
    shape = [[1, 0, 0, 0]] * count, [[0.05, 0.002, 0.05]] * count, np.ones(count)
    tilt[:3, :3] = rotation_about(np.array([1.0, 0, 2]), 0.4)
    floor = sv.Splats.from_colors(np.column_stack([x, 0 * x, z]), *shape, colors).transformed(tilt)
    instance, user = renderer.add(floor), new_user(size=(240, 180))
    view = sv.Camera.look_at((0, -3, -2), (0, 0, 0), width=240, height=180)
    user.viewer.set_home(views=[view], up="-y")
    before = renderer.capture(view).rgb

    user.press("0")
    for index in 44, 60, 388:
        user.click(pixel(user, floor.means[index]))
    assert "Levelled the scene by 2" in user.viewer.message
    assert np.ptp(user.viewer.edited_scene().means[:, 1]) < 0.05
    assert np.ptp(crop_box(instance)[:, 1]) < 0.06
    assert alike(renderer.capture(user.viewer.navigation.views[0]).rgb, before, min_psnr=40)
    user.press("z", **CONTROL)
    assert instance.splats is floor and user.viewer.navigation.views == (view,)
    renderer.remove(instance)
    assert not user.viewer.edits.redo() and user.viewer.navigation.views == (view,)


def test_levelling_refuses_points_in_one_line(renderer, new_user):
    renderer.add(sv.Splats.concatenate([ball((x, 0, 0)) for x in (-1, 0, 1)]))
    user = new_user()
    user.press("0")
    for x in -1, 0, 1:
        user.click(pixel(user, (x, 0, 0)))
    assert "one line" in user.viewer.message and len(user.viewer.edits) == 0
