"""`splatview [FILE...]`: the viewer, in a window or a browser; with no display, a PNG of its first view."""

from __future__ import annotations

import os
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import splatview as sv

from ..demo import load_demo
from ..levels import Scene, outline
from ..viewer.hosts import NoDisplayError, new_canvas
from ..viewer.new_files import new_file
from ..viewer.scene_files import Source, read_sequence, read_source, sensible_budget
from . import options, runs, values
from .first_view import first_view
from .messages import UsageError, note

ANY_PORT = ""
# These place the camera in the scenes that were named, and say nothing of one that is dropped later.
FIRST_SCENE_ONLY = ("eye", "target", "cameras", "camera_transform", "data")
UNSET = object()  # the background, which then follows each run that is opened


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "files",
        nargs="*",
        type=values.path,
        metavar="FILE",
        help="scene files or training folders, shown together",
    )
    add("--watch", action="store_true", help="reload a file when it changes; follow a training folder")
    add("--sequence", action="store_true", help="play numbered files one after another")
    add("--fps", type=values.frame_rate, default=30, metavar="N", help="a sequence's rate (default: 30)")
    add(
        "--serve",
        nargs="?",
        const=ANY_PORT,
        metavar="PORT",
        help="show the viewer in a browser, for use over SSH (default port: 8765, or any if that is taken)",
    )
    options.add_options(parser)
    parser.set_defaults(background=UNSET)


def run(args: Namespace) -> int:
    port = _port(args)
    if args.watch and not args.files:
        raise UsageError("--watch needs a file or a training folder")
    if args.sequence and (args.watch or not args.files):
        raise UsageError("--sequence needs numbered files or their folder, and does not go with --watch")
    load = partial(options.open_scene, args=args, stream=True)
    if args.sequence:
        sources = [read_sequence(args.files, load)]
    else:
        sources = [read_source(path, load, wait=args.watch) for path in args.files]
    sources = sources or [Source("demo", splats=options.with_overrides(load_demo(), args))]
    scenes = [source.splats for source in sources if source.splats is not None]
    first = _home(args, args.files, list(map(outline, scenes))) if scenes else None
    with options.make_renderer(args) as renderer:
        longest = renderer.device.limits["max-texture-dimension-2d"]
        if args.size and max(args.size) > longest:  # wgpu would abort on such a window
            raise sv.DeviceError(f"--size exceeds the device's limit of {longest} pixels a side")
        try:
            canvas = new_canvas(args.size) if args.serve is None else _served_canvas(port, args.size)
        except NoDisplayError:
            return _save_picture(args, renderer, scenes, first)
        try:
            viewer = sv.Viewer(renderer, canvas, background=_background(args, args.files) or (0, 0, 0))
            viewer.files.watch, viewer.files.load, viewer.files.player.fps = args.watch, load, float(args.fps)
            viewer.files.show(sources)
            viewer.files.on_open = partial(_on_open, viewer, args)
            viewer.set_home(**first or {})
            with suppress(sv.SplatviewError):  # without the ui extra, its key says what to install
                viewer.show_panel = True
            del sources, scenes  # so that their memory goes when they are replaced
            if args.serve is not None:
                print(canvas.directions, flush=True)
            viewer.run()
        finally:
            canvas.close()
    return 0


def _port(args: Namespace) -> int | None:
    """The port of --serve. In `--serve scene.ply`, argparse takes the file for it."""
    if not args.serve:
        return None
    if args.serve.isdecimal() and len(args.serve) < 6 and int(args.serve) < 65536:
        return int(args.serve)
    if not os.path.exists(args.serve):
        raise UsageError(f"--serve takes a port from 0 to 65535; {args.serve!r} is neither that nor a file")
    args.files.insert(0, Path(args.serve))
    return None


def _served_canvas(port: int | None, size: tuple[int, int] | None) -> Any:
    from ..viewer.server import ServedCanvas

    return ServedCanvas(port, size=size)


def _background(args: Namespace, paths: list[Path]) -> Any:
    if args.background is not UNSET:
        return args.background
    run = runs.run_of(args, paths)
    return run.background() if run else (0, 0, 0)


def _home(args: Namespace, paths: list[Path], scenes: list[sv.Splats]) -> dict[str, Any]:
    """The arguments of `Viewer.set_home` for these scenes."""
    cameras = options.load_cameras(args, paths, scenes)
    return {**first_view(args, scenes, cameras)._asdict(), "views": cameras}


def _on_open(viewer: sv.Viewer, args: Namespace, paths: list[Path], scenes: list[sv.Splats]) -> None:
    if not set(paths) <= set(args.files):
        args = Namespace(**vars(args) | dict.fromkeys(FIRST_SCENE_ONLY))
    viewer.background = _background(args, paths) or (0, 0, 0)
    try:
        viewer.set_home(**_home(args, paths, scenes))
    except UsageError as error:  # too late to refuse the command
        viewer.set_home()
        viewer.report(str(error))


def _save_picture(
    args: Namespace, renderer: sv.Renderer, scenes: list[Scene], home: dict[str, Any] | None
) -> int:
    advice = "To look around in a browser, add --serve"
    if home is None:
        raise sv.SplatviewError(f"there is no display, and no whole scene to make a picture of yet. {advice}")
    for splats in scenes:
        renderer.add(splats)
    renderer.budget = renderer.budget or sensible_budget(renderer)
    frame = renderer.capture(home["camera"], background=_background(args, args.files))
    with new_file(".png") as path:
        frame.save(path)
    note(f"there is no display, so the first view was written to {path}. {advice}")
    return 0
