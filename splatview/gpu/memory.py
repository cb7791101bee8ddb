"""Making buffers and textures, and moving small amounts of data in and out."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import wgpu
from numpy.typing import NDArray

from ..errors import DeviceError
from . import native

Usage = wgpu.BufferUsage
STORAGE = Usage.STORAGE | Usage.COPY_SRC | Usage.COPY_DST


def binding_limit(device: wgpu.GPUDevice) -> int:
    """The most bytes that one storage buffer may hold."""
    return min(
        device.limits["max-storage-buffer-binding-size"], device.limits["max-buffer-size"], 2**32 - 256
    )


def mebibytes(size: int) -> str:
    return f"{size / 2**20:,.1f} MiB"


@contextmanager
def allocating(label: str, size: int) -> Iterator[None]:
    """Turns wgpu's report of a failed allocation, which is a validation error, into a DeviceError."""
    try:
        yield
    except (wgpu.GPUValidationError, wgpu.GPUOutOfMemoryError) as error:
        cause = str(error).strip().splitlines()[-1].strip()
        raise DeviceError(f"The device has no room for {mebibytes(size)} of {label}: {cause}") from error


def create_buffer(device: wgpu.GPUDevice, label: str, size: int, usage: int = STORAGE) -> wgpu.GPUBuffer:
    """A buffer of zeros."""
    limit = binding_limit(device) if usage & Usage.STORAGE else device.limits["max-buffer-size"]
    if size > limit:
        raise DeviceError(
            f"{mebibytes(size)} of {label} exceed the device's limit of {mebibytes(limit)} a buffer"
        )
    with allocating(label, size):
        return device.create_buffer(label=label, size=max(size, 4), usage=usage)


def upload(device: wgpu.GPUDevice, label: str, data: NDArray[Any], usage: int = STORAGE) -> wgpu.GPUBuffer:
    buffer = create_buffer(device, label, data.nbytes, usage | Usage.COPY_DST)
    if data.nbytes:
        with allocating(label, data.nbytes):
            device.queue.write_buffer(buffer, 0, np.ascontiguousarray(data))
    return buffer


def create_texture(
    device: wgpu.GPUDevice, label: str, size: tuple[int, int], format: str, usage: int
) -> wgpu.GPUTexture:
    channels = len(format) - len(format.lstrip("rgba"))
    bits = int("".join(filter(str.isdigit, format)))
    with allocating(label, size[0] * size[1] * channels * bits // 8):
        return device.create_texture(label=label, size=(*size, 1), format=format, usage=usage)


def read(device: wgpu.GPUDevice, buffer: wgpu.GPUBuffer, dtype: Any, count: int) -> NDArray[Any]:
    """Wait for the first elements of a buffer."""
    if not count:
        return np.empty(0, dtype)
    return np.frombuffer(device.queue.read_buffer(buffer, 0, count * np.dtype(dtype).itemsize), dtype)


def flush(device: wgpu.GPUDevice) -> None:
    """Wait until all that was written or submitted is done."""
    marker = create_buffer(device, "marker", 4, Usage.MAP_READ | Usage.COPY_DST)
    encoder = device.create_command_encoder()
    encoder.clear_buffer(marker)
    native.Download(device, encoder, [marker]).close()
