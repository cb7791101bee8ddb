"""The cherry tree: branches that grow towards clouds of blossom, and the petals that it drops."""

from collections.abc import Iterator

import numpy as np

from .island import WATER_LEVEL, on_ground, rim
from .shapes import UP, Array, Cloud, Random, flakes, mix, noise, points, rgb, tube, unit

FOOT = on_ground(np.array([-0.35, 0, -0.2]))
CROWN = FOOT + np.array([0.08, 0.66, 0])
CROWN_RADII = np.array([0.88, 0.5, 0.72])
CLUSTERS, PETALS_EACH = 72, 250
TWIG = 0.0075  # radius; a branch has the cross-section of all the twigs that it carries


def bark(position: Array) -> Array:
    return mix(rgb("#3a2622"), rgb("#86624e"), 0.45 + 0.45 * noise(position, [70, 14, 70]))


def pink(share: Array) -> Array:
    return mix(rgb("#f56fa0"), rgb("#ffe6ee"), share)


def limb(start: Array, heading: Array, end: Array, radii: tuple[float, float]) -> Cloud:
    """Make a gnarled branch that leaves `start` along `heading`, and tapers between two radii."""
    length = np.linalg.norm(end - start)
    t = np.linspace(0, 1, int(length / 0.02) + 3)[:, None]
    path = (1 - t) ** 2 * start + 2 * t * (1 - t) * (start + 0.45 * length * heading) + t**2 * end
    path += 0.07 * length * np.sin(np.pi * t) * points(*(noise(path + axis, 7) for axis in range(3)))
    return tube(path, radii[1] + (radii[0] - radii[1]) * (1 - t) ** 2, int(420 * radii[1]) + 2, bark)


def branches(start: Array, heading: Array, radius: float, tips: Array) -> Iterator[Cloud]:
    """Split the tips in two across their longest extent, and grow part of the way towards each half."""
    widest = np.linalg.svd(tips - tips.mean(axis=0))[2][0]
    order = np.argsort(tips @ widest * np.sign(widest[0]))
    for group in np.split(tips[order], [max(1, round(0.42 * len(tips)))]):
        end = start + (group.mean(axis=0) - start) * (0.42 if len(group) > 1 else 1)
        thinner = TWIG * len(group) ** 0.46
        yield limb(start - 0.01 * heading, heading, end, (0.5 * (radius + thinner), thinner))
        if len(group) > 1:
            yield from branches(end, unit(end - start), thinner, group)


def blossom(random: Random, centre: Array) -> Cloud:
    """Make one cluster of petals."""
    outward = unit(random.normal(size=(PETALS_EACH, 3)) + 0.3 * UP)
    lumps = 1 + 0.3 * noise(outward + 9 * centre, 2.2)
    reach = random.uniform(0.1, 0.15) * lumps * random.random(PETALS_EACH) ** 0.25
    color = pink(random.normal(0.5, 0.12) + 0.25 * outward[:, 1] + random.normal(0, 0.2, PETALS_EACH))
    position = centre + outward * reach[:, None] * [1.1, 0.62, 1.1]
    return flakes(random, position, outward + random.normal(0, 0.45, outward.shape), 0.0088, color)


def fallen(random: Random) -> Iterator[Cloud]:
    """Yield the petals that lie on the ground, and those that drift on the wind."""
    flat = random.normal(FOOT + np.array([0.2, 0, 0.2]), 0.4, (800, 3)) * [1, 0, 1]
    reach = np.linalg.norm(rim(np.arctan2(flat[:, 0], flat[:, 2])), axis=1)
    lying = on_ground(flat[np.linalg.norm(flat, axis=1) < 0.92 * reach])
    lying[:, 1] += np.where(lying[:, 1] < WATER_LEVEL, WATER_LEVEL - lying[:, 1] + 0.008, 0.028)
    yield flakes(
        random, lying, UP + random.normal(0, 0.3, lying.shape), 0.006, pink(random.random(len(lying)))
    )
    time = random.random((170, 1))
    drifting = CROWN + time * [1.25, -0.35, 0.3] + random.normal(0, 0.17, (170, 3))
    yield flakes(random, drifting, random.normal(size=(170, 3)), 0.006, pink(random.random(170)))


def parts(random: Random) -> Iterator[Cloud]:
    # A sunflower's spiral spreads the clusters evenly over a dome.
    index = np.arange(CLUSTERS)
    height, angle = 1 - (index + 0.5) / CLUSTERS * 1.05, index * np.pi * (3 - 5**0.5)
    width = np.sqrt(1 - height**2)
    dome = points(width * np.sin(angle), height, width * np.cos(angle))
    tips = CROWN + dome * CROWN_RADII * random.uniform(0.76, 1.0, (CLUSTERS, 1))
    tips += random.normal(0, 0.03, tips.shape)
    fork, girth = FOOT + np.array([0.07, 0.36, 0]), TWIG * CLUSTERS**0.46
    yield limb(FOOT - 0.03 * UP, unit(np.array([-0.5, 1, 0.1])), fork, (0.095, girth))
    for turn in np.arange(0.4, 6.2, 1.05):
        outward = points(np.sin(turn), 0, np.cos(turn))
        yield limb(FOOT + 0.09 * UP, unit(outward - UP), on_ground(FOOT + 0.24 * outward), (0.05, 0.016))
    yield from branches(fork, unit(np.array([0.4, 1, 0])), girth, tips)
    for tip in tips:
        yield blossom(random, tip)
    yield from fallen(random)
