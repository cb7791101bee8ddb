"""Checking a driver at its first use, since drivers do compile some valid shaders wrongly.

A *path* is a named way through the shaders, such as "the sort" or "the tiles method". Its *check* runs it on
a small input with a known result, and returns a *verdict*: RIGHT, or words that say what is wrong. A path is
tried with the fast compiler, and if that is wrong, with the plain one.

Verdicts are remembered on the device and in the user's cache folder, so each check runs once on a machine.
"""

import hashlib
import json
import os
import platform
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

import wgpu

from ..common.cache_folder import cache_folder
from ..common.files import whole_file
from ..errors import DeviceError
from . import recording, wgsl
from .attached import per_device
from .shaders import Compiler, ShaderError, compiler

RIGHT = "right"
MAX_VERDICT_LENGTH = 300

Check = Callable[[Compiler], str]

_warned: set[str] = set()  # names of adapters


class DriverFault(DeviceError):
    """An adapter gets a path wrong even with the plain compiler.

    Attributes:
        name: The adapter's name.
        what: The rest of the sentence, such as "gets the sort wrong (...)".
    """

    def __init__(self, name: str, what: str) -> None:
        super().__init__(name, what)
        self.name = name
        self.what = what

    def __str__(self) -> str:
        return f"{self.name} {self.what}. Update its driver, or use another adapter"


def compiler_for_paths(device: wgpu.GPUDevice, checks: Mapping[str, Check]) -> Compiler:
    """Return the fastest compiler with which all these paths are right, checking any that are new.

    Falling back to the plain compiler gives a warning. With SPLATVIEW_PLAIN=1 the fast one is never tried,
    which is for drivers that hang or end the process.

    Args:
        device: The device to check.
        checks: Each path's check, by the path's name.

    Raises:
        DriverFault: A path is wrong with the plain compiler too.
        DeviceError: A check could not finish, as for lack of memory. That is not remembered.
    """
    fast_fault = None
    if os.environ.get("SPLATVIEW_PLAIN") != "1":
        fast_fault = first_fault(compiler(device), checks)
        if fast_fault is None:
            return compiler(device)
    plain = compiler(device, plain=True)
    if plain_fault := first_fault(plain, checks):
        raise DriverFault(name_of(device), plain_fault)
    if fast_fault:
        warn_once(device, f"{fast_fault}, so it runs without subgroups and other shortcuts")
    return plain


def working_compiler(device: wgpu.GPUDevice, path: str, check: Check) -> Compiler:
    """Return the fastest compiler with which one path is right. See `compiler_for_paths`."""
    return compiler_for_paths(device, {path: check})


def first_fault(compiler: Compiler, checks: Mapping[str, Check]) -> str | None:
    """Return "gets PATH wrong (VERDICT)" for the first path that this compiler gets wrong, if any."""
    for path, check in checks.items():
        if (verdict := _verdict(compiler, path, check)) != RIGHT:
            return f"gets {path} wrong ({verdict})"
    return None


def report_fault(compiler: Compiler, path: str, error: ShaderError) -> None:
    """Overrule a path's verdict, because one of its shaders that the check did not use fails to compile."""
    device, question, verdict = compiler.device, _question(compiler, path), _one_line(error)
    findings(device)[question] = verdict
    _store(device, question, verdict)


def _question(compiler: Compiler, path: str) -> str:
    return f"{path}, {'plain' if compiler.plain else 'fast'}"


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split())[:MAX_VERDICT_LENGTH]


def _verdict(compiler: Compiler, path: str, check: Check) -> str:
    def run_check() -> str:
        try:
            return check(compiler)
        except ShaderError as error:
            return _one_line(error)
        except wgpu.GPUError as error:
            # wgpu reports a lack of memory in several ways, and none says anything about the next attempt.
            recording.check_not_lost(compiler.device)
            message = f"{name_of(compiler.device)} could not run its check of {path}: {_one_line(error)}"
            raise DeviceError(message) from error

    return remembered(compiler.device, _question(compiler, path), run_check)


def name_of(device: wgpu.GPUDevice) -> str:
    """Return the adapter's name and backend, for messages."""
    return "{device} ({backend_type})".format_map(device.adapter.info)


def warn_once(device: wgpu.GPUDevice, text: str) -> None:
    """Warn that "ADAPTER text", once for each adapter: its later faults mostly have the same cause."""
    if (name := name_of(device)) not in _warned:
        _warned.add(name)
        warnings.warn(
            f"{name} {text}. `splatview bench` gives a report to send in", RuntimeWarning, stacklevel=2
        )


def findings(device: wgpu.GPUDevice) -> dict[str, str]:
    """Return the questions that were asked of this device so far, with their answers."""
    return per_device(device, findings, dict)


def remembered(device: wgpu.GPUDevice, question: str, find_out: Callable[[], str]) -> str:
    """Return the answer to a question about the device's adapter. find_out is called only if it is new."""
    known = findings(device)
    if question not in known:
        answer = _recall(device, question)
        if answer is None:
            answer = find_out()
            _store(device, question, answer)
        known[question] = answer
    return known[question]


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:24]


def _fingerprint(device: wgpu.GPUDevice) -> str:
    """Hash everything that an answer depends on."""
    adapter = dict(device.adapter.info), sorted(device.features), device.limits
    macos_version = platform.mac_ver()[0]  # Metal's driver has no version of its own.
    compiling = wgpu.__version__, recording.has_bounds_checks()
    shaders = [wgsl.text(name) for name in wgsl.all_names()]
    return _digest(repr((adapter, macos_version, compiling, shaders)))


def _answer_file(device: wgpu.GPUDevice, question: str) -> Path:
    """Each answer has a file of its own, written whole, so processes need no lock.

    Raises RuntimeError for a user who has no home folder.
    """
    fingerprint = per_device(device, _fingerprint, lambda: _fingerprint(device))
    return cache_folder() / f"{_digest(f'{fingerprint} {question}')}.json"


def _recall(device: wgpu.GPUDevice, question: str) -> str | None:
    """Return the stored answer, or None if its file is missing or damaged."""
    with suppress(OSError, RuntimeError, ValueError):
        match json.loads(_answer_file(device, question).read_bytes()):
            case {"answer": str(answer)}:
                return answer
    return None


def _store(device: wgpu.GPUDevice, question: str, answer: str) -> None:
    """Store an answer if the cache folder can be written. If not, each process finds it out again."""
    with suppress(OSError, RuntimeError):
        path = _answer_file(device, question)
        path.parent.mkdir(parents=True, exist_ok=True)
        with whole_file(path) as file:
            file.write(json.dumps({"question": question, "answer": answer}).encode())
