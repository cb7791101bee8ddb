"""`splatview eval`: measure PSNR and SSIM on a run's test views, by its trainer's conventions.

The scene is the run's own model, or another one made from it, such as a cleaned or compressed copy. Such a
copy is reported beside the run's model, which shows what the change cost.
"""

import json
import os
from argparse import ArgumentParser, Namespace
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

import splatview as sv

from .. import batch
from ..camera import Matrix
from ..common.metrics import Conventions, Picture, opencv, score
from ..io.cameras.world import moved
from ..io.runs import Trainer, require_run, resolve, views_in_scene
from . import options, runs, values
from .loading import read_scene
from .messages import note, progress_bar, warn
from .stopping import stopping_between

ERROR_GAIN = 4  # most errors are too faint to see as they are
ANTIALIASING_TRIAL_VIEWS = 3
MIN_ANTIALIASING_GAIN = 0.1  # dB on those views, above which the run is taken to be antialiased

Report = dict[str, Any]  # what --json prints


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("scene", metavar="RUN|SCENE", help="a training folder, a model in one, or with --cameras any scene")
    add("--cameras", type=values.path, metavar="RUN", help="the run whose test views the scene is scored on")
    options.add_data_option(parser)
    add("-o", "--output", type=values.path, metavar="DIR", help="write render, photograph and error images")
    add("--json", action="store_true", help="print JSON")
    add("--every", type=values.at_least(1), metavar="N", help="take each Nth view in place of the test views")
    add("--approximate", action="store_true", help="score a run even if an option of it is not reproduced")
    options.add_scene_options(parser)
    options.add_renderer_options(parser, depth_bits=32)


def run(args: Namespace) -> int:
    opencv()  # if it is missing, say so before a long load
    trainer, scene_path = _find_trainer(args), resolve(args.scene)
    splats = _load(scene_path, trainer, args)
    model_path = _runs_own_model(trainer, args)
    model = None
    if model_path and not model_path.samefile(scene_path):
        model = _load_for_comparison(model_path, args)

    reference = splats if model is None else model
    trained = sv.Run(trainer, reference, views_in_scene(trainer, reference))
    cameras = _chosen_cameras(trained, trainer, args)
    approximations = _checked_approximations(trained, args)
    trained.photo(cameras[0])  # without a dataset, stop before anything is made
    to_scene = np.eye(4) if model is None else _world_of_scene(splats, trained, args)
    if args.output:
        runs.spare_photographs(trainer, args.output)
        batch.prepare_folder(args.output)

    with options.make_renderer(args) as renderer:
        if args.method == "auto" and renderer.method == "quads":
            renderer.method = "tiles"  # Quads round at every blend.
        scorer = _Scorer(renderer, trained, trainer.METRICS)
        if args.antialiased is None and trainer.may_hide_antialiasing() and scorer.fits_antialiased():
            note("the run does not record antialiasing, but fits its training views better with it")
            splats, reference = replace(splats, antialiased=True), replace(reference, antialiased=True)
        scores = scorer.score(splats, cameras, to_scene, args.output)
        report = {"trainer": trained.trainer, "model": _as_text(scene_path), **scores}
        if model_path and model is not None:
            report["baseline"] = {"model": _as_text(model_path), **scorer.score(reference, cameras)}
    if approximations:
        report["approximations"] = approximations
    print(json.dumps(report, indent=2) if args.json else _table(report))
    return 0


def _as_text(path: Path) -> str:
    return os.fsencode(path).decode(errors="replace")


def _find_trainer(args: Namespace) -> Trainer:
    if args.cameras:
        return require_run(args.cameras, args.data)
    try:
        return require_run(args.scene, args.data)
    except sv.FormatError as error:
        if os.path.isdir(args.scene):
            raise
        raise sv.FormatError(f"{error}. To score it on a run's views, add --cameras RUN") from error


def _runs_own_model(trainer: Trainer, args: Namespace) -> Path | None:
    """Find the model that the user named, or else the run's newest, or None if the run has none."""
    if trainer.models():
        return resolve(args.cameras or args.scene)
    return next(iter(trainer.whole_run().models()), None)


def _load(path: Path, trainer: Trainer, args: Namespace) -> sv.Splats:
    """Load a scene. Most formats cannot state a kernel or a blur, so the run's replace the defaults."""
    splats = read_scene(path, args)
    unstated = {
        name: value
        for name, value in trainer.splat_settings().items()
        if getattr(splats, name) == getattr(sv.Splats, name)
    }
    return options.with_overrides(replace(splats, **unstated) if unstated else splats, args)


def _load_for_comparison(path: Path, args: Namespace) -> sv.Splats | None:
    # The flags that say how to read a file are meant for the scene, so they are not passed on.
    try:
        return options.with_overrides(sv.load(path), args)
    except sv.FormatError as error:
        warn(f"going on without the run's own model to compare with: {error}")
        return None


def _chosen_cameras(trained: sv.Run, trainer: Trainer, args: Namespace) -> list[sv.Camera]:
    run_path = args.cameras or args.scene
    if not trained.cameras:
        raise runs.no_cameras(run_path)
    if args.every:
        return trainer.in_split_order(trained.cameras)[:: args.every]
    if not trained.test_cameras:
        raise sv.SplatviewError(f"{run_path}: the run has no test views; --every 8 takes each eighth view")
    return trained.test_cameras


def _checked_approximations(trained: sv.Run, args: Namespace) -> list[str]:
    """Refuse a run whose test pictures are not reproduced, unless the user accepts that."""
    approximations = trained.approximations
    if approximations and not args.approximate:
        raise sv.SplatviewError(
            f"{args.cameras or args.scene}: its figures would not be the trainer's. "
            f"{'; '.join(approximations)}. --approximate scores it anyway"
        )
    for approximation in approximations:
        warn(f"the figures are not the trainer's: {approximation}")
    return approximations


def _world_of_scene(splats: sv.Splats, trained: sv.Run, args: Namespace) -> Matrix:
    """Find the change from the run's world to that of a scene made from its model."""
    to_scene = runs.turn_of_copy(args.scene, splats, trained.splats, trained.cameras)
    if to_scene is None:
        warn(f"{args.scene} does not lie where the run's model does: it was moved, or is of another run")
        return np.eye(4)
    return to_scene


@dataclass(frozen=True, slots=True)
class _Scorer:
    """Draws scenes from a run's cameras, and scores them against its photographs."""

    renderer: sv.Renderer
    trained: sv.Run
    conventions: Conventions

    def score(
        self,
        splats: sv.Splats,
        cameras: list[sv.Camera],
        to_scene: Matrix | None = None,
        output: Path | None = None,
    ) -> Report:
        """Score each view, and save its pictures in `output`. `to_scene` leads to the splats' world."""
        instance = self.renderer.add(splats)
        in_scene = cameras if to_scene is None else moved(cameras, to_scene)
        captures = self.renderer.capture_many(in_scene, background=self.trained.background, dtype=np.float32)
        images: list[dict[str, Any]] = []
        with stopping_between(captures) as frames, progress_bar("evaluating", len(cameras), delay=0) as bar:
            for camera, stem, frame in zip(cameras, batch.file_stems(cameras), frames, strict=True):
                render, photo = self.trained.compared_pictures(camera, frame.rgb)
                images.append({"name": camera.name, **score(render, photo, self.conventions)})
                if output:
                    _side_by_side(render, photo).save(output / f"{stem}.png")
                bar.update()
        self.renderer.remove(instance)
        return {
            "splats": len(splats),
            "psnr": fmean(image["psnr"] for image in images),
            "ssim": fmean(image["ssim"] for image in images),
            "images": images,
        }

    def fits_antialiased(self) -> bool:
        """Tell whether the run was trained with antialiasing. A model fits best as it was drawn then."""
        model, held_out = self.trained.splats, set(self.trained.test_cameras)
        training = [camera for camera in self.trained.cameras if camera not in held_out]
        if not training or model.antialiased:
            return False
        step = max(1, len(training) // ANTIALIASING_TRIAL_VIEWS)
        cameras = training[::step][:ANTIALIASING_TRIAL_VIEWS]
        plain = self.score(model, cameras)["psnr"]
        antialiased = self.score(replace(model, antialiased=True), cameras)["psnr"]
        return antialiased - plain > MIN_ANTIALIASING_GAIN


def _side_by_side(render: Picture, photo: Picture) -> sv.Frame:
    error = ERROR_GAIN * abs(render.clip(0, 1) - photo)
    rgb = np.hstack([render, photo, error]).clip(0, 1)
    alpha = np.ones_like(rgb[..., :1])
    return sv.Frame(np.concatenate([rgb, alpha], axis=-1))


def _table(report: Report) -> str:
    rows = [*report["images"], report | {"name": "mean"}]
    baseline = report.get("baseline")
    if baseline:
        rows.append(baseline | {"name": "the run's"})
    # A name comes from a file, and must not steer the terminal.
    names = [row["name"] if row["name"].isprintable() else repr(row["name"]) for row in rows]
    width = max(map(len, names))
    lines = [f"{report['model']} ({report['trainer']})", f"{'view':<{width}}     PSNR     SSIM"]
    for name, row in zip(names, rows, strict=True):
        lines.append(f"{name:<{width}}  {row['psnr']:7.3f}  {row['ssim']:7.4f}")
    if baseline:
        psnr_change, ssim_change = report["psnr"] - baseline["psnr"], report["ssim"] - baseline["ssim"]
        lines.append(f"{'change':<{width}}  {psnr_change:+7.3f}  {ssim_change:+7.4f}")
        lines.append(f"{report['splats']:,} splats, against {baseline['splats']:,} in {baseline['model']}")
    return "\n".join(lines)
