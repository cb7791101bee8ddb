"""psnr and assert_matches."""

import math
import os

import numpy as np
import pytest
from PIL import Image

import splatview as sv
from splatview.testing import assert_matches, psnr

IMAGE = np.random.default_rng(0).integers(20, 200, (6, 8, 3), dtype=np.uint8)


@pytest.fixture
def golden(tmp_path, monkeypatch):
    monkeypatch.delenv("SPLATVIEW_UPDATE_GOLDENS", raising=False)
    Image.fromarray(IMAGE).save(tmp_path / "view.png")
    return tmp_path / "view.png"


def with_alpha(image, alpha):
    return np.dstack([image, np.full(image.shape[:2], alpha, image.dtype)])


def test_psnr_follows_its_definition():
    assert psnr(IMAGE, IMAGE + 1) == psnr(IMAGE + 1, IMAGE) == pytest.approx(20 * math.log10(255))
    assert psnr(np.zeros((2, 2)), np.full((2, 2), 0.1)) == pytest.approx(20)


def test_every_kind_of_image_is_read_alike(golden):
    kinds = golden, str(golden), Image.fromarray(IMAGE), IMAGE / 255, with_alpha(IMAGE, 255)
    assert [psnr(image, IMAGE) for image in kinds] == [math.inf] * 5


def test_colour_counts_as_far_as_it_shows_and_alpha_counts():
    assert psnr(with_alpha(IMAGE, 0), with_alpha(IMAGE + 50, 0)) == math.inf
    assert psnr(with_alpha(0 * IMAGE, 0), with_alpha(0 * IMAGE, 255)) == pytest.approx(10 * math.log10(4))


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (IMAGE[:1], "8x1 and 8x6"),
        (IMAGE.transpose(2, 0, 1), "shape"),
        (IMAGE.astype(int), "uint8"),
        (IMAGE * np.nan, "finite"),
    ],
)
def test_psnr_refuses_what_it_cannot_compare(image, cause):
    with pytest.raises(ValueError, match=cause):
        psnr(image, IMAGE)


def test_a_mismatch_gives_the_psnr_and_leaves_two_images_until_it_passes(golden):
    changed = IMAGE.copy()
    changed[2, 3] += 20
    with pytest.raises(
        AssertionError, match=r"(?s)is 38\.92 dB, under the 45 dB.*view\.actual\.png.*view\.diff"
    ):
        assert_matches(changed, golden)
    assert psnr(golden, IMAGE) == psnr(golden.with_name("view.actual.png"), changed) == math.inf
    assert psnr(golden.with_name("view.diff.png"), 8 * (changed - IMAGE)) == math.inf
    assert_matches(changed, golden, min_psnr=38)
    assert os.listdir(golden.parent) == ["view.png"]


def test_another_size_or_a_damaged_golden_fails(golden):
    with pytest.raises(AssertionError, match="differ in size"):
        assert_matches(IMAGE[1:], golden)
    golden.write_text("version https://git-lfs.github.com/spec/v1")
    with pytest.raises(AssertionError, match="cannot compare"):
        assert_matches(IMAGE, golden)


@pytest.mark.parametrize("setting", ["", "0"])
def test_a_missing_golden_fails(golden, monkeypatch, setting):
    monkeypatch.setenv("SPLATVIEW_UPDATE_GOLDENS", setting)
    golden.unlink()
    with pytest.raises(AssertionError, match=r"(?s)is missing.*SPLATVIEW_UPDATE_GOLDENS=1"):
        assert_matches(IMAGE, golden)
    assert os.listdir(golden.parent) == ["view.actual.png"]


def test_updating_rewrites_only_what_would_fail(golden, monkeypatch):
    monkeypatch.setenv("SPLATVIEW_UPDATE_GOLDENS", "1")
    for image, kept in (IMAGE + 1, IMAGE), (IMAGE + 9, IMAGE + 9):
        assert_matches(image, golden)
        assert psnr(golden, kept) == math.inf
    assert_matches(IMAGE, golden.parent / "new/view.png")
    assert psnr(golden.parent / "new/view.png", IMAGE) == math.inf


@pytest.mark.parametrize("background", [(1, 1, 1), None])
@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_a_frame_matches_the_file_that_it_saves(golden, background, dtype):
    splats = sv.Splats.from_colors([[0, 0, 0]], [[1, 0, 0, 0]], [[0.3] * 3], [0.8], [[0.2, 0.5, 0.9]])
    with sv.Renderer(splats) as renderer:
        near, far = (
            renderer.capture(
                sv.Camera.look_at((0, 0, z), (0, 0, 0), width=24, height=16),
                background=background,
                dtype=dtype,
            )
            for z in (2, 2.5)
        )
    near.save(golden)
    assert_matches(near, golden, min_psnr=math.inf)
    with pytest.raises(AssertionError, match="PSNR"):
        assert_matches(far, golden)
