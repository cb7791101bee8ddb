"""Scenes, cameras and training runs, in and out of files."""

from .runs import format_of, load, resolve
from .scenes import save

__all__ = ["format_of", "load", "resolve", "save"]
