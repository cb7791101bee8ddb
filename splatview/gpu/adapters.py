"""Finding adapters and opening a device on one."""

import os
import re
import sys
from dataclasses import dataclass
from functools import cache
from typing import Any

import wgpu

from ..errors import DeviceError
from .native import is_destroyed

KINDS = {"DiscreteGPU": "discrete", "IntegratedGPU": "integrated", "Unknown": "unknown", "CPU": "cpu"}
FAST_FEATURES = {
    "subgroup",
    "subgroup-barrier",
    "immediates",
    "shader-f16",
    "timestamp-query",
    "float32-blendable",
}


@dataclass(frozen=True)
class AdapterInfo:
    """An adapter. Its index is its place in adapters()."""

    index: int
    name: str
    backend: str
    kind: str  # "discrete", "integrated", "unknown" or "cpu"


_forked_from_gpu = False


def _note_fork() -> None:
    global _forked_from_gpu
    _forked_from_gpu = bool(wgpu.diagnostics.object_counts.get_dict().get("Adapter", {}).get("count"))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)


def check_usable(device: wgpu.GPUDevice | None = None) -> None:
    """Raise where a call into the driver would hang or abort the process."""
    if _forked_from_gpu:
        raise DeviceError(
            "This process was forked after its parent opened the GPU, which drivers do not survive. Use "
            '"spawn": multiprocessing.get_context("spawn"), or DataLoader(multiprocessing_context="spawn")'
        )
    if device is not None and is_destroyed(device):
        raise DeviceError("The device was destroyed")


def check_owned(device: wgpu.GPUDevice, name: str, thing: Any, kind: type, noun: str) -> None:
    """Raise unless the caller's thing is a wgpu object of this kind that this device can use."""
    if not isinstance(thing, kind):
        raise TypeError(f"{name} must be a wgpu {noun}; got {type(thing).__name__}")
    if vars(thing)["_device"] is not device:
        raise ValueError(f"{name} belongs to another device; pass that one as device=")
    if is_destroyed(thing):
        raise ValueError(f"{name} was destroyed")


def checked_device(device: wgpu.GPUDevice) -> wgpu.GPUDevice:
    if not isinstance(device, wgpu.GPUDevice):
        raise TypeError(f"device must be a wgpu device; got {type(device).__name__}")
    check_usable(device)
    return device


def _kind(adapter: wgpu.GPUAdapter) -> str:
    return KINDS.get(adapter.info["adapter_type"], "unknown")


@cache
def _fastest_first() -> list[wgpu.GPUAdapter]:
    # Without this variable, the drivers' search for Wayland prints errors on machines with no desktop.
    unset = "XDG_RUNTIME_DIR" not in os.environ
    os.environ.setdefault("XDG_RUNTIME_DIR", os.devnull)
    try:
        found = wgpu.gpu.enumerate_adapters_sync()
    finally:
        if unset:
            del os.environ["XDG_RUNTIME_DIR"]
    kinds = list(KINDS.values())
    return sorted(found, key=lambda a: (kinds.index(_kind(a)), a.info["backend_type"].startswith("OpenGL")))


def adapters() -> list[AdapterInfo]:
    """Every usable adapter, the fastest first."""
    check_usable()
    return [
        AdapterInfo(index, adapter.info["device"], adapter.info["backend_type"], _kind(adapter))
        for index, adapter in enumerate(_fastest_first())
    ]


def describe(device: wgpu.GPUDevice) -> AdapterInfo:
    """The adapter that a device runs on."""
    known, info = _fastest_first(), device.adapter.info
    if device.adapter in known:
        index = known.index(device.adapter)
    else:
        index = next((i for i, adapter in enumerate(known) if adapter.info == info), -1)
    return AdapterInfo(index, info["device"], info["backend_type"], _kind(device.adapter))


def is_cpu(device: wgpu.GPUDevice) -> bool:
    return _kind(device.adapter) == "cpu"


def no_gpu_advice() -> str:
    """One sentence on how to make a GPU visible."""
    if sys.platform != "linux":
        return "If this machine has a GPU, update its driver."
    return (
        "If this machine has a GPU, install its Vulkan driver; "
        "in an NVIDIA container, set VK_DRIVER_FILES to the path of nvidia_icd.json."
    )


def _matches(info: AdapterInfo, wanted: str) -> bool:
    if re.fullmatch(r"-?[0-9]{1,2}", wanted):  # a longer number is part of a name, as in "4090"
        return info.index == int(wanted)
    if wanted == "cpu":
        return info.kind == "cpu"
    return wanted in f"{info.name} {info.backend}".lower()


def open_device(adapter: int | str | None = None) -> wgpu.GPUDevice:
    """The device on an adapter given by index, part of its name or backend, or "cpu".

    The default is SPLATVIEW_ADAPTER, else the fastest. Each adapter has one device, so that
    its shaders compile once in a process.
    """
    source = ""
    if adapter is None:
        adapter, source = os.environ.get("SPLATVIEW_ADAPTER", ""), ", the value of SPLATVIEW_ADAPTER"
    found = adapters()
    if not found:
        software = " To draw on the CPU, install mesa-vulkan-drivers (Debian, Ubuntu, Fedora)."
        raise DeviceError(
            f"No graphics adapter was found. {no_gpu_advice()}{software * (sys.platform == 'linux')}"
        )
    for info in found:
        if _matches(info, str(adapter).strip().lower()):
            if is_destroyed(_device(info.index)):
                _device.cache_clear()
            return _device(info.index)
    choices = "; ".join(f"{info.index}: {info.name} ({info.backend})" for info in found)
    raise DeviceError(f"No adapter matches {adapter!r}{source}. The adapters are {choices}")


@cache
def _device(index: int) -> wgpu.GPUDevice:
    adapter = _fastest_first()[index]
    try:
        return adapter.request_device_sync(required_features=sorted(FAST_FEATURES & adapter.features))
    except RuntimeError as error:
        cause = " ".join(str(error).split())
        raise DeviceError(f"{adapter.info['device']} could not be opened: {cause}") from error
