"""Gaussians as plain arrays, and the maths on them."""

from .arrays import ARRAYS, Floats
from .harmonics import SH_C0, SH_COUNTS
from .params import sigmoid
from .splats import KERNELS, Splats

__all__ = ["ARRAYS", "KERNELS", "SH_C0", "SH_COUNTS", "Floats", "Splats", "sigmoid"]
