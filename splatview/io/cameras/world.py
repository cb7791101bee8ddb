"""The change of world between a camera file and the scene that was trained from it."""

import os
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...camera import Camera, Matrix
from ...common.arrays import map_npy
from .common import CameraFile, affine_rows, blaming, checked, positive, read_json

MAX_WORLD_CHANGE = 1e15  # as a scale or a distance; beyond it, cameras would not fit the GPU's float32


def moved(cameras: Iterable[Camera], to_scene: Matrix) -> list[Camera]:
    """Put cameras into another world. Their pictures stay the same, and depth is in that world's units."""
    from_scene = np.linalg.inv(to_scene)
    return [_with_unscaled_view(camera, camera.view @ from_scene) for camera in cameras]


def _with_unscaled_view(camera: Camera, view: Matrix) -> Camera:
    """Give the camera this view matrix, with any scale in it moved to the lengths that the camera holds."""
    scale = abs(np.linalg.det(view)) ** (1 / 3)
    if abs(scale - 1) < 1e-5:
        return replace(camera, view=view)
    view = np.diag([1 / scale, 1 / scale, 1 / scale, 1]) @ view
    K = camera.K * [scale, scale, 1] if camera.lens.has_parallel_rays else camera.K
    # The default near plane was not chosen for the old world, so it stays as it is.
    near = camera.near if camera.near == Camera.near else camera.near / scale
    return replace(camera, view=view, K=K, near=near, far=camera.far / scale)


def world_matrix(name: str, values: Any) -> Matrix:
    """Check a change of world, and return it as a 4x4 matrix. `name` is what errors call it."""
    matrix = affine_rows(name, values)
    if np.abs(matrix).max() > MAX_WORLD_CHANGE or np.abs(matrix[:3, :3]).max() < 1 / MAX_WORLD_CHANGE:
        raise ValueError(f"{name} scales or moves the world by more than 1e15")
    return matrix


def world_transform(transform: ArrayLike | str | os.PathLike[str], file: CameraFile) -> Matrix:
    """Turn load_cameras' `transform` argument into the matrix from the file's world to the scene's."""
    if not isinstance(transform, str | os.PathLike):
        return world_matrix("transform", transform)
    path = Path(os.path.expanduser(transform))
    if path.is_dir():  # a nerfstudio run
        path /= "dataparser_transforms.json"
    with blaming(path):
        content = _read_transform(path)
        if not isinstance(content, dict):
            return world_matrix("the transform", content)
        scale = positive(content, "scale") / file.applied_scale
        from_capture = np.diag([scale, scale, scale, 1]) @ affine_rows("transform", content["transform"])
        world_matrix("the transform", from_capture)
    if file.applied_transform is None:
        file.warnings.append(f"is already in the trained scene's world, so {path.name} is not applied")
        return np.eye(4)
    # nerfstudio's matrix starts from the capture's world, which transforms.json has already left.
    return from_capture @ np.linalg.inv(file.applied_transform)


def _read_transform(path: Path) -> Any:
    match checked(path).suffix.lower():
        case ".npy":
            return map_npy(path)  # mapped, so that its header cannot ask for more memory than it has bytes
        case ".txt" | ".csv":
            return _parse_rows(path.read_text("utf-8-sig"))
    return read_json(path, "a 4x4 matrix or a dataparser_transforms.json")


def _parse_rows(text: str) -> list[list[float]] | list[float]:
    """Parse a matrix as np.savetxt or print writes it, or as a spreadsheet saves it."""
    rows = []
    for number, line in enumerate(text.splitlines(), 1):
        line = re.sub(r'#.*|[\[\]"]', "", line).strip(" \t,;")
        if not line:
            continue
        has_decimal_commas = ";" in line  # spreadsheets use semicolons where the comma is the decimal mark
        cells = line.replace(",", ".").split(";") if has_decimal_commas else re.split(r"\s*,\s*|\s+", line)
        try:
            rows.append([float(cell) for cell in cells])
        except ValueError:
            raise ValueError(f"line {number} is not a row of numbers: {line!r:.80}") from None
        if len(rows[-1]) != len(rows[0]):
            raise ValueError(
                f"line {number} has {len(rows[-1])} numbers, and the first row has {len(rows[0])}"
            )
    is_flat = len(rows) == 1 or all(len(row) == 1 for row in rows)
    return [value for row in rows for value in row] if is_flat else rows
