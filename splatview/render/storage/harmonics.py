"""Packing the spherical harmonics of a large scene on the GPU.

NumPy converts float32 to half precision one number at a time, and that would be most of an upload's time.
Sending the float32 coefficients and converting them in a shader is many times quicker, and gives the same
bytes as `streams.pack_harmonics`.
"""

from functools import partial

import numpy as np
import wgpu
from numpy.typing import NDArray

from ...common.threads import ThreadPool
from ...gpu import memory, recording, trust, wgsl
from ...gpu.adapters import is_cpu
from ...gpu.shaders import Compiler, ceil_div
from . import streams

SHADER = "streams/pack_harmonics"
THREADS_PER_WORKGROUP = wgsl.constant(SHADER, "THREADS")
ROWS = wgsl.struct_dtype(SHADER, "Rows")
MAX_SCRATCH_BYTES = 2**26
BYTES_PER_WRITE = 2**22
MAX_WRITING_THREADS = 4  # These fill a PCIe 5 bus.
TRIAL_SHAPE = (300, 9, 3)


def packing_compiler(device: wgpu.GPUDevice) -> Compiler | None:
    """Return a compiler with which the shader passes its check at first use, or None to pack with NumPy."""
    if is_cpu(device):  # A software driver is slower than NumPy.
        return None
    try:
        return trust.working_compiler(device, "the packing of harmonics", _try_packing)
    except trust.DriverFault as fault:
        trust.warn_once(device, f"{fault.what}, so it packs them on the CPU")
        return None


def upload(compiler: Compiler, sh: NDArray[np.float32], page: wgpu.GPUBuffer, first_vector: int) -> None:
    """Pack the coefficients (N, K, 3) into a page, from one of its vectors on.

    No other thread may write to the page meanwhile. wgpu zeroes what has not been written of a buffer when a
    shader first uses it, and could wipe out such a write.
    """
    device, row_bytes = compiler.device, sh[0].nbytes
    coefficients = sh[0].size
    vectors = ceil_div(coefficients, streams.HALVES_PER_VECTOR)
    scratch_rows = min(len(sh), min(MAX_SCRATCH_BYTES, memory.binding_limit(device)) // row_bytes)
    scratch = memory.create_buffer(device, "harmonics", scratch_rows * row_bytes)
    rows = memory.create_buffer(device, "rows", ROWS.itemsize, memory.Usage.UNIFORM | memory.Usage.COPY_DST)
    shader = compiler.shader(SHADER)
    bind_group = shader.bind({"rows": rows, "coefficients": scratch, "page": page})

    def write_piece(data: NDArray[np.uint8], offset: int) -> None:
        memory.stage_write(device, scratch, offset, data[offset : offset + BYTES_PER_WRITE])

    with ThreadPool(MAX_WRITING_THREADS) as pool:
        for first in range(0, len(sh), scratch_rows):
            if first:
                memory.flush(device)  # Otherwise wgpu's copies of the writes would pile up before a slow GPU.
            part = sh[first : first + scratch_rows]
            data = part.ravel().view(np.uint8)
            list(pool.map(partial(write_piece, data), range(0, len(data), BYTES_PER_WRITE)))
            fields = len(part), coefficients, vectors, first_vector + first * vectors
            memory.stage_write(device, rows, 0, np.array([fields], ROWS).view(np.uint8))
            encoder = device.create_command_encoder()
            workgroups = ceil_div(len(part) * vectors, THREADS_PER_WORKGROUP)
            recording.record(encoder, [shader.over(workgroups, bind_group)])
            device.queue.submit([encoder.finish()])


def _try_packing(compiler: Compiler) -> str:
    """Pack numbers from below the range of half precision to above it, and compare them with NumPy's."""
    random = np.random.default_rng(0)
    sh = (random.normal(size=TRIAL_SHAPE) * 2.0 ** random.integers(-28, 20, TRIAL_SHAPE)).astype(np.float32)
    expected = streams.pack_harmonics(sh).view(np.uint16).ravel()
    page = memory.create_buffer(compiler.device, "packing check", expected.nbytes)
    upload(compiler, sh, page, 0)
    wrong = memory.read(compiler.device, page, np.uint16, len(expected)) != expected
    return f"{wrong.sum():,} of {len(wrong):,} numbers differ" if wrong.any() else trust.RIGHT
