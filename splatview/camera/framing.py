"""How cameras relate to a scene: what they see of it, where they focus, and which way is up."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..common.arrays import Matrix
from ..splats import Splats
from .camera import Camera
from .viewpoints.subject import SAMPLE_SIZE, bulk_sphere, drawn_scales

MAX_CAMERAS_TRIED = 48
MIN_SHARE_SEEN = 0.01  # The cameras together must see this share of the splats.
MIN_SPAN = 0.02  # One of them must see the scene span this share of its picture's diagonal.


def sample_of(scenes: Sequence[Splats]) -> Splats:
    """Return about `SAMPLE_SIZE` splats that stand for all the scenes, with the first one's up direction."""
    step = max(1, sum(map(len, scenes)) // SAMPLE_SIZE)
    origin = next((scene for scene in scenes if len(scene)), scenes[0]).origin
    return Splats(
        np.concatenate([scene.means[::step] + np.subtract(scene.origin, origin) for scene in scenes]),
        np.concatenate([scene.quats[::step] for scene in scenes]),
        np.concatenate([drawn_scales(scene, step) for scene in scenes]),
        np.concatenate([scene.opacities[::step] for scene in scenes]),
        np.concatenate([scene.sh[::step, :1] for scene in scenes]),
        up=scenes[0].up,
        origin=origin,
    )


def stated_up(splats: Splats) -> tuple[float, float, float] | None:
    """Return the scene's up direction, or `None` if it is the default, which a silent file gets."""
    return None if splats.up == Splats.up else splats.up


def sees_scene(cameras: Sequence[Camera], splats: Splats) -> bool:
    """Return `False` if the cameras look past nearly all of the splats, or see them only as a speck."""
    if not len(splats):
        return True
    step = max(1, len(splats) // 5000)
    means, sizes = splats.means[::step] + np.array(splats.origin), drawn_scales(splats, step).max(axis=1)
    is_seen, greatest_span = np.zeros(len(means), dtype=bool), 0.0
    for camera in cameras[:: math.ceil(len(cameras) / MAX_CAMERAS_TRIED)]:
        points = camera.project(means)
        inside = _in_picture(camera, points)
        if inside.any():
            is_seen |= inside
            distances = 1 if camera.lens.has_parallel_rays else points[inside, 2]
            splat_pixels = 4 * camera.K[0, 0] * np.median(sizes[inside] / distances)
            low, high = np.percentile(points[inside, :2], [2, 98], axis=0)
            span = (math.dist(low, high) + splat_pixels) / math.hypot(camera.width, camera.height)
            greatest_span = max(greatest_span, span)
    return bool(is_seen.mean() >= MIN_SHARE_SEEN and greatest_span >= MIN_SPAN)


def focus_point(camera: Camera, splats: Splats) -> Matrix:
    """Return the point on a camera's axis that it is best turned about."""
    centre, radius = bulk_sphere(splats)
    x, y, depth = (camera.view @ [*centre, 1])[:3]
    is_aimed_at_centre = depth > camera.near and math.hypot(x, y) <= 0.2 * depth
    if not is_aimed_at_centre:  # Then it focuses on the tenth of what it sees that is nearest to its axis.
        points = camera.project(splats.means + np.array(splats.origin))
        points = points[_in_picture(camera, points)]
        off_axis = np.linalg.norm(points[:, :2] - camera.K[:2, 2], axis=1)
        central = points[np.argsort(off_axis)[: len(points) // 10 + 1]]
        depth = np.median(central[:, 2]) if len(central) else radius
    return camera.unproject(camera.K[0, 2], camera.K[1, 2], depth)


def up_of(cameras: Sequence[Camera]) -> Matrix:
    """Return the up direction of photographs that were taken roughly level, as a unit vector."""
    axes = np.array([camera.view[:2, :3] for camera in cameras])
    rights, downs = (axes / np.linalg.norm(axes, axis=2, keepdims=True)).transpose(1, 0, 2)
    mean = -downs.mean(axis=0)
    if np.linalg.norm(mean) < 0.05:  # As many are upside down as are upright.
        return -downs[0]
    # People tilt a camera but seldom roll it, so the mean loses whatever lies along the cameras' right axes.
    up = np.linalg.solve(np.eye(3) + 100 * rights.T @ rights / len(rights), mean)
    return up / np.linalg.norm(up)


def _in_picture(camera: Camera, points: Matrix) -> NDArray[np.bool_]:
    """Return which of the points that `camera.project` gave, (N, 3), the camera shows."""
    low, high = (0, 0, camera.near), (camera.width, camera.height, camera.far)
    return np.logical_and.reduce((points >= low) & (points <= high), axis=1)
