"""A gate, two stone lanterns, and fireflies."""

from collections.abc import Iterator

import numpy as np

from .island import on_ground, scattered, stone
from .shapes import UP, Array, Cloud, Paint, Random, boulder, puffs, rgb, tube

GATE = on_ground(np.array([0.68, 0, -0.08]))
GATE_AXIS = np.array([np.cos(0.45), 0, np.sin(0.45)])
LANTERNS = on_ground(np.array([[-0.42, 0, 0.55], [0.8, 0, 0.42]]))
FLAME_HEIGHT = 0.175
RED, BLACK = rgb("#e5391b"), rgb("#3b3540")


def lamps() -> Array:
    """Return the positions of the lanterns' flames."""
    return LANTERNS + FLAME_HEIGHT * UP


def beam(height: float, half_length: float, radius: float, sweep: float, color: Array) -> Cloud:
    """Make a square beam across the gate. Its ends are closed, and rise by `sweep`."""
    along = np.array([-1.01, *np.linspace(-1, 1, 32), 1.01])
    path = GATE + np.outer(half_length * along, GATE_AXIS) + np.outer(height + sweep * abs(along) ** 2.5, UP)
    return tube(path, radius * (abs(along) <= 1), 12, color, corners=4)


def turned(base: Array, profile: list[tuple[float, float]], color: Paint, corners: int = 0) -> Cloud:
    """Make an upright solid, as on a lathe, from pairs of height and radius."""
    heights, radii = np.transpose(profile)
    lengths = np.cumsum([0, *np.hypot(np.diff(heights), np.diff(radii))])
    steps = np.linspace(0, lengths[-1], int(lengths[-1] / 0.012) + 3)
    path = base + np.outer(np.interp(steps, lengths, heights), UP)
    return tube(path, np.interp(steps, lengths, radii), 24 if corners else 10, color, corners)


def gate() -> Iterator[Cloud]:
    """Yield the gate and its stepping stones."""
    for side in -1, 1:
        foot = GATE + side * 0.16 * GATE_AXIS
        yield turned(foot, [(-0.02, 0.025), (0.07, 0.024)], BLACK)
        yield turned(foot, [(0.07, 0.019), (0.48, 0.016)], RED)
    yield turned(GATE, [(0.385, 0.011), (0.48, 0.011)], RED)
    yield beam(0.375, 0.225, 0.012, 0, RED)
    yield beam(0.475, 0.25, 0.013, 0.02, RED)
    yield beam(0.5, 0.285, 0.015, 0.036, BLACK)
    for step in range(-3, 3):
        centre = on_ground(GATE + 0.115 * step * np.cross(GATE_AXIS, UP))
        yield boulder(centre + 0.018 * UP, [0.06, 0.015, 0.045], 6, stone)


def lantern(base: Array) -> Iterator[Cloud]:
    """Yield a stone lantern and its flame."""
    stem = [(0, 0.04), (0.035, 0.036), (0.045, 0.015), (0.12, 0.014), (0.14, 0.04), (0.15, 0.04), (0.151, 0)]
    roof = [(0.199, 0), (0.2, 0.06), (0.21, 0.058), (0.222, 0.03), (0.245, 0.008), (0.26, 0.012), (0.275, 0)]
    yield turned(base, stem, stone, corners=4)
    yield turned(base, roof, stone, corners=4)
    for x in -0.024, 0.024:
        for z in -0.024, 0.024:
            yield puffs(base + np.array([[x, y, z] for y in np.linspace(0.15, 0.2, 9)]), 0.003, BLACK)
    flame = np.tile(base + FLAME_HEIGHT * UP, (3, 1))
    colors = np.array([rgb("#fff6cf"), rgb("#ffc24d"), rgb("#ff9d2e")])
    yield puffs(flame, np.array([0.013, 0.02, 0.06]), colors, np.array([1, 0.9, 0.2]), glow=1)


def parts(random: Random) -> Iterator[Cloud]:
    yield from gate()
    for base in LANTERNS:
        yield from lantern(base)
    fireflies = scattered(random, 36)
    fireflies[:, 1] += random.uniform(0.08, 0.4, len(fireflies))
    yield puffs(fireflies, 0.0035, rgb("#fffbd0"), glow=1)
    yield puffs(fireflies, 0.012, rgb("#ffe36b"), 0.22, glow=1)
