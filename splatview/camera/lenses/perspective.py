"""The pinhole lens, with OpenCV's radial and tangential distortion."""

import math

import numpy as np

from ...common.arrays import Matrix
from .distortion import Values, distort, undistort, undistorted_edges
from .lens import ImageBounds, Lens

MIN_FOV = 1e-6  # In degrees.
DISTORTION_MARGIN = 1.5  # A distorted image's frustum is this much wider than its edges alone would make it.


def pinhole_focal_length(fov: float, height: int) -> float:
    """Return the focal length, in pixels, with which a pinhole's image spans `fov` degrees vertically."""
    if not MIN_FOV <= fov < 180:
        raise ValueError(
            f"fov must be at least {MIN_FOV:g} and under 180 degrees; got {fov!r}. "
            "A fisheye or equirectangular projection can be wider"
        )
    return height / 2 / math.tan(math.radians(fov) / 2)


class Perspective(Lens):
    """A point lands at (x / z, y / z), and is then distorted."""

    name = "perspective"
    distortion_counts = (4, 5, 8)
    is_rectilinear = True
    max_narrow_fov = 135

    @staticmethod
    def project(x: Values, y: Values, z: Values, parameters: Matrix) -> tuple[Values, Values]:
        in_front = np.maximum(z, 1e-30)
        return distort(x / in_front, y / in_front, parameters)

    @staticmethod
    def ray(u: Values, v: Values, parameters: Matrix) -> tuple[Values, Values, Values, Values]:
        x, y, has_ray = undistort(u, v, parameters)
        return x, y, 1.0, has_ray

    @classmethod
    def focal_lengths(cls, fov: float, width: int, height: int, distance: float) -> tuple[float, float]:
        focal = pinhole_focal_length(fov, height)
        return focal, focal

    def fields_of_view(self, bounds: ImageBounds) -> tuple[float, float]:
        left, right, top, bottom = map(math.atan, undistorted_edges(bounds, self.parameters))
        return math.degrees(right - left), math.degrees(bottom - top)

    def side_planes(self, bounds: ImageBounds) -> list[tuple[float, float, float, float]]:
        margin = DISTORTION_MARGIN if self.is_distorted else 1.0
        edges = (1, 0, -bounds.left), (-1, 0, bounds.right), (0, 1, -bounds.top), (0, -1, bounds.bottom)
        planes = []
        for x, y, slope in edges:
            length = math.hypot(1, margin * slope)
            planes.append((x / length, y / length, margin * slope / length, 0.0))
        return planes
