"""`Levels` by the CPU method."""

import threading
from dataclasses import replace

import numpy as np
import pytest

import splatview as sv
from splatview.render.cpu import levels as cpu_levels
from splatview.testing import psnr

from support.levels.roads import camera_at, encoded, from_above, road, until_loaded


@pytest.fixture(scope="module")
def levels():
    return sv.Levels.build(road(degree=1))


class Chunks:
    """Chunks that come only while the gate is open, and of which some are damaged."""

    def __init__(self, levels, gated=(), damaged=()):
        self.chunks, self.gated, self.damaged = levels.chunks, set(gated), set(damaged)
        self.gate = threading.Event()

    def __getitem__(self, number):
        if number in self.damaged:
            raise sv.FormatError(f"chunk {number} is damaged")
        assert number not in self.gated or self.gate.wait(20)
        return self.chunks[number]


def under_budget(levels, budget, method="cpu"):
    renderer = sv.Renderer(levels, method=method)
    renderer.budget = budget
    return renderer


@pytest.mark.parametrize("budget", [None, 900, 100])
def test_the_cpu_method_draws_the_same_levels_as_tiles(levels, budget):
    cameras = [camera_at(0), camera_at(30, -1), from_above()]
    found, wanted = (
        under_budget(levels, budget, m).capture_batch(cameras, ids=True) for m in ("cpu", "tiles")
    )
    assert psnr(np.vstack(found.rgb), np.vstack(wanted.rgb)) > 55
    assert np.mean(found.index == wanted.index) > 0.995


def test_a_walk_on_the_cpu_keeps_few_ranges_and_its_captures_repeat(levels, monkeypatch):
    monkeypatch.setattr(cpu_levels, "MIN_SPARE_SPLATS", 0)
    renderer = under_budget(levels, 600)
    first = renderer.capture(camera_at(0))
    (held,) = renderer._engines.current().scene._stored.values()
    for z in range(0, 40, 2):
        renderer.capture(camera_at(z))
        assert sum(each.splat_count for each in held.packed.values()) <= 1200
    np.testing.assert_array_equal(renderer.capture(camera_at(0)).rgba, first.rgba)


def test_encode_on_the_cpu_draws_a_fallback_level_while_finer_ones_load(levels):
    chunks, camera = Chunks(levels, gated=levels.range_chunks[:-1].ravel()), camera_at(0)
    renderer = under_budget(replace(levels, chunks=chunks), None)
    first = encoded(renderer, camera)
    assert renderer.loading == len(levels)
    chunks.gate.set()
    *_, last = until_loaded(renderer, camera)
    for image, level in (first, -1), (last, 0):
        assert psnr(image[..., :3], sv.Renderer(levels.level(level), method="cpu").capture(camera).rgb) > 55


def test_on_the_cpu_a_damaged_chunk_is_a_warning_on_screen_and_an_error_in_a_capture(levels):
    chunks, camera = Chunks(levels, damaged=levels.range_chunks[0]), camera_at(0)
    renderer = under_budget(replace(levels, chunks=chunks), None)
    with pytest.warns(UserWarning, match="is damaged. Other levels take its place"):
        *_, last = until_loaded(renderer, camera)
    assert psnr(last[..., :3], sv.Renderer(levels.level(1), method="cpu").capture(camera).rgb) > 55
    assert renderer.load_errors and renderer.pick(camera, 28, 30).index >= len(levels)
    with pytest.raises(sv.FormatError, match="is damaged"):
        renderer.capture(camera)
    chunks.damaged.clear()
    assert renderer.capture(camera, ids=True).index.max() < len(levels) and not renderer.load_errors
