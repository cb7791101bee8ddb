"""Splats in a pygfx scene: put `SplatObject`s in the scene graph, and a `SplatPass` in the renderer."""

from .splat_object import SplatObject
from .splat_pass import SplatPass, request_features

__all__ = ["SplatObject", "SplatPass", "request_features"]
