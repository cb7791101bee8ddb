"""Discs, rays and lenses look as the oracle and gsplat draw them."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import splatview as sv

from support import oracle
from support.render.checks import (
    all_methods,
    assert_close,
    assert_hits,
    assert_matches_reference,
    assert_shows,
    least_psnr,
    splats_of,
    tiles_and_cpu,
    tiles_are_long,
)
from support.render.scenes import BACKGROUND, CAMERA, cloud, shaped, single, with_lens
from support.shared import SHARED, camera_of, needs_shared, reference_views

LENSES = {
    "pinhole": CAMERA,
    "orthographic": with_lens(25, 20, projection="orthographic"),
    "rational": with_lens(70, 65, 45, 36, distortion=(0.1, 0.08, 0.004, -0.003, 0.01, 0.4, 0.02, 0.001)),
    "fisheye": with_lens(36, 34, projection="fisheye", distortion=(0.06, -0.01, 0.004, 0)),
}


@cache
def mixed(lens):
    """All three kernels in one order, with some splats around the camera and across its plane."""
    parts = [(cloud(50, seed, 1, kernel=kernel), None) for seed, kernel in enumerate(sv.splats.KERNELS)]
    near = [cloud(40, seed, spread=5, scales=(0.1, 1.2), opacities=(0.05, 0.3)) for seed in (4, 5)]
    parts += [
        (replace(near[0], kernel="disc"), None),
        (replace(near[1], kernel="ray"), np.diag([1, -1.3, 1, 1])),
    ]
    return parts, oracle.render(parts, LENSES[lens], BACKGROUND)


def renderer_of(parts, method):
    renderer = sv.Renderer(method=method)
    for part in parts:
        renderer.add(*part)
    return renderer


@all_methods
@pytest.mark.parametrize("lens", LENSES)
@pytest.mark.long
def test_mixed_kernels_through_each_lens_match_the_oracle(lens, method):
    parts, picture = mixed(lens)
    renderer = renderer_of(parts, method)
    frame = renderer.capture(LENSES[lens], background=BACKGROUND)
    assert_shows(renderer, frame, picture)
    assert np.abs(frame.rgb / 255 - picture.colour).max() < 0.03


SHAPES = {
    "discs far under a pixel, which show only their low-pass filter": lambda: shaped(
        (1e-4, 1e-4, 9), kernel="disc"
    ),
    "a disc of scale 1e8": lambda: replace(single((0.2, 0.1, 3), (1e8, 1e8, 1), 0.8), kernel="disc"),
    "flat rays": lambda: shaped((0.3, 0.2, 1e-7), kernel="ray", count=100),
    "a ray around the camera": lambda: replace(single((0.2, 0.1, 0.5), (2, 1, 3)), kernel="ray"),
}


@pytest.mark.parametrize("name", SHAPES)
@tiles_and_cpu
def test_extreme_shapes_match_the_oracle(name, method):
    splats = SHAPES[name]()
    # Empty parts, so that this shares the mixed scene's shaders.
    renderer = renderer_of([(splats,), *((part[:0],) for part, _ in mixed("pinhole")[0])], method)
    picture = oracle.render(splats, CAMERA, BACKGROUND)
    assert picture.alpha.max() > 0.5
    assert_shows(renderer, renderer.capture(CAMERA, background=BACKGROUND), picture)


@pytest.mark.parametrize("lens", ["pinhole", "rational"])
@tiles_and_cpu
@pytest.mark.long
def test_pick_and_every_output_follow_the_kernels_and_the_lens(lens, method):
    (parts, picture), camera = mixed(lens), LENSES[lens]
    renderer = renderer_of(parts, method)
    frame = renderer.capture(camera, depth="median", ids=True, normals=True)
    same = (frame.instance == picture.instance) & (frame.index == picture.index)
    assert same.mean() > 0.995 and {0, 1, 2} <= set(frame.instance.flat)
    assert_hits(frame.depth[same], picture.median[same])
    assert np.quantile(np.abs(frame.normals - picture.normals), 0.99) < 0.01
    for instance in renderer.instances[:3]:
        for other in renderer.instances:
            other.visible = other is instance
        alone = oracle.render(instance.splats, camera)
        y, x = np.unravel_index(np.argmax(alone.alpha * (alone.alpha < 0.7)), alone.alpha.shape)
        hit = renderer.pick(camera, x, y)
        assert oracle.render(instance.splats[hit.index], camera).alpha[y, x] > 0.1
        np.testing.assert_allclose(camera.project(hit.position)[:2], [x + 0.5, y + 0.5], atol=1e-3)


@needs_shared
@tiles_are_long
@pytest.mark.parametrize("name", reference_views("kernels"))
def test_the_reference_views_of_kernels_and_lenses_match_their_images(name, method):
    view = reference_views("kernels")[name]
    frame = sv.Renderer(splats_of(view), method=method).capture(camera_of(view))
    least = least_psnr(method, "auto") if "kernel" in view else 46
    assert_matches_reference(view, frame.rgb, frame.alpha, None, least)


@needs_shared
def test_a_2dgs_file_looks_as_the_original_draws_it():
    (camera,) = sv.load_cameras(SHARED / "faults/discs.cameras.json")
    frame = sv.Renderer(sv.load(SHARED / "faults/discs.ply")).capture(camera)
    assert_close("discs", frame, SHARED / "faults/discs.right.png", 45)
    untrained = replace(sv.load(SHARED / "faults/discs-with-third-size.ply"), kernel="disc")
    assert_close("with a third size", sv.Renderer(untrained).capture(camera), frame, 60)
