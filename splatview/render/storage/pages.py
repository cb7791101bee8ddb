"""Pages: the GPU buffers that hold packed splats. A scene has as many as the device's limits need.

A frame that was recorded but not yet submitted must still see the splats that it was recorded with. So what a
scene has written to a page never changes, and no page is destroyed: it is freed when nothing refers to it.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple, Self

import numpy as np
import wgpu
from numpy.typing import NDArray

from ...common.threads import ThreadPool
from ...errors import DeviceError
from ...gpu import memory, wgsl
from ...gpu.shaders import ceil_div
from ...splats import Splats
from ..instance_table import CLUSTER_SIZE
from . import gpu_packing, streams
from .streams import VECTOR_BYTES, Packed

NO_STREAM = wgsl.constant("streams/splat", "NO_STREAM")
MAX_BYTES_PER_SLOT = 16  # In the largest of a frame's buffers that must fit one binding.
MAX_PAGE_BYTES = 2**31 - 2**16
# Each page takes a dispatch of its own, so more than a few small pages are merged.
SMALL_PAGE_BYTES = 2**26
MAX_SMALL_PAGES = 3
SPLATS_PER_PIECE = 2**16  # Splats are packed in pieces, which stay in the processor's cache.


def max_slots(device: wgpu.GPUDevice) -> int:
    """Return the most slots that a frame may have on this device."""
    return memory.binding_limit(device) // MAX_BYTES_PER_SLOT


def max_page_bytes(device: wgpu.GPUDevice) -> int:
    return min(memory.binding_limit(device), MAX_PAGE_BYTES)


def max_page_rows(device: wgpu.GPUDevice, vectors: tuple[int, ...]) -> int:
    """Return the most splats in a page, in whole clusters. vectors is a splat's size in each stream."""
    return max(1, max_page_bytes(device) // (sum(vectors) * VECTOR_BYTES * CLUSTER_SIZE)) * CLUSTER_SIZE


@dataclass(eq=False)
class PageRegion:
    """Room for some splats in one page: their vectors of the first stream, then of the second, and so on."""

    page: wgpu.GPUBuffer
    offset: int  # In vectors.
    count: int  # Of splats.
    vectors: tuple[int, ...]  # A splat's size in each stream.

    @classmethod
    def in_new_page(cls, device: wgpu.GPUDevice, label: str, count: int, vectors: tuple[int, ...]) -> Self:
        return cls(
            memory.create_buffer(device, label, count * sum(vectors) * VECTOR_BYTES), 0, count, vectors
        )

    @property
    def nbytes(self) -> int:
        return self.count * sum(self.vectors) * VECTOR_BYTES

    @property
    def stream_starts(self) -> list[int]:
        """The first vector of each stream in the page, or NO_STREAM."""
        starts = accumulate((self.count * size for size in self.vectors), initial=self.offset)
        return [start if size else NO_STREAM for start, size in zip(starts, self.vectors, strict=False)]

    def write(self, device: wgpu.GPUDevice, first_row: int, packed: Packed) -> None:
        for start, size, data in zip(self.stream_starts, self.vectors, packed, strict=True):
            if size:
                memory.write(device, self.page, (start + first_row * size) * VECTOR_BYTES, data)


class RowRanges(NamedTuple):
    """Ranges of consecutive rows in one region, which a frame draws. The arrays have an entry for each."""

    region: PageRegion
    instances: NDArray[np.int64]  # The number of the instance that draws it.
    scene_rows: NDArray[np.int64]  # Its first row in that instance's scene.
    region_rows: NDArray[np.int64]  # Its first row in the region.
    counts: NDArray[np.int64]  # None is zero.
    bounds: NDArray[np.float32]  # As `streams.bounds_of` gives them.


class ResidentSplats:
    """The GPU's copy of one whole `Splats`."""

    def __init__(self, device: wgpu.GPUDevice, splats: Splats) -> None:
        self.splats = splats
        vectors, label = streams.vectors_of(splats), f"{len(splats):,} splats"
        self._page_rows = max_page_rows(device, vectors)
        starts = range(0, len(splats), self._page_rows)
        self.regions = [
            PageRegion.in_new_page(device, label, min(self._page_rows, len(splats) - start), vectors)
            for start in starts
        ]
        self._bounds = [
            _fill(device, region, splats, start) for start, region in zip(starts, self.regions, strict=True)
        ]

    def row_ranges(self, instance: int) -> Iterator[RowRanges]:
        """Yield all rows, with a range for each cluster, so that each cluster is culled by its own bounds."""
        for number, region in enumerate(self.regions):
            rows = np.arange(0, region.count, CLUSTER_SIZE)
            counts = np.minimum(region.count - rows, CLUSTER_SIZE)
            scene_rows = rows + number * self._page_rows
            yield RowRanges(
                region, np.full_like(rows, instance), scene_rows, rows, counts, self._bounds[number]
            )


def _fill(device: wgpu.GPUDevice, region: PageRegion, splats: Splats, start: int) -> NDArray[np.float32]:
    """Pack and upload the splats from row `start` on, and return the bounds of their clusters."""
    if compiler := gpu_packing.compiler_for(device, splats):
        rows = range(start, start + region.count)
        return gpu_packing.upload(compiler, splats, rows, region.page, region.stream_starts)

    bounds = np.empty((ceil_div(region.count, CLUSTER_SIZE), 8), np.float32)

    def upload_piece(first: int) -> None:
        end = min(first + SPLATS_PER_PIECE, region.count)
        packed = streams.pack(splats, slice(start + first, start + end))
        cluster_starts = np.arange(0, end - first, CLUSTER_SIZE)
        bounds[first // CLUSTER_SIZE : ceil_div(end, CLUSTER_SIZE)] = streams.bounds_of(
            packed, cluster_starts
        )
        region.write(device, first, packed)

    firsts = range(0, region.count, SPLATS_PER_PIECE)
    if len(firsts) == 1:  # Starting a thread would take longer than the packing.
        upload_piece(0)
        return bounds
    with ThreadPool() as pool:
        for _ in pool.map(upload_piece, firsts):
            pass
    return bounds


def consolidate(device: wgpu.GPUDevice, regions: Iterable[PageRegion]) -> None:
    """Copy regions into shared pages, where there are many small pages or a page is mostly out of use."""
    by_page: dict[wgpu.GPUBuffer, list[PageRegion]] = {}
    for region in dict.fromkeys(regions):
        by_page.setdefault(region.page, []).append(region)
    merged_bytes = min(max_page_bytes(device), 4 * SMALL_PAGE_BYTES)
    moving = [page for page, held in by_page.items() if 2 * sum(region.nbytes for region in held) < page.size]
    small = [page for page in by_page if page.size < min(SMALL_PAGE_BYTES, merged_bytes // 2)]
    if len(small) > MAX_SMALL_PAGES:
        moving += small

    groups: list[list[PageRegion]] = []
    room = 0
    for page in dict.fromkeys(moving):
        for region in by_page[page]:
            if region.nbytes > room:
                groups.append([])
                room = merged_bytes
            groups[-1].append(region)
            room -= region.nbytes
    for group in groups:
        try:
            page = memory.create_buffer(device, "splats", sum(region.nbytes for region in group))
        except DeviceError:
            return  # The frame is just as right from the pages as they are.
        _move_regions(device, group, page)


def _move_regions(device: wgpu.GPUDevice, regions: list[PageRegion], page: wgpu.GPUBuffer) -> None:
    offsets = list(accumulate((region.nbytes for region in regions[:-1]), initial=0))
    encoder = device.create_command_encoder()
    for region, offset in zip(regions, offsets, strict=True):
        encoder.copy_buffer_to_buffer(region.page, region.offset * VECTOR_BYTES, page, offset, region.nbytes)
    device.queue.submit([encoder.finish()])
    # They move only after the submit, or a Ctrl+C could leave them in an empty page.
    for region, offset in zip(regions, offsets, strict=True):
        region.page, region.offset = page, offset // VECTOR_BYTES
