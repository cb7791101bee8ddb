"""`splatview convert`: any supported scene to a standard 3DGS PLY."""

from argparse import ArgumentParser, Namespace

from . import options
from .messages import UsageError, counted, note


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("input", metavar="IN", help="a scene file or a training folder")
    parser.add_argument("output", metavar="OUT.ply", help="replaced only once the new file is whole")
    options.add_scene_options(parser)


def run(args: Namespace) -> int:
    name = args.output.lower()
    if not name.endswith(".ply") or name.endswith(".compressed.ply"):
        raise UsageError(
            f"only standard PLY is written, so OUT must end in a plain .ply; got {args.output!r}"
        )
    splats = options.load_scene(args.input, args)
    splats.save(args.output)
    note(f"wrote {counted(len(splats), 'splat')} to {args.output}")
    return 0
