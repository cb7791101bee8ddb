"""Unlit splats, and the shapes that they are laid on."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import ImageColor

Array = NDArray[Any]
Random = np.random.Generator
Paint = Array | Callable[[Array], Array]  # a colour, or the colours at given positions

UP = np.array([0.0, 1.0, 0.0])
OVERLAP = 0.62  # a splat's deviation over its distance to the next, at which a surface shows no holes


class Cloud(NamedTuple):
    """Splats before they are lit."""

    position: Array  # (N, 3)
    spread: Array  # (N, 3, 3); covariance is spread @ spread.T
    normal: Array  # (N, 3); shorter than 1 where light comes through from behind
    color: Array  # (N, 3), linear
    opacity: Array  # (N,)
    glow: Array  # (N,); at 1 the colour is shown as it is, unlit

    def where(self, keep: Array) -> "Cloud":
        return Cloud(*(array[keep] for array in self))


def joined(clouds: Iterable[Cloud]) -> Cloud:
    return Cloud(*map(np.concatenate, zip(*clouds, strict=True)))


def rgb(text: str) -> Array:
    """Return a CSS colour in linear light."""
    return (np.array(ImageColor.getrgb(text)) / 255) ** 2.2


def mix(low: Array, high: Array, share: Array) -> Array:
    """Blend from `low` to `high` by a share, which is clipped to 0..1."""
    return low + (high - low) * np.clip(share, 0, 1)[..., None]


def unit(vectors: Array) -> Array:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-12)


def points(x: ArrayLike, y: ArrayLike, z: ArrayLike) -> Array:
    """Stack coordinates that broadcast together into points (..., 3)."""
    return np.stack(np.broadcast_arrays(x, y, z), axis=-1)


def noise(position: Array, frequency: ArrayLike) -> Array:
    """Return a smooth field of about -1..1. It is a sum of waves that are the same on every call."""
    waves = np.random.default_rng(1).normal(size=(4, 12))
    return np.sin((position * frequency) @ waves[:3] + 9 * waves[3]).sum(axis=-1) / 4


def splats(
    position: Array, axes: list[Array], normal: Array, paint: Paint, opacity: Any = 1.0, glow: Any = 0.0
) -> Cloud:
    """Make splats that spread along three vectors each. A value that is given once holds for all."""
    color = paint(position) if callable(paint) else paint
    *axes, normal, color, _ = np.broadcast_arrays(*axes, normal, color, position)
    ones = np.ones(len(position))
    return Cloud(position, np.stack(axes, axis=-1), normal, color, ones * opacity, ones * glow)


def puffs(position: Array, size: Any, paint: Paint, opacity: Any = 1.0, glow: Any = 0.0) -> Cloud:
    """Make round splats."""
    axes = [np.multiply.outer(size, axis) for axis in np.eye(3)]
    return splats(position, axes, 0.3 * UP, paint, opacity, glow)


def flakes(random: Random, position: Array, facing: Array, size: float, paint: Paint) -> Cloud:
    """Make petals or leaves: small ovals that let some light through."""
    normal = unit(facing)
    along = unit(np.cross(normal, random.normal(size=position.shape)))
    sizes = size * random.uniform(0.7, 1.3, (len(position), 1))
    axes = [along * sizes, np.cross(normal, along) * sizes * 0.7, normal * sizes * 0.15]
    return splats(position, axes, 0.45 * normal, paint)


def surface(grid: Array, paint: Paint, opacity: float = 1.0, glow: float = 0.0) -> Cloud:
    """Put a flat splat in each cell of a (rows, columns, 3) grid. Its normal is rows cross columns."""
    a, b, c, d = (grid[i : len(grid) - 1 + i, j : grid.shape[1] - 1 + j] for i in (0, 1) for j in (0, 1))
    down, across = ((c + d - a - b) / 2).reshape(-1, 3), ((b + d - a - c) / 2).reshape(-1, 3)
    normal = unit(np.cross(down, across))
    axes = [OVERLAP * down, OVERLAP * across, normal * 0.0008]
    return splats(((a + b + c + d) / 4).reshape(-1, 3), axes, normal, paint, opacity, glow)


def tube(path: Array, radii: ArrayLike, sides: int, paint: Paint, corners: int = 0) -> Cloud:
    """Make a skin around a path. With `corners`, its section is that regular polygon, and not a circle."""
    tangent = unit(np.gradient(path, axis=0))
    side = unit(np.cross(tangent, np.eye(3)[np.abs(tangent).max(axis=0).argmin()]))
    angle = np.linspace(0, 2 * np.pi, sides + 1)[:, None]
    ring = np.sin(angle) * side[:, None] + np.cos(angle) * np.cross(tangent, side)[:, None]
    if corners:
        ring /= np.cos((angle + np.pi / corners) % (2 * np.pi / corners) - np.pi / corners)
    return surface(path[:, None] + np.reshape(radii, (-1, 1, 1)) * ring, paint)


def boulder(centre: ArrayLike, radii: ArrayLike, rows: int, paint: Paint) -> Cloud:
    """Make a lumpy ellipsoid with this many rows of splats."""
    polar, angle = np.meshgrid(
        np.linspace(0, np.pi, rows), np.linspace(0, 2 * np.pi, 2 * rows), indexing="ij"
    )
    ball = points(np.sin(polar) * np.sin(angle), np.cos(polar), np.sin(polar) * np.cos(angle))
    lumps = 1 + 0.22 * noise(ball + np.multiply(centre, 20), 1.7)
    return surface(np.add(centre, ball * lumps[..., None] * radii), paint)
