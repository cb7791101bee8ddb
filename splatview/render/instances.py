"""The table of instances that a renderer draws."""

from __future__ import annotations

import contextlib
import weakref

import numpy as np
import wgpu
from numpy.typing import ArrayLike, NDArray

from ..camera import Matrix, affine_matrix, finite_array
from ..errors import DeviceError, SplatviewError
from ..gpu import memory, wgsl
from ..gpu.shaders import ceil_div
from ..splats import Splats
from .layout import Layout
from .pages import CHUNK, Dataset

ROW = wgsl.struct_dtype("render/project", "Instance")
SLOT_BYTES = 16  # in the largest array that must fit one binding
NO_CROP = np.finfo(np.float32).max
LAST_ROW = [0.0, 0.0, 0.0, 1.0]
LAST_ROW_BYTES = np.array(LAST_ROW).tobytes()
MATRIX_BYTES = 128


def _transform_bytes(matrix: ArrayLike | None) -> bytes:
    """A checked matrix, as float64 rows."""
    # A simulator sets hundreds a frame, so the usual kind is checked as bytes, several times quicker.
    if type(matrix) is np.ndarray and matrix.shape == (4, 4) and matrix.dtype.kind == "f":
        data = matrix.astype(np.float64, copy=False).tobytes()
        exponents = data[7::8]  # NaN and the infinities have every bit set there
        if data.endswith(LAST_ROW_BYTES) and 0x7F not in exponents and 0xFF not in exponents:
            return data
    return (np.eye(4) if matrix is None else affine_matrix("transform", matrix)).tobytes()


def _checked_box(box: ArrayLike) -> Matrix:
    with contextlib.suppress(TypeError, ValueError):
        corners = np.asarray(box).astype(np.float64)
        if corners.shape == (2, 3) and (corners[0] <= corners[1]).all():
            corners.flags.writeable = False
            return corners
    raise ValueError(f"crop must be (low, high), three numbers each, with low <= high; got {box!r}")


class Instance:
    """Splats placed in a renderer's world. Renderer.add makes one."""

    def __init__(self, table: InstanceTable, dataset: Dataset) -> None:
        self._table = weakref.ref(table)
        self._dataset: Dataset | None = dataset
        self._row = len(table.instances)
        self._crop: tuple[Matrix, Matrix] | None = None

    def _live(self) -> tuple[InstanceTable, Dataset]:
        table = self._table()
        if table is None or self._dataset is None:
            raise SplatviewError("This instance was removed, or its renderer is closed")
        return table, self._dataset

    @property
    def splats(self) -> Splats:
        return self._live()[1].splats

    @property
    def transform(self) -> Matrix:
        """The 4x4 object-to-world matrix. Assign a whole matrix to change it."""
        return affine_matrix("transform", self._live()[0].transforms[self._row])

    @transform.setter
    def transform(self, matrix: ArrayLike | None) -> None:
        at = self._row * MATRIX_BYTES
        self._live()[0].transform_bytes[at : at + MATRIX_BYTES] = _transform_bytes(matrix)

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

    def update(self, splats: Splats) -> None:
        """Upload splats, of any count and degree, in place of this instance's alone."""
        table, old = self._live()
        table.assign(self, table.upload(splats, replacing=old))


class InstanceTable:
    """The instances in order, with their settings as the rows that the GPU reads."""

    def __init__(self, device: wgpu.GPUDevice) -> None:
        self._device = device
        self.instances: list[Instance] = []
        self.rows: NDArray[np.void] = np.zeros(0, ROW)
        self._keep_transforms(np.zeros((0, 4, 4)))
        self._uploaded: weakref.WeakValueDictionary[int, Dataset] = weakref.WeakValueDictionary()
        self._chunks = 0
        self._layout: Layout | None = None

    def _keep_transforms(self, transforms: Matrix) -> None:
        self.transforms = transforms
        self.transform_bytes = transforms.reshape(-1).view(np.uint8).data

    def _check_room(self, splats: Splats, replacing: Dataset | None = None) -> None:
        if not isinstance(splats, Splats):
            raise TypeError(f"expected Splats, as from splatview.load; got {type(splats).__name__}")
        slots = (self._chunks + ceil_div(len(splats), CHUNK) - _chunks_in(replacing)) * CHUNK
        limit = memory.binding_limit(self._device)
        if slots * SLOT_BYTES > limit:
            raise DeviceError(
                f"{len(splats):,} splats do not fit: the scene would need a buffer of "
                f"{memory.mebibytes(slots * SLOT_BYTES)}, and the device's limit is "
                f"{memory.mebibytes(limit)}, enough for {limit // SLOT_BYTES:,} splats in all"
            )

    def upload(self, splats: Splats, replacing: Dataset | None = None) -> Dataset:
        self._check_room(splats, replacing)
        dataset = self._uploaded[id(splats)] = Dataset(self._device, splats)
        return dataset

    def add(self, splats: Splats, transform: ArrayLike | None) -> Instance:
        matrix = np.frombuffer(_transform_bytes(transform)).reshape(1, 4, 4)
        self._check_room(splats)
        dataset = self._uploaded.get(id(splats)) or self.upload(splats)
        instance = Instance(self, dataset)
        self.instances.append(instance)
        self.rows = np.concatenate([self.rows, np.zeros(1, ROW)], dtype=ROW)
        self._keep_transforms(np.concatenate([self.transforms, matrix]))
        instance.visible, instance.crop, instance._dataset = True, None, None
        self.assign(instance, dataset)
        return instance

    def assign(self, instance: Instance, dataset: Dataset | None) -> None:
        self._chunks += _chunks_in(dataset) - _chunks_in(instance._dataset)
        instance._dataset, self._layout = dataset, None
        if dataset is not None:
            row, splats = self.rows[instance._row], dataset.splats
            row["blur"], row["degree"], row["antialiased"] = splats.blur, splats.sh_degree, splats.antialiased

    def remove(self, instance: Instance) -> None:
        if not isinstance(instance, Instance):
            raise TypeError(f"expected an Instance, as Renderer.add returns; got {type(instance).__name__}")
        if instance._live()[0] is not self:
            raise ValueError("This instance belongs to another renderer")
        self.assign(instance, None)
        row = instance._row
        del self.instances[row]
        self.rows = np.delete(self.rows, row)
        self._keep_transforms(np.delete(self.transforms, row, axis=0))
        for later in self.instances[row:]:
            later._row -= 1

    def move_all(self, transforms: ArrayLike) -> None:
        matrices = finite_array("transforms", transforms, self.transforms.shape)
        if len(matrices):
            worst = np.abs(matrices[:, 3] - LAST_ROW).argmax() // 4
            affine_matrix(f"transforms[{worst}]", matrices[worst])
        self.transforms[:] = matrices

    def close(self) -> None:
        for instance in self.instances:
            self.assign(instance, None)
        self.instances = []

    def layout(self) -> Layout:
        if self._layout is None:
            self._layout = Layout(self._device, [instance._live()[1] for instance in self.instances])
        return self._layout

    def seen_through(self, view: Matrix) -> bytes:
        """The rows for a camera. Its view joins each transform in float64, which far-off worlds need."""
        to_camera = view[:3] @ self.transforms
        origins = [(*instance.splats.origin, 1) for instance in self.instances]
        to_camera[..., 3:] = to_camera @ np.reshape(origins, (-1, 4, 1))
        self.rows["to_camera"] = to_camera
        return self.rows.tobytes()


def _chunks_in(dataset: Dataset | None) -> int:
    return 0 if dataset is None else ceil_div(len(dataset.splats), CHUNK)
