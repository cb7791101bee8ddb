"""A sort inside your own compute pipeline, with a count that only the GPU knows.

Your shader finds the points near a probe and appends each one's distance and index to the sorter's
buffers. The sort follows in the same encoder, so nothing is read back until the end.

    python examples/sort_in_a_pipeline.py
"""

import math

import numpy as np
import wgpu

from splatview.gpu import open_device
from splatview.sort import RadixSorter

POINTS = 200_000
THREADS = 64
RADIUS = 0.25

FIND_NEAR = """
override radius: f32;
override threads: u32;

@group(0) @binding(0) var<storage> points: array<vec4f>;
@group(0) @binding(1) var<storage, read_write> distances: array<f32>;
@group(0) @binding(2) var<storage, read_write> indices: array<u32>;
@group(0) @binding(3) var<storage, read_write> count: atomic<u32>;

@compute @workgroup_size(threads)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= arrayLength(&points) {
        return;
    }
    let distance = length(points[id.x].xyz);
    if distance < radius {
        let place = atomicAdd(&count, 1u);
        distances[place] = distance;
        indices[place] = id.x;
    }
}
"""


def nearest_first(device: wgpu.GPUDevice, points: np.ndarray) -> np.ndarray:
    """The indices of the points, (N, 4) float32, within RADIUS of the origin, the nearest first."""
    # Once: the sorter, its buffers, and your pipeline bound to them.
    sorter = RadixSorter(device, key_type=np.float32)
    buffers = sorter.create_buffers(len(points))
    stage = {
        "module": device.create_shader_module(code=FIND_NEAR),
        "constants": {"radius": RADIUS, "threads": THREADS},
    }
    pipeline = device.create_compute_pipeline(layout="auto", compute=stage)
    positions = device.create_buffer_with_data(data=points, usage=wgpu.BufferUsage.STORAGE)
    resources = positions, buffers.keys, buffers.values, buffers.count
    bind_group = device.create_bind_group(
        layout=pipeline.get_bind_group_layout(0),
        entries=[{"binding": number, "resource": buffer} for number, buffer in enumerate(resources)],
    )

    # Each frame: your pass, then the sort.
    encoder = device.create_command_encoder()
    encoder.clear_buffer(buffers.count)
    find = encoder.begin_compute_pass()
    find.set_pipeline(pipeline)
    find.set_bind_group(0, bind_group)
    find.dispatch_workgroups(math.ceil(len(points) / THREADS))
    find.end()
    sorter.sort(encoder, buffers)
    device.queue.submit([encoder.finish()])

    count = device.queue.read_buffer(buffers.count).cast("I")[0]
    return np.frombuffer(device.queue.read_buffer(buffers.values), np.uint32)[:count]


if __name__ == "__main__":
    cloud = np.random.default_rng(0).uniform(-1, 1, (POINTS, 4)).astype(np.float32)
    found = nearest_first(open_device(), cloud)  # any wgpu device will do
    print(f"{len(found):,} of {POINTS:,} points lie within {RADIUS}; the nearest are {found[:5].tolist()}")
