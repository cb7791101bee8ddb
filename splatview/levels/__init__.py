"""Levels of detail: a scene as leaves, each at several levels, and the choice among them for a view."""

from .levels import Chunk, Levels, Scene, outline

__all__ = ["Chunk", "Levels", "Scene", "outline"]
