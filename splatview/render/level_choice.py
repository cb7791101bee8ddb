"""Which row ranges of the `Levels` each view wants, within the budget. Every engine asks here."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..camera import Camera
from ..levels.levels import Indices
from ..levels.refinement import RefinementSteps, choose_ranges
from ..levels.visibility import LeafTable, LeafVisibility


class HeldLevels(Protocol):
    """An engine's own record of one `Levels`. It is hashable."""

    leaves: LeafTable
    all_steps: RefinementSteps
    undamaged_steps: RefinementSteps  # Without the ranges of damaged chunks.


Held = TypeVar("Held", bound=HeldLevels)


class LevelChoice(NamedTuple):
    """What one view, or each of several, wants of one `Levels`."""

    instances: Indices  # The numbers of its visible instances.
    visibility: LeafVisibility
    wanted: Indices  # (instances, leaves) or (views, instances, leaves): range numbers, or NO_RANGE.


def choose_levels(
    scenes: Mapping[Held, Sequence[int]],
    camera: Camera,
    rows: NDArray[Any],
    budget: float,
    *,
    skips_damage: bool,
) -> dict[Held, LevelChoice]:
    """Choose for all views at once. A view gets the same choice alone as among others.

    Args:
        scenes: The numbers of the instances of each `Levels`.
        camera: Gives the optics of all views.
        rows: (N,) or (views, N): all instances' rows, as each view sees them.
        budget: The most splats that one view may have of all levels together. It may be infinite.
        skips_damage: Whether other levels are to take the place of those in damaged chunks.

    Returns:
        The choice for each `Levels` that has a visible instance.
    """
    first_view = rows.reshape(-1, rows.shape[-1])[0]  # The views differ only in poses, intrinsics and tints.
    intrinsics = rows["intrinsics"][..., 0, :]
    seen: dict[Held, tuple[Indices, LeafVisibility]] = {}
    for levels, numbers in scenes.items():
        instances = np.compress(first_view["visible"].take(numbers), numbers)
        if len(instances):
            poses = rows["to_camera"][..., instances, :, :]
            crop = first_view["crop_low"][instances], first_view["crop_high"][instances]
            seen[levels] = instances, levels.leaves.visibility(camera, intrinsics, poses, *crop)

    steps = [levels.undamaged_steps if skips_damage else levels.all_steps for levels in seen]
    wanted = choose_ranges(steps, [visibility for _, visibility in seen.values()], budget)
    return {levels: LevelChoice(*seen[levels], own) for levels, own in zip(seen, wanted, strict=True)}
