"""For a view, the layout that the budget allows, of the runs that it wants or that have arrived."""

import math
import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...camera import Camera
from ...errors import DeviceError
from ...levels.choice import choose
from ...levels.levels import Indices
from .layout import Contents, Layout
from .pages import CHUNK, most_slots
from .stream import Stream

UPLOAD_BYTES = 2**22  # in a frame that does not wait


class Selection:
    def __init__(self, contents: Contents, budget: int | None) -> None:
        self.layout, self._contents = Layout(contents), contents
        self.loading = 0  # splats that the latest view wants, and that have not arrived
        self._budget = math.inf if budget is None else budget
        # Whether the layout depends on the view.
        self.limited = bool(contents.streams) and sum(len(d.splats) for d in contents.datasets) > self._budget
        self._view: object = None
        self._drawn: list[Indices] = []
        self._visible = b""

    def choose(self, camera: Camera, rows: NDArray[Any], wait: bool) -> Layout:
        """rows are the instances', as the camera sees them. With wait, the choice depends on nothing else."""
        lens = camera.width, camera.height, camera.projection, camera.distortion, camera.near, camera.far
        view = rows.tobytes() if self.limited else rows["visible"].tobytes(), lens, wait
        if view == self._view and not self.loading:
            return self.layout
        self._view, visible = None, rows["visible"] != 0
        budget = max(self._budget - self._contents.plain_counts @ visible, 0)
        members = {s: np.compress(visible[own], own) for s, own in self._contents.streams.items()}
        members = {stream: own for stream, own in members.items() if len(own)}
        sights = [
            stream.leaves.seen(
                camera, own["intrinsics"][0], own["to_camera"], own["crop_low"], own["crop_high"]
            )
            for stream, own in zip(members, map(rows.take, members.values()), strict=True)
        ]
        ladders = [stream.whole if wait else stream.sound for stream in members]
        chosen = choose(ladders, sights, budget)
        if visible.tobytes() != self._visible:
            self._room, self._drawn = self._room_for(members, budget), []
            self._visible = visible.tobytes()
        self.loading = 0
        for stream, wanted, sight in zip(members, chosen, sights, strict=True):
            if wait:
                stream.wait_for(wanted)
                continue
            self.loading += stream.advance(wanted, sight, UPLOAD_BYTES // len(members))
            for chunk in stream.faults.keys() - stream.reported:
                stream.reported.add(chunk)
                warnings.warn(f"{stream.faults[chunk]}. Other levels take its place", stacklevel=5)
        if self.loading:
            chosen = choose(list(map(Stream.stand_ins, members, chosen, sights)), sights, budget)
        if not (self._drawn and all(map(np.array_equal, chosen, self._drawn))):
            groups = [g for s, runs in zip(members, chosen, strict=True) for g in s.runs(members[s], runs)]
            self.layout = Layout(self._contents, groups, self._room, list(map(Stream.hold, members, chosen)))
            self._drawn = chosen
        self._check(self.layout.slots)
        self._view = view
        return self.layout

    def _room_for(self, members: dict[Stream, Indices], budget: float) -> int:
        """Slots for a full budget, so that the frame's buffers are not made anew as the runs arrive."""
        finest = leaves = 0
        for stream, own in members.items():
            finest += len(own) * int(((stream.splats.run_counts[0] + CHUNK - 1) // CHUNK).sum())
            leaves += len(own) * len(stream.leaves)
        room = self._contents.plain.chunks + finest
        if self.limited:
            room = min(
                room, self._contents.plain.chunks + (n := int(budget) // CHUNK + 1) + min(leaves, n + 256)
            )
        self._check(min(room * CHUNK, self._budget))
        return min(room, most_slots(self._contents.device) // CHUNK) * CHUNK

    def _check(self, slots: float) -> None:
        if slots > (most := most_slots(self._contents.device)):
            raise DeviceError(
                f"This frame needs room for {slots:,} splats, and the device's limit is {most:,}: "
                "set a lower renderer.budget (--budget)"
            )
