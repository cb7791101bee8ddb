"""Sorting NumPy arrays on the GPU in one call."""

from typing import Any

import numpy as np
import wgpu
from numpy.typing import ArrayLike

from ..gpu import memory, open_device
from .radix import KEY_TYPES, RadixSorter


def sort_arrays(
    keys: ArrayLike,
    values: ArrayLike | None = None,
    *,
    device: wgpu.GPUDevice | None = None,
    key_bits: int = 32,
    algorithm: str = "auto",
    descending: bool = False,
) -> Any:
    """A stably sorted copy of uint32, int32 or float32 keys; with values, the pair (keys, values).

    values may be of any type, with one row for each key.
    """
    keys = np.asarray(keys)
    if keys.ndim != 1 or keys.dtype.name not in KEY_TYPES:
        raise ValueError(f"keys must be one row of {' or '.join(KEY_TYPES)}; got {keys.dtype} {keys.shape}")
    keys = keys.astype(keys.dtype.name, copy=False)  # in the machine's byte order
    payload = None if values is None else np.asarray(values)
    if payload is not None and payload.shape[:1] != keys.shape:
        raise ValueError(f"values must have one row for each of the {len(keys)} keys; got {payload.shape}")
    device = device or open_device()
    sorter = RadixSorter(device, key_bits, algorithm, key_type=keys.dtype, descending=descending)
    order = None if payload is None else memory.upload(device, "order", np.arange(len(keys), dtype=np.uint32))
    buffers = sorter.bind(memory.upload(device, "keys", keys), order)
    encoder = device.create_command_encoder()
    sorter.sort(encoder, buffers, len(keys))
    device.queue.submit([encoder.finish()])
    result = memory.read(device, buffers.keys, keys.dtype, len(keys))
    if payload is None or order is None:
        return result
    return result, payload[memory.read(device, order, np.uint32, len(keys))]
