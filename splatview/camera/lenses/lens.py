"""What every lens provides.

A lens maps between camera space and the *image plane*, whose coordinates (u, v) are pixels before the
intrinsics are applied: a pixel is at (fx * u + cx, fy * v + cy).

A lens's `project` and `ray` are plain functions of components, which use only arithmetic and NumPy's ufuncs.
So the same code runs on arrays under NumPy, and on single numbers when Numba compiles it.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...common.arrays import Matrix
from .distortion import Distortion, Values

MAX_PLANE_DISTANCE = 1e30  # An infinite far plane is put here, so that float32 sums with it stay finite.
MAX_SHADER_FOLD = 3e28  # The same for a distortion that never folds back on itself.


class ImageBounds(NamedTuple):
    """The edges of an image on the image plane. `left` and `top` are usually negative."""

    left: float
    right: float
    top: float
    bottom: float

    @classmethod
    def of(cls, fx: float, fy: float, cx: float, cy: float, width: int, height: int) -> ImageBounds:
        """Return the bounds of an image from its intrinsics and its size, all in pixels."""
        return cls(-cx / fx, (width - cx) / fx, -cy / fy, (height - cy) / fy)


@dataclass(frozen=True)
class Lens(ABC):
    """A camera's projection, without its pose, intrinsics or size. `camera.lens` gives it.

    A lens is immutable and hashable. Cameras with equal lenses can be drawn by the same shaders.

    Attributes:
        distortion: OpenCV's coefficients, as `Camera.distortion` has them.
        elevations: A lidar's elevation for each row, in radians. It is empty for other lenses.
        is_wide: Whether the view is wider than any trainer draws. Splats are then traced along each pixel's
            ray, because flattening them to ellipses would be visibly wrong.
    """

    distortion: tuple[float, ...] = ()
    elevations: tuple[float, ...] = ()
    is_wide: bool = False

    name: ClassVar[str]
    """The value of `Camera.projection`, and the name of the lens's file in `shaders/lenses/`."""
    distortion_counts: ClassVar[tuple[int, ...]] = ()
    """How many distortion coefficients the lens may have."""
    has_parallel_rays: ClassVar[bool] = False
    """Whether the rays are parallel, so that a thing's size in the image does not depend on its distance."""
    is_rectilinear: ClassVar[bool] = False
    """Whether straight lines stay straight, distortion aside."""
    is_panoramic: ClassVar[bool] = False
    """Whether u is an angle about the up axis, so that u and u + 2π are the same ray."""
    max_narrow_fov: ClassVar[float] = math.inf
    """The field of view, in degrees along either side of the image, above which the lens is wide."""

    @staticmethod
    @abstractmethod
    def project(x: Values, y: Values, z: Values, parameters: Matrix) -> tuple[Values, Values]:
        """Return the (u, v) at which a camera-space point lands. `parameters` is `lens.parameters`."""

    @staticmethod
    @abstractmethod
    def ray(u: Values, v: Values, parameters: Matrix) -> tuple[Values, Values, Values, Values]:
        """Return the direction (x, y, z) of the ray that lands at (u, v), and whether any ray does.

        The direction may have any length. The ray starts at the origin, or at (u, v, 0) if rays are parallel.
        """

    @classmethod
    @abstractmethod
    def focal_lengths(cls, fov: float, width: int, height: int, distance: float) -> tuple[float, float]:
        """Return the fx and fy with which an image spans `fov` degrees vertically, at this distance.

        Raises:
            ValueError: No lens of this kind has that field of view.
        """

    @abstractmethod
    def fields_of_view(self, bounds: ImageBounds) -> tuple[float, float]:
        """Return the horizontal and vertical angles, in degrees, that an image with these bounds spans."""

    @classmethod
    def check(cls, bounds: ImageBounds, size: tuple[int, int], elevations: tuple[float, ...]) -> None:
        """Raise a `ValueError` if no lens of this kind has such an image, of this width and height."""
        if elevations:
            raise ValueError(f"only a lidar has elevations; this camera's projection is {cls.name!r}")

    def for_image(self, bounds: ImageBounds) -> Lens:
        """Return this lens with `is_wide` set for an image with these bounds."""
        # The allowance keeps a lens of exactly the limit narrow, however its focal length was rounded.
        is_wide = self.is_panoramic or max(self.fields_of_view(bounds)) > self.max_narrow_fov + 1e-3
        return replace(self, is_wide=is_wide)

    @property
    def is_distorted(self) -> bool:
        """Whether any distortion coefficient differs from zero."""
        return any(self.distortion)

    @property
    def has_projection_matrix(self) -> bool:
        """Whether a host engine's 4x4 projection matrix can express the lens."""
        return self.is_rectilinear and not self.is_distorted

    @property
    def depth_is_range(self) -> bool:
        """Whether depth, near and far are distances from the eye. Otherwise they are camera-space z."""
        return self.is_wide and not self.is_rectilinear

    @cached_property
    def distortion_model(self) -> Distortion:
        """The distortion coefficients, in the one form that serves every lens."""
        return Distortion.of_pinhole(self.distortion)

    @cached_property
    def parameters(self) -> Matrix:
        """The numbers that `project` and `ray` take as their last argument."""
        return self.distortion_model.as_array()

    @property
    def shader(self) -> str:
        """The lens's WGSL module, as `#import` names it."""
        return f"lenses/{self.name}"

    @cached_property
    def shader_constants(self) -> tuple[tuple[str, Any], ...]:
        """The names and values of the compile-time constants that shaders may use."""
        return (
            ("DISTORTED", self.is_distorted),
            ("PARALLEL_RAYS", self.has_parallel_rays),
            ("WIDE_LENS", self.is_wide),
            ("DEPTH_IS_RANGE", self.depth_is_range),
            ("PANORAMIC", self.is_panoramic),
        )

    @cached_property
    def shader_uniforms(self) -> dict[str, Any]:
        """The values of the lens's fields in the frame's uniform."""
        model = self.distortion_model
        return {
            "lens_fold": min(model.fold, MAX_SHADER_FOLD),
            "lens_numerator": model.numerator,
            "lens_denominator": model.denominator,
            "lens_tangential": model.tangential,
        }

    @cached_property
    def shader_table(self) -> NDArray[np.float32] | None:
        """The contents of the uniform buffer `lens_table`, if the lens's WGSL file declares it."""
        return None

    @classmethod
    def sample_intrinsics(cls, width: int, height: int, is_wide: bool) -> tuple[Matrix, tuple[float, ...]]:
        """Return the K and the elevations of a typical camera, on which a GPU's driver can be tried."""
        fx, fy = cls.focal_lengths(min(cls.max_narrow_fov, 180) + 5 if is_wide else 50, width, height, 4)
        return np.array([[fx, 0, width / 2], [0, fy, height / 2], [0, 0, 1]]), ()

    def depth(self, x: Values, y: Values, z: Values) -> Values:
        """Return the depth of a camera-space point: its distance from the eye, or its z."""
        if self.depth_is_range:
            return np.sqrt(x * x + y * y + z * z)
        return z

    def frustum(self, bounds: ImageBounds, near: float, far: float) -> Matrix:
        """Return camera-space planes (P, 4) that enclose all that an image with these bounds can show.

        A point p is inside where `plane[:3] @ p + plane[3] >= 0` for every plane. Normals have unit length.
        """
        far = min(far, MAX_PLANE_DISTANCE)
        if self.depth_is_range:
            normals = np.vstack([np.eye(3), -np.eye(3)])
            return np.column_stack([normals, np.full(6, far)])
        ends = [(0.0, 0.0, 1.0, -max(near, -MAX_PLANE_DISTANCE)), (0.0, 0.0, -1.0, far)]
        return np.array(ends + self.side_planes(bounds))

    def side_planes(self, bounds: ImageBounds) -> list[tuple[float, float, float, float]]:
        """Return the planes of `frustum` through the image's edges. A lens with curved edges has none."""
        return []
