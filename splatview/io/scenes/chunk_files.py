"""What the readers of levels share: chunks that are read long after the file that lists them.

A scene's manifest is its lod-meta.json, .lcc or .lcc2. Another scene may be saved in the same place while the
first is open, and reuse its file names. So the manifest is checked again after every read of a chunk.
"""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from ...common.arrays import Matrix
from ...errors import FormatError, describe
from ...levels.levels import Indices
from ...splats import Splats
from ...splats.transform import rotate_in_place
from ..companions import Folder
from ..diagnosis import naming
from ..document import Json
from .draft import Draft
from .record import RECORD_KEY

MAX_MANIFEST_BYTES = 1 << 27
MAX_DEPTH = 64
MAX_LEVELS = 32
MAX_LEAVES = 1 << 17
MAX_ROWS = 2**31 - 1  # The ids in a frame are int32.
DIGEST_KEY = "digest"  # In the record of a manifest that splatview wrote, it identifies the splats.


class Manifest:
    """The file that lists a scene's chunks, as it was when it was opened.

    Attributes:
        path: The path as the user gave it.
        folder: The folder of the chunks.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.folder = Folder(path.parent)
        self.real_path = Path(os.path.realpath(path.parent), path.name)
        self._stamp: tuple[int, ...] = ()
        self._hash = ""
        self._digest: str | None = None

    def read(self) -> bytes:
        """Return the file's bytes, and remember them as the state that `check_unchanged` compares with."""
        with open(self.real_path, "rb") as file:
            status = os.fstat(file.fileno())
            check_limit("bytes", status.st_size, MAX_MANIFEST_BYTES)
            data = file.read()
        self._stamp, self._hash = _stamp(status), hashlib.sha256(data).hexdigest()
        return data

    def read_json(self) -> Json:
        """Return the file's JSON. It is remembered as by `read`."""
        document = Json.parse(self.read())
        record = document.get(RECORD_KEY, {})
        self._digest = record[DIGEST_KEY].text() if DIGEST_KEY in record else None
        return document

    @property
    def identity(self) -> str:
        """Text that differs from one scene to another, and survives copying and a change of settings."""
        return self._digest or self._hash

    def is_unchanged(self) -> bool:
        """Return whether the file still lists the scene that it listed when it was read."""
        current = Manifest(self.real_path)
        try:
            if _stamp(os.stat(self.real_path)) == self._stamp:
                return True
            current.read()
            if current._hash != self._hash:
                current.read_json()
        except (FormatError, OSError):
            return False
        if current._hash != self._hash and current.identity != self.identity:
            return False
        self._stamp = current._stamp
        return True

    @contextmanager
    def reading_chunks(self) -> Iterator[None]:
        """Guard a block that reads chunks. If the scene was replaced, that error hides all others."""
        try:
            with np.errstate(all="ignore"):  # A file may hold any bits.
                yield
        except (FormatError, OSError) as error:
            self._check_unchanged()
            raise FormatError(describe(error)) from error.__cause__
        self._check_unchanged()

    @contextmanager
    def streaming(self) -> Iterator[None]:
        """Guard a block that reads a chunk for an open `Levels`, whose errors must name the scene."""
        with naming(os.fspath(self.path)), self.reading_chunks():
            yield

    def _check_unchanged(self) -> None:
        if not self.is_unchanged():
            raise FormatError("the scene was replaced, moved or deleted after it was opened; open it again")


def _stamp(status: os.stat_result) -> tuple[int, ...]:
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class StoredSplats(Protocol):
    """The splats of a file, in whatever form lets any of its rows be decoded."""

    @property
    def count(self) -> int:
        """The number of rows."""

    def draft(self, rows: Indices, /) -> Draft:
        """Decode these rows."""


@dataclass(frozen=True)
class StoredChunk:
    """Stored splats as a chunk of `Levels`.

    Attributes:
        stored: The file's splats.
        order: For each row of the chunk, its row in the file. None stands for the file's own order.
        turn: The 3x3 rotation that the splats were given when they were saved, which is undone.
    """

    stored: StoredSplats
    order: NDArray[np.uint32] | None = None
    turn: Matrix | None = None

    def __getitem__(self, rows: Indices) -> Splats:
        with np.errstate(all="ignore"):
            draft = self.stored.draft(rows if self.order is None else self.order[rows].astype(np.int64))
            if self.turn is not None:
                rotate_in_place(draft, self.turn.T)
            # Invalid splats become invisible, since to drop them would move the rows of others.
            return draft.finish(keep_rows=True)


def check_limit(things: str, count: int, limit: int) -> None:
    """Refuse a manifest that is larger than any real scene's."""
    if count > limit:
        raise FormatError(f"its tree has {count:,} {things}, over the limit of {limit:,}")


def check_depth(depth: int) -> None:
    """Refuse a node that lies deeper in a tree than any real scene's."""
    if depth > MAX_DEPTH:
        raise FormatError(f"its tree is too deep: over {MAX_DEPTH} nodes from the root to a leaf")


def checked_level_count(entry: Json) -> int:
    """Return the number of levels that a manifest declares."""
    if not 1 <= entry.whole() <= MAX_LEVELS:
        raise entry.wrong(f"from 1 to {MAX_LEVELS}")
    return entry.whole()


def check_level(level: int, level_count: int) -> None:
    """Refuse to load a level that the scene lacks."""
    if level >= level_count:
        raise FormatError(f"it has no level {level}; its levels are 0 (the finest) to {level_count - 1}")


def check_chunk_count(count: int, needed: int) -> None:
    """Refuse a chunk that has fewer splats than the manifest takes from it."""
    if count < needed:
        raise FormatError(f"it holds {count:,} of {needed:,} splats")


def checked_boxes(boxes: list[Json]) -> NDArray[np.float64]:
    """Return (N, 2, 3) corners from entries that each have a `min` and a `max`."""
    corners = np.reshape([box[end].numbers(3) for box in boxes for end in ("min", "max")], (-1, 2, 3))
    valid = np.isfinite(corners).all(axis=(1, 2)) & (corners[:, 0] <= corners[:, 1]).all(axis=1)
    if not valid.all():
        raise boxes[valid.argmin()].wrong("a finite box")
    return corners


def with_environment(
    bounds: NDArray[np.float64], ranges: Indices, chunk: int, count: int
) -> tuple[NDArray[np.float64], Indices]:
    """Add a leaf for an environment, which is one whole chunk.

    Args:
        bounds: (leaves, 2, 3) corners.
        ranges: (3, levels, leaves). The chunk, offset and count of each row range.
        chunk: The number of the environment's chunk.
        count: The number of its splats.

    Returns:
        The bounds and the ranges, each with one leaf more.
    """
    check_limit("splats in all levels", int(ranges[2].sum()) + count, MAX_ROWS)
    leaf = np.zeros((3, ranges.shape[1], 1), np.int64)
    leaf[:, 0, 0] = chunk, 0, count
    everywhere = [[[-np.inf] * 3, [np.inf] * 3]]
    return np.append(bounds, everywhere, axis=0), np.append(ranges, leaf, axis=2)
