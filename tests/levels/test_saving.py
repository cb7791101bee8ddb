"""Saving levels: over other scenes, beside other saves, upright, and with nothing lost unsaid."""

import os
import pickle
import shutil
import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import splatview as sv
from splatview.io.scenes import sog, sog_writer, streamed_sog_writer
from splatview.testing import psnr

from support.levels.peer import splat_transform
from support.levels.roads import camera_at, road
from support.scene_checks import assert_same, random_scene, strict

pytestmark = strict


def painted(shade, count=40):
    """Levels of one shade. Whatever the shade, they have the same leaves and the same counts."""
    splats = road(count)
    return sv.Levels.build(replace(splats, sh=np.full_like(splats.sh, shade)))


def shades(levels):
    return set(levels[:].sh.round(2).ravel().tolist())


def contents(folder):
    return {path.relative_to(folder): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def assert_one_scene(folder, levels, others=0):
    """The folder has the tree, one chunk for each level, and nothing left over."""
    assert len(os.listdir(folder)) == 1 + len(levels.counts) + others


def test_two_saves_at_once_leave_one_whole_scene(tmp_path):
    scenes = painted(0), painted(1)
    for _ in range(5):
        both_written = threading.Barrier(2, timeout=60)

        def save(levels, barrier=both_written):
            fractions = []

            def meet_after_the_last_chunk(fraction):
                fractions.append(fraction)
                if len(fractions) == len(levels.counts):
                    barrier.wait()

            levels.save(tmp_path, progress=meet_after_the_last_chunk)

        threads = [threading.Thread(target=save, args=[levels]) for levels in scenes]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        assert shades(sv.load_levels(tmp_path)) in ({0}, {1})
        assert_one_scene(tmp_path, scenes[0])


def test_a_save_that_starts_and_ends_within_another_is_replaced_whole(tmp_path):
    inner = [painted(0)]
    painted(1).save(tmp_path, progress=lambda _: inner and inner.pop().save(tmp_path))
    levels = sv.load_levels(tmp_path)
    assert shades(levels) == {1}
    assert_one_scene(tmp_path, levels)


def test_open_levels_never_read_a_scene_that_was_saved_in_their_place(tmp_path):
    painted(0).save(tmp_path)
    opened = sv.load_levels(tmp_path)
    for _ in range(2):  # The second of these saves has the file names of the first scene.
        painted(1).save(tmp_path)
        with pytest.raises(sv.FormatError, match=r"replaced.*open it again"):
            opened.level(0)
    assert (tmp_path / "0_0").exists()


def test_open_levels_name_the_cause_when_the_same_scene_is_saved_again(tmp_path):
    painted(0).save(tmp_path)
    opened = sv.load_levels(tmp_path)
    painted(0).save(tmp_path)
    with pytest.raises(sv.FormatError, match="open it again"):
        opened.level(0)


def test_a_scene_that_is_replaced_while_it_loads_is_an_error(tmp_path, monkeypatch):
    painted(0).save(tmp_path)
    read = sog.read

    def replace_and_read(path, request):
        for _ in range(2):
            painted(1).save(tmp_path)
        return read(path, request)

    monkeypatch.setattr(sog, "read", replace_and_read)
    with pytest.raises(sv.FormatError, match="replaced"):
        sv.load(tmp_path)


def test_pickled_levels_open_a_copy_of_their_folder_at_the_same_path(saved, folder):
    sent = pickle.dumps(sv.load_levels(folder))
    shutil.rmtree(folder)
    shutil.copytree(saved, folder, copy_function=shutil.copy)
    assert len(pickle.loads(sent).level(-1)) == 250


def test_levels_saved_to_their_own_folder_keep_every_bit_and_stay_open(folder):
    levels, before = sv.load_levels(folder), contents(folder)
    finest = levels.level(0)
    levels.save(folder)
    assert contents(folder) == before
    replace(levels, up="z", comments=("mine",)).save(folder / "lod-meta.json")
    reopened = sv.load_levels(folder)
    assert (reopened.up, reopened.comments) == ((0, 0, 1), ("mine",))
    for scene in levels, reopened:
        assert_same(scene.level(0), finest, 0)


def test_the_same_levels_give_the_same_bytes(tmp_path):
    for name in "a", "b":
        painted(1).save(tmp_path / name)
    assert contents(tmp_path / "a") == contents(tmp_path / "b")


@pytest.mark.parametrize("step", ["write_folder", "rename", "replace"])
def test_an_interrupted_save_changes_nothing_and_keeps_files_that_came_meanwhile(folder, monkeypatch, step):
    owner = sog_writer if step == "write_folder" else os
    before, original = contents(folder), getattr(owner, step)

    def interrupted(source, target, *rest):
        if Path(target).name.startswith(("1_0", "lod-meta.json")):
            if (folder / "new").exists():
                (folder / "new/notes.txt").write_text("mine")
            raise KeyboardInterrupt
        original(source, target, *rest)

    monkeypatch.setattr(owner, step, interrupted)
    for place in folder, folder / "empty/inner", folder / "new":
        with pytest.raises(KeyboardInterrupt):
            painted(0).save(place)
    assert contents(folder) == before | {Path("new"): False, Path("new/notes.txt"): b"mine"}


def test_a_save_deletes_the_old_chunks_and_what_a_killed_save_left_and_nothing_else(folder):
    (folder / "0_0/notes.txt").write_text("mine")
    for name in f"{streamed_sog_writer.STAGING_PREFIX}0", streamed_sog_writer.LOCK:
        (folder / name).mkdir()
        os.utime(folder / name, (0, 0))
    painted(1).save(folder)
    levels = sv.load_levels(folder)
    assert shades(levels) == {1}
    assert os.listdir(folder / "0_0") == ["notes.txt"]
    assert_one_scene(folder, levels, others=1)


@pytest.mark.parametrize("up", [(0, 0, 1), (0.6, 0.48, 0.64)], ids=["z", "oblique"])
def test_saved_levels_stand_upright_for_others_and_keep_their_coordinates_for_us(tmp_path, up):
    splats = random_scene(200, 1)
    levels = sv.Levels.build(replace(splats, up=up, sh=splats.sh[np.arange(200) % 8]))
    levels.save(tmp_path)
    loaded, finest = sv.load_levels(tmp_path), levels.level(0)
    assert loaded.up == levels.up
    np.testing.assert_array_equal(loaded.bounds, levels.bounds)
    for ours in loaded.level(0), sv.load(tmp_path):
        assert_same(ours, finest, 0.06, means=1e-3, quats=0.02, sh=0.02)
    splat_transform(tmp_path / "lod-meta.json", "--select-lod", 0, tmp_path / "theirs.ply")
    heights = -sv.load(tmp_path / "theirs.ply").means[:, 1]
    np.testing.assert_allclose(heights, finest.means @ up, atol=1e-3)


def test_attributes_stay_in_built_levels_and_a_save_says_that_it_leaves_them_out(tmp_path):
    splats = road(300)
    attributes = {"row": np.arange(300, dtype=np.int16), "place": splats.means.astype(np.float64)}
    levels = sv.Levels.build(replace(splats, attributes=attributes))
    finest = levels.level(0)
    assert finest.attributes["row"].dtype == np.int16
    np.testing.assert_array_equal(finest.means, splats.means[finest.attributes["row"]])
    assert levels.level(2).attributes["place"].shape == (75, 3)
    with pytest.warns(UserWarning, match="left out: 'row', 'place'"):
        levels.save(tmp_path)


def test_splats_saved_as_a_tree_get_levels(tmp_path):
    road(300).save(tmp_path / "new/lod-meta.json")
    assert sv.load_levels(tmp_path / "new").counts == (300, 150, 75, 37)


def test_linear_light_keeps_its_picture_in_saved_levels(tmp_path, renderer):
    splats = road(500, color_space="linear")
    splats.save(tmp_path / "lod-meta.json")
    instance = renderer.add(splats)
    expected = renderer.capture(camera_at(0)).rgb
    instance.update(sv.load_levels(tmp_path))
    assert psnr(renderer.capture(camera_at(0)).rgb, expected) > 42
