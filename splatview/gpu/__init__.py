"""Adapters, shaders, buffers and timers. Nothing here knows about splats."""

from .adapters import AdapterInfo, adapters, describe, no_gpu_advice, open_device

__all__ = ["AdapterInfo", "adapters", "describe", "no_gpu_advice", "open_device"]
