"""The camera that a command starts from."""

from argparse import Namespace
from collections.abc import Sequence

import numpy as np

import splatview as sv

from ..camera.camera import View, framed
from ..camera.framing import focus_point, sample_of, stated_up, up_of
from ..common.arrays import unit
from .messages import UsageError

DEFAULT_SIZE = (1280, 720)


def first_view(
    args: Namespace,
    scenes: Sequence[sv.Splats],
    cameras: Sequence[sv.Camera] = (),
    *,
    turntable: bool = False,
) -> View:
    """The first of the cameras, or else a view of the whole, as changed by the camera flags."""
    sample = sample_of(scenes)
    if cameras:
        width, height = args.size or (cameras[0].width, cameras[0].height)
        camera = cameras[0].refitted(width, height)
        target, up = focus_point(camera, sample), unit(args.up or up_of(cameras))
    else:
        width, height = args.size or DEFAULT_SIZE
        # Whoever types an eye has the file's own up in mind.
        wanted = args.up or stated_up(sample) or (None if args.eye else "auto")
        camera, target, up = framed(
            sample, up=wanted, turntable=turntable, width=width, height=height, fov=args.fov or 50
        )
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
    return View(camera, target, up)
