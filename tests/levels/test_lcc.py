"""XGRIDS's LCC and LCC2, read whole and as levels."""

import json
import pickle
from dataclasses import replace

import numpy as np
import pytest

import splatview as sv
from splatview.testing import psnr

from support.levels.peer import splat_transform
from support.levels.roads import camera_at, drawn, road
from support.levels.scans import lcc, lcc2
from support.scene_checks import assert_refused, assert_same, edited, joined, put, random_scene, strict
from support.shared import SHARED, needs_shared

pytestmark = strict
ROUNDING = {"means": 0, "quats": 2e-3, "scales": 1e-2, "opacities": 2e-3, "sh": 8e-3}


def cells_of(degree):
    """Two cells of two levels. The second lacks the coarser."""
    first, second, coarse = (random_scene(count, degree, seed=count) for count in (300, 50, 70))
    return [[first, coarse], [second, coarse[:0]]]


@pytest.fixture(scope="module")
def road_levels():
    built = sv.Levels.build(road(1200, degree=1))
    levels = [built.level(number) for number in range(3)]
    return [replace(level, opacities=level.opacities.clip(max=0.99)) for level in levels]


SKY = random_scene(5, 1)


def in_order(splats):
    return splats[np.lexsort(splats.means.T)]


def as_splat_transform_reads(manifest, level, tmp_path):
    """It stands the scene up along -Y, and leaves the environment out."""
    splat_transform("--overwrite", manifest, "--select-lod", level, tmp_path / "theirs.ply")
    theirs = sv.load(tmp_path / "theirs.ply")
    return theirs.transformed([[1, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0], [0, 0, 0, 1]])


@pytest.mark.parametrize("degree", [0, 3])
def test_an_lcc_level_is_its_cells_and_the_environment(tmp_path, degree):
    cells, sky = cells_of(degree), random_scene(5, degree)
    put(tmp_path, lcc(cells, sky))
    finest = sv.load(tmp_path)
    assert finest.up == (0, 0, 1)
    assert_same(finest, joined(cells[0][0], cells[1][0], sky), **ROUNDING)
    assert_same(sv.load(tmp_path / "scan.lcc", level=1), joined(cells[0][1], sky), **ROUNDING)


def test_lcc_is_read_as_splat_transform_reads_it(tmp_path):
    put(tmp_path, lcc(cells_of(3)))
    for level in 0, 1:
        theirs = as_splat_transform_reads(tmp_path / "scan.lcc", level, tmp_path)
        assert_same(sv.load(tmp_path / "scan.lcc", level=level), theirs, 1e-5)


@pytest.mark.parametrize("suffix", [".sog", ".spz"])
def test_lcc2_is_read_as_splat_transform_reads_it(tmp_path, road_levels, suffix):
    put(tmp_path, lcc2(road_levels, SKY, suffix))
    ours = sv.load(tmp_path / "scan.lcc2", level=1)
    assert ours.up == (0, 0, 1)
    assert_same(ours[: -len(SKY)], as_splat_transform_reads(tmp_path / "scan.lcc2", 1, tmp_path), 2e-5)
    np.testing.assert_allclose(ours.means[-len(SKY) :], SKY.means, atol=1e-3)


@needs_shared
def test_the_shared_lcc_scan_has_its_splats_and_stands_up():
    scan = sv.load(SHARED / "faults/lcc-scan")
    assert (len(scan), scan.up) == (1200, (0, 0, 1))


@pytest.mark.parametrize("kind", ["lcc", ".sog", ".spz", ".ply"])
def test_levels_of_a_scan_hold_its_splats_in_small_leaves_and_follow_a_view(
    tmp_path, road_levels, renderer, kind
):
    if kind == "lcc":
        plain = [replace(level, sh=level.sh[:, :1]) for level in road_levels]
        plain = [replace(level, scales=level.scales.clip(0.003, 0.5)) for level in plain]
        put(tmp_path, lcc([plain], random_scene(5, 0)))
    else:
        put(tmp_path, lcc2(road_levels, SKY, kind))
    levels = pickle.loads(pickle.dumps(sv.load_levels(tmp_path)))
    assert levels.counts == (1205, 605, 305) and levels.up == (0, 0, 1)
    for number in range(3):
        assert_same(in_order(levels.level(number)), in_order(sv.load(tmp_path, level=number)), 0)
        for leaf, (low, high) in enumerate(levels.bounds[:-1]):
            depths = levels[levels.rows_of(np.array([number * len(levels.bounds) + leaf]))].means[:, 2]
            assert low[2] - 0.01 <= depths.min() and depths.max() <= high[2] + 0.01 < low[2] + 10.1

    camera = camera_at(30, ahead=1)
    instance = renderer.add(levels)
    finest = renderer.capture(camera).rgb
    renderer.budget = 605
    chosen = psnr(renderer.capture(camera).rgb, finest)
    assert len(drawn(renderer)[0]) <= 605
    instance.update(levels.level(1))
    assert chosen > psnr(renderer.capture(camera).rgb, finest) + 6


def test_an_lcc_as_older_programs_write_it_loads_the_same(tmp_path):
    files = lcc(cells_of(3), random_scene(5, 3))
    expected = sv.load(put(tmp_path / "new", files))
    files = edited(files, lambda manifest: manifest.pop("fileType"), "scan.lcc")
    files["scan.lcc"] = b"\xef\xbb\xbf" + files["scan.lcc"]
    put(tmp_path / "old/lcc-result", {name.capitalize(): data for name, data in files.items()})
    assert_same(sv.load(tmp_path / "old"), expected, 0)


def test_an_lcc2_with_the_first_keys_and_trailing_commas_loads_the_same(tmp_path, road_levels):
    files = lcc2(road_levels, SKY)
    expected = sv.load(put(tmp_path / "new", files))
    root = json.loads(files["scan.lcc2"])["root"]
    root["files"] = [f"/{name.removesuffix('.sog')}" for name in root.pop("splatFiles")]
    root["child"] = list(root["child"].values())
    text = json.dumps({"root": root, "name": 'a ",} b', "lod_level": 3}).removesuffix("}") + ", }"
    assert_same(sv.load(put(tmp_path / "old", files | {"scan.lcc2": text.encode()})), expected, 0)


def test_a_georeference_is_kept_as_a_comment_and_moves_no_splat(tmp_path):
    cells = cells_of(0)
    scan = sv.load(put(tmp_path, lcc(cells, epsg=32632, offset=[689605.68, 5338780.53, 565.62])))
    assert scan.comments == ("XGRIDS georeference: epsg 32632, offset [689605.68, 5338780.53, 565.62]",)
    np.testing.assert_array_equal(scan.means[:300] + scan.origin, cells[0][0].means)


def test_a_splat_at_no_place_spoils_no_leaf_of_an_lcc(tmp_path):
    files = lcc(cells_of(0))
    files["data.bin"] = np.float32("nan").tobytes() + files["data.bin"][4:]
    levels = sv.load_levels(put(tmp_path, files))
    assert abs(levels.bounds).max() < 4 and (levels.level(0).opacities > 0).sum() == 349


BAD_LCC = [
    ("data.bin", lambda data: data[:-40], "'data.bin': the file is cut short"),
    ("data.bin", lambda data: b"version https://git-lfs.github.com/spec/v1", "'data.bin' is a Git LFS"),
    ("shcoef.bin", lambda data: data[:-1], "'shcoef.bin': the file is cut short"),
    ("shcoef.bin", None, "'shcoef.bin' is missing"),
    ("index.bin", lambda data: data[:-1], "'index.bin' is cut short"),
    ("index.bin", lambda data: data[:8] + b"\xff" * 8 + data[16:], "cut short"),
    ("environment.bin", lambda data: data[:-32], "'environment.bin' is cut short"),
    ("scan.lcc", lambda data: data.replace(b'"scale"', b'"size"'), "have no 'scale'"),
    ("scan.lcc", lambda data: data[:-9], "JSON is damaged"),
]


@pytest.mark.parametrize(("name", "damage", "cause"), BAD_LCC)
def test_a_damaged_lcc_is_refused_with_the_cause(tmp_path, name, damage, cause):
    files = lcc([[random_scene(9, 3)]], random_scene(5, 3))
    data = files.pop(name)
    put(tmp_path, files | {name: damage(data)} if damage else files)
    assert_refused(tmp_path, cause)
    with pytest.raises(sv.FormatError, match=cause):
        sv.load_levels(tmp_path)


def coarsest(manifest):
    return manifest["root"]["child"]["0"]


BAD_LCC2 = [
    (lambda manifest: manifest.update(totalLevels=2), "deeper than its 2 levels"),
    (lambda manifest: manifest["root"]["splatFiles"].__setitem__(2, "../a.sog"), "outside"),
    (lambda manifest: manifest["root"]["splatFiles"].__setitem__(2, "a.sog"), "'a.sog' is missing"),
    (lambda manifest: coarsest(manifest)["data"]["3dgs"].update(name=9), "splatFiles has no entry 9"),
    (lambda manifest: coarsest(manifest)["data"]["3dgs"].update(count=301), "holds 300 of 301"),
    (lambda manifest: coarsest(manifest)["data"]["3dgs"].update(count=2**40), "over the limit"),
    (lambda manifest: coarsest(manifest)["data"]["3dgs"].update(name=0), "the same rows"),
]


@pytest.mark.parametrize(("edit", "cause"), BAD_LCC2)
def test_a_damaged_lcc2_is_refused_with_the_cause(tmp_path, road_levels, edit, cause):
    put(tmp_path, edited(lcc2(road_levels, SKY, ".spz"), edit, "scan.lcc2"))
    assert_refused(tmp_path, cause, level=2)
    with pytest.raises(sv.FormatError, match=cause):
        sv.load_levels(tmp_path)


def test_an_open_lcc_says_so_when_its_files_change(tmp_path):
    levels = sv.load_levels(put(tmp_path, lcc(cells_of(0))))
    (tmp_path / "data.bin").write_bytes(b"")
    with pytest.raises(sv.FormatError, match="cut short"):
        levels.level(0)
    put(tmp_path, lcc([[random_scene(500, 0)]]))
    with pytest.raises(sv.FormatError, match="replaced"):
        levels.level(0)
