"""Each lens follows its formula, distortion agrees with OpenCV, and impossible lenses are refused."""

import math
import pickle
from dataclasses import replace

import cv2
import numpy as np
import pytest

import splatview as sv

K = np.array([[300.0, 0, 330], [0, 290, 170], [0, 0, 1]])
LENSES = [
    ("perspective", ()),
    ("perspective", (0.1, 0.02, -0.003, 0.002)),
    ("perspective", (-0.18, 0.09, 0.002, -0.001, -0.012)),
    ("perspective", (0.4, 0.1, 0.001, 0.002, 0.01, 0.6, 0.15, 0.02)),
    ("fisheye", ()),
    ("fisheye", (0.06, -0.02, 0.004, -0.0005)),
]


@pytest.mark.parametrize(("projection", "distortion"), LENSES)
def test_project_agrees_with_opencv_and_unproject_inverts_it(projection, distortion):
    camera = sv.Camera(np.eye(4), K, 640, 360, projection=projection, distortion=distortion)
    x, y = np.meshgrid(np.linspace(0, 640, 9), np.linspace(0, 360, 7))
    points = camera.unproject(x, y, 2.5)
    assert points.shape == (7, 9, 3) and camera.unproject(3, 4, 5).shape == (3,)
    np.testing.assert_allclose(camera.project(points), np.dstack([x, y, x * 0 + 2.5]), atol=1e-4)
    model = cv2.fisheye if projection == "fisheye" else cv2
    terms = np.array(distortion or [0.0] * 4)
    theirs, _ = model.projectPoints(points.reshape(1, -1, 3), np.zeros(3), np.zeros(3), K, terms)
    np.testing.assert_allclose(theirs.reshape(7, 9, 2), np.dstack([x, y]), atol=1e-4)


def test_points_beyond_a_barrel_distortions_fold_do_not_come_back_into_the_picture():
    camera = sv.Camera(np.eye(4), K, 640, 360, distortion=(-0.3, 0, 0, 0))
    columns = camera.project([[x, 0, 1] for x in np.linspace(0, 5, 50)])[:, 0]
    assert (np.diff(columns) > 0).all()
    assert np.isnan(camera.unproject(640, 360, 1)[:2]).all()


@pytest.mark.parametrize(
    ("projection", "distortion"),
    [
        ("perspective", [0.1] * 6),
        ("fisheye", [0.1] * 5),
        ("orthographic", [0.1] * 4),
        ("fisheye", [np.nan] * 4),
    ],
)
def test_wrong_coefficients_are_refused(projection, distortion):
    with pytest.raises(ValueError, match="distortion"):
        sv.Camera(np.eye(4), K, 640, 360, projection=projection, distortion=distortion)


def test_distortion_may_be_a_row_vector_as_opencv_returns_it():
    camera = sv.Camera(np.eye(4), K, 640, 360, distortion=np.array([[0.1, 0.2, 0, 0, 0.3]]))
    assert camera.distortion == (0.1, 0.2, 0, 0, 0.3) and camera != replace(camera, distortion=())


@pytest.mark.parametrize(("axes", "ahead", "up"), [("opencv", 1, -1), ("opengl", -1, 1)])
def test_a_pose_looks_along_its_own_axes(axes, ahead, up):
    pose = np.array([[0, 0, 1, 5], [1, 0, 0, 6], [0, 1, 0, 7], [0, 0, 0, 1.0]])
    camera = sv.Camera.from_pose(pose, K, 640, 360, axes=axes)
    np.testing.assert_allclose(camera.project((pose @ [0.2, 0.1 * up, ahead, 1])[:3]), [390, 141, 1])


@pytest.mark.parametrize("projection", ["perspective", "orthographic", "fisheye"])
def test_look_at_spans_its_field_of_view_in_any_projection(projection):
    camera = sv.Camera.look_at((0, 0, -3), (0, 0, 0), fov=90, up=(0, -1e300, 0), projection=projection)
    np.testing.assert_allclose(camera.project([0, 3, 0])[:2], [640, 720])


def looking_ahead(**settings):
    return sv.Camera.look_at((0, 0, 0), (0, 0, 1), **{"width": 200, "height": 100} | settings)


def pixel_centres(camera):
    return np.meshgrid(np.arange(camera.width) + 0.5, np.arange(camera.height) + 0.5)


@pytest.mark.parametrize(
    ("settings", "is_wide", "depth_is_range"),
    [
        ({}, False, False),
        ({"fov": 135, "width": 100}, False, False),
        ({"fov": 136, "width": 50}, True, False),
        ({"fov": 110}, True, False),  # It spans 141 degrees horizontally.
        ({"fov": 110, "distortion": (0.1, 0, 0, 0)}, False, False),
        ({"fov": 170, "projection": "orthographic"}, False, False),
        ({"fov": 180, "width": 100, "projection": "fisheye"}, False, False),
        ({"fov": 91, "projection": "fisheye"}, True, True),
        ({"fov": 88, "projection": "fisheye", "distortion": (-0.03, 0, 0, 0)}, True, True),
        ({"fov": 360, "projection": "fisheye"}, True, True),
        ({"projection": "equirectangular"}, True, True),
    ],
    ids=str,
)
def test_a_lens_is_wide_by_its_longer_side(settings, is_wide, depth_is_range):
    lens = looking_ahead(**settings).lens
    assert (lens.is_wide, lens.depth_is_range) == (is_wide, depth_is_range)


def test_cameras_share_a_lens_unless_its_shaders_would_differ():
    camera = looking_ahead()
    assert camera.lens is sv.Camera.look_at((1, 2, 3), (0, 0, 0), fov=20).lens
    others = [{"projection": "fisheye"}, {"projection": "orthographic"}, {"distortion": (0.1, 0, 0, 0)}]
    assert len({camera.lens, *(replace(camera, **changes).lens for changes in others)}) == 4
    assert b"lenses" not in pickle.dumps(camera)


def test_an_equirectangular_camera_maps_longitude_and_latitude():
    camera = looking_ahead(projection="equirectangular")
    points = [[0, 0, 2], [3, 0, 0], [-1, 0, -1], [0, -1, 1]]
    expected = [[100, 50, 2], [150, 50, 3], [25, 50, 2**0.5], [100, 25, 2**0.5]]
    np.testing.assert_allclose(camera.project(points), expected)
    assert camera.fov == pytest.approx(180)
    assert camera.refitted(300, 100) == camera.resized(300, 100)


@pytest.mark.parametrize(
    "camera",
    [
        looking_ahead(projection="equirectangular"),
        sv.Camera(np.eye(4), [[32, 0, 20], [0, 32, 50], [0, 0, 1]], 200, 100, projection="equirectangular"),
        looking_ahead(projection="fisheye", fov=150),
        looking_ahead(projection="fisheye", fov=140, distortion=(0.01, -0.001, 0, 0)),
        sv.Camera.lidar(np.eye(4), [0.2, 0.1, -0.05, -0.4], 16),
        sv.Camera.lidar(np.eye(4), [-0.3, 0.02, -0.2, 0.1], 16),
        sv.Camera.lidar(np.eye(4), [0], 16),
    ],
    ids=[
        "panorama",
        "turned panorama",
        "fisheye",
        "distorted fisheye",
        "lidar",
        "unsorted lidar",
        "one beam",
    ],
)
def test_a_wide_camera_unprojects_to_a_range_and_projects_back(camera):
    x, y = pixel_centres(camera)
    for offset in 0, 0.3, -0.3:
        points = camera.unproject(x + offset, y + offset, 5)
        np.testing.assert_allclose(np.linalg.norm(points, axis=-1), 5)
        np.testing.assert_allclose(camera.project(points), np.dstack([x + offset, y + offset, 5 + 0 * x]))


def test_a_fisheye_has_no_rays_outside_its_circle():
    assert np.isnan(looking_ahead(projection="fisheye", fov=360).unproject(1, 1, 5)).all()
    # Depth is z here, which no ray at more than a right angle to the axis can reach.
    assert np.isnan(looking_ahead(projection="fisheye", fov=170, width=100).unproject(1, 1, 5)).all()


def test_a_lidar_has_ros_axes_and_a_row_for_each_elevation():
    pose = np.array([[0, -1, 0, 5], [1, 0, 0, 6], [0, 0, 1, 7], [0, 0, 0, 1.0]])
    elevations = np.array([-0.3, 0.02, -0.2, 0.1])
    camera = sv.Camera.lidar(pose, elevations, 8, far=100)
    assert (camera.width, camera.height, camera.far) == (8, 4, 100)
    x, y, z = np.moveaxis((camera.unproject(*pixel_centres(camera), 1) - [5, 6, 7]) @ pose[:3, :3], -1, 0)
    np.testing.assert_allclose(np.arcsin(z), np.tile(elevations[:, None], 8))
    np.testing.assert_allclose(np.arctan2(y, x)[0], math.pi - math.tau * (np.arange(8) + 0.5) / 8)
    rows = camera.project([[6, 6, 8], [6, 6, 6]])[:, 1]
    assert ((rows < 0) | (rows > 4)).all()
    assert pickle.loads(pickle.dumps(camera)) == camera


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: looking_ahead(projection="fisheye", fov=361), "fov"),
        (lambda: looking_ahead(fov=math.nan), "fov"),
        (lambda: looking_ahead(projection="lidar"), "Camera.lidar"),
        (lambda: looking_ahead(elevations=[0.1]), "only a lidar"),
        (lambda: looking_ahead(projection="equirectangular", distortion=[0.1] * 4), "distortion"),
        (lambda: replace(looking_ahead(projection="equirectangular"), width=300), "540 degrees"),
        (lambda: replace(looking_ahead(projection="equirectangular"), height=150), "beyond the pole"),
        (lambda: sv.Camera.lidar(np.eye(4), [0, math.nan], 8), "elevations holds NaN"),
        (lambda: sv.Camera.lidar(np.eye(4), [], 8), "elevations"),
        (lambda: sv.Camera.lidar(np.eye(4), np.zeros((2, 2)), 8), "elevations"),
        (lambda: sv.Camera.lidar(np.eye(4), [15, -15], 8), "Are they degrees"),
        (lambda: sv.Camera.lidar(np.eye(4), [0.1], 0), "columns"),
        (lambda: sv.Camera.lidar(np.eye(4), [0.1, 0], 8).resized(8, 4), "one row for each"),
    ],
)
def test_a_lens_that_cannot_exist_is_refused(make, cause):
    with pytest.raises(ValueError, match=cause):
        make()
