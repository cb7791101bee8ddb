"""Writing a streamed SOG, whole or not at all.

Chunks go into folders that are new. An older scene in the same place stands until its tree is replaced.
"""

import json
import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from ...common.files import whole_file
from ...errors import FormatError
from ...levels import Levels
from ...splats.splats import SETTINGS
from . import sog_writer
from .progress import Progress
from .sog import META
from .sog_tree import NAME, OWN_KEY, Indices, Tree

CHUNK_SIZE = 2**18  # a reader decodes a whole chunk for any leaf in it
MOST_THREADS = 8
CHUNK_FOLDER = re.compile(r"(\d+_\d+|env)(-\d+)?")


def write(levels: Levels, folder: Path, progress: Progress) -> None:
    chunks, stale = _chunks(levels), _chunk_folders(folder)
    endings = (f"-{number}" * bool(number) for number in count())
    ending = next(
        end for end in endings if not any(os.path.lexists(folder / (name + end)) for name in chunks)
    )
    chunks = {name + ending: runs for name, runs in chunks.items()}
    made = [folder / name for name in chunks] if folder.exists() else [folder]
    steps = progress.split([int(levels.range_counts.take(runs).sum()) for runs in chunks.values()])

    def write_chunk(name: str) -> None:
        with np.errstate(over="ignore"):
            sog_writer.write_folder(levels[levels.rows_of(chunks[name])], folder / name, Progress())

    folder.mkdir(parents=True, exist_ok=True)
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, MOST_THREADS))
    try:
        with whole_file(folder / NAME) as file:
            for _, step in zip(pool.map(write_chunk, chunks), steps, strict=True):
                step.report(1)
            file.write(json.dumps(_meta(levels, chunks), separators=(",", ":")).encode())
        made = []
    finally:
        pool.shutdown(cancel_futures=True)
        for path in made:
            shutil.rmtree(path, ignore_errors=True)
    for path in stale:
        with suppress(OSError):  # whatever else is in there stays
            for file_name in META, *sog_writer.IMAGES:
                (path / file_name).unlink(missing_ok=True)
            path.rmdir()


def _chunk_folders(folder: Path) -> list[Path]:
    """Those of the scene that is there now, where they are named as writers name them."""
    with suppress(FormatError, OSError):
        tree = Tree(folder / NAME)
        names = (name.removesuffix(f"/{META}") for name in (*tree.names, tree.environment))
        paths = (folder / name for name in names if CHUNK_FOLDER.fullmatch(name))
        return [path for path in paths if path.is_dir() and not path.is_symlink()]
    return []


def _chunks(levels: Levels) -> dict[str, Indices]:
    """The runs of each chunk, by its folder's name."""
    chunks, leaf_count = {}, len(levels.bounds)
    for level, counts in enumerate(levels.range_counts):
        leaves = np.flatnonzero(counts * ~levels.in_environment)
        cuts = np.flatnonzero(np.diff((counts[leaves].cumsum() - 1) // CHUNK_SIZE)) + 1
        for number, some in enumerate(np.split(leaves, cuts) if len(leaves) else ()):
            chunks[f"{level}_{number}"] = level * leaf_count + some
    if levels.in_environment.any():
        chunks["env"] = np.flatnonzero(levels.in_environment)
    return chunks


def _meta(levels: Levels, chunks: dict[str, Indices]) -> dict[str, Any]:
    names = [name for name in chunks if not name.startswith("env")]
    lods: list[dict[str, Any]] = [{} for _ in levels.bounds]
    for file, name in enumerate(names):
        offset = 0
        for run, size in zip(
            chunks[name].tolist(), levels.range_counts.take(chunks[name]).tolist(), strict=True
        ):
            level, leaf = divmod(run, len(lods))
            lods[leaf][str(level)] = {"file": file, "offset": offset, "count": size}
            offset += size

    def node(leaves: Indices) -> dict[str, Any]:
        boxes = levels.bounds[leaves]
        bound = {"min": boxes[:, 0].min(axis=0).tolist(), "max": boxes[:, 1].max(axis=0).tolist()}
        if len(leaves) == 1:
            return {"bound": bound, "lods": lods[leaves[0]]}
        return {"bound": bound, "children": [node(half) for half in np.array_split(leaves, 2)]}

    counts = levels.range_counts[:, ~levels.in_environment].sum(axis=1).tolist()
    return {
        "version": 1,
        "asset": {"generator": "splatview"},
        **sog_writer.model_of(levels),
        "count": sum(counts),
        "counts": counts,
        "lodLevels": len(counts),
        "environment": next((f"{name}/{META}" for name in chunks.keys() - names), None),
        "filenames": [f"{name}/{META}" for name in names],
        OWN_KEY: {name: getattr(levels, name) for name in (*SETTINGS, "origin")},
        "tree": node(np.flatnonzero(~levels.in_environment)),
    }
