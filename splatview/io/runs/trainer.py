"""What every trainer's run has: a folder, models, settings and views."""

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
from ..diagnosis import HEAD
from .config import Config
from .photos import Colour, Photo
from .undistortion import Undistortion

BLACK, WHITE = (0.0, 0.0, 0.0), (1.0, 1.0, 1.0)
GIVE_DATA = "give the dataset's folder to --data, or to load_run as data="


class View(NamedTuple):
    camera: Camera  # with its lens, at the size that was trained on, in the dataset's world
    photo: Photo | None  # None where the dataset is not found
    test: bool = False


@dataclass
class Trainer:
    """A run of one trainer. A subclass says where that trainer differs from these defaults."""

    folder: Path
    given: Path  # the folder, or something in it
    data: Path | None = None  # the dataset, in place of the one that the run names

    name: ClassVar[str]
    MODELS: ClassVar[tuple[str, ...]] = ()  # each # is a number, the first the step; earlier ones win a tie
    CONFIGS: ClassVar[tuple[str, ...]] = ()
    MARKS: ClassVar[tuple[str, ...]] = ()  # what must be there too, where the config has a common name
    METRICS: ClassVar[Conventions] = Conventions(rounded=True, border="zero")

    @classmethod
    def of(cls, path: Path, data: Path | None) -> Self | None:
        """The run that this path is, or lies in."""
        whole = Path(os.path.abspath(path))
        runs = (cls(folder, whole, data) for folder in reversed((whole, *whole.parents)[:4]))
        return next((run for run in runs if run._is_run()), None)

    def _is_run(self) -> bool:
        inner, is_folder = self.given.relative_to(self.folder).parts, os.path.isdir(self.given)
        if len(inner) == (0 if is_folder else 1) or any(
            inner and pattern.startswith(f"{inner[0]}/") for pattern in self.MODELS
        ):
            return self._is_marked() or bool(self.models())
        return False

    def _is_marked(self) -> bool:
        return bool(self._config_file()) and all(os.path.exists(self.folder / name) for name in self.MARKS)

    def _config_file(self) -> Path | None:
        return next((file for name in self.CONFIGS if os.path.isfile(file := self.folder / name)), None)

    def models(self) -> list[Path]:
        """The trainer's own model files that the given path stands for, newest first."""
        scope = self.folder if self.given == self._config_file() else self.given
        steps = {}
        for pattern in self.MODELS:
            files = sorted(self.folder.glob(pattern.replace("#", "*"))) if os.path.isdir(scope) else [scope]
            for file in files:
                name = file.relative_to(self.folder).as_posix()
                found = re.fullmatch(re.escape(pattern).replace(r"\#", "([0-9]+)"), name)
                if found and file.is_relative_to(scope) and os.path.isfile(file):
                    steps[file] = int(found[1]) if found.groups() else math.inf
        return sorted(steps, key=lambda file: -steps[file])

    @cached_property
    def config(self) -> Config:
        return Config(self._config_file())

    def settings(self) -> dict[str, Any]:
        """The arguments of Splats that the run records and its model files do not."""
        return {}

    def background(self) -> Colour:
        return BLACK

    def planes(self) -> dict[str, Any]:
        """`near` and `far`, where they are not Camera's own."""
        return {}

    def views(self) -> list[View]:
        raise NotImplementedError

    def world(self, cameras: Sequence[Camera], splats: Splats) -> Matrix:
        """From the world of the views' cameras to that of the splats."""
        return np.eye(4)

    def undistortion(self, camera: Camera) -> Undistortion:
        return Undistortion(replace(camera, distortion=()))

    def dataset(self, typed: str, *contents: str) -> Path:
        """The dataset at a path that was typed in some folder, most often one above the run."""
        if self.data is None and not typed:
            raise FormatError(f"{self.folder}: the run names no dataset; {GIVE_DATA}")
        for place in [self.data] if self.data else self._places(typed):
            if any(os.path.exists(place / name) for name in contents):
                return place
        if self.data:
            raise FormatError(f"{self.data}: is not this run's dataset, as it has no {' or '.join(contents)}")
        raise FormatError(f"{self.folder}: the run's dataset is no longer at {typed!r}; {GIVE_DATA}")

    def _places(self, typed: str) -> Iterator[Path]:
        for start in self.folder, *self.folder.parents, Path():
            yield start / os.path.expanduser(typed)


def ply_header_has(path: Path, text: bytes) -> bool:
    if path.suffix.lower() != ".ply" or not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return text in file.read(HEAD).partition(b"end_header")[0]
