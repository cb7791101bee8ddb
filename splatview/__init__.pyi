# The public names. __init__.py imports each when it is first used.

from . import camera, edit, errors, frame, gpu, io, render, sort, splats, viewer
from .camera import Camera
from .errors import DeviceError, FormatError, SplatviewError
from .frame import Frame
from .gpu import AdapterInfo, adapters
from .io import load, load_levels
from .io.cameras import load_cameras, save_cameras
from .io.runs import Run, load_run
from .levels import Levels
from .render import Contribution, Hit, Instance, Renderer, Stats
from .splats import Motion, Splats
from .viewer import Viewer, show

__all__ = [
    "AdapterInfo",
    "Camera",
    "Contribution",
    "DeviceError",
    "FormatError",
    "Frame",
    "Hit",
    "Instance",
    "Levels",
    "Motion",
    "Renderer",
    "Run",
    "Splats",
    "SplatviewError",
    "Stats",
    "Viewer",
    "adapters",
    "camera",
    "edit",
    "errors",
    "frame",
    "gpu",
    "io",
    "load",
    "load_cameras",
    "load_levels",
    "load_run",
    "render",
    "save_cameras",
    "show",
    "sort",
    "splats",
    "viewer",
]
