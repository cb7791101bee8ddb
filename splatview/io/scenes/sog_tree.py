"""A streamed SOG's lod-meta.json: a tree whose leaves each name a row range of a chunk for each level."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...common.arrays import Matrix
from ...errors import FormatError
from ...levels.levels import Indices
from ..document import Json
from .chunk_files import (
    MAX_LEAVES,
    MAX_ROWS,
    Manifest,
    check_depth,
    check_limit,
    checked_boxes,
    checked_level_count,
)
from .record import RECORD_KEY, recorded_settings, recorded_turn

NAME = "lod-meta.json"
BOUNDS_KEY = "bounds"  # In the record, the leaves' boxes from before a turn that does not keep boxes.


class SogTree:
    """A lod-meta.json, read and checked.

    Attributes:
        manifest: The file.
        document: Its JSON.
        level_count: The number of levels.
        chunk_names: The path of each chunk's meta.json, from the scene's folder.
        environment: The same for the environment, or "" if there is none.
        settings: The keyword arguments of `Splats` that splatview recorded.
        turn: The 3x3 rotation that splatview gave the scene when it saved it.
    """

    def __init__(self, path: Path) -> None:
        self.manifest = Manifest(path)
        self.document = document = self.manifest.read_json()
        if (version := document.get("version", 1).value) != 1:
            raise FormatError(f"unknown streamed SOG version {version!r}; version 1 is read")
        self.level_count = checked_level_count(document["lodLevels"])
        self.chunk_names = [name.text() for name in document["filenames"].entries()]
        self.environment = document.get("environment", "").text()
        self._record = document.get(RECORD_KEY, {})
        self.settings = recorded_settings(self._record)
        self.turn = recorded_turn(self._record)

        self._leaves = _leaves(document["tree"])
        self._ranges = _ranges(self._leaves)
        _, _, chunks, _, counts = self._ranges
        if len(chunks):
            document["filenames"].at(chunks.max())  # It raises if the list is too short.
        check_limit("splats in all levels", sum(counts.tolist()), MAX_ROWS)

    def needed_counts(self, level: int | None = None) -> list[int]:
        """Return how many splats each chunk must hold for one level, or by default for all."""
        _, levels, chunks, offsets, counts = self._ranges
        wanted = slice(None) if level is None else levels == level
        needed = np.zeros(len(self.chunk_names), np.int64)
        np.maximum.at(needed, chunks[wanted], (offsets + counts)[wanted])
        return needed.tolist()

    def checked_ranges(self) -> Indices:
        """Return (3, levels, leaves): the chunk, offset and count of each row range."""
        _, _, chunks, offsets, _ = self._ranges
        leaves, levels, chunks, offsets, counts = self._ranges[:, np.lexsort((offsets, chunks))]
        if levels.max(initial=0) >= self.level_count:
            raise FormatError(f"a leaf has level {levels.max()}, but lodLevels is {self.level_count}")
        # The ranges in a chunk must lie end to end, from row 0.
        starts_chunk = np.diff(chunks, prepend=-1) != 0
        expected = np.where(starts_chunk, 0, np.roll(offsets + counts, 1))
        if (offsets != expected).any():
            wrong = (offsets != expected).argmax()
            raise FormatError(
                f"the ranges in chunk {self.chunk_names[chunks[wrong]]!r} do not fit together: "
                f"one starts at {offsets[wrong]:,}, and should at {expected[wrong]:,}"
            )
        if not self._leaves:
            raise FormatError("its tree has no leaves")
        table = np.zeros((3, self.level_count, len(self._leaves)), np.int64)
        table[:, levels, leaves] = chunks, offsets, counts
        totals = table[2].sum(axis=1).tolist()
        if self.document.get("counts", totals).value != totals:
            raise self.document["counts"].wrong(f"{totals}, to fit the leaves' ranges")
        return table

    def bounds(self) -> NDArray[np.float64]:
        """Return the (leaves, 2, 3) corners of the leaves, as they were before the turn."""
        boxes = [leaf["bound"] for leaf in self._leaves]
        if BOUNDS_KEY not in self._record:
            return turned_boxes(checked_boxes(boxes), self.turn.T)
        recorded = self._record[BOUNDS_KEY]
        if len(recorded.entries()) != len(boxes):
            raise recorded.wrong("one box for each leaf")
        return checked_boxes(recorded.entries())


def turned_boxes(boxes: NDArray[np.float64], turn: Matrix) -> NDArray[np.float64]:
    """Return the (N, 2, 3) corners of the smallest upright boxes that hold these after a rotation."""
    terms = boxes[:, :, None, :] * turn  # (N, low or high, new axis, old axis)
    return np.stack([terms.min(axis=1).sum(axis=2), terms.max(axis=1).sum(axis=2)], axis=1)


def _leaves(root: Json) -> list[Json]:
    """Return the leaves depth first, which is the order of their splats."""
    leaves, pending = [], [(root, 0)]
    while pending:
        node, depth = pending.pop()
        check_depth(depth)
        if "children" in node:
            pending += [(child, depth + 1) for child in reversed(node["children"].entries())]
        if "lods" in node:
            leaves.append(node)
            check_limit("leaves or more", len(leaves), MAX_LEAVES)
    return leaves


def _ranges(leaves: list[Json]) -> Indices:
    """Return (5, ranges): the leaf, level, chunk, offset and count of each row range that has splats."""
    wanted = "levels with a file, offset and count, each from 0 to 2^31"
    rows = []
    # A city has a hundred thousand ranges, so they are taken from the raw JSON and checked together.
    for number, leaf in enumerate(leaves):
        try:
            for level, entry in leaf.value["lods"].items():
                if entry and entry["count"] != 0:
                    values = int(level), entry["file"], entry.get("offset", 0), entry["count"]
                    rows.append((number, *(value + 0.0 for value in values)))  # Adding refuses text.
        except (AttributeError, KeyError, TypeError, ValueError, OverflowError):
            raise leaf["lods"].wrong(wanted) from None
    table = np.reshape(rows, (-1, 5))
    invalid = (table != table.clip(0, MAX_ROWS).round()).any(axis=1)
    if invalid.any():
        raise leaves[int(table[invalid.argmax(), 0])]["lods"].wrong(wanted)
    return table.T.astype(np.int64)
