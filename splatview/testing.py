"""Assertions for image tests, as in `assert_matches(frame, "golden.png")`."""

import io
import os
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from .common import comparing
from .common.arrays import map_npy
from .common.comparing import Mismatch, Pixels, Tolerances
from .common.files import whole_file
from .frame import Frame

__all__ = ["assert_matches", "psnr"]

UPDATE_VARIABLE = "SPLATVIEW_UPDATE_GOLDENS"
# Over a background, a frame's alpha is coverage and not transparency. So a golden PNG keeps it in this
# private chunk, as a grey PNG of its own, and image viewers show the picture as it was drawn.
COVERAGE_CHUNK = b"coVr"
ROUNDING = 0.5 / 255  # A float may leave 0..1 by this much, and still be stored as the nearest byte.
COMPARISONS = {
    "depth": comparing.compare_depths,
    "instance": comparing.compare_ids,
    "index": comparing.compare_ids,
    "normals": comparing.compare_normals,
    "features": comparing.compare_features,
}


def psnr(image: Any, other: Any) -> float:
    """Return the peak signal-to-noise ratio of two pictures.

    Where there is transparency, colour counts as far as it shows, and alpha counts as a fourth channel.

    Args:
        image: A `Frame`, the path of an image file, a Pillow image, or an array of uint8 or of floats
            whose white is 1. An array is (H, W), (H, W, 3), or (H, W, 4) with straight alpha.
        other: A picture of the same size, in any of those forms.

    Returns:
        The ratio in dB, which is infinite for equal pictures.

    Raises:
        ValueError: The sizes differ, or one of them is no picture.
    """
    return comparing.psnr_of(comparing.picture_errors(_pixels(image), _pixels(other)))


def assert_matches(
    frame: Any,
    golden: str | os.PathLike[str],
    min_psnr: float = 45,
    *,
    max_mismatch: float = 0.005,
    depth_rtol: float = 0.01,
) -> None:
    """Fail unless a frame matches its golden files.

    A frame's picture and coverage are compared with `NAME.png`, and each of its other arrays with a file
    beside that, such as `NAME.depth.npy`. A failure leaves `.actual` and `.diff` files next to them.
    With `SPLATVIEW_UPDATE_GOLDENS=1` in the environment, a golden file that is missing or does not match
    is written instead.

    Args:
        frame: A single `Frame`, or a picture in any form that `psnr` takes. With a `.npy` golden file, it
            is one array: (H, W) floats are compared as depths, (H, W) integers or booleans as ids, and
            (H, W, D) floats as features.
        golden: The path of the golden PNG, or of a `.npy` file.
        min_psnr: The least PSNR in dB of the picture, of the coverage, and of each channel of features.
        max_mismatch: The share of the drawn pixels whose depth, normal or id may be wrong. A normal is
            wrong when it is off by over 5 degrees.
        depth_rtol: A depth is wrong when it is off by more than this share of itself.

    Raises:
        AssertionError: A golden file differs, is missing, or cannot be read.
        ValueError: The frame cannot be compared. It is a batch or holds NaN, or it has values that an
            8-bit PNG cannot store.
    """
    __tracebackhide__ = True  # pytest then points at the caller's line.
    tolerances = Tolerances(min_psnr, max_mismatch, depth_rtol)
    updating = os.environ.get(UPDATE_VARIABLE) == "1"
    reports = []
    for file in _golden_files(frame, Path(golden), updating):
        file.remove_evidence()
        mismatch = file.check(tolerances)
        if mismatch and updating:
            file.path.parent.mkdir(parents=True, exist_ok=True)
            file.write(file.path)
        elif mismatch:
            reports.append(file.report(mismatch))
    if reports:
        reports.append(f"If the actual result is right, run with {UPDATE_VARIABLE}=1 to keep it.")
        raise AssertionError("\n".join(reports))


@dataclass
class _GoldenFile:
    """A golden file, together with the actual values that should match it."""

    path: Path
    actual: NDArray[Any]

    def compare(self, tolerances: Tolerances) -> Mismatch | None:
        """Read the file, and compare the actual values with it."""
        raise NotImplementedError

    def write(self, path: Path) -> None:
        """Write the actual values in this file's format."""
        raise NotImplementedError

    def check(self, tolerances: Tolerances) -> Mismatch | None:
        try:
            return self.compare(tolerances)
        except FileNotFoundError:
            return Mismatch("the golden file is missing")
        except (OSError, ValueError, SyntaxError) as error:
            return Mismatch(f"cannot compare with it: {error}")

    def report(self, mismatch: Mismatch) -> str:
        """Write the actual values and the difference beside the file, and describe the failure."""
        actual_path, difference_path = self._evidence_paths()
        lines = [f"{self.path}: {mismatch.cause}"]
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.write(actual_path)
            lines.append(f"  actual: {actual_path}")
            if mismatch.difference is not None:
                _write_bytes(difference_path, _png(mismatch.difference))
                lines.append(f"  difference: {difference_path}")
        except OSError as error:
            lines.append(f"  the actual result could not be written: {error}")
        return "\n".join(lines)

    def remove_evidence(self) -> None:
        """Remove what an earlier failure left."""
        for path in self._evidence_paths():
            if path.exists():
                path.unlink()

    def _evidence_paths(self) -> tuple[Path, Path]:
        suffix = ".npy" if isinstance(self, _GoldenArray) else ".png"
        return self.path.with_suffix(f".actual{suffix}"), self.path.with_suffix(".diff.png")


@dataclass
class _GoldenPicture(_GoldenFile):
    coverage: Pixels | None = None

    def compare(self, tolerances: Tolerances) -> Mismatch | None:
        mismatch = comparing.compare_pictures(self.actual, _pixels(self.path), tolerances)
        golden_coverage = _stored_coverage(self.path)
        if mismatch or self.coverage is None or golden_coverage is None:
            return mismatch
        mismatch = comparing.compare_pictures(self.coverage, golden_coverage, tolerances)
        return mismatch and mismatch._replace(cause=f"in the coverage (frame.alpha), {mismatch.cause}")

    def write(self, path: Path) -> None:
        chunks = PngInfo()
        if self.coverage is not None:
            chunks.add(COVERAGE_CHUNK, _png(self.coverage[..., 0]))
        _write_bytes(path, _png(self.actual, pnginfo=chunks))


@dataclass
class _GoldenArray(_GoldenFile):
    comparison: Callable[[NDArray[Any], NDArray[Any], Tolerances], Mismatch | None]

    def __post_init__(self) -> None:
        if not np.isfinite(self.actual).all():
            raise ValueError(f"the array for {self.path} holds NaN or infinite values")

    def compare(self, tolerances: Tolerances) -> Mismatch | None:
        golden = np.array(map_npy(self.path))
        if golden.shape != self.actual.shape:
            raise ValueError(f"its shape is {golden.shape}, and the actual one is {self.actual.shape}")
        if golden.dtype.kind != self.actual.dtype.kind or not np.isfinite(golden).all():
            raise ValueError(f"it does not hold finite values like the actual {self.actual.dtype} ones")
        return self.comparison(self.actual, golden, tolerances)

    def write(self, path: Path) -> None:
        file = io.BytesIO()
        np.save(file, self.actual)
        _write_bytes(path, file.getvalue())


def _golden_files(frame: Any, path: Path, updating: bool) -> list[_GoldenFile]:
    """Pair each array of the frame with its golden file."""
    if path.suffix.lower() == ".npy":
        return [_golden_array(frame, path)]
    if not isinstance(frame, Frame):
        return [_GoldenPicture(path, _storable(frame))]
    if frame.batch_shape:
        raise ValueError("this frame is a batch; compare each image of it, as in frame[0]")
    frame = frame.to_numpy()
    picture = _GoldenPicture(path, _storable(frame), _storable(frame.alpha))
    arrays: list[_GoldenFile] = []
    for field, array in frame.arrays().items():
        if field != "rgba":
            name = "median" if field == "depth" and frame.depth_kind == "median" else field
            arrays.append(_GoldenArray(path.with_suffix(f".{name}.npy"), array, COMPARISONS[field]))
    missing = [file.path.name for file in arrays if not file.path.exists()]
    if missing and not updating and _is_picture_alone(path):
        warnings.warn(
            f"{path} is a golden picture alone, so {', '.join(missing)} cannot be checked. "
            f"Run once with {UPDATE_VARIABLE}=1 to write them",
            stacklevel=3,
        )
        arrays = [file for file in arrays if file.path.exists()]
    return [picture, *arrays]


def _golden_array(values: Any, path: Path) -> _GoldenArray:
    """Choose the comparison for an array that comes without its frame."""
    if isinstance(values, Frame):
        raise ValueError("a frame's golden file is a .png; a .npy file holds one array, such as frame.depth")
    array = np.asarray(values)
    if array.size and array.ndim == 2 and array.dtype.kind in "biu":
        return _GoldenArray(path, array, comparing.compare_ids)
    if array.size and array.ndim in (2, 3) and array.dtype.kind == "f":
        comparison = comparing.compare_depths if array.ndim == 2 else comparing.compare_features
        return _GoldenArray(path, array, comparison)
    raise ValueError(
        f"a .npy golden file holds (H, W) numbers or (H, W, D) floats; got {array.dtype} of {array.shape}"
    )


def _is_picture_alone(path: Path) -> bool:
    """Whether this is a readable image that was not written from a whole frame, as by `Frame.save`."""
    try:
        return _stored_coverage(path) is None
    except (OSError, ValueError, SyntaxError):
        return False


def _stored_coverage(path: Path) -> Pixels | None:
    with Image.open(path) as image:
        for name, data, *_ in getattr(image, "private_chunks", ()):
            if name == COVERAGE_CHUNK:
                return _pixels(Image.open(io.BytesIO(data)))
    return None


def _as_array(image: Any) -> NDArray[Any]:
    """Return any form of picture as an array, with its values as they are."""
    if isinstance(image, str | os.PathLike):
        with Image.open(image) as file:
            return _as_array(file)
    # Pillow's modes I and F hold one channel of wide numbers, which a conversion would clip.
    if isinstance(image, Image.Image) and not image.mode.startswith(("I", "F")):
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    return np.asarray(image)


def _pixels(image: Any) -> Pixels:
    """Return any form of picture as (H, W, 3) or (H, W, 4) floats whose white is 1."""
    array = _as_array(image)
    if array.ndim == 2:
        array = np.dstack([array] * 3)
    if array.ndim != 3 or array.shape[2] not in (3, 4) or not array.size:
        raise ValueError(f"an image must have shape (H, W), (H, W, 3) or (H, W, 4); got {array.shape}")
    if array.dtype in (np.uint8, np.uint16):
        return array / np.iinfo(array.dtype).max
    if array.dtype.kind != "f" or not np.isfinite(array).all():
        raise ValueError(f"an image must hold uint8 or finite floats in 0..1; got {array.dtype} values")
    return array.astype(np.float64)


def _storable(image: Any) -> Pixels:
    """Return the pixels that an 8-bit PNG of the picture would give back. Refuse what that would ruin."""
    array = _as_array(image)
    advice = "For depths, normals or ids, pass the whole Frame, or name a .npy golden file"
    if array.dtype != np.uint8 and array.dtype.kind in "biu":
        raise ValueError(f"a golden PNG holds uint8 or floats in 0..1; got {array.dtype}. {advice}")
    pixels = _pixels(array)
    if pixels.min() < -ROUNDING or pixels.max() > 1 + ROUNDING:
        raise ValueError(
            f"a golden PNG holds values in 0..1, but these run from {pixels.min():g} to {pixels.max():g}. "
            + advice
        )
    return np.rint(pixels.clip(0, 1) * 255) / 255


def _png(pixels: Pixels, **options: Any) -> bytes:
    file = io.BytesIO()
    Image.fromarray(np.rint(pixels * 255).astype(np.uint8)).save(file, "PNG", **options)
    return file.getvalue()


def _write_bytes(path: Path, data: bytes) -> None:
    with whole_file(path) as file:
        file.write(data)
