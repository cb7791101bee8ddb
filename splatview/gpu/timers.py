"""Timing commands on the device."""

import time
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import wgpu

from . import memory, recording
from .adapters import is_cpu
from .commands import Command, Timestamps, Write

MAX_QUERIES = 4096  # WebGPU's limit for one query set. A pass takes two.

NamedCommands = Sequence[tuple[str, Command]]


def has_timestamps(device: wgpu.GPUDevice) -> bool:
    """Return whether the device gives timestamps that can be believed.

    A software driver's cannot: lavapipe reports nearly no time for compute passes that take seconds.
    """
    if "timestamp-query" not in device.features or is_cpu(device):
        return False
    return recording.timestamp_period(device) is not None


class PassTimer:
    """Hands out timestamps for any number of passes, and reads them all at the end."""

    __slots__ = ("_device", "_names", "_query_sets")

    def __init__(self, device: wgpu.GPUDevice) -> None:
        self._device = device
        self._names: list[str] = []  # one for each pass
        self._query_sets: list[wgpu.GPUQuerySet] = []

    def stamps(self, name: str) -> Timestamps:
        """Return the timestamps for a pass whose time counts towards name."""
        first = 2 * len(self._names) % MAX_QUERIES
        if first == 0:
            self._query_sets.append(self._device.create_query_set(type="timestamp", count=MAX_QUERIES))
        self._names.append(name)
        return Timestamps(self._query_sets[-1], first)

    def milliseconds(self) -> dict[str, float]:
        """Wait for the submitted passes, and total their times by name. Ask `has_timestamps` first."""
        period = recording.timestamp_period(self._device)
        if period is None or not self._names:
            return {}
        ticks = self._read_ticks()
        totals: dict[str, float] = defaultdict(float)
        for name, start, end in zip(self._names, ticks[::2], ticks[1::2], strict=True):
            totals[name] += max(0, end - start) * period / 1e6
        return dict(totals)

    def _read_ticks(self) -> list[int]:
        device, count = self._device, 2 * len(self._names)
        usage = memory.Usage.QUERY_RESOLVE | memory.Usage.COPY_SRC
        resolved = memory.create_buffer(device, "timestamps", 8 * count, usage)
        encoder = device.create_command_encoder()
        for index, queries in enumerate(self._query_sets):
            first = index * MAX_QUERIES
            encoder.resolve_query_set(queries, 0, min(MAX_QUERIES, count - first), resolved, 8 * first)
        device.queue.submit([encoder.finish()])
        return memory.read(device, resolved, np.int64, count).tolist()


def time_commands(device: wgpu.GPUDevice, commands: NamedCommands, repeats: int = 1) -> dict[str, float]:
    """Run the commands in order, several times over, and return the mean milliseconds spent under each name.

    Each command is a pass of its own, since only a pass can be timed. Writes are run but not timed. On a GPU
    without timestamps the commands still run, and the result is empty.
    """
    recording.wait_for_shaders(command for _, command in commands)
    measure = _time_by_clock if is_cpu(device) else _time_by_timestamps
    totals = measure(device, list(commands) * repeats)
    return {name: total / repeats for name, total in totals.items()}


def _time_by_timestamps(device: wgpu.GPUDevice, commands: NamedCommands) -> dict[str, float]:
    timer, can_time = PassTimer(device), has_timestamps(device)
    encoder = device.create_command_encoder()
    for name, command in commands:
        is_timed = can_time and not isinstance(command, Write)
        recording.record(encoder, [command], timer.stamps(name) if is_timed else None)
    device.queue.submit([encoder.finish()])
    return timer.milliseconds()


def _time_by_clock(device: wgpu.GPUDevice, commands: NamedCommands) -> dict[str, float]:
    """Wait for each command in turn. That would slow a GPU down, but costs a software driver little."""
    marker = memory.create_buffer(device, "marker", 4, memory.READABLE)
    memory.flush(device)
    totals: dict[str, float] = defaultdict(float)
    for name, command in commands:
        encoder = device.create_command_encoder()
        recording.record(encoder, [command])
        encoder.clear_buffer(marker)
        start = time.perf_counter()
        recording.Download(device, encoder, marker).close()
        if not isinstance(command, Write):
            totals[name] += 1000 * (time.perf_counter() - start)
    return dict(totals)
