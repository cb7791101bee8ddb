"""Time both sort algorithms beside CUB, and check every result.

python benchmarks/sorting.py [--no-cub] [--sizes N ...] [--stress]
"""

import argparse
import ctypes
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import wgpu
from numpy.typing import NDArray

from splatview.gpu import describe, memory, open_device, recording
from splatview.gpu.timers import PassTimer, has_timestamps
from splatview.sort import RadixSorter

Words = NDArray[np.uint32]
REPEATS = 30
ALGORITHMS = "onesweep", "reduce_scan"


def build_cub() -> Callable[..., float]:
    """Compile cub_sort.cu, and return its function, which sorts in place and returns milliseconds."""
    with tempfile.TemporaryDirectory() as folder:
        library, source = f"{folder}/cub_sort.so", Path(__file__).with_name("cub_sort.cu")
        command = ["nvcc", "-O3", "-arch=native", "-shared", "-Xcompiler=-fPIC", "-o", library, str(source)]
        subprocess.run(command, check=True)
        function = ctypes.CDLL(library).cub_sort_pairs
    function.restype = ctypes.c_float
    return function


def check(name: str, keys: Words, bits: int, sorted_keys: Words, order: Words) -> None:
    """Exit unless each key kept its index and (key, index) strictly rises, as only in the stable order."""
    pairs = (sorted_keys & np.uint32(2**bits - 1)).astype(np.uint64) << np.uint64(32) | order
    if not (np.array_equal(keys[order], sorted_keys) and (pairs[1:] > pairs[:-1]).all()):
        raise SystemExit(f"{name} sorted {len(keys):,} keys of {bits} bits wrongly")


def time_cub(cub: Callable[..., float], keys: Words, bits: int) -> float:
    result, order = keys.copy(), np.arange(len(keys), dtype=np.uint32)
    time = cub(result.ctypes, order.ctypes, len(keys), bits, REPEATS)
    check("CUB", keys, bits, result, order)
    return time


class RepeatedSort:
    """A sorter that is given the same unsorted pairs again and again."""

    def __init__(self, device: wgpu.GPUDevice, algorithm: str, keys: Words, bits: int) -> None:
        self.device, self.keys, self.bits = device, keys, bits
        self.buffers = RadixSorter(device, bits, algorithm).create_buffers(len(keys))
        self.inputs = [
            memory.upload(device, "input", a) for a in (keys, np.arange(len(keys), dtype=np.uint32))
        ]

    def run(self, repeats: int) -> float:
        """Return the GPU milliseconds of one sort, without the copies that restore its input."""
        timer, encoder = PassTimer(self.device), self.device.create_command_encoder()
        for repeat in range(2 * repeats):
            for source, target in zip(self.inputs, (self.buffers.keys, self.buffers.values), strict=True):
                encoder.copy_buffer_to_buffer(source, 0, target, 0, source.size)
            timestamps = timer.stamps("timed" if repeat >= repeats else "warm-up")
            recording.record(encoder, self.buffers.dispatches, timestamps=timestamps)
        self.device.queue.submit([encoder.finish()])
        return timer.milliseconds()["timed"] / repeats

    def result(self) -> list[Words]:
        return [
            memory.read(self.device, b, np.uint32, len(self.keys))
            for b in (self.buffers.keys, self.buffers.values)
        ]

    def checked_time(self, repeats: int = REPEATS) -> float:
        time = self.run(repeats)
        check(self.buffers.algorithm, self.keys, self.bits, *self.result())
        return time


def stress(device: wgpu.GPUDevice, random: np.random.Generator) -> None:
    """Look for faults that show only in a very large sort, or only now and then."""
    for algorithm in ALGORITHMS:
        time = RepeatedSort(
            device, algorithm, random.integers(0, 2**32, 100_000_000, np.uint32), 32
        ).checked_time(2)
        trial = RepeatedSort(device, algorithm, random.integers(0, 2**32, 2_000_003, np.uint32), 32)
        trial.checked_time(1)
        expected = trial.result()[1]
        for _ in range(1000):
            trial.run(1)
            if not np.array_equal(
                memory.read(device, trial.buffers.values, np.uint32, len(expected)), expected
            ):
                raise SystemExit(f"{algorithm} gave another result on a repeat")
        print(f"{algorithm}: 100M pairs right, in {time:.2f} ms; 1,000 repeats on 2M pairs right")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--sizes", type=int, nargs="*", default=[100_000, *(n * 10**6 for n in (1, 4, 16, 64))]
    )
    parser.add_argument("--no-cub", action="store_true", help="for machines without CUDA")
    parser.add_argument(
        "--stress", action="store_true", help="also sort 100M pairs, and repeat a sort 1,000 times"
    )
    args = parser.parse_args()
    device = open_device()
    if not has_timestamps(device):
        raise SystemExit(f"{describe(device).name} has no timestamps that can be believed")
    plain = device.adapter.request_device_sync(required_features=["timestamp-query"])
    cub = None if args.no_cub else build_cub()
    random = np.random.default_rng(0)
    print(f"{describe(device).name}: GPU ms\n")
    print(
        "| Bits | Pairs | CUB | onesweep | reduce_scan | auto / CUB | auto, no subgroups | Scratch / data |"
    )
    print("|---" * 8 + "|")
    for bits in 16, 32:
        for size in args.sizes:
            keys = random.integers(0, 2**32, size, np.uint32)
            peer = time_cub(cub, keys, bits) if cub else np.nan
            times = {name: RepeatedSort(device, name, keys, bits).checked_time() for name in ALGORITHMS}
            auto = RadixSorter(device, bits).create_buffers(size)
            cells = [f"{time:.3f}" for time in (peer, *times.values())]
            cells += [
                f"{times[auto.algorithm] / peer:.2f}",
                f"{RepeatedSort(plain, 'auto', keys, bits).checked_time():.3f}",
            ]
            print(
                f"| {bits} | {size:,} | {' | '.join(cells)} | {auto.scratch_bytes / (8 * size):.3f} |",
                flush=True,
            )
    if args.stress:
        stress(device, random)


if __name__ == "__main__":
    main()
