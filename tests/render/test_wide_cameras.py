"""Panoramas, lidars, wide fisheyes and wide pinholes draw the traced picture."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from PIL import Image

import splatview as sv

from support import oracle
from support.devices import plain_device
from support.render.checks import all_methods, assert_close, assert_shows, tiles_and_cpu
from support.render.scenes import BACKGROUND, cloud, joined, shell
from support.shared import SHARED, needs_shared

EYE, SIZE = np.array([0.2, -0.1, 0.3]), {"width": 100, "height": 50}
POSE = np.linalg.inv(sv.Camera.look_at(EYE, (1, 0.4, 2), up=(0.2, -1, 0)).view)


def looking(**settings):
    return replace(sv.Camera.look_at((0, 0, 0), (0, 0, 1), **SIZE | settings), view=np.linalg.inv(POSE))


PANORAMA = looking(projection="equirectangular")
CAMERAS = {
    "panorama": PANORAMA,
    "part of a panorama, across the back": replace(PANORAMA, K=[[30, 0, -40], [0, 30, 40], [0, 0, 1]]),
    "fisheye of 360": looking(projection="fisheye", fov=360, width=51, height=51),
    "distorted fisheye": looking(projection="fisheye", fov=120, distortion=(0.02, -0.001, 0, 0)),
    "pinhole of 165": looking(fov=150),
    "distorted pinhole": looking(fov=125, distortion=(0.002, 0, 0.002, -0.001)),
    "lidar": sv.Camera.lidar(POSE, np.linspace(0.3, -0.9, 20) ** 3 + 0.1, 150, near=0.5, far=4),
    "unsorted lidar": sv.Camera.lidar(POSE, [-0.3, 0.02, -0.2, 0.1, 1.5, 0.1, -1.2], 70),
}
LONG = {"distorted fisheye", "distorted pinhole"}  # Each has shaders of its own.
each_camera = pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.long] if name in LONG else []) for name in CAMERAS]
)


@cache
def surroundings():
    """Return splats of each kernel all around the eye. Some hold the eye, and some are under a pixel."""
    usual = cloud(120, degree=1, spread=3, scales=(0.05, 0.7))
    around_eye = cloud(6, 1, 1, spread=1, scales=(0.3, 4), opacities=(0.05, 0.2))
    tiny = cloud(150, 2, 1, spread=2, scales=(0.003, 0.03), opacities=(0.9, 1))
    # These are at the poles of every lens, on the seam, and straight behind a fisheye.
    on_axes = cloud(12, 3, 1, scales=(0.1, 0.4))
    on_axes = replace(on_axes, means=EYE + np.outer(np.linspace(1, 2, 12), [1, 1, 1]) * axes_of_pose())
    return [
        (joined(usual, around_eye, tiny, on_axes), None),
        (cloud(40, 4, 1, spread=3, scales=(0.1, 1), kernel="disc"), None),
        (cloud(40, 5, 1, spread=3, scales=(0.05, 1), kernel="ray"), np.diag([1, -1.3, 1, 1])),
    ]


def axes_of_pose():
    return np.tile(np.vstack([POSE[:3, :3].T, -POSE[:3, :3].T]), (2, 1))


@cache
def traced(name):
    return oracle.render(surroundings(), CAMERAS[name], BACKGROUND)


def renderer_of(method, adapter=None):
    renderer = sv.Renderer(method=method, adapter=adapter)
    for part in surroundings():
        renderer.add(*part)
    return renderer


@all_methods
@each_camera
def test_a_wide_camera_draws_the_traced_colour_and_depth(name, method):
    renderer, picture = renderer_of(method), traced(name)
    assert CAMERAS[name].lens.is_wide
    frame = renderer.capture(CAMERAS[name], background=BACKGROUND, depth=True)
    assert_shows(renderer, frame, picture)
    assert np.abs(frame.rgb / 255 - picture.colour).max() < 0.02
    covered = picture.alpha > 0.3
    np.testing.assert_allclose(frame.depth[covered], picture.depth[covered], rtol=0.02)


@pytest.mark.parametrize(
    "name", ["panorama", "lidar", pytest.param("pinhole of 165", marks=pytest.mark.long)]
)
@tiles_and_cpu
@pytest.mark.long
def test_a_wide_camera_gives_the_traced_surface_in_a_batch_and_to_pick(name, method):
    renderer, camera, picture = renderer_of(method), CAMERAS[name], traced(name)
    batch = renderer.capture_batch(camera, [np.eye(4), camera.view], depth="median", ids=True, normals=True)
    frame = batch[1]
    same = (frame.instance == picture.instance) & (frame.index == picture.index)
    assert same.mean() > 0.995 and {0, 1, 2} <= set(frame.instance.flat)
    np.testing.assert_allclose(frame.depth[same], picture.median[same], rtol=1e-3)
    assert np.quantile(np.abs(frame.normals - picture.normals), 0.99) < 0.01

    agreeing = 0
    for y, x in np.argwhere(picture.alpha > 0.8)[::97]:
        hit = renderer.pick(camera, x, y)
        if (renderer.instances.index(hit.instance), hit.index) == (frame.instance[y, x], frame.index[y, x]):
            agreeing += 1
            point = camera.unproject(x + 0.5, y + 0.5, picture.median[y, x])
            np.testing.assert_allclose(hit.position, point, atol=5e-3)
    assert agreeing >= 2


@all_methods
@pytest.mark.parametrize("width", [6, 12, 100, 330])
def test_turning_a_panorama_by_half_a_turn_only_moves_its_columns(method, width):
    renderer, camera = renderer_of(method), PANORAMA.resized(width, 40)
    turned = replace(camera, view=np.diag([-1, 1, -1, 1]) @ camera.view)
    first, second = (renderer.capture(each, depth=True).rgb.astype(int) for each in (camera, turned))
    assert np.abs(np.roll(first, width // 2, axis=1) - second).max() <= 2


@tiles_and_cpu
def test_a_panorama_keeps_its_seam_when_its_tile_lists_overflow(method):
    splats = cloud(4000, spread=3, scales=(0.5, 2), opacities=(0.004, 0.02))
    renderer, camera = sv.Renderer(splats, method=method), PANORAMA.resized(400, 40)
    device = renderer.device
    target = device.create_texture(size=(400, 40, 1), format="rgba8unorm", usage="RENDER_ATTACHMENT|COPY_SRC")
    encoder = device.create_command_encoder()
    # The first frame falls back on larger bins.
    renderer.encode(encoder, camera, target, background=(0, 0, 0))
    device.queue.submit([encoder.finish()])
    data = device.queue.read_texture({"texture": target}, {"bytes_per_row": 1600}, target.size)
    first = np.frombuffer(data, np.uint8).reshape(40, 400, 4)[..., :3]
    assert_close("coarse bins", first, renderer.capture(camera).rgb, 50)


@pytest.mark.long
def test_a_lidar_inside_a_sphere_of_flat_splats_finds_its_radius():
    camera = sv.Camera.lidar(POSE, np.radians(np.linspace(15, -25, 16)), 128)
    frame = sv.Renderer(shell(5, 6000)).capture(camera, depth="median", ids=True, normals=True)
    rows, columns = np.indices(frame.depth.shape) + 0.5
    points = camera.unproject(columns, rows, frame.depth)
    assert np.quantile(np.abs(np.linalg.norm(points, axis=-1) - 5), 0.99) < 0.03
    assert np.sum(frame.normals @ POSE[:3, :3].T * points / -5, axis=-1).min() > 0.99


@pytest.mark.long
def test_features_contributions_and_an_occluder_work_through_a_panorama():
    splats = cloud(100, spread=3, scales=(0.1, 0.7))
    splats = replace(splats, attributes={"colour": splats.colors.clip(0)})
    renderer, occluder = sv.Renderer(splats), np.full((50, 100), 2.5)
    picture = oracle.render(splats, PANORAMA, host_depth=occluder)
    frame = renderer.capture(PANORAMA, features="colour", occluder=occluder)
    assert_close("features", frame.features.clip(0, 1), picture.colour, 55)
    (contribution,) = renderer.contributions([PANORAMA])
    assert contribution.total.sum() == pytest.approx(oracle.render(splats, PANORAMA).alpha.sum(), rel=1e-3)


def test_a_lidar_with_hidden_splats_fits_four_bind_groups():
    splats, lidar = shell(2, 300), CAMERAS["lidar"]
    renderer = sv.Renderer(splats, device=plain_device(), method="quads")
    for hidden in splats.means[:, 0] > 0, splats.means[:, 1] > 0:
        renderer.instances[0].hidden = hidden
        assert_close(
            "lidar", renderer.capture(lidar).rgb / 255, oracle.render(splats[~hidden], lidar).colour, 45
        )


def test_a_panorama_of_levels_shows_all_directions_under_a_budget():
    renderer = sv.Renderer(sv.Levels.build(shell(5, 6000)), method="quads")
    renderer.budget = 2000
    assert np.quantile(renderer.capture(PANORAMA).alpha, 0.02) > 128
    assert renderer.stats().visible <= 2000


@needs_shared
@pytest.mark.parametrize("name", ["fisheye-200", "pinhole-150"])
def test_the_painted_room_matches_its_traced_picture(name):
    (camera,) = sv.load_cameras(SHARED / f"faults/{name}.cameras.json")
    frame = sv.Renderer(sv.load(SHARED / "faults/painted-room.ply")).capture(camera)
    right = np.asarray(Image.open(SHARED / f"faults/{name}.right.png"))[..., :3]
    rows, columns = np.indices(right.shape[:2]) + 0.5
    in_circle = np.hypot(columns - 128, rows - 96) < (96 if camera.projection == "fisheye" else np.inf)
    assert_close(name, frame.rgb[in_circle][None], right[in_circle][None], 48)


@pytest.mark.parametrize("name", ["panorama", "lidar", "fisheye of 360"])
def test_extreme_splats_leave_a_wide_picture_finite_and_right(name):
    shapes = [(1e8, 1e8, 1e-3), (1e-9, 1e-9, 1e-9), (50, 1e-6, 1e-6), (1, 1, 1e-9), (1e3, 1e3, 1e3)]
    splats = cloud(60, degree=1, spread=2, opacities=(0.02, 0.1))
    splats = replace(splats, scales=np.tile(shapes, (12, 1)), means=np.vstack([EYE, splats.means[1:]]))
    far = cloud(20, 1, 1, spread=1e7, scales=(1e5, 3e6))
    renderer, camera = sv.Renderer(joined(splats, far), method="tiles"), CAMERAS[name]
    frame = renderer.capture(camera, background=BACKGROUND, depth=True)
    assert np.isfinite(frame.depth).all()
    assert_close(name, frame.rgb, oracle.render(joined(splats, far), camera, BACKGROUND).colour, 45)


@pytest.mark.mesa
@pytest.mark.long
@all_methods
@pytest.mark.parametrize("name", ["panorama", "unsorted lidar"])
def test_a_wide_camera_draws_the_traced_picture_on_opengl(name, method):
    renderer = renderer_of(method, adapter="opengl")
    assert_shows(renderer, renderer.capture(CAMERAS[name], background=BACKGROUND), traced(name))
