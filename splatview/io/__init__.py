"""Scenes, cameras and training runs, in and out of files."""

from .scenes import format_of, load, resolve, save

__all__ = ["format_of", "load", "resolve", "save"]
