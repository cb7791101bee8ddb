"""Saving writes a standard PLY that reads back the same, whole or not at all."""

import errno
import os
from dataclasses import replace

import numpy as np
import pytest

import splatview as sv
from splatview.common.files import whole_file

from support.scene_checks import assert_same, put, random_scene, strict
from support.scene_writers import ply, ply_columns

pytestmark = strict

SCENE = random_scene()


@pytest.mark.parametrize(("count", "degree"), [(0, 2), (1, 0), (40, 1), (5000, 3), (40, 4)])
def test_a_saved_scene_reads_back_the_same(tmp_path, count, degree):
    scene = random_scene(count, degree)
    scene.save(tmp_path / "a.ply")
    assert_same(sv.load(tmp_path / "a.ply"), scene, 0, scales=5e-7, opacities=2e-7)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"antialiased": True},
        {"antialiased": True, "blur": 0.1},
        {"blur": 0, "up": (0.1, 1 / 3, -1e-9)},
        {"kernel": "ray"},
        {"kernel": "disc", "antialiased": True},
    ],
)
def test_settings_read_back_the_same(tmp_path, settings):
    scene = replace(SCENE, **settings)
    scene.save(tmp_path / "a.ply")
    splats = sv.load(tmp_path / "a.ply")
    for name in "antialiased", "blur", "up", "kernel":
        assert getattr(splats, name) == getattr(scene, name)


def saved_parts(scene, path):
    scene.save(path)
    header, body = path.read_bytes().split(b"end_header\n")
    return [line for line in header.splitlines() if not line.startswith(b"comment")], np.frombuffer(
        body, "<f4"
    )


def test_the_layout_is_the_original_trainers(tmp_path):
    header, values = saved_parts(SCENE, tmp_path / "a.ply")
    expected_header, expected = ply(ply_columns(SCENE)).split(b"end_header\n")
    assert header == expected_header.splitlines()
    np.testing.assert_allclose(values, np.frombuffer(expected, "<f4"), atol=1e-6)


def test_extremes_are_written_finite_and_read_back_exactly(tmp_path):
    scene = replace(SCENE, opacities=np.resize([0, 1], 40), scales=np.tile([1, 1, 0], (40, 1)))
    assert np.isfinite(saved_parts(scene, tmp_path / "a.ply")[1]).all()
    assert_same(sv.load(tmp_path / "a.ply"), scene, 0)


def test_a_format_that_is_only_read_is_refused(tmp_path):
    with pytest.raises(ValueError, match="only read"):
        SCENE.save(tmp_path / "a.ksplat")
    assert os.listdir(tmp_path) == []


def test_a_scene_can_be_saved_over_its_source(tmp_path):
    path = put(tmp_path / "a.ply", ply(ply_columns(SCENE)))
    sv.load(path)[:7].save(path)
    assert_same(sv.load(path), SCENE[:7])


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
@pytest.mark.parametrize("suffix", [".ply", ".compressed.ply", ".spz", ".sog", ".glb"])
def test_a_failed_save_leaves_the_old_file(tmp_path, failure, suffix):
    def fail(fraction):
        raise failure

    with pytest.raises(type(failure)):
        SCENE.save(put(tmp_path / f"a{suffix}", b"old"), progress=fail)
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == {f"a{suffix}": b"old"}


@pytest.mark.parametrize(
    ("name", "kind"), [("absent/a.ply", FileNotFoundError), ("folder.ply", IsADirectoryError)]
)
def test_an_error_names_the_output_and_not_its_temporary(tmp_path, name, kind):
    (tmp_path / "folder.ply").mkdir()
    with pytest.raises(kind) as caught:
        SCENE.save(tmp_path / name)
    assert caught.value.filename == str(tmp_path / name)


def test_an_error_about_another_file_keeps_its_name(tmp_path):
    with pytest.raises(FileNotFoundError, match="input"), whole_file(tmp_path / "output"):
        (tmp_path / "input").read_bytes()


def test_a_link_and_a_files_permissions_are_kept(tmp_path):
    target, link = put(tmp_path / "target", b"old"), tmp_path / "link"
    target.chmod(0o640)
    link.symlink_to(target)
    with whole_file(link) as file:
        file.write(b"new")
    assert (link.is_symlink(), target.read_bytes(), target.stat().st_mode & 0o777) == (True, b"new", 0o640)


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        with whole_file(pipe) as file:
            file.write(b"new")
        assert (reader.read(), pipe.is_fifo()) == (b"new", True)
