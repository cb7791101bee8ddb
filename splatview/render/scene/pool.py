"""Pages whose rows are lent out, for splats that come and go."""

import numpy as np
import wgpu

from ...errors import DeviceError
from ...levels.levels import Indices
from .pages import Part, page_rows

PAGE_SHIFT = 32  # a place is a page's number, and below that a row in it
ROW_MASK = (1 << PAGE_SHIFT) - 1


class Pool:
    def __init__(self, device: wgpu.GPUDevice, degree: int) -> None:
        self._device, self._degree = device, degree
        self.parts: list[Part] = []
        self._gap_places = self._gap_sizes = np.zeros(0, np.int64)

    @property
    def capacity(self) -> int:
        return sum(part.count for part in self.parts)

    @property
    def spare(self) -> int:
        return int(self._gap_sizes.sum())

    def fits(self, count: int) -> bool:
        return count <= self._gap_sizes.max(initial=0)

    def take(self, count: int) -> int:
        """The place of so many rows, from the smallest gap that fits them."""
        gap = (self._gap_sizes - count).view(np.uint64).argmin()
        self._gap_sizes[gap] -= count
        return int(self._gap_places[gap] + self._gap_sizes[gap])

    def keep_only(self, places: Indices, counts: Indices) -> None:
        """Take back all other rows."""
        pages = np.arange(len(self.parts)) << PAGE_SHIFT
        starts = np.sort(np.append(pages, places + counts))
        sizes = (
            np.sort(np.append(pages + np.array([part.count for part in self.parts], int), places)) - starts
        )
        self._gap_places, self._gap_sizes = starts[sizes > 0], sizes[sizes > 0]

    def grow(self, least: int, wanted: int) -> None:
        most = page_rows(self._device, self._degree)
        if least > most:
            raise DeviceError(
                f"A leaf has {least:,} splats, and the device's limit is {most:,} in one buffer"
            )
        part = Part.in_new_page(self._device, "streamed splats", min(max(least, wanted), most), self._degree)
        self._gap_places = np.append(self._gap_places, len(self.parts) << PAGE_SHIFT)
        self._gap_sizes = np.append(self._gap_sizes, part.count)
        self.parts.append(part)
