"""transform= takes a camera file's world to the scene's."""

from dataclasses import replace

import numpy as np
import pytest

import splatview as sv

from support.camera_files import WRITERS, assert_same_cameras, ring, transforms_document, write_json
from support.shared import SHARED, needs_shared

MOVE = np.array([[0, -0.6, 0.8, 5], [1, 0, 0, -2], [0, 0.8, 0.6, 1], [0, 0, 0, 1]])
SCALE = 0.25
TO_SCENE = np.diag([SCALE] * 3 + [1]) @ MOVE
DATAPARSER = {"transform": MOVE[:3].tolist(), "scale": SCALE}


def assert_moved_with_the_world(cameras):
    """A point that moves with the world keeps its pixel, and its depth is in the scene's units."""
    points = np.random.default_rng(0).uniform(-1, 1, (5, 3))
    moved = points @ TO_SCENE[:3, :3].T + TO_SCENE[:3, 3]
    for camera, original in zip(cameras, ring(), strict=True):
        np.testing.assert_allclose(camera.project(moved), original.project(points) * [1, 1, SCALE], atol=1e-6)


@pytest.mark.parametrize("kind", WRITERS)
def test_a_matrix_applies_to_every_format(tmp_path, kind):
    assert_moved_with_the_world(sv.load_cameras(WRITERS[kind](tmp_path, ring()), transform=TO_SCENE))


FILES = {
    "m.json": lambda path: write_json(path, TO_SCENE.tolist()),
    "m.npy": lambda path: np.save(path, TO_SCENE),
    "m.txt": lambda path: np.savetxt(path, TO_SCENE[:3], header="three rows"),
    "m.CSV": lambda path: np.savetxt(path, TO_SCENE, delimiter=",", newline="\r\n", encoding="utf-8-sig"),
    "quoted.csv": lambda path: np.savetxt(path, TO_SCENE, fmt='"%g"', delimiter=","),
    "decimal commas.csv": lambda path: path.write_text(
        "\n".join(";".join(f"{value:g}".replace(".", ",") for value in row) for row in TO_SCENE)
    ),
    "printed.txt": lambda path: path.write_text(str(TO_SCENE)),
    "one line.txt": lambda path: np.savetxt(path, TO_SCENE.reshape(1, 16)),
    "dataparser_transforms.json": lambda path: write_json(path, DATAPARSER),
}


@pytest.mark.parametrize("name", FILES)
def test_a_matrix_may_come_from_a_file(tmp_path, name):
    FILES[name](tmp_path / name)
    cameras = sv.load_cameras(WRITERS["colmap_binary"](tmp_path, ring()), transform=tmp_path / name)
    assert_moved_with_the_world(cameras)


def test_a_dataparser_file_undoes_the_applied_transform_first(tmp_path):
    applied = np.array([[1, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0], [0, 0, 0, 1]])
    stored = [replace(camera, view=camera.view @ applied.T) for camera in ring()]
    document = transforms_document(stored) | {"applied_transform": applied[:3].tolist()}
    path = write_json(tmp_path / "transforms.json", document)
    write_json(tmp_path / "run/dataparser_transforms.json", DATAPARSER)
    assert_moved_with_the_world(sv.load_cameras(path, transform=str(tmp_path / "run")))
    assert_same_cameras(sv.load_cameras(path, transform=np.eye(4)), stored)


@needs_shared
@pytest.mark.parametrize("name", ["nerfstudio-old", "nerfstudio-scaled"])
def test_nerfstudios_unrecorded_turn_and_its_applied_scale_are_undone(name):
    (camera,) = sv.load_cameras(SHARED / "faults" / name, transform=SHARED / "faults" / name)
    np.testing.assert_allclose(camera.position, [0.5, 1, 1.5])


def test_an_orthographic_camera_keeps_its_picture_and_its_planes(tmp_path):
    cameras = [replace(camera, projection="orthographic", near=-2, far=8) for camera in ring()]
    sv.save_cameras(cameras, tmp_path / "path.json")
    camera = sv.load_cameras(tmp_path / "path.json", transform=TO_SCENE)[0]
    assert (camera.near, camera.far) == pytest.approx((-2 * SCALE, 8 * SCALE))
    np.testing.assert_allclose(
        camera.project((TO_SCENE @ [1, 2, 3, 1])[:3])[:2], cameras[0].project([1, 2, 3])[:2]
    )


@pytest.mark.parametrize(
    ("clean", "damaged"),
    [
        (b"'shape'", b"#shape'"),
        (b"(4, 4), }" + b" " * 10, b"(4, 40000000000), }"),
        (b"<f8", b"|O8"),
        (b"NUM", b""),
    ],
)
def test_a_damaged_npy_is_named(tmp_path, clean, damaged):
    np.save(path := tmp_path / "m.npy", TO_SCENE)
    path.write_bytes(path.read_bytes().replace(clean, damaged))
    with pytest.raises(sv.FormatError, match=r"m\.npy: it is damaged"):
        sv.load_cameras(WRITERS["inria"](tmp_path, ring()), transform=path)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("1,0,0,0\n0,,1,0", "line 2 is not a row of numbers"), ("1 0 0 0\n\n0 1 0", "line 3 has 3")],
)
def test_a_bad_row_of_a_text_matrix_is_named(tmp_path, text, cause):
    (path := tmp_path / "m.csv").write_text(text)
    with pytest.raises(sv.FormatError, match=cause):
        sv.load_cameras(WRITERS["inria"](tmp_path, ring()), transform=path)


def test_a_camera_path_is_not_moved_a_second_time(tmp_path):
    dataparser = write_json(tmp_path / "dataparser_transforms.json", DATAPARSER)
    with pytest.warns(UserWarning, match="already in the trained scene's world"):
        cameras = sv.load_cameras(WRITERS["camera_path"](tmp_path, ring()), transform=dataparser)
    assert_same_cameras(cameras, ring())


@pytest.mark.parametrize(
    ("matrix", "cause"),
    [(TO_SCENE.T, "transposed"), (np.eye(3), "4x4 or 3x4"), (np.diag([1, 1, 0, 1]), "cannot be inverted")],
)
def test_a_bad_matrix_is_explained(tmp_path, matrix, cause):
    path = WRITERS["inria"](tmp_path, ring())
    with pytest.raises(ValueError, match=cause):
        sv.load_cameras(path, transform=matrix)
    with pytest.raises(sv.FormatError, match=f"m.json: .*{cause}"):
        sv.load_cameras(path, transform=write_json(tmp_path / "m.json", matrix.tolist()))
