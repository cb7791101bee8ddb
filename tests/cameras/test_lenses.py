"""Distortion agrees with OpenCV, and cameras can be made from poses."""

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
def test_project_is_opencv_s_and_unproject_undoes_it_on_arrays(projection, distortion):
    camera = sv.Camera(np.eye(4), K, 640, 360, projection=projection, distortion=distortion)
    x, y = np.meshgrid(np.linspace(0, 640, 9), np.linspace(0, 360, 7))
    points = camera.unproject(x, y, 2.5)
    assert points.shape == (7, 9, 3) and camera.unproject(3, 4, 5).shape == (3,)
    np.testing.assert_allclose(camera.project(points), np.dstack([x, y, x * 0 + 2.5]), atol=1e-4)
    model = cv2.fisheye if projection == "fisheye" else cv2
    terms = np.array(distortion or [0.0] * 4)
    theirs, _ = model.projectPoints(points.reshape(1, -1, 3), np.zeros(3), np.zeros(3), K, terms)
    np.testing.assert_allclose(theirs.reshape(7, 9, 2), np.dstack([x, y]), atol=1e-4)


def test_points_beyond_a_barrel_lens_s_fold_do_not_come_back_into_the_picture():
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


def test_opencv_s_own_row_of_coefficients_is_taken():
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
