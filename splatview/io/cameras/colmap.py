"""COLMAP sparse models, text or binary: world-to-camera poses in OpenCV axes."""

import mmap
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pyrr import matrix33

from ...camera import Camera, Matrix, finite_array
from ...errors import FormatError
from .common import CameraFile, Distortion, blaming, checked, make_camera, whole_sphere_focal

SUFFIXES = (".bin", ".txt")
PARTS = ("cameras", "images", "points3d", "frames", "rigs")
POINT_2D_BYTES = 24  # an image's 2D point: x, y and the id of its 3D point
POINT_3D = struct.Struct("<8x24s11xQ")  # id, position, colour, error, and how many images saw it

# Camera models, in the order of their ids: the name, the count of focal lengths, and that of all parameters.
MODELS = (
    ("SIMPLE_PINHOLE", 1, 3),
    ("PINHOLE", 2, 4),
    ("SIMPLE_RADIAL", 1, 4),
    ("RADIAL", 1, 5),
    ("OPENCV", 2, 8),
    ("OPENCV_FISHEYE", 2, 8),
    ("FULL_OPENCV", 2, 12),
    ("FOV", 2, 5),
    ("SIMPLE_RADIAL_FISHEYE", 1, 4),
    ("RADIAL_FISHEYE", 1, 5),
    ("THIN_PRISM_FISHEYE", 2, 12),
    ("RAD_TAN_THIN_PRISM_FISHEYE", 2, 16),
    ("SIMPLE_DIVISION", 1, 4),
    ("DIVISION", 2, 5),
    ("SIMPLE_FISHEYE", 1, 3),
    ("FISHEYE", 2, 4),
    ("EUCM", 2, 6),
    ("EQUIRECTANGULAR", 0, 2),
)
LAYOUTS = {name: (focals, count) for name, focals, count in MODELS}


class ColmapCamera(NamedTuple):
    """An entry of the cameras file: intrinsics, which several images may share."""

    model: str
    size: tuple[int, int]
    parameters: tuple[float, ...]


class ColmapImage(NamedTuple):
    """An entry of the images file: one photograph's pose."""

    name: str
    pose: tuple[float, ...]  # quaternion wxyz, then translation
    camera_id: int
    id: int


def is_part(path: Path) -> bool:
    """Tell whether the path is named like one of a COLMAP model's files."""
    return path.stem.lower() in PARTS and path.suffix.lower() in SUFFIXES


def read(part: Path) -> CameraFile:
    """Read the model that this file is a part of. COLMAP's own order is arbitrary, so names set the order."""
    part.stat()  # a mistyped path is reported as typed, not as a missing neighbour
    cameras_path, images_path = _neighbour(part, "cameras"), _neighbour(part, "images")
    if part.suffix.lower() == ".bin":
        cameras, images = _binary_cameras(cameras_path), _binary_images(images_path)
    else:
        cameras, images = _text_cameras(cameras_path), _text_images(images_path)
    file = CameraFile(part, image_ids={image.name: image.id for image in images}, is_dataset=True)
    for image in sorted(images):
        with blaming(images_path, f"image {image.name!r}"):
            if image.camera_id not in cameras:
                raise ValueError(f"its camera, {image.camera_id}, is not in {cameras_path.name}")
            file.add(*_convert(image, cameras[image.camera_id]))
    return file


def read_points(part: Path) -> Matrix:
    """Read the (N, 3) positions of the 3D points in the model that this file is a part of."""
    path = _neighbour(part, "points3D")
    if path.suffix == ".bin":
        return _binary_points(path)
    with blaming(path):
        rows = (line.split(maxsplit=4) for _, line in _text_lines(path) if line)
        return np.fromiter(((float(x), float(y), float(z)) for _, x, y, z, _ in rows), (np.float64, 3))


def _neighbour(part: Path, stem: str) -> Path:
    """Find the file of the same model that has this stem."""
    path = part if part.stem.lower() == stem else part.with_name(stem + part.suffix.lower())
    if not path.is_file():
        raise FormatError(f"{part}: a COLMAP model also needs {path.name} in the same folder")
    return checked(path)


def _convert(image: ColmapImage, camera: ColmapCamera) -> tuple[Camera, Distortion]:
    pose = finite_array("the pose", image.pose, (7,))
    if not pose[:4].any():
        raise ValueError("its quaternion is zero, which is no rotation")
    view = np.eye(4)
    view[:3, :3] = matrix33.create_from_quaternion(pose[[1, 2, 3, 0]])
    view[:3, 3] = pose[4:]
    if camera.model == "EQUIRECTANGULAR":
        focal = whole_sphere_focal(camera.size)
        return make_camera(image.name, view, camera.size, focal, projection="equirectangular"), ()
    focal_count, _ = LAYOUTS[camera.model]
    focal = camera.parameters[0], camera.parameters[focal_count - 1]
    cx, cy, *terms = camera.parameters[focal_count:]
    projection = "fisheye" if "FISHEYE" in camera.model else "perspective"
    converted = make_camera(image.name, view, camera.size, focal, (cx, cy), projection)
    return converted, _distortion(camera.model, terms)


def _distortion(model: str, terms: list[float]) -> Distortion:
    if "OPENCV" in model or "RADIAL" in model:
        missing = max(0, 4 - len(terms))
        return tuple(terms + [0.0] * missing)
    if model == "THIN_PRISM_FISHEYE":
        k1, k2, p1, p2, k3, k4, sx, sy = terms
        return model if any((p1, p2, sx, sy)) else (k1, k2, k3, k4)
    if model == "EUCM":
        terms = terms[:1]  # beta does nothing without alpha
    return model if any(terms) else ()


def _text_lines(path: Path) -> Iterator[tuple[str, str]]:
    """Yield the place and the text of each line that is not a comment."""
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        for number, line in enumerate(file, 1):
            if not (text := line.strip()).startswith("#"):
                yield f"line {number}", text


def _text_cameras(path: Path) -> dict[int, ColmapCamera]:
    cameras = {}
    for place, line in _text_lines(path):
        if not line:
            continue
        with blaming(path, place):
            words = line.split()
            if len(words) < 4 or words[1].upper() not in LAYOUTS:
                raise ValueError(f"expected an id, a COLMAP model, a size and parameters: {line!r:.80}")
            camera_id, model, width, height, *parameters = words
            model = model.upper()
            _, count = LAYOUTS[model]
            if len(parameters) != count:
                raise ValueError(f"{model} takes {count} parameters; got {len(parameters)}")
            size = int(width), int(height)
            cameras[int(camera_id)] = ColmapCamera(model, size, tuple(map(float, parameters)))
    return cameras


def _text_images(path: Path) -> list[ColmapImage]:
    images, follows_image = [], False
    for place, line in _text_lines(path):
        # An image's second line lists its points. It may be empty, and files made by hand often lack it.
        if not line or _lists_points(line, follows_image):
            follows_image = False
            continue
        with blaming(path, place):
            words = line.split(maxsplit=9)
            if len(words) < 10:
                raise ValueError(f"expected an id, seven numbers of pose, a camera and a name: {line!r:.80}")
            image_id, *pose, camera_id, name = words
            number = int(image_id) if image_id.isdecimal() else 0
            images.append(ColmapImage(name, tuple(map(float, pose)), int(camera_id), number))
        follows_image = True
    return images


def _lists_points(line: str, follows_image: bool) -> bool:
    """Tell whether a line holds 2D points, which are triples of numbers, rather than an image's ten words."""
    words = line.split(maxsplit=12)[:12]
    are_triples = len(words) % 3 == 0 and all(re.fullmatch(r"[-+.\deE]+", word) for word in words)
    return are_triples and (follows_image or "." in words[0])


class _Records:
    """A cursor over a binary file: a count, then unpadded records."""

    __slots__ = ("data", "offset")

    def __init__(self, data: mmap.mmap) -> None:
        self.data, self.offset = data, 0

    def skip(self, size: int) -> int:
        """Move past this many bytes, and return where they start."""
        start = self.offset
        self.offset += size
        if self.offset > len(self.data):
            raise ValueError("is cut short, or is not part of a COLMAP model")
        return start

    def take(self, layout: str) -> tuple[Any, ...]:
        """Read little-endian values, given in the struct module's notation."""
        layout = f"<{layout}"
        return struct.unpack_from(layout, self.data, self.skip(struct.calcsize(layout)))

    def take_count(self) -> int:
        return self.take("Q")[0]

    def take_name(self) -> str:
        end = self.data.find(b"\0", self.offset)
        if end < 0:
            end = len(self.data)  # skip then reports that the file is cut short
        start = self.skip(end + 1 - self.offset)
        return self.data[start:end].decode(errors="replace")


@contextmanager
def _records(path: Path) -> Iterator[_Records]:
    # The file is mapped, because the 2D points that are skipped can run to gigabytes.
    with (
        open(path, "rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
        blaming(path),
    ):
        yield _Records(data)


def _binary_cameras(path: Path) -> dict[int, ColmapCamera]:
    cameras = {}
    with _records(path) as records:
        for _ in range(records.take_count()):
            camera_id, model_id, width, height = records.take("IiQQ")
            if not 0 <= model_id < len(MODELS):
                raise ValueError(f"has an unknown camera model, {model_id}, or is not part of a COLMAP model")
            model, _, count = MODELS[model_id]
            cameras[camera_id] = ColmapCamera(model, (width, height), records.take(f"{count}d"))
    return cameras


def _binary_images(path: Path) -> list[ColmapImage]:
    images = []
    with _records(path) as records:
        for _ in range(records.take_count()):
            image_id, *pose, camera_id = records.take("I7dI")
            images.append(ColmapImage(records.take_name(), tuple(pose), camera_id, image_id))
            records.skip(POINT_2D_BYTES * records.take_count())
    return images


def _binary_points(path: Path) -> Matrix:
    positions = bytearray()
    with _records(path) as records:
        for _ in range(records.take_count()):
            position, track_length = POINT_3D.unpack_from(records.data, records.skip(POINT_3D.size))
            positions += position
            records.skip(8 * track_length)
    return np.frombuffer(positions, "<f8").reshape(-1, 3)
