"""Gaussians as plain arrays, and the maths on them."""

from .harmonics import SH_C0, SH_COUNTS
from .params import Floats, sigmoid
from .splats import ARRAYS, KERNELS, Splats

__all__ = ["ARRAYS", "KERNELS", "SH_C0", "SH_COUNTS", "Floats", "Splats", "sigmoid"]
