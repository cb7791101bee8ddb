"""What was learnt of an adapter at its first use, remembered in the user's cache folder."""

import hashlib
import json
import os
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.resources import files
from pathlib import Path

import platformdirs
import wgpu

from ..common.files import whole_file
from ..errors import DeviceError
from . import wgsl
from .shaders import Compiler, compiler, per_device

RIGHT = "right"
_warned: set[str] = set()


class DriverFault(DeviceError):
    """An adapter failed a check on every path."""

    what = ""


@cache
def _shader_names() -> list[str]:
    folders = (folder for folder in files("splatview.shaders").iterdir() if folder.is_dir())
    found = (f"{folder.name}/{file.name}" for folder in folders for file in folder.iterdir())
    return sorted(name.removesuffix(".wgsl") for name in found if name.endswith(".wgsl"))


def _fingerprint(device: wgpu.GPUDevice) -> str:
    """Of the adapter and its driver, what the device may use, wgpu and the shaders."""
    facts = dict(device.adapter.info), sorted(device.features), device.limits, wgpu.__version__
    return hashlib.sha256(repr((facts, list(map(wgsl.text, _shader_names())))).encode()).hexdigest()


def remembered(device: wgpu.GPUDevice, question: str, find_out: Callable[[], str]) -> str:
    """The answer, found out once for this adapter. Each has a file of its own, written whole."""

    def recall() -> str:
        key = f"{per_device(device, _fingerprint, lambda: _fingerprint(device))} {question}"
        folder = Path(
            os.environ.get("SPLATVIEW_CACHE_DIR") or platformdirs.user_cache_dir("splatview", False)
        )
        path = folder / f"{_digest(key)}.json"
        with suppress(OSError, ValueError, RecursionError):
            match json.loads(path.read_bytes()):
                case {"answer": str(answer), "check": check} if check == _digest(key + answer):
                    return answer
        answer = find_out()
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            with whole_file(path) as file:
                file.write(
                    json.dumps(
                        {"question": question, "answer": answer, "check": _digest(key + answer)}
                    ).encode()
                )
        return answer

    return per_device(device, (remembered, question), recall)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:24]


def _verdict(device: wgpu.GPUDevice, what: str, check: Callable[[Compiler], str], plain: bool) -> str:
    """RIGHT, or what is wrong: check's own words, or the driver's where a shader does not compile."""

    def attempt() -> str:
        try:
            return check(compiler(device, plain))
        except wgpu.GPUError as error:
            return " ".join(str(error).split())[:300]

    return remembered(device, f"{what}, {'plain' if plain else 'fast'}", attempt)


def working_compiler(device: wgpu.GPUDevice, what: str, check: Callable[[Compiler], str]) -> Compiler:
    """The fast compiler if check finds it right, or else the plain one, with a warning."""
    if (fault := _verdict(device, what, check, plain=False)) == RIGHT:
        return compiler(device)
    if (second := _verdict(device, what, check, plain=True)) != RIGHT:
        error = DriverFault(
            f"{name_of(device)} gets {what} wrong ({second}). Update its driver, or use another adapter"
        )
        error.what = f"gets {what} wrong ({second})"
        raise error
    warn_once(device, f"gets {what} wrong ({fault}), so it runs without subgroups and other shortcuts")
    return compiler(device, plain=True)


def name_of(device: wgpu.GPUDevice) -> str:
    return "{device} ({backend_type})".format_map(device.adapter.info)


def warn_once(device: wgpu.GPUDevice, text: str) -> None:
    """Of each adapter, one warning in a process: its later faults are most often the same one."""
    if (name := name_of(device)) not in _warned:
        _warned.add(name)
        warnings.warn(
            f"{name} {text}. `splatview bench` gives a report to send in", RuntimeWarning, stacklevel=2
        )
