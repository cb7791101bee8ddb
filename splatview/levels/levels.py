"""A scene at several levels of detail, in memory or still on disk."""

from __future__ import annotations

import os
import pkgutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ..errors import FormatError
from ..splats import Splats
from ..splats.arrays import Arrays, Point
from ..splats.splats import SETTINGS
from .build import build_blocks

Indices = NDArray[np.int64]
SAMPLE_SIZE = 50_000
MOST_SAMPLED = 4_000_000  # splats in the chunks that are read for a sample


class Chunk(Protocol):
    """Splats that are read together."""

    def __getitem__(self, rows: Indices, /) -> Splats: ...


class Chunks(Protocol):
    def __getitem__(self, number: int, /) -> Chunk:
        """This may read files, on any thread, and raise FormatError."""


def ranges(starts: Indices, counts: Indices) -> Indices:
    """The numbers of each range in turn."""
    return np.arange(counts.sum()) + np.repeat(starts - (counts.cumsum() - counts), counts)


@dataclass(frozen=True, eq=False, repr=False)
class Levels:
    """The leaves of a spatial tree, each at several levels of detail, of which 0 is the finest.

    One leaf at one level is a run of splats in a chunk. Runs are numbered level by level, and so are the rows
    of their splats. Levels.build and load_levels make one.
    """

    bounds: NDArray[np.float64]  # (leaves, 2, 3), from the origin; an environment's are infinite
    run_chunks: Indices  # (levels, leaves)
    run_offsets: Indices
    run_counts: Indices  # 0 where a leaf lacks the level
    chunks: Chunks
    _: KW_ONLY
    sh_degree: int
    antialiased: bool = Splats.antialiased
    blur: float = Splats.blur
    up: Point = Splats.up
    kernel: str = Splats.kernel
    origin: Point = Splats.origin

    def __post_init__(self) -> None:
        for name, value in _settings(self._settled(Arrays.zeros(0, 0))).items():  # checked, as Splats does
            object.__setattr__(self, name, value)

    @classmethod
    def build(
        cls, splats: Splats, *, leaf_size: int | None = None, progress: Callable[[float], None] | None = None
    ) -> Levels:
        """Make merged, coarser levels, on all cores. The finest holds the splats themselves, in a new order.

        leaf_size is the most splats in a leaf. progress is called with the fraction done.
        """
        if not isinstance(splats, Splats):
            raise TypeError(f"expected Splats, as from splatview.load; got {type(splats).__name__}")
        if leaf_size is not None and not (isinstance(leaf_size, int | np.integer) and leaf_size >= 2):
            raise ValueError(f"leaf_size must be a whole number, 2 or more; got {leaf_size!r}")
        blocks = build_blocks(splats, leaf_size, progress)
        counts = np.stack([block.counts for block in blocks], axis=1)  # (levels, blocks, leaves in each)
        chunks = np.arange(counts[..., 0].size).repeat(counts.shape[2])
        return cls(
            np.concatenate([block.bounds for block in blocks]),
            chunks.reshape(len(counts), -1),
            (counts.cumsum(axis=2) - counts).reshape(len(counts), -1),
            counts.reshape(len(counts), -1),
            [block.levels[level] for level in range(len(counts)) for block in blocks],
            sh_degree=splats.sh_degree,
            **_settings(splats),
        )

    @property
    def counts(self) -> tuple[int, ...]:
        """The number of splats in each level."""
        return tuple(int(self.run_counts.take(self._runs_of(n)).sum()) for n in range(len(self.run_counts)))

    @cached_property
    def in_environment(self) -> NDArray[Any]:
        """For each leaf. An environment has only the finest level, and is part of every one."""
        return np.isinf(self.bounds[:, 0, 0])

    @cached_property
    def first_rows(self) -> Indices:
        """Of each run, and then the number of all rows."""
        return np.append(0, self.run_counts.cumsum())

    def __len__(self) -> int:
        return int(self.first_rows[len(self.bounds)])

    def __getitem__(self, rows: Any) -> Splats:
        """The splats in these rows, as a Hit or a Frame gives them: an index, indices or a slice."""
        total = int(self.first_rows[-1])
        rows = np.arange(*rows.indices(total)) if isinstance(rows, slice) else np.ravel(rows)
        if len(rows) and (rows.dtype.kind not in "iu" or not 0 <= rows.min() <= rows.max() < total):
            raise IndexError(f"rows must be whole numbers from 0 to {total - 1:,}")
        runs = self.first_rows.searchsorted(rows, side="right") - 1
        chunks, inside = (
            self.run_chunks.take(runs),
            rows - self.first_rows[runs] + self.run_offsets.take(runs),
        )
        found, order = Arrays.zeros(len(rows), self.sh_degree), chunks.argsort(kind="stable")
        for places in np.split(order, np.flatnonzero(np.diff(chunks[order])) + 1) if len(rows) else ():
            part = self.cut(self.chunks[chunks[places[0]]], inside[places])
            for name, values in vars(found).items():
                values[places] = getattr(part, name)
        return self._settled(found)

    def level(self, number: int) -> Splats:
        """One whole level. As in a list, -1 is the last, which is the coarsest."""
        return self[self.rows_of(self._runs_of(range(len(self.run_counts))[number]))]

    @cached_property
    def sample(self) -> Splats:
        """A few splats that stand for the scene, as Camera.framing needs. Damaged chunks are passed over."""
        counts, parts = self.counts, [self[:0]]
        for level in np.argsort(abs(np.log((np.array(counts) + 1) / SAMPLE_SIZE)), kind="stable"):
            runs = self._runs_of(level)
            chunks = self.run_chunks.take(runs)
            for chunk in np.unique(chunks)[:: counts[level] // MOST_SAMPLED + 1]:
                with suppress(FormatError):
                    rows = self.rows_of(runs[chunks == chunk])
                    parts.append(self[rows[:: min(counts[level], MOST_SAMPLED) // (2 * SAMPLE_SIZE) + 1]])
            if any(parts):
                break
        return Splats.concatenate(parts)

    def _runs_of(self, level: int) -> Indices:
        runs = np.arange(len(self.bounds)) + level * len(self.bounds) * ~self.in_environment
        return runs[self.run_counts.take(runs) > 0]

    def rows_of(self, runs: Indices) -> Indices:
        return ranges(self.first_rows[runs], self.run_counts.take(runs))

    def cut(self, chunk: Chunk, rows: Indices) -> Splats:
        """Rows of one of the chunks, with this scene's settings and degree."""
        splats = chunk[rows]
        if splats.sh_degree != self.sh_degree:
            sh = Arrays.zeros(len(splats), self.sh_degree).sh
            sh[:, : splats.sh.shape[1]] = splats.sh[:, : sh.shape[1]]
            splats = replace(splats, sh=sh)
        return splats if _settings(splats) == _settings(self) else replace(splats, **_settings(self))

    def _settled(self, arrays: Arrays) -> Splats:
        return Splats(**vars(arrays), **_settings(self))

    def __repr__(self) -> str:
        return f"<Levels: {len(self):,} splats of degree {self.sh_degree} in {len(self.run_counts)} levels>"

    def save(
        self, folder: str | os.PathLike[str], *, progress: Callable[[float], None] | None = None
    ) -> None:
        """Write a streamed SOG, whole or not at all, given its folder or the lod-meta.json in that."""
        # Looked up by name: the file formats are built on this package, which must not need them.
        pkgutil.resolve_name("splatview.io:save_levels")(self, folder, progress=progress)


Scene = Splats | Levels


def outline(scene: Scene) -> Splats:
    """Splats from which to judge a scene's place and size."""
    return scene.sample if isinstance(scene, Levels) else scene


def _settings(scene: Scene) -> dict[str, Any]:
    return {name: getattr(scene, name) for name in (*SETTINGS, "origin")}
