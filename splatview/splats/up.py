"""Up directions, and the rotations that stand scenes the same way up."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from ..common.arrays import Matrix, unit
from ..common.parsing import parse_direction
from .arrays import Point


class Placed(Protocol):
    """A scene that has an up direction and an origin: `Splats` or `Levels`."""

    @property
    def up(self) -> Point: ...

    @property
    def origin(self) -> Point: ...


def rotation_between(old_up: ArrayLike, new_up: ArrayLike, half_turn_axis: int = 2) -> Matrix:
    """Return the 3x3 rotation that takes one direction to another by the shortest arc.

    Opposite directions have many such arcs. Then it is half a turn about the axis with this index, or as near
    to that as they allow. The default is Z, as in the files that PlayCanvas's tools write.
    """
    old, new = unit(old_up), unit(new_up)
    if np.linalg.norm(old + new) > 1e-9:
        # Two reflections make the rotation: the first takes old to -new, and the second -new to new.
        first, second = unit(old + new), new
    else:
        axis = np.eye(3)[half_turn_axis if abs(old[half_turn_axis]) < 0.9 else 2 - half_turn_axis]
        first, second = unit(np.cross(old, axis)), new
    reflections = [np.eye(3) - 2 * np.outer(normal, normal) for normal in (second, first)]
    # Rounding makes quarter and half turns exact, so that they only swap and negate coordinates.
    return (reflections[0] @ reflections[1]).round(14) + 0.0


def upright_transform(scene: Placed, up: Any) -> Matrix:
    """Return the 4x4 matrix that turns a scene about its own origin, until its up direction is `up`.

    Between -Y and +Y it turns about X, so that what is on the left in the scene's first view stays there.
    """
    matrix = np.eye(4)
    matrix[:3, :3] = rotation_between(scene.up, parse_direction(up), half_turn_axis=0)
    matrix[:3, 3] = scene.origin - matrix[:3, :3] @ scene.origin
    return matrix


def upright_transforms(scenes: Sequence[Placed]) -> list[Matrix]:
    """Return the transforms that stand several scenes the same way up as the first.

    Args:
        scenes: `Splats` or `Levels` that are to be drawn together.

    Returns:
        A 4x4 matrix for each scene, to be given to `Renderer.add`. It is the identity for a scene whose up
        is already the first one's.
    """
    return [upright_transform(scene, scenes[0].up) for scene in scenes]
