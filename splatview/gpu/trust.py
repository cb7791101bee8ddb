"""What was learnt of an adapter at its first use, remembered in the user's cache folder."""

import hashlib
import json
import os
import platform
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

    def __init__(self, name: str, what: str) -> None:
        super().__init__(name, what)
        self.name, self.what = name, what

    def __str__(self) -> str:
        return f"{self.name} {self.what}. Update its driver, or use another adapter"


@cache
def _shader_names() -> list[str]:
    folders = (folder for folder in files("splatview.shaders").iterdir() if folder.is_dir())
    found = (f"{folder.name}/{file.name}" for folder in folders for file in folder.iterdir())
    return sorted(name.removesuffix(".wgsl") for name in found if name.endswith(".wgsl"))


def _fingerprint(device: wgpu.GPUDevice) -> str:
    """Of the adapter and its driver, what the device may use, wgpu and the shaders."""
    driver = dict(device.adapter.info), platform.mac_ver()[0]  # Metal's driver has no version of its own
    compiling = wgpu.__version__, os.environ.get("SPLATVIEW_BOUNDS_CHECKS") == "1"
    texts = list(map(wgsl.text, _shader_names()))
    return _digest(repr((driver, sorted(device.features), device.limits, compiling, texts)))


def _folder() -> Path:
    """Raises RuntimeError for a user with no home."""
    return Path(os.environ.get("SPLATVIEW_CACHE_DIR") or platformdirs.user_cache_dir("splatview", False))


def findings(device: wgpu.GPUDevice) -> dict[str, str]:
    """The questions asked of this device so far, with their answers."""
    return per_device(device, findings, dict)


def remembered(device: wgpu.GPUDevice, question: str, find_out: Callable[[], str]) -> str:
    """The answer, found out once for this adapter."""
    known = findings(device)
    if question not in known:
        key = f"{per_device(device, _fingerprint, lambda: _fingerprint(device))} {question}"
        known[question] = _recalled(key) or _stored(key, question, find_out())
    return known[question]


def _recalled(key: str) -> str | None:
    with suppress(OSError, RuntimeError, ValueError):
        match json.loads((_folder() / f"{_digest(key)}.json").read_bytes()):
            case {"answer": str(answer), "check": check} if check == _digest(key + answer):
                return answer
    return None


def _stored(key: str, question: str, answer: str) -> str:
    """Each answer has a file of its own, written whole, so processes need no lock."""
    entry = {"question": question, "answer": answer, "check": _digest(key + answer)}
    with suppress(OSError, RuntimeError):
        _folder().mkdir(parents=True, exist_ok=True)
        with whole_file(_folder() / f"{_digest(key)}.json") as file:
            file.write(json.dumps(entry).encode())
    return answer


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:24]


def _verdict(device: wgpu.GPUDevice, what: str, check: Callable[[Compiler], str], plain: bool) -> str:
    """RIGHT, or what is wrong: check's own words, or the driver's where a shader does not compile."""

    def attempt() -> str:
        try:
            return check(compiler(device, plain))
        except wgpu.GPUOutOfMemoryError:
            raise  # it says nothing of the next start
        except wgpu.GPUError as error:
            return " ".join(str(error).split())[:300]

    return remembered(device, f"{what}, {'plain' if plain else 'fast'}", attempt)


def working_compiler(device: wgpu.GPUDevice, what: str, check: Callable[[Compiler], str]) -> Compiler:
    """The fast compiler if check finds it right, or else the plain one, with a warning."""
    if (fault := _verdict(device, what, check, plain=False)) == RIGHT:
        return compiler(device)
    if (second := _verdict(device, what, check, plain=True)) != RIGHT:
        raise DriverFault(name_of(device), f"gets {what} wrong ({second})")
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
