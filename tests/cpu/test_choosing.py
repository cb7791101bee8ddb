"""When the CPU method is taken, and what changes with the method."""

import sys
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

import splatview as sv
from splatview.gpu import recording
from splatview.render import engines, method_choice

from support.devices import disguised, new_device, submit
from support.render.checks import assert_close, encoded, target_for
from support.render.scenes import BACKGROUND, CAMERA, cloud


@pytest.fixture
def plain_auto(monkeypatch):
    monkeypatch.delenv("SPLATVIEW_METHOD")


@pytest.mark.mesa
@pytest.mark.parametrize(
    "spoil_numba",
    [
        lambda patch: patch.setitem(sys.modules, "numba", None),
        lambda patch: patch.setattr("numba.version_info", SimpleNamespace(short=(0, 60))),
        lambda patch: patch.setattr("numba.config.DISABLE_JIT", 1),
    ],
    ids=["absent", "too old", "disabled"],
)
def test_auto_takes_the_cpu_method_on_a_software_driver_and_quads_without_numba(
    plain_auto, monkeypatch, spoil_numba
):
    assert sv.Renderer().method == sv.Renderer(adapter="cpu").method == "cpu"
    spoil_numba(monkeypatch)
    assert sv.Renderer().method == "quads"
    with pytest.raises(sv.DeviceError, match=r"needs Numba: pip install 'splatview\[cpu\]'"):
        sv.Renderer(method="cpu")


def test_auto_keeps_to_the_shaders_on_a_gpu(plain_auto, monkeypatch):
    gpu = disguised(new_device(), adapter_type="DiscreteGPU")
    assert method_choice.resolved_method("auto", gpu) == "auto"
    monkeypatch.delenv("SPLATVIEW_ADAPTER", raising=False)
    monkeypatch.setattr(method_choice, "adapters", lambda: [sv.AdapterInfo(0, "A", "Vulkan", "integrated")])
    assert method_choice.resolved_method("auto", None) == "auto"


def test_splatview_method_says_what_auto_stands_for_and_leaves_a_named_method_alone(monkeypatch):
    monkeypatch.setenv("SPLATVIEW_METHOD", "tiles")
    assert (sv.Renderer().method, sv.Renderer(method="cpu").method) == ("tiles", "cpu")
    monkeypatch.setenv("SPLATVIEW_METHOD", "fast")
    with pytest.raises(ValueError, match="SPLATVIEW_METHOD"):
        sv.Renderer()


def test_the_cpu_method_opens_no_device_and_a_failed_change_of_method_leaves_it_working(monkeypatch):
    def refuse():
        raise sv.DeviceError("no adapter")

    monkeypatch.setattr(engines, "open_device", refuse)
    renderer = sv.Renderer(cloud(), method="cpu")
    before = renderer.capture(CAMERA)
    assert renderer.adapter.kind == "cpu" and renderer.pick(CAMERA, 50, 33)
    with pytest.raises(sv.DeviceError, match="no adapter"):
        renderer.method = "tiles"
    assert renderer.method == "cpu"
    np.testing.assert_array_equal(renderer.capture(CAMERA).rgba, before.rgba)


def test_instances_and_settings_outlast_changes_of_method():
    renderer = sv.Renderer(cloud(degree=1), method="cpu")
    renderer.max_sh_degree, renderer.order = 0, "distance"
    renderer.instances[0].hidden = np.arange(300) % 3 == 0
    first = renderer.capture(CAMERA)
    renderer.method = "quads"
    assert_close("quads", renderer.capture(CAMERA), first, 48)
    renderer.add(cloud(seed=1)).tint = "red"
    second = renderer.capture(CAMERA)
    renderer.method = "cpu"
    assert_close("cpu", renderer.capture(CAMERA), second, 48)


def test_encode_draws_on_the_cpu_unless_it_has_a_depth_buffer(monkeypatch):
    renderer, names, record = sv.Renderer(cloud(), method="cpu"), [], recording.record
    monkeypatch.setattr(
        recording, "record", lambda *args: (names.extend(each.name for each in args[1]), record(*args))
    )
    picture = renderer.capture(CAMERA, background=BACKGROUND).rgb
    np.testing.assert_array_equal(encoded(renderer, CAMERA), picture)
    assert names == ["render/present"]

    target = target_for(renderer, CAMERA)
    depth = renderer.device.create_texture(size=target.size, format="depth32float", usage="TEXTURE_BINDING")
    submit(renderer.device, lambda encoder: renderer.encode(encoder, CAMERA, target, depth=depth))
    assert "render/project" in names and renderer.method == "cpu"


def test_stats_of_the_cpu_method_count_the_splats_and_name_its_stages():
    renderer = sv.Renderer(cloud(40, spread=0.5), method="cpu")
    assert renderer.stats() == sv.Stats()
    renderer.add(cloud(9)).visible = False
    renderer.capture(CAMERA)
    stats = renderer.stats(2)
    assert stats.pairs >= stats.visible == 40
    assert list(stats.stage_ms) == ["project", "sort", "bin", "blend"]


def test_an_image_beyond_the_cpu_method_s_limit_is_refused():
    with pytest.raises(sv.DeviceError, match="32769x1 exceeds the limit of 32768"):
        sv.Renderer(method="cpu").capture(CAMERA.resized(32769, 1))


def test_an_image_that_cannot_fit_in_memory_is_refused_by_the_cpu_method(monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=2**29))
    renderer = sv.Renderer(cloud(kernel="ray"), method="cpu")
    with pytest.raises(sv.DeviceError, match=r"outputs of 16384x16384 pixels need 1\.0 GiB of memory"):
        renderer.capture(CAMERA.resized(16384, 16384))
    with pytest.raises(sv.DeviceError, match=r"rays of 8192x8192 pixels need 1\.0 GiB of memory"):
        renderer.capture(CAMERA.resized(8192, 8192))
