"""The renderer, and one module for each stage of a frame."""

from .instances import Instance
from .pick import Hit
from .renderer import Renderer
from .stats import Stats

__all__ = ["Hit", "Instance", "Renderer", "Stats"]
