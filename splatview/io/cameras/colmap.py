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

from ...camera import Matrix, finite_array
from ...errors import FormatError
from .common import CameraFile, blaming, checked, make_camera

SUFFIXES = (".bin", ".txt")
PARTS = ("cameras", "images", "points3d", "frames", "rigs")
POINT_BYTES = 24  # an image's 2D point: x, y and the id of its 3D point
POINT_3D = struct.Struct("<8x24s11xQ")  # id, position, colour, error, and how many images saw it

# By id: the name, how many focal lengths lead the parameters, and how many parameters there are.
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


class Lens(NamedTuple):
    model: str
    size: tuple[int, int]
    parameters: tuple[float, ...]


class Shot(NamedTuple):
    name: str
    pose: tuple[float, ...]  # quaternion wxyz, then translation
    lens: int
    id: int


def is_part(path: Path) -> bool:
    return path.stem.lower() in PARTS and path.suffix.lower() in SUFFIXES


def read(part: Path) -> CameraFile:
    """The model that this file is a part of. COLMAP's own order is arbitrary, so it comes in name order."""
    part.stat()  # a mistyped path is reported as typed, not as a missing neighbour
    lens_path, shot_path = (_neighbour(part, name) for name in ("cameras", "images"))
    if part.suffix.lower() == ".bin":
        lenses, shots = _binary_lenses(lens_path), _binary_shots(shot_path)
    else:
        lenses, shots = _text_lenses(lens_path), _text_shots(shot_path)
    file = CameraFile(ids={shot.name: shot.id for shot in shots})
    for shot in sorted(shots):
        with blaming(shot_path, f"image {shot.name!r}"):
            if shot.lens not in lenses:
                raise ValueError(f"its camera, {shot.lens}, is not in {lens_path.name}")
            _add(file, shot, lenses[shot.lens])
    return file


def read_points(part: Path) -> Matrix:
    """The 3D points of the model that this file is a part of, (N, 3)."""
    path = _neighbour(part, "points3D")
    if path.suffix == ".bin":
        return _binary_points(path)
    with blaming(path):
        rows = (line.split(maxsplit=4) for _, line in _text_lines(path) if line)
        return np.fromiter(((float(x), float(y), float(z)) for _, x, y, z, _ in rows), (np.float64, 3))


def _neighbour(part: Path, stem: str) -> Path:
    path = part if part.stem.lower() == stem else part.with_name(stem + part.suffix.lower())
    if not path.is_file():
        raise FormatError(f"{part}: a COLMAP model also needs {path.name} in the same folder")
    return checked(path)


def _add(file: CameraFile, shot: Shot, lens: Lens) -> None:
    focals = LAYOUTS[lens.model][0]
    if not focals:
        raise ValueError(f"{lens.model} cameras are not supported, only perspective and fisheye ones")
    pose, view = finite_array("the pose", shot.pose, (7,)), np.eye(4)
    if not pose[:4].any():
        raise ValueError("its quaternion is zero, which is no rotation")
    view[:3, :3], view[:3, 3] = matrix33.create_from_quaternion(pose[[1, 2, 3, 0]]), pose[4:]
    cx, cy, *distortion = lens.parameters[focals:]
    focal = lens.parameters[0], lens.parameters[focals - 1]
    camera = make_camera(shot.name, view, lens.size, focal, (cx, cy), "FISHEYE" in lens.model)
    file.add(camera, _opencv_terms(lens.model, distortion))


def _opencv_terms(model: str, terms: list[float]) -> tuple[float, ...] | str:
    """A model's distortion in OpenCV's order, or its name where OpenCV's formulas cannot express it."""
    if model == "THIN_PRISM_FISHEYE" and not any(terms[2:4] + terms[6:]):
        return *terms[:2], *terms[4:6]
    if "OPENCV" in model or "RADIAL" in model:
        return *terms, *[0.0] * (4 - len(terms))
    # EUCM's beta does nothing without its alpha.
    return model if any(terms[:1] if model == "EUCM" else terms) else ()


def _text_lines(path: Path) -> Iterator[tuple[str, str]]:
    """The place and the text of each line that is not a comment."""
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        for number, line in enumerate(file, 1):
            if not (text := line.strip()).startswith("#"):
                yield f"line {number}", text


def _text_lenses(path: Path) -> dict[int, Lens]:
    lenses = {}
    for place, line in _text_lines(path):
        if not (words := line.split()):
            continue
        with blaming(path, place):
            if len(words) < 4 or (model := words[1].upper()) not in LAYOUTS:
                raise ValueError(f"expected an id, a COLMAP model, a size and parameters: {line!r:.80}")
            if len(words) - 4 != LAYOUTS[model][1]:
                raise ValueError(f"{model} takes {LAYOUTS[model][1]} parameters; got {len(words) - 4}")
            lenses[int(words[0])] = Lens(model, (int(words[2]), int(words[3])), tuple(map(float, words[4:])))
    return lenses


def _text_shots(path: Path) -> list[Shot]:
    shots, points_due = [], False
    for place, line in _text_lines(path):
        # An image's second line lists its points. It may be empty, and files made by hand often lack it.
        if not line or _lists_points(line, points_due):
            points_due = False
            continue
        with blaming(path, place):
            if len(words := line.split(maxsplit=9)) < 10:
                raise ValueError(f"expected an id, seven numbers of pose, a camera and a name: {line!r:.80}")
            shots.append(
                Shot(
                    words[9],
                    tuple(map(float, words[1:8])),
                    int(words[8]),
                    int(words[0]) if words[0].isdecimal() else 0,
                )
            )
        points_due = True
    return shots


def _lists_points(line: str, due: bool) -> bool:
    words = line.split(maxsplit=12)[:12]  # an image's own line has ten words, or a name with spaces
    triples = len(words) % 3 == 0 and all(re.fullmatch(r"[-+.\deE]+", word) for word in words)
    return triples and (due or "." in words[0])


class _Records:
    """A cursor over a binary file: a count, then unpadded records."""

    def __init__(self, data: mmap.mmap) -> None:
        self.data, self.offset = data, 0

    def skip(self, size: int) -> int:
        start, self.offset = self.offset, self.offset + size
        if self.offset > len(self.data):
            raise ValueError("is cut short, or is not part of a COLMAP model")
        return start

    def take(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack_from(f"<{layout}", self.data, self.skip(struct.calcsize(f"<{layout}")))

    def take_name(self) -> str:
        end = self.data.find(b"\0", self.offset)
        start = self.skip((len(self.data) if end < 0 else end) + 1 - self.offset)
        return self.data[start:end].decode(errors="replace")


@contextmanager
def _records(path: Path) -> Iterator[_Records]:
    # Mapped, because the 2D points that are skipped can run to gigabytes.
    with (
        open(path, "rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
        blaming(path),
    ):
        yield _Records(data)


def _binary_lenses(path: Path) -> dict[int, Lens]:
    lenses = {}
    with _records(path) as records:
        for _ in range(*records.take("Q")):
            key, model, width, height = records.take("IiQQ")
            if not 0 <= model < len(MODELS):
                raise ValueError(f"has an unknown camera model, {model}, or is not part of a COLMAP model")
            name, _, count = MODELS[model]
            lenses[key] = Lens(name, (width, height), records.take(f"{count}d"))
    return lenses


def _binary_shots(path: Path) -> list[Shot]:
    shots = []
    with _records(path) as records:
        for _ in range(*records.take("Q")):
            key, *pose, lens = records.take("I7dI")
            shots.append(Shot(records.take_name(), tuple(pose), lens, key))
            records.skip(POINT_BYTES * records.take("Q")[0])
    return shots


def _binary_points(path: Path) -> Matrix:
    positions = bytearray()
    with _records(path) as records:
        for _ in range(*records.take("Q")):
            position, sightings = POINT_3D.unpack_from(records.data, records.skip(POINT_3D.size))
            positions += position
            records.skip(8 * sightings)
    return np.frombuffer(positions, "<f8").reshape(-1, 3)
