"""Bringing a scene down to a number of splats."""

from collections.abc import Callable, Iterable

import numpy as np

from ..camera import Camera
from ..common.parsing import parse_count
from ..common.threads import ThreadPool
from ..levels.merge import Merger
from ..splats import Splats
from ..splats.neighbours import normalised, tree_of
from ..splats.rotations import Array
from .checks import check_splats

Progress = Callable[[float], None]


def decimate(
    splats: Splats,
    count: int | str,
    cameras: Iterable[Camera] | None = None,
    *,
    progress: Progress | None = None,
) -> Splats:
    """Merge neighbouring splats until a given number are left, changing the picture as little as possible.

    It runs on all cores, in about linear time. The same input gives the same result.

    A merged splat gets the weighted mean of its parts' attributes. Of an attribute that holds only whole
    numbers or booleans, such as a label, it gets the value of its heaviest part.

    Args:
        splats: A scene that does not move.
        count: How many splats to keep, as a number or as text such as `"500k"`.
        cameras: The views that the result is for, such as the training cameras. Splats that show in none of
            them are dropped first, and those that show most are merged last. Colours and opacities are
            then corrected against the original's pictures. Each view is drawn four times.
        progress: Called now and then with the fraction that is done, from 0 to 1.

    Returns:
        A scene of exactly `count` splats in a new order, or `splats` itself if it has no more than that.

    Raises:
        TypeError: If `splats` is not a `Splats`.
        ValueError: If `count` is not a whole number of 1 or more, the scene moves, or the cameras see none
            of it.
        DeviceError: If there are cameras, and no adapter can draw them.
    """
    check_splats(splats)
    count = parse_count(count, "count")
    report = progress or (lambda _: None)
    if count >= len(splats):
        report(1)
        return splats
    if splats.motion is not None:
        raise ValueError("splats that move cannot be merged; decimate one moment, from splats.at(time)")
    if cameras is None:
        return _merged(splats, np.arange(len(splats)), None, count, report)

    from . import views  # Only this part of editing needs wgpu, which is slow to import.

    cameras = [cameras] if isinstance(cameras, Camera) else list(cameras)
    contributions = views.contributions(splats, cameras, lambda done: report(0.2 * done))
    showing = np.flatnonzero(contributions)
    if not len(showing):
        raise ValueError(f"none of the {len(cameras)} cameras sees any splat; are they this scene's cameras?")
    if len(showing) <= count:
        # The count is made up with splats that do not show.
        result = splats[np.sort(np.argsort(-contributions, kind="stable")[:count])]
    else:
        merged = _merged(splats, showing, contributions, count, lambda done: report(0.2 + 0.4 * done))
        result = views.corrected(merged, splats, cameras, lambda done: report(0.6 + 0.4 * done))
    report(1)
    return result


def _merged(
    splats: Splats, rows: Array, contributions: Array | None, count: int, progress: Progress
) -> Splats:
    """Merge some rows of a scene down to count splats, on all cores."""
    rows = rows[tree_of(normalised(splats.means[rows])[0]).indices]
    if contributions is not None:
        contributions = contributions[rows]
    with ThreadPool() as pool:
        merger = Merger(splats[rows], np.zeros(len(rows), np.int64), contributions, pool)
        merger.reduce(count, progress)
        return merger.splats()
