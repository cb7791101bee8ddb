"""`splatview convert`: one or more scenes into one file, in the format that its name stands for."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import splatview as sv

from ..io.scenes.formats import WRITTEN
from . import options
from .loading import fraction_bar
from .messages import UsageError, counted, note


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "inputs", nargs="+", metavar="IN", help="scene files or training folders, to be merged"
    )
    parser.add_argument(
        "output", metavar="OUT", help=f"{', '.join(WRITTEN)}; replaced once the new one is whole"
    )
    options.add_scene_options(parser)


def run(args: Namespace) -> int:
    if not args.output.lower().endswith(WRITTEN):
        raise UsageError(f"OUT must end in one of {', '.join(WRITTEN)}; got {args.output!r}")
    splats = _merged([options.load_scene(path, args) for path in args.inputs])
    with fraction_bar(f"writing {Path(args.output).name}") as advance:
        splats.save(args.output, progress=advance)
    note(f"wrote {counted(len(splats), 'splat')} to {args.output}")
    return 0


def _merged(scenes: list[sv.Splats]) -> sv.Splats:
    try:
        return sv.Splats.concatenate(scenes) if len(scenes) > 1 else scenes[0]
    except ValueError as error:
        raise UsageError(f"{error}. The flag of that name sets it for all") from error
