"""`psnr`, and `assert_matches` with golden pictures and golden arrays."""

import math
import os
import pickle
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import splatview as sv
from splatview.testing import assert_matches, psnr

RELEASED = Path(__file__).parent / "goldens_9ce6822"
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


def whole_frame():
    """A frame with every output, in which a square of 20x20 pixels is drawn."""
    random = np.random.default_rng(1)
    drawn = np.pad(np.ones((20, 20), bool), 40)
    normals = random.normal(size=(100, 100, 3))
    normals /= np.linalg.norm(normals, axis=-1, keepdims=True)
    return sv.Frame(
        random.integers(1, 256, (100, 100, 4), np.uint8) * drawn[..., None],
        depth=np.float32(random.uniform(2, 5, (100, 100)) * drawn),
        instance=np.where(drawn, np.int32(0), np.int32(-1)),
        index=np.where(drawn, random.integers(0, 10**6, (100, 100), np.int32), np.int32(-1)),
        normals=np.float32(normals * drawn[..., None]),
        features=np.float32(random.normal(size=(100, 100, 3)) * (1e4, 1e-4, 0) * drawn[..., None]),
    )


def keep_as_golden(frame, path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("SPLATVIEW_UPDATE_GOLDENS", "1")
        assert_matches(frame, path)


@pytest.fixture
def whole_golden(golden, monkeypatch):
    keep_as_golden(whole_frame(), golden, monkeypatch)
    return golden


def test_each_array_of_a_frame_gets_a_golden_file(whole_golden):
    kinds = ["depth.npy", "features.npy", "index.npy", "instance.npy", "normals.npy", "png"]
    assert sorted(os.listdir(whole_golden.parent)) == [f"view.{kind}" for kind in kinds]
    assert psnr(whole_golden, whole_frame()) == math.inf
    assert_matches(whole_frame(), whole_golden, math.inf, max_mismatch=0, depth_rtol=0)


@pytest.mark.parametrize(
    ("field", "ruin", "cause"),
    [
        ("depth", lambda depth: depth * 10, "400 of 400 drawn pixels are off by over 1%"),
        ("depth", lambda depth: depth * 1.02, "off by over 1%"),
        ("depth", lambda depth: np.roll(depth, 1, axis=0), "of 420 drawn pixels"),
        ("instance", lambda ids: np.where(ids < 0, ids, 1), "have another id"),
        ("index", lambda ids: np.where(ids < 0, ids, ids + 1), "have another id"),
        ("normals", np.negative, "off by over 5 degrees"),
        ("features", lambda features: features * np.float32([1, -1, 1]), "PSNR of channel 1"),
        ("features", lambda features: features[..., :2], "its shape is"),
    ],
)
def test_a_frame_with_one_ruined_array_fails_and_names_it(whole_golden, field, ruin, cause):
    ruined = ruin(getattr(whole_frame(), field))
    with pytest.raises(AssertionError, match=rf"view\.{field}\.npy: .*{cause}"):
        assert_matches(replace(whole_frame(), **{field: ruined}), whole_golden)
    np.testing.assert_array_equal(np.load(whole_golden.with_suffix(f".{field}.actual.npy")), ruined)
    assert_matches(whole_frame(), whole_golden)
    assert len(os.listdir(whole_golden.parent)) == 6


def test_a_frame_with_ruined_coverage_fails(whole_golden):
    frame = whole_frame()
    frame.alpha[:] = 255
    with pytest.raises(AssertionError, match="coverage"):
        assert_matches(frame, whole_golden)


def test_rounding_and_a_stray_pixel_pass(whole_golden):
    frame = whole_frame()
    frame.index[50, 50] += 1
    frame.depth[50, 50] = 0
    scale = np.float32(1.002)
    rounded = replace(frame, depth=frame.depth * scale, features=frame.features * scale)
    assert_matches(rounded, whole_golden)


def test_median_depth_is_never_compared_with_expected_depth(whole_golden):
    with pytest.raises(AssertionError, match=r"view\.median\.npy: the golden file is missing"):
        assert_matches(replace(whole_frame(), depth_kind="median"), whole_golden)


@pytest.mark.parametrize(
    "contents", [b"", b"version https://git-lfs.github.com/spec/v1", b"\x93NUMPY\1\0\4\0{'a\n"]
)
def test_a_damaged_golden_array_fails(whole_golden, contents):
    whole_golden.with_suffix(".depth.npy").write_bytes(contents)
    with pytest.raises(AssertionError, match="cannot compare"):
        assert_matches(whole_frame(), whole_golden)


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (whole_frame().depth, "in 0..1, but these run from 0 to 4.9"),
        (whole_frame().normals, "in 0..1, but these run from -0.9"),
        (Image.fromarray(whole_frame().depth), "in 0..1"),
        (whole_frame().index, "got int32"),
        (np.uint16(whole_frame().depth * 1000), "got uint16"),
        (replace(whole_frame(), depth=whole_frame().depth * np.nan), "NaN"),
        (sv.Frame(whole_frame().rgba[None]), "batch"),
    ],
)
def test_what_a_golden_cannot_hold_is_refused_and_never_stored(tmp_path, monkeypatch, values, cause):
    with pytest.raises(ValueError, match=cause):
        keep_as_golden(values, tmp_path / "view.png", monkeypatch)
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize("field", ["depth", "index", "normals"])
def test_one_array_is_compared_with_a_npy_golden(golden, monkeypatch, field):
    array, path = getattr(whole_frame(), field), golden.with_suffix(".npy")
    keep_as_golden(array, path, monkeypatch)
    assert_matches(array, path)
    with pytest.raises(AssertionError):
        assert_matches(array * 10, path)


@pytest.mark.parametrize("name", ["opaque", "transparent"])
def test_a_golden_of_release_9ce6822_passes_and_updating_adds_its_arrays(golden, monkeypatch, name):
    shutil.copy(RELEASED / f"{name}.png", golden)
    frame = pickle.loads((RELEASED / f"{name}.pickle").read_bytes())
    assert_matches(sv.Frame(frame.rgba, transparent=frame.transparent), golden, math.inf)
    with pytest.warns(UserWarning, match=r"view\.depth\.npy.* cannot be checked"):
        assert_matches(frame, golden, math.inf)
    keep_as_golden(frame, golden, monkeypatch)
    assert golden.read_bytes() == (RELEASED / f"{name}.png").read_bytes()
    with pytest.raises(AssertionError, match="off by over"):
        assert_matches(replace(frame, depth=frame.depth * 10), golden)
