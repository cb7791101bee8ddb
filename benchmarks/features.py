"""Time features and contributions of playbot-front beside gsplat, and compare the results.

python benchmarks/features.py SHARED_FOLDER
"""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import gsplat
import numpy as np
import torch
from harness import Loop, camera_of, print_table, scene_of, tensors_of, turning, views, wall_ms

import splatview as sv
from splatview.gpu import memory, recording
from splatview.gpu.commands import Command
from splatview.render.features import FEATURE_SUMS, FeatureGroup
from splatview.render.frames.plan import PreparedFrame
from splatview.render.frames.spec import Job
from splatview.render.frames.stage import Resource, StageBuilder

CHANNELS = 16, 64, 256
VIEWS = 100
FRAMES = 10


def features_on_the_gpu(renderer: sv.Renderer, camera: sv.Camera, channels: int) -> Any:
    """Return a function that runs a capture's commands, but leaves each group of channels on the GPU."""
    engine, device, pixels = renderer._engines.current(), renderer.device, camera.width * camera.height
    group = FeatureGroup.for_attribute(device, channels, engine.table.plain_slots, pixels)
    settings = engine.settings_for(camera, engine.rows_for(camera), Job(follow_up=group), wait=True)
    attribute, cluster_rows = engine.attribute_for("feature", settings)
    frame = engine.cache.frame(settings)
    commands = [command for values in attribute for command in group_commands(frame, values, cluster_rows)]

    def draw() -> None:
        encoder = device.create_command_encoder()
        frame.record(encoder, engine.rows_for(camera))
        recording.record(encoder, commands)
        device.queue.submit([encoder.finish()])

    return draw


def group_commands(frame: PreparedFrame, values: Any, cluster_rows: Any) -> list[Command]:
    """Return the commands that blend one group into a new buffer, which no later group overwrites."""
    spec = frame.plan.spec
    image = memory.create_buffer(spec.device, "features", FEATURE_SUMS.nbytes(spec))

    def memory_of(resource: Resource) -> Any:
        return image if resource is FEATURE_SUMS else frame.plan.memory.get(resource)

    stage = spec.follow_up.stage(spec)
    named = {**frame.resources.named, "attribute_values": values, "cluster_rows": cluster_rows}
    blend, merge = stage.build(StageBuilder(stage, spec, memory_of))
    return [*blend(frame.resources._replace(named=named)), merge]


def measure_features(splats: sv.Splats, camera: sv.Camera, channels: int) -> list[str]:
    values = np.random.default_rng(0).random((len(splats), channels), np.float32)
    *shape, _, view, K = tensors_of(splats, [camera])
    arguments = *shape, torch.tensor(values, device="cuda"), view, K, camera.width, camera.height
    theirs = torch.no_grad()(lambda: gsplat.rasterization(*arguments, packed=False)[0][0])
    gsplat_ms = wall_ms(theirs, torch.cuda.synchronize, FRAMES)
    with sv.Renderer(replace(splats, attributes={"feature": values})) as renderer:
        found = torch.from_numpy(renderer.capture(camera, features="feature").features).cuda()
        psnr = -10 * torch.log10(torch.mean((found - theirs()) ** 2)).item()
        ms = wall_ms(features_on_the_gpu(renderer, camera, channels), Loop(renderer, camera).wait, FRAMES)
        numpy_ms = wall_ms(lambda: renderer.capture(camera, features="feature"), lambda: None, 1)
    return [f"{gsplat_ms:.2f}", f"{ms:.2f}", f"{gsplat_ms / ms:.2f}", f"{psnr:.1f}", f"{numpy_ms:.0f}"]


def measure_contributions(splats: sv.Splats, camera: sv.Camera, with_masks: bool) -> list[str]:
    """Both sides take their masks from NumPy, and end with the totals in NumPy."""
    cameras = turning(camera, VIEWS)
    masks = list(np.random.default_rng(0).random((4, camera.height, camera.width)) < 0.5) * (VIEWS // 4)
    *shape, _, all_views, Ks = tensors_of(splats, cameras)

    def theirs() -> Any:
        ones = torch.ones((len(splats), 1), device="cuda", requires_grad=True)
        for view, K, mask in zip(all_views.split(1), Ks.split(1), masks, strict=True):
            image = gsplat.rasterization(*shape, ones, view, K, camera.width, camera.height, packed=False)[0]
            (image[0, ..., 0] * torch.from_numpy(mask).cuda() if with_masks else image).sum().backward()
        return ones.grad[:, 0].cpu().numpy()

    gsplat_ms = wall_ms(theirs, torch.cuda.synchronize, 1)
    with sv.Renderer(splats) as renderer:
        ours = partial(renderer.contributions, cameras, masks if with_masks else None)
        ms, expected = wall_ms(ours, lambda: None, 1), theirs()
        error = np.abs(ours()[0].total - expected).sum() / expected.sum()
    return [f"{gsplat_ms:.0f}", f"{ms:.0f}", f"{gsplat_ms / ms:.2f}", f"{error:.3%}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, help="the folder with scenes/ and reference/")
    shared = parser.parse_args().shared
    view = views(shared)["playbot-front"]
    splats, camera = scene_of(shared, view), camera_of(view)
    columns = ["gsplat, ms", "splatview, ms", "Times as fast"]
    rows = {str(channels): measure_features(splats, camera, channels) for channels in CHANNELS}
    print_table(["Channels", *columns, "dB", "Into NumPy, ms"], rows)
    rows = {name: measure_contributions(splats, camera, name == "A mask") for name in ("None", "A mask")}
    print_table([f"Weights of {VIEWS} views", *columns, "Difference"], rows)


if __name__ == "__main__":
    main()
