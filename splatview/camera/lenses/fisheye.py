"""The equidistant fisheye lens, with OpenCV's fisheye distortion."""

import math
from functools import cached_property

import numpy as np

from ...common.arrays import Matrix
from .distortion import Distortion, Values, distort, undistort, undistorted_edges
from .lens import ImageBounds, Lens
from .perspective import MIN_FOV


class Fisheye(Lens):
    """A point lands as far from the centre as its angle from the axis, in radians, and is then distorted."""

    name = "fisheye"
    distortion_counts = (4,)
    max_narrow_fov = 180  # In a wider view, splats are traced along rays and not flattened to ellipses.

    @staticmethod
    def project(x: Values, y: Values, z: Values, parameters: Matrix) -> tuple[Values, Values]:
        angle = np.arctan2(np.hypot(x, y), z)
        azimuth = np.arctan2(y, x)
        return distort(angle * np.cos(azimuth), angle * np.sin(azimuth), parameters)

    @staticmethod
    def ray(u: Values, v: Values, parameters: Matrix) -> tuple[Values, Values, Values, Values]:
        u, v, has_ray = undistort(u, v, parameters)
        angle = np.maximum(np.hypot(u, v), 1e-30)
        scale = np.sin(angle) / angle
        return u * scale, v * scale, np.cos(angle), has_ray & (angle <= math.pi + 1e-9)

    @classmethod
    def focal_lengths(cls, fov: float, width: int, height: int, distance: float) -> tuple[float, float]:
        if not MIN_FOV <= fov <= 360:
            raise ValueError(f"a fisheye's fov must be from {MIN_FOV:g} to 360 degrees; got {fov!r}")
        focal = height / math.radians(fov)
        return focal, focal

    def fields_of_view(self, bounds: ImageBounds) -> tuple[float, float]:
        edges = undistorted_edges(bounds, self.parameters)
        left, right, top, bottom = (min(max(math.degrees(edge), -180.0), 180.0) for edge in edges)
        return right - left, bottom - top

    @cached_property
    def distortion_model(self) -> Distortion:
        return Distortion.of_fisheye(self.distortion)
