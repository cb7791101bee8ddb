"""A captured image."""

import io
import os
from dataclasses import dataclass, replace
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
    """Its arrays are the caller's to keep. A batch's are led by its axes, which frame[i] indexes."""

    rgba: NDArray[Any]  # (H, W, 4), uint8 or float32: colour over the background, and the splats' coverage
    depth: NDArray[np.float32] | None = None  # (H, W) camera-space z; 0 where there is none
    transparent: bool = False  # there was no background, so rgb is straight colour
    instance: NDArray[np.int32] | None = None  # (H, W) the surface splat's place in renderer.instances, or -1
    index: NDArray[np.int32] | None = None  # (H, W) its row in that instance's splats, or -1
    normals: NDArray[np.float32] | None = None  # (H, W, 3) in camera space; 0 where nothing was drawn

    def arrays(self) -> dict[str, NDArray[Any]]:
        """The fields that hold an array, by name."""
        return {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}

    def __getitem__(self, place: Any) -> "Frame":
        if self.rgba.ndim - (len(place) if isinstance(place, tuple) else 1) < 3:
            raise TypeError("only the leading axes of a batch can be indexed; for pixels, use frame.rgba")
        picked: dict[str, Any] = {name: array[place] for name, array in self.arrays().items()}
        return replace(self, **picked)

    @property
    def rgb(self) -> NDArray[Any]:
        return self.rgba[..., :3]

    @property
    def alpha(self) -> NDArray[Any]:
        return self.rgba[..., 3]

    def to_image(self) -> Image.Image:
        """An 8-bit image, with alpha only when there was no background."""
        if self.rgba.ndim > 3:
            raise ValueError("this frame is a batch; choose one image of it, as in frame[0]")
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
        *batch, height, width = self.alpha.shape
        many, more = "".join(f"{count} of " for count in batch), list(self.arrays())[1:]
        return f"<Frame: {many}{width}x{height} {self.rgba.dtype}{', with ' * bool(more)}{', '.join(more)}>"

    def _repr_png_(self) -> bytes | None:
        return self._encoded("PNG") if self.rgba.ndim == 3 else None
