"""Generated scenes for trying an adapter: a small one whose picture is known, and a realistic load."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from ..camera import Camera, Matrix
from ..splats import SH_C0, Splats


@cache
def known_scene(count: int = 2600) -> tuple[Splats, Camera, NDArray[np.float32]]:
    """Small round splats, enough to cut a tile's list, and their picture on black."""
    random = np.random.default_rng(0)
    camera = Camera.look_at((0, 0, 0), (0, 0, 1), width=35, height=20)
    pixels = random.uniform(0, 1, (count, 2)) * (35, 20)
    means = camera.unproject(pixels[:, 0], pixels[:, 1], np.linspace(2, 6, count))
    scales, opacities = random.uniform(0.01, 0.12, count), random.uniform(0.05, 0.6, count)
    colours = random.random((count, 3))
    splats = Splats.from_colors(
        means, random.normal(size=(count, 4)), np.c_[scales, scales, scales], opacities, colours
    )

    slopes, spreads = means[:, :2] / means[:, 2:], camera.K[0, 0] * scales / means[:, 2]
    covariances = spreads[:, None, None] ** 2 * (
        np.eye(2) + slopes[:, :, None] * slopes[:, None]
    ) + 0.3 * np.eye(2)
    (xx, xy), (_, yy) = np.linalg.inv(covariances).transpose(1, 2, 0).astype(np.float32)
    x = (np.arange(35)[:, None] + 0.5 - pixels[:, 0]).astype(np.float32)
    y = (np.arange(20)[:, None, None] + 0.5 - pixels[:, 1]).astype(np.float32)
    alphas = splats.opacities * np.exp(np.maximum(-0.5 * xx * x * x - y * (xy * x + 0.5 * yy * y), -20))
    alphas *= alphas >= 1 / 255
    weights = alphas / (1 - alphas) * np.exp(np.cumsum(np.log1p(-alphas), axis=2))
    picture = np.einsum("yxn,nc->yxc", weights, 0.5 + SH_C0 * splats.sh[:, 0])
    return splats[random.permutation(count)], camera, picture


def realistic_load(count: int = 40_000) -> tuple[Splats, list[Matrix], Camera]:
    """A rough ball of flat splats, of sizes and opacities like a capture's, and the places of nine of it."""
    random = np.random.default_rng(0)
    outward = random.normal(size=(count, 3))
    outward /= np.linalg.norm(outward, axis=1, keepdims=True)
    radii = 1 + 0.1 * np.sin(7 * outward).prod(axis=1, keepdims=True) + random.normal(0, 0.01, (count, 1))
    facing = np.c_[1.001 + outward[:, 2], -outward[:, 1], outward[:, 0], np.zeros(count)]
    scales = np.exp(random.normal(-4.8, 0.7, (count, 1)) + random.normal(0, 0.5, (count, 3))) * (1, 1, 0.15)
    colours = (0.5 + 0.35 * np.sin(9 * outward) + random.normal(0, 0.05, (count, 3))).clip(0, 1)
    splats = Splats.from_colors(outward * radii, facing, scales, random.beta(0.8, 1, count), colours)
    places = [np.eye(4) for _ in range(9)]
    for index, place in enumerate(places):
        place[:3, 3] = 2.3 * (index % 3 - 1), 0, 2.3 * (index // 3 - 1)
    return splats, places, Camera.look_at((1, -3.5, -6), (0, 0.3, -0.5), width=1920, height=1080)
