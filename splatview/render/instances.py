"""`Instance`: a scene that is placed in a renderer's world."""

from __future__ import annotations

import contextlib
import math
import weakref

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..common.arrays import Matrix, affine_matrix, finite_array, refuse_rows
from ..common.parsing import parse_color
from ..errors import SplatviewError
from ..levels import Levels, Scene
from ..splats.motion import checked_time
from .instance_table import NO_CROP, Entry, InstanceTable
from .tensors import as_host_values

MAX_TINT = 65504  # Colours are stored in half precision, and this is its largest number.
MAX_TIME = float(np.finfo(np.float32).max)


def checked_tints(name: str, tints: ArrayLike, shape: tuple[int, ...]) -> Matrix:
    """Return tints of this shape as an array, or raise a ValueError that names the first wrong one."""
    values = finite_array(name, as_host_values(tints), shape, len(shape) - 1)
    refuse_rows(name, ((values < 0) | (values > MAX_TINT)).any(axis=-1), f"must lie between 0 and {MAX_TINT}")
    return values


def _is_plainly_affine(matrix: object) -> bool:
    """Return whether it is certainly a valid transform. If not, the full check decides.

    A simulator assigns hundreds of matrices a frame, and this is far quicker than the full check.
    """
    if type(matrix) is not np.ndarray or matrix.shape != (4, 4) or matrix.dtype.kind != "f":
        return False
    numbers = matrix.ravel().tolist()
    return numbers[12:] == [0, 0, 0, 1] and math.isfinite(sum(numbers))


def checked_crop(box: ArrayLike) -> Matrix:
    """Return a crop box as its read-only low and high corners (2, 3), or raise a ValueError."""
    with contextlib.suppress(TypeError, ValueError):
        corners = np.asarray(box).astype(np.float64)
        if corners.shape == (2, 3) and (corners[0] <= corners[1]).all():
            corners.flags.writeable = False
            return corners
    raise ValueError(f"crop must be (low, high), three numbers each, with low <= high; got {box!r}")


class Instance:
    """A scene that is placed in a renderer's world. `Renderer.add` makes one.

    Assign to its properties to change it. None of them uploads the splats again; only `update` does. A wrong
    value raises `ValueError`. Once the instance is removed or its renderer is closed, every use of it raises
    `SplatviewError`.
    """

    __slots__ = ("__weakref__", "_crop", "_entry", "_table", "_time")

    def __init__(self, table: InstanceTable, entry: Entry) -> None:
        self._table = weakref.ref(table)
        self._entry = weakref.ref(entry)  # Only the table keeps the splats alive.
        self._crop: tuple[Matrix, Matrix] | None = None
        self.time = None

    def _live(self) -> tuple[InstanceTable, Entry]:
        table, entry = self._table(), self._entry()
        if table is None or entry is None or entry not in table.columns.row_of:
            raise SplatviewError("This instance was removed, or its renderer is closed")
        return table, entry

    @property
    def _row(self) -> np.void:
        table, entry = self._live()
        return table.row(entry)

    @property
    def splats(self) -> Scene:
        """The `Splats` or `Levels` that were last given. `splats[index]` is the splat of a hit or an id."""
        return self._live()[1].data.splats

    def update(self, splats: Scene) -> None:
        """Upload a scene in place of this instance's. Other instances of the old scene keep theirs.

        It always uploads, so call it after you edit a scene's arrays in place.

        Args:
            splats: `Splats` or `Levels`, of any count and degree. If the count differs from the old one,
                `hidden` and `selected` become None.

        Raises:
            TypeError: `splats` is neither.
            DeviceError: The scene does not fit the device. The instance then stays as it was.
        """
        table, entry = self._live()
        table.replace(entry, splats)
        self.time = self._time

    @property
    def transform(self) -> Matrix:
        """The 4x4 object-to-world matrix. Assign a whole matrix, or None for the identity.

        It may stretch and mirror. View-dependent colour turns with it.
        """
        table, entry = self._live()
        return affine_matrix("transform", table.columns.transforms[table.columns.row_of[entry]])

    @transform.setter
    def transform(self, matrix: ArrayLike | None) -> None:
        table, entry = self._live()
        if not _is_plainly_affine(matrix):
            matrix = np.eye(4) if matrix is None else affine_matrix("transform", as_host_values(matrix))
        table.columns.transforms[table.columns.row_of[entry]] = matrix

    @property
    def visible(self) -> bool:
        """Whether the instance is drawn. An invisible one keeps its memory."""
        return bool(self._row["visible"])

    @visible.setter
    def visible(self, visible: bool) -> None:
        self._row["visible"] = bool(visible)

    @property
    def crop(self) -> tuple[Matrix, Matrix] | None:
        """The low and the high corner of the box whose splats are drawn, or None to draw all.

        The box is in the instance's own space, measured from its splats' `origin`. A splat's centre decides.
        """
        self._live()
        return self._crop

    @crop.setter
    def crop(self, box: ArrayLike | None) -> None:
        row = self._row
        corners = checked_crop([[-np.inf] * 3, [np.inf] * 3] if box is None else box)
        row["crop_low"], row["crop_high"] = corners.clip(-NO_CROP, NO_CROP)
        self._crop = None if box is None else (corners[0], corners[1])

    @property
    def tint(self) -> tuple[float, ...]:
        """Red, green, blue and alpha, which multiply each splat's colour and opacity.

        You can also assign a colour's name, such as `"orange"`, which leaves the opacity whole.
        """
        return tuple(self._row["tint"].tolist())

    @tint.setter
    def tint(self, tint: ArrayLike | str) -> None:
        if isinstance(tint, str):
            tint = (*parse_color(tint, "tint", MAX_TINT), 1)
        self._row["tint"] = checked_tints("tint", tint, (4,))

    @property
    def time(self) -> float | None:
        """The moment at which a moving scene is drawn. None, the default, is the middle of its time.

        It changes nothing for a scene that does not move.
        """
        self._live()
        return self._time

    @time.setter
    def time(self, time: float | None) -> None:
        splats = self.splats
        motion = None if isinstance(splats, Levels) else splats.motion
        self._time = None if time is None else checked_time(time)
        default = 0.0 if motion is None else motion.middle
        self._row["time"] = min(max(default if self._time is None else self._time, -MAX_TIME), MAX_TIME)

    @property
    def hidden(self) -> NDArray[np.bool_] | None:
        """(N,) bool, or None. Hidden splats are absent from every output, and from `pick`.

        Assign a whole mask to change it. It is for `Splats` only, since `Levels` merge their splats.
        """
        return self._mask("hidden")

    @hidden.setter
    def hidden(self, mask: ArrayLike | None) -> None:
        self._set_mask("hidden", mask)

    @property
    def selected(self) -> NDArray[np.bool_] | None:
        """(N,) bool, or None. `Renderer.encode` highlights the selected splats; captures do not.

        Assign a whole mask to change it. It is for `Splats` only, since `Levels` merge their splats.
        """
        return self._mask("selected")

    @selected.setter
    def selected(self, mask: ArrayLike | None) -> None:
        self._set_mask("selected", mask)

    def _mask(self, name: str) -> NDArray[np.bool_] | None:
        entry = self._live()[1]
        if name not in entry.masks:
            return None
        mask = np.unpackbits(entry.masks[name], count=len(entry.data.splats), bitorder="little").view(bool)
        mask.flags.writeable = False  # It is a copy, so a change to it would be lost in silence.
        return mask

    def _set_mask(self, name: str, values: ArrayLike | None) -> None:
        table, entry = self._live()
        mask = None if values is None else np.asarray(as_host_values(values))
        if mask is not None:
            if isinstance(entry.data.splats, Levels):
                raise ValueError(f"{name} needs Splats, and this instance has Levels; add levels.level(0)")
            count = len(entry.data.splats)
            if mask.shape != (count,) or (count and mask.dtype != bool):
                raise ValueError(
                    f"{name} must be None, or a bool for each splat, of shape ({count},); "
                    f"got {mask.dtype} of shape {mask.shape}"
                )
            mask = mask.astype(bool, copy=False)
        table.set_mask(entry, name, mask)
