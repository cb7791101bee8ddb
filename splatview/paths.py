"""Camera paths for videos: a turntable, and a smooth flight through given cameras."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from .camera import Camera, Matrix, finite_array
from .camera.rotations import angles_of, direction, rotation_about, rotation_of, upright_frame


def orbit(camera: Camera, target: ArrayLike, up: ArrayLike, frames: int) -> list[Camera]:
    """One turn of the camera about the axis through target. It starts at the camera and loops evenly."""
    centre, axis = finite_array("target", target, (3,)), direction("up", up)
    cameras = []
    for index, name in enumerate(_names(frames)):
        turn = np.eye(4)
        turn[:3, :3] = rotation_about(axis, -math.tau * index / frames)  # the world turns against the camera
        turn[:3, 3] = centre - turn[:3, :3] @ centre
        cameras.append(replace(camera, view=camera.view @ turn, name=name))
    return cameras


def interpolate(cameras: Sequence[Camera], frames: int, *, up: ArrayLike | None = None) -> list[Camera]:
    """A smooth path from the first camera to the last through all the others, equally long between each.

    Every frame has the first camera's size and projection. Position, rotation and lens all change smoothly.
    Between cameras that are level the horizon stays level. up is found from them unless it is given.
    """
    if len(cameras) < 2:
        raise ValueError(f"a path needs at least two cameras; got {len(cameras)}")
    first, names = cameras[0], _names(frames)
    times = np.linspace(0, len(cameras) - 1, frames)
    # A mirror or a scale that all the views share is taken out, and put back.
    _, stretches, axes = np.linalg.svd(first.view[:3, :3])
    stretch = np.sign(np.linalg.det(first.view)) * axes.T * stretches @ axes
    rotations = np.array([camera.view[:3, :3] for camera in cameras]) @ np.linalg.inv(stretch)
    world = upright_frame(_level_axis(rotations) if up is None else direction("up", up))
    # Heading, roll and pitch each have a curve, so that a turn and a tilt cannot add up to a roll.
    turns = np.unwrap([angles_of(world @ rotation.T) for rotation in rotations], axis=0)
    lenses = np.array([camera.refitted(first.width, first.height).K for camera in cameras])
    tracks = (
        np.array([camera.position for camera in cameras]),
        turns,
        np.log(lenses[:, [0, 1], [0, 1]]),
        lenses[:, :2, 2],
    )
    path = []
    for name, eye, turn, zoom, centre in zip(names, *(_spline(keys, times) for keys in tracks), strict=True):
        view, K = np.eye(4), np.diag([*np.exp(zoom), 1])
        view[:3, :3] = rotation_of(turn).T @ world @ stretch
        view[:3, 3], K[:2, 2] = -view[:3, :3] @ eye, centre
        path.append(replace(first, view=view, K=K, name=name))
    return path


def _level_axis(rotations: Matrix) -> Matrix:
    """The axis at right angles to every camera's right. Where several are, it is a world axis if one fits."""
    rights, down = rotations[:, 0], rotations[:, 1].mean(axis=0)
    level = np.abs(rights).max(axis=0) < 1e-3
    if level.any():
        return np.eye(3)[np.argmax(level * (1 + np.abs(down)))]
    # The last term only settles ties, in favour of the cameras' own up.
    return np.linalg.eigh(rights.T @ rights - 1e-5 * np.outer(down, down))[1][:, 0]


def _names(frames: int) -> list[str]:
    """Frame numbers of one width, so that name order is frame order."""
    if frames < 1:
        raise ValueError(f"a path needs at least one frame; got {frames}")
    return [str(index).zfill(max(5, len(str(frames - 1)))) for index in range(frames)]


def _spline(keys: Matrix, times: Matrix) -> Matrix:
    """A cubic Hermite curve that is at keys[i] at time i."""
    steps = np.diff(keys, axis=0)
    before, after = np.vstack([steps[:1], steps]), np.vstack([steps, steps[-1:]])
    back, ahead = (np.linalg.norm(step, axis=1, keepdims=True) for step in (before, after))
    # Along the bisector, at the harmonic mean of the two speeds: a short leg beside a long one cannot loop.
    tangents = (ahead * before + back * after) / np.maximum(back + ahead, 1e-300)
    leg = np.minimum(times.astype(int), len(steps) - 1)
    t = (times - leg)[:, None]
    bend = (1 - t) * tangents[leg] - t * tangents[leg + 1]
    return keys[leg] + t * t * (3 - 2 * t) * steps[leg] + t * (1 - t) * bend
