"""PSNR and SSIM (Wang, Bovik, Sheikh and Simoncelli, 2004), in the variants that trainers report."""

import math
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import SplatviewError

WINDOW, SIGMA = 11, 1.5
C1, C2 = 0.01**2, 0.03**2
BEST_PSNR = 100  # dB, of equal images: JSON and means have no use for infinity

Border = Literal["zero", "reflect", "cut"]
Picture = NDArray[np.floating[Any]]  # (H, W, 3) in 0..1


class Conventions(NamedTuple):
    rounded: bool  # whether the render goes through 8 bits first
    border: Border  # what SSIM's window sees beyond the image


def opencv() -> Any:
    try:
        import cv2
    except ImportError as error:
        raise SplatviewError(
            "metrics and undistortion need OpenCV, the `eval` extra: pip install opencv-python-headless"
        ) from error
    return cv2


def score(render: Picture, photo: Picture, conventions: Conventions) -> dict[str, float]:
    render = np.clip(render, 0, 1)
    if conventions.rounded:
        render = np.rint(render * 255) / 255
    error = float(np.mean(np.square(render - photo), dtype=np.float64))
    psnr = min(-10 * math.log10(error), BEST_PSNR) if error else BEST_PSNR
    return {"psnr": psnr, "ssim": ssim(render, photo, conventions.border)}


def ssim(a: Picture, b: Picture, border: Border) -> float:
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
    edge = WINDOW // 2
    return float(
        np.mean(similarity[edge:-edge, edge:-edge] if border == "cut" else similarity, dtype=np.float64)
    )
