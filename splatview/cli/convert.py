"""`splatview convert`: merge scenes, edit the result, and write it in the format that its name stands for."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import splatview as sv

from ..io import resolve
from ..io.scenes import writer_for
from ..io.scenes.formats import WRITTEN
from ..io.scenes.sog_tree import NAME as LEVELS_NAME
from ..splats.up import rotation_between
from . import convert_steps, options
from .loading import fraction_bar, read_scene
from .messages import UsageError, counted, note


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", metavar="IN", help="scene files or training folders, to be merged")
    add(
        "output",
        metavar="OUT",
        help=f"{', '.join(WRITTEN)}, or DIR/{LEVELS_NAME} for levels of detail; "
        "it is replaced once the new one is whole",
    )
    add("--lossy", action="store_true", help="write OUT even if that clips values or loses part of an input")
    convert_steps.add_arguments(parser)
    options.add_scene_options(parser)


def run(args: Namespace) -> int:
    try:
        as_levels = writer_for(args.output) is None
    except ValueError as error:
        raise UsageError(str(error)) from error
    _check_output(args)
    convert_steps.check_flags(args)
    splats = _merged([read_scene(path, args) for path in args.inputs], args.inputs)
    for step in convert_steps.requested_steps(args, splats):
        splats = step(splats)
    label = "building and writing levels" if as_levels else f"writing {Path(args.output).name}"
    with fraction_bar(label) as advance:
        splats.save(args.output, lossy=args.lossy, progress=advance)
    levels = f" in {counted(len(sv.load_levels(args.output).counts), 'level')}" if as_levels else ""
    note(f"wrote {counted(len(splats), 'splat')}{levels} to {args.output}")
    return 0


def _check_output(args: Namespace) -> None:
    """Refuse to replace a scene that has levels by one of its coarser levels."""
    output = Path(args.output).expanduser()
    if getattr(args, "level", 0) == 0 or args.lossy or not output.exists():
        return
    if any(output.samefile(resolve(path)) for path in args.inputs):
        raise UsageError(
            f"OUT is an input, and with --level {args.level} it would lose its finer levels; "
            "name another file, or give --lossy"
        )


def _merged(scenes: list[sv.Splats], paths: list[str]) -> sv.Splats:
    """Join the scenes, with the first one's up direction and colour space."""
    first, *others = scenes
    if not others:
        return first
    parts = [first]
    for scene, path in zip(others, paths[1:], strict=True):
        if rotation_between(scene.up, first.up).trace() < 3:
            note(f"turned {path} to stand the same way up as {paths[0]}")
        if scene.color_space != first.color_space:
            note(f"converted the colours of {path} to the colour space of {paths[0]}, {first.color_space}")
        parts.append(scene.turned_up(first.up).in_color_space(first.color_space))
    try:
        return sv.Splats.concatenate(parts)
    except ValueError as error:
        has_flag = any(f"differ in {name}:" in str(error) for name in ("kernel", "antialiased", "blur"))
        raise UsageError(
            f"{error}. The flag of that name sets it for all" if has_flag else str(error)
        ) from error
