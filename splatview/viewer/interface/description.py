"""The whole interface, as a widget for each region of the screen."""

from collections.abc import Hashable
from typing import Any

from ...camera import Camera
from .. import widgets
from ..commands import Commands
from ..messages import printable
from ..session import Session
from ..widgets import Widget
from .bars import Bars
from .cleaning_sections import legend_of
from .dialogs import dialogs
from .sidebar import Sidebar

TOUCH_HINT = "Drag to orbit. Two fingers zoom and pan."


class Interface:
    """Describes the interface from the session's state, and takes the input for its widgets."""

    def __init__(self, session: Session, commands: Commands) -> None:
        self._session = session
        self._commands = commands
        self._bars = Bars(session, commands)
        self._sidebar = Sidebar(session, self._bars)

    def describe(self, camera: Camera) -> dict[str, Widget]:
        """Return the regions, for a frame that shows this camera. A region with no children is not drawn.

        The top bar, the rail of tools at the left, the sidebar at the right and the timeline below stand
        round the picture. The corner, at the top right, and the notices, at the bottom left, lie over it.
        """
        session, bars = self._session, self._bars
        regions: dict[str, list[Widget]] = {
            "top": [],
            "rail": [],
            "sidebar": [],
            "timeline": [],
            "corner": [],
        }
        if session.show_panel:
            regions["top"] = bars.top(self.count_text())
            regions["rail"] = bars.rail()
            regions["sidebar"] = self._sidebar.describe()
            regions["timeline"] = bars.timeline()
            regions["corner"] = [bars.gizmo(camera)]
        elif session.host.draws_html:  # A phone has no key to bring the panel back with.
            regions["corner"] = [bars.icon_button("m", "Show the panel", "sidebar")]
        regions["notices"] = self._notices()
        regions["dialog"] = dialogs(session, self._commands)
        return {name: widgets.group(children) for name, children in regions.items()}

    def timeline_rows(self) -> int:
        return len(self._bars.timeline())

    def use(self, id: str, value: Any, gesture: Hashable) -> None:
        """Give the user's input to a widget. The edits of one gesture, such as a drag, are undone together.

        Input for a widget that has gone, is disabled or lies behind a dialog is dropped.
        """
        session = self._session
        regions = self.describe(session.camera)
        reachable = [regions["dialog"]] if regions["dialog"].children else regions.values()
        widget = next((widget for region in reachable for widget in region.walk() if widget.id == id), None)
        if widget and widget.action and not widget["disabled"]:
            name = None if gesture is None else (id, gesture)
            session.hints.say("")
            with session.reporting_errors(), session.edits.gesture(name):
                widget.action(value)
        session.refresh()

    def tick(self) -> None:
        """Ask for a frame if the timings are out of date, so that those shown at rest are the true ones."""
        session = self._session
        if session.show_panel and self._sidebar.shows_timings and session.painter.stats_are_due:
            session.refresh()

    def count_text(self) -> str:
        """Return the number of splats that are left, in words."""
        count, budget = self._session.counts.left, self._session.renderer.budget
        return f"{budget:,} of {count:,} splats" if budget and budget < count else f"{count:,} splats"

    def as_text(self) -> list[tuple[str, str]]:
        """Return the help and the notices as rows of text, for a canvas that shows no widgets."""
        rows = self._commands.help_rows() if self._session.show_help else []
        return rows + [("", notice["text"]) for notice in self._notices() if notice["text"]]

    def _notices(self) -> list[Widget]:
        session, player = self._session, self._session.files.player
        loading = session.renderer.loading
        lines = [
            (printable(session.files.waiting), "plain"),
            (f"Loading {loading:,} splats" if loading else "", "plain"),
            ("" if session.show_panel else player.status, "plain"),
            (player.problem, "warning"),
            (_damage_warning(session.renderer.load_errors), "warning"),
            (session.tools.status, "plain"),
            (session.message, "plain"),
        ]
        notices = [widgets.text(words, style) for words, style in lines if words]
        if session.hints.text:
            notices.insert(0, widgets.text(session.hints.text, touch=TOUCH_HINT))
        if session.objects.false_colors:
            notices.append(legend_of(session.objects.false_colors))
        if session.command_line:
            notices.append(widgets.code("command", session.command_line, self._dismiss_command))
        return notices

    def _dismiss_command(self) -> None:
        self._session.command_line = ""


def _damage_warning(errors: list[str]) -> str:
    """Return a warning that stays for as long as a streamed scene has damaged chunks."""
    if not errors:
        return ""
    others = f" ({len(errors) - 1:,} more chunks are damaged)" if len(errors) > 1 else ""
    return f"Part of the scene is drawn from another level. {errors[0]}{others}"
