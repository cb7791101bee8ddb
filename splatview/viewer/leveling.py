"""Levelling a tilted capture, from three points of its floor."""

import math
from dataclasses import replace

import numpy as np

from ..camera import Matrix
from ..errors import SplatviewError
from ..splats import Splats
from ..splats.up import rotation_between
from .camera_path import CameraPath
from .editing.history import Edits, Step
from .editing.objects import SceneObjects, about_point
from .navigation import Navigation
from .rig import UP_AXES, carried, nearest_axis

MIN_TRIANGLE_SINE = 0.05  # Points that are nearer than this to one line do not fix a plane.


def level(
    floor: Matrix, objects: SceneObjects, edits: Edits, navigation: Navigation, path: CameraPath
) -> float:
    """Turn the whole world, as one edit, until the plane of three points is level. Return the angle.

    The dataset's cameras and the keyframes turn with the objects, so that they still fit. The floor's upper
    side is the one that the camera is on. Crop boxes are switched off, since they would be tilted.
    """
    sides = floor[1:] - floor[0]
    normal = np.cross(*sides)
    if np.linalg.norm(normal) <= MIN_TRIANGLE_SINE * np.prod(np.linalg.norm(sides, axis=1)):
        raise SplatviewError("Those points are nearly in one line. Click three that are far apart")
    rig = navigation.rig
    normal /= np.linalg.norm(normal)
    if normal @ (rig.camera.position - floor[0]) < 0:
        normal = -normal
    up = np.array(UP_AXES[nearest_axis(rig.up)], np.float64)
    turn = about_point(floor.mean(axis=0), rotation_between(normal, up))

    step: Step = {}
    for item in objects:
        instance = item.instance
        placement = turn @ instance.transform
        if isinstance(item.splats, Splats):
            step[item, "leveling"] = placement if item.leveling is None else placement @ item.leveling
            step[instance, "transform"] = np.eye(4)
            step[instance, "crop"] = step[item, "last_crop"] = None
        else:  # Streamed splats stay on disk, so they are turned as an instance, along with their crop box.
            step[instance, "transform"] = placement
    home = navigation.home or rig
    step[navigation, "home"] = replace(home.moved(turn), up=up).leveled()
    step[navigation, "views"] = tuple(carried(view, turn) for view in navigation.views)
    step[path, "keyframes"] = [carried(keyframe, turn) for keyframe in path.keyframes]
    edits.apply(step)

    navigation.rig = replace(rig.moved(turn), up=up)
    with navigation.easing():
        navigation.rig = navigation.rig.leveled()
    return math.acos(np.clip(normal @ up, -1, 1))
