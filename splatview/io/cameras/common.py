"""What the camera readers share."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...camera import Camera, Matrix, affine_matrix
from ...errors import FormatError
from ..diagnosis import HEAD, check_not_stand_in


@dataclass
class CameraFile:
    """What a reader found."""

    cameras: list[Camera] = field(default_factory=list)
    # By a camera's index: its distortion as Camera takes it, or the name of a model that Camera lacks.
    lenses: dict[int, tuple[float, ...] | str] = field(default_factory=dict)
    ids: dict[str, int] = field(default_factory=dict)  # COLMAP's, by name
    warnings: list[str] = field(default_factory=list)
    # From the world of the capture to the file's; None where the file is in the trained scene's world.
    applied: Matrix | None = field(default_factory=lambda: np.eye(4))
    applied_scale: float = 1.0  # nerfstudio counts it in a run's scale, though it moved no pose

    def add(self, camera: Camera, lens: tuple[float, ...] | str) -> None:
        if any(lens):
            self.lenses[len(self.cameras)] = lens
        self.cameras.append(camera)

    def with_lenses(self) -> list[Camera]:
        cameras = list(self.cameras)
        for index, lens in self.lenses.items():
            if isinstance(lens, str):
                raise ValueError(
                    f"the lens of {cameras[index].name!r} is {lens}, and only OpenCV's distortion is drawn; "
                    "undistort the dataset first"
                )
            if not all(abs(term) < 1e15 for term in lens):
                raise ValueError(f"the distortion of {cameras[index].name!r} is out of range: {lens}")
            cameras[index] = replace(cameras[index], distortion=lens)
        return cameras


@contextmanager
def blaming(path: Path, place: str = "") -> Iterator[None]:
    """Turn the errors that bad values cause into a FormatError that says where they are."""
    where = f"{path}: {place}" if place else str(path)
    try:
        with np.errstate(all="raise", under="ignore"):
            yield
    except KeyError as error:
        raise FormatError(f"{where}: {error} is missing") from error
    except (TypeError, ValueError, ArithmeticError) as error:
        raise FormatError(f"{where}: {error}") from error


def checked(path: Path) -> Path:
    """The path, unless its file is empty or is what a failed download left."""
    with open(path, "rb") as file:
        check_not_stand_in(file.read(HEAD), f"{path}: the file")
    return path


def read_json(path: Path, expected: str) -> Any:
    try:
        return json.loads(checked(path).read_bytes())
    except (ValueError, RecursionError) as error:
        raise FormatError(f"{path}: is not valid JSON ({error}); expected {expected}") from error


def fields_of(entry: Any) -> dict[str, Any]:
    """A JSON object without its nulls, which writers put for values that they lack."""
    if not isinstance(entry, dict):
        raise TypeError(f"expected an object with named fields; got {type(entry).__name__}")
    return {name: value for name, value in entry.items() if value is not None}


def number(fields: dict[str, Any], name: str, default: float | None = None) -> float:
    value = fields[name] if default is None else fields.get(name, default)
    try:
        return float(value)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be a number; got {value!r:.40}") from None


def positive(fields: dict[str, Any], name: str, default: float | None = None) -> float:
    if not 0 < (value := number(fields, name, default)) < np.inf:
        raise ValueError(f"{name} must be positive; got {value}")
    return value


def affine_rows(name: str, values: Any) -> Matrix:
    """An invertible 4x4 transform from its top three rows or all four, nested or flat."""
    try:
        array = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be a 4x4 or 3x4 matrix of numbers") from None
    if array.shape not in ((4, 4), (3, 4), (16,), (12,)):
        raise ValueError(f"{name} must be a 4x4 or 3x4 matrix; got shape {array.shape}")
    matrix = affine_matrix(name, np.append(array, [0, 0, 0, 1])[:16].reshape(4, 4))
    if np.linalg.matrix_rank(matrix[:3, :3]) < 3:
        raise ValueError(f"{name} cannot be inverted")
    return matrix


def make_camera(
    name: str,
    view: NDArray[Any],
    size: tuple[Any, Any],
    focal: tuple[float, float],
    centre: tuple[float, float] | None = None,
    fisheye: bool = False,
) -> Camera:
    (fx, fy), (cx, cy) = focal, centre or (size[0] / 2, size[1] / 2)
    K = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])
    return Camera(view, K, *size, projection="fisheye" if fisheye else "perspective", name=name)
