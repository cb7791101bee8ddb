"""The checks that `Splats` makes of its arguments. Each raises a ValueError that names the argument."""

from collections.abc import Iterable

import numpy as np

from .arrays import Arrays, Floats
from .harmonics import SH_COUNTS


def check_shapes(arrays: Arrays) -> None:
    """Check that the five arrays describe the same number of splats."""
    if arrays.means.ndim != 2 or arrays.means.shape[1] != 3:
        raise ValueError(f"means must have shape (N, 3); got {arrays.means.shape}")
    count = len(arrays)
    for name, shape in ("quats", (count, 4)), ("scales", (count, 3)), ("opacities", (count,)):
        if getattr(arrays, name).shape != shape:
            raise ValueError(f"{name} must have shape {shape}; got {getattr(arrays, name).shape}")
    if arrays.sh.shape not in [(count, k, 3) for k in SH_COUNTS]:
        raise ValueError(
            f"sh must have shape ({count}, K, 3) with K in {SH_COUNTS}; got {arrays.sh.shape}. "
            "For RGB colours, use Splats.from_colors"
        )


def check_values(arrays: Arrays) -> None:
    """Check that every value is finite and activated, and that every quaternion is a rotation."""
    for name in "means", "quats", "sh":
        values = getattr(arrays, name)
        # One pass settles the usual case: a NaN or an infinity would spoil the sum of squares.
        if not np.isfinite(np.vdot(values, values)):
            check_range(name, values, -np.inf, np.inf)
    advice = "for a trainer's raw parameters, use Splats.from_params"
    check_range("scales", arrays.scales, 0, np.inf, f"must be linear and not negative; {advice}")
    check_range("opacities", arrays.opacities, 0, 1, f"must lie in 0..1; {advice}")
    # Reading a row's four booleans as one word is far quicker than any(axis=1).
    if not (arrays.quats != 0).view(np.uint32).all():
        raise ValueError("quats holds a zero quaternion, which is no rotation")


def check_range(name: str, values: Floats, low: float, high: float, requirement: str = "") -> None:
    """Check that the values are finite and lie from `low` to `high`."""
    if values.size == 0:
        return
    smallest, largest = values.min(), values.max()
    if not (np.isfinite(smallest) and np.isfinite(largest)):
        raise ValueError(f"{name} holds NaN or infinite values")
    if smallest < low or largest > high:
        raise ValueError(f"{name} ranges from {smallest:g} to {largest:g}, but {requirement}")


def checked_comments(comments: str | Iterable[str]) -> tuple[str, ...]:
    """Return comments as single lines, which is all that a PLY's header can hold."""
    if isinstance(comments, str):
        comments = [comments]
    texts = list(comments) if isinstance(comments, Iterable) else [comments]
    if not all(isinstance(text, str) for text in texts):
        raise ValueError(f"comments must be lines of text; got {comments!r}")
    return tuple(line for text in texts for line in text.splitlines() or [""])
