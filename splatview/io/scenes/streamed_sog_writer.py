"""Writing a streamed SOG, whole or not at all.

The chunks are first written into a hidden folder that belongs to this save alone. Then, under a short lock,
they are moved to names that are free, and lod-meta.json is replaced in one step. An older scene in the same
place is whole until that step, and its chunks are deleted after it.
"""

import hashlib
import json
import os
import re
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import numpy as np

from ...common.arrays import Matrix
from ...common.files import whole_file
from ...common.threads import ThreadPool
from ...errors import FormatError
from ...levels import Levels
from ...levels.levels import Indices
from ...splats import SCENE_FIELDS
from ...splats.up import rotation_between
from . import saving, sog_writer
from .chunk_files import DIGEST_KEY
from .record import RECORD_KEY, make_record
from .sog import META
from .sog_tree import BOUNDS_KEY, NAME, SogTree, turned_boxes
from .streamed_sog import SogChunks, read_levels
from .writer import SaveRequest, Writer

CHUNK_SIZE = 2**18  # A reader decodes a whole chunk for any leaf in it.
MAX_THREADS = 8
ENVIRONMENT = "env"
CHUNK_FOLDER = re.compile(r"(\d+_\d+|env)(-\d+)?")  # as splatview and splat-transform name them
LOCK = ".lod-meta.lock"
STAGING_PREFIX = ".lod-meta.partial-"
MAX_STAGING_SECONDS = 24 * 3600  # A staging folder that has not changed for longer is a killed save's.
MAX_LOCK_SECONDS = 120  # The same for the lock.

UP = (0.0, -1.0, 0.0)  # It is what PlayCanvas shows as up.
# What the chunks and the tree hold between them. Chunks are written as folders, so its function is not used.
HOLDS = Writer(sog_writer.write, max_degree=3, up=UP, stores_record=True)


def write(levels: Levels, folder: Path, request: SaveRequest) -> None:
    """Write levels into a folder, in place of the scene that is there. Other files in it stay."""
    chunks = _plan_chunks(levels)
    with _staging_folder(folder) as staging:
        digest = _write_chunks(levels, chunks, staging, request)
        with _lock(folder):
            _replace_scene(levels, chunks, digest, staging, folder)


def update_settings(levels: Levels, folder: Path) -> bool:
    """If the folder holds these very levels, record their settings there and return True.

    Encoding the splats again would round them a second time, and break every `Levels` that has them open.
    """
    chunks = levels.chunks
    if not isinstance(chunks, SogChunks) or chunks.manifest.real_path != folder.resolve() / NAME:
        return False
    with _lock(folder):
        if not chunks.manifest.is_unchanged():
            return False
        stored = read_levels(folder / NAME)
        layout = "bounds", "range_chunks", "range_offsets", "range_counts", "sh_degree"
        if not all(np.array_equal(getattr(levels, name), getattr(stored, name)) for name in layout):
            return False
        settings = {name: getattr(levels, name) for name in SCENE_FIELDS}
        if any(getattr(stored, name) != value for name, value in settings.items()):
            document = SogTree(folder / NAME).document
            record = document.get(RECORD_KEY, {}).value | settings | {DIGEST_KEY: chunks.manifest.identity}
            _write_tree(document.value | {RECORD_KEY: record}, folder)
    return True


@contextmanager
def _lock(folder: Path) -> Iterator[None]:
    """Keep other saves out of a folder. Making a directory is atomic on every system and network drive."""
    lock = folder / LOCK
    while True:
        with suppress(FileExistsError):
            lock.mkdir()
            break
        _delete_if_older(lock, MAX_LOCK_SECONDS)
        time.sleep(0.02)
    try:
        yield
    finally:
        shutil.rmtree(lock, ignore_errors=True)


def _delete_if_older(path: Path, seconds: float) -> None:
    """Delete a folder that a killed save left. Another save may be deleting it too."""
    with suppress(FileNotFoundError):
        if abs(time.time() - path.stat().st_mtime) > seconds:
            shutil.rmtree(path)


@contextmanager
def _staging_folder(folder: Path) -> Iterator[Path]:
    """Make a hidden folder inside `folder`. Afterwards delete it, and the folders made for it if empty."""
    made = list(takewhile(lambda path: not path.exists(), [folder, *folder.parents]))
    staging = folder / f"{STAGING_PREFIX}{secrets.token_hex(6)}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for other in folder.glob(f"{STAGING_PREFIX}*"):
            with suppress(OSError):
                _delete_if_older(other, MAX_STAGING_SECONDS)
        staging.mkdir(parents=True)
        yield staging
    except OSError as error:
        if error.filename != os.fspath(staging):
            raise
        raise OSError(error.errno, error.strerror, os.fspath(folder)) from error
    finally:
        shutil.rmtree(staging, ignore_errors=True)
        for path in made:
            with suppress(OSError):
                path.rmdir()


def _plan_chunks(levels: Levels) -> dict[str, Indices]:
    """Return the numbers of the row ranges in each chunk, by the chunk's name."""
    chunks, leaf_count = {}, len(levels.bounds)
    for level, counts in enumerate(levels.range_counts):
        leaves = np.flatnonzero((counts > 0) & ~levels.in_environment)
        if not len(leaves):
            continue
        # A leaf goes to the chunk in which its last splat would fall.
        last_rows = counts[leaves].cumsum() - 1
        cuts = np.flatnonzero(np.diff(last_rows // CHUNK_SIZE)) + 1
        for number, chunk_leaves in enumerate(np.split(leaves, cuts)):
            chunks[f"{level}_{number}"] = level * leaf_count + chunk_leaves
    if levels.in_environment.any():
        chunks[ENVIRONMENT] = np.flatnonzero(levels.in_environment)
    return chunks


def _write_chunks(levels: Levels, chunks: dict[str, Indices], staging: Path, request: SaveRequest) -> str:
    """Write each chunk into a folder of its name, and return a digest of all their files."""

    def write_chunk(name: str) -> bytes:
        # The record that `fitted` makes is dropped: the tree holds one for all the chunks.
        splats = saving.fitted(levels[levels.rows_of(chunks[name])], HOLDS, SaveRequest())
        sog_writer.write_folder(splats, staging / name, replace(request, callback=None))
        return _flush_and_hash(staging / name)

    digest = hashlib.sha256(levels.range_counts.astype("<i8").tobytes())
    steps = request.split([int(levels.range_counts.take(ranges).sum()) for ranges in chunks.values()])
    with ThreadPool(MAX_THREADS) as pool, np.errstate(over="ignore"):
        for chunk_digest, step in zip(pool.map(write_chunk, chunks), steps, strict=True):
            digest.update(chunk_digest)
            step.report(1)
    return digest.hexdigest()


def _flush_and_hash(folder: Path) -> bytes:
    """Hash a chunk's files, and see that they reach the disk before an older scene is deleted."""
    digest = hashlib.sha256()
    for path in sorted(folder.iterdir()):
        with open(path, "r+b") as file:
            digest.update(file.read())
            os.fsync(file.fileno())
    return digest.digest()


def _replace_scene(
    levels: Levels, chunks: dict[str, Indices], digest: str, staging: Path, folder: Path
) -> None:
    """Move the staged chunks into the folder and write their tree. The caller holds the lock."""
    old_chunks = _chunk_folders(folder)
    ending = _free_ending(folder, list(chunks))
    tree = _tree(levels, chunks, ending, digest)
    try:
        for name in chunks:
            os.rename(staging / name, folder / (name + ending))
        _write_tree(tree, folder)
    finally:
        # An interrupt may come just before or just after the tree is replaced, so the file decides.
        in_use = _chunk_folders(folder)
        for path in {*old_chunks, *(folder / (name + ending) for name in chunks)} - set(in_use):
            _delete_chunk(path)


def _free_ending(folder: Path, names: list[str]) -> str:
    """Return "", "-1", "-2" or so on: the first ending with which none of these names is taken."""
    endings = (f"-{number}" if number else "" for number in count())
    return next(end for end in endings if not any(os.path.lexists(folder / (name + end)) for name in names))


def _chunk_folders(folder: Path) -> list[Path]:
    """Return the chunk folders of the scene that is in a folder, if they have the usual names."""
    try:
        tree = SogTree(folder / NAME)
    except (FormatError, OSError):
        return []
    names = [name.removesuffix(f"/{META}") for name in (*tree.chunk_names, tree.environment)]
    return [folder / name for name in names if CHUNK_FOLDER.fullmatch(name)]


def _delete_chunk(path: Path) -> None:
    """Delete the files of a SOG, and its folder if nothing else is in it."""
    if path.is_symlink():
        return
    with suppress(OSError):
        for name in META, *sog_writer.IMAGES:
            (path / name).unlink(missing_ok=True)
        path.rmdir()


def _write_tree(tree: dict[str, Any], folder: Path) -> None:
    with whole_file(folder / NAME) as file:
        file.write(json.dumps(tree, separators=(",", ":")).encode())


def _tree(levels: Levels, chunks: dict[str, Indices], ending: str, digest: str) -> dict[str, Any]:
    """Return the JSON of lod-meta.json."""
    names = [name for name in chunks if name != ENVIRONMENT]
    lods: list[dict[str, Any]] = [{} for _ in levels.bounds]
    for file, name in enumerate(names):
        offset = 0
        for number in chunks[name].tolist():
            level, leaf = divmod(number, len(lods))
            size = int(levels.range_counts[level, leaf])
            lods[leaf][str(level)] = {"file": file, "offset": offset, "count": size}
            offset += size

    leaves = np.flatnonzero(~levels.in_environment)
    turn = rotation_between(levels.up, UP)
    record = make_record(levels[:0], turn, with_origin=True) | {DIGEST_KEY: digest + ending}
    if not _keeps_boxes(turn):
        record[BOUNDS_KEY] = [_box_around(levels.bounds[[leaf]]) for leaf in leaves]
    counts = levels.range_counts[:, leaves].sum(axis=1).tolist()
    return {
        "version": 1,
        "asset": {"generator": "splatview"},
        **sog_writer.model_of(levels),
        "count": sum(counts),
        "counts": counts,
        "lodLevels": len(counts),
        "environment": f"{ENVIRONMENT}{ending}/{META}" if ENVIRONMENT in chunks else None,
        "filenames": [f"{name}{ending}/{META}" for name in names],
        RECORD_KEY: record,
        "tree": _node(turned_boxes(levels.bounds[leaves], turn), [lods[leaf] for leaf in leaves]),
    }


def _keeps_boxes(turn: Matrix) -> bool:
    """Return whether a rotation only swaps and negates axes. Any other makes a box grow, both ways."""
    return np.count_nonzero(turn) == 3


def _box_around(boxes: Matrix) -> dict[str, list[float]]:
    return {"min": boxes[:, 0].min(axis=0).tolist(), "max": boxes[:, 1].max(axis=0).tolist()}


def _node(boxes: Matrix, lods: list[dict[str, Any]]) -> dict[str, Any]:
    """Return a binary tree over leaves that are in depth-first order."""
    if len(lods) == 1:
        return {"bound": _box_around(boxes), "lods": lods[0]}
    half = (len(lods) + 1) // 2
    children = [_node(boxes[:half], lods[:half]), _node(boxes[half:], lods[half:])]
    return {"bound": _box_around(boxes), "children": children}
