"""A SOG's images as rows of RGBA bytes."""

import io
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray
from PIL import Image, PngImagePlugin, UnidentifiedImageError, WebPImagePlugin

from ...errors import FormatError
from ..companions import Archive, Folder
from ..diagnosis import check_not_stand_in

Pixels = NDArray[np.uint8]
# Importing just these spares Pillow from importing all of its plugins to find them.
FORMATS = [str(WebPImagePlugin.WebPImageFile.format), str(PngImagePlugin.PngImageFile.format)]
PADDING = 1 << 22  # pixels; writers round an image up to a square or a power of two


class SogImage:
    """An image whose header has been read, and found to suit the most pixels that it could need."""

    def __init__(self, source: Folder | Archive, name: str, needed: int) -> None:
        self.name = name
        most = 4 * needed + PADDING
        data = source.read(name, 5 * most)
        check_not_stand_in(data[:1024], repr(name))
        with self._faults():
            self._image = Image.open(io.BytesIO(data), formats=FORMATS)
        self.width, self.height = self._image.size
        if self.width * self.height > most:
            raise FormatError(
                f"{name!r} expands to {self.width}x{self.height} pixels, far past the scene's declared size"
            )

    def decode(self) -> Pixels:
        with self._faults(), self._image as image:
            pixels = np.asarray(image if image.mode == "RGBA" else image.convert("RGBA"))
            image.close()
        return pixels.reshape(-1, 4)

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            yield
        except UnidentifiedImageError as error:
            raise FormatError(f"{self.name!r} is not a WebP or PNG image") from error
        except (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError) as error:
            raise FormatError(f"the image {self.name!r} is damaged or cut short: {error}") from error
