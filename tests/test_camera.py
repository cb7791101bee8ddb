"""Camera: construction, projection, and a host engine's matrices."""

import math
import pickle
from dataclasses import replace

import numpy as np
import pytest

import splatview as sv

K = [[520, 0, 210.5], [0, 410, 250.25], [0, 0, 1]]
POSED = sv.Camera(sv.Camera.look_at((1, -2, -4), (0, 0.5, 0)).view, K, 640, 360)
POINTS = np.random.default_rng(0).uniform(-1, 1, (20, 3))
HOST_CAMERAS = [
    replace(POSED, **settings, reversed_z=reversed_z)
    for reversed_z in (False, True)
    for settings in (
        {"near": 0.1, "far": 50},
        {"near": 0.1},
        {"near": -3, "far": 50, "projection": "orthographic"},
    )
]


def test_look_at_has_opencv_axes_and_a_vertical_field_of_view():
    camera = sv.Camera.look_at((0, 0, -2), (0, 0, 0), fov=90, width=200, height=100)
    pixels = camera.project([[0, 0, 0], [1, 0, 0], [0, -2, 0]])
    np.testing.assert_allclose(pixels, [[100, 50, 2], [125, 50, 2], [100, 0, 2]], atol=1e-9)
    np.testing.assert_allclose(camera.position, [0, 0, -2])
    assert camera.fov == pytest.approx(90)


@pytest.mark.parametrize("up", [(0, 0, 1), (0, 1, 0), (1, 0, 0), (1, 2, 3)])
@pytest.mark.parametrize("eye", [(0, 0, 3), (0, -3, 0), (1, 2, 3)])
def test_look_at_is_a_rotation_even_along_up(up, eye):
    camera = sv.Camera.look_at(eye, (0, 0, 0), up=up)
    rotation = camera.view[:3, :3]
    np.testing.assert_allclose(rotation @ rotation.T, np.eye(3), atol=1e-12)
    assert np.linalg.det(rotation) == pytest.approx(1)
    np.testing.assert_allclose(camera.project([0, 0, 0]), [640, 360, np.linalg.norm(eye)])
    assert rotation[0] @ up == pytest.approx(0, abs=1e-12)
    assert rotation[1] @ up < 1e-12


@pytest.mark.parametrize(
    ("projection", "x"), [("perspective", 520), ("orthographic", 2 * 520), ("fisheye", 520 * math.pi / 4)]
)
def test_each_projection_follows_its_formula(projection, x):
    camera = sv.Camera(np.eye(4), K, 640, 360, projection=projection)
    np.testing.assert_allclose(camera.project([2, 0, 2]), [210.5 + x, 250.25, 2])
    camera = replace(POSED, projection=projection)
    np.testing.assert_allclose([camera.unproject(*pixel) for pixel in camera.project(POINTS)], POINTS)


@pytest.mark.parametrize("camera", HOST_CAMERAS)
def test_a_host_draws_points_on_the_same_pixels(camera):
    view, projection = camera.to_matrices()

    def device_coordinates(points):
        clip = np.column_stack([points, np.ones(len(points))]) @ (projection @ view).T
        return clip[:, :3] / clip[:, 3:]

    pixels = (device_coordinates(POINTS)[:, :2] * [1, -1] + 1) * [320, 180]
    np.testing.assert_allclose(pixels, camera.project(POINTS)[:, :2], atol=1e-9)
    ends = device_coordinates(
        [camera.unproject(9, 9, depth) for depth in (camera.near, min(camera.far, 1e12))]
    )
    np.testing.assert_allclose(ends[:, 2], [1, 0] if camera.reversed_z else [0, 1], atol=1e-9)


@pytest.mark.parametrize("camera", HOST_CAMERAS)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_hosts_matrices_give_the_camera_back(camera, dtype):
    again = sv.Camera.from_matrices(*(matrix.astype(dtype) for matrix in camera.to_matrices()), 640, 360)
    np.testing.assert_allclose(again.project(POINTS), camera.project(POINTS), atol=1e-3)
    assert (again.near, again.far) == pytest.approx((camera.near, camera.far), rel=1e-3)
    assert (again.projection, again.reversed_z) == (camera.projection, camera.reversed_z)


def opengl_orthographic(near, far):
    """The matrix of glOrtho(-1, 1, -1, 1, near, far)."""
    matrix = np.diag([1, 1, -2 / (far - near), 1])
    matrix[2, 3] = -(far + near) / (far - near)
    return matrix


@pytest.mark.parametrize("camera", HOST_CAMERAS)
def test_opengl_matrices_give_the_camera_back(camera):
    again = sv.Camera.from_matrices(*camera.to_matrices(clip_depth=(-1, 1)), 640, 360, clip_depth=(-1, 1))
    np.testing.assert_allclose(again.project(POINTS), camera.project(POINTS))
    assert (again.near, again.far) == pytest.approx((camera.near, camera.far))
    assert again.reversed_z == camera.reversed_z


@pytest.mark.parametrize(("near", "far"), [(0.1, 100), (0, 1000), (1, 10)])
def test_an_opengl_orthographic_matrix_needs_its_clip_depth(near, far):
    arguments = np.eye(4), opengl_orthographic(near, far).astype(np.float32), 64, 64
    with pytest.raises(ValueError, match=r"OpenGL.*clip_depth=\(-1, 1\)"):
        sv.Camera.from_matrices(*arguments)
    camera = sv.Camera.from_matrices(*arguments, clip_depth=(-1, 1))
    assert (camera.near, camera.far) == pytest.approx((near, far), abs=1e-3)
    assert sv.Camera.from_matrices(*arguments, clip_depth=(0, 1)).near == pytest.approx((near + far) / 2)


def test_a_reversed_perspective_matrix_of_the_other_convention_is_refused():
    camera = replace(POSED, near=0.1, far=50, reversed_z=True)
    with pytest.raises(ValueError, match=r"clip_depth=\(-1, 1\)"):
        sv.Camera.from_matrices(*camera.to_matrices(clip_depth=(-1, 1)), 640, 360)
    with pytest.raises(ValueError, match=r"not OpenGL's.*clip_depth=\(0, 1\)"):
        sv.Camera.from_matrices(*camera.to_matrices(), 640, 360, clip_depth=(-1, 1))
    with pytest.raises(ValueError, match="clip_depth must be"):
        sv.Camera.from_matrices(*camera.to_matrices(), 640, 360, clip_depth=(1, 0))


def test_a_projection_that_flips_y_flips_the_picture():
    view, projection = POSED.to_matrices()
    flipped = sv.Camera.from_matrices(view, np.diag([1, -1, 1, 1]) @ projection, 640, 360)
    np.testing.assert_allclose(flipped.project(POINTS), POSED.project(POINTS) * [1, -1, 1] + [0, 360, 0])


def test_matrices_that_are_no_camera_are_refused():
    view, projection = HOST_CAMERAS[0].to_matrices()
    centred = sv.Camera.look_at((0, 0, -1), (0, 0, 0)).to_matrices()[1]
    for matrix in projection, centred, HOST_CAMERAS[2].to_matrices()[1]:
        with pytest.raises(ValueError, match="transposed"):
            sv.Camera.from_matrices(view, matrix.T, 640, 360)
    with pytest.raises(ValueError, match="transposed"):
        sv.Camera.from_matrices(view.T, projection, 640, 360)
    with pytest.raises(ValueError, match="fisheye"):
        replace(POSED, projection="fisheye").to_matrices()
    with pytest.raises(ValueError, match="distorted"):
        replace(POSED, distortion=(0.1, 0, 0, 0)).to_matrices()
    with pytest.raises(ValueError, match="finite far"):
        replace(POSED, projection="orthographic").to_matrices()


def test_resized_stretches_and_refitted_widens():
    pixels = POSED.project(POINTS)
    np.testing.assert_allclose(POSED.resized(320, 720).project(POINTS), pixels * [0.5, 2, 1])
    np.testing.assert_allclose(POSED.refitted(520, 180).project(POINTS), pixels * [0.5, 0.5, 1] + [100, 0, 0])


def test_a_camera_is_a_value():
    view = np.array(POSED.view)
    camera = sv.Camera(view, K, 640.0, np.int64(360))
    view[0, 3] += 1
    assert {camera, pickle.loads(pickle.dumps(camera))} == {POSED}
    assert camera != replace(camera, view=view)
    assert type(camera.width) is type(camera.height) is int
    with pytest.raises(ValueError, match="read-only"):
        camera.K[0, 0] = 1


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"view": np.eye(3)}, r"view must have shape \(4, 4\)"),
        ({"view": POSED.view.T}, "transposed"),
        ({"view": np.diag([1, 1, 0, 1])}, "cannot be inverted"),
        ({"view": np.full((4, 4), np.nan)}, "NaN"),
        ({"K": np.transpose(K)}, "K must be"),
        ({"K": np.diag([-1, 1, 1])}, "K must be"),
        ({"width": 0}, "width must be a whole number"),
        ({"height": 1.5}, "height must be a whole number"),
        ({"near": 0}, "near must be positive"),
        ({"near": 2, "far": 1}, "less than far"),
        ({"projection": "panorama"}, "projection must be one of"),
    ],
)
def test_wrong_values_are_named(changes, cause):
    with pytest.raises(ValueError, match=cause):
        replace(POSED, **changes)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [({"eye": (0, 0, 0)}, "same point"), ({"up": (0, 0, 0)}, "up must.*not all zero"), ({"fov": 180}, "fov")],
)
def test_look_at_refuses_what_is_no_view(changes, cause):
    with pytest.raises(ValueError, match=cause):
        sv.Camera.look_at(**{"eye": (0, 0, 1), "target": (0, 0, 0)} | changes)
