"""The calls into wgpu-native that wgpu does not offer. They are why wgpu's version is pinned."""

import time
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, NamedTuple

import wgpu
from wgpu.backends.wgpu_native import _api
from wgpu.backends.wgpu_native._ffi import ffi, lib

from ..errors import DeviceError

checked: Any = _api.libf  # lib's functions, raising wgpu's errors
_set_pipeline = lib.wgpuComputePassEncoderSetPipeline
_set_bind_group = lib.wgpuComputePassEncoderSetBindGroup
_dispatch = lib.wgpuComputePassEncoderDispatchWorkgroups

SPIN_SECONDS = 0.002  # a thread that has slept is slow for a while, so short waits poll instead
STAGING = wgpu.BufferUsage.MAP_WRITE | wgpu.BufferUsage.COPY_SRC


def trusted_module(device: wgpu.GPUDevice, label: str, code: str) -> wgpu.GPUShaderModule:
    """A shader module without injected loop counters and index clamps, which block unrolling."""
    source = _api.new_struct_p("WGPUShaderSourceWGSL *", code=_api.to_c_string_view(code))
    source.chain.sType = lib.WGPUSType_ShaderSourceWGSL
    descriptor = _api.new_struct_p(
        "WGPUShaderModuleDescriptor *",
        nextInChain=ffi.cast("WGPUChainedStruct *", source),
        label=_api.to_c_string_view(label),
    )
    handle = checked.wgpuDeviceCreateShaderModuleTrusted(device._internal, descriptor, 0)
    return _api.GPUShaderModule(label, handle, device)


class Dispatch(NamedTuple):
    """One compute dispatch, ready to be recorded any number of times."""

    name: str
    pipeline: wgpu.GPUComputePipeline
    bind_groups: tuple[wgpu.GPUBindGroup, ...]
    x: int
    y: int
    immediates: bytes = b""


class Timestamps(NamedTuple):
    """Where a pass writes its start; its end goes in the next query."""

    queries: wgpu.GPUQuerySet
    first: int


def _timestamp_writes(timestamps: Timestamps | None) -> Any:
    if timestamps is None:
        return ffi.NULL
    queries, first = timestamps
    return ffi.new("WGPUPassTimestampWrites *", [ffi.NULL, queries._internal, first, first + 1])


# A frame is recorded through the next four. wgpu's wrappers would double its cost in Python, and a
# pass reports its errors when the encoder finishes, so only the call that ends it is checked.


def record(
    encoder: wgpu.GPUCommandEncoder, dispatches: Iterable[Dispatch], timestamps: Timestamps | None = None
) -> None:
    """Record one compute pass."""
    writes = _timestamp_writes(timestamps)
    descriptor = ffi.new("WGPUComputePassDescriptor *", {"timestampWrites": writes})
    compute = lib.wgpuCommandEncoderBeginComputePass(encoder._internal, descriptor)
    for _, pipeline, bind_groups, x, y, immediates in dispatches:
        _set_pipeline(compute, pipeline._internal)
        for index, bind_group in enumerate(bind_groups):
            _set_bind_group(compute, index, bind_group._internal, 0, ffi.NULL)
        if immediates:
            lib.wgpuComputePassEncoderSetImmediates(compute, 0, ffi.from_buffer(immediates), len(immediates))
        _dispatch(compute, x, y, 1)
    checked.wgpuComputePassEncoderEnd(compute)
    lib.wgpuComputePassEncoderRelease(compute)


class Draw(NamedTuple):
    """A draw of plain vertices into a box of the target: x, y, width, height."""

    pipeline: wgpu.GPURenderPipeline
    bind_group: wgpu.GPUBindGroup
    vertices: int
    box: tuple[int, int, int, int]


def record_draw(
    encoder: wgpu.GPUCommandEncoder,
    view: wgpu.GPUTextureView,
    draw: Draw,
    timestamps: Timestamps | None = None,
) -> None:
    """Record a render pass that draws once over what the view holds."""
    attachment = ffi.new("WGPURenderPassColorAttachment *")
    attachment.view = view._internal
    attachment.depthSlice = lib.WGPU_DEPTH_SLICE_UNDEFINED
    attachment.loadOp = lib.WGPULoadOp_Load  # on an H100, a clear costs as much as drawing every pixel
    attachment.storeOp = lib.WGPUStoreOp_Store
    writes = _timestamp_writes(timestamps)
    fields = {"colorAttachmentCount": 1, "colorAttachments": attachment, "timestampWrites": writes}
    descriptor = ffi.new("WGPURenderPassDescriptor *", fields)
    raster = lib.wgpuCommandEncoderBeginRenderPass(encoder._internal, descriptor)
    lib.wgpuRenderPassEncoderSetPipeline(raster, draw.pipeline._internal)
    lib.wgpuRenderPassEncoderSetBindGroup(raster, 0, draw.bind_group._internal, 0, ffi.NULL)
    lib.wgpuRenderPassEncoderSetViewport(raster, *draw.box, 0, 1)
    lib.wgpuRenderPassEncoderSetScissorRect(raster, *draw.box)
    lib.wgpuRenderPassEncoderDraw(raster, draw.vertices, 1, 0, 0)
    checked.wgpuRenderPassEncoderEnd(raster)
    lib.wgpuRenderPassEncoderRelease(raster)


def write_in_order(encoder: wgpu.GPUCommandEncoder, target: wgpu.GPUBuffer, data: bytes) -> None:
    """Write at this point of the encoder. queue.write_buffer would land before all of it."""
    size = len(data)
    descriptor = ffi.new("WGPUBufferDescriptor *", {"usage": STAGING, "size": size, "mappedAtCreation": True})
    staging = checked.wgpuDeviceCreateBuffer(target._device._internal, descriptor)
    ffi.memmove(lib.wgpuBufferGetMappedRange(staging, 0, size), data, size)
    lib.wgpuBufferUnmap(staging)
    checked.wgpuCommandEncoderCopyBufferToBuffer(encoder._internal, staging, 0, target._internal, 0, size)
    lib.wgpuBufferRelease(staging)


def copy_rows(
    encoder: wgpu.GPUCommandEncoder,
    texture: wgpu.GPUTexture,
    box: tuple[int, int, int, int],
    buffer: wgpu.GPUBuffer,
    offset: int,
    stride: int,
) -> None:
    """Copy a box of the texture (x, y, width, height) to the buffer, in rows stride bytes apart."""
    x, y, width, height = box
    source = ffi.new(
        "WGPUTexelCopyTextureInfo *", [texture._internal, 0, [x, y, 0], lib.WGPUTextureAspect_All]
    )
    target = ffi.new("WGPUTexelCopyBufferInfo *", [[offset, stride, height], buffer._internal])
    extent = ffi.new("WGPUExtent3D *", [width, height, 1])
    checked.wgpuCommandEncoderCopyTextureToBuffer(encoder._internal, source, target, extent)


class _Mapping:
    """A request to map a buffer for reading."""

    pending: ClassVar[set["_Mapping"]] = set()  # a callback must outlive its request

    def __init__(self, buffer: wgpu.GPUBuffer) -> None:
        # Python code in the callback would swallow a Ctrl-C that came during the wait. An exception's
        # __init__ is written in C, and keeps its arguments.
        self._answer = Exception()
        self._callback = ffi.callback("WGPUBufferMapCallback", self._answer.__init__)  # type: ignore[misc]
        self.pending.difference_update([mapping for mapping in list(self.pending) if mapping.status])
        self.pending.add(self)
        fields = {"mode": lib.WGPUCallbackMode_AllowProcessEvents, "callback": self._callback}
        info = ffi.new("WGPUBufferMapCallbackInfo *", fields)
        checked.wgpuBufferMapAsync(buffer._internal, lib.WGPUMapMode_Read, 0, buffer.size, info[0])

    @property
    def status(self) -> int:
        """0 until the answer has come."""
        return self._answer.args[0] if self._answer.args else 0


class Download:
    """Submits an encoder that fills buffers, and maps them for reading.

    wgpu's own mapping waits on another thread, and for everything submitted so far.
    """

    def __init__(
        self, device: wgpu.GPUDevice, encoder: wgpu.GPUCommandEncoder, buffers: Sequence[wgpu.GPUBuffer]
    ) -> None:
        self._device, self._buffers = device, buffers
        commands = encoder.finish()
        handles = ffi.new("WGPUCommandBuffer[]", [commands._internal])
        self._submission = checked.wgpuQueueSubmitForIndex(device.queue._internal, 1, handles)
        self._mappings = [_Mapping(buffer) for buffer in buffers]

    @property
    def arrived(self) -> bool:
        """Any later submit to the device brings this up to date."""
        return all(mapping.status for mapping in self._mappings)

    def wait(self) -> list[memoryview]:
        """The buffers' contents, which are valid until close()."""
        submission = ffi.new("WGPUSubmissionIndex *", self._submission)
        patience = time.perf_counter() + SPIN_SECONDS
        while not self.arrived:
            asleep = time.perf_counter() >= patience
            checked.wgpuDevicePoll(self._device._internal, asleep, submission if asleep else ffi.NULL)
        if any(mapping.status != lib.WGPUMapAsyncStatus_Success for mapping in self._mappings):
            raise DeviceError("The device was lost while a result was read back")
        ranges = [(lib.wgpuBufferGetConstMappedRange(b._internal, 0, b.size), b.size) for b in self._buffers]
        return [memoryview(ffi.buffer(*mapped)) for mapped in ranges]

    def close(self) -> None:
        """Make the buffers fit for the next download."""
        self.wait()
        for buffer in self._buffers:
            lib.wgpuBufferUnmap(buffer._internal)


def timestamp_period(device: wgpu.GPUDevice) -> float:
    """Nanoseconds in one tick of the device's timestamps."""
    return float(lib.wgpuQueueGetTimestampPeriod(device.queue._internal))
