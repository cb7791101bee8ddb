"""Planting floaters in a scene, at known distances from its splats."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree


def planted_floaters(scene, gap=0.1, seed=0):
    """Return four kinds of floater by name. Their shapes and colours are those of the scene's own splats.

    Near ones lie between `gap` and twice that from the nearest centre, and far ones 2 to 20 from the middle.
    The unit is the radius that holds nine in ten centres. A clump has 3 to 40 splats.
    """
    random, tree = np.random.default_rng(seed), KDTree(scene.means)
    middle = np.median(scene.means, axis=0)
    radius = np.quantile(np.linalg.norm(scene.means - middle, axis=1), 0.9)
    gap *= radius

    def near(count):
        places = random.normal(scene.means[random.integers(len(scene), size=100 * count)], 2 * gap)
        distances, _ = tree.query(places, distance_upper_bound=2 * gap)
        return places[(gap < distances) & (distances < 2 * gap)][:count]

    def far(count):
        directions = random.normal(size=(2 * count, 3))
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        places = middle + directions * radius * random.uniform(2, 20, (2 * count, 1))
        return places[tree.query(places, distance_upper_bound=gap)[0] > gap][:count]

    def clumps(places):
        spread = min(gap / 6, np.median(scene.scales.max(axis=1)))
        return random.normal(places.repeat(random.integers(3, 41, len(places)), axis=0), spread)

    def splats_at(places):
        models = scene[random.integers(len(scene), size=len(places))]
        return replace(models, means=places, opacities=random.uniform(0.2, 1, len(places)))

    return {
        "near strays": splats_at(near(400)),
        "near clumps": splats_at(clumps(near(60))),
        "far strays": splats_at(far(400)),
        "far clumps": splats_at(clumps(far(60))),
    }
