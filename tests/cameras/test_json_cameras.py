"""cameras.json, transforms.json and camera_path.json."""

import json
import warnings
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import splatview as sv
from splatview.io.cameras import read_cameras

from support.camera_files import (
    WRITERS,
    assert_same_cameras,
    blender_document,
    inria_document,
    opengl_pose,
    path_document,
    ring,
    transforms_document,
    write_json,
)
from support.shared import SHARED, needs_shared

DOCUMENTS = [inria_document, transforms_document, path_document]
REAL = SHARED / "formats/cameras"


def load(tmp_path, document, **options):
    return sv.load_cameras(write_json(tmp_path / "any name.JSON", document), **options)


@pytest.mark.parametrize("kind", WRITERS)
def test_each_format_reads_back_from_its_file_and_its_folder(tmp_path, kind):
    path = WRITERS[kind](tmp_path, ring())
    with warnings.catch_warnings(action="error"):
        assert_same_cameras(sv.load_cameras(path), ring())
        assert_same_cameras(sv.load_cameras(str(tmp_path)), ring())


@pytest.mark.parametrize("document", DOCUMENTS)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_json_saved_on_windows_reads_the_same(tmp_path, document, encoding):
    content = document(ring(names=["café.png", "写真.png"]))
    text = json.dumps(content, indent=2, ensure_ascii=False).replace("\n", "\r\n")
    (tmp_path / "windows.json").write_bytes(text.encode(encoding))
    assert sv.load_cameras(tmp_path / "windows.json") == load(tmp_path, content)


def test_a_frames_own_intrinsics_override_the_shared_ones(tmp_path):
    document = blender_document(ring(2)) | {"fl_x": 50, "fl_y": 60, "cx": 20.5, "cy": 11, "w": 48, "h": 32}
    document["frames"][1] |= {"fl_x": 70, "cy": 9, "w": 64, "fl_y": None}
    first, second = load(tmp_path, document)
    assert (first.K.tolist(), first.width) == ([[50, 0, 20.5], [0, 60, 11], [0, 0, 1]], 48)
    assert (second.K.tolist(), second.width) == ([[70, 0, 20.5], [0, 60, 9], [0, 0, 1]], 64)


@pytest.mark.filterwarnings("error")
def test_distortion_is_left_out_on_request(tmp_path):
    cameras = load(tmp_path, transforms_document(ring()) | {"k1": 0.1, "p2": 0.01}, distortion=False)
    assert [camera.distortion for camera in cameras] == [(), (), ()]
    assert_same_cameras(cameras, ring())


@pytest.mark.parametrize(
    ("fields", "terms"),
    [
        ({}, ()),
        ({"k1": 0.1, "p2": 0.4}, (0.1, 0, 0, 0.4)),
        ({"k1": 0.1, "k2": 0.2, "k3": 0.3, "k4": 0, "p1": 0.5}, (0.1, 0.2, 0.5, 0, 0.3)),
        ({"distortion_params": [0.1, 0.2, 0.3, 0, 0.5, 0.6]}, (0.1, 0.2, 0.5, 0.6, 0.3)),
        ({"camera_model": "OPENCV_FISHEYE", "k2": 0.2, "k3": 0.3, "k4": 0.4}, (0, 0.2, 0.3, 0.4)),
        ({"camera_model": "FULL_OPENCV", "k4": 0.4}, (0, 0, 0, 0, 0, 0.4, 0, 0)),
    ],
)
def test_distortion_is_kept_in_opencvs_order(tmp_path, fields, terms):
    assert load(tmp_path, transforms_document(ring(1)) | fields)[0].distortion == terms


@pytest.mark.parametrize("fields", [{"k4": 0.1}, {"camera_model": "FISHEYE624", "p1": 0.1}])
def test_distortion_that_opencv_lacks_is_refused(tmp_path, fields):
    with pytest.raises(sv.FormatError, match="only OpenCV's distortion"):
        load(tmp_path, transforms_document(ring(1)) | fields)


def test_distortion_out_of_range_is_refused(tmp_path):
    with pytest.raises(sv.FormatError, match="out of range"):
        load(tmp_path, transforms_document(ring(1)) | {"k1": 1e308})


def test_saved_cameras_come_back_whole(tmp_path):
    settings = [
        {"name": "", "near": np.float32(0.25), "far": 40, "reversed_z": True},
        {"name": "写真/a b.png", "distortion": (0.1, 0.2, 0.01, 0.02)},
        {"distortion": (0.1, 0.2, 0.01, 0.02, 0)},
        {"distortion": (0.1, 0.2, 0.01, 0.02, 0.3, 0.4, 0.5, 0.6)},
        {"projection": "fisheye", "distortion": (0.1, 0.2, 0.3, 0.4)},
        {"projection": "orthographic", "near": -5, "K": [[9, 0, 1.5], [0, 8, 2.5], [0, 0, 1]], "width": 7},
        {"view": np.diag([-1, 1, 1, 1])},
    ]
    cameras = [replace(camera, **own) for camera, own in zip(ring(7), settings, strict=True)]
    sv.save_cameras(iter(cameras), tmp_path / "path.json")
    assert "Infinity" not in (tmp_path / "path.json").read_text()
    loaded = sv.load_cameras(tmp_path / "path.json")
    assert_same_cameras(loaded, cameras)
    assert [replace(one, view=other.view) for one, other in zip(loaded, cameras, strict=True)] == cameras
    with pytest.raises(ValueError, match="no cameras"):
        sv.save_cameras([], tmp_path / "path.json")


def test_fisheye_models_are_kept_and_stereo_panoramas_refused(tmp_path):
    fisheyes = [replace(camera, projection="fisheye") for camera in ring()]
    assert_same_cameras(load(tmp_path, transforms_document(fisheyes)), fisheyes)
    assert_same_cameras(load(tmp_path, path_document(ring()) | {"camera_type": "fisheye"}), fisheyes)
    with pytest.raises(sv.FormatError, match="vr180 cameras are not supported"):
        load(tmp_path, path_document(ring()) | {"camera_type": "vr180"})


@pytest.mark.parametrize(
    "document",
    [
        path_document(ring(1, width=64)) | {"camera_type": "equirectangular"},
        {"camera_model": "EQUIRECTANGULAR", "w": 64, "h": 32, "frames": blender_document(ring(1))["frames"]},
        blender_document(ring(1))
        | {"camera_model": "EQUIRECTANGULAR", "w": 64, "h": 32, "fl_x": 32, "fl_y": 32},
    ],
    ids=["camera path", "transforms", "transforms with focal lengths"],
)
def test_a_panorama_has_nerfstudios_rays(tmp_path, document):
    (camera,) = load(tmp_path, document)
    y, x = np.mgrid[:32, :64] + 0.5
    longitude, from_zenith = np.pi * (x - 32) / 32, np.pi * y / 32
    ring_radius = np.sin(from_zenith)
    rays = np.dstack([np.sin(longitude) * ring_radius, np.cos(from_zenith), -np.cos(longitude) * ring_radius])
    pose = opengl_pose(ring(1)[0])
    points = rays @ pose[:3, :3].T + pose[:3, 3]
    np.testing.assert_allclose(camera.project(points)[..., :2], np.dstack([x, y]), atol=1e-6)


def test_a_panorama_is_saved_in_nerfstudios_units_and_comes_back(tmp_path):
    panorama = sv.Camera.look_at((1, 2, 3), (0, 0, 0), width=64, height=32, projection="equirectangular")
    sv.save_cameras([panorama], path := tmp_path / "path.json")
    document = json.loads(path.read_text())
    (frame,) = document["frames"]
    assert document["camera_model"] == "EQUIRECTANGULAR"
    assert (frame["fl_x"], frame["fl_y"]) == pytest.approx((32, 32))
    assert_same_cameras(sv.load_cameras(path), [panorama])


def test_saving_refuses_a_lidar_and_keeps_the_old_file(tmp_path):
    sv.save_cameras(ring(), path := tmp_path / "path.json")
    with pytest.raises(ValueError, match="cannot hold a lidar camera"):
        sv.save_cameras([*ring(), sv.Camera.lidar(np.eye(4), [0.1, 0, -0.1], 16)], path)
    assert_same_cameras(sv.load_cameras(path), ring())


@pytest.mark.parametrize(
    ("fields", "fps"), [({"fps": 24, "seconds": 9}, 24), ({"seconds": 2}, 1.5), ({}, None)]
)
def test_a_camera_path_gives_its_frame_rate(tmp_path, fields, fps):
    assert read_cameras(write_json(tmp_path / "path.json", path_document(ring()) | fields)).fps == fps


def test_saved_cameras_keep_their_frame_rate(tmp_path):
    sv.save_cameras(ring(), tmp_path / "path.json", fps=12.5)
    assert read_cameras(tmp_path / "path.json").fps == 12.5
    with pytest.raises(ValueError, match="fps must be positive"):
        sv.save_cameras(ring(), tmp_path / "path.json", fps=0)


@pytest.mark.parametrize("name", ["./train/r_0", "train/r_0.png", ".\\train\\r_0"])
def test_blender_takes_the_size_from_the_image(tmp_path, name):
    (tmp_path / "train").mkdir()
    Image.new("RGB", (48, 32)).save(tmp_path / "train/r_0.png")
    assert_same_cameras(load(tmp_path, blender_document(ring(names=[name]))), ring(1))


def test_blender_without_images_takes_the_default_size(tmp_path):
    assert_same_cameras(load(tmp_path, blender_document(ring()), default_size=(48, 32)), ring())


@pytest.mark.parametrize("name", ["../outside.png", "{}/outside.png"])
def test_an_image_outside_the_folder_is_not_opened(tmp_path, name):
    Image.new("RGB", (48, 32)).save(tmp_path / "outside.png")
    with pytest.warns(UserWarning, match="using 800x800"):
        (camera,) = load(tmp_path / "data", blender_document(ring(names=[name.format(tmp_path)])))
    assert (camera.width, camera.height) == (800, 800)


def test_a_folder_of_splits_lists_them(tmp_path):
    for split in "train", "test":
        write_json(tmp_path / f"transforms_{split}.json", blender_document(ring()))
    with pytest.raises(sv.FormatError, match=r"transforms_test\.json, transforms_train\.json"):
        sv.load_cameras(tmp_path)


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ([], "holds no cameras"),
        ({"means": {}}, "is not a 3DGS cameras.json"),
        ({"transform": [], "scale": 1}, "--camera-transform"),
        ([{"file_path": "a.png", "transform": []}], "ns-export cameras.*transforms.json"),
        ([{"position": [0, 0, 0]}], "camera 0: 'rotation' is missing"),
        ([inria_document(ring())[0] | {"fx": "wide"}], "fx must be a number; got 'wide'"),
        ([inria_document(ring())[0] | {"width": 0}], "width must be a whole number"),
        ([inria_document(ring())[0] | {"rotation": [[0] * 3] * 3}], "rotation cannot be inverted"),
        (blender_document(ring()) | {"camera_angle_x": 40}, "camera_angle_x, in radians"),
        (blender_document(ring()) | {"fl_x": 40}, "in pixels but no w and h"),
        ({"w": 4, "h": 4, "frames": blender_document(ring())["frames"]}, "no focal length"),
        ({"w": 4, "h": 4, "frames": [{"transform_matrix": [0] * 12 + [1, 2, 3, 1]}]}, "transposed"),
    ],
)
def test_a_fault_is_named_with_its_file(tmp_path, document, cause):
    with pytest.raises(sv.FormatError, match=f"any name.JSON: .*{cause}"):
        load(tmp_path, document)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        (b'[{"id": 0, "posi', "not valid JSON .*line 1"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (b"<!DOCTYPE html><html>", "HTML page"),
        (b"[" * 100_000, "not valid JSON"),
    ],
    ids=range(5),
)
def test_what_is_not_json_is_explained(tmp_path, data, cause):
    (tmp_path / "cameras.json").write_bytes(data)
    with pytest.raises(sv.FormatError, match=cause):
        sv.load_cameras(tmp_path)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", WRITERS)
def test_damaged_bytes_give_cameras_or_a_format_error(tmp_path, kind):
    path, random, refused = WRITERS[kind](tmp_path, ring(2)), np.random.default_rng(7), 0
    files = [path] if path.is_file() else [*path.glob("cameras.*"), *path.glob("images.*")]
    for file in files:
        clean = file.read_bytes()
        for _ in range(150):
            data = bytearray(clean)
            for place in random.integers(len(data), size=random.integers(1, 4)):
                data[place] = random.choice([random.integers(256), *b"0e-9 \n"])
            file.write_bytes(data)
            try:
                assert all(np.isfinite(camera.view).all() for camera in sv.load_cameras(path))
            except sv.FormatError:
                refused += 1
        file.write_bytes(clean)
    assert refused > 10


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("document", [*DOCUMENTS, blender_document])
def test_any_value_in_any_field_gives_cameras_or_a_format_error(tmp_path, document):
    content, refused = document(ring(1)), 0
    if isinstance(content, list):
        owners = content
    else:
        owners = [content, *(content.get("frames") or content["camera_path"])]
    for owner in owners:
        for name in [
            *owner,
            "applied_transform",
            "applied_scale",
            "distortion_params",
            "cx",
            "splatview",
            "fps",
        ]:
            clean = owner.get(name)
            for value in None, "", "\0", [], [[1], 2], {}, True, -1, 0, 1e308, 10**400, float("nan"):
                owner[name] = value
                try:
                    assert load(tmp_path, content)
                except sv.FormatError:
                    refused += 1
            owner[name] = clean
    assert refused > 10


@needs_shared
def test_a_real_cameras_json_keeps_its_names_and_poses():
    entries, cameras = (
        json.loads((REAL / "inria_cameras.json").read_text()),
        sv.load_cameras(REAL / "inria_cameras.json"),
    )
    assert [camera.name for camera in cameras] == [entry["img_name"] for entry in entries]
    ahead = np.add(entries[0]["position"], np.array(entries[0]["rotation"])[:, 2])
    np.testing.assert_allclose(cameras[0].project(ahead), [3958 / 2, 2968 / 2, 1])


@needs_shared
def test_a_real_blender_file_looks_at_the_origin_with_z_up():
    with pytest.warns(UserWarning, match="using 800x800"):
        (camera,) = sv.load_cameras(REAL / "blender_transforms_train.json")
    np.testing.assert_allclose(camera.project([0, 0, 0]), [400, 400, 4.0311], atol=1e-3)
    assert camera.K[0, 0] == pytest.approx(1111.111, abs=1e-3)
    assert camera.project([0, 0, 1])[1] < 400


@needs_shared
def test_a_real_camera_path_looks_at_the_origin():
    cameras = sv.load_cameras(REAL / "nerfstudio_camera_path.json")
    assert [(camera.width, camera.height, round(camera.fov, 6)) for camera in cameras] == [(450, 800, 50)] * 4
    np.testing.assert_allclose(cameras[0].position, [2.75, 0, 1], atol=1e-9)
    np.testing.assert_allclose(cameras[0].project([0, 0, 0]), [225, 400, np.hypot(2.75, 1)], atol=1e-6)
