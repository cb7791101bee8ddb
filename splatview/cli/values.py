"""The types of the flags' values. Each takes text as people type it, or raises `ArgumentTypeError`."""

import math
import os
import re
from argparse import ArgumentTypeError
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

from ..camera import Matrix
from ..camera.lenses.perspective import MIN_FOV
from ..common.parsing import (
    Triple,
    parse_background,
    parse_color,
    parse_count,
    parse_direction,
    parse_numbers,
)
from ..io.cameras.world import world_matrix

MAX_COORDINATE = 1e15  # Its square must fit the GPU's float32.
MAX_BLUR = 1e15
MIN_FPS, MAX_FPS = 0.01, 1000


@contextmanager
def _keeping_message() -> Iterator[None]:
    """Pass a ValueError's message on to the user. argparse would replace it with "invalid value"."""
    try:
        yield
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None


def background(text: str) -> Triple | None:
    """Read a colour, or `transparent` as None."""
    with _keeping_message():
        return parse_background(text, "the colour")


def tint(text: str) -> Triple:
    """Read a colour to multiply by, whose numbers may be above 1."""
    with _keeping_message():
        return parse_color(text, "the tint", max_value=math.inf)


def direction(text: str) -> Triple:
    """Read an axis such as `-y`, or X,Y,Z."""
    with _keeping_message():
        return parse_direction(text, "the direction")


def count(text: str) -> int:
    """Read a number of splats, such as 2,000,000 or 2M."""
    with _keeping_message():
        return parse_count(text, "the count")


def point(text: str) -> Triple:
    """Read X,Y,Z."""
    match parse_numbers(text):
        case [x, y, z] if max(abs(x), abs(y), abs(z)) > MAX_COORDINATE:
            raise ArgumentTypeError(f"a coordinate is at most {MAX_COORDINATE:g} in size; got {text!r}")
        case [x, y, z]:
            return x, y, z
    raise ArgumentTypeError(f"expected three numbers as X,Y,Z, such as -1,2,3; got {text!r}")


def number(text: str) -> float:
    """Read one finite number."""
    match parse_numbers(text):
        case [value]:
            return value
    raise ArgumentTypeError(f"expected a number, such as 0.5; got {text!r}")


def size(text: str) -> tuple[int, int]:
    """Read WIDTHxHEIGHT in pixels."""
    sides = re.fullmatch(r"\s*(\d{1,9})\s*[xX,*\N{MULTIPLICATION SIGN}]\s*(\d{1,9})\s*", text)
    if not sides or int(sides[1]) == 0 or int(sides[2]) == 0:
        raise ArgumentTypeError(f"expected WIDTHxHEIGHT in pixels, such as 1920x1080; got {text!r}")
    return int(sides[1]), int(sides[2])


def path_text(text: str) -> str:
    """Expand a path's ~, which shells leave alone in `--flag=~/x`. A slash at the end is kept."""
    expanded = os.path.expanduser(text)
    unknown_home = re.match(r"(~[^/\\]*)[/\\]", expanded)
    if unknown_home and not os.path.isdir(unknown_home[1]):
        raise ArgumentTypeError(
            f"{unknown_home[1]} is no user's home folder; for a folder of that name, write ./{text}"
        )
    return expanded


def path(text: str) -> Path:
    """Read a path, and expand its ~."""
    return Path(path_text(text))


def transform(text: str) -> Matrix | Path:
    """Read a matrix that is typed row by row, or else the path of a file that holds one."""
    numbers = parse_numbers(text)
    if len(numbers) < 2:
        return path(text)
    if len(numbers) not in (12, 16):
        raise ArgumentTypeError(f"expected a file, or the 16 numbers of a 4x4 matrix; got {len(numbers)}")
    with _keeping_message():
        return world_matrix("the matrix", numbers)


def frame_rate(text: str) -> Fraction:
    """Read frames a second, as a decimal number or a fraction."""
    numerator, _, denominator = text.partition("/")
    try:
        # Floats check the range first, because Fraction would work out every digit of 1e999999999.
        if MIN_FPS <= float(numerator) / float(denominator or 1) <= MAX_FPS:
            return Fraction(text)
    except (ValueError, ZeroDivisionError):
        pass
    raise ArgumentTypeError(
        f"expected a rate from {MIN_FPS} to {MAX_FPS}, such as 30 or 30000/1001; got {text!r}"
    )


def blur(text: str) -> float:
    """Read the variance of the 2D blur, in square pixels."""
    match parse_numbers(text):
        case [value] if 0 <= value <= MAX_BLUR:
            return value
    raise ArgumentTypeError(
        f"expected a number of square pixels from 0 to {MAX_BLUR:g}, such as 0.3; got {text!r}"
    )


def fov(text: str) -> float:
    """Read a field of view in degrees. The lens, which is known later, may allow less."""
    match parse_numbers(text):
        case [degrees] if MIN_FOV <= degrees <= 360:
            return degrees
    raise ArgumentTypeError(
        f"expected degrees between 0 and 180, or 360 for a fisheye, and at least {MIN_FOV:g}; got {text!r}"
    )


def cluster(text: str) -> str:
    """Read `local`, or the address of a Dask scheduler."""
    address = text.strip().rstrip("/")
    if address.lower() == "local":
        return "local"
    parts = re.fullmatch(r"(\w+://)?[^\s/]+:(\d{1,5})", address)
    if parts and int(parts[2]) < 2**16:
        return address
    raise ArgumentTypeError(f"expected local, or a Dask scheduler such as tcp://HOST:8786; got {text!r}")


def at_least(minimum: int, maximum: float = math.inf) -> Callable[[str], int]:
    """Return the type of a whole number that has a lower limit, and perhaps an upper one."""

    def integer(text: str) -> int:
        value = int(text)
        if value < minimum:
            raise ArgumentTypeError(f"expected a whole number, at least {minimum}; got {text!r}")
        if value > maximum:
            raise ArgumentTypeError(f"the limit is {maximum:,}; got {text!r}")
        return value

    return integer
