"""A streamed SOG's lod-meta.json: a tree whose leaves each name a run of splats for each level."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...errors import FormatError
from ...splats import Splats
from ...splats.arrays import Arrays
from ...splats.splats import SETTINGS
from ..document import Json

NAME = "lod-meta.json"
OWN_KEY = "splatview"  # for the settings that the format has no place for
MAX_BYTES, MAX_DEPTH, MAX_LEVELS, MAX_LEAVES = 1 << 27, 64, 32, 1 << 17
MAX_ROWS = 2**31 - 1  # a frame's ids are int32

Indices = NDArray[np.int64]


class Tree:
    def __init__(self, path: Path) -> None:
        _check_limit("bytes", path.stat().st_size, MAX_BYTES)
        self._meta = meta = Json.parse(path.read_bytes())
        if (version := meta.get("version", 1).value) != 1:
            raise FormatError(f"unknown streamed SOG version {version!r}; version 1 is read")
        self.level_count = meta["lodLevels"].whole()
        if not 1 <= self.level_count <= MAX_LEVELS:
            raise meta["lodLevels"].wrong(f"from 1 to {MAX_LEVELS}")
        self.names = [name.text() for name in meta["filenames"].entries()]
        self.environment = meta.get("environment", "").text()
        self.settings = _settings(meta.get(OWN_KEY, {}))
        self._leaves = _leaves(meta["tree"])
        self._runs = _runs(self._leaves)
        _, _, chunks, _, counts = self._runs
        if len(chunks):
            meta["filenames"].at(chunks.max())
        _check_limit("splats in all levels", sum(counts.tolist()), MAX_ROWS)

    def ends(self, level: int | None = None) -> list[int]:
        """For each chunk, how many splats this level, or any, needs it to have."""
        _, _, chunks, offsets, counts = self._runs if level is None else self._runs[:, self._runs[1] == level]
        ends = np.zeros(len(self.names), np.int64)
        np.maximum.at(ends, chunks, offsets + counts)
        return ends.tolist()

    def checked_runs(self) -> Indices:
        """(3, levels, leaves): each run's chunk, offset and count. A chunk's runs must lie end to end."""
        leaves, levels, chunks, offsets, counts = runs = self._runs[:, np.lexsort(self._runs[[3, 2]])]
        if levels.max(initial=0) >= self.level_count:
            raise FormatError(f"a leaf has level {levels.max()}, but lodLevels is {self.level_count}")
        expected = np.where(np.diff(chunks, prepend=-1), 0, np.roll(offsets + counts, 1))
        for at in np.flatnonzero(offsets != expected):
            raise FormatError(
                f"the ranges in chunk {self.names[chunks[at]]!r} do not fit together: "
                f"one starts at {offsets[at]:,}, and should at {expected[at]:,}"
            )
        if not self._leaves:
            raise FormatError("its tree has no leaves")
        table = np.zeros((3, self.level_count, len(self._leaves)), np.int64)
        table[:, levels, leaves] = runs[2:]
        totals = table[2].sum(axis=1).tolist()
        if self._meta.get("counts", totals).value != totals:
            raise self._meta["counts"].wrong(f"{totals}, to fit the leaves' ranges")
        return table

    def bounds(self) -> NDArray[np.float64]:
        corners = [leaf["bound"][end] for leaf in self._leaves for end in ("min", "max")]
        bounds = np.reshape([corner.numbers(3) for corner in corners], (-1, 2, 3))
        for at in np.flatnonzero(
            ~(np.isfinite(bounds).all(axis=1) & (bounds[:, 0] <= bounds[:, 1])).all(axis=1)
        ):
            raise self._leaves[at]["bound"].wrong("a finite box")
        return bounds


def _check_limit(things: str, count: int, most: int) -> None:
    if count > most:
        raise FormatError(f"its tree has {count:,} {things}, over the limit of {most:,}")


def _settings(entry: Json) -> dict[str, Any]:
    settings = {name: entry[name].value for name in (*SETTINGS, "origin") if name in entry}
    try:
        Splats(**vars(Arrays.zeros(0, 0)), **settings)
    except (TypeError, ValueError) as error:
        raise FormatError(f"in {entry.place}, {error}") from error
    return settings


def _leaves(root: Json) -> list[Json]:
    """Depth first, which is the order of their splats."""
    leaves, nodes = [], [(root, 0)]
    while nodes:
        node, depth = nodes.pop()
        if depth > MAX_DEPTH:
            raise FormatError(f"its tree is too deep: over {MAX_DEPTH} nodes from the root to a leaf")
        if "children" in node:
            nodes += [(child, depth + 1) for child in reversed(node["children"].entries())]
        if "lods" in node:
            leaves.append(node)
            _check_limit("leaves or more", len(leaves), MAX_LEAVES)
    return leaves


def _runs(leaves: list[Json]) -> Indices:
    """(5, runs): the leaf, level, chunk, offset and count of each run that has splats."""
    runs, wanted = [], "levels with a file, offset and count, each from 0 to 2^31"
    for number, leaf in enumerate(leaves):
        # Taken as they are and checked together, since a city has a hundred thousand.
        try:
            runs += [
                (number, int(level) + 0.0, run["file"] + 0.0, run.get("offset", 0) + 0.0, run["count"] + 0.0)
                for level, run in leaf.value["lods"].items()
                if run and run["count"] != 0
            ]
        except (AttributeError, KeyError, TypeError, ValueError, OverflowError):
            raise leaf["lods"].wrong(wanted) from None
    table = np.reshape(runs, (-1, 5)).T
    for number in table[0, (table != table.clip(0, MAX_ROWS).round()).any(axis=0)]:
        raise leaves[int(number)]["lods"].wrong(wanted)
    return table.astype(np.int64)
