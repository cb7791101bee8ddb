"""Drawing into NumPy arrays, with drawing, read-back and copying overlapped."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import wgpu
from numpy.typing import NDArray

from ..frame import Frame
from ..gpu import memory, native
from ..gpu.shaders import ceil_div
from .pipeline import Pipeline
from .shot import Shot

ROW_ALIGNMENT = 256
DRAWING = 3  # frames submitted and not yet waited for
COPYING = 4  # frames on their way from mapped memory to arrays
LARGEST_DIRECT_COPY = 2**22  # bytes; up to here, starting a thread costs more than it saves
LARGEST_BUFFER = 2**30
MOST_SPARE_BUFFERS = 32
MOST_SPARE_BYTES = 2**29


class Capturer:
    """Keeps the staging buffers that captures reuse."""

    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline, self.device = pipeline, pipeline.device
        self._spare: list[wgpu.GPUBuffer] = []

    def staging(self, size: int) -> wgpu.GPUBuffer:
        for index, buffer in enumerate(self._spare):
            if buffer.size == size:
                return self._spare.pop(index)
        return memory.create_buffer(self.device, "image", size, memory.Usage.MAP_READ | memory.Usage.COPY_DST)

    def take_back(self, buffers: list[wgpu.GPUBuffer]) -> None:
        self._spare = (buffers + self._spare)[:MOST_SPARE_BUFFERS]
        while (
            len(self._spare) > len(buffers) and sum(buffer.size for buffer in self._spare) > MOST_SPARE_BYTES
        ):
            self._spare.pop()

    def one(self, shot: Shot, dtype: str) -> Frame:
        exposure = Exposure(self, shot, dtype)
        try:
            exposure.start_copy()
            return exposure.frame()
        finally:
            exposure.close()

    def many(self, shots: Iterator[Shot], dtype: str) -> Iterator[Frame]:
        drawing: deque[Exposure] = deque()
        copying: deque[Exposure] = deque()
        failure: Exception | None = None
        try:
            with ThreadPoolExecutor(COPYING) as pool:
                while True:
                    try:
                        shot = None if failure else next(shots, None)
                        if shot is not None:
                            drawing.append(Exposure(self, shot, dtype))
                    except Exception as error:  # raised once the frames before it are out
                        shot, failure = None, error
                    if drawing and (shot is None or len(drawing) >= DRAWING or drawing[0].arrived):
                        drawing[0].start_copy(pool)
                        copying.append(drawing.popleft())
                    drained = shot is None and not drawing
                    if copying and (drained or len(copying) >= COPYING or copying[0].copied):
                        frame = copying[0].frame()
                        copying.popleft().close()
                        yield frame
                    elif drained:
                        break
        finally:
            for exposure in drawing + copying:
                exposure.close()
        if failure:
            raise failure


class Band(NamedTuple):
    """Rows of an image, as the bytes of their array, and their place among the staging buffers."""

    rows: NDArray[np.uint8]
    image: wgpu.GPUTexture
    top: int
    buffer: int
    offset: int
    stride: int

    def fill(self, mapped: memoryview) -> None:
        """It makes no GPU call, so any thread may do it."""
        self.rows[:] = np.ndarray(self.rows.shape, np.uint8, mapped, self.offset, (self.stride, 1))


def _bands(
    images: list[wgpu.GPUTexture], arrays: list[NDArray[Any]], limit: int
) -> tuple[list[Band], list[int]]:
    """The bands, and the size of each buffer: as few as the limit allows, since each costs a mapping."""
    bands, sizes = [], [ROW_ALIGNMENT]  # the count of pairs wanted comes first
    for image, array in zip(images, arrays, strict=True):
        rows = array.reshape(len(array), -1).view(np.uint8)
        stride = ceil_div(rows.shape[1], ROW_ALIGNMENT) * ROW_ALIGNMENT
        for top in range(0, len(rows), limit // stride):
            part = rows[top : top + limit // stride]
            if sizes[-1] + len(part) * stride > limit:
                sizes.append(0)
            bands.append(Band(part, image, top, len(sizes) - 1, sizes[-1], stride))
            sizes[-1] += len(part) * stride
    return bands, sizes


class Exposure:
    """One frame on its way from the GPU."""

    def __init__(self, capturer: Capturer, shot: Shot, dtype: str) -> None:
        self._capturer, self._shot, self._dtype = capturer, shot, dtype
        size = shot.camera.height, shot.camera.width
        self._arrays: list[NDArray[Any]] = [np.empty((*size, 4), dtype)]
        if shot.depth:
            self._arrays.append(np.empty(size, np.float32))
        self._copies: list[Future[None]] = []
        self._submit()

    def _submit(self) -> None:
        capturer, device = self._capturer, self._capturer.device
        encoder = device.create_command_encoder()
        images = capturer.pipeline.expose(encoder, self._shot, self._dtype)
        tiles = capturer.pipeline.tiles
        self._pair_capacity = tiles.bins.capacity if tiles and self._shot.method == "tiles" else np.inf
        limit = min(device.limits["max-buffer-size"], LARGEST_BUFFER)
        self._bands, sizes = _bands(images, self._arrays, limit)
        buffers = [capturer.staging(size) for size in sizes]
        capturer.pipeline.copy_pairs_wanted(encoder, buffers[0])
        for band in self._bands:
            box = 0, band.top, self._shot.camera.width, len(band.rows)
            native.copy_rows(encoder, band.image, box, buffers[band.buffer], band.offset, band.stride)
        self._buffers = buffers
        self._download = native.Download(device, encoder, buffers)

    @property
    def arrived(self) -> bool:
        return self._download.arrived

    def start_copy(self, pool: ThreadPoolExecutor | None = None) -> None:
        """Wait for the GPU, then copy the pixels out, on the pool where that pays."""
        mapped = self._download.wait()
        for _ in range(2):  # if the scene has changed since, the first redraw starts on new, small bins
            pairs = mapped[0].cast("I")[0]
            if pairs <= self._pair_capacity:
                break
            # This frame is right, but larger bins round differently, and captures must repeat exactly.
            self._capturer.pipeline.make_room(pairs)
            self.close()
            self._submit()
            mapped = self._download.wait()
        for band in self._bands:
            if pool and band.rows.nbytes > LARGEST_DIRECT_COPY:
                self._copies.append(pool.submit(band.fill, mapped[band.buffer]))
            else:
                band.fill(mapped[band.buffer])

    @property
    def copied(self) -> bool:
        return all(copy.done() for copy in self._copies)

    def frame(self) -> Frame:
        for copy in self._copies:
            copy.result()
        depth = self._arrays[1] if self._shot.depth else None
        return Frame(self._arrays[0], depth, transparent=self._shot.background is None)

    def close(self) -> None:
        buffers, self._buffers = self._buffers, []
        if buffers:
            self._download.close()
            self._capturer.take_back(buffers)
