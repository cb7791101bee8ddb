"""splatview: a fast, exact Gaussian-splat renderer on wgpu."""

from .camera import Camera
from .errors import DeviceError, FormatError, SplatviewError
from .frame import Frame
from .gpu import AdapterInfo, adapters
from .io import load
from .io.cameras import load_cameras
from .render import Hit, Instance, Renderer, Stats
from .splats import Splats
from .viewer import Viewer, show

__all__ = [
    "AdapterInfo",
    "Camera",
    "DeviceError",
    "FormatError",
    "Frame",
    "Hit",
    "Instance",
    "Renderer",
    "Splats",
    "SplatviewError",
    "Stats",
    "Viewer",
    "adapters",
    "load",
    "load_cameras",
    "show",
]
