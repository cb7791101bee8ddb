"""transforms.json (nerfstudio, Instant NGP, Blender) and camera_path.json: camera-to-world, OpenGL axes."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ...camera import FLIP_YZ, Camera, Matrix
from ...errors import FormatError
from ..companions import Folder
from .common import CameraFile, affine_rows, blaming, fields_of, make_camera, number, positive

BLENDER_SIZE = (800, 800)  # of every image in the synthetic NeRF scenes
PACKED_TERMS = ("k1", "k2", "k3", "k4", "p1", "p2")  # the order of distortion_params
OPENCV_TERMS = ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6")
FISHEYE_TERMS = ("k1", "k2", "k3", "k4")
MODELS = {"perspective": "OPENCV", "fisheye": "OPENCV_FISHEYE", "orthographic": "ORTHOGRAPHIC"}
OWN = "splatview"  # the key of what the format has no field for
# What nerfstudio did to COLMAP's world before it began to record that.
OLD_APPLIED = np.array([[0.0, 1, 0, 0], [1, 0, 0, 0], [0, 0, -1, 0], [0, 0, 0, 1]])
IMAGE_SUFFIXES = ("", ".png", ".jpg", ".jpeg")  # Blender-style files leave the suffix out
UNSUPPORTED = ("equirectangular", "omnidirectional", "vr180", "ortho")


def read_transforms(path: Path, document: dict[str, Any], default_size: tuple[int, int] | None) -> CameraFile:
    file, shared, sizeless = CameraFile(), fields_of(document), 0
    with blaming(path):
        if "applied_transform" in shared:
            file.applied = affine_rows("applied_transform", shared["applied_transform"])
        elif (path.parent / "colmap/sparse/0").exists():
            file.applied = OLD_APPLIED
        file.applied_scale = positive(shared, "applied_scale", 1)
    for index, frame in enumerate(document["frames"]):
        with blaming(path, f"frame {index}"):
            fields = shared | fields_of(frame)
            name = str(fields.get("file_path", f"{index:05d}"))
            size = _stated_size(fields) or _image_size(Folder(path.parent), name)
            if size is None:
                sizeless += 1
                size = default_size or _guessed_size(fields)
            centre = number(fields, "cx", size[0] / 2), number(fields, "cy", size[1] / 2)
            model = fields.get("camera_model")
            orthographic = OWN in fields and model == MODELS["orthographic"]
            fisheye = not orthographic and (_is_fisheye(model) or bool(fields.get("is_fisheye")))
            view = _view("transform_matrix", fields)
            camera = make_camera(name, view, size, _focal(fields, size), centre, fisheye)
            if OWN in fields:
                camera = _with_own_settings(camera, fields_of(fields[OWN]), orthographic)
            file.add(camera, _distortion(fields, fisheye))
    if sizeless and not default_size:
        width, height = BLENDER_SIZE
        file.warnings.append(f"has no w and h, and its images are not in its folder: using {width}x{height}")
    return file


def read_camera_path(path: Path, document: dict[str, Any]) -> CameraFile:
    file, shared = CameraFile(applied=None), fields_of(document)
    with blaming(path):
        size = number(shared, "render_width"), number(shared, "render_height")
        fisheye = _is_fisheye(shared.get("camera_type"))
    for index, frame in enumerate(document["camera_path"]):
        with blaming(path, f"frame {index}"):
            fields = fields_of(frame)
            focal = _focal_for(size[1], math.radians(number(fields, "fov")), "fov")
            view = _view("camera_to_world", fields)
            file.cameras.append(make_camera(f"{index:05d}", view, size, (focal, focal), fisheye=fisheye))
    return file


def transforms_of(cameras: Sequence[Camera]) -> dict[str, Any]:
    """The document that read_transforms reads these cameras from."""
    frames = []
    for camera in cameras:
        (fx, _, cx), (_, fy, cy), _ = camera.K.tolist()
        terms = FISHEYE_TERMS if camera.projection == "fisheye" else OPENCV_TERMS
        far = float(camera.far) if camera.far < math.inf else None
        frames.append(
            {
                "file_path": camera.name,
                "transform_matrix": (np.linalg.inv(camera.view) @ FLIP_YZ).tolist(),
                "camera_model": "FULL_OPENCV" if len(camera.distortion) == 8 else MODELS[camera.projection],
                **{"w": camera.width, "h": camera.height, "fl_x": fx, "fl_y": fy, "cx": cx, "cy": cy},
                **dict(zip(terms, camera.distortion, strict=False)),
                OWN: {"near": float(camera.near), "far": far, "reversed_z": bool(camera.reversed_z)},
            }
        )
    return {"camera_model": frames[0]["camera_model"], "frames": frames}


def _with_own_settings(camera: Camera, own: dict[str, Any], orthographic: bool) -> Camera:
    return replace(
        camera,
        near=number(own, "near", camera.near),
        far=number(own, "far", camera.far),
        reversed_z=bool(own.get("reversed_z")),
        projection="orthographic" if orthographic else camera.projection,
    )


def _distortion(fields: dict[str, Any], fisheye: bool) -> tuple[float, ...] | str:
    """The terms in OpenCV's order, or the name of a model that OpenCV's formulas cannot express."""
    packed = np.ravel(fields.get("distortion_params", ())).tolist()
    fields = fields | dict(zip(PACKED_TERMS, packed, strict=False))
    terms = {name: number(fields, name, 0) for name in OPENCV_TERMS}
    if fisheye:
        more = any(packed[6:]) or any(terms[name] for name in terms.keys() - FISHEYE_TERMS)
        return "fisheye with terms beyond k1 to k4" if more else tuple(terms[name] for name in FISHEYE_TERMS)
    rational = "k5" in fields or "k6" in fields or fields.get("camera_model") == "FULL_OPENCV"
    if terms["k4"] and not rational:
        return "perspective with a k4 for r^8"  # OpenCV's k4 is in the denominator
    return tuple(terms.values())[: 8 if rational else 5 if "k3" in fields else 4]


def _view(name: str, fields: dict[str, Any]) -> Matrix:
    return FLIP_YZ @ np.linalg.inv(affine_rows(name, fields[name]))


def _is_fisheye(model: object) -> bool:
    name = str(model).lower()
    if name.startswith(UNSUPPORTED):
        raise ValueError(f"{model} cameras are not supported, only perspective and fisheye ones")
    return "fisheye" in name


def _focal_for(side: float, angle: float, name: str) -> float:
    if not 0 < angle < math.pi:
        raise ValueError(f"{name} comes to {math.degrees(angle):g} degrees, but must be between 0 and 180")
    return side / 2 / math.tan(angle / 2)


def _focal(fields: dict[str, Any], size: tuple[float, float]) -> tuple[float, float]:
    """Focal lengths in pixels. Where a file has only one, the pixels are square."""
    lengths = []
    for axis, side in zip("xy", size, strict=True):
        if (length := f"fl_{axis}") in fields:
            lengths.append(number(fields, length))
        elif (angle := f"camera_angle_{axis}") in fields:
            lengths.append(_focal_for(side, number(fields, angle), f"{angle}, in radians,"))
    if not lengths:
        raise ValueError("has no focal length: neither fl_x nor camera_angle_x")
    return lengths[0], lengths[-1]


def _stated_size(fields: dict[str, Any]) -> tuple[float, float] | None:
    return (number(fields, "w"), number(fields, "h")) if "w" in fields or "h" in fields else None


def _guessed_size(fields: dict[str, Any]) -> tuple[int, int]:
    if fields.keys() & {"fl_x", "fl_y", "cx", "cy"}:
        raise ValueError("has intrinsics in pixels but no w and h, and its image is not in the file's folder")
    return BLENDER_SIZE


def _image_size(folder: Folder, name: str) -> tuple[int, int] | None:
    """The size of a frame's image, which is looked for only below the file's own folder."""
    for suffix in IMAGE_SUFFIXES:
        try:
            with Image.open(folder.locate(name + suffix)) as image:
                return image.size
        except FormatError:  # missing, or outside
            continue
        except (OSError, Image.DecompressionBombError) as error:
            raise ValueError(f"the size of its image cannot be read: {error}") from error
    return None
