"""PSNR and SSIM (Wang, Bovik, Sheikh and Simoncelli, 2004), in the variants that trainers report."""

import math
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import SplatviewError

WINDOW, SIGMA = 11, 1.5  # the size and the standard deviation of SSIM's Gaussian window, in pixels
C1, C2 = 0.01**2, 0.03**2  # the paper's constants, which keep dark and flat regions stable
MAX_PSNR = 100  # dB. Equal images get this, because JSON and means have no use for infinity

Border = Literal["zero", "reflect", "cut"]
Picture = NDArray[np.floating[Any]]  # (H, W, 3) in 0..1


class Conventions(NamedTuple):
    """The choices in which trainers' metrics differ.

    Attributes:
        rounded: Whether the render is rounded to 8 bits first.
        border: What SSIM's window sees beyond the image: zeros or a reflection. With "cut", the pixels whose
            window would leave the image are not counted.
        clamped: Whether the render is clamped to 0..1 first.
    """

    rounded: bool
    border: Border
    clamped: bool = True


def opencv() -> Any:
    """Import OpenCV, which is optional, or say how to install it."""
    try:
        import cv2
    except ImportError as error:
        raise SplatviewError(
            "metrics and undistortion need OpenCV, the `eval` extra: pip install opencv-python-headless"
        ) from error
    return cv2


def score(render: Picture, photo: Picture, conventions: Conventions) -> dict[str, float]:
    """Return the "psnr" and the "ssim" of a render against its photograph."""
    if conventions.clamped:
        render = np.clip(render, 0, 1)
    if conventions.rounded:
        render = np.rint(render * 255) / 255
    error = float(np.mean(np.square(render - photo), dtype=np.float64))
    psnr = min(-10 * math.log10(error), MAX_PSNR) if error else MAX_PSNR
    return {"psnr": psnr, "ssim": ssim(render, photo, conventions.border)}


def ssim(a: Picture, b: Picture, border: Border) -> float:
    """Return the structural similarity of two pictures, averaged over their pixels and channels."""
    if border == "cut" and min(a.shape[:2]) < WINDOW:
        raise SplatviewError(f"SSIM needs images of at least {WINDOW} pixels a side")
    cv2 = opencv()
    padding = cv2.BORDER_REFLECT_101 if border == "reflect" else cv2.BORDER_CONSTANT

    def mean(values: Picture) -> Picture:
        return cv2.GaussianBlur(values, (WINDOW, WINDOW), SIGMA, borderType=padding)

    mean_a, mean_b = mean(a), mean(b)
    product, squares = mean_a * mean_b, mean_a**2 + mean_b**2
    covariance, variances = mean(a * b) - product, mean(a * a + b * b) - squares
    similarity = (2 * product + C1) * (2 * covariance + C2) / ((squares + C1) * (variances + C2))
    if border == "cut":
        edge = WINDOW // 2
        similarity = similarity[edge:-edge, edge:-edge]
    return float(np.mean(similarity, dtype=np.float64))
