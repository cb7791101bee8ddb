"""Colours, directions and counts as people write them, for Python and for the command alike."""

import math
import re
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from PIL import ImageColor

from .arrays import unit

Triple = tuple[float, float, float]

MAX_COUNT = 10**15  # A float holds every whole number up to this one exactly.
MAX_DIRECTION_LENGTH = 1e15  # The square of a length must fit a float32.
TRANSPARENT_WORDS = ("transparent", "none")
COUNT_EXPONENTS = {"k": "e3", "m": "e6"}


def parse_numbers(text: str) -> list[float]:
    """Return the numbers of a list such as `1,2,3` or `[1. 2. 3.]`.

    The result is empty if the text holds anything but finite numbers.
    """
    words = re.findall(r"[^\s,;()\[\]]+", text.replace("\N{MINUS SIGN}", "-"))
    try:
        numbers = [float(word) for word in words]
    except ValueError:
        return []
    return numbers if all(map(math.isfinite, numbers)) else []


def parse_color(value: str | ArrayLike, name: str = "a colour", max_value: float = 1.0) -> Triple:
    """Return the red, green and blue of a colour.

    Args:
        value: A CSS colour such as `"white"`, `"#ff8000"` or `"rgb(255, 128, 0)"`, or three numbers,
            which may be written as text.
        name: What an error calls the value.
        max_value: The upper limit of each number. A tint, which may brighten, passes `math.inf`.

    Raises:
        ValueError: The value is no colour, or a number is out of range.
    """
    numbers = _three_numbers(value)
    if numbers is None and isinstance(value, str):
        numbers = _css_color(value)
    if numbers is not None and min(numbers) >= 0 and max(numbers) <= max_value:
        return numbers
    limits = f"in 0..{max_value:g}" if math.isfinite(max_value) else "that are not negative"
    message = f"{name} must be a name such as white, #RRGGBB, or three numbers {limits}; got {value!r}"
    if numbers is not None and min(numbers) >= 0 and max(numbers) <= 255:
        message += ". For 0 to 255, write 'rgb({:g}, {:g}, {:g})'".format(*numbers)
    raise ValueError(message)


def parse_background(value: str | ArrayLike | None, name: str = "background") -> Triple | None:
    """Return a colour as `parse_color` does, or None for None, `"transparent"` and `"none"`."""
    if value is None or (isinstance(value, str) and value.strip().lower() in TRANSPARENT_WORDS):
        return None
    return parse_color(value, name)


def parse_direction(value: str | ArrayLike, name: str = "up") -> Triple:
    """Return a direction as three numbers. Its length is kept, unless that is extreme.

    Args:
        value: An axis such as `"z"` or `"-y"`, or three numbers, which may be written as text.
        name: What an error calls the value.

    Raises:
        ValueError: The value is no direction.
    """
    if isinstance(value, str):
        axis = re.fullmatch(r"([+-]?)([xyz])", value.strip().lower().replace("\N{MINUS SIGN}", "-"))
        if axis:
            sign = -1.0 if axis[1] == "-" else 1.0
            x, y, z = (sign if letter == axis[2] else 0.0 for letter in "xyz")
            return x, y, z
    numbers = _three_numbers(value)
    if numbers is None or not any(numbers):
        raise ValueError(
            f"{name} must be an axis such as -y or z, or three finite numbers, not all zero; got {value!r}"
        )
    if 1 / MAX_DIRECTION_LENGTH < max(map(abs, numbers)) < MAX_DIRECTION_LENGTH:
        return numbers
    x, y, z = unit(numbers).tolist()
    return x, y, z


def parse_count(value: str | float, name: str = "a count") -> int:
    """Return a whole number of splats, at least 1.

    Args:
        value: A number, or text such as `"2000000"`, `"2,000,000"`, `"2e6"`, `"500k"` or `"2M"`.
        name: What an error calls the value.

    Raises:
        ValueError: The value is not such a number.
    """
    number = math.nan
    try:
        if isinstance(value, str):
            digits = re.sub(r"[,_ ](?=\d{3}(?!\d))", "", value.strip().lower())
            number = float(re.sub(r" ?([km])$", lambda unit: COUNT_EXPONENTS[unit[1]], digits))
        elif not isinstance(value, bool | np.bool_):
            number = float(value)
    except (TypeError, ValueError, OverflowError):
        pass
    if 1 <= number <= MAX_COUNT and number % 1 == 0:
        return int(number)
    raise ValueError(f"{name} must be a whole number of splats, such as 2000000 or 2M; got {value!r}")


def _three_numbers(value: Any) -> Triple | None:
    """Return the value as three finite floats, or None if it is anything else."""
    try:
        if isinstance(value, str):
            value = parse_numbers(value)
        elif not isinstance(value, tuple):  # Tuples skip NumPy, since a render loop passes one each frame.
            value = np.asarray(value, float).tolist()
        first, second, third = map(float, value)
    except (TypeError, ValueError, OverflowError):
        return None
    if math.isfinite(first) and math.isfinite(second) and math.isfinite(third):
        return first, second, third
    return None


def _css_color(text: str) -> Triple | None:
    """Return an opaque CSS colour in 0..1, or None if the text is not one."""
    text = text.strip().lower()
    if re.fullmatch("[0-9a-f]{6}", text):  # Shells take an unquoted # for a comment, so people leave it out.
        text = f"#{text}"
    try:
        channels = ImageColor.getrgb(text)
    except ValueError:
        return None
    if len(channels) != 3:
        return None
    red, green, blue = (min(max(channel / 255, 0.0), 1.0) for channel in channels)  # CSS clamps them.
    return red, green, blue
