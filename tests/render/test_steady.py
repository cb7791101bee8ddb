"""Frames repeat exactly, and cost nothing but their drawing."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import splatview as sv

from support.calls import lasting_objects, native_calls
from support.devices import submit
from support.render.checks import both_methods, encoded, target_for
from support.render.scenes import CAMERA, cloud, joined

pytestmark = both_methods

ELSEWHERE = sv.Camera.look_at((0, 0.2, 0.5), (1, 0, 9), width=300, height=200)


def with_ties():
    """Enough to cut the tiles' lists, and each splat has a twin of another colour at the same depth."""
    splats = cloud(12_000, scales=(0.01, 0.05))
    return joined(splats, replace(splats, sh=-splats.sh))


def circling(count):
    turns = np.linspace(0, 6, count)
    return [
        sv.Camera.look_at((4 * np.sin(t), -1, 4 * np.cos(t)), (0, 0, 0), width=40, height=30) for t in turns
    ]


@pytest.mark.parametrize("depth_bits", [16, 32])
def test_the_same_input_gives_the_same_bytes_whatever_came_before(method, depth_bits):
    def bytes_of(renderer):
        frame = renderer.capture(CAMERA, depth=True, dtype=np.float32)
        assert frame.alpha.max() > 0.9
        return frame.rgba.tobytes() + frame.depth.tobytes()

    splats = with_ties()
    renderer = sv.Renderer(splats, method=method, depth_bits=depth_bits)
    first = bytes_of(renderer)
    assert bytes_of(renderer) == first
    renderer.capture(ELSEWHERE)
    assert bytes_of(renderer) == first
    other = renderer.add(cloud(40_000, seed=1, scales=(0.005, 0.01)))
    renderer.capture(CAMERA)
    renderer.remove(other)
    assert bytes_of(renderer) == first
    assert bytes_of(sv.Renderer(splats, method=method, depth_bits=depth_bits)) == first


def test_encode_repeats_its_bytes(method):
    renderer = sv.Renderer(with_ties(), method=method)
    first = encoded(renderer, CAMERA)
    encoded(renderer, ELSEWHERE)
    np.testing.assert_array_equal(encoded(renderer, CAMERA), first)


def test_a_steady_frame_creates_nothing_and_waits_for_nothing(method):
    renderer, cameras = sv.Renderer(cloud(), method=method), circling(18)
    target = target_for(renderer, cameras[0])

    def draw(camera):
        for colour in None, (0, 0, 0):
            submit(renderer.device, partial(renderer.encode, camera=camera, target=target, background=colour))

    with native_calls() as first:
        draw(cameras[0])
    assert {"wgpuDeviceCreateBindGroup", "wgpuDeviceCreateBuffer"} <= lasting_objects(first).keys()
    with native_calls() as steady:
        for camera in cameras:
            draw(camera)
    assert not lasting_objects(steady)
    assert not steady["wait"]
    assert steady["staging"] <= 2 * len(cameras)


def test_a_host_that_alternates_views_and_targets_creates_nothing(method):
    renderer, cameras = sv.Renderer(cloud(), method=method), [*circling(1), CAMERA, ELSEWHERE]
    targets = [target_for(renderer, camera) for camera in cameras]

    def draw_all():
        for camera, target in zip(cameras, targets, strict=True):
            submit(renderer.device, partial(renderer.encode, camera=camera, target=target))

    draw_all()
    with native_calls() as steady:
        draw_all()
    assert not lasting_objects(steady)


def test_a_steady_capture_creates_nothing(method):
    renderer, cameras = sv.Renderer(cloud(), method=method), circling(4)
    renderer.capture(cameras[0], depth=True)
    with native_calls() as steady:
        for camera in cameras:
            renderer.capture(camera, depth=True)
    assert not lasting_objects(steady)
    assert steady["wait"], "a capture must wait, so the counter has missed calls"
