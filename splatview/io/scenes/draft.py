"""The contract between `load` and a format's reader: splats as decoded, before they are checked."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...errors import FormatError
from ...splats import ARRAYS, Floats, Motion, Splats
from ...splats.arrays import Arrays
from ...splats.attributes import Attributes, join_attributes, select_attributes
from ...splats.color_spaces import converted_sh
from ...splats.transform import copies, rotate_in_place
from ..document import Json
from .progress import BLOCK
from .record import recorded_settings, recorded_turn

# No format records the size of its screen filter. This is the size that the SOG specification assumes.
ANTIALIASED = {"antialiased": True, "blur": 0.1}
_FAULTS = "NaN, an infinite value, a negative size or a zero quaternion"


@dataclass
class Draft(Arrays):
    """What a reader returns. It may hold any values: `finish` drops the splats that are invalid.

    An opacity above 1 stands for a merged splat that gives that many times the light of an opaque Gaussian.

    Attributes:
        settings: Keyword arguments of `Splats`, such as `up`, `color_space` and `comments`.
        attributes: Other values for each splat, as in `Splats.attributes`.
        motion: The arrays of a `Motion`, by the names of its arguments. It is empty for a still scene.
        span: The first and last time of a scene that moves.
        record: The record that the file holds, if splatview wrote it. See record.py.
        unread: What the file holds and the scene does not, as nouns such as "meshes". `save` does not
            replace such a file with the scene that came from it.
        warnings: Sentences about the file, which `load` shows after its name.
    """

    settings: dict[str, Any] = field(default_factory=dict)
    attributes: Attributes = field(default_factory=dict)
    motion: dict[str, Floats] = field(default_factory=dict)
    span: tuple[float, float] = (0.0, 1.0)
    record: Json | None = None
    unread: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @classmethod
    def join(cls, parts: Sequence[Draft]) -> Draft:
        """Join still parts in order. Each setting comes from the first part that has it."""
        if len(parts) == 1:
            return parts[0]
        for part in parts:
            part._apply_record()
            part._flatten_discs()
            if part.color_space != parts[0].color_space:
                part.sh = converted_sh(part.sh, parts[0].color_space)
        whole = cls.stacked(parts)
        whole.attributes = join_attributes([part.attributes for part in parts], [len(part) for part in parts])
        for part in parts:
            whole.settings = part.settings | whole.settings
            whole.unread += part.unread
            whole.warnings += part.warnings
        if parts:
            whole.settings["color_space"] = parts[0].color_space
        if len({part.kernel for part in parts}) > 1:
            whole.settings["kernel"] = "ellipse"
            whole.warnings.append("its parts have different kernels; all are drawn as plain Gaussians")
        return whole

    @property
    def kernel(self) -> str:
        return self.settings.get("kernel", Splats.kernel)

    @property
    def color_space(self) -> str:
        return self.settings.get("color_space", Splats.color_space)

    def placed(self, matrices: NDArray[Any]) -> Draft:
        """Return a copy of still splats under each of (M, 4, 4) matrices. The means become float64."""
        if not np.isfinite(matrices).all():
            raise FormatError("a transform in it is not finite")
        if np.array_equal(matrices, [np.eye(4)]):
            return self
        arrays = copies(self, matrices, discs=self.kernel == "disc", stretch_sh=False)
        attributes = {name: np.concatenate([rows] * len(matrices)) for name, rows in self.attributes.items()}
        return replace(self, **vars(arrays), attributes=attributes)

    def finish(self, keep_rows: bool = False) -> Splats:
        """Return the valid splats, with unit quaternions and opacities of at most 1.

        Invalid splats are dropped and counted in a warning. With `keep_rows` they are made invisible
        instead, so that the others keep their row numbers.
        """
        self._apply_record()
        self._normalise_quats()
        self._widen_merged_splats()
        self._flatten_discs()
        if self.means.dtype == np.float64:
            recorded_origin = self.settings.get("origin", Splats.origin)
            self.settings["origin"] = tuple(np.add(recorded_origin, self.recentre()))
        try:
            return self._splats()
        except ValueError:  # Looking for the invalid rows is slow, so it waits until there are some.
            if keep_rows:
                self._blank_invalid()
            else:
                self._drop_invalid()
            return self._splats()

    def _apply_record(self) -> None:
        if self.record is not None:
            self.settings |= recorded_settings(self.record)
            rotate_in_place(self, recorded_turn(self.record).T)
            self.record = None

    def _normalise_quats(self) -> None:
        for first in range(0, len(self), 4 * BLOCK):
            rows = slice(first, first + 4 * BLOCK)
            # The magnitude of a complex number is vectorised, and does not overflow as a square would.
            half_lengths = np.abs(np.ascontiguousarray(self.quats[rows], np.float32).view(np.complex64))
            lengths = np.abs(half_lengths.view(np.complex64))
            is_unit = abs(lengths - 1) < 1e-6  # These keep their bits, so a round trip changes nothing.
            if is_unit.all():
                continue
            lengths[is_unit] = 1
            self.quats[rows] /= lengths.repeat(4).reshape(-1, 4)
            if "spin" in self.motion:
                self.motion["spin"][rows] /= lengths

    def _widen_merged_splats(self) -> None:
        """Trade opacity above 1 for area. A splat's light is its opacity times its area, so that stays."""
        merged = np.flatnonzero(self.opacities > 1)
        merged = merged[np.isfinite(self.opacities[merged])]
        self.scales[merged] *= np.sqrt(self.opacities[merged, None])
        np.clip(self.opacities, 0, 1, out=self.opacities)

    def _flatten_discs(self) -> None:
        if self.kernel == "disc":
            self.scales[:, 2] = 0

    def _splats(self) -> Splats:
        arrays = {name: getattr(self, name) for name in ARRAYS}
        motion = Motion(**self.motion, span=self.span) if self.motion else None
        return Splats(**arrays, attributes=self.attributes, motion=motion, **self.settings)

    def _valid_rows(self) -> Any:
        valid = (self.scales >= 0).all(axis=1) & self.quats.any(axis=1)
        for name, values in ({name: getattr(self, name) for name in ARRAYS} | self.motion).items():
            good = values > 0 if name == "durations" else np.isfinite(values)
            valid &= good.reshape(len(self), -1).all(axis=1)
        return valid

    def _blank_invalid(self) -> None:
        invalid = ~self._valid_rows()
        for name in ARRAYS:
            getattr(self, name)[invalid] = 1 if name == "quats" else 0

    def _drop_invalid(self) -> None:
        count, valid = len(self), self._valid_rows()
        if not valid.any():
            raise FormatError(f"every one of its {count:,} splats has {_FAULTS}")
        for name in ARRAYS:
            setattr(self, name, getattr(self, name)[valid])
        self.attributes = select_attributes(self.attributes, valid)
        self.motion = select_attributes(self.motion, valid)
        self.warnings.append(f"dropped {count - len(self):,} of {count:,} splats that have {_FAULTS}")
