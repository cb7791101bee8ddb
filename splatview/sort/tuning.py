"""The shape of the sort's workgroups, and the choice of algorithm, for a device."""

import wgpu

from ..gpu.adapters import is_cpu
from ..gpu.shaders import ceil_div, has_subgroups

OVERRIDES: dict = {}
THREADS = 256
NVIDIA = 0x10DE


def sort_constants(device: wgpu.GPUDevice, key_bits: int, capacity: int) -> dict[str, bool | int]:
    """The constants of the sort's shaders that set its speed and leave its result alone."""
    roomy = device.limits["max-compute-workgroup-storage-size"] >= 24576
    passes = ceil_div(key_bits, 8 if roomy else 7)
    barriers = has_subgroups(device) and "subgroup-barrier" in device.features
    constants = {
        "PASSES": passes,
        "DIGIT_BITS": ceil_div(key_bits, passes),
        "THREADS": THREADS,
        "ROWS": THREADS // 32,
        "KEYS_PER_THREAD": 16 if roomy else 8,
        "ROUNDS": 1,
        "BALLOTS": has_subgroups(device) and not (barriers and device.adapter.info["vendor_id"] == NVIDIA),
        "SUBGROUP_BARRIERS": barriers,
        "LOOK_AHEAD": 4,
        "PATIENCE": 4 if is_cpu(device) else 512,
    }
    constants |= OVERRIDES
    constants["KEYS_PER_ROUND"] = constants["KEYS_PER_THREAD"] // constants["ROUNDS"]
    return constants


def fastest_algorithm(device: wgpu.GPUDevice, capacity: int) -> str:
    return "reduce_scan" if is_cpu(device) else "onesweep"
