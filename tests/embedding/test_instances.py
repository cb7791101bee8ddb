"""Many objects in one depth order."""

from dataclasses import replace

import numpy as np
import pytest

import splatview as sv
from splatview.render.storage import pages
from splatview.testing import psnr

from support import oracle
from support.devices import limited_device
from support.embedding.hosting import CAMERA, SCENE, assert_close, assert_shows, cloud, expected, placement
from support.render.checks import shaders_only
from support.render.insides import latest_layout

SHINY = cloud(degree=3, seed=1)
TURN = 0.8, 0.1, 0.5, -0.3


def pages_of(renderer):
    """The buffers that the next frame reads its splats from."""
    return [each.page for each in latest_layout(renderer).pages]


def test_a_scene_cut_in_two_gives_the_whole_scenes_image(any_renderer):
    whole = any_renderer.add(SHINY)
    wanted = any_renderer.capture(CAMERA).rgba
    any_renderer.remove(whole)
    halves = [any_renderer.add(SHINY[start::2]) for start in (0, 1)]
    assert any_renderer.instances == halves
    assert np.array_equal(any_renderer.capture(CAMERA).rgba, wanted)
    assert_shows(any_renderer, SHINY)


def test_each_instance_keeps_its_degree_blur_and_antialiasing(renderer):
    small = placement(scale=0.7)
    parts = [
        (cloud(40, 3, seed=2), None),
        (cloud(300, 0, seed=3, antialiased=True), small),
        (SCENE[:0], None),
        (cloud(40, 1, seed=4, blur=2), small),
    ]
    for part in parts:
        renderer.add(*part)
    assert_shows(renderer, parts)


@pytest.mark.parametrize("scale", [1, 0.4, (1.5, 0.4, 0.8), (-1, 1, 1)], ids=str)
def test_transforms_move_turn_stretch_and_mirror(one_renderer, scale):
    matrix = placement((0.2, -0.1, 0.3), TURN, scale)
    one_renderer.add(SHINY, matrix)
    assert_shows(one_renderer, [(SHINY, matrix)])


def test_view_dependent_colour_turns_with_the_object(renderer):
    instance, matrix = renderer.add(SHINY), placement((3, 1, -2), TURN)
    before = renderer.capture(CAMERA)
    instance.transform = matrix
    assert_close(renderer.capture(replace(CAMERA, view=CAMERA.view @ np.linalg.inv(matrix))), before)


def test_max_sh_degree_leaves_out_the_higher_bands(one_renderer):
    one_renderer.add(SHINY)
    one_renderer.max_sh_degree = 1
    assert_shows(one_renderer, replace(SHINY, sh=SHINY.sh[:, :4]))


def test_a_world_far_from_the_origin_keeps_its_precision(one_renderer):
    matrix = placement((4e6, -3e6, 5e6))
    one_renderer.add(SCENE, matrix)
    camera = replace(CAMERA, view=CAMERA.view @ np.linalg.inv(matrix))
    assert_close(one_renderer.capture(camera), expected().colour)


def test_hiding_and_removing_leave_the_others_as_they_were(renderer):
    parts = [(cloud(30, seed=seed), placement((seed - 1.5, 0, 0), scale=0.5)) for seed in range(4)]
    first, second, third, last = (renderer.add(*part) for part in parts)
    third.visible = False
    renderer.remove(first)
    assert (second.visible, third.visible) == (True, False)
    assert_shows(renderer, [parts[1], parts[3]])
    third.visible, last.transform = True, None
    assert_shows(renderer, [*parts[1:3], (parts[3][0], None)])


def test_crop_is_a_box_in_the_instances_own_space(renderer):
    matrix, low, high = placement((0.3, 0, 0), TURN, 0.8), (-0.5, -np.inf, -1), (1, 0.4, 0.2)
    instance = renderer.add(SCENE, matrix)
    instance.crop = low, high
    assert np.array_equal(instance.crop, [low, high])
    assert_shows(renderer, [(SCENE[((SCENE.means >= low) & (SCENE.means <= high)).all(axis=1)], matrix)])
    instance.crop = None
    assert_shows(renderer, [(SCENE, matrix)])


def test_instances_share_data_and_moving_uploads_none(one_renderer, monkeypatch):
    parts = [(SCENE, placement((x, 0, 0), scale=0.4)) for x in (-1, 0, 1)]
    one_renderer.add(SCENE)
    (page,) = pages_of(one_renderer)
    instances = [*one_renderer.instances, one_renderer.add(SCENE), one_renderer.add(SCENE)]
    one_renderer.capture(CAMERA)
    monkeypatch.setattr(one_renderer.device.queue, "write_buffer", None)
    for instance, (_, matrix) in zip(instances, parts, strict=True):
        instance.transform = matrix
    assert_shows(one_renderer, parts)
    assert pages_of(one_renderer) == [page]


def test_all_transforms_can_be_set_at_once(one_renderer):
    matrices = np.array([placement((x, 0, 0), TURN, 0.5) for x in (-1, 1)])
    one_renderer.transforms = np.zeros((0, 4, 4))
    instances = [one_renderer.add(SCENE) for _ in matrices]
    one_renderer.transforms = matrices
    assert np.array_equal(one_renderer.transforms, matrices)
    assert np.array_equal(instances[1].transform, matrices[1])
    for words, bad in ("shape", matrices[:1]), ("transposed", matrices.mT), ("NaN", matrices * np.nan):
        with pytest.raises(ValueError, match=words):
            one_renderer.transforms = bad
    assert_shows(one_renderer, [(SCENE, matrix) for matrix in matrices])


def test_a_transform_is_copied_in_and_cannot_be_edited_in_place(one_renderer):
    matrix = placement((1, 2, 3))
    instance = one_renderer.add(SCENE)
    instance.transform = matrix
    matrix[0, 3] = 9
    assert instance.transform[0, 3] == 1
    for held in instance.transform, one_renderer.transforms:
        with pytest.raises(ValueError, match="read-only"):
            held[0, 3] = 5


def test_update_takes_any_count_and_degree_and_changes_one_instance(renderer):
    left, right = placement((-0.8, 0, 0), scale=0.5), placement((0.8, 0, 0), scale=0.5)
    changing, _ = renderer.add(SCENE, left), renderer.add(SCENE, right)
    for splats in cloud(700, 3, seed=5), SCENE[:0], cloud(1, seed=6, blur=3):
        changing.update(splats)
        assert changing.splats is splats
        assert_shows(renderer, [(splats, left), (SCENE, right)])


def test_update_uploads_arrays_that_were_edited_in_place(one_renderer):
    splats = cloud()
    instance = one_renderer.add(splats)
    splats.means[:] *= 0.5
    assert_close(one_renderer.capture(CAMERA), expected().colour)
    instance.update(splats)
    assert_shows(one_renderer, splats)


@shaders_only
def test_small_pages_are_merged_and_emptied_pages_shrink(renderer):
    parts = [(cloud(12, seed % 2 * 3, seed), None) for seed in range(20)]
    instances = [renderer.add(*part) for part in parts]
    (merged,) = pages_of(renderer)
    assert_shows(renderer, parts)
    for instance in instances[:15]:
        renderer.remove(instance)
    (shrunk,) = pages_of(renderer)
    assert shrunk.size < merged.size / 3
    assert_shows(renderer, parts[15:])


def test_pages_stay_apart_where_there_is_no_room_to_merge_them(one_renderer, monkeypatch):
    parts = [(SCENE[start::5], None) for start in range(5)]
    for part in parts:
        one_renderer.add(*part)
    monkeypatch.setattr(pages.memory, "create_buffer", refusing("splats", pages.memory.create_buffer))
    assert len(pages_of(one_renderer)) == 5
    assert_shows(one_renderer, parts)


def refusing(label, create_buffer):
    def create(device, name, *rest):
        if name == label:
            raise sv.DeviceError("no room")
        return create_buffer(device, name, *rest)

    return create


def test_splats_that_do_not_fit_change_nothing():
    renderer = sv.Renderer(SCENE, device=limited_device(max_storage_buffer_binding_size=2**20))
    too_many = SCENE[np.zeros(2**16 + 1, int)]
    for attempt in renderer.add, renderer.instances[0].update:
        with pytest.raises(sv.DeviceError, match="65,537 splats do not fit"):
            attempt(too_many)
    assert [instance.splats for instance in renderer.instances] == [SCENE]


class Tensor:
    """As arrays of other libraries look to NumPy."""

    def __init__(self, array):
        self.array = array

    def __array__(self, dtype=None, copy=None):
        return np.asarray(self.array, dtype)


FORMS = {
    "float16": lambda array: array.astype(np.float16),
    "big-endian float64": lambda array: array.astype(">f8"),
    "long double": lambda array: array.astype(np.longdouble),
    "column-major": np.asfortranarray,
    "strided backwards": lambda array: array[::-1].repeat(2, axis=0)[::-2],
    "list": np.ndarray.tolist,
    "tensor": Tensor,
}


@pytest.mark.parametrize("form", FORMS)
def test_arrays_of_any_kind_are_accepted(one_renderer, form):
    arrays = [SCENE.means, SCENE.quats, SCENE.scales, SCENE.opacities, SCENE.sh]
    arrays += [placement((0.25, 0, 0), TURN), np.array([[-1, -1, -1], [1, 1, 0.0]]), np.full(3, 0.5)]
    arrays = [array.astype(np.float16).astype(np.float32) for array in arrays]  # exact in every form
    *fields, matrix, crop, background = map(FORMS[form], arrays)
    one_renderer.add(sv.Splats(*fields), matrix).crop = crop
    kept = sv.Splats(*arrays[:5])[arrays[0][:, 2] <= 0]
    wanted = oracle.render([(kept, arrays[5])], CAMERA, (0.5, 0.5, 0.5)).colour
    assert psnr(wanted, np.full_like(wanted, 0.5)) < 30
    assert_close(one_renderer.capture(CAMERA, background=background), wanted)


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("transform", np.eye(3), r"shape \(4, 4\)"),
        ("transform", placement((1, 2, 3)).T, "transposed"),
        ("transform", placement((np.nan, 0, 0)), "NaN"),
        ("transform", placement((np.inf, -np.inf, 0)), "infinite"),
        ("transform", "identity", "array of numbers"),
        ("crop", ((1, 1, 1), (0, 0, 0)), "low <= high"),
        ("crop", ((0, 0, np.nan), (1, 1, 1)), "crop must be"),
        ("crop", ((0, 0), (1, 1, 1)), "crop must be"),
        ("crop", (0, 1), "crop must be"),
        ("crop", {"low": 0}, "crop must be"),
    ],
)
def test_bad_settings_are_refused_and_change_nothing(one_renderer, name, value, words):
    instance = one_renderer.add(SCENE)
    with pytest.raises(ValueError, match=words):
        setattr(instance, name, value)
    assert instance.crop is None
    assert np.array_equal(instance.transform, np.eye(4))
