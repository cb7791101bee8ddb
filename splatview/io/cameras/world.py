"""The change of world between a camera file and the scene that was trained from it."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...camera import Matrix
from .common import CameraFile, affine_rows, blaming, checked, number, read_json


def world_transform(transform: ArrayLike | str | os.PathLike[str], file: CameraFile) -> Matrix:
    """The matrix from the file's world to the scene's."""
    if not isinstance(transform, str | os.PathLike):
        return affine_rows("transform", transform)
    path = Path(os.path.expanduser(transform))
    if path.is_dir():  # a nerfstudio run
        path /= "dataparser_transforms.json"
    with blaming(path):
        content = _read(path)
        if not isinstance(content, dict):
            return affine_rows("the transform", content)
        scale = number(content, "scale")
        if not 0 < scale < np.inf:
            raise ValueError(f"scale must be positive; got {scale}")
        from_capture = np.diag([scale, scale, scale, 1]) @ affine_rows("transform", content["transform"])
    if file.applied is None:
        file.warnings.append(f"is already in the trained scene's world, so {path.name} is not applied")
        return np.eye(4)
    # nerfstudio's matrix starts from the capture's world, which transforms.json has already left.
    return from_capture @ np.linalg.inv(file.applied)


def _read(path: Path) -> Any:
    match checked(path).suffix.lower():
        case ".npy":
            with open(path, "rb") as file:
                return np.lib.format.read_array(file, allow_pickle=False)
        case ".txt" | ".csv":
            return np.loadtxt(path.read_text("utf-8-sig").replace(",", " ").splitlines())
    return read_json(path, "a 4x4 matrix or a dataparser_transforms.json")
