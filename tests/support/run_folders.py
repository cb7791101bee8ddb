"""Small training runs in each trainer's layout, whose photographs are pictures that the tests choose."""

import json
from dataclasses import replace

import numpy as np
import pycolmap
from PIL import Image

import splatview as sv

from support.camera_files import (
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
        path.with_name("new.ply").replace(path)  # a scene is told by its content, so this is a checkpoint too
    else:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def numbered(folder, cameras, size=None):
    """Photographs whose grey level is ten times their index."""
    for index, camera in enumerate(cameras):
        width, height = size or (camera.width, camera.height)
        put(folder / camera.name, np.full((height, width, 3), 10 * index, np.uint8))


def colmap_dataset(folder, cameras, *lens, kind="binary", model="sparse/0"):
    reconstruction = colmap_model(cameras, *lens)
    for index, point in enumerate(scene().means):
        track = [pycolmap.TrackElement(1, 0)] if index == 3 else []
        reconstruction.add_point3D(point, pycolmap.Track(track))
    write_colmap(folder / model, reconstruction, kind)
    numbered(folder / "images", cameras)
    return folder


def inria_run(folder, cameras=None, **settings):
    """Its dataset is folder/data, and its test views come first in cameras.json."""
    cameras = cameras or views()
    numbered(folder / "data/images", cameras)
    listed = sorted(cameras, key=lambda camera: cameras.index(camera) % 8 > 0)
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
    """As if trained from within folder, in COLMAP's own world unless the settings say otherwise."""
    colmap_dataset(folder / "data", views(), *lens, kind=kind)
    settings = {"data_dir": "data", "data_factor": 1, "normalize_world_space": False, **settings}
    lines = [f"{key}: {json.dumps(value)}" for key, value in settings.items()]
    tagged = "strategy: !!python/object:gsplat.strategy.default.DefaultStrategy {a: !!python/tuple [1, 2]}"
    put(folder / "results/run/cfg.yml", "\n".join([*lines, tagged]))
    put(folder / "results/run/ckpts/ckpt_6999_rank0.pt", splats or scene())
    return folder / "results/run"


def nerfstudio_run(folder, cameras=None, *, data="[data]", fields=(), parser=(), model=()):
    """Its dataset's world is the scene's, doubled in size."""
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
