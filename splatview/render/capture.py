"""Drawing into NumPy arrays, with drawing, read-back and copying overlapped."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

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
            exposure.wait()
            return exposure.copy_out()
        finally:
            exposure.close()

    def many(self, shots: Iterator[Shot], dtype: str) -> Iterator[Frame]:
        drawing: deque[Exposure] = deque()
        copying: deque[tuple[Exposure, Future[Frame]]] = deque()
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
                    if drawing and (shot is None or len(drawing) >= DRAWING):
                        drawing[0].wait()
                        copying.append((drawing[0], drawing.popleft().start_copy(pool)))
                    if copying and (shot is None or len(copying) >= COPYING or copying[0][1].done()):
                        frame = copying[0][1].result()
                        copying.popleft()[0].close()
                        yield frame
                    elif shot is None and not drawing:
                        break
        finally:
            for exposure in [*drawing, *(exposure for exposure, _ in copying)]:
                exposure.close()
        if failure:
            raise failure


class Exposure:
    """One frame on its way from the GPU."""

    def __init__(self, capturer: Capturer, shot: Shot, dtype: str) -> None:
        self._capturer, self._shot, self._dtype = capturer, shot, dtype
        self._submit()

    def _submit(self) -> None:
        capturer, camera = self._capturer, self._shot.camera
        encoder = capturer.device.create_command_encoder()
        images = capturer.pipeline.expose(encoder, self._shot, self._dtype)
        tiles = capturer.pipeline.tiles
        self._pair_capacity = tiles.bins.capacity if tiles and self._shot.method == "tiles" else np.inf
        buffers = [capturer.staging(4)]
        capturer.pipeline.copy_pairs_wanted(encoder, buffers[0])
        self._arrays: list[NDArray[Any]] = []
        self._bands: list[NDArray[np.uint8]] = []  # the bytes of the arrays' rows that each buffer holds
        for image, dtype, channels in zip(images, (self._dtype, "float32"), ([4], []), strict=False):
            self._arrays.append(np.empty((camera.height, camera.width, *channels), dtype))
            rows = self._arrays[-1].reshape(camera.height, -1).view(np.uint8)
            stride = ceil_div(rows.shape[1], ROW_ALIGNMENT) * ROW_ALIGNMENT
            most = min(capturer.device.limits["max-buffer-size"], 2**30) // stride
            for top in range(0, camera.height, most):
                self._bands.append(rows[top : top + most])
                buffers.append(capturer.staging(len(self._bands[-1]) * stride))
                native.copy_rows(
                    encoder, image, (0, top, camera.width, len(self._bands[-1])), buffers[-1], stride
                )
        self._buffers = buffers
        self._download = native.Download(capturer.device, encoder, buffers)

    def wait(self) -> None:
        wanted, *self._mapped = self._download.wait()
        pairs = wanted.cast("I")[0]
        if pairs > self._pair_capacity:
            # This frame is right, but larger bins round differently, and captures must repeat exactly.
            self._capturer.pipeline.make_room(pairs)
            self.close()
            self._submit()
            _, *self._mapped = self._download.wait()

    def copy_out(self) -> Frame:
        """Copy the pixels out. It makes no GPU call, so any thread may do it."""
        for band, mapped in zip(self._bands, self._mapped, strict=True):
            band[:] = np.frombuffer(mapped, np.uint8).reshape(len(band), -1)[:, : band.shape[1]]
        depth = self._arrays[1] if self._shot.depth else None
        return Frame(self._arrays[0], depth, transparent=self._shot.background is None)

    def start_copy(self, pool: ThreadPoolExecutor) -> Future[Frame]:
        if sum(band.nbytes for band in self._bands) > LARGEST_DIRECT_COPY:
            return pool.submit(self.copy_out)
        done: Future[Frame] = Future()
        done.set_result(self.copy_out())
        return done

    def close(self) -> None:
        buffers, self._buffers = self._buffers, []
        if buffers:
            self._download.close()
            self._capturer.take_back(buffers)
