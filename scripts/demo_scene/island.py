"""The island: rock, meadow, pond and waterfall."""

from collections.abc import Iterator

import numpy as np

from .shapes import (
    UP,
    Array,
    Cloud,
    Random,
    boulder,
    flakes,
    mix,
    noise,
    points,
    puffs,
    rgb,
    splats,
    surface,
    unit,
)

POND = np.array([0.2, 0.0, 0.42])
FALL_ANGLE = 0.42  # where the stream leaves the rim, from +Z towards +X
OUTFLOW = np.array([np.sin(FALL_ANGLE), 0, np.cos(FALL_ANGLE)])
WATER_LEVEL = -0.012
DEPTH = 1.1


def rim(angle: Array) -> Array:
    """Return the points of the island's edge at these angles, from +Z towards +X."""
    circle = points(np.sin(angle), 0, np.cos(angle))
    return circle * [1.12, 1, 0.95] * (1 + 0.1 * noise(circle, 1.8) + 0.03 * noise(circle, 6))[..., None]


def to_shore(position: Array) -> Array:
    """Return the distance to the pond and its stream. It is negative on the water."""
    offset = (position - POND) * [1, 0, 1]
    pond = np.linalg.norm(offset * [0.7, 0, 1], axis=-1) - 0.24
    course = POND + np.multiply.outer(np.maximum(offset @ OUTFLOW, 0), OUTFLOW)
    stream = np.linalg.norm((position - course) * [1, 0, 1], axis=-1) - 0.085
    return np.minimum(pond, stream) + 0.025 * noise(position * [1, 0, 1], 7)


def on_ground(position: Array) -> Array:
    """Move points up or down onto the ground."""
    flat = np.multiply(position, [1, 0, 1])
    hill = 0.17 * np.exp(-np.sum((flat - [-0.35, 0, -0.2]) ** 2, axis=-1) / 0.25)
    land = 0.025 + hill + 0.018 * noise(flat, 4)
    return mix(flat - 0.03 * UP, flat + np.multiply.outer(land, UP), to_shore(flat) / 0.12 + 0.3)


def scattered(random: Random, count: int) -> Array:
    """Return random points on the dry ground, fewer than `count`."""
    flat = rim(random.uniform(0, 2 * np.pi, count)) * np.sqrt(random.random((count, 1)))
    return on_ground(flat[to_shore(flat) > 0.015])


def stone(position: Array) -> Array:
    """Return the colour of stone at these points."""
    return mix(rgb("#77747c"), rgb("#b9b2a8"), 0.5 + 0.3 * noise(position, 25) + 0.3 * noise(position, 110))


def green(position: Array) -> Array:
    """Return the colour of grass and leaves at these points."""
    return mix(rgb("#2f7040"), rgb("#8fb04c"), 0.5 + 0.4 * noise(position, 4) + 0.2 * noise(position, 17))


def strata(position: Array) -> Array:
    """Return the colour of the banded rock, and of the soil at its top."""
    bands = noise(position, [1.5, 26, 1.5])
    rock = mix(rgb("#5f5260"), rgb("#c9a685"), 0.45 + 0.5 * bands + 0.2 * noise(position, 50))
    return mix(rock, rgb("#4d3626"), 1.6 + position[..., 1] / 0.06 + 0.4 * noise(position, 14))


def cliff(angle: Array, drop: Array) -> Array:
    """Return points of the underside, which runs from the rim at a drop of 0 to the tip at 1."""
    edge = on_ground(rim(angle))
    cone = edge * ((1 - drop**1.5) * (1 - 0.1 * np.sin(np.pi * drop)))[..., None]
    cone[..., 1] -= DEPTH * drop
    crags = sum(
        height * (0.45 - abs(noise(cone, [frequency, 0.3 * frequency, frequency])))
        for frequency, height in ((3.5, 0.2), (9, 0.11), (22, 0.04))
    )
    ledges = 0.028 * np.tanh(4 * noise(cone, [2, 16, 2]))
    relief = (crags + ledges) * np.minimum(1, 9 * drop) * np.minimum(1, 6 * (1 - drop))
    return cone + unit(edge * [1, 0, 1] - 0.7 * UP) * relief[..., None]


def grass(random: Random, roots: Array) -> Cloud:
    """Grow a blade of grass from each root."""
    lean = 0.35 * random.normal(size=roots.shape) + 0.5 * roots.clip(-1, 1) ** 3 * [1, 0, 1]
    blade = unit(UP + lean) * (0.012 + 0.005 * noise(roots, 6))[:, None]
    across = unit(np.cross(blade, random.normal(size=roots.shape)))
    axes = [blade, 0.0034 * across, 0.002 * unit(np.cross(blade, across))]
    shade = random.uniform(0.7, 1.35, (len(roots), 1))
    return splats(roots + 1.2 * blade, axes, 0.8 * unit(UP + lean), green(roots) * shade)


def rock(random: Random) -> Iterator[Cloud]:
    """Yield the island's underside, and two islets."""
    # In bands, so that the splats keep their size as the cone narrows.
    for top, bottom, rows, columns in (0, 0.35, 24, 260), (0.35, 0.7, 25, 190), (0.7, 1, 20, 90):
        drop, angle = np.meshgrid(
            np.linspace(top, bottom, rows), np.linspace(0, 2 * np.pi, columns), indexing="ij"
        )
        yield surface(cliff(angle, drop), strata)
    for centre, size in ((-1.45, -0.5, 0.1), 0.17), ((1.42, 0.22, -0.2), 0.13):
        drop, angle = np.meshgrid(np.linspace(0, 1, 13), np.linspace(0, 2 * np.pi, 30), indexing="ij")
        grid = cliff(angle, drop) * size * [1, 1.3, 1]
        top = np.multiply.outer(np.linspace(0, 1, 6), grid[0])
        yield surface(grid + centre, strata)
        yield surface(top + centre, lambda position: 0.6 * green(position))
        yield grass(random, centre + size * scattered(random, int(1400 * size)))


def meadow(random: Random) -> Iterator[Cloud]:
    """Yield the ground, its grass and flowers, and the vines that hang from its rim."""
    for inner, outer, rows, columns in (0, 0.45, 12, 56), (0.45, 1, 17, 130):
        grid = np.multiply.outer(np.linspace(inner, outer, rows), rim(np.linspace(0, 2 * np.pi, columns)))
        ground = surface(on_ground(grid), lambda position: 0.6 * green(position))
        yield ground.where(to_shore(ground.position) > 0)
    yield grass(random, scattered(random, 7300))
    for index, color in enumerate(("#ffffff", "#ffd84a", "#b79cff")):
        spots = scattered(random, 900)
        yield puffs(spots[noise(spots + index, 5) > 0.6] + 0.036 * UP, 0.0045, rgb(color))
    for angle in random.uniform(0, 2 * np.pi, 46):
        start, length = on_ground(rim(angle)) * 1.02, random.uniform(0.04, 0.6) ** 2 + 0.05
        if to_shore(start) > 0.05:
            vine = start - np.multiply.outer(np.arange(0, length, 0.005), UP)
            vine += random.normal(0, 0.007, vine.shape) + 0.012 * noise(vine, 14)[:, None]
            yield flakes(random, vine, start + random.normal(0, 0.6, vine.shape), 0.0075, green)


def water(random: Random) -> Iterator[Cloud]:
    """Yield the pond, the waterfall and its mist, and the stones on the shore."""

    def ripples(position: Array) -> Array:
        color = mix(rgb("#6fd6d0"), rgb("#1670a8"), -to_shore(position) / 0.14)
        return mix(color, rgb("#dff7ff"), noise(position, [22, 0, 45]) - 0.45)

    z, x = np.meshgrid(np.arange(0, 1.1, 0.016), np.arange(-0.3, 0.8, 0.02), indexing="ij")
    sheet = surface(points(x, WATER_LEVEL, z), ripples, glow=0.45)
    reach = np.linalg.norm(rim(np.arctan2(sheet.position[:, 0] / 1.12, sheet.position[:, 2] / 0.95)), axis=1)
    sheet = sheet.where((to_shore(sheet.position) < 0.02) & (np.linalg.norm(sheet.position, axis=1) < reach))
    yield sheet
    lip = sheet.position[(sheet.position @ OUTFLOW).argsort()[-22:]]
    strand, time = random.integers(len(lip), size=1500), random.random((1500, 1)) ** 0.7
    drops = lip[strand] + 0.14 * time * OUTFLOW - 0.72 * time**2 * UP
    drops += random.normal(size=drops.shape) * (0.004 + 0.016 * time**2) * [1, 0.2, 1]
    streak = unit(0.14 * OUTFLOW - 1.44 * time * UP) * (0.008 + 0.035 * time)
    foam = mix(rgb("#55b9dc"), rgb("#ffffff"), 0.6 * time[:, 0] + random.uniform(-0.3, 0.6, 1500))
    axes = [streak, 0.0035 * np.cross(OUTFLOW, UP), 0.003 * OUTFLOW]
    yield splats(drops, axes, 0.3 * UP, foam, 0.8 * (1 - time[:, 0]) ** 0.9 + 0.02, glow=0.7)
    mist = lip.mean(axis=0) + 0.13 * OUTFLOW + random.normal([0, -0.58, 0], [0.05, 0.1, 0.05], (50, 3))
    yield puffs(mist, random.uniform(0.03, 0.06, 50), rgb("#bfe2ff"), 0.03, glow=1)
    shore = scattered(random, 1500)
    for centre in shore[to_shore(shore) < 0.04][:20]:
        yield boulder(centre, random.uniform(0.02, 0.05) * np.array([1.2, 0.8, 1]), 6, stone)


def parts(random: Random) -> Iterator[Cloud]:
    yield from rock(random)
    yield from meadow(random)
    yield from water(random)
