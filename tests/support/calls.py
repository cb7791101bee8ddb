"""Counting the calls that reach wgpu-native, through wgpu or from splatview itself."""

import threading
from collections import Counter
from contextlib import contextmanager

import pytest
import wgpu

from splatview.gpu import recording, wgpu_public

STAGING = wgpu.BufferUsage.MAP_WRITE | wgpu.BufferUsage.COPY_SRC


class CountedLibrary:
    """Stands in for wgpu-native's functions. Other threads, such as wgpu's poller, are not counted."""

    def __init__(self, library, calls, is_wgpu):
        self._library, self._calls, self._is_wgpu = library, calls, is_wgpu
        self._thread = threading.get_ident()

    def __getattr__(self, name):
        function = getattr(self._library, name)
        if not name.startswith("wgpu"):
            return function

        def counted(*arguments):
            kind = name
            if name == "wgpuDeviceCreateBuffer" and arguments[1].usage == STAGING:
                kind = "staging"
            elif name == "wgpuDevicePoll" or (name == "wgpuBufferMapAsync" and self._is_wgpu):
                kind = "wait"  # wgpu waits for its mappings on another thread.
            if threading.get_ident() == self._thread:
                self._calls[kind] += 1
            return function(*arguments)

        return counted


def uncounted(function, calls):
    """Wrap a function so that the calls that it makes are left out of the count."""

    def wrapper(*arguments):
        before = calls.copy()
        try:
            return function(*arguments)
        finally:
            calls.clear()
            calls.update(before)

    return wrapper


@contextmanager
def native_calls():
    """Give a Counter of the functions called, by name. "staging" counts staging buffers, and "wait" waits.

    The probes for lost devices and destroyed objects are left out, since they keep nothing and run nothing.
    """
    private = recording.interface
    if private is wgpu_public:
        pytest.skip("counting needs a version of wgpu whose internals splatview knows")
    calls = Counter()
    with pytest.MonkeyPatch.context() as patch:
        for module, name in (
            (private._api, "libf"),
            (private._api, "lib"),
            (private, "checked"),
            (private, "lib"),
        ):
            patch.setattr(module, name, CountedLibrary(getattr(module, name), calls, module is not private))
        for name in "probe_device", "probe_texture", "probe_buffers":
            patch.setattr(private, name, uncounted(getattr(private, name), calls))
        yield calls


def note_recorded_commands(monkeypatch):
    """Return a list that gains the name of each command that is recorded from now on."""
    names, record = [], recording.record

    def noting_record(encoder, commands, *rest):
        names.extend(command.name for command in commands)
        return record(encoder, commands, *rest)

    monkeypatch.setattr(recording, "record", noting_record)
    return names


def lasting_objects(calls):
    """Return the calls that made something other than an encoder or a staging buffer."""
    return {name: count for name, count in calls.items() if "Create" in name and "Encoder" not in name}
