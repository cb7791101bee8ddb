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
    """Sort an array stably on the GPU, and wait for the result. To sort every frame, use a `RadixSorter`.

    Args:
        keys: (N,) uint32, int32 or float32. It is left as it is.
        values: (N, ...) of any type, whose rows move with the keys.
        device: The wgpu device to sort on. The default is `open_device()`.
        key_bits: How many of a key's low bits decide the order, from 1 to 32.
        algorithm: "onesweep", "reduce_scan", or "auto" for the one that suits the adapter.
        descending: Whether the greatest key comes first. Equal keys keep their order either way.

    Returns:
        The sorted keys, or with `values`, the tuple of the sorted keys and their values.

    Raises:
        ValueError: The keys are of another type or shape, the values do not match them, or an option is
            outside its range.
        DeviceError: There is no usable adapter, or the keys do not fit the device.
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
    order = None  # The GPU sorts row numbers with the keys, and NumPy then moves the rows.
    if payload is not None:
        order = memory.upload(device, "order", np.arange(len(keys), dtype=np.uint32))
    buffers = sorter.bind(memory.upload(device, "keys", keys), order)
    encoder = device.create_command_encoder()
    sorter.sort(encoder, buffers, len(keys))
    device.queue.submit([encoder.finish()])
    result = memory.read(device, buffers.keys, keys.dtype, len(keys))
    if payload is None or order is None:
        return result
    return result, payload[memory.read(device, order, np.uint32, len(keys))]
