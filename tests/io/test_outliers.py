"""An odd splat spoils no others, and a save either keeps the picture or is refused."""

import warnings
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import splatview as sv

from support import oracle
from support.outliers import OUTLIERS, ball, pictures, psnr, scaled
from support.round_trips import assert_close, matching, reloaded, scene_for
from support.scene_checks import assert_same, strict
from support.shared import SHARED, needs_shared

NAMES = ["a.ply", "a.glb", "a.compressed.ply", "a.spz", "a.sog", "a.splat", "levels/lod-meta.json"]
PACKED = NAMES[2:]
MIN_PSNR = 33


def saved_or_refused(scene, path):
    """Return the scene as it reads back, or None after a refusal that says what to do."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        try:
            return reloaded(scene, path)
        except sv.FormatError as error:
            message = str(error)
    assert ".ply" in message and "--lossy" in message
    assert not path.exists()
    return None


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.long) for seed in range(1, 4))])
@pytest.mark.parametrize("kind", OUTLIERS)
def test_with_outliers_in_any_field_a_save_keeps_the_picture_or_is_refused(tmp_path, kind, seed):
    rng = np.random.default_rng([seed, *kind.encode()])
    scene = ball(1 if kind == "wild_higher_sh" else 0, 300)
    rows = rng.choice(len(scene), rng.choice([1, 3, 25]), replace=False)
    OUTLIERS[kind](scene, rows, 10 ** rng.uniform(1, 7), rng)
    expected = pictures(scene)
    for name in NAMES:
        if name == "a.splat" and scene.sh_degree:
            continue  # It has no higher SH by design, which is a warning.
        splats = saved_or_refused(scene, tmp_path / name)
        if splats is None:
            assert name in PACKED
        else:
            assert len(splats) == len(scene), name
            assert psnr(pictures(splats), expected) > MIN_PSNR, name


@pytest.mark.parametrize("factor", [30, 1e4, 1e12])
@pytest.mark.parametrize("name", PACKED)
def test_far_floaters_hardly_move_the_other_splats(tmp_path, name, factor):
    scene = ball(0)
    OUTLIERS["floaters"](scene, np.arange(3), factor, np.random.default_rng(0))
    splats = saved_or_refused(scene, tmp_path / name)
    assert len(splats) == len(scene)
    others = scene[3:]
    assert abs(matching(splats, others).means - others.means).max() < 0.002  # a thirtieth of their size


@strict
@pytest.mark.parametrize("name", ["a.compressed.ply", "a.sog", "levels/lod-meta.json"])
@pytest.mark.parametrize(
    ("field", "place", "value"),
    [("sh", (0, 0), 1e6), ("sh", (0, 0), -70), ("scales", 0, 1e30), ("scales", 0, 0)],
)
def test_one_wild_value_leaves_the_other_splats_precise(tmp_path, name, field, place, value):
    scene = ball()
    getattr(scene, field)[place] = value
    others = scene[1:]
    splats = matching(reloaded(scene, tmp_path / name), others)
    np.testing.assert_allclose(splats.sh, others.sh, atol=0.016)
    np.testing.assert_allclose(splats.scales, others.scales, rtol=0.01)


@strict
def test_one_wild_higher_sh_vector_leaves_a_sogs_palette_precise(tmp_path):
    scene = ball()
    scene.sh[:, 1:] = np.random.default_rng(0).normal(0, 0.1, (100, 3, 3))[np.arange(len(scene)) % 100]
    scene.sh[0, 1:] = 1e6
    splats = matching(reloaded(scene, tmp_path / "a.sog"), scene)
    np.testing.assert_allclose(splats.sh, scene.sh, atol=0.016, rtol=1e-6)


@strict
@pytest.mark.parametrize("factor", [1e-8, 1e4])
@pytest.mark.parametrize("name", PACKED)
def test_a_scene_in_other_units_keeps_its_picture_except_in_spz(tmp_path, name, factor):
    scene = ball(0, 300)
    if name == "a.spz":
        with pytest.raises(sv.FormatError, match=r"SPZ (clips sizes|cannot hold centres).*\.ply.*--lossy"):
            scaled(scene, factor).save(tmp_path / name)
    else:
        splats = scaled(reloaded(scaled(scene, factor), tmp_path / name), 1 / factor)
        assert psnr(pictures(splats), pictures(scene)) > 40


@pytest.mark.parametrize("distance", [300, 1e5])
@pytest.mark.parametrize("name", PACKED)
def test_two_objects_far_apart_both_keep_their_shape_or_are_refused(tmp_path, name, distance):
    scene = ball(0)
    scene.means[::2, 0] += distance
    splats = saved_or_refused(scene, tmp_path / name)
    if splats is None:
        assert name in ("a.sog", "levels/lod-meta.json")
    else:
        assert abs(matching(splats, scene).means - scene.means).max() < 0.02  # a third of their size


@pytest.mark.parametrize("name", ["a.spz", "a.sog"])
def test_a_floater_that_is_moved_nearer_gets_a_warning_and_looks_the_same(tmp_path, name):
    scene = scaled(ball(0), 0.1)
    scene.means[0], scene.scales[0] = (3e20, 0, 4e20), 1e19
    with pytest.warns(UserWarning, match="1 of 700 splats lie too far out"):
        splats = reloaded(scene, tmp_path / name)
    distances = np.linalg.norm(splats.means.astype(float), axis=1)
    floater, distance = splats[distances.argmax()], distances.max()
    np.testing.assert_allclose(floater.means[0] / distance, (0.6, 0, 0.8), atol=0.002)
    np.testing.assert_allclose(floater.scales[0] / distance, 0.02, rtol=0.04)


@strict
def test_spz_takes_coarser_or_finer_steps_to_suit_the_scene(tmp_path):
    scene = scene_for(".spz")
    for factor in 0.01, 1000:
        splats = reloaded(scaled(scene, factor), tmp_path / "a.spz")
        np.testing.assert_allclose(splats.means / factor, scene.means, rtol=0, atol=0.007)


@pytest.mark.parametrize("name", PACKED)
def test_a_haze_that_rounding_would_clear_is_refused(tmp_path, name):
    scene = ball(0)
    scene.scales[:60], scene.opacities[:60] = 100, 0.005
    assert saved_or_refused(scene, tmp_path / name) is None


@pytest.mark.parametrize("suffix", [".compressed.ply", ".spz", ".sog", ".splat"])
def test_lossy_writes_any_values_and_keeps_the_ordinary_splats(tmp_path, suffix):
    scene = scene_for(suffix)
    scene.scales[0] = scene.opacities[:20] = 0
    scene.scales[1] = scene.quats[2] = scene.sh[3:40:3] = 1e30
    scene.means[40:50] *= 1e37
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        splats = reloaded(scene, tmp_path / f"a{suffix}", lossy=True)
    assert len(splats) == len(scene)
    others = scene[50:]
    assert_same(matching(splats, others), others, 0.063, means=0.01)


def test_a_refusal_keeps_the_old_file_and_lossy_warns_of_the_same_cause(tmp_path):
    scene, path = scene_for(".spz"), tmp_path / "a.spz"
    scene.save(path)
    bright = replace(scene, sh=scene.sh * 20)
    with pytest.raises(sv.FormatError, match=r"a\.spz: SPZ clips base colours.*\.sog or \.ply.*--lossy"):
        bright.save(path)
    assert_close(sv.load(path), scene, ".spz")
    with pytest.warns(UserWarning, match="SPZ clips base colours"):
        bright.save(path, lossy=True)


@needs_shared
@pytest.mark.parametrize("name", [name for name in NAMES if name != "a.splat"])
def test_wide_colours_keep_their_picture_or_are_refused(tmp_path, name):
    splats = saved_or_refused(sv.load(SHARED / "faults/wide-colours.ply"), tmp_path / name)
    if splats is None:
        assert name in ("a.spz", "a.compressed.ply")
    else:
        (camera,) = sv.load_cameras(SHARED / "faults/front.cameras.json")
        right = np.asarray(Image.open(SHARED / "faults/wide-colours.right.png").convert("RGB")) / 255
        assert psnr(oracle.render(splats, camera)[0], right) > MIN_PSNR


@strict
@needs_shared
@pytest.mark.parametrize("name", ["koala.ply", "skull.sog"])
@pytest.mark.parametrize("suffix", [".compressed.ply", ".spz", ".splat"])
def test_a_real_scene_with_a_few_clipped_colours_is_saved_without_a_word(tmp_path, name, suffix):
    scene = sv.load(SHARED / "scenes" / name)
    if suffix == ".splat":
        scene = replace(scene, sh=scene.sh[:, :1], comments=())
    assert len(reloaded(scene, tmp_path / f"a{suffix}")) == len(scene)
