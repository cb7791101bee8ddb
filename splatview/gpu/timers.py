"""GPU time for named passes, from timestamp queries."""

from collections import defaultdict

import numpy as np
import wgpu

from . import memory, native

MOST_QUERIES = 4096


class PassTimer:
    """Hands out timestamp writes for passes, then reads them all at once."""

    def __init__(self, device: wgpu.GPUDevice) -> None:
        self._device = device
        self._queries = device.create_query_set(type="timestamp", count=MOST_QUERIES)
        self._names: list[str] = []

    def stamps(self, name: str) -> native.Timestamps:
        """The timestamps for a pass whose time counts towards name."""
        self._names.append(name)
        return native.Timestamps(self._queries, 2 * len(self._names) - 2)

    def milliseconds(self) -> dict[str, float]:
        """Wait for the submitted passes, and total them by name."""
        count = 2 * len(self._names)
        usage = memory.Usage.QUERY_RESOLVE | memory.Usage.COPY_SRC
        resolved = memory.create_buffer(self._device, "timestamps", 8 * count, usage)
        encoder = self._device.create_command_encoder()
        encoder.resolve_query_set(self._queries, 0, count, resolved, 0)
        self._device.queue.submit([encoder.finish()])
        ticks = memory.read(self._device, resolved, np.int64, count)
        tick = native.timestamp_period(self._device) / 1e6
        totals: dict[str, float] = defaultdict(float)
        for name, start, end in zip(self._names, ticks[::2], ticks[1::2], strict=True):
            totals[name] += max(0, int(end - start)) * tick
        return dict(totals)
