"""Packing a large scene on the GPU.

NumPy converts to half precision one number at a time, and its threads wait for the GIL. Sending the float32
arrays and packing them in a shader is quicker, although they are larger. The result is that of
`streams.pack`, except that a quaternion, a ratio of scales or an opacity may round to the next 16-bit number.
"""

from collections.abc import Sequence

import numpy as np
import wgpu
from numpy.typing import NDArray

from ...common.threads import ThreadPool
from ...gpu import memory, recording, trust, wgsl
from ...gpu.adapters import is_cpu
from ...gpu.shaders import Compiler, Shader, ceil_div
from ...splats import ARRAYS, Splats
from ..instance_table import CLUSTER_SIZE
from . import streams

SHADER = "streams/pack"
PACKED_STREAMS = ["shape", "harmonics"]
ROWS = wgsl.struct_dtype(SHADER, "Rows")
ROWS_PACKER = wgsl.Packer(ROWS)
ROWS_BYTES = 16 * ceil_div(ROWS.itemsize, 16)  # OpenGL pads a uniform block to whole vectors.
BOUNDS = wgsl.struct_dtype(SHADER, "Bounds")
MIN_SPLATS = 2**18  # A smaller scene is not worth compiling and checking the shader for.
MAX_SCRATCH_BYTES = 2**26  # The arrays pass through this much GPU memory, a part at a time.
BYTES_PER_WRITE = 2**22
MAX_WRITING_THREADS = 4  # These fill a PCIe 5 bus.
TRIAL_SPLATS = 300


def compiler_for(device: wgpu.GPUDevice, splats: Splats) -> Compiler | None:
    """Return the compiler of the shader, which is checked at first use, or None if NumPy is to pack these."""
    needed_streams = [stream.name for stream in streams.STREAMS if stream.vectors(splats)]
    # A software driver is slower than NumPy.
    if len(splats) < MIN_SPLATS or needed_streams != PACKED_STREAMS or is_cpu(device):
        return None
    try:
        return trust.working_compiler(device, "the packing of splats", _try_packing)
    except trust.DriverFault as fault:
        trust.warn_once(device, f"{fault.what}, so it packs them on the CPU")
        return None


def packing_shader(compiler: Compiler) -> Shader:
    return compiler.shader(SHADER, CLUSTER_SIZE=CLUSTER_SIZE)


def upload(
    compiler: Compiler, splats: Splats, rows: range, page: wgpu.GPUBuffer, stream_starts: Sequence[int]
) -> NDArray[np.float32]:
    """Pack some rows into a page, wait for the GPU, and return their clusters' bounds.

    stream_starts is as `PageRegion` gives it, and the bounds are as `streams.bounds_of` gives them.
    """
    device, shader = compiler.device, packing_shader(compiler)
    arrays = {name: getattr(splats, name)[rows.start : rows.stop] for name in ARRAYS}
    cluster_bytes = CLUSTER_SIZE * sum(array[:1].nbytes for array in arrays.values())
    max_clusters = max(1, min(MAX_SCRATCH_BYTES, memory.binding_limit(device)) // cluster_bytes)
    part_rows, clusters = max_clusters * CLUSTER_SIZE, ceil_div(len(rows), CLUSTER_SIZE)

    scratch = {name: memory.create_buffer(device, name, arrays[name][:part_rows].nbytes) for name in ARRAYS}
    bounds = memory.create_buffer(device, "bounds", BOUNDS.itemsize * clusters)
    parameters = memory.create_buffer(
        device, "rows", ROWS_BYTES, memory.Usage.UNIFORM | memory.Usage.COPY_DST
    )
    bind_group = shader.bind({**scratch, "rows": parameters, "page": page, "bounds": bounds})
    shape_vectors, sh_vectors = streams.vectors_of(splats)[:2]

    with ThreadPool(MAX_WRITING_THREADS) as pool:
        for first in range(0, len(rows), part_rows):
            count = min(part_rows, len(rows) - first)
            _write_all(pool, device, {scratch[name]: arrays[name][first : first + count] for name in ARRAYS})
            fields = ROWS_PACKER.pack(
                count=count,
                first_cluster=first // CLUSTER_SIZE,
                first_shape_vector=stream_starts[0] + first * shape_vectors,
                first_sh_vector=stream_starts[1] + first * sh_vectors,
                sh_coefficients=splats.sh[0].size,
                sh_vectors=sh_vectors,
                is_flat=splats.kernel == "disc",
            )
            memory.stage_write(device, parameters, 0, np.frombuffer(fields, np.uint8))
            encoder = device.create_command_encoder()
            recording.record(encoder, [shader.over(ceil_div(count, CLUSTER_SIZE), bind_group)])
            device.queue.submit([encoder.finish()])
            memory.flush(device)  # Otherwise wgpu's copies of the writes would pile up before a slow GPU.
    return memory.read(device, bounds, BOUNDS, clusters).view(np.float32).reshape(clusters, -1)


def _write_all(
    pool: ThreadPool, device: wgpu.GPUDevice, contents: dict[wgpu.GPUBuffer, NDArray[np.float32]]
) -> None:
    """Write each array to the start of its buffer, in pieces that the pool's threads share."""
    writes = []
    for buffer, array in contents.items():
        data = array.ravel().view(np.uint8)
        for offset in range(0, len(data), BYTES_PER_WRITE):
            piece = data[offset : offset + BYTES_PER_WRITE]
            writes.append(pool.submit(memory.stage_write, device, buffer, offset, piece))
    for write in writes:
        write.result()


def _try_packing(compiler: Compiler) -> str:
    """Pack a small scene, and compare it with NumPy's. Its harmonics span more than half precision does."""
    random, count = np.random.default_rng(0), TRIAL_SPLATS
    sh = random.normal(size=(count, 9, 3)) * 2.0 ** random.integers(-28, 20, (count, 9, 3))
    means, quats = random.normal(size=(count, 3)), random.normal(size=(count, 4))
    arrays = means, quats, random.lognormal(size=(count, 3)), random.random(count), sh
    splats = Splats(*(array.astype(np.float32) for array in arrays))
    packed = streams.pack(splats, slice(None))
    shapes, harmonics = (stream.view(np.int16) for stream in packed[:2])

    page = memory.create_buffer(compiler.device, "packing check", shapes.nbytes + harmonics.nbytes)
    bounds = upload(compiler, splats, range(count), page, [0, count * streams.SHAPE_VECTORS])
    found = memory.read(compiler.device, page, np.int16, shapes.size + harmonics.size)
    shape_errors = np.abs(found[: shapes.size].reshape(shapes.shape) - shapes)
    is_wrong = {
        "means": shape_errors[:, :8].any(),
        "shapes": (shape_errors[:, 8:].view(np.uint16) > 1).any(),
        "harmonics": (found[shapes.size :] != harmonics.ravel()).any(),
        "bounds": (bounds != streams.bounds_of(packed, np.arange(0, count, CLUSTER_SIZE))).any(),
    }
    faults = [name for name in is_wrong if is_wrong[name]]
    return f"its {' and '.join(faults)} differ from NumPy's" if faults else trust.RIGHT
