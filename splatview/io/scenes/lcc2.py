"""XGRIDS's LCC2: a JSON tree whose nodes each name a row range of a SOG, SPZ or PLY file.

The layout is that of github.com/xgrids/LCC2Whitepaper. The children of the root are the coarsest level, and
each depth below them is a finer level that replaces the one above. Z is up.
"""

import re
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...common.threads import ThreadPool
from ...errors import FormatError
from ...levels import Chunk, Levels
from ...levels.levels import Indices, expand_ranges, settings_of
from ...levels.regrouping import group_by_leaf, nearest_boxes
from ...splats import ARRAYS
from ...splats.attributes import select_attributes
from ..companions import relative_name
from ..diagnosis import naming
from ..document import Json
from . import ply, sog, spz
from .chunk_files import (
    MAX_LEAVES,
    MAX_ROWS,
    Manifest,
    StoredChunk,
    StoredSplats,
    check_chunk_count,
    check_level,
    check_limit,
    checked_boxes,
    checked_level_count,
    with_environment,
)
from .draft import Draft
from .lcc import scan_settings
from .request import Request

MAX_THREADS = 8
DECODE_ROWS = 2**16
# Some exporters leave a comma before a closing bracket. Strings are matched too, so that they stay whole.
_STRING_OR_TRAILING_COMMA = re.compile(rb'("(?:[^"\\]++|\\.?)*+"?)|,(?=\s*+[\]}])', re.DOTALL)


@dataclass
class Lcc2Node:
    """A node of the tree that has splats, or has descendants with splats.

    Attributes:
        entry: Its JSON.
        level: Its level of detail.
        leaves: The numbers of the childless nodes at or below it, counted depth first.
        file: The number of the file that has its splats.
        start: Its first row in that file.
        count: The number of its splats.
    """

    entry: Json
    level: int
    leaves: range = range(0)
    file: int = 0
    start: int = 0
    count: int = 0
    children: list["Lcc2Node"] = field(default_factory=list)


class Lcc2Tree:
    """An .lcc2 file, read and checked.

    Attributes:
        file_names: The paths of the files of splats, from the scene's folder.
        environment: The number of the environment's file, or None.
        nodes_by_file: The nodes that have splats, by the number of their file, and in the order of its rows.
        leaves: The childless nodes, depth first.
    """

    def __init__(self, path: Path) -> None:
        self.manifest = Manifest(path)
        document = Json.parse(_STRING_OR_TRAILING_COMMA.sub(rb"\1", self.manifest.read()))
        root = document["root"]
        if "lod_level" in document:  # The first version has other keys, and bare names of SOG files.
            self.level_count = checked_level_count(document["lod_level"])
            names = root["files"]
            self.file_names = [
                f"{name.text().lstrip('/').removesuffix('.sog')}.sog" for name in names.entries()
            ]
        else:
            self.level_count = checked_level_count(document["totalLevels"])
            names = root["splatFiles"]
            self.file_names = [name.text() for name in names.entries()]
        for name in self.file_names:
            relative_name(name)  # It refuses a name outside the folder.
        self._names = names
        self.settings = scan_settings(document)
        data = root.get("data", {})
        self.environment = self._file_number(data["env"]) if "env" in data else None

        self.nodes_by_file: dict[int, list[Lcc2Node]] = {}
        self.leaves: list[Lcc2Node] = []
        self._read_children(root, self.level_count - 1)
        for nodes in self.nodes_by_file.values():
            nodes.sort(key=lambda node: node.start)
            for before, node in pairwise(nodes):
                if node.start < before.start + before.count:
                    raise FormatError(f"two nodes have the same rows of {self.file_names[node.file]!r}")
        total = sum(node.count for nodes in self.nodes_by_file.values() for node in nodes)
        check_limit("splats in all levels", total, MAX_ROWS)

    def _file_number(self, entry: Json) -> int:
        number = entry["name"].whole()
        self._names.at(number)  # It raises if the list is too short.
        return number

    def _read_children(self, parent: Json, level: int) -> list[Lcc2Node]:
        listed = parent.get("child", [])
        entries = listed.entries() if isinstance(listed.value, list) else [listed[n] for n in listed.names()]
        if entries and level < 0:
            raise FormatError(f"its tree is deeper than its {self.level_count} levels")
        nodes = []
        for entry in entries:
            node, first_leaf = Lcc2Node(entry, level), len(self.leaves)
            data = entry.get("data", {})
            if "3dgs" in data and self._file_number(data["3dgs"]) != self.environment:
                node.file = self._file_number(data["3dgs"])
                node.start, node.count = data["3dgs"].get("start", 0).whole(), data["3dgs"]["count"].whole()
                check_limit("rows in a file", node.start + node.count, MAX_ROWS)
            if node.count:
                self.nodes_by_file.setdefault(node.file, []).append(node)
            node.children = self._read_children(entry, level - 1)
            if node.count and not node.children:
                self.leaves.append(node)
                check_limit("leaves or more", len(self.leaves), MAX_LEAVES)
            node.leaves = range(first_leaf, len(self.leaves))
            if node.leaves:
                nodes.append(node)
        return nodes

    def needed_count(self, file: int) -> int:
        """Return how many splats a file must hold."""
        return max((node.start + node.count for node in self.nodes_by_file.get(file, [])), default=0)


@dataclass(frozen=True)
class DecodedFile:
    """An SPZ or a PLY, which is decoded whole."""

    whole: Draft

    @property
    def count(self) -> int:
        return len(self.whole)

    def draft(self, rows: Indices) -> Draft:
        """Return a copy of these rows."""
        arrays = {name: getattr(self.whole, name)[rows].astype(np.float32, copy=False) for name in ARRAYS}
        attributes = select_attributes(self.whole.attributes, rows)
        return replace(
            self.whole, **arrays, settings=dict(self.whole.settings), attributes=attributes, motion={}
        )


def _open_file(manifest: Manifest, name: str, needed_count: int, request: Request) -> StoredSplats:
    with naming(f"chunk {name!r}"):
        path, suffix = manifest.folder.locate(name), PurePosixPath(name).suffix.lower()
        request.include(path)
        stored: StoredSplats
        if suffix == ".sog":
            stored = sog.unpack(path, request)
        elif suffix in (".spz", ".ply"):
            stored = DecodedFile((spz if suffix == ".spz" else ply).read(path, request))
        else:
            raise FormatError("it is no .sog, .spz or .ply file")
        check_chunk_count(stored.count, needed_count)
    return stored


def read(path: Path, request: Request) -> Draft:
    """Read the level that the request names, and the environment."""
    tree = Lcc2Tree(path)
    check_level(request.level, tree.level_count)
    wanted: dict[int, list[Lcc2Node]] = {}
    for file, nodes in sorted(tree.nodes_by_file.items()):
        if own := [node for node in nodes if node.level == request.level]:
            wanted[file] = own
    if tree.environment is not None:
        wanted[tree.environment] = []
    counts = [sum(node.count for node in nodes) for nodes in wanted.values()]
    request.admit_count(sum(counts))

    parts, total = [], 0
    with tree.manifest.reading_chunks():
        request.include(*(tree.manifest.folder.locate(tree.file_names[file]) for file in wanted))
        for (file, nodes), step in zip(wanted.items(), request.split(counts), strict=True):
            stored = _open_file(tree.manifest, tree.file_names[file], tree.needed_count(file), step)
            if file == tree.environment:
                rows = np.arange(stored.count)
            else:
                rows = expand_ranges(*np.transpose([(node.start, node.count) for node in nodes]))
            total += len(rows)
            request.admit(total, stored.draft(rows[:0]).degree)
            parts.append(stored.draft(rows))
    draft = Draft.join(parts)
    draft.settings |= tree.settings
    return draft


@dataclass(frozen=True)
class Lcc2Chunks:
    """The files of a scene as chunks, each read when it is asked for.

    Attributes:
        needed_counts: How many splats each file must hold.
        orders: By a file's number, the order that groups its rows by leaf, if they are not so already.
    """

    manifest: Manifest
    names: list[str]
    needed_counts: list[int]
    orders: dict[int, NDArray[np.uint32]]

    def __getitem__(self, number: int) -> Chunk:
        with self.manifest.streaming():
            return StoredChunk(self.open(number), self.orders.get(number))

    def open(self, number: int) -> StoredSplats:
        """Read a file, with its rows as they are stored."""
        return _open_file(self.manifest, self.names[number], self.needed_counts[number], Request())


def read_levels(path: Path) -> Levels:
    """Open a scene as levels, whose leaves are the childless nodes of the tree.

    Each leaf of `Levels` has its own splats at every level, but here a coarse node may cover several leaves.
    The files of such nodes are read once, to share their splats out by position.
    """
    tree = Lcc2Tree(path)
    if not tree.leaves:
        raise FormatError("its tree has no splats")
    bounds = checked_boxes([leaf.entry["boundingBox"] for leaf in tree.leaves])
    needed_counts = [tree.needed_count(file) for file in range(len(tree.file_names))]
    chunks = Lcc2Chunks(tree.manifest, tree.file_names, needed_counts, {})
    ranges = np.zeros((3, tree.level_count, len(tree.leaves)), np.int64)

    def place_ranges(file: int) -> None:
        nodes = tree.nodes_by_file[file]
        shared = [node for node in nodes if len(node.leaves) > 1]
        for node in nodes:
            ranges[:, node.level, node.leaves.start] = file, node.start, node.count
        if not shared:
            return
        stored = chunks.open(file)
        order = chunks.orders[file] = np.arange(needed_counts[file], dtype=np.uint32)
        for node in shared:
            leaves = _leaves_of(_means(stored, node), node, bounds) - node.leaves.start
            node_order, counts = group_by_leaf(leaves, len(node.leaves))
            order[node.start : node.start + node.count] = node.start + node_order
            offsets = node.start + counts.cumsum() - counts
            ranges[:, node.level, node.leaves] = np.full(len(counts), file), offsets, counts

    with tree.manifest.reading_chunks(), ThreadPool(MAX_THREADS) as pool:
        # A file of the finest level has the highest degree, and shows the settings.
        example_file = min(tree.leaves, key=lambda leaf: leaf.level).file
        example = pool.submit(lambda: StoredChunk(chunks.open(example_file))[np.arange(0)])
        list(pool.map(place_ranges, tree.nodes_by_file))
        degree, settings = example.result().sh_degree, settings_of(example.result()) | tree.settings
        if tree.environment is not None:
            environment = chunks.open(tree.environment)
            needed_counts[tree.environment] = environment.count
            bounds, ranges = with_environment(bounds, ranges, tree.environment, environment.count)
            degree = max(degree, environment.draft(np.arange(0)).degree)
    return Levels(bounds, ranges[0], ranges[1], ranges[2], chunks, sh_degree=degree, **settings)


def _means(stored: StoredSplats, node: Lcc2Node) -> NDArray[Any]:
    """Return the centres of a node's splats. Decoding in pieces keeps their SH out of memory."""
    rows = np.arange(node.start, node.start + node.count)
    pieces = np.split(rows, range(DECODE_ROWS, len(rows), DECODE_ROWS))
    return np.concatenate([stored.draft(piece).means for piece in pieces])


def _leaves_of(means: NDArray[Any], node: Lcc2Node, bounds: NDArray[np.float64]) -> Indices:
    """Return the leaf below a node that each centre belongs to, by going down to the nearest child."""
    if len(node.leaves) == 1 or not len(means):
        return np.full(len(means), node.leaves.start)
    child_boxes = [bounds[child.leaves] for child in node.children]
    boxes = np.array([[own[:, 0].min(axis=0), own[:, 1].max(axis=0)] for own in child_boxes])
    nearest = nearest_boxes(means, boxes)
    order, counts = group_by_leaf(nearest, len(boxes))
    leaves = np.empty(len(means), np.int64)
    for child, rows in zip(node.children, np.split(order, counts.cumsum()[:-1]), strict=True):
        leaves[rows] = _leaves_of(means[rows], child, bounds)
    return leaves
