"""Scenes, cameras and training runs, in and out of files."""

from .runs import format_of, load, resolve
from .scenes import has_levels, load_levels, save, save_levels

__all__ = ["format_of", "has_levels", "load", "load_levels", "resolve", "save", "save_levels"]
