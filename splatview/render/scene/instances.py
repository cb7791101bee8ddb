"""The table of instances that a renderer draws."""

from __future__ import annotations

import contextlib
import warnings
import weakref
from collections import deque
from typing import Any

import numpy as np
import wgpu
from numpy.typing import ArrayLike, NDArray

from ...camera import Camera, Matrix, affine_matrix, finite_array
from ...common.arrays import refuse_rows
from ...common.attributes import NoTypos
from ...errors import DeviceError, SplatviewError
from ...gpu import memory, wgsl
from ...gpu.adapters import check_usable
from ...gpu.shaders import ceil_div
from ...levels import Levels, Scene
from ...splats import KERNELS, Splats
from .layout import Contents, Layout
from .packing import LARGEST_HALF
from .pages import CHUNK, SLOT_BYTES, Dataset, most_slots
from .selection import Selection
from .stream import Stream

ROW = wgsl.struct_dtype("frame/frame", "Instance")
RECENT_LAYOUTS = 8  # of encode, whose runs stay for frames that may be finished but not yet submitted
NO_CROP = np.finfo(np.float32).max
LAST_ROW_BYTES = np.eye(4)[3].tobytes()
MATRIX_BYTES = 128
INTRINSICS = np.array([0, 4, 2, 5])  # fx, fy, cx and cy in a flattened K


def _transform_bytes(matrix: ArrayLike | None) -> bytes:
    """A checked matrix, as float64 rows."""
    # A simulator sets hundreds a frame, so the usual kind is checked as bytes, several times quicker.
    if type(matrix) is np.ndarray and matrix.shape == (4, 4) and matrix.dtype.kind == "f":
        data = matrix.astype(np.float64, copy=False).tobytes()
        exponents = data[7::8]  # NaN and the infinities have every bit set there
        if data.endswith(LAST_ROW_BYTES) and 0x7F not in exponents and 0xFF not in exponents:
            return data
    return (np.eye(4) if matrix is None else affine_matrix("transform", matrix)).tobytes()


def checked_tints(name: str, tints: ArrayLike, shape: tuple[int, ...]) -> Matrix:
    values = finite_array(name, tints, shape, len(shape) - 1)
    refuse_rows(
        name, ((values < 0) | (values > LARGEST_HALF)).any(axis=-1), f"must lie between 0 and {LARGEST_HALF}"
    )
    return values


def _checked_box(box: ArrayLike) -> Matrix:
    with contextlib.suppress(TypeError, ValueError):
        corners = np.asarray(box).astype(np.float64)
        if corners.shape == (2, 3) and (corners[0] <= corners[1]).all():
            corners.flags.writeable = False
            return corners
    raise ValueError(f"crop must be (low, high), three numbers each, with low <= high; got {box!r}")


class Instance(NoTypos):
    """Splats placed in a renderer's world. Renderer.add makes one."""

    def __init__(self, table: InstanceTable, dataset: Dataset | Stream) -> None:
        self._table = weakref.ref(table)
        self._dataset: Dataset | Stream | None = dataset
        self._crop: tuple[Matrix, Matrix] | None = None

    def _live(self) -> tuple[InstanceTable, Dataset | Stream]:
        table = self._table()
        if table is None or self._dataset is None:
            raise SplatviewError("This instance was removed, or its renderer is closed")
        return table, self._dataset

    @property
    def _row(self) -> int:
        return self._live()[0]._live[self]

    @property
    def splats(self) -> Scene:
        """What was added. Either kind gives the splat of a Hit or a Frame's index as splats[index]."""
        return self._live()[1].splats

    @property
    def transform(self) -> Matrix:
        """The 4x4 object-to-world matrix. Assign a whole matrix to change it."""
        return affine_matrix("transform", self._live()[0].matrices[self._row])

    @transform.setter
    def transform(self, matrix: ArrayLike | None) -> None:
        table = self._live()[0]
        at = table._live[self] * MATRIX_BYTES
        table.matrix_bytes[at : at + MATRIX_BYTES] = _transform_bytes(matrix)

    @property
    def visible(self) -> bool:
        return bool(self._live()[0].rows["visible"][self._row])

    @visible.setter
    def visible(self, visible: bool) -> None:
        self._live()[0].rows["visible"][self._row] = bool(visible)

    @property
    def crop(self) -> tuple[Matrix, Matrix] | None:
        """None, or the low and high corner, in the instance's own space, of the box of centres to draw."""
        self._live()
        return self._crop

    @crop.setter
    def crop(self, box: ArrayLike | None) -> None:
        row = self._live()[0].rows[self._row]
        corners = _checked_box([[-np.inf] * 3, [np.inf] * 3] if box is None else box)
        row["crop_low"], row["crop_high"] = corners.clip(-NO_CROP, NO_CROP)
        self._crop = None if box is None else (corners[0], corners[1])

    @property
    def tint(self) -> tuple[float, ...]:
        """Red, green, blue and alpha, which multiply each splat's colour and opacity."""
        return tuple(self._live()[0].rows["tint"][self._row].tolist())

    @tint.setter
    def tint(self, tint: ArrayLike) -> None:
        self._live()[0].rows["tint"][self._row] = checked_tints("tint", tint, (4,))

    def update(self, splats: Scene) -> None:
        """Upload splats, of any count and degree, in place of this instance's alone."""
        table, old = self._live()
        table.assign(self, table.upload(splats, replacing=old))


class InstanceTable:
    """The instances in order, with their settings as the rows that the GPU reads.

    The arrays have room to spare, and a removed instance leaves a gap until the whole table is next used,
    so that adding or removing one takes constant time.
    """

    def __init__(self, device: wgpu.GPUDevice) -> None:
        self._device = device
        self._live: dict[Instance, int] = {}  # each with its row
        self._end = self._chunks = 0  # rows in use, with the gaps; chunks of all instances
        self._uploaded: weakref.WeakValueDictionary[int, Dataset | Stream] = weakref.WeakValueDictionary()
        self._selection: Selection | None = None
        self.budget: int | None = None
        self._warned = False
        self._recent: deque[object] = deque(maxlen=RECENT_LAYOUTS)
        self.rows: NDArray[np.void] = np.zeros(0, ROW)
        self.matrices: Matrix = np.zeros((0, 4, 4))
        self.matrix_bytes: memoryview
        self._origins: Matrix = np.zeros((0, 4, 1))
        self._close_gaps()

    def _close_gaps(self) -> None:
        kept = list(self._live.values())

        def packed(array: NDArray[Any]) -> NDArray[Any]:
            roomy = np.zeros((2 * len(kept) + 4, *array.shape[1:]), array.dtype)
            roomy[: len(kept)] = array[kept]
            return roomy

        new = {name: packed(getattr(self, name)) for name in ("rows", "matrices", "_origins")}
        data = new["matrices"].reshape(-1).view(np.uint8).data
        live = {instance: row for row, instance in enumerate(self._live)}
        vars(self).update(new, matrix_bytes=data, _live=live, _end=len(kept))  # one step, for a Ctrl-C

    @property
    def instances(self) -> list[Instance]:
        return list(self._live)

    @property
    def transforms(self) -> Matrix:
        if self._end > len(self._live):
            self._close_gaps()
        return self.matrices[: self._end]

    def _check_room(self, splats: Scene, replacing: Dataset | Stream | None = None) -> None:
        check_usable(self._device)
        if isinstance(splats, Levels):
            return
        if not isinstance(splats, Splats):
            raise TypeError(
                f"expected Splats, as from splatview.load, or Levels; got {type(splats).__name__}"
            )
        slots = (self._chunks + ceil_div(len(splats), CHUNK) - _chunks_in(replacing)) * CHUNK
        if slots > (most := most_slots(self._device)):
            raise DeviceError(
                f"{len(splats):,} splats do not fit: the scene would need a buffer of "
                f"{memory.mebibytes(slots * SLOT_BYTES)}, and the device's limit is "
                f"{memory.mebibytes(most * SLOT_BYTES)}, enough for {most:,} splats in all"
            )

    def upload(self, splats: Scene, replacing: Dataset | Stream | None = None) -> Dataset | Stream:
        self._check_room(splats, replacing)
        dataset = (
            Stream(self._device, splats) if isinstance(splats, Levels) else Dataset(self._device, splats)
        )
        self._uploaded[id(splats)] = dataset
        return dataset

    def add(self, splats: Scene, transform: ArrayLike | None) -> Instance:
        matrix = np.frombuffer(_transform_bytes(transform)).reshape(4, 4)
        self._check_room(splats)
        dataset = self._uploaded.get(id(splats)) or self.upload(splats)
        if self._end == len(self.rows):
            self._close_gaps()
        instance = Instance(self, dataset)
        self._live[instance] = self._end
        self._end += 1
        self.matrices[instance._row], self.rows["tint"][instance._row] = matrix, 1
        instance.visible, instance.crop, instance._dataset = True, None, None
        self.assign(instance, dataset)
        return instance

    def assign(self, instance: Instance, dataset: Dataset | Stream | None) -> None:
        self._chunks += _chunks_in(dataset) - _chunks_in(instance._dataset)
        instance._dataset, self._selection = dataset, None
        if dataset is not None:
            row, splats = self.rows[self._live[instance]], dataset.splats
            row["blur"], row["degree"], row["antialiased"] = splats.blur, splats.sh_degree, splats.antialiased
            row["kernel"] = KERNELS.index(splats.kernel)
            self._origins[self._live[instance], :, 0] = *splats.origin, 1

    def remove(self, instance: Instance) -> None:
        if not isinstance(instance, Instance):
            raise TypeError(f"expected an Instance, as Renderer.add returns; got {type(instance).__name__}")
        if instance._live()[0] is not self:
            raise ValueError("This instance belongs to another renderer")
        self.assign(instance, None)
        del self._live[instance]

    def move_all(self, transforms: ArrayLike) -> None:
        self.transforms[:] = affine_matrix("transforms", transforms, (len(self._live),))

    def close(self) -> None:
        for instance in self.instances:
            self.remove(instance)
        self._selection = None

    def set_budget(self, budget: int | None) -> None:
        if budget != self.budget:
            self.budget, self._selection, self._warned = budget, None, False
            for dataset in self._uploaded.values():
                if budget is not None and isinstance(dataset, Stream):
                    dataset.shrink_to(budget)

    def selection(self) -> Selection:
        if self._selection is None:
            contents = Contents(self._device, [instance._live()[1] for instance in self._live])
            self._selection = Selection(contents, self.budget)
            if self.budget is not None and contents.plain_counts.sum() > self.budget and not self._warned:
                self._warned = True
                warnings.warn(
                    f"Plain splats are drawn whole, and these {contents.plain_counts.sum():,} exceed the "
                    f"budget of {self.budget:,}; add Levels.build(splats) in their place",
                    stacklevel=4,
                )
        return self._selection

    def layout(self) -> Layout:
        """With levels, the one that was last chosen."""
        return (self._selection or self.selection()).layout

    def choose(self, camera: Camera, rows: bytes, *, wait: bool) -> Layout:
        """Choose levels for the first view of these rows. Only a choice that waits raises for damage."""
        if not self.layout().contents.streams:
            return self.layout()
        return self.selection().choose(camera, np.frombuffer(rows, ROW, len(self._live)), wait)

    def hold_for(self, encoder: wgpu.GPUCommandEncoder) -> None:
        """Keep the layout's runs in place for a frame that its host will submit at some time unknown."""
        held = self.layout().held
        vars(encoder).setdefault("_splatview", []).append(held)
        if not self._recent or self._recent[-1] is not held:
            self._recent.append(held)

    def seen_from(
        self, views: Matrix, Ks: Matrix, transforms: Matrix | None = None, tints: Matrix | None = None
    ) -> bytes:
        """The rows for each of V views in turn. transforms (V, N, 4, 4) and tints (V, N, 4) replace our own.

        A view joins each transform in float64, which far-off worlds need.
        """
        own = self.transforms
        to_camera = views[:, None, :3] @ (own if transforms is None else transforms)
        if self.layout().contents.off_origin:
            to_camera[..., 3:] = to_camera @ self._origins[: self._end]
        rows = self.rows[None, : self._end]
        if len(views) > 1 or tints is not None:
            rows = np.frombuffer(bytearray(rows.tobytes() * len(views)), ROW).reshape(len(views), -1)
        rows["to_camera"], rows["intrinsics"] = to_camera, Ks.reshape(-1, 1, 9).take(INTRINSICS, 2)
        if tints is not None:
            rows["tint"] = tints
        return rows.tobytes()


def _chunks_in(dataset: Dataset | Stream | None) -> int:
    return ceil_div(len(dataset.splats), CHUNK) if isinstance(dataset, Dataset) else 0
