"""What the keys for saving do: they ask for a name, save, and show the command that films a saved path."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..splats import Splats
from .editing.baking import Snapshot, bake
from .editing.objects import SceneObject
from .new_files import free_name
from .saving import PATH_SUFFIX, SaveForm
from .session import Session


def ask_to_save(session: Session, subject: str) -> None:
    """Ask the user for a name for the "scene" or the "path". If no dialog can be drawn, take a new name."""
    if subject == "path":
        session.camera_path.cameras()  # This raises now if there is no path, and not after the typing.
    if session.host.has_interface:
        suffix = session.save_format if subject == "scene" else PATH_SUFFIX
        session.save_form = SaveForm(subject, free_name(suffix, ".ply"), suffix)
    elif subject == "scene":
        session.save_scene(keep_hidden=True)
    else:
        _offer_film(session, session.save_camera_path())


def submit_save_form(session: Session, *, may_replace: bool) -> None:
    """Save under the name in the dialog and close it, unless the name has a problem."""
    form = session.save_form
    path = form.accepted_path(may_replace=may_replace) if form else None
    if form is None or path is None:
        return
    session.save_form = None
    if form.subject == "scene":
        session.save_format = form.suffix
        session.save_scene(path, replace=may_replace, lossy=form.lossy, keep_hidden=form.keep_hidden)
    else:
        _offer_film(session, session.save_camera_path(path, replace=may_replace))


def drawing_options(session: Session) -> list[str]:
    """Return the options with which `splatview render` draws as the viewer does."""
    options = ["--background=" + ",".join(f"{channel:.4g}" for channel in session.background)]
    if session.renderer.order != "auto":
        options.append(f"--order={session.renderer.order}")
    if session.files.player.time is not None:
        options.append(f"--time={session.files.player.time!r}")
    return options


def _offer_film(session: Session, path_file: Path) -> None:
    """Show the command that films a saved path. An edited scene is saved too, for the command to read."""
    options, max_degree = drawing_options(session), session.renderer.max_sh_degree

    def offer(scene_files: list[Path]) -> None:
        session.command_line = _render_command(scene_files, path_file, options)
        session.report(f"Saved {path_file}. To film it: {session.command_line}")
        session.say(f"Saved {path_file}. This command films it:", seconds=10)

    visible = session.objects.visible()
    files = [file for item in visible if (file := _unedited_file(session, item))]
    if visible and len(files) == len(visible):
        offer(files)
        return
    # The film shows what the preview did, so this takes the renderer's splats, with any false colours.
    session.objects.update()
    snapshots = [Snapshot.of(item)._replace(splats=item.instance.splats) for item in visible]
    up = session.navigation.rig.up
    session.saver.save_film_scenes(
        lambda: [_with_degree(scene, max_degree) for scene in bake(snapshots, up)], path_file, offer
    )


def _unedited_file(session: Session, item: SceneObject) -> Path | None:
    """Return the file that gives an object's picture as it is, if there is one."""
    snapshot = Snapshot.of(item)
    is_edited = snapshot.is_moved or snapshot.is_tinted or snapshot.crop or snapshot.left_out is not None
    if is_edited or item.has_own_splats or item.splats.sh_degree > session.renderer.max_sh_degree:
        return None
    return session.files.file_of(item.instance)


def _with_degree(splats: Splats, max_degree: int) -> Splats:
    """Return the splats without their spherical harmonics above a degree."""
    return replace(splats, sh=splats.sh[:, : (max_degree + 1) ** 2])


def _render_command(scene_files: Sequence[Path], path_file: Path, options: Sequence[str]) -> str:
    """Return the command line that films a saved camera path."""
    files = [_as_argument(file) for file in scene_files]
    cameras = ["--cameras", _as_argument(path_file)]
    return shlex.join(
        ["splatview", "render", *files, *cameras, *options, "-o", _as_argument(path_file.with_suffix(".mp4"))]
    )


def _as_argument(path: Path) -> str:
    """Return a path so that a command does not take it for an option."""
    return os.path.join(".", path) if str(path).startswith("-") else str(path)
