"""The camera that a command starts from."""

from argparse import Namespace
from collections.abc import Sequence

import numpy as np

import splatview as sv

from ..camera import Matrix
from ..camera.camera import OrbitView, framed
from ..camera.framing import focus_point, sample_of, stated_up, up_of
from ..camera.lenses import LENSES, Perspective
from ..camera.rotations import level_direction
from ..common.arrays import unit
from .messages import UsageError

DEFAULT_SIZE, DEFAULT_PANORAMA_SIZE = (1280, 720), (2048, 1024)
DEFAULT_FOV = 50
MAX_FRAMING_FOV = 120  # A lens that is not a pinhole stands where a pinhole of at most this angle would.


def first_view(
    args: Namespace,
    scenes: Sequence[sv.Splats],
    cameras: Sequence[sv.Camera] = (),
    *,
    turntable: bool = False,
) -> OrbitView:
    """Return the first of the cameras, or else a view of the whole scene, as the camera options change it.

    The options are `--size`, `--fov`, `--up`, `--eye`, `--target` and, if the command has it, `--projection`.
    """
    sample, projection = sample_of(scenes), getattr(args, "projection", None)
    try:
        if cameras:
            camera = cameras[0].refitted(*args.size) if args.size else cameras[0]
            target, up = focus_point(camera, sample), unit(args.up or up_of(cameras))
        else:
            width, height = args.size or DEFAULT_SIZE
            fov = args.fov or DEFAULT_FOV
            if projection and not LENSES[projection].is_rectilinear:
                fov = min(fov, MAX_FRAMING_FOV)
            # Whoever types an eye has the file's own up in mind.
            wanted_up = args.up or stated_up(sample) or (None if args.eye else "auto")
            camera, target, up = framed(
                sample, up=wanted_up, turntable=turntable, width=width, height=height, fov=fov
            )
        if args.eye or args.target or projection or (cameras and (args.fov or args.up)):
            target = np.array(args.target or target)
            camera = aimed(args, camera, np.array(args.eye or camera.position), target, up)
    except ValueError as error:
        raise UsageError(str(error)) from error
    return OrbitView(camera, target, up)


def aimed(args: Namespace, camera: sv.Camera, eye: Matrix, target: Matrix, up: Matrix) -> sv.Camera:
    """Return a camera at `eye` with the lens that the options ask for, and otherwise like `camera`.

    A panorama is kept level, as players of 360° pictures expect, and only turns towards the target.
    """
    projection = getattr(args, "projection", None) or Perspective.name
    width, height = camera.width, camera.height
    if LENSES[projection].is_panoramic:
        width, height = args.size or DEFAULT_PANORAMA_SIZE
        ahead = target - eye
        level = ahead - (ahead @ up) * up
        is_vertical = np.linalg.norm(level) <= 1e-6 * np.linalg.norm(ahead)
        target = eye + (level_direction(up) if is_vertical else level)
    fov = args.fov or (camera.fov if isinstance(camera.lens, Perspective) else DEFAULT_FOV)
    return sv.Camera.look_at(
        eye,
        target,
        up=up,
        fov=fov,
        width=width,
        height=height,
        projection=projection,
        near=camera.near,
        name=camera.name,
    )
