"""Small training runs in each trainer's layout, whose photographs are pictures that the tests choose."""

import json
from dataclasses import replace

import numpy as np
import pycolmap
import yaml
from PIL import Image

import splatview as sv

from support.camera_files import (
    blender_document,
    colmap_model,
    inria_document,
    ring,
    transforms_document,
    write_colmap,
    write_json,
)

NERFSTUDIO_CONFIG = """\
!!python/object:nerfstudio.engine.trainer.TrainerConfig
_target: !!python/name:nerfstudio.engine.trainer.Trainer ''
data: &id003 !!python/object/apply:pathlib.PosixPath {data}
pipeline: !!python/object:nerfstudio.pipelines.base_pipeline.VanillaPipelineConfig
  datamanager: !!python/object:nerfstudio.data.datamanagers.full_images_datamanager.FullImageDatamanagerConfig
    data: *id003
    dataparser: !!python/object:nerfstudio.data.dataparsers.nerfstudio_dataparser.DataParserConfig {parser}
  model: !!python/object:nerfstudio.models.splatfacto.SplatfactoModelConfig {model}
"""


def scene():
    random = np.random.default_rng(3)
    means = random.exponential(0.25, (80, 3)) * (1.5, 0.6, 1) - 0.25  # no half turn maps it onto itself
    sizes, colours = random.uniform(0.05, 0.15, (80, 3)), random.random((80, 3))
    return sv.Splats.from_colors(means, random.normal(size=(80, 4)), sizes, np.full(80, 0.8), colours)


def views(count=9, **size):
    return ring(names=[f"{index:02d}.png" for index in range(count)], **size)


def put(path, content):
    """Write splats, a picture, text or bytes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, np.ndarray):
        Image.fromarray(content).save(path)
    elif isinstance(content, sv.Splats):
        content.save(path.with_name("new.ply"))
        path.with_name("new.ply").replace(path)  # content decides, so a PLY can stand for a checkpoint
    else:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def numbered(folder, cameras, size=None):
    """Write photographs whose grey level is ten times their index."""
    for index, camera in enumerate(cameras):
        width, height = size or (camera.width, camera.height)
        put(folder / camera.name, np.full((height, width, 3), 10 * index, np.uint8))


def numbers(run, cameras):
    """Return the indices that `numbered` gave these cameras' photographs."""
    return [round(run.photo(camera).mean() / 10) for camera in cameras]


def blender_dataset(folder):
    """Write three opaque black training images and two transparent test images."""
    for split, cameras in ("train", ring(5)[:3]), ("test", ring(5)[3:]):
        named = [replace(camera, name=f"./{split}/r_{index}") for index, camera in enumerate(cameras)]
        write_json(folder / f"transforms_{split}.json", blender_document(named))
        for camera in named:
            put(
                folder / f"{camera.name}.png",
                np.full((32, 48, 4), (0, 0, 0, 255 * (split == "train")), np.uint8),
            )


def colmap_dataset(folder, cameras, *lens, kind="binary", model="sparse/0"):
    reconstruction = colmap_model(cameras, *lens)
    for index, point in enumerate(scene().means):
        track = [pycolmap.TrackElement(1, 0)] if index == 3 else []
        reconstruction.add_point3D(point, pycolmap.Track(track))
    write_colmap(folder / model, reconstruction, kind)
    numbered(folder / "images", cameras)
    return folder


def inria_run(folder, cameras=None, **settings):
    """Write an INRIA run. Its dataset is folder/data, and its test views come first in cameras.json."""
    cameras = cameras or views()
    numbered(folder / "data/images", cameras)
    listed = sorted(cameras, key=lambda camera: cameras.index(camera) % 8 != 0)
    stems = [replace(camera, name=camera.name.removesuffix(".png")) for camera in listed]
    write_json(folder / "run/cameras.json", inria_document(stems))
    settings = {"eval": True, "resolution": -1, "source_path": str(folder / "data"), **settings}
    put(
        folder / "run/cfg_args",
        f"Namespace({', '.join(f'{key}={value!r}' for key, value in settings.items())})",
    )
    put(folder / "run/point_cloud/iteration_7000/point_cloud.ply", scene())
    return folder / "run"


def gsplat_run(folder, *lens, splats=None, kind="binary", **settings):
    """Write a gsplat run that was started in folder, by default in COLMAP's own world."""
    colmap_dataset(folder / "data", views(), *lens, kind=kind)
    settings = {"data_dir": "data", "data_factor": 1, "normalize_world_space": False, **settings}
    lines = [f"{key}: {json.dumps(value)}" for key, value in settings.items()]
    tagged = "strategy: !!python/object:gsplat.strategy.default.DefaultStrategy {a: !!python/tuple [1, 2]}"
    put(folder / "results/run/cfg.yml", "\n".join([*lines, tagged]))
    put(folder / "results/run/ckpts/ckpt_6999_rank0.pt", splats or scene())
    return folder / "results/run"


def nerfstudio_run(folder, cameras=None, *, data="[data]", fields=(), parser=(), model=()):
    """Write a splatfacto run. Its dataset's world is the scene's, doubled in size."""
    cameras = cameras or views(20)
    numbered(folder / "data/images", cameras)
    doubled = [replace(c, view=np.diag([2, 2, 2, 1]) @ c.view @ np.diag([0.5, 0.5, 0.5, 1])) for c in cameras]
    frames = [replace(camera, name=f"./images/{camera.name}") for camera in reversed(doubled)]
    write_json(folder / "data/transforms.json", transforms_document(frames) | dict(fields))
    run = folder / "outputs/splatfacto/today"
    write_json(run / "dataparser_transforms.json", {"transform": np.eye(4)[:3].tolist(), "scale": 0.5})
    text = NERFSTUDIO_CONFIG.format(data=data, parser=json.dumps(dict(parser)), model=json.dumps(dict(model)))
    put(run / "config.yml", text)
    put(run / "nerfstudio_models/step-000029999.ckpt", scene())
    return run


def brush_run(folder, cameras=None, *lens, args=None):
    """Write Brush's exports beside a COLMAP dataset, which has `args` as its args.txt."""
    colmap_dataset(folder / "data", cameras or views(), *lens)
    if args:
        put(folder / "data/args.txt", args)
    return put(folder / "data_exports/export_30000.ply", scene()).parent


def lichtfeld_run(folder, *lens, cameras=None, data=(), optimization=()):
    """Write a LichtFeld Studio project, with the defaults of its dataset's settings."""
    colmap_dataset(folder / "data", cameras or views(), *lens)
    defaults = {"data_path": str(folder / "data"), "images": "images", "resize_factor": -1, "max_width": 3840}
    project = {
        "data": {**defaults, "test_every": 8, **dict(data)},
        "training": {"optimization": {"enable_eval": True, **dict(optimization)}},
    }
    write_json(folder / "output/project.lfs", project)
    return put(folder / "output/splat_30000.ply", scene()).parent


def threedgrut_run(folder, *lens, splats=None, **sections):
    """Write a 3DGUT run of 3DGRUT. Each keyword is a top-level section of its config."""
    colmap_dataset(folder / "data", views(), *lens)
    run = folder / "runs/data-0101_120000"
    put(run / "parsed.yaml", yaml.safe_dump({"path": "data", "dataset": {"type": "colmap"}, **sections}))
    put(run / "ours_7000/ckpt_7000.pt", scene()[:10])
    put(run / "ckpt_last.pt", splats or scene())
    return run
