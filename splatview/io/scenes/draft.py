"""Splats as a reader decodes them, before the invalid ones are dropped."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...errors import FormatError
from ...splats import ARRAYS, Floats, Splats
from ...splats.arrays import Arrays
from ...splats.transform import copies
from .progress import BLOCK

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
class Draft(Arrays):
    settings: dict[str, Any] = field(default_factory=dict)  # the keyword arguments of Splats
    warnings: list[str] = field(default_factory=list)

    @classmethod
    def join(cls, parts: Sequence[Draft]) -> Draft:
        """All the parts in order, with the settings of the first that has each."""
        if len(parts) == 1:
            return parts[0]
        for part in parts:
            part._flatten_discs()
        whole = cls.stacked(parts)
        for part in parts:
            whole.settings = part.settings | whole.settings
            whole.warnings += part.warnings
        if len({part.kernel for part in parts}) > 1:
            whole.settings["kernel"] = "ellipse"
            whole.warnings.append("its parts have different kernels; all are drawn as plain Gaussians")
        return whole

    @property
    def kernel(self) -> str:
        return self.settings.get("kernel", "ellipse")

    def placed(self, matrices: NDArray[Any]) -> Draft:
        """A copy under each of (M, 4, 4) matrices."""
        if not np.isfinite(matrices).all():
            raise FormatError("a transform in it is not finite")
        if np.array_equal(matrices, [np.eye(4)]):
            return self
        return replace(self, **vars(copies(self, matrices, discs=self.kernel == "disc", stretch_sh=False)))

    def finish(self, keep_rows: bool = False) -> Splats:
        """The valid splats, with unit quaternions. Any others are counted in a warning, or left as blanks."""
        for first in range(0, len(self), 4 * BLOCK):
            _normalise(self.quats[first : first + 4 * BLOCK])
        np.clip(self.opacities, 0, 1, out=self.opacities)  # merged splats store more than 1
        self._flatten_discs()
        if self.means.dtype == np.float64:
            self.settings["origin"] = self.recentre()
        try:
            return self._splats()
        except ValueError:
            (self._blank_invalid if keep_rows else self._drop_invalid)()
            return self._splats()

    def _flatten_discs(self) -> None:
        if self.kernel == "disc":
            self.scales[:, 2] = 0

    def _splats(self) -> Splats:
        return Splats(self.means, self.quats, self.scales, self.opacities, self.sh, **self.settings)

    def _valid(self) -> Any:
        valid = (self.scales >= 0).all(axis=1) & self.quats.any(axis=1)
        for name in ARRAYS:
            valid &= np.isfinite(getattr(self, name)).reshape(len(self), -1).all(axis=1)
        return valid

    def _blank_invalid(self) -> None:
        invalid = ~self._valid()
        for name in ARRAYS:
            getattr(self, name)[invalid] = name == "quats"

    def _drop_invalid(self) -> None:
        count, valid = len(self), self._valid()
        faults = "NaN, an infinite value, a negative size or a zero quaternion"
        if not valid.any():
            raise FormatError(f"every one of its {count:,} splats has {faults}")
        for name in ARRAYS:
            setattr(self, name, getattr(self, name)[valid])
        self.warnings.append(f"dropped {count - len(self):,} of {count:,} splats that have {faults}")
