"""What load does whatever the format: paths, limits, progress and files that are no scene."""

import gzip
import os

import pytest

import splatview as sv
from splatview.io import format_of, resolve

from support import scene_writers as write
from support.scene_checks import assert_refused, assert_same, edited, put, random_scene, strict

pytestmark = strict

SCENE = random_scene()
PLY = write.ply(write.ply_columns(SCENE))


@pytest.mark.parametrize("name", ["SCENE.PLY", "mon café/la scène [1].ply", "download", "wrong.splat"])
def test_the_name_does_not_matter(tmp_path, name):
    assert_same(sv.load(str(put(tmp_path / name, PLY))), SCENE)


def test_a_home_folder_is_expanded(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    SCENE.save("~/scene.ply")
    assert (tmp_path / "scene.ply").exists()
    assert_same(sv.load("~/scene.ply"), SCENE)


def test_a_training_folder_opens_its_latest_model(tmp_path):
    models = {f"iteration_{n}/point_cloud.ply": b"" for n in (7000, "best")}
    models |= {"iteration_30000/point_cloud.ply": PLY, "iteration_40000/log.txt": b""}
    put(tmp_path, {"input.ply": b"", "point_cloud": models})
    latest = tmp_path / "point_cloud/iteration_30000/point_cloud.ply"
    assert [resolve(folder) for folder in latest.parents[:3]] == [latest] * 3
    assert_same(sv.load(tmp_path), SCENE)


def test_paths_that_hold_no_scene(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent\.ply"):
        sv.load(tmp_path / "absent.ply")
    assert_refused(put(tmp_path, {"splat.ply": PLY}), "folder has no meta.json.*such as 'splat.ply'")
    os.mkfifo(tmp_path / "pipe.ply")
    assert_refused(tmp_path / "pipe.ply", "a pipe")


def many_splats(kind):
    scene = random_scene(9000, 1)
    return {
        "PLY": lambda: write.ply(write.ply_columns(scene)),
        "compressed PLY": lambda: write.compressed_ply(scene),
        "splat": lambda: write.splat(scene),
        "ksplat": lambda: write.ksplat([scene[:5000], scene[5000:]], 2),
        "SPZ": lambda: write.spz(scene, 4),
        "SOG": lambda: write.sog(scene),
        "zipped SOG": lambda: write.zipped(write.sog(scene)),
        "GLB": lambda: write.Gltf(scene[:5000], scene[5000:]).glb(),
    }[kind]()


@pytest.mark.parametrize(
    "kind", ["PLY", "compressed PLY", "splat", "ksplat", "SPZ", "SOG", "zipped SOG", "GLB"]
)
def test_each_format_is_named_reports_progress_and_obeys_the_limit(tmp_path, kind):
    path = put(tmp_path / ("scene.SPLAT" if kind == "splat" else "scene"), many_splats(kind))
    assert format_of(path) == kind
    fractions = []
    assert len(sv.load(path, max_splats=9000, progress=fractions.append)) == 9000
    assert fractions == sorted(fractions)
    assert 0 < fractions[0] < 0.5 and fractions[-1] == 1 and len(set(fractions)) > 3
    assert_refused(path, r"9,000 splats, over the limit of 8,999 \(max_splats", max_splats=8999)


def test_an_error_in_the_progress_callback_is_not_blamed_on_the_file(tmp_path):
    with pytest.raises(ValueError, match="could not convert"):
        sv.load(put(tmp_path / "a.ply", PLY), progress=lambda _: float("stop"))


@pytest.mark.parametrize("level", [-1, 0.5, "1"])
def test_a_level_must_be_a_whole_number(tmp_path, level):
    with pytest.raises(ValueError, match="level must be"):
        sv.load(put(tmp_path / "a.ply", PLY), level=level)


@pytest.mark.parametrize("suffix", [".ply", ".splat", ".ksplat", ".spz", ".sog", ".glb", ".gltf", ".json"])
@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        (
            b"version https://git-lfs.github.com/spec/v1\noid sha256:".ljust(128, b"0"),
            "Git LFS.*git lfs pull",
        ),
        (b"\n\n<!DOCTYPE html>\n<html lang=en>".ljust(128), "HTML page"),
    ],
    ids=["empty", "pointer", "page"],
)
def test_a_failed_download_is_recognised(tmp_path, suffix, data, cause):
    assert_refused(put(tmp_path / f"scene{suffix}", data), cause)


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.ply.gz", gzip.compress(PLY), "gzip archive.*unpack it"),
        ("a.zip", write.zipped({"a.ply": PLY}), "ZIP archive with no meta.json; unpack it"),
        ("a.obj", b"v 0 0 0\n", "a mesh"),
        ("cameras.json", b"[]", "JSON, but not"),
        ("deep.json", b"[" * 100_000, "JSON is damaged"),
        ("a.ply", b"\x89PNG\r\n", "not a .ply file"),
        ("a.txt", b"hello", "no known splat format.*spz"),
        ("model.bin", write.zipped({"model/data.pkl": b"."}), "checkpoint"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_another_kind_of_file_is_explained(tmp_path, name, data, cause):
    assert_refused(put(tmp_path / name, data), cause)


@pytest.mark.parametrize(
    "name", ["../data", "a/../../data", "..\\data", "{root}/data", "file://{root}/data", "C:\\data", "link"]
)
def test_a_named_file_is_never_read_from_outside_the_scenes_folder(tmp_path, name):
    name, files, gltf = name.format(root=tmp_path), write.sog(SCENE), write.Gltf(SCENE)
    folder = put(tmp_path / "scene", edited(files, lambda meta: meta["sh0"].update(files=[name])))
    (folder / "link").symlink_to(put(tmp_path / "data", files["sh0_0.webp"]))
    assert_refused(folder, "outside the scene's own folder")
    put(tmp_path / "data", gltf.binary)
    for uri in name, name.replace("..", "%2e%2e"):
        assert_refused(put(folder / "a.gltf", gltf.text(uri=uri)), "outside the scene's own folder")
