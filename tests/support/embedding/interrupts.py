"""Real SIGINTs in the middle of captures. An abort would end the process, so this has one of its own."""

import os
import signal
import threading
import time

import numpy as np

import splatview as sv

from support.embedding.hosting import CAMERA, SCENE

TINY_CAMERA = CAMERA.resized(12, 8)
ROUNDS = 25


def is_stopped(call, delay):
    """Python reports and drops an interrupt that comes inside a finaliser, so a few do not stop it."""
    timer = threading.Timer(delay, os.kill, (os.getpid(), signal.SIGINT))
    try:
        timer.start()
        while timer.is_alive():
            call()
        timer.join()
    except KeyboardInterrupt:
        return True
    return False


def interrupt(renderer, random):
    wanted = renderer.capture(TINY_CAMERA, depth=True).arrays()
    for call in [
        lambda: renderer.capture(TINY_CAMERA, depth=True),
        lambda: list(renderer.capture_many([TINY_CAMERA] * 3, depth=True)),
        lambda: list(renderer.capture_many(iter([TINY_CAMERA] * 4), depth=True)),
        lambda: renderer.capture_batch(TINY_CAMERA, [TINY_CAMERA.view] * 3, depth=True),
    ]:
        call()
        start, stopped = time.perf_counter(), 0
        call()
        for delay in random.uniform(0, 1.2 * (time.perf_counter() - start), ROUNDS):
            stopped += is_stopped(call, delay)
            np.testing.assert_equal(renderer.capture(TINY_CAMERA, depth=True).arrays(), wanted)
        assert stopped > ROUNDS / 2


def main(method="auto"):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a test run in the background ignores it
    interrupt(sv.Renderer(SCENE[:40], method=method), np.random.default_rng(0))
    print("survived")
