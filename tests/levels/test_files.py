"""Levels as streamed SOG."""

import json
import pickle
import shutil

import numpy as np
import pytest

import splatview as sv
from splatview.io.scenes import sog_images

from support.levels.peer import splat_transform
from support.levels.roads import camera_at, edit_tree, leaves_of, road
from support.scene_checks import assert_same, edited, put, random_scene
from support.scene_writers import sog


def test_each_level_reads_back_in_order(levels, saved):
    loaded = pickle.loads(pickle.dumps(sv.load_levels(saved / "lod-meta.json")))
    assert loaded.counts == levels.counts and loaded.sh_degree == 1
    np.testing.assert_array_equal(loaded.bounds, levels.bounds)
    for level in 0, 2, 4:
        assert_same(loaded.level(level), sv.load(saved, level=level), 0)
        np.testing.assert_allclose(loaded.level(level).means, levels.level(level).means, atol=2e-3)
    assert_same(loaded[[5000, 3, 3999]], sv.Splats.concatenate([loaded[5000], loaded[3], loaded[3999]]), 0)


def test_splat_transform_reads_saved_levels(saved, tmp_path):
    splat_transform(saved / "lod-meta.json", tmp_path / "back.ply")
    np.testing.assert_allclose(sv.load(tmp_path / "back.ply").means, sv.load(saved).means, atol=1e-5)


def test_every_setting_is_kept(tmp_path):
    settings = {"up": (0, 0, 1), "kernel": "ray", "antialiased": True, "blur": 0.2, "origin": (4e6, 1, 2)}
    settings |= {"color_space": "linear", "comments": ("CC BY 4.0",)}
    with pytest.warns(UserWarning, match="SH up to degree 3"):
        sv.Levels.build(road(30, degree=4, **settings)).save(tmp_path / "new/lod-meta.json")
    for scene in sv.load_levels(tmp_path / "new"), sv.load(tmp_path / "new"):
        assert {name: getattr(scene, name) for name in settings} == settings and scene.sh_degree == 3


def test_opening_levels_reads_no_image(saved, monkeypatch):
    monkeypatch.delattr(sog_images.SogImage, "__init__")
    assert len(sv.load_levels(saved)) == 4000


def others_scene(folder):
    """As PlayCanvas's tools write: no version, chunks in no order, leaves that lack levels, a sky."""
    chunks = {"b": random_scene(10, 1, 1), "a": random_scene(30, 1, 2), "env": random_scene(5, 0, 3)}
    ranges = [{"0": (1, 0, 12), "1": (0, 0, 6)}, {"0": (1, 12, 18)}, {"1": (0, 6, 4)}]
    bound, keys = {"min": [-9] * 3, "max": [9] * 3}, ("file", "offset", "count")
    leaves = [
        {"bound": bound, "lods": {level: dict(zip(keys, row, strict=True)) for level, row in lods.items()}}
        for lods in ranges
    ]
    meta = {
        "lodLevels": 2,
        "environment": "env/meta.json",
        "filenames": ["b/meta.json", "a/meta.json"],
        "tree": {"bound": bound, "children": [leaves[0], {"bound": bound, "children": leaves[1:]}]},
    }
    files = {name: sog(splats, model="antialiased") for name, splats in chunks.items()}
    return put(folder, files | {"lod-meta.json": json.dumps(meta).encode()})


def test_a_tree_as_other_tools_write_it_loads_draws_and_saves(tmp_path, renderer):
    levels = sv.load_levels(others_scene(tmp_path / "theirs"))
    levels.save(tmp_path / "ours")
    assert levels.counts == sv.load_levels(tmp_path / "ours").counts == (35, 15) and levels.antialiased
    assert len(sv.load(tmp_path / "ours", level=1)) == 15
    camera = sv.Camera.framing(levels.sample, width=56, height=40)
    instance = renderer.add(levels)
    for level, renderer.budget in (0, None), (1, 33):
        assert_same(levels.level(level), sv.load(tmp_path / "theirs", level=level), 0)
        instance.update(levels)
        frame = renderer.capture(camera)
        # The leaf that lacks level 1 has only its finest to show.
        instance.update(sv.Splats.concatenate([levels.level(level), levels[12 : 12 + 18 * level]]))
        assert frame.alpha.any() and abs(frame.rgba - renderer.capture(camera).rgba.astype(int)).max() <= 1


def test_an_invalid_splat_keeps_its_row(tmp_path):
    files = edited(sog(random_scene(30, 1, 2)), lambda meta: meta["scales"]["codebook"].__setitem__(255, 1e9))
    put(others_scene(tmp_path) / "a", files)
    with pytest.warns(UserWarning, match="dropped"):
        valid = sv.load(tmp_path)
    finest = sv.load_levels(tmp_path).level(0)
    assert len(finest) == 35 > len(valid)
    assert_same(finest[finest.scales.any(axis=1)], valid, 0)


def deepen(meta):
    for _ in range(70):
        meta["tree"] = {"bound": meta["tree"]["bound"], "children": [meta["tree"]]}


def range_edit(leaf, **changes):
    return lambda meta: leaves_of(meta["tree"])[leaf]["lods"]["0"].update(changes)


BAD_TREES = [
    (deepen, "too deep"),
    (range_edit(1, offset=3), "do not fit"),
    (range_edit(0, count=1000), "do not fit"),
    (range_edit(-1, count=1000), "counts must be"),
    (range_edit(0, count=-1), "file, offset and count"),
    (range_edit(0, count=10**30), "file, offset and count"),
    (range_edit(0, offset="0"), "file, offset and count"),
    (range_edit(0, count=2**31 - 1), "over the limit"),
    (range_edit(0, file=99), "filenames has no entry 99"),
    (lambda meta: meta.update(lodLevels=2), "lodLevels is 2"),
    (lambda meta: meta.update(lodLevels=10**9), "from 1 to 32"),
    (lambda meta: meta.update(tree={}), "no leaves"),
    (lambda meta: leaves_of(meta["tree"])[0]["bound"].update(min=[1e9] * 3), "a finite box"),
    (lambda meta: leaves_of(meta["tree"])[0].pop("bound"), "no 'bound'"),
    (lambda meta: meta["splatview"].update(up=[0, 0, 0]), "up must be"),
    (lambda meta: meta["filenames"].__setitem__(1, "../0_0/meta.json"), "outside"),
    (lambda meta: meta.update(environment="/meta.json"), "outside"),
]


@pytest.mark.parametrize(("edit", "cause"), BAD_TREES)
def test_a_bad_tree_is_refused_at_once(saved, tmp_path, edit, cause):
    shutil.copy(saved / "lod-meta.json", tmp_path)
    with pytest.raises(sv.FormatError, match=f"lod-meta.json: .*{cause}"):
        sv.load_levels(edit_tree(tmp_path, edit))


def test_a_link_out_of_the_folder_is_not_followed(folder, renderer):
    (folder / "0_0").symlink_to((folder / "0_0").rename(folder.parent / "elsewhere"))
    renderer.add(sv.load_levels(folder))
    with pytest.raises(sv.FormatError, match="outside"):
        renderer.capture(camera_at(0))


def test_levels_are_neither_read_from_nor_saved_as_a_plain_file(levels, tmp_path):
    road(9).save(tmp_path / "scene.ply")
    with pytest.raises(sv.FormatError, match=r"it is PLY.*Levels.build"):
        sv.load_levels(tmp_path / "scene.ply")
    with pytest.raises(ValueError, match="in a folder"):
        levels.save(tmp_path / "scene.sog")
