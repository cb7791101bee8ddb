"""Argument types: values as people type them."""

import math
import re
from argparse import ArgumentTypeError
from collections.abc import Callable
from fractions import Fraction
from pathlib import Path

from PIL import ImageColor

from ..camera import Matrix
from ..io.cameras.common import affine_rows

Triple = tuple[float, float, float]


def _numbers(text: str) -> list[float]:
    """The finite numbers in a list such as `1,2,3` or `[1. 2. 3.]`; none if it holds anything else."""
    try:
        values = [float(word) for word in re.findall(r"[^\s,;()\[\]]+", text.replace("\N{MINUS SIGN}", "-"))]
    except ValueError:
        return []
    return values if all(map(math.isfinite, values)) else []


def point(text: str) -> Triple:
    match _numbers(text):
        case [x, y, z]:
            return x, y, z
    raise ArgumentTypeError(f"expected three numbers as X,Y,Z, such as -1,2,3; got {text!r}")


def direction(text: str) -> Triple:
    if axis := re.fullmatch(r"([+-]?)([xyz])", text.strip().lower()):
        x, y, z = (float(f"{axis[1]}1") if name == axis[2] else 0.0 for name in "xyz")
        return x, y, z
    if len(values := _numbers(text)) == 3 and any(values):
        return point(text)
    raise ArgumentTypeError(f"expected an axis such as -y or z, or X,Y,Z other than zero; got {text!r}")


def size(text: str) -> tuple[int, int]:
    sides = re.fullmatch(r"\s*(\d{1,9})\s*[xX,*\N{MULTIPLICATION SIGN}]\s*(\d{1,9})\s*", text)
    if not sides or not all(map(int, sides.groups())):
        raise ArgumentTypeError(f"expected WIDTHxHEIGHT in pixels, such as 1920x1080; got {text!r}")
    return int(sides[1]), int(sides[2])


def background(text: str) -> Triple | None:
    """A colour in 0..1, or None for `transparent`."""
    name = text.strip().lower()
    if name in ("transparent", "none"):
        return None
    if len(values := _numbers(text)) == 3:
        if min(values) < 0 or max(values) > 1:
            raise ArgumentTypeError(f"R,G,B runs from 0 to 1; for 0 to 255, write 'rgb({text})'")
        return point(text)
    try:
        # Shells take an unquoted # for a comment, so people leave it out.
        red, green, blue = ImageColor.getrgb(f"#{name}" if re.fullmatch("[0-9a-f]{6}", name) else name)  # type: ignore[misc]
    except ValueError:
        raise ArgumentTypeError(
            f"expected a name such as white, RRGGBB in hex, R,G,B in 0..1, or transparent; got {text!r}"
        ) from None
    return min(red / 255, 1), min(green / 255, 1), min(blue / 255, 1)


def transform(text: str) -> Matrix | Path:
    """A matrix typed row by row, or else the path of a file that holds one."""
    values = _numbers(text)
    if len(values) < 2:
        return Path(text)
    if len(values) not in (12, 16):
        raise ArgumentTypeError(f"expected a file, or the 16 numbers of a 4x4 matrix; got {len(values)}")
    try:
        return affine_rows("the matrix", values)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None


def frame_rate(text: str) -> Fraction:
    try:
        if 0.01 <= (rate := Fraction(text)) <= 1000:
            return rate
    except (ValueError, ZeroDivisionError):
        pass
    raise ArgumentTypeError(f"expected a rate from 0.01 to 1000, such as 30 or 30000/1001; got {text!r}")


def blur(text: str) -> float:
    match _numbers(text):
        case [value] if value >= 0:
            return value
    raise ArgumentTypeError(f"expected a number of square pixels, zero or more, such as 0.3; got {text!r}")


def fov(text: str) -> float:
    match _numbers(text):
        case [degrees] if 0 < degrees < 180:
            return degrees
    raise ArgumentTypeError(f"expected degrees between 0 and 180; got {text!r}")


def at_least(low: int) -> Callable[[str], int]:
    """The type of a whole number with a lower limit."""

    def integer(text: str) -> int:
        if int(text) < low:
            raise ArgumentTypeError(f"expected a whole number, at least {low}; got {text!r}")
        return int(text)

    return integer
