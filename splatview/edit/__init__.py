"""Cleaning a capture: finding floaters, merging splats down to a count, and grading colours.

Each function takes a `Splats` and leaves it unchanged. Attributes, comments and settings carry over.
"""

from .colors import adjust_colors
from .decimation import decimate
from .floater_search import floaters

__all__ = ["adjust_colors", "decimate", "floaters"]
