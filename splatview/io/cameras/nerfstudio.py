"""transforms.json (nerfstudio, Instant NGP, Blender) and nerfstudio's camera_path.json.

Both hold camera-to-world poses in OpenGL axes.
"""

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
from .common import (
    CameraFile,
    Distortion,
    affine_rows,
    blaming,
    fields_of,
    make_camera,
    number,
    positive,
    whole_sphere_focal,
)

BLENDER_SIZE = (800, 800)  # the size of every image in the synthetic NeRF scenes
IMAGE_SUFFIXES = ("", ".png", ".jpg", ".jpeg")  # Blender-style files leave the suffix out
OWN_KEY = "splatview"  # under it, a frame holds what the format has no field for

PACKED_TERMS = ("k1", "k2", "k3", "k4", "p1", "p2")  # the order of the field distortion_params
OPENCV_TERMS = ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6")
FISHEYE_TERMS = ("k1", "k2", "k3", "k4")

# The camera_model that is written for each projection. ORTHOGRAPHIC is splatview's own.
CAMERA_MODELS = {
    "perspective": "OPENCV",
    "fisheye": "OPENCV_FISHEYE",
    "equirectangular": "EQUIRECTANGULAR",
    "orthographic": "ORTHOGRAPHIC",
}
UNSUPPORTED_MODELS = ("omnidirectional", "vr180", "ortho")  # nerfstudio's stereo pairs and orthophotos

# This is what nerfstudio did to COLMAP's world before it began to record it as applied_transform.
UNRECORDED_TRANSFORM = np.array([[0.0, 1, 0, 0], [1, 0, 0, 0], [0, 0, -1, 0], [0, 0, 0, 1]])


def read_transforms(path: Path, document: dict[str, Any], default_size: tuple[int, int] | None) -> CameraFile:
    """Read a transforms.json, in which a frame's own fields override those at the top level."""
    file, shared, folder = CameraFile(path), fields_of(document), Folder(path.parent)
    with blaming(path):
        if "applied_transform" in shared:
            file.applied_transform = affine_rows("applied_transform", shared["applied_transform"])
        elif (path.parent / "colmap/sparse/0").exists():
            file.applied_transform = UNRECORDED_TRANSFORM
        file.applied_scale = positive(shared, "applied_scale", 1)
        if "fps" in shared:
            file.fps = positive(shared, "fps")
    size_was_guessed = False
    for index, frame in enumerate(document["frames"]):
        with blaming(path, f"frame {index}"):
            fields = shared | fields_of(frame)
            name = str(fields.get("file_path", f"{index:05d}"))
            size = _stated_size(fields) or _image_size(folder, name) or default_size
            if size is None:
                size, size_was_guessed = _guessed_size(fields), True
            camera = _frame_camera(fields, name, size)
            file.add(camera, _distortion(fields, camera.projection))
            file.is_dataset = OWN_KEY not in fields
    if size_was_guessed:
        width, height = BLENDER_SIZE
        file.warnings.append(f"has no w and h, and its images are not in its folder: using {width}x{height}")
    return file


def read_camera_path(path: Path, document: dict[str, Any]) -> CameraFile:
    """Read a path from nerfstudio's viewer. It lists every frame, so its keyframes are not needed."""
    file, shared = CameraFile(path, applied_transform=None), fields_of(document)
    frames = document["camera_path"]
    with blaming(path):
        size = number(shared, "render_width"), number(shared, "render_height")
        projection = _projection(shared.get("camera_type"))
        if "fps" in shared:
            file.fps = positive(shared, "fps")
        elif shared.get("seconds"):
            file.fps = len(frames) / positive(shared, "seconds")
    if "crop" in shared:
        file.warnings.append("has a crop box, which is no part of its cameras; the whole scene is drawn")
    for index, frame in enumerate(frames):
        with blaming(path, f"frame {index}"):
            fields = fields_of(frame)
            if projection == "equirectangular":
                focal = whole_sphere_focal(size)
            else:
                length = _focal_for_angle(size[1], math.radians(number(fields, "fov")), "fov")
                focal = length, length
            view = _view_matrix("camera_to_world", fields)
            file.cameras.append(make_camera(f"{index:05d}", view, size, focal, projection=projection))
    return file


def transforms_document(cameras: Sequence[Camera]) -> dict[str, Any]:
    """Make the document from which read_transforms reads these cameras."""
    frames = [_frame_fields(camera) for camera in cameras]
    return {"camera_model": frames[0]["camera_model"], "frames": frames}


def _frame_fields(camera: Camera) -> dict[str, Any]:
    if camera.projection not in CAMERA_MODELS:
        raise ValueError(
            f"a transforms.json cannot hold a {camera.projection} camera, only these: "
            f"{', '.join(CAMERA_MODELS)}"
        )
    (fx, _, cx), (_, fy, cy), _ = camera.K.tolist()
    if camera.projection == "equirectangular":
        fx, fy = fx * math.pi, fy * math.pi  # see _focal
    is_rational = len(camera.distortion) == len(OPENCV_TERMS)
    term_names = FISHEYE_TERMS if camera.projection == "fisheye" else OPENCV_TERMS
    return {
        "file_path": camera.name,
        "transform_matrix": (np.linalg.inv(camera.view) @ FLIP_YZ).tolist(),
        "camera_model": "FULL_OPENCV" if is_rational else CAMERA_MODELS[camera.projection],
        "w": camera.width,
        "h": camera.height,
        "fl_x": fx,
        "fl_y": fy,
        "cx": cx,
        "cy": cy,
        **dict(zip(term_names, camera.distortion, strict=False)),
        OWN_KEY: {
            "near": float(camera.near),
            "far": float(camera.far) if camera.far < math.inf else None,  # JSON has no infinity
            "reversed_z": bool(camera.reversed_z),
        },
    }


def _frame_camera(fields: dict[str, Any], name: str, size: tuple[float, float]) -> Camera:
    """Make the camera of one frame, without its distortion."""
    model = fields.get("camera_model")
    if OWN_KEY in fields and model == CAMERA_MODELS["orthographic"]:
        projection = "orthographic"
    elif fields.get("is_fisheye"):  # Instant NGP
        projection = "fisheye"
    else:
        projection = _projection(model)
    view = _view_matrix("transform_matrix", fields)
    centre = number(fields, "cx", size[0] / 2), number(fields, "cy", size[1] / 2)
    camera = make_camera(name, view, size, _focal(fields, size, projection), centre, projection)
    if OWN_KEY not in fields:
        return camera
    own = fields_of(fields[OWN_KEY])
    near, far = number(own, "near", camera.near), number(own, "far", camera.far)
    return replace(camera, near=near, far=far, reversed_z=bool(own.get("reversed_z")))


def _distortion(fields: dict[str, Any], projection: str) -> Distortion:
    packed = np.ravel(fields.get("distortion_params", ())).tolist()
    fields = fields | dict(zip(PACKED_TERMS, packed, strict=False))
    terms = {name: number(fields, name, 0) for name in OPENCV_TERMS}
    has_more_packed = any(packed[len(PACKED_TERMS) :])
    if not any(terms.values()) and not has_more_packed:
        return ()
    if projection == "equirectangular":  # nerfstudio ignores a panorama's terms too
        return ()
    if projection == "fisheye":
        if has_more_packed or any(terms[name] for name in OPENCV_TERMS if name not in FISHEYE_TERMS):
            return "fisheye with terms beyond k1 to k4"
        return tuple(terms[name] for name in FISHEYE_TERMS)
    if "k5" in fields or "k6" in fields or fields.get("camera_model") == "FULL_OPENCV":
        count = 8
    elif terms["k4"]:
        return "perspective with a k4 for r^8"  # OpenCV's k4 is in the denominator
    else:
        count = 5 if "k3" in fields else 4
    return tuple(terms[name] for name in OPENCV_TERMS[:count])


def _view_matrix(name: str, fields: dict[str, Any]) -> Matrix:
    return FLIP_YZ @ np.linalg.inv(affine_rows(name, fields[name]))


def _projection(model: object) -> str:
    """Translate a camera_model or a camera_type into Camera's name for the projection."""
    name = str(model).strip().lower()
    if name.startswith(UNSUPPORTED_MODELS):
        raise ValueError(f"{model} cameras are not supported, only perspective, fisheye and equirectangular")
    if name == "equirectangular":
        return name
    return "fisheye" if "fisheye" in name else "perspective"


def _focal_for_angle(side: float, angle: float, name: str) -> float:
    if not 0 < angle < math.pi:
        raise ValueError(f"{name} comes to {math.degrees(angle):g} degrees, but must be between 0 and 180")
    return side / 2 / math.tan(angle / 2)


def _focal(fields: dict[str, Any], size: tuple[float, float], projection: str) -> tuple[float, float]:
    """Find the focal lengths in pixels. Where a file has only one, the pixels are square."""
    if projection == "equirectangular":
        # nerfstudio counts a panorama's pixels per half turn, and Camera counts them per radian.
        width, height = size
        return number(fields, "fl_x", width / 2) / math.pi, number(fields, "fl_y", height) / math.pi
    lengths = []
    for axis, side in zip("xy", size, strict=True):
        length, angle = f"fl_{axis}", f"camera_angle_{axis}"
        if length in fields:
            lengths.append(number(fields, length))
        elif angle in fields:
            lengths.append(_focal_for_angle(side, number(fields, angle), f"{angle}, in radians,"))
    if not lengths:
        raise ValueError("has no focal length: neither fl_x nor camera_angle_x")
    return lengths[0], lengths[-1]


def _stated_size(fields: dict[str, Any]) -> tuple[float, float] | None:
    if "w" in fields or "h" in fields:
        return number(fields, "w"), number(fields, "h")
    return None


def _guessed_size(fields: dict[str, Any]) -> tuple[int, int]:
    if fields.keys() & {"fl_x", "fl_y", "cx", "cy"}:
        raise ValueError("has intrinsics in pixels but no w and h, and its image is not in the file's folder")
    return BLENDER_SIZE


def _image_size(folder: Folder, name: str) -> tuple[int, int] | None:
    """Read the size of a frame's image, which is looked for only below the file's own folder."""
    for suffix in IMAGE_SUFFIXES:
        try:
            with Image.open(folder.locate(name + suffix)) as image:
                return image.size
        except FormatError:  # the image is missing, or outside the folder
            continue
        except (OSError, Image.DecompressionBombError) as error:
            raise ValueError(f"the size of its image cannot be read: {error}") from error
    return None
