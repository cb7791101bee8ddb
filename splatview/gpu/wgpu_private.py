"""The fast way to talk to wgpu: straight to wgpu-native's C functions, past wgpu's Python wrappers.

This is the only module that uses wgpu's private parts. `recording.py` imports it only for the versions of
wgpu that it was tested with, and says what each function does. `wgpu_public.py` has the same functions.
"""

import ctypes
import functools
import time
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

import wgpu
from wgpu.backends.wgpu_native import _api
from wgpu.backends.wgpu_native._ffi import ffi, lib

from .attached import attached
from .commands import Box, Dispatch, Draw, Timestamps, Write

checked: Any = _api.libf  # The functions of lib, wrapped so that they raise wgpu's errors.

# A thread that sleeps wakes up to a millisecond late, and is slow for a while, so short waits poll instead.
SPIN_SECONDS = 0.01
STAGING_USAGE = wgpu.BufferUsage.MAP_WRITE | wgpu.BufferUsage.COPY_SRC
_NO_DATA = ffi.new("char[4]")
_UNTIMED_PASS = ffi.new("WGPUComputePassDescriptor *")


def _address(pointer: Any) -> int:
    return int(ffi.cast("uintptr_t", pointer))


def _ctypes_pointer(handle: Any) -> Any:
    """Convert a cffi pointer to the form that ctypes passes fastest."""
    return ctypes.byref(ctypes.c_char.from_address(_address(handle)))


def _compute_pass_function(name: str) -> Any:
    """Return a function of the compute pass encoder that is called without releasing the GIL.

    cffi releases it in every call, so a frame would wait sixty times for any other busy thread.
    """
    function = ctypes.PYFUNCTYPE(None)(_address(getattr(lib, f"wgpuComputePassEncoder{name}")))
    function.argtypes = None  # type: ignore[assignment]
    return function


_set_pipeline = _compute_pass_function("SetPipeline")
_set_bind_group = _compute_pass_function("SetBindGroup")
_set_immediates = _compute_pass_function("SetImmediates")
_dispatch_workgroups = _compute_pass_function("DispatchWorkgroups")


def create_shader_module(device: wgpu.GPUDevice, label: str, code: str) -> wgpu.GPUShaderModule:
    """Compile without the loop counters and index clamps that wgpu injects, which prevent unrolling."""
    source = _api.new_struct_p("WGPUShaderSourceWGSL *", code=_api.to_c_string_view(code))
    source.chain.sType = lib.WGPUSType_ShaderSourceWGSL
    descriptor = _api.new_struct_p(
        "WGPUShaderModuleDescriptor *",
        nextInChain=ffi.cast("WGPUChainedStruct *", source),
        label=_api.to_c_string_view(label),
    )
    handle = checked.wgpuDeviceCreateShaderModuleTrusted(device._internal, descriptor, 0)
    return _api.GPUShaderModule(label, handle, device)


def _timestamp_writes(timestamps: Timestamps | None) -> Any:
    if timestamps is None:
        return ffi.NULL
    queries, first = timestamps
    return ffi.new("WGPUPassTimestampWrites *", [ffi.NULL, queries._internal, first, first + 1])


def _native_handles(dispatch: Dispatch) -> list[Any]:
    """Return the dispatch's pipeline, and its numbered bind groups, as ctypes pointers."""
    bind_groups = [_ctypes_pointer(group._internal) for group in dispatch.bind_groups]
    return [_ctypes_pointer(dispatch.shader.pipeline._internal), list(enumerate(bind_groups))]


def record_dispatches(
    encoder: wgpu.GPUCommandEncoder, dispatches: Iterable[Dispatch], timestamps: Timestamps | None
) -> None:
    descriptor = _UNTIMED_PASS
    if timestamps is not None:
        writes = _timestamp_writes(timestamps)  # The descriptor does not keep it alive; this name does.
        descriptor = ffi.new("WGPUComputePassDescriptor *", {"timestampWrites": writes})
    compute_pass = lib.wgpuCommandEncoderBeginComputePass(encoder._internal, descriptor)
    try:
        pointer = _ctypes_pointer(compute_pass)
        shader = None
        for dispatch in dispatches:
            if not dispatch.native_handles:
                dispatch.native_handles[:] = _native_handles(dispatch)
            pipeline, bind_groups = dispatch.native_handles
            if dispatch.shader is not shader:
                shader = dispatch.shader
                _set_pipeline(pointer, pipeline)
            for index, group in bind_groups:
                # There are no dynamic offsets. None serves as their count, a size_t, and as their address.
                _set_bind_group(pointer, index, group, None, None)
            if dispatch.immediates:
                _set_immediates(pointer, 0, dispatch.immediates, ctypes.c_size_t(len(dispatch.immediates)))
            _dispatch_workgroups(pointer, dispatch.x, dispatch.y, 1)
    finally:  # A Ctrl+C must not leave the caller's encoder locked.
        # A pass keeps its errors until it ends, so this is the only call that needs checking.
        checked.wgpuComputePassEncoderEnd(compute_pass)
        lib.wgpuComputePassEncoderRelease(compute_pass)


def _render_pass_descriptor(
    views: tuple[Any, ...], clear: bool, timestamps: Timestamps | None
) -> tuple[Any, Any]:
    """Return the descriptor, and the memory that it points to, which must be kept as long as it is."""
    attachments = ffi.new("WGPURenderPassColorAttachment[]", len(views))
    for attachment, view in zip(attachments, views, strict=True):
        attachment.view = view
        attachment.depthSlice = lib.WGPU_DEPTH_SLICE_UNDEFINED
        attachment.loadOp = lib.WGPULoadOp_Clear if clear else lib.WGPULoadOp_Load
        attachment.storeOp = lib.WGPUStoreOp_Store
    fields = {
        "colorAttachmentCount": len(views),
        "colorAttachments": attachments,
        "timestampWrites": _timestamp_writes(timestamps),
    }
    return ffi.new("WGPURenderPassDescriptor *", fields), fields


# The keys are only addresses, so this keeps no texture alive.
_kept_descriptor = functools.lru_cache(maxsize=64)(_render_pass_descriptor)


def record_draw(encoder: wgpu.GPUCommandEncoder, draw: Draw, timestamps: Timestamps | None) -> None:
    describe = _kept_descriptor if timestamps is None else _render_pass_descriptor
    descriptor, _memory = describe(tuple([view._internal for view in draw.targets]), draw.clear, timestamps)
    render_pass = lib.wgpuCommandEncoderBeginRenderPass(encoder._internal, descriptor)
    try:
        lib.wgpuRenderPassEncoderSetPipeline(render_pass, draw.shader.pipeline._internal)
        for index, group in enumerate(draw.bind_groups):
            lib.wgpuRenderPassEncoderSetBindGroup(render_pass, index, group._internal, 0, ffi.NULL)
        lib.wgpuRenderPassEncoderSetViewport(render_pass, *draw.box, 0, 1)
        lib.wgpuRenderPassEncoderSetScissorRect(render_pass, *draw.box)
        if isinstance(draw.vertices, int):
            lib.wgpuRenderPassEncoderDraw(render_pass, draw.vertices, 1, 0, 0)
        else:
            indices, arguments, offset = draw.vertices
            lib.wgpuRenderPassEncoderSetIndexBuffer(
                render_pass, indices._internal, lib.WGPUIndexFormat_Uint16, 0, indices.size
            )
            lib.wgpuRenderPassEncoderDrawIndexedIndirect(render_pass, arguments._internal, offset)
    finally:
        checked.wgpuRenderPassEncoderEnd(render_pass)
        lib.wgpuRenderPassEncoderRelease(render_pass)


def record_write(encoder: wgpu.GPUCommandEncoder, write: Write) -> None:
    size = len(write.data)
    fields = {"usage": STAGING_USAGE, "size": size, "mappedAtCreation": True}
    staging = checked.wgpuDeviceCreateBuffer(
        write.device._internal, ffi.new("WGPUBufferDescriptor *", fields)
    )
    ffi.memmove(lib.wgpuBufferGetMappedRange(staging, 0, size), write.data, size)
    lib.wgpuBufferUnmap(staging)
    checked.wgpuCommandEncoderCopyBufferToBuffer(
        encoder._internal, staging, 0, write.buffer._internal, 0, size
    )
    lib.wgpuBufferRelease(staging)


def copy_rows(
    encoder: wgpu.GPUCommandEncoder,
    texture: wgpu.GPUTexture,
    box: Box,
    buffer: wgpu.GPUBuffer,
    offset: int,
    stride: int,
) -> None:
    x, y, width, height = box
    source = ffi.new(
        "WGPUTexelCopyTextureInfo *", [texture._internal, 0, [x, y, 0], lib.WGPUTextureAspect_All]
    )
    target = ffi.new("WGPUTexelCopyBufferInfo *", [[offset, stride, height], buffer._internal])
    extent = ffi.new("WGPUExtent3D *", [width, height, 1])
    checked.wgpuCommandEncoderCopyTextureToBuffer(encoder._internal, source, target, extent)


class _MapRequest:
    """A request to map one buffer for reading."""

    # wgpu-native calls back even if the request was dropped, so unanswered ones are kept alive here.
    unanswered: ClassVar[set["_MapRequest"]] = set()

    def __init__(self, buffer: wgpu.GPUBuffer) -> None:
        # A callback written in Python would swallow a Ctrl+C that came during the wait. An exception's
        # __init__ is written in C and stores its arguments, which is all that this callback has to do.
        self._answer = Exception()
        self._callback = ffi.callback("WGPUBufferMapCallback", self._answer.__init__)  # type: ignore[misc]
        self.unanswered.difference_update([request for request in list(self.unanswered) if request.status])
        self.unanswered.add(self)
        fields = {"mode": lib.WGPUCallbackMode_AllowProcessEvents, "callback": self._callback}
        info = ffi.new("WGPUBufferMapCallbackInfo *", fields)
        checked.wgpuBufferMapAsync(buffer._internal, lib.WGPUMapMode_Read, 0, buffer.size, info[0])

    @property
    def status(self) -> int:
        """The WGPUMapAsyncStatus, or 0 until the answer has come."""
        return self._answer.args[0] if self._answer.args else 0


class NativeMapping:
    """Submits commands and maps the buffer that they fill.

    It waits on the caller's thread, and for this submission alone. wgpu's own mapping waits on another
    thread, for everything submitted so far.
    """

    def __init__(
        self, device: wgpu.GPUDevice, commands: wgpu.GPUCommandBuffer, buffer: wgpu.GPUBuffer
    ) -> None:
        self._device = device
        self._buffer = buffer
        handles = ffi.new("WGPUCommandBuffer[]", [commands._internal])
        self._submission = checked.wgpuQueueSubmitForIndex(device.queue._internal, 1, handles)
        self._request = _MapRequest(buffer)

    def is_done(self) -> bool:
        return bool(self._request.status)

    def wait(self) -> memoryview | None:
        submission = ffi.new("WGPUSubmissionIndex *", self._submission)
        stop_spinning = time.perf_counter()
        if self._device.adapter.info["adapter_type"] != "CPU":  # A software driver needs the core itself.
            stop_spinning += SPIN_SECONDS
        while not self.is_done():
            if time.perf_counter() < stop_spinning:
                checked.wgpuDevicePoll(self._device._internal, False, ffi.NULL)
            else:
                checked.wgpuDevicePoll(self._device._internal, True, submission)
        if self._request.status != lib.WGPUMapAsyncStatus_Success:
            return None
        start = lib.wgpuBufferGetConstMappedRange(self._buffer._internal, 0, self._buffer.size)
        return memoryview(ffi.buffer(start, self._buffer.size))

    def unmap(self) -> None:
        lib.wgpuBufferUnmap(self._buffer._internal)


start_mapping = NativeMapping


def probe_device(device: wgpu.GPUDevice) -> None:
    state = attached(device)
    if (buffer := state.get("probe buffer")) is None:
        buffer = state["probe buffer"] = device.create_buffer(size=4, usage=wgpu.BufferUsage.COPY_DST)
    # A write of no bytes checks the device and does nothing else.
    checked.wgpuQueueWriteBuffer(device._queue._internal, buffer._internal, 0, _NO_DATA, 0)


def probe_texture(texture: wgpu.GPUTexture) -> None:
    lib.wgpuTextureViewRelease(checked.wgpuTextureCreateView(texture._internal, ffi.NULL))


def probe_buffers(
    device: wgpu.GPUDevice, layout: wgpu.GPUBindGroupLayout, buffers: Sequence[wgpu.GPUBuffer]
) -> None:
    entries = ffi.new(
        "WGPUBindGroupEntry[]",
        [(ffi.NULL, index, buffer._internal, 0, 4) for index, buffer in enumerate(buffers)],
    )
    fields = {"layout": layout._internal, "entryCount": len(buffers), "entries": entries}
    descriptor = ffi.new("WGPUBindGroupDescriptor *", fields)
    lib.wgpuBindGroupRelease(checked.wgpuDeviceCreateBindGroup(device._internal, descriptor))


def device_of(thing: Any) -> wgpu.GPUDevice | None:
    return thing._device


def detach_view(view: Any) -> bool:
    view._texture = None
    return True


def timestamp_period(device: wgpu.GPUDevice) -> float | None:
    return float(lib.wgpuQueueGetTimestampPeriod(device.queue._internal))
