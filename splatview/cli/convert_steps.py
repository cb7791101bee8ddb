"""The edits that `splatview convert` can make. Each is a step that says in one line what it did."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

import splatview as sv

from .. import edit
from ..camera.framing import sample_of, sees_scene
from ..common.parsing import Triple, parse_numbers
from ..splats import SH_COUNTS
from . import options, runs, values
from .loading import fraction_bar
from .messages import UsageError, counted, note

Step = Callable[[sv.Splats], sv.Splats]


def add_arguments(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("edits, made in this order")
    add = group.add_argument
    add("--time", type=values.number, metavar="T", help="keep one moment of a scene that moves")
    add(
        "--crop", type=_box, metavar="X0,Y0,Z0,X1,Y1,Z1", help="keep the splats whose centres lie in this box"
    )
    add(
        "--min-opacity", type=_opacity, metavar="A", help="remove the splats that are fainter than A, in 0..1"
    )
    add("--remove-floaters", action="store_true", help="remove stray splats and small floating clumps")
    add("--count", type=values.count, metavar="N", help="reduce the scene to at most N splats, such as 500k")
    add(
        "--cameras",
        type=values.path,
        metavar="PATH",
        help="with --count: a camera file or run whose views matter",
    )
    options.add_data_option(group)
    # These are render's other flags for cameras, which the shared code for loading them reads.
    parser.set_defaults(camera_transform=None, size=None, distortion=None)
    add(
        "--sh-degree", type=int, choices=range(len(SH_COUNTS)), metavar="D", help="drop the SH above degree D"
    )
    add("--tint", type=values.tint, metavar="COLOR", help="multiply the colours by a name, RRGGBB or R,G,B")
    add("--scale", type=_scale, metavar="S", help="multiply every size and position by S")
    add("--rotate", type=values.point, metavar="X,Y,Z", help="turn by these degrees about X, then Y, then Z")
    add("--translate", type=values.point, metavar="X,Y,Z", help="move by this much")


def check_flags(args: Namespace) -> None:
    """Refuse a flag that would have no effect, before any file is read."""
    if args.cameras and not args.count:
        raise UsageError("--cameras chooses what --count keeps, and needs it")
    if args.data and not args.cameras:
        raise UsageError("--data is the dataset of the run that --cameras names, and needs it")


def requested_steps(args: Namespace, splats: sv.Splats) -> list[Step]:
    """Return the steps that the flags ask for, given the scene before any of them.

    Splats are chosen before the scene is moved, so a box and cameras are in the input's coordinates.
    """
    steps: list[Step] = []
    if args.time is not None:
        steps.append(partial(_take_moment, time=args.time))
    if args.crop is not None:
        steps.append(partial(_crop, box=args.crop))
    if args.min_opacity is not None:
        steps.append(partial(_remove_faint, min_opacity=args.min_opacity))
    if args.remove_floaters:
        steps.append(_remove_floaters)
    if args.count:
        steps.append(partial(_decimate, count=args.count, cameras=_cameras(args, splats)))
    if args.sh_degree is not None:
        steps.append(partial(_limit_sh, degree=args.sh_degree))
    if args.tint:
        steps.append(partial(_tint, tint=args.tint))
    if args.scale or args.rotate or args.translate:
        steps.append(partial(_transform, scale=args.scale, degrees=args.rotate, shift=args.translate))
    return steps


def _box(text: str) -> NDArray[np.float64]:
    """Return the (2, 3) lowest and highest corners of a box, given any two opposite corners."""
    numbers = parse_numbers(text)
    if len(numbers) != 6:
        raise ArgumentTypeError(
            f"expected two corners as X0,Y0,Z0,X1,Y1,Z1, such as -1,-1,-1,1,1,1; got {text!r}"
        )
    return np.sort(np.reshape(numbers, (2, 3)), axis=0)


def _opacity(text: str) -> float:
    if not 0 <= (opacity := values.number(text)) <= 1:
        raise ArgumentTypeError(f"expected an opacity from 0 to 1, such as 0.05; got {text!r}")
    return opacity


def _scale(text: str) -> float:
    if not 1e-15 <= (factor := values.number(text)) <= 1e15:
        raise ArgumentTypeError(f"expected a positive factor from 1e-15 to 1e15, such as 0.01; got {text!r}")
    return factor


def _cameras(args: Namespace, splats: sv.Splats) -> list[sv.Camera] | None:
    if not args.cameras:
        return None
    cameras = runs.load_cameras(args, args.inputs, splats)
    if splats and not sees_scene(cameras, sample_of([splats])):
        raise sv.SplatviewError(
            f"the cameras of {args.cameras} see almost none of the scene; "
            "if its trainer moved the world, give the run's folder to --cameras"
        )
    return cameras


def _kept(splats: sv.Splats, keep: NDArray[np.bool_], flag: str, advice: str = "") -> sv.Splats:
    """Return the splats that a mask keeps, and say how many it removed. To remove all is an error."""
    if splats and not keep.any():
        raise sv.SplatviewError(f"{flag} would remove all {counted(len(splats), 'splat')}{advice}")
    note(f"{flag} removed {np.count_nonzero(~keep):,} of {counted(len(splats), 'splat')}")
    return splats[keep]


def _take_moment(splats: sv.Splats, time: float) -> sv.Splats:
    if splats.motion is None:
        note("--time changed nothing: the scene does not move")
        return splats
    moment = splats.at(time)
    advice = "; the scene's time runs from {:g} to {:g}".format(*splats.motion.span)
    # No renderer draws a splat that is fainter than this.
    return _kept(moment, moment.opacities >= 1 / 255, "--time", advice)


def _crop(splats: sv.Splats, box: NDArray[np.float64]) -> sv.Splats:
    low, high = box - splats.origin
    inside = ((splats.means >= low) & (splats.means <= high)).all(axis=1)
    return _kept(splats, inside, "--crop", "; `splatview info` shows the scene's bounds")


def _remove_faint(splats: sv.Splats, min_opacity: float) -> sv.Splats:
    return _kept(splats, splats.opacities >= min_opacity, "--min-opacity")


def _remove_floaters(splats: sv.Splats) -> sv.Splats:
    return _kept(splats, ~edit.floaters(splats), "--remove-floaters")


def _decimate(splats: sv.Splats, count: int, cameras: list[sv.Camera] | None) -> sv.Splats:
    if len(splats) <= count:
        note(f"--count changed nothing: the scene has {counted(len(splats), 'splat')}")
        return splats
    if splats.motion is not None:
        raise UsageError("--count cannot merge splats that move; choose one moment with --time")
    with fraction_bar("reducing the count") as advance:
        try:
            reduced = edit.decimate(splats, count, cameras, progress=advance)
        except ValueError as error:  # An earlier edit may have removed all that the cameras see.
            raise sv.SplatviewError(f"--count: {error}") from error
    views = f", as seen by {counted(len(cameras), 'camera')}" if cameras else ""
    note(f"--count reduced {counted(len(splats), 'splat')} to {len(reduced):,}{views}")
    return reduced


def _tint(splats: sv.Splats, tint: Triple) -> sv.Splats:
    note("--tint multiplied the colours by {:.3g},{:.3g},{:.3g}".format(*tint))
    return edit.adjust_colors(splats, tint=tint)


def _limit_sh(splats: sv.Splats, degree: int) -> sv.Splats:
    if splats.sh_degree <= degree:
        note(f"--sh-degree changed nothing: the scene has degree {splats.sh_degree}")
        return splats
    note(f"--sh-degree lowered the degree from {splats.sh_degree} to {degree}")
    return replace(splats, sh=splats.sh[:, : SH_COUNTS[degree]])


def _transform(
    splats: sv.Splats, scale: float | None, degrees: Triple | None, shift: Triple | None
) -> sv.Splats:
    matrix, done = np.eye(4), []
    if scale:
        matrix[:3, :3] *= scale
        done.append(f"scaled by {scale:g}")
    if degrees:
        from scipy.spatial.transform import Rotation  # It is slow to import, and most conversions need none.

        matrix[:3, :3] = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix() @ matrix[:3, :3]
        done.append("rotated by {:g},{:g},{:g} degrees".format(*degrees))
    if shift:
        matrix[:3, 3] = shift
        done.append("moved by {:.12g},{:.12g},{:.12g}".format(*shift))
    try:
        with np.errstate(over="ignore"):
            moved = splats.transformed(matrix)
    except ValueError as error:
        raise sv.SplatviewError(
            f"the transform takes the scene past the range of float32: {error}"
        ) from error
    note(", then ".join(done))
    return moved
