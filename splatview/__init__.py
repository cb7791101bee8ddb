"""splatview: a fast, exact Gaussian-splat renderer on wgpu."""

from .camera import Camera
from .errors import DeviceError, FormatError, SplatviewError
from .io import load
from .io.cameras import load_cameras
from .splats import Splats

__all__ = ["Camera", "DeviceError", "FormatError", "Splats", "SplatviewError", "load", "load_cameras"]
