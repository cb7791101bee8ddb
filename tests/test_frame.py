"""`Frame` as a container: batches, conversion to arrays, and pictures of its outputs."""

import numpy as np
import pytest

import splatview as sv


def random_frame(*batch, **fields):
    random = np.random.default_rng(0)
    return sv.Frame(random.integers(0, 256, (*batch, 2, 3, 4), np.uint8), **fields)


def test_a_batch_has_a_length_and_its_images_keep_every_field():
    features = np.arange(5 * 2 * 3 * 7, dtype=np.float32).reshape(5, 2, 3, 7)
    batch = random_frame(5, depth=features[..., 0], features=features, depth_kind="median")
    assert len(batch) == len(list(batch)) == 5
    assert batch[3].depth_kind == "median"
    np.testing.assert_array_equal(batch[3].features, features[3])
    assert repr(batch) == "<Frame: 5 of 3x2 uint8, with median depth, features>"


def test_a_single_frame_is_true_and_has_no_length():
    assert random_frame()
    with pytest.raises(TypeError, match="single image"):
        len(random_frame())


@pytest.mark.parametrize("place", [(0, 0), (..., 0), ...])
def test_indexing_a_batch_never_reaches_its_pixels(place):
    with pytest.raises(TypeError, match="leading axes"):
        random_frame(5)[place]


@pytest.mark.parametrize("transparent", [False, True])
def test_a_frame_as_an_array_is_the_picture_that_it_saves(transparent):
    frame = random_frame(transparent=transparent)
    np.testing.assert_array_equal(np.asarray(frame), np.asarray(frame.to_image()))
    assert np.asarray([frame, frame]).shape == (2, 2, 3, 4 if transparent else 3)
    assert not np.shares_memory(np.array(frame), frame.rgba)


def test_a_depth_image_runs_from_yellow_to_blue_and_is_black_where_empty():
    frame = random_frame(depth=np.array([[0, 1, 2], [3, 3, 9]], np.float32))
    pixels = np.asarray(frame.depth_image(near=1, far=3))
    assert pixels[0].tolist() == [[0, 0, 0], [252, 232, 89], [204, 69, 107]]
    assert pixels[1].tolist() == [[26, 31, 128]] * 3
    assert np.asarray(frame.depth_image())[0, 1].tolist() == [252, 232, 89]


@pytest.mark.parametrize("depth", [0, 4])
def test_a_depth_image_of_a_constant_depth_has_one_colour(depth):
    image = random_frame(depth=np.full((2, 3), depth, np.float32)).depth_image()
    [(_, color)] = image.getcolors()
    assert any(color) == (depth != 0)


def test_a_normals_image_is_blue_where_the_surface_faces_the_camera():
    normals = np.zeros((2, 3, 3), np.float32)
    normals[0, 0] = 0, 0, -1
    pixels = np.asarray(random_frame(normals=normals).normals_image())
    assert pixels[0, :2].tolist() == [[128, 128, 255], [0, 0, 0]]


def test_an_ids_image_has_a_colour_for_each_id():
    instance = np.array([[-1, 0, 0], [1, 1, 1]], np.int32)
    frame = random_frame(instance=instance, index=np.arange(-1, 5, dtype=np.int32).reshape(2, 3))
    assert frame.ids_image().getpixel((0, 0)) == (0, 0, 0)
    assert len(frame.ids_image().getcolors()) == 3
    assert len(frame.ids_image(by="index").getcolors()) == 6


def test_a_picture_of_a_missing_output_names_the_option_that_captures_it():
    with pytest.raises(ValueError, match="capture it with ids=True"):
        random_frame().ids_image()
