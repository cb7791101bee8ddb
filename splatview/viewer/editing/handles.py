"""The handles that move an object along an axis, turn it about one, or move a side of its crop box."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...camera import Camera, Matrix
from ...camera.rotations import rotation_about
from ..marks import AXIS_COLORS, YELLOW, Mark, dots, pixel_distances, ring, segments
from ..rig import affine, camera_axes
from .history import Step
from .objects import SceneObject, about_point

HANDLE_LENGTH = 80  # Logical pixels: the length of an arrow, and the radius of a ring.
GRIP = 12  # Logical pixels within which the pointer takes hold of a handle.
MIN_RING_TILT = 0.25  # The sine of the angle below which a ring counts as seen edge on.
AXES = np.eye(3)


class Handle(NamedTuple):
    """Something that the pointer can drag.

    Attributes:
        marks: Its lines. The first mark is the part that can be held.
        drag: A function from the pixel where the drag began and the present one to the edit so far.
    """

    marks: list[Mark]
    drag: Callable[[Matrix, Matrix], Step]


def handle_at(handles: list[Handle], camera: Camera, pixel: Matrix, pixel_ratio: float) -> Handle | None:
    """Return the nearest handle, if the pixel is close enough to hold it."""
    distances = [pixel_distances(handle.marks[0].lines, camera, pixel).min() for handle in handles]
    if distances and min(distances) <= GRIP * pixel_ratio:
        return handles[int(np.argmin(distances))]
    return None


def move_handles(item: SceneObject, camera: Camera, pixel_ratio: float) -> list[Handle]:
    """Return an arrow along each of the world's axes, except one that points at the camera."""
    centre, start = item.centre, item.instance.transform
    length = _world_length(camera, centre, HANDLE_LENGTH * pixel_ratio)
    if not length:
        return []

    def arrow(axis: Matrix, color: tuple[float, float, float]) -> Handle:
        def drag(first: Matrix, pixel: Matrix) -> Step:
            distance = _distance_along(camera, centre, axis * length, first, pixel) * length
            return {(item.instance, "transform"): affine(np.eye(3), distance * axis) @ start}

        tip = centre + length * axis
        side = np.cross(axis, camera_axes(camera)[2])
        side *= 0.07 * length / np.linalg.norm(side)
        head = segments(np.array([tip - 0.14 * length * axis + side, tip, tip - 0.14 * length * axis - side]))
        shaft = np.array([[centre + 0.2 * length * axis, tip]])
        return Handle([Mark(np.concatenate([shaft, head]), color, 1.5)], drag)

    forward = camera_axes(camera)[2]
    return [
        arrow(axis, color)
        for axis, color in zip(AXES, AXIS_COLORS, strict=True)
        if abs(axis @ forward) < 0.99
    ]


def turn_handles(item: SceneObject, camera: Camera, pixel_ratio: float) -> list[Handle]:
    """Return a ring about each of the world's axes."""
    centre, start = item.centre, item.instance.transform
    radius = _world_length(camera, centre, HANDLE_LENGTH * pixel_ratio)
    if not radius:
        return []

    def circle(axis: Matrix, color: tuple[float, float, float]) -> Handle:
        def drag(first: Matrix, pixel: Matrix) -> Step:
            angle = _angle_about(camera, centre, axis, radius, first, pixel)
            return {(item.instance, "transform"): about_point(centre, rotation_about(axis, angle)) @ start}

        return Handle([Mark(segments(ring(centre, axis, radius)), color, 1.3)], drag)

    return [circle(axis, color) for axis, color in zip(AXES, AXIS_COLORS, strict=True)]


def crop_handles(item: SceneObject, camera: Camera, pixel_ratio: float) -> list[Handle]:
    """Return a dot in the middle of each side of the crop box."""
    start, linear = item.crop_box, item.instance.transform[:3, :3]

    def face(side: int, axis: int) -> Handle:
        middle = start.mean(axis=0)
        middle[axis] = start[side, axis]
        point = item.to_world(middle)

        def drag(first: Matrix, pixel: Matrix) -> Step:
            box = start.copy()
            box[side, axis] += _distance_along(camera, point, linear[:, axis], first, pixel)
            return {(item.instance, "crop"): np.sort(box, axis=0)}

        return Handle([dots(point, YELLOW, 6)], drag)

    return [face(side, axis) for side in range(2) for axis in range(3)]


def _world_length(camera: Camera, point: Matrix, pixels: float) -> float:
    """Return the length that covers the given pixels at a point, or 0 if the point is not in front."""
    x, y, depth = camera.project(point)
    length = math.dist(camera.unproject(x, y, depth), camera.unproject(x + 1, y, depth)) * pixels
    return length if depth > camera.near and math.isfinite(length) else 0


def _ray(camera: Camera, pixel: Matrix) -> tuple[Matrix, Matrix]:
    """Return a point on a pixel's ray, and the ray's unit direction."""
    near, far = camera.unproject(pixel[0], pixel[1], np.array([1.0, 2.0]))
    return near, (far - near) / np.linalg.norm(far - near)


def _distance_along(camera: Camera, point: Matrix, vector: Matrix, first: Matrix, last: Matrix) -> float:
    """Return how many times `vector` a drag between two pixels goes along the line through a point."""

    def nearest_to_ray(pixel: Matrix) -> float:
        origin, direction = _ray(camera, pixel)
        across = vector - (vector @ direction) * direction
        # The floor keeps a line that points at the camera from shooting off.
        squared_length = max(float(across @ across), 1e-3 * float(vector @ vector), 1e-300)
        return float(across @ (origin - point)) / squared_length

    distance = nearest_to_ray(last) - nearest_to_ray(first)
    return distance if math.isfinite(distance) else 0.0


def _angle_about(
    camera: Camera, centre: Matrix, axis: Matrix, radius: float, first: Matrix, last: Matrix
) -> float:
    """Return the angle by which a drag between two pixels turns a ring."""
    _, sight = _ray(camera, camera.project(centre)[:2])
    if abs(sight @ axis) < MIN_RING_TILT:
        # The ring looks like a line, so the drag rolls its near side along.
        tangent = np.cross(sight, axis)
        return _distance_along(camera, centre, radius * tangent / np.linalg.norm(tangent), first, last)

    def in_plane(pixel: Matrix) -> Matrix:
        origin, direction = _ray(camera, pixel)
        return origin + direction * ((centre - origin) @ axis / (direction @ axis or 1e-30)) - centre

    start, end = in_plane(first), in_plane(last)
    angle = math.atan2(np.cross(start, end) @ axis, start @ end)
    return angle if math.isfinite(angle) else 0.0
