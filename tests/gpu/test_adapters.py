"""Choosing an adapter, and the errors when there is none."""

import importlib
import os
import sys
from dataclasses import dataclass
from types import SimpleNamespace

import pytest
import wgpu

import splatview as sv
from splatview.gpu import adapters, describe, open_device

from support.devices import NO_VULKAN, new_device, run_python

module = importlib.import_module("splatview.gpu.adapters")

MACHINE = [
    ("llvmpipe (LLVM 15.0.6, 256 bits)", "CPU", "Vulkan"),
    ("NVIDIA GeForce RTX 4090/PCIe/SSE2", "Unknown", "OpenGL"),
    ("Intel(R) UHD Graphics 770", "IntegratedGPU", "OpenGL"),
    ("Intel(R) UHD Graphics 770", "IntegratedGPU", "Vulkan"),
    ("NVIDIA GeForce RTX 4090", "DiscreteGPU", "Vulkan"),
]


@dataclass(eq=False)
class Adapter:
    info: dict
    features = frozenset({"subgroup", "texture-compression-bc"})

    def request_device_sync(self, required_features, **_):
        return SimpleNamespace(adapter=self, features=set(required_features))


@pytest.fixture
def machine(monkeypatch):
    """Made-up adapters in place of the real ones, whose devices stay cached for the other tests."""
    found = [
        Adapter(dict(zip(["device", "adapter_type", "backend_type"], row, strict=True))) for row in MACHINE
    ]
    monkeypatch.setattr(wgpu, "gpu", SimpleNamespace(enumerate_adapters_sync=lambda: found))
    monkeypatch.setattr(module, "_fastest_first", module.cache(module._fastest_first.__wrapped__))
    monkeypatch.setattr(module, "_devices", {})
    monkeypatch.setattr(module.recording, "is_lost", lambda _: False)
    monkeypatch.delenv("SPLATVIEW_ADAPTER", raising=False)
    return found


def test_adapters_come_fastest_first(machine):
    assert [(info.index, info.kind, info.backend) for info in adapters()] == [
        (0, "discrete", "Vulkan"),
        (1, "integrated", "Vulkan"),
        (2, "integrated", "OpenGL"),
        (3, "unknown", "OpenGL"),
        (4, "cpu", "Vulkan"),
    ]


@pytest.mark.parametrize(
    ("wanted", "index"),
    [(None, 0), ("", 0), (2, 2), (" 3 ", 3), ("CPU", 4), ("intel", 1), ("4090", 0), (770, 1), ("opengl", 2)],
)
def test_an_adapter_is_chosen_by_index_name_backend_or_cpu(machine, wanted, index):
    assert describe(open_device(wanted)) == adapters()[index]


@pytest.mark.parametrize("wanted", [5, -1, "9", "77", "--1", "radeon", "²"])
def test_an_unknown_adapter_is_an_error_that_lists_the_choices(machine, wanted):
    with pytest.raises(sv.DeviceError, match=r"No adapter matches .* 0: NVIDIA .*; 4: llvmpipe"):
        open_device(wanted)


def test_splatview_adapter_sets_the_default_and_is_named_when_wrong(machine, monkeypatch):
    monkeypatch.setenv("SPLATVIEW_ADAPTER", "intel")
    assert describe(open_device()).index == 1
    assert describe(open_device(0)).index == 0
    monkeypatch.setenv("SPLATVIEW_ADAPTER", "radeon")
    with pytest.raises(sv.DeviceError, match="'radeon', the value of SPLATVIEW_ADAPTER"):
        open_device()


def test_an_adapter_has_one_device_with_only_the_features_that_help(machine):
    assert open_device(0) is open_device("4090")
    assert open_device(0).features == {"subgroup"}


def test_an_adapter_that_will_not_open_is_a_device_error_of_one_line(machine):
    def refuse(**_):
        raise RuntimeError("Request device failed:\n  device lost")

    machine[-1].request_device_sync = refuse
    with pytest.raises(sv.DeviceError, match="4090 could not be opened: Request device failed: device lost"):
        open_device()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux's drivers read it")
@pytest.mark.parametrize("given", [None, "", "/no/such/folder"])
def test_drivers_load_with_a_real_runtime_folder_and_the_environment_is_restored(machine, monkeypatch, given):
    def enumerate_adapters():
        assert os.path.isdir(os.environ["XDG_RUNTIME_DIR"])
        return machine

    monkeypatch.setattr(wgpu.gpu, "enumerate_adapters_sync", enumerate_adapters)
    monkeypatch.delenv("XDG_RUNTIME_DIR", raising=False)
    if given is not None:
        monkeypatch.setenv("XDG_RUNTIME_DIR", given)
    assert adapters() and os.environ.get("XDG_RUNTIME_DIR") == given


def test_a_forked_child_reads_its_parent_s_list_but_opens_nothing(machine, monkeypatch):
    listed = adapters()
    monkeypatch.setattr(module, "_forked_from_gpu", True)
    assert adapters() == listed
    module._fastest_first.cache_clear()
    for use in open_device, adapters:
        with pytest.raises(sv.DeviceError, match="forked"):
            use()


def test_a_caller_s_own_device_is_described_as_its_adapter():
    assert describe(new_device(features=False)) == describe(open_device())


@pytest.mark.mesa
def test_with_no_driver_at_all_the_error_says_what_to_install():
    code = "import splatview as sv\ntry: sv.gpu.open_device()\nexcept sv.DeviceError as error: print(error)"
    message = run_python(code, **NO_VULKAN, __EGL_VENDOR_LIBRARY_FILENAMES=os.devnull)
    assert "splatview[cpu]" in message and "mesa-vulkan-drivers" in message and "VK_DRIVER_FILES" in message
