"""What the readers of camera files share: their result, and checked ways to take values from JSON."""

import json
import math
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

# The coefficients in OpenCV's order, or the name of a model that OpenCV's formulas cannot express.
Distortion = tuple[float, ...] | str

MAX_COEFFICIENT = 1e15  # of distortion; products of larger ones would overflow the GPU's float32


@dataclass(slots=True)
class CameraFile:
    """All that a reader found in a camera file.

    Attributes:
        path: The file that was read.
        cameras: The cameras, without their distortion.
        distortions: The distortion of the cameras that state one, by their index.
        image_ids: COLMAP's id for each image's name, in the order of the file.
        is_dataset: Whether this is a kind of file that trainers learn from, so that its poses may not be
            in the trained scene's world.
        applied_transform: The change that nerfstudio made from the capture's world to the file's. It is
            None for a camera path, which is in the trained scene's world.
        applied_scale: A factor that nerfstudio counts in a run's scale, although it moved no pose.
        fps: The frames a second of a camera path.
        warnings: What the user should be told about the file.
    """

    path: Path = Path()
    cameras: list[Camera] = field(default_factory=list)
    distortions: dict[int, Distortion] = field(default_factory=dict)
    image_ids: dict[str, int] = field(default_factory=dict)
    is_dataset: bool = False
    applied_transform: Matrix | None = field(default_factory=lambda: np.eye(4))
    applied_scale: float = 1.0
    fps: float | None = None
    warnings: list[str] = field(default_factory=list)

    def add(self, camera: Camera, distortion: Distortion) -> None:
        if distortion:
            self.distortions[len(self.cameras)] = distortion
        self.cameras.append(camera)

    def with_distortion(self, *, keep_zeros: bool = False) -> list[Camera]:
        """Return the cameras with their distortion. One whose terms are all zero is dropped unless asked."""
        cameras = list(self.cameras)
        for index, distortion in self.distortions.items():
            name = cameras[index].name
            if isinstance(distortion, str):
                raise ValueError(
                    f"the lens of {name!r} is {distortion}, and only OpenCV's distortion is drawn; undistort "
                    "the dataset, or leave the distortion out with --no-distortion or distortion=False"
                )
            if not all(abs(term) < MAX_COEFFICIENT for term in distortion):
                raise ValueError(f"the distortion of {name!r} is out of range: {distortion}")
            if keep_zeros or any(distortion):
                cameras[index] = replace(cameras[index], distortion=distortion)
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
    """Return the path, but refuse a file that is empty or is what a failed download left."""
    with open(path, "rb") as file:
        check_not_stand_in(file.read(HEAD), f"{path}: the file")
    return path


def read_json(path: Path, expected: str) -> Any:
    """Parse a JSON file. `expected` says, for the error, what the file should have been."""
    try:
        return json.loads(checked(path).read_bytes())
    except (ValueError, RecursionError) as error:
        raise FormatError(f"{path}: is not valid JSON ({error}); expected {expected}") from error


def fields_of(entry: Any) -> dict[str, Any]:
    """Return a JSON object without its nulls, which writers put for values that they lack."""
    if not isinstance(entry, dict):
        raise TypeError(f"expected an object with named fields; got {type(entry).__name__}")
    return {name: value for name, value in entry.items() if value is not None}


def number(fields: dict[str, Any], name: str, default: float | None = None) -> float:
    """Take a field as a float. Without a default, the field is required."""
    value = fields[name] if default is None else fields.get(name, default)
    try:
        return float(value)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be a number; got {value!r:.40}") from None


def positive(fields: dict[str, Any], name: str, default: float | None = None) -> float:
    """Take a field that must be a positive, finite number."""
    value = number(fields, name, default)
    if not 0 < value < math.inf:
        raise ValueError(f"{name} must be positive; got {value}")
    return value


def affine_rows(name: str, values: Any) -> Matrix:
    """Make an invertible 4x4 transform from its top three rows or all four, nested or flat."""
    try:
        array = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be a 4x4 or 3x4 matrix of numbers") from None
    if array.shape not in ((4, 4), (3, 4), (16,), (12,)):
        raise ValueError(f"{name} must be a 4x4 or 3x4 matrix; got shape {array.shape}")
    rows = array.reshape(-1, 4)
    if len(rows) == 3:
        rows = np.vstack([rows, [0, 0, 0, 1]])
    matrix = affine_matrix(name, rows)
    if np.linalg.matrix_rank(matrix[:3, :3]) < 3:
        raise ValueError(f"{name} cannot be inverted")
    return matrix


def whole_sphere_focal(size: tuple[float, float]) -> tuple[float, float]:
    """Return the pixels per radian of an equirectangular image of this size that shows the whole sphere."""
    width, height = size
    return width / (2 * math.pi), height / math.pi


def make_camera(
    name: str,
    view: NDArray[Any],
    size: tuple[Any, Any],
    focal: tuple[float, float],
    centre: tuple[float, float] | None = None,
    projection: str = "perspective",
) -> Camera:
    """Make a camera from intrinsics in pixels. The principal point defaults to the image's centre."""
    width, height = size
    fx, fy = focal
    cx, cy = centre or (width / 2, height / 2)
    K = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])
    return Camera(view, K, width, height, projection=projection, name=name)
