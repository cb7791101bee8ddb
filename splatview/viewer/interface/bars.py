"""What stands round the picture, apart from the sidebar: the top bar, the tools, the timeline, the gizmo."""

from functools import partial
from typing import Any

import numpy as np

from ...camera import Camera
from .. import widgets
from ..camera_path import FPS
from ..commands import Commands
from ..editing.tools import SELECTING_TOOLS, TOOLS
from ..rig import camera_axes
from ..session import Session
from ..widgets import Widget

AXIS_ENDS = np.concatenate([np.eye(3), -np.eye(3)])
AXIS_END_NAMES = ("+X", "+Y", "+Z", "-X", "-Y", "-Z")


class Bars:
    """Describes those regions. Their buttons run the commands of keys, and name the keys in tooltips."""

    def __init__(self, session: Session, commands: Commands) -> None:
        self._session = session
        self._commands = commands

    def button(self, shortcut: str, label: str, tooltip: str = "", **more: Any) -> Widget:
        """Return the button for a command. Its id is its shortcut, unless `id` gives another."""
        tooltip = f"{tooltip or label} ({self._session.keyboard.label(shortcut)})"
        id = more.pop("id", f"key.{shortcut}")
        return widgets.button(id, label, partial(self._commands.run, shortcut), tooltip=tooltip, **more)

    def icon_button(self, shortcut: str, label: str, icon: str, **more: Any) -> Widget:
        return self.button(shortcut, label, icon=icon, icon_only=True, **more)

    def top(self, count_text: str) -> list[Widget]:
        session = self._session
        names = ", ".join(source.name for source in session.files.sources if source.name)
        return [
            widgets.text(names or "splatview", "title", shrinks=True),
            widgets.text(count_text, "muted"),
            widgets.spacer(),
            self.icon_button("control+z", "Undo", "undo", disabled=not len(session.edits)),
            self.icon_button(
                "control+shift+z", "Redo", "redo", disabled=not session.edits.can_redo, style="optional"
            ),
            self.icon_button("p", "Save a screenshot", "camera", style="optional"),
            self.icon_button("h", "Help", "help"),
            widgets.sidebar_button(),
            self.button("o", "Save", "Save the scene", icon="save", style="primary"),
        ]

    def rail(self) -> list[Widget]:
        session, tools = self._session, self._session.tools
        look_around = widgets.button(
            "tool.none",
            "Look around",
            lambda: setattr(tools, "name", None),
            icon="pointer",
            icon_only=True,
            tooltip="Look around (Esc)",
            active=tools.name is None,
        )
        buttons = {
            name: self.icon_button(tool.key, tool.label, name, active=tools.name == name)
            for name, tool in TOOLS.items()
        }
        return [
            look_around,
            *(buttons[name] for name in SELECTING_TOOLS),
            widgets.separator(),
            *(button for name, button in buttons.items() if name not in SELECTING_TOOLS),
            widgets.separator(),
            self.icon_button("r", "Reset the view", "home"),
            self.icon_button("v", "Frame what is visible", "frame"),
            self.icon_button("g", "Ground grid", "grid", active=session.show_grid),
        ]

    def timeline(self) -> list[Widget]:
        """Return a row for the sequence and one for the camera path, where there are any."""
        player, path = self._session.files.player, self._session.camera_path
        rows = []
        if player.count:

            def seek(index: float) -> None:
                player.step(round(index) - player.index)

            play = self._play_button(" ", "the sequence", player.playing)
            track = widgets.track("player.frame", "Frame", player.index, player.count - 1, 1, seek)
            rows.append(widgets.row(play, track, widgets.text(player.status, "muted")))
        if len(path.keyframes) > 1:
            ticks = [index * path.seconds for index in range(len(path.keyframes))]
            play = self._play_button("l", "the camera path", path.previewing)
            track = widgets.track(
                "path.time", "Time", path.time, path.duration, 1 / FPS, path.seek, ticks=ticks
            )
            rows.append(
                widgets.row(
                    play, track, widgets.text(f"Path {path.time:.1f} of {path.duration:.1f} s", "muted")
                )
            )
        return rows

    def gizmo(self, camera: Camera) -> Widget:
        """Return the world's axes as the camera sees them. A click on an end looks from there."""
        navigation = self._session.navigation
        seen = AXIS_ENDS @ camera_axes(camera).T

        def look_from(index: int) -> None:
            is_there = seen[index, 2] < -0.9999  # The opposite end is then hidden behind this one.
            with navigation.easing():
                navigation.rig = navigation.rig.seen_from(-AXIS_ENDS[index] if is_there else AXIS_ENDS[index])

        ends = [
            {"name": AXIS_END_NAMES[index], "index": index, "x": round(x, 3), "y": round(y, 3)}
            for index, (x, y, _) in sorted(enumerate(seen.tolist()), key=lambda item: -item[1][2])
        ]
        return widgets.gizmo("gizmo", ends, look_from)

    def _play_button(self, shortcut: str, subject: str, is_playing: bool) -> Widget:
        if is_playing:
            return self.icon_button(shortcut, f"Pause {subject}", "pause")
        return self.icon_button(shortcut, f"Play {subject}", "play")
