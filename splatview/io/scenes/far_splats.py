"""Keeping a few far splats from spoiling the order, or the precision, of all the others."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ...splats import Splats
from ...splats.morton import morton_order
from .fidelity import Array, FidelityCheck, Rows

NEAR_RADII = 32  # Within this many radii of the scene's middle, a splat never counts as far.
MAX_FAR_SHARE = 0.01  # More far splats than this are a part of the scene, and not floaters.
# Steps between the places that a centre can take, as shares of a typical splat's size.
# Rounding real scenes to the larger step leaves 37 to 45 dB.
HARMLESS_STEP, MAX_STEP = 1 / 64, 1 / 2

# Gives a format's step for a scene with this lowest and highest corner.
StepOfBox = Callable[[Array, Array], float]


def spatial_order(check: FidelityCheck) -> Rows:
    """Return the splats' Morton order, on a grid whose cells grow far from the scene's middle."""
    reach = NEAR_RADII * check.radius
    offsets = check.splats.means - check.middle
    far = abs(offsets) > reach
    offsets[far] = np.copysign(reach * (1 + np.log(abs(offsets[far]) / reach)), offsets[far])
    return morton_order(offsets)


def fit_centres(check: FidelityCheck, step_of: StepOfBox, format_name: str) -> Splats:
    """Return the splats for a format that has one grid of positions, which is coarser in a larger box.

    Floaters that would make the grid too coarse are moved towards the scene's middle, and shrunk in
    proportion, so that they look the same from there. A scene that is still too large is refused.
    """
    splats = check.splats
    if not splats:
        return splats
    low, high = splats.means.min(axis=0).astype(np.float64), splats.means.max(axis=0).astype(np.float64)
    if step_of(low, high) <= HARMLESS_STEP * check.typical_size:
        return splats

    def step_within(reach: float) -> float:
        return step_of(np.maximum(low, check.middle - reach), np.minimum(high, check.middle + reach))

    distances = check.distances(slice(None))
    near = NEAR_RADII * check.radius
    reach = max(near, float(np.quantile(distances, 1 - MAX_FAR_SHARE, method="lower")))
    if step_within(reach) > MAX_STEP * check.typical_size:
        check.request.refuse(
            f"{format_name} cannot hold centres as far out as {np.abs([low, high]).max():.3g} "
            f"precisely enough for splats whose typical size is {check.typical_size:.2g}"
        )
        reach = near
    # Splats stay where they are unless moving them makes the grid much finer.
    allowed_step = max(HARMLESS_STEP * check.typical_size, 1.5 * step_within(reach))
    farthest = distances.max()
    while reach < farthest and step_within(2 * reach) <= allowed_step:
        reach *= 2
    rows = np.flatnonzero(distances > reach)
    return _moved_in(check, rows, reach / distances[rows], format_name) if len(rows) else splats


def _moved_in(check: FidelityCheck, rows: Rows, factors: Array, format_name: str) -> Splats:
    """Return the splats with these rows scaled about the scene's middle."""
    splats = check.splats
    # For a camera beside the middle, a splat that has come nearer seems to have moved sideways.
    parallax = check.view_distance * (1 / factors - 1)
    check.check_shifts(rows, parallax, f"{format_name} cannot hold centres so far from the rest")
    check.request.warnings.append(
        f"{len(rows):,} of {len(splats):,} splats lie too far out for {format_name}, so they were moved "
        "nearer and shrunk to look the same; .ply keeps their places"
    )
    means, scales = splats.means.copy(), splats.scales.copy()
    means[rows] = check.middle + (means[rows] - check.middle) * factors[:, None]
    scales[rows] *= factors[:, None]
    return replace(splats, means=means, scales=scales)
