"""How cameras relate to a scene: what they see of it, where they focus, and which way is up."""

from collections.abc import Sequence

import numpy as np

from ..common.arrays import Matrix
from ..splats import Splats
from .camera import Camera
from .subject import SAMPLE_SIZE, bulk_sphere, longest_scales

CAMERAS_TRIED = 48
LEAST_SHARE_SEEN = 0.01  # of the splats, by all cameras together
LEAST_SPAN = 0.02  # of the picture's diagonal, in the camera that sees the scene largest


def sample_of(scenes: Sequence[Splats]) -> Splats:
    """A few round splats that stand for all the scenes, with the first one's up direction."""
    step = max(1, sum(map(len, scenes)) // SAMPLE_SIZE)
    first = next((scene for scene in scenes if len(scene)), scenes[0])
    parts = [
        (
            s.means[::step] + np.subtract(s.origin, first.origin),
            s.quats[::step],
            longest_scales(s, step)[:, None].repeat(3, axis=1),
            s.opacities[::step],
            s.sh[::step, :1],
        )
        for s in scenes
    ]
    return Splats(*map(np.concatenate, zip(*parts, strict=True)), up=scenes[0].up, origin=first.origin)


def stated_up(splats: Splats) -> tuple[float, float, float] | None:
    """The scene's up, unless it is the default, which is what a file that says nothing gets."""
    return None if splats.up == Splats.up else splats.up


def _in_picture(camera: Camera, points: Matrix) -> np.ndarray:
    """Which of these projected points, rows of x, y and depth, the camera shows."""
    low, high = (0, 0, camera.near), (camera.width, camera.height, camera.far)
    return np.logical_and.reduce((points >= low) & (points <= high), axis=1)


def sees_scene(cameras: Sequence[Camera], splats: Splats) -> bool:
    """False where the cameras look past nearly all of the splats, or see them only as a speck."""
    step = max(1, len(splats) // 5000)
    means, size = splats.means[::step] + np.array(splats.origin), longest_scales(splats, step)
    seen, widest = np.zeros(len(means), dtype=bool), 0.0
    for camera in cameras[:: -(-len(cameras) // CAMERAS_TRIED)]:
        points = camera.project(means)
        inside = _in_picture(camera, points)
        if inside.any():
            seen |= inside
            distance = 1 if camera.projection == "orthographic" else points[inside, 2]
            splat_span = 4 * camera.K[1, 1] * np.median(size[inside] / distance)
            low, high = np.percentile(points[inside, :2], [2, 98], axis=0)
            widest = max(widest, (np.hypot(*high - low) + splat_span) / np.hypot(camera.width, camera.height))
    return not len(means) or bool(seen.mean() >= LEAST_SHARE_SEEN and widest >= LEAST_SPAN)


def focus_point(camera: Camera, splats: Splats) -> Matrix:
    """The point on the camera's axis that it is best turned about."""
    centre, radius = bulk_sphere(splats)
    x, y, depth = (camera.view @ [*centre, 1])[:3]
    if depth <= camera.near or np.hypot(x, y) > 0.2 * depth:  # aimed elsewhere than at the scene's centre
        points = camera.project(splats.means + np.array(splats.origin))
        points = points[_in_picture(camera, points)]
        off_axis = np.linalg.norm(points[:, :2] - camera.K[:2, 2], axis=1)
        central = points[np.argsort(off_axis)[: len(points) // 10 + 1]]
        depth = np.median(central[:, 2]) if len(central) else radius
    return camera.unproject(camera.K[0, 2], camera.K[1, 2], depth)


def up_of(cameras: Sequence[Camera]) -> Matrix:
    """The up direction of photographs that were taken roughly level, as a unit vector."""
    axes = np.array([camera.view[:2, :3] for camera in cameras])
    rights, downs = (axes / np.linalg.norm(axes, axis=2, keepdims=True)).transpose(1, 0, 2)
    mean = -downs.mean(axis=0)
    if np.linalg.norm(mean) < 0.05:  # as many upside down as upright
        return -downs[0]
    # People tilt a camera but seldom roll it, so up is what is left of the mean once no camera is rolled.
    up = np.linalg.solve(np.eye(3) + 100 * rights.T @ rights / len(rights), mean)
    return up / np.linalg.norm(up)
