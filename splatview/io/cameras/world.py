"""The change of world between a camera file and the scene that was trained from it."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...camera import Camera, Matrix
from .common import CameraFile, affine_rows, blaming, checked, positive, read_json


def moved(cameras: Iterable[Camera], to_scene: Matrix) -> list[Camera]:
    """The cameras in another world. Their pictures stay the same, and depth is in that world's units."""
    from_scene, result = np.linalg.inv(to_scene), []
    for camera in cameras:
        view = camera.view @ from_scene
        scale = abs(np.linalg.det(view)) ** (1 / 3)
        if abs(scale - 1) < 1e-5:
            result.append(replace(camera, view=view))
            continue
        K = camera.K * [scale, scale, 1] if camera.projection == "orthographic" else camera.K
        near = camera.near if camera.near == Camera.near else camera.near / scale  # the default has no unit
        view = np.diag([1 / scale] * 3 + [1]) @ view
        result.append(replace(camera, view=view, K=K, near=near, far=camera.far / scale))
    return result


def world_matrix(name: str, values: Any) -> Matrix:
    """A checked change of world, after which the cameras still fit the GPU's float32."""
    matrix = affine_rows(name, values)
    if np.abs(matrix).max() > 1e15 or np.abs(matrix[:3, :3]).max() < 1e-15:
        raise ValueError(f"{name} scales or moves the world by more than 1e15")
    return matrix


def world_transform(transform: ArrayLike | str | os.PathLike[str], file: CameraFile) -> Matrix:
    """The matrix from the file's world to the scene's."""
    if not isinstance(transform, str | os.PathLike):
        return world_matrix("transform", transform)
    path = Path(os.path.expanduser(transform))
    if path.is_dir():  # a nerfstudio run
        path /= "dataparser_transforms.json"
    with blaming(path):
        content = _read(path)
        if not isinstance(content, dict):
            return world_matrix("the transform", content)
        scale = positive(content, "scale") / file.applied_scale
        from_capture = np.diag([scale, scale, scale, 1]) @ affine_rows("transform", content["transform"])
        world_matrix("the transform", from_capture)
    if file.applied is None:
        file.warnings.append(f"is already in the trained scene's world, so {path.name} is not applied")
        return np.eye(4)
    # nerfstudio's matrix starts from the capture's world, which transforms.json has already left.
    return from_capture @ np.linalg.inv(file.applied)


def _read(path: Path) -> Any:
    match checked(path).suffix.lower():
        case ".npy":
            try:  # mapped, so that a header cannot ask for more memory than the file has bytes
                return np.lib.format.open_memmap(path, mode="r")
            except (ValueError, SyntaxError, TokenError, RecursionError) as error:
                raise ValueError(f"is damaged, or is not a NumPy array of numbers ({error})") from error
        case ".txt" | ".csv":
            return np.loadtxt(path.read_text("utf-8-sig").replace(",", " ").splitlines())
    return read_json(path, "a 4x4 matrix or a dataparser_transforms.json")
