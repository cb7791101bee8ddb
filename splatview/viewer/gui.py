"""`viewer.gui`: sliders, buttons and other controls that a program adds to the panel."""

from __future__ import annotations

import itertools
import logging
import math
from collections.abc import Callable, Sequence
from numbers import Integral, Real
from typing import Any, NamedTuple, TypeVar

from . import widgets
from .messages import Messages
from .widgets import Widget

logger = logging.getLogger("splatview")


class GuiEvent(NamedTuple):
    """What a control's callback receives.

    Attributes:
        target: The control that was changed or clicked.
    """

    target: Control


Listener = TypeVar("Listener", bound=Callable[[GuiEvent], object])
MakeWidget = Callable[..., Widget]


class Control:
    """One control of a program's own. The methods of `viewer.gui` return these.

    Setting an attribute updates the panel.

    Args:
        gui: The `Gui` that holds the control.
        check: A function that returns a value as the control holds it, or raises.
        make: A function that returns the control's widget.

    Attributes:
        value: A slider's number, a checkbox's bool, a drop-down's option or a text field's string. For a
            button it counts the clicks. Setting a different value calls the callbacks, as the user's change
            does, and a value that the control cannot hold raises a `ValueError`.
        label: The words beside the control.
        hint: Its tooltip.
        disabled: Whether it is greyed out, and takes no input.
        visible: Whether it is in the panel.
    """

    __slots__ = ("_check", "_gui", "_listeners", "_make", "disabled", "hint", "label", "value", "visible")
    value: Any
    label: str
    hint: str
    disabled: bool
    visible: bool
    _gui: Gui
    _listeners: list[Callable[[GuiEvent], object]]
    _check: Callable[[Any], Any]
    _make: MakeWidget

    def __init__(
        self, gui: Gui, label: str, value: Any, hint: str, check: Callable[[Any], Any], make: MakeWidget
    ) -> None:
        initial = {"label": label, "value": check(value), "hint": hint, "disabled": False, "visible": True}
        initial |= {"_gui": gui, "_listeners": [], "_check": check, "_make": make}
        for name, setting in initial.items():
            object.__setattr__(self, name, setting)

    def __setattr__(self, name: str, setting: Any) -> None:
        if name == "value":
            setting = self._check(setting)
        if hasattr(self, name) and getattr(self, name) == setting:
            return
        object.__setattr__(self, name, setting)
        self._gui._changed(self, self._listeners if name == "value" else [])

    def on_update(self, callback: Listener) -> Listener:
        """Have a function called whenever the value changes. This also works as a decorator.

        It runs on the viewer's thread, inside `poll` or `run`, so it may use the renderer. The scene is drawn
        again afterwards. If it raises, the error is logged and shown, and the viewer goes on.

        Args:
            callback: A function that takes a `GuiEvent`.

        Returns:
            The same function.
        """
        self._listeners.append(callback)
        return callback

    def on_click(self, callback: Listener) -> Listener:
        """Have a function called whenever this button is clicked. See `on_update`.

        Args:
            callback: A function that takes a `GuiEvent`.

        Returns:
            The same function.
        """
        return self.on_update(callback)

    def remove(self) -> None:
        """Take the control out of the panel for good."""
        self._gui._remove(self)

    def _widget(self, id: str) -> Widget:
        def change(value: Any) -> None:
            self.value = value

        label, hint = str(self.label), str(self.hint)
        return self._make(id, label, self.value, change, tooltip=hint, disabled=bool(self.disabled))


class Gui:
    """Adds a program's own controls to the top of the panel, as `viewer.gui`. The names follow viser's.

    The first control opens the panel. In a window, that needs the `ui` extra.

    Args:
        messages: Where the error of a callback is shown.
        refresh: A function that asks for a frame.
        redraw: A function that asks for a frame after the scene may have changed.
        open_panel: A function that shows the panel.
    """

    __slots__ = ("_controls", "_ids", "_messages", "_open_panel", "_redraw", "_refresh")

    def __init__(
        self,
        messages: Messages,
        refresh: Callable[[], None],
        redraw: Callable[[], None],
        open_panel: Callable[[], None],
    ) -> None:
        self._controls: dict[Control, str] = {}  # Each with its widget's id.
        self._ids = itertools.count()
        self._messages = messages
        self._refresh = refresh
        self._redraw = redraw
        self._open_panel = open_panel

    def add_slider(
        self,
        label: str,
        min: float,
        max: float,
        step: float | None = None,
        initial_value: float | None = None,
        *,
        hint: str = "",
    ) -> Control:
        """Add a slider, with a field for typing its number.

        Args:
            label: The words beside it.
            min: The lowest value.
            max: The highest value.
            step: The smallest change; by default a hundredth of the range. If `min`, `step` and
                `initial_value` are all ints, so is the value.
            initial_value: The value at first; by default `min`.
            hint: A tooltip.

        Returns:
            The control, whose `value` is the number.

        Raises:
            ValueError: The range is empty, the step is not positive, or the value is out of range.
        """
        if not -math.inf < min < max < math.inf:
            raise ValueError(f"min and max must be finite, with min < max; got {min!r} and {max!r}")
        step = (max - min) / 100 if step is None else step
        if not 0 < step < math.inf:
            raise ValueError(f"step must be more than zero; got {step!r}")
        initial_value = min if initial_value is None else initial_value
        is_whole = all(isinstance(number, Integral) for number in (min, step, initial_value))

        def check(value: Any) -> float:
            if not (isinstance(value, Real) and min <= float(value) <= max):
                raise ValueError(f"the value of {label!r} must be from {min} to {max}; got {value!r}")
            return round(float(value)) if is_whole else float(value)

        def make(id: str, label: str, value: float, change: Any, **more: Any) -> Widget:
            return widgets.slider(id, label, value, (float(min), float(max)), float(step), change, **more)

        return self._add(label, initial_value, hint, check, make)

    def add_checkbox(self, label: str, initial_value: bool = False, *, hint: str = "") -> Control:
        """Add a checkbox.

        Args:
            label: The words beside it.
            initial_value: Whether it is ticked at first.
            hint: A tooltip.

        Returns:
            The control, whose `value` is a bool.
        """
        return self._add(label, initial_value, hint, bool, widgets.checkbox)

    def add_button(self, label: str, *, hint: str = "") -> Control:
        """Add a button. Give it something to do with `on_click`.

        Args:
            label: The words on it.
            hint: A tooltip.

        Returns:
            The control, whose `value` counts the clicks.
        """

        def make(id: str, label: str, clicks: int, change: Any, **more: Any) -> Widget:
            return widgets.row(widgets.button(id, label, lambda: change(clicks + 1), **more))

        return self._add(label, 0, hint, int, make)

    def add_dropdown(
        self, label: str, options: Sequence[Any], initial_value: Any = None, *, hint: str = ""
    ) -> Control:
        """Add a drop-down list.

        Args:
            label: The words beside it.
            options: The choices, which are shown as strings.
            initial_value: The choice at first; by default the first option.
            hint: A tooltip.

        Returns:
            The control, whose `value` is one of the options.

        Raises:
            ValueError: There are no options, or the value is not among them.
        """
        choices = tuple(options)
        if not choices or isinstance(options, str):
            raise ValueError(f"options must be a list of one or more choices; got {options!r}")

        def check(value: Any) -> Any:
            if value not in choices:
                raise ValueError(f"the value of {label!r} must be one of {choices}; got {value!r}")
            return value

        def make(id: str, label: str, value: Any, change: Any, **more: Any) -> Widget:
            return widgets.dropdown(id, label, value, choices, change, **more)

        return self._add(label, choices[0] if initial_value is None else initial_value, hint, check, make)

    def add_text(
        self, label: str, initial_value: str = "", *, disabled: bool = False, hint: str = ""
    ) -> Control:
        """Add a line of text.

        Args:
            label: The words beside it.
            initial_value: The text at first.
            disabled: Keep the user from typing in it, for text that the program writes, such as a loss.
            hint: A tooltip.

        Returns:
            The control, whose `value` is the string.
        """
        control = self._add(label, initial_value, hint, str, widgets.text_field)
        control.disabled = disabled
        return control

    def describe(self) -> list[Widget]:
        """Return the widgets of the visible controls. The viewer calls this to draw them."""
        return [control._widget(id) for control, id in self._controls.items() if control.visible]

    def _add(
        self, label: str, value: Any, hint: str, check: Callable[[Any], Any], make: MakeWidget
    ) -> Control:
        control = Control(self, label, value, hint, check, make)
        if not self._controls:
            self._open_panel()
        self._controls[control] = f"gui.{next(self._ids)}"
        self._refresh()
        return control

    def _remove(self, control: Control) -> None:
        self._controls.pop(control, None)
        self._refresh()

    def _changed(self, control: Control, listeners: Sequence[Callable[[GuiEvent], object]]) -> None:
        for listener in listeners:
            try:
                listener(GuiEvent(control))
            except Exception as error:
                logger.exception("The callback of %r failed", control.label)
                self._messages.say(f"{control.label}: {type(error).__name__}: {error}", seconds=10)
        if listeners:
            self._redraw()
        self._refresh()
