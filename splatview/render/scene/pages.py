"""Paged storage of splats on the GPU.

What a dataset's page holds never changes, and no buffer is destroyed: a frame that was recorded but not yet
submitted keeps the pages that it saw.
"""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, NamedTuple, Self

import numpy as np
import wgpu
from numpy.typing import NDArray

from ...common.threads import ThreadPool
from ...errors import DeviceError
from ...gpu import memory, wgsl
from ...gpu.shaders import ceil_div
from ...splats import Splats
from .packing import ELEMENT, SHAPE_ELEMENTS, colour_elements, pack_colours, pack_shapes, run_bounds

CHUNK = wgsl.constant("frame/frame", "CHUNK")
SLOT_BYTES = 16  # in the largest array that must fit one binding
LARGEST_PAGE = 2**31 - 2**16
SMALL_PAGE = 2**26  # below this, a dispatch of its own costs more than is fair
MOST_SMALL_PAGES = 3
PIECE = 2**16  # splats packed at a time, to stay in cache
PIECES_IN_FLIGHT = 16


def most_slots(device: wgpu.GPUDevice) -> int:
    return memory.binding_limit(device) // SLOT_BYTES


def page_limit(device: wgpu.GPUDevice) -> int:
    return min(memory.binding_limit(device), LARGEST_PAGE)


def page_rows(device: wgpu.GPUDevice, degree: int) -> int:
    """The most splats in a page."""
    return (
        max(1, page_limit(device) // ((SHAPE_ELEMENTS + colour_elements(degree)) * ELEMENT * CHUNK)) * CHUNK
    )


@dataclass(eq=False)
class Part:
    """Rows for splats in one page: all their shapes, then all their colours."""

    page: wgpu.GPUBuffer
    offset: int  # in elements
    count: int
    colour_elements: int

    @classmethod
    def in_new_page(cls, device: wgpu.GPUDevice, label: str, count: int, degree: int) -> Self:
        size = count * (SHAPE_ELEMENTS + colour_elements(degree)) * ELEMENT
        return cls(memory.create_buffer(device, label, size), 0, count, colour_elements(degree))

    @property
    def size(self) -> int:
        return self.count * (SHAPE_ELEMENTS + self.colour_elements) * ELEMENT

    @property
    def colours_at(self) -> int:
        return self.offset + self.count * SHAPE_ELEMENTS

    def write(self, device: wgpu.GPUDevice, row: int, shapes: NDArray[Any], colours: NDArray[Any]) -> None:
        for base, data in (self.offset, shapes), (self.colours_at, colours):
            memory.write(device, self.page, base * ELEMENT + row * data.strides[0], data)


class Runs(NamedTuple):
    """Stretches of a part's rows that a frame draws. None is empty."""

    part: Part
    table: NDArray[
        np.int64
    ]  # (4, runs): the instance, the first row in it, the count, the first row in the part
    bounds: NDArray[np.float32]  # (runs, 8), for culling


class Dataset:
    """The GPU's copy of one Splats, in as many parts as the device's bindings need."""

    def __init__(self, device: wgpu.GPUDevice, splats: Splats) -> None:
        self.splats, self._most = splats, page_rows(device, splats.sh_degree)
        starts, label = range(0, len(splats), self._most), f"{len(splats):,} splats"
        self.parts = [
            Part.in_new_page(device, label, min(self._most, len(splats) - start), splats.sh_degree)
            for start in starts
        ]
        self._bounds = [_fill(device, part, splats, at) for at, part in zip(starts, self.parts, strict=True)]

    def runs(self, instance: int) -> Iterator[Runs]:
        """A run for each chunk, so that each is culled alone."""
        for number, part in enumerate(self.parts):
            firsts = np.arange(0, part.count, CHUNK)
            rows, counts = firsts + number * self._most, np.minimum(part.count - firsts, CHUNK)
            yield Runs(
                part, np.array([np.full_like(rows, instance), rows, counts, firsts]), self._bounds[number]
            )


def _fill(device: wgpu.GPUDevice, part: Part, splats: Splats, start: int) -> NDArray[np.float32]:
    """Returns the bounds of its chunks."""
    bounds = np.empty((ceil_div(part.count, CHUNK), 8), np.float32)

    def pack(first: int) -> tuple[NDArray[Any], NDArray[Any]]:
        rows = slice(start + first, start + min(first + PIECE, part.count))
        shapes = pack_shapes(splats, rows)
        bounds[first // CHUNK : (first + PIECE) // CHUNK] = run_bounds(
            shapes, np.arange(0, len(shapes), CHUNK)
        )
        return shapes, pack_colours(splats, rows)

    pieces = range(0, part.count, PIECE)
    with ThreadPool(os.cpu_count()) as pool:
        for batch in (pieces[at : at + PIECES_IN_FLIGHT] for at in range(0, len(pieces), PIECES_IN_FLIGHT)):
            for first, packed in zip(batch, (pool.map if len(batch) > 1 else map)(pack, batch), strict=True):
                part.write(device, first, *packed)
    return bounds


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
        places = list(zip(group, accumulate((part.size for part in group), initial=0), strict=False))
        for part, offset in places:
            encoder.copy_buffer_to_buffer(part.page, part.offset * ELEMENT, page, offset, part.size)
        device.queue.submit([encoder.finish()])
        for part, offset in places:  # only now, or a Ctrl-C would leave them in an empty page
            part.page, part.offset = page, offset // ELEMENT
