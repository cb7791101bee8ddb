"""Generated scenes for trying an adapter: small ones whose pictures are known, and a realistic load."""

from dataclasses import replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from ...camera import Camera
from ...camera.lenses import LENSES
from ...common.arrays import Matrix
from ...levels.levels import Levels, settings_of
from ...splats import Splats
from . import reference

WIDTH, HEIGHT = 35, 20  # Two tiles, and no whole number of blocks.
TRIAL_DISTORTION = (0.08, -0.02, 0.01, 0.005)
WIDE_TRIAL_DISTORTION = (0.002, 0, 0, 0)  # A wide image reaches much farther from the axis.
TRANSPARENT_SPLATS = 600  # They fill more than two clusters.


def trial_camera(
    projection: str = "perspective", is_distorted: bool = False, is_wide: bool = False
) -> Camera:
    """Return a camera whose view matrix is the identity."""
    K, elevations = LENSES[projection].sample_intrinsics(WIDTH, HEIGHT, is_wide)
    distortion: tuple[float, ...] = ()
    if is_distorted:
        distortion = WIDE_TRIAL_DISTORTION if is_wide else TRIAL_DISTORTION
    return Camera(
        np.eye(4), K, WIDTH, HEIGHT, projection=projection, distortion=distortion, elevations=elevations
    )


def trial_splats(camera: Camera, count: int, sh_degree: int, max_scale: float, seed: int = 0) -> Splats:
    """Return splats of every shape, rotation and colour, all over the image. No two share a depth."""
    random = np.random.default_rng(seed)
    pixels = random.uniform(0, 1, (count, 2)) * (camera.width, camera.height)
    has_ray = np.isfinite(camera.unproject(pixels[:, 0], pixels[:, 1], 1)).all(axis=1)
    pixels[~has_ray] = camera.K[:2, 2]
    # The seed shifts the depths by a fraction of a step, so that several scenes share none either.
    depths = 2 + 4 * (random.permutation(count) + seed / 8) / count
    sh = random.normal(0, 0.5 / (sh_degree + 1), (count, (sh_degree + 1) ** 2, 3))
    sh[:, 0] = random.uniform(-1.2, 1.2, (count, 3))
    means = camera.unproject(pixels[:, 0], pixels[:, 1], depths)
    quats = random.normal(size=(count, 4))
    scales = max_scale * random.uniform(0.1, 1, (count, 3))
    opacities = random.uniform(0.05, 0.9, count)
    return Splats(*(array.astype(np.float32) for array in (means, quats, scales, opacities, sh)))


def levels_showing(splats: Splats) -> Levels:
    """Return levels that look like these splats, whichever of their two levels a renderer chooses.

    The first leaf holds the splats, and has only the finest level. The second holds transparent ones.
    """
    filler = splats[np.zeros(TRANSPARENT_SPLATS, np.int64)]
    box = splats.means.min(axis=0), splats.means.max(axis=0)
    return Levels(
        bounds=np.array([box, box], np.float64),
        range_chunks=np.array([[0, 1], [0, 1]]),
        range_offsets=np.zeros((2, 2), np.int64),
        range_counts=np.array([[len(splats), TRANSPARENT_SPLATS], [0, 1]]),
        chunks=[splats, replace(filler, opacities=0 * filler.opacities)],
        sh_degree=splats.sh_degree,
        **settings_of(splats),
    )


@cache
def known_scene() -> tuple[Splats, Camera, NDArray[np.floating]]:
    """Return enough small splats to cut a tile's list, their camera, and their picture on black."""
    camera = trial_camera()
    splats = trial_splats(camera, 2600, sh_degree=0, max_scale=0.08)
    drawn = reference.draw([splats], camera)
    return splats, camera, drawn.blend(drawn.colours)


def realistic_load(count: int = 40_000) -> tuple[Splats, list[Matrix], Camera]:
    """Return a rough ball of flat splats like those of a capture, the places of nine copies, and a camera."""
    random = np.random.default_rng(0)
    outward = random.normal(size=(count, 3))
    outward /= np.linalg.norm(outward, axis=1, keepdims=True)
    radii = 1 + 0.1 * np.sin(7 * outward).prod(axis=1, keepdims=True) + random.normal(0, 0.01, (count, 1))
    # Each quaternion turns +Z, the flat splat's normal, outwards.
    quats = np.column_stack([1.001 + outward[:, 2], -outward[:, 1], outward[:, 0], np.zeros(count)])
    scales = np.exp(random.normal(-4.8, 0.7, (count, 1)) + random.normal(0, 0.5, (count, 3))) * (1, 1, 0.15)
    colours = (0.5 + 0.35 * np.sin(9 * outward) + random.normal(0, 0.05, (count, 3))).clip(0, 1)
    splats = Splats.from_colors(outward * radii, quats, scales, random.beta(0.8, 1, count), colours)
    places = [np.eye(4) for _ in range(9)]
    for index, place in enumerate(places):
        place[:3, 3] = 2.3 * (index % 3 - 1), 0, 2.3 * (index // 3 - 1)
    return splats, places, Camera.look_at((1, -3.5, -6), (0, 0.3, -0.5), width=1920, height=1080)
