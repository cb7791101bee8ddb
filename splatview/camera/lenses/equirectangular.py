"""The lens of 360° panoramas."""

import math

import numpy as np

from ...common.arrays import Matrix
from .distortion import Values
from .lens import ImageBounds, Lens


def refuse_more_than_a_turn(name: str, bounds: ImageBounds, width: int) -> None:
    """Raise a `ValueError` if a panoramic image would show the same direction in two columns."""
    span = bounds.right - bounds.left
    if span - math.tau > span / width:  # One pixel more may come from rounding the focal length.
        raise ValueError(
            f"the {name} image spans {math.degrees(span):.4g} degrees horizontally, and 360 is the most; "
            "K's fx must be at least width / 2π"
        )


class Equirectangular(Lens):
    """A point lands at its longitude and latitude, in radians: (atan2(x, z), asin(y / r))."""

    name = "equirectangular"
    is_panoramic = True

    @staticmethod
    def project(x: Values, y: Values, z: Values, parameters: Matrix) -> tuple[Values, Values]:
        return np.arctan2(x, z), np.arctan2(y, np.hypot(x, z))

    @staticmethod
    def ray(u: Values, v: Values, parameters: Matrix) -> tuple[Values, Values, Values, Values]:
        level = np.cos(v)
        return level * np.sin(u), np.sin(v), level * np.cos(u), np.abs(v) <= math.pi / 2 + 1e-9

    @classmethod
    def focal_lengths(cls, fov: float, width: int, height: int, distance: float) -> tuple[float, float]:
        """Span the whole sphere, whatever the field of view."""
        return width / math.tau, height / math.pi

    def fields_of_view(self, bounds: ImageBounds) -> tuple[float, float]:
        return math.degrees(bounds.right - bounds.left), math.degrees(bounds.bottom - bounds.top)

    @classmethod
    def check(cls, bounds: ImageBounds, size: tuple[int, int], elevations: tuple[float, ...]) -> None:
        super().check(bounds, size, elevations)
        width, height = size
        refuse_more_than_a_turn(cls.name, bounds, width)
        latitude = max(-bounds.top, bounds.bottom)
        if latitude - math.pi / 2 > (bounds.bottom - bounds.top) / height:
            raise ValueError(
                f"the equirectangular image reaches a latitude of {math.degrees(latitude):.4g} degrees, "
                "beyond the pole; for the whole sphere, K's fy is height / π and its cy is height / 2"
            )
