"""Camera paths for videos: a turntable, and a smooth flight through given cameras."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from .camera import Camera, Matrix, finite_array
from .camera.rotations import angles_of, direction, rotation_about, rotation_of, upright_frame


def orbit(camera: Camera, target: ArrayLike, up: ArrayLike, frames: int) -> list[Camera]:
    """Carry a camera once around an axis. The path starts at the camera, and loops evenly.

    Args:
        camera: The first frame's camera.
        target: A point on the axis, (3,).
        up: The axis's direction: a vector (3,), or a world axis such as `"z"`.
        frames: The number of cameras to make.

    Returns:
        The cameras, named by their frame numbers.

    Raises:
        ValueError: `frames` is under 1, `target` is not finite, or `up` names no direction.
    """
    centre, axis = finite_array("target", target, (3,)), direction("up", up)
    cameras = []
    for index, name in enumerate(_frame_names(frames)):
        turn = np.eye(4)
        turn[:3, :3] = rotation_about(axis, -math.tau * index / frames)  # The world turns against the camera.
        turn[:3, 3] = centre - turn[:3, :3] @ centre
        cameras.append(replace(camera, view=camera.view @ turn, name=name))
    return cameras


def interpolate(cameras: Sequence[Camera], frames: int, *, up: ArrayLike | None = None) -> list[Camera]:
    """Make a smooth path through cameras, which takes equally long from each one to the next.

    The position, the rotation and the intrinsics each follow a cubic spline. Between cameras that are level,
    the horizon stays level.

    Args:
        cameras: Two or more cameras, in order. Every frame has the first one's size and projection.
        frames: The number of cameras to make.
        up: The world's up direction: a vector (3,), or an axis such as `"z"`. By default it is found from the
            cameras. Two that face exactly the same or opposite ways fit many, and a world axis is preferred.

    Returns:
        The cameras, named by their frame numbers.

    Raises:
        ValueError: There are fewer than two cameras, `frames` is under 1, or `up` names no direction.
    """
    if len(cameras) < 2:
        raise ValueError(f"a path needs at least two cameras; got {len(cameras)}")
    first, names = cameras[0], _frame_names(frames)
    times = np.linspace(0, len(cameras) - 1, frames)

    # A mirror or a scale that all the views share is taken out here, and put back at the end.
    _, stretches, axes = np.linalg.svd(first.view[:3, :3])
    stretch = np.sign(np.linalg.det(first.view)) * axes.T * stretches @ axes
    rotations = np.array([camera.view[:3, :3] for camera in cameras]) @ np.linalg.inv(stretch)
    # Heading, roll and pitch each have their own curve, so that a turn and a tilt cannot add up to a roll.
    upright = upright_frame(_level_axis(rotations) if up is None else direction("up", up))
    angles = _spline(np.unwrap([angles_of(upright @ rotation.T) for rotation in rotations], axis=0), times)

    eyes = _spline(np.array([camera.position for camera in cameras]), times)
    Ks = np.array([camera.refitted(first.width, first.height).K for camera in cameras])
    focal_lengths = np.exp(_spline(np.log(Ks[:, [0, 1], [0, 1]]), times))
    principal_points = _spline(Ks[:, :2, 2], times)

    path = []
    for frame, name in enumerate(names):
        view = np.eye(4)
        view[:3, :3] = rotation_of(angles[frame]).T @ upright @ stretch
        view[:3, 3] = -view[:3, :3] @ eyes[frame]
        K = np.diag([*focal_lengths[frame], 1])
        K[:2, 2] = principal_points[frame]
        path.append(replace(first, view=view, K=K, name=name))
    return path


def _level_axis(rotations: Matrix) -> Matrix:
    """Return the axis that is at right angles to every camera's right. A world axis is preferred."""
    rights, down = rotations[:, 0], rotations[:, 1].mean(axis=0)
    world_axis_fits = np.abs(rights).max(axis=0) < 1e-3
    if world_axis_fits.any():
        return np.eye(3)[np.argmax(np.where(world_axis_fits, np.abs(down), -1))]
    # The last term only settles ties, in favour of the cameras' own up.
    return np.linalg.eigh(rights.T @ rights - 1e-5 * np.outer(down, down))[1][:, 0]


def _frame_names(frames: int) -> list[str]:
    """Return frame numbers of one width, so that sorting them by name puts them in order."""
    if frames < 1:
        raise ValueError(f"a path needs at least one frame; got {frames}")
    digits = max(5, len(str(frames - 1)))
    return [str(index).zfill(digits) for index in range(frames)]


def _spline(keys: Matrix, times: Matrix) -> Matrix:
    """Sample the cubic Hermite curve that is at keys[i] at time i. Keys are (K, D), and the result (T, D)."""
    steps = np.diff(keys, axis=0)
    before, after = np.vstack([steps[:1], steps]), np.vstack([steps, steps[-1:]])
    speed_before = np.linalg.norm(before, axis=1, keepdims=True)
    speed_after = np.linalg.norm(after, axis=1, keepdims=True)
    # A tangent bisects its two legs and has the harmonic mean of their speeds, so a short leg cannot loop.
    tangents = (speed_after * before + speed_before * after) / np.maximum(speed_before + speed_after, 1e-300)
    leg = np.minimum(times.astype(int), len(steps) - 1)
    t = (times - leg)[:, None]
    bend = (1 - t) * tangents[leg] - t * tangents[leg + 1]
    return keys[leg] + t * t * (3 - 2 * t) * steps[leg] + t * (1 - t) * bend
