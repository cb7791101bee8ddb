"""Cleaning a capture: finding floaters, and grading colours.

Each function takes a `Splats` and leaves it unchanged. Attributes, comments and settings carry over.
"""

from .colors import adjust_colors
from .floater_search import floaters

__all__ = ["adjust_colors", "floaters"]
