"""Brush, which exports to a folder beside its dataset, and trains in that dataset's world."""

import os

from ..cameras import locate, names_are_paths, read_cameras
from .photos import Photo
from .trainer import BLACK, Trainer, View

LONGEST = 1920  # pixels
EXPORTS = "_exports"
SPLITS = "transforms_train.json", "transforms_val.json", "transforms_test.json"


class Brush(Trainer):
    name = "Brush"
    MODELS = ("export_#.ply",)

    def views(self) -> list[View]:
        if not (self.folder.name.endswith(EXPORTS) or self.data):
            return []
        beside = os.fspath(self.folder).removesuffix(EXPORTS)
        dataset = self.dataset(beside, "sparse", "colmap", "transforms.json", SPLITS[0])
        files = [dataset / name for name in SPLITS if os.path.isfile(dataset / name)][:2] or [locate(dataset)]
        views = []
        for index, file in enumerate(files):
            images = "" if names_are_paths(file) else "images/"
            for camera in read_cameras(file).with_lenses():
                factor = max(1, max(camera.width, camera.height) / LONGEST)
                photo = Photo.in_dataset(dataset, images + camera.name, BLACK)
                size = round(camera.width / factor), round(camera.height / factor)
                views.append(View(camera.resized(*size), photo, test=index > 0))
        return views
