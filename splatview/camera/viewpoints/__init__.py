"""Choosing where a first view of a scene stands, from the splats alone.

`subject` finds the part of a scene that people came to see, and frames it from outside. `place` recognises
rooms and streets by their planes, and stands in them. `search` then draws small, rough images of that view
and of others, and replaces it if it shows a real capture only from a side that was never photographed.
"""

import math

import numpy as np

from ...common.arrays import Matrix, unit
from ...splats import Splats
from ..rotations import level_direction, look_rotation
from .place import Place
from .search import Viewpoint, ViewSearch
from .subject import Subject

TILT = math.radians(15)  # How far a view of an object looks down.
FILL = 0.85  # The share of the picture's width or height that the object may take.
MAX_ASPECT = 4 / 3  # A wider picture only adds margins, so that a window can be narrowed.


def first_viewpoint(
    splats: Splats,
    subject: Subject,
    *,
    up: Matrix | None,
    half_extents: tuple[float, float],
    turntable: bool,
    ahead: Matrix | None,
) -> Viewpoint:
    """Choose the first view of a scene.

    Args:
        splats: The scene.
        subject: The part of it to frame, from `Subject.of`.
        up: The up direction as a unit vector. With `None`, the planes of a room or a street tell it, and
            any other scene has `splats.up`.
        half_extents: The tangents of half the picture's horizontal and vertical angles.
        turntable: Whether the view must suit a whole orbit about its target.
        ahead: The unit direction in which to look at an object, or `None` for the usual one.
    """
    place = Place.of(subject.surroundings)
    upward = up
    if upward is None:
        upward = unit(splats.up if place.up is None else place.up)

    if eye_and_target := place.viewpoint(upward, turntable):
        eye, target = subject.centre + np.array(eye_and_target)
        axes = look_rotation(unit(target - eye), upward)
    else:
        if ahead is None:
            ahead = math.cos(TILT) * level_direction(upward) - math.sin(TILT) * upward
        axes = look_rotation(ahead, upward)
        half_width, half_height = half_extents
        tangents = FILL * np.array([min(half_width, MAX_ASPECT * half_height), half_height])
        eye = subject.viewpoint(axes, tangents, upward if turntable else None)
        # The target is at the subject's depth, but always a little ahead of the eye.
        distance = max(float(ahead @ (subject.centre - eye)), subject.radius / 10)
        target = eye + distance * ahead

    search = ViewSearch.of(splats)
    better = search.improve(eye, axes, up, turntable) if search else None
    return better or Viewpoint(eye, target, upward)
