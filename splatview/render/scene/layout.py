"""Which splats a frame has, and the slot of each."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import wgpu
from numpy.typing import NDArray

from ...gpu import memory, wgsl
from ...gpu.shaders import ceil_div
from .packing import SHAPE_ELEMENTS
from .pages import CHUNK, Dataset, consolidate

COUNT_BITS = wgsl.constant("render/project", "COUNT_BITS")


class Layout:
    """Instances take slots in their order, in whole chunks, wherever their pages lie. It never changes."""

    def __init__(self, device: wgpu.GPUDevice, datasets: Sequence[Dataset]) -> None:
        consolidate(device, (part for dataset in datasets for part in dataset.parts))
        self._device, self.datasets = device, datasets
        self.degree = max((dataset.splats.sh_degree for dataset in datasets), default=0)
        self.kernels = tuple(sorted({dataset.splats.kernel for dataset in datasets})) or ("ellipse",)
        self.off_origin = any(any(dataset.splats.origin) for dataset in datasets)
        self.latest_frame: Any = None  # the renderer's, kept here so that it goes with the pages it names
        self._first_chunks: list[int] = []
        chunks = 0
        tables: dict[wgpu.GPUBuffer, list[NDArray[np.int64]]] = {}
        for instance, dataset in enumerate(datasets):
            self._first_chunks.append(chunks)
            for part in dataset.parts:
                first = np.arange(0, part.count, CHUNK)
                colours_at = part.offset + part.count * SHAPE_ELEMENTS
                columns = (
                    part.offset + first * SHAPE_ELEMENTS,
                    colours_at + first * (part.elements_each - SHAPE_ELEMENTS),
                    chunks + first // CHUNK,
                    instance << COUNT_BITS | np.minimum(part.count - first, CHUNK),
                )
                tables.setdefault(part.page, []).append(
                    np.column_stack([*columns, part.bounds.view(np.uint32)])
                )
                chunks += ceil_div(part.count, CHUNK)
        self.slots = chunks * CHUNK
        # For each page, its number of chunks and the resources of project.wgsl.
        self.pages: list[tuple[int, dict[str, wgpu.GPUBuffer]]] = []
        for page, rows in tables.items():
            table = np.concatenate(rows).astype(np.uint32)
            self.pages.append((len(table), {"page": page, "chunks": memory.upload(device, "chunks", table)}))

    def locate(self, slots: Any) -> tuple[Any, Any]:
        """The instances that slots belong to, and the splats' rows in them."""
        instances = np.searchsorted(self._first_chunks, slots // CHUNK, side="right") - 1
        return instances, slots - np.array(self._first_chunks, int)[instances] * CHUNK

    @cached_property
    def owners(self) -> wgpu.GPUBuffer:
        """The same for each chunk's first slot, as owners.wgsl reads it."""
        located = np.column_stack(self.locate(np.arange(0, self.slots, CHUNK)))
        return memory.upload(self._device, "owners", np.append(located, [0, 0]).astype(np.int32))
