"""Depths, normals and ids as colours that a person can read, in the palettes that the viewer shows.

Each function takes arrays with any leading axes. It returns uint8 RGB, black where nothing was drawn.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# The colours of the nearest, the middle and the farthest depth.
DEPTH_PALETTE = np.array([(0.99, 0.91, 0.35), (0.80, 0.27, 0.42), (0.10, 0.12, 0.50)])
DEPTH_PERCENTILES = (1, 99)  # A few floaters must not take the whole palette.
GOLDEN_ANGLE = 2.39996  # Steps of this many radians keep neighbouring ids far apart in hue.
HUE_PHASES = np.array([0, 2 * np.pi / 3, 4 * np.pi / 3])


def depth_colors(
    depth: NDArray[Any], near: float | None = None, far: float | None = None
) -> NDArray[np.uint8]:
    """Colour depths from yellow at `near` to blue at `far`, which default to the range of the depths."""
    drawn = np.isfinite(depth) & (depth != 0)
    nearest, farthest = np.percentile(depth[drawn], DEPTH_PERCENTILES) if drawn.any() else (0.0, 0.0)
    if near is not None and far is not None and not near < far:
        raise ValueError(f"near must be less than far; got {near} and {far}")
    if near is None:
        near = nearest if far is None else min(nearest, far)
    if far is None:
        far = max(farthest, near)
    stops = np.linspace(near, far, len(DEPTH_PALETTE))
    colors = np.stack([np.interp(depth, stops, channel) for channel in DEPTH_PALETTE.T], axis=-1)
    return _as_bytes(colors, drawn)


def normal_colors(normals: NDArray[Any]) -> NDArray[np.uint8]:
    """Colour camera-space normals as normal maps are shown: green is up, and blue faces the viewer."""
    return _as_bytes(0.5 + normals * (0.5, -0.5, -0.5), np.linalg.norm(normals, axis=-1) > 0)


def id_colors(ids: NDArray[Any]) -> NDArray[np.uint8]:
    """Give each id a hue of its own. Negative ids stand for nothing."""
    hues = GOLDEN_ANGLE * ids[..., None].astype(np.float64)
    return _as_bytes(0.6 + 0.38 * np.cos(hues + HUE_PHASES), ids >= 0)


def _as_bytes(colors: NDArray[Any], drawn: NDArray[Any]) -> NDArray[np.uint8]:
    shown = np.where(drawn[..., None], colors.clip(0, 1), 0)
    return np.rint(shown * 255).astype(np.uint8)
