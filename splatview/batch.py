"""Many cameras to a folder of images: their names, and files written while the next frames are drawn."""

import os
import re
import tempfile
import unicodedata
from collections import Counter, deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import takewhile
from pathlib import Path
from typing import Any

from numpy.lib.format import header_data_from_array_1_0, open_memmap, write_array_header_1_0
from PIL import Image

from .camera import Camera
from .common.files import whole_file
from .errors import SplatviewError
from .frame import Frame

FIELDS = {"depth": ["depth"], "ids": ["instance", "index"], "normals": ["normals"]}  # by option of capture
MOST_WRITERS = 8
LONGEST_STEM = 200  # bytes; file systems allow 255
IMAGE_SUFFIX = re.compile(r"(?i)\.(png|jpe?g|webp|bmp|tiff?|exr|hei[cf]|avif|dng|p[gp]m|jxl)$")
WINDOWS_DEVICE = re.compile(r"(?i)^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))")


def file_stems(cameras: Sequence[Camera]) -> list[str]:
    """A different, safe file name for each camera, without a suffix: the stem of its image where that is
    its own, else with the image's folders in front, else with a number behind."""
    paths = [_safe_parts(camera.name) or [f"{index:05d}"] for index, camera in enumerate(cameras)]
    stems = [_fitted(parts[-1]) for parts in paths]
    uses = Counter(map(_folded, stems))
    taken = {stem for stem, count in uses.items() if count == 1}
    levels = zip(*(parts[:-1] for parts in paths), strict=False)
    shared_folders = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    repeats: Counter[str] = Counter()
    for index, parts in enumerate(paths):
        if uses[_folded(stems[index])] > 1:
            stem = base = _fitted("_".join(parts[shared_folders:]))
            while _folded(stem) in taken:
                repeats[base] += 1
                stem = f"{base}_{repeats[base] + 1}"
            stems[index] = stem
            taken.add(_folded(stem))
    return stems


def _safe_parts(name: str) -> list[str]:
    """The folders and stem of an image's path, less whatever could lead elsewhere or hide the file."""
    text = "".join(char if char.isprintable() and char not in '<>:"|?*' else "_" for char in name.strip())
    parts = (part.strip(". ") for part in re.split(r"[/\\]", IMAGE_SUFFIX.sub("", text)))
    return [part for part in parts if part]


def _fitted(stem: str) -> str:
    return WINDOWS_DEVICE.sub("_", stem.encode()[:LONGEST_STEM].decode(errors="ignore"))


def _folded(stem: str) -> str:
    """Names that are equal when folded are one file on macOS and Windows."""
    return unicodedata.normalize("NFD", stem).casefold()


def prepare_folder(folder: Path) -> None:
    """Make the folder, and fail before any drawing if it takes no files."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        cause = "it is a file" if isinstance(error, FileExistsError) else error.strerror
        raise SplatviewError(f"cannot write to the folder {folder}: {cause}") from error


def view_files(image: str | os.PathLike[str], **options: Any) -> list[Path]:
    """A view's files: one for each array that these options of `capture` add, and last the image."""
    names = (name for option, fields in FIELDS.items() if options.get(option) for name in fields)
    return [*(_beside(Path(image), name, options) for name in names), Path(image)]


def _beside(image: Path, name: str, options: dict[str, Any]) -> Path:
    depth = ".median.npy" if options.get("depth") == "median" else ".npy"
    return image.with_suffix(depth if name == "depth" else f".{name}.npy")


def is_written(camera: Camera, path: str | os.PathLike[str], **options: Any) -> bool:
    """Whether an earlier run left this camera's image, and the arrays of these options, at its size."""
    try:
        with Image.open(path) as image:
            sizes = {(image.height, image.width)}
        sizes |= {open_memmap(file, "r").shape[:2] for file in view_files(path, **options)[:-1]}
    except (OSError, ValueError):
        return False
    return sizes == {(camera.height, camera.width)}


def write_frames(
    frames: Iterable[Frame],
    paths: Iterable[str | os.PathLike[str]],
    on_written: Callable[[], object] = lambda: None,
    **options: Any,
) -> None:
    """Save each frame, with its other arrays as .npy files beside it, on threads while the next is drawn.

    options are those of the capture, since a frame does not say that its depth is the median.
    Only a few frames are held at once. However it ends, each file is whole or absent.
    """
    writers = min(MOST_WRITERS, os.cpu_count() or 1)
    pending: deque[Future[None]] = deque()

    def wait_until(left: int) -> None:
        while pending and (len(pending) > left or pending[0].done()):
            pending.popleft().result()
            on_written()

    with ThreadPoolExecutor(writers) as pool:
        for frame, path in zip(frames, paths, strict=True):
            pending.append(pool.submit(_write, frame, Path(path), options))
            wait_until(writers)
        wait_until(0)


def _write(frame: Frame, path: Path, options: dict[str, Any]) -> None:
    for name, array in frame.arrays().items():
        if name != "rgba":
            with whole_file(_beside(path, name, options)) as file:
                write_array_header_1_0(file, header_data_from_array_1_0(array))
                file.write(array.tobytes("A"))  # np.save's own writing would lose the cause of a failure
    frame.save(path)  # last, so that an image stands for a finished view
