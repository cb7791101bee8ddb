"""Runs of nerfstudio's splatfacto, with nerfstudio's own dataparser or that for COLMAP or Blender."""

import math
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from PIL import Image, ImageColor

from ...camera import Camera, Matrix
from ...common.metrics import Conventions
from ...errors import FormatError
from ...splats import Splats
from ..cameras import KNOWN_FILES, colmap, read_cameras
from ..cameras.common import CameraFile, read_json
from ..cameras.nerfstudio import UNRECORDED_TRANSFORM
from ..cameras.world import moved, world_transform
from .photos import Colour, Photo, Preparation
from .trainer import BLACK, WHITE, DatasetView, Trainer, rescaled
from .undistortion import Undistortion, to_pinhole

DATAMANAGER = "pipeline.datamanager"
DATAPARSER = "pipeline.datamanager.dataparser"
KNOWN_DATAPARSERS = "Nerfstudio", "ColmapDataParser", "Blender"
# A model that is trained on random backgrounds is evaluated on this dark grey.
BACKGROUNDS = {"black": BLACK, "white": WHITE, "random": (0.1490, 0.1647, 0.2157)}
MAX_AUTO_SIDE = 1600  # larger photographs are halved, unless a downscale_factor is given


class Nerfstudio(Trainer):
    """The run saves the change of world, so `views` returns cameras that are already in the splats' world."""

    name = "nerfstudio"
    MODELS = "nerfstudio_models/step-#.ckpt", "step-#.ckpt"
    CONFIGS = ("config.yml",)
    ALSO_REQUIRED = ("dataparser_transforms.json",)
    METRICS = Conventions(rounded=False, border="cut")

    def splat_settings(self) -> dict[str, Any]:
        mode = self.config.get("pipeline.model.rasterize_mode", "classic")
        return {"antialiased": True} if mode == "antialiased" else {}

    def background(self) -> Colour:
        if not self.config:
            return BLACK
        return BACKGROUNDS.get(self.config.get("pipeline.model.background_color", "random"), BLACK)

    def undistortion(self, camera: Camera) -> Undistortion:
        if camera.lens.is_panoramic:
            return Undistortion(camera)
        return to_pinhole(camera, exact=True)

    def _class_name(self, section: str) -> str:
        """Return the name of the class that a section of the config sets up, or "" if it is not recorded."""
        return self.config.get(f"{section}._target", "").rpartition(".")[2]

    def _typed_data_path(self) -> str:
        for name in f"{DATAMANAGER}.data", "data", f"{DATAPARSER}.data":
            if typed := self.config.path(name):
                return typed
        return ""

    def _preparation(self, matte: Colour | None = None) -> Preparation:
        return Preparation(matte or self.background(), Image.Resampling.BILINEAR)

    def views(self) -> list[DatasetView]:
        if not (self.config or self.data):
            return []
        if f"{DATAPARSER}.colmap_path" in self.config:
            views = self._colmap_views()
        elif f"{DATAPARSER}.alpha_color" in self.config or self._class_name(DATAPARSER) == "Blender":
            views = self._blender_views()
        else:
            views = self._transforms_views()
        # The datamanager scales once more, after the dataparser's downscale_factor.
        scale = self.config.get(f"{DATAMANAGER}.camera_res_scale_factor", 1.0, minimum=1e-6)
        if scale == 1:
            return views
        for index, view in enumerate(views):
            size = int(view.camera.width * scale), int(view.camera.height * scale)
            views[index] = view._replace(camera=rescaled(view.camera, scale, size))
        return views

    def _typed_folder_and_file(self) -> tuple[str, str]:
        """Split the data path, which names either the dataset's folder or a JSON file in it."""
        typed = self._typed_data_path()
        if typed.endswith(".json"):
            return os.path.dirname(typed) or ".", os.path.basename(typed)
        return typed, "transforms.json"

    def _transforms_path(self) -> Path:
        if self.data and self.data.is_file():
            return self.data
        folder, name = self._typed_folder_and_file()
        return self.find_dataset(folder, name) / name

    def _transforms_views(self) -> list[DatasetView]:
        path = self._transforms_path()
        file, document = read_cameras(path), read_json(path, KNOWN_FILES)
        cameras = sorted(self._in_scene(file), key=lambda camera: PurePosixPath(camera.name))

        def photo(camera: Camera, factor: int) -> Photo:
            name = camera.name if factor == 1 else f"images_{factor}/{PurePosixPath(camera.name).name}"
            return Photo.in_dataset(camera, path.parent, self._preparation(), name)

        factor = self._downscale_factor(cameras[0], lambda factor: photo(cameras[0], factor).exists())
        test_names = document.get("test_filenames") or document.get("val_filenames")
        return self._split(cameras, [photo(camera, factor) for camera in cameras], factor, test_names)

    def _colmap_views(self) -> list[DatasetView]:
        model = self.config.path(f"{DATAPARSER}.colmap_path")
        dataset = self.find_dataset(self._typed_data_path(), model)
        file = read_cameras(dataset / model)
        cameras = sorted(self._in_scene(file), key=lambda camera: file.image_ids[camera.name])
        factor = self._downscale_factor(cameras[0], lambda _: True)  # this dataparser makes missing copies
        images = self.config.path(f"{DATAPARSER}.images_path", "images")
        if factor > 1:
            images += f"_{factor}"
        photos = [Photo.of(camera, dataset / images, self._preparation()) for camera in cameras]
        listing = dataset / "test_list.txt"
        test_names = listing.read_text("utf-8-sig").splitlines() if listing.is_file() else None
        return self._split(cameras, photos, factor, test_names)

    def _blender_views(self) -> list[DatasetView]:
        dataset = self.find_dataset(self._typed_data_path(), "transforms_train.json")
        matte = None
        if colour_name := self.config.get(f"{DATAPARSER}.alpha_color", ""):
            red, green, blue, *_ = ImageColor.getrgb(colour_name)
            matte = red / 255, green / 255, blue / 255
        return [
            DatasetView(camera, Photo.in_dataset(camera, dataset, self._preparation(matte)), split == "test")
            for split in ("train", "test")
            for camera in self._in_scene(read_cameras(dataset / f"transforms_{split}.json"))
        ]

    def _in_scene(self, file: CameraFile) -> list[Camera]:
        return moved(file.with_distortion(), self._saved_world(file))

    def _saved_world(self, file: CameraFile) -> Matrix:
        # Given the JSON file itself, nerfstudio misses the colmap folder that implies an applied_transform.
        if self._typed_data_path().endswith(".json") and file.applied_transform is UNRECORDED_TRANSFORM:
            file.applied_transform = np.eye(4)
        return world_transform(self.folder, file)

    def world_of_file(self, file: CameraFile, splats: Splats) -> Matrix:
        # People also write a transforms.json by hand in the scene's world, so it must be the dataset's own.
        is_own = colmap.is_part(file.path)
        with suppress(FormatError):
            folder, _ = self._typed_folder_and_file()
            is_own = is_own or self.find_dataset(folder, file.path.name).samefile(file.path.parent)
        if is_own and self._has_own_files():
            return self._saved_world(file)
        return np.eye(4)

    def _downscale_factor(self, camera: Camera, has_copies: Callable[[int], bool]) -> int:
        factor = 1
        while max(camera.width, camera.height) / factor > MAX_AUTO_SIDE and has_copies(2 * factor):
            factor *= 2
        return self.config.get(f"{DATAPARSER}.downscale_factor", factor, minimum=1)

    def _split(
        self, cameras: list[Camera], photos: list[Photo], factor: int, test_names: Any
    ) -> list[DatasetView]:
        """Downscale the cameras, and hold out those that the dataset lists or else that eval_mode chooses."""
        names = [PurePosixPath(camera.name) for camera in cameras]
        if test_names:
            listed = {PurePosixPath(name) for name in test_names}
            are_tests = [name in listed for name in names]
        else:
            are_tests = self._held_out_by_eval_mode(names)
        views = []
        for camera, photo, is_test in zip(cameras, photos, are_tests, strict=True):
            size = camera.width // factor, camera.height // factor
            if factor > 1:
                size = photo.size() or size  # tools round a downscaled size either way
            views.append(DatasetView(rescaled(camera, 1 / factor, size), photo, is_test))
        return views

    def _held_out_by_eval_mode(self, names: list[PurePosixPath]) -> list[bool]:
        indices = range(len(names))
        match self.config.get(f"{DATAPARSER}.eval_mode", "fraction"):
            case "interval":
                interval = self.config.get(f"{DATAPARSER}.eval_interval", 8, minimum=1)
                return [index % interval == 0 for index in indices]
            case "filename":
                return ["train" not in name.name for name in names]
            case "all":
                return [True for _ in indices]
        fraction = min(self.config.get(f"{DATAPARSER}.train_split_fraction", 0.9), 1)
        trained = set(np.linspace(0, len(names) - 1, math.ceil(len(names) * fraction), dtype=int).tolist())
        return [index not in trained for index in indices]

    def approximations(self) -> Iterator[str]:
        # The camera optimiser and the bilateral grid act only in training, and so do masks without a colour.
        if not self.config:
            yield "config.yml is missing, so the trainer's default settings are assumed"
        model, dataparser = self._class_name("pipeline.model"), self._class_name(DATAPARSER)
        if model and model != "SplatfactoModel":
            yield f"the model is {model!r}, which is drawn as splatfacto"
        if dataparser and dataparser not in KNOWN_DATAPARSERS:
            yield f"the dataparser is {dataparser!r}, whose cameras and split may differ from those used"
        if f"{DATAPARSER}.mask_color" in self.config:
            yield "mask_color: the trainer paints over the masked parts of its photographs"
        if self.config.get(f"{DATAPARSER}.tiling_factor", 1) > 1:
            yield "tiling_factor: the trainer cuts its photographs into tiles, and holds out some of those"
        if any(view.camera.lens.is_panoramic for view in self.views()):
            yield "the dataset is of panoramas, which splatfacto draws as pinholes"
