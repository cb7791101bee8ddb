"""The COLMAP reader, against models that pycolmap writes."""

import warnings

import numpy as np
import pycolmap
import pytest

import splatview as sv

from support.camera_files import assert_same_cameras, colmap_model, ring, write_colmap

KINDS = ["text", "binary"]
MODELS = [name for name in pycolmap.CameraModelId.__members__ if name not in ("INVALID", "EQUIRECTANGULAR")]


def plain_lens(model):
    """A lens of this model with no distortion, unequal focal lengths where it has two, and an odd centre."""
    lens = pycolmap.Camera.create_from_model_name(1, model, 40.0, 48, 32)
    parameters = np.array(lens.params)
    parameters[lens.focal_length_idxs()[-1]] = 44
    parameters[lens.principal_point_idxs()] = 20.25, 17.5
    parameters[lens.extra_params_idxs()[:1]] = 0
    lens.params = parameters
    return lens


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("model", MODELS)
def test_points_land_where_colmap_puts_them(tmp_path, model, kind):
    reconstruction = colmap_model(ring(3), model, plain_lens(model).params)
    with warnings.catch_warnings(action="error"):
        cameras = sv.load_cameras(write_colmap(tmp_path, reconstruction, kind))
    points = np.random.default_rng(0).uniform(-1, 1, (10, 3))
    assert len(cameras) == 3
    for camera in cameras:
        image = reconstruction.find_image_with_name(camera.name)
        expected = [image.project_point(point) for point in points]
        np.testing.assert_allclose(camera.project(points)[:, :2], expected, atol=1e-6)


@pytest.mark.parametrize("model", MODELS)
def test_a_distorted_lens_is_colmaps_own_or_is_refused_by_name(tmp_path, model):
    lens = plain_lens(model)
    parameters, extra = np.array(lens.params), lens.extra_params_idxs()
    parameters[extra] = np.random.default_rng(1).uniform(0.01, 0.05, len(extra))
    reconstruction = colmap_model(ring(1), model, parameters)
    write_colmap(tmp_path, reconstruction, "binary")
    if any(word in model for word in ("FOV", "PRISM", "DIVISION", "EUCM")):
        with pytest.raises(sv.FormatError, match=f"view_0.jpg' is {model},.*--no-distortion"):
            sv.load_cameras(tmp_path)
        assert sv.load_cameras(tmp_path, distortion=False)[0].distortion == ()
        return
    with warnings.catch_warnings(action="error"):
        (camera,) = sv.load_cameras(tmp_path)
    points = np.random.default_rng(0).uniform(-1, 1, (10, 3))
    expected = [reconstruction.image(1).project_point(point) for point in points]
    np.testing.assert_allclose(camera.project(points)[:, :2], expected, atol=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_a_capture_with_rigs_and_tracks_reads_as_pycolmap_reads_it(tmp_path, kind):
    pycolmap.set_random_seed(1)
    options = pycolmap.SyntheticDatasetOptions(num_rigs=2, num_cameras_per_rig=2, num_frames_per_rig=3)
    reconstruction = pycolmap.synthesize_dataset(options)
    cameras = sv.load_cameras(write_colmap(tmp_path, reconstruction, kind))
    assert all(camera.lens.is_distorted for camera in cameras)
    assert [camera.name for camera in cameras] == sorted(
        image.name for image in reconstruction.images.values()
    )
    for camera in cameras:
        image = reconstruction.find_image_with_name(camera.name)
        np.testing.assert_allclose(camera.view[:3], image.cam_from_world().matrix(), atol=1e-9)
        np.testing.assert_allclose(camera.K, image.camera.calibration_matrix())


@pytest.mark.parametrize("kind", KINDS)
def test_a_colmap_panorama_puts_points_where_colmap_does(tmp_path, kind):
    reconstruction = colmap_model(ring(1, width=64), "EQUIRECTANGULAR", [64, 32])
    (camera,) = sv.load_cameras(write_colmap(tmp_path, reconstruction, kind))
    points = np.random.default_rng(0).uniform(-9, 9, (20, 3))
    expected = [reconstruction.image(1).project_point(point) for point in points]
    np.testing.assert_allclose(camera.project(points)[:, :2], expected, atol=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_names_keep_their_folders_spaces_and_accents(tmp_path, kind):
    names = ["0001", "a b c.jpg", "left/café 1.JPG", "one two.png"]
    cameras = sv.load_cameras(write_colmap(tmp_path, colmap_model(ring(names=names)), kind))
    assert [camera.name for camera in cameras] == names


@pytest.mark.parametrize(
    "given", [".", "sparse", "sparse/0", "sparse/0/cameras.bin", "sparse/0/points3D.bin"]
)
def test_any_part_of_a_dataset_names_its_model(tmp_path, given):
    write_colmap(tmp_path / "sparse/0", colmap_model(ring()), "binary")
    assert_same_cameras(sv.load_cameras(tmp_path / given), ring())


EDITS = {
    "byte-order mark and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "blank lines dropped": lambda text: "\n".join(filter(str.strip, text.splitlines())),
    "points dropped": lambda text: "\n".join(line for line in text.splitlines() if not line.endswith("-1")),
    "blank lines around": lambda text: f"\n\n{text}\n\n",
    "double spacing": lambda text: text.replace("\n", "\n\n"),
    "tabs and indents": lambda text: text.replace(" ", "\t").replace("\n", " \n  "),
}


@pytest.mark.parametrize("edit", EDITS)
def test_text_that_was_edited_by_hand_reads_the_same(tmp_path, edit):
    write_colmap(tmp_path, colmap_model(ring(5)), "text")
    for name in "cameras.txt", "images.txt":
        text = "\n".join(line.rstrip() for line in (tmp_path / name).read_text().splitlines())
        (tmp_path / name).write_bytes(EDITS[edit](text).encode())
    cameras = sv.load_cameras(tmp_path)
    assert_same_cameras(cameras, ring(5))
    assert cameras[-1].name == "view_4.jpg"


@pytest.mark.parametrize(
    ("lenses", "images", "cause"),
    [
        ("1 PINHOLE 4 4 1 1 2", "", r"cameras.txt: line 1: PINHOLE takes 4 parameters; got 3"),
        ("1 NEW_MODEL 4 4 1", "", r"line 1: expected an id, a COLMAP model"),
        ("1 PINHOLE 4 4 1,5 1 2 2", "", r"line 1: .*'1,5'"),
        (
            "1 PINHOLE 4 4 1 1 2 2",
            "1 1 0 0 0 0 0 0 7 a.png",
            r"'a.png': its camera, 7, is not in cameras.txt",
        ),
        ("1 PINHOLE 4 4 1 1 2 2", "1 0 0 0 0 0 0 0 1 a.png", r"quaternion is zero"),
        ("1 PINHOLE 4 4 1 1 2 2", "1 1 0 0 0 0 0 0 1 a.png\n\n2 1 0 0 0 0", r"line 4: expected an id, seven"),
        ("1 PINHOLE 4 4 1 1 2 2", "", r"holds no cameras"),
    ],
)
def test_a_fault_in_a_text_model_is_named(tmp_path, lenses, images, cause):
    (tmp_path / "cameras.txt").write_text(lenses)
    (tmp_path / "images.txt").write_text(f"# images\n{images}")
    with pytest.raises(sv.FormatError, match=cause):
        sv.load_cameras(tmp_path)


@pytest.mark.parametrize("name", ["cameras.bin", "images.bin"])
def test_a_binary_model_cut_anywhere_is_refused(tmp_path, name):
    data = (write_colmap(tmp_path, colmap_model(ring(2)), "binary") / name).read_bytes()
    for length in range(len(data)):
        (tmp_path / name).write_bytes(data[:length])
        with pytest.raises(sv.FormatError, match=f"{name}: .*(cut short|empty)"):
            sv.load_cameras(tmp_path)


def test_half_a_model_says_what_is_missing(tmp_path):
    (write_colmap(tmp_path, colmap_model(ring()), "binary") / "cameras.bin").unlink()
    with pytest.raises(sv.FormatError, match=r"also needs cameras\.bin"):
        sv.load_cameras(tmp_path)
