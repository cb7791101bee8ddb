"""Time what hosts do: move many instances, step a simulator, capture many frames and update a scene.

python benchmarks/embedding.py SHARED_FOLDER [--method M] [--tiny]
"""

import argparse
import itertools
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from harness import Loop, camera_of, grid_offsets, load, repeated, views, wall_ms
from numpy.typing import NDArray

import splatview as sv
from splatview.splats import ARRAYS
from splatview.testing import psnr

MIN_PSNR = 48
POSES = 16


@dataclass(frozen=True)
class Setting:
    """What all measurements share. `playbot` and `plant` are two scenes of the shared folder."""

    playbot: sv.Splats
    plant: sv.Splats
    camera: sv.Camera
    method: str
    frames: int
    shrink: int  # divides the sides of the images


def check(what: str, image: object, expected: NDArray[np.uint8]) -> float:
    """Return the image's PSNR, or exit if it is wrong, so that no time is reported for a wrong picture."""
    score = psnr(image, expected)
    if score < MIN_PSNR or not expected.any():
        raise SystemExit(f"{what}: the image is empty or wrong ({score:.1f} dB)")
    return score


def placed(parts: Sequence[sv.Splats], offsets: NDArray[np.float32]) -> sv.Splats:
    """Return one Splats that holds each part at its offset."""
    arrays = {name: np.concatenate([getattr(part, name) for part in parts]) for name in ARRAYS}
    arrays["means"] += np.repeat(offsets, [len(part) for part in parts], axis=0)
    return replace(parts[0], **arrays)


def motion(offsets: NDArray[np.float32], scale: float = 1) -> NDArray[np.float64]:
    """Return poses (POSES, N, 4, 4) of objects that rock about Y. The first pose is not turned."""
    angles = 0.2 * np.sin(2 * np.pi * np.arange(POSES) / POSES)[:, None]
    poses = np.tile(np.eye(4), (POSES, len(offsets), 1, 1))
    poses[..., 0, 0] = poses[..., 2, 2] = np.cos(angles)
    poses[..., 0, 2], poses[..., 2, 0] = np.sin(angles), -np.sin(angles)
    poses[..., :3, :3] *= scale
    poses[..., :3, 3] = offsets
    return poses


def move_each(instances: Sequence[sv.Instance], matrices: NDArray[np.float64]) -> None:
    for instance, matrix in zip(instances, matrices, strict=True):
        instance.transform = matrix


def many_instances(setting: Setting, stride: int, different: bool) -> str:
    """Time 200 moving objects, each made of every stride-th splat of playbot, beside one merged scene.

    If `different`, each object has its own Splats. Otherwise they all share one.
    """
    count, offsets = len(setting.playbot) // stride, grid_offsets(20, 10, 2)
    if different:
        parts = [setting.playbot[index % stride :: stride][:count] for index in range(200)]
    else:
        parts = [setting.playbot[::stride][:count]] * 200
    size = {"width": setting.camera.width, "height": setting.camera.height}
    camera = sv.Camera.look_at((0, -12, -22), (0, 0, -2), **size)
    with sv.Renderer(placed(parts, offsets), method=setting.method) as renderer:
        loop = Loop(renderer, camera)
        as_one_ms, expected = wall_ms(loop.frame, loop.wait, setting.frames), loop.image()
    with sv.Renderer(method=setting.method) as renderer:
        instances, loop = [renderer.add(part) for part in parts], Loop(renderer, camera)
        poses = motion(offsets)
        cycle = itertools.cycle(poses)

        def moving(move: Callable[[NDArray[np.float64]], None]) -> float:
            def frame() -> None:
                move(next(cycle))
                loop.frame()

            return wall_ms(frame, loop.wait, setting.frames)

        in_turn_ms = moving(lambda matrices: move_each(instances, matrices))
        at_once_ms = moving(lambda matrices: setattr(renderer, "transforms", matrices))
        renderer.transforms = poses[0]
        loop.frame()
        score = check("200 instances", loop.image(), expected)
    return (
        f"| {200 if different else 1} | {200 * count:,} | {as_one_ms:.3f} "
        f"| {in_turn_ms:.3f} | {in_turn_ms / as_one_ms:.2f} "
        f"| {at_once_ms:.3f} | {at_once_ms / as_one_ms:.2f} | {score:.1f} |"
    )


def simulator(setting: Setting, stride: int) -> str:
    """Playbot and 30 moving objects, each every stride-th splat of plant, seen by four cameras.

    Colour and depth are in NumPy at the end of every step.
    """
    size = {"width": 640 // setting.shrink, "height": 480 // setting.shrink}
    plant = setting.plant[::stride]
    eyes = (0, -1, -2), (2, -1, 0), (0, -1, 2), (-2, -1, 0)
    cameras = [sv.Camera.look_at(eye, (0, -0.3, 0), **size) for eye in eyes]
    with sv.Renderer(setting.playbot, method=setting.method) as renderer:
        plants = [renderer.add(plant) for _ in range(30)]
        cycle = itertools.cycle(motion(grid_offsets(6, 5, 0.4), scale=0.3))

        def step() -> list[sv.Frame]:
            move_each(plants, next(cycle))
            return list(renderer.capture_many(cameras, depth=True))

        step_ms = wall_ms(step, lambda: None, setting.frames)
        for frame, camera in zip(step(), cameras, strict=True):
            alone = renderer.capture(camera, depth=True)
            check("simulator", frame, alone.rgb)
            if not (np.allclose(frame.depth, alone.depth, rtol=0.01) and np.any(frame.depth)):
                raise SystemExit("simulator: the depth is empty or wrong")
    count = len(setting.playbot) + 30 * len(plant)
    return f"Simulator, {count:,} splats: {step_ms:.2f} ms a step, {1000 / step_ms:.0f} steps a second"


def capturing(setting: Setting) -> str:
    with sv.Renderer(setting.playbot, method=setting.method) as renderer:
        latest: list[sv.Frame] = []

        def batch() -> None:
            for frame in renderer.capture_many([setting.camera] * 2 * setting.frames):
                latest[:] = [frame]

        many = wall_ms(batch, lambda: None, 1) / (2 * setting.frames)
        single = wall_ms(lambda: renderer.capture(setting.camera), lambda: None, setting.frames)
        loop = Loop(renderer, setting.camera)
        loop.frame()
        check("capture_many", latest[0], loop.image())
    return f"capture_many: {1000 / many:.0f} frames a second; capture: {1000 / single:.0f}"


def updating(setting: Setting) -> str:
    """Time an update, until the data is on the GPU and a frame of it is drawn."""
    scene = repeated(setting.playbot, grid_offsets(3, 2, 2))
    with sv.Renderer(scene, method=setting.method) as renderer:
        expected, loop = renderer.capture(setting.camera).rgb, Loop(renderer, setting.camera)
        times = []
        for splats in [scene[1000:], scene] * 5:
            start = time.perf_counter()
            renderer.instances[0].update(splats)
            loop.frame()
            loop.wait()
            times.append(1000 * (time.perf_counter() - start))
        check("update", loop.image(), expected)
    return f"update and a frame, {scene!r}: {np.median(times):.1f} ms"


def moving_scene(setting: Setting) -> str:
    """Time a frame of splats that move, turn and fade, beside the same moment as plain splats."""
    still = repeated(setting.playbot, grid_offsets(3, 2, 2))
    random, count = np.random.default_rng(0), len(still)
    displacement, spin = random.normal(0, 0.002, (count, 3, 3)), random.normal(0, 0.1, (count, 4))
    moving = replace(still, motion=sv.Motion(random.random(count), np.full(count, 2.0), displacement, spin))
    camera = sv.Camera.look_at(
        (0, -2, -4), (0, 0, 0), width=setting.camera.width, height=setting.camera.height
    )
    with sv.Renderer(moving.at(0.5), method=setting.method) as renderer:
        loop = Loop(renderer, camera, storage=True)
        still_ms, expected = wall_ms(loop.frame, loop.wait, setting.frames), loop.image()
    with sv.Renderer(moving, method=setting.method) as renderer:
        loop, (instance,) = Loop(renderer, camera, storage=True), renderer.instances
        times = itertools.cycle(np.linspace(0.4, 0.6, POSES).tolist())

        def frame() -> None:
            instance.time = next(times)
            loop.frame()

        moving_ms = wall_ms(frame, loop.wait, setting.frames)
        instance.time = 0.5
        loop.frame()
        score = check("a moving scene", loop.image(), expected)
    return f"{count:,} moving splats: {moving_ms:.3f} ms, and {still_ms:.3f} still; {score:.1f} dB"


def masking(setting: Setting) -> str:
    """Measure the time that a new mask of hidden splats adds to a frame."""
    scene = repeated(setting.plant, grid_offsets(11, 8, 1))
    masks = itertools.cycle(np.random.default_rng(0).random((2, len(scene))) < 0.5)
    with sv.Renderer(scene, method=setting.method) as renderer:
        loop, (instance,) = Loop(renderer, setting.camera, storage=True), renderer.instances

        def frame(changes_mask: bool) -> None:
            if changes_mask:
                instance.hidden = next(masks)
            loop.frame_within(0)

        changing, steady = (wall_ms(partial(frame, changes), loop.wait, 10) for changes in (True, False))
        shown = sv.Renderer(scene[~instance.hidden], method=setting.method).capture(setting.camera)
        check("hidden splats", loop.image(), shown.rgb)
    return f"A new mask for {len(scene):,} splats: {changing - steady:.2f} ms"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, help="the folder with scenes/ and reference/")
    parser.add_argument("--method", default="auto")
    parser.add_argument("--tiny", action="store_true", help="few splats and pixels, to try it without a GPU")
    args = parser.parse_args()
    named = views(args.shared)
    playbot, plant = (load(args.shared / "scenes" / named[n]["scene"]) for n in ("playbot-front", "plant"))
    camera = camera_of(named["playbot-front"])
    setting = Setting(playbot, plant, camera, args.method, frames=50, shrink=1)
    if args.tiny:
        setting = Setting(
            playbot[::100], plant[::500], camera.resized(192, 108), args.method, frames=1, shrink=10
        )
    with sv.Renderer(method=args.method) as renderer:
        print(f"{renderer.adapter.name}, method {renderer.method}, {setting.camera.width} pixels wide")
    for stride in 4, 1:
        print(simulator(setting, stride), flush=True)
    for measure in capturing, updating, moving_scene, masking:
        print(measure(setting), flush=True)
    columns = "Different Splats | Splats | As one, ms | Moved in turn | Ratio | Moved at once | Ratio | dB"
    print(f"\n200 moving instances\n\n| {columns} |\n{'|---' * 8}|")
    for stride, different in itertools.product((200, 25), (False, True)):
        print(many_instances(setting, stride, different), flush=True)


if __name__ == "__main__":
    main()
