"""A renderer's instances as the GPU holds them, and the one step that resolves them for a view."""

import weakref
from collections import deque
from threading import Lock
from typing import NamedTuple

import numpy as np
import wgpu

from ...camera import Camera
from ...errors import DeviceError
from ...gpu import memory
from ...gpu.attached import attached
from ...levels import Levels
from ...levels.levels import Indices
from ..instance_table import ROW, InstanceTable, SceneData
from ..refusals import warn_if_over_budget
from .attributes import AttributeStore
from .layout import Layout, SceneContents, StoredScene, table_texture
from .pages import MAX_BYTES_PER_SLOT, ResidentSplats, max_slots
from .selection import LevelSelection
from .streamed_levels import StreamedLevels

# A host may finish an encoder and submit it later. For that, its latest layouts keep their ranges pinned.
MAX_RECENT_LAYOUTS = 8


class ResolvedScene(NamedTuple):
    """All that a frame reads of the scene on the GPU. Later changes to the instances do not affect it."""

    layout: Layout
    masks: wgpu.GPUTextureView | None

    @property
    def modifiers(self) -> tuple[str, ...]:
        """The files in shaders/streams/ that change each splat between loading and projection."""
        from_pages = self.layout.contents.modifiers
        return from_pages if self.masks is None else (*from_pages, "masks")


class GpuScene:
    """Holds the GPU's copy of each instance's scene, and all that is derived from the list of instances."""

    def __init__(self, device: wgpu.GPUDevice, table: InstanceTable) -> None:
        self.attributes = AttributeStore(device)
        self._device = device
        self._table = table
        self._budget: int | None = None
        self._has_warned = False  # About plain splats that exceed this budget.
        self._stored: weakref.WeakKeyDictionary[SceneData, StoredScene] = weakref.WeakKeyDictionary()
        self._selection: LevelSelection | None = None
        self._lock = Lock()  # It is held by whichever thread is changing the streamed levels.
        self._mask_words: object = None  # The table's array from which the texture was made.
        self._masks: wgpu.GPUTextureView | None = None
        self._recent_pins: deque[list[Indices]] = deque(maxlen=MAX_RECENT_LAYOUTS)

    def admit(self, data: SceneData, plain_slots: int) -> None:
        """Upload a scene unless that is done, or raise if all instances would then need too many slots."""
        limit = max_slots(self._device)
        if plain_slots > limit:
            raise DeviceError(
                f"{len(data.splats):,} splats do not fit: the scene would need a buffer of "
                f"{memory.mebibytes(plain_slots * MAX_BYTES_PER_SLOT)}, and the device's limit is "
                f"{memory.mebibytes(limit * MAX_BYTES_PER_SLOT)}, enough for {limit:,} splats in all"
            )
        if data not in self._stored:
            if isinstance(data.splats, Levels):
                self._stored[data] = StreamedLevels(self._device, data.splats)
            else:
                self._stored[data] = ResidentSplats(self._device, data.splats)

    def forget_instances(self) -> None:
        self._selection = None

    def set_budget(self, budget: int | None) -> None:
        self._budget, self._selection, self._has_warned = budget, None, False
        for scene in self._stored.values():
            if budget is not None and isinstance(scene, StreamedLevels):
                with self._lock:
                    scene.shrink_to(budget)

    @property
    def selection(self) -> LevelSelection:
        if self._selection is None:
            contents = SceneContents(self._device, [self._stored[entry.data] for entry in self._table])
            self._selection = LevelSelection(contents, self._budget, self._lock)
            self._has_warned = self._has_warned or warn_if_over_budget(
                int(contents.plain_counts.sum()), self._budget
            )
        return self._selection

    @property
    def load_errors(self) -> list[str]:
        streamed = (scene for scene in self._stored.values() if isinstance(scene, StreamedLevels))
        return [message for scene in streamed for message in scene.errors.copy().values()]

    def resolve(self, camera: Camera, rows: bytes, *, wait: bool) -> ResolvedScene:
        """Return what a frame draws, given the instance rows of each of its views.

        With wait, it blocks until the chosen ranges are loaded, and raises FormatError if one is damaged.
        Without, there is only one view.
        """
        selection = self.selection
        layout = selection.layout
        if layout.contents.streamed:
            of_views = np.frombuffer(rows, ROW).reshape(-1, len(self._table))
            if wait:
                layout = selection.exact_layout(camera, of_views)
            else:
                layout = selection.live_layout(camera, of_views[0])
        return self._with_masks(layout)

    def resolve_for_batches(self, rows: bytes) -> ResolvedScene | None:
        """Return a scene that needs as much room as a capture's view, without choosing or loading levels.

        It is None if views differ so much in their slots that each must be drawn alone.
        """
        selection = self.selection
        if not selection.layout.contents.streamed:
            return self._with_masks(selection.layout)
        layout = selection.batch_layout(np.frombuffer(rows, ROW))
        return None if layout is None else self._with_masks(layout)

    def _with_masks(self, layout: Layout) -> ResolvedScene:
        words = self._table.mask_words
        if words is not self._mask_words:
            self._masks = None if words is None else table_texture(self._device, words)
            self._mask_words = words
        return ResolvedScene(layout, self._masks)

    def pin_for(self, encoder: wgpu.GPUCommandEncoder, layout: Layout) -> None:
        """Keep a layout's ranges in place for a frame that the host will submit at some unknown time."""
        if layout.pins:
            attached(encoder).setdefault("pins", []).append(layout.pins)
            latest = self._recent_pins[-1] if self._recent_pins else []
            if latest is not layout.pins:
                # The steps of a fade differ only in opacity, and should not push older layouts out.
                if _as_bytes(latest) == _as_bytes(layout.pins):
                    self._recent_pins[-1] = layout.pins
                else:
                    self._recent_pins.append(layout.pins)


def _as_bytes(pins: list[Indices]) -> list[bytes]:
    """Return the pins in a form that is compared without giving up the GIL, which a frame would wait for."""
    return [ranges.tobytes() for ranges in pins]
