"""Cameras, and how they relate to a scene."""

from ..common.arrays import Matrix, affine_matrix, finite_array
from .camera import FLIP_YZ, PROJECTIONS, Camera
from .subject import bulk_sphere

__all__ = ["FLIP_YZ", "PROJECTIONS", "Camera", "Matrix", "affine_matrix", "bulk_sphere", "finite_array"]
