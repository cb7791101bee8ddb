"""Small scenes, and a user's hands on a viewer that draws offscreen."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
from rendercanvas.offscreen import OffscreenRenderCanvas

import splatview as sv
from splatview.testing import psnr

PATIENCE = 90  # Seconds. Only a failing test waits that long.
DISPLAY_SETTINGS = (
    "DISPLAY",
    "WAYLAND_DISPLAY",
    "XDG_SESSION_TYPE",
    "RENDERCANVAS_FORCE_OFFSCREEN",
    "RENDERCANVAS_BACKEND",
)


def blobs(count=60, seed=0, scale=1.0, centre=(0, 0, 0)):
    """Solid, coloured splats in a cube, with no symmetry."""
    random = np.random.default_rng(seed)
    means = scale * random.uniform(-1, 1, (count, 3)) + centre
    scales = scale * random.uniform(0.08, 0.2, (count, 3))
    quats, colors = random.normal(size=(count, 4)), random.uniform(0.2, 1, (count, 3))
    return sv.Splats.from_colors(means, quats, scales, np.full(count, 0.95), colors)


def until(condition):
    """Wait for the condition, and return its first true value."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.03)
    return value


def ball(centre, **settings):
    """One white, round splat."""
    return sv.Splats.from_colors([centre], [[1, 0, 0, 0]], [[0.2] * 3], [1], [[1, 1, 1]], **settings)


def alike(picture, expected, min_psnr=45):
    return picture.shape == expected.shape and psnr(picture, expected) >= min_psnr


class User:
    """Sends events as a canvas would, and lets the viewer take them."""

    def __init__(self, renderer, size=(160, 120), pixel_ratio=1):
        self.canvas = OffscreenRenderCanvas(size=size, pixel_ratio=pixel_ratio)
        self.viewer = sv.Viewer(renderer, self.canvas)
        self.viewer.poll()

    def send(self, kind, **fields):
        self.canvas.submit_event({"event_type": kind, "modifiers": (), **fields})
        self.viewer.poll()

    def press(self, key, **fields):
        for kind in "key_down", "key_up":
            self.canvas.submit_event({"event_type": kind, "key": key, "modifiers": (), **fields})
        self.viewer.poll()

    def drag(self, start, end, button=1, **fields):
        self.send("pointer_down", x=start[0], y=start[1], button=button, buttons=(button,), **fields)
        self.send("pointer_move", x=end[0], y=end[1], button=0, buttons=(button,), **fields)
        self.send("pointer_up", x=end[0], y=end[1], button=button, buttons=(), **fields)

    def click(self, pixel, **fields):
        self.drag(pixel, pixel, **fields)

    def widgets(self):
        """Every widget that the interface has now."""
        regions = self.viewer.interface.describe(self.viewer.camera)
        return [widget for region in regions.values() for widget in region.walk()]

    def widget(self, id):
        return next(widget for widget in self.widgets() if widget.id == id)

    def texts(self):
        return [widget["text"] for widget in self.widgets() if widget.kind == "text"]

    def use(self, id, value=None, gesture=None):
        """Give a widget input, as a page would."""
        assert not self.widget(id)["disabled"]
        self.viewer.interface.use(id, value, gesture)
        self.viewer.poll()

    def choose(self, id, option):
        self.use(id, self.widget(id)["options"].index(option))

    def pixel_of(self, point):
        """Where on the canvas a point of the world is."""
        return self.viewer.camera.project(point)[:2] + self.viewer.picture_area[:2]

    def wait_for(self, condition):
        until(lambda: self.viewer.poll() and condition())

    def picture(self):
        return self.canvas.draw()[..., :3]

    def expected(self, **options):
        return self.viewer.renderer.capture(self.viewer.camera, **options).rgb


class Program:
    """A Python process whose output can be read while it runs."""

    def __init__(self, process, folder):
        self.process, self.folder = process, folder

    @property
    def stdout(self):
        return (self.folder / "stdout").read_text()

    @property
    def stderr(self):
        return (self.folder / "stderr").read_text()

    def wait_for(self, condition):
        def alive_and_met():
            running, value = self.process.poll() is None, condition()
            assert value or running, self.stderr
            return value

        return until(alive_and_met)

    def ends_cleanly(self):
        assert self.process.wait(PATIENCE) == 0, self.stderr
        assert not any(word in self.stderr for word in ("Traceback", "Warning", "Exception")), self.stderr


@contextmanager
def running(folder, *words, display=None, cwd=None, **settings):
    """Run Python in the folder, on the given X display or on none."""
    environment = {name: value for name, value in os.environ.items() if name not in DISPLAY_SETTINGS}
    environment |= settings | {"XDG_RUNTIME_DIR": str(folder)} | ({"DISPLAY": display} if display else {})
    with open(folder / "stdout", "w") as stdout, open(folder / "stderr", "w") as stderr:
        process = subprocess.Popen(
            [sys.executable, *map(str, words)],
            cwd=cwd or folder,
            env=environment,
            stdout=stdout,
            stderr=stderr,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # background jobs ignore it
        )
    try:
        yield Program(process, folder)
    finally:
        process.kill()
        process.wait()


def command(folder, *words, **settings):
    return running(folder, "-c", "from splatview.cli import main; exit(main())", *words, **settings)
