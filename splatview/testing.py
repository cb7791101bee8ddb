"""Image assertions for tests: `assert_matches(frame, "golden.png")`."""

import math
import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from .common.files import whole_file
from .frame import Frame

UPDATE_VARIABLE = "SPLATVIEW_UPDATE_GOLDENS"
DIFFERENCE_GAIN = 8  # an error of one level in 255 is invisible as it is

Pixels = NDArray[np.float64]


def psnr(image: Any, other: Any) -> float:
    """Peak signal-to-noise ratio in dB; infinite for equal images.

    Each image is a Frame, the path of an image file, a Pillow image, or an array: (H, W), (H, W, 3) or
    (H, W, 4) with straight alpha, of uint8 or of floats in 0..1. Where there is transparency, colour
    counts as far as it shows, and alpha counts as a fourth channel.
    """
    error = np.mean(_difference(_pixels(image), _pixels(other)) ** 2)
    return -10 * math.log10(error) if error else math.inf


def assert_matches(frame: Any, golden: str | os.PathLike[str], min_psnr: float = 45) -> None:
    """Fail unless the frame matches the golden PNG, leaving NAME.actual.png and NAME.diff.png beside it.

    With SPLATVIEW_UPDATE_GOLDENS=1, a golden image that is missing or does not match is written instead.
    """
    __tracebackhide__ = True  # pytest then points at the caller's line
    path = Path(golden)
    actual_path, diff_path = (path.with_name(f"{path.stem}.{kind}.png") for kind in ("actual", "diff"))
    pixels = _as_stored(_pixels(frame))
    fault, difference = _compare(pixels, path, min_psnr)
    if fault and os.environ.get(UPDATE_VARIABLE) == "1":
        _write(path, pixels)
        fault = None
    for stale in actual_path, diff_path:
        if stale.exists():
            stale.unlink()
    if fault is None:
        return
    try:
        _write(actual_path, pixels)
        fault += f"\nactual: {actual_path}"
        if difference is not None:
            visible = np.maximum(abs(difference[..., :3]), abs(difference).max(axis=2, keepdims=True) / 2)
            _write(diff_path, _as_stored(DIFFERENCE_GAIN * visible))
            fault += f"\ndifference, times {DIFFERENCE_GAIN}: {diff_path}"
    except OSError as error:
        fault += f"\nthe images could not be written: {error}"
    raise AssertionError(f"{fault}\nIf the actual image is right, run with {UPDATE_VARIABLE}=1 to keep it.")


def _compare(pixels: Pixels, path: Path, min_psnr: float) -> tuple[str | None, Pixels | None]:
    """Why the pixels do not match the file, if they do not, and their difference where there is one."""
    try:
        expected = _pixels(path)
        difference = _difference(pixels, expected)
    except FileNotFoundError:
        return f"the golden image {path} is missing", None
    except (OSError, ValueError) as error:
        return f"cannot compare with {path}: {error}", None
    if (score := psnr(pixels, expected)) >= min_psnr:
        return None, difference
    return f"PSNR against {path} is {score:.2f} dB, under the {min_psnr:g} dB required", difference


def _pixels(image: Any) -> Pixels:
    """Any kind of image as (H, W, 3), or (H, W, 4) where it has transparency, in 0..1."""
    if isinstance(image, str | os.PathLike):
        with Image.open(image) as file:
            return _pixels(file)
    if isinstance(image, Frame):
        # Over a background a frame's alpha is coverage, not transparency.
        image = image.rgba if image.transparent else image.rgb
    elif isinstance(image, Image.Image) and image.mode != "I;16":
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    array = np.asarray(image)
    if array.ndim == 2:
        array = np.dstack([array] * 3)
    if array.ndim != 3 or array.shape[2] not in (3, 4) or not array.size:
        raise ValueError(f"an image must have shape (H, W), (H, W, 3) or (H, W, 4); got {array.shape}")
    if array.dtype in (np.uint8, np.uint16):
        return array / np.iinfo(array.dtype).max
    if array.dtype.kind != "f" or not np.isfinite(array).all():
        raise ValueError(f"an image must hold uint8 or finite floats in 0..1; got {array.dtype} values")
    return array.astype(np.float64)


def _difference(pixels: Pixels, other: Pixels) -> Pixels:
    if pixels.shape[:2] != other.shape[:2]:
        sizes = " and ".join(f"{image.shape[1]}x{image.shape[0]}" for image in (pixels, other))
        raise ValueError(f"the images differ in size: {sizes}")
    difference = _premultiplied(pixels) - _premultiplied(other)
    opaque = all((image[..., 3:] == 1).all() for image in (pixels, other))
    return difference[..., :3] if opaque else difference


def _premultiplied(pixels: Pixels) -> Pixels:
    alpha = pixels[..., 3:] if pixels.shape[2] == 4 else np.ones_like(pixels[..., :1])
    return np.dstack([pixels[..., :3] * alpha, alpha])


def _as_stored(pixels: Pixels) -> Pixels:
    """The values that an 8-bit file would give back."""
    return np.rint(pixels.clip(0, 1) * 255) / 255


def _write(path: Path, pixels: Pixels) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with whole_file(path) as file:
        Image.fromarray(np.rint(pixels * 255).astype(np.uint8)).save(file, "PNG")
