"""Writing many views to a folder: safe names for them, and files that are saved while the next are drawn."""

import os
import re
import tempfile
import unicodedata
from collections import Counter, deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from dataclasses import replace
from itertools import repeat
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.lib.format import header_data_from_array_1_0, write_array_header_1_0
from numpy.typing import NDArray
from PIL import Image

from .camera import Camera
from .common.arrays import map_npy
from .common.files import whole_file
from .common.threads import ThreadPool
from .errors import SplatviewError
from .frame import Frame

__all__ = ["file_stems", "is_written", "write_frames"]

# The fields of a Frame that each option of `capture` fills.
FIELDS_OF_OPTION = {
    "depth": ["depth"],
    "ids": ["instance", "index"],
    "normals": ["normals"],
    "features": ["features"],
}
# What takes the place of the image's suffix in the name of each kind of array.
ARRAY_SUFFIXES = {
    "depth": ".npy",
    "median": ".median.npy",
    "instance": ".instance.npy",
    "index": ".index.npy",
    "normals": ".normals.npy",
    "features": ".features.npy",
}
MAX_WRITERS = 8
MAX_WAITING_BYTES = 2**30  # of the frames that wait to be saved; one with many features can take gigabytes
MAX_STEM_BYTES = 200  # File systems allow 255 for a whole name.
IMAGE_SUFFIX = re.compile(r"(?i)\.(png|jpe?g|webp|bmp|tiff?|exr|hei[cf]|avif|dng|p[gp]m|jxl)$")
WINDOWS_DEVICE = re.compile(r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\.|$)")


def file_stems(cameras: Sequence[Camera]) -> list[str]:
    """Return a different, safe file name for each camera, without a suffix.

    A name is the stem of the camera's image. Where several cameras share that, the image's folders go in
    front, and then a number behind. A camera without a name gets its place in the list, as in `00007`.

    Args:
        cameras: The cameras, whose `name` may be any text, such as a path from a camera file.

    Returns:
        A stem for each camera. None leads out of a folder, and no two are one file on any system.
    """
    paths = [_safe_parts(camera.name) or [f"{index:05d}"] for index, camera in enumerate(cameras)]
    stems = [_legal_stem(parts[-1]) for parts in paths]
    uses = Counter(map(fold_name, stems))
    taken = {stem for stem, count in uses.items() if count == 1}
    shared_folders = _count_shared([parts[:-1] for parts in paths])
    repeats: Counter[str] = Counter()
    for index, parts in enumerate(paths):
        if uses[fold_name(stems[index])] > 1:
            stem = base = _legal_stem("_".join(parts[shared_folders:]))
            while fold_name(stem) in taken:
                repeats[base] += 1
                stem = f"{base}_{repeats[base] + 1}"
            stems[index] = stem
            taken.add(fold_name(stem))
    return stems


def _count_shared(folders: list[list[str]]) -> int:
    """Return how many folders all the paths begin with."""
    count = 0
    for names in zip(*folders, strict=False):
        if len(set(names)) > 1:
            break
        count += 1
    return count


def _safe_parts(name: str) -> list[str]:
    """Split an image's path into folders and a stem, less whatever could lead elsewhere or hide the file."""
    text = "".join(char if char.isprintable() and char not in '<>:"|?*' else "_" for char in name.strip())
    parts = (part.strip(". ") for part in re.split(r"[/\\]", IMAGE_SUFFIX.sub("", text)))
    return [part for part in parts if part]


def _legal_stem(stem: str) -> str:
    """Shorten a stem that is too long, and change one that Windows keeps for a device."""
    stem = stem.encode()[:MAX_STEM_BYTES].decode(errors="ignore")
    return f"_{stem}" if WINDOWS_DEVICE.match(stem) else stem


def fold_name(name: str) -> str:
    """Return a key that is equal for names which are one file on macOS or Windows."""
    return unicodedata.normalize("NFD", name).casefold()


def prepare_folder(folder: Path) -> None:
    """Make the folder, and fail before any drawing if it takes no files."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        cause = "it is a file" if isinstance(error, FileExistsError) else error.strerror
        raise SplatviewError(f"cannot write to the folder {folder}: {cause}") from error


def view_files(image: str | os.PathLike[str], **options: Any) -> list[Path]:
    """Return a view's files: one for each array that these options of `capture` add, and last the image."""
    arrays = [
        _array_path(Path(image), field, options.get("depth"))
        for option, fields in FIELDS_OF_OPTION.items()
        if options.get(option)
        for field in fields
    ]
    return [*arrays, Path(image)]


def _array_path(image: Path, field: str, depth_kind: object) -> Path:
    kind = "median" if field == "depth" and depth_kind == "median" else field
    return image.with_suffix(ARRAY_SUFFIXES[kind])


def is_written(camera: Camera, path: str | os.PathLike[str], **options: Any) -> bool:
    """Return whether `write_frames` has left a view's files whole, and at the camera's size.

    It cannot tell which scene or pose the files show. `splatview render --resume` can.

    Args:
        camera: The view's camera.
        path: The view's image.
        **options: The options of the capture, such as `depth=True`, which say what arrays there must be.

    Returns:
        False if a file is missing, cut off, unreadable or of another size.
    """
    try:
        with Image.open(path) as image:
            image.verify()  # This checks a PNG's checksums, and that it has its last chunk.
        with Image.open(path) as image:
            image.load()
            sizes: set[tuple[int, ...]] = {(image.height, image.width)}
        sizes |= {map_npy(file).shape[:2] for file in view_files(path, **options)[:-1]}
    except (OSError, ValueError, SyntaxError):
        return False
    return sizes == {(camera.height, camera.width)}


def write_frames(
    frames: Iterable[Frame],
    paths: Iterable[str | os.PathLike[str]],
    on_written: Callable[[], object] = lambda: None,
    *,
    cameras: Iterable[Camera] | None = None,
    depth: Literal["expected", "median"] | bool | None = None,
) -> None:
    """Save each frame as an image, with its other arrays as `.npy` files beside it.

    Frames are saved on threads while the next are drawn, and only a few are held at once. However the call
    ends, each file is whole or absent. Beside `NAME.png` go `NAME.npy` for expected depth, and
    `NAME.median.npy`, `NAME.instance.npy`, `NAME.index.npy`, `NAME.normals.npy` and `NAME.features.npy`.

    Args:
        frames: Single frames, as from `Renderer.capture_many`, or a batch with one leading axis.
        paths: The image file for each frame.
        on_written: Called on this thread for each frame in turn, once its files are whole.
        cameras: The camera of each frame. The image of an equirectangular one gets the metadata by which
            viewers know a 360° picture.
        depth: `"median"` files the depth as median depth, for frames whose own `depth_kind` was not set.

    Raises:
        ValueError: The numbers of frames and paths differ, or `Frame.save` refuses a path.
        OSError: A file cannot be written.
    """
    writers = min(MAX_WRITERS, os.cpu_count() or 1)
    each_camera = repeat(None) if cameras is None else iter(cameras)
    pending: deque[Future[None]] = deque()

    def finish_until(max_pending: int) -> None:
        while pending and (len(pending) > max_pending or pending[0].done()):
            pending.popleft().result()
            on_written()

    with ThreadPool(writers) as pool:
        for frame, path in zip(frames, paths, strict=True):
            if depth == "median":
                frame = replace(frame, depth_kind="median")
            pending.append(pool.submit(_write_view, frame, Path(path), next(each_camera, None)))
            frame_bytes = sum(array.nbytes for array in frame.arrays().values())
            finish_until(min(writers, MAX_WAITING_BYTES // max(frame_bytes, 1)))
        finish_until(0)


def _write_view(frame: Frame, path: Path, camera: Camera | None) -> None:
    frame = frame.to_numpy()
    for field, array in frame.arrays().items():
        if field != "rgba":
            _write_array(_array_path(path, field, frame.depth_kind), array)
    frame.save(path, camera=camera)  # The image comes last, so that it stands for a finished view.


def _write_array(path: Path, array: NDArray[Any]) -> None:
    """Write a .npy file. np.save would lose the cause of a failure, such as a full disk."""
    array = np.ascontiguousarray(array)
    with whole_file(path) as file:
        write_array_header_1_0(file, header_data_from_array_1_0(array))
        file.write(array.data)
