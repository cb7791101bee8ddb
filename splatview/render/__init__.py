"""The renderer. frame_stages.py is the place to start reading."""

from .picking import Hit
from .renderer import Renderer
from .scene.instances import Instance
from .stats import Stats

__all__ = ["Hit", "Instance", "Renderer", "Stats"]
