"""Reading a streamed SOG: one whole level, or its tree with the chunks left for when they are needed."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import FormatError, describe
from ...levels import Chunk, Levels
from ..companions import Folder, _relative
from ..diagnosis import naming
from . import sog
from .draft import Draft
from .request import Request
from .sog_tree import Tree

USUAL_DEGREE = 3


def read(path: Path, request: Request) -> Draft:
    tree = Tree(path)
    if request.level >= tree.level_count:
        raise FormatError(
            f"it has no level {request.level}; its levels are 0 (the finest) to {tree.level_count - 1}"
        )
    ends = {tree.names[chunk]: end for chunk, end in enumerate(tree.ends(request.level)) if end}
    request.admit_count(sum(ends.values()))
    if tree.environment:
        ends.setdefault(tree.environment, 0)
    folder = Folder(path.parent)
    files = {name: folder.locate(name) for name in ends}
    request.include(*files.values())

    counts, degrees = [], [0]
    for name, file in files.items():
        with naming(f"chunk {name!r}"):
            count, degree, _ = sog.survey(file, request)
            _check_count(count, ends[name])
        counts.append(count)
        degrees.append(degree)
    request.admit(sum(counts), max(degrees))

    parts: list[Draft] = []
    for (name, file), step in zip(files.items(), request.split(counts), strict=True):
        with naming(f"chunk {name!r}"):
            parts.append(sog.read(file, step))
    draft = Draft.join(parts)
    draft.settings |= tree.settings
    return draft


def _check_count(count: int, needed: int) -> None:
    if count < needed:
        raise FormatError(f"it holds {count:,} of {needed:,} splats")


class ChunkFiles:
    """A tree's chunks, read on demand. Each must hold as many splats as its end says."""

    def __init__(self, path: Path, names: list[str], ends: list[int]) -> None:
        for name in names:
            _relative(name)  # where a link leads is checked when the chunk is read
        self._path, self._folder, self._names, self.ends = path, Folder(path.parent), names, ends

    def __getitem__(self, number: int) -> Chunk:
        with self._reading(number) as (file, request), np.errstate(all="ignore"):
            chunk = sog.unpack(file, request)
            _check_count(chunk.count, self.ends[number])
        return chunk

    def survey(self, number: int) -> sog.Survey | None:
        """A fault is left for whatever needs the chunk's splats."""
        with suppress(FormatError), self._reading(number) as (file, request):
            return sog.survey(file, request)
        return None

    @contextmanager
    def _reading(self, number: int) -> Iterator[tuple[Path, Request]]:
        with naming(f"{os.fspath(self._path)}: chunk {self._names[number]!r}"):
            try:
                file, request = self._folder.locate(self._names[number]), Request()
                request.include(file)
                yield file, request
            except OSError as error:
                raise FormatError(describe(error)) from error


def read_levels(path: Path) -> Levels:
    """Beside the tree, it reads the JSON of the environment and of one chunk, for degree and settings."""
    tree = Tree(path)
    runs, bounds = tree.checked_runs(), tree.bounds()
    files = ChunkFiles(path, tree.names + [tree.environment] * bool(tree.environment), tree.ends())
    surveys = filter(None, map(files.survey, dict.fromkeys(runs[0][runs[2] > 0].tolist())))
    _, degree, settings = next(surveys, sog.Survey(0, USUAL_DEGREE, {}))
    if tree.environment:
        sky = files.survey(-1) or sog.Survey(1, 0, {})  # if damaged, it must still be asked for
        run: Any = np.zeros((3, tree.level_count, 1), np.int64)
        run[:, 0, 0] = len(tree.names), 0, min(sky.count, 2**31)
        runs, bounds = (
            np.append(runs, run, axis=2),
            np.append(bounds, [[[-np.inf] * 3, [np.inf] * 3]], axis=0),
        )
        files.ends.append(sky.count)
        degree = max(degree, sky.degree)
    return Levels(bounds, runs[0], runs[1], runs[2], files, sh_degree=degree, **settings | tree.settings)
