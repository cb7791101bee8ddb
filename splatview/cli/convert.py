"""`splatview convert`: one or more scenes into one, in the format that its name stands for."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import splatview as sv

from ..io.scenes.formats import WRITTEN
from ..io.scenes.sog_tree import NAME as TREE
from . import options
from .loading import built_levels, fraction_bar
from .messages import UsageError, counted, note


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "inputs", nargs="+", metavar="IN", help="scene files or training folders, to be merged"
    )
    parser.add_argument(
        "output",
        metavar="OUT",
        help=f"{', '.join(WRITTEN)}, or DIR/{TREE} for levels of detail; replaced once the new one is whole",
    )
    options.add_scene_options(parser)


def run(args: Namespace) -> int:
    streamed = Path(args.output).name == TREE
    if not (streamed or args.output.lower().endswith(WRITTEN)):
        raise UsageError(
            f"OUT must end in one of {', '.join(WRITTEN)}, or be DIR/{TREE}; got {args.output!r}"
        )
    splats = _merged([options.load_scene(path, args) for path in args.inputs])
    scene = built_levels(splats) if streamed else splats
    with fraction_bar(f"writing {Path(args.output).name}") as advance:
        scene.save(args.output, progress=advance)
    levels = f" in {counted(len(scene.counts), 'level')}" if isinstance(scene, sv.Levels) else ""
    note(f"wrote {counted(len(splats), 'splat')}{levels} to {args.output}")
    return 0


def _merged(scenes: list[sv.Splats]) -> sv.Splats:
    try:
        return sv.Splats.concatenate(scenes) if len(scenes) > 1 else scenes[0]
    except ValueError as error:
        raise UsageError(f"{error}. The flag of that name sets it for all") from error
