"""The WGSL that the product makes for many kinds of adapter and frame. Nothing is compiled or run."""

import math
from contextlib import contextmanager
from dataclasses import replace
from random import Random

import numpy as np
import pytest

import splatview as sv
from splatview.camera.lenses import LENSES
from splatview.gpu import recording, trust
from splatview.render.first_use.scenes import HEIGHT, WIDTH, trial_camera
from splatview.render.host import TARGET_FORMATS
from splatview.render.outputs import SHOWN
from splatview.sort import PrefixSum, RadixSorter
from splatview.sort.radix import ALGORITHMS, KEY_TYPES
from splatview.splats import KERNELS

from support.devices import APPLE, DISCRETE, NVIDIA, WEBGPU_LIMITS, buffer_of, disguised, new_device
from support.render.scenes import cloud

DEVICES = {
    "apple": lambda: disguised(new_device(), **APPLE),
    "nvidia": lambda: disguised(new_device(), **NVIDIA),
    "amd": lambda: disguised(new_device(), **DISCRETE),
    "no features": lambda: disguised(new_device(False, **WEBGPU_LIMITS), **DISCRETE),
    "small cpu": lambda: new_device(max_storage_buffer_binding_size=2**20),
}


def texture(device, format, usage):
    size = WIDTH, HEIGHT, 1
    return device.create_texture(size=size, format=format, usage=f"RENDER_ATTACHMENT|{usage}")


def draw_somehow(device, pick):
    renderer = sv.Renderer(device=device, method=pick(["quads", "tiles"]), depth_bits=pick(["auto", 16, 32]))
    kernels = pick([["ellipse"], [pick(KERNELS)], KERNELS])
    for kernel in kernels:
        count = pick([10, 20_000]) // len(kernels)
        settings = {
            "attributes": {"feature": np.zeros((count, 5))},
            "color_space": pick(["srgb", "linear"]),
            "motion": pick([None, sv.Motion(np.zeros(count), np.ones(count), np.zeros((count, 1, 3)))]),
        }
        instance = renderer.add(cloud(count, degree=pick(range(5)), kernel=kernel, **settings))
        instance.hidden = pick([None, np.zeros(count, bool)])
    renderer.order = pick(["auto", "distance"])
    lens = pick(list(LENSES.values()))
    is_distorted = bool(lens.distortion_counts) and pick([False, True])
    is_wide = lens.max_narrow_fov < math.inf and pick([False, True])
    camera = replace(trial_camera(lens.name, is_distorted, is_wide), far=100)
    picture = np.zeros((camera.height, camera.width, 3))
    renderer.pick(camera, 0, 0)
    if device.limits["max-storage-buffer-binding-size"] > 2**20:
        renderer.capture(camera, features="feature")
        renderer.contributions([camera], pick([None, [picture], [picture[..., 0]]]))
    renderer.capture_batch(
        camera,
        [camera.view] * pick([1, 2]),
        background=pick([None, picture]),
        occluder=pick([None, picture[..., 0]]),
        depth=pick([False, True, "median"]),
        ids=pick([False, True]),
        normals=pick([False, True]),
        dtype=pick([np.uint8, np.float32]),
    )
    straight = camera.lens.has_projection_matrix
    depth = pick([None, texture(device, "depth32float", "TEXTURE_BINDING")]) if straight else None
    hosts = [
        (texture(device, pick(TARGET_FORMATS), "COPY_SRC"), pick([None, (0, 0, 0)]), pick(list(SHOWN))),
        *[(texture(device, "rgba8unorm", "STORAGE_BINDING"), (0, 0, 0), "colour")] * 2,
    ]
    for target, background, show in hosts:
        encoder = device.create_command_encoder()
        renderer.encode(encoder, camera, target, background=background, depth=depth, show=show)


def sort_somehow(device, pick):
    kind = pick(KEY_TYPES)
    bits = 32 if kind == "float32" else pick([7, 16, 24, 32])
    sorter = RadixSorter(device, bits, pick(ALGORITHMS), key_type=kind, descending=pick([False, True]))
    sorter.create_buffers(100, values=pick([False, True]))
    arrays = [buffer_of(device, np.zeros(10_000, np.uint32)) for _ in range(pick([2, 4]))]
    PrefixSum(device).bind(arrays[::2], arrays[1::2])


@contextmanager
def noting_shaders(device):
    """Gives {WGSL: its name}, which grows as the device's shaders are asked for."""
    found = {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(recording, "create_shader_module", lambda _, name, code: found.setdefault(code, name))
        for name in "record_dispatches", "record_draw":
            patch.setattr(recording.interface, name, lambda *_: None)
        patch.setattr(trust, "first_fault", lambda *_: None)  # Every check passes without being run.
        for name in "create_compute_pipeline", "create_render_pipeline":
            patch.setattr(device, name, lambda **_: None)
        yield found


def variants(device, rounds, seed=0):
    """The shaders of so many frames and sorts, with settings drawn by lot: there are too many to make all."""
    pick = Random(seed).choice
    with noting_shaders(device) as found:
        for _ in range(rounds):
            draw_somehow(device, pick)
            sort_somehow(device, pick)
    return found
