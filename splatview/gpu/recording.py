"""Recording commands, reading results back, and asking whether wgpu objects are still alive.

Two modules can do this work, with the same results. `wgpu_private` saves most of a frame's time in
Python, but depends on wgpu's internals, so it serves only the versions that it was tested with.
`wgpu_public` serves all others.
"""

import os
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

import wgpu

from ..errors import DeviceError
from . import wgpu_public
from .attached import per_device
from .commands import Box, Command, Dispatch, Draw, Timestamps, Write

# Add a version only after the whole test suite has passed with it on this list.
TESTED_WGPU_VERSIONS = {"0.33.0"}
DEVICE_LOST = (
    "The device was lost or destroyed, and all that was on it is gone. A new Renderer opens a new device"
)


def _choose_interface() -> Any:
    if wgpu.__version__ not in TESTED_WGPU_VERSIONS or os.environ.get("SPLATVIEW_PUBLIC_WGPU") == "1":
        return wgpu_public
    from . import wgpu_private

    return wgpu_private


interface = _choose_interface()


def has_bounds_checks() -> bool:
    """Return whether shaders are compiled with wgpu's index clamps and loop guards."""
    return interface is wgpu_public or os.environ.get("SPLATVIEW_BOUNDS_CHECKS") == "1"


def create_shader_module(device: wgpu.GPUDevice, label: str, code: str) -> wgpu.GPUShaderModule:
    """Compile WGSL, without bounds checks where that is possible and they were not asked for."""
    chosen = wgpu_public if has_bounds_checks() else interface
    return chosen.create_shader_module(device, label, code)


def wait_for_shaders(commands: Iterable[Command]) -> None:
    """Wait until the commands' shaders have compiled. Raises ShaderError if one does not."""
    for command in commands:
        if not isinstance(command, Write):
            _ = command.shader.pipeline


def record(
    encoder: wgpu.GPUCommandEncoder, commands: Iterable[Command], timestamps: Timestamps | None = None
) -> None:
    """Record commands into an encoder. Consecutive dispatches share one compute pass.

    With timestamps, the commands must make a single pass: one draw, or any number of dispatches.
    """
    for kind, group in groupby(commands, type):
        if kind is Dispatch:
            interface.record_dispatches(encoder, group, timestamps)
        elif kind is Draw:
            for draw in group:
                interface.record_draw(encoder, draw, timestamps)
        else:
            for write in group:
                interface.record_write(encoder, write)


def copy_rows(
    encoder: wgpu.GPUCommandEncoder,
    texture: wgpu.GPUTexture,
    box: Box,
    buffer: wgpu.GPUBuffer,
    offset: int,
    stride: int,
) -> None:
    """Record a copy of a box of the texture to the buffer, from offset on, in rows stride bytes apart."""
    interface.copy_rows(encoder, texture, box, buffer, offset, stride)


class Download:
    """Submits an encoder that fills a buffer, and maps that for reading.

    A download may be dropped at any point, as by a Ctrl+C. Its buffer may be used again only after close().
    """

    __slots__ = ("_contents", "_device", "_mapping", "buffer")

    def __init__(
        self, device: wgpu.GPUDevice, encoder: wgpu.GPUCommandEncoder, buffer: wgpu.GPUBuffer
    ) -> None:
        self._device = device
        self.buffer = buffer
        self._contents: memoryview | None = None
        try:
            self._mapping = interface.start_mapping(device, encoder.finish(), buffer)
        except wgpu.GPUError:
            check_not_lost(device)
            raise

    @property
    def arrived(self) -> bool:
        """Whether wait() would return at once. It may stay False until the device's next submit."""
        return self._mapping.is_done()

    def wait(self) -> memoryview:
        """Wait for the GPU, and return the buffer's contents. They are valid until close()."""
        check_not_lost(self._device)  # Waiting on a lost device may hang, or end the process.
        if self._contents is None:
            self._contents = self._mapping.wait()
        if self._contents is None:
            raise DeviceError(DEVICE_LOST)
        return self._contents

    def close(self) -> None:
        """Wait for the GPU, and unmap the buffer."""
        self.wait()
        self._contents = None
        self._mapping.unmap()


# Submitting a destroyed object ends the process, and wgpu has no way to ask about one. So each function
# below tries the cheapest call that wgpu refuses for such an object.


def is_lost(device: wgpu.GPUDevice) -> bool:
    """Return whether the device was destroyed, or lost as in a reset of the driver."""
    try:
        interface.probe_device(device)
    except wgpu.GPUError as error:
        return "lost" in str(error)
    return False


def check_not_lost(device: wgpu.GPUDevice) -> None:
    """Raise DeviceError if the device was lost or destroyed."""
    if is_lost(device):
        raise DeviceError(DEVICE_LOST)


def is_destroyed(texture: wgpu.GPUTexture) -> bool:
    """Return whether a texture was destroyed."""
    try:
        interface.probe_texture(texture)
    except wgpu.GPUError as error:
        return "destroyed" in str(error)
    return False


def is_any_destroyed(device: wgpu.GPUDevice, buffers: Sequence[wgpu.GPUBuffer]) -> bool:
    """Return whether any of a few storage buffers was destroyed."""

    def create_layout() -> wgpu.GPUBindGroupLayout:
        storage: Any = {"visibility": wgpu.ShaderStage.COMPUTE, "buffer": {"type": "storage"}}
        return device.create_bind_group_layout(
            entries=[storage | {"binding": i} for i in range(len(buffers))]
        )

    try:
        interface.probe_buffers(
            device, per_device(device, ("probe layout", len(buffers)), create_layout), buffers
        )
    except wgpu.GPUError as error:
        return "destroyed" in str(error)
    return False


def belongs_elsewhere(device: wgpu.GPUDevice, thing: object) -> bool:
    """Return whether a wgpu object is known to have been made by another device."""
    owner = interface.device_of(thing)
    return owner is not None and owner is not device


def detach_view(view: wgpu.GPUTextureView) -> bool:
    """Drop the view's Python reference to its texture, and return whether that could be done.

    The view still works, though its `texture` is None. It can then be cached under a weak reference to the
    texture, which would otherwise never die.
    """
    return interface.detach_view(view)


def timestamp_period(device: wgpu.GPUDevice) -> float | None:
    """Return the nanoseconds in one tick of the device's timestamps, or None if that cannot be known."""
    return interface.timestamp_period(device)
