"""The camera that a command starts from."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

import splatview as sv

from ..camera import Matrix
from ..camera.framing import focus_point, sample_of, up_of
from .messages import UsageError

DEFAULT_SIZE = (1280, 720)


class View(NamedTuple):
    """A camera, with the point and the axis that it orbits."""

    camera: sv.Camera
    target: Matrix
    up: Matrix


def first_view(
    args: Namespace,
    scenes: Sequence[sv.Splats],
    cameras: Sequence[sv.Camera] = (),
    *,
    turntable: bool = False,
) -> View:
    """The first of the cameras, or else a view of the whole, as changed by the camera flags."""
    sample = sample_of(scenes)
    up = np.array(args.up or (up_of(cameras) if cameras else sample.up), dtype=np.float64)
    if cameras:
        width, height = args.size or (cameras[0].width, cameras[0].height)
        camera = cameras[0].refitted(width, height)
        target = focus_point(camera, sample)
    else:
        width, height = args.size or DEFAULT_SIZE
        upright = replace(sample, up=tuple(up))
        camera = sv.Camera.framing(
            upright, width=width, height=height, fov=args.fov or 50, turntable=turntable
        )
        target = focus_point(camera, sample)
    if args.eye or args.target or (cameras and (args.fov or args.up)):
        target = np.array(args.target or target)
        fov = args.fov or (camera.fov if camera.projection == "perspective" else 50)
        eye = args.eye or camera.position
        try:
            camera = sv.Camera.look_at(
                eye, target, up=up, fov=fov, width=width, height=height, near=camera.near
            )
        except ValueError as error:
            raise UsageError(str(error)) from error
    return View(camera, target, up / np.linalg.norm(up))
