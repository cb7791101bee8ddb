"""Decoding and encoding the lossless images of a SOG."""

import io
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import numpy as np
import webp
from numpy.typing import NDArray
from PIL import Image, PngImagePlugin

from ...errors import FormatError
from ..companions import Archive, Folder
from ..diagnosis import check_not_stand_in

Pixels = NDArray[np.uint8]  # (N, 4): an RGBA row for each pixel
MAX_SPARE_PIXELS = 1 << 22  # Writers round an image up to a square or a power of two.


class _WebpFile:
    """A WebP image, which libwebp decodes straight into an array.

    Pillow would copy the pixels several times while it holds the GIL, and so stall a thread that draws.
    """

    def __init__(self, data: bytes) -> None:
        self._data, header = webp.WebPData.from_buffer(data), webp.WebPDecoderConfig.new()
        header.read_features(self._data)
        self.size: tuple[int, int] = header.input.width, header.input.height
        self.is_animated = bool(header.input.has_animation)

    def rgba(self) -> NDArray[np.uint8]:
        return self._data.decode(webp.WebPColorMode.RGBA)


class _PngFile:
    """A PNG image, which Pillow decodes."""

    def __init__(self, data: bytes) -> None:
        # Image.open would warn of a decompression bomb at 90 million pixels, which a city can have.
        self._image = PngImagePlugin.PngImageFile(io.BytesIO(data))
        self.size, self.is_animated = self._image.size, self._image.is_animated

    def rgba(self) -> NDArray[np.uint8]:
        with closing(self._image) as image:
            return np.asarray(image if image.mode == "RGBA" else image.convert("RGBA"))


_KINDS: dict[bytes, type[_WebpFile | _PngFile]] = {b"RIFF": _WebpFile, b"\x89PNG": _PngFile}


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
        with self._faults():
            self._file = _KINDS[data[:4]](data)
        if self._file.is_animated:
            raise FormatError(f"{name!r} is an animation, and a SOG's images are still")
        self.width, self.height = self._file.size
        if self.width * self.height > max_pixels:
            raise FormatError(
                f"{name!r} expands to {self.width}x{self.height} pixels, far past the scene's declared size"
            )

    def decode(self) -> Pixels:
        """Return the pixels in row-major order. It can be called only once."""
        with self._faults():
            return self._file.rgba().reshape(-1, 4)

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            yield
        except (
            OSError,
            ValueError,
            SyntaxError,
            EOFError,
            Image.DecompressionBombError,
            webp.WebPError,
        ) as error:
            raise FormatError(f"the image {self.name!r} is damaged or cut short: {error}") from error


def encode_image(pixels: NDArray[Any], width: int) -> bytes:
    """Return a lossless WebP of (N, 3) or (N, 4) pixels, in rows of this width."""
    padded = np.pad(pixels.astype(np.uint8), ((0, -len(pixels) % width), (0, 0)))
    file = io.BytesIO()
    # Without exact, WebP drops the colour under zero alpha.
    Image.fromarray(padded.reshape(-1, width, pixels.shape[1])).save(file, "webp", lossless=True, exact=True)
    return file.getvalue()
