"""The two colour spaces in which splats are blended, and conversion between them."""

import numpy as np

from .harmonics import color_of, dc_of
from .rotations import Array

COLOR_SPACES = ("srgb", "linear")


def srgb_from_linear(linear: Array) -> Array:
    """Encode linear light with the sRGB transfer function."""
    return np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * np.abs(linear) ** (1 / 2.4) - 0.055)


def linear_from_srgb(srgb: Array) -> Array:
    """Decode sRGB values to linear light."""
    return np.where(srgb <= 0.04045, srgb / 12.92, (np.abs(srgb + 0.055) / 1.055) ** 2.4)


def converted_sh(sh: Array, color_space: str) -> Array:
    """Convert (N, K, 3) SH from the other colour space to `color_space`.

    The base colour is converted exactly. The higher coefficients are scaled by the slope of the
    transfer function over the range of colours that they span.
    """
    convert = srgb_from_linear if color_space == "srgb" else linear_from_srgb
    base = color_of(sh[:, 0])
    converted = np.empty_like(sh)
    converted[:, 0] = dc_of(convert(base))
    if sh.shape[1] > 1:
        # The basis is orthonormal, so this is the colour's standard deviation over all directions.
        spread = np.maximum(np.linalg.norm(sh[:, 1:], axis=1) / np.sqrt(4 * np.pi), 1e-3)
        low, high = np.maximum(base - spread, 0), np.maximum(base, 0) + spread
        slope = (convert(high) - convert(low)) / (high - low)
        converted[:, 1:] = sh[:, 1:] * slope[:, None]
    return converted
