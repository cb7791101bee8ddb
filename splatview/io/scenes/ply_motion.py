"""The columns of a PLY whose splats move, in the layout of SpacetimeGaussians or of FreeTimeGS.

Both have motion_0, motion_1... for the displacement, and may have omega_0 to omega_3 for the spin.

- SpacetimeGaussians has trbf_center and trbf_scale. A splat fades as exp(-(dt / e**trbf_scale)**2), and
  f_dc holds plain RGB.
- FreeTimeGS has t and t_scale. A splat fades as exp(-0.5 * (dt / e**t_scale)**2), and f_dc is as usual.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...errors import FormatError
from ...splats import Floats, Motion, Splats
from ...splats.arrays import sample
from ...splats.harmonics import dc_of
from ...splats.motion import MAX_POWER
from .draft import Draft
from .ply_columns import MAX_LOGARITHM, require
from .ply_comments import finite_numbers, split_declaration

SPACETIME, FREETIME = ("trbf_center", "trbf_scale"), ("t", "t_scale")
SPIN = [f"omega_{index}" for index in range(4)]
SPAN_KEY = "splatview time span"
WIDTH_PER_DURATION = 2**0.5  # SpacetimeGaussians' width of a fade, over its standard deviation


def _displacement_names(count: int) -> list[str]:
    return [f"motion_{index}" for index in range(count)]


def columns_in(names: Sequence[str]) -> dict[str, list[str]]:
    """Return the columns for each array of `Motion`, or an empty dict if the scene is still."""
    if "scale_t" in names:
        raise FormatError("it holds 4D Gaussians that turn in time (scale_t), which are not read")
    if SPACETIME[0] in names:
        time, log_width = SPACETIME
    elif set(FREETIME) <= set(names):
        time, log_width = FREETIME
    else:
        return {}
    columns = {"peak_times": [time], "durations": [log_width]}
    count = sum(1 for name in names if re.fullmatch(r"motion_\d+", name))
    if count % 3 or count > 3 * MAX_POWER:
        raise FormatError(f"it has {count} motion columns; 3, 6 or 9 are read")
    if count:
        columns["displacement"] = _displacement_names(count)
    if SPIN[0] in names:
        columns["spin"] = SPIN
    require(names, [name for group in columns.values() for name in group])
    return columns


def decode(draft: Draft, stored: Mapping[str, Floats], *, is_spacetime: bool, has_dc: bool) -> None:
    """Give the draft its motion, from the (N, C) values of the columns that `columns_in` named."""
    durations = np.exp(stored["durations"][:, 0])
    if is_spacetime:
        durations /= WIDTH_PER_DURATION
    displacement = stored.get("displacement", np.zeros((len(draft), 3), np.float32))
    draft.motion = {
        "peak_times": stored["peak_times"][:, 0],
        "durations": durations,
        "displacement": displacement.reshape(len(draft), displacement.shape[1] // 3, 3),
    }
    if "spin" in stored:
        draft.motion["spin"] = stored["spin"]
    if not is_spacetime:
        draft.span = _likely_span(draft.motion["peak_times"])
    elif has_dc and draft.degree == 0:  # Forks that train SH store the usual coefficient.
        draft.sh[:, 0] = dc_of(draft.sh[:, 0])


def _likely_span(peak_times: Floats) -> tuple[float, float]:
    """Return 0 to 1, which most trainers use, unless the splats' times are in other units."""
    times = sample(peak_times[np.isfinite(peak_times)])
    first, last = np.quantile(times, [0.01, 0.99]).tolist() if len(times) else (0.0, 1.0)
    return (0.0, 1.0) if first > -0.5 and last < 1.5 else (first, last)


def take_span(comments: Sequence[str], draft: Draft) -> list[str]:
    """Put the span that a comment declares into the draft, and return the other comments."""
    others = []
    for comment in comments:
        key, value = split_declaration(comment)
        span = finite_numbers(value)
        if key == SPAN_KEY and len(span) == 2 and span[0] <= span[1]:
            draft.span = span[0], span[1]
        else:
            others.append(comment)
    return others


def suits_spacetime(splats: Splats) -> bool:
    """Return whether to write SpacetimeGaussians' layout, so that its trainer opens the file again."""
    motion = splats.motion
    if motion is None or motion.spin is None:
        return False
    return splats.sh_degree == 0 and motion.displacement.shape[1] == MAX_POWER


def encode(motion: Motion, *, as_spacetime: bool) -> tuple[list[tuple[NDArray[Any], Sequence[str]]], str]:
    """Return (N, C) arrays with the names of their columns, and the comment that declares the span."""
    widths = motion.durations * WIDTH_PER_DURATION if as_spacetime else motion.durations
    times = np.column_stack([motion.peak_times, np.minimum(np.log(widths), MAX_LOGARITHM)])
    count = 3 * motion.displacement.shape[1]
    groups: list[tuple[NDArray[Any], Sequence[str]]] = [
        (times, SPACETIME if as_spacetime else FREETIME),
        (motion.displacement.reshape(len(motion), count), _displacement_names(count)),
    ]
    if motion.spin is not None:
        groups.append((motion.spin, SPIN))
    return groups, f"{SPAN_KEY}: {motion.span[0]!r} {motion.span[1]!r}"
