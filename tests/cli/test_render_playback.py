"""`splatview render` of scenes that change: folders of numbered files, and scenes that move."""

import os
from dataclasses import replace

import av
import numpy as np
import pytest

import splatview as sv
from splatview.paths import interpolate, orbit
from splatview.splats import Motion
from splatview.testing import psnr

from support.camera_files import WRITERS, ring
from support.shared import SHARED, needs_shared

SAME = 55  # dB
AIMED = "--eye 0,0,-4 --target 0,0,0 --size 48x32"
CAMERA = sv.Camera.look_at((0, 0, -4), (0, 0, 0), width=48, height=32)


def picture(camera, *scenes):
    with sv.Renderer(depth_bits=32) as renderer:
        for scene in scenes:
            renderer.add(scene)
        return renderer.capture(camera)


def images(folder):
    return [f"{folder}/{name}" for name in sorted(os.listdir(folder)) if name.endswith(".png")]


@pytest.fixture
def sequence(splats):
    """Three files of different counts, numbered 9 to 11, whose splats travel along X."""
    os.mkdir("frames")
    scenes = [
        replace(splats, means=splats.means + np.array([step - 1, 0, 0]))[step * 9 :] for step in range(3)
    ]
    for number, scene in enumerate(scenes, start=9):
        scene.save(f"frames/frame_{number}.ply")
    return scenes


def test_a_still_camera_sees_each_numbered_file_in_turn(command, sequence):
    command(f"render frames/ -o out/ {AIMED}")
    for image, scene in zip(images("out"), sequence, strict=True):
        assert psnr(image, picture(CAMERA, scene)) > SAME


def test_a_folder_of_numbered_files_needs_no_flag_to_be_a_film(command, sequence):
    command("render frames -o film.mp4 --size 48x32")
    with av.open("film.mp4") as container:
        assert container.streams.video[0].frames == 3


def test_a_film_is_framed_for_its_start_middle_and_end(command, sequence):
    command("render frames/ -o out/ --size 48x32")
    camera = sv.Camera.framing(sv.Splats.concatenate(sequence), width=48, height=32)
    assert psnr("out/00000.png", picture(camera, sequence[0])) > SAME


def test_a_path_spreads_the_files_over_its_frames_beside_a_still_scene(command, folder, sequence, splats):
    WRITERS["inria"](folder, ring(2))
    command("render scene.ply frames/ -o out/ --cameras cameras.json --interpolate 6")
    cameras = interpolate(ring(2), 6)
    for frame, (image, camera) in enumerate(zip(images("out"), cameras, strict=True)):
        assert psnr(image, picture(camera, splats, sequence[frame // 2])) > SAME


@pytest.mark.parametrize(("flags", "place"), [("", 1), ("--time 2", 2)])
def test_one_image_shows_the_middle_file_or_that_of_time(command, sequence, flags, place):
    command(f"render frames/ -o out.png {AIMED} {flags}")
    assert psnr("out.png", picture(CAMERA, sequence[place])) > SAME


def test_resume_goes_on_from_the_right_file(command, sequence):
    command(f"render frames/ -o out/ {AIMED}")
    os.remove("out/00002.png")
    assert "2 there already" in command(f"render frames/ -o out/ {AIMED} --resume").err
    assert psnr("out/00002.png", picture(CAMERA, sequence[2])) > SAME


def test_a_damaged_numbered_file_is_named_and_leaves_no_film(command, sequence):
    os.truncate("frames/frame_11.ply", 100)
    assert "frame_11.ply" in command("render frames/ -o film.mp4 --size 48x32", status=1).err
    assert sorted(os.listdir()) == ["frames", "scene.ply"]


@pytest.fixture
def moving(splats):
    """A scene whose splats travel along X and fade, between the times 2 and 4."""
    velocity = np.tile([[[0.6, 0, 0]]], (len(splats), 1, 1))
    motion = Motion(np.linspace(2, 4, len(splats)), np.full(len(splats), 1.5), velocity, span=(2, 4))
    replace(splats, motion=motion).save("moving.ply")
    return sv.load("moving.ply")


def test_a_moving_scene_is_played_from_its_first_time_to_its_last(command, moving):
    command(f"render moving.ply -o out/ --frames 5 {AIMED}")
    for image, time in zip(images("out"), [2, 2.5, 3, 3.5, 4], strict=True):
        assert psnr(image, picture(CAMERA, moving.at(time))) > SAME


@pytest.mark.parametrize(("flags", "times"), [("", [2, 4]), ("--time 2.5", [2.5, 2.5])])
def test_an_orbit_plays_a_moving_scene_unless_time_holds_it(command, moving, flags, times):
    command(f"render moving.ply -o out/ --orbit 2 {AIMED} {flags}")
    cameras = orbit(CAMERA, (0, 0, 0), (0, -1, 0), 2)
    for image, camera, time in zip(images("out"), cameras, times, strict=True):
        assert psnr(image, picture(camera, moving.at(time))) > SAME


def test_a_datasets_named_views_show_the_middle_time(command, folder, moving):
    WRITERS["inria"](folder, ring(2))
    command("render moving.ply -o out/ --cameras cameras.json")
    for image, camera in zip(images("out"), ring(2), strict=True):
        assert psnr(image, picture(camera, moving.at(3))) > SAME


def test_resume_tells_one_time_from_another(command, moving):
    command(f"render moving.ply -o out.png {AIMED} --resume --time 2")
    assert (
        "outside the scene's own time"
        in command(f"render moving.ply -o out.png {AIMED} --resume --time 5").err
    )
    assert psnr("out.png", picture(CAMERA, moving.at(5))) > SAME


@needs_shared
def test_a_spacetime_gaussians_file_at_a_time_gives_the_picture_of_that_moment(command):
    command(f"render -o moving.png {AIMED} --time 0.5", SHARED / "faults/spacetime.ply")
    command(f"render -o still.png {AIMED}", SHARED / "faults/spacetime.right.ply")
    assert psnr("moving.png", "still.png") > SAME


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("frames/ -o a.png --time 3", "from 0 to 2"),
        ("frames/ -o a.png --time 0.5", "from 0 to 2"),
        ("frames/ -o a.png --time nan", "expected a number"),
        ("frames/ -o a.mp4 --time 1", "a video needs --orbit"),
        ("frames/ -o a.mp4 --time 1 --frames 4", "holds one moment"),
        ("frames/ -o a.mp4 --cluster local", "cannot play numbered files"),
        ("scene.ply -o a.mp4 --frames 4", "needs a scene that moves"),
    ],
)
def test_flags_of_time_that_cannot_be_met_are_refused(command, sequence, line, cause):
    assert cause in command(f"render {line}", status=2).err
