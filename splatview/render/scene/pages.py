"""Paged storage of splats on the GPU.

What a page holds never changes, and no buffer is destroyed: a frame that was recorded but not yet
submitted keeps the pages that it saw.
"""

import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import wgpu
from numpy.typing import NDArray

from ...errors import DeviceError
from ...gpu import memory, wgsl
from ...gpu.shaders import ceil_div
from ...splats import Splats
from .packing import ELEMENT, SHAPE_ELEMENTS, chunk_bounds, colour_elements, pack_colours, pack_shapes

CHUNK = wgsl.constant("frame/frame", "CHUNK")
LARGEST_PAGE = 2**31 - 2**16
SMALL_PAGE = 2**26  # below this, a dispatch of its own costs more than is fair
MOST_SMALL_PAGES = 3
PIECE = 2**16  # splats packed at a time, to stay in cache
PIECES_IN_FLIGHT = 16


@dataclass(eq=False)
class Part:
    """Consecutive splats in one page: all their shapes, then all their colours."""

    page: wgpu.GPUBuffer
    offset: int  # in elements
    count: int
    elements_each: int
    bounds: NDArray[np.float32]  # (chunks, 8), for culling whole chunks

    @property
    def size(self) -> int:
        return self.count * self.elements_each * ELEMENT


def page_limit(device: wgpu.GPUDevice) -> int:
    return min(memory.binding_limit(device), LARGEST_PAGE)


class Dataset:
    """The GPU's copy of one Splats, in as many parts as the device's bindings need."""

    def __init__(self, device: wgpu.GPUDevice, splats: Splats) -> None:
        self.splats = splats
        elements = SHAPE_ELEMENTS + colour_elements(splats.sh_degree)
        most = max(1, page_limit(device) // (elements * ELEMENT * CHUNK)) * CHUNK
        starts = range(0, len(splats), most)
        self.parts = []
        for start in starts:
            count = min(most, len(splats) - start)
            page = memory.create_buffer(device, f"{len(splats):,} splats", count * elements * ELEMENT)
            self.parts.append(
                Part(page, 0, count, elements, np.empty((ceil_div(count, CHUNK), 8), np.float32))
            )
        for start, part in zip(starts, self.parts, strict=True):
            _fill(device, part, splats, start)


def _fill(device: wgpu.GPUDevice, part: Part, splats: Splats, start: int) -> None:
    def pack(first: int) -> tuple[NDArray[Any], NDArray[Any]]:
        rows = slice(start + first, start + min(first + PIECE, part.count))
        shapes = pack_shapes(splats, rows)
        part.bounds[first // CHUNK : (first + PIECE) // CHUNK] = chunk_bounds(shapes, CHUNK)
        return shapes, pack_colours(splats, rows)

    pieces = range(0, part.count, PIECE)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for batch in (pieces[at : at + PIECES_IN_FLIGHT] for at in range(0, len(pieces), PIECES_IN_FLIGHT)):
            for first, packed in zip(batch, (pool.map if len(batch) > 1 else map)(pack, batch), strict=True):
                for base, data in zip((0, part.count * SHAPE_ELEMENTS * ELEMENT), packed, strict=True):
                    memory.write(device, part.page, base + first * data.strides[0], data)


def consolidate(device: wgpu.GPUDevice, parts: Iterable[Part]) -> None:
    """Copy parts into shared pages where many pages are small, or one is mostly out of use."""
    by_page: dict[wgpu.GPUBuffer, list[Part]] = {}
    for part in dict.fromkeys(parts):
        by_page.setdefault(part.page, []).append(part)
    limit = min(page_limit(device), 4 * SMALL_PAGE)
    small = [page for page in by_page if page.size < min(SMALL_PAGE, limit // 2)]
    wasteful = [page for page, held in by_page.items() if 2 * sum(part.size for part in held) < page.size]
    moving = dict.fromkeys(wasteful + (small if len(small) > MOST_SMALL_PAGES else []))

    groups: list[list[Part]] = []
    room = 0
    for part in (part for page in moving for part in by_page[page]):
        if part.size > room:
            groups.append([])
            room = limit
        groups[-1].append(part)
        room -= part.size
    for group in groups:
        try:
            page = memory.create_buffer(device, "splats", sum(part.size for part in group))
        except DeviceError:
            return  # the frame is as right from the pages as they are
        encoder = device.create_command_encoder()
        offset = 0
        for part in group:
            encoder.copy_buffer_to_buffer(part.page, part.offset * ELEMENT, page, offset, part.size)
            part.page, part.offset = page, offset // ELEMENT
            offset += part.size
        device.queue.submit([encoder.finish()])
