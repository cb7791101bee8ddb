"""Recording and reading back, through wgpu's private parts and through its public interface alone."""

import ast
import importlib
import time
import weakref

import numpy as np
import pytest

import splatview as sv
from splatview.gpu import memory, open_device, recording, wgpu_public
from splatview.gpu.commands import Write
from splatview.sort import PrefixSum, RadixSorter, sort_arrays

from support.devices import buffer_of, new_device, run_python, submit, words_in
from support.render.scenes import CAMERA, cloud
from support.shared import ROOT
from support.sort.checks import random_words


@pytest.fixture(params=["private", "public"])
def interface(request, monkeypatch):
    """Run the test once through each of the two modules."""
    if request.param == "public":
        monkeypatch.setattr(recording, "interface", wgpu_public)
    elif recording.interface is wgpu_public:
        pytest.skip("this version of wgpu is not one whose internals splatview knows")


def drawn_and_sorted(method):
    """The bytes of captures, of a frame in a host's texture, and of a sort, on a new device."""
    device = new_device()
    with sv.Renderer(cloud(300), device=device, method=method) as renderer:
        frames = renderer.capture_many([CAMERA] * 5, depth=True)
        results = [array.tobytes() for frame in frames for array in (frame.rgba, frame.depth)]
        size = CAMERA.width, CAMERA.height, 1
        target = device.create_texture(size=size, format="rgba8unorm", usage="RENDER_ATTACHMENT|COPY_SRC")
        for _ in range(3):
            submit(device, lambda encoder: renderer.encode(encoder, CAMERA, target, background=(0, 0, 1)))
        results.append(
            bytes(device.queue.read_texture({"texture": target}, {"bytes_per_row": 4 * size[0]}, size))
        )
    results.append(sort_arrays(random_words(5000), key_bits=16, device=device).tobytes())
    assert all(len(set(result)) > 20 for result in results), "something is blank"
    return results


@pytest.mark.parametrize("method", ["quads", pytest.param("tiles", marks=pytest.mark.long)])
def test_the_public_interface_gives_the_same_bytes(monkeypatch, method):
    # With the same shader code, since a GPU's compiler may round differently around bounds checks.
    monkeypatch.setenv("SPLATVIEW_BOUNDS_CHECKS", "1")
    usual = drawn_and_sorted(method)
    monkeypatch.setattr(recording, "interface", wgpu_public)
    assert drawn_and_sorted(method) == usual


def test_an_untested_wgpu_is_used_through_its_public_interface_and_no_class_is_patched():
    code = """
import sys, numpy, wgpu
import wgpu.backends.wgpu_native as backend
classes = backend.GPUBuffer, backend.GPUTexture, backend.GPUDevice
before = [dict(vars(kind)) for kind in classes]
wgpu.__version__ = "99.0.0"
from splatview.sort import sort_arrays
print(sort_arrays(numpy.uint32([3, 1, 2]), key_bits=16), "splatview.gpu.wgpu_private" in sys.modules)
import splatview.gpu.wgpu_private
print([dict(vars(kind)) for kind in classes] == before)
"""
    if recording.interface is wgpu_public:
        pytest.skip("every other test shows this already")
    assert run_python(code).splitlines() == ["[1 2 3] False", "True"]


def test_only_one_module_touches_wgpu_s_private_parts():
    def is_private(node):
        if isinstance(node, ast.ImportFrom):
            return (node.module or "").startswith("wgpu.") and "._" in f"{node.module}.{node.names[0].name}"
        if isinstance(node, ast.Attribute) and node.attr in ("_internal", "_device", "_adapter", "_poller"):
            return not (isinstance(node.value, ast.Name) and node.value.id == "self")
        return isinstance(node, ast.Constant) and node.value in ("_internal", "_adapter")

    files = (ROOT / "splatview").rglob("*.py")
    found = {path.name for path in files if any(map(is_private, ast.walk(ast.parse(path.read_bytes()))))}
    assert found == {"wgpu_private.py"}


def test_writes_in_one_encoder_land_in_their_order(interface):
    device = open_device()
    slot, seen = memory.create_buffer(device, "slot", 4), memory.create_buffer(device, "seen", 12)

    def record(encoder):
        for index in range(3):
            recording.record(encoder, [Write(device, slot, np.uint32(index + 5).tobytes())])
            encoder.copy_buffer_to_buffer(slot, 0, seen, 4 * index, 4)

    submit(device, record)
    assert words_in(device, seen).tolist() == [5, 6, 7]


def test_a_download_arrives_without_a_wait_and_its_buffer_serves_again(interface):
    device = open_device()
    staging = memory.create_buffer(device, "staging", 8, memory.READABLE)
    for words in [1, 2], [3, 4]:
        encoder = device.create_command_encoder()
        encoder.copy_buffer_to_buffer(memory.upload(device, "words", np.uint32(words)), 0, staging, 0, 8)
        download = recording.Download(device, encoder, staging)
        for _ in range(6000):
            if download.arrived:
                break
            time.sleep(0.01)
            device.queue.submit([])
        assert download.arrived and download.wait().cast("I").tolist() == words
        download.close()


def test_a_detached_view_lets_its_texture_object_go(interface):
    texture = open_device().create_texture(size=(4, 4, 1), format="rgba8unorm", usage="RENDER_ATTACHMENT")
    view, reference = texture.create_view(), weakref.ref(texture)
    detached = recording.detach_view(view)
    del texture
    assert (reference() is None) == detached == (recording.interface is not wgpu_public)


def test_a_destroyed_texture_is_recognised(interface):
    texture = open_device().create_texture(size=(4, 4, 1), format="rgba8unorm", usage="RENDER_ATTACHMENT")
    assert not recording.is_destroyed(texture)
    texture.destroy()
    assert recording.is_destroyed(texture)


@pytest.mark.parametrize("name", ["keys", "values", "count", "input", "output", "totals"])
def test_a_bound_buffer_that_is_destroyed_is_refused(interface, name):
    device = open_device()
    sorter, scan = RadixSorter(device), PrefixSum(device)
    buffers = sorter.create_buffers(4)
    source, output = buffer_of(device, random_words(4)), buffer_of(device, random_words(4))
    bound = scan.bind([source], [output])
    others = {"input": source, "output": output, "totals": bound.totals}
    (others.get(name) or getattr(buffers, name)).destroy()
    for count in None, 2:
        encoder = device.create_command_encoder()
        with pytest.raises(ValueError, match=rf"^{name}\S* was destroyed"):
            sorter.sort(encoder, buffers, count)
            scan.encode(encoder, bound, count)


def test_a_lost_device_raises_device_error_and_a_new_one_takes_its_place(interface, monkeypatch):
    monkeypatch.setattr(importlib.import_module("splatview.gpu.adapters"), "_devices", {})
    lost, keys = open_device(), np.uint32([3, 1, 2])
    sorter, encoder = RadixSorter(lost, 16), lost.create_command_encoder()
    buffers, staging = sorter.create_buffers(4), memory.create_buffer(lost, "staging", 4, memory.READABLE)
    memory.flush(lost)
    lost.destroy()  # wgpu treats this as it treats a driver's reset, and splatview is not told of either.
    for use in (
        lambda: sorter.sort(encoder, buffers),
        lambda: sort_arrays(keys, device=lost),
        lambda: sv.Renderer(device=lost),
        lambda: memory.create_buffer(lost, "things", 4),
        lambda: memory.read(lost, buffers.keys, np.uint32, 1),
        lambda: recording.Download(lost, encoder, staging),
    ):
        with pytest.raises(sv.DeviceError, match="lost or destroyed"):
            use()
    assert open_device() is not lost and open_device() is open_device()
    assert sort_arrays(keys, key_bits=16).tolist() == [1, 2, 3]
