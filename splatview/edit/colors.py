"""Colour grading. Every adjustment is a 3x3 matrix on red, green and blue, so it is exact for SH too."""

import math
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..common.parsing import parse_color
from ..splats import SH_C0, Splats
from .checks import check_splats

LUMA = np.array([0.2126, 0.7152, 0.0722])  # the weights of Rec. 709
WARMING = 0.25  # A temperature of 1 raises red and lowers blue by this many stops of the sRGB value.
GAMMA = 2.2  # A factor on sRGB values is about this power of it on linear light.


def adjust_colors(
    splats: Splats,
    *,
    tint: str | ArrayLike = (1, 1, 1),
    brightness: float = 1.0,
    saturation: float = 1.0,
    temperature: float = 0.0,
) -> Splats:
    """Change a scene's colours, as they are seen from every direction.

    Saturation is applied first, and the others then multiply the colour. Colours are not clamped.

    Args:
        splats: The scene.
        tint: Factors for red, green and blue, or a colour such as `"orange"` or `"#ffcc88"`. A fourth number
            multiplies the opacity, so `tint=instance.tint` gives the scene as that instance shows it.
        brightness: A factor on all three channels, of 0 or more.
        saturation: 0 makes the scene grey, 1 leaves it as it is, and more makes it more vivid.
        temperature: From -1, which is colder and bluer, to 1, which is warmer. Greys keep their brightness.

    Returns:
        A new scene with the same rows. It shares the arrays that did not change.

    Raises:
        TypeError: If `splats` is not a `Splats`.
        ValueError: If an argument is out of its range.
    """
    check_splats(splats)
    gains, opacity_gain = _parse_tint(tint)
    _check_number("brightness", brightness, 0, np.inf)
    _check_number("saturation", saturation, 0, np.inf)
    _check_number("temperature", temperature, -1, 1)

    stops = WARMING * temperature * (GAMMA if splats.color_space == "linear" else 1)
    white = 2.0 ** np.array([stops, 0, -stops])
    saturate = saturation * np.eye(3) + (1 - saturation) * LUMA
    matrix = np.diag(gains * brightness * white / (LUMA @ white)) @ saturate

    changes: dict[str, Any] = {}
    if not np.allclose(matrix, np.eye(3), rtol=0, atol=1e-12):
        with np.errstate(over="ignore"):
            sh = (splats.sh.reshape(-1, 3) @ matrix.T.astype(np.float32)).reshape(splats.sh.shape)
            # A colour is one half plus its SH, and the matrix applies to that half as well.
            sh[:, 0] += (matrix.sum(axis=1) - 1) * 0.5 / SH_C0
        changes["sh"] = sh
    if opacity_gain != 1:
        changes["opacities"] = np.minimum(splats.opacities * np.float32(opacity_gain), 1)
    return replace(splats, **changes)


def _parse_tint(tint: Any) -> tuple[Any, float]:
    """Return the factors for the colour, and that for the opacity."""
    if isinstance(tint, str) or np.shape(tint) != (4,):
        return np.array(parse_color(tint, "tint", max_value=np.inf)), 1.0
    _check_number("tint's fourth number", tint[3], 0, np.inf)
    return np.array(parse_color(tint[:3], "tint", max_value=np.inf)), float(tint[3])


def _check_number(name: str, value: Any, low: float, high: float) -> None:
    if not (isinstance(value, Real) and math.isfinite(value) and low <= float(value) <= high):
        limits = f"{low:g} or more" if high == np.inf else f"from {low:g} to {high:g}"
        raise ValueError(f"{name} must be a number, {limits}; got {value!r}")
