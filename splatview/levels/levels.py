"""A scene at several levels of detail, in memory or still on disk."""

from __future__ import annotations

import os
import pkgutil
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ..errors import FormatError
from ..splats import SCENE_FIELDS, Splats
from ..splats.arrays import Arrays, Point
from .build import build_blocks

Indices = NDArray[np.int64]
SAMPLE_SIZE = 50_000  # Levels.sample aims for about this many splats.
MAX_SAMPLE_READ = 4_000_000  # It reads chunks that hold about this many at most.


class Chunk(Protocol):
    """Splats that are read together, and are decoded row by row as they are needed."""

    def __getitem__(self, rows: Indices, /) -> Splats:
        """Decode these rows."""


class ChunkSource(Protocol):
    """The chunks of a scene, by number: a list in memory, or files on disk."""

    def __getitem__(self, number: int, /) -> Chunk:
        """Return one chunk. This may read files, be called on any thread, and raise FormatError."""


def expand_ranges(starts: Indices, counts: Indices, step: int = 1) -> Indices:
    """Return `start + step * arange(count)` for each start and count, joined into one array."""
    positions = counts.cumsum() - counts
    return np.arange(0, step * counts.sum(), step) + np.repeat(starts - step * positions, counts)


@dataclass(frozen=True, eq=False, repr=False)
class Levels:
    """A scene at several levels of detail, of which a renderer draws as much as its budget allows.

    Make one with `Levels.build` or `load_levels`, and give it to a `Renderer` in place of `Splats`.
    `len(levels)` is the number of splats in level 0, the finest.

    The scene is cut into boxes, the leaves. The splats of one leaf at one level are a row range, which lies
    in a chunk, usually a file. Row range `level * len(bounds) + leaf` is that of a given level and leaf. The
    rows that `levels[rows]` takes count through all row ranges in that order.

    Attributes:
        bounds: (leaves, 2, 3). The low and high corner of each leaf, measured from `origin`. The leaf of an
            environment, such as a sky, has infinite bounds.
        range_chunks: (levels, leaves). The number of the chunk that holds each row range.
        range_offsets: (levels, leaves). The row of that chunk at which the range starts.
        range_counts: (levels, leaves). The number of splats in the range, or 0 if the leaf lacks the level.
        chunks: Gives a chunk for its number, and reads it from disk if need be.
        sh_degree: The degree of the spherical harmonics, from 0 to 4.
        antialiased: As in `Splats`.
        blur: As in `Splats`.
        up: As in `Splats`.
        kernel: As in `Splats`.
        origin: As in `Splats`.
        color_space: As in `Splats`.
        comments: As in `Splats`.
    """

    bounds: NDArray[np.float64]
    range_chunks: Indices
    range_offsets: Indices
    range_counts: Indices
    chunks: ChunkSource
    _: KW_ONLY
    sh_degree: int
    antialiased: bool = Splats.antialiased
    blur: float = Splats.blur
    up: Point = Splats.up
    kernel: str = Splats.kernel
    origin: Point = Splats.origin
    color_space: str = Splats.color_space
    comments: tuple[str, ...] = Splats.comments

    def __post_init__(self) -> None:
        # An empty Splats checks and normalises the settings, so that both classes accept the same ones.
        checked = Splats(**vars(Arrays.zeros(0, 0)), **settings_of(self))
        for name, value in settings_of(checked).items():
            object.__setattr__(self, name, value)

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A pickle from version 2 has "run" in place of "range" in the names of three fields.
        vars(self).update({name.replace("run_", "range_"): value for name, value in state.items()})

    @classmethod
    def build(
        cls, splats: Splats, *, leaf_size: int | None = None, progress: Callable[[float], None] | None = None
    ) -> Levels:
        """Build the levels of a scene in memory, on all cores.

        Level 0 holds the splats themselves, in a new order. Each of the next four levels has half the splats
        of the one before, and each later level a quarter. Attributes are carried along, as by
        `splatview.edit.decimate`.

        Args:
            splats: The scene. Of one that moves, only the middle moment is taken, with a warning.
            leaf_size: The most splats in a leaf. By default it grows with the root of the scene's size.
            progress: Called now and then with the fraction that is done, from 0 to 1.

        Returns:
            The levels, with the settings of `splats`.

        Raises:
            TypeError: If `splats` is not a `Splats`.
            ValueError: If `leaf_size` is not a whole number of 2 or more.
        """
        if not isinstance(splats, Splats):
            raise TypeError(f"expected Splats, as from splatview.load; got {type(splats).__name__}")
        if leaf_size is not None and not (isinstance(leaf_size, int | np.integer) and leaf_size >= 2):
            raise ValueError(f"leaf_size must be a whole number, 2 or more; got {leaf_size!r}")
        if splats.motion is not None:
            moment = f"only time {splats.motion.middle:g} is in them"
            warnings.warn(f"levels cannot move, so {moment}; splats.at(time) picks another", stacklevel=2)
        blocks = build_blocks(splats.at(), leaf_size, progress)
        # Each level of each block becomes one chunk.
        counts = np.stack([block.counts for block in blocks], axis=1)
        level_count, block_count, leaves_per_block = counts.shape
        chunk_numbers = np.arange(level_count * block_count).repeat(leaves_per_block)
        return cls(
            bounds=np.concatenate([block.bounds for block in blocks]),
            range_chunks=chunk_numbers.reshape(level_count, -1),
            range_offsets=(counts.cumsum(axis=2) - counts).reshape(level_count, -1),
            range_counts=counts.reshape(level_count, -1),
            chunks=[block.levels[level] for level in range(level_count) for block in blocks],
            sh_degree=splats.sh_degree,
            **settings_of(splats),
        )

    @property
    def counts(self) -> tuple[int, ...]:
        """The number of splats in each level, finest first."""
        levels = range(len(self.range_counts))
        return tuple(int(self.range_counts.take(self._ranges_of(level)).sum()) for level in levels)

    @cached_property
    def in_environment(self) -> NDArray[np.bool_]:
        """(leaves,) bool: the leaves of an environment, which is stored at level 0 and drawn with all."""
        return np.isinf(self.bounds[:, 0, 0])

    @cached_property
    def first_rows(self) -> Indices:
        """(levels * leaves + 1,): the first row of each row range, and then the number of all rows."""
        return np.append(0, self.range_counts.cumsum())

    def __len__(self) -> int:
        return int(self.first_rows[len(self.bounds)])

    def __getitem__(self, rows: Any) -> Splats:
        """Read the splats in some rows.

        Args:
            rows: An index, an array of indices or a slice, such as the `index` of a `Hit` or a `Frame`. Rows
                count through all levels, and are not the rows of the scene that the levels were built from.

        Returns:
            One splat for each row, in the order given, with its attributes.

        Raises:
            IndexError: If a row is not a whole number, or is out of range.
            FormatError: If a chunk is missing or damaged, or the scene on disk has been replaced.
        """
        total = int(self.first_rows[-1])
        rows = np.arange(*rows.indices(total)) if isinstance(rows, slice) else np.ravel(rows)
        if len(rows) and (rows.dtype.kind not in "iu" or not 0 <= rows.min() <= rows.max() < total):
            raise IndexError(f"rows must be whole numbers from 0 to {total - 1:,}")
        ranges = self.first_rows.searchsorted(rows, side="right") - 1
        chunk_numbers = self.range_chunks.take(ranges)
        rows_in_chunks = rows - self.first_rows[ranges] + self.range_offsets.take(ranges)

        # Each chunk is read once, and its splats are scattered to their places in the result.
        found = Arrays.zeros(len(rows), self.sh_degree)
        attributes: dict[str, NDArray[Any]] = {}
        provenance = Splats.provenance
        order = chunk_numbers.argsort(kind="stable")
        numbers, starts = np.unique(chunk_numbers[order], return_index=True)
        for number, places in zip(numbers, np.split(order, starts)[1:], strict=True):
            part = self.decode(self.chunks[number], rows_in_chunks[places])
            for name, values in vars(found).items():
                values[places] = getattr(part, name)
            for name, values in part.attributes.items():
                if name not in attributes:
                    attributes[name] = np.zeros((len(rows), *values.shape[1:]), values.dtype)
                attributes[name][places] = values
            provenance = part.provenance
        return Splats(**vars(found), attributes=attributes, provenance=provenance, **settings_of(self))

    def level(self, number: int) -> Splats:
        """Read one whole level.

        Args:
            number: 0 for the finest level. As in a list, -1 is the last one, which is the coarsest.

        Returns:
            The level's splats, and those of the environment if there is one.

        Raises:
            IndexError: If there is no such level.
            FormatError: If a chunk is missing or damaged, or the scene on disk has been replaced.
        """
        level_count = len(self.range_counts)
        if not -level_count <= number < level_count:
            raise IndexError(f"there is no level {number}; the levels are 0 to {level_count - 1}")
        return self[self.rows_of(self._ranges_of(number % level_count))]

    @cached_property
    def sample(self) -> Splats:
        """About 50,000 splats that show the scene's place and size. Damaged chunks are passed over."""
        counts = self.counts
        distances_from_ideal = abs(np.log((np.array(counts) + 1) / SAMPLE_SIZE))
        for level in np.argsort(distances_from_ideal, kind="stable"):
            if parts := self._sample_level(level, counts[level]):
                return Splats.concatenate(parts)
        return self[:0]

    def _sample_level(self, level: int, count: int) -> list[Splats]:
        """Return evenly spaced rows from evenly spaced chunks of a level that has count splats."""
        ranges = self._ranges_of(level)
        chunk_numbers = self.range_chunks.take(ranges)
        chunk_step = count // MAX_SAMPLE_READ + 1
        row_step = min(count, MAX_SAMPLE_READ) // (2 * SAMPLE_SIZE) + 1
        parts = []
        for number in np.unique(chunk_numbers)[::chunk_step]:
            with suppress(FormatError):
                parts.append(self[self.rows_of(ranges[chunk_numbers == number])[::row_step]])
        return parts

    def _ranges_of(self, level: int) -> Indices:
        """Return the numbers of a level's row ranges that have splats, the environment's among them."""
        leaf_count = len(self.bounds)
        ranges = np.where(self.in_environment, 0, level) * leaf_count + np.arange(leaf_count)
        return ranges[self.range_counts.take(ranges) > 0]

    def rows_of(self, ranges: Indices) -> Indices:
        """Return all the rows of some row ranges, for use in `levels[rows]`.

        Args:
            ranges: The numbers of the row ranges. Those of level 0 are the numbers of their leaves.
        """
        return expand_ranges(self.first_rows[ranges], self.range_counts.take(ranges))

    def decode(self, chunk: Chunk, rows: Indices) -> Splats:
        """Return some splats of a chunk, with this scene's settings and SH degree in place of its own.

        Args:
            chunk: One of `chunks`.
            rows: Rows of that chunk.
        """
        splats = chunk[rows]
        if splats.sh_degree != self.sh_degree:
            sh = Arrays.zeros(len(splats), self.sh_degree).sh
            shared = min(sh.shape[1], splats.sh.shape[1])
            sh[:, :shared] = splats.sh[:, :shared]
            splats = replace(splats, sh=sh)
        if settings_of(splats) != settings_of(self):
            splats = replace(splats, **settings_of(self))
        return splats

    def __repr__(self) -> str:
        return f"<Levels: {len(self):,} splats of degree {self.sh_degree} in {len(self.range_counts)} levels>"

    def save(
        self,
        folder: str | os.PathLike[str],
        *,
        lossy: bool = False,
        progress: Callable[[float], None] | None = None,
    ) -> None:
        """Write the levels as a streamed SOG, whole or not at all, in place of any scene in the folder.

        SOG rounds the splats. Every setting and the comments are kept, and attributes are left out with a
        warning. Levels that are saved to the folder that they were opened from only update their settings.

        Args:
            folder: The scene's folder, or the `lod-meta.json` in it. It is made if it does not exist.
            lossy: Write the files even if SOG would clip values that show in the picture.
            progress: Called now and then with the fraction that is done, from 0 to 1.

        Raises:
            ValueError: If `folder` is the name of another kind of file.
            FormatError: If SOG cannot hold the scene, or a chunk of these levels cannot be read.
            OSError: If the files cannot be written.
        """
        # Looked up by name: the file formats are built on this package, which must not need them.
        pkgutil.resolve_name("splatview.io:save_levels")(self, folder, lossy=lossy, progress=progress)


Scene = Splats | Levels


def sample_of(scene: Scene) -> Splats:
    """Return splats from which to judge a scene's place and size: a sample of levels, or all of a Splats."""
    return scene.sample if isinstance(scene, Levels) else scene


def settings_of(scene: Scene) -> dict[str, Any]:
    """Return the keyword arguments that Splats and Levels share, such as up and kernel."""
    return {name: getattr(scene, name) for name in SCENE_FIELDS}
