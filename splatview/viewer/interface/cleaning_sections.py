"""The sidebar's sections for cleaning a capture: the selection, the histogram and the colours."""

from functools import partial
from typing import Any, cast

import numpy as np

from ...splats import Splats
from .. import widgets
from ..editing.objects import NO_GRADE
from ..editing.quantities import RAMP, Axis, Quantity, channel_count, quantity_names
from ..editing.selection import MODES
from ..session import Session
from ..widgets import Widget
from .bars import Bars

BRUSH_RADIUS_LIMITS = 2, 200
GRADE_LIMITS = {"brightness": (0, 3), "saturation": (0, 3), "temperature": (-1, 1)}
NO_TINT = (1, 1, 1, 1)
STREAMED = "This needs an object that is visible, and not streamed."


def select_section(session: Session, bars: Bars) -> list[Widget]:
    selection, counts, tools = session.selection, session.counts, session.tools
    if not any(item.is_plain and item.instance.visible for item in session.objects):
        return [widgets.text(STREAMED, "muted")]

    def switch(setting: str, value: Any, label: str, tooltip: str) -> Widget:
        choose = partial(setattr, selection, setting, value)
        is_active = getattr(selection, setting) == value
        return widgets.button(f"select.{label.lower()}", label, choose, active=is_active, tooltip=tooltip)

    def action(id: str, label: str, press: Any, tooltip: str, **more: Any) -> Widget:
        return widgets.button(
            f"select.{id}", label, press, tooltip=tooltip, disabled=not counts.selected, **more
        )

    def separate() -> None:
        session.say(f"Separated {selection.separate():,} splats into an object of their own")

    mode_tooltips = "Replace the selection", "Add to it, as Shift does", "Take from it, as Ctrl does"
    modes = [
        switch("mode", mode, mode.capitalize(), tip) for mode, tip in zip(MODES, mode_tooltips, strict=True)
    ]
    depths = [
        switch("only_visible", False, "Through", "Select all the way through the scene"),
        switch("only_visible", True, "Visible", "Select only the splats that can be seen from here"),
    ]
    children = [
        widgets.row(*modes, label="Mode", joined=True),
        widgets.row(*depths, label="Depth", joined=True),
    ]
    if tools.name == "brush":
        resize = partial(setattr, tools, "brush_radius")
        children.append(
            widgets.slider("select.brush", "Brush", tools.brush_radius, BRUSH_RADIUS_LIMITS, 1, resize)
        )
    children += [
        widgets.row(
            bars.button("control+a", "All", "Select every splat"),
            bars.button("control+i", "Invert", "Select all the others"),
            action("none", "None", selection.clear, "Select nothing"),
        ),
        widgets.row(
            widgets.button(
                "select.floaters",
                "Find floaters",
                selection.find_floaters,
                icon="search",
                tooltip="Select stray splats and small clumps",
                disabled=selection.is_searching,
            )
        ),
        widgets.slider(
            "select.gap",
            "Floater gap",
            selection.floater_gap,
            (0.5, 3),
            0.1,
            partial(setattr, selection, "floater_gap"),
            tooltip="How far from the rest a floater must lie. Less finds more",
        ),
        widgets.text(f"{counts.selected:,} selected", "warning" if counts.selected else "muted"),
        widgets.row(
            bars.button(
                "delete", "Delete", "Delete the selected splats", icon="delete", disabled=not counts.selected
            ),
            bars.button("x", "Hide", "Hide the selected splats", disabled=not counts.selected),
            action("separate", "Separate", separate, "Make the selected splats an object of their own"),
        ),
    ]
    if counts.hidden:
        children.append(widgets.row(bars.button("shift+x", f"Show {counts.hidden:,} hidden", "Show all")))
    return children


def attribute_section(session: Session) -> list[Widget]:
    """Return the controls that select splats by a quantity, or colour them by it."""
    selection, objects = session.selection, session.objects
    scenes = [cast(Splats, item.splats) for item in selection.plain_objects()]
    if not scenes:
        return [widgets.text(STREAMED, "muted")]
    names = quantity_names(scenes)
    if selection.quantity.name not in names:  # Another file has been opened.
        selection.quantity = Quantity()
    quantity, (axis, bars) = selection.quantity, selection.histogram()
    low, high = selection.chosen_range or (-np.inf, np.inf)

    def paint(on: bool) -> None:
        objects.false_colors = selection.histogram().axis if on else None
        session.request_draw()

    def choose(new_quantity: Quantity) -> None:
        selection.quantity, selection.chosen_range = new_quantity, None
        paint(objects.false_colors is not None)

    # The fields show the ends of the axis for a range that is open. An end that is not edited stays open.
    shown_ends = [axis.low if low == -np.inf else low, axis.high if high == np.inf else high]

    def type_range(ends: list[float]) -> None:
        selection.select_range(
            low if ends[0] == shown_ends[0] else ends[0], high if ends[1] == shown_ends[1] else ends[1]
        )

    def drag_range(first: float, last: float) -> None:
        selection.select_range(axis.value_at(first), axis.value_at(last))

    children = [
        widgets.dropdown("attribute", "Attribute", quantity.name, names, lambda name: choose(Quantity(name)))
    ]
    last_channel = max(channel_count(splats, quantity.name) for splats in scenes) - 1
    if last_channel > 0:

        def choose_channel(channel: float) -> None:
            choose(Quantity(quantity.name, round(channel)))

        children.append(
            widgets.slider(
                "attribute.channel", "Channel", quantity.channel, (0, last_channel), 1, choose_channel
            )
        )
    chosen = None if selection.chosen_range is None else axis.fractions([low, high]).tolist()
    return [
        *children,
        widgets.histogram(
            "attribute.histogram", "Drag across the histogram to select", bars, chosen, drag_range
        ),
        widgets.numbers("attribute.range", "From, to", shown_ends, (axis.high - axis.low) / 200, type_range),
        widgets.checkbox(
            "attribute.paint", "Colour the splats by it", objects.false_colors is not None, paint
        ),
    ]


def legend_of(axis: Axis) -> Widget:
    name, channel = axis.quantity
    return widgets.legend(
        f"{name}, channel {channel}" if channel else name, RAMP, f"{axis.low:.4g}", f"{axis.high:.4g}"
    )


def color_section(session: Session) -> list[Widget]:
    """Return the adjustments of the selected object's colours."""
    edits, instance = session.edits, session.edits.selected
    if instance is None:
        return [widgets.text("There is no scene yet.", "muted")]
    item, tint = session.objects.of(instance), instance.tint

    def adjust(name: str, value: float) -> None:
        edits.apply({(item, "grade"): item.grade._replace(**{name: value})})

    def set_tint(color: tuple[float, ...]) -> None:
        edits.change(instance, tint=(*color, tint[3]))

    def reset() -> None:
        edits.apply({(item, "grade"): NO_GRADE, (instance, "tint"): NO_TINT})

    sliders = [
        widgets.slider(
            name, name.capitalize(), getattr(item.grade, name), limits, 0.01, partial(adjust, name)
        )
        for name, limits in GRADE_LIMITS.items()
    ]
    is_unchanged = item.grade == NO_GRADE and tint == NO_TINT
    return [
        *(sliders if item.is_plain else []),
        widgets.color("tint", "Tint", np.minimum(tint[:3], 1), set_tint),
        widgets.row(widgets.button("color.reset", "Reset the colours", reset, disabled=is_unchanged)),
    ]
