"""PyTorch tensors as the arguments and results of captures. PyTorch is imported only when it is asked for.

wgpu cannot share GPU memory with CUDA, so a result crosses the bus twice. It does so without a copy on the
CPU: the mapped read-back buffer is pinned, and CUDA's copy engine reads straight from it.
"""

import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np
import wgpu
from numpy.typing import NDArray

from ..frame import Frame
from ..gpu.attached import attached

# A pinned buffer ends with this many unused bytes, so that no two pinned ranges share a page of memory.
PIN_PADDING = 2**16


def as_host_values(values: Any) -> Any:
    """Return a tensor as a NumPy array, whatever its device, and anything else as it is."""
    return values.numpy(force=True) if hasattr(values, "requires_grad") else values


def checked_device(name: Any) -> Any:
    """Return the `torch.device` that a name stands for, with its index."""
    try:
        import torch
    except ImportError as error:
        raise ImportError("torch_device needs PyTorch; install it with `pip install torch`") from error
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, TypeError, AssertionError) as error:
        raise ValueError(f"torch_device={name!r} cannot be used: {error}") from error


def empty_tensor(shape: tuple[int, ...], dtype: np.dtype[Any], device: Any) -> Any:
    import torch

    return torch.empty(shape, dtype=getattr(torch, dtype.name), device=device)


def fill_tensors(tensors: Frame, arrays: Frame) -> Frame:
    """Copy a frame of arrays into a frame of tensors that has the same shapes, and return that."""
    import torch

    for name, array in arrays.arrays().items():
        getattr(tensors, name).copy_(torch.from_numpy(array))
    return tensors


class _Pin:
    """Keeps a range of mapped memory registered with CUDA for as long as it lives."""

    def __init__(self, address: int, size: int) -> None:
        import torch

        self.address = address
        runtime = torch.cuda.cudart()
        # If this fails, CUDA copies through a buffer of its own, which is slower and just as right.
        if int(runtime.cudaHostRegister(address, size, 0)) == 0:
            weakref.finalize(self, runtime.cudaHostUnregister, address).atexit = False


def pin(buffer: wgpu.GPUBuffer, mapped: memoryview) -> None:
    """Pin a staging buffer's memory, unless that is done. wgpu maps it at the same address each time."""
    address = np.frombuffer(mapped, np.uint8).ctypes.data
    state = attached(buffer)
    if "pin" not in state or state["pin"].address != address:
        state.pop("pin", None)
        state["pin"] = _Pin(address, len(mapped) - PIN_PADDING)


class TensorCopies:
    """Copies from mapped memory into tensors, which a CUDA device makes in the background.

    It has the same two methods as `ArrayCopies`.
    """

    def __init__(self, copies: Sequence[tuple[Any, NDArray[Any]]], mapping: object) -> None:
        import torch

        self._mapping = mapping  # The memory must stay mapped until the copies are done.
        device = copies[0][0].device
        for target, source in copies:
            target.copy_(_as_tensor(source, device), non_blocking=device.type == "cuda")
        self._event = torch.cuda.current_stream(device).record_event() if device.type == "cuda" else None

    def done(self) -> bool:
        return self._event is None or self._event.query()

    def result(self) -> None:
        if self._event is not None:
            self._event.synchronize()

    def __del__(self) -> None:
        if hasattr(self, "_event"):
            self.result()


def _as_tensor(source: NDArray[Any], device: Any) -> Any:
    """Return mapped rows as a tensor. Padded rows go to the device whole, or PyTorch would pack them here."""
    import torch

    size = source.itemsize
    span = sum((length - 1) * stride for length, stride in zip(source.shape, source.strides, strict=True))
    flat = torch.from_numpy(np.lib.stride_tricks.as_strided(source, (span // size + 1,), (size,)))
    if not source.flags.c_contiguous:
        flat = flat.to(device, non_blocking=device.type == "cuda")
    return flat.as_strided(source.shape, [stride // size for stride in source.strides])
