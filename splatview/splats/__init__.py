"""Gaussians as plain arrays, and the maths on them."""

from .splats import ARRAYS, KERNELS, SH_C0, SH_COUNTS, Floats, Splats, sigmoid

__all__ = ["ARRAYS", "KERNELS", "SH_C0", "SH_COUNTS", "Floats", "Splats", "sigmoid"]
