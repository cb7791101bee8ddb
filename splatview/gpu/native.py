"""The calls into wgpu-native that wgpu does not offer. They are why wgpu's version is pinned."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import wgpu
from wgpu.backends.wgpu_native import _api
from wgpu.backends.wgpu_native._ffi import ffi, lib

from ..errors import DeviceError

checked: Any = _api.libf  # lib's functions, raising wgpu's errors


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


def record(encoder: wgpu.GPUCommandEncoder, dispatches: Iterable[Dispatch], **pass_options: Any) -> None:
    """Record one compute pass. Errors surface when the encoder finishes, so no call is checked here."""
    compute = encoder.begin_compute_pass(**pass_options)
    handle = compute._internal
    for _, pipeline, bind_groups, x, y in dispatches:
        lib.wgpuComputePassEncoderSetPipeline(handle, pipeline._internal)
        for index, bind_group in enumerate(bind_groups):
            lib.wgpuComputePassEncoderSetBindGroup(handle, index, bind_group._internal, 0, ffi.NULL)
        lib.wgpuComputePassEncoderDispatchWorkgroups(handle, x, y, 1)
    compute.end()


_tickets = itertools.count(1)
_waiting: set[int] = set()
_failed: set[int] = set()


@ffi.callback("void(WGPUMapAsyncStatus, WGPUStringView, void *, void *)")
def _on_mapped(status: int, _message: Any, user_data: Any, _unused: Any) -> None:
    ticket = int(ffi.cast("uintptr_t", user_data))
    if status == lib.WGPUMapAsyncStatus_Error:
        _failed.add(ticket)
    _waiting.discard(ticket)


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
        self._tickets = [next(_tickets) for _ in buffers]
        _waiting.update(self._tickets)
        for buffer, ticket in zip(buffers, self._tickets, strict=True):
            info = {"mode": lib.WGPUCallbackMode_AllowProcessEvents, "callback": _on_mapped}
            callback = ffi.new(
                "WGPUBufferMapCallbackInfo *", {**info, "userdata1": ffi.cast("void *", ticket)}
            )
            checked.wgpuBufferMapAsync(buffer._internal, lib.WGPUMapMode_Read, 0, buffer.size, callback[0])

    @property
    def arrived(self) -> bool:
        """Any later submit to the device brings this up to date."""
        return _waiting.isdisjoint(self._tickets)

    def wait(self) -> list[memoryview]:
        """The buffers' contents, which are valid until close()."""
        submission = ffi.new("WGPUSubmissionIndex *", self._submission)
        while not self.arrived:
            checked.wgpuDevicePoll(self._device._internal, True, submission)
        if not _failed.isdisjoint(self._tickets):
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
