"""The forms in which captures and settings take their arguments."""

from dataclasses import replace

import numpy as np
import pytest

import splatview as sv

from support.embedding.hosting import CAMERA, HEIGHT, SCENE, SIDE_CAMERA, WIDTH, placement

CAMERAS = [CAMERA, replace(CAMERA, view=SIDE_CAMERA.view, K=CAMERA.K * [[1.2], [1.2], [1]])]
VIEW_COLOURS = [[(1, 0, 0), (0, 1, 0)], [(0, 0, 1), (1, 1, 1)]]


@pytest.fixture
def renderer():
    return sv.Renderer(SCENE, method="tiles")


def test_settings_take_the_words_that_the_command_does(renderer):
    renderer.budget, renderer.instances[0].tint = "2M", "red"
    assert (renderer.budget, renderer.instances[0].tint) == (2_000_000, (1, 0, 0, 1))
    named, numbers = (renderer.capture(CAMERA, background=white) for white in ("white", (1, 1, 1)))
    np.testing.assert_array_equal(named.rgba, numbers.rgba)
    assert renderer.capture(CAMERA, background="transparent").transparent


def test_assigning_depth_bits_to_itself_changes_nothing(renderer):
    renderer.depth_bits = renderer.depth_bits
    assert renderer.depth_bits == 24


def test_a_batch_takes_a_list_of_cameras_or_a_list_of_such_lists(renderer):
    singles = np.array([renderer.capture(camera).rgba for camera in CAMERAS])
    np.testing.assert_array_equal(renderer.capture_batch(CAMERAS).rgba, singles)
    np.testing.assert_array_equal(
        renderer.capture_batch([CAMERAS, CAMERAS[::-1]]).rgba, [singles, singles[::-1]]
    )


@pytest.mark.parametrize(
    ("cameras", "words"),
    [
        ([CAMERA, CAMERA.resized(8, 8)], r"cameras\[1\] differs from the first"),
        ([], "one or more cameras"),
        ([[CAMERA], CAMERAS], "equal length"),
        (CAMERA, "a list of cameras, or one camera and views"),
    ],
)
def test_cameras_that_cannot_share_a_batch_are_refused(renderer, cameras, words):
    with pytest.raises((ValueError, TypeError), match=words):
        renderer.capture_batch(cameras)


def test_transforms_and_tints_may_be_shared_by_all_worlds(renderer):
    matrix, tint = placement((0.3, 0, 0)), (0.5, 1, 1, 0.8)
    shared = renderer.capture_batch(CAMERAS, transforms=[matrix], tints=[tint])
    renderer.instances[0].transform, renderer.instances[0].tint = matrix, tint
    np.testing.assert_array_equal(shared.rgba, renderer.capture_batch(CAMERAS).rgba)


@pytest.mark.parametrize(
    ("background", "colours"),
    [
        (["red", "#0000ff"], [[(1, 0, 0)] * 2, [(0, 0, 1)] * 2]),
        (np.array([[255, 0, 0], [0, 0, 255]], np.uint8), [[(1, 0, 0)] * 2, [(0, 0, 1)] * 2]),
        (VIEW_COLOURS, VIEW_COLOURS),
    ],
    ids=["names", "bytes", "for each view"],
)
def test_a_batch_takes_a_background_colour_for_each_world_or_view(renderer, background, colours):
    batch = renderer.capture_batch([CAMERAS] * 2, background=background)
    for world, view in np.ndindex(2, 2):
        single = renderer.capture(CAMERAS[view], background=colours[world][view])
        np.testing.assert_array_equal(batch.rgba[world, view], single.rgba)


def test_an_occluder_may_have_any_strides(renderer):
    occluder = np.random.default_rng(0).uniform(3, 5, (WIDTH, HEIGHT)).astype(np.float32).T
    found, wanted = (renderer.capture(CAMERA, occluder=each) for each in (occluder, occluder.copy(order="C")))
    np.testing.assert_array_equal(found.rgba, wanted.rgba)


def test_a_negative_occluder_is_refused_unless_the_camera_sees_behind_itself(renderer):
    occluder = np.full((HEIGHT, WIDTH), -4.0)
    with pytest.raises(ValueError, match="occluder is negative"):
        renderer.capture(CAMERA, occluder=occluder)
    behind = sv.Camera(
        placement((0, 0, -5)),
        [[9, 0, 28], [0, 9, 20], [0, 0, 1]],
        WIDTH,
        HEIGHT,
        projection="orthographic",
        near=-9,
    )
    assert renderer.capture(behind, occluder=occluder).alpha.any()


@pytest.mark.parametrize(
    "option", [{"depth": ["median"]}, {"depth": 2}, {"ids": "no"}, {"normals": [0]}], ids=str
)
def test_an_option_that_is_only_truthy_is_refused(renderer, option):
    with pytest.raises(ValueError, match=f"{next(iter(option))} must be one of"):
        renderer.capture(CAMERA, **option)


def test_a_frame_knows_which_depth_it_holds_even_when_it_is_filled_again(renderer):
    median = renderer.capture_batch(CAMERAS, depth="median")
    assert median.depth_kind == "median"
    assert renderer.capture_batch(CAMERAS, depth=True, out=median).depth_kind == "expected"
