"""The calls into wgpu-native that wgpu does not offer. They are why wgpu's version is pinned."""

import itertools
from collections.abc import Iterable
from typing import Any, NamedTuple

import wgpu
from wgpu.backends.wgpu_native import _api
from wgpu.backends.wgpu_native._ffi import ffi, lib


def trusted_module(device: wgpu.GPUDevice, label: str, code: str) -> wgpu.GPUShaderModule:
    """A shader module without injected loop counters and index clamps, which block unrolling."""
    source = _api.new_struct_p("WGPUShaderSourceWGSL *", code=_api.to_c_string_view(code))
    source.chain.sType = lib.WGPUSType_ShaderSourceWGSL
    descriptor = _api.new_struct_p(
        "WGPUShaderModuleDescriptor *",
        nextInChain=ffi.cast("WGPUChainedStruct *", source),
        label=_api.to_c_string_view(label),
    )
    library: Any = _api.libf
    handle = library.wgpuDeviceCreateShaderModuleTrusted(device._internal, descriptor, 0)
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


@ffi.callback("void(WGPUMapAsyncStatus, WGPUStringView, void *, void *)")
def _on_mapped(_status: int, _message: Any, ticket: Any, _unused: Any) -> None:
    _waiting.discard(int(ffi.cast("uintptr_t", ticket)))


class QuietMap:
    """A mapping that a later submit completes. wgpu's own starts a thread whose wait stalls submits."""

    def __init__(self, buffer: wgpu.GPUBuffer) -> None:
        self._buffer = buffer
        self._ticket = next(_tickets)
        _waiting.add(self._ticket)
        info = {
            "mode": lib.WGPUCallbackMode_AllowProcessEvents,
            "callback": _on_mapped,
            "userdata1": ffi.cast("void *", self._ticket),
        }
        callback = ffi.new("WGPUBufferMapCallbackInfo *", info)
        lib.wgpuBufferMapAsync(buffer._internal, lib.WGPUMapMode_Read, 0, buffer.size, callback[0])

    def take(self) -> bytes | None:
        """The buffer's bytes, once; None while the GPU has not got that far."""
        if self._ticket in _waiting:
            return None
        handle, size = self._buffer._internal, self._buffer.size
        data = bytes(ffi.buffer(lib.wgpuBufferGetConstMappedRange(handle, 0, size), size))
        lib.wgpuBufferUnmap(handle)
        return data


def timestamp_period(device: wgpu.GPUDevice) -> float:
    """Nanoseconds in one tick of the device's timestamps."""
    return float(lib.wgpuQueueGetTimestampPeriod(device.queue._internal))
