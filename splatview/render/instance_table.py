"""The instances of a renderer, with their settings in the rows that shaders read. It needs no device."""

from __future__ import annotations

import weakref
from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..common.arrays import Matrix, affine_matrix
from ..gpu import wgsl
from ..levels import Levels, Scene
from ..splats import KERNELS, Splats

ROW = wgsl.struct_dtype("frame/instances", "Instance")
NO_MASK = wgsl.constant("frame/instances", "NO_MASK")
CLUSTER_SIZE = wgsl.constant("frame/frame", "CLUSTER_SIZE")
MASK_NAMES = ("hidden", "selected")
NO_CROP = np.finfo(np.float32).max  # A crop box from -NO_CROP to NO_CROP holds every splat.
INTRINSICS_IN_K = np.array([0, 4, 2, 5])  # Where fx, fy, cx and cy are in a flattened K.


class SceneData:
    """A scene as it was given in one `add` or `update`. Instances that share this share its upload."""

    __slots__ = ("__weakref__", "splats")

    def __init__(self, splats: Scene) -> None:
        if not isinstance(splats, Splats | Levels):
            kind = type(splats).__name__
            raise TypeError(f"expected Splats, as from splatview.load, or Levels; got {kind}")
        self.splats = splats

    @property
    def plain_slots(self) -> int:
        """The count of splats, rounded up to whole clusters. It is 0 for Levels, whose count varies."""
        if isinstance(self.splats, Levels):
            return 0
        return -(-len(self.splats) // CLUSTER_SIZE) * CLUSTER_SIZE


class Entry:
    """What the table knows of one instance, besides its row. `Instance` is the public face of an entry."""

    __slots__ = ("__weakref__", "data", "masks")

    def __init__(self, data: SceneData) -> None:
        self.data = data
        self.masks: dict[str, NDArray[np.uint8]] = {}  # By name, with a bit for each splat.


class SceneStore(Protocol):
    """Whatever keeps its own copy of the instances' splats, as a GPU does."""

    def admit(self, data: SceneData, plain_slots: int) -> None:
        """Copy a scene unless that is done, or raise if all instances would then need too many slots."""

    def forget_instances(self) -> None:
        """Drop all that was worked out from the list of instances, which has changed."""


class Columns:
    """The table's arrays, and each entry's row in them.

    The arrays have rows to spare, and a removed entry leaves a gap. So adding or removing takes constant
    time.
    """

    __slots__ = ("end", "intrinsics", "origins", "row_bytes", "row_of", "rows", "to_camera", "transforms")

    def __init__(self, capacity: int) -> None:
        self.rows: NDArray[np.void] = np.zeros(capacity, ROW)
        # These views of the rows are kept, because making one takes as long as writing to it.
        self.to_camera, self.intrinsics = self.rows["to_camera"], self.rows["intrinsics"]
        self.row_bytes = self.rows.view(np.uint8).data
        self.transforms: Matrix = np.zeros((capacity, 4, 4))
        self.origins: Matrix = np.zeros((capacity, 4, 1))  # Homogeneous columns.
        self.row_of: dict[Entry, int] = {}
        self.end = 0  # The rows in use, with the gaps.

    def compacted(self) -> Columns:
        """Return a copy that has no gaps, and room for as many entries again."""
        kept = list(self.row_of.values())
        new = Columns(2 * len(kept) + 4)
        new.end = len(kept)
        new.rows[: new.end] = self.rows[kept]
        new.transforms[: new.end] = self.transforms[kept]
        new.origins[: new.end] = self.origins[kept]
        new.row_of = {entry: row for row, entry in enumerate(self.row_of)}
        return new


class InstanceTable:
    """The instances in the order in which they were added.

    Attributes:
        columns: The arrays. They are replaced in one step, so that a Ctrl+C cannot leave them half changed.
        stores: The `SceneStore`s to tell of each new scene, and of each change to the list of instances.
        plain_slots: The slots that all instances of plain Splats take together.
        mask_words: All instances' masks end to end, or None if there are none. A change makes a new array.
    """

    __slots__ = ("__weakref__", "_has_origins", "_shared", "columns", "mask_words", "plain_slots", "stores")

    def __init__(self) -> None:
        self.columns = Columns(4)
        self.stores: weakref.WeakSet[SceneStore] = weakref.WeakSet()
        self.plain_slots = 0
        self.mask_words: NDArray[np.uint32] | None = None
        self._has_origins = False  # Whether any scene so far had an origin other than zero.
        self._shared: weakref.WeakValueDictionary[int, SceneData] = weakref.WeakValueDictionary()

    def __len__(self) -> int:
        return len(self.columns.row_of)

    def __iter__(self) -> Iterator[Entry]:
        return iter(self.columns.row_of)

    def row(self, entry: Entry) -> Any:
        """Return an entry's row, as a view that can be assigned to until the table next changes."""
        return self.columns.rows[self.columns.row_of[entry]]

    @property
    def transforms(self) -> Matrix:
        """The object-to-world matrices of all entries, as an (N, 4, 4) view."""
        columns = self._compact_columns()
        return columns.transforms[: columns.end]

    def _compact_columns(self) -> Columns:
        if self.columns.end > len(self.columns.row_of):
            self.columns = self.columns.compacted()
        return self.columns

    def add(self, splats: Scene, transform: ArrayLike | None) -> Entry:
        matrix = np.eye(4) if transform is None else affine_matrix("transform", transform)
        data = self._shared.get(id(splats)) or SceneData(splats)
        self._admit(data, self.plain_slots + data.plain_slots)
        if self.columns.end == len(self.columns.rows):
            self.columns = self.columns.compacted()
        columns, entry = self.columns, Entry(data)
        columns.transforms[columns.end] = matrix
        row = columns.rows[columns.end]
        row["tint"], row["visible"] = 1, True
        row["crop_low"], row["crop_high"] = -NO_CROP, NO_CROP
        row["hidden_start"] = row["selected_start"] = NO_MASK
        columns.row_of[entry] = columns.end
        columns.end += 1
        self.plain_slots += data.plain_slots
        self._describe_scene(entry)
        return entry

    def replace(self, entry: Entry, splats: Scene) -> None:
        """Give an entry another scene. Its masks stay if they still have a bit for each splat."""
        old, data = entry.data, SceneData(splats)
        plain_slots = self.plain_slots - old.plain_slots + data.plain_slots
        self._admit(data, plain_slots)
        entry.data, self.plain_slots = data, plain_slots
        if isinstance(splats, Levels) or len(splats) != len(old.splats):
            self._drop_masks(entry)
        self._describe_scene(entry)

    def remove(self, entry: Entry) -> None:
        self._drop_masks(entry)
        del self.columns.row_of[entry]
        self.plain_slots -= entry.data.plain_slots
        self._announce_change()

    def _admit(self, data: SceneData, plain_slots: int) -> None:
        for store in self.stores:
            store.admit(data, plain_slots)
        self._shared[id(data.splats)] = data

    def _describe_scene(self, entry: Entry) -> None:
        """Fill in the part of an entry's row that comes from its scene."""
        row, splats = self.row(entry), entry.data.splats
        row["blur"], row["antialiased"] = splats.blur, splats.antialiased
        row["sh_degree"], row["kernel"] = splats.sh_degree, KERNELS.index(splats.kernel)
        row["linear_light"] = splats.color_space == "linear"
        self.columns.origins[self.columns.row_of[entry], :, 0] = *splats.origin, 1
        self._has_origins |= any(splats.origin)
        self._announce_change()

    def _announce_change(self) -> None:
        for store in self.stores:
            store.forget_instances()

    def set_mask(self, entry: Entry, name: str, mask: NDArray[np.bool_] | None) -> None:
        """Set or clear one of an entry's masks. name is one of MASK_NAMES."""
        if mask is None:
            entry.masks.pop(name, None)
        else:
            bits = np.packbits(mask, bitorder="little")
            entry.masks[name] = np.append(bits, np.zeros(-len(bits) % 4, np.uint8))
        self._join_masks()

    def _drop_masks(self, entry: Entry) -> None:
        if entry.masks:
            entry.masks.clear()
            self._join_masks()

    def _join_masks(self) -> None:
        masks, end = [], 0
        for entry in self:
            for name in MASK_NAMES:
                self.row(entry)[f"{name}_start"] = end if name in entry.masks else NO_MASK
                if name in entry.masks:
                    masks.append(entry.masks[name].view(np.uint32))
                    end += len(masks[-1])
        self.mask_words = np.concatenate(masks) if masks else None

    def _to_camera(self, view_rows: Matrix, transforms: Matrix) -> Matrix:
        """Join view matrices' first three rows to the transforms and origins, in float64 for far worlds."""
        to_camera = view_rows @ transforms
        if self._has_origins:
            columns = self._compact_columns()
            to_camera[..., 3:] = to_camera @ columns.origins[: columns.end]
        return to_camera

    def rows_for_view(self, view: Matrix, K: Matrix) -> bytes:
        """Return the rows of all instances as one view sees them. A render loop calls this for each frame."""
        columns = self._compact_columns()
        end = columns.end
        columns.to_camera[:end] = self._to_camera(view[:3], columns.transforms[:end])
        columns.intrinsics[:end] = K.ravel()[INTRINSICS_IN_K]  # K.take would give up the GIL.
        return columns.row_bytes[: end * ROW.itemsize].tobytes()

    def rows_for_views(
        self, views: Matrix, Ks: Matrix, transforms: Matrix | None = None, tints: Matrix | None = None
    ) -> bytes:
        """Return the rows of all N instances as each of V views sees them, one view after another.

        Args:
            views: (V, 4, 4) world-to-camera matrices.
            Ks: (V, 3, 3) intrinsics.
            transforms: (V, N, 4, 4), in place of the instances' own.
            tints: (V, N, 4), in place of the instances' own.
        """
        to_camera = self._to_camera(views[:, None, :3], self.transforms if transforms is None else transforms)
        own_rows = self._compact_columns().rows[: len(self)]
        # Repeating the bytes is several times quicker than repeating a structured array.
        rows = np.frombuffer(bytearray(own_rows.tobytes() * len(views)), ROW).reshape(len(views), -1)
        rows["to_camera"] = to_camera
        rows["intrinsics"] = Ks.reshape(-1, 1, 9).take(INTRINSICS_IN_K, 2)
        if tints is not None:
            rows["tint"] = tints
        return rows.tobytes()
