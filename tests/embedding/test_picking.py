"""Depth, picks and statistics."""

from dataclasses import replace

import numpy as np
import pytest

import splatview as sv
from splatview.render.storage import pages

from support import oracle
from support.devices import plain_device
from support.embedding.hosting import CAMERA, HEIGHT, SCENE, WIDTH, balls, cloud, expected, placement
from support.render.checks import shaders_only

LENSES = {
    "perspective": CAMERA,
    "orthographic": replace(CAMERA, K=[[16, 0, 28], [0, 16, 20], [0, 0, 1]], projection="orthographic"),
    "fisheye": replace(CAMERA, projection="fisheye"),
}


def test_expected_depth_matches_the_oracle_and_is_zero_where_nothing_shows(any_renderer, monkeypatch):
    any_renderer.add(SCENE)
    frame, (_, alpha, depth, *_) = any_renderer.capture(CAMERA, depth=True, dtype=np.float32), expected()
    assert frame.depth.dtype == np.float32
    assert (alpha > 0.5).sum() > 500
    np.testing.assert_allclose(frame.depth[alpha > 0.5], depth[alpha > 0.5], rtol=0.003)
    assert np.array_equal(frame.depth == 0, frame.alpha == 0)
    # A rasteriser snaps corners to its grid, so a splat right at the cut-off may fall on either side.
    monkeypatch.setattr(oracle, "MIN_ALPHA", 0.99 / 255)
    empty = oracle.render(SCENE, CAMERA).alpha == 0
    assert empty.sum() > 250
    assert not frame.depth[empty].any()
    assert any_renderer.capture(CAMERA).depth is None


@pytest.mark.parametrize("offset", [-6, 1e6], ids=["behind the camera", "beyond half floats"])
def test_orthographic_depth_may_be_negative_or_large(renderer, offset):
    camera = replace(LENSES["orthographic"], view=placement((0, 0, offset)), near=-10)
    renderer.add(balls([[0, 0, 0]], 0.3, 0.9))
    assert renderer.capture(camera, depth=True).depth[20, 28] == pytest.approx(offset, rel=0.003)


def weights_at(footprints, x, y):
    """Return each splat's blend weight at a pixel."""
    offsets = (x + 0.5, y + 0.5) - footprints.centre
    distances = np.einsum("ni,nij,nj->n", offsets, np.linalg.inv(footprints.covariance), offsets)
    alphas = footprints.opacity * np.exp(-distances / 2)
    alphas[alphas < oracle.MIN_ALPHA] = 0
    in_front = footprints.depth[None] < footprints.depth[:, None]
    return alphas * np.where(in_front, 1 - alphas, 1).prod(axis=1)


@pytest.mark.parametrize("lens", LENSES)
def test_pick_finds_the_splat_with_the_greatest_blend_weight(one_renderer, lens):
    camera = LENSES[lens]
    parts = [(SCENE[:0], None), (cloud(300, seed=7), placement(scale=0.5)), (SCENE, placement((0.3, 0, 0)))]
    instances = [one_renderer.add(*part) for part in parts]
    labels = [(i, index) for i in instances for index in range(len(i.splats))]
    projected = [oracle.project(splats, camera, matrix) for splats, matrix in parts]
    footprints = oracle.Footprints(*map(np.concatenate, zip(*projected, strict=True)))
    for x, y in (21, 20), (26, 16), (30, 24), (42, 12):
        hit, best = one_renderer.pick(camera, x + 0.9, y), weights_at(footprints, x, y).argmax()
        assert (hit.instance, hit.index) == labels[best]
        splat = oracle.Footprints(*(field[best] for field in footprints))
        depth = oracle.hit_depths(splat, *oracle.rays(camera), camera, wide=False)[y, x]
        assert camera.project(hit.position)[:2] == pytest.approx([x + 0.5, y + 0.5])
        assert camera.project(hit.position)[2] == pytest.approx(depth, rel=1e-3)


def test_pick_sees_past_haze_and_ignores_what_is_not_drawn(one_renderer):
    assert one_renderer.pick(CAMERA, 28, 20) is None
    instance = one_renderer.add(balls([[0, 0, -1], [0, 0, 0], [0, 0, 1]], 0.3, [0.1, 0.9, 1]))
    assert one_renderer.pick(CAMERA, 28, 20).index == 1
    assert one_renderer.pick(CAMERA, 0, 0) is None
    instance.crop = (-1, -1, 0.5), (1, 1, 2)
    assert one_renderer.pick(CAMERA, 28, 20).index == 2
    instance.visible = False
    assert one_renderer.pick(CAMERA, 28, 20) is None


def test_pick_counts_indices_across_pages_and_through_a_crowd(one_renderer, monkeypatch):
    monkeypatch.setattr(pages, "MAX_PAGE_BYTES", 2**16)
    means = np.tile(CAMERA.unproject(28.5, 20.5, 4), (4600, 1))
    means[-3] = CAMERA.unproject(28.5, 20.5, 3)
    one_renderer.add(balls(means, 0.02, 0.6))
    assert one_renderer.pick(CAMERA, 28, 20).index == len(means) - 3


def test_a_pick_does_not_change_the_next_image(renderer):
    renderer.add(SCENE)
    before = renderer.capture(CAMERA).rgba
    assert renderer.pick(replace(CAMERA, view=placement((0, 0, 30))), 28, 20)
    assert np.array_equal(renderer.capture(CAMERA).rgba, before)


@pytest.mark.parametrize("pixel", [(-1, 0), (WIDTH, 0), (0, HEIGHT), (np.nan, 0)])
def test_pick_refuses_a_pixel_outside_the_image(one_renderer, pixel):
    with pytest.raises(ValueError, match="outside the 56x40 image"):
        one_renderer.pick(CAMERA, *pixel)


@shaders_only
def test_stats_count_the_visible_splats_and_time_each_stage(renderer):
    assert renderer.stats() == sv.Stats()
    renderer.add(balls([[0, 0, 0], [0.5, 0, 0], [0, 0, -9], [50, 0, 0]], 0.1, 0.9))
    renderer.add(SCENE).visible = False
    renderer.capture(CAMERA)
    stats, tiles = renderer.stats(2), renderer.method == "tiles"
    assert stats.visible == 2
    assert stats.pairs >= 2 if tiles else stats.pairs == 0
    assert {"project", "sort", "blend", "composite"} <= stats.stage_ms.keys()
    assert sum(stats.stage_ms.values()) == pytest.approx(sum(stats.shader_ms.values()))


def test_stats_need_no_timestamps():
    renderer = sv.Renderer(SCENE[:9], device=plain_device(), method="quads")
    renderer.capture(CAMERA)
    stats = renderer.stats()
    assert stats.visible == 9
    assert bool(stats.stage_ms) == (renderer.adapter.kind == "cpu")  # A CPU adapter is timed by the clock.


def test_stats_time_more_passes_than_one_query_set_holds(one_renderer, monkeypatch):
    monkeypatch.setattr("splatview.gpu.timers.MAX_QUERIES", 64)
    one_renderer.add(SCENE[:9])
    one_renderer.capture(CAMERA)
    assert "blend" in one_renderer.stats(5).stage_ms


@pytest.mark.parametrize("frames", [0, 51, 2.5])
def test_stats_refuse_a_bad_frame_count(one_renderer, frames):
    with pytest.raises(ValueError, match="frames must"):
        one_renderer.stats(frames)
