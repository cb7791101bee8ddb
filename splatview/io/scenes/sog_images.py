"""Decoding and encoding the lossless images of a SOG."""

import io
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, PngImagePlugin, WebPImagePlugin

from ...errors import FormatError
from ..companions import Archive, Folder
from ..diagnosis import check_not_stand_in
from . import libwebp

Pixels = NDArray[np.uint8]  # (N, 4): an RGBA row for each pixel
_KINDS = {b"RIFF": WebPImagePlugin.WebPImageFile, b"\x89PNG": PngImagePlugin.PngImageFile}
MAX_SPARE_PIXELS = 1 << 22  # Writers round an image up to a square or a power of two.


class SogImage:
    """An image whose header has been read, but whose pixels have not been decoded.

    An image with far more than the `needed` pixels is refused, so that a small file cannot take much memory.
    """

    def __init__(self, source: Folder | Archive, name: str, needed: int) -> None:
        self.name = name
        max_pixels = 4 * needed + MAX_SPARE_PIXELS
        data = source.read(name, 5 * max_pixels)
        check_not_stand_in(data[:1024], repr(name))
        if data[:4] not in _KINDS:
            raise FormatError(f"{name!r} is not a WebP or PNG image")
        self._data = data
        with self._faults():
            self.width, self.height = libwebp.size_of(data) or self._opened().size
        if self.width * self.height > max_pixels:
            raise FormatError(
                f"{name!r} expands to {self.width}x{self.height} pixels, far past the scene's declared size"
            )

    def decode(self) -> Pixels:
        """Return the pixels in row-major order."""
        pixels = libwebp.decode(self._data)
        if pixels is None:
            with self._faults(), closing(self._opened()) as image:
                pixels = np.asarray(image if image.mode == "RGBA" else image.convert("RGBA"))
        return pixels.reshape(-1, 4)

    def _opened(self) -> Image.Image:
        # Image.open would warn of a decompression bomb at 90 million pixels, which a city can have.
        return _KINDS[self._data[:4]](io.BytesIO(self._data))

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError) as error:
            raise FormatError(f"the image {self.name!r} is damaged or cut short: {error}") from error


def encode_image(pixels: NDArray[Any], width: int) -> bytes:
    """Return a lossless WebP of (N, 3) or (N, 4) pixels, in rows of this width."""
    padded = np.pad(pixels.astype(np.uint8), ((0, -len(pixels) % width), (0, 0)))
    file = io.BytesIO()
    # Without exact, WebP drops the colour under zero alpha.
    Image.fromarray(padded.reshape(-1, width, pixels.shape[1])).save(file, "webp", lossless=True, exact=True)
    return file.getvalue()
