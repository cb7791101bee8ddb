"""Runs of gsplat's example trainers, for 3DGS, 3DGUT and 2DGS."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ...camera import Camera, Matrix
from ...common.metrics import Conventions
from ...errors import FormatError
from ...splats import Splats
from ..cameras import colmap, locate, read_cameras
from ..cameras.common import CameraFile
from ..scenes.checkpoint import rank_count
from .config import Config
from .gsplat_world import world_of_model
from .photos import Photo, Preparation
from .trainer import DatasetView, Trainer
from .undistortion import Undistortion, to_equidistant, to_pinhole

PROJECTIONS = {"pinhole": "perspective", "fisheye": "fisheye", "ortho": "orthographic"}  # by camera_model


class Gsplat(Trainer):
    """The run holds no cameras, so they are worked out again from the dataset's COLMAP model."""

    name = "gsplat"
    MODELS = "ply/point_cloud_#.ply", "ckpts/ckpt_#_rank#.pt", "ckpts/ckpt_#.pt"
    CONFIGS = "cfg.yml", "cfg.json"
    ALSO_REQUIRED = ("ckpts",)
    METRICS = Conventions(rounded=False, border="reflect")

    def models(self) -> list[Path]:
        saved = self._saved_models()
        gpu_count = rank_count(self.folder / "ckpts")
        if gpu_count == 1:
            return saved
        checkpoints = [file for file in saved if file.suffix != ".ply"]
        if saved and not checkpoints:
            raise FormatError(
                f"{saved[0]}: holds only part of the scene, because each of the run's {gpu_count} GPUs wrote "
                f"its own splats over this file; open {self.folder}, whose checkpoints hold them all"
            )
        return checkpoints

    def splat_settings(self) -> dict[str, Any]:
        if self.config.get("model_type", "").startswith("2dgs"):
            return {"kernel": "disc"}
        settings: dict[str, Any] = {}
        if self.config.get("with_eval3d", False):
            settings["kernel"] = "ray"
        if self.config.get("antialiased", False):
            settings["antialiased"] = True
        return settings

    def planes(self) -> dict[str, Any]:
        is_2dgs = "model_type" in self.config
        near, far = (0.2, 200.0) if is_2dgs else (Camera.near, Camera.far)
        near = self.config.get("near_plane", near, minimum=1e-30)
        return {"near": near, "far": self.config.get("far_plane", far, minimum=2 * near)}

    def _dataset(self) -> Path:
        data_type = self.config.get("data_type", "colmap")
        if data_type != "colmap":
            raise FormatError(f"{self.folder}: its data_type is {data_type!r}; only COLMAP datasets are read")
        return self.find_dataset(self.config.path("data_dir"), "sparse")

    @cached_property
    def _colmap_model(self) -> CameraFile:
        sparse = self._dataset() / "sparse"
        return read_cameras(locate(sparse / "0" if os.path.isdir(sparse / "0") else sparse))

    def views(self) -> list[DatasetView]:
        if not (self.config or self.data):
            return []
        # gsplat undistorts and crops for any model that has coefficients, even if they are all zero.
        cameras = self._colmap_model.with_distortion(keep_zeros=True)
        factor = self.config.get("data_factor", 4, minimum=1)
        test_every = self.config.get("test_every", 8, minimum=1)
        views = downscaled_views(cameras, self._dataset(), factor)
        return [view._replace(is_test=index % test_every == 0) for index, view in enumerate(views)]

    def world(self, splats: Splats) -> Matrix:
        if not self.config.get("normalize_world_space", True):
            return np.eye(4)
        return world_of_model(self._colmap_model, splats)

    def world_of_file(self, file: CameraFile, splats: Splats) -> Matrix:
        if not (self.config and colmap.is_part(file.path)):
            return np.eye(4)
        try:
            return self.world(splats)
        except FormatError:  # the dataset has moved, and this model stands for it
            return world_of_model(file, splats)

    def undistortion(self, camera: Camera) -> Undistortion:
        if camera.projection == "fisheye" and camera.distortion:
            undistortion = to_equidistant(camera)
        else:
            undistortion = to_pinhole(camera, exact=False)
        # The trainer draws with its camera_model, whatever the dataset's is.
        projection = PROJECTIONS.get(self.config.get("camera_model", "pinhole"), "perspective")
        return undistortion._replace(camera=replace(undistortion.camera, projection=projection))

    def approximations(self) -> Iterator[str]:
        config = self.config
        if not config:
            yield "cfg.yml is missing, so the trainer's default settings are assumed"
        # A bilateral grid belongs to one training view, so test views are drawn without it.
        post_processing = config.get("post_processing", "")
        if post_processing not in ("", "bilateral_grid"):
            yield f"post_processing is {post_processing!r}, a learnt stage that changes every picture"
        if config.get("app_opt", False):
            yield "app_opt: a network colours the trainer's pictures, and the PLY holds only its base colours"
        if config.get("with_ut", False) and not config.get("with_eval3d", False):
            yield "with_ut without with_eval3d: the trainer's ellipses come from the unscented transform"
        camera_model = config.get("camera_model", "pinhole")
        if camera_model not in PROJECTIONS:
            yield f"camera_model is {camera_model!r}, which is drawn as a pinhole"


def downscaled_views(cameras: list[Camera], dataset: Path, factor: int) -> list[DatasetView]:
    """Scale cameras by gsplat's `data_factor`, and pair them with the photographs that it uses for that."""
    first = cameras[0]
    folder, first_size = _image_folder(first, dataset, factor)
    # COLMAP may have seen the photographs at another size. The first one gives the correction for all.
    expected_size = np.array([first.width, first.height]) // factor
    stretch = np.array(first_size or expected_size) / expected_size
    views = []
    for camera in cameras:
        size = np.array([camera.width, camera.height]) // factor * stretch
        width, height = (size + 1e-6).astype(int)
        scaled = replace(camera, K=np.diag([*stretch / factor, 1]) @ camera.K, width=width, height=height)
        views.append(DatasetView(scaled, Photo.of(camera, folder, Preparation())))
    return views


def _image_folder(first: Camera, dataset: Path, factor: int) -> tuple[Path, tuple[int, int] | None]:
    """Choose the folder of photographs, and find the size at which the first camera's is used."""
    metadata = dataset / "ext_metadata.json"  # the datasets of Bilateral Guided Radiance Fields have one
    if factor == 1:
        names = ["images"]
    elif metadata.is_file() and Config(metadata).get("no_factor_suffix", False):
        names = ["images_png", "images"]
    else:
        names = [f"images_{factor}_png", f"images_{factor}"]
    originals = dataset / "images"
    for name in names:
        photo = Photo.of(first, dataset / name, Preparation())
        if not photo.exists():
            continue
        # The trainer does not use downscaled JPEGs. It makes its own copies from the originals.
        if photo.locate().suffix.lower() != ".jpg" or not os.path.isdir(originals):
            return photo.folder, photo.size()
    size = Photo.of(first, originals, Preparation()).size()
    if size is None:
        return originals, None
    return originals, (round(size[0] / factor), round(size[1] / factor))
