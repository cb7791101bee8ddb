"""INRIA's trainer, and those that keep its layout: Mip-Splatting and the original 2DGS."""

import math
import os
from collections.abc import Container, Sequence
from typing import Any

from ...errors import FormatError
from ..cameras import read_cameras
from .photos import Colour, Photo
from .trainer import BLACK, WHITE, Trainer, View

WIDEST = 1600  # unless a resolution is given
TEST_EVERY = 8


class Inria(Trainer):
    name = "INRIA"
    MODELS = "point_cloud/iteration_#/point_cloud.ply", "chkpnt#.pth"
    CONFIGS = ("cfg_args",)

    def _is_marked(self) -> bool:
        # Any scene may lie beside some cameras.json, so that marks only the folder and its models' folder.
        loose = self.given.parent == self.folder and not os.path.isdir(self.given)
        return super()._is_marked() or (not loose and os.path.isfile(self.folder / "cameras.json"))

    def settings(self) -> dict[str, Any]:
        if "kernel_size" in self.config:  # Mip-Splatting
            return {"antialiased": True, "blur": self.config.get("kernel_size", 0.1)}
        return {"antialiased": True} if self.config.get("antialiasing", False) else {}

    def background(self) -> Colour:
        return WHITE if self.config.get("white_background", False) else BLACK

    def planes(self) -> dict[str, Any]:
        return {"near": 0.2} if self.config else {}

    def views(self) -> list[View]:
        if not os.path.isfile(self.folder / "cameras.json"):
            return []
        cameras = read_cameras(self.folder / "cameras.json").cameras
        photos, tests = self._photos_and_tests([camera.name for camera in cameras])
        sizes: dict[tuple[int, int], tuple[int, int]] = {}  # one photograph speaks for all of its size
        views = []
        for index, (camera, photo) in enumerate(zip(cameras, photos, strict=True)):
            if (stated := (camera.width, camera.height)) not in sizes:
                sizes[stated] = self._trained_size(*((photo and photo.size()) or stated))
            test = index in tests and self.config.get("eval", False)
            views.append(View(camera.resized(*sizes[stated]), photo, test))
        return views

    def _photos_and_tests(self, names: list[str]) -> tuple[Sequence[Photo | None], Container[int]]:
        """Each camera's photograph, and the indices of those that --eval holds out."""
        each_eighth = set(sorted(range(len(names)), key=names.__getitem__)[::TEST_EVERY])
        images = self.config.path("images", "images")
        try:
            dataset = self.dataset(self.config.path("source_path"), images, "transforms_train.json")
        except FormatError:
            if self.data:
                raise
            # The cameras are in the run, so only photographs are lost. Each Blender split starts at r_0.
            return [None] * len(names), range(names.index("r_0", 1)) if "r_0" in names[1:] else each_eighth
        if os.path.exists(dataset / "sparse") or not os.path.isfile(dataset / "transforms_train.json"):
            return [Photo(dataset / images, name, self.background()) for name in names], each_eighth
        # cameras.json has only the stems of a Blender dataset's images, which its two splits share.
        test, train = (
            read_cameras(dataset / f"transforms_{split}.json").cameras for split in ("test", "train")
        )
        cameras = test + train if self.config.get("eval", False) else train + test
        if len(cameras) != len(names):
            raise FormatError(f"{dataset}: has {len(cameras)} views, but the run has {len(names)}")
        return [Photo.in_dataset(dataset, c.name, self.background()) for c in cameras], range(len(test))

    def _trained_size(self, width: int, height: int) -> tuple[int, int]:
        resolution = self.config.get("resolution", -1, least=-1) if self.config else 1
        if resolution in (1, 2, 4, 8):
            return round(width / resolution), round(height / resolution)
        factor = width / (resolution if resolution > 0 else min(width, WIDEST))
        return math.floor(width / factor), math.floor(height / factor)
