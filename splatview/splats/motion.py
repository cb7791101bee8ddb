"""How splats move, turn and fade over time."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from ..common.arrays import finite_array
from .arrays import Floats
from .params import floats
from .rotations import Array, multiply_quats, quats_of

MAX_POWER = 3  # of time, in a splat's displacement


def checked_time(time: object) -> float:
    """Return a time as a float, or raise a ValueError if it is not a finite number."""
    if isinstance(time, bool) or not isinstance(time, Real) or not math.isfinite(time):
        raise ValueError(f"time must be a finite number; got {time!r}")
    return float(time)


@dataclass(frozen=True, eq=False, repr=False)
class Motion:
    """How each splat of a scene moves, turns and fades. It is the value of `Splats.motion`.

    A splat has the mean, quaternion and opacity that `Splats` holds at its own peak time. At another
    time, with `dt = time - peak_times[i]`, splat `i` has:

    - the mean `means[i] + displacement[i, 0] * dt + displacement[i, 1] * dt**2 + ...`
    - the rotation `quats[i] + spin[i] * dt`, normalised
    - the opacity `opacities[i] * exp(-0.5 * (dt / durations[i])**2)`

    Args:
        peak_times: (N,) the time at which each splat is most opaque.
        durations: (N,) the standard deviation of each splat's fade, in units of time. It is positive,
            and infinite for a splat that never fades.
        displacement: (N, P, 3) the coefficients of `dt` to `dt**P`, in scene units. P is 1, 2 or 3.
        spin: (N, 4) the change of each wxyz quaternion in a unit of time, or None if no splat turns.
        span: The first and last time of the scene.

    Raises:
        ValueError: An array has the wrong shape or an invalid value, or the span is reversed.
    """

    peak_times: Floats
    durations: Floats
    displacement: Floats
    spin: Floats | None = None
    _: KW_ONLY
    span: tuple[float, float] = (0.0, 1.0)

    def __post_init__(self) -> None:
        for name, values in self._arrays().items():
            object.__setattr__(self, name, floats(name, values))
        if self.peak_times.ndim != 1:
            raise ValueError(f"peak_times must have shape (N,); got {self.peak_times.shape}")
        count = len(self)
        shapes: dict[str, list[tuple[int, ...]]] = {
            "peak_times": [(count,)],
            "durations": [(count,)],
            "displacement": [(count, power, 3) for power in range(1, MAX_POWER + 1)],
            "spin": [(count, 4)],
        }
        for name, values in self._arrays().items():
            if values.shape not in shapes[name]:
                allowed = " or ".join(map(str, shapes[name]))
                raise ValueError(f"{name} must have shape {allowed}; got {values.shape}")
            if name != "durations" and not np.isfinite(values).all():
                raise ValueError(f"{name} holds NaN or infinite values")
        if not (self.durations > 0).all():
            raise ValueError("durations must be positive; a splat that never fades has an infinite one")
        first, last = finite_array("span", self.span, (2,)).tolist()
        if first > last:
            raise ValueError(f"span must be the first time and then the last; got {self.span!r}")
        object.__setattr__(self, "span", (first, last))

    def _arrays(self) -> dict[str, Any]:
        arrays = {
            "peak_times": self.peak_times,
            "durations": self.durations,
            "displacement": self.displacement,
        }
        return arrays if self.spin is None else arrays | {"spin": self.spin}

    @property
    def middle(self) -> float:
        """The middle of the span. A scene is drawn at this time unless it is given another."""
        return (self.span[0] + self.span[1]) / 2

    def __len__(self) -> int:
        return len(self.peak_times)

    def __getitem__(self, rows: Any) -> Motion:
        """Return the motion of the splats that a mask, indices or a slice select."""
        return replace(self, **{name: values[rows] for name, values in self._arrays().items()})

    def __repr__(self) -> str:
        return f"<Motion of {len(self):,} splats from time {self.span[0]:g} to {self.span[1]:g}>"


def evaluate(
    motion: Motion, time: float, means: Floats, quats: Floats, opacities: Floats
) -> tuple[Floats, Floats, Floats]:
    """Return the means, quaternions and opacities that moving splats have at a time."""
    dt = np.float32(time) - motion.peak_times
    offsets = np.zeros_like(means)
    for power in reversed(range(motion.displacement.shape[1])):  # Horner's rule
        offsets += motion.displacement[:, power]
        offsets *= dt[:, None]
    if motion.spin is not None:
        turned = quats + motion.spin * dt[:, None]
        lengths = np.linalg.norm(turned, axis=1, keepdims=True)
        quats = np.divide(turned, lengths, out=quats.copy(), where=lengths > 0)
    with np.errstate(over="ignore"):
        fade = np.exp(-0.5 * np.square(dt / motion.durations))
    return means + offsets, quats, opacities * fade


def transform_motion(motion: Motion, linear: Array, old_quats: Floats, new_quats: Floats) -> Motion:
    """Return the motion of splats whose quaternions a 3x3 matrix changed from old to new.

    Paths are exact. Spin is exact unless the matrix stretches or shears: then a splat keeps the shape that
    it has at its peak time, and turns about the axis that the nearest rotation gives.
    """
    spin = motion.spin
    if spin is not None and len(spin):
        left, _, right = np.linalg.svd(linear)
        turn = quats_of((left @ right)[None])
        conjugate = np.array([1, -1, -1, -1])
        old = old_quats.astype(np.float64)
        inverse = old * conjugate / np.square(old).sum(axis=1, keepdims=True)
        world_rate = multiply_quats(spin, inverse)
        turned_rate = multiply_quats(multiply_quats(turn, world_rate), turn * conjugate)
        spin = multiply_quats(turned_rate, new_quats)
    return replace(motion, displacement=motion.displacement @ linear.T, spin=spin)


def join_motion(parts: Sequence[Motion | None], counts: Sequence[int]) -> Motion | None:
    """Join the motion of several sets of splats. A set that has none stays still and never fades."""
    moving = [part for part in parts if part is not None]
    if not moving:
        return None
    total = sum(counts)
    peak_times = np.zeros(total, np.float32)
    durations = np.full(total, np.inf, np.float32)
    displacement = np.zeros((total, max(part.displacement.shape[1] for part in moving), 3), np.float32)
    spin = np.zeros((total, 4), np.float32) if any(part.spin is not None for part in moving) else None
    for part, end, count in zip(parts, np.cumsum(counts), counts, strict=True):
        if part is None:
            continue
        rows = slice(end - count, end)
        peak_times[rows], durations[rows] = part.peak_times, part.durations
        displacement[rows, : part.displacement.shape[1]] = part.displacement
        if spin is not None and part.spin is not None:
            spin[rows] = part.spin
    span = min(part.span[0] for part in moving), max(part.span[1] for part in moving)
    return Motion(peak_times, durations, displacement, spin, span=span)
