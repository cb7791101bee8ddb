"""Camera files: 3DGS cameras.json, COLMAP models, transforms.json and nerfstudio camera paths."""

import json
import os
import warnings
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from ...camera import Camera
from ...common.files import whole_file
from ...errors import FormatError
from . import colmap, inria, nerfstudio
from .common import CameraFile, blaming, read_json
from .world import moved, world_transform

__all__ = ["load_cameras", "locate", "names_are_paths", "read_cameras", "save_cameras"]

JSON_NAMES = ("cameras.json", "transforms.json", "camera_path.json")
MODEL_FOLDERS = (".", "0", "sparse/0", "sparse", "colmap/sparse/0")
KINDS = "a 3DGS cameras.json, a transforms.json, a nerfstudio camera_path.json or a COLMAP model"


def load_cameras(
    path: str | os.PathLike[str],
    *,
    transform: ArrayLike | str | os.PathLike[str] | None = None,
    default_size: tuple[int, int] | None = None,
    distortion: bool = False,
) -> list[Camera]:
    """The cameras of a file, a COLMAP model or a dataset's folder, each named for its image.

    transform takes the file's world to the scene's: a 4x4 matrix, a file that holds one, or nerfstudio's
    dataparser_transforms.json. default_size is for a transforms.json that has no size and no images.
    With distortion, the cameras keep their lenses' coefficients.
    """
    source = Path(os.path.expanduser(path))
    file = read_cameras(source, default_size)
    to_scene = np.eye(4) if transform is None else world_transform(transform, file)
    if file.lenses and not distortion:
        file.warnings.append(
            f"{len(file.lenses)} of {len(file.cameras)} cameras have lens distortion, which is not applied: "
            "renders match undistorted images. --distortion, or distortion=True, applies it"
        )
    for text in file.warnings:
        warnings.warn(f"{source}: {text}", stacklevel=2)
    with blaming(source):
        return moved(file.with_lenses() if distortion else file.cameras, to_scene)


def save_cameras(cameras: Iterable[Camera], path: str | os.PathLike[str]) -> None:
    """Write a transforms.json, whole or not at all. Lenses come back with load_cameras(distortion=True)."""
    if not (listed := list(cameras)):
        raise ValueError("there are no cameras to save")
    text = json.dumps(nerfstudio.transforms_of(listed), indent=1)
    with whole_file(os.path.expanduser(path)) as file:
        file.write(f"{text}\n".encode())


def read_cameras(source: Path, default_size: tuple[int, int] | None = None) -> CameraFile:
    file = _read(locate(source), default_size)
    if not file.cameras:
        raise FormatError(f"{source}: holds no cameras")
    return file


def names_are_paths(source: Path) -> bool:
    """Whether the cameras' names are their images' paths from the camera file, as in a transforms.json."""
    file = locate(source)
    document = None if colmap.is_part(file) else read_json(file, KINDS)
    return isinstance(document, dict) and "frames" in document


def locate(folder: Path) -> Path:
    """The camera file that a dataset's or a training run's folder stands for. A file stands for itself."""
    if not folder.is_dir():
        return folder
    models = [f"{model}/images{suffix}" for model in MODEL_FOLDERS for suffix in colmap.SUFFIXES]
    for name in (*JSON_NAMES, *models):
        if (folder / name).is_file():
            return folder / name
    if splits := sorted(file.name for file in folder.glob("transforms_*.json")):
        raise FormatError(f"{folder}: name one of its splits: {', '.join(splits)}")
    raise FormatError(f"{folder}: holds no camera file; expected {KINDS}")


def _read(path: Path, default_size: tuple[int, int] | None) -> CameraFile:
    if colmap.is_part(path):
        return colmap.read(path)
    match read_json(path, KINDS):
        case list(entries):
            return inria.read(path, entries)
        case {"camera_path": list()} as document:
            return nerfstudio.read_camera_path(path, document)
        case {"frames": list()} as document:
            return nerfstudio.read_transforms(path, document, default_size)
        case {"transform": _, "scale": _}:
            raise FormatError(f"{path}: holds no cameras; give it as their transform (--camera-transform)")
    raise FormatError(f"{path}: is not {KINDS}")
