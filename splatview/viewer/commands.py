"""What the keys do. The interface's buttons run the same commands, so the two always agree."""

import re
from collections.abc import Callable
from functools import partial

from ..errors import SplatviewError
from .editing.tools import TOOLS
from .save_commands import ask_to_save, drawing_options
from .sequence import Player
from .session import SHOWS, Session

# Each row has some keys and their use. A shortcut in braces is named as the user's keyboard has it.
HELP = (
    ("Drag", "Orbit; in fly mode, look around"),
    ("Right, middle or Shift drag", "Pan; so do two fingers"),
    ("Wheel", "Zoom; so does a pinch"),
    ("Double-click", "Focus on that point"),
    ("{w} {a} {s} {d}, {q} {e}", "Fly; down, up. Faster with Shift"),
    ("{f}", "Fly mode on or off"),
    ("Left Right", "Previous, next dataset camera"),
    ("{r}, {v}", "Reset the view; frame what is visible"),
    ("{u}, {g}", "Cycle the up axis; show the grid"),
    ("{z}, {n}", "Show depth; show the next output"),
    ("1 2 3 4 5, 0", "Move, turn, scale, crop, measure; level"),
    ("6 7 8 9", "Select with a rectangle, lasso, brush, sphere"),
    ("Ctrl+A, Ctrl+I", "Select all splats; invert the selection"),
    ("Delete", "Delete the selected splats, or else a keyframe"),
    ("{x}, {shift+x}", "Hide them, or else the object; show all"),
    ("Ctrl+Z", "Undo; with Shift, redo"),
    ("{o}", "Save the scene"),
    ("{k}, {shift+k}", "Add, replace a keyframe"),
    ("{[} {]}", "Previous, next keyframe"),
    ("{l}, {shift+l}", "Fly the path; save it"),
    ("Space", "Play or pause"),
    ("{,} {.}", "Previous, next frame"),
    ("{p}", "Save a screenshot"),
    ("{c}", "Give the camera as options of splatview render"),
    ("{m}, {h}", "Show the panel; show this help"),
    ("Esc", "Close the help, the tool, the selection or the window"),
)
UNSAVED = "There is work that may not be saved. Press Esc again to close"


class Commands:
    """The table of commands, each named by its shortcut, such as "shift+k"."""

    def __init__(self, session: Session) -> None:
        self._session = session
        path = session.camera_path
        self._actions: dict[str, Callable[[], object]] = {
            "f": self._toggle_fly_mode,
            "arrowleft": self._eased(partial(self._step_view, -1)),
            "arrowright": self._eased(partial(self._step_view, 1)),
            "r": self._eased(session.reset_view),
            "v": self._eased(session.frame_visible),
            "u": self._eased(lambda: session.say(f"Up is {session.navigation.cycle_up()}")),
            "g": self._toggle_grid,
            "z": self._toggle_depth,
            "n": self._show_next_output,
            **{tool.key: partial(self._toggle_tool, name) for name, tool in TOOLS.items()},
            "x": self._hide,
            "shift+x": session.selection.show_all,
            "control+a": session.selection.select_all,
            "control+i": session.selection.invert,
            "control+z": partial(self._undo_or_redo, session.edits.undo, "undo"),
            "control+shift+z": partial(self._undo_or_redo, session.edits.redo, "redo"),
            "o": partial(ask_to_save, session, "scene"),
            "k": partial(self._on_keyframe, path.add),
            "shift+k": partial(self._on_keyframe, path.replace),
            "delete": self._delete,
            "backspace": self._delete,
            "[": self._eased(partial(self._on_keyframe, partial(path.step, -1))),
            "]": self._eased(partial(self._on_keyframe, partial(path.step, 1))),
            "l": partial(_toggle, path, "previewing"),
            "shift+l": partial(ask_to_save, session, "path"),
            " ": lambda: _toggle(self._player(), "playing"),
            ",": lambda: self._player().step(-1),
            ".": lambda: self._player().step(1),
            "p": lambda: session.report(f"Saved {session.screenshot()}"),
            "c": self._print_camera,
            "m": partial(_toggle, session, "show_panel"),
            # A window names the key of the question mark as it is without Shift.
            **dict.fromkeys(("h", "?", "/", "f1"), partial(_toggle, session, "show_help")),
            "escape": self._escape,
        }

    @property
    def keys(self) -> list[str]:
        """The keys that are commands without a modifier."""
        return [shortcut for shortcut in self._actions if "+" not in shortcut]

    def run(self, shortcut: str) -> None:
        """Run a command, if there is one. Shift is ignored where it makes no other command."""
        action = self._actions.get(shortcut) or self._actions.get(shortcut.removeprefix("shift+"))
        if action:
            with self._session.reporting_errors():
                action()
            self._session.refresh()

    def help_rows(self) -> list[tuple[str, str]]:
        """Return the help, with each key named as it is on the user's keyboard."""
        label = self._session.keyboard.label
        return [(re.sub(r"\{(.+?)\}", lambda match: label(match[1]), keys), use) for keys, use in HELP]

    def _eased(self, jump: Callable[[], object]) -> Callable[[], None]:
        def run() -> None:
            with self._session.navigation.easing():
                jump()

        return run

    def _toggle_fly_mode(self) -> None:
        session = self._session
        session.fly_mode = not session.fly_mode
        flight_keys = " ".join(session.keyboard.label(key) for key in "wasd")
        session.say(f"Fly mode: drag to look, {flight_keys} to move" if session.fly_mode else "Orbit mode")

    def _toggle_grid(self) -> None:
        self._session.guides.forget_grid()
        _toggle(self._session, "show_grid")

    def _step_view(self, count: int) -> None:
        navigation = self._session.navigation
        if not navigation.views:
            raise SplatviewError("There are no dataset cameras")
        self._session.say(navigation.visit(navigation.view_index + count))

    def _toggle_depth(self) -> None:
        self._session.show = "colour" if self._session.show == "depth" else "depth"

    def _show_next_output(self) -> None:
        session = self._session
        session.show = SHOWS[(SHOWS.index(session.show) + 1) % len(SHOWS)]
        session.say(f"Showing {session.show}")

    def _toggle_tool(self, name: str) -> None:
        tools = self._session.tools
        tools.name = None if tools.name == name else name

    def _undo_or_redo(self, move: Callable[[], bool], verb: str) -> None:
        self._session.say("" if move() else f"There is nothing to {verb}")

    def _hide(self) -> None:
        session = self._session
        instance, advice = session.edits.selected, f"{session.keyboard.label('shift+x')} shows all"
        if count := session.selection.hide():
            session.say(f"Hid {count:,} splats; {advice}")
        elif instance and instance.visible:
            session.edits.change(instance, visible=False)
            session.say(f"Hidden; {advice}")

    def _delete(self) -> None:
        session = self._session
        if count := session.selection.delete():
            session.say(f"Deleted {count:,} splats")
        elif session.tools.selects or not session.camera_path.keyframes:
            session.say("No splats are selected")
        else:
            self._on_keyframe(session.camera_path.delete)

    def _on_keyframe(self, action: Callable[[], None]) -> None:
        action()
        path = self._session.camera_path
        count = len(path.keyframes)
        self._session.say(f"Keyframe {path.index + 1} of {count}" if count else "No keyframes")

    def _player(self) -> Player:
        if not self._session.files.player.count:
            raise SplatviewError(
                "There is no sequence; open a folder of numbered files, or a scene that moves"
            )
        return self._session.files.player

    def _print_camera(self) -> None:
        session, camera = self._session, self._session.camera
        view_options = session.navigation.rig.as_options(camera.width, camera.height)
        session.command_line = " ".join([view_options, *drawing_options(session)])
        print(session.command_line, flush=True)

        (fx, _, cx), (_, fy, cy), _ = camera.K
        off_centre = max(abs(cx - camera.width / 2), abs(cy - camera.height / 2))
        stretch = abs(fx / fy - 1) * camera.width / 2
        is_pinhole = camera.lens.has_projection_matrix and not camera.lens.has_parallel_rays
        if not is_pinhole or max(off_centre, stretch) > 0.5:
            session.report("The printed pose is exact, but options cannot express this camera's lens")

    def _escape(self) -> None:
        """Close the innermost thing that is open."""
        session = self._session
        if session.save_form:
            session.save_form = None
        elif session.show_help:
            session.show_help = False
        elif session.camera_path.previewing:
            session.camera_path.previewing = False
        elif session.tools.name:
            session.tools.name = None
        elif session.command_line:
            session.command_line = ""
        elif not session.selection.clear() and session.host.closes_on_escape:
            has_work = len(session.edits) > 0 or len(session.camera_path.keyframes) > 0
            if has_work and session.message != UNSAVED:
                session.say(UNSAVED)
            else:
                session.close()


def _toggle(owner: object, setting: str) -> None:
    setattr(owner, setting, not getattr(owner, setting))
