"""Pages whose rows are lent out, for splats that come and go."""

import numpy as np
import wgpu

from ...errors import DeviceError
from ...gpu.memory import stage_write
from ...levels.levels import Indices
from .pages import PageRegion, max_page_rows
from .streams import VECTOR_BYTES, Packed

# An address is one integer: the number of a page above this many bits, and a row of that page in them.
ROW_BITS = 32
ROW_MASK = (1 << ROW_BITS) - 1


class RowPool:
    """Hands out ranges of rows from the gaps in its pages, and adds pages when asked to."""

    def __init__(self, device: wgpu.GPUDevice, vectors: tuple[int, ...]) -> None:
        self._device = device
        self._vectors = vectors
        self.regions: list[PageRegion] = []  # Each fills a page.
        self._gap_addresses = np.zeros(0, np.int64)
        self._gap_sizes = np.zeros(0, np.int64)
        # For each page that is not zeroed yet, the first byte and the end of each write to it.
        self._writes_to_new_pages: dict[wgpu.GPUBuffer, list[tuple[int, int]]] = {}

    @property
    def capacity(self) -> int:
        return sum(region.count for region in self.regions)

    @property
    def free_rows(self) -> int:
        return int(self._gap_sizes.sum())

    def fits(self, count: int) -> bool:
        return count <= self._gap_sizes.max(initial=0)

    def take(self, count: int) -> int:
        """Return the address of `count` rows, at the end of the smallest gap that fits them."""
        fitting = np.flatnonzero(self._gap_sizes >= count)
        gap = fitting[self._gap_sizes[fitting].argmin()]
        self._gap_sizes[gap] -= count
        return int(self._gap_addresses[gap] + self._gap_sizes[gap])

    def write(self, address: int, packed: Packed) -> None:
        """Write splats from an address on. They arrive before everything in the next submit."""
        region, row = self.regions[address >> ROW_BITS], address & ROW_MASK
        for start, size, data in zip(region.stream_starts, region.vectors, packed, strict=True):
            if size:
                offset = (start + row * size) * VECTOR_BYTES
                stage_write(self._device, region.page, offset, data)
                if region.page in self._writes_to_new_pages:
                    self._writes_to_new_pages[region.page].append((offset, offset + data.nbytes))

    def zero_new_pages(self) -> None:
        """Zero all that has not been written of each new page. This submits, so it is for a frame's thread.

        wgpu would otherwise do it in the first submit that reads the page. If another thread wrote splats
        during that submit, it could wipe them.
        """
        if not self._writes_to_new_pages:
            return
        encoder = self._device.create_command_encoder()
        for page, writes in self._writes_to_new_pages.items():
            done = 0
            for start, end in [*sorted(writes), (page.size, page.size)]:
                if start > done:
                    encoder.clear_buffer(page, done, start - done)
                done = max(done, end)
        self._device.queue.submit([encoder.finish()])
        self._writes_to_new_pages.clear()

    def keep_only(self, addresses: Indices, counts: Indices) -> None:
        """Take back all rows but those of these ranges."""
        page_starts = np.arange(len(self.regions)) << ROW_BITS
        page_ends = page_starts + np.array([region.count for region in self.regions], np.int64)
        # A gap starts where a page starts or a range ends, and it ends where a page ends or a range starts.
        starts = np.sort(np.append(page_starts, addresses + counts))
        sizes = np.sort(np.append(page_ends, addresses)) - starts
        self._gap_addresses, self._gap_sizes = starts[sizes > 0], sizes[sizes > 0]

    def grow(self, needed: int, wanted: int) -> None:
        """Add a page of `wanted` rows if the device allows it, and at any rate of `needed` rows."""
        limit = max_page_rows(self._device, self._vectors)
        if needed > limit:
            raise DeviceError(
                f"A leaf has {needed:,} splats, and the device's limit is {limit:,} in one buffer"
            )
        count = min(max(needed, wanted), limit)
        region = PageRegion.in_new_page(self._device, "streamed splats", count, self._vectors)
        self._gap_addresses = np.append(self._gap_addresses, len(self.regions) << ROW_BITS)
        self._gap_sizes = np.append(self._gap_sizes, count)
        self._writes_to_new_pages[region.page] = []
        self.regions.append(region)
