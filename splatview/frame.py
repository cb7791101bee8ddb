"""A captured image."""

import io
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from .common.files import whole_file

# Pillow drops alpha silently for some of the others.
FORMATS_WITH_ALPHA = {"PNG", "WEBP", "TIFF", "AVIF", "JPEG2000", "TGA", "QOI", "DDS"}


@dataclass(frozen=True, eq=False, repr=False)
class Frame:
    """Its arrays are the caller's to keep."""

    rgba: NDArray[Any]  # (H, W, 4), uint8 or float32: colour over the background, and the splats' coverage
    depth: NDArray[np.float32] | None = None  # (H, W) expected depth; 0 where nothing was drawn
    transparent: bool = False  # there was no background, so rgb is straight colour

    @property
    def rgb(self) -> NDArray[Any]:
        return self.rgba[..., :3]

    @property
    def alpha(self) -> NDArray[Any]:
        return self.rgba[..., 3]

    def to_image(self) -> Image.Image:
        """An 8-bit image, with alpha only when there was no background."""
        pixels = self.rgba if self.rgba.dtype == np.uint8 else np.rint(self.rgba * 255).astype(np.uint8)
        image = Image.fromarray(pixels)
        return image if self.transparent else image.convert("RGB")

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the image, whole or not at all, in the format that the extension names."""
        format = Image.registered_extensions().get(Path(path).suffix.lower())
        if format not in Image.SAVE:
            raise ValueError(f"{os.fspath(path)}: the extension names no image format; try .png")
        if self.transparent and format not in FORMATS_WITH_ALPHA:
            raise ValueError(f"{os.fspath(path)}: {format} cannot hold transparency; try .png")
        with whole_file(path) as file:
            file.write(self._encoded(format))

    def _encoded(self, format: str) -> bytes:
        """Given a real file, some of Pillow's encoders overlook a write that a full disk cut short."""
        file = io.BytesIO()
        self.to_image().save(file, format, quality=95)
        return file.getvalue()

    def __repr__(self) -> str:
        height, width = self.alpha.shape
        return f"<Frame: {width}x{height} {self.rgba.dtype}{'' if self.depth is None else ', with depth'}>"

    def _repr_png_(self) -> bytes:
        return self._encoded("PNG")
