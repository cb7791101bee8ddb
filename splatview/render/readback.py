"""Drawing a frame on the GPU, and bringing its images into NumPy arrays or PyTorch tensors."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import wgpu

from ..errors import NoRoomError
from ..frame import Frame
from ..gpu import memory, recording
from ..gpu.adapters import check_usable
from ..gpu.shaders import ceil_div
from . import tensors
from .copying import ArrayCopies, Copy
from .frames.cache import FrameCache
from .frames.rasterizer import Overflow
from .frames.spec import FrameSettings, FrameSpec
from .frames.stage import image_of
from .outputs import Output

ROW_ALIGNMENT = 256  # WebGPU requires it of the rows that a texture is copied into.
MAX_STAGING_BYTES = 2**30


class StagedRows(NamedTuple):
    """Some rows of an output's image, and their place in the staging buffers."""

    output: Output
    rows: slice
    buffer: int  # The index of the staging buffer.
    offset: int  # In bytes, as is the stride.
    stride: int


def _lay_out_staging(spec: FrameSpec, padding: int) -> tuple[list[StagedRows], list[int]]:
    """Return where each image goes, and the staging buffers' sizes.

    The buffers are as few as the limit allows. Each takes a submit, which slows a batch down.
    """
    limit = min(spec.device.limits["max-buffer-size"], MAX_STAGING_BYTES) - padding
    staged, sizes = [], [ROW_ALIGNMENT]  # The rasterizer's report of overflow comes first.
    width, height = spec.image_size
    for output in spec.outputs:
        stride = ceil_div(width * memory.texel_bytes(output.format), ROW_ALIGNMENT) * ROW_ALIGNMENT
        for top in range(0, height, limit // stride):
            count = min(limit // stride, height - top)
            if sizes[-1] + count * stride > limit:
                sizes.append(0)
            staged.append(StagedRows(output, slice(top, top + count), len(sizes) - 1, sizes[-1], stride))
            sizes[-1] += count * stride
    return staged, [size + padding for size in sizes]


class Readback:
    """A `PendingCapture` that copies one frame from the GPU. Its rows are shared out among the `Frame`s."""

    def __init__(self, cache: FrameCache, settings: FrameSettings, rows: bytes, frames: list[Frame]) -> None:
        self._cache = cache
        self._settings = settings
        self._rows = rows
        self._frames = frames
        self._into_tensors = not isinstance(frames[0].rgba, np.ndarray)
        self._copies: ArrayCopies | tensors.TensorCopies  # `start_copy` makes them.
        self._submit()

    def _submit(self) -> None:
        self.frame = self._cache.frame(self._settings)
        plan = self.frame.plan
        self._device = device = plan.spec.device
        self._staged, sizes = _lay_out_staging(plan.spec, tensors.PIN_PADDING if self._into_tensors else 0)
        self._downloads: list[recording.Download] = []
        for number, buffer in enumerate([self._cache.staging.lend(size) for size in sizes]):
            encoder = device.create_command_encoder()
            if number == 0:
                self.frame.record(encoder, self._rows)
                self._record_overflow_report(encoder, buffer)
            for output, rows, _, offset, stride in self._staged_in(number):
                box = 0, rows.start, plan.spec.size[0], rows.stop - rows.start
                texture = plan.memory.get(image_of(output)).texture
                recording.copy_rows(encoder, texture, box, buffer, offset, stride)
            self._downloads.append(recording.Download(device, encoder, buffer))

    def _staged_in(self, buffer: int) -> list[StagedRows]:
        return [staged for staged in self._staged if staged.buffer == buffer]

    def _record_overflow_report(self, encoder: wgpu.GPUCommandEncoder, staging: wgpu.GPUBuffer) -> None:
        if overflow := self.frame.plan.overflow:
            report = self.frame.plan.memory.get(overflow.buffer).buffer
            encoder.copy_buffer_to_buffer(report, 0, staging, 0, overflow.buffer.element.itemsize)

    @property
    def is_drawn(self) -> bool:
        return self._downloads[-1].arrived

    def start_copy(self, caller_is_idle: bool) -> None:
        check_usable(self._device)  # The caller of capture_many may have destroyed it since the submit.
        self._draw_again_after_overflow()
        mapped = [download.wait() for download in self._downloads]
        copies = [copy for staged in self._staged for copy in self._copies_of(staged, mapped[staged.buffer])]
        if not self._into_tensors:
            self._copies = ArrayCopies(copies, self._downloads, caller_is_idle)
            return
        if copies[0].target.is_cuda:
            for download, contents in zip(self._downloads, mapped, strict=True):
                tensors.pin(download.buffer, contents)
        self._copies = tensors.TensorCopies(copies, self._downloads)

    def _draw_again_after_overflow(self) -> None:
        """A frame that overflowed is right, but is rounded differently, and a capture must repeat exactly."""
        overflow = self.frame.plan.overflow
        if overflow is None:
            return
        wanted = self._reported(overflow, "wanted")
        if wanted > overflow.capacity(self.frame.plan.spec) and self._cache.grow_for(self.frame, wanted):
            self._cache.staging.take_back(*self._downloads)
            self._submit()
        # Fewer views may fit the device's memory and the buffers' limit. A single one stays as it is.
        if self._settings.views > 1 and self._reported(overflow, "coarsening"):
            raise NoRoomError("The device has no room for the tile intersections of a batch")

    def _reported(self, overflow: Overflow, field: str) -> int:
        """Wait for the rasterizer's report, and return one of its fields."""
        (report,) = np.frombuffer(self._downloads[0].wait(), overflow.buffer.element, count=1)
        return int(report[field])

    def _copies_of(self, staged: StagedRows, mapped: memoryview) -> Iterator[Copy]:
        """Cut the staged rows into parts that each lie in one Frame."""
        output, frame_height = staged.output, len(self._frames[0].rgba)
        shape = staged.rows.stop - staged.rows.start, self._settings.optics.size[0], *output.channels
        strides = staged.stride, memory.texel_bytes(output.format), output.dtype.itemsize
        source = np.ndarray(shape, output.dtype, mapped, staged.offset, strides[: len(shape)])
        done = 0
        while done < len(source):
            number, top = divmod(staged.rows.start + done, frame_height)
            count = min(frame_height - top, len(source) - done)
            yield Copy(
                getattr(self._frames[number], output.field)[top : top + count], source[done : done + count]
            )
            done += count

    @property
    def is_copied(self) -> bool:
        return self._copies.done()

    def finish(self) -> list[Frame]:
        check_usable(self._device)
        self._copies.result()
        self._cache.staging.take_back(*self._downloads)
        return self._frames
