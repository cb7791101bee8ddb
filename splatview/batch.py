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

import numpy as np
from PIL import Image

from .camera import Camera
from .common.files import whole_file
from .errors import SplatviewError
from .frame import Frame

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


def is_written(camera: Camera, path: str | os.PathLike[str], *, depth: bool = False) -> bool:
    """Whether an earlier run left this camera's image, at its size, and its depth where that is wanted."""
    try:
        with Image.open(path) as image:
            fits = image.size == (camera.width, camera.height)
    except OSError:
        return False
    return fits and (not depth or Path(path).with_suffix(".npy").is_file())


def write_frames(
    frames: Iterable[Frame],
    paths: Iterable[str | os.PathLike[str]],
    on_written: Callable[[], object] = lambda: None,
) -> None:
    """Save each frame, with any depth as a .npy beside it, on threads that run while the next is drawn.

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
            pending.append(pool.submit(_write, frame, Path(path)))
            wait_until(writers)
        wait_until(0)


def _write(frame: Frame, path: Path) -> None:
    if frame.depth is not None:  # first, so that an image stands for a finished view
        with whole_file(path.with_suffix(".npy")) as file:
            np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(frame.depth))
            file.write(frame.depth.tobytes())  # np.save's own writing would lose the cause of a failure
    frame.save(path)
