"""One renderer goes through random public calls, and must always draw what a fresh one does."""

import numpy as np
import pytest

import splatview as sv

from support.embedding.hosting import CAMERA, STORAGE, cloud, draw, placement, texture

SCENES = [cloud(count, degree, seed=count) for count, degree in [(0, 0), (5, 1), (40, 0), (256, 0), (300, 1)]]
SIZES = (1, 1), (17, 9), (24, 16), (40, 33)
BLACK = 0, 0, 0


class Program:
    """Makes the calls, and keeps its own account of what they should have left."""

    def __init__(self, method, seed):
        self.random, self.renderer = np.random.default_rng(seed), sv.Renderer(method=method)
        self.placed, self.streams = {}, []
        self.resize()
        self.add()
        self.add()

    def any_of(self, choices):
        return list(choices)[self.random.integers(len(choices))]

    def pose(self):
        return placement(self.random.normal(0, 0.5, 3), self.random.normal(size=4))

    def add(self):
        splats, transform = self.any_of(SCENES), self.pose()
        self.placed[self.renderer.add(splats, transform)] = {"splats": splats, "transform": transform}

    def remove(self):
        if len(self.placed) > 1:
            self.renderer.remove(instance := self.any_of(self.placed))
            del self.placed[instance]

    def update(self):
        instance, splats = self.any_of(self.placed), self.any_of(SCENES)
        instance.update(splats)
        self.placed[instance]["splats"] = splats

    def assign(self):
        values = {
            "transform": self.pose(),
            "visible": self.random.random() < 0.6,
            "tint": self.random.uniform(0.3, 1, 4),
            "crop": self.any_of([None, ((-1, -1, -1), self.random.random(3))]),
        }
        instance, name = self.any_of(self.placed), self.any_of(values)
        setattr(instance, name, values[name])
        self.placed[instance][name] = values[name]

    def move_all(self):
        self.renderer.transforms = poses = [self.pose() for _ in self.placed]
        for settings, pose in zip(self.placed.values(), poses, strict=True):
            settings["transform"] = pose

    def resize(self):
        self.camera = CAMERA.resized(*(size := self.any_of(SIZES)))
        self.target = texture(self.renderer.device, size=size, usage=STORAGE)

    def encode(self):
        for _ in range(2):  # a repeated frame is kept
            draw(self.renderer, self.target, self.camera, background=BLACK)

    def batch(self):
        worlds = [[self.pose() for _ in self.placed] for _ in range(2)]
        tints = np.zeros((2, len(self.placed), 4))
        self.renderer.capture_batch(self.camera, [CAMERA.view] * 2, transforms=worlds, tints=tints)

    def pick(self):
        self.renderer.pick(self.camera, 0, 0)

    def abandon(self):
        encoder = self.renderer.device.create_command_encoder()
        self.renderer.encode(encoder, self.camera, self.target, background=BLACK)
        stream = self.renderer.capture_many(self.any_of([list, iter])([self.camera] * 4))
        next(stream)
        self.streams = [*self.streams[-1:], stream]

    def blunder(self):
        renderer, instance, nans = self.renderer, self.any_of(self.placed), np.full((4, 4), np.nan)
        for call in [
            lambda: renderer.add(SCENES[2], nans),
            lambda: renderer.add("scene.ply"),
            lambda: renderer.remove(SCENES[2]),
            lambda: instance.update(None),
            lambda: setattr(instance, "transform", nans),
            lambda: setattr(instance, "crop", ((1, 1, 1), (0, 0, 0))),
            lambda: setattr(instance, "tint", (0, 0, 0, -1)),
            lambda: setattr(renderer, "transforms", [np.eye(4)] * (len(self.placed) - 1) + [nans]),
            lambda: setattr(renderer, "depth_bits", 8),
            lambda: renderer.capture(self.camera, occluder=nans),
            lambda: renderer.capture(self.camera.resized(10**6, 1)),
            lambda: renderer.capture_batch(self.camera, [CAMERA.view, nans]),
            lambda: list(renderer.capture_many([self.camera, None])),
            lambda: draw(renderer, self.target, self.camera.resized(3, 3)),
        ]:
            with pytest.raises((TypeError, ValueError, sv.DeviceError)):
                call()

    def fresh(self):
        renderer = sv.Renderer(method=self.renderer.method)
        for settings in map(dict, self.placed.values()):
            instance = renderer.add(settings.pop("splats"))
            for name, value in settings.items():
                setattr(instance, name, value)
        return renderer


CALLS = "add add remove remove update assign assign move_all resize encode encode batch pick abandon blunder"


@pytest.mark.parametrize("method", ["quads", "tiles"])
@pytest.mark.long
def test_after_any_calls_a_renderer_draws_what_a_fresh_one_does(method, seed=0):
    program, pictures = Program(method, seed), set()
    for calls in program.random.permutation(CALLS.split() * 4).reshape(-1, 4):
        for call in calls:
            getattr(program, call)()
        renderer, camera = program.renderer, program.camera
        wanted = program.fresh().capture(camera, depth=True)
        drawn = draw(renderer, program.target, camera, background=BLACK)
        assert np.abs(255 * drawn[..., :3] - wanted.rgb).max() < 1.5, calls
        np.testing.assert_equal(renderer.capture(camera, depth=True).arrays(), wanted.arrays(), str(calls))
        assert renderer.instances == list(program.placed)
        pictures.add(wanted.rgba.tobytes())
    assert len(pictures) > 8
