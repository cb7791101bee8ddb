"""nerfstudio's splatfacto, with its own dataparser or that for COLMAP or Blender."""

import math
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

import numpy as np
from PIL import ImageColor

from ...camera import Camera
from ...common.metrics import Conventions
from ..cameras import KINDS, read_cameras
from ..cameras.common import CameraFile, read_json
from ..cameras.world import moved, world_transform
from .photos import Colour, Photo
from .trainer import BLACK, WHITE, Trainer, View
from .undistortion import Undistortion, to_pinhole

PARSER = "pipeline.datamanager.dataparser"
BACKGROUNDS = {"black": BLACK, "white": WHITE, "random": (0.1490, 0.1647, 0.2157)}  # the last, once trained
LONGEST = 1600  # pixels, beyond which photographs are halved


class Nerfstudio(Trainer):
    name = "nerfstudio"
    MODELS = "nerfstudio_models/step-#.ckpt", "step-#.ckpt"
    CONFIGS = ("config.yml",)
    MARKS = ("dataparser_transforms.json",)
    METRICS = Conventions(rounded=False, border="cut")

    def settings(self) -> dict[str, Any]:
        antialiased = self.config.get("pipeline.model.rasterize_mode", "classic") == "antialiased"
        return {"antialiased": True} if antialiased else {}

    def background(self) -> Colour:
        name = self.config.get("pipeline.model.background_color", "random") if self.config else "black"
        return BACKGROUNDS.get(name, BLACK)

    def undistortion(self, camera: Camera) -> Undistortion:
        return to_pinhole(camera, exact=True) if camera.lens else super().undistortion(camera)

    def views(self) -> list[View]:
        if not (self.config or self.data):
            return []
        places = "pipeline.datamanager.data", "data", f"{PARSER}.data"
        typed = next(filter(None, map(self.config.path, places)), "")
        if f"{PARSER}.colmap_path" in self.config:
            return self._colmap_views(typed)
        if f"{PARSER}.alpha_color" in self.config:
            return self._blender_views(typed)
        return self._transforms_views(typed)

    def _transforms_views(self, typed: str) -> list[View]:
        names_file = typed.endswith(".json")
        folder, name = os.path.split(typed) if names_file else (typed, "transforms.json")
        path = (
            self.data
            if self.data and self.data.is_file()
            else self.dataset(typed and (folder or "."), name) / name
        )
        file, document = read_cameras(path), read_json(path, KINDS)
        if names_file and "applied_transform" not in document:
            file.applied = np.eye(4)  # nerfstudio then misses the colmap folder that would imply one
        cameras = sorted(self._in_scene(file), key=lambda camera: PurePosixPath(camera.name))

        def photo(camera: Camera, factor: int) -> Photo:
            name = f"images_{factor}/{PurePosixPath(camera.name).name}" if factor > 1 else camera.name
            return Photo.in_dataset(path.parent, name, self.background())

        factor = self._factor(cameras[0], lambda factor: bool(photo(cameras[0], factor).size()))
        listed = document.get("test_filenames") or document.get("val_filenames")
        return self._split(cameras, [photo(camera, factor) for camera in cameras], factor, listed)

    def _colmap_views(self, typed: str) -> list[View]:
        model = self.config.path(f"{PARSER}.colmap_path")
        dataset = self.dataset(typed, model)
        file = read_cameras(dataset / model)
        cameras = sorted(self._in_scene(file), key=lambda camera: file.ids[camera.name])
        factor = self._factor(cameras[0], lambda _: True)
        images = self.config.path(f"{PARSER}.images_path", "images") + (f"_{factor}" if factor > 1 else "")
        photos = [Photo(dataset / images, camera.name, self.background()) for camera in cameras]
        listing = dataset / "test_list.txt"
        listed = listing.read_text("utf-8-sig").splitlines() if listing.is_file() else None
        return self._split(cameras, photos, factor, listed)

    def _blender_views(self, typed: str) -> list[View]:
        dataset = self.dataset(typed, "transforms_train.json")
        red, green, blue, *_ = ImageColor.getrgb(self.config.get(f"{PARSER}.alpha_color", "white"))
        matte = red / 255, green / 255, blue / 255
        return [
            View(camera, Photo.in_dataset(dataset, camera.name, matte), split == "test")
            for split in ("train", "test")
            for camera in self._in_scene(read_cameras(dataset / f"transforms_{split}.json"))
        ]

    def _in_scene(self, file: CameraFile) -> list[Camera]:
        return moved(file.with_lenses(), world_transform(self.folder, file))

    def _factor(self, camera: Camera, exists: Callable[[int], bool]) -> int:
        factor = 1
        while max(camera.width, camera.height) / factor > LONGEST and exists(2 * factor):
            factor *= 2
        return self.config.get(f"{PARSER}.downscale_factor", factor, least=1)

    def _split(self, cameras: list[Camera], photos: list[Photo], factor: int, listed: Any) -> list[View]:
        names = [PurePosixPath(camera.name) for camera in cameras]
        if listed:
            chosen = set(map(PurePosixPath, listed))
            tests = [name in chosen for name in names]
        else:
            tests = self._tests(names)
        views = []
        for camera, photo, test in zip(cameras, photos, tests, strict=True):
            # Tools round a downscaled size either way, so the photograph has the last word.
            width, height = (factor > 1 and photo.size()) or (camera.width // factor, camera.height // factor)
            K = np.diag([1 / factor, 1 / factor, 1]) @ camera.K
            views.append(View(replace(camera, K=K, width=width, height=height), photo, test))
        return views

    def _tests(self, names: list[PurePosixPath]) -> list[bool]:
        match self.config.get(f"{PARSER}.eval_mode", "fraction"):
            case "interval":
                every = self.config.get(f"{PARSER}.eval_interval", 8, least=1)
                return [index % every == 0 for index in range(len(names))]
            case "filename":
                return ["train" not in name.name for name in names]
            case "all":
                return [True] * len(names)
        count = math.ceil(len(names) * min(self.config.get(f"{PARSER}.train_split_fraction", 0.9), 1))
        trained = set(np.linspace(0, len(names) - 1, count, dtype=int).tolist())
        return [index not in trained for index in range(len(names))]
