"""The errors and warnings that every engine gives in the same words."""

import warnings

import numpy as np
from numpy.typing import NDArray

from ..errors import DeviceError

MIN_CHECKED_BYTES = 2**26  # Less is taken to fit in memory.


def check_fits_in_memory(what: str, size: int) -> None:
    """Raise unless `size` bytes are free. The system would grant them, and end the process as they fill."""
    if size < MIN_CHECKED_BYTES:
        return
    import psutil

    available = psutil.virtual_memory().available
    if size > available:
        raise DeviceError(
            f"{what} need {size / 2**30:,.1f} GiB of memory, and {available / 2**30:,.1f} GiB is free. "
            "Draw smaller images, or fewer views or channels at a time"
        )


def check_finite_attribute(name: str, values: NDArray[np.float32], first_row: int = 0) -> None:
    """Any other value would spoil whole blocks of pixels, even where its splat has no weight."""
    if not np.isfinite(values).all():
        row = first_row + int(np.argwhere(~np.isfinite(values))[0, 0])
        raise ValueError(
            f"the attribute {name!r} cannot be drawn: row {row} is NaN, or too large for float32"
        )


def check_finest_level(is_limited_by_budget: bool) -> None:
    if is_limited_by_budget:
        raise ValueError(
            "contributions need the finest level, which the budget does not allow; set it to None"
        )


def warn_if_over_budget(plain_splats: int, budget: int | None) -> bool:
    """Return whether there was cause for a warning."""
    if budget is None or plain_splats <= budget:
        return False
    warnings.warn(
        f"Plain splats are drawn whole, and these {plain_splats:,} exceed the budget of {budget:,}; "
        "add Levels.build(splats) in their place",
        stacklevel=2,
    )
    return True
