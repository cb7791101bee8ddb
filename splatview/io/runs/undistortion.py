"""Undistort photographs as the trainers do, and work out the cameras that they then train with."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...camera import Camera, Matrix
from ...common.metrics import opencv

Maps = tuple[NDArray[np.float32], NDArray[np.float32]]  # the photograph's x and y for each new pixel
Indices = NDArray[np.int_]

COARSE_STEP = 16  # pixels between the samples that first locate a fisheye's valid region


class Undistortion(NamedTuple):
    """A camera as a trainer uses it, and the way to make its photograph fit.

    Attributes:
        camera: The camera after undistortion.
        make_maps: Computes where each pixel comes from. It is None if the photograph fits as it is. Maps
            are as large as the image, so they are made only for a photograph that is read.
        make_mask: Computes an (H, W) mask that is false where the trainer blacks out its own render.
    """

    camera: Camera
    make_maps: Callable[[], Maps] | None = None
    make_mask: Callable[[], NDArray[np.bool_]] | None = None

    def apply(self, photo: NDArray[np.uint8]) -> NDArray[np.uint8]:
        if self.make_maps is None:
            return photo
        cv2 = opencv()
        return cv2.remap(photo, *self.make_maps(), cv2.INTER_LINEAR)


def _shifted(K: Matrix, x: float, y: float) -> Matrix:
    """Move the principal point."""
    return K + np.array([[0, 0, x], [0, 0, y], [0, 0, 0]])


def to_pinhole(camera: Camera, *, exact: bool) -> Undistortion:
    """Undistort to the largest pinhole picture that the photograph fills.

    nerfstudio's way is exact. gsplat overlooks that OpenCV's pixel centres are whole numbers, and that
    cropping moves the principal point. Its scenes have learnt that error, so `exact=False` repeats it.
    """
    pinhole = replace(camera, projection="perspective", distortion=())
    if not camera.distortion:
        return Undistortion(pinhole)
    if find_spec("cv2") is None:
        # This camera is near enough to look through. Reading its photograph will ask for OpenCV.
        return Undistortion(pinhole, make_maps=opencv)
    cv2 = opencv()
    centre_offset = 0.5 if exact else 0
    K = _shifted(camera.K, -centre_offset, -centre_offset)
    terms, size = np.array(camera.distortion), (camera.width, camera.height)
    if camera.projection == "fisheye":
        make_maps = cv2.fisheye.initUndistortRectifyMap
        new_K = cv2.fisheye.estimateNewCameraMatrixForUndistortRectify(K, terms, size, np.eye(3))
        left, top, width, height = 0, 0, camera.width, camera.height
    else:
        make_maps = cv2.initUndistortRectifyMap
        new_K, (left, top, width, height) = cv2.getOptimalNewCameraMatrix(K, terms, size, 0)
    cropped_K = _shifted(new_K, -left, -top)
    trained_K = _shifted(cropped_K, centre_offset, centre_offset) if exact else new_K
    return Undistortion(
        replace(pinhole, K=trained_K, width=width, height=height),
        partial(make_maps, K, terms, np.eye(3), cropped_K, (width, height), cv2.CV_32FC1),
    )


def to_equidistant(camera: Camera) -> Undistortion:
    """Remove a fisheye's polynomial as gsplat does, and crop to the pixels that the photograph reaches."""
    lens = replace(camera, view=np.eye(4), name="")  # views that share a lens then share the cached work
    rows, columns = _valid_region(lens)
    K = _shifted(camera.K, -columns[0], -rows[0])
    return Undistortion(
        replace(camera, distortion=(), K=K, width=len(columns), height=len(rows)),
        make_maps=lambda: _cropped_sources(lens)[0],
        make_mask=lambda: _cropped_sources(lens)[1],
    )


def _sources(lens: Camera, rows: Indices, columns: Indices) -> tuple[Maps, NDArray[np.bool_]]:
    """Find where a grid of equidistant pixels lies in the photograph, and which of them lie inside it."""
    (fx, _, cx), (_, fy, cy), _ = lens.K
    dx, dy = columns[None, :] - cx, rows[:, None] - cy
    gain = np.polyval([*lens.distortion[::-1], 1], (dx / fx) ** 2 + (dy / fy) ** 2)
    # gsplat measures from the image's middle here, and not from the principal point.
    x = (dx * gain + lens.width // 2).astype(np.float32)
    y = (dy * gain + lens.height // 2).astype(np.float32)
    inside = (x > 0) & (x < lens.width - 1) & (y > 0) & (y < lens.height - 1)
    return (x, y), inside


@lru_cache(1)
def _cropped_sources(lens: Camera) -> tuple[Maps, NDArray[np.bool_]]:
    return _sources(lens, *_valid_region(lens))


@lru_cache(16)
def _valid_region(lens: Camera) -> tuple[Indices, Indices]:
    """Find the rows and columns of the box round the pixels that lie inside the photograph.

    A dataset may have a lens for each photograph, so testing every pixel would make it slow to open.
    A coarse grid finds most of the box, and only the lines beyond that are tested in full.
    """
    rows, columns = np.arange(lens.height), np.arange(lens.width)
    coarse_rows = np.append(rows[::COARSE_STEP], rows[-1])
    coarse_columns = np.append(columns[::COARSE_STEP], columns[-1])
    _, inside = _sources(lens, coarse_rows, coarse_columns)
    if not inside.any():
        coarse_rows, coarse_columns = rows, columns
        _, inside = _sources(lens, rows, columns)
    if not inside.any():
        raise ValueError(f"a fisheye's distortion leaves none of its photograph: {lens.distortion}")

    def valid_rows(tried: Indices) -> Indices:
        return tried[_sources(lens, tried, columns)[1].any(axis=1)]

    def valid_columns(tried: Indices) -> Indices:
        return tried[_sources(lens, rows, tried)[1].any(axis=0)]

    return (
        _grown(coarse_rows[inside.any(axis=1)], lens.height, valid_rows),
        _grown(coarse_columns[inside.any(axis=0)], lens.width, valid_columns),
    )


def _grown(known: Indices, count: int, keep_valid: Callable[[Indices], Indices]) -> Indices:
    """Extend the span of the lines known to be valid, until a coarse step beyond either end holds no more."""
    first, last = known.min(), known.max()
    while (before := keep_valid(np.arange(max(first - COARSE_STEP, 0), first))).size:
        first = before.min()
    while (after := keep_valid(np.arange(last + 1, min(last + 1 + COARSE_STEP, count)))).size:
        last = after.max()
    return np.arange(first, last + 1)
