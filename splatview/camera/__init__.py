"""Cameras, and how they relate to a scene."""

from ..common.arrays import Matrix, affine_matrix, finite_array
from .camera import Camera
from .host_matrices import FLIP_YZ
from .lenses import Lens
from .viewpoints.subject import bulk_sphere

__all__ = [
    "FLIP_YZ",
    "Camera",
    "Lens",
    "Matrix",
    "affine_matrix",
    "bulk_sphere",
    "finite_array",
]
