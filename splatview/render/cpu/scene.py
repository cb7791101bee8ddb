"""The CPU's copy of the instances' scenes, and the choice of what a view draws of them."""

import math
import weakref
from collections import defaultdict
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...camera import Camera
from ...errors import DeviceError
from ...levels import Levels
from ...levels.levels import expand_ranges
from ..instance_table import InstanceTable, SceneData
from ..level_choice import choose_levels
from ..refusals import warn_if_over_budget
from ..settings import Optics
from . import projection
from .lanes import LANES
from .levels import LoadedLevels
from .packing import PackedSplats, pack

GROUPS_PER_CLUSTER = 128
MAX_SLOTS = 2**31 - 2 * LANES  # A slot's number must fit int32.


class Part(NamedTuple):
    """Consecutive rows of one instance that a view draws."""

    instance: int
    first_row: int
    packed: PackedSplats


class SlotLayout:
    """The parts that a view draws, and their slots. Each part starts a new group of slots.

    Attributes:
        parts: They keep alive the memory to which the clusters point.
        first_slots: The first slot of each part.
        slots: How many slots there are.
        clusters: The tasks of projection, which describes the columns.
    """

    def __init__(self, parts: list[Part]) -> None:
        self.parts = parts
        whole = np.zeros((len(parts), projection.CLUSTER_COLUMNS), np.int64)
        for row, (instance, first_row, (_, shapes, harmonics)) in zip(whole, parts, strict=True):
            addresses = shapes.ctypes.data, harmonics.ctypes.data
            row[:] = *addresses, shapes.shape[1], harmonics.shape[1], len(shapes), instance, first_row, 0
        groups = whole[:, projection.GROUPS]
        self.first_slots = whole[:, projection.FIRST_SLOT] = LANES * (groups.cumsum() - groups)
        self.slots = LANES * int(groups.sum())
        if self.slots > MAX_SLOTS:
            raise DeviceError(f"This frame has {self.slots:,} splats, and the limit is {MAX_SLOTS:,}")
        self._whole = whole
        self.clusters = _cut(whole, GROUPS_PER_CLUSTER)

    @cached_property
    def owners(self) -> NDArray[np.int32]:
        """(groups, 2): the instance of each group of slots, and the row of its first splat."""
        return np.ascontiguousarray(
            _cut(self._whole, 1)[:, [projection.INSTANCE, projection.FIRST_ROW]], np.int32
        )

    def spans(self) -> list[tuple[int, slice, slice]]:
        """Return each part's instance, its rows in that instance, and its slots."""
        return [
            (instance, slice(row, row + packed.splat_count), slice(slot, slot + packed.splat_count))
            for (instance, row, packed), slot in zip(self.parts, self.first_slots.tolist(), strict=True)
        ]


def _cut(clusters: NDArray[np.int64], max_groups: int) -> NDArray[np.int64]:
    """Cut clusters into ones of at most `max_groups` groups."""
    counts = -(-clusters[:, projection.GROUPS] // max_groups)
    cut = clusters.repeat(counts, axis=0)
    skipped_groups = max_groups * expand_ranges(np.zeros_like(counts), counts)
    skipped_splats = LANES * skipped_groups
    cut[:, projection.GROUPS] = np.minimum(cut[:, projection.GROUPS] - skipped_groups, max_groups)
    cut[:, projection.SHAPES_ADDRESS] += 4 * skipped_splats * cut[:, projection.SHAPE_FIELDS]
    cut[:, projection.HARMONICS_ADDRESS] += 4 * skipped_splats * cut[:, projection.HARMONIC_FIELDS]
    cut[:, projection.FIRST_ROW] += skipped_splats
    cut[:, projection.FIRST_SLOT] += skipped_splats
    return cut


class CpuScene:
    """Holds a packed copy of each instance's scene, and the latest layout.

    Attributes:
        loading: How many splats the latest view wants that have not arrived.
    """

    def __init__(self, table: InstanceTable) -> None:
        self.loading = 0
        self._table = table
        self._budget: int | None = None
        self._has_warned = False  # About plain splats that exceed this budget.
        self._stored: weakref.WeakKeyDictionary[SceneData, PackedSplats | LoadedLevels]
        self._stored = weakref.WeakKeyDictionary()
        self._layout: SlotLayout | None = None
        self._layout_suits: object = None  # All that the latest layout depends on.

    def admit(self, data: SceneData) -> None:
        if data not in self._stored:
            splats = data.splats
            self._stored[data] = (
                LoadedLevels(splats) if isinstance(splats, Levels) else pack(splats, 0, len(splats))
            )

    def forget_instances(self) -> None:
        self._layout = None

    def set_budget(self, budget: int | None) -> None:
        self._budget, self._layout, self._has_warned = budget, None, False

    @property
    def is_limited(self) -> bool:
        """Whether the budget is too small for all splats, so that the layout depends on the view."""
        scenes = [entry.data.splats for entry in self._table]
        has_levels = any(isinstance(scene, Levels) for scene in scenes)
        return has_levels and self._budget is not None and sum(map(len, scenes)) > self._budget

    @property
    def load_errors(self) -> list[str]:
        loaded = (each for each in self._stored.values() if isinstance(each, LoadedLevels))
        return [message for levels in loaded for message in levels.errors.values()]

    def layout_for(self, camera: Camera, rows: NDArray[Any], *, wait: bool) -> SlotLayout:
        """Return what one view draws. rows are the instances as it sees them.

        With wait, it blocks until the view's levels are loaded, and raises FormatError if one is damaged.
        Without, other levels take the place of those that are damaged or still to come.
        """
        conditions: list[object] = [rows["visible"].tobytes(), wait]
        if self._budget is not None and self.is_limited:
            conditions += [rows.tobytes(), Optics.of(camera)]
        if self._layout is None or self.loading or conditions != self._layout_suits:
            self._layout = None
            self._layout, self._layout_suits = SlotLayout(self._parts(camera, rows, wait)), conditions
        return self._layout

    def _parts(self, camera: Camera, rows: NDArray[Any], wait: bool) -> list[Part]:
        parts, members = [], defaultdict(list)
        for instance, (entry, is_visible) in enumerate(zip(self._table, rows["visible"], strict=True)):
            stored = self._stored[entry.data]
            if isinstance(stored, LoadedLevels):
                members[stored].append(instance)
            elif is_visible:
                parts.append(Part(instance, 0, stored))
        plain_splats = sum(part.packed.splat_count for part in parts)
        self._has_warned = self._has_warned or warn_if_over_budget(plain_splats, self._budget)
        self.loading = 0
        if not members:
            return parts

        budget = math.inf if self._budget is None else max(self._budget - plain_splats, 0)
        for levels, choice in choose_levels(members, camera, rows, budget, skips_damage=not wait).items():
            drawn = choice.wanted
            if wait:
                levels.wait_for(drawn)
            else:
                drawn, to_come = levels.request(drawn)
                self.loading += to_come
            first_rows = levels.splats.first_rows
            for instance, ranges in zip(choice.instances.tolist(), drawn.tolist(), strict=True):
                present = (each for each in ranges if each in levels.packed)
                parts += [Part(instance, int(first_rows[each]), levels.packed[each]) for each in present]
        return parts
