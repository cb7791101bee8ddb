"""Selecting splats, cleaning them away, and changing their colours."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import splatview as sv
from splatview.edit import adjust_colors
from splatview.viewer.editing import masks

from support.viewer.driving import alike, ball, blobs

SHIFT, CONTROL = {"modifiers": ("Shift",)}, {"modifiers": ("Control",)}
COUNT = 400


@pytest.fixture
def instance(renderer):
    """Small splats with attributes, far from the origin and stretched by their transform."""
    cloud = blobs(COUNT)
    attributes = {"label": np.arange(COUNT) % 5, "feature": cloud.means * 2}
    scene = replace(cloud, scales=cloud.scales / 5, origin=(5e5, 4e6, 0), attributes=attributes)
    return renderer.add(scene, np.diag([1.3, 1, 1, 1]))


@pytest.fixture
def user(instance, new_user, monkeypatch):
    monkeypatch.setattr(masks, "BLOCK_ROWS", 150)
    return new_user()


@pytest.fixture
def panel_user(user):
    user.viewer.show_panel = True
    for section in "attribute", "color":
        user.use(f"section.{section}")
    return user


def world_points(user, instance):
    return user.viewer.objects.of(instance).to_world(instance.splats.means)


def selected(instance):
    return np.zeros(len(instance.splats), bool) if instance.selected is None else instance.selected


def stroke(user, points, **fields):
    for kind, (x, y) in [("pointer_down", points[0]), *(("pointer_move", point) for point in points[1:])]:
        user.send(kind, x=x, y=y, button=1, buttons=(1,), **fields)
    user.send("pointer_up", x=x, y=y, button=1, buttons=(), **fields)


def assert_selects(instance, distance_inside):
    """Check the selection against each splat's distance inside a shape's edge, in pixels."""
    is_clear = np.abs(distance_inside) > 1.5
    assert 20 < selected(instance).sum() < COUNT - 20
    assert np.array_equal(selected(instance)[is_clear], distance_inside[is_clear] > 0)


@pytest.mark.parametrize("projection", ["perspective", "orthographic", "fisheye"])
def test_a_rectangle_selects_the_centres_inside_it(user, instance, projection):
    centre = world_points(user, instance).mean(axis=0)
    lens = {"width": 160, "height": 120, "projection": projection}
    user.viewer.camera = camera = sv.Camera.look_at(centre + np.array([1, -1, -4]), centre, **lens)
    user.press("6")
    user.drag((100, 80), (60, 40))
    x, y, _ = camera.project(world_points(user, instance)).T
    assert_selects(instance, np.minimum.reduce([x - 60, 100 - x, y - 40, 80 - y]))
    assert user.viewer.camera == camera and not alike(user.picture(), user.expected(), min_psnr=30)


def test_a_lasso_selects_the_centres_inside_it(user, instance):
    user.press("7")
    stroke(user, [(50, 30), (120, 30), (50, 100)])
    x, y, _ = user.viewer.camera.project(world_points(user, instance)).T
    assert_selects(instance, np.minimum.reduce([x - 50, y - 30, (150 - x - y) / 2**0.5]))


def test_a_brush_selects_along_its_stroke(user, instance):
    user.press("8")
    user.viewer.tools.brush_radius = 12
    stroke(user, [(60, 60), (63, 60), (66, 60), (100, 60)])
    x, y, _ = user.viewer.camera.project(world_points(user, instance)).T
    assert_selects(instance, 12 - np.hypot(x - x.clip(60, 100), y - 60))


def test_a_sphere_selects_about_the_point_where_the_drag_began(user, instance):
    points, camera = world_points(user, instance), user.viewer.camera
    x, y, _ = camera.project(points[np.linalg.norm(points - points.mean(axis=0), axis=1).argmin()])
    centre = user.viewer.renderer.pick(camera, x, y).position
    radius = np.linalg.norm(camera.unproject(x + 25, y, camera.project(centre)[2]) - centre)
    user.press("9")
    user.drag((x, y), (x + 25, y))
    assert_selects(instance, 100 * (radius - np.linalg.norm(points - centre, axis=1)))


def test_splats_behind_the_camera_are_not_selected(user, instance):
    points = world_points(user, instance)
    centre = points.mean(axis=0)
    user.viewer.camera = sv.Camera.look_at(centre, centre + np.array([0, 0, 1]), fov=100)
    user.press("6")
    user.drag((0, 0), (160, 120))
    assert selected(instance).any() and (points[selected(instance), 2] > centre[2]).all()


def test_shift_adds_ctrl_subtracts_invert_swaps_and_undo_retraces_each_step(user, instance):
    user.press("6")
    steps = [selected(instance)]
    for left, right, fields in (0, 70, {}), (90, 160, SHIFT), (0, 50, CONTROL):
        user.drag((left, 0), (right, 120), **fields)
        steps.append(selected(instance))
    x = user.viewer.camera.project(world_points(user, instance))[:, 0]
    assert_selects(instance, np.maximum(np.minimum(x - 50, 70 - x), x - 90))
    user.press("i", **CONTROL)
    assert np.array_equal(selected(instance), ~steps[-1])
    for before in reversed(steps):
        user.press("z", **CONTROL)
        assert np.array_equal(selected(instance), before)


def test_with_a_selecting_tool_a_right_drag_orbits_and_a_pinch_selects_nothing(user, instance):
    camera = user.viewer.camera
    user.press("8")
    user.drag((80, 60), (110, 60), button=2)
    assert not np.allclose(user.viewer.camera.view[:3, :3], camera.view[:3, :3])
    user.send("pointer_down", x=80, y=60, button=1, buttons=(1,))
    user.send(
        "pointer_down",
        x=90,
        y=60,
        button=1,
        buttons=(1,),
        touches={name: {"x": 85, "y": 60} for name in "ab"},
    )
    user.send("pointer_up", x=80, y=60, button=1, buttons=())
    assert instance.selected is None


@pytest.mark.parametrize(("only_visible", "expected"), [(False, [1, 1, 1, 1]), (True, [1, 1, 0, 1])])
def test_only_visible_passes_over_what_lies_behind_but_takes_a_faint_splat(
    renderer, new_user, only_visible, expected
):
    wall = replace(ball((0, 0, 0)), scales=[[3, 3, 0.01]])
    faint = replace(ball((0.3, 0, -1)), opacities=[0.03])
    instance = renderer.add(sv.Splats.concatenate([ball((-0.3, 0, -1)), wall, ball((0, 0, 1)), faint]))
    user = new_user()
    user.viewer.camera = sv.Camera.look_at((0, 0, -4), (0, 0, 0))
    user.viewer.selection.only_visible = only_visible
    user.press("6")
    user.drag((0, 0), (160, 120))
    assert instance.selected.tolist() == expected


def test_deleted_splats_leave_the_picture_the_count_and_the_save_until_undone(user, instance, first_picture):
    gone, scene = np.arange(COUNT) < 150, user.viewer.edited_scene()
    instance.selected = gone
    user.press("Delete")
    user.press("X", **SHIFT)
    user.press("a", **CONTROL)
    assert user.viewer.title.startswith("250 splats") and np.array_equal(instance.selected, ~gone)
    assert np.array_equal(user.viewer.edited_scene().attributes["label"], scene.attributes["label"][~gone])
    picture = np.asarray(Image.open(user.viewer.screenshot()))
    instance.visible = False
    assert alike(picture, first_picture(scene[~gone], 0, 0, user.viewer.camera))
    instance.visible = True
    for _ in range(2):
        user.press("z", **CONTROL)
    assert user.viewer.title.startswith("400 splats") and instance.hidden is None


@pytest.mark.parametrize(("keep", "count"), [(True, 390), (False, 360)])
def test_hidden_splats_come_back_and_are_saved_unless_the_user_says_not(user, instance, keep, count):
    for key, rows in ("Delete", range(10)), ("x", range(10, 40)):
        instance.selected = np.isin(np.arange(COUNT), rows)
        user.press(key)
    assert user.viewer.counts == (390, 0, 30)
    user.press("o")
    if not keep:
        user.use("save.hidden", False)
    user.use("save.submit")
    user.wait_for(lambda: user.viewer.message.startswith("Saved"))
    assert len(sv.load("splatview-001.ply")) == count
    user.press("X", **SHIFT)
    assert instance.hidden.sum() == 10


def test_what_is_outside_the_crop_box_is_neither_counted_nor_selected(user, instance):
    inside = instance.splats.means[:, 0] >= 0
    user.viewer.edits.change(instance, crop=((0, -9, -9), (9, 9, 9)))
    user.press("a", **CONTROL)
    assert np.array_equal(instance.selected, inside) and user.viewer.counts.left == inside.sum()


def test_a_separated_part_is_an_object_with_the_same_picture_until_undone(panel_user, instance):
    user, renderer = panel_user, panel_user.viewer.renderer
    user.viewer.show_panel, instance.tint = False, "orange"
    before = user.expected()
    user.viewer.show_panel = True
    user.viewer.edits.change(instance, selected=np.arange(COUNT) % 5 == 2)
    user.viewer.poll()
    user.use("select.separate")
    part = user.viewer.edits.selected
    assert (part.splats.attributes["label"] == 2).all() and user.viewer.counts.left == COUNT
    assert [user.widget(f"object.{index}")["detail"] for index in range(2)] == ["320", "80"]
    user.viewer.show_panel = False
    assert alike(user.expected(), before)
    user.press("z", **CONTROL)
    assert len(list(user.viewer.objects)) == 1 and len(user.viewer.edited_scene()) == COUNT
    user.press("z", modifiers=("Control", "Shift"))
    assert part.visible and instance.hidden.sum() == 80
    for key in "z", "i":  # A new edit ends the chance to redo.
        user.press(key, **CONTROL)
    assert renderer.instances == [instance]


def test_a_separated_part_goes_when_its_file_is_replaced(renderer, new_user):
    blobs().save("scene.ply")
    user = new_user()
    user.viewer.files.open("scene.ply")
    user.viewer.selection.select_all()
    user.viewer.selection.separate()
    user.viewer.files.open("scene.ply")
    user.viewer.poll()
    assert len(renderer.instances) == 1


def test_deletions_are_forgotten_when_another_count_of_splats_arrives(user, instance):
    user.press("a", **CONTROL)
    user.press("Delete")
    instance.update(blobs(7))
    user.viewer.request_draw()
    for _ in range(3):
        user.press("z", **CONTROL)
    assert user.viewer.counts == (7, 0, 0) and len(user.viewer.edited_scene()) == 7


def test_a_drag_to_the_histograms_edge_selects_all_the_largest_splats(panel_user, instance):
    sizes = instance.splats.scales.max(axis=1)
    panel_user.choose("attribute", "size")
    assert max(panel_user.widget("attribute.histogram")["bars"]) == 1
    panel_user.use("attribute.histogram", [1, 0.5])
    assert np.array_equal(instance.selected, sizes >= np.sqrt(sizes.min() * sizes.max()))
    assert panel_user.widget("attribute.histogram")["value"] == pytest.approx([0.5, 1])


def test_a_typed_range_selects_by_a_label_or_by_a_channel_of_an_attribute(panel_user, instance):
    attributes = instance.splats.attributes
    panel_user.choose("attribute", "label")
    for end in range(2):
        panel_user.use("attribute.range", [end, 3])
    assert np.array_equal(instance.selected, attributes["label"] == 3)
    panel_user.choose("attribute", "feature")
    panel_user.use("attribute.channel", 2)
    panel_user.use("select.subtract")
    panel_user.use("attribute.range", [0, 0.5])
    assert np.array_equal(instance.selected, (attributes["label"] == 3) & (attributes["feature"][:, 2] < 0.5))


def test_colouring_by_an_attribute_follows_its_legend_and_is_not_saved(panel_user, instance):
    scene = instance.splats
    panel_user.use("attribute.paint", True)
    panel_user.choose("attribute", "label")
    legend = next(widget for widget in panel_user.widgets() if widget.kind == "legend")
    assert (legend["label"], legend["low"], legend["high"]) == ("label", "0", "4")
    for row, color in (0, legend["colors"][0]), (4, legend["colors"][-1]):
        assert "#{:02x}{:02x}{:02x}".format(*np.rint(255 * instance.splats.colors[row]).astype(int)) == color
    assert panel_user.viewer.edited_scene().colors == pytest.approx(scene.colors)
    panel_user.use("attribute.paint", False)
    assert instance.splats is scene
    panel_user.use("attribute.paint", True)
    panel_user.viewer.close()
    assert instance.splats is scene


def test_adjusted_colours_are_drawn_saved_kept_for_new_splats_and_undone(panel_user, instance):
    scene, viewer = instance.splats, panel_user.viewer
    for value in 1.2, 1.5:
        panel_user.use("brightness", value, gesture=1)
    panel_user.use("saturation", 0.5)
    panel_user.use("tint", [1, 0.5, 1])
    graded = adjust_colors(scene, brightness=1.5, saturation=0.5)
    assert instance.splats.colors == pytest.approx(graded.colors)
    assert viewer.edited_scene().colors == pytest.approx(graded.colors * [1, 0.5, 1], abs=1e-5)
    scene.means[0] = 7
    instance.update(scene)
    viewer.request_draw()
    viewer.poll()
    assert instance.splats.colors == pytest.approx(graded.colors) and instance.splats.means[0, 0] == 7
    assert len(viewer.edits) == 3 and all(viewer.edits.undo() for _ in range(3))
    assert instance.splats.colors == pytest.approx(scene.colors)


def test_find_floaters_selects_those_planted_near_a_subject_and_deletes_nothing(renderer, new_user):
    random = np.random.default_rng(0)
    directions = random.normal(size=(3020, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    is_planted = np.arange(3020) >= 3000
    means = directions * np.where(is_planted, random.uniform(1.4, 2, 3020), 1)[:, None]
    instance = renderer.add(replace(blobs(3020), means=means, scales=np.full((3020, 3), 0.03)))
    instance.hidden = np.arange(3020) < 5
    user = new_user()
    user.viewer.show_panel = True
    user.use("select.floaters")
    user.wait_for(lambda: user.viewer.message == "Found 20 floating splats")
    assert np.array_equal(instance.selected, is_planted) and user.viewer.counts.left == 3020


def test_a_streamed_scene_says_how_its_splats_can_be_selected(renderer, new_user):
    renderer.add(sv.Levels.build(blobs()))
    user = new_user()
    user.press("a", **CONTROL)
    assert "--level 0" in user.viewer.message
