"""The GPU's copies of the attributes that have been drawn as features."""

import weakref
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import wgpu
from numpy.typing import NDArray

from ...gpu import memory
from ..refusals import check_finite_attribute
from .layout import StoredScene
from .pages import ResidentSplats

ROWS_PER_PIECE = 2**16  # They are converted to float32 and uploaded at a time.


class StoredAttribute(NamedTuple):
    """One attribute of all scenes that have it, end to end, as float32."""

    scenes: list[weakref.ref[ResidentSplats]]
    group_channels: int
    # A buffer for each group of channels, with a row for each splat. The last is padded with zeros.
    groups: list[wgpu.GPUBuffer]


class AttributeStore:
    """Uploads an attribute when it is first drawn, and frees it with the first of its scenes to go."""

    def __init__(self, device: wgpu.GPUDevice) -> None:
        self._device = device
        self._stored: dict[str, StoredAttribute] = {}

    def get(
        self, name: str, scenes: Sequence[StoredScene], group_channels: int
    ) -> tuple[list[wgpu.GPUBuffer], NDArray[np.int64]]:
        """Return the attribute's buffers, and each scene's first row in them, which is -1 if it has none."""
        holders = [
            scene
            for scene in dict.fromkeys(scenes)
            if isinstance(scene, ResidentSplats) and name in scene.splats.attributes
        ]
        starts = np.cumsum([0, *(len(scene.splats) for scene in holders)])
        stored = self._stored.get(name)
        if (
            stored is None
            or stored.group_channels != group_channels
            or [s() for s in stored.scenes] != holders
        ):
            self._stored.pop(name, None)
            del stored  # The old buffers go before the new ones are made.
            stored = self._stored[name] = self._upload(name, holders, starts, group_channels)
        start_of: dict[StoredScene, int] = dict(zip(holders, starts, strict=False))
        return stored.groups, np.array([start_of.get(scene, -1) for scene in scenes], np.int64)

    def _upload(
        self, name: str, holders: list[ResidentSplats], starts: NDArray[np.int64], group_channels: int
    ) -> StoredAttribute:
        channels = int(np.prod(holders[0].splats.attributes[name].shape[1:]))
        row_bytes = 4 * group_channels
        size = max(int(starts[-1]), 1) * row_bytes
        groups = []
        for first_channel in range(0, channels, group_channels):
            groups.append(memory.create_buffer(self._device, f"the attribute {name!r}", size))
            for scene, start in zip(holders, starts, strict=False):
                values = scene.splats.attributes[name].reshape(len(scene.splats), channels)
                for row in range(0, len(values), ROWS_PER_PIECE):
                    given = values[row : row + ROWS_PER_PIECE, first_channel : first_channel + group_channels]
                    piece = np.zeros((len(given), group_channels), np.float32)
                    with np.errstate(over="ignore"):
                        piece[:, : given.shape[1]] = given
                    check_finite_attribute(name, piece, row)
                    memory.write(self._device, groups[-1], int(start + row) * row_bytes, piece)

        store = weakref.ref(self)

        def forget(_: object) -> None:
            if (owner := store()) is not None:
                owner._stored.pop(name, None)

        return StoredAttribute([weakref.ref(scene, forget) for scene in holders], group_channels, groups)
