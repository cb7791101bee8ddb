"""PSNR and SSIM by each trainer's conventions."""

import numpy as np
import pytest

import splatview as sv
from splatview.common.metrics import Conventions, score, ssim

Y, X, CHANNEL = np.mgrid[:24, :32, :3]
WAVES = (0.5 + 0.5 * np.sin(0.3 * X + 0.2 * Y * CHANNEL)).astype(np.float32)
RIPPLED = (WAVES * 0.8 + 0.15 * np.cos(X * Y * 0.1) ** 2).astype(np.float32)


# From torchmetrics 1.9.0, from pytorch-msssim 1.0.0, and from the latter on images padded with zeros.
@pytest.mark.parametrize(
    ("border", "expected"), [("reflect", 0.878059), ("cut", 0.885200), ("zero", 0.902636)]
)
def test_ssim_is_that_of_the_trainers_libraries(border, expected):
    assert ssim(WAVES, RIPPLED, border) == pytest.approx(expected, abs=1e-5)


def test_a_render_is_clamped_and_rounded_where_the_trainer_rounds():
    white = np.ones_like(WAVES)
    assert score(white + 1, white, Conventions(False, "zero"))["psnr"] == 100
    assert score(white - 1e-3, white, Conventions(False, "zero"))["psnr"] == pytest.approx(60, abs=0.01)
    assert score(white - 1e-3, white, Conventions(True, "zero"))["psnr"] == 100


def test_an_image_with_nothing_inside_its_border_is_refused():
    with pytest.raises(sv.SplatviewError, match="at least 11 pixels"):
        ssim(WAVES[:10], WAVES[:10], "cut")
