"""Which engine a value of `Renderer.method` stands for. `first_use/choice.py` chooses among the shaders."""

import os
from importlib.util import find_spec
from typing import Any

import wgpu

from ..common.arrays import one_of
from ..errors import DeviceError
from ..gpu.adapters import adapters, is_cpu, open_device
from .rasterizers import RASTERIZERS

CPU = "cpu"
METHODS = (*sorted(RASTERIZERS), CPU)
MIN_NUMBA_VERSION = (0, 61)
CPU_REMEDY = "pip install 'splatview[cpu]'"


def has_cpu_extra() -> bool:
    """Return whether Numba is installed, without the time that importing it takes."""
    return find_spec("numba") is not None


def _numba_works() -> bool:
    """Return whether Numba can be used. One that another package brought may be too old, or broken."""
    try:
        import numba
    except ImportError:
        return False
    config: Any = numba.config
    return numba.version_info.short >= MIN_NUMBA_VERSION and not config.DISABLE_JIT


def _has_gpu(device: wgpu.GPUDevice | None) -> bool:
    """Return whether the chosen device is a real GPU or, if none was chosen, whether the machine has one."""
    if device is None and os.environ.get("SPLATVIEW_ADAPTER"):
        device = open_device()
    if device is not None:
        return not is_cpu(device)
    return any(adapter.kind != "cpu" for adapter in adapters())


def resolved_method(method: str, device: wgpu.GPUDevice | None) -> str:
    """Return one of METHODS, or "auto" for the faster of the shaders. `device` is one that the user chose."""
    one_of("method", method, ("auto", *METHODS))
    if method == "auto":
        method = os.environ.get("SPLATVIEW_METHOD", "").strip().lower() or "auto"
        one_of("SPLATVIEW_METHOD", method, ("auto", "shaders", *METHODS))
    if method == "auto" and not _has_gpu(device) and _numba_works():
        return CPU
    if method == CPU and not _numba_works():
        raise DeviceError(f'The method "cpu" needs Numba: {CPU_REMEDY}, and leave NUMBA_DISABLE_JIT unset')
    return "auto" if method == "shaders" else method
