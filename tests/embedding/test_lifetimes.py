"""GPU objects last as long as they are needed, and no longer."""

import gc

import numpy as np
import pytest
import wgpu

import splatview as sv
from splatview.gpu import memory

from support import oracle
from support.embedding.hosting import (
    CAMERA,
    SCENE,
    STORAGE,
    assert_close,
    cloud,
    expected,
    pixels,
    placement,
    texture,
)
from support.render.checks import shaders_only


def live_objects(device):
    """How many objects of each kind wgpu-native holds."""
    gc.collect()
    memory.flush(device)
    counts = wgpu.diagnostics.wgpu_native_counts.get_dict()
    return {kind: row["count"] for kind, row in counts.items() if kind != "total"}


@pytest.mark.long
def test_a_thousand_rounds_of_add_update_resize_and_remove_leak_nothing(renderer):
    device, scenes = renderer.device, [cloud(count) for count in (3, 20, 300)]
    for _ in range(4):
        renderer.add(cloud(2))

    def play(rounds):
        for index in range(rounds):
            camera = CAMERA.resized(8 + index % 10, 8 + index % 5)
            size = camera.width, camera.height
            target = texture(device, size=size, usage=STORAGE)
            depth = texture(device, "depth32float", size, "TEXTURE_BINDING")
            instance = renderer.add(scenes[index % 2])
            instance.update(scenes[2])
            encoder = device.create_command_encoder()
            renderer.encode(encoder, camera, target, depth=depth)
            renderer.encode(encoder, camera, target, background=(0, 0, 0))
            if index % 250 == 9:  # recording is what allocates, and a CPU takes long to draw
                device.queue.submit([encoder.finish()])
                assert renderer.capture(camera).alpha.any()
            renderer.remove(instance)

    play(10)
    before = live_objects(device)
    play(1000)
    after = live_objects(device)
    assert before["Buffer"] > 10
    assert {kind: count for kind, count in after.items() if count > before[kind]} == {}


def test_the_commands_that_are_kept_are_bounded(one_renderer):
    one_renderer.add(SCENE)
    device, counts = one_renderer.device, []
    for height in range(1, 5):
        for width in range(1, 33):
            target = texture(device, size=(width, height))
            one_renderer.encode(device.create_command_encoder(), CAMERA.resized(width, height), target)
        counts.append(live_objects(device))
    assert counts[-1] == counts[0]


def use_and_close(method):
    renderer = sv.Renderer(SCENE, method=method)
    target = texture(renderer.device)
    renderer.encode(renderer.device.create_command_encoder(), CAMERA, target)
    kept = [renderer, target, renderer.capture(CAMERA, depth=True), renderer.pick(CAMERA, 28, 20)]
    renderer.stats()
    renderer.close()
    del kept[1]
    return kept


def test_closing_frees_everything_while_its_results_live_on(renderer):
    use_and_close(renderer.method)  # shaders stay with the device
    before = live_objects(renderer.device)
    kept = use_and_close(renderer.method)
    assert live_objects(renderer.device) == before
    assert kept[1].alpha.any()


@shaders_only
def test_a_hosts_textures_are_not_kept_beyond_the_next_frame(renderer):
    def draw():
        target = texture(renderer.device, usage=STORAGE)
        depth = texture(renderer.device, "depth32float", usage="TEXTURE_BINDING")
        for hiding in depth, depth, None:
            encoder = renderer.device.create_command_encoder()
            renderer.encode(encoder, CAMERA, target, depth=hiding, background=(0, 0, 0))
        return target, depth

    textures = draw()
    renderer.capture(CAMERA)
    before = live_objects(renderer.device)
    del textures
    after = live_objects(renderer.device)
    assert [before[kind] - after[kind] for kind in ("Texture", "TextureView")] == [2, 2]
    assert after["BindGroup"] < before["BindGroup"]  # A bind group would hold the textures' memory.


CHANGES = {
    "move": lambda renderer, instance: setattr(instance, "transform", placement((1, 0, 0))),
    "hide": lambda renderer, instance: setattr(instance, "visible", False),
    "update": lambda renderer, instance: instance.update(cloud(seed=9)),
    "grow": lambda renderer, instance: instance.update(cloud(600, seed=9)),
    "merge pages": lambda renderer, instance: [renderer.add(cloud(9, seed=seed)) for seed in range(5)],
    "remove": lambda renderer, instance: renderer.remove(instance),
    "other depth_bits": lambda renderer, instance: setattr(renderer, "depth_bits", 32),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_recorded_frame_outlives_changes_and_the_renderer(renderer, change):
    device, instance = renderer.device, renderer.add(SCENE)
    encoder, first, second = device.create_command_encoder(), texture(device), texture(device)
    renderer.encode(encoder, CAMERA, first)
    CHANGES[change](renderer, instance)
    renderer.encode(encoder, CAMERA, second)
    shown = [(each.splats, each.transform) for each in renderer.instances if each.visible]
    renderer.close()
    gc.collect()
    device.queue.submit([encoder.finish()])
    assert_close(pixels(device, first)[..., :3], expected().colour)
    assert_close(pixels(device, second)[..., :3], oracle.render(shown or SCENE[:0], CAMERA).colour)


def test_every_use_of_a_closed_renderer_raises():
    with sv.Renderer(SCENE) as renderer:
        (instance,), device = renderer.instances, renderer.device
    renderer.close()
    for use in [
        lambda: renderer.instances,
        lambda: renderer.transforms,
        lambda: renderer.add(SCENE),
        lambda: renderer.remove(instance),
        lambda: renderer.capture(CAMERA),
        lambda: renderer.capture_many([CAMERA]),
        lambda: renderer.encode(device.create_command_encoder(), CAMERA, texture(device)),
        lambda: renderer.pick(CAMERA, 0, 0),
        lambda: renderer.stats(),
        lambda: instance.update(SCENE),
    ]:
        with pytest.raises(sv.SplatviewError, match="closed"):
            use()


def test_every_use_of_a_removed_instance_raises(one_renderer):
    instance, other = one_renderer.add(SCENE), one_renderer.add(SCENE)
    one_renderer.remove(instance)
    for name, value in {"transform": np.eye(4), "visible": False, "crop": None}.items():
        with pytest.raises(sv.SplatviewError, match="removed"):
            getattr(instance, name)
        with pytest.raises(sv.SplatviewError, match="removed"):
            setattr(instance, name, value)
    for use in lambda: instance.update(SCENE), lambda: one_renderer.remove(instance):
        with pytest.raises(sv.SplatviewError, match="removed"):
            use()
    assert other.visible


def test_only_a_renderers_own_instances_can_be_removed(one_renderer):
    with sv.Renderer(SCENE) as other, pytest.raises(ValueError, match="another renderer"):
        one_renderer.remove(other.instances[0])
    with pytest.raises(TypeError, match="expected an Instance"):
        one_renderer.remove(SCENE)
