"""The lens whose rays are parallel."""

import numpy as np

from ...common.arrays import Matrix
from .distortion import Values
from .lens import ImageBounds, Lens
from .perspective import pinhole_focal_length


class Orthographic(Lens):
    """A point lands at its (x, y), so fx and fy are pixels for each unit of the world."""

    name = "orthographic"
    has_parallel_rays = True
    is_rectilinear = True

    @staticmethod
    def project(x: Values, y: Values, z: Values, parameters: Matrix) -> tuple[Values, Values]:
        return x, y

    @staticmethod
    def ray(u: Values, v: Values, parameters: Matrix) -> tuple[Values, Values, Values, Values]:
        return 0.0, 0.0, 1.0, np.isfinite(u + v)

    @classmethod
    def focal_lengths(cls, fov: float, width: int, height: int, distance: float) -> tuple[float, float]:
        """Frame at the target what a pinhole with this field of view would."""
        focal = pinhole_focal_length(fov, height) / distance
        return focal, focal

    def fields_of_view(self, bounds: ImageBounds) -> tuple[float, float]:
        return 0.0, 0.0

    def side_planes(self, bounds: ImageBounds) -> list[tuple[float, float, float, float]]:
        left, right, top, bottom = bounds
        return [(1, 0, 0, -left), (-1, 0, 0, right), (0, 1, 0, -top), (0, -1, 0, bottom)]
