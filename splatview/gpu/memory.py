"""Making buffers and textures, and moving small amounts of data in and out."""

import weakref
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
READABLE = Usage.MAP_READ | Usage.COPY_DST
MOST_SPARE_BUFFERS = 32
MOST_SPARE_BYTES = 2**29
MOST_STAGED = 2**24  # bytes
LEAST_STAGED = 2**14  # what a small write is taken to cost

_staged: weakref.WeakKeyDictionary[wgpu.GPUDevice, int] = weakref.WeakKeyDictionary()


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
        write(device, buffer, 0, data)
    return buffer


def write(device: wgpu.GPUDevice, buffer: wgpu.GPUBuffer, offset: int, data: NDArray[Any]) -> None:
    """A write's staged copy lives until the next submit, so now and then this makes one."""
    with allocating(buffer.label, data.nbytes):
        device.queue.write_buffer(buffer, offset, np.ascontiguousarray(data))
    _staged[device] = _staged.get(device, 0) + max(data.nbytes, LEAST_STAGED)
    if _staged[device] > MOST_STAGED:
        del _staged[device]
        device.queue.submit([])


def texel_bytes(format: str) -> int:
    channels = len(format) - len(format.lstrip("rgba"))
    return channels * int("".join(filter(str.isdigit, format))) // 8


def create_texture(
    device: wgpu.GPUDevice, label: str, size: tuple[int, int], format: str, usage: int
) -> wgpu.GPUTexture:
    with allocating(label, size[0] * size[1] * texel_bytes(format)):
        return device.create_texture(label=label, size=(*size, 1), format=format, usage=usage)


def upload_texture(device: wgpu.GPUDevice, texels: NDArray[Any], format: str) -> wgpu.GPUTextureView:
    """texels is (height, width, channels). The caller submits soon, which frees the staged copy."""
    usage = wgpu.TextureUsage.TEXTURE_BINDING | wgpu.TextureUsage.COPY_DST
    texture = create_texture(device, "picture", (texels.shape[1], texels.shape[0]), format, usage)
    with allocating("picture", texels.nbytes):
        device.queue.write_texture(
            {"texture": texture}, texels, {"bytes_per_row": texels[0].nbytes}, texture.size
        )
    return texture.create_view()


def read(device: wgpu.GPUDevice, buffer: wgpu.GPUBuffer, dtype: Any, count: int) -> NDArray[Any]:
    """Wait for the first elements of a buffer."""
    if not count:
        return np.empty(0, dtype)
    return np.frombuffer(device.queue.read_buffer(buffer, 0, count * np.dtype(dtype).itemsize), dtype)


def flush(device: wgpu.GPUDevice) -> None:
    """Wait until all that was written or submitted is done."""
    marker = create_buffer(device, "marker", 4, READABLE)
    encoder = device.create_command_encoder()
    encoder.clear_buffer(marker)
    native.Download(device, encoder, [marker]).close()


class Staging:
    """Buffers to read back through. One whose download was abandoned never returns, as it may be mapped."""

    def __init__(self, device: wgpu.GPUDevice) -> None:
        self._device = device
        self.spare: list[wgpu.GPUBuffer] = []

    def lend(self, size: int) -> wgpu.GPUBuffer:
        for index, buffer in enumerate(self.spare):
            if buffer.size == size:
                return self.spare.pop(index)
        return create_buffer(self._device, "read-back", size, READABLE)

    def take_back(self, download: native.Download) -> None:
        download.close()
        self.spare = [*download.buffers, *self.spare][:MOST_SPARE_BUFFERS]
        while len(self.spare) > len(download.buffers) and sum(b.size for b in self.spare) > MOST_SPARE_BYTES:
            self.spare.pop()
