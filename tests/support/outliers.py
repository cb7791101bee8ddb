"""A small scene, ways of giving it outliers, and a measure of whether its picture was kept."""

from dataclasses import replace

import numpy as np

import splatview as sv

from . import oracle

COUNT = 700
CAMERAS = [
    sv.Camera.look_at(eye, (0, 0, 0), width=64, height=48) for eye in ((0.6, -0.8, -2.6), (-2, 0.5, 1.7))
]


def ball(degree=1, count=COUNT):
    """Splats on the unit sphere, with values that every format can hold."""
    rng = np.random.default_rng(0)
    means = rng.normal(size=(count, 3))
    sh = rng.normal(0, 0.1, (16, (degree + 1) ** 2, 3))[rng.integers(16, size=count)]
    sh[:, 0] = rng.uniform(-1.2, 1.2, (count, 3))
    return sv.Splats(
        means / np.linalg.norm(means, axis=1, keepdims=True),
        rng.normal(size=(count, 4)),
        np.exp(rng.uniform(-3.7, -2.3, (count, 3))),
        rng.uniform(0.3, 1, count),
        sh,
    )


def _directions(rng, count):
    vectors = rng.normal(size=(count, 3))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


# Each of these changes the given rows of a scene in place. `factor` says how wild the outliers are.


def floaters(scene, rows, factor, rng):
    scene.means[rows] = factor * rng.uniform(0.2, 1, (len(rows), 1)) * _directions(rng, len(rows))


def sky(scene, rows, factor, rng):
    scene.means[rows] = factor * _directions(rng, len(rows))
    scene.scales[rows] *= 3 * factor


def giants(scene, rows, factor, rng):
    scene.scales[rows] *= factor
    scene.opacities[rows] = 0.3 / len(rows)


def specks(scene, rows, factor, rng):
    scene.scales[rows] /= factor**3


def bright_colors(scene, rows, factor, rng):
    scene.sh[rows, 0] *= factor


def negative_colors(scene, rows, factor, rng):
    scene.sh[rows, 0] = -factor * abs(scene.sh[rows, 0])


def wild_higher_sh(scene, rows, factor, rng):
    scene.sh[rows, 1:] *= factor


def extreme_opacities(scene, rows, factor, rng):
    scene.opacities[rows] = rng.choice([0, 1 / factor, 1], len(rows))


def long_quats(scene, rows, factor, rng):
    scene.quats[rows] *= factor ** rng.choice([-2.0, 2.0], (len(rows), 1))


OUTLIERS = {
    spoil.__name__: spoil
    for spoil in (
        floaters,
        sky,
        giants,
        specks,
        bright_colors,
        negative_colors,
        wild_higher_sh,
        extreme_opacities,
        long_quats,
    )
}


def scaled(scene, factor):
    """The scene in other units."""
    return replace(scene, means=scene.means * factor, scales=scene.scales * factor)


def pictures(scene):
    """The exact pictures of a scene from CAMERAS."""
    return np.stack([oracle.render(scene, camera)[0] for camera in CAMERAS])


def psnr(found, expected):
    return -10 * np.log10(np.square(found - expected).mean() + 1e-20)
