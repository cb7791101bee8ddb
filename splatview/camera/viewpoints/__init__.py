"""Choosing where a first view of a scene stands, from the splats alone.

`subject` finds the part of a scene that people came to see, and frames it from outside. `place` recognises
rooms and streets by their planes, and stands in them. `search` then checks that view against the evidence of
small sketches, and replaces it if it shows only the back of a real capture.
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
        subject: Its subject.
        up: The up direction as a unit vector. `None` finds it for a place, and is `splats.up` otherwise.
        half_extents: The tangents of half the picture's horizontal and vertical angles.
        turntable: Whether the view must suit a whole orbit about its target.
        ahead: The unit direction in which to look at an object, or `None` for the usual one.
    """
    place = Place.of(subject.surroundings)
    upward = up
    if upward is None:
        upward = unit(splats.up if place.up is None else place.up)

    if inside := place.viewpoint(upward, turntable):
        eye, target = subject.centre + np.array(inside)
        axes = look_rotation(unit(target - eye), upward)
    else:
        if ahead is None:
            ahead = math.cos(TILT) * level_direction(upward) - math.sin(TILT) * upward
        axes = look_rotation(ahead, upward)
        half_width, half_height = half_extents
        slopes = FILL * np.array([min(half_width, MAX_ASPECT * half_height), half_height])
        eye = subject.viewpoint(axes, slopes, upward if turntable else None)
        distance = max(float(ahead @ (subject.centre - eye)), subject.radius / 10)
        target = eye + distance * ahead

    search = ViewSearch.of(splats)
    better = search.improve(eye, axes, up, turntable) if search else None
    return better or Viewpoint(eye, target, upward)
