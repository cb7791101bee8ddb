"""The interface as data: a tree of widgets, which the page draws as HTML and the window with Dear ImGui.

The tree is built anew for every frame, from the viewer's state. Each function here makes one kind of widget,
and checks the values that come back for it. A new kind needs a function here, one in `web/widgets.js` and
one in `interface/imgui_widgets.py`.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from .messages import printable

MAX_TEXT_LENGTH = 10_000
MAX_MAGNITUDE = 1e30  # Of a number that a user types. It must stay finite in float32.


class InvalidInputError(ValueError):
    """A page sent a value that the widget cannot hold."""


@dataclass(slots=True)
class Widget:
    """One element of the interface.

    Attributes:
        kind: The name of the function that made it.
        id: A name that is unique in the interface and stays the same between frames. Widgets that take no
            input may have none.
        properties: What the kind needs in order to be drawn, as JSON values.
        children: The widgets inside it.
        action: The function that takes the user's input.
    """

    kind: str
    id: str = ""
    properties: dict[str, Any] = field(default_factory=dict)
    children: Sequence[Widget] = ()
    action: Callable[[Any], object] | None = None

    def __getitem__(self, name: str) -> Any:
        return self.properties.get(name)

    def as_json(self) -> dict[str, Any]:
        children = [child.as_json() for child in self.children]
        return {"kind": self.kind, "id": self.id, "children": children, **self.properties}

    def walk(self) -> Iterator[Widget]:
        """Yield this widget and all that are inside it."""
        yield self
        for child in self.children:
            yield from child.walk()


def group(children: Iterable[Widget]) -> Widget:
    """Return widgets that stand one after another, in the direction of the region that holds them."""
    return Widget("group", children=list(children))


def row(*children: Widget, label: str = "", joined: bool = False) -> Widget:
    """Return widgets side by side, which share the width. Joined buttons look like one switch."""
    return Widget("row", "", {"label": label, "joined": joined}, children)


def section(id: str, label: str, children: Sequence[Widget] | None, toggle: Callable[[], object]) -> Widget:
    """Return a heading that folds. Its children are None while it is folded."""
    properties = {"label": label, "open": children is not None}
    return Widget("section", id, properties, children or (), lambda _: toggle())


def dialog(
    id: str, label: str, children: Sequence[Widget], close: Callable[[], object], **more: Any
) -> Widget:
    """Return a box that takes all input until it is closed. `wide=True` makes room for a table."""
    return Widget("dialog", id, {"label": label, **more}, children, lambda _: close())


def separator() -> Widget:
    return Widget("separator")


def spacer() -> Widget:
    """Return a gap that pushes the widgets after it to the far end of their bar."""
    return Widget("spacer")


def text(words: str, style: str = "plain", **more: Any) -> Widget:
    """Return words in a style: "plain", "muted", "title" or "warning".

    `touch` gives other words for a touch screen, and `shrinks=True` lets a narrow bar cut them short.
    """
    return Widget("text", "", {"text": printable(words), "style": style, **more})


def code(id: str, words: str, close: Callable[[], object]) -> Widget:
    """Return a command line, with buttons to copy it and to dismiss it."""
    return Widget("code", id, {"text": printable(words)}, action=lambda _: close())


def table(rows: Iterable[tuple[str, str]]) -> Widget:
    return Widget("table", "", {"rows": [list(cells) for cells in rows]})


def button(id: str, label: str, press: Callable[[], object], **more: Any) -> Widget:
    """Return a button.

    Its optional properties are `icon` (a name in `theme.ICONS`), `icon_only`, `tooltip`, `active` (for a
    button that stays pressed), `disabled`, `detail` (quiet text after the label), and `style`: "primary",
    "list" or "optional" (left out where space is short).
    """
    return Widget("button", id, {"label": printable(label), **more}, action=lambda _: press())


def sidebar_button() -> Widget:
    """Return the button that folds the sidebar. Each page or window keeps that state for itself."""
    return Widget("sidebar_button", "sidebar", {"label": "Panel", "icon": "sidebar", "icon_only": True})


def checkbox(id: str, label: str, value: bool, change: Callable[[bool], object], **more: Any) -> Widget:
    properties = {"label": label, "value": bool(value), **more}
    return Widget("checkbox", id, properties, action=lambda sent: change(bool(sent)))


def dropdown(
    id: str, label: str, value: Any, options: Sequence[Any], change: Callable[[Any], object], **more: Any
) -> Widget:
    """Return a choice among options, which are shown as strings. The input is an option's index."""
    labels = [printable(str(option)) for option in options]
    properties = {"label": label, "value": list(options).index(value), "options": labels, **more}
    return Widget("dropdown", id, properties, action=lambda sent: change(options[_index(sent, len(options))]))


def text_field(id: str, label: str, value: str, change: Callable[[str], object], **more: Any) -> Widget:
    """Return a line to type in. `submit` is the id of the button that Enter presses."""

    def act(sent: Any) -> None:
        if not isinstance(sent, str):
            raise InvalidInputError(f"{sent!r} is no text")
        change(sent[:MAX_TEXT_LENGTH])

    return Widget("text_field", id, {"label": label, "value": value, **more}, action=act)


def slider(
    id: str,
    label: str,
    value: float,
    limits: tuple[float, float],
    step: float,
    change: Callable[[float], object],
    **more: Any,
) -> Widget:
    """Return a slider with a field for its number. `logarithmic=True` spreads a wide range evenly."""
    low, high = limits

    def act(sent: Any) -> None:
        stepped = low + round((_number(sent) - low) / step) * step
        change(min(max(float(f"{stepped:.12g}"), low), high))  # The rounding makes 0.1 + 0.2 read as 0.3.

    properties = {"label": label, "value": value, "min": low, "max": high, "step": step, **more}
    return Widget("slider", id, properties, action=act)


def track(
    id: str, label: str, value: float, end: float, step: float, seek: Callable[[float], object], **more: Any
) -> Widget:
    """Return a timeline's slider, from 0 to `end`. `ticks` lists the moments to mark on it."""
    widget = slider(id, label, value, (0, end), step, seek, **more)
    widget.kind = "track"
    return widget


def numbers(
    id: str,
    label: str,
    values: Iterable[float],
    step: float,
    change: Callable[[list[float]], object],
    **more: Any,
) -> Widget:
    """Return fields for a few numbers, which change by `step` for each pixel of a drag.

    The input is one field's index and value, so that the others keep the digits that are not shown.
    """
    present = [float(value) for value in values]

    def act(sent: Any) -> None:
        index, value = _items(sent, 2)
        changed = present.copy()
        changed[_index(index, len(present))] = _number(value)
        change(changed)

    return Widget("numbers", id, {"label": label, "value": present, "step": float(step), **more}, action=act)


def color(
    id: str, label: str, value: Iterable[float], change: Callable[[tuple[float, ...]], object]
) -> Widget:
    """Return a colour picker, for red, green and blue from 0 to 1."""
    properties = {"label": label, "value": [float(channel) for channel in value]}
    return Widget("color", id, properties, action=lambda sent: change(_fractions(sent, 3)))


def histogram(
    id: str, label: str, bars: Sequence[float], chosen: Sequence[float] | None, choose: Callable[..., object]
) -> Widget:
    """Return bars of heights from 0 to 1. A drag chooses a range, as two fractions of the width."""
    properties = {"label": label, "tooltip": label, "bars": list(bars), "value": chosen}
    return Widget("histogram", id, properties, action=lambda sent: choose(*sorted(_fractions(sent, 2))))


def legend(label: str, colors: Sequence[str], low: str, high: str) -> Widget:
    """Return a ramp through some CSS colours, with the values at its ends."""
    return Widget("legend", "", {"label": printable(label), "colors": list(colors), "low": low, "high": high})


def gizmo(id: str, axes: list[dict[str, Any]], choose: Callable[[int], object]) -> Widget:
    """Return the ends of the world's axes, farthest first, each with `name`, `index`, `x` and `y`.

    x and y run from -1 to 1, with y down. The input is the `index` of the end that was clicked.
    """
    return Widget("gizmo", id, {"axes": axes}, action=lambda sent: choose(_index(sent, len(axes))))


def _number(sent: Any) -> float:
    if not isinstance(sent, int | float) or not abs(sent) < MAX_MAGNITUDE:
        raise InvalidInputError(f"{sent!r} is no finite number")
    return float(sent)


def _index(sent: Any, count: int) -> int:
    if not 0 <= _number(sent) < count:
        raise InvalidInputError(f"{sent!r} is no index below {count}")
    return math.floor(sent)


def _items(sent: Any, count: int) -> Sequence[Any]:
    if not isinstance(sent, list | tuple) or len(sent) != count:
        raise InvalidInputError(f"{sent!r} is no list of {count}")
    return sent


def _fractions(sent: Any, count: int) -> tuple[float, ...]:
    return tuple(min(max(_number(item), 0.0), 1.0) for item in _items(sent, count))
