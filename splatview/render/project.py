"""The stages that both methods share: project, compact, and sort by depth."""

import weakref

import wgpu

from ..gpu import memory
from ..gpu.native import Dispatch
from ..gpu.parameters import ParameterBuffer
from ..gpu.shaders import Resources, Slice, ceil_div, kernel
from ..sort import PrefixSum, RadixSorter
from ..sort.radix import Tally
from .instances import ROW, SLOT_BYTES
from .layout import Layout
from .packing import colour_elements
from .pages import CHUNK
from .shot import FRAME, STATUS, Shot

THREADS = 256
BANDS = 2**14
MOST_TALLIED_SLOTS = 2**20  # beyond this, the atomics of so many workgroups cost more than a histogram
FINEST_BANDS_KEY_BITS = 24

Stages = list[tuple[str, list[Dispatch]]]


class Projector:
    """Working memory for a number of slots, and the dispatches that leave the visible ones in depth order."""

    def __init__(self, device: wgpu.GPUDevice, slots: int, row_bytes: int, depth_bits: int) -> None:
        self.device, self.depth_bits = device, depth_bits
        self.slots = slots = max(slots, CHUNK)
        self.row_bytes = row_bytes = max(row_bytes, ROW.itemsize)
        self.key_bits = min(depth_bits, FINEST_BANDS_KEY_BITS)
        self.split_records = 2 * SLOT_BYTES * slots > memory.binding_limit(device)

        def buffer(label: str, size: int, usage: int = 0) -> wgpu.GPUBuffer:
            return memory.create_buffer(device, label, size, memory.STORAGE | usage)

        # The instance rows follow the frame's parameters in one buffer, for one write a frame.
        self._rows_at = max(FRAME.size, device.limits["min-storage-buffer-offset-alignment"])
        self._parameters = ParameterBuffer(device, "instances", self._rows_at + row_bytes)
        parameters = self._parameters.buffer
        self.status = buffer("status", STATUS.itemsize, memory.Usage.INDIRECT)
        halves = ["records", "record_tails"] if self.split_records else ["records"]
        counts, offsets = (buffer("chunk counts", 4 * slots // CHUNK) for _ in range(2))
        self._scan = PrefixSum(device).bind([counts], [offsets], parameters)
        keys, order = (buffer("depth order", 4 * slots) for _ in range(2))
        sort = RadixSorter(device, depth_bits).bind(keys, order, self._scan.totals)
        self._sort = (
            sort.tally
            if slots <= MOST_TALLIED_SLOTS
            else Tally({"TALLY": False}, sort.tally.headers, sort.dispatches)
        )
        self.resources: Resources = {
            **{name: buffer("projected splats", 2 * SLOT_BYTES * slots // len(halves)) for name in halves},
            "frame": Slice(parameters, 0, self._rows_at),
            "instances": Slice(parameters, self._rows_at, row_bytes),
            "status": self.status,
            "slot_words": buffer("depths and footprints", 8 * slots),
            "chunk_counts": counts,
            "chunk_offsets": offsets,
            "visible": self._scan.totals,
            "survey": buffer("depth survey", 8 + 4 * BANDS),
            "bands": buffer("depth bands", 16 * BANDS),
            "large_sums": buffer("pair totals", 16, memory.Usage.UNIFORM),
            "depth_keys": keys,
            "order": order,
            "headers": self._sort.headers,
        }
        fit = kernel(device, "render/fit_keys", THREADS=THREADS, KEY_BITS=self.key_bits)
        compact = kernel(
            device, "render/compact", THREADS=THREADS, EXACT_KEYS=depth_bits == 32, **self._sort.constants
        )
        self._compact = [
            *self._scan.dispatches,
            fit.dispatch(1, self.resources),
            compact.dispatch(ceil_div(slots, 4 * THREADS), self.resources),
        ]
        self._project: weakref.WeakKeyDictionary[Layout, list[Dispatch]] = weakref.WeakKeyDictionary()

    def suits(self, shot: Shot) -> bool:
        """Whether it is large enough, and not so large that it wastes memory."""
        slots = shot.layout.slots
        fits = slots <= self.slots <= 2 * slots + 2**16 and len(shot.instance_rows) <= self.row_bytes
        return fits and shot.depth_bits == self.depth_bits

    def record_constants(self, writes: bool = False) -> dict[str, bool]:
        return {"WRITES_RECORDS": writes, "SPLIT_RECORDS": self.split_records}

    def set_parameters(
        self, encoder: wgpu.GPUCommandEncoder, shot: Shot, *tile_budget: int
    ) -> list[Dispatch]:
        """Returns what must be dispatched ahead of the stages."""
        data = shot.parameters(self.slots, *tile_budget).ljust(self._rows_at, b"\0") + shot.instance_rows
        return self._parameters.write(encoder, data)

    def stages(self, layout: Layout) -> Stages:
        """Run all of them or none: each clears what the one before it has added up."""
        if layout not in self._project:
            degree = {"TERMS": (layout.degree + 1) ** 2, "ELEMENTS": colour_elements(layout.degree)}
            project = kernel(
                self.device, "render/project", **degree, **self.record_constants(True), UNROLL=True
            )
            self._project[layout] = [
                project.dispatch(
                    work.chunk_count, {**self.resources, "page": work.page, "chunks": work.chunks}
                )
                for work in layout.pages
            ]
        return [
            ("project", self._project[layout]),
            ("compact", self._compact),
            ("sort", self._sort.dispatches),
        ]
