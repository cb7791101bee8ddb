"""The shape of the sort's workgroups, and the choice of algorithm. docs/performance.md has the timings."""

from ..gpu.adapters import is_cpu
from ..gpu.shaders import Compiler, ceil_div

NVIDIA = 0x10DE
ROOMY, VAST = 24576, 49152  # bytes of workgroup memory for 8-bit digits, and for the longest blocks


def _keys_per_thread(digit_bits: int, capacity: int, cpu: bool) -> int:
    """Long blocks spread the cost of each digit's counters; short ones keep a large GPU busy."""
    if cpu and digit_bits == 8 and capacity > 50_000:
        return 20
    if digit_bits <= 6:
        return 10
    if digit_bits == 7 or capacity <= 600_000:
        return 8
    return 16 if capacity <= 2_500_000 else 20


def _takes_longest_blocks(compiler: Compiler, digit_bits: int, capacity: int) -> bool:
    """Beyond the caches, the length of a digit's run in a block decides how fast it is written."""
    limits = compiler.device.limits
    widest = min(limits["max-compute-invocations-per-workgroup"], limits["max-compute-workgroup-size-x"])
    fits = widest >= 512 and limits["max-compute-workgroup-storage-size"] >= VAST
    return fits and digit_bits == 8 and capacity > 6_000_000


def sort_constants(compiler: Compiler, key_bits: int, capacity: int) -> dict[str, bool | int]:
    """The constants of the sort's shaders that set its speed and leave its result alone."""
    device, subgroups = compiler.device, "subgroup" in compiler.features
    passes = ceil_div(key_bits, 8 if device.limits["max-compute-workgroup-storage-size"] >= ROOMY else 7)
    digit_bits = ceil_div(key_bits, passes)
    barriers = subgroups and "subgroup-barrier" in compiler.features
    # NVIDIA's workgroup atomics, between subgroup barriers, beat a ballot for each bit.
    quick_atomics = barriers and device.adapter.info["vendor_id"] == NVIDIA
    longest = quick_atomics and _takes_longest_blocks(compiler, digit_bits, capacity)
    threads, each = (512, 22) if longest else (256, _keys_per_thread(digit_bits, capacity, is_cpu(device)))
    return {
        "PASSES": passes,
        "DIGIT_BITS": digit_bits,
        "THREADS": threads,
        "ROWS": threads // 32,
        "KEYS_PER_THREAD": each,
        "BALLOTS": subgroups and not quick_atomics,
        "SUBGROUP_BARRIERS": barriers,
        "LOOK_AHEAD": 3 if longest or capacity <= 4_000_000 else 2,
        "PATIENCE": 4 if is_cpu(device) else 512,
    }


def fastest_algorithm(compiler: Compiler) -> str:
    """onesweep won at every size on a discrete GPU. Elsewhere, waiting on a workgroup may mean a stall."""
    info = compiler.device.adapter.info
    # On DX12 naga makes atomicLoad and atomicStore plain accesses, so a look-back may never see an update.
    suited = info["adapter_type"] == "DiscreteGPU" and info["backend_type"] != "D3D12"
    return "onesweep" if suited and not compiler.plain else "reduce_scan"
