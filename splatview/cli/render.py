"""`splatview render`: one image, a folder of images, or a video."""

import dataclasses
import os
import time
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

import splatview as sv

from .. import batch, video
from ..io.cameras import names_are_paths
from . import options, runs, values
from .messages import UsageError, counted, note, progress_bar, warn
from .playback import MOVING_SCENE_FRAMES, Playback
from .record import RenderRecord, fingerprint
from .shots import MAX_FRAMES, OutputKind, Shot, check_flags, is_film, plan_shots
from .stopping import stopping_between

DEFAULT_FPS = 30
PROJECTIONS = ("perspective", "orthographic", "fisheye", "equirectangular")
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp")
# A name that ends in one of these is meant as a file, and so is never taken for a new folder.
OTHER_FILE_SUFFIXES = (
    ".gif",
    ".avi",
    ".m4v",
    ".mpg",
    ".wmv",
    ".exr",
    ".tif",
    ".tiff",
    ".bmp",
    ".npy",
    ".ply",
)
# These flags change how a scene is read or drawn, and so belong to a job's fingerprint. The others choose the
# views, or say where and how their files are written.
PICTURE_FLAGS = (
    *("background", "method", "depth_bits", "budget", "order"),
    *("up", "kernel", "antialiased", "blur", "level", "linear_opacity", "linear_scales"),
)


def add_arguments(parser: ArgumentParser) -> None:
    """Add the command's flags."""
    add = parser.add_argument
    add(
        "files",
        nargs="+",
        metavar="FILE",
        help="scene files, training folders, or folders of numbered scenes",
    )
    add("-o", "--output", type=values.path_text, required=True, metavar="OUT", help="a.png, folder/ or a.mp4")

    group = parser.add_argument_group("many views")
    add = group.add_mutually_exclusive_group().add_argument
    add("--orbit", type=values.at_least(1, MAX_FRAMES), metavar="FRAMES", help="turn once about the target")
    add(
        "--interpolate", type=values.at_least(2, MAX_FRAMES), metavar="FRAMES", help="fly through the cameras"
    )
    add(
        "--frames",
        type=values.at_least(1, MAX_FRAMES),
        metavar="FRAMES",
        help=f"film with a still camera (default: one for each numbered file, or {MOVING_SCENE_FRAMES})",
    )
    add = group.add_argument
    add("--every", type=values.at_least(1), metavar="N", help="take each Nth camera in name order")
    add(
        "--time",
        type=values.number,
        metavar="T",
        help="hold a moving scene at this time, or numbered files at this place, counted from 0",
    )
    add(
        "--fps", type=values.frame_rate, help=f"a video's rate (default: the camera path's, or {DEFAULT_FPS})"
    )
    add("--resume", action="store_true", help="skip the views that this same job has finished")
    add("--cluster", type=values.cluster, metavar="ADDRESS|local", help="share the views among Dask workers")

    group = parser.add_argument_group("arrays beside each image")
    add = group.add_mutually_exclusive_group().add_argument
    add("--depth", action="store_true", help="expected depth, as NAME.npy")
    add(
        "--median-depth",
        action="store_const",
        const="median",
        dest="depth",
        help="the surface's depth, as NAME.median.npy",
    )
    add = group.add_argument
    add("--ids", action="store_true", help="the surface's FILE and row, as NAME.instance.npy and .index.npy")
    add("--normals", action="store_true", help="normals in camera space, as NAME.normals.npy")
    add("--features", metavar="ATTRIBUTE", help="an attribute of the splats, blended, as NAME.features.npy")
    options.add_options(parser, depth_bits=32, projections=PROJECTIONS)


def run(args: Namespace) -> int:
    """Check the flags, load the scenes, plan the shots, and write them."""
    kind, output = _output_kind(args), Path(args.output)
    check_flags(args, kind)
    _check_output_flags(args, kind)
    if args.cluster:
        _cluster()  # A missing extra is better told now than after a long load.
    playback = Playback(args)
    if args.features is not None and any(isinstance(scene, sv.Levels) for scene in playback.scenes):
        raise UsageError(
            "--features does not go with --budget: levels of detail are drawn without attributes"
        )
    shots = plan_shots(args, playback, kind)
    batch.prepare_folder(output if kind == "folder" else output.parent)
    if kind == "video":
        _write_video(args, playback, shots)
    elif kind == "image":
        _write_images(args, playback, {output: shots[0]}, kind)
    else:
        images = {output / f"{shot.stem}.png": shot for shot in shots}
        _check_distinct(args, list(images))
        if trainer := runs.run_of(args, args.files):
            runs.spare_photographs(trainer, output)
        if runs.camera_file(args):
            _spare_photographs(Path(os.path.realpath(args.cameras)), images)
        _write_images(args, playback, images, kind)
    return 0


def _output_kind(args: Namespace) -> OutputKind:
    path = Path(args.output)
    suffix = path.suffix.lower()
    if args.output.endswith(("/", "\\")) or (args.output and path.is_dir()):
        return "folder"
    if suffix in video.FORMATS:
        return "video"
    if suffix in IMAGE_SUFFIXES:
        return "image"
    has_many_views = args.cameras or args.orbit or args.interpolate or args.every or args.frames
    if args.output and has_many_views and suffix not in OTHER_FILE_SUFFIXES:
        return "folder"
    raise UsageError(
        f"-o takes an image ({', '.join(IMAGE_SUFFIXES)}), a video ({', '.join(video.FORMATS)}) "
        f"or a folder that ends in /; got {args.output!r}"
    )


def _check_output_flags(args: Namespace, kind: OutputKind) -> None:
    transparent = args.background is None
    if kind == "video":
        for_images = {
            "--median-depth": args.depth == "median",
            "--depth": args.depth,
            "--ids": args.ids,
            "--normals": args.normals,
            "--features": args.features is not None,
            "--resume": args.resume,
            "--background transparent": transparent,
        }
        for flag, is_given in for_images.items():
            if is_given:
                raise UsageError(f"{flag} needs images, not a video: use -o folder/")
        video.require_pyav()
    elif args.fps:
        raise UsageError("--fps needs a video, such as -o out.mp4")
    elif transparent and kind == "image" and args.output.lower().endswith((".jpg", ".jpeg")):
        raise UsageError("JPEG has no transparency: write a .png")


def _spare_photographs(camera_file: Path, images: dict[Path, Shot]) -> None:
    """Refuse to write into the dataset's own folder, where renders would replace their photographs."""
    base = camera_file if camera_file.is_dir() else camera_file.parent
    colmap_roots = [root / "images" for root in (base, *base.parents)[:3] if (root / "sparse").is_dir()]
    names_start_at_base = camera_file.exists() and not camera_file.is_fifo() and names_are_paths(camera_file)
    for image, shot in images.items():
        subfolder, _, name = shot.camera.name.replace("\\", "/").rpartition("/")
        roots = [*colmap_roots, base] if subfolder or names_start_at_base else colmap_roots
        folders = [root / subfolder for root in roots]
        is_their_folder = any(os.path.isdir(folder) and folder.samefile(image.parent) for folder in folders)
        if is_their_folder and (image.exists() or os.path.isfile(image.parent / name)):
            raise sv.SplatviewError(f"{image.parent} holds the dataset's own images: choose another folder")


def _check_distinct(args: Namespace, images: Sequence[Path]) -> None:
    """Refuse names whose arrays clash: the normals of a view `a` would replace the depth of `a.normals`."""
    suffixes = [file.name.removeprefix("_") for file in batch.view_files("_.png", **_outputs(args))[:-1]]
    uses = Counter(batch.fold_name(image.stem) + suffix for image in images for suffix in suffixes)
    for name, count in uses.items():
        if count > 1:
            raise sv.SplatviewError(f"two views would write {name}: rename one of their cameras")


def _outputs(args: Namespace) -> dict[str, Any]:
    """Return the options of each capture."""
    return {name: getattr(args, name) for name in ("background", *batch.FIELDS_OF_OPTION)}


def _cluster() -> ModuleType:
    """Import the module for --cluster, which needs Dask."""
    if find_spec("distributed") is None:
        raise sv.SplatviewError('--cluster needs Dask, the `cluster` extra: pip install "dask[distributed]"')
    return import_module(".cluster", __package__)


@contextmanager
def _drawn_here(args: Namespace, playback: Playback, shots: Sequence[Shot]) -> Iterator[Iterator[sv.Frame]]:
    """Draw the shots in this process."""
    with options.make_renderer(args, playback.scenes) as renderer:
        cameras = playback.cameras(renderer, [(shot.camera, shot.moment) for shot in shots])
        with stopping_between(_captured(args, renderer, cameras)) as frames:
            yield frames


def _captured(args: Namespace, renderer: sv.Renderer, cameras: Iterable[sv.Camera]) -> Iterator[sv.Frame]:
    """Yield the frames. An attribute that the renderer refuses is a fault of the input, and not a bug."""
    try:
        yield from renderer.capture_many(cameras, **_outputs(args))
    except ValueError as error:
        if args.features is None:
            raise
        raise sv.SplatviewError(str(error)) from error


def _write_images(args: Namespace, playback: Playback, images: dict[Path, Shot], kind: OutputKind) -> None:
    started, outputs, folder = time.time(), _outputs(args), next(iter(images)).parent
    record = _open_record(args, playback, images)
    if kind == "folder":
        record.prevent_mixing(is_film=is_film([shot.stem for shot in images.values()]))
    due = {image: shot for image, shot in images.items() if not (args.resume and record.is_done(image))}
    skipped = len(images) - len(due)
    # A lone image needs no record, and leaves none in a folder such as the user's desktop.
    keeps_record = kind == "folder" or args.resume or any(map(outputs.get, batch.FIELDS_OF_OPTION))
    unfinished = iter(due)

    def on_written() -> None:
        if keeps_record:
            record.add(next(unfinished))
        else:
            record.remove_stale_arrays(next(unfinished))
        bar.update()

    if due:
        shots = list(due.values())
        if args.cluster:  # Workers send finished files, so that encoding is shared too.
            drawn = _cluster().drawn(args, playback.scenes, shots, outputs, next(iter(due)).suffix)
        else:
            drawn = _drawn_here(args, playback, shots)
        with (
            drawn as views,
            progress_bar("rendering", len(images), initial=skipped, disable=len(images) == 1, delay=0) as bar,
        ):
            if args.cluster:
                _cluster().write_files(views, due, on_written, **outputs)
            else:
                batch.write_frames(views, due, on_written, cameras=[shot.camera for shot in shots])
    if args.resume:
        _remove_partial_files(folder, before=started)
    output = Path(args.output)
    written = output if list(due) == [output] else f"{counted(len(due), 'image')} to {output}"
    note(f"wrote {written}; {skipped:,} there already" if skipped else f"wrote {written}")


def _open_record(args: Namespace, playback: Playback, images: dict[Path, Shot]) -> RenderRecord:
    job = fingerprint(playback.fingerprint(), {flag: getattr(args, flag, None) for flag in PICTURE_FLAGS})
    views = {image: _view_fingerprint(shot) for image, shot in images.items()}
    return RenderRecord(next(iter(images)).parent, job, views, _outputs(args))


def _view_fingerprint(shot: Shot) -> str:
    """The pose is rounded, since another machine may compute an orbit with other last bits."""
    camera = dataclasses.asdict(shot.camera)
    camera.update(name="", view=shot.camera.view.round(9) + 0.0)  # Adding 0.0 turns -0.0 into 0.0.
    return fingerprint(camera, shot.moment)


def _remove_partial_files(folder: Path, before: float) -> None:
    """Remove the hidden files of a command that was killed outright. Newer ones belong to a live command."""
    for file in folder.glob(f".{'[0-9a-f]' * 12}.partial"):
        with suppress(FileNotFoundError):
            if file.stat().st_mtime < before:
                file.unlink()


def _write_video(args: Namespace, playback: Playback, shots: list[Shot]) -> None:
    first = shots[0].camera
    width, height = first.width, first.height
    if any((shot.camera.width, shot.camera.height) != (width, height) for shot in shots):
        warn(f"the cameras differ in size: fitting each to the first one's {width}x{height}")
        shots = [shot._replace(camera=shot.camera.refitted(width, height)) for shot in shots]
    if args.cluster:
        drawn = _cluster().drawn(args, playback.scenes, shots, _outputs(args))
    else:
        drawn = _drawn_here(args, playback, shots)
    output, fps = Path(args.output), args.fps or _stated_fps(args) or DEFAULT_FPS
    with drawn as frames, progress_bar("rendering", len(shots), delay=0) as bar:
        video.write_video(frames, output, fps, bar.update, camera=first)
    message = f"wrote {counted(len(shots), 'frame')} to {output}"
    if width % 2 or height % 2:
        message += f", padded to {width + width % 2}x{height + height % 2} as players need even sides"
    note(message)


def _stated_fps(args: Namespace) -> float | None:
    """Return the rate that a camera path states. A pipe has been read already, and cannot be read again."""
    return None if args.cameras and args.cameras.is_fifo() else runs.camera_path_fps(args)
