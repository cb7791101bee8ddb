"""Runs of LichtFeld Studio, as it writes them up to October 2025."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ...camera import Camera, Matrix
from ...common.metrics import Conventions
from ...errors import FormatError
from ...splats import Splats
from ..cameras import colmap, read_cameras
from ..cameras.common import CameraFile
from .photos import Photo, Preparation, Size
from .trainer import DatasetView, Trainer, rescaled

# The camera files that the trainer looks for, in its order.
CAMERA_FILES = (
    *(f"{folder}/images{suffix}" for suffix in colmap.SUFFIXES for folder in ("sparse/0", "sparse", ".")),
    "transforms_train.json",
    "transforms.json",
)
HALF_TURN_ABOUT_Y = np.diag([-1.0, 1, -1, 1])  # what the trainer does to the world of a transforms.json
PREPARATION = Preparation(filter="interpolate")
# Later versions have these switches, which change the test pictures.
LATER_OPTIONS = "mip_filter", "undistort", "use_ppisp"


class LichtFeld(Trainer):
    """The settings are in a project file, or for older versions in training_config.json."""

    name = "LichtFeld Studio"
    MODELS = ("splat_#.ply",)
    CONFIGS = "project.lfs", "training_config.json"
    METRICS = Conventions(rounded=False, border="zero")

    def _is_run(self) -> bool:
        config = self._config_file() if self._holds_given() else None
        if config is None:
            return False
        # Other programs have a training_config.json too, so that counts only beside a model.
        return config.suffix == ".lfs" or bool(self.whole_run().models())

    def _config_file(self) -> Path | None:
        if self.given.suffix == ".lfs":
            return self.given
        if file := super()._config_file():
            return file
        # The user may have named the project. Listing the folder for every scene file would be slow.
        may_be_own = os.path.isdir(self.given) or self.given.name.startswith("splat_")
        return min(self.folder.glob("*.lfs"), default=None) if may_be_own else None

    def _dataset_setting(self, name: str) -> str:
        section = "data" if "data" in self.config else "dataset"
        return f"{section}.{name}"

    def _training_setting(self, name: str) -> str:
        section = "training.optimization" if "training" in self.config else "optimization"
        return f"{section}.{name}"

    def _dataset(self) -> Path:
        return self.find_dataset(self.config.path(self._dataset_setting("data_path")), *CAMERA_FILES)

    @cached_property
    def _camera_file(self) -> CameraFile:
        paths = (self._dataset() / name for name in CAMERA_FILES)
        return read_cameras(next(path for path in paths if os.path.exists(path)))

    @cached_property
    def _used_gut(self) -> bool:
        """Tell whether --gut was given. It is not recorded, but only that option trains through a lens."""
        if self.config.get(self._training_setting("gut"), False):
            return True
        if self.config.get(self._training_setting("undistort"), False):
            return False
        with suppress(FormatError, OSError):
            file = self._camera_file
            is_distorted = any(any(terms) for terms in file.distortions.values())
            is_fisheye = any(camera.projection == "fisheye" for camera in file.cameras)
            return colmap.is_part(file.path) and (is_distorted or is_fisheye)
        return False

    def splat_settings(self) -> dict[str, Any]:
        return {"kernel": "ray"} if self._used_gut else {}

    def views(self) -> list[DatasetView]:
        file = self._camera_file
        if colmap.is_part(file.path):
            views = self._colmap_views(file)
        else:
            views = [
                DatasetView(camera, Photo.in_dataset(camera, file.path.parent, PREPARATION))
                for camera in file.cameras
            ]
        holds_out = self.config.get(self._training_setting("enable_eval"), False)
        test_every = self.config.get(self._dataset_setting("test_every"), 8, minimum=1)
        return [
            DatasetView(self._at_trained_size(view), view.photo, holds_out and index % test_every == 0)
            for index, view in enumerate(views)
        ]

    def _colmap_views(self, file: CameraFile) -> list[DatasetView]:
        """List the views in the order of COLMAP's file, which this trainer does not sort."""
        images = self.config.path(self._dataset_setting("images"), "images")
        suffix = re.search(r"_([1-9][0-9]?)$", images)
        factor = int(suffix[1]) if suffix else 1
        folder = self._dataset() / images
        cameras = {camera.name: camera for camera in file.with_distortion()}
        views = []
        for name in file.image_ids:
            camera = cameras[name]
            smaller = rescaled(camera, 1 / factor, (camera.width // factor, camera.height // factor))
            views.append(DatasetView(smaller, Photo.of(camera, folder, PREPARATION)))
        return views

    def _at_trained_size(self, view: DatasetView) -> Camera:
        photo_size = view.photo.size() if view.photo else None
        return view.camera.resized(*self._trained_size(photo_size or (view.camera.width, view.camera.height)))

    def _trained_size(self, size: Size) -> Size:
        name = self._dataset_setting("resize_factor")
        if name not in self.config:
            name = self._dataset_setting("resolution")  # its name in the earliest versions
        factor = max(1, self.config.get(name, 1, minimum=-1))
        width, height = (max(1, side // factor) for side in size)
        limit = self.config.get(self._dataset_setting("max_width"), 0, minimum=-1)
        longer = max(width, height)
        if 0 < limit < longer:
            return max(1, limit * width // longer), max(1, limit * height // longer)
        return width, height

    def world(self, splats: Splats) -> Matrix:
        return np.eye(4) if colmap.is_part(self._camera_file.path) else HALF_TURN_ABOUT_Y

    def world_of_file(self, file: CameraFile, splats: Splats) -> Matrix:
        with suppress(FormatError):
            if file.path.parent.samefile(self._camera_file.path.parent):
                return self.world(splats)
        return np.eye(4)

    def approximations(self) -> Iterator[str]:
        # Optimised poses and bilateral grids belong to training views, and `antialiasing` is not used.
        if self._used_gut:
            yield "--gut: the trainer learns along rays, but scores pictures of ellipses without the lens"
        for option in LATER_OPTIONS:
            if self.config.get(self._training_setting(option), False):
                yield f"{option} is set, an option of a later version of the trainer that is not applied"
