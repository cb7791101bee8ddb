"""Drawing each kind of widget with Dear ImGui. `web/widgets.js` does the same in HTML."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from imgui_bundle import imgui

from ..widgets import Widget
from .imgui_style import (
    CONTROL_HEIGHT,
    GAP,
    ROUNDING,
    draw_icon,
    draw_text,
    packed,
    rgba,
    shortened,
    text_width,
)

LABEL_WIDTH = 84
ICON_SIZE = 18
BUTTON_PADDING = 10
SLIDER_FIELD_WIDTH = 58
HISTOGRAM_HEIGHT = 64
GIZMO_SIZE = 88
LEGEND_WIDTH = 200
AXIS_COLORS = ("axis-x", "axis-y", "axis-z")
TEXT_COLORS = {"plain": "text", "title": "text", "muted": "muted", "warning": "warning"}


class ScreenRect(NamedTuple):
    """A rectangle of the canvas, in logical pixels."""

    left: float
    top: float
    right: float
    bottom: float

    @property
    def centre(self) -> tuple[float, float]:
        return (self.left + self.right) / 2, (self.top + self.bottom) / 2

    def holds(self, x: float, y: float) -> bool:
        return self.left <= x < self.right and self.top <= y < self.bottom


def last_place() -> ScreenRect:
    """Return the place of the item that ImGui laid out last."""
    return ScreenRect(*imgui.get_item_rect_min(), *imgui.get_item_rect_max())


class WidgetDrawer:
    """Draws widgets at ImGui's cursor, and collects the user's input for them.

    Attributes:
        inputs: The id and the value of each input since `begin_frame`.
        places: Where each widget with an id was drawn. The fields of numbers are "ID.0", "ID.1" and so on.
        fields: The places where a click starts typing.
        height: The height of a button.
        sidebar_is_open: The state of the button that folds the sidebar.
    """

    def __init__(self, copy: Callable[[str], None] | None) -> None:
        self._copy = copy
        self._histogram_start = 0.0
        self.height: float = CONTROL_HEIGHT
        self.sidebar_is_open = True
        self.begin_frame()

    def begin_frame(self) -> None:
        self.inputs: list[tuple[str, Any]] = []
        self.places: dict[str, ScreenRect] = {}
        self.fields: list[ScreenRect] = []

    def column(self, widgets: Sequence[Widget]) -> None:
        for widget in widgets:
            self.draw(widget, imgui.get_content_region_avail().x)

    def line(
        self, widgets: Sequence[Widget], width: float, gap: float = GAP, *, stretch: bool = True
    ) -> None:
        """Draw widgets side by side. The width that is left goes to those that can use it."""
        widths = [self.natural_width(widget) for widget in widgets]
        spare = width - sum(widths) - gap * (len(widgets) - 1)
        if spare < 0 and any(widget["shrinks"] for widget in widgets):
            flexible = [index for index, widget in enumerate(widgets) if widget["shrinks"]]
        else:
            flexible = [index for index, widget in enumerate(widgets) if _stretches(widget, stretch)]
        for index in flexible:
            widths[index] = max(widths[index] + spare / len(flexible), 1)
        for index, (widget, own_width) in enumerate(zip(widgets, widths, strict=True)):
            if index:
                imgui.same_line(0, gap)
            if widget.kind == "text":
                self._line_of_text(widget, own_width)
            else:
                self.draw(widget, own_width)

    def draw(self, widget: Widget, width: float) -> None:
        imgui.push_id(widget.id)
        # A text field that is disabled is there to be read, so it is not dimmed.
        imgui.begin_disabled(bool(widget["disabled"]) and widget.kind != "text_field")
        getattr(self, f"_{widget.kind}")(widget, max(width, 1))
        imgui.end_disabled()
        imgui.pop_id()

    def natural_width(self, widget: Widget) -> float:
        if widget["icon_only"]:
            return self.height
        if widget.kind == "button" and widget["style"] != "list":
            icon_width = ICON_SIZE + GAP if widget["icon"] else 0
            return text_width(widget["label"]) + icon_width + 2 * BUTTON_PADDING
        if widget.kind in ("text", "code"):
            return text_width(widget["text"]) + GAP
        return LEGEND_WIDTH if widget.kind == "legend" else 1

    def _finish(self, widget: Widget, id: str | None = None) -> ScreenRect:
        """Note the place of the item that was just laid out, and show its tooltip if the pointer is there."""
        place = self.places[id or widget.id] = last_place()
        if widget["tooltip"] and imgui.is_item_hovered() and not imgui.is_any_item_active():
            imgui.push_style_var(imgui.StyleVar_.window_padding, (8, 5))
            imgui.push_style_color(imgui.Col_.popup_bg, rgba("hover"))
            if imgui.begin_tooltip():
                imgui.text_unformatted(widget["tooltip"])
                imgui.end_tooltip()
            imgui.pop_style_color()
            imgui.pop_style_var()
        return place

    def _label(self, widget: Widget, width: float) -> float:
        """Draw a widget's label in the left column, and return the width that is left for the widget."""
        imgui.dummy((LABEL_WIDTH, CONTROL_HEIGHT))
        place = last_place()
        draw_text(shortened(widget["label"], LABEL_WIDTH - 4), place.left, place.centre[1], packed("muted"))
        imgui.same_line(0, 0)
        return max(width - LABEL_WIDTH, 1)

    def _row(self, widget: Widget, width: float) -> None:
        if widget["label"]:
            width = self._label(widget, width)
        self.line(widget.children, width, 2 if widget["joined"] else GAP)

    def _section(self, widget: Widget, width: float) -> None:
        if imgui.invisible_button("heading", (width, CONTROL_HEIGHT)):
            self.inputs.append((widget.id, None))
        place = self._finish(widget)
        color = packed("highlight" if imgui.is_item_hovered() else "text")
        draw_text(widget["label"], place.left, place.centre[1], color)
        draw_icon(
            "expanded" if widget["open"] else "next", (place.right - 8, place.centre[1]), 15, packed("muted")
        )
        self.column(widget.children)
        if widget.children:
            imgui.dummy((1, 1))
        imgui.separator()

    def _separator(self, widget: Widget, width: float) -> None:
        imgui.dummy((width, 7))
        place = last_place()
        ends = (place.left + 5, place.centre[1]), (place.right - 5, place.centre[1])
        imgui.get_window_draw_list().add_line(*ends, packed("border"))

    def _spacer(self, widget: Widget, width: float) -> None:
        imgui.dummy((width, self.height))

    def _text(self, widget: Widget, width: float) -> None:
        _wrapped(widget["text"], TEXT_COLORS[widget["style"]], width)

    def _line_of_text(self, widget: Widget, width: float) -> None:
        imgui.dummy((width, self.height))
        place, color = last_place(), packed(TEXT_COLORS[widget["style"]])
        draw_text(shortened(widget["text"], width), place.left, place.centre[1], color)

    def _code(self, widget: Widget, width: float) -> None:
        _wrapped(widget["text"], "highlight", width)
        if self._copy:
            if imgui.button("Copy"):
                self._copy(widget["text"])
            self._finish(widget, f"{widget.id}.copy")
            imgui.same_line()
        if imgui.button("Dismiss"):
            self.inputs.append((widget.id, None))
        self._finish(widget)

    def _table(self, widget: Widget, width: float) -> None:
        first_width = max([LABEL_WIDTH, *(text_width(label) + 20 for label, _ in widget["rows"])])
        first_width, left = min(first_width, width / 2), imgui.get_cursor_pos_x()
        for label, words in widget["rows"]:
            _wrapped(label, "muted", first_width - GAP)
            imgui.same_line(left + first_width)
            _wrapped(words, "text", width - first_width)

    def _button(self, widget: Widget, width: float) -> None:
        if self._draw_button(widget, width):
            self.inputs.append((widget.id, None))

    def _sidebar_button(self, widget: Widget, width: float) -> None:
        if self._draw_button(widget, width):
            self.sidebar_is_open = not self.sidebar_is_open

    def _draw_button(self, widget: Widget, width: float) -> bool:
        is_pressed = imgui.invisible_button("button", (width, self.height))
        is_hovered, place = imgui.is_item_hovered(), self._finish(widget)
        is_flat = widget["icon_only"] or widget["style"] == "list"
        fill, ink = "hover" if is_hovered else None if is_flat else "field", "text"
        if widget["style"] == "primary":
            fill = "accent-hover" if is_hovered else "accent"
        elif widget["active"]:
            fill, ink = "accent-soft", "highlight"
        if fill:
            imgui.get_window_draw_list().add_rect_filled(place[:2], place[2:], packed(fill), ROUNDING)

        x, middle = place.centre
        if widget["icon_only"]:
            draw_icon(widget["icon"], place.centre, ICON_SIZE + 2, packed(ink))
        elif widget["style"] == "list":
            detail_left = place.right - 8 - text_width(widget["detail"])
            label = shortened(widget["label"], detail_left - place.left - 16)
            draw_text(label, place.left + 8, middle, packed(ink))
            draw_text(widget["detail"], detail_left, middle, packed("muted"))
        else:
            left = x - self.natural_width(widget) / 2 + BUTTON_PADDING
            if widget["icon"]:
                draw_icon(widget["icon"], (left + ICON_SIZE / 2, middle), ICON_SIZE - 2, packed(ink))
                left += ICON_SIZE + GAP
            draw_text(widget["label"], left, middle, packed(ink))
        return is_pressed

    def _checkbox(self, widget: Widget, width: float) -> None:
        if imgui.invisible_button("checkbox", (width, CONTROL_HEIGHT - 4)):
            self.inputs.append((widget.id, not widget["value"]))
        fill = "accent" if widget["value"] else "muted" if imgui.is_item_hovered() else "hover"
        place, draw_list = self._finish(widget), imgui.get_window_draw_list()
        left, middle = place.left, place.centre[1]
        draw_list.add_rect_filled((left, middle - 8), (left + 16, middle + 8), packed(fill), 4)
        if widget["value"]:
            draw_icon("check", (left + 8, middle), 16, packed("text"))
        draw_text(widget["label"], left + 24, middle, packed("text"))

    def _dropdown(self, widget: Widget, width: float) -> None:
        width = self._label(widget, width)
        left, top = imgui.get_cursor_screen_pos()
        place = ScreenRect(left, top, left + width, top + CONTROL_HEIGHT)
        imgui.set_next_item_width(width)
        imgui.push_style_var(imgui.StyleVar_.window_padding, (8, 8))
        is_open = imgui.begin_combo("##dropdown", "", imgui.ComboFlags_.no_arrow_button)
        imgui.pop_style_var()
        if is_open:
            for index, option in enumerate(widget["options"]):
                if imgui.selectable(f"##{index}", index == widget["value"])[0]:
                    self.inputs.append((widget.id, index))
                row = self.places[f"{widget.id}.{index}"] = last_place()
                draw_text(option, row.left + 4, row.centre[1], packed("text"))
            imgui.end_combo()
        else:
            self._finish(widget)
        chosen = shortened(widget["options"][widget["value"]], width - 30)
        draw_text(chosen, left + 7, place.centre[1], packed("text"))
        draw_icon("expanded", (place.right - 13, place.centre[1]), 14, packed("muted"))

    def _text_field(self, widget: Widget, width: float) -> None:
        imgui.set_next_item_width(self._label(widget, width))
        if widget["submit"] and imgui.is_window_appearing():
            imgui.set_keyboard_focus_here()
        flags = (
            imgui.InputTextFlags_.read_only if widget["disabled"] else imgui.InputTextFlags_.auto_select_all
        )
        is_changed, text = imgui.input_text("##text", widget["value"], flags)
        if is_changed:
            self.inputs.append((widget.id, text))
        if widget["submit"] and imgui.is_item_deactivated() and imgui.is_key_pressed(imgui.Key.enter):
            self.inputs.append((widget["submit"], None))
        self.fields.append(self._finish(widget))

    def _number_field(self, widget: Widget, index: int, value: float, width: float) -> float | None:
        """Draw a number that can be dragged, or clicked for typing. Return it if it was changed."""
        imgui.set_next_item_width(width)
        is_whole = value == round(value) and abs(value) < 1e9
        flags = imgui.SliderFlags_.no_round_to_format
        is_changed, new_value = imgui.drag_float(
            f"##{index}", value, widget["step"], format="%.9g" if is_whole else "%.4g", flags=flags
        )
        self.fields.append(self._finish(widget, f"{widget.id}.{index}"))
        # ImGui works in float32, in which a typed 0.1 is 0.100000001.
        return float(f"{new_value:.7g}") if is_changed and abs(new_value) < 1e30 else None

    def _numbers(self, widget: Widget, width: float) -> None:
        values, gap = widget["value"], 4
        field_width = (self._label(widget, width) + gap) / len(values) - gap
        for index, value in enumerate(values):
            if index:
                imgui.same_line(0, gap)
            new_value = self._number_field(widget, index, value, field_width)
            if new_value is not None:
                self.inputs.append((widget.id, [index, new_value]))
            if widget["axes"]:
                place = self.fields[-1]
                corners = (place.left, place.top + 6), (place.left + 2, place.bottom - 6)
                imgui.get_window_draw_list().add_rect_filled(*corners, packed(AXIS_COLORS[index]))

    def _slider(self, widget: Widget, width: float) -> None:
        self._track(widget, max(self._label(widget, width) - SLIDER_FIELD_WIDTH - GAP, 1))
        imgui.same_line()
        new_value = self._number_field(widget, 0, widget["value"], SLIDER_FIELD_WIDTH)
        if new_value is not None:
            self.inputs.append((widget.id, new_value))

    def _track(self, widget: Widget, width: float) -> None:
        imgui.invisible_button("track", (width, self.height))
        is_held, place, draw_list = imgui.is_item_active(), self._finish(widget), imgui.get_window_draw_list()
        left, length, middle = place.left + 7, max(width - 14, 1), place.centre[1]
        warp, unwarp = (math.log, math.exp) if widget["logarithmic"] else (float, float)
        low, high = warp(widget["min"]), warp(widget["max"])

        def x_of(value: float) -> float:
            return left + length * _clamped((warp(value) - low) / (high - low))

        if is_held and (imgui.is_item_activated() or imgui.get_io().mouse_delta.x):
            fraction = _clamped((imgui.get_mouse_pos().x - left) / length)
            self.inputs.append((widget.id, unwarp(low + fraction * (high - low))))
        knob = x_of(widget["value"])
        draw_list.add_rect_filled((left, middle - 2), (left + length, middle + 2), packed("hover"), 2)
        draw_list.add_rect_filled((left, middle - 2), (knob, middle + 2), packed("accent-hover"), 2)
        for tick in widget["ticks"] or ():
            draw_list.add_ngon_filled((x_of(tick), middle), 5, packed("warning"), 4)
        draw_list.add_circle_filled((knob, middle), 6.5, packed("text"))

    def _color(self, widget: Widget, width: float) -> None:
        imgui.set_next_item_width(self._label(widget, width))
        flags = imgui.ColorEditFlags_.display_hex | imgui.ColorEditFlags_.no_tooltip
        is_changed, channels = imgui.color_edit3("##color", widget["value"], flags)
        if is_changed:
            self.inputs.append((widget.id, list(channels)[:3]))
        self.fields.append(self._finish(widget))

    def _histogram(self, widget: Widget, width: float) -> None:
        imgui.invisible_button("histogram", (width, HISTOGRAM_HEIGHT))
        place, draw_list = last_place(), imgui.get_window_draw_list()
        pointer, chosen = _clamped((imgui.get_mouse_pos().x - place.left) / width), widget["value"]
        if imgui.is_item_activated():
            self._histogram_start = pointer
        if imgui.is_item_active():
            chosen = sorted((self._histogram_start, pointer))
        if imgui.is_item_deactivated():
            self.inputs.append((widget.id, [self._histogram_start, pointer]))
        self._finish(widget)
        draw_list.add_rect_filled(place[:2], place[2:], packed("bar"), ROUNDING)
        bar_width = width / len(widget["bars"])
        for index, height in enumerate(widget["bars"]):
            left = place.left + index * bar_width
            top = place.bottom - height * (HISTOGRAM_HEIGHT - 4)
            draw_list.add_rect_filled(
                (left + 0.5, top), (left + bar_width - 0.5, place.bottom), packed("highlight")
            )
        if chosen:
            first, last = (place.left + width * fraction for fraction in chosen)
            draw_list.add_rect_filled((first, place.top), (last + 1, place.bottom), packed("warning", 0.35))

    def _legend(self, widget: Widget, width: float) -> None:
        imgui.text_unformatted(shortened(widget["label"], width))
        imgui.dummy((width, 28))
        place, draw_list = last_place(), imgui.get_window_draw_list()
        step = width / (len(widget["colors"]) - 1)
        for index, (first, last) in enumerate(itertools.pairwise(map(packed, widget["colors"]))):
            corners = (
                (place.left + index * step, place.top),
                (place.left + (index + 1) * step, place.top + 10),
            )
            draw_list.add_rect_filled_multi_color(*corners, first, last, last, first)
        draw_text(widget["low"], place.left, place.bottom - 6, packed("muted"))
        draw_text(widget["high"], place.right - text_width(widget["high"]), place.bottom - 6, packed("muted"))

    def _gizmo(self, widget: Widget, width: float) -> None:
        is_pressed = imgui.invisible_button("gizmo", (GIZMO_SIZE, GIZMO_SIZE))
        is_hovered, centre = imgui.is_item_hovered(), last_place().centre
        draw_list, reach = imgui.get_window_draw_list(), GIZMO_SIZE / 2 - 13
        draw_list.add_circle_filled(centre, GIZMO_SIZE / 2, packed("bar", 0.8 if is_hovered else 0.5))
        pointed_at = None
        for end in widget["axes"]:
            x, y = centre[0] + reach * end["x"], centre[1] + reach * end["y"]
            color = AXIS_COLORS[end["index"] % 3]
            place = self.places[f"{widget.id}.{end['name']}"] = ScreenRect(x - 10, y - 10, x + 10, y + 10)
            if place.holds(*imgui.get_mouse_pos()):
                pointed_at = end["index"]
            if end["name"].startswith("+"):
                draw_list.add_line(centre, (x, y), packed(color), 2)
                draw_list.add_circle_filled((x, y), 9, packed(color))
                draw_text(end["name"][1], x - text_width(end["name"][1]) / 2, y, packed("bar"))
            else:
                draw_list.add_circle_filled((x, y), 6, packed(color, 0.55))
        if is_pressed and pointed_at is not None:
            self.inputs.append((widget.id, pointed_at))


def _stretches(widget: Widget, buttons_stretch: bool) -> bool:
    if widget.kind == "button":
        return buttons_stretch and not widget["icon_only"]
    return widget.kind in ("spacer", "track")


def _wrapped(words: str, color: str, width: float) -> None:
    imgui.push_style_color(imgui.Col_.text, rgba(color))
    imgui.push_text_wrap_pos(imgui.get_cursor_pos_x() + width)
    imgui.text_unformatted(words)
    imgui.pop_text_wrap_pos()
    imgui.pop_style_color()


def _clamped(fraction: float) -> float:
    return min(max(fraction, 0.0), 1.0)
