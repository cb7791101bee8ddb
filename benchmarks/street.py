"""A generated street: road, house fronts, trees and cars, covered in splats as a capture would be."""

import numpy as np

import splatview as sv
from splatview.splats import SH_COUNTS
from splatview.splats.harmonics import dc_of
from splatview.splats.rotations import quats_of

LENGTH, WIDTH = 24.0, 16.0  # of one block, in metres. It runs along Z, and up is -Y
X, Y, Z = np.eye(3)


def _wall(random, corner, across, along, colour, windows=False):
    """Return a rectangle's area, and a function that samples its points, normals and colours."""

    def points(count):
        u, v = random.random((2, count, 1))
        colours = np.tile(colour, (count, 1))
        if windows:
            inset = np.maximum(abs(u * abs(across).max() % 3 - 1.6), 1.4 * abs(v * abs(along).max() % 2 - 1))
            colours = np.where(inset < 0.7, (0.12, 0.16, 0.22), np.where(inset < 0.8, 0.9, colours))
        return corner + u * across + v * along, np.tile(np.cross(across, along), (count, 1)), colours

    return np.linalg.norm(np.cross(across, along)), points


def _ball(random, centre, radii, colour, leafy=False):
    """Return an ellipsoid's rough area, and a function that samples its points, normals and colours."""

    def points(count):
        normals = random.normal(size=(count, 3))
        normals /= np.linalg.norm(normals, axis=1, keepdims=True)
        # A leafy ball also has splats under its surface, and they face every way.
        depths = 1 - leafy * random.exponential(0.15, (count, 1))
        colours = colour * (0.8 - 0.25 * normals[:, 1:2]) * depths
        return centre + normals * radii * depths, normals + leafy * random.normal(size=(count, 3)), colours

    return 4 * np.pi * np.mean(radii) ** 2 * (1 + leafy), points


def block(count, degree=0, seed=0, at=(0, 0, 0)):
    """Return one block of the street as `count` flat splats of this SH degree, moved by `at`."""
    random = np.random.default_rng(seed)
    things = [_wall(random, -WIDTH / 2 * X, WIDTH * X, LENGTH * Z, (0.4, 0.4, 0.42))]
    for side in -X, X:
        for z in np.arange(0, LENGTH, 8):
            height, paint = random.uniform(7, 13), random.uniform(0.45, 0.8, 3)
            things.append(_wall(random, side * WIDTH / 2 + z * Z, -height * Y, 8 * Z, paint, windows=True))
            tree, car = 5.5 * side + (z + random.uniform(1, 7)) * Z, 3.2 * side + (z + 4) * Z - 0.6 * Y
            things.append(_ball(random, tree - 4.5 * Y, [1.6] * 3, np.array([0.3, 0.55, 0.2]), leafy=True))
            things.append(_ball(random, tree - 1.5 * Y, [0.15, 2, 0.15], np.array([0.4, 0.3, 0.2])))
            if random.random() < 0.5:
                things.append(_ball(random, car, [0.9, 0.7, 2], random.uniform(0.1, 0.9, 3)))
    areas = np.array([area for area, _ in things])
    parts = [
        points(n)
        for (_, points), n in zip(things, random.multinomial(count, areas / areas.sum()), strict=True)
    ]
    means, normals, colours = map(np.concatenate, zip(*parts, strict=True))

    # As in photographs, detail is equally strong in each octave, from 4 m to 3 cm. Each splat adds noise.
    waves = random.normal(size=(3, 24)) * 2 ** np.linspace(0, 7, 24)
    shades = 0.06 * np.sin((means @ waves).astype(np.float32)).sum(axis=1) + 0.05 * random.normal(size=count)
    sh = np.zeros((count, SH_COUNTS[degree], 3), np.float32)
    sh[:, 0] = dc_of((colours * (1 + shades[:, None])).clip(0, 1))
    sh[:, 1:] = 0.02 * random.standard_normal(sh[:, 1:].shape, np.float32)

    tangents = np.cross(normals, random.normal(size=(count, 3)))
    axes = np.stack([tangents, np.cross(normals, tangents), normals], axis=2)
    scales = np.sqrt(areas.sum() / count) * random.lognormal(0, 0.4, (count, 3)) * [1.3, 0.7, 0.1]
    quats = quats_of(axes / np.linalg.norm(axes, axis=1, keepdims=True))
    return sv.Splats(means + at, quats, scales, random.uniform(0.3, 1, count), sh)
