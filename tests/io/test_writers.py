"""Each written format reads back within its precision, and says what it loses."""

import gzip
import warnings
from dataclasses import replace

import numpy as np
import pytest

import splatview as sv
from splatview.io.scenes import sog_writer
from splatview.io.scenes.progress import Progress
from splatview.io.scenes.quantising import palette
from splatview.io.scenes.writer import SaveRequest

from support.round_trips import MAX_DEGREES, TOLERANCES, assert_close, reloaded, scene_for
from support.scene_checks import assert_same, put, strict

pytestmark = strict

RECORDING = [".spz", ".sog"]  # the packed formats that store splatview's record


@pytest.mark.parametrize("suffix", MAX_DEGREES)
@pytest.mark.parametrize("count", [1, 600])
def test_a_scene_reads_back_within_the_formats_steps(tmp_path, suffix, count):
    scene = scene_for(suffix, count)
    splats = reloaded(replace(scene, quats=-3 * scene.quats), tmp_path / f"a{suffix}")
    assert_close(splats, scene, suffix)


def test_every_format_with_a_header_holds_an_empty_scene(tmp_path):
    for suffix in MAX_DEGREES.keys() - {".splat"}:
        assert len(reloaded(scene_for(suffix, 0), tmp_path / f"a{suffix}")) == 0
    with pytest.raises(sv.FormatError, match="empty scene"):
        scene_for(".splat", 0).save(tmp_path / "a.splat")


@pytest.mark.parametrize("suffix", MAX_DEGREES)
def test_several_blocks_report_progress_and_repeat_their_bytes(tmp_path, suffix):
    scene, fractions = scene_for(suffix, 4500), []
    scene.save(first := tmp_path / f"a{suffix}", progress=fractions.append)
    assert fractions == sorted(fractions) and fractions[0] < fractions[-1] == 1
    assert_close(reloaded(scene, second := tmp_path / f"b{suffix}"), scene, suffix, every=29)
    assert first.read_bytes() == second.read_bytes()


# The settings, and what the warning says if a format cannot keep them.
SETTINGS = {
    "disc": ({"kernel": "disc"}, "--kernel disc"),
    "ray": ({"kernel": "ray"}, "--kernel ray"),
    "up": ({"up": (0, 0, 1)}, "turned"),
    "antialiased": ({"antialiased": True, "blur": 0.1}, "--antialiased --blur 0.1"),
    "blur": ({"blur": 0.2}, "with --blur 0.2"),
    "linear light": ({"color_space": "linear"}, "converted to sRGB"),
    "comments": ({"comments": ("© Zoë, CC BY 4.0",)}, "comments"),
}


@pytest.mark.parametrize("suffix", MAX_DEGREES)
def test_only_a_splat_file_loses_settings_and_it_warns_of_each(tmp_path, suffix):
    for name, (settings, advice) in SETTINGS.items():
        scene = scene_for(suffix, 9, **settings)
        with warnings.catch_warnings(record=True, action="always") as caught:
            scene.save(path := tmp_path / f"a{suffix}")
        splats = sv.load(path)
        kept = all(getattr(splats, key) == value for key, value in settings.items())
        assert kept == (suffix != ".splat"), name
        if kept:
            assert caught == [], name
        else:
            assert [(advice in str(w.message), w.filename) for w in caught] == [(True, __file__)], name
        if name == "disc":
            assert splats.scales[:, 2].max() < 1e-4


@pytest.mark.parametrize("suffix", [".compressed.ply", ".sog", ".splat", ".glb"])
def test_higher_sh_are_dropped_with_a_warning(tmp_path, suffix):
    scene = scene_for(suffix)
    with pytest.warns(UserWarning, match=f"holds SH up to degree {MAX_DEGREES[suffix]}"):
        more = np.pad(scene.sh, ((0, 0), (0, 25 - scene.sh.shape[1]), (0, 0)), constant_values=1)
        splats = reloaded(replace(scene, sh=more), tmp_path / f"a{suffix}")
    assert_close(splats, scene, suffix)


@pytest.mark.parametrize("suffix", [".compressed.ply", ".splat"])
def test_without_its_origin_a_scene_keeps_its_shape(tmp_path, suffix):
    scene = scene_for(suffix, origin=(583000, 4507000, 30))
    with pytest.warns(UserWarning, match="cannot hold the origin.*583000"):
        splats = reloaded(scene, tmp_path / f"a{suffix}")
    assert_close(splats, scene, suffix)


@pytest.mark.parametrize(("suffix", "degree"), [(".spz", 0), (".spz", 4), (".sog", 0)])
@pytest.mark.parametrize("up", [(0, 1, 0), (0, 0, 1), (0.3, -0.8, 0.2)])
def test_a_round_trip_keeps_the_coordinates_the_origin_and_up(tmp_path, suffix, degree, up):
    scene = scene_for(suffix, up=up, origin=(583000, 4507000, 30))
    scene = replace(scene, sh=scene.sh[:, : (degree + 1) ** 2] / 3)
    splats = reloaded(scene, tmp_path / f"a{suffix}")
    assert (splats.up, splats.origin) == (scene.up, scene.origin)
    # Undoing the turn mixes the rounding errors of the components.
    assert_close(splats, scene, suffix, slack=3)


@pytest.mark.parametrize("suffix", RECORDING)
def test_long_comments_survive_in_the_record(tmp_path, suffix):
    scene = scene_for(suffix, 9, comments=tuple(f"line {number} " * 9 for number in range(1000)))
    assert reloaded(scene, tmp_path / f"a{suffix}").comments == scene.comments


@pytest.mark.parametrize("degree", range(5))
def test_spz_is_version_3_unless_the_scene_has_sh_of_degree_4(tmp_path, degree):
    scene = scene_for(".spz", 9)
    replace(scene, sh=scene.sh[:, : (degree + 1) ** 2]).save(path := tmp_path / "a.spz")
    if degree == 4:
        assert path.read_bytes().startswith(b"NGSP\4\0\0\0")
    else:
        assert gzip.decompress(path.read_bytes()).startswith(b"NGSP\3\0\0\0")


def test_a_damaged_record_in_an_spz_is_refused(tmp_path):
    scene = scene_for(".splat", up=(0, 0, 1))
    scene.save(path := tmp_path / "a.spz")
    put(path, path.read_bytes().replace(b'"turn": [[1.0', b'"turn": [[7.0'))
    with pytest.raises(sv.FormatError, match="must be a rotation"):
        sv.load(path)


def test_an_unbundled_sog_keeps_the_given_order(tmp_path):
    scene = scene_for(".sog")
    sog_writer.write_folder(scene, tmp_path / "0_0", SaveRequest())
    assert_same(sv.load(tmp_path / "0_0"), scene, **TOLERANCES[".sog"])


def test_a_palette_serves_the_vectors_that_weigh_most():
    vectors = np.random.default_rng(0).normal(size=(4000, 9)).astype(np.float32)
    centres, labels = palette(vectors, np.repeat([1, 1e-4], [400, 3600]), 512, Progress())
    errors = np.square(centres[labels] - vectors).mean(axis=1)
    assert len(centres) <= 512 and errors[:400].mean() < 0.01 and errors[400:].mean() < 0.6
