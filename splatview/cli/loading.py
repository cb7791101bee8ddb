"""Reading a scene file for a command, and the flags that say how."""

import logging
import os
from argparse import SUPPRESS, BooleanOptionalAction, Namespace, _ActionsContainer
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import splatview as sv

from ..io.scenes import notes
from . import values
from .messages import note, progress_bar

# The arguments of sv.load that flags of the same names give. options.py adds the last four.
OPTIONS = "level", "max_splats", "linear_opacity", "linear_scales", "up", "kernel", "antialiased", "blur"


def add_loading_options(parser: _ActionsContainer) -> None:
    """Add the flags that `read_scene` reads. A flag that is not given is absent from the parsed arguments."""
    add = partial(parser.add_argument, default=SUPPRESS)
    add("--level", type=values.at_least(0), metavar="N", help="one whole level of detail; 0 is the finest")
    add("--max-splats", type=values.count, metavar="N", help="the most splats to accept, such as 300M")
    add(
        "--linear-opacity",
        action=BooleanOptionalAction,
        help="whether a PLY holds opacities without the logit (default: judged by its values)",
    )
    add(
        "--linear-scales",
        action=BooleanOptionalAction,
        help="whether a PLY holds scales without the logarithm (default: judged by its values)",
    )


def read_scene(path: str | os.PathLike[str], args: Namespace) -> sv.Splats:
    """Load a scene as the flags say, with a progress bar if that is slow."""
    given = {name: getattr(args, name) for name in OPTIONS if getattr(args, name, None) is not None}
    notes.addHandler(_NOTE_PRINTER)
    notes.setLevel(logging.INFO)
    with fraction_bar(f"loading {Path(path).name}") as advance:
        return sv.load(path, progress=advance, **given)


class _NotePrinter(logging.Handler):
    """Prints the hints that `load` logs, but only one for each folder, since a sequence has many files."""

    def __init__(self) -> None:
        super().__init__()
        self._printed: set[tuple[str, str]] = set()

    def emit(self, record: logging.LogRecord) -> None:
        key = record.msg, os.path.dirname(os.path.abspath(getattr(record, "file", "")))
        if key not in self._printed:
            self._printed.add(key)
            note(record.getMessage())


_NOTE_PRINTER = _NotePrinter()


def built_levels(splats: sv.Splats) -> sv.Levels:
    """Build levels of detail, with a progress bar."""
    with fraction_bar("building levels") as advance:
        return sv.Levels.build(splats, progress=advance)


@contextmanager
def fraction_bar(label: str) -> Iterator[Callable[[float], None]]:
    """Show a progress bar, and yield the function to call with the fraction done."""
    with progress_bar(label, 1, leave=False, bar_format="{l_bar}{bar}| {elapsed}") as bar:

        def advance(done: float) -> None:
            bar.update(done - bar.n)

        yield advance
