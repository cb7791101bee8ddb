"""Counting the calls that reach wgpu-native, through wgpu or from splatview itself."""

import threading
from collections import Counter
from contextlib import contextmanager

import pytest
import wgpu
from wgpu.backends.wgpu_native import _api

from splatview.gpu import native

STAGING = wgpu.BufferUsage.MAP_WRITE | wgpu.BufferUsage.COPY_SRC


class Counted:
    """Stands in for a library. Other threads, such as wgpu's poller, are not counted."""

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
                kind = "wait"  # wgpu waits for its mappings on another thread
            self._calls.update([kind] * (threading.get_ident() == self._thread))
            return function(*arguments)

        return counted


@contextmanager
def native_calls():
    """A Counter of the functions called, by name, but for "staging" buffers and each "wait"."""
    calls = Counter()
    with pytest.MonkeyPatch.context() as patch:
        for module, name in (_api, "libf"), (_api, "lib"), (native, "checked"), (native, "lib"):
            patch.setattr(module, name, Counted(getattr(module, name), calls, module is _api))
        yield calls


def lasting_objects(calls):
    """The calls that made something other than an encoder or a staging buffer."""
    return {name: count for name, count in calls.items() if "Create" in name and "Encoder" not in name}
