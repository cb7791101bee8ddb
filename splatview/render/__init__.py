"""The renderer. `frames/pipeline.py` lists the stages of a frame, and is the place to start reading."""

from .instances import Instance
from .method_choice import METHODS
from .renderer import Renderer
from .results import Contribution, Hit, Stats

__all__ = ["METHODS", "Contribution", "Hit", "Instance", "Renderer", "Stats"]
