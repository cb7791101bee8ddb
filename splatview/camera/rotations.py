"""Directions and rotations. Matrices act on column vectors, and angles are in radians."""

import math

import numpy as np
from numpy.typing import ArrayLike
from pyrr import matrix33

from ..common.arrays import Matrix, unit
from ..common.parsing import parse_direction

X, Y, Z = np.eye(3)


def direction(name: str, values: ArrayLike) -> Matrix:
    """Return a caller's direction as a unit vector. It may be three numbers, or an axis such as "-y"."""
    return unit(parse_direction(values, name))


def snapped_to_axis(vector: Matrix, max_degrees: float) -> Matrix:
    """Return the world axis nearest to a unit vector if it is within this angle, and otherwise the vector."""
    if np.abs(vector).max() > math.cos(math.radians(max_degrees)):
        return np.round(vector) + 0.0  # Adding zero turns -0.0 into 0.0.
    return vector


def level_direction(up: Matrix) -> Matrix:
    """Return a unit vector at right angles to the unit vector `up`: near +Z, or near +Y if Z is up."""
    axis = Y if abs(up[2]) > 0.7 else Z
    level = axis - (axis @ up) * up
    return level / np.linalg.norm(level)


def look_rotation(forward: Matrix, up: Matrix) -> Matrix:
    """Return the right, down and forward axes of an upright camera, in rows. Both vectors are unit."""
    right = np.cross(forward, up)
    if math.hypot(*right) < 1e-9:  # The camera looks along the up axis, so any roll will do.
        right = np.cross(forward, level_direction(up))
    right /= math.hypot(*right)  # np.linalg.norm would give up the GIL, and a render loop would wait for it.
    return np.array([right, np.cross(forward, right), forward])


def upright_frame(up: Matrix) -> Matrix:
    """Return the right, ahead and up directions of a level first view, in rows."""
    ahead = level_direction(up)
    return np.array([np.cross(ahead, up), ahead, up])


def rotation_about(axis: Matrix, angle: float) -> Matrix:
    """Return the matrix (3, 3) of a right-handed turn about an axis."""
    return matrix33.create_from_axis_rotation(axis, angle).T  # pyrr's matrices act on row vectors.


def rotation_of(angles: Matrix) -> Matrix:
    """Return the matrix (3, 3) that turns about X, then Y, then Z, by three angles."""
    return rotation_about(Z, angles[2]) @ rotation_about(Y, angles[1]) @ rotation_about(X, angles[0])


def angles_of(rotation: Matrix) -> Matrix:
    """Invert `rotation_of`. The turn about Y is at most a quarter."""
    # SciPy can do this, but importing its rotations would stall a running viewer for about 0.3 s.
    x, y, z = rotation[:, 0]
    angles = np.array([0, math.atan2(-z, math.hypot(x, y)), math.atan2(y, x)])
    about_x = rotation_of(angles).T @ rotation
    angles[0] = math.atan2(about_x[2, 1], about_x[1, 1])
    return angles
