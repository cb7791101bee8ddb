"""Levels.build: what the levels hold, and how they look."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

import splatview as sv
from splatview.levels import build, merge
from splatview.splats import Motion
from splatview.splats.rotations import rotations_of
from splatview.testing import psnr

from support.levels.roads import camera_at, road
from support.scene_checks import allocating_at_most, assert_same, random_scene
from support.shared import SHARED, needs_shared


def in_order(splats):
    return splats[np.lexsort(splats.means.T)]


def test_the_finest_level_is_the_scene_and_the_others_thin_out(monkeypatch):
    monkeypatch.setattr(build, "MAX_BLOCK_SIZE", 1000)
    splats, steps = road(degree=2, up=(0, 0, 1), blur=0.2, origin=(1e7, 0, 0)), []
    levels = sv.Levels.build(splats, progress=steps.append)
    assert_same(in_order(levels.level(0)), in_order(splats), 0)
    assert levels.counts == (4000, 2000, 1000, 500, 248) and len(levels) == 4000
    assert steps == [0.25, 0.5, 0.75, 1]
    coarsest = levels.level(-1)
    assert (coarsest.up, coarsest.blur, coarsest.origin, coarsest.sh_degree) == (
        (0, 0, 1),
        0.2,
        (1e7, 0, 0),
        2,
    )
    assert_same(pickle.loads(pickle.dumps(levels)).level(-1), sv.Levels.build(splats).level(-1), 0)


def test_a_leafs_box_holds_its_splats_at_every_level(levels):
    for number in range(levels.range_counts.size):
        splats, (low, high) = (
            levels[levels.rows_of(np.array([number]))],
            levels.bounds[number % len(levels.bounds)],
        )
        reach = (abs(rotations_of(splats.quats)) * splats.scales[:, None]).sum(axis=2)
        assert (splats.means - reach >= low - 1e-6).all() and (splats.means + reach <= high + 1e-6).all()
    assert np.ptp(levels.bounds[..., 2], axis=1).max() < 8


def test_a_merged_splat_has_the_moments_of_its_parts(monkeypatch):
    monkeypatch.setattr(merge, "OVERLAP_LOSS", 0)
    means = [[x, 1000 * pair**2, 0] for pair in range(5) for x in (-0.3, 0.1)]
    shapes = [[1, 0, 0, 0]] * 10, [[0.1, 0.1, 0]] * 10
    splats = sv.Splats.from_colors(means, *shapes, [0.1, 0.3] * 5, [[1, 0, 0], [0, 0, 1]] * 5, kernel="disc")
    merged = sv.Levels.build(splats).level(1)
    expected = sv.Splats.from_colors([[0, 0, 0]], [[1, 0, 0, 0]], [[0.2, 0.1, 0]], [0.2], [[0.25, 0, 0.75]])
    np.testing.assert_allclose(np.sort(merged.means[:, 1]), np.arange(5) ** 2 * 1000, 1e-6)
    for name in "scales", "opacities", "sh":
        np.testing.assert_allclose(getattr(merged, name), getattr(expected[[0] * 5], name), atol=1e-5)
    np.testing.assert_allclose(abs(rotations_of(merged.quats)), [np.eye(3)] * 5, atol=1e-5)


ODD = {
    "none": lambda s: s[:0],
    "one": lambda s: s[0],
    "all the same": lambda s: s[[0] * 300],
    "points": lambda s: replace(s, scales=0 * s.scales),
    "clear": lambda s: replace(s, opacities=0 * s.opacities),
    "vast": lambda s: replace(s, means=1e30 * s.means, scales=1e30 * s.scales),
    "minute": lambda s: replace(s, means=1e-30 * s.means, scales=1e-30 * s.scales),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ODD)
def test_odd_scenes_build_draw_and_save(kind, renderer, tmp_path):
    splats = ODD[kind](random_scene(300, 0))
    levels = sv.Levels.build(splats)
    assert len(levels) == len(splats) and levels.counts[-1] <= 64
    renderer.add(levels)
    renderer.budget = 100
    renderer.capture(sv.Camera.look_at((0, 0, -5), (0, 0, 0), width=8, height=8))
    assert renderer.stats().visible <= 100
    if len(splats) < 2:
        levels.save(tmp_path)
        assert sv.load_levels(tmp_path).counts == levels.counts


WILD = {"means": 1e9, "scales": 300, "sh": 1e6}


@pytest.mark.filterwarnings("ignore:.*too far out for SOG")
@pytest.mark.parametrize("field", WILD)
def test_one_wild_splat_spoils_no_other_in_built_or_saved_levels(field, renderer, tmp_path):
    plain = road(1500)
    odd = replace(plain[0], means=[[0, 900, 0]], opacities=[0.5])  # It is out of view.
    odd = replace(odd, **{field: np.full_like(getattr(odd, field), WILD[field])})
    if field == "scales":
        odd = replace(odd, means=[[0, 0, -9000]])
    instance = renderer.add(plain)
    expected = renderer.capture(camera_at(10)).rgb

    def quality(splats, folder):
        splats.save(folder / "lod-meta.json")
        scores = []
        for level in 0, 2:
            instance.update(sv.load(folder, level=level))
            scores.append(psnr(renderer.capture(camera_at(10)).rgb, expected))
        return np.array(scores)

    finest, coarse = quality(sv.Splats.concatenate([plain, odd]), tmp_path / "odd")
    assert finest > 40 and coarse > quality(plain, tmp_path / "plain")[1] - 1.5


def test_levels_of_a_moving_scene_are_its_middle_moment():
    motion = Motion(np.zeros(50), np.full(50, np.inf), np.ones((50, 1, 3)), None, span=(0, 2))
    splats = replace(road(50), motion=motion)
    with pytest.warns(UserWarning, match="only time 1"):
        levels = sv.Levels.build(splats)
    assert_same(in_order(levels.level(0)), in_order(splats.at(1)), 0)


def test_memory_follows_the_scene(monkeypatch):
    monkeypatch.setattr(build, "MAX_BLOCK_SIZE", 2000)
    monkeypatch.setattr(build, "MAX_THREADS", 1)
    monkeypatch.setattr(merge, "BLOCK", 250)
    splats = road(16000)
    with allocating_at_most(5 * 56 * len(splats)):
        sv.Levels.build(splats)


def test_bad_arguments_of_levels_are_refused(levels):
    with pytest.raises(TypeError, match="expected Splats"):
        sv.Levels.build("scene.ply")
    with pytest.raises(ValueError, match="leaf_size"):
        sv.Levels.build(road(), leaf_size=0)
    with pytest.raises(ValueError, match="kernel"):
        replace(levels, kernel="square")
    for rows in -1, sum(levels.counts), 0.5:
        with pytest.raises(IndexError):
            levels[rows]


@needs_shared
@pytest.mark.long
def test_playbot_at_a_sixteenth_is_as_good_as_its_publishers_level(renderer):
    splats = sv.load(SHARED / "scenes/playbot")
    camera = sv.Camera.look_at((0, -1, -2), (0, -0.35, 0), width=320, height=180)
    instance = renderer.add(splats)
    finest, levels = renderer.capture(camera).rgb, sv.Levels.build(splats)
    for scene in levels.level(4), levels:
        instance.update(scene)
        renderer.budget = 31_500
        assert psnr(renderer.capture(camera).rgb, finest) >= 27
        assert renderer.stats().visible <= 31_500
