"""A generated street on which 16-bit keys tie: dense surfaces near the camera, and more 500 times as far."""

import numpy as np

import splatview as sv

LENGTH = 1000
SIGNS = 60
LEVEL, FACING, SIDEWAYS = (1, 1, 0, 0), (1, 0, 0, 0), (1, 0, 1, 0)  # quaternions of flat splats


def street(count: int = 3_400_000, width: int = 1920, height: int = 1080) -> tuple[sv.Splats, sv.Camera]:
    """Ground, two walls, and signs that face the camera. As in a capture, splats grow with their distance."""
    random = np.random.default_rng(0)
    kind, across, up = random.integers(0, 4, count), *random.uniform(-1, 1, (2, count))
    z = 2 * (LENGTH / 2) ** random.uniform(0, 1, count) ** 1.5
    sign = random.integers(0, SIGNS, count)
    sign_z = np.geomspace(2, LENGTH, SIGNS)[sign] * (1 + random.normal(0, 1e-4, count))
    sign_place = random.uniform((-0.7, -0.4), (0.7, 0.3), (SIGNS, 2))[sign] + 0.06 * np.c_[across, up]
    means = np.select(
        [kind[:, None] == 0, kind[:, None] == 1],
        [
            np.c_[across * np.minimum(z, 8), np.full(count, 1.6), z],
            np.c_[8 * np.sign(across), 6 * up - 4.4, z + 8],
        ],
        np.c_[sign_place * sign_z[:, None], sign_z],
    )
    quats = np.array([LEVEL, SIDEWAYS, FACING, FACING])[kind] + random.normal(0, 0.05, (count, 4))
    spacing = np.array([3.0, 2.0, 1.3, 1.3])[kind] * means[:, 2] / np.sqrt(count)
    scales = spacing[:, None] * np.exp(random.normal(0, 0.4, (count, 3))) * (1, 1, 0.05)
    paint = random.uniform(0.2, 0.8, (SIGNS + 2, 3))[np.where(kind < 2, SIGNS + kind, sign)]
    colours = (paint + random.normal(0, 0.15, (count, 3))).clip(0, 1)
    splats = sv.Splats.from_colors(means, quats, scales, random.uniform(0.3, 1, count), colours)
    return splats, sv.Camera.look_at((0, 0, 0), (0, 0, 1), width=width, height=height)
