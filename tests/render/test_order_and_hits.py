"""Splats can be sorted by distance, and depth lies where the ray hits them."""

from dataclasses import replace

import numpy as np
import pytest

import splatview as sv
from splatview.splats import KERNELS
from splatview.testing import psnr

from support import oracle
from support.render.checks import all_methods, assert_depth, assert_shows, on_cpu_too
from support.render.scenes import BACKGROUND, CAMERA, cloud, with_lens
from support.shared import SHARED, needs_shared


@all_methods
def test_the_order_by_distance_matches_the_oracle_and_is_not_the_default(method):
    splats = cloud(scales=(0.1, 0.5))
    renderer = sv.Renderer(splats, method=method)
    by_depth = renderer.capture(CAMERA, background=BACKGROUND)
    renderer.order = "distance"
    frame = renderer.capture(CAMERA, background=BACKGROUND)
    assert_shows(renderer, frame, oracle.render(splats, CAMERA, BACKGROUND, order="distance"))
    assert psnr(frame, by_depth) < 40
    renderer.order = "depth"
    assert np.array_equal(renderer.capture(CAMERA, background=BACKGROUND).rgb, by_depth.rgb)


def test_in_the_order_by_distance_two_splats_do_not_swap_as_the_camera_turns():
    means, colours = [[-0.3, 0, 3], [0.3, 0, 3.02]], [[1, 0, 0], [0, 0, 1]]
    splats = sv.Splats.from_colors(means, np.eye(4)[[0, 0]], np.ones((2, 3)), [0.99, 0.99], colours)
    renderer = sv.Renderer(splats)

    def nearest_splats():
        cameras = [sv.Camera.look_at((0, 0, 0), (x, 0, 3), width=40, height=30) for x in (-1, 1)]
        return [renderer.pick(camera, *camera.project([0, 0, 3])[:2]).index for camera in cameras]

    assert nearest_splats() == [1, 0]
    renderer.order = "distance"
    assert nearest_splats() == [0, 0]


@needs_shared
def test_the_order_by_distance_closes_the_seams_of_a_cube_map():
    room = sv.load(SHARED / "faults/painted-room.ply")
    ways = (0, 0, 1), (1, 0, 0)
    faces = [sv.Camera.look_at((0, 0, 0), way, fov=90, width=256, height=256) for way in ways]

    def seam_and_usual_step(kernel, order):
        renderer = sv.Renderer(replace(room, kernel=kernel), method="quads")
        renderer.order = order
        left, right = (renderer.capture(face).rgb.astype(int) for face in faces)
        return np.abs(left[:, -1] - right[:, 0]).mean(), np.abs(left[:, -1] - left[:, -2]).mean()

    seam, usual_step = seam_and_usual_step("ray", "distance")
    assert seam < 1.3 * usual_step
    # Ellipses keep a little of it, because each face flattens them in its own way.
    assert seam_and_usual_step("ellipse", "distance")[0] < seam_and_usual_step("ellipse", "depth")[0] / 2


@needs_shared
@pytest.mark.parametrize("kernel", KERNELS)
@on_cpu_too
def test_the_median_depth_of_a_flat_floor_is_within_half_a_percent(kernel):
    (camera,) = sv.load_cameras(SHARED / "faults/disc-floor.cameras.json")
    renderer = sv.Renderer(replace(sv.load(SHARED / "faults/disc-floor.ply"), kernel=kernel))
    right = np.load(SHARED / "faults/disc-floor.right.npy")
    depth = renderer.capture(camera, depth="median").depth
    on_floor = depth > 0  # The right depths are those of an endless plane.
    assert on_floor.mean() > 0.5
    assert np.abs(depth[on_floor] / right[on_floor] - 1).max() < 0.005
    y, x = np.argwhere(on_floor)[on_floor.sum() // 2]
    assert camera.project(renderer.pick(camera, x, y).position)[2] == pytest.approx(right[y, x], rel=0.005)


@pytest.mark.parametrize(
    "camera",
    [
        with_lens(25, 20, projection="orthographic"),
        pytest.param(with_lens(36, 34, projection="fisheye"), marks=pytest.mark.long),
    ],
    ids=["orthographic", "fisheye"],
)
@on_cpu_too
def test_median_depth_is_the_hit_through_other_lenses(camera):
    splats = cloud(scales=(0.1, 0.4))
    splats = replace(splats, scales=splats.scales * (1, 1, 0.02))
    frame, picture = (
        sv.Renderer(splats).capture(camera, depth="median", ids=True),
        oracle.render(splats, camera),
    )
    assert_depth(frame.depth, picture.median, (frame.index == picture.index) & (picture.index >= 0))


@all_methods
def test_expected_depth_uses_the_hits_of_discs_and_rays_and_the_centres_of_ellipses(method):
    parts = [
        (cloud(60, seed, 1, scales=(0.1, 0.6), kernel=kernel), None) for seed, kernel in enumerate(KERNELS)
    ]
    renderer, picture = sv.Renderer(method=method), oracle.render(parts, CAMERA)
    for part in parts:
        renderer.add(*part)
    assert_depth(renderer.capture(CAMERA, depth=True).depth, picture.depth, picture.alpha)


@on_cpu_too
def test_the_hit_on_a_splat_that_is_seen_edge_on_stays_within_it():
    splats = sv.Splats.from_colors([[0, 0.004, 4]], [[1, 0, 0, 0]], [[1, 1e-6, 0.1]], [1], [[1, 1, 1]])
    camera = sv.Camera.look_at((0, 0, 0), (0, 0, 1), width=40, height=30)
    depth = sv.Renderer(splats).capture(camera, depth="median").depth
    assert depth.any() and np.abs(depth[depth > 0] - 4).max() < 0.35
