"""edit.floaters: what it takes, and what it leaves."""

from dataclasses import replace

import numpy as np
import pytest

import splatview as sv
from splatview.edit import floaters

from support.edit.planting import planted_floaters
from support.scene_checks import random_scene, strict
from support.shared import SHARED, needs_shared

pytestmark = strict


def balls(means, size):
    count = len(means)
    sizes = np.broadcast_to(np.reshape(size, (-1, 1)), (count, 3))
    return sv.Splats.from_colors(means, [[1, 0, 0, 0]] * count, sizes, [0.9] * count, np.ones((count, 3)))


def on_sphere(count, seed=0):
    directions = np.random.default_rng(seed).normal(size=(count, 3))
    return directions / np.linalg.norm(directions, axis=1, keepdims=True)


SUBJECT = balls(on_sphere(8000), 0.02)
CLUMP = balls([0, 1.4, 0] + 0.02 * on_sphere(20), 0.02)


@needs_shared
@pytest.mark.parametrize(
    "name",
    [
        "koala.ply",
        "plant.splat",
        *(pytest.param(n, marks=pytest.mark.long) for n in ("skull.sog", "playbot")),
    ],
)
def test_floaters_takes_nine_in_ten_planted_and_one_in_200_real_splats_at_most(name):
    scene = sv.load(SHARED / "scenes" / name)
    planted = planted_floaters(scene)
    found = floaters(sv.Splats.concatenate([scene, *planted.values()]))
    real, *kinds = np.split(found, np.cumsum([len(scene), *map(len, planted.values())])[:-1])
    assert real.mean() <= 0.005
    assert min(kind.mean() for kind in kinds) >= 0.9


@pytest.mark.parametrize("unit", [1e-12, 1, 1e12])
def test_floaters_leaves_thin_parts_skies_and_backgrounds_in_any_unit(unit):
    random = np.random.default_rng(1)
    kept = {
        "subject": SUBJECT,
        "wire": balls(np.linspace((1, 0, 0), (3, 0, 0), 60), 0.01),
        "loose wire": balls(np.linspace((-1, 0, 2), (1, 0, 2), 50), 0.01),
        "sky at uneven depths": balls(on_sphere(400) * random.uniform(80, 200, (400, 1)), 6),
        "far wall": balls(random.uniform((-9, -3, 20), (9, 3, 20), (300, 3)), 0.4),
        "speck on that wall": balls([[0, 0, 20]], 0.005),
    }
    taken = {
        "clump": CLUMP,
        "strays": balls(on_sphere(30, 2) * [0.5, 0.5, 0.5] + [0, -1.7, 0] * np.arange(1, 31)[:, None], 0.02),
        "blob before the sky": balls([[0, 12, 0]], 0.3),
        "very far": balls([[1e20, 0, 0]], 0.02),
    }
    parts = kept | taken
    scene = sv.Splats.concatenate(parts.values())
    found = floaters(replace(scene, means=scene.means * unit, scales=scene.scales * unit))
    shares = np.split(found, np.cumsum([len(part) for part in parts.values()])[:-1])
    assert {name: share.mean().round(1) for name, share in zip(parts, shares, strict=True)} == {
        name: float(name in taken) for name in parts
    }


def test_a_wider_gap_or_a_smaller_clump_size_spares_a_clump():
    scene = sv.Splats.concatenate([SUBJECT, CLUMP])
    assert floaters(scene)[-20:].all()
    assert not floaters(scene, gap=4).any() and not floaters(scene, max_clump=19).any()


@pytest.mark.parametrize("rows", [[], [0], [0, 1, 2], [0] * 20_000], ids=len)
def test_tiny_scenes_and_heaps_of_equal_splats_have_no_floaters(rows):
    found = floaters(random_scene()[np.array(rows, int)])
    assert found.dtype == bool and found.shape == (len(rows),) and not found.any()


def test_floaters_names_a_bad_argument():
    with pytest.raises(TypeError, match=r"levels\.level"):
        floaters(sv.Levels.build(CLUMP))
    for name, value in ("gap", 0), ("gap", np.nan), ("gap", "1"), ("max_clump", 0), ("max_clump", 0.5):
        with pytest.raises(ValueError, match=name):
            floaters(CLUMP, **{name: value})
