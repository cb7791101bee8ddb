"""Runs of NVIDIA's 3DGRUT, the trainer of 3DGUT and 3DGRT."""

import warnings
from collections.abc import Iterator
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
from .gsplat import downscaled_views
from .gsplat_world import world_of_model
from .photos import Colour, Photo, Preparation
from .trainer import BLACK, WHITE, DatasetView, Trainer, rescaled

# The value of each setting that splatview's "ray" kernel reproduces.
REPRODUCED_SETTINGS: dict[str, Any] = {
    "render.method": "3dgut",
    "render.particle_kernel_degree": 2,
    "render.splat.k_buffer_size": 0,
    "render.splat.global_z_order": True,
    "model.density_activation": "sigmoid",
    "model.scale_activation": "exp",
    "model.feature_type": "sh",
    "post_processing.method": "",
}


class ThreeDGrut(Trainer):
    """The trainer draws along each pixel's ray, through the dataset's own lenses."""

    name = "3DGRUT"
    MODELS = "export_last.ply", "ckpt_last.pt", "ours_#/ckpt_#.pt"
    CONFIGS = ("parsed.yaml",)
    METRICS = Conventions(rounded=False, border="reflect", clamped=False)

    def _is_run(self) -> bool:
        return self._holds_given() and self._has_own_files()

    def splat_settings(self) -> dict[str, Any]:
        degree = self.config.get("render.particle_kernel_degree", 2)
        if degree != 2:
            warnings.warn(
                f"{self.folder}: its particles have a kernel of degree {degree}, as 3DGRT's do, "
                "and are drawn as Gaussians",
                stacklevel=2,
            )
        return {"kernel": "ray"}

    def background(self) -> Colour:
        is_drawn = self.config.get("model.background.name", "") != "skip-background"
        return WHITE if is_drawn and self.config.get("model.background.color", "") == "white" else BLACK

    def planes(self) -> dict[str, Any]:
        return {"near": 0.2} if self.config.get("render.method", "3dgut") == "3dgut" else {}

    def _dataset(self, *contents: str) -> Path:
        return self.find_dataset(self.config.path("path"), *contents)

    @cached_property
    def _colmap_model(self) -> CameraFile:
        return read_cameras(locate(self._dataset("sparse/0") / "sparse/0"))

    def views(self) -> list[DatasetView]:
        kind = self.config.get("dataset.type", "colmap")
        if kind == "colmap":
            return self._colmap_views()
        if kind == "nerf":
            return self._blender_views()
        raise FormatError(f"{self.folder}: its dataset.type is {kind!r}; only 'colmap' and 'nerf' are read")

    def _colmap_views(self) -> list[DatasetView]:
        cameras, dataset = self._colmap_model.with_distortion(), self._dataset("sparse/0")
        factor = self.config.get("dataset.downsample_factor", 1, minimum=1)
        if self.config.get("dataset.gsplat_image_downscale", False):
            views = downscaled_views(cameras, dataset, factor)
        else:
            folder = dataset / ("images" if factor == 1 else f"images_{factor}")
            views = [_view_at_photos_size(camera, folder, factor) for camera in cameras]
        interval = self.config.get("dataset.test_split_interval", 8, minimum=-np.inf)
        if interval <= 0:
            return views
        return [view._replace(is_test=index % interval == 0) for index, view in enumerate(views)]

    def _blender_views(self) -> list[DatasetView]:
        dataset = self._dataset("transforms_train.json")
        is_white = self.config.get("model.background.color", "") == "white"
        preparation = Preparation(matte=WHITE if is_white else BLACK)
        return [
            DatasetView(camera, Photo.in_dataset(camera, dataset, preparation), split == "test")
            for split in ("train", "test")
            for camera in read_cameras(dataset / f"transforms_{split}.json").cameras
        ]

    def world(self, splats: Splats) -> Matrix:
        if self.config.get("dataset.normalize_world_space", False):
            return world_of_model(self._colmap_model, splats)
        return np.eye(4)

    def world_of_file(self, file: CameraFile, splats: Splats) -> Matrix:
        if not colmap.is_part(file.path):
            return np.eye(4)
        try:
            return self.world(splats)
        except FormatError:  # the dataset has moved, and this model stands for it
            return world_of_model(file, splats)

    def approximations(self) -> Iterator[str]:
        for name, reproduced in REPRODUCED_SETTINGS.items():
            value = self.config.get(name, reproduced)
            if value != reproduced:
                yield f"{name} is {value!r}, which is not reproduced"
        for name in "dataset.camera_names", "dataset.camera_ids":
            if name in self.config:
                yield f"{name}: the trainer splits only some of the cameras, and splatview splits them all"


def _view_at_photos_size(camera: Camera, folder: Path, factor: int) -> DatasetView:
    """The trainer takes the photograph as it is, and divides the intrinsics by the nearest whole factor."""
    photo = Photo.of(camera, folder, Preparation())
    size = photo.size() or (camera.width // factor, camera.height // factor)
    whole_factor = max(1, round(camera.height / size[1]))
    return DatasetView(rescaled(camera, 1 / whole_factor, size), photo)
