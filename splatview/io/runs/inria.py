"""Runs of INRIA's trainer, and of those that keep its layout: Mip-Splatting and the original 2DGS."""

import math
import os
import warnings
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from ...camera import Camera, Matrix, finite_array
from ...errors import FormatError
from ..cameras import read_cameras
from ..cameras.common import blaming, fields_of, read_json
from .photos import Colour, Photo, Preparation, Size
from .trainer import BLACK, WHITE, DatasetView, Trainer

MAX_DEFAULT_WIDTH = 1600  # wider photographs are scaled down to this, unless a resolution is given
TEST_EVERY = 8
# These values of --resolution divide the size. Any other is a width.
DIVISORS = (1, 2, 4, 8)
MIP_SPLATTING_DIVISORS = (*DIVISORS, 16, 32, 64)


class Inria(Trainer):
    """The run holds its own cameras, so only the photographs need the dataset."""

    name = "INRIA"
    MODELS = "point_cloud/iteration_#/point_cloud.ply", "chkpnt#.pth"
    CONFIGS = ("cfg_args",)

    def _has_own_files(self) -> bool:
        if super()._has_own_files():
            return True
        # Any scene file may lie beside some cameras.json, so that alone does not put it in a run.
        if self.given.parent == self.folder and not os.path.isdir(self.given):
            return False
        return os.path.isfile(self.folder / "cameras.json")

    # The three trainers, and INRIA's two versions, are told apart by options that only they have.

    @property
    def _is_mip_splatting(self) -> bool:
        return "kernel_size" in self.config

    @property
    def _is_2dgs(self) -> bool:
        return "render_items" in self.config

    @property
    def _is_from_october_2024(self) -> bool:
        return "train_test_exp" in self.config

    @property
    def _learns_exposures(self) -> bool:
        return self.config.get("train_test_exp", False)

    def splat_settings(self) -> dict[str, Any]:
        if self._is_mip_splatting:
            return {"antialiased": True, "blur": self.config.get("kernel_size", 0.1)}
        return {"antialiased": True} if self.config.get("antialiasing", False) else {}

    def may_hide_antialiasing(self) -> bool:
        return self._is_from_october_2024 and not self._is_mip_splatting and "antialiasing" not in self.config

    def background(self) -> Colour:
        return WHITE if self.config.get("white_background", False) else BLACK

    def planes(self) -> dict[str, Any]:
        return {"near": 0.2} if self.config else {}

    def views(self) -> list[DatasetView]:
        if not os.path.isfile(self.folder / "cameras.json"):
            return []
        cameras = read_cameras(self.folder / "cameras.json").cameras
        dataset = self._dataset()
        if dataset and _is_blender(dataset):
            views = self._blender_views(cameras, dataset)
        else:
            views = self._colmap_views(cameras, dataset)
        return self._at_trained_size(views)

    def _dataset(self) -> Path | None:
        contents = self.config.path("images", "images"), "transforms_train.json", "metadata.json"
        try:
            return self.find_dataset(self.config.path("source_path"), *contents)
        except FormatError:
            if self.data:
                raise
            return None

    def _preparation(self) -> Preparation:
        # None of the three masks a photograph by its alpha. 2DGS resizes each channel alone.
        return Preparation(resizes_with_alpha=not self._is_2dgs)

    def _colmap_views(self, cameras: list[Camera], dataset: Path | None) -> list[DatasetView]:
        tests = _test_indices([camera.name for camera in cameras]) if self.config.get("eval", False) else ()
        test_names = {cameras[index].name for index in tests}
        images = dataset and dataset / self.config.path("images", "images")
        views = []
        for index, camera in enumerate(cameras):
            if self._learns_exposures and camera.name in test_names and index not in tests:
                continue  # the left half of a test view is trained on, so the view is listed again
            photo = Photo.of(camera, images, self._preparation()) if images else None
            views.append(DatasetView(camera, photo, index in tests))
        return views

    def _blender_views(self, cameras: list[Camera], dataset: Path) -> list[DatasetView]:
        # cameras.json has only the stems of the images, which the two splits share, so the dataset is read.
        test = read_cameras(dataset / "transforms_test.json").cameras
        train = read_cameras(dataset / "transforms_train.json").cameras
        holds_out = self.config.get("eval", False)
        frames = test + train if holds_out else train + test
        if len(frames) != len(cameras):
            raise FormatError(f"{dataset}: has {len(frames)} views, but the run has {len(cameras)}")
        preparation = Preparation(matte=self.background())
        if self._is_from_october_2024 and self.background() == BLACK:
            preparation = self._preparation()  # this version reads the files again, without compositing
        return [
            DatasetView(
                camera,
                Photo.in_dataset(camera, dataset, preparation, frame.name),
                is_test=holds_out and index < len(test),
            )
            for index, (camera, frame) in enumerate(zip(cameras, frames, strict=True))
        ]

    def _at_trained_size(self, views: list[DatasetView]) -> list[DatasetView]:
        sizes: dict[Size, Size] = {}  # by the stated size, so that only one photograph of each is opened
        resized = []
        for view in views:
            stated = view.camera.width, view.camera.height
            if stated not in sizes:
                photo_size = view.photo.size() if view.photo else None
                sizes[stated] = self._trained_size(*(photo_size or stated))
            resized.append(view._replace(camera=view.camera.resized(*sizes[stated])))
        return resized

    def _trained_size(self, width: int, height: int) -> Size:
        resolution = self.config.get("resolution", -1, minimum=-1) if self.config else 1
        if resolution in (MIP_SPLATTING_DIVISORS if self._is_mip_splatting else DIVISORS):
            return round(width / resolution), round(height / resolution)
        new_width = resolution if resolution > 0 else min(width, MAX_DEFAULT_WIDTH)
        factor = width / new_width
        return math.floor(width / factor), math.floor(height / factor)

    def in_split_order(self, cameras: Sequence[Camera]) -> list[Camera]:
        return sorted(cameras, key=lambda camera: camera.name)

    @cached_property
    def _exposures(self) -> dict[str, Any] | None:
        path = self.folder / "exposure.json"
        if not path.is_file():
            warnings.warn(f"{path} is missing, so the learnt exposures are not applied", stacklevel=2)
            return None
        with blaming(path):
            return fields_of(read_json(path, "a 3x4 matrix for each image's name"))

    def exposure(self, camera: Camera) -> Matrix | None:
        if not self._learns_exposures or self._exposures is None:
            return None
        with blaming(self.folder / "exposure.json"):
            return finite_array(f"the exposure of {camera.name!r}", self._exposures[camera.name], (3, 4))

    def scored_columns(self, width: int) -> slice:
        return slice(width // 2, None) if self._learns_exposures else slice(None)

    def approximations(self) -> Iterator[str]:
        model = next(iter(self.models()), None)
        saved_plys = [file for file in self.whole_run().models() if file.suffix == ".ply"]
        if model and self._is_mip_splatting and model.suffix != ".ply":
            yield f"{model.name} lacks Mip-Splatting's 3D filter, which only the run's PLY files hold"
        has_exposures = self._learns_exposures and os.path.isfile(self.folder / "exposure.json")
        if model and has_exposures and model not in saved_plys[:1]:
            yield "--train_test_exp: exposure.json belongs to the newest PLY, and not to this model"
        dataset = self._dataset()
        if dataset is None:
            return
        if _is_blender(dataset) and self._is_from_october_2024 and self.background() == WHITE:
            yield (
                "--white_background: this version of the trainer compares with Blender images that it "
                "has not put on white, and splatview puts them on white"
            )
        is_usual_dataset = _is_blender(dataset) or os.path.exists(dataset / "sparse")
        if self._is_mip_splatting and not is_usual_dataset and os.path.isfile(dataset / "metadata.json"):
            yield "the dataset is Mip-Splatting's multi-scale Blender, whose metadata.json is not read"


def _is_blender(dataset: Path) -> bool:
    return os.path.isfile(dataset / "transforms_train.json") and not os.path.exists(dataset / "sparse")


def _test_indices(names: list[str]) -> set[int]:
    """Find the views that --eval held out, from the order of the names in cameras.json.

    The trainer lists the test views and then the training views, each in name order. The place where the
    order starts again gives the split, even for forks that hold out other views than every eighth.
    """
    if "r_0" in names[1:]:  # a Blender dataset, whose splits each count from r_0
        return set(range(names.index("r_0", 1)))
    restarts = [index for index in range(1, len(names)) if names[index] <= names[index - 1]]
    if len(restarts) == 1:
        return set(range(restarts[0]))
    in_name_order = sorted(range(len(names)), key=names.__getitem__)
    return set(in_name_order[::TEST_EVERY])
