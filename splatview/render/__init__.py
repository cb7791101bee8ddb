"""The renderer. frame_stages.py is the place to start reading."""

from .outputs.hit import Hit
from .outputs.stats import Stats
from .renderer import Renderer
from .scene.instances import Instance

__all__ = ["Hit", "Instance", "Renderer", "Stats"]
