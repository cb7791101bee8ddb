"""Signals in the middle of a write, of a stalled read, and of a cluster's start."""

import os
import signal
from contextlib import suppress

import psutil
import pytest

from support.processes import running, wait_for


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


STALLING_RENDER = """
import pathlib, sys, threading, time
import splatview as sv
from splatview.cli import main, stopping
stopping.MAX_ITEM_SECONDS, stopping.MAX_CLEANUP_SECONDS = 0.1, {cleanup_seconds}

def stalled_frames(*arguments, **options):
    threading.Thread(target=time.sleep, args=[600], daemon={lets_go}).start()
    pathlib.Path("stalled").touch()
    threading.Event().wait()
    yield

sv.Renderer.capture_many = stalled_frames
sys.exit(main())
"""


@pytest.mark.parametrize(("stop", "lets_go"), [(signal.SIGINT, True), (signal.SIGTERM, False)])
def test_a_signal_ends_a_render_whose_read_has_stalled(stop, lets_go):
    program = STALLING_RENDER.format(lets_go=lets_go, cleanup_seconds=600 if lets_go else 1)
    with running("-c", program, "render", "scene.ply", "-o", "a.png") as process:
        wait_for(process, lambda: os.path.exists("stalled"))
        process.send_signal(stop)
        messages = process.communicate(timeout=120)[1]
    assert process.returncode == 130
    assert "splatview: interrupted" in messages and "Traceback" not in messages


def test_ctrl_c_while_a_local_cluster_starts_is_one_line():
    def worker_is_importing():
        with suppress(psutil.Error):
            for child in psutil.Process(process.pid).children():
                if "spawn_main" in " ".join(child.cmdline()) and child.cpu_times().user > 0.1:
                    return True

    line = "-m splatview render scene.ply -o out/ --orbit 2000 --cluster local"
    with running(*line.split()) as process:
        wait_for(process, worker_is_importing)
        os.killpg(process.pid, signal.SIGINT)  # A terminal signals every process of the command.
        messages = process.communicate(timeout=120)[1]
    assert (process.returncode, messages) == (130, "splatview: interrupted\n")
