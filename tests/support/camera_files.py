"""Cameras written in each file format, from the formats' definitions and without the readers' code."""

import json
import math

import numpy as np
import pycolmap

import splatview as sv

AXES = np.diag([1.0, -1.0, -1.0, 1.0])


def ring(count=3, width=48, height=32, names=None):
    """Cameras at different heights around the origin."""
    names = names or [f"view_{index}.jpg" for index in range(count)]
    return [
        sv.Camera.look_at(
            (3 * math.sin(0.7 * index), -0.5 - 0.2 * (index % 3), -3 * math.cos(0.7 * index)),
            (0, 0, 0),
            width=width,
            height=height,
            name=name,
        )
        for index, name in enumerate(names)
    ]


def assert_same_cameras(cameras, expected):
    assert len(cameras) == len(expected)
    for camera, other in zip(cameras, expected, strict=True):
        assert (camera.width, camera.height) == (other.width, other.height)
        assert camera.projection == other.projection
        np.testing.assert_allclose(camera.view, other.view, atol=1e-5)
        np.testing.assert_allclose(camera.K, other.K, atol=1e-5)


def write_json(path, document):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(document, indent=1, ensure_ascii=False), encoding="utf-8")
    return path


def inria_document(cameras):
    return [
        {
            "id": index,
            "img_name": camera.name,
            "width": camera.width,
            "height": camera.height,
            "position": (-camera.view[:3, :3].T @ camera.view[:3, 3]).tolist(),
            "rotation": camera.view[:3, :3].T.tolist(),
            "fx": camera.K[0, 0],
            "fy": camera.K[1, 1],
        }
        for index, camera in enumerate(cameras)
    ]


def opengl_pose(camera):
    return np.linalg.inv(camera.view) @ AXES


def transforms_document(cameras):
    frames = [
        {
            "file_path": camera.name,
            "transform_matrix": opengl_pose(camera).tolist(),
            **dict(zip(("fl_x", "cx", "fl_y", "cy"), camera.K.ravel()[[0, 2, 4, 5]].tolist(), strict=True)),
            "w": float(camera.width),
            "h": float(camera.height),
        }
        for camera in cameras
    ]
    model = "OPENCV_FISHEYE" if cameras[0].projection == "fisheye" else "OPENCV"
    return {"camera_model": model, "k1": 0.0, "frames": frames}


def blender_document(cameras):
    frames = [
        {"file_path": camera.name, "transform_matrix": opengl_pose(camera).tolist()} for camera in cameras
    ]
    return {"camera_angle_x": 2 * math.atan(cameras[0].width / 2 / cameras[0].K[0, 0]), "frames": frames}


def path_document(cameras):
    frames = [
        {
            "camera_to_world": opengl_pose(camera).ravel().tolist(),
            "fov": math.degrees(2 * math.atan(camera.height / 2 / camera.K[1, 1])),
        }
        for camera in cameras
    ]
    return {"render_width": cameras[0].width, "render_height": cameras[0].height, "camera_path": frames}


def colmap_model(cameras, model=None, parameters=None):
    """A pycolmap reconstruction in which every other image has 2D points."""
    reconstruction = pycolmap.Reconstruction()
    for key, camera in enumerate(cameras, 1):
        lens = pycolmap.Camera(
            camera_id=key + 10,
            model=model or ("FISHEYE" if camera.projection == "fisheye" else "PINHOLE"),
            width=camera.width,
            height=camera.height,
            params=camera.K.ravel()[[0, 4, 2, 5]] if parameters is None else parameters,
        )
        reconstruction.add_camera_with_trivial_rig(lens)
        points = np.random.default_rng(key).random((key * (key % 2), 2)) * 30
        image = pycolmap.Image(name=camera.name, keypoints=points, camera_id=key + 10, image_id=key)
        reconstruction.add_image_with_trivial_frame(image, pycolmap.Rigid3d(camera.view[:3]))
    return reconstruction


def write_colmap(folder, model, kind):
    folder.mkdir(parents=True, exist_ok=True)
    getattr(model, f"write_{kind}")(folder)
    return folder


WRITERS = {
    "inria": lambda folder, cameras: write_json(folder / "cameras.json", inria_document(cameras)),
    "transforms": lambda folder, cameras: write_json(
        folder / "transforms.json", transforms_document(cameras)
    ),
    "camera_path": lambda folder, cameras: write_json(folder / "camera_path.json", path_document(cameras)),
    "colmap_text": lambda folder, cameras: write_colmap(folder / "sparse/0", colmap_model(cameras), "text"),
    "colmap_binary": lambda folder, cameras: write_colmap(
        folder / "sparse/0", colmap_model(cameras), "binary"
    ),
}
