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
from splatview.gpu.shaders import compiler
from splatview.render.first_use.scenes import HEIGHT, WIDTH, trial_camera
from splatview.render.host import TARGET_FORMATS
from splatview.render.outputs import SHOWN
from splatview.render.storage import gpu_packing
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


def draw_somehow(device, choose):
    renderer = sv.Renderer(
        device=device, method=choose(["quads", "tiles"]), depth_bits=choose(["auto", 16, 32])
    )
    kernels = choose([["ellipse"], [choose(KERNELS)], KERNELS])
    for kernel in kernels:
        count = choose([10, 20_000]) // len(kernels)
        settings = {
            "attributes": {"feature": np.zeros((count, 5))},
            "color_space": choose(["srgb", "linear"]),
            "motion": choose([None, sv.Motion(np.zeros(count), np.ones(count), np.zeros((count, 1, 3)))]),
        }
        instance = renderer.add(cloud(count, degree=choose(range(5)), kernel=kernel, **settings))
        instance.hidden = choose([None, np.zeros(count, bool)])
    renderer.order = choose(["auto", "distance"])
    lens = choose(list(LENSES.values()))
    is_distorted = bool(lens.distortion_counts) and choose([False, True])
    is_wide = lens.max_narrow_fov < math.inf and choose([False, True])
    camera = replace(trial_camera(lens.name, is_distorted, is_wide), far=100)
    picture = np.zeros((camera.height, camera.width, 3))
    renderer.pick(camera, 0, 0)
    if device.limits["max-storage-buffer-binding-size"] > 2**20:
        renderer.capture(camera, features="feature")
        renderer.contributions([camera], choose([None, [picture], [picture[..., 0]]]))
    renderer.capture_batch(
        camera,
        [camera.view] * choose([1, 2]),
        background=choose([None, picture]),
        occluder=choose([None, picture[..., 0]]),
        depth=choose([False, True, "median"]),
        ids=choose([False, True]),
        normals=choose([False, True]),
        dtype=choose([np.uint8, np.float32]),
    )
    straight = camera.lens.has_projection_matrix
    depth = choose([None, texture(device, "depth32float", "TEXTURE_BINDING")]) if straight else None
    hosts = [
        (texture(device, choose(TARGET_FORMATS), "COPY_SRC"), choose([None, (0, 0, 0)]), choose(list(SHOWN))),
        *[(texture(device, "rgba8unorm", "STORAGE_BINDING"), (0, 0, 0), "colour")] * 2,
    ]
    for target, background, show in hosts:
        encoder = device.create_command_encoder()
        renderer.encode(encoder, camera, target, background=background, depth=depth, show=show)


def draw_levels(device):
    renderer = sv.Renderer(sv.Levels.build(cloud(600), leaf_size=100), device=device, method="tiles")
    renderer.budget = 400
    renderer.capture(trial_camera("perspective", False, False))


def present_from_the_cpu(device, choose):
    renderer = sv.Renderer(cloud(10), device=device, method="cpu")
    target = texture(device, choose(TARGET_FORMATS), "COPY_SRC")
    camera, background = trial_camera("perspective", False, False), choose([None, (0, 0, 0)])
    renderer.encode(device.create_command_encoder(), camera, target, background=background)


def sort_somehow(device, choose):
    kind = choose(KEY_TYPES)
    bits = 32 if kind == "float32" else choose([7, 16, 24, 32])
    sorter = RadixSorter(device, bits, choose(ALGORITHMS), key_type=kind, descending=choose([False, True]))
    sorter.create_buffers(100, values=choose([False, True]))
    arrays = [buffer_of(device, np.zeros(10_000, np.uint32)) for _ in range(choose([2, 4]))]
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
    """Return the shaders of `rounds` frames and sorts. Settings are random, as all would be too many."""
    choose = Random(seed).choice
    with noting_shaders(device) as found:
        for _ in range(rounds):
            draw_somehow(device, choose)
            sort_somehow(device, choose)
        for _ in range(rounds):
            present_from_the_cpu(device, choose)
        draw_levels(device)
        _ = gpu_packing.packing_shader(compiler(device)).pipeline  # Only a large scene asks for it.
    return found
