"""Light baked into the colours: a low sun, the sky, and lamps, with shadows from a grid of density."""

import numpy as np

from .shapes import Array, Cloud, mix, points, rgb, unit

CELL = 0.022
SUN, SUN_COLOR = unit(np.array([-0.72, 0.6, 0.4])), 1.75 * rgb("#ffe9cc")
SKY_COLOR, HORIZON_COLOR = 0.8 * rgb("#c3cfff"), 0.8 * rgb("#d6b8d8")
LAMP_COLOR = 0.035 * rgb("#ffb055")
SKY_RAYS = 28


class Shadows:
    """A grid of the scene's optical density, through which shadow rays are marched."""

    def __init__(self, cloud: Cloud) -> None:
        self._low = cloud.position.min(axis=0) - 2 * CELL
        cells = self._cells(cloud.position)
        deviations = np.linalg.svd(cloud.spread, compute_uv=False)
        area = np.pi * deviations[:, 0] * deviations[:, 1] * cloud.opacity * (1 - cloud.glow)
        self._density = np.zeros(cells.max(axis=0) + 3)
        np.add.at(self._density, tuple(cells.T), area / CELL**2)
        # Start clear of the splat's own surface.
        self._starts = cloud.position + 1.3 * CELL * cloud.normal

    def _cells(self, position: Array) -> Array:
        return ((position - self._low) / CELL).astype(int)

    def transmittance(self, direction: Array, steps: int) -> Array:
        """Return each splat's transmittance along a direction, over this many cells."""
        depth, last = np.zeros(len(self._starts)), np.array(self._density.shape) - 1
        for step in range(2, steps):
            cells = self._cells(self._starts + step * CELL * direction).clip(0, last)
            depth += self._density[tuple(cells.T)]
        return np.exp(-depth)


def facing(cloud: Cloud, direction: Array) -> Array:
    """Return how much of the light from a direction each splat takes, with what shines through it."""
    translucency = 1 - np.linalg.norm(cloud.normal, axis=1)
    return np.maximum(0, np.sum(cloud.normal * direction, axis=1)) + 0.55 * translucency


def bake(cloud: Cloud, lamps: Array) -> Array:
    """Return each splat's lit colour for display, from 0 to 1. `lamps` holds their positions."""
    shadows = Shadows(cloud)
    sunlit = np.mean(
        [shadows.transmittance(unit(SUN + 0.06 * offset), 80) for offset in np.eye(3) - 1 / 3], axis=0
    )
    light = np.outer(facing(cloud, SUN) * sunlit**0.7, SUN_COLOR)
    for index in range(SKY_RAYS):
        height, angle = 1 - (2 * index + 1) / SKY_RAYS, index * np.pi * (3 - 5**0.5)
        ray = points(np.sin(angle), 0, np.cos(angle)) * np.sqrt(1 - height**2) + [0, height, 0]
        seen = facing(cloud, ray) * (0.12 + 0.88 * shadows.transmittance(ray, 18))
        light += np.outer(seen * 3 / SKY_RAYS, mix(HORIZON_COLOR, SKY_COLOR, np.array(height + 0.5)))
    for lamp in lamps:
        offset = lamp - cloud.position
        light += np.outer(facing(cloud, unit(offset)) / (np.sum(offset**2, axis=1) + 0.012), LAMP_COLOR)
    lit = np.tanh(1.15 * cloud.color * light)  # highlights roll off instead of clipping
    return mix(lit, cloud.color, cloud.glow) ** (1 / 2.2)
