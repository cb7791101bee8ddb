"""Finding adapters, opening a device on one, and checking the wgpu objects that callers pass in."""

import os
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

import wgpu

from ..errors import DeviceError
from . import recording

# wgpu's adapter types and our names for them, the fastest first.
KINDS = {"DiscreteGPU": "discrete", "IntegratedGPU": "integrated", "Unknown": "unknown", "CPU": "cpu"}
# The optional features that splatview uses where an adapter has them.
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
    """A GPU or software driver, as seen through one graphics API.

    Attributes:
        index: Its position in `adapters()`, or -1 for the adapter of your own device if that is not listed.
        name: The driver's name for it, such as "NVIDIA GeForce RTX 4090".
        backend: "Vulkan", "Metal", "D3D12" or "OpenGL".
        kind: "discrete", "integrated", "unknown" or "cpu".
    """

    index: int
    name: str
    backend: str
    kind: str


_devices: dict[int, wgpu.GPUDevice] = {}  # by the index of their adapter
_forked_from_gpu = False


def _note_fork() -> None:
    global _forked_from_gpu
    adapter_counts = wgpu.diagnostics.object_counts.get_dict().get("Adapter", {})
    _forked_from_gpu = bool(adapter_counts.get("count"))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)


def check_usable(device: wgpu.GPUDevice | None = None) -> None:
    """Raise DeviceError where a call into the driver would hang or end the process."""
    if _forked_from_gpu:
        raise DeviceError(
            "This process was forked after its parent opened the GPU, which drivers do not survive. Use "
            '"spawn": multiprocessing.get_context("spawn"), or DataLoader(multiprocessing_context="spawn")'
        )
    if device is not None:
        recording.check_not_lost(device)


def check_owned(device: wgpu.GPUDevice, name: str, thing: Any, kind: type, noun: str) -> None:
    """Raise unless the argument called name is a wgpu object of this kind, which this device can use.

    noun is what the error message calls that kind.
    """
    if not isinstance(thing, kind):
        raise TypeError(f"{name} must be a wgpu {noun}; got {type(thing).__name__}")
    if recording.belongs_elsewhere(device, thing):
        raise ValueError(f"{name} belongs to another device; pass that one as device=")
    if isinstance(thing, wgpu.GPUTexture) and recording.is_destroyed(thing):
        raise ValueError(f"{name} was destroyed")


def checked_device(device: wgpu.GPUDevice) -> wgpu.GPUDevice:
    """Return the caller's device, or raise if it is not a usable one."""
    if not isinstance(device, wgpu.GPUDevice):
        raise TypeError(f"device must be a wgpu device; got {type(device).__name__}")
    check_usable(device)
    return device


def _kind(adapter: wgpu.GPUAdapter) -> str:
    return KINDS.get(adapter.info["adapter_type"], "unknown")


@contextmanager
def _runtime_folder() -> Iterator[None]:
    """Point XDG_RUNTIME_DIR at a temporary folder while drivers load, unless it names a writable one.

    Most containers have none. Without the variable, the drivers' search for Wayland prints errors. With one
    that cannot be written, some builds of Mesa 26 end the process.
    """
    original = os.environ.get("XDG_RUNTIME_DIR")
    if sys.platform != "linux" or (original and os.path.isdir(original) and os.access(original, os.W_OK)):
        yield
        return
    try:
        folder = tempfile.TemporaryDirectory(prefix="splatview-")
    except OSError:  # Nothing can be written on this machine, so the drivers must manage alone.
        yield
        return
    with folder:
        os.environ["XDG_RUNTIME_DIR"] = folder.name
        try:
            yield
        finally:
            if original is None:
                del os.environ["XDG_RUNTIME_DIR"]
            else:
                os.environ["XDG_RUNTIME_DIR"] = original


@cache
def _fastest_first() -> list[wgpu.GPUAdapter]:
    def rank(adapter: wgpu.GPUAdapter) -> tuple[int, bool]:
        is_opengl = adapter.info["backend_type"].startswith("OpenGL")
        return list(KINDS.values()).index(_kind(adapter)), is_opengl

    check_usable()  # A forked child can read its parent's list, but cannot search for itself.
    with _runtime_folder():
        return sorted(wgpu.gpu.enumerate_adapters_sync(), key=rank)


def adapters() -> list[AdapterInfo]:
    """List the adapters that splatview can draw on.

    Returns:
        The adapters, the fastest kind first. The list is empty on a machine without a graphics driver.

    Raises:
        DeviceError: This process was forked from one that had opened the GPU without listing its adapters.
    """
    return [
        AdapterInfo(index, adapter.info["device"], adapter.info["backend_type"], _kind(adapter))
        for index, adapter in enumerate(_fastest_first())
    ]


def describe(device: wgpu.GPUDevice) -> AdapterInfo:
    """Tell which adapter a device runs on.

    Args:
        device: A device from `open_device`, or your own.

    Returns:
        Its adapter.
    """
    known, info = _fastest_first(), device.adapter.info
    if device.adapter in known:
        index = known.index(device.adapter)
    else:  # A host that asked wgpu itself has another object for the same adapter.
        index = next((i for i, adapter in enumerate(known) if adapter.info == info), -1)
    return AdapterInfo(index, info["device"], info["backend_type"], _kind(device.adapter))


def is_cpu(device: wgpu.GPUDevice) -> bool:
    """Return whether the device is a software driver's."""
    return _kind(device.adapter) == "cpu"


def is_discrete(device: wgpu.GPUDevice) -> bool:
    """Return whether the device is a GPU with memory of its own."""
    return _kind(device.adapter) == "discrete"


def no_gpu_advice() -> str:
    """Return one sentence on how to make a GPU visible."""
    if sys.platform != "linux":
        return "If this machine has a GPU, update its driver."
    return (
        "If this machine has a GPU, install its Vulkan driver; "
        "in an NVIDIA container, set VK_DRIVER_FILES to the path of nvidia_icd.json."
    )


def _matches(info: AdapterInfo, wanted: str) -> bool:
    if re.fullmatch(r"-?[0-9]{1,2}", wanted):  # A longer number is part of a name, as in "4090".
        return info.index == int(wanted)
    if wanted == "cpu":
        return info.kind == "cpu"
    return wanted in f"{info.name} {info.backend}".lower()


def open_device(adapter: int | str | None = None) -> wgpu.GPUDevice:
    """Open a wgpu device, with the optional features that make splatview faster.

    Every call for one adapter returns the same device, so that its shaders compile once in a process. If
    that device was lost or destroyed, a new one is opened.

    Args:
        adapter: An index into `adapters()`, part of an adapter's name or backend, or "cpu". The default is
            the value of `SPLATVIEW_ADAPTER` if that is set, and otherwise the fastest adapter.

    Returns:
        The device.

    Raises:
        DeviceError: No adapter matches, the driver refuses, or this process was forked after its parent
            had opened the GPU.
    """
    check_usable()
    source = ""
    if adapter is None:
        adapter = os.environ.get("SPLATVIEW_ADAPTER", "")
        source = ", the value of SPLATVIEW_ADAPTER"
    found = adapters()
    if not found:
        on_cpu = "To draw on the CPU, pip install 'splatview[cpu]'"
        if sys.platform == "linux":
            on_cpu += ", or install mesa-vulkan-drivers (Debian, Ubuntu, Fedora)"
        raise DeviceError(f"No graphics adapter was found. {no_gpu_advice()} {on_cpu}.")
    for info in found:
        if _matches(info, str(adapter).strip().lower()):
            if info.index not in _devices or recording.is_lost(_devices[info.index]):
                _devices[info.index] = _request_device(_fastest_first()[info.index])
            return _devices[info.index]
    choices = "; ".join(f"{info.index}: {info.name} ({info.backend})" for info in found)
    raise DeviceError(f"No adapter matches {adapter!r}{source}. The adapters are {choices}")


def _request_device(adapter: wgpu.GPUAdapter) -> wgpu.GPUDevice:
    try:
        return adapter.request_device_sync(required_features=sorted(FAST_FEATURES & adapter.features))
    except RuntimeError as error:
        cause = " ".join(str(error).split())
        raise DeviceError(f"{adapter.info['device']} could not be opened: {cause}") from error
