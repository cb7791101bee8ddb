"""Devices with fewer features or lower limits than the adapter's, and other drivers in a new process."""

import os
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import wgpu

from splatview.gpu import describe, open_device

# What WebGPU grants a program that asks for nothing.
WEBGPU_LIMITS = {
    "max_texture_dimension_2d": 8192,
    "max_bind_groups": 4,
    "max_storage_buffers_per_shader_stage": 8,
    "max_storage_textures_per_shader_stage": 4,
    "max_uniform_buffers_per_shader_stage": 12,
    "max_uniform_buffer_binding_size": 2**16,
    "max_storage_buffer_binding_size": 2**27,
    "max_buffer_size": 2**28,
    "min_uniform_buffer_offset_alignment": 256,
    "min_storage_buffer_offset_alignment": 256,
    "max_color_attachment_bytes_per_sample": 32,
    "max_compute_workgroup_storage_size": 2**14,
    "max_compute_invocations_per_workgroup": 256,
    "max_compute_workgroup_size_x": 256,
    "max_compute_workgroups_per_dimension": 65535,
}
NO_VULKAN = {"VK_DRIVER_FILES": os.devnull, "VK_ICD_FILENAMES": os.devnull}
STORAGE = wgpu.BufferUsage.STORAGE | wgpu.BufferUsage.COPY_SRC | wgpu.BufferUsage.COPY_DST

WIDTH_PROBE = """
@group(0) @binding(0) var<storage, read_write> found: u32;
@compute @workgroup_size(256) fn main(@builtin(subgroup_size) width: u32) { found = width; }
"""


def new_device(features=True, **limits):
    """A device on the default adapter that has compiled nothing yet."""
    usual = open_device()
    limits = {name.replace("_", "-"): value for name, value in limits.items()}
    wanted = sorted(usual.features) if features else []
    device = usual.adapter.request_device_sync(required_features=wanted, required_limits=limits)
    assert limits.items() <= device.limits.items()
    assert features or not device.features & {"subgroup", "float32-blendable", "timestamp-query"}
    return device


limited_device = cache(new_device)


def plain_device():
    """No optional features, and WebGPU's default limits."""
    return limited_device(False, **WEBGPU_LIMITS)


def buffer_of(device, array):
    return device.create_buffer_with_data(data=np.ascontiguousarray(array), usage=STORAGE)


def words_in(device, buffer):
    return np.frombuffer(device.queue.read_buffer(buffer), np.uint32)


def submit(device, record):
    """Submit what record(encoder) records."""
    encoder = device.create_command_encoder()
    record(encoder)
    device.queue.submit([encoder.finish()])


def subgroup_width(device):
    found = buffer_of(device, np.zeros(1, np.uint32))
    module = device.create_shader_module(code=WIDTH_PROBE)
    pipeline = device.create_compute_pipeline(layout="auto", compute={"module": module})
    entries = [{"binding": 0, "resource": found}]

    def record(encoder):
        compute = encoder.begin_compute_pass()
        compute.set_pipeline(pipeline)
        compute.set_bind_group(
            0, device.create_bind_group(layout=pipeline.get_bind_group_layout(0), entries=entries)
        )
        compute.dispatch_workgroups(1)
        compute.end()

    submit(device, record)
    return words_in(device, found)[0]


def run_python(code, **variables):
    """What the code prints in a new process with these environment variables."""
    environment = {
        **os.environ,
        "SPLATVIEW_ADAPTER": "",
        "PYTHONPATH": str(Path(__file__).parent),
        **variables,
    }
    done = subprocess.run(
        [sys.executable, "-c", code], env=environment, capture_output=True, text=True, timeout=900
    )
    assert done.returncode == 0, done.stderr[-4000:]
    return done.stdout


def confirm_driver(driver):
    device = open_device()
    if driver == "gl":
        assert describe(device).backend == "OpenGL"
        assert "subgroup" not in device.features
    else:
        assert subgroup_width(device) == driver


def call_on(driver, function, *arguments):
    """Call a helper module's function on "gl", with no Vulkan driver, or on lavapipe at a subgroup width.

    Drivers read their settings once, so it takes a new process.
    """
    variables = NO_VULKAN
    if driver != "gl":
        # No cache, so that code compiled for another width cannot be reused.
        variables = {"LP_NATIVE_VECTOR_WIDTH": str(32 * driver), "MESA_SHADER_CACHE_DISABLE": "true"}
    code = (
        f"import devices, {function.__module__} as module; devices.confirm_driver({driver!r}); "
        f"module.{function.__name__}(*{arguments!r})"
    )
    run_python(code, SPLATVIEW_ADAPTER="cpu", **variables)
