"""The shape of the sort's workgroups, and the choice of algorithm, for a device."""

import wgpu

from ..gpu.adapters import is_cpu
from ..gpu.shaders import ceil_div, has_subgroups

OVERRIDES: dict = {}


def sort_constants(device: wgpu.GPUDevice, key_bits: int, capacity: int) -> dict[str, bool | int]:
    """The constants of the sort's shaders that set its speed and leave its result alone."""
    memory = device.limits["max-compute-workgroup-storage-size"]
    passes = ceil_div(key_bits, 8 if memory >= 32768 else 6)
    constants = {
        "PASSES": passes,
        "DIGIT_BITS": ceil_div(key_bits, passes),
        "THREADS": 256,
        "KEYS_PER_THREAD": 12 if memory >= 32768 else 8,
        "BALLOTS": has_subgroups(device),
        "WARP_SYNC": False,
        "PLAIN": False,
        "ROUNDS": 1,
        "EARLY_VALUES": True,
        "LOOK_AHEAD": 4,
        "PATIENCE": 4 if is_cpu(device) else 512,
    }
    constants |= OVERRIDES
    constants["ROWS"] = constants["THREADS"] // 32
    constants["KEYS_PER_ROUND"] = constants["KEYS_PER_THREAD"] // constants["ROUNDS"]
    return constants


def fastest_algorithm(device: wgpu.GPUDevice, capacity: int) -> str:
    return "reduce_scan" if is_cpu(device) else "onesweep"
