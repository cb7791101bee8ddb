"""Which splats a frame has, and the slot of each."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import wgpu
from numpy.typing import NDArray

from ...gpu import memory, wgsl
from .packing import SHAPE_ELEMENTS
from .pages import CHUNK, Dataset, Runs, consolidate
from .stream import Stream

COUNT_BITS = wgsl.constant("render/project", "COUNT_BITS")


class Slots(NamedTuple):
    """Runs that have been given slots, in whole chunks."""

    pages: list[
        tuple[int, dict[str, wgpu.GPUBuffer]]
    ]  # each one's number of chunks, and project.wgsl's resources
    owners: NDArray[np.int64]  # (3, runs): each one's first chunk, its instance, and its first row there
    chunks: int

    def extended(self, device: wgpu.GPUDevice, groups: Sequence[Runs]) -> "Slots":
        """With more runs after these, in the order of their instances and rows, wherever their pages lie."""
        if not groups:
            return self
        by_page: dict[wgpu.GPUBuffer, list[Runs]] = {}
        for runs in groups:
            by_page.setdefault(runs.part.page, []).append(runs)
        groups = [runs for some in by_page.values() for runs in some]
        instances, rows, counts, firsts = np.concatenate([runs.table for runs in groups], axis=1)
        parts = np.array([(g.part.offset, g.part.colours_at, g.part.colour_elements) for g in groups])
        shapes_at, colours_at, colour_elements = parts.repeat([len(runs.bounds) for runs in groups], axis=0).T
        lengths, order = (counts + CHUNK - 1) // CHUNK, (instances << 32 | rows).argsort()
        starts = np.empty_like(lengths)
        starts[order] = self.chunks + lengths[order].cumsum() - lengths[order]

        # A row of project.wgsl's Chunk for each run's first chunk, and then for the others.
        heads = np.empty((len(counts), 12), np.uint32)
        heads[:, 0], heads[:, 1] = shapes_at + firsts * SHAPE_ELEMENTS, colours_at + firsts * colour_elements
        heads[:, 2], heads[:, 3] = starts, instances << COUNT_BITS | CHUNK
        np.concatenate([runs.bounds for runs in groups], out=heads[:, 4:].view(np.float32))
        table, ends = heads.repeat(lengths, axis=0), lengths.cumsum()
        nth = (np.arange(len(table)) - (ends - lengths).repeat(lengths)).astype(np.uint32)
        table[:, 0] += nth * (CHUNK * SHAPE_ELEMENTS)
        table[:, 1] += nth * (CHUNK * colour_elements).astype(np.uint32).repeat(lengths)
        table[:, 2] += nth
        table[ends - 1, 3] -= (-counts % CHUNK).astype(np.uint32)

        last_runs = np.cumsum([sum(len(runs.bounds) for runs in some) for some in by_page.values()]) - 1
        pages = [
            (len(own), {"page": page, "chunks": memory.upload(device, "chunks", own)})
            for page, own in zip(by_page, np.split(table, ends[last_runs[:-1]]), strict=True)
        ]
        owners = np.array([starts, instances, rows]).take(order, axis=1)
        return Slots(self.pages + pages, np.hstack([self.owners, owners]), self.chunks + len(table))


class Contents:
    """What follows from the instances' datasets alone. Plain splats take the first slots of every frame."""

    def __init__(self, device: wgpu.GPUDevice, datasets: Sequence[Dataset | Stream]) -> None:
        self.device, self.datasets = device, datasets
        self.degree = max((dataset.splats.sh_degree for dataset in datasets), default=0)
        self.kernels = tuple(sorted({dataset.splats.kernel for dataset in datasets})) or ("ellipse",)
        self.off_origin = any(any(dataset.splats.origin) for dataset in datasets)
        self.streams: dict[Stream, list[int]] = {}  # each with its instances
        plain: dict[int, Dataset] = {}
        for instance, dataset in enumerate(datasets):
            if isinstance(dataset, Stream):
                self.streams.setdefault(dataset, []).append(instance)
            else:
                plain[instance] = dataset
        self.plain_counts = np.array([len(d.splats) * (n in plain) for n, d in enumerate(datasets)], np.int64)
        consolidate(device, (part for dataset in plain.values() for part in dataset.parts))
        groups = [runs for instance, dataset in plain.items() for runs in dataset.runs(instance)]
        self.plain = Slots([], np.zeros((3, 0), np.int64), 0).extended(device, groups)


class Layout:
    """The plain splats, and the runs chosen from levels. It never changes.

    room is the slots that frames like this one may come to need. While held lives, the runs stay in place.
    """

    def __init__(
        self, contents: Contents, chosen: Sequence[Runs] = (), room: int = 0, held: object = None
    ) -> None:
        self.contents, self.datasets, self.held = contents, contents.datasets, held
        self.pages, self._owners, chunks = contents.plain.extended(contents.device, chosen)
        self.slots = chunks * CHUNK
        self.room = max(room, self.slots)
        self.latest_frame: Any = None  # the renderer's, kept here so that it goes with the pages it names

    def locate(self, slots: Any) -> tuple[Any, Any]:
        """The instances that slots belong to, and the splats' rows in them."""
        starts, instances, rows = self._owners[
            :, self._owners[0].searchsorted(slots // CHUNK, side="right") - 1
        ]
        return instances, rows + slots - starts * CHUNK

    @cached_property
    def owners(self) -> wgpu.GPUBuffer:
        """The same for each chunk's first slot, as owners.wgsl reads it."""
        located = np.column_stack(self.locate(np.arange(0, self.slots, CHUNK)))
        return memory.upload(self.contents.device, "owners", np.append(located, [0, 0]).astype(np.int32))
