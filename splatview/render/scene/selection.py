"""For a view, the layout that the budget allows, of the ranges that it wants or that have arrived."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...camera import Camera
from ...errors import DeviceError
from ...levels.levels import Indices
from ...levels.refinement import choose_ranges
from .layout import Contents, Layout
from .pages import CHUNK, most_slots
from .stream import Stream

UPLOAD_BYTES = 2**22  # in a frame that does not wait
# A moving view keeps its choice until it has turned so far, in radians, or gone as far for its distance.
MAX_DRIFT = 0.05
MAX_LOADING_FRAMES = 8  # and while ranges arrive, for so many frames


class Choice(NamedTuple):
    """What a view wants of one stream."""

    stream: Stream
    instances: Indices  # that are visible
    to_camera: NDArray[np.float32]
    wanted: Indices
    drift_matrices: NDArray[np.float64]

    def suits(self, rows: NDArray[Any]) -> bool:
        moved = rows["to_camera"].take(self.instances, axis=0) - self.to_camera
        return bool(abs(moved @ self.drift_matrices).max() < MAX_DRIFT)


class Selection:
    def __init__(self, contents: Contents, budget: int | None) -> None:
        self.layout, self._contents = Layout(contents), contents
        self.loading = 0  # splats that the latest view wants, and that have not arrived
        self._budget = math.inf if budget is None else budget
        # Whether the layout depends on the view.
        self.limited = bool(contents.streams) and sum(len(d.splats) for d in contents.datasets) > self._budget
        self._choices: list[Choice] = []
        self._drawn: list[Indices] = []
        self._settings: object = None  # all that the choices depend on but poses; None if they did not finish
        self._poses = self._visible = b""  # of the latest frame
        self._exact, self._age = False, 0

    def choose(self, camera: Camera, rows: NDArray[Any], wait: bool) -> Layout:
        """rows are the instances', as the camera sees them. With wait, the choice depends on nothing else."""
        lens = camera.width, camera.height, camera.projection, camera.distortion, camera.near, camera.far
        settings = (
            wait,
            lens,
            *(rows[name].tobytes() for name in ("visible", "intrinsics", "crop_low", "crop_high")),
        )
        poses, before = rows["to_camera"].tobytes() * self.limited, self._poses
        self._poses, self._age = poses, self._age + 1
        if settings == self._settings:
            if poses == before and self._exact and not self.loading:
                return self.layout
            due = wait or poses == before or (self.loading and self._age >= MAX_LOADING_FRAMES)
            if not due and all(choice.suits(rows) for choice in self._choices):
                self._exact = False
                self._receive()
                return self.layout
        self._settings = None
        self._renew(camera, rows, wait)
        self._settings, self._exact, self._age = settings, True, 0
        return self.layout

    def _receive(self) -> None:
        for choice in self._choices:
            choice.stream.receive(choice.wanted, UPLOAD_BYTES / len(self._choices))

    def _renew(self, camera: Camera, rows: NDArray[Any], wait: bool) -> None:
        visible = rows["visible"] != 0
        budget = max(self._budget - self._contents.plain_counts @ visible, 0)
        members = {s: np.compress(visible[own], own) for s, own in self._contents.streams.items()}
        members = {stream: own for stream, own in members.items() if len(own)}
        if visible.tobytes() != self._visible:
            self._room, self._drawn = self._room_for(members, budget), []
            self._visible = visible.tobytes()
        placed = [rows.take(own) for own in members.values()]
        visibilities = [
            stream.leaves.visibility(
                camera, own["intrinsics"][0], own["to_camera"], own["crop_low"], own["crop_high"]
            )
            for stream, own in zip(members, placed, strict=True)
        ]
        chosen = choose_ranges(
            [stream.all_steps if wait else stream.undamaged_steps for stream in members], visibilities, budget
        )
        self._choices = [
            Choice(
                s,
                members[s],
                own["to_camera"],
                wanted,
                s.leaves.drift_matrices(own["to_camera"], visibility, wanted),
            )
            for s, own, visibility, wanted in zip(members, placed, visibilities, chosen, strict=True)
        ]
        self.loading = 0
        if wait:
            for choice in self._choices:
                choice.stream.wait_for(choice.wanted)
        else:
            self._receive()
            self.loading = sum(map(Stream.ask_for, members, chosen, visibilities))
        if self.loading:
            chosen = choose_ranges(
                list(map(Stream.fallback_steps, members, chosen, visibilities)), visibilities, budget
            )
        if not (self._drawn and all(map(np.array_equal, chosen, self._drawn))):
            groups = [
                g for s, ranges in zip(members, chosen, strict=True) for g in s.ranges(members[s], ranges)
            ]
            self.layout = Layout(self._contents, groups, self._room, list(map(Stream.hold, members, chosen)))
            self._drawn = chosen
        self._check(self.layout.slots)

    def _room_for(self, members: dict[Stream, Indices], budget: float) -> int:
        """Slots for a full budget, so that the frame's buffers are not made anew as the ranges arrive."""
        finest = leaves = 0
        for stream, own in members.items():
            finest += len(own) * int(((stream.splats.range_counts[0] + CHUNK - 1) // CHUNK).sum())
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
