"""The calls into wgpu-native that wgpu does not offer. They are why wgpu's version is pinned."""

import ctypes
import functools
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, ClassVar, NamedTuple, Protocol

import wgpu
from wgpu.backends.wgpu_native import _api
from wgpu.backends.wgpu_native._ffi import ffi, lib

from ..errors import DeviceError

checked: Any = _api.libf  # lib's functions, raising wgpu's errors


def _address(pointer: Any) -> int:
    return int(ffi.cast("uintptr_t", pointer))


def _argument(handle: Any) -> Any:
    """A pointer, in the form that ctypes passes quickest."""
    return ctypes.byref(ctypes.c_char.from_address(_address(handle)))


def _keeping_the_gil(name: str) -> Any:
    """cffi gives the GIL up in every call, and a frame would wait for busy threads sixty times."""
    function = ctypes.PYFUNCTYPE(None)(_address(getattr(lib, f"wgpuComputePassEncoder{name}")))
    function.argtypes = None  # type: ignore[assignment]
    return function


_set_pipeline, _set_bind_group, _set_immediates, _dispatch = map(
    _keeping_the_gil, ("SetPipeline", "SetBindGroup", "SetImmediates", "DispatchWorkgroups")
)

# A thread that sleeps wakes up to a millisecond late, and is slow for a while, so short waits poll instead.
SPIN_SECONDS = 0.01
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


def _noting_destruction(destroy: Callable[[Any], None]) -> Callable[[Any], None]:
    @functools.wraps(destroy)
    def wrapper(self: Any) -> None:
        self._splatview_destroyed = True
        destroy(self)

    return wrapper


# Submitting a destroyed object aborts the process, and wgpu cannot be asked whether one is.
for _kind in _api.GPUBuffer, _api.GPUTexture, _api.GPUDevice:
    _kind.destroy = _noting_destruction(_kind.destroy)


def is_destroyed(thing: Any) -> bool:
    return thing._internal is None or hasattr(thing, "_splatview_destroyed")


class Pipeline(Protocol):
    @property
    def handle(self) -> Any: ...


@dataclass(eq=False)
class Dispatch:
    """One compute dispatch, ready to be recorded any number of times."""

    name: str
    pipeline: Pipeline
    bind_groups: Sequence[wgpu.GPUBindGroup]
    x: int
    y: int

    @functools.cached_property
    def calls(self) -> list[tuple[Any, tuple[Any, ...]]]:
        """Each function, and its arguments after the pass. None serves as a size_t of zero."""
        binds = [
            (index, _argument(group._internal), None, None) for index, group in enumerate(self.bind_groups)
        ]
        return [
            (_set_pipeline, (_argument(self.pipeline.handle),)),
            *((_set_bind_group, arguments) for arguments in binds),
            (_dispatch, (self.x, self.y, 1)),
        ]

    def with_immediates(self, data: bytes) -> "Dispatch":
        twin = Dispatch(self.name, self.pipeline, self.bind_groups, self.x, self.y)
        *setting, launch = self.calls
        twin.calls = [*setting, (_set_immediates, (0, data, ctypes.c_size_t(len(data)))), launch]
        return twin


class Draw(NamedTuple):
    """A render pass of one draw into a box of its targets: x, y, width, height."""

    name: str
    pipeline: Pipeline
    bind_groups: Sequence[wgpu.GPUBindGroup]
    targets: Sequence[wgpu.GPUTextureView]
    box: tuple[int, int, int, int]
    # A count; or 16-bit indices, and the buffer and offset that hold an indexed draw's arguments.
    vertices: int | tuple[wgpu.GPUBuffer, wgpu.GPUBuffer, int]
    clear: bool = False  # on an H100, a clear costs as much as drawing every pixel


class Write(NamedTuple):
    """Data for the start of a buffer, in the encoder's order. queue.write_buffer would land before it all."""

    buffer: wgpu.GPUBuffer
    data: bytes
    name: str = "write"


Command = Dispatch | Draw | Write


class Timestamps(NamedTuple):
    """Where a pass writes its start; its end goes in the next query."""

    queries: wgpu.GPUQuerySet
    first: int


def record(
    encoder: wgpu.GPUCommandEncoder, commands: Iterable[Command], timestamps: Timestamps | None = None
) -> None:
    """Record commands, with neighbouring dispatches in one pass.

    wgpu's wrappers would double a frame's cost in Python. A pass reports its errors when the encoder
    finishes, so only the call that ends it is checked.
    """
    writes = ffi.NULL
    if timestamps is not None:
        queries, first = timestamps
        writes = ffi.new("WGPUPassTimestampWrites *", [ffi.NULL, queries._internal, first, first + 1])
    for kind, run in groupby(commands, type):
        _RECORDERS[kind](encoder._internal, run, writes)


def _record_dispatches(encoder: Any, dispatches: Iterable[Dispatch], writes: Any) -> None:
    descriptor = ffi.new("WGPUComputePassDescriptor *", {"timestampWrites": writes})
    compute = lib.wgpuCommandEncoderBeginComputePass(encoder, descriptor)
    try:
        first = (_argument(compute),)
        for dispatch in dispatches:
            for call, arguments in dispatch.calls:
                call(*first + arguments)
    finally:  # a Ctrl-C must not leave the host's encoder locked
        checked.wgpuComputePassEncoderEnd(compute)
        lib.wgpuComputePassEncoderRelease(compute)


def _record_draws(encoder: Any, draws: Iterable[Draw], writes: Any) -> None:
    for _, pipeline, bind_groups, targets, box, vertices, clear in draws:
        attachments = ffi.new("WGPURenderPassColorAttachment[]", len(targets))
        for attachment, view in zip(attachments, targets, strict=True):
            attachment.view, attachment.depthSlice = view._internal, lib.WGPU_DEPTH_SLICE_UNDEFINED
            attachment.loadOp = lib.WGPULoadOp_Clear if clear else lib.WGPULoadOp_Load
            attachment.storeOp = lib.WGPUStoreOp_Store
        fields = {"colorAttachmentCount": len(targets), "colorAttachments": attachments}
        descriptor = ffi.new("WGPURenderPassDescriptor *", {**fields, "timestampWrites": writes})
        raster = lib.wgpuCommandEncoderBeginRenderPass(encoder, descriptor)
        try:
            lib.wgpuRenderPassEncoderSetPipeline(raster, pipeline.handle)
            for index, bind_group in enumerate(bind_groups):
                lib.wgpuRenderPassEncoderSetBindGroup(raster, index, bind_group._internal, 0, ffi.NULL)
            lib.wgpuRenderPassEncoderSetViewport(raster, *box, 0, 1)
            lib.wgpuRenderPassEncoderSetScissorRect(raster, *box)
            if isinstance(vertices, int):
                lib.wgpuRenderPassEncoderDraw(raster, vertices, 1, 0, 0)
            else:
                indices, arguments, offset = vertices
                short = lib.WGPUIndexFormat_Uint16
                lib.wgpuRenderPassEncoderSetIndexBuffer(raster, indices._internal, short, 0, indices.size)
                lib.wgpuRenderPassEncoderDrawIndexedIndirect(raster, arguments._internal, offset)
        finally:
            checked.wgpuRenderPassEncoderEnd(raster)
            lib.wgpuRenderPassEncoderRelease(raster)


def _record_writes(encoder: Any, writes: Iterable[Write], _: Any) -> None:
    for target, data, _ in writes:
        size = len(data)
        descriptor = ffi.new(
            "WGPUBufferDescriptor *", {"usage": STAGING, "size": size, "mappedAtCreation": True}
        )
        staging = checked.wgpuDeviceCreateBuffer(target._device._internal, descriptor)
        ffi.memmove(lib.wgpuBufferGetMappedRange(staging, 0, size), data, size)
        lib.wgpuBufferUnmap(staging)
        checked.wgpuCommandEncoderCopyBufferToBuffer(encoder, staging, 0, target._internal, 0, size)
        lib.wgpuBufferRelease(staging)


_RECORDERS: dict[type, Callable[[Any, Any, Any], None]] = {
    Dispatch: _record_dispatches,
    Draw: _record_draws,
    Write: _record_writes,
}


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

    wgpu's own mapping waits on another thread, and for everything submitted so far. A download may be
    dropped at any point, as by a Ctrl-C; only after close() may its buffers be used again.
    """

    def __init__(
        self, device: wgpu.GPUDevice, encoder: wgpu.GPUCommandEncoder, buffers: Sequence[wgpu.GPUBuffer]
    ) -> None:
        self._device, self.buffers = device, buffers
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
        patience = time.perf_counter() + SPIN_SECONDS * (self._device.adapter.info["adapter_type"] != "CPU")
        while not self.arrived:
            asleep = time.perf_counter() >= patience
            checked.wgpuDevicePoll(self._device._internal, asleep, submission if asleep else ffi.NULL)
        if any(mapping.status != lib.WGPUMapAsyncStatus_Success for mapping in self._mappings):
            raise DeviceError("The device was lost while a result was read back")
        ranges = [(lib.wgpuBufferGetConstMappedRange(b._internal, 0, b.size), b.size) for b in self.buffers]
        return [memoryview(ffi.buffer(*mapped)) for mapped in ranges]

    def close(self) -> None:
        """Make the buffers fit for the next download."""
        self.wait()
        for buffer in self.buffers:
            lib.wgpuBufferUnmap(buffer._internal)


def timestamp_period(device: wgpu.GPUDevice) -> float:
    """Nanoseconds in one tick of the device's timestamps."""
    return float(lib.wgpuQueueGetTimestampPeriod(device.queue._internal))
