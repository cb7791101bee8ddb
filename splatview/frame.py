"""`Frame`, the result of a capture."""

import io
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import DTypeLike, NDArray
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from .common import false_color
from .common.arrays import one_of
from .common.files import whole_file
from .common.spherical import SphereCrop, photo_sphere_xmp

if TYPE_CHECKING:
    from .camera import Camera

ARRAY_FIELDS = ("rgba", "depth", "instance", "index", "normals", "features")
# Pillow drops alpha silently for some of the other formats.
FORMATS_WITH_ALPHA = {"PNG", "WEBP", "TIFF", "AVIF", "JPEG2000", "TGA", "QOI", "DDS"}


@dataclass(frozen=True, eq=False, repr=False)
class Frame:
    """A rendered image and its other outputs, as NumPy arrays that are yours to keep.

    For a batch, each array has leading batch axes. `len(frame)` is the length of the first, and
    `frame[i]` selects along it. A batch that was captured with `torch_device` holds PyTorch tensors.

    `np.asarray(frame)` is the picture: `rgb` over a background, and `rgba` without one.
    An output that the capture did not ask for is None.

    Attributes:
        rgba: (H, W, 4), uint8 or float32 in 0..1. The colour over the background, and then the share of
            the pixel that the splats cover.
        depth: (H, W) float32, in the scene's units, and 0 where there is none. It is camera-space z, or
            the range along the ray for panoramas, lidars and fisheyes of over 180°.
        transparent: Whether there was no background, so that `rgba` is straight colour with its alpha.
        instance: (H, W) int32. The place in `renderer.instances` of the surface splat's instance, or -1.
        index: (H, W) int32. The surface splat's row in that instance's splats, or -1.
        normals: (H, W, 3) float32. Unit normals in camera space, and 0 where nothing was drawn.
        features: float32, of shape (H, W) followed by the shape of one splat's attribute. Each pixel is
            the sum of the splats' values times their blend weights.
        depth_kind: Whether `depth` is the `"expected"` depth, averaged by the blend weights, or the
            `"median"` depth, which is that of the surface splat.
    """

    # Older pickles lack the later fields, and so read these defaults from the class.
    rgba: NDArray[Any]
    depth: NDArray[np.float32] | None = None
    transparent: bool = False
    instance: NDArray[np.int32] | None = None
    index: NDArray[np.int32] | None = None
    normals: NDArray[np.float32] | None = None
    features: NDArray[np.float32] | None = None
    depth_kind: Literal["expected", "median"] = "expected"

    @property
    def rgb(self) -> NDArray[Any]:
        """The colour, as an (H, W, 3) view of `rgba`."""
        return self.rgba[..., :3]

    @property
    def alpha(self) -> NDArray[Any]:
        """The splats' coverage, as an (H, W) view of `rgba`."""
        return self.rgba[..., 3]

    @property
    def batch_shape(self) -> tuple[int, ...]:
        """The lengths of the batch axes. A single image has none."""
        return tuple(self.rgba.shape[:-3])

    def arrays(self) -> dict[str, NDArray[Any]]:
        """Return the outputs that this frame holds.

        Returns:
            Each array by the name of its field, with `rgba` first.
        """
        fields = {name: getattr(self, name) for name in ARRAY_FIELDS}
        return {name: array for name, array in fields.items() if array is not None}

    def to_numpy(self) -> "Frame":
        """Bring a frame of PyTorch tensors back from their device.

        Returns:
            A frame of NumPy arrays. Arrays that are NumPy's already are shared, and not copied.
        """
        arrays: dict[str, Any] = {name: _as_numpy(array) for name, array in self.arrays().items()}
        return replace(self, **arrays)

    def to_image(self) -> Image.Image:
        """Return the picture as an 8-bit Pillow image.

        Returns:
            An RGB image, or an RGBA one if there was no background.

        Raises:
            ValueError: The frame is a batch.
        """
        pixels = self._single("rgba")
        if pixels.dtype != np.uint8:
            pixels = np.rint(pixels.clip(0, 1) * 255).astype(np.uint8)
        image = Image.fromarray(pixels)
        return image if self.transparent else image.convert("RGB")

    def depth_image(self, near: float | None = None, far: float | None = None) -> Image.Image:
        """Return a picture of the depth: yellow is near, blue is far, and black is nothing.

        Args:
            near: The depth that is drawn yellow. By default it is the 1st percentile of the depths.
            far: The depth that is drawn blue. By default it is the 99th percentile. Give both to
                colour several frames alike.

        Returns:
            An 8-bit RGB Pillow image.

        Raises:
            ValueError: The frame is a batch or has no depth, or `near` is not less than `far`.
        """
        return Image.fromarray(false_color.depth_colors(self._single("depth", "depth=True"), near, far))

    def normals_image(self) -> Image.Image:
        """Return the normals as a normal map: red is right, green is up, and blue faces the viewer.

        Returns:
            An 8-bit RGB Pillow image, which is black where nothing was drawn.

        Raises:
            ValueError: The frame is a batch, or has no normals.
        """
        return Image.fromarray(false_color.normal_colors(self._single("normals", "normals=True")))

    def ids_image(self, by: Literal["instance", "index"] = "instance") -> Image.Image:
        """Return a picture in which each id has a colour of its own, the same in every frame.

        Args:
            by: `"instance"` colours each instance, and `"index"` each splat.

        Returns:
            An 8-bit RGB Pillow image, which is black where there is no surface.

        Raises:
            ValueError: The frame is a batch, or has no ids.
        """
        one_of("by", by, ("instance", "index"))
        return Image.fromarray(false_color.id_colors(self._single(by, "ids=True")))

    def save(self, path: str | os.PathLike[str], *, camera: "Camera | None" = None) -> None:
        """Write the picture as an 8-bit image file, whole or not at all.

        Args:
            path: The file to write. Its extension chooses the format.
            camera: The camera that took the frame. If it is equirectangular, a PNG, JPEG, WebP or AVIF file
                gets the metadata by which viewers know a 360° picture.

        Raises:
            ValueError: The frame is a batch, the extension names no image format, or the frame is
                transparent and the format has no alpha.
            OSError: The file cannot be written.
        """
        format = Image.registered_extensions().get(Path(path).suffix.lower())
        if format not in Image.SAVE:
            raise ValueError(f"{os.fspath(path)}: the extension names no image format; try .png")
        if self.transparent and format not in FORMATS_WITH_ALPHA:
            raise ValueError(f"{os.fspath(path)}: {format} cannot hold transparency; try .png")
        with whole_file(path) as file:
            file.write(self._encoded(format, SphereCrop.of(camera)))

    def _single(self, field: str, option: str = "") -> NDArray[Any]:
        """Return one field of a single image as a NumPy array. `option` is how a capture asks for it."""
        if self.batch_shape:
            raise ValueError("this frame is a batch; choose one image of it, as in frame[0]")
        if getattr(self, field) is None:
            raise ValueError(f"this frame has no {field}; capture it with {option}")
        return _as_numpy(getattr(self, field))

    def _encoded(self, format: str, crop: SphereCrop | None = None) -> bytes:
        options: dict[str, Any] = {"quality": 95}
        if crop and format == "PNG":
            options["pnginfo"] = PngInfo()
            options["pnginfo"].add_itxt("XML:com.adobe.xmp", photo_sphere_xmp(crop).decode())
        elif crop:
            options["xmp"] = photo_sphere_xmp(crop)
        # Given a real file, some of Pillow's encoders overlook a write that a full disk cut short.
        file = io.BytesIO()
        self.to_image().save(file, format, **options)
        return file.getvalue()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        # Over a background, alpha is coverage. Plotting libraries would take it for transparency.
        picture = self.rgba if self.transparent else self.rgb
        return np.array(_as_numpy(picture), dtype=dtype, copy=copy)

    def __len__(self) -> int:
        if not self.batch_shape:
            raise TypeError("a single image has no len(); only a batch has")
        return self.batch_shape[0]

    def __bool__(self) -> bool:
        # Without this, `if frame:` would call __len__.
        return True

    def __iter__(self) -> Iterator["Frame"]:
        return (self[place] for place in range(len(self)))

    def __getitem__(self, place: Any) -> "Frame":
        places = place if isinstance(place, tuple) else (place,)
        if len(places) > len(self.batch_shape) or any(each is Ellipsis for each in places):
            raise TypeError("only the leading axes of a batch can be indexed; for pixels, use frame.rgba")
        picked: dict[str, Any] = {name: array[place] for name, array in self.arrays().items()}
        return replace(self, **picked)

    def __repr__(self) -> str:
        height, width = self.rgba.shape[-3:-1]
        batch = "".join(f"{count} of " for count in self.batch_shape)
        others = [name for name in self.arrays() if name != "rgba"]
        if self.depth is not None and self.depth_kind == "median":
            others[0] = "median depth"
        extras = f", with {', '.join(others)}" if others else ""
        return f"<Frame: {batch}{width}x{height} {self.rgba.dtype}{extras}>"

    def _repr_png_(self) -> bytes | None:
        """Let a notebook show a single frame as its picture."""
        return None if self.batch_shape else self._encoded("PNG")


def _as_numpy(array: Any) -> NDArray[Any]:
    """Return a NumPy array as it is, and bring a PyTorch tensor from its device."""
    return array if isinstance(array, np.ndarray) else np.asarray(array.cpu())
