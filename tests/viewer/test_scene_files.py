"""Files that are opened, dropped and watched."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import splatview as sv
from splatview.cli import main
from splatview.splats import Motion
from splatview.viewer import scene_files, watching

from support.viewer.driving import alike, ball, blobs


@pytest.fixture
def user(new_user, monkeypatch):
    monkeypatch.setattr(scene_files, "WATCH_INTERVAL", 0.02)
    monkeypatch.setattr(watching, "SETTLE_SECONDS", 0.02)
    return new_user()


def saved(path, count, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    blobs(count, **options).save(path)
    return Path(path)


def counts(user):
    return [len(instance.splats) for instance in user.viewer.renderer.instances]


def test_dropped_files_replace_the_opened_ones_and_are_framed(user, first_picture):
    far_away = {"scale": 30, "centre": (500, 0, 0)}
    expected = first_picture(blobs(30, **far_away), 160, 120)
    user.viewer.files.open(saved("a.ply", 10), saved("b.ply", 20))
    user.viewer.poll()
    assert user.viewer.title.startswith("a.ply, b.ply | 30 splats")
    user.viewer.files.drop([saved("c.ply", 30, **far_away)])
    user.wait_for(lambda: counts(user) == [30])
    assert alike(user.picture(), expected)


def test_files_whose_ups_differ_stand_the_same_way_up_as_the_first(user):
    for name, up in ("first.ply", (0, 0, 1)), ("second.ply", (0, 1, 0)):
        replace(ball(up), up=up).save(name)
    user.viewer.files.open("first.ply", "second.ply")
    scene = user.viewer.edited_scene()
    assert scene.up == (0, 0, 1) and scene.means.tolist() == [[0, 0, 1]] * 2


def test_a_drop_leaves_the_hosts_own_instances(user):
    user.viewer.renderer.add(blobs(5))
    user.viewer.files.drop([saved("a.ply", 10)])
    user.viewer.files.drop([saved("b.ply", 20)])
    user.wait_for(lambda: counts(user) == [5, 20])


@pytest.mark.parametrize(
    "content", [None, b"", b"ply\nformat binary_little_endian 1.0\nelement ver", b"<html>"]
)
def test_one_bad_file_in_a_drop_is_named_and_nothing_changes(user, capsys, content):
    user.viewer.files.open(saved("a.ply", 10))
    user.drag((10, 10), (40, 20))
    camera = user.viewer.camera
    if content is not None:
        Path("bad.ply").write_bytes(content)
    user.viewer.files.drop([saved("good.ply", 20), "bad.ply"])
    user.wait_for(lambda: user.viewer.message.startswith("bad.ply: "))
    assert "bad.ply: " in capsys.readouterr().err
    assert (counts(user), user.viewer.camera) == ([10], camera)


def test_files_that_do_not_fit_the_device_leave_the_scene_as_it_was(user, monkeypatch):
    add = sv.Renderer.add

    def add_small(renderer, splats, transform):
        if len(splats) > 20:
            raise sv.DeviceError("out of GPU memory")
        return add(renderer, splats, transform)

    monkeypatch.setattr(sv.Renderer, "add", add_small)
    user.viewer.files.open(saved("a.ply", 10))
    with pytest.raises(sv.DeviceError):
        user.viewer.files.open(saved("b.ply", 20), saved("c.ply", 30))
    assert counts(user) == [10]


def test_a_name_that_is_not_utf8_can_be_shown(user):
    user.viewer.files.open(saved(os.fsdecode(b"caf\xe9.ply"), 10))
    user.viewer.show_panel = True
    user.viewer.poll()
    assert user.viewer.title.startswith("caf?.ply")


def test_watching_outlasts_a_half_written_or_missing_file_and_keeps_the_view(user):
    user.viewer.files.watch = True
    file, whole = saved("scene.ply", 10), saved("next.ply", 40, scale=3).read_bytes()
    user.viewer.files.open(file)
    user.drag((10, 10), (40, 20))
    camera, crop = user.viewer.camera, ((-1, -1, -1), (1, 1, 1))
    user.viewer.renderer.instances[0].crop = crop
    for spoil in lambda: file.write_bytes(whole[:-700]), file.unlink:
        user.viewer.say("")
        spoil()
        user.wait_for(lambda: user.viewer.message.startswith("Waiting"))
        assert counts(user) == [10]
    file.write_bytes(whole)
    user.wait_for(lambda: counts(user) == [40])
    assert user.viewer.camera == camera
    assert user.viewer.renderer.instances[0].crop is not None


def test_saving_over_a_watched_file_does_not_apply_the_edits_twice(user):
    files, moved = user.viewer.files, np.diag([2.0, 2, 2, 1])
    files.watch = True
    files.open(saved("scene.ply", 10), saved("other.ply", 1))
    instance = user.viewer.renderer.instances[0]
    user.viewer.edits.change(instance, transform=moved)
    user.viewer.save_scene("scene.ply", replace=True)
    user.wait_for(lambda: user.viewer.message == "Saved scene.ply")
    saved("other.ply", 2)
    user.wait_for(lambda: counts(user)[1] == 2)
    assert counts(user) == [10, 2] and len(sv.load("scene.ply")) == 11 and files.file_of(instance) is None
    saved("scene.ply", 5)
    user.wait_for(lambda: counts(user) == [5, 2])


def test_what_was_read_while_the_file_changed_is_not_shown(user):
    def load_during_a_write(path):
        splats = sv.load(path)
        if len(splats) == 20:
            saved(path, 30)
        return splats

    files, seen = user.viewer.files, set()
    files.watch, files.load = True, load_during_a_write
    files.open(saved("scene.ply", 10))
    saved("scene.ply", 20)
    user.wait_for(lambda: seen.update(counts(user)) or 30 in seen)
    assert 20 not in seen


def test_watching_follows_a_training_folder_from_before_its_first_save(user, first_picture):
    expected = first_picture(blobs(10, centre=(50, 0, 0)), 160, 120)
    Path("run").mkdir()
    user.viewer.files.watch = True
    user.viewer.files.open("run")
    user.wait_for(lambda: user.viewer.message.startswith("Waiting"))
    for iteration, count in (7000, 10), (30000, 20):
        saved(f"run/point_cloud/iteration_{iteration}/point_cloud.ply", count, centre=(50, 0, 0))
        user.wait_for(lambda count=count: counts(user) == [count])
        assert f"iteration_{iteration}" in user.viewer.message
        user.viewer.say("")
        assert alike(user.picture(), expected) == (count == 10)


def test_a_splat_file_that_grows_in_bursts_is_not_shown_between_them(user, monkeypatch):
    monkeypatch.setattr(watching, "HEADERLESS_SETTLE_SECONDS", 3600)
    user.viewer.files.watch = True
    user.viewer.files.open(saved("scene.splat", 10), saved("other.ply", 1))
    saved("scene.splat", 20)
    saved("other.ply", 2)
    user.wait_for(lambda: counts(user)[1] == 2)
    assert counts(user) == [10, 2]
    monkeypatch.setattr(watching, "HEADERLESS_SETTLE_SECONDS", 0)
    with open("scene.splat", "ab"):  # its writer has stalled
        saved("other.ply", 3)
        user.wait_for(lambda: counts(user)[1] == 3)
        assert counts(user) == [10, 3]
    user.wait_for(lambda: counts(user) == [20, 3])


@pytest.fixture
def frames(user):
    """A folder of twelve, each with as many splats as its number."""
    saved("take/splatview-001.ply", 99)
    return [saved(f"take/frame_{number}.ply", number) for number in range(1, 13)]


def test_a_folder_of_numbered_files_steps_seeks_and_plays_in_order(user, frames):
    files, player, loaded = user.viewer.files, user.viewer.files.player, []
    files.load = lambda path: loaded.append(path.name) or sv.load(path)
    files.open("take")
    camera = user.viewer.camera
    user.wait_for(lambda: "frame_9.ply" in loaded)
    assert counts(user) == [1] and "frame_10.ply" not in loaded
    for key, count in (".", 2), (",", 1), (",", 12):
        user.press(key)
        user.wait_for(lambda count=count: counts(user) == [count])
    player.index, player.fps, seen = 8, 1000, [9]
    user.viewer.request_draw()
    user.wait_for(lambda: counts(user) == [9])
    player.playing = True
    user.viewer.refresh()
    user.wait_for(lambda: seen.extend(counts(user)) or 2 in seen)
    user.press(" ")
    assert list(dict.fromkeys(seen)) == [9, 10, 11, 12, 1, 2]
    assert not player.playing and user.viewer.camera == camera


def test_the_frame_that_stands_in_for_a_bad_one_is_shown_under_its_own_number(user, frames):
    frames[1].write_text("not a scene")
    user.viewer.files.open("take")
    user.press(".")
    user.wait_for(lambda: "Frame 2 cannot be read, so this is frame 1" in user.texts())
    assert counts(user) == [1] and "Frame 1 of 12" in user.texts()
    user.press(".")
    user.wait_for(lambda: counts(user) == [3])
    assert not user.viewer.files.player.problem


def test_a_bad_frame_is_named_and_passed_over(user, frames):
    frames[1].write_text("not a scene")
    user.viewer.files.open_sequence(*frames[2::-1])
    user.press(" ")
    user.wait_for(lambda: counts(user) == [3])
    assert "frame_2.ply" in user.viewer.message
    user.viewer.files.open(frames[4])
    user.press(" ")
    assert counts(user) == [5] and "no sequence" in user.viewer.message


def test_a_moving_scene_opens_at_its_middle_and_plays_without_uploading(user, capsys):
    velocities = np.tile([2.0, 0, 0], (60, 1, 1))
    scene = replace(blobs(), motion=Motion(np.zeros(60), np.full(60, np.inf), velocities, span=(0, 3)))
    scene.save("moving.ply")
    user.viewer.files.open("moving.ply")
    instance, player = user.viewer.renderer.instances[0], user.viewer.files.player
    uploaded = instance.splats
    assert "Time 1.5" in user.texts()
    user.press(" ")
    user.wait_for(lambda: player.time > 1.6)
    user.press(" ")
    user.wait_for(lambda: not player.busy)
    assert instance.time == player.time and instance.splats is uploaded
    user.press("c")
    assert main(["render", "moving.ply", "-o", "out.png", *capsys.readouterr().out.split()]) == 0
    assert alike(np.asarray(Image.open("out.png")), user.expected())
    user.viewer.files.open(saved("still.ply", 5))
    assert player.count == 0 and player.time is None
