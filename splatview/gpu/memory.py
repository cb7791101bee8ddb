"""Creating buffers and textures, and moving data into and out of them."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import wgpu
from numpy.typing import NDArray

from ..errors import DeviceError, NoRoomError
from .attached import attached
from .recording import DEVICE_LOST, Download, check_not_lost

Usage = wgpu.BufferUsage
STORAGE = Usage.STORAGE | Usage.COPY_SRC | Usage.COPY_DST
READABLE = Usage.MAP_READ | Usage.COPY_DST
MAX_SPARE_BUFFERS = 32
MAX_SPARE_BYTES = 2**29
MAX_STAGED_BYTES = 2**24  # of writes that wait for a submit
MIN_WRITE_BYTES = 2**14  # A smaller write is counted as this much, for the driver's overhead.

_counting_staged_bytes = threading.Lock()


def binding_limit(device: wgpu.GPUDevice) -> int:
    """Return the most bytes that one storage buffer may hold."""
    limits = device.limits
    return min(limits["max-storage-buffer-binding-size"], limits["max-buffer-size"], 2**32 - 256)


def mebibytes(size: int) -> str:
    """Format a number of bytes for a message."""
    return f"{size / 2**20:,.1f} MiB"


@contextmanager
def allocating(label: str, size: int) -> Iterator[None]:
    """Turn a failed allocation, which wgpu reports as a validation error, into a DeviceError."""
    try:
        yield
    except (wgpu.GPUValidationError, wgpu.GPUOutOfMemoryError) as error:
        cause = str(error).strip().splitlines()[-1].strip()
        if "device is lost" in cause:
            raise DeviceError(DEVICE_LOST) from error
        raise NoRoomError(f"The device has no room for {mebibytes(size)} of {label}: {cause}") from error


def create_buffer(device: wgpu.GPUDevice, label: str, size: int, usage: int = STORAGE) -> wgpu.GPUBuffer:
    """Create a buffer of zeros. The label says what it holds, in error messages too."""
    limit = binding_limit(device) if usage & Usage.STORAGE else device.limits["max-buffer-size"]
    if size > limit:
        raise DeviceError(
            f"{mebibytes(size)} of {label} exceed the device's limit of {mebibytes(limit)} a buffer"
        )
    with allocating(label, size):
        return device.create_buffer(label=label, size=max(size, 4), usage=usage)


def upload(device: wgpu.GPUDevice, label: str, data: NDArray[Any], usage: int = STORAGE) -> wgpu.GPUBuffer:
    """Create a buffer that holds the array."""
    buffer = create_buffer(device, label, data.nbytes, usage | Usage.COPY_DST)
    if data.nbytes:
        write(device, buffer, 0, data)
    return buffer


def stage_write(device: wgpu.GPUDevice, buffer: wgpu.GPUBuffer, offset: int, data: NDArray[Any]) -> None:
    """Write as `write` does, but never submit. wgpu keeps a copy of the data until someone does.

    This suits a background thread, where a submit could make a host's window fail to resize.
    """
    with allocating(buffer.label, data.nbytes):
        device.queue.write_buffer(buffer, offset, np.ascontiguousarray(data))


def write(device: wgpu.GPUDevice, buffer: wgpu.GPUBuffer, offset: int, data: NDArray[Any]) -> None:
    """Write an array into a buffer at a byte offset. It arrives before everything in the next submit.

    Several threads may write at once.
    """
    stage_write(device, buffer, offset, data)
    # An empty submit now and then frees wgpu's copies.
    with _counting_staged_bytes:
        state = attached(device)
        staged = state.get("staged bytes", 0) + max(data.nbytes, MIN_WRITE_BYTES)
        state["staged bytes"] = 0 if staged > MAX_STAGED_BYTES else staged
    if staged > MAX_STAGED_BYTES:
        device.queue.submit([])


def texel_bytes(format: str) -> int:
    """Return the size of a texel in a format such as "rgba16float"."""
    channels = len(format) - len(format.lstrip("rgba"))
    channel_bits = int("".join(filter(str.isdigit, format)))
    return channels * channel_bits // 8


def create_texture(
    device: wgpu.GPUDevice, label: str, size: tuple[int, int], format: str, usage: int
) -> wgpu.GPUTexture:
    """Create a texture of zeros. size is (width, height)."""
    with allocating(label, size[0] * size[1] * texel_bytes(format)):
        return device.create_texture(label=label, size=(*size, 1), format=format, usage=usage)


def upload_texture(device: wgpu.GPUDevice, texels: NDArray[Any], format: str) -> wgpu.GPUTextureView:
    """Create a texture from an array of shape (height, width) or (height, width, channels).

    The caller must submit soon, since wgpu keeps a copy of the array until then.
    """
    texels = np.ascontiguousarray(texels)
    usage = wgpu.TextureUsage.TEXTURE_BINDING | wgpu.TextureUsage.COPY_DST
    texture = create_texture(device, "picture", (texels.shape[1], texels.shape[0]), format, usage)
    with allocating("picture", texels.nbytes):
        device.queue.write_texture(
            {"texture": texture}, texels, {"bytes_per_row": texels[0].nbytes}, texture.size
        )
    return texture.create_view()


def read(device: wgpu.GPUDevice, buffer: wgpu.GPUBuffer, dtype: Any, count: int) -> NDArray[Any]:
    """Wait for the GPU, and return a copy of a buffer's first count elements."""
    if not count:
        return np.empty(0, dtype)
    check_not_lost(device)
    size = count * np.dtype(dtype).itemsize
    with allocating("read-back", size):
        return np.frombuffer(device.queue.read_buffer(buffer, 0, size), dtype)


def flush(device: wgpu.GPUDevice) -> None:
    """Wait until everything that was written or submitted is done."""
    marker = create_buffer(device, "marker", 4, READABLE)
    encoder = device.create_command_encoder()
    encoder.clear_buffer(marker)
    Download(device, encoder, marker).close()


class Staging:
    """A pool of buffers for downloads to read through.

    A buffer whose download was abandoned never comes back to the pool, since it may still be mapped.
    """

    __slots__ = ("_device", "spare")

    def __init__(self, device: wgpu.GPUDevice) -> None:
        self._device = device
        self.spare: list[wgpu.GPUBuffer] = []  # the most recently used first

    def lend(self, size: int) -> wgpu.GPUBuffer:
        """Return a spare buffer of exactly this size, or a new one."""
        for index, buffer in enumerate(self.spare):
            if buffer.size == size:
                return self.spare.pop(index)
        return create_buffer(self._device, "read-back", size, READABLE)

    def take_back(self, *downloads: Download) -> None:
        """Close downloads and keep their buffers. Older spares are dropped if the pool grows too large."""
        for download in downloads:
            download.close()
        returned = [download.buffer for download in downloads]
        self.spare = [*returned, *self.spare][:MAX_SPARE_BUFFERS]
        while len(self.spare) > len(returned) and sum(b.size for b in self.spare) > MAX_SPARE_BYTES:
            self.spare.pop()
