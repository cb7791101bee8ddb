"""Saving a scene and reading it back, with the precision that each format promises."""

from dataclasses import replace

import numpy as np

import splatview as sv

from .scene_checks import assert_same, random_scene

MAX_DEGREES = {".ply": 4, ".compressed.ply": 3, ".spz": 4, ".sog": 3, ".splat": 0, ".glb": 3}
TOLERANCES = {
    ".compressed.ply": {"tolerance": 0.004, "sh": 0.016},
    ".spz": {"tolerance": 0.002, "scales": 0.032, "sh": 0.063},
    ".sog": {"tolerance": 0.007, "means": 0.0001, "scales": 0.016},
    ".splat": {"tolerance": 0.008, "means": 0, "scales": 0},
}


def scene_for(suffix, count=300, **settings):
    """A scene of the format's highest degree. Its higher SH repeat, so that a palette can hold them all."""
    scene = random_scene(count, MAX_DEGREES[suffix])
    scene.sh[:, 1:] = scene.sh[np.arange(count) % (count // 4 + 1), 1:]
    return replace(scene, **settings)


def reloaded(scene, path, **options):
    scene.save(path, **options)
    return sv.load(path)


def matching(splats, scene):
    """The one of `splats` that is nearest to each splat of `scene`. Writers may reorder them."""
    offsets = scene.means[:, None].astype(float) - splats.means
    return splats[np.square(offsets).sum(axis=2).argmin(axis=1)]


def assert_close(splats, scene, suffix, every=1, slack=1):
    """Compare every nth splat, within `slack` times the format's tolerances."""
    assert len(splats) == len(scene)
    tolerances = {name: slack * value for name, value in TOLERANCES.get(suffix, {}).items()}
    assert_same(matching(splats, scene[::every]), scene[::every], **tolerances)
