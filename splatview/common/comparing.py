"""The comparisons behind `splatview.testing`: one for pictures, and one for each other kind of output."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.float64]  # (H, W, 3), or (H, W, 4) with straight alpha, in 0..1

DIFFERENCE_GAIN = 8  # An error of one level in 255 is invisible as it is.
MAX_NORMAL_ANGLE = 5  # degrees


class Tolerances(NamedTuple):
    """How far an output may be from its golden file. `assert_matches` explains each field."""

    min_psnr: float
    max_mismatch: float
    depth_rtol: float


class Mismatch(NamedTuple):
    """Why an output does not match, and a picture of where, if there is one."""

    cause: str
    difference: Pixels | None = None


def psnr_of(errors: NDArray[Any]) -> float:
    """Return the PSNR in dB of errors that are fractions of the peak."""
    mean_square = np.mean(np.square(errors, dtype=np.float64))
    return -10 * math.log10(mean_square) if mean_square else math.inf


def picture_errors(picture: Pixels, other: Pixels) -> Pixels:
    """Subtract two pictures as premultiplied colour. Alpha is a fourth channel unless both are opaque."""
    if picture.shape[:2] != other.shape[:2]:
        sizes = " and ".join(f"{each.shape[1]}x{each.shape[0]}" for each in (picture, other))
        raise ValueError(f"the images differ in size: {sizes}")
    errors = _premultiplied(picture) - _premultiplied(other)
    opaque = (picture[..., 3:] == 1).all() and (other[..., 3:] == 1).all()
    return errors[..., :3] if opaque else errors


def compare_pictures(actual: Pixels, golden: Pixels, tolerances: Tolerances) -> Mismatch | None:
    """Compare pictures by their PSNR."""
    errors = picture_errors(actual, golden)
    # An error in alpha alone shows as grey.
    shown = np.maximum(abs(errors[..., :3]), abs(errors).max(axis=2, keepdims=True) / 2)
    return _judge_psnr(psnr_of(errors), shown, tolerances)


def compare_depths(actual: NDArray[Any], golden: NDArray[Any], tolerances: Tolerances) -> Mismatch | None:
    """Count the pixels whose depth is off by more than a share of itself."""
    wrong = ~np.isclose(actual, golden, rtol=tolerances.depth_rtol, atol=0)
    drawn = (actual != 0) | (golden != 0)
    return _judge_pixels(wrong, drawn, f"are off by over {100 * tolerances.depth_rtol:g}%", tolerances)


def compare_normals(actual: NDArray[Any], golden: NDArray[Any], tolerances: Tolerances) -> Mismatch | None:
    """Count the pixels whose normal has turned by more than MAX_NORMAL_ANGLE, or changed its length."""
    max_chord = 2 * math.sin(math.radians(MAX_NORMAL_ANGLE) / 2)
    wrong = np.linalg.norm(actual - golden, axis=-1) > max_chord
    drawn = (abs(actual) + abs(golden)).sum(axis=-1) > 0
    return _judge_pixels(wrong, drawn, f"are off by over {MAX_NORMAL_ANGLE} degrees", tolerances)


def compare_ids(actual: NDArray[Any], golden: NDArray[Any], tolerances: Tolerances) -> Mismatch | None:
    """Count the pixels whose id differs. Nothing is drawn where an id is negative, or a mask is false."""
    drawn = (actual | golden) if actual.dtype == golden.dtype == bool else (actual >= 0) | (golden >= 0)
    return _judge_pixels(actual != golden, drawn, "have another id", tolerances)


def compare_features(actual: NDArray[Any], golden: NDArray[Any], tolerances: Tolerances) -> Mismatch | None:
    """Compare each channel by its PSNR against its own peak, so that no large channel hides a small one."""
    actual, golden = (each.reshape(*each.shape[:2], -1) for each in (actual, golden))
    peaks = np.maximum(abs(actual).max(axis=(0, 1)), abs(golden).max(axis=(0, 1)))
    errors = abs(actual - golden) / np.where(peaks > 0, peaks, 1)
    worst = int(np.square(errors).sum(axis=(0, 1)).argmax())
    return _judge_psnr(
        psnr_of(errors[..., worst]), errors[..., [worst] * 3], tolerances, f" of channel {worst}"
    )


def _judge_psnr(score: float, errors: Pixels, tolerances: Tolerances, of_what: str = "") -> Mismatch | None:
    if score >= tolerances.min_psnr:
        return None
    cause = f"the PSNR{of_what} is {score:.2f} dB, under the {tolerances.min_psnr:g} dB required"
    return Mismatch(cause, (DIFFERENCE_GAIN * errors).clip(0, 1))


def _judge_pixels(
    wrong: NDArray[Any], drawn: NDArray[Any], fault: str, tolerances: Tolerances
) -> Mismatch | None:
    """Allow a few wrong pixels. Only drawn ones count, so that an empty background cannot hide them."""
    wrong_count, drawn_count = int(wrong.sum()), int((drawn | wrong).sum())
    if wrong_count <= tolerances.max_mismatch * drawn_count:
        return None
    allowed = f"{100 * tolerances.max_mismatch:g}%"
    cause = f"{wrong_count:,} of {drawn_count:,} drawn pixels {fault}, and at most {allowed} may"
    return Mismatch(cause, np.dstack([wrong.astype(np.float64)] * 3))


def _premultiplied(pixels: Pixels) -> Pixels:
    alpha = pixels[..., 3:] if pixels.shape[2] == 4 else np.ones_like(pixels[..., :1])
    return np.dstack([pixels[..., :3] * alpha, alpha])
