"""Find a dataset's photographs by their cameras' names, and prepare them as each trainer does."""

import os
import posixpath
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from PIL import Image

from ...camera import Camera
from ...errors import FormatError
from ..companions import Folder

Colour = tuple[float, float, float]
Size = tuple[int, int]  # width and height in pixels

MAX_PHOTO_PIXELS = 1 << 28  # 16,384 a side, the most that GPUs draw
SUFFIXES = ".png", ".jpg", ".jpeg", ".PNG", ".JPG", ".JPEG", ".webp", ".tif"
IMAGE_FORMATS = "PNG", "JPEG", "WEBP", "TIFF", "BMP", "PPM"


class Preparation(NamedTuple):
    """How a trainer turns an image file into the RGB picture that it compares its render with.

    Attributes:
        matte: The colour that shows through transparent pixels. With None, the trainer drops alpha and
            keeps the colour that is stored under it.
        filter: How the image is resized. "interpolate" samples it bilinearly, with no smoothing.
        resizes_with_alpha: Whether alpha is dropped only after resizing. Pillow weights colours by alpha as
            it resizes, so transparent pixels then turn black.
        reduces_jpeg: Whether a large JPEG is decoded at a half, a quarter or an eighth of its size first.
    """

    matte: Colour | None = None
    filter: Image.Resampling | Literal["interpolate"] = Image.Resampling.BICUBIC
    resizes_with_alpha: bool = False
    reduces_jpeg: bool = False


class Photo(NamedTuple):
    """One photograph, which is opened only when it is needed and only from inside its folder.

    Attributes:
        folder: The folder that `name` starts from, and may not leave.
        name: The file's name. A camera file may leave out its suffix, and a smaller copy may have another.
        stated_size: The size that the camera file gives. The image may be a scaled copy, of the same shape.
        preparation: What the trainer does with the image.
    """

    folder: Path
    name: str
    stated_size: Size
    preparation: Preparation = Preparation()

    @classmethod
    def of(cls, camera: Camera, folder: Path, preparation: Preparation) -> "Photo":
        """Return the photograph that has the camera's name, in a folder of images."""
        return cls(folder, camera.name, (camera.width, camera.height), preparation)

    @classmethod
    def in_dataset(cls, camera: Camera, dataset: Path, preparation: Preparation, path: str = "") -> "Photo":
        """Return the photograph at a path from the dataset's folder; the default is the camera's name.

        The path's first folder is trusted even if it is a link, since images are often kept on another disk.
        """
        folder, name = dataset, path or camera.name
        first, _, rest = posixpath.normpath(name.replace("\\", "/")).partition("/")
        if rest and re.fullmatch(r"\w[^:]*", first):
            folder, name = dataset / first, rest
        return cls(folder, name, (camera.width, camera.height), preparation)

    def locate(self) -> Path:
        """Find the file, trying the usual suffixes."""
        name = self.name.replace("\\", "/")
        stem = os.path.splitext(name)[0]
        candidates = [name, *(start + suffix for start in (name, stem) for suffix in SUFFIXES)]
        found = next((each for each in candidates if os.path.isfile(self.folder / each)), name)
        try:
            return Folder(self.folder).locate(found)
        except FormatError as error:
            raise FormatError(
                f"{self.folder}: holds no photograph {self.name!r}; if it is elsewhere, give --data"
            ) from error

    def exists(self) -> bool:
        try:
            self.locate()
        except FormatError:
            return False
        return True

    def size(self) -> Size | None:
        """Return the image's size, or None if it cannot be used. Only reading it reports the cause."""
        try:
            with self._opened() as image:
                return image.size
        except FormatError:
            return None

    def read(self, width: int, height: int) -> Image.Image:
        """Return the image in 8-bit RGB at this size."""
        preparation = self.preparation
        with self._opened() as image:
            if width * height > MAX_PHOTO_PIXELS:
                raise ValueError(f"its camera is {width}x{height}, over {MAX_PHOTO_PIXELS:,} pixels")
            if preparation.reduces_jpeg:
                image.draft(None, (width, height))
            image = _in_8_bits(image)
            image = image.convert("RGBA" if image.has_transparency_data else "RGB")
            if image.mode == "RGBA" and preparation.matte is not None:
                levels = tuple(round(255 * part) for part in preparation.matte)
                image = Image.alpha_composite(Image.new("RGBA", image.size, levels), image)
            if not preparation.resizes_with_alpha:
                image = image.convert("RGB")
            if preparation.filter == "interpolate":
                return _interpolated(image, width, height)
            return image.resize((width, height), preparation.filter).convert("RGB")

    @contextmanager
    def _opened(self) -> Iterator[Image.Image]:
        path = self.locate()
        try:
            with Image.open(path, formats=IMAGE_FORMATS) as image:
                if not _have_same_shape(image.size, self.stated_size):
                    raise FormatError(
                        f"{path}: the photograph is {image.width}x{image.height}, which is not the shape of "
                        f"its camera, {self.stated_size[0]}x{self.stated_size[1]}; it was cropped or turned, "
                        "or is of another dataset"
                    )
                yield image
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
            raise FormatError(f"{path}: the photograph cannot be read: {error}") from error


def _have_same_shape(a: Size, b: Size) -> bool:
    """Tell whether one size is a multiple of the other, allowing a pixel of rounding on each side."""
    (width, height), (large_width, large_height) = sorted([a, b])
    # These are the least and the greatest scale that each side allows.
    low = max((width - 1) / large_width, (height - 1) / large_height)
    high = min((width + 1) / large_width, (height + 1) / large_height)
    return low <= high


def _in_8_bits(image: Image.Image) -> Image.Image:
    """Scale 16-bit and float grey to 8 bits. Pillow does that for colour images, but it clips grey ones."""
    if image.mode == "F":
        white = 1
    elif image.mode.startswith("I"):
        white = 65535
    else:
        return image
    levels = np.nan_to_num(np.asarray(image) / white).clip(0, 1) * 255
    return Image.fromarray(np.rint(levels).astype(np.uint8))


def _interpolated(image: Image.Image, width: int, height: int) -> Image.Image:
    """Sample the image bilinearly at the new pixels' centres, as OpenImageIO's `resample` does."""
    from scipy import ndimage

    zoom = height / image.height, width / image.width
    channels = [
        ndimage.zoom(np.asarray(channel), zoom, order=1, mode="nearest", grid_mode=True)
        for channel in image.split()
    ]
    return Image.fromarray(np.dstack(channels))
