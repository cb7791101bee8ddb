"""A SOG's images as rows of RGBA bytes."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, PngImagePlugin, WebPImagePlugin

from ...errors import FormatError
from ..companions import Archive, Folder
from ..diagnosis import check_not_stand_in

Pixels = NDArray[np.uint8]
_KINDS = {b"RIFF": WebPImagePlugin.WebPImageFile, b"\x89PNG": PngImagePlugin.PngImageFile}
PADDING = 1 << 22  # pixels; writers round an image up to a square or a power of two


class SogImage:
    """An image whose header has been read, and found to suit the most pixels that it could need."""

    def __init__(self, source: Folder | Archive, name: str, needed: int) -> None:
        self.name = name
        most = 4 * needed + PADDING
        data = source.read(name, 5 * most)
        check_not_stand_in(data[:1024], repr(name))
        if data[:4] not in _KINDS:
            raise FormatError(f"{name!r} is not a WebP or PNG image")
        with self._faults():
            # Not Image.open, whose guard against bombs would warn of a city's honest 90 million pixels.
            self._image = _KINDS[data[:4]](io.BytesIO(data))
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
        except (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError) as error:
            raise FormatError(f"the image {self.name!r} is damaged or cut short: {error}") from error


def encode_image(pixels: NDArray[Any], width: int) -> bytes:
    """A lossless WebP of RGB or RGBA pixels, in rows of this width."""
    padded = np.pad(pixels.astype(np.uint8), ((0, -len(pixels) % width), (0, 0)))
    file = io.BytesIO()
    # Without exact, WebP drops the colour under zero alpha.
    Image.fromarray(padded.reshape(-1, width, pixels.shape[1])).save(file, "webp", lossless=True, exact=True)
    return file.getvalue()
