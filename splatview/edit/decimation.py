"""Bringing a scene down to a number of splats."""

from collections.abc import Callable, Iterable, Iterator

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
            them are dropped first, and those that show most are merged last. This draws each view once.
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

    rows, contributions, drawing_share = np.arange(len(splats)), None, 0.0
    if cameras is not None:
        drawing_share = 0.5
        contributions = _contributions(splats, cameras, lambda done: report(drawing_share * done))
        # If fewer splats show than are wanted, the count is made up with some that do not.
        kept = max(np.count_nonzero(contributions), count)
        rows = np.sort(np.argsort(-contributions, kind="stable")[:kept])
    if len(rows) == count:
        report(1)
        return splats[rows]

    rows = rows[tree_of(normalised(splats.means[rows])[0]).indices]
    with ThreadPool() as pool:
        own_contributions = None if contributions is None else contributions[rows]
        merger = Merger(splats[rows], np.zeros(len(rows), np.int64), own_contributions, pool)
        merger.reduce(count, lambda done: report(drawing_share + (1 - drawing_share) * done))
        return merger.splats()


def _contributions(splats: Splats, cameras: Iterable[Camera], progress: Progress) -> Array:
    """Return each splat's blend weight, summed over the pixels of all the cameras."""
    from ..render import Renderer  # Only this part of editing needs wgpu, which is slow to import.

    views = [cameras] if isinstance(cameras, Camera) else list(cameras)

    def reported() -> Iterator[Camera]:
        for number, camera in enumerate(views):
            progress(number / len(views))
            yield camera

    with Renderer(splats) as renderer:
        totals = renderer.contributions(reported())[0].total
    if not totals.any():
        raise ValueError(f"none of the {len(views)} cameras sees any splat; are they this scene's cameras?")
    return totals
