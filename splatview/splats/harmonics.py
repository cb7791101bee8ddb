"""Spherical harmonics (SH), which give a splat its colour from each direction."""

from typing import Any

from numpy.typing import NDArray

SH_C0 = 0.28209479177387814
SH_COUNTS = (1, 4, 9, 16, 25)


def dc_of(colors: NDArray[Any]) -> NDArray[Any]:
    """The constant SH coefficient that gives these colours."""
    return (colors - 0.5) / SH_C0
