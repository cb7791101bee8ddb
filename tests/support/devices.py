"""Devices with fewer features, lower limits or another name than the adapter's, and new processes."""

import os
import subprocess
import sys
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import wgpu

from splatview.gpu import open_device, trust, wgsl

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
# Adapters that a device can be disguised as.
DISCRETE = {"device": "Some GPU", "adapter_type": "DiscreteGPU"}
NVIDIA = DISCRETE | {"vendor_id": 0x10DE}
APPLE = {"device": "Apple M1", "adapter_type": "IntegratedGPU", "backend_type": "Metal"}


def new_device(features=True, **limits):
    """A device on the default adapter that has compiled nothing yet."""
    usual = open_device()
    limits = {name.replace("_", "-"): value for name, value in limits.items()}
    wanted = sorted(usual.features) if features else []
    device = usual.adapter.request_device_sync(required_features=wanted, required_limits=limits)
    assert limits.items() <= device.limits.items()
    assert features or not device.features & {"subgroup", "float32-blendable", "timestamp-query"}
    return device


@cache
def _kept_device(adapter, features, **limits):
    return new_device(features, **limits)


def limited_device(features=True, **limits):
    """Like new_device, but tests share it, and the shaders that it has compiled."""
    return _kept_device(open_device().adapter, features, **limits)


def plain_device():
    """No optional features, and WebGPU's default limits."""
    return limited_device(False, **WEBGPU_LIMITS)


def disguised(device, /, **info):
    """Make the device report another adapter, so that it gets that one's shaders and choices."""
    device._adapter = SimpleNamespace(info=device.adapter.info | info)
    return device


def edit_shader(monkeypatch, name, old, new):
    """Replace some text in a shader file, for the devices that are made from now on."""
    text = wgsl.text
    assert old in text(name)
    monkeypatch.setattr(wgsl, "text", lambda n: text(n).replace(old, new) if n == name else text(n))


def assert_no_fallback(device):
    """Assert that every path passed its check. A right result says nothing of a path that was not taken."""
    assert verdicts(device) and not faulty_paths(device), verdicts(device)


def verdicts(device):
    """The verdicts on the device's paths, without its other findings, such as the faster method."""
    found = trust.findings(device)
    return {question: found[question] for question in found if question.endswith((", fast", ", plain"))}


def faulty_paths(device):
    return {question for question, verdict in verdicts(device).items() if verdict != trust.RIGHT}


def buffer_of(device, array):
    return device.create_buffer_with_data(data=np.ascontiguousarray(array), usage=STORAGE)


def words_in(device, buffer):
    return np.frombuffer(device.queue.read_buffer(buffer), np.uint32)


def submit(device, record):
    """Submit what record(encoder) records."""
    encoder = device.create_command_encoder()
    record(encoder)
    device.queue.submit([encoder.finish()])


def run_python(code, **variables):
    """What the code prints in a new process with these environment variables. None unsets one."""
    environment = {
        **os.environ,
        "SPLATVIEW_ADAPTER": "",
        "PYTHONPATH": str(Path(__file__).parents[1]),
        **variables,
    }
    environment = {name: value for name, value in environment.items() if value is not None}
    done = subprocess.run(
        [sys.executable, "-c", code], env=environment, capture_output=True, text=True, timeout=900
    )
    assert done.returncode == 0, done.stderr[-4000:]
    return done.stdout
