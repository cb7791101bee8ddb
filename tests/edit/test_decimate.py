"""edit.decimate: its counts, what it carries along, and its pictures beside splat-transform's."""

from dataclasses import replace

import numpy as np
import pytest

import splatview as sv
from splatview.edit import adjust_colors, decimate, views
from splatview.levels import merge
from splatview.splats import Motion

from support.edit.judging import Judge, ring_of_cameras
from support.levels.peer import splat_transform
from support.levels.roads import camera_at, road
from support.scene_checks import assert_same, random_scene, strict
from support.shared import SHARED, needs_shared

pytestmark = strict

ODD = {
    "plain": lambda s: s,
    "all the same": lambda s: s[[0] * len(s)],
    "points": lambda s: replace(s, scales=0 * s.scales),
    "clear": lambda s: replace(s, opacities=0 * s.opacities),
    "vast": lambda s: replace(s, means=1e30 * s.means, scales=1e30 * s.scales, sh=1e30 * s.sh),
    "minute": lambda s: replace(s, means=1e-30 * s.means, scales=1e-30 * s.scales),
    "spread over sixty decades": lambda s: replace(s, means=s.means * np.logspace(-30, 30, len(s))[:, None]),
}


@pytest.mark.parametrize("kind", ODD)
def test_decimate_reaches_any_count_exactly(kind, monkeypatch):
    monkeypatch.setattr(merge, "BLOCK", 64)
    splats = ODD[kind](random_scene(300, 1))
    for count in 299, 123, 1:
        assert len(decimate(splats, count)) == count
    assert decimate(splats, "1k") is splats


def test_decimate_repeats_its_result_leaves_its_input_alone_and_reports_progress():
    splats, fractions = random_scene(500), []
    assert_same(decimate(splats, 50, progress=fractions.append), decimate(splats, 50), 0)
    assert_same(splats, random_scene(500), 0)
    assert len(fractions) > 2 and fractions == sorted(fractions) and fractions[-1] == 1


def test_unmerged_splats_keep_their_exact_values():
    splats = replace(random_scene(200), attributes={"row": np.arange(200)})
    fewer = decimate(splats, 190)
    before = splats[fewer.attributes["row"]]
    same = (fewer.means == before.means).all(axis=1)
    assert same.sum() >= 180
    assert_same(fewer[same], before[same], 0)


def test_merged_splats_get_the_mean_of_features_and_a_label_of_one_part():
    splats = road(600, comments=("mine",), up="z", origin=(1e7, 0, 0))
    stripes = (splats.means[:, 2] // 5).astype(np.uint8)
    labels = {"label": 10 * stripes, "label as float": np.float32(10) * stripes, "flag": stripes > 3}
    features = {"place": splats.means.astype(np.float64), "half": splats.means[:, 2].astype(np.float16)}
    fewer = decimate(replace(splats, attributes=labels | features), 60)
    assert (fewer.comments, fewer.up, fewer.origin) == (splats.comments, splats.up, splats.origin)
    for name, values in (labels | features).items():
        assert fewer.attributes[name].dtype == values.dtype
    for name, values in labels.items():
        assert set(fewer.attributes[name]) == set(values)
    np.testing.assert_allclose(fewer.attributes["place"], fewer.means, atol=0.1)


def test_two_splats_in_one_place_merge_into_about_their_joint_cover():
    twins = replace(random_scene(1, 0), opacities=[0.4])[[0, 0]]
    merged = decimate(twins, 1)
    assert 1 - 0.6**2 < merged.opacities[0] < 0.77
    np.testing.assert_allclose(np.sort(merged.scales), np.sort(twins.scales[:1]), 1e-5)


def test_a_few_large_splats_outlast_many_small_ones():
    large = replace(random_scene(20, 0), attributes={"large": np.ones(20, bool)})
    scene = sv.Splats.concatenate([road(3000), large.transformed(np.diag([100, 100, 100, 1]))])
    assert decimate(scene, 200).attributes["large"].sum() == 20


def test_cameras_spend_the_count_on_what_they_see():
    splats, camera = road(2000), camera_at(20)
    fewer, judge = decimate(splats, 300, iter([camera])), Judge(splats, [camera])
    assert len(fewer) == 300 and fewer.means[:, 2].min() > 19
    assert judge.score(fewer) > judge.score(decimate(splats, 300)) + 6
    most = decimate(splats, 1900, [camera])
    assert len(most) == 1900 and judge.score(most) > 60


@pytest.mark.parametrize("color_space", ["srgb", "linear"])
def test_correcting_against_the_originals_pictures_undoes_most_of_a_colour_cast(color_space):
    splats, cameras = road(400, color_space=color_space), [camera_at(10), camera_at(15)]
    cast, judge = adjust_colors(splats, tint=(1.2, 1, 0.8)), Judge(splats, cameras)
    assert judge.score(views.corrected(cast, splats, cameras, lambda _: None)) > judge.score(cast) + 6


def test_decimate_names_what_it_refuses():
    splats = road(50)
    for count in 0, -1, 0.5, "many":
        with pytest.raises(ValueError, match="count"):
            decimate(splats, count)
    for cameras in [], [camera_at(50)]:
        with pytest.raises(ValueError, match="cameras sees any splat"):
            decimate(splats, 9, cameras)
    motion = Motion(np.zeros(50), np.ones(50), np.ones((50, 1, 3)), None)
    with pytest.raises(ValueError, match=r"splats\.at"):
        decimate(replace(splats, motion=motion), 9)


@needs_shared
@pytest.mark.parametrize(
    ("name", "divisor"),
    [("koala's head", 4), pytest.param("koala.ply", 2, marks=pytest.mark.long)],
)
def test_decimate_matches_splat_transforms_best_mode_and_gains_a_decibel_by_cameras(name, divisor, tmp_path):
    if name == "koala's head":
        koala = sv.load(SHARED / "scenes/koala.ply")
        splats = koala[koala.means[:, 1] < np.quantile(koala.means[:, 1], 0.12)]
    else:
        splats = sv.load(SHARED / "scenes" / name)
    count, judge = len(splats) // divisor, Judge(splats, ring_of_cameras(splats, 3, 160, start=0.3))
    splats.save(tmp_path / "whole.ply")
    theirs = []
    for mode in "decimate", "decimate-adaptive":
        splat_transform(tmp_path / "whole.ply", f"--{mode}", count, tmp_path / f"{mode}.ply")
        theirs.append(judge.score(sv.load(tmp_path / f"{mode}.ply")))
    assert judge.score(decimate(splats, count)) >= max(theirs)
    assert judge.score(decimate(splats, count, ring_of_cameras(splats, 12, 160))) >= max(theirs) + 1
