"""The record that `splatview render` keeps in its output folder: which job wrote each file.

A *job* is the scenes together with the flags that change how they are drawn. The record has a line of JSON
for each file, which is added once the file is whole. A line counts only while its file has the checksum that
it gives, so a file that was damaged, or replaced by anything else, is no longer taken for the job's.
"""

import dataclasses
import hashlib
import json
import os
import zlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .. import batch
from ..common.files import whole_file
from ..errors import SplatviewError
from .messages import counted, note, warn

RECORD_NAME = ".splatview-render.jsonl"
READ_BYTES = 2**20


class RecordedFile(NamedTuple):
    """One line of the record."""

    file: str
    image: str  # the image that the file is, or lies beside
    job: str  # the fingerprint of the job
    view: str  # the fingerprint of the camera and the moment
    attribute: str  # what a file of features holds; empty for other files
    crc32: int


def fingerprint(*values: Any) -> str:
    """Return a short digest of arrays, dataclasses, containers and plain values, by their contents."""
    digest = hashlib.sha256()

    def add(value: Any) -> None:
        if isinstance(value, np.ndarray):
            digest.update(f"{value.dtype}{value.shape}".encode())
            digest.update(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
        elif dataclasses.is_dataclass(value):
            add({field.name: getattr(value, field.name) for field in dataclasses.fields(value)})
        elif isinstance(value, Mapping):
            add(sorted(value.items()))
        elif isinstance(value, list | tuple):
            digest.update(f"[{len(value)}".encode())
            for item in value:
                add(item)
        else:
            digest.update(f"{value!a},".encode())

    add(values)
    return digest.hexdigest()[:16]


def checksum(path: Path) -> int | None:
    """Return the CRC-32 of a regular file, or None if there is none to read."""
    if not os.path.isfile(path):
        return None
    crc = 0
    with suppress(OSError), open(path, "rb") as file:
        while block := file.read(READ_BYTES):
            crc = zlib.crc32(block, crc)
        return crc
    return None


class RenderRecord:
    """A folder's record, as the job that is about to write to that folder sees it.

    Args:
        folder: The folder of the images.
        job: The job's fingerprint.
        views: The fingerprint of each view, by the path of its image.
        outputs: The options of the captures, which say what arrays go beside each image.
    """

    def __init__(self, folder: Path, job: str, views: dict[Path, str], outputs: dict[str, Any]) -> None:
        self._folder, self._job, self._views, self._outputs = folder, job, views, outputs
        self._path = folder / RECORD_NAME
        self._files, self._is_tidy = _read(self._path)
        self._surplus: list[RecordedFile] = []
        self._replaces_a_job = False
        self._warned = False

    def is_done(self, image: Path) -> bool:
        """Whether this very job wrote all of a view's files, and they are as it left them."""
        for path in batch.view_files(image, **self._outputs):
            recorded = self._files.get(path.name)
            if recorded is None or recorded != self._line(image, path, recorded.crc32):
                return False
            if not self._is_intact(recorded):
                return False
        return True

    def prevent_mixing(self, *, is_film: bool) -> None:
        """Deal with the rest of an earlier job, if this one replaces only some of that job's images.

        The last frames of a longer film mean nothing without its first ones, so they are removed as soon as
        the first new frame is whole. Other views are worth keeping, so this job is refused.
        """
        replaced_jobs = set()
        for image, view in self._views.items():
            recorded = self._files.get(image.name)
            if recorded and (recorded.job, recorded.view) != (self._job, view):
                replaced_jobs.add(recorded.job)
        self._replaces_a_job = bool(replaced_jobs)
        own_images = {image.name for image in self._views}
        rest = [
            recorded
            for recorded in self._files.values()
            if recorded.job in replaced_jobs and recorded.image not in own_images
        ]
        if is_film:
            self._surplus = [recorded for recorded in rest if Path(recorded.image).stem.isdecimal()]
            return
        mixed = [each.file for each in rest if each.file == each.image and each.job != self._job]
        if mixed:
            raise SplatviewError(
                f"{self._folder} holds an earlier render of other scenes or settings. This one would replace "
                f"only part of it, and leave {counted(len(mixed), 'image')} such as {mixed[0]}: "
                "remove those, or choose another folder"
            )

    def add(self, image: Path) -> None:
        """Record a view whose files have just been written."""
        self._remove_surplus()
        self.remove_stale_arrays(image)
        lines = []
        for path in batch.view_files(image, **self._outputs):
            crc = checksum(path)
            if crc is not None:
                self._files[path.name] = self._line(image, path, crc)
                lines.append(self._files[path.name])
        if self._is_tidy:
            with open(self._path, "ab") as file:  # Appending lets several commands share a folder.
                file.write(_encoded(lines))
        else:
            with whole_file(self._path) as new_file:
                new_file.write(_encoded(self._files.values()))
            self._is_tidy = True

    def remove_stale_arrays(self, image: Path) -> None:
        """Remove the arrays that an earlier job left beside a new image. Those of this job stay."""
        own_files = batch.view_files(image, **self._outputs)
        for suffix in batch.ARRAY_SUFFIXES.values():
            path = image.with_suffix(suffix)
            if path in own_files or not os.path.exists(path):
                continue
            recorded = self._files.get(path.name)
            if recorded is None or not self._is_intact(recorded):
                self._warn_of_stranger(path, image)
            elif recorded.image == image.name:
                shows_this_view = (recorded.job, recorded.view) == self._origin(image)
                if self._replaces_a_job or not shows_this_view:
                    path.unlink()

    def _origin(self, image: Path) -> tuple[str, str]:
        return self._job, self._views[image]

    def _line(self, image: Path, path: Path, crc: int) -> RecordedFile:
        holds_features = path == image.with_suffix(batch.ARRAY_SUFFIXES["features"])
        attribute = self._outputs["features"] if holds_features else ""
        return RecordedFile(path.name, image.name, *self._origin(image), attribute, crc)

    def _is_intact(self, recorded: RecordedFile) -> bool:
        return checksum(self._folder / recorded.file) == recorded.crc32

    def _remove_surplus(self) -> None:
        removed = [recorded for recorded in self._surplus if self._is_intact(recorded)]
        self._surplus = []
        for recorded in removed:
            (self._folder / recorded.file).unlink(missing_ok=True)
        if removed:
            note(f"removed {counted(len(removed), 'file')} of the longer film that this one replaces")

    def _warn_of_stranger(self, path: Path, image: Path) -> None:
        """A file that the record does not vouch for may be the user's own, so it is never removed."""
        if not self._warned:
            warn(f"{path} is not from this render, and may not match {image.name}")
            self._warned = True


def _read(path: Path) -> tuple[dict[str, RecordedFile], bool]:
    """Return the latest line for each file that is still in the folder, and whether there are no others."""
    try:
        lines = path.read_bytes().splitlines(keepends=True)
    except FileNotFoundError:
        return {}, True
    # Only names from the folder's own listing count, so that no line can lead outside it.
    present = set(os.listdir(path.parent))
    files = {}
    for line in lines:
        with suppress(ValueError, TypeError, RecursionError):  # A damaged line only costs a view its skip.
            recorded = RecordedFile(**json.loads(line))
            is_sound = line.endswith(b"\n") and all(isinstance(text, str) for text in recorded[:-1])
            if is_sound and recorded.file in present:
                files[recorded.file] = recorded
    return files, len(files) == len(lines)


def _encoded(files: Iterable[RecordedFile]) -> bytes:
    return "".join(json.dumps(recorded._asdict()) + "\n" for recorded in files).encode()
