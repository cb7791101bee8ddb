"""The sidebar: sections that fold, of which only the open ones are described."""

import contextlib
from collections.abc import Callable
from functools import partial

from ...render import Stats
from ...render.method_choice import CPU, METHODS, has_cpu_extra
from .. import widgets
from ..messages import EXPECTED_ERRORS
from ..rig import UP_AXES, nearest_axis
from ..session import SHOWS, Session
from ..widgets import Widget
from .bars import Bars
from .cleaning_sections import attribute_section, color_section, select_section
from .objects_section import ObjectsSection

BUDGET_LIMITS = 10_000, 50_000_000


class Sidebar:
    """Describes the sidebar, and keeps track of which sections are open."""

    def __init__(self, session: Session, bars: Bars) -> None:
        self._session = session
        self._bars = bars
        self._has_cpu_extra = has_cpu_extra()
        self._open = {"controls", "objects", "select"}
        self._sections: dict[str, tuple[str, Callable[[], list[Widget]]]] = {
            "controls": ("Controls", session.gui.describe),
            "objects": ("Objects", ObjectsSection(session).describe),
            "select": ("Select and clean", partial(select_section, session, bars)),
            "attribute": ("By attribute", partial(attribute_section, session)),
            "color": ("Colour", partial(color_section, session)),
            "view": ("View", self._view),
            "path": ("Camera path", self._camera_path),
            "advanced": ("Advanced", self._advanced),
        }

    @property
    def shows_timings(self) -> bool:
        return "advanced" in self._open

    def describe(self) -> list[Widget]:
        sections = []
        for name, (title, describe) in self._sections.items():
            if name == "controls" and not describe():
                continue
            children = describe() if name in self._open else None
            toggle = partial(self._open.symmetric_difference_update, {name})
            sections.append(widgets.section(f"section.{name}", title, children, toggle))
        return sections

    def _view(self) -> list[Widget]:
        session, navigation, player = self._session, self._session.navigation, self._session.files.player

        def choose_up(name: str) -> None:
            with navigation.easing():
                navigation.choose_up(name)

        def setter(name: str) -> Callable[[object], None]:
            return partial(setattr, session, name)

        up = nearest_axis(navigation.latest_rig.up)
        children = [
            widgets.dropdown("show", "Show", session.show, SHOWS, setter("show")),
            widgets.dropdown(
                "up", "Up axis", up, list(UP_AXES), choose_up, tooltip="Change it if the scene is not upright"
            ),
            widgets.color("background", "Background", session.background, setter("background")),
        ]
        if player.count:
            set_rate = partial(setattr, player, "fps")
            children.append(
                widgets.slider("fps", "Rate", player.fps, (1, 120), 1, set_rate, tooltip="Frames in a second")
            )
        tooltip = "A drag turns the camera on the spot"
        children.append(
            widgets.checkbox("fly", "Fly mode", session.fly_mode, setter("fly_mode"), tooltip=tooltip)
        )
        if navigation.views:
            label, tooltip = f"Dataset cameras ({len(navigation.views):,})", "Click one to look through it"
            children += [
                widgets.checkbox(
                    "cameras", label, session.show_cameras, setter("show_cameras"), tooltip=tooltip
                ),
                widgets.row(
                    self._bars.button("arrowleft", "Previous", "The previous camera", icon="previous"),
                    self._bars.button("arrowright", "Next", "The next camera", icon="next"),
                ),
            ]
        return children

    def _camera_path(self) -> list[Widget]:
        path, bars = self._session.camera_path, self._bars
        add = bars.button("k", "Add keyframe", "Make this view a keyframe", icon="add")
        if not path.keyframes:
            return [
                widgets.text("Add a keyframe at each view that a flight should pass.", "muted"),
                widgets.row(add),
            ]
        current = min(path.index + 1, len(path.keyframes))
        delete = widgets.button("path.delete", "Delete", path.delete, tooltip="Delete this keyframe")
        set_seconds = partial(setattr, path, "seconds")
        return [
            widgets.row(
                widgets.text(f"Keyframe {current} of {len(path.keyframes)}"),
                widgets.spacer(),
                bars.icon_button("[", "Previous keyframe", "previous"),
                bars.icon_button("]", "Next keyframe", "next"),
            ),
            widgets.row(add),
            widgets.row(bars.button("shift+k", "Replace", "Put this view in its place"), delete),
            widgets.slider(
                "path.seconds",
                "Seconds",
                path.seconds,
                (0.1, 20),
                0.1,
                set_seconds,
                tooltip="Between two keyframes",
            ),
            widgets.row(bars.button("shift+l", "Save path", icon="save", disabled=len(path.keyframes) < 2)),
        ]

    def _advanced(self) -> list[Widget]:
        renderer = self._session.renderer
        methods = tuple(method for method in METHODS if method != CPU or self._has_cpu_extra)
        children = [
            self._switch("Method", "method", methods, "How the splats are blended"),
            self._switch(
                "Key width", "depth_bits", (16, 24, 32), "The bits of a sort key. 32 gives the exact order"
            ),
            self._switch(
                "Degree", "max_sh_degree", (0, 1, 2, 3, 4), "The highest degree of spherical harmonics"
            ),
        ]
        if renderer.budget is not None:
            children.append(
                widgets.slider(
                    "budget",
                    "Budget",
                    renderer.budget,
                    BUDGET_LIMITS,
                    1000,
                    lambda budget: setattr(renderer, "budget", round(budget)),
                    logarithmic=True,
                    tooltip="The most splats in a frame",
                )
            )
        return children + self._timings()

    def _switch(self, label: str, setting: str, options: tuple[object, ...], tooltip: str) -> Widget:
        """Return a button for each value of one of the renderer's settings."""
        renderer = self._session.renderer
        buttons = [
            widgets.button(
                f"{setting}.{option}",
                str(option),
                partial(setattr, renderer, setting, option),
                active=getattr(renderer, setting) == option,
                tooltip=tooltip,
            )
            for option in options
        ]
        return widgets.row(*buttons, label=label, joined=True)

    def _timings(self) -> list[Widget]:
        stats = Stats()
        with contextlib.suppress(*EXPECTED_ERRORS):  # The frame itself has reported the error.
            stats = self._session.painter.stats()
        rows = [("In view", f"{stats.visible:,} splats")]
        rows += [(stage.capitalize(), f"{ms:.2f} ms") for stage, ms in stats.stage_ms.items()]
        if stats.visible and not stats.stage_ms:
            return [widgets.table(rows), widgets.text("This device does not time the stages.", "muted")]
        return [widgets.table(rows)]
