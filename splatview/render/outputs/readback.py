"""Drawing into NumPy arrays, with drawing, read-back and copying overlapped."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...frame import Frame
from ...gpu import memory, native, wgsl
from ...gpu.shaders import ceil_div
from ..buffers import PAIRS
from ..frame_inputs import FrameInputs, FrameSetup
from ..workspace import Workspace
from .table import Output

ROW_ALIGNMENT = 256
DRAWING = 3  # frames submitted and not yet waited for
COPYING = 4  # frames on their way from mapped memory to arrays
LARGEST_DIRECT_COPY = 2**22  # bytes; up to here, starting a thread costs more than it saves
LARGEST_BUFFER = 2**30


def dtype_of(output: Output) -> np.dtype[Any]:
    return np.dtype(np.uint8 if output.format.endswith("8unorm") else np.float32)


class Band(NamedTuple):
    """Rows of an output's image, and their place among the staging buffers."""

    output: Output
    rows: slice
    buffer: int
    offset: int
    stride: int


def _bands(setup: FrameSetup, limit: int) -> tuple[list[Band], list[int]]:
    """The bands, and the size of each buffer: as few as the limit allows, since each costs a mapping."""
    bands, sizes = [], [ROW_ALIGNMENT]  # the count of pairs wanted comes first
    width, height = setup.size
    for output in setup.outputs:
        stride = ceil_div(width * memory.texel_bytes(output.format), ROW_ALIGNMENT) * ROW_ALIGNMENT
        for top in range(0, height, limit // stride):
            count = min(limit // stride, height - top)
            if sizes[-1] + count * stride > limit:
                sizes.append(0)
            bands.append(Band(output, slice(top, top + count), len(sizes) - 1, sizes[-1], stride))
            sizes[-1] += count * stride
    return bands, sizes


class Readback:
    """One frame on its way from the GPU. It may be dropped at any point."""

    def __init__(self, workspace: Workspace, setup: FrameSetup, inputs: FrameInputs) -> None:
        self._workspace, self._setup, self._inputs = workspace, setup, inputs
        width, height = setup.size
        self._arrays = {
            output.field: np.empty(
                (height, width, output.channels)[: 2 + (output.channels > 1)], dtype_of(output)
            )
            for output in setup.outputs
        }
        self._copies: list[Future[None]] = []
        self._submit()

    def _submit(self) -> None:
        workspace, device, setup = self._workspace, self._workspace.device, self._setup
        encoder = device.create_command_encoder()
        frame = workspace.record(encoder, setup, self._inputs)
        self._pair_capacity = frame.pair_capacity
        self._bands, sizes = _bands(setup, min(device.limits["max-buffer-size"], LARGEST_BUFFER))
        buffers = [workspace.staging.lend(size) for size in sizes]
        if setup.method == "tiles":
            encoder.copy_buffer_to_buffer(
                frame.get("pairs").buffer, wgsl.offset_of(PAIRS, "wanted"), buffers[0], 0, 4
            )
        for output, rows, buffer, offset, stride in self._bands:
            box = 0, rows.start, setup.size[0], rows.stop - rows.start
            native.copy_rows(
                encoder, frame.images[f"{output.name}_image"].texture, box, buffers[buffer], offset, stride
            )
        self.download = native.Download(device, encoder, buffers)

    def start_copy(self, pool: ThreadPoolExecutor | None = None) -> None:
        """Wait for the GPU, then copy the pixels out, on the pool where that pays."""
        mapped = self.download.wait()
        pairs = mapped[0].cast("I")[0] if self._setup.method == "tiles" else 0
        if pairs > self._pair_capacity and self._workspace.make_room(self._setup, pairs):
            # This frame is right, but larger bins round differently, and captures must repeat exactly.
            self._workspace.staging.take_back(self.download)
            self._submit()
            mapped = self.download.wait()
        for band in self._bands:
            if pool and (band.rows.stop - band.rows.start) * band.stride > LARGEST_DIRECT_COPY:
                self._copies.append(pool.submit(self._copy, band, mapped[band.buffer]))
            else:
                self._copy(band, mapped[band.buffer])

    def _copy(self, band: Band, mapped: memoryview) -> None:
        """It makes no GPU call, so any thread may do it. Through self, it keeps the mapping alive."""
        rows: NDArray[Any] = self._arrays[band.output.field][band.rows]
        strides = band.stride, memory.texel_bytes(band.output.format), rows.itemsize
        rows[:] = np.ndarray(rows.shape, rows.dtype, mapped, band.offset, strides[: rows.ndim])

    @property
    def copied(self) -> bool:
        return all(copy.done() for copy in self._copies)

    def finish(self) -> Frame:
        for copy in self._copies:
            copy.result()
        self._workspace.staging.take_back(self.download)
        return Frame(**self._arrays, transparent=self._inputs.background is None)


def in_turn(readbacks: Iterator[Readback]) -> Iterator[Frame]:
    """Their frames, with a few of them in flight."""
    drawing: deque[Readback] = deque()
    copying: deque[Readback] = deque()
    failure: Exception | None = None
    pool = ThreadPoolExecutor(COPYING)
    try:
        while True:
            try:
                if started := None if failure else next(readbacks, None):
                    drawing.append(started)
            except Exception as error:  # raised once the frames before it are out
                started, failure = None, error
            if drawing and (not started or len(drawing) >= DRAWING or drawing[0].download.arrived):
                drawing[0].start_copy(pool)
                copying.append(drawing.popleft())
            drained = not started and not drawing
            if copying and (drained or len(copying) >= COPYING or copying[0].copied):
                yield copying.popleft().finish()
            elif drained:
                break
    finally:
        pool.shutdown(wait=False)  # the collector may run this at any time, on any thread
    if failure:
        raise failure
