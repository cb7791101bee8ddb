"""Gaussians as plain arrays, and the maths on them."""

from .arrays import ARRAYS, Floats
from .color_spaces import COLOR_SPACES
from .harmonics import SH_C0, SH_COUNTS
from .motion import Motion
from .params import sigmoid
from .splats import KERNELS, SCENE_FIELDS, Splats
from .up import upright_transforms

__all__ = [
    "ARRAYS",
    "COLOR_SPACES",
    "KERNELS",
    "SCENE_FIELDS",
    "SH_C0",
    "SH_COUNTS",
    "Floats",
    "Motion",
    "Splats",
    "sigmoid",
    "upright_transforms",
]
