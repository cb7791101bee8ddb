"""With onesweep, the shaders that write the keys also count their digits."""

import numpy as np
import pytest

import splatview as sv
from splatview.demo import load_demo
from splatview.sort import tuning


def frames(monkeypatch, algorithm, depth_bits):
    monkeypatch.setattr(tuning, "fastest_algorithm", lambda _: algorithm)
    splats = load_demo()[::6]
    whole = sv.Camera.framing(splats, width=96, height=64)
    close = sv.Camera(whole.view, whole.K * [[4, 1, 1], [1, 4, 1], [1, 1, 1]], 96, 64)
    away = sv.Camera.look_at(whole.position, 2 * whole.position - splats.means[0], width=96, height=64)
    with sv.Renderer(splats, method="tiles", depth_bits=depth_bits) as renderer:
        images = []
        for camera in whole, close, away, whole:  # counts that fall and rise leave stale tables behind
            images.append(renderer.capture(camera).rgba)
            renderer.pick(camera, 48, 32)
        return images


@pytest.mark.parametrize("depth_bits", [16, 24, 32])
@pytest.mark.long
def test_both_sort_algorithms_give_the_same_bytes(monkeypatch, depth_bits):
    expected = frames(monkeypatch, "reduce_scan", depth_bits)
    assert [image.any() for image in expected] == [True, True, False, True]
    assert np.array_equal(frames(monkeypatch, "onesweep", depth_bits), expected)
