"""The world in which gsplat trains and which it does not save, by the method of its normalize.py."""

from collections.abc import Sequence

import numpy as np

from ...camera import Camera, Matrix
from ...common.arrays import unit
from ...splats import Splats

HALF_TURNS = np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]])  # none, then about X, Y and Z
POINTS_TRIED, SPLATS_TRIED = 2000, 200_000
CLEARLY_NEARER = 0.9


def normalisation(cameras: Sequence[Camera], points: Matrix, splats: Splats) -> Matrix:
    """From COLMAP's world to the splats': levelled and scaled by the cameras, then turned by the points."""
    if len(points) < 3:
        raise ValueError("gsplat's world cannot be found without the COLMAP model's 3D points")
    poses = np.linalg.inv([camera.view for camera in cameras])
    level = _levelling(unit(-poses[:, :3, 1].mean(axis=0)))
    eyes, axes = poses[:, :3, 3] @ level.T, poses[:, :3, 2] @ level.T
    focus = np.median(eyes - np.sum(eyes * axes, axis=1, keepdims=True) * axes, axis=0)
    scale = 1 / np.median(np.linalg.norm(eyes - focus, axis=1))

    points = scale * (points @ level.T - focus)
    middle = np.median(points, axis=0)
    turn = np.linalg.eigh(np.cov((points - middle).T))[1].T[::-1]
    turn[0] *= np.sign(np.linalg.det(turn))
    points = (points - middle) @ turn.T
    signs = HALF_TURNS[int(np.median(points[:, 2]) > points[:, 2].mean())]
    turn = (signs * _half_turn_onto(splats, points * signs))[:, None] * turn

    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = scale * turn @ level, -turn @ (scale * focus + middle)
    return matrix


def _levelling(up: Matrix) -> Matrix:
    """The shortest turn from up to -Y, as two reflections. From +Y itself, gsplat mirrors X."""
    if up[1] == 1:
        return np.diag([-1.0, 1, 1])
    halfway = unit(up - (0, 1, 0))
    return np.diag([1, -1, 1]) @ (np.eye(3) - 2 * np.outer(halfway, halfway))


def _half_turn_onto(splats: Splats, points: Matrix) -> Matrix:
    """Eigenvectors' signs vary with the solver, but splats stay near the points that they grew from."""
    from scipy.spatial import KDTree

    if not len(splats):
        return HALF_TURNS[0]
    tree = KDTree(splats.means[:: len(splats) // SPLATS_TRIED + 1] + splats.origin, balanced_tree=False)
    distances = tree.query(HALF_TURNS[:, None] * points[:: len(points) // POINTS_TRIED + 1], eps=0.5)[0]
    typical = np.exp(np.log(distances + 1e-9).mean(axis=1))
    return HALF_TURNS[typical.argmin() if typical.min() < CLEARLY_NEARER * typical[0] else 0]
