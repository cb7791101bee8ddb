"""Splats as a reader decodes them, before the invalid ones are dropped."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...errors import FormatError
from ...splats import ARRAYS, Floats, Splats
from .request import BLOCK

# No file records its filter's size; this is what the SOG specification assumes.
ANTIALIASED = {"antialiased": True, "blur": 0.1}
LINEAR_LIGHT = "its colours are in linear light and are drawn as stored, so they will look dark"


def _normalise(quats: Floats) -> None:
    # As magnitudes of complex pairs, which are vectorised and do not overflow as squares would.
    halves = np.abs(np.ascontiguousarray(quats, np.float32).view(np.complex64))
    lengths = np.abs(halves.view(np.complex64))
    unit = abs(lengths - 1) < 1e-6  # these keep their bits, so saving and loading changes nothing
    if not unit.all():
        lengths[unit] = 1
        quats /= lengths.repeat(4).reshape(-1, 4)


@dataclass
class Draft:
    means: Floats
    quats: Floats
    scales: Floats
    opacities: Floats
    sh: Floats
    settings: dict[str, Any] = field(default_factory=dict)  # the keyword arguments of Splats
    warnings: list[str] = field(default_factory=list)

    @classmethod
    def zeros(cls, count: int, degree: int) -> Draft:
        shapes = (3,), (4,), (3,), (), ((degree + 1) ** 2, 3)
        means, quats, scales, opacities, sh = (np.zeros((count, *shape), np.float32) for shape in shapes)
        return cls(means, quats, scales, opacities, sh)

    @classmethod
    def join(cls, parts: Sequence[Draft]) -> Draft:
        """All the parts in order, at the highest degree among them."""
        if len(parts) == 1:
            return parts[0]
        whole = cls.zeros(sum(map(len, parts)), max((part.degree for part in parts), default=0))
        first = 0
        for part in parts:
            for name in ARRAYS:
                values = getattr(part, name)
                getattr(whole, name)[first:][tuple(map(slice, values.shape))] = values
            whole.settings = part.settings | whole.settings
            whole.warnings += part.warnings
            first += len(part)
        return whole

    @property
    def degree(self) -> int:
        return round(self.sh.shape[1] ** 0.5) - 1

    def __len__(self) -> int:
        return len(self.means)

    def finish(self) -> Splats:
        """The valid splats, with unit quaternions. Any others are counted in a warning."""
        for first in range(0, len(self), 4 * BLOCK):
            _normalise(self.quats[first : first + 4 * BLOCK])
        np.clip(self.opacities, 0, 1, out=self.opacities)  # merged splats store more than 1
        if self.settings.get("kernel") == "disc":
            self.scales[:, 2] = 0
        try:
            return self._splats()
        except ValueError:
            self._drop_invalid()
            return self._splats()

    def _splats(self) -> Splats:
        return Splats(self.means, self.quats, self.scales, self.opacities, self.sh, **self.settings)

    def _drop_invalid(self) -> None:
        count = len(self)
        valid = (self.scales >= 0).all(axis=1) & self.quats.any(axis=1)
        for name in ARRAYS:
            valid &= np.isfinite(getattr(self, name)).reshape(count, -1).all(axis=1)
        faults = "NaN, an infinite value, a negative size or a zero quaternion"
        if not valid.any():
            raise FormatError(f"every one of its {count:,} splats has {faults}")
        for name in ARRAYS:
            setattr(self, name, getattr(self, name)[valid])
        self.warnings.append(f"dropped {count - len(self):,} of {count:,} splats that have {faults}")
