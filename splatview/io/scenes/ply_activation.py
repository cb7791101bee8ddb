"""Activating a PLY's scales and opacities, unless the file's writer has already done so.

A PLY is meant to hold logarithms and logits, but some programs write the values themselves. Where the
values leave no doubt, they are read as they are. Where there is doubt, the standard reading stands, and a
warning names the option.
"""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ...errors import FormatError
from ...splats import sigmoid
from ...splats.arrays import sample
from .draft import Draft

MIN_DISTINCT_VALUES = 8  # Fewer say too little about how they were made.
MIN_SPLATS_FOR_CERTAINTY = 32
Verdict = Literal["standard", "doubtful", "activated"]


def activate_scales(draft: Draft, scales: NDArray[Any], linear: bool | None, *, is_standard: bool) -> None:
    """Make `scales`, which is a view of the draft's, linear.

    `linear` is the caller's word on what the file holds. `is_standard` says that its writer is known.
    """
    if linear is None:
        verdict = "standard" if is_standard else _judge_scales(scales, draft.means)
        _report(draft, verdict, "scales", "none is negative, but a PLY holds their logarithms", "scales")
        linear = verdict == "activated"
    if linear:
        _check_not_negative("scales", scales)
    else:
        np.exp(scales, out=scales)


def activate_opacities(draft: Draft, linear: bool | None, *, is_standard: bool) -> None:
    """Make the draft's opacities run from 0 to 1. The arguments are those of `activate_scales`."""
    if linear is None:
        verdict = "standard" if is_standard else _judge_opacities(draft.opacities)
        _report(draft, verdict, "opacities", "all lie in 0..1, but a PLY holds their logits", "opacity")
        linear = verdict == "activated"
    if linear:
        _check_not_negative("opacities", draft.opacities)
        np.minimum(draft.opacities, 1, out=draft.opacities)
    else:
        draft.opacities = sigmoid(draft.opacities)


def _report(draft: Draft, verdict: Verdict, values: str, evidence: str, option: str) -> None:
    if verdict == "activated":
        draft.warnings.append(
            f"its {values} are already activated ({evidence}), so they are read as they are; "
            f"--no-linear-{option} (linear_{option}=False) overrides that"
        )
    elif verdict == "doubtful":
        draft.warnings.append(
            f"its {values} may be already activated ({evidence}); "
            f"if the scene looks wrong, open it with --linear-{option} (linear_{option}=True)"
        )


def _judge_opacities(values: NDArray[Any]) -> Verdict:
    if ((values < 0) | (values > 1)).any() or not _is_varied(values):
        return "standard"
    # As logits, they would fill the range of opacity from 0.5 to 0.73, and stop dead at both ends.
    fills_the_range = np.nanmax(values) - np.nanmin(values) > 0.5
    return "activated" if fills_the_range and len(values) >= MIN_SPLATS_FOR_CERTAINTY else "doubtful"


def _judge_scales(values: NDArray[Any], means: NDArray[Any]) -> Verdict:
    """As logarithms, values that are not negative would make every splat at least one unit wide."""
    if not values.size or (values < 0).any():
        return "standard"
    typical, large = np.quantile(np.nan_to_num(sample(values)), [0.5, 0.99])
    is_varied = _is_varied(values)
    # Scenes made by hand do have a few round logarithms, such as 0, 0.1 and 1.
    if typical == 0 or (not is_varied and typical >= 0.09):
        return "standard"
    extent = np.ptp(np.nan_to_num(sample(means)), axis=0).max()
    fits_as_sizes = 4 * typical < extent
    dwarfs_as_logarithms = np.exp(typical) > extent / 4 or np.exp(large) > 10 * extent
    # Trained sizes spread over powers of ten. Half of them never lie between 1 and 1.3.
    crowds_at_zero = is_varied and typical < 0.25
    if crowds_at_zero or (fits_as_sizes and dwarfs_as_logarithms):
        return "activated" if len(values) >= MIN_SPLATS_FOR_CERTAINTY else "doubtful"
    return "doubtful" if typical < 1 else "standard"


def _is_varied(values: NDArray[Any]) -> bool:
    return len(np.unique(sample(values))) >= MIN_DISTINCT_VALUES


def _check_not_negative(name: str, values: NDArray[Any]) -> None:
    if np.count_nonzero(values < 0) > values.size / 100:
        raise FormatError(
            f"its {name} were to be read as linear, but many are negative; leave that option out"
        )
