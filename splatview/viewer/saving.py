"""Saving the scene or the camera path in the working folder, under a name that the user chooses."""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ..camera import Camera
from ..io import scenes
from ..io.cameras import save_cameras
from ..io.scenes.formats import WRITTEN
from ..io.scenes.saving import losses
from ..splats import Splats
from .camera_path import FPS
from .jobs import Callback, Jobs
from .messages import Messages
from .new_files import reserved

PATH_SUFFIX = ".json"
MAX_NAME_BYTES = 200
# Windows refuses these characters. Among them are all those that lead to another folder.
FORBIDDEN_IN_NAMES = re.compile(r'[<>:"/\\|?*\x00-\x1f]')


@dataclass(slots=True)
class SaveForm:
    """What the user has entered in the dialog that asks for a name.

    Attributes:
        subject: "scene" or "path".
        name: The name, as it was typed.
        suffix: The chosen format's ending, which is added unless the name has an ending of its own.
        lossy: Whether the scene is written even if the format clips some of its values.
        keep_hidden: Whether hidden splats are saved. People hide splats to get at others, so they are.
        problem: Why the last attempt was refused.
        taken: The file that the last attempt would have replaced.
    """

    subject: str
    name: str
    suffix: str
    lossy: bool = False
    keep_hidden: bool = True
    problem: str = ""
    taken: Path | None = None

    def set(self, **entries: object) -> None:
        """Take the user's input, after which what was said of the last attempt no longer holds."""
        for name, value in entries.items():
            setattr(self, name, value)
        self.problem, self.taken = "", None

    def accepted_path(self, *, may_replace: bool) -> Path | None:
        """Return the file to write, or None after noting the problem.

        `may_replace` holds only for the file that the user was warned of.
        """
        name = self.name.strip()
        endings = WRITTEN if self.subject == "scene" else (PATH_SUFFIX,)
        path = Path(name if name.lower().endswith(endings) else name + self.suffix)
        warned_of, self.taken = self.taken, None
        if not name or name.startswith((".", "~")):
            self.problem = "Type a name that begins with a letter or a digit."
        elif FORBIDDEN_IN_NAMES.search(name) or not name.isprintable():
            self.problem = 'The file goes in the working folder. Its name cannot hold / \\ : * ? " < > or |.'
        elif len(name.encode()) > MAX_NAME_BYTES:
            self.problem = "That name is too long."
        elif os.path.lexists(path) and not (may_replace and path == warned_of):
            self.problem, self.taken = f"{path} already exists.", path
        else:
            return path
        return None


class Saver:
    """Writes files in the background, and tells the user when they are done."""

    def __init__(self, messages: Messages, hand_over: Callable[[Path], None]) -> None:
        """`hand_over` sends a finished file to a user who sits at another machine."""
        self._messages = messages
        self._hand_over = hand_over
        self._jobs = Jobs(messages, finish_at_exit=True)

    def tick(self) -> None:
        self._jobs.tick()

    def save_scene(self, bake: Callable[[], Splats], place: Callable[[ExitStack], Path], lossy: bool) -> None:
        """Save the scene that `bake` returns, to the file that `place` reserves."""

        def save() -> list[Callback]:
            splats = bake()
            with ExitStack() as stack:
                path = place(stack)
                splats.save(path, lossy=lossy)
            writer = scenes.writer_for(path)
            lost = losses(splats, writer).values() if writer else ()
            message = ". ".join([f"Saved {path}", *(loss[:1].upper() + loss[1:] for loss in lost)])
            return [partial(self._hand_over, path), partial(self._messages.report, message)]

        self._messages.say("Saving", seconds=3600)
        self._jobs.start(save)

    def save_film_scenes(
        self, bake: Callable[[], list[Splats]], beside: Path, done: Callable[[list[Path]], object]
    ) -> None:
        """Save the scenes of a film as new files beside its camera path, and pass their names to `done`."""

        def save() -> list[Callback]:
            paths = []
            for splats in bake():
                with reserved(_free_scene_name(beside)) as path:
                    splats.save(path)
                paths.append(path)
            return [*(partial(self._hand_over, path) for path in paths), partial(done, paths)]

        self._messages.say("Saving the edited scene for the film", seconds=3600)
        self._jobs.start(save)


def write_path(cameras: Sequence[Camera], place: Callable[[ExitStack], Path]) -> Path:
    with ExitStack() as stack:
        path = place(stack)
        save_cameras(cameras, path, fps=FPS)
    return path


def _free_scene_name(path_file: Path) -> Path:
    path, number = path_file.with_suffix(".ply"), 1
    while os.path.lexists(path):
        number += 1
        path = path_file.with_name(f"{path_file.stem}-{number}.ply")
    return path
