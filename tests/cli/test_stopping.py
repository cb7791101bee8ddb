"""Signals in the middle of a write."""

import os
import signal

import pytest


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize("line", ["convert scene.ply new.ply", "scene.ply --size 16x12"])
def test_a_signal_during_a_write_leaves_no_file(command, monkeypatch, line, stop):
    for name in "DISPLAY", "WAYLAND_DISPLAY":
        monkeypatch.delenv(name, raising=False)
    unlink = os.unlink

    def repeat_the_signal(*arguments):
        signal.raise_signal(stop)
        unlink(*arguments)

    def unhandled(*_):
        pytest.fail("the command let the signal through")

    previous = signal.signal(stop, unhandled)
    try:
        with monkeypatch.context() as patch:
            patch.setattr(os, "replace", lambda *_: signal.raise_signal(stop))
            patch.setattr(os, "unlink", repeat_the_signal)
            assert command(line, status=130).err == "splatview: interrupted\n"
        assert signal.getsignal(stop) is unhandled
    finally:
        signal.signal(stop, previous)
    assert os.listdir() == ["scene.ply"]
