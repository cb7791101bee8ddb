"""A dataset's photographs, found by their cameras' names and only inside the dataset."""

import os
import posixpath
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from ...errors import FormatError
from ..companions import Folder

Colour = tuple[float, float, float]

MOST_PIXELS = 1 << 28  # 16,384 a side, the most that GPUs draw
SUFFIXES = ".png", ".jpg", ".jpeg", ".PNG", ".JPG", ".JPEG", ".webp", ".tif"


class Photo(NamedTuple):
    folder: Path
    name: str  # camera files may leave out its suffix, and a downscaled copy may have another
    matte: Colour | None = None  # what shows through it; None where the trainer ignores alpha

    @classmethod
    def in_dataset(cls, dataset: Path, name: str, matte: Colour | None) -> "Photo":
        """By its path from the dataset's folder, in which the images' own folder is often a link."""
        first, _, rest = posixpath.normpath(name.replace("\\", "/")).partition("/")
        return (
            cls(dataset / first, rest, matte)
            if rest and re.fullmatch(r"\w[^:]*", first)
            else cls(dataset, name, matte)
        )

    def locate(self) -> Path:
        name = self.name.replace("\\", "/")
        names = [name, *(stem + suffix for stem in (name, os.path.splitext(name)[0]) for suffix in SUFFIXES)]
        try:
            return Folder(self.folder).locate(
                next((n for n in names if os.path.isfile(self.folder / n)), name)
            )
        except FormatError as error:
            raise FormatError(
                f"{self.folder}: holds no photograph {self.name!r}; if it is elsewhere, give --data"
            ) from error

    def size(self) -> tuple[int, int] | None:
        """None where it is missing or damaged, which matters only once it is read."""
        try:
            with self._opened() as image:
                return image.size
        except FormatError:
            return None

    def read(self, width: int, height: int) -> Image.Image:
        """In RGB, and resized bicubically, as the trainers do."""
        with self._opened() as image:
            if width * height > MOST_PIXELS:
                raise ValueError(f"its camera is {width}x{height}, over {MOST_PIXELS:,} pixels")
            if self.matte is not None and image.has_transparency_data:
                behind = Image.new("RGBA", image.size, tuple(round(255 * part) for part in self.matte))
                image = Image.alpha_composite(behind, image.convert("RGBA"))
            return image.convert("RGB").resize((width, height), Image.Resampling.BICUBIC)

    @contextmanager
    def _opened(self) -> Iterator[Image.Image]:
        path = self.locate()
        try:
            with Image.open(path, formats=("PNG", "JPEG", "WEBP", "TIFF", "BMP", "PPM")) as image:
                yield image
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
            raise FormatError(f"{path}: the photograph cannot be read: {error}") from error
