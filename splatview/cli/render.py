"""`splatview render`: one image, a folder of images, or a video."""

import os
import time
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

import splatview as sv

from .. import batch, video
from ..io.cameras import names_are_paths
from ..levels import Scene, outline
from . import options, runs, values
from .messages import UsageError, counted, note, progress_bar, warn
from .shots import MOST_FRAMES, Shot, check_flags, plan_shots
from .stopping import stopping_between

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp")
UNWRITTEN_SUFFIXES = (".gif", ".avi", ".m4v", ".mpg", ".wmv", ".exr", ".tif", ".tiff", ".bmp", ".npy", ".ply")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="scene files or training folders")
    parser.add_argument(
        "-o",
        "--output",
        type=values.path_text,
        required=True,
        metavar="OUT",
        help="out.png, folder/ or out.mp4",
    )
    group = parser.add_argument_group("many views")
    motion = group.add_mutually_exclusive_group().add_argument
    motion(
        "--orbit", type=values.at_least(1, MOST_FRAMES), metavar="FRAMES", help="turn once about the target"
    )
    motion(
        "--interpolate",
        type=values.at_least(2, MOST_FRAMES),
        metavar="FRAMES",
        help="fly through the cameras",
    )
    add = group.add_argument
    add("--every", type=values.at_least(1), metavar="N", help="take each Nth camera in name order")
    add("--fps", type=values.frame_rate, help="frames a second of a video (default: 30)")
    add("--resume", action="store_true", help="skip the images that are already there")
    add("--cluster", type=values.cluster, metavar="ADDRESS|local", help="share the views among Dask workers")
    group = parser.add_argument_group("arrays beside each image")
    depth = group.add_mutually_exclusive_group().add_argument
    depth("--depth", action="store_true", help="expected depth, as NAME.npy")
    depth(
        "--median-depth",
        action="store_const",
        const="median",
        dest="depth",
        help="the surface's depth, as NAME.median.npy",
    )
    add = group.add_argument
    add("--ids", action="store_true", help="the surface's FILE and row, as NAME.instance.npy and .index.npy")
    add("--normals", action="store_true", help="normals in camera space, as NAME.normals.npy")
    options.add_options(parser, depth_bits=32)


def run(args: Namespace) -> int:
    kind, output = _output_kind(args), Path(args.output)
    check_flags(args, kind)
    _check_output_flags(args, kind)
    if args.cluster:
        _cluster()  # now, rather than after a long load
    scenes = [options.open_scene(path, args, stream=bool(args.budget)) for path in args.files]
    shots = plan_shots(args, list(map(outline, scenes)), kind)
    batch.prepare_folder(output if kind == "folder" else output.parent)
    if kind == "video":
        _write_video(args, scenes, [shot.camera for shot in shots], output)
    elif kind == "image":
        _write_images(args, scenes, shots, [output], output)
    else:
        paths = [output / f"{shot.stem}.png" for shot in shots]
        _check_distinct(args, paths)
        if trainer := runs.run_of(args, args.files):
            runs.spare_photographs(trainer, output)
        if runs.camera_file(args):
            _spare_photographs(Path(os.path.realpath(args.cameras)), shots, paths)
        _write_images(args, scenes, shots, paths, output)
    return 0


def _output_kind(args: Namespace) -> str:
    path = Path(args.output)
    suffix = path.suffix.lower()
    if args.output.endswith(("/", "\\")) or (args.output and path.is_dir()):
        return "folder"
    if suffix in video.FORMATS:
        return "video"
    if suffix in IMAGE_SUFFIXES:
        return "image"
    many = args.cameras or args.orbit or args.interpolate or args.every
    if args.output and many and suffix not in UNWRITTEN_SUFFIXES:
        return "folder"
    raise UsageError(
        f"-o takes an image ({', '.join(IMAGE_SUFFIXES)}), a video ({', '.join(video.FORMATS)}) "
        f"or a folder that ends in /; got {args.output!r}"
    )


def _check_output_flags(args: Namespace, kind: str) -> None:
    transparent = args.background is None
    if kind == "video":
        refused = {f"--{name}": getattr(args, name) for name in (*batch.FIELDS, "resume")}
        refused = {
            "--median-depth": args.depth == "median",
            **refused,
            "--background transparent": transparent,
        }
        for flag in filter(refused.get, refused):
            raise UsageError(f"{flag} needs images, not a video: use -o folder/")
        video.require_pyav()
    elif args.fps:
        raise UsageError("--fps needs a video, such as -o out.mp4")
    elif transparent and kind == "image" and args.output.lower().endswith((".jpg", ".jpeg")):
        raise UsageError("JPEG has no transparency: write a .png")


def _spare_photographs(cameras: Path, shots: Sequence[Shot], paths: Sequence[Path]) -> None:
    """Renders are named for the dataset's images, so in those images' own folder they would replace them."""
    base = cameras if cameras.is_dir() else cameras.parent
    colmap_images = [root / "images" for root in (base, *base.parents)[:3] if (root / "sparse").is_dir()]
    from_base = cameras.exists() and not cameras.is_fifo() and names_are_paths(cameras)
    for (camera, _), path in zip(shots, paths, strict=True):
        inner, _, name = camera.name.replace("\\", "/").rpartition("/")
        homes = [root / inner for root in colmap_images + [base] * bool(inner or from_base)]
        at_home = any(os.path.isdir(home) and home.samefile(path.parent) for home in homes)
        if at_home and (path.exists() or os.path.isfile(path.parent / name)):
            raise sv.SplatviewError(f"{path.parent} holds the dataset's own images: choose another folder")


def _check_distinct(args: Namespace, images: Sequence[Path]) -> None:
    """The normals of a view named `a` would replace the depth of one named `a.normals`."""
    suffixes = [file.name[1:] for file in batch.view_files("_.png", **_outputs(args))[:-1]]
    names = Counter(image.stem.casefold() + suffix for image in images for suffix in suffixes)
    for name in (name for name, uses in names.items() if uses > 1):
        raise sv.SplatviewError(f"two views would write {name}: rename one of their cameras")


def _outputs(args: Namespace) -> dict[str, Any]:
    """The options of each capture."""
    return {name: getattr(args, name) for name in ("background", *batch.FIELDS)}


def _cluster() -> ModuleType:
    if find_spec("distributed") is None:
        raise sv.SplatviewError('--cluster needs Dask, the `cluster` extra: pip install "dask[distributed]"')
    return import_module(".cluster", __package__)


@contextmanager
def _drawn_here(
    args: Namespace, scenes: Sequence[Scene], cameras: list[sv.Camera], outputs: dict[str, Any]
) -> Iterator[Iterator[sv.Frame]]:
    """Cameras come as a list, whose neighbours `capture_many` can draw in one pass."""
    with (
        options.make_renderer(args, scenes) as renderer,
        stopping_between(renderer.capture_many(cameras, **outputs)) as frames,
    ):
        yield frames


def _write_images(
    args: Namespace, scenes: Sequence[Scene], shots: Sequence[Shot], paths: Sequence[Path], output: Path
) -> None:
    started, outputs = time.time(), _outputs(args)
    due = {
        path: shot.camera
        for shot, path in zip(shots, paths, strict=True)
        if not (args.resume and batch.is_written(shot.camera, path, **outputs))
    }
    skipped = len(shots) - len(due)
    if due:
        drawn, write = _drawn_here, batch.write_frames
        if args.cluster:  # workers send finished files, so that encoding is shared too
            drawn, write = partial(_cluster().drawn, suffix=paths[0].suffix), _cluster().write_files
        with (
            drawn(args, scenes, list(due.values()), outputs) as views,
            progress_bar("rendering", len(shots), initial=skipped, disable=len(shots) == 1, delay=0) as bar,
        ):
            write(views, due, bar.update, **outputs)
    if args.resume:
        _remove_partial_files(paths[0].parent, before=started)
    wrote = output if list(due) == [output] else f"{counted(len(due), 'image')} to {output}"
    note(f"wrote {wrote}" + (f"; {skipped:,} there already" if skipped else ""))


def _remove_partial_files(folder: Path, before: float) -> None:
    """Clear away the hidden files of a run that was killed outright. Newer ones are a live run's."""
    for file in folder.glob(f".{'[0-9a-f]' * 12}.partial"):
        with suppress(FileNotFoundError):
            if file.stat().st_mtime < before:
                file.unlink()


def _write_video(args: Namespace, scenes: Sequence[Scene], cameras: list[sv.Camera], output: Path) -> None:
    width, height = cameras[0].width, cameras[0].height
    if any((camera.width, camera.height) != (width, height) for camera in cameras):
        warn(f"the cameras differ in size: fitting each to the first one's {width}x{height}")
        cameras = [camera.refitted(width, height) for camera in cameras]
    drawn = _cluster().drawn if args.cluster else _drawn_here
    with (
        drawn(args, scenes, cameras, _outputs(args)) as frames,
        progress_bar("rendering", len(cameras), delay=0) as bar,
    ):
        video.write_video(frames, output, args.fps or 30, bar.update)
    even = f"{width + width % 2}x{height + height % 2}"
    padding = f", padded to {even} as players need even sides" if width % 2 or height % 2 else ""
    note(f"wrote {counted(len(cameras), 'frame')} to {output}{padding}")
