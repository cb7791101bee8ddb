"""The check that every editing function starts with."""

from ..levels import Levels
from ..splats import Splats


def check_splats(splats: object) -> None:
    """Refuse anything but a Splats, and say how to get one."""
    if not isinstance(splats, Splats):
        source = "levels.level(0)" if isinstance(splats, Levels) else "splatview.load"
        raise TypeError(f"expected Splats, as from {source}; got {type(splats).__name__}")
