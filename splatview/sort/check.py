"""The sort's checks at first use: a small sort on the device must match NumPy's. See gpu/trust.py."""

from functools import partial
from typing import Any

import numpy as np
import wgpu
from numpy.typing import NDArray

from ..gpu import memory, recording, trust
from ..gpu.shaders import Compiler
from . import tuning
from .dispatches import SortDispatches, SortMemory, block_size

TRIAL_KEYS = 24_001
MIN_TRIAL_BLOCKS = 5
TRIAL_KEY_BITS = 16


def trying_keys(count: int) -> NDArray[np.uint32]:
    """Return keys that are hard on a driver, in three equal parts.

    The first part is random. The second has long stretches of equal keys, which depths give and faulty
    ballots get wrong. The third has such stretches in only some of the digits.
    """
    random = np.random.default_rng(count)
    keys = random.integers(0, 2**32, count, dtype=np.uint32)
    stretch_lengths = random.choice([1, 3, 32, 64, 200], count // 20)
    stretches = np.repeat(keys[: count // 20], stretch_lengths)
    keys[count // 3 :] = stretches[: count - count // 3]
    every_other = keys[2 * count // 3 :: 2]
    every_other ^= keys[: len(every_other)] & 0xFF00FF00
    return keys


def _try_sort(compiler: Compiler, constants: dict[str, Any]) -> str:
    """Sort unsigned keys with these shader constants, and return the verdict."""
    device = compiler.device
    count = max(TRIAL_KEYS, MIN_TRIAL_BLOCKS * block_size(constants) + 1)
    keys, indices = trying_keys(count), np.arange(count, dtype=np.uint32)
    unsigned = {"SIGNED_KEYS": False, "FLOAT_KEYS": False, "DESCENDING": False}
    sort = SortDispatches(compiler, count, constants | unsigned)

    upload = partial(memory.upload, device, "sort check")
    zeros = partial(memory.create_buffer, device, "sort check")
    buffers = SortMemory(
        keys=(upload(keys), zeros(keys.nbytes)),
        values=(upload(indices), zeros(keys.nbytes)),
        table=zeros(sort.table_bytes),
        headers=zeros(sort.header_bytes),
    )
    encoder = device.create_command_encoder()
    recording.record(encoder, sort.whole(buffers, upload(np.array([count], np.uint32))))
    device.queue.submit([encoder.finish()])

    order = np.argsort(keys & np.uint32(2 ** constants["KEY_BITS"] - 1), kind="stable")
    wrong = memory.read(device, buffers.values[0], np.uint32, count) != order
    if constants["KEEPS_KEYS"]:
        wrong |= memory.read(device, buffers.keys[0], np.uint32, count) != keys[order]
    return f"{wrong.sum():,} of {count:,} keys are out of place" if wrong.any() else trust.RIGHT


def sorting_compiler(device: wgpu.GPUDevice, algorithm: str = "auto") -> Compiler:
    """Return the fastest compiler with which the sort is right, in short blocks."""

    def check(compiler: Compiler) -> str:
        constants = tuning.order_constants(compiler, TRIAL_KEY_BITS, algorithm)
        return _try_sort(compiler, constants | tuning.sort_constants(compiler, TRIAL_KEY_BITS, TRIAL_KEYS))

    path = "the sort" if algorithm == "auto" else f"the {algorithm} sort"
    return trust.working_compiler(device, path, check)


def long_blocks_are_right(compiler: Compiler, constants: dict[str, Any]) -> bool:
    """Return whether the sort is right with the constants that a large capacity takes. If not, warn."""
    algorithm = "onesweep" if constants["ONESWEEP"] else "reduce_scan"
    path = f"the {algorithm} sort in blocks of {block_size(constants):,} keys"
    fault = trust.first_fault(compiler, {path: partial(_try_sort, constants=constants)})
    if fault:
        trust.warn_once(compiler.device, f"{fault}, so it sorts in shorter blocks")
    return fault is None
