"""Argument types: values as people type them."""

import math
import os
import re
from argparse import ArgumentTypeError
from collections.abc import Callable
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

from PIL import ImageColor

from ..camera import Matrix
from ..camera.camera import NARROWEST_FOV
from ..common.arrays import unit
from ..io.cameras.world import world_matrix

Triple = tuple[float, float, float]

LARGEST = 1e15  # of a coordinate or a blur: its square must fit the GPU's float32


def _numbers(text: str) -> list[float]:
    """The finite numbers in a list such as `1,2,3` or `[1. 2. 3.]`; none if it holds anything else."""
    try:
        values = [float(word) for word in re.findall(r"[^\s,;()\[\]]+", text.replace("\N{MINUS SIGN}", "-"))]
    except ValueError:
        return []
    return values if all(map(math.isfinite, values)) else []


def point(text: str) -> Triple:
    match _numbers(text):
        case [x, y, z] if max(abs(x), abs(y), abs(z)) > LARGEST:
            raise ArgumentTypeError(f"a coordinate is at most {LARGEST:g} in size; got {text!r}")
        case [x, y, z]:
            return x, y, z
    raise ArgumentTypeError(f"expected three numbers as X,Y,Z, such as -1,2,3; got {text!r}")


def direction(text: str) -> Triple:
    if axis := re.fullmatch(r"([+-]?)([xyz])", text.strip().lower()):
        x, y, z = (float(f"{axis[1]}1") if name == axis[2] else 0.0 for name in "xyz")
        return x, y, z
    if len(values := _numbers(text)) == 3 and any(values):
        x, y, z = values if 1 / LARGEST < max(map(abs, values)) < LARGEST else unit(values).tolist()
        return x, y, z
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
    red, green, blue = (min(max(part / 255, 0), 1) for part in (red, green, blue))  # as CSS clamps them
    return red, green, blue


def path_text(text: str) -> str:
    """A path with its ~ expanded, which shells leave undone in `--flag=~/x`."""
    expanded = os.path.expanduser(text)
    if (home := re.match(r"(~[^/\\]*)[/\\]", expanded)) and not os.path.isdir(home[1]):
        raise ArgumentTypeError(
            f"{home[1]} is no user's home folder; for a folder of that name, write ./{text}"
        )
    return expanded


def path(text: str) -> Path:
    return Path(path_text(text))


def transform(text: str) -> Matrix | Path:
    """A matrix typed row by row, or else the path of a file that holds one."""
    values = _numbers(text)
    if len(values) < 2:
        return path(text)
    if len(values) not in (12, 16):
        raise ArgumentTypeError(f"expected a file, or the 16 numbers of a 4x4 matrix; got {len(values)}")
    try:
        return world_matrix("the matrix", values)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None


def frame_rate(text: str) -> Fraction:
    try:
        top, _, bottom = text.partition("/")
        # Floats first: Fraction would work out every digit of 1e999999999.
        if 0.01 <= float(top) / float(bottom or 1) <= 1000:
            return Fraction(text)
    except (ValueError, ZeroDivisionError):
        pass
    raise ArgumentTypeError(f"expected a rate from 0.01 to 1000, such as 30 or 30000/1001; got {text!r}")


def blur(text: str) -> float:
    match _numbers(text):
        case [value] if 0 <= value <= LARGEST:
            return value
    raise ArgumentTypeError(
        f"expected a number of square pixels from 0 to {LARGEST:g}, such as 0.3; got {text!r}"
    )


def fov(text: str) -> float:
    match _numbers(text):
        case [degrees] if NARROWEST_FOV <= degrees < 180:
            return degrees
    raise ArgumentTypeError(
        f"expected degrees between 0 and 180, and at least {NARROWEST_FOV:g}; got {text!r}"
    )


def count(text: str) -> int:
    """2000000, 2,000,000, 2e6 or 2M."""
    digits = re.sub(r"[,_ ](?=\d{3}(?!\d))", "", text.strip().lower())
    with suppress(ValueError):
        number = float(re.sub("k$", "e3", re.sub("m$", "e6", digits)))
        if 1 <= number <= LARGEST and number % 1 == 0:
            return int(number)
    raise ArgumentTypeError(f"expected a whole number of splats, such as 2000000 or 2M; got {text!r}")


def cluster(text: str) -> str:
    if (address := text.strip().rstrip("/")).lower() == "local":
        return "local"
    if (parts := re.fullmatch(r"(\w+://)?[^\s/]+:(\d{1,5})", address)) and int(parts[2]) < 2**16:
        return address
    raise ArgumentTypeError(f"expected local, or a Dask scheduler such as tcp://HOST:8786; got {text!r}")


def at_least(low: int, most: float = math.inf) -> Callable[[str], int]:
    """The type of a whole number with a lower limit, and perhaps an upper one."""

    def integer(text: str) -> int:
        if int(text) < low:
            raise ArgumentTypeError(f"expected a whole number, at least {low}; got {text!r}")
        if int(text) > most:
            raise ArgumentTypeError(f"the limit is {most:,}; got {text!r}")
        return int(text)

    return integer
