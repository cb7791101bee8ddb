"""Reading a scene file for a command, and the flags that say how."""

import os
from argparse import SUPPRESS, Namespace, _ActionsContainer
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import splatview as sv

from . import values
from .messages import progress_bar

OPTIONS = "level", "max_splats", "linear_opacity", "linear_scales"  # of sv.load


def add_loading_options(parser: _ActionsContainer) -> None:
    """The flags that `read_scene` reads."""
    add = parser.add_argument
    add(
        "--level",
        type=values.at_least(0),
        default=SUPPRESS,
        metavar="N",
        help="one whole level of a streamed SOG; 0: finest",
    )
    add(
        "--max-splats",
        type=values.at_least(1),
        default=SUPPRESS,
        metavar="N",
        help="the most splats to accept",
    )
    for flag, held in (
        ("--linear-opacity", "opacities without the logit"),
        ("--linear-scales", "scales without the log"),
    ):
        add(flag, action="store_true", default=SUPPRESS, help=f"the PLY holds {held}")


def read_scene(path: str | os.PathLike[str], args: Namespace) -> sv.Splats:
    """Load a scene as it is, with a progress bar if that is slow."""
    given = {name: getattr(args, name) for name in OPTIONS if name in args}
    with fraction_bar(f"loading {Path(path).name}") as advance:
        return sv.load(path, progress=advance, **given)


def built_levels(splats: sv.Splats) -> sv.Levels:
    with fraction_bar("building levels") as advance:
        return sv.Levels.build(splats, progress=advance)


@contextmanager
def fraction_bar(label: str) -> Iterator[Callable[[float], None]]:
    """A progress bar, as a function to call with the fraction done."""
    with progress_bar(label, 1, leave=False, bar_format="{l_bar}{bar}| {elapsed}") as bar:

        def advance(done: float) -> None:
            bar.update(done - bar.n)

        yield advance
