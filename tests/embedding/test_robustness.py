"""Long runs and honest mistakes: a right result or a quick exception, after which the renderer works."""

import cProfile
import gc
import itertools
import multiprocessing
import pstats
import resource
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import wgpu

import splatview as sv
from splatview.gpu import memory
from splatview.render import instance_table
from splatview.render.storage import pages
from splatview.sort import PrefixSum, RadixSorter, sort_arrays

from support.calls import native_calls
from support.devices import buffer_of, new_device, run_python, submit, words_in
from support.embedding.hosting import (
    CAMERA,
    SCENE,
    SIDE_CAMERA,
    STORAGE,
    assert_close,
    cloud,
    draw,
    expected,
    placement,
    texture,
)

KEYS = np.array([3, 1, 2, 0], np.uint32)
TINY_CAMERA = CAMERA.resized(12, 8)


@pytest.fixture
def device(one_renderer):
    return one_renderer.device


def assert_works(renderer):
    assert_close(renderer.capture(CAMERA), expected().colour)


def test_updates_with_no_frame_between_take_flat_memory(one_renderer):
    def resident():
        return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()

    splats, instance, before = cloud(2**16), one_renderer.add(SCENE), resident()
    for _ in range(128):  # Each update uploads 3 MiB.
        instance.update(splats)
    assert resident() - before < 256 * 2**20


@pytest.mark.parametrize("kind", ["update", "add and remove", "sorter.bind", "scan.bind"])
def test_each_kind_of_write_lets_go_of_its_staged_copies(one_renderer, device, kind, monkeypatch):
    """A copy lives until the next submit. Small ones take thousands of calls to show as memory."""
    monkeypatch.setattr(memory, "MAX_STAGED_BYTES", 4 * memory.MIN_WRITE_BYTES)
    instance, splats, sorter, scan = one_renderer.add(SCENE), cloud(9), RadixSorter(device), PrefixSum(device)
    first, second = buffer_of(device, KEYS), buffer_of(device, KEYS)
    write = {
        "update": lambda: instance.update(SCENE),
        "add and remove": lambda: one_renderer.remove(one_renderer.add(splats)),
        "sorter.bind": lambda: sorter.bind(first),
        "scan.bind": lambda: scan.bind([first], [second]),
    }[kind]
    with native_calls() as calls:
        for _ in range(20):
            write()
    assert 20 <= calls["wgpuQueueWriteBuffer"] <= 5 * calls["wgpuQueueSubmit"] + 4
    assert_works(one_renderer)


def test_an_add_or_a_remove_among_20000_instances_is_no_more_work_than_among_300(one_renderer, monkeypatch):
    splats, held = SCENE[:1], []
    # So that a search through a list counts as calls.
    monkeypatch.setattr(sv.Instance, "__eq__", lambda self, other: self is other)

    def work_among(count):
        held.extend(one_renderer.add(splats) for _ in range(count - len(held)))
        tracemalloc.start()
        with cProfile.Profile() as profile:
            for _ in range(100):
                held.append(one_renderer.add(splats))
                one_renderer.remove(held[-2])
                del held[-2]
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return np.array([pstats.Stats(profile).total_calls, peak_bytes])

    few, many = work_among(300), work_among(20_000)
    assert (many < 1.5 * few).all()
    one_renderer.add(SCENE)
    for instance in held:
        one_renderer.remove(instance)
    assert_works(one_renderer)


def uses_of(renderer):
    """Each call that reaches the device, by name, with all that it needs made beforehand."""
    device, (instance,) = renderer.device, renderer.instances
    encoder, target = device.create_command_encoder(), texture(device)
    sorter, scan = RadixSorter(device), PrefixSum(device)
    first, second = buffer_of(device, KEYS), buffer_of(device, KEYS)
    sorted_buffers, scanned = sorter.bind(first), scan.bind([first], [second])
    endless, ending = (
        renderer.capture_many(each) for each in (itertools.repeat(TINY_CAMERA), iter([TINY_CAMERA] * 3))
    )
    next(endless)
    next(ending)
    return {
        "Renderer": lambda: sv.Renderer(SCENE, device=device),
        "capture": lambda: renderer.capture(TINY_CAMERA),
        "capture_many": lambda: list(endless),
        "capture_many, with all its cameras taken": lambda: list(ending),
        "capture_batch": lambda: renderer.capture_batch(TINY_CAMERA, [TINY_CAMERA.view]),
        "encode": lambda: renderer.encode(encoder, CAMERA, target),
        "pick": lambda: renderer.pick(TINY_CAMERA, 0, 0),
        "stats": renderer.stats,
        "add": lambda: renderer.add(SCENE[:5]),
        "update": lambda: instance.update(SCENE),
        "RadixSorter": lambda: RadixSorter(device),
        "create_buffers": lambda: sorter.create_buffers(4),
        "sorter.bind": lambda: sorter.bind(first),
        "sort": lambda: sorter.sort(encoder, sorted_buffers),
        "sort_arrays": lambda: sort_arrays(KEYS, device=device),
        "PrefixSum": lambda: PrefixSum(device),
        "scan.bind": lambda: scan.bind([first], [second]),
        "scan.encode": lambda: scan.encode(encoder, scanned),
    }


def assert_all_refused(uses, words):
    for name, use in uses.items():
        with pytest.raises(sv.DeviceError, match=words):
            use()
            pytest.fail(f"{name} was allowed")


def test_a_forked_child_is_told_to_use_spawn(one_renderer):
    one_renderer.add(SCENE)
    uses = uses_of(one_renderer) | {"its own Renderer": sv.Renderer, "open_device": sv.gpu.open_device}
    child = multiprocessing.get_context("fork").Process(target=assert_all_refused, args=(uses, '"spawn"'))
    child.start()
    child.join(120)
    child.kill()
    assert child.exitcode == 0
    assert_works(one_renderer)


def test_a_destroyed_device_is_refused():
    with sv.Renderer(SCENE, device=new_device()) as renderer:
        uses = uses_of(renderer)
        renderer.device.destroy()
        assert_all_refused(uses, "destroyed")


@pytest.mark.parametrize("usage", ["RENDER_ATTACHMENT|COPY_SRC", STORAGE])
@pytest.mark.parametrize("as_view", [False, True], ids=["texture", "view"])
@pytest.mark.parametrize("name", ["target", "depth"])
def test_a_texture_that_was_drawn_with_and_then_destroyed_is_refused(renderer, name, as_view, usage):
    def textures():
        depth = texture(renderer.device, "depth32float", usage="RENDER_ATTACHMENT|TEXTURE_BINDING")
        return {"target": texture(renderer.device, usage=usage), "depth": depth}

    renderer.add(SCENE)
    made = textures()
    given = {key: each.create_view() if as_view else each for key, each in made.items()}
    for _ in range(2):  # the second frame is kept for a third
        draw(renderer, **given, background=(0, 0, 0))
    made[name].destroy()
    with pytest.raises(ValueError, match=f"{name} was destroyed"):
        draw(renderer, **given, background=(0, 0, 0))
    assert_close(draw(renderer, textures()["target"], background=(0, 0, 0))[..., :3], expected().colour)


def test_a_bound_buffer_is_refused_while_it_is_mapped(device):
    device = device.adapter.request_device_sync(required_features=["mappable-primary-buffers"])
    sorter, scan, sums = RadixSorter(device), PrefixSum(device), buffer_of(device, KEYS)
    keys = device.create_buffer(size=KEYS.nbytes, usage="STORAGE|MAP_READ|COPY_DST")
    device.queue.write_buffer(keys, 0, KEYS)
    buffers, bound = sorter.bind(keys), scan.bind([keys], [sums])
    steps = (lambda encoder: sorter.sort(encoder, buffers)), (lambda encoder: scan.encode(encoder, bound))
    keys.map_sync("READ")
    for step in steps:
        with pytest.raises(ValueError, match="is mapped"):
            submit(device, step)
    keys.unmap()
    for step in steps:
        submit(device, step)
    assert words_in(device, sums).tolist() == [0, 0, 1, 3]


@pytest.mark.parametrize(("real", "said"), [("rgba8unorm-srgb", None), ("rgba8unorm", "rgba8unorm-srgb")])
def test_a_view_with_the_wrong_format_is_an_exception(renderer, real, said):
    renderer.add(SCENE)
    view = texture(renderer.device, view_formats=["rgba8unorm-srgb"]).create_view(format=real)
    with pytest.raises(wgpu.GPUValidationError, match="Srgb"):
        draw(renderer, view, format=said, background=(0, 0, 0))
    assert_close(draw(renderer, view, format=real, background=(0, 0, 0))[..., :3], expected().colour)


@pytest.mark.parametrize(("mistake", "words"), [("finish", "have ended"), ("begin_compute_pass", "locked")])
def test_an_encoder_that_is_finished_or_in_a_pass_is_an_exception(renderer, mistake, words):
    renderer.add(SCENE)
    device, sorter = renderer.device, RadixSorter(renderer.device)
    for record in [
        lambda encoder: renderer.encode(encoder, CAMERA, texture(device)),
        lambda encoder: sorter.sort(encoder, sorter.create_buffers(4)),
    ]:
        encoder = device.create_command_encoder()
        _kept = getattr(encoder, mistake)()
        with pytest.raises(wgpu.GPUValidationError, match=words):
            record(encoder)
    assert_works(renderer)


def test_real_interrupts_at_random_moments_leave_the_renderer_working():
    assert run_python("from support.embedding import interrupts; interrupts.main()") == "survived\n"


def interrupt_at(step, module, action):
    """Run action, with a Ctrl-C at this step among the module's lines. False if it ended before that."""
    steps, previous = itertools.count(), sys.gettrace()

    def trace(frame, event, _):
        if event == "line" and next(steps) == step:
            raise KeyboardInterrupt
        return trace if frame.f_code.co_filename == module.__file__ else None

    sys.settrace(trace)
    try:
        action()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(previous)
    return False


@pytest.mark.parametrize("module", [instance_table, pages], ids=["closing gaps", "merging pages"])
def test_an_interrupt_while_a_capture_tidies_the_scene_loses_nothing(module):
    """These moments are too brief for a real signal to find."""
    parts, pictures = [(SCENE[step::5], placement((step / 9, 0, 0))) for step in range(5)], set()
    for step in itertools.count(0, 2):
        renderer = sv.Renderer()
        instances = [renderer.add(*part) for part in parts]
        renderer.remove(instances[0])
        interrupted = interrupt_at(step, module, lambda r=renderer: r.capture(TINY_CAMERA))
        np.testing.assert_equal([each.transform for each in renderer.instances], [m for _, m in parts[1:]])
        pictures.add(renderer.capture(TINY_CAMERA).rgba.tobytes())
        if not interrupted:
            break
    assert step > 20 and len(pictures) == 1


@pytest.mark.parametrize("kind", [list, iter])
def test_a_dropped_iterator_may_be_collected_in_the_middle_of_another(renderer, kind):
    def cameras():
        for _ in range(3):
            dropped.pop()
            gc.collect(1)
            yield CAMERA

    renderer.add(SCENE)
    dropped = [renderer.capture_many(kind([SIDE_CAMERA, SIDE_CAMERA.resized(8, 8)] * 4)) for _ in range(4)]
    for stream in dropped:
        next(stream)
    for frame in renderer.capture_many(cameras()):
        assert_close(frame, expected().colour)
    del stream, dropped[:]
    assert_works(renderer)


@pytest.mark.parametrize("name", ["transfrom", "opacity", "body_name"])
def test_an_unknown_attribute_of_a_renderer_or_an_instance_is_refused(one_renderer, name):
    for thing in one_renderer, one_renderer.add(SCENE):
        with pytest.raises(AttributeError, match=name):
            setattr(thing, name, 0)


def test_plain_values_take_no_attribute_at_all(one_renderer):
    one_renderer.add(SCENE)
    results = one_renderer.capture(CAMERA), one_renderer.pick(CAMERA, 28, 20), one_renderer.stats()
    for value in SCENE, CAMERA, one_renderer.adapter, *results:
        with pytest.raises(AttributeError, match="cannot assign to field 'dpeth'"):
            value.dpeth = 1


def test_a_render_thread_may_outlive_the_main_thread():
    code = """
import threading, splatview as sv
from support.embedding.hosting import CAMERA, cloud
def draw():
    threading.main_thread().join()
    print(sv.Renderer(cloud(20)).capture(CAMERA.resized(1024, 1024), depth=True).alpha.max())
threading.Thread(target=draw).start()
"""
    assert int(run_python(code)) > 0
