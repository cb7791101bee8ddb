"""The sort against a known result, at the first use of an adapter."""

from functools import partial

import numpy as np
import wgpu

from ..gpu import memory, native, trust
from ..gpu.shaders import Compiler
from .passes import SortMemory, SortPasses

COUNT = 24_001  # several blocks
BITS = 16


def trying_keys(count: int) -> np.ndarray:
    """Random keys, then long runs of equal digits, as depths give and as faulty ballots get wrong."""
    random = np.random.default_rng(count)
    keys = random.integers(0, 2**32, count, dtype=np.uint32)
    keys[count // 3 :] = np.repeat(keys[: count // 20], random.choice([1, 3, 32, 64, 200], count // 20))[
        : count - count // 3
    ]
    keys[2 * count // 3 :: 2] ^= keys[: (count - 2 * count // 3 + 1) // 2] & 0xFF00FF00
    return keys


def _check(compiler: Compiler, algorithm: str) -> str:
    device, keys, sort = compiler.device, trying_keys(COUNT), SortPasses(compiler, BITS, COUNT, algorithm)
    filled = partial(memory.upload, device, "sort check")
    sides = [(filled(words), filled(words)) for words in (keys, np.arange(COUNT, dtype=np.uint32))]
    scratch = (
        memory.create_buffer(device, "sort check", size) for size in (sort.table_bytes, sort.header_bytes)
    )
    held, count = SortMemory(sides[0], sides[1], *scratch), filled(np.array([COUNT], np.uint32))
    encoder = device.create_command_encoder()
    native.record(encoder, sort.whole(held, count))
    device.queue.submit([encoder.finish()])
    order = np.argsort(keys % 2**BITS, kind="stable")
    wrong = memory.read(device, held.values[0], np.uint32, COUNT) != order
    wrong |= memory.read(device, held.keys[0], np.uint32, COUNT) != keys[order]
    return f"{wrong.sum():,} of {COUNT:,} keys are out of place" if wrong.any() else trust.RIGHT


def sorting_compiler(device: wgpu.GPUDevice, algorithm: str = "auto") -> Compiler:
    """The fastest compiler whose sort is right."""
    what = "the sort" if algorithm == "auto" else f"the {algorithm} sort"
    return trust.working_compiler(device, what, partial(_check, algorithm=algorithm))
