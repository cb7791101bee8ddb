"""Each written format reads back, says what it loses, and is as good as splat-transform's."""

import subprocess
import warnings
from dataclasses import replace

import numpy as np
import pytest

import splatview as sv
from splatview.io.scenes import sog_writer
from splatview.io.scenes.progress import Progress
from splatview.io.scenes.quantising import palette

from support import oracle
from support.scene_checks import assert_same, random_scene, strict
from support.shared import ROOT, SHARED, needs_shared

pytestmark = strict

SPLAT_TRANSFORM = ROOT / ".venv/node/node_modules/.bin/splat-transform"  # scripts/set_up.sh installs it
HALF_TURN = np.diag([-1, -1, 1, 1])
DEGREES = {".ply": 4, ".compressed.ply": 3, ".spz": 4, ".sog": 3, ".splat": 0, ".glb": 3}
TOLERANCES = {
    ".compressed.ply": {"tolerance": 0.004, "sh": 0.016},
    ".spz": {"tolerance": 0.002, "scales": 0.032, "sh": 0.063},
    ".sog": {"tolerance": 0.007, "means": 0.0001, "scales": 0.016},
    ".splat": {"tolerance": 0.008, "means": 0, "scales": 0},
}


def scene_for(suffix, count=300, **settings):
    """Its higher SH repeat, so that a palette can hold them all."""
    scene = random_scene(count, DEGREES[suffix])
    scene.sh[:, 1:] = scene.sh[np.arange(count) % (count // 4 + 1), 1:]
    return replace(scene, **settings)


def reloaded(scene, path):
    scene.save(path)
    splats = sv.load(path)
    return splats.transformed(HALF_TURN) if path.suffix == ".glb" else splats


def assert_close(splats, scene, suffix, every=1):
    """Writers may reorder the splats."""
    assert len(splats) == len(scene)
    nearest = np.square(scene.means[::every, None] - splats.means).sum(axis=2).argmin(axis=1)
    assert_same(splats[nearest], scene[::every], **TOLERANCES.get(suffix, {}))


@pytest.mark.parametrize("suffix", DEGREES)
@pytest.mark.parametrize("count", [1, 600])
def test_a_scene_reads_back_within_the_formats_steps(tmp_path, suffix, count):
    scene = scene_for(suffix, count)
    splats = reloaded(replace(scene, quats=-3 * scene.quats), tmp_path / f"a{suffix}")
    assert_close(splats, scene, suffix)


def test_an_empty_scene(tmp_path):
    for suffix in DEGREES.keys() - {".splat"}:
        assert len(reloaded(scene_for(suffix, 0), tmp_path / f"a{suffix}")) == 0
    with pytest.raises(sv.FormatError, match="empty scene"):
        scene_for(".splat", 0).save(tmp_path / "a.splat")


@pytest.mark.parametrize("suffix", DEGREES)
def test_several_blocks_report_progress_and_repeat_their_bytes(tmp_path, suffix):
    scene, fractions = scene_for(suffix, 4500), []
    scene.save(first := tmp_path / f"a{suffix}", progress=fractions.append)
    assert fractions == sorted(fractions) and fractions[0] < fractions[-1] == 1
    assert_close(reloaded(scene, second := tmp_path / f"b{suffix}"), scene, suffix, every=29)
    assert first.read_bytes() == second.read_bytes()


SETTINGS = {
    "disc": ({"kernel": "disc"}, "--kernel disc", ".ply .compressed.ply .sog"),
    "ray": ({"kernel": "ray"}, "--kernel ray", ".ply .compressed.ply"),
    "up": ({"up": (0, 0, 1)}, "--up 0,0,1", ".ply .compressed.ply"),
    "mip": ({"antialiased": True, "blur": 0.1}, "--antialiased --blur 0.1", ".ply .compressed.ply .spz .sog"),
    "blur": ({"blur": 0.2}, "with --blur 0.2", ".ply .compressed.ply"),
}


@pytest.mark.parametrize("suffix", DEGREES)
def test_a_setting_is_kept_or_gets_a_warning(tmp_path, suffix):
    for name, (settings, flag, keepers) in SETTINGS.items():
        if (name, suffix) == ("up", ".glb"):
            continue
        scene = scene_for(suffix, 9, **settings)
        with warnings.catch_warnings(record=True, action="always") as caught:
            splats = reloaded(scene, tmp_path / f"a{suffix}")
        kept = all(getattr(splats, key) == value for key, value in settings.items())
        assert kept == (suffix in keepers.split()), name
        assert [(flag in str(w.message), w.filename) for w in caught] == [(True, __file__)] * (not kept)
        if name == "disc":
            assert splats.scales[:, 2].max() < 1e-4


@pytest.mark.parametrize("suffix", [".compressed.ply", ".sog", ".splat", ".glb"])
def test_higher_sh_are_dropped_with_a_warning(tmp_path, suffix):
    scene = scene_for(suffix)
    with pytest.warns(UserWarning, match=f"holds SH up to degree {DEGREES[suffix]}"):
        more = np.pad(scene.sh, ((0, 0), (0, 25 - scene.sh.shape[1]), (0, 0)), constant_values=1)
        splats = reloaded(replace(scene, sh=more), tmp_path / f"a{suffix}")
    assert_close(splats, scene, suffix)


@pytest.mark.parametrize("suffix", TOLERANCES)
def test_without_its_origin_a_scene_keeps_its_shape(tmp_path, suffix):
    scene = scene_for(suffix, origin=(583000, 4507000, 30))
    with pytest.warns(UserWarning, match="cannot hold the origin.*583000"):
        splats = reloaded(scene, tmp_path / f"a{suffix}")
    assert_close(splats, scene, suffix)


@pytest.mark.parametrize(
    ("up", "turn"),
    [
        ((0, -1, 0), HALF_TURN[:3, :3]),
        ((0, 2, 0), np.eye(3)),
        ((0, 0, 1), [[1, 0, 0], [0, 0, 1], [0, -1, 0]]),
    ],
)
def test_a_glb_stands_upright_and_keeps_its_origin(tmp_path, up, turn):
    scene = scene_for(".glb", up=up, origin=(583000, 4507000, 30))
    scene.save(tmp_path / "a.glb")
    splats = sv.load(tmp_path / "a.glb")
    expected = (scene.means + np.array(scene.origin)) @ np.transpose(turn)
    np.testing.assert_allclose(splats.means + np.array(splats.origin), expected, rtol=0, atol=1e-6)


def test_centres_too_far_out_for_fixed_steps(tmp_path):
    scene = scene_for(".spz")
    wide = replace(scene, means=scene.means * 3000)
    np.testing.assert_allclose(reloaded(wide, tmp_path / "a.spz").means, wide.means, rtol=0, atol=2**-10)
    for name in "a.spz", "a.sog":
        with pytest.warns(UserWarning, match="rounds these centres"):
            replace(scene_for(".sog"), means=scene.means * 1e6).save(tmp_path / name)
    with pytest.raises(sv.FormatError, match=r"b\.spz: SPZ holds centres up to"):
        replace(scene, means=scene.means * 1e7).save(tmp_path / "b.spz")
    assert not (tmp_path / "b.spz").exists()


@pytest.mark.parametrize("suffix", DEGREES)
def test_extreme_values_are_written(tmp_path, suffix):
    scene = scene_for(suffix)
    scene.scales[0] = scene.opacities[:200] = 0
    scene.scales[1] = scene.quats[2] = scene.sh[3:99:3] = 1e30
    assert len(reloaded(scene, tmp_path / f"a{suffix}")) == 300


def test_an_unbundled_sog_keeps_the_given_order(tmp_path):
    scene = scene_for(".sog")
    sog_writer.write_folder(scene, tmp_path / "0_0", Progress())
    assert_same(sv.load(tmp_path / "0_0"), scene, **TOLERANCES[".sog"])


def test_a_palette_serves_the_vectors_that_weigh_most():
    vectors = np.random.default_rng(0).normal(size=(4000, 9)).astype(np.float32)
    centres, labels = palette(vectors, np.repeat([1, 1e-4], [400, 3600]), 512, Progress())
    errors = np.square(centres[labels] - vectors).mean(axis=1)
    assert len(centres) <= 512 and errors[:400].mean() < 0.01 and errors[400:].mean() < 0.6


@pytest.mark.parametrize("suffix", DEGREES)
def test_splat_transform_reads_it_back(tmp_path, suffix):
    scene = scene_for(suffix, origin=(1, 2, 3) if suffix == ".ply" else (0, 0, 0))
    ours = reloaded(scene, path := tmp_path / f"a{suffix}")
    subprocess.run([SPLAT_TRANSFORM, "--quiet", path, tmp_path / "back.ply"], check=True)
    # It reads a .splat's rotation bytes up to 0.9 degrees from their author's meaning.
    assert_same(sv.load(tmp_path / "back.ply"), ours, **{"quats": 0.008} if suffix == ".splat" else {})


@needs_shared
@pytest.mark.parametrize(
    "name", ["train.compressed.ply", "v4.spz", "v2.sog", "v3.sog", "train.splat", "train.glb"]
)
def test_size_and_picture_match_splat_transforms_own_file(tmp_path, name):
    scene, theirs = sv.load(SHARED / "scenes/train-1000.ply"), SHARED / "formats/train" / name
    with warnings.catch_warnings(action="ignore"):  # of the SH that a .splat drops
        scene.save(ours := tmp_path / name)
    assert ours.stat().st_size == pytest.approx(theirs.stat().st_size, rel=0.15)
    camera, back = sv.Camera.framing(scene, width=160, height=120), HALF_TURN if ".glb" in name else None
    truth = oracle.render(scene, camera).colour
    our_error, their_error = (
        np.square(oracle.render([(sv.load(path), back)], camera).colour - truth).mean()
        for path in (ours, theirs)
    )
    assert our_error <= their_error * 10**0.1  # 1 dB
