"""Runs of Brush, which exports to a folder beside its dataset and trains in that dataset's world."""

import math
import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import Image

from ...camera import Camera
from ...errors import FormatError
from ..cameras import KNOWN_FILES, read_cameras
from ..cameras.common import read_json
from .config import Config
from .photos import Photo, Preparation, Size
from .trainer import BLACK, DatasetView, Trainer

EXPORTS_SUFFIX = "_exports"
DEFAULT_MAX_RESOLUTION = 1920
MAX_DATASET_FILES = 1_000_000


class BrushDataset:
    """The files of a dataset. Brush fixes no layout: it finds each file by how its path ends."""

    __slots__ = ("_by_name", "_masked_stems", "folder")

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._by_name: dict[str, list[PurePosixPath]] = defaultdict(list)
        self._masked_stems: set[str] = set()
        for count, path in enumerate(self._walk()):
            if count == MAX_DATASET_FILES:
                raise FormatError(f"{folder}: holds over {MAX_DATASET_FILES:,} files, so it is no dataset")
            if "masks" in path.parts:
                self._masked_stems.add(path.stem.lower().removesuffix(".mask"))
            else:
                self._by_name[path.name.lower()].append(path)

    def _walk(self) -> Iterator[PurePosixPath]:
        """Yield every file. A folder at the top may be a link, and deeper links are not followed."""
        for entry in self.folder.iterdir():
            if not entry.is_dir():
                yield PurePosixPath(entry.name)
            for parent, _, names in os.walk(entry):
                relative = PurePosixPath(Path(parent).relative_to(self.folder).as_posix())
                yield from (relative / name for name in names)

    def ending_in(self, name: str) -> list[PurePosixPath]:
        """List, in order, the paths that end in this name or relative path, whatever their case."""
        parts = PurePosixPath(name.lower().replace("\\", "/")).parts or ("",)
        candidates = self._by_name.get(parts[-1], [])
        ending = "/" + "/".join(parts)
        return sorted(path for path in candidates if f"/{path}".lower().endswith(ending))

    def first(self, *names: str) -> Path | None:
        """Find a file with the first of these names that any file has."""
        for name in names:
            if paths := self.ending_in(name):
                return self.folder / paths[0]
        return None

    def json_files(self) -> list[Path]:
        named = (paths for name, paths in self._by_name.items() if name.endswith(".json"))
        return [self.folder / path for paths in named for path in paths]

    @property
    def has_masks(self) -> bool:
        return bool(self._masked_stems)

    def has_mask(self, image_name: str) -> bool:
        image = PurePosixPath(image_name.lower())
        return image.name in self._masked_stems or image.stem in self._masked_stems


class Brush(Trainer):
    """Brush saves no settings. It reads some from an args.txt in the dataset, and so does this class."""

    name = "Brush"
    MODELS = ("export_#.ply",)

    @cached_property
    def _dataset(self) -> BrushDataset | None:
        if not (self.folder.name.endswith(EXPORTS_SUFFIX) or self.data):
            return None
        beside = os.fspath(self.folder).removesuffix(EXPORTS_SUFFIX)
        return BrushDataset(self.find_dataset(beside, "."))

    @cached_property
    def config(self) -> Config:
        folder = self.data or Path(os.fspath(self.folder).removesuffix(EXPORTS_SUFFIX))
        return Config(folder / "args.txt" if os.path.isfile(folder / "args.txt") else None)

    def views(self) -> list[DatasetView]:
        dataset = self._dataset
        if dataset is None:
            return []
        if models := sorted(dataset.ending_in("cameras.bin") + dataset.ending_in("cameras.txt")):
            return self._held_out_by_flag(self._colmap_views(dataset, models))
        json_files = dataset.json_files()
        train = json_files[0] if len(json_files) == 1 else None
        train = train or dataset.first("transforms.json", "transforms_train.json")
        if train is None:
            raise FormatError(f"{dataset.folder}: holds neither a COLMAP model nor a transforms.json")
        views = self._transforms_views(dataset, train)
        test = dataset.first("transforms_val.json", "transforms_test.json")
        if test is None:
            return self._held_out_by_flag(views)
        return views + [view._replace(is_test=True) for view in self._transforms_views(dataset, test)]

    def _colmap_views(self, dataset: BrushDataset, models: list[PurePosixPath]) -> list[DatasetView]:
        """Read the COLMAP model that has the most images."""
        files = []
        for model in models:
            with suppress(FormatError):
                files.append(read_cameras(dataset.folder / model))
        if not files:
            files.append(read_cameras(dataset.folder / models[0]))  # this raises its error again
        largest = max(files, key=lambda file: len(file.cameras))
        views = []
        for camera in self._subsampled(largest.with_distortion()):
            paths = dataset.ending_in(camera.name) or [PurePosixPath("images", camera.name)]
            photo = Photo.in_dataset(camera, dataset.folder, self._preparation(camera), str(paths[0]))
            views.append(DatasetView(camera, photo))
        return self._at_trained_size(views)

    def _transforms_views(self, dataset: BrushDataset, path: Path) -> list[DatasetView]:
        cameras, document = read_cameras(path).with_distortion(), read_json(path, KNOWN_FILES)
        for index, frame in enumerate(document["frames"]):
            # Brush uses four terms, and only if the file names one of OpenCV's models.
            model = frame.get("camera_model") or document.get("camera_model")
            terms = cameras[index].distortion[:4] if str(model).upper().startswith("OPENCV") else ()
            cameras[index] = replace(cameras[index], distortion=terms)
        views = [
            DatasetView(camera, Photo.in_dataset(camera, path.parent, self._preparation(camera)))
            for camera in self._subsampled(cameras)
        ]
        return self._at_trained_size(views)

    def _subsampled(self, cameras: list[Camera]) -> list[Camera]:
        step = self.config.get("subsample-frames", 1, minimum=1)
        return cameras[::step][: self.config.get("max-frames", len(cameras), minimum=1)]

    def _held_out_by_flag(self, views: list[DatasetView]) -> list[DatasetView]:
        every = self.config.get("eval-split-every", 0, minimum=1)
        if not every:
            return views
        return [view._replace(is_test=index % every == 0) for index, view in enumerate(views)]

    def _preparation(self, camera: Camera) -> Preparation:
        has_mask = self._dataset is not None and self._dataset.has_mask(camera.name)
        alpha_mode = self.config.get("alpha-mode", "masked" if has_mask else "transparent")
        matte = None if alpha_mode == "masked" else BLACK
        return Preparation(matte, Image.Resampling.LANCZOS, reduces_jpeg=True)

    def _at_trained_size(self, views: list[DatasetView]) -> list[DatasetView]:
        """Size each camera by its photograph. As in Brush, a view whose photograph is missing is left out."""
        limit = self.config.get("max-resolution", DEFAULT_MAX_RESOLUTION, minimum=1)
        present = [view for view in views if view.photo and view.photo.exists()]
        resized = []
        for view in present or views:  # with no photographs at all, the cameras are still worth having
            camera, photo = view.camera, view.photo
            size = camera.width, camera.height
            if photo and (photo_size := photo.size()):
                is_jpeg = photo.locate().suffix.lower() in (".jpg", ".jpeg")
                size = _decoded_jpeg_size(photo_size, limit) if is_jpeg else photo_size
            resized.append(view._replace(camera=camera.resized(*_limited_size(size, limit))))
        return resized

    def approximations(self) -> Iterator[str]:
        has_masks = self._dataset is not None and self._dataset.has_masks
        if has_masks and self.config.get("alpha-mode", "masked") == "transparent":
            yield "--alpha-mode transparent: the trainer blacks out its photographs by the dataset's masks"


def _decoded_jpeg_size(size: Size, limit: int) -> Size:
    """Brush decodes a JPEG at the smallest of its built-in scales whose longer side reaches the limit."""
    for divisor in 8, 4, 2:
        width, height = (math.ceil(side / divisor) for side in size)
        if max(width, height) >= limit:
            return width, height
    return size


def _limited_size(size: Size, limit: int) -> Size:
    """Shrink the longer side to the limit. Brush truncates in float32, which may lose one more pixel."""
    if max(size) <= limit:
        return size
    scale = np.float32(limit) / np.float32(max(size))
    width, height = (max(1, int(np.float32(side) * scale)) for side in size)
    return width, height
