"""What the keys and the panel's buttons do."""

from collections.abc import Callable
from functools import partial

from ..errors import SplatviewError
from .sequence import Player
from .tools import ADVICE
from .workspace import SHOWS, Workspace

HELP = (
    ("Drag", "Orbit; in fly mode, look around"),
    ("Right, middle or Shift drag", "Pan; so do two fingers"),
    ("Wheel", "Zoom; so does a pinch"),
    ("Double-click", "Focus on that point"),
    ("W A S D, Q E", "Fly; down, up. Faster with Shift"),
    ("F", "Fly mode on or off"),
    ("Left Right", "Previous, next dataset camera"),
    ("R, V", "Reset the view; frame what is visible"),
    ("U", "Cycle the up axis"),
    ("Z, N", "Show depth; show the next output"),
    ("1 2 3 4 5", "Move, turn, scale, crop, measure"),
    ("X, Shift+X", "Hide the selected object; show all"),
    ("Ctrl+Z", "Undo; with Shift, redo"),
    ("O", "Save the scene to a new file"),
    ("K, Shift+K, Delete", "Add, replace, delete a keyframe"),
    ("[ ]", "Previous, next keyframe"),
    ("L, Shift+L", "Fly the path; save it"),
    ("Space, comma, period", "Play or pause a sequence; step back, on"),
    ("P", "Save a screenshot"),
    ("C", "Print the camera for splatview render"),
    ("M, H", "Show the panel; show this help"),
    ("Esc", "Close the help, the tool, or the window"),
)
UNSAVED = "Press Esc again to close. O saves the scene, and Shift+L the camera path"


class Commands:
    def __init__(self, viewer: Workspace) -> None:
        self.fly_mode = False
        self._viewer, path = viewer, viewer.camera_path
        self._actions: dict[str, Callable[[], object]] = {
            "f": self._toggle_fly_mode,
            "arrowleft": partial(self._step_view, -1),
            "arrowright": partial(self._step_view, 1),
            "r": viewer.reset_view,
            "v": viewer.frame_visible,
            "u": lambda: viewer.say(f"Up is {viewer.navigation.cycle_up()}"),
            "z": partial(_toggle, viewer, "show_depth"),
            "n": self._show_next,
            **{str(number): partial(self._take_tool, name) for number, name in enumerate(ADVICE, 1)},
            "x": self._hide,
            "shift+x": self._show_all,
            "control+z": lambda: viewer.say("" if viewer.edits.undo() else "There is nothing to undo"),
            "control+shift+z": lambda: viewer.say("" if viewer.edits.redo() else "There is nothing to redo"),
            "o": viewer.save_scene,
            "k": partial(self._on_keyframe, path.add),
            "shift+k": partial(self._on_keyframe, path.replace),
            **dict.fromkeys(("delete", "backspace"), partial(self._on_keyframe, path.delete)),
            "[": partial(self._on_keyframe, lambda: path.step(-1)),
            "]": partial(self._on_keyframe, lambda: path.step(1)),
            "l": partial(_toggle, path, "previewing"),
            "shift+l": self._save_path,
            " ": lambda: _toggle(self._player(), "playing"),
            ",": lambda: self._player().step(-1),
            ".": lambda: self._player().step(1),
            "p": lambda: viewer.report(f"Saved {viewer.screenshot()}"),
            "c": self._print_camera,
            "m": partial(_toggle, viewer, "show_panel"),
            # glfw names a key as it is without Shift.
            **dict.fromkeys(("h", "?", "/", "f1"), partial(_toggle, viewer, "show_help")),
            "escape": self._escape,
        }

    def run(self, keys: str) -> None:
        """Do what a key such as "shift+k" does. Shift is ignored where it makes no other command."""
        if action := self._actions.get(keys) or self._actions.get(keys.removeprefix("shift+")):
            with self._viewer.reporting_errors():
                action()
            self._viewer.refresh()

    def _toggle_fly_mode(self) -> None:
        self.fly_mode = not self.fly_mode
        self._viewer.say("Fly mode: drag to look, W A S D to move" if self.fly_mode else "Orbit mode")

    def _step_view(self, count: int) -> None:
        navigation = self._viewer.navigation
        self._viewer.say(navigation.step(count) if navigation.views else "There are no dataset cameras")

    def _show_next(self) -> None:
        self._viewer.show = SHOWS[(SHOWS.index(self._viewer.show) + 1) % len(SHOWS)]
        self._viewer.say(f"Showing {self._viewer.show}")

    def _take_tool(self, name: str) -> None:
        self._viewer.tools.name = None if self._viewer.tools.name == name else name

    def _hide(self) -> None:
        if (instance := self._viewer.edits.selected) and instance.visible:
            self._viewer.edits.change(instance, visible=False)
            self._viewer.say("Hidden; Shift+X shows all")

    def _show_all(self) -> None:
        gesture = object()
        for instance in self._viewer.renderer.instances:
            if not instance.visible:
                self._viewer.edits.change(instance, gesture=gesture, visible=True)

    def _on_keyframe(self, action: Callable[[], None]) -> None:
        action()
        path = self._viewer.camera_path
        self._viewer.say(
            f"Keyframe {path.index + 1} of {len(path.keyframes)}" if path.keyframes else "No keyframes"
        )

    def _save_path(self) -> None:
        file = self._viewer.save_camera_path()
        self._viewer.report(
            f"Saved {file}. To film it: splatview render SCENE --cameras {file} -o flight.mp4"
        )

    def _player(self) -> Player:
        if not self._viewer.files.player.count:
            raise SplatviewError("There is no sequence; open a folder of numbered files")
        return self._viewer.files.player

    def _print_camera(self) -> None:
        camera = self._viewer.camera
        flags = self._viewer.navigation.rig.flags(camera.width, camera.height)
        print(flags, flush=True)
        self._viewer.say(flags)
        (fx, _, cx), (_, fy, cy), _ = camera.K
        error = max(
            abs(cx - camera.width / 2), abs(cy - camera.height / 2), abs(fx / fy - 1) * camera.width / 2
        )
        if camera.projection != "perspective" or camera.lens or error > 0.5:
            self._viewer.report("The printed pose is exact, but options cannot express this camera's lens")

    def _escape(self) -> None:
        viewer = self._viewer
        if viewer.show_help:
            viewer.show_help = False
        elif viewer.camera_path.previewing:
            viewer.camera_path.previewing = False
        elif viewer.tools.name:
            viewer.tools.name = None
        elif viewer.host.closes_on_escape:
            if (viewer.edits or viewer.camera_path.keyframes) and viewer.message != UNSAVED:
                viewer.say(UNSAVED)
            else:
                viewer.close()


def _toggle(owner: object, setting: str) -> None:
    setattr(owner, setting, not getattr(owner, setting))
