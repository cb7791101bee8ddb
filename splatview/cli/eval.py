"""`splatview eval`: a run's PSNR and SSIM on its test views, by its trainer's conventions."""

import json
import os
from argparse import ArgumentParser, Namespace
from statistics import fmean
from typing import Any

import numpy as np

import splatview as sv

from .. import batch
from ..common.metrics import Picture, opencv, score
from ..io.runs import require_run, resolve, views_in_scene
from . import options, runs, values
from .messages import progress_bar
from .stopping import stopping_between

ERROR_GAIN = 4  # most errors are too faint to see as they are


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("run", metavar="RUN", help="a training folder, or a model in one")
    options.add_data_option(parser)
    add(
        "-o",
        "--output",
        type=values.path,
        metavar="DIR",
        help="write render, photograph and error side by side",
    )
    add("--json", action="store_true", help="print JSON")
    add("--every", type=values.at_least(1), metavar="N", help="take each Nth view in place of the test views")
    options.add_scene_options(parser)
    options.add_renderer_options(parser, depth_bits=32)
    parser.set_defaults(method="tiles")  # quads round at every blend


def run(args: Namespace) -> int:
    opencv()  # now, rather than after a long load
    trainer, model = require_run(args.run, args.data), resolve(args.run)
    splats = options.load_scene(model, args)
    trained = sv.Run(trainer, splats, views_in_scene(trainer, splats))
    cameras = _chosen(trained, args)
    trained.photo(cameras[0])  # without a dataset, stop before anything is made
    if args.output:
        runs.spare_photographs(trainer, args.output)
        batch.prepare_folder(args.output)
    images: list[dict[str, Any]] = []
    with (
        options.make_renderer(args, [splats]) as renderer,
        stopping_between(
            renderer.capture_many(cameras, background=trained.background, dtype=np.float32)
        ) as frames,
        progress_bar("evaluating", len(cameras), delay=0) as bar,
    ):
        for camera, stem, frame in zip(cameras, batch.file_stems(cameras), frames, strict=True):
            render = frame.rgb * trained.mask(camera)[..., None]
            photo = trained.photo(camera) / np.float32(255)
            images.append({"name": camera.name, **score(render, photo, trainer.METRICS)})
            if args.output:
                _side_by_side(render, photo).save(args.output / f"{stem}.png")
            bar.update()
    report = {
        "trainer": trained.trainer,
        "model": os.fsencode(model).decode(errors="replace"),
        **{metric: fmean(image[metric] for image in images) for metric in ("psnr", "ssim")},
        "images": images,
    }
    print(json.dumps(report, indent=2) if args.json else _table(report))
    return 0


def _chosen(trained: sv.Run, args: Namespace) -> list[sv.Camera]:
    if not trained.cameras:
        raise runs.no_cameras(args.run)
    if args.every:
        return sorted(trained.cameras, key=lambda camera: camera.name)[:: args.every]
    if not trained.test_cameras:
        raise sv.SplatviewError(
            f"{args.run}: the run records no test views; --every 8 takes each eighth view"
        )
    return trained.test_cameras


def _side_by_side(render: Picture, photo: Picture) -> sv.Frame:
    rgb = np.hstack([render, photo, ERROR_GAIN * abs(render.clip(0, 1) - photo)]).clip(0, 1)
    return sv.Frame(np.pad(rgb, ((0, 0), (0, 0), (0, 1)), constant_values=1))


def _table(report: dict[str, Any]) -> str:
    rows = [*report["images"], report | {"name": "mean"}]
    # A name comes from a file, and must not steer the terminal.
    names = [row["name"] if row["name"].isprintable() else repr(row["name"]) for row in rows]
    width = max(map(len, names))
    lines = [
        f"{name:<{width}}  {row['psnr']:7.3f}  {row['ssim']:.4f}"
        for name, row in zip(names, rows, strict=True)
    ]
    return "\n".join(
        [f"{report['model']} ({report['trainer']})", f"{'view':<{width}}     PSNR    SSIM", *lines]
    )
