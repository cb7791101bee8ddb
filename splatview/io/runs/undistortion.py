"""How trainers straighten photographs, and the cameras that they then train with."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...camera import Camera, Matrix
from ...common.metrics import opencv

Maps = tuple[NDArray[np.float32], NDArray[np.float32]]  # the photograph's x and y for each new pixel


class Undistortion(NamedTuple):
    camera: Camera
    maps: Callable[[], Maps] | None = None
    mask: NDArray[np.bool_] | None = None  # where it is false, the trainer blacks out its own picture

    def apply(self, photo: NDArray[np.uint8]) -> NDArray[np.uint8]:
        return opencv().remap(photo, *self.maps(), opencv().INTER_LINEAR) if self.maps else photo


def _shifted(K: Matrix, x: float, y: float) -> Matrix:
    return K + np.array([[0, 0, x], [0, 0, y], [0, 0, 0]])


def to_pinhole(camera: Camera, *, exact: bool) -> Undistortion:
    """The largest pinhole picture that the photograph fills.

    nerfstudio's is exact. gsplat's overlooks that OpenCV's pixel centres are whole numbers, and that
    cropping moves the principal point. Its scenes have learnt that, so it is kept.
    """
    plain = replace(camera, projection="perspective", distortion=())
    if not camera.lens:
        return Undistortion(plain)
    if find_spec("cv2") is None:  # near enough to look through; the photograph will ask for OpenCV
        return Undistortion(plain, opencv)
    cv2, half = opencv(), 0.5 if exact else 0
    K, terms, size = (
        _shifted(camera.K, -half, -half),
        np.array(camera.distortion),
        (camera.width, camera.height),
    )
    x, y, (width, height) = 0, 0, size
    if camera.projection == "fisheye":
        model, new = (
            cv2.fisheye,
            cv2.fisheye.estimateNewCameraMatrixForUndistortRectify(K, terms, size, np.eye(3)),
        )
    else:
        model, (new, (x, y, width, height)) = cv2, cv2.getOptimalNewCameraMatrix(K, terms, size, 0)
    cropped = _shifted(new, -x, -y)
    return Undistortion(
        replace(plain, K=_shifted(cropped, half, half) if exact else new, width=width, height=height),
        partial(model.initUndistortRectifyMap, K, terms, np.eye(3), cropped, (width, height), cv2.CV_32FC1),
    )


def to_equidistant(camera: Camera) -> Undistortion:
    """gsplat's: a fisheye without its polynomial, cropped to the pixels that the photograph reaches."""
    shape, maps, mask = _equidistant(replace(camera, view=np.eye(4), name=""))
    return Undistortion(replace(camera, distortion=(), **shape), lambda: maps, mask)


@lru_cache(2)
def _equidistant(camera: Camera) -> tuple[dict[str, Any], Maps, NDArray[np.bool_]]:
    size, focal = np.array([camera.width, camera.height]), np.diag(camera.K)[:2]
    angles = (np.stack(np.meshgrid(*map(np.arange, size)), axis=-1) - camera.K[:2, 2]) / focal
    gain = np.polyval([*camera.distortion[::-1], 1], np.sum(angles**2, axis=-1, keepdims=True))
    source = (angles * gain * focal + size // 2).astype(np.float32)
    mask = np.all((source > 0) & (source < size - 1), axis=-1)
    rows, columns = np.nonzero(mask)
    box = np.s_[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
    height, width = mask[box].shape
    shape = {"K": _shifted(camera.K, -columns.min(), -rows.min()), "width": width, "height": height}
    return shape, (source[box][..., 0].copy(), source[box][..., 1].copy()), mask[box]
