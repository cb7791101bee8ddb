"""What the served page and the notebook's widget share."""

import math
from importlib import resources
from typing import Any

LONGEST_SIDE, MOST_PIXELS = 8192, 4096 * 4096  # a 5K display has 14.7 million
LEAST_RATIO, MOST_RATIO = 0.01, 8


def read_text(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text("utf-8")


def resize_event(width: object, height: object, ratio: object = 1) -> dict[str, Any]:
    """For a size in physical pixels. One beyond the limits is drawn coarser, and the browser enlarges it."""
    across, down, density = (
        min(value, 1e9) if isinstance(value, int | float) and value > 0 else 1
        for value in (width, height, ratio)
    )
    shrink = min(1, LONGEST_SIDE / max(across, down), math.sqrt(MOST_PIXELS / max(across * down, 1)))
    across, down = max(1, int(across * shrink)), max(1, int(down * shrink))
    density = min(max(density * shrink, LEAST_RATIO), MOST_RATIO)
    sizes = {"pwidth": across, "pheight": down, "width": across / density, "height": down / density}
    return {"type": "resize", "ratio": density, **sizes}


def clamped(event: dict[str, Any]) -> dict[str, Any]:
    """A browser's resize event, within the limits."""
    return resize_event(event.get("pwidth"), event.get("pheight"), event.get("ratio"))
