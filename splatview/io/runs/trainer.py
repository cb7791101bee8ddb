"""The base class for reading one trainer's run: its folder, models, settings and views."""

import math
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from ...camera import Camera, Matrix
from ...common.metrics import Conventions
from ...errors import FormatError
from ...splats import Splats
from ..cameras.common import CameraFile
from ..diagnosis import HEAD
from .config import Config
from .photos import Colour, Photo, Size
from .undistortion import Undistortion

BLACK, WHITE = (0.0, 0.0, 0.0), (1.0, 1.0, 1.0)
GIVE_DATA = "give the dataset's folder to --data, or to load_run as data="
MAX_MODEL_DEPTH = 3  # how far below the run's folder a model lies: point_cloud/iteration_N/point_cloud.ply


class DatasetView(NamedTuple):
    """One photograph of a run's dataset, with its camera.

    Attributes:
        camera: The camera at the size that was trained on, with the distortion of its lens.
        photo: The photograph, or None where the dataset is not found.
        is_test: Whether the view was held out of training.
    """

    camera: Camera
    photo: Photo | None
    is_test: bool = False


@dataclass
class Trainer:
    """Reads a run of one trainer. A subclass says where its trainer differs from the defaults here.

    Attributes:
        folder: The run's folder.
        given: The path that the user gave, which is the folder or something in it.
        data: The dataset that the user gave, in place of the one that the run names.
    """

    folder: Path
    given: Path
    data: Path | None = None

    name: ClassVar[str]
    # Where trained scenes are saved. Each # is a number, and the first is the step. A name with no number
    # is the final model. Of two models of one step, that of the earlier pattern is preferred.
    MODELS: ClassVar[tuple[str, ...]] = ()
    CONFIGS: ClassVar[tuple[str, ...]] = ()  # the names that the file of settings may have
    ALSO_REQUIRED: ClassVar[tuple[str, ...]] = ()  # what must lie beside a config that has a common name
    METRICS: ClassVar[Conventions] = Conventions(rounded=True, border="zero")

    # Finding the run and its files

    @classmethod
    def of(cls, path: Path, data: Path | None) -> Self | None:
        """Return this trainer's run that the path is or lies in, if there is one."""
        given = Path(os.path.abspath(path))
        folders = [given, *given.parents[:MAX_MODEL_DEPTH]]
        for folder in reversed(folders):
            run = cls(folder, given, data)
            if run._is_run():
                return run
        return None

    def _is_run(self) -> bool:
        return self._holds_given() and (self._has_own_files() or bool(self._saved_models()))

    def _holds_given(self) -> bool:
        """Tell whether the given path is the folder, a file directly in it, or in a folder of models."""
        parts = self.given.relative_to(self.folder).parts
        if os.path.isdir(self.given):
            if not parts:
                return True
        elif len(parts) <= 1:
            return bool(parts)
        model_folders = [pattern.partition("/")[0] for pattern in self.MODELS if "/" in pattern]
        return any(_match(folder, parts[0]) for folder in model_folders)

    def _has_own_files(self) -> bool:
        """Tell whether the folder is this trainer's, even before a model is saved in it."""
        others_exist = all(os.path.exists(self.folder / name) for name in self.ALSO_REQUIRED)
        return others_exist and self._config_file() is not None

    def _config_file(self) -> Path | None:
        files = (self.folder / name for name in self.CONFIGS)
        return next((file for file in files if os.path.isfile(file)), None)

    def _saved_models(self) -> list[Path]:
        scope = self.folder if self.given == self._config_file() else self.given
        steps = {}
        for pattern in self.MODELS:
            files = sorted(self.folder.glob(pattern.replace("#", "*"))) if os.path.isdir(scope) else [scope]
            for file in files:
                match = _match(pattern, file.relative_to(self.folder).as_posix())
                if match and file.is_relative_to(scope) and os.path.isfile(file):
                    steps[file] = int(match[1]) if match.groups() else math.inf
        return sorted(steps, key=lambda file: -steps[file])

    def models(self) -> list[Path]:
        """List the trainer's own model files at or below the given path, newest first."""
        return self._saved_models()

    def whole_run(self) -> Self:
        """Return the same run as if its folder had been given."""
        return replace(self, given=self.folder)

    @cached_property
    def config(self) -> Config:
        return Config(self._config_file())

    def find_dataset(self, typed: str, *contents: str) -> Path:
        """Find the dataset, which is the first candidate folder that holds any of `contents`.

        `typed` is its path in the run's settings. That is often relative, to a folder that is not recorded.
        """
        if self.data is None and not typed:
            raise FormatError(f"{self.folder}: the run names no dataset; {GIVE_DATA}")
        if self.data:
            candidates = [self.data]
        else:
            starts = self.folder, *self.folder.parents, Path()
            candidates = [start / os.path.expanduser(typed) for start in starts]
        for candidate in candidates:
            if any(os.path.exists(candidate / name) for name in contents):
                return candidate
        if self.data:
            raise FormatError(f"{self.data}: is not this run's dataset, as it has no {' or '.join(contents)}")
        raise FormatError(f"{self.folder}: the run's dataset is no longer at {typed!r}; {GIVE_DATA}")

    # How the trainer draws

    def splat_settings(self) -> dict[str, Any]:
        """Return the arguments of Splats that the run records and its model files do not."""
        return {}

    def may_hide_antialiasing(self) -> bool:
        """Tell whether the run may have been trained with antialiasing although nothing records that."""
        return False

    def background(self) -> Colour:
        return BLACK

    def planes(self) -> dict[str, Any]:
        """Return Camera's `near` and `far`, where the trainer's differ from the defaults."""
        return {}

    def views(self) -> list[DatasetView]:
        """List every view, in the world that `world` starts from."""
        raise NotImplementedError

    def world(self, splats: Splats) -> Matrix:
        """Return the change from the world of `views` to that of the trained splats."""
        return np.eye(4)

    def world_of_file(self, file: CameraFile, splats: Splats) -> Matrix:
        """Return the change from the world of a dataset's camera file to that of the trained splats."""
        return np.eye(4)

    def undistortion(self, camera: Camera) -> Undistortion:
        """Say what the trainer makes of a camera with distortion. By default it trains through the lens."""
        return Undistortion(camera)

    # How the trainer scores

    def in_split_order(self, cameras: Sequence[Camera]) -> list[Camera]:
        """Order the views' cameras as the trainer does before it holds out every Nth."""
        return list(cameras)

    def exposure(self, camera: Camera) -> Matrix | None:
        """Return the (3, 4) colour transform learnt for this view: `rgb @ matrix[:, :3] + matrix[:, 3]`."""
        return None

    def scored_columns(self, width: int) -> slice:
        """Return the columns of a picture that count towards its metrics."""
        return slice(None)

    def approximations(self) -> Iterator[str]:
        """Name each option of this run that changes its test pictures in a way that is not reproduced."""
        return iter(())


def _match(pattern: str, name: str) -> re.Match[str] | None:
    """Match a name against a pattern in which each # stands for a number."""
    return re.fullmatch(re.escape(pattern).replace(r"\#", "([0-9]+)"), name)


def rescaled(camera: Camera, scale: float, size: Size) -> Camera:
    """Scale a camera's intrinsics exactly, and give it a size that may have been rounded."""
    width, height = size
    return replace(camera, K=np.diag([scale, scale, 1]) @ camera.K, width=width, height=height)


def ply_header_has(path: Path, text: bytes) -> bool:
    if path.suffix.lower() != ".ply" or not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        header, _, _ = file.read(HEAD).partition(b"end_header")
    return text in header
