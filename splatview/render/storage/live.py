"""The levels that a host's frames draw: the best that have arrived, brought up to date step by step.

Each step is a `LiveLevels`. The next is usually worked out on another thread, while frames draw this one.
"""

import time
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...camera import Camera
from ...levels.levels import Indices
from ...levels.refinement import choose_ranges
from ..level_choice import LevelChoice, choose_levels
from .allowance import Allowance
from .fading import Fades
from .layout import Layout, SceneContents
from .streamed_levels import DrawnRanges, StreamedLevels

MAX_UPLOAD_BYTES = 2**23  # In one step. There is at most one step for each frame.


class LiveView(NamedTuple):
    """One view of a host's frame."""

    camera: Camera
    rows: NDArray[Any]  # The instances as it sees them.
    conditions: object  # All that its choice of levels depends on but the poses.
    poses: bytes  # Empty if the choice does not depend on them.


class LiveLevels(NamedTuple):
    """What frames draw until the next step is ready. It never changes."""

    view: LiveView  # The one for which the levels were chosen.
    layout: Layout
    loading: int  # How many splats that view wants that have not arrived, or are still fading in.
    fades: dict[StreamedLevels, Fades]
    seconds: float  # The clock's time when it was made.
    drift_matrices: NDArray[np.float64]  # (N, 4, 4), as `LeafTable.drift_matrices` gives them.

    def drift_to(self, view: LiveView) -> float:
        """Return about how far the view has moved since the levels were chosen, in radians."""
        if view.poses == self.view.poses:
            return 0
        moved = view.rows["to_camera"] - self.view.rows["to_camera"]
        return float(np.fmax.reduce(abs(moved @ self.drift_matrices), axis=None, initial=0))


def next_live_levels(
    contents: SceneContents, allowance: Allowance, view: LiveView, before: LiveLevels | None, uploads: bool
) -> LiveLevels:
    """Choose levels for a view, start to load those that are missing, and lay out the best that are there.

    Args:
        contents: The scenes.
        allowance: The room that the view's visible instances have.
        view: The view.
        before: The step to fade from, which has the same visible instances. With None, nothing fades.
        uploads: Whether to upload some of what has been loaded.
    """
    choices = choose_levels(contents.streamed, view.camera, view.rows, allowance.splats, skips_damage=True)
    loading = 0
    drift_matrices = np.zeros((len(view.rows), 4, 4))
    for levels, (instances, visibility, wanted) in choices.items():
        if uploads:
            levels.store_arrivals(wanted, MAX_UPLOAD_BYTES / len(choices))
        loading += levels.request(wanted, visibility)
        poses = view.rows["to_camera"][instances]
        drift_matrices[instances] = levels.leaves.drift_matrices(poses, visibility, wanted)
    drawable = (
        _fallback_ranges(choices, allowance.splats) if loading else [c.wanted for c in choices.values()]
    )

    now = time.monotonic()
    spare_clusters, spare_splats = allowance.fading_clusters, allowance.fading_splats
    fades: dict[StreamedLevels, Fades] = {}
    for (levels, choice), ranges in zip(choices.items(), drawable, strict=True):
        own = Fades.finished(ranges)
        if before is not None:
            own = before.fades[levels].towards(ranges, now - before.seconds)
            own = own.within(spare_clusters, levels.cluster_counts, choice.visibility)
            own = own.within(spare_splats, levels.splat_counts, choice.visibility)
            spare_clusters -= int(levels.cluster_counts.take(own.leaving).sum())
            spare_splats -= int(levels.splat_counts.take(own.leaving).sum())
            loading += max(levels.splats_in(ranges[own.is_fading]), int(own.is_fading.any()))
        fades[levels] = own

    if before is not None and all(_look_alike(own, before.fades[levels]) for levels, own in fades.items()):
        layout = before.layout
    else:
        drawn = [
            DrawnRanges.of_instances(levels, choices[levels].instances, *own.drawn())
            for levels, own in fades.items()
        ]
        layout = Layout(contents, drawn, allowance.slots_with_fades)
    return LiveLevels(view, layout, loading, fades, now, drift_matrices)


def _fallback_ranges(choices: dict[StreamedLevels, LevelChoice], budget: float) -> list[Indices]:
    """Choose among the ranges that are present, for each `Levels`."""
    steps = [levels.fallback_steps(choice.wanted, choice.visibility) for levels, choice in choices.items()]
    return choose_ranges(steps, [choice.visibility for choice in choices.values()], budget)


def _look_alike(one: Fades, other: Fades) -> bool:
    return not (one.is_fading.any() or other.is_fading.any()) and np.array_equal(one.ranges, other.ranges)
