"""Finding the nodes of a pygfx scene through which things behind them can be seen."""

import weakref

import numpy as np
import pygfx as gfx

MAX_OPAQUE_QUEUE = 2500  # pygfx draws backgrounds and solid materials in the render queues up to this one.

# For each texture or buffer of colours: the revision that was looked at, and whether it had any alpha.
_alpha_checks: weakref.WeakKeyDictionary[gfx.Resource, tuple[int, bool]] = weakref.WeakKeyDictionary()


def is_transparent(node: gfx.WorldObject) -> bool:
    """Return whether pygfx's depth buffer is the wrong guide to what this node hides."""
    material = node.material
    if material is None or material.render_queue <= MAX_OPAQUE_QUEUE:
        return False
    if material.alpha_method not in ("blended", "weighted"):
        return False
    if not material.depth_write:
        return True
    # The default alpha mode blends and writes depth, for opaque and transparent colours alike.
    texture_map = getattr(material, "map", None)
    return (
        material.opacity < 1
        or getattr(getattr(material, "color", None), "a", 1) < 1
        or getattr(material, "aa", False)  # Smoothed edges are partly transparent.
        or _has_alpha(getattr(texture_map, "texture", None))
        or _has_alpha(getattr(node.geometry, "colors", None))
        or _has_alpha(getattr(node.geometry, "grid", None))
    )


def _has_alpha(colours: gfx.Resource | None) -> bool:
    """Return whether a texture or buffer of colours has an alpha channel that is anywhere under 1."""
    if colours is None or colours.data is None or not colours.format.startswith(("2x", "4x")):
        return False
    revision, has_alpha = _alpha_checks.get(colours, (None, False))
    if revision != colours.rev:
        alpha = np.asarray(colours.data)[..., -1]
        opaque = np.iinfo(alpha.dtype).max if alpha.dtype.kind in "iu" else 1
        has_alpha = bool((alpha < opaque).any())
        _alpha_checks[colours] = colours.rev, has_alpha
    return has_alpha
