"""`splatview [FILE...]`: the viewer, in a window or a browser; with no display, a PNG of its first view."""

from __future__ import annotations

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import splatview as sv

from ..demo import load_demo
from ..levels import Scene
from ..splats import upright_transforms
from ..viewer.canvases import NoDisplayError, new_canvas
from ..viewer.new_files import new_file
from ..viewer.scene_files import LoadScene, Source, read_sequence, read_source, sensible_budget
from . import options, runs, values
from .first_view import first_view
from .messages import UsageError, note

DEFAULT_PORT = ""  # The value of --serve when no port follows it.
MAX_PORT = 65535
# These options place the camera in the scenes that were named. They say nothing of one that is dropped later.
FIRST_SCENE_ONLY = ("eye", "target", "cameras", "camera_transform", "data")
FROM_EACH_RUN = object()  # The default background, which follows each training run that is opened.


def add_arguments(parser: ArgumentParser) -> None:
    """Add the command's arguments to its parser."""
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
        const=DEFAULT_PORT,
        metavar="PORT",
        help="show the viewer in a browser, for use over SSH (default port: 8765, or any if that is taken)",
    )
    options.add_options(parser)
    parser.set_defaults(background=FROM_EACH_RUN)


def run(args: Namespace) -> int:
    """Run the command, and return its exit status. Bad files are refused before any window opens."""
    port = _port(args)
    load = partial(options.open_scene, args=args, stream=True)
    sources = _read_sources(args, load)
    scenes = [source.splats for source in sources if source.splats is not None]
    home = _home(args, args.files, scenes) if scenes else None
    with options.make_renderer(args) as renderer:
        _check_size(args.size, renderer)
        try:
            canvas = new_canvas(args.size) if args.serve is None else _served_canvas(port, args.size)
        except NoDisplayError:
            return _save_picture(args, renderer, scenes, home)
        try:
            viewer = sv.Viewer(renderer, canvas, background=_background(args, args.files) or (0, 0, 0))
            viewer.files.watch = args.watch
            viewer.files.load = load
            viewer.files.loads_as_stored = _loads_as_stored(args)
            viewer.files.player.fps = float(args.fps)
            viewer.files.show(sources)
            viewer.files.on_open = partial(_on_open, viewer, args)
            viewer.set_home(**home or {})
            viewer.show_panel = viewer.host.has_interface
            del sources, scenes  # Their memory must go when other files replace them.
            if args.serve is not None:
                print(canvas.directions, flush=True)
            viewer.run()
        finally:
            canvas.close()
    return 0


def _check_size(size: tuple[int, int] | None, renderer: sv.Renderer) -> None:
    """Refuse a window that is too large for the device, since wgpu would abort on it."""
    if size is None:
        return
    try:
        max_side = renderer.device.limits["max-texture-dimension-2d"]
    except sv.DeviceError:  # The method "cpu" needs no device, and then no window opens.
        return
    if max(size) > max_side:
        raise sv.DeviceError(f"--size exceeds the device's limit of {max_side} pixels a side")


def _read_sources(args: Namespace, load: LoadScene) -> list[Source]:
    if args.watch and not args.files:
        raise UsageError("--watch needs a file or a training folder")
    if args.sequence and (args.watch or not args.files):
        raise UsageError("--sequence needs numbered files or their folder, and does not go with --watch")
    if args.sequence:
        return [read_sequence(args.files, load)]
    if not args.files:
        return [Source("demo", splats=options.with_overrides(load_demo(), args))]
    return [read_source(path, load, wait=args.watch) for path in args.files]


def _loads_as_stored(args: Namespace) -> bool:
    """Return whether no option changes how a file looks. --up does not: it only turns the camera."""
    parser = ArgumentParser()
    options.add_scene_options(parser)
    defaults = vars(parser.parse_args([]))
    names = {action.dest for action in parser._actions} - {"up", "max_splats"}
    return all(getattr(args, name, None) == defaults.get(name) for name in names)


def _port(args: Namespace) -> int | None:
    """Return the port of --serve. In `--serve scene.ply`, argparse has taken the file for the port."""
    if not args.serve:
        return None
    if args.serve.isdecimal() and len(args.serve) <= len(str(MAX_PORT)) and int(args.serve) <= MAX_PORT:
        return int(args.serve)
    if not os.path.exists(args.serve):
        raise UsageError(
            f"--serve takes a port from 0 to {MAX_PORT}; {args.serve!r} is neither that nor a file"
        )
    args.files.insert(0, Path(args.serve))
    return None


def _served_canvas(port: int | None, size: tuple[int, int] | None) -> Any:
    from ..viewer.server import ServedCanvas

    return ServedCanvas(port, size=size)


def _background(args: Namespace, paths: list[Path]) -> Any:
    if args.background is not FROM_EACH_RUN:
        return args.background
    run = runs.run_of(args, paths)
    return run.background() if run else (0, 0, 0)


def _home(args: Namespace, paths: list[Path], scenes: Sequence[Scene]) -> dict[str, Any]:
    """Return the arguments of `Viewer.set_home` for these scenes."""
    samples = options.upright_samples(scenes)
    cameras = options.load_cameras(args, paths, samples)
    view = first_view(args, samples, cameras)
    return {
        "camera": options.with_planes(view.camera, args),
        "target": view.target,
        "up": view.up,
        "views": cameras,
    }


def _on_open(viewer: sv.Viewer, args: Namespace, paths: list[Path], scenes: list[sv.Splats]) -> None:
    """Give files that arrive later their own background and first view."""
    if not set(paths) <= set(args.files):
        args = Namespace(**vars(args) | dict.fromkeys(FIRST_SCENE_ONLY))
    viewer.background = _background(args, paths) or (0, 0, 0)
    try:
        viewer.set_home(**_home(args, paths, scenes))
    except UsageError as error:  # It is too late to refuse the command.
        viewer.set_home()
        viewer.report(str(error))


def _save_picture(
    args: Namespace, renderer: sv.Renderer, scenes: list[Scene], home: dict[str, Any] | None
) -> int:
    """Write the first view to a new PNG, which is all that can be done with no display."""
    advice = "To look around in a browser, add --serve"
    if home is None:
        raise sv.SplatviewError(f"there is no display, and no whole scene to make a picture of yet. {advice}")
    for scene, transform in zip(scenes, upright_transforms(scenes), strict=True):
        renderer.add(scene, transform)
    renderer.budget = renderer.budget or sensible_budget(renderer)
    frame = renderer.capture(home["camera"], background=_background(args, args.files))
    with new_file(".png") as path:
        frame.save(path)
    note(f"there is no display, so the first view was written to {path}. {advice}")
    return 0
