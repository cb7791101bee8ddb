"""Camera files: 3DGS cameras.json, COLMAP models, transforms.json and nerfstudio camera paths."""

import json
import math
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
COLMAP_FOLDERS = (".", "0", "sparse/0", "sparse", "colmap/sparse/0")
KNOWN_FILES = "a 3DGS cameras.json, a transforms.json, a nerfstudio camera_path.json or a COLMAP model"


def load_cameras(
    path: str | os.PathLike[str],
    *,
    transform: ArrayLike | str | os.PathLike[str] | None = None,
    default_size: tuple[int, int] | None = None,
    distortion: bool = True,
) -> list[Camera]:
    """Read the cameras of a camera file, a COLMAP model or a dataset's folder.

    Args:
        path: A `cameras.json`, `transforms.json` or `camera_path.json` under any name, a file of a COLMAP
            model, or a folder that holds one of these.
        transform: The change from the file's world to the scene's. It is a (4, 4) or (3, 4) matrix for
            column vectors, a `.json`, `.npy`, `.txt` or `.csv` file that holds one, or nerfstudio's
            `dataparser_transforms.json`.
        default_size: The width and height in pixels, for a `transforms.json` that states no size and
            whose images are missing.
        distortion: Whether the cameras keep their lens distortion, so that renders match the photographs
            as they were taken. With False they keep their intrinsics and projection, and lose the rest.

    Returns:
        The cameras, each named for its image. COLMAP's are in name order, and others in the file's order.

    Raises:
        FormatError: The file is damaged or holds no cameras, or a lens has a model that is not drawn.
        OSError: The file cannot be opened.
        ValueError: `transform` is a matrix, but not an invertible affine one.
    """
    source = Path(os.path.expanduser(path))
    file = read_cameras(source, default_size)
    to_scene = np.eye(4) if transform is None else world_transform(transform, file)
    for text in file.warnings:
        warnings.warn(f"{source}: {text}", stacklevel=2)
    with blaming(source):
        return moved(file.with_distortion() if distortion else file.cameras, to_scene)


def save_cameras(
    cameras: Iterable[Camera], path: str | os.PathLike[str], *, fps: float | None = None
) -> None:
    """Write cameras as a `transforms.json`, from which `load_cameras` reads them back.

    The file keeps each camera's name, pose, size, projection, distortion, and near and far planes. It is
    written whole or not at all.

    Args:
        cameras: At least one perspective, fisheye, orthographic or equirectangular camera.
        path: The file to write.
        fps: Frames a second, if the cameras are the frames of a film. `splatview render` plays them at
            that rate.

    Raises:
        ValueError: There are no cameras, the format cannot hold one's lens, or `fps` is not positive.
        OSError: The file cannot be written.
    """
    listed = list(cameras)
    if not listed:
        raise ValueError("there are no cameras to save")
    document = nerfstudio.transforms_document(listed)
    if fps is not None:
        if not 0 < fps < math.inf:
            raise ValueError(f"fps must be positive; got {fps!r}")
        document = {"fps": float(fps), **document}
    with whole_file(os.path.expanduser(path)) as file:
        file.write(f"{json.dumps(document, indent=1)}\n".encode())


def read_cameras(source: Path, default_size: tuple[int, int] | None = None) -> CameraFile:
    """Read all that a camera file, or the one in a folder, says."""
    file = _read(locate(source), default_size)
    if not file.cameras:
        raise FormatError(f"{source}: holds no cameras")
    return file


def names_are_paths(source: Path) -> bool:
    """Tell whether the cameras' names are paths from the camera file to images, as in a transforms.json."""
    file = locate(source)
    if colmap.is_part(file):
        return False
    document = read_json(file, KNOWN_FILES)
    return isinstance(document, dict) and "frames" in document


def locate(path: Path) -> Path:
    """Find the camera file in a dataset's or a training run's folder. A file is returned as it is."""
    if not path.is_dir():
        return path
    models = [f"{folder}/images{suffix}" for folder in COLMAP_FOLDERS for suffix in colmap.SUFFIXES]
    for name in (*JSON_NAMES, *models):
        if (path / name).is_file():
            return path / name
    if splits := sorted(file.name for file in path.glob("transforms_*.json")):
        raise FormatError(f"{path}: name one of its splits: {', '.join(splits)}")
    raise FormatError(f"{path}: holds no camera file; expected {KNOWN_FILES}")


def _read(path: Path, default_size: tuple[int, int] | None) -> CameraFile:
    if colmap.is_part(path):
        return colmap.read(path)
    match read_json(path, KNOWN_FILES):
        case list(entries):
            return inria.read(path, entries)
        case {"camera_path": list()} as document:
            return nerfstudio.read_camera_path(path, document)
        case {"frames": list()} as document:
            return nerfstudio.read_transforms(path, document, default_size)
        case {"transform": _, "scale": _}:
            raise FormatError(f"{path}: holds no cameras; give it as their transform (--camera-transform)")
    raise FormatError(f"{path}: is not {KNOWN_FILES}")
