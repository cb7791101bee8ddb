"""Drawing into NumPy arrays, with drawing, read-back and copying overlapped."""

import os
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...common.threads import ThreadPool
from ...frame import Frame
from ...gpu import memory, native, wgsl
from ...gpu.adapters import check_usable
from ...gpu.shaders import ceil_div
from ..buffers import PAIRS
from ..frame_inputs import FrameInputs, FrameSetup
from ..workspace import Workspace
from .table import Output

ROW_ALIGNMENT = 256
DRAWING = 3  # frames submitted and not yet waited for
COPYING = 4  # frames on their way from mapped memory to arrays
COPY_THREADS = min(os.cpu_count() or 1, 8)
COPIERS = ThreadPool(COPY_THREADS)  # it starts no thread before its first job
PIECE_BYTES = 2**21  # the least that is worth a thread
SHARE_SECONDS = 5e-4  # likewise for a caller that waits for it: waking a thread takes nearly as long
LARGEST_BUFFER = 2**30

Piece = tuple[NDArray[Any], NDArray[Any]]  # rows of an array, and their source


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
    width, height = setup.image_size
    for output in setup.outputs:
        stride = ceil_div(width * memory.texel_bytes(output.format), ROW_ALIGNMENT) * ROW_ALIGNMENT
        for top in range(0, height, limit // stride):
            count = min(limit // stride, height - top)
            if sizes[-1] + count * stride > limit:
                sizes.append(0)
            bands.append(Band(output, slice(top, top + count), len(sizes) - 1, sizes[-1], stride))
            sizes[-1] += count * stride
    return bands, sizes


def _bytes_in(pieces: list[Piece]) -> int:
    return sum(rows.nbytes for rows, _ in pieces)


class Readback:
    """One frame on its way from the GPU, to Frames that share its rows. It may be dropped at any point."""

    seconds_a_byte = 0.0  # of a caller's latest copy; hosts differ threefold

    def __init__(
        self, workspace: Workspace, setup: FrameSetup, inputs: FrameInputs, rows: bytes, into: list[Frame]
    ) -> None:
        self._workspace, self._setup, self._inputs, self._into = workspace, setup, inputs, into
        self._rows = rows
        self._copies: list[Future[None]] = []
        self._submit()

    def _submit(self) -> None:
        workspace, device, setup = self._workspace, self._workspace.device, self._setup
        encoder = device.create_command_encoder()
        prepared = workspace.prepare(setup, self._inputs)
        prepared.record(encoder, self._rows)
        frame = prepared.plan.buffers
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

    def start_copy(self, idle: bool) -> None:
        """Wait for the GPU, then copy the pixels out. A caller that is idle takes a share of that itself."""
        check_usable(self._workspace.device)  # a stream's caller has had a turn since the submit
        mapped = self.download.wait()
        pairs = mapped[0].cast("I")[0] if self._setup.method == "tiles" else 0
        if pairs > self._pair_capacity and self._workspace.make_room(self._setup, pairs):
            # This frame is right, but larger bins round differently, and captures must repeat exactly.
            self._workspace.staging.take_back(self.download)
            self._submit()
            mapped = self.download.wait()
        pieces = [piece for band in self._bands for piece in self._pieces(band, mapped[band.buffer])]
        size = _bytes_in(pieces)
        waking_pays = int(size * Readback.seconds_a_byte / SHARE_SECONDS) if idle else COPY_THREADS
        threads = max(1, min(COPY_THREADS, size // PIECE_BYTES, waking_pays))
        shares = [pieces[first::threads] for first in range(threads)]
        own = shares.pop(0) if idle or threads == 1 else []
        self._copies = [COPIERS.submit(self._copy, share) for share in shares]
        start = time.perf_counter()
        self._copy(own)
        if _bytes_in(own) >= PIECE_BYTES // 2:
            Readback.seconds_a_byte = (time.perf_counter() - start) / _bytes_in(own)

    def _pieces(self, band: Band, mapped: memoryview) -> Iterator[Piece]:
        width, height, output = self._setup.size[0], len(self._into[0].rgba), band.output
        shape = band.rows.stop - band.rows.start, width, *output.channels
        strides = band.stride, memory.texel_bytes(output.format), output.dtype.itemsize
        source = np.ndarray(shape, output.dtype, mapped, band.offset, strides[: len(shape)])
        done = 0
        while done < len(source):
            view, top = divmod(band.rows.start + done, height)
            count = min(height - top, len(source) - done, ceil_div(PIECE_BYTES, band.stride))
            yield getattr(self._into[view], output.field)[top : top + count], source[done : done + count]
            done += count

    def _copy(self, pieces: list[Piece]) -> None:
        """It makes no GPU call, so any thread may do it. Through self, it keeps the mapping alive."""
        for rows, source in pieces:
            rows[:] = source

    @property
    def copied(self) -> bool:
        return all(copy.done() for copy in self._copies)

    def finish(self) -> list[Frame]:
        check_usable(self._workspace.device)
        for copy in self._copies:
            copy.result()
        self._workspace.staging.take_back(self.download)
        return self._into


def in_turn(readbacks: Iterator[Readback]) -> Iterator[Frame]:
    """Their frames, with a few of them in flight."""
    drawing: deque[Readback] = deque()
    copying: deque[Readback] = deque()
    failure: Exception | None = None
    while True:
        try:
            if started := None if failure else next(readbacks, None):
                drawing.append(started)
        except Exception as error:  # raised once the frames before it are out
            started, failure = None, error
        if drawing and (not started or len(drawing) >= DRAWING or drawing[0].download.arrived):
            drawing[0].start_copy(idle=not started)
            copying.append(drawing.popleft())
        drained = not started and not drawing
        if copying and (drained or len(copying) >= COPYING or copying[0].copied):
            yield from copying.popleft().finish()
        elif drained:
            break
    if failure:
        raise failure
