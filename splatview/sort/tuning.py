"""The constants of the sort's shaders, and the choice of algorithm. docs/performance.md has the timings."""

from typing import Any

import wgpu

from ..gpu.adapters import is_cpu, is_discrete
from ..gpu.shaders import Compiler, ceil_div

NVIDIA_VENDOR_ID = 0x10DE
# The workgroup memory that these need.
MIN_BYTES_FOR_USUAL_BLOCKS = 24 * 1024  # With less, digits have at most 7 bits, and blocks are short.
MIN_BYTES_FOR_LONGEST_BLOCKS = 48 * 1024


def order_constants(
    compiler: Compiler,
    key_bits: int,
    algorithm: str = "auto",
    key_type: str = "uint32",
    descending: bool = False,
    keeps_keys: bool = True,
) -> dict[str, Any]:
    """Return the constants that say what is sorted, and by which algorithm."""
    if algorithm == "auto":
        algorithm = fastest_algorithm(compiler)
    return {
        "KEY_BITS": key_bits,
        "SIGNED_KEYS": key_type == "int32",
        "FLOAT_KEYS": key_type == "float32",
        "DESCENDING": descending,
        "KEEPS_KEYS": keeps_keys,
        "ONESWEEP": algorithm == "onesweep",
    }


def sort_constants(compiler: Compiler, key_bits: int, capacity: int) -> dict[str, Any]:
    """Return the constants that set the sort's speed and leave its result alone."""
    device = compiler.device
    workgroup_bytes = device.limits["max-compute-workgroup-storage-size"]
    has_room = workgroup_bytes >= MIN_BYTES_FOR_USUAL_BLOCKS
    max_digit_bits = 8 if has_room else 7
    passes = ceil_div(key_bits, max_digit_bits)
    digit_bits = ceil_div(key_bits, passes)

    has_subgroups = "subgroup" in compiler.features
    has_subgroup_barriers = has_subgroups and "subgroup-barrier" in compiler.features
    # On NVIDIA, workgroup atomics between subgroup barriers rank keys faster than a ballot for each bit.
    prefers_atomics = has_subgroup_barriers and device.adapter.info["vendor_id"] == NVIDIA_VENDOR_ID
    longest_blocks = prefers_atomics and _takes_longest_blocks(compiler, digit_bits, capacity)
    if longest_blocks:
        threads, keys_per_thread = 512, 22
    elif not has_room:
        threads, keys_per_thread = 256, 8
    else:
        threads, keys_per_thread = 256, _keys_per_thread(digit_bits, capacity, is_cpu(device))
    return {
        "PASSES": passes,
        "DIGIT_BITS": digit_bits,
        "THREADS": threads,
        "ROWS": threads // 32,  # rank.wgsl keeps counters for each row of 32 threads
        "KEYS_PER_THREAD": keys_per_thread,
        "BALLOTS": has_subgroups and not prefers_atomics,
        "SUBGROUP_BARRIERS": has_subgroup_barriers,
        # These two are look_back.wgsl's: the entries that it fetches at once, and its polls of a late block.
        "LOOK_AHEAD": _look_ahead(digit_bits, capacity, longest_blocks),
        "PATIENCE": 4 if is_cpu(device) else 512,
    }


def _keys_per_thread(digit_bits: int, capacity: int, on_cpu: bool) -> int:
    """Long blocks spread the cost of each digit's counters, while short ones keep a large GPU busy."""
    if on_cpu and digit_bits == 8 and capacity > 50_000:
        return 20
    if digit_bits <= 6:
        return 14
    if digit_bits == 7 or capacity <= 600_000:
        return 8
    return 16 if capacity <= 2_500_000 else 20


def _look_ahead(digit_bits: int, capacity: int, longest_blocks: bool) -> int:
    """Fetching more entries shortens the look-back, but wastes traffic in proportion to the radix."""
    if digit_bits <= 6:
        return 4
    return 3 if longest_blocks or capacity <= 4_000_000 else 2


def _takes_longest_blocks(compiler: Compiler, digit_bits: int, capacity: int) -> bool:
    """Once the data outgrows the caches, writes are faster the more keys of one digit a block holds."""
    has_memory = compiler.device.limits["max-compute-workgroup-storage-size"] >= MIN_BYTES_FOR_LONGEST_BLOCKS
    return max_threads(compiler.device) >= 512 and has_memory and digit_bits == 8 and capacity > 6_000_000


def max_threads(device: wgpu.GPUDevice) -> int:
    """Return the largest power of two that a workgroup may have as its number of threads."""
    limits = device.limits
    limit = min(limits["max-compute-invocations-per-workgroup"], limits["max-compute-workgroup-size-x"])
    return 1 << (limit.bit_length() - 1)


def fastest_algorithm(compiler: Compiler) -> str:
    """onesweep won at every size on a discrete GPU. Elsewhere, waiting for another workgroup may stall."""
    info = compiler.device.adapter.info
    # On DX12, naga makes atomicLoad and atomicStore plain accesses, so a look-back may never see an update.
    suits_onesweep = is_discrete(compiler.device) and info["backend_type"] != "D3D12"
    return "onesweep" if suits_onesweep and not compiler.plain else "reduce_scan"
