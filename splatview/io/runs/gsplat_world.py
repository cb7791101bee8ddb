"""Work out the normalised world in which gsplat trains, which it does not save.

The method is that of gsplat's examples/datasets/normalize.py. 3DGRUT has the same one as an option.
"""

from collections.abc import Sequence

import numpy as np

from ...camera import Camera, Matrix
from ...common.arrays import unit
from ...splats import Splats
from ..cameras import colmap
from ..cameras.common import CameraFile

# The signs that each gives to x, y and z: no turn, then half turns about X, Y and Z.
HALF_TURNS = np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]])
NO_TURN, HALF_TURN_ABOUT_X = HALF_TURNS[:2]
MAX_POINTS_TRIED, MAX_SPLATS_TRIED = 2000, 200_000
CLEARLY_NEARER = 0.9  # a half turn is taken only if it shrinks the typical distance to this share


def world_of_model(model: CameraFile, splats: Splats) -> Matrix:
    """Return the change from a COLMAP model's world to that of the splats that were trained on it."""
    return normalisation(model.cameras, colmap.read_points(model.path), splats)


def normalisation(cameras: Sequence[Camera], points: Matrix, splats: Splats) -> Matrix:
    """Return the 4x4 change from the world of the cameras and the (N, 3) points to that of the splats."""
    if len(points) < 3:
        raise ValueError("gsplat's world cannot be found without the COLMAP model's 3D points")
    # The cameras level the world, put its origin where they look, and set its scale.
    poses = np.linalg.inv([camera.view for camera in cameras])
    level = _levelling(unit(-poses[:, :3, 1].mean(axis=0)))
    eyes, axes = poses[:, :3, 3] @ level.T, poses[:, :3, 2] @ level.T
    nearest_to_origin = eyes - np.sum(eyes * axes, axis=1, keepdims=True) * axes
    focus = np.median(nearest_to_origin, axis=0)
    scale = 1 / np.median(np.linalg.norm(eyes - focus, axis=1))
    points = scale * (points @ level.T - focus)

    # The points then centre it again, and turn their principal axes onto X, Y and Z, the longest first.
    middle = np.median(points, axis=0)
    _, eigenvectors = np.linalg.eigh(np.cov((points - middle).T))
    turn = eigenvectors.T[::-1]
    turn[0] *= np.sign(np.linalg.det(turn))
    points = (points - middle) @ turn.T
    is_upside_down = np.median(points[:, 2]) > points[:, 2].mean()
    signs = HALF_TURN_ABOUT_X if is_upside_down else NO_TURN
    signs = signs * _half_turn_onto(splats, points * signs)
    turn = signs[:, None] * turn

    matrix = np.eye(4)
    matrix[:3, :3] = scale * turn @ level
    matrix[:3, 3] = -turn @ (scale * focus + middle)
    return matrix


def _levelling(up: Matrix) -> Matrix:
    """Return the shortest rotation from up to -Y, made of two reflections."""
    if up[1] == 1:
        return np.diag([-1.0, 1, 1])  # from +Y itself there is no shortest one, and gsplat mirrors X
    halfway = unit(up - (0, 1, 0))
    return np.diag([1, -1, 1]) @ (np.eye(3) - 2 * np.outer(halfway, halfway))


def _half_turn_onto(splats: Splats, points: Matrix) -> Matrix:
    """Choose the half turn that puts the points nearest the splats.

    The signs of eigenvectors vary with the solver, so the trainer's may differ from ours. Splats stay near
    the points that they grew from, which tells the four possible worlds apart.
    """
    from scipy.spatial import KDTree

    if not len(splats):
        return NO_TURN
    means = splats.means[:: len(splats) // MAX_SPLATS_TRIED + 1] + splats.origin
    points = points[:: len(points) // MAX_POINTS_TRIED + 1]
    distances, _ = KDTree(means, balanced_tree=False).query(HALF_TURNS[:, None] * points, eps=0.5)
    typical = np.exp(np.log(distances + 1e-9).mean(axis=1))  # the geometric mean, for each turn
    if typical.min() < CLEARLY_NEARER * typical[0]:
        return HALF_TURNS[typical.argmin()]
    return NO_TURN
