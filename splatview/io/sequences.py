"""Finding the files of a sequence: numbered scenes, such as `frame_001.ply`, that are played in turn."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from ..errors import FormatError
from .runs import resolve
from .scenes.formats import SUFFIXES

MAX_NUMBER_DIGITS = 20


def in_numeric_order(paths: Iterable[Path]) -> list[Path]:
    """Sort paths by name, with 9 before 10."""

    def padded(path: Path) -> str:
        return re.sub("[0-9]+", lambda number: number[0].zfill(MAX_NUMBER_DIGITS), str(path))

    return sorted(paths, key=padded)


def numbered_scenes(folder: Path) -> list[Path]:
    """Return the folder's longest series of scene files whose names differ only in their numbers.

    The list is in numeric order. It is empty unless the series has at least two files.
    """
    series = defaultdict(list)
    for path in in_numeric_order(folder.iterdir()):
        if path.suffix.lower() in SUFFIXES and not path.name.startswith("."):
            series[re.sub("[0-9]+", "0", path.name.lower())].append(path)
    longest = max(series.values(), key=len, default=[])
    return longest if len(longest) > 1 else []


def sequence_files(path: str | os.PathLike[str]) -> list[Path]:
    """Return the files of the sequence that a path stands for, or an empty list if it is no sequence.

    A folder that `load` opens as one scene, such as a training run with several checkpoints, is none.
    """
    folder = Path(os.path.expanduser(path))
    if not folder.is_dir():
        return []
    try:
        resolve(folder)
    except FormatError:
        return numbered_scenes(folder)
    return []
