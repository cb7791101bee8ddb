"""XGRIDS's LCC: a JSON manifest, and fixed-size records in index.bin, data.bin and shcoef.bin.

The layout is that of github.com/xgrids/LCCWhitepaper. A scan is a grid of cells, and each cell has its own
records for each level. Z is up.
"""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...common.threads import ThreadPool
from ...errors import FormatError
from ...levels import Chunk, Levels
from ...levels.levels import Indices
from ...levels.regrouping import LeafCuts, group_by_leaf
from ...splats import ARRAYS, Splats
from ...splats.arrays import Arrays
from ...splats.harmonics import dc_of
from ..diagnosis import HEAD, check_not_stand_in
from ..document import Json
from .chunk_files import (
    MAX_LEAVES,
    MAX_ROWS,
    Manifest,
    StoredChunk,
    check_level,
    check_limit,
    checked_level_count,
    with_environment,
)
from .draft import Draft
from .packing import bit_fields, lerp, smallest_three, wxyz
from .request import Request, cut_short

RECORD = np.dtype(
    [("mean", "<f4", 3), ("rgba", "u1", 4), ("scale", "<u2", 3), ("quat", "<u4"), ("normal", "<u2", 3)]
)
SH_RECORD = np.dtype([("sh", "<u4", 15), ("padding", "<u4")])
RECORD_WITH_SH = np.dtype(RECORD.descr + SH_RECORD.descr)  # in environment.bin
CELL_LEVEL = np.dtype([("count", "<u4"), ("offset", "<u8"), ("bytes", "<u4")])
SH_DEGREE = 3

Range = tuple[NDArray[np.float64], NDArray[np.float64]]  # the lowest and the highest value of 3 channels


def scan_settings(document: Json) -> dict[str, Any]:
    """Return the keyword arguments of `Splats` for an .lcc or .lcc2 manifest.

    A scan's splats and poses are in local coordinates. Its place on the globe is kept as a comment.
    """
    neutral = {"epsg": 0, "offset": [0, 0, 0], "shift": [0, 0, 0], "scale": [1, 1, 1]}
    given = {name: document.get(name, value).value for name, value in neutral.items()}
    facts = ", ".join(f"{name} {value!a}" for name, value in given.items() if value != neutral[name])
    return {"up": (0.0, 0.0, 1.0), "comments": (f"XGRIDS georeference: {facts}",) if facts else ()}


@dataclass(frozen=True)
class RecordFile:
    """Consecutive records in a file, which is mapped only while they are read."""

    path: Path
    dtype: np.dtype[Any]
    offset: int
    count: int

    def check_size(self) -> None:
        """Refuse a file that ends before these records do."""
        held = (self.path.stat().st_size - self.offset) // self.dtype.itemsize
        if held < self.count:
            raise FormatError(f"{self.path.name!r}: {cut_short(held, self.count, 'splats of a cell')}")

    def mapped(self) -> NDArray[Any]:
        """Return the records. The size is checked first, since reading past a map's end is fatal."""
        self.check_size()
        return np.asarray(np.memmap(self.path, self.dtype, "r", self.offset, (self.count,)))


@dataclass(frozen=True)
class LccSplats:
    """The splats of one cell at one level, or of the environment."""

    records: RecordFile
    scale_range: Range
    sh_records: RecordFile | None
    sh_range: Range | None

    @property
    def count(self) -> int:
        return self.records.count

    def draft(self, rows: Indices | slice) -> Draft:
        """Decode these rows."""
        records = self.records.mapped()[rows]
        draft = Draft.zeros(len(records), 0 if self.sh_records is None else SH_DEGREE)
        draft.means[:] = records["mean"]
        draft.sh[:, 0] = dc_of(records["rgba"][:, :3] / np.float32(255))
        draft.opacities[:] = records["rgba"][:, 3] / np.float32(255)
        draft.scales[:] = self.scales(records)
        # From the low end, a word has three components and then the place of the fourth among x, y, z, w.
        fields = bit_fields(records["quat"], 2, 10, 10, 10)
        components = (fields[:, :0:-1] / 1023 - 0.5) * 2**0.5
        draft.quats[:] = wxyz(smallest_three(components, fields[:, 0]))
        if self.sh_records is not None and self.sh_range is not None:
            words = self.sh_records.mapped()[rows]["sh"]
            for channel, (shift, top) in enumerate([(0, 2047), (11, 1023), (21, 2047)]):
                low, high = (np.float32(end[channel]) for end in self.sh_range)
                fractions = (words >> shift & top).astype(np.float32) / top
                draft.sh[:, 1:, channel] = lerp(low, high, fractions)
        return draft

    def scales(self, records: NDArray[Any]) -> NDArray[Any]:
        """Decode the scales of some of the records."""
        return lerp(*self.scale_range, records["scale"] / 65535)


class LccScan:
    """A manifest with its index, checked against the sizes of the data files.

    Attributes:
        cells: For each cell and level its splats, or None if it has none.
        environment: The sky and the far background, or None.
        files: The data files.
    """

    def __init__(self, path: Path) -> None:
        self.manifest = Manifest(path)
        document = self.manifest.read_json()
        self.level_count = checked_level_count(document["totalLevel"])
        self.settings = scan_settings(document)
        self._attributes = {entry["name"].text(): entry for entry in document["attributes"].entries()}
        # The specification capitalises the file names, and XGRIDS's programs do not.
        self._names = {name.lower(): name for name in os.listdir(self.manifest.real_path.parent)}
        self.files: list[Path] = []
        # Older manifests have no fileType.
        file_type = document.get("fileType", "").text().lower()
        self.has_sh = file_type == "quality" or (file_type != "portable" and "shcoef.bin" in self._names)
        self.cells = self._read_cells()
        self.environment = self._find_environment() if "environment.bin" in self._names else None

    def _locate(self, name: str) -> Path:
        path = self.manifest.folder.locate(self._names.get(name, name))
        with open(path, "rb") as file:
            if head := file.read(HEAD):
                check_not_stand_in(head, repr(name))
        self.files.append(path)
        return path

    def _range(self, *names: str) -> Range:
        """Return the range of the first of these attributes that the manifest has."""
        for name in names:
            if entry := self._attributes.get(name):
                return entry["min"].numbers(3), entry["max"].numbers(3)
        raise FormatError(f"its attributes have no {names[-1]!r}")

    def _read_cells(self) -> list[list[LccSplats | None]]:
        cell_type = np.dtype([("place", "<u4"), ("levels", CELL_LEVEL, (self.level_count,))])
        index_file = self._locate("index.bin")
        cell_count, spare = divmod(index_file.stat().st_size, cell_type.itemsize)
        if spare or not cell_count:
            raise FormatError(f"'index.bin' is cut short, or does not have {self.level_count} levels")
        check_limit("cells", cell_count, MAX_LEAVES)
        index = np.fromfile(index_file, cell_type)["levels"]

        data_file = self._locate("data.bin")
        total, held = int(index["count"].sum()), data_file.stat().st_size // RECORD.itemsize
        if held < total:
            raise FormatError(f"'data.bin': {cut_short(held, total)}")
        scale_range = self._range("scale")
        sh_file = self._locate("shcoef.bin") if self.has_sh else None
        sh_range = self._range("shcoef") if self.has_sh else None

        def splats_at(count: int, offset: int) -> LccSplats:
            records = RecordFile(data_file, RECORD, offset, count)
            records.check_size()
            if sh_file is None:
                return LccSplats(records, scale_range, None, None)
            sh_records = RecordFile(sh_file, SH_RECORD, 2 * offset, count)
            sh_records.check_size()
            return LccSplats(records, scale_range, sh_records, sh_range)

        return [
            [splats_at(count, offset) if count else None for count, offset, _ in cell]
            for cell in index.tolist()
        ]

    def _find_environment(self) -> LccSplats | None:
        path = self._locate("environment.bin")
        dtype = RECORD_WITH_SH if self.has_sh else RECORD
        count, spare = divmod(path.stat().st_size, dtype.itemsize)
        if spare:
            raise FormatError("'environment.bin' is cut short; copy or download it again")
        if not count:
            return None
        records, scale_range = RecordFile(path, dtype, 0, count), self._range("envscale", "scale")
        if not self.has_sh:
            return LccSplats(records, scale_range, None, None)
        return LccSplats(records, scale_range, records, self._range("envshcoef", "shcoef"))

    @property
    def degree(self) -> int:
        return SH_DEGREE if self.has_sh else 0


def read(path: Path, request: Request) -> Draft:
    """Read the level that the request names, and the environment."""
    scan = LccScan(path)
    check_level(request.level, scan.level_count)
    parts = [part for part in (*(cell[request.level] for cell in scan.cells), scan.environment) if part]
    counts = [part.count for part in parts]
    request.include(*scan.files)
    request.admit(sum(counts), scan.degree)

    draft, start = Draft.zeros(sum(counts), scan.degree), 0
    with scan.manifest.reading_chunks():
        for part, step in zip(parts, request.split(counts), strict=True):
            for rows in step.blocks(part.count):
                _copy_into(draft, start + rows.start, part.draft(rows))
            start += part.count
    draft.settings |= scan.settings
    return draft


def _copy_into(whole: Arrays, start: int, part: Arrays) -> None:
    for name in ARRAYS:
        getattr(whole, name)[start : start + len(part)] = getattr(part, name)


@dataclass(frozen=True)
class LccChunk:
    """A cell at one level as a chunk. It reads the files each time that rows are asked for."""

    manifest: Manifest
    stored: StoredChunk

    def __getitem__(self, rows: Indices) -> Splats:
        with self.manifest.streaming():
            return self.stored[rows]


def read_levels(path: Path) -> Levels:
    """Open a scan as levels.

    A cell can hold millions of splats, which is too coarse a unit to draw and too large for some devices. So
    each is cut into leaves, for which data.bin is read once. Only the order of the records stays in memory.
    """
    scan = LccScan(path)
    cells = [cell for cell in scan.cells if any(cell)]
    if not cells:
        raise FormatError("its index lists no splats")
    check_limit("splats in all levels", sum(part.count for cell in cells for part in cell if part), MAX_ROWS)
    scene_size = sum(max(part.count for part in cell if part) for cell in cells)

    chunks: list[Chunk] = []
    cell_bounds, cell_ranges = [], []
    with scan.manifest.reading_chunks(), ThreadPool() as pool:
        for cell in cells:
            bounds, ranges, cell_chunks = _cut_cell(cell, scene_size, pool)
            for level, chunk in cell_chunks.items():
                ranges[0, level] = len(chunks)
                chunks.append(LccChunk(scan.manifest, chunk))
            cell_bounds.append(bounds)
            cell_ranges.append(ranges)
    bounds, ranges = np.concatenate(cell_bounds), np.concatenate(cell_ranges, axis=2)
    if scan.environment:
        bounds, ranges = with_environment(bounds, ranges, len(chunks), scan.environment.count)
        chunks.append(LccChunk(scan.manifest, StoredChunk(scan.environment)))
    return Levels(bounds, ranges[0], ranges[1], ranges[2], chunks, sh_degree=scan.degree, **scan.settings)


def _cut_cell(
    cell: list[LccSplats | None], scene_size: int, pool: ThreadPool
) -> tuple[NDArray[np.float64], Indices, dict[int, StoredChunk]]:
    """Cut a cell into leaves.

    Returns:
        The leaves' (leaves, 2, 3) bounds; their (3, levels, leaves) ranges, with the chunk numbers still to
        be filled in; and for each level that has splats, a chunk whose rows are grouped by leaf.
    """
    parts = {level: part for level, part in enumerate(cell) if part}
    largest = max(parts.values(), key=lambda part: part.count)
    cuts = LeafCuts(largest.records.mapped()["mean"], scene_size)

    def group(part: LccSplats) -> tuple[NDArray[np.uint32], Indices, NDArray[np.float64]]:
        records = part.records.mapped()
        leaves, bounds = cuts.assign(records["mean"], lambda rows: part.scales(records[rows]))
        return *group_by_leaf(leaves, len(cuts)), bounds

    ranges = np.zeros((3, len(cell), len(cuts)), np.int64)
    chunks, boxes = {}, []
    for level, (order, counts, bounds) in zip(parts, pool.map(group, parts.values()), strict=True):
        chunks[level] = StoredChunk(parts[level], order)
        ranges[1:, level] = counts.cumsum() - counts, counts
        boxes.append(bounds)
    bounds = np.stack([np.min(boxes, axis=0)[:, 0], np.max(boxes, axis=0)[:, 1]], axis=1)
    bounds[~np.isfinite(bounds).all(axis=(1, 2))] = 0  # These leaves have no valid splat.
    in_use = ranges[2].any(axis=0)
    return bounds[in_use], ranges[:, :, in_use], chunks
