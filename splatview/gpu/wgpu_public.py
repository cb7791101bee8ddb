"""The safe way to talk to wgpu: through its documented interface alone, which suits any version.

`wgpu_private.py` has the same functions, and `recording.py` says what each does.
"""

import threading
from collections.abc import Iterable, Sequence
from typing import Any

import wgpu

from .commands import Box, Dispatch, Draw, Timestamps, Write


def create_shader_module(device: wgpu.GPUDevice, label: str, code: str) -> wgpu.GPUShaderModule:
    return device.create_shader_module(label=label, code=code)


def _timestamp_writes(timestamps: Timestamps | None) -> Any:
    if timestamps is None:
        return None
    return {
        "query_set": timestamps.queries,
        "beginning_of_pass_write_index": timestamps.first,
        "end_of_pass_write_index": timestamps.first + 1,
    }


def record_dispatches(
    encoder: wgpu.GPUCommandEncoder, dispatches: Iterable[Dispatch], timestamps: Timestamps | None
) -> None:
    compute_pass = encoder.begin_compute_pass(timestamp_writes=_timestamp_writes(timestamps))
    try:
        for dispatch in dispatches:
            compute_pass.set_pipeline(dispatch.shader.pipeline)
            for index, group in enumerate(dispatch.bind_groups):
                compute_pass.set_bind_group(index, group)
            if dispatch.immediates:
                compute_pass.set_immediates(0, dispatch.immediates, 0, len(dispatch.immediates))
            compute_pass.dispatch_workgroups(dispatch.x, dispatch.y)
    finally:  # A Ctrl+C must not leave the caller's encoder locked.
        compute_pass.end()


def record_draw(encoder: wgpu.GPUCommandEncoder, draw: Draw, timestamps: Timestamps | None) -> None:
    load = "clear" if draw.clear else "load"
    attachments: list[Any] = [
        {"view": view, "load_op": load, "store_op": "store", "clear_value": (0, 0, 0, 0)}
        for view in draw.targets
    ]
    render_pass = encoder.begin_render_pass(
        color_attachments=attachments, timestamp_writes=_timestamp_writes(timestamps)
    )
    try:
        render_pass.set_pipeline(draw.shader.pipeline)
        for index, group in enumerate(draw.bind_groups):
            render_pass.set_bind_group(index, group)
        render_pass.set_viewport(*draw.box, 0, 1)
        render_pass.set_scissor_rect(*draw.box)
        if isinstance(draw.vertices, int):
            render_pass.draw(draw.vertices)
        else:
            indices, arguments, offset = draw.vertices
            render_pass.set_index_buffer(indices, "uint16")
            render_pass.draw_indexed_indirect(arguments, offset)
    finally:
        render_pass.end()


def record_write(encoder: wgpu.GPUCommandEncoder, write: Write) -> None:
    usage = wgpu.BufferUsage.MAP_WRITE | wgpu.BufferUsage.COPY_SRC
    staging = write.device.create_buffer_with_data(data=write.data, usage=usage)
    encoder.copy_buffer_to_buffer(staging, 0, write.buffer, 0, len(write.data))


def copy_rows(
    encoder: wgpu.GPUCommandEncoder,
    texture: wgpu.GPUTexture,
    box: Box,
    buffer: wgpu.GPUBuffer,
    offset: int,
    stride: int,
) -> None:
    x, y, width, height = box
    encoder.copy_texture_to_buffer(
        {"texture": texture, "origin": (x, y, 0)},
        {"buffer": buffer, "offset": offset, "bytes_per_row": stride, "rows_per_image": height},
        (width, height, 1),
    )


class PromisedMapping:
    """Submits commands and maps the buffer that they fill, with wgpu's promise."""

    def __init__(
        self, device: wgpu.GPUDevice, commands: wgpu.GPUCommandBuffer, buffer: wgpu.GPUBuffer
    ) -> None:
        self._buffer = buffer
        device.queue.submit([commands])
        self._promise = buffer.map_async(wgpu.MapMode.READ)
        self._watcher: threading.Thread | None = None

    def _wait_for_promise(self) -> bool:
        """Return whether the buffer was mapped."""
        try:
            self._promise.sync_wait()
        except RuntimeError:
            return False
        return True

    def is_done(self) -> bool:
        # Without an event loop, a promise can only be waited for, so a thread does the waiting.
        if self._watcher is None:
            watcher = threading.Thread(target=self._wait_for_promise, daemon=True)
            try:
                watcher.start()
            except RuntimeError:  # Python 3.12 starts no thread once the main one has ended.
                return True  # The caller goes on to wait(), which then blocks.
            self._watcher = watcher
        return not self._watcher.is_alive()

    def wait(self) -> memoryview | None:
        if self._watcher is not None:
            self._watcher.join()
        if not self._wait_for_promise():
            return None
        return memoryview(self._buffer.read_mapped(copy=False))

    def unmap(self) -> None:
        self._buffer.unmap()


start_mapping = PromisedMapping


def probe_device(device: wgpu.GPUDevice) -> None:
    device.create_bind_group_layout(entries=[])


def probe_texture(texture: wgpu.GPUTexture) -> None:
    texture.create_view()


def probe_buffers(
    device: wgpu.GPUDevice, layout: wgpu.GPUBindGroupLayout, buffers: Sequence[wgpu.GPUBuffer]
) -> None:
    entries: list[Any] = [
        {"binding": index, "resource": {"buffer": buffer, "offset": 0, "size": 4}}
        for index, buffer in enumerate(buffers)
    ]
    device.create_bind_group(layout=layout, entries=entries)


def device_of(thing: Any) -> wgpu.GPUDevice | None:
    """wgpu does not say. It reports a mix of devices itself, though later and less clearly."""
    return None


def detach_view(view: wgpu.GPUTextureView) -> bool:
    return False


def timestamp_period(device: wgpu.GPUDevice) -> float | None:
    """wgpu does not say how long a tick is, and that differs among GPUs."""
    return None
