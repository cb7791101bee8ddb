"""`splatview render` to a folder of images."""

import os
import resource
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import splatview as sv
from splatview.cli.record import RECORD_NAME
from splatview.testing import psnr

from support.camera_files import WRITERS, ring, write_json
from support.processes import running, wait_for

SAME = 55
RENDER = "render scene.ply --cameras cameras.json -o out"


def written():
    return sorted(set(os.listdir("out")) - {RECORD_NAME})


def test_each_camera_gets_an_image_and_its_depth(command, draw, folder):
    cameras = ring(names=["images/b.JPG", "a.0001", "c.png"])
    WRITERS["inria"](folder, cameras)
    messages = command(f"{RENDER} --depth").err
    assert "3/3" in messages
    assert messages.endswith("wrote 3 images to out\n")
    assert written() == ["a.0001.npy", "a.0001.png", "b.npy", "b.png", "c.npy", "c.png"]
    for camera, stem in zip(cameras, ["b", "a.0001", "c"], strict=True):
        frame, depth = draw(camera, depth=True), np.load(f"out/{stem}.npy")
        assert psnr(f"out/{stem}.png", frame) > SAME
        assert depth.dtype == np.float32
        np.testing.assert_allclose(depth, frame.depth, rtol=2e-3)


def test_surface_outputs_are_the_captures_arrays(command, folder, splats):
    WRITERS["inria"](folder, ring(2))
    replace(splats, means=-splats.means).save("other.ply")
    command(f"{RENDER} other.ply --median-depth --ids --normals")
    with sv.Renderer(sv.load("scene.ply"), depth_bits=32) as renderer:
        renderer.add(sv.load("other.ply"))
        camera = sv.load_cameras("cameras.json")[1]
        frame = renderer.capture(camera, depth="median", ids=True, normals=True)
    names = {"median": "depth", "instance": "instance", "index": "index", "normals": "normals"}
    for kind, name in names.items():
        np.testing.assert_array_equal(np.load(f"out/view_1.{kind}.npy"), getattr(frame, name), strict=True)
    assert len(written()) == 10 and set(frame.instance.flat) == {-1, 0, 1}


def test_the_cameras_go_to_the_renderer_as_a_list_so_that_it_can_batch_them(command, monkeypatch):
    given, capture_many = [], sv.Renderer.capture_many

    def watched(renderer, cameras, **options):
        given.append(cameras)
        return capture_many(renderer, cameras, **options)

    monkeypatch.setattr(sv.Renderer, "capture_many", watched)
    command("render scene.ply -o out/ --orbit 5 --size 16x12")
    assert [(type(cameras), len(cameras)) for cameras in given] == [(list, 5)]


def test_one_views_arrays_never_replace_those_of_another(command, folder):
    WRITERS["inria"](folder, ring(names=["a.png", "A.normals.png"]))
    assert "two views would write a.normals.npy" in command(f"{RENDER} --depth --normals", status=1).err
    assert written() == []


def test_names_never_clash_or_leave_the_folder(command, draw, folder):
    cameras = ring(names=["../up.png", f"{folder}/root.png", "left/1.png", "right/1.png", "a.png", "a.jpg"])
    WRITERS["inria"](folder, cameras)
    command(RENDER)
    assert sorted(os.listdir()) == ["cameras.json", "out", "scene.ply"]
    assert written() == ["a.png", "a_2.png", "left_1.png", "right_1.png", "root.png", "up.png"]
    assert psnr("out/a_2.png", draw(cameras[5])) > SAME


@pytest.mark.parametrize(("kind", "name"), [("transforms", "./images/r_0"), ("colmap_binary", "r_0.png")])
def test_a_datasets_own_images_are_never_replaced(command, folder, kind, name):
    cameras = WRITERS[kind](folder, ring(names=[name]))
    os.mkdir("images")
    Path("images/r_0.png").write_text("a photograph")
    assert "dataset's own images" in command("render scene.ply -o images --cameras", cameras, status=1).err
    assert Path("images/r_0.png").read_text() == "a photograph"
    for _ in range(2):  # earlier renders are not mistaken for them
        command("render scene.ply -o . --cameras", cameras)


@pytest.mark.parametrize(("name", "photograph"), [("0.png", "0.png"), ("0", "0.png"), ("0.jpg", "0.jpg")])
def test_images_beside_their_transforms_file_are_never_replaced(command, folder, name, photograph):
    cameras = WRITERS["transforms"](folder, ring(names=[name]))
    Path(photograph).write_text("a photograph")
    before = sorted(os.listdir())
    for source in cameras, ".":
        assert "dataset's own images" in command("render scene.ply -o . --cameras", source, status=1).err
    assert Path(photograph).read_text() == "a photograph"
    assert sorted(os.listdir()) == before


def test_every_counts_in_name_order(command, draw, folder):
    cameras = ring(names=["d", "b", "e", "a", "c"])
    WRITERS["inria"](folder, cameras)
    command(f"{RENDER} --every 2")
    assert written() == ["a.png", "c.png", "e.png"]
    assert psnr("out/a.png", draw(cameras[3])) > SAME


def test_size_rescales_the_intrinsics_and_warns_of_stretching(command, draw, folder):
    WRITERS["inria"](folder, ring(1))
    assert "warning" not in command(f"{RENDER} --size 96x64").err
    assert psnr("out/view_0.png", draw(ring(1, width=96, height=64)[0])) > SAME
    assert "96x64 would keep their shape" in command(f"{RENDER} --size 64x64").err
    assert psnr("out/view_0.png", draw(ring(1)[0].resized(64, 64))) > SAME


def test_cameras_in_another_world_are_explained_and_a_transform_mends_them(command, draw, folder):
    shift = np.array([[1, 0, 0, 0], [0, 1, 0, -40], [0, 0, 1, 0], [0, 0, 0, 1]])
    WRITERS["inria"](folder, [replace(camera, view=camera.view @ shift) for camera in ring()])
    warning = command(RENDER).err.splitlines()[0]
    assert "almost none of the scene" in warning
    assert "dataparser_transforms.json" in warning
    file = write_json(folder / "dataparser_transforms.json", {"transform": shift[:3].tolist(), "scale": 1})
    for transform in file, ",".join(map(str, shift.flat)):
        os.remove("out/view_1.png")
        assert "warning" not in command(f"{RENDER} --camera-transform", transform).err
        assert psnr("out/view_1.png", draw(ring()[1])) > SAME


def test_an_orbit_goes_round_the_target(command, draw):
    command("render scene.ply -o out/ --orbit 4 --eye 3,0,1 --target 0,0,0 --up z --size 48x32")
    assert written() == ["00000.png", "00001.png", "00002.png", "00003.png"]
    quarter = sv.Camera.look_at((0, 3, 1), (0, 0, 0), up=(0, 0, 1), width=48, height=32)
    assert psnr("out/00001.png", draw(quarter)) > SAME


def test_an_interpolated_path_meets_the_cameras(command, draw, folder):
    WRITERS["inria"](folder, ring())
    command(f"{RENDER} --interpolate 5")
    assert len(written()) == 5
    for camera, name in zip(ring(), written()[::2], strict=True):
        assert psnr(f"out/{name}", draw(camera)) > SAME
    assert psnr("out/00001.png", "out/00000.png") < 30


def test_resume_draws_only_what_is_missing_or_unfit(command, draw, folder):
    WRITERS["inria"](folder, ring(6))
    command(f"{RENDER} --depth")
    Image.new("RGB", (48, 32), "red").save("out/view_0.png")
    os.remove("out/view_1.png")
    os.remove("out/view_2.npy")
    Path("out/view_3.png").write_bytes(b"")
    Image.new("RGB", (4, 3)).save("out/view_4.png")
    Path("out/.0123456789ab.partial").touch()
    os.utime("out/.0123456789ab.partial", (0, 0))
    assert "wrote 5 images to out; 1 there already" in command(f"{RENDER} --depth --resume").err
    assert len(written()) == 12
    matches = [psnr(f"out/view_{i}.png", draw(camera)) > SAME for i, camera in enumerate(ring(6))]
    assert all(matches)
    assert "wrote 0 images" in command(f"{RENDER} --resume").err


def test_resume_knows_each_array(command):
    line = "render scene.ply -o out/ --orbit 5 --size 16x12 --resume --ids --normals"
    command(f"{line} --median-depth")
    before = {name: Path("out", name).read_bytes() for name in written()}
    os.remove("out/00000.index.npy")
    os.truncate("out/00001.normals.npy", 200)
    os.truncate("out/00002.instance.npy", 0)
    np.save("out/00003.median.npy", np.zeros((3, 4), np.float32))
    assert "wrote 4 images" in command(f"{line} --median-depth").err
    assert {name: Path("out", name).read_bytes() for name in written()} == before
    assert "wrote 0 images" in command(line).err
    assert "wrote 5 images" in command("render scene.ply -o out/ --orbit 5 --size 16x12 --resume --depth").err


ENDLESS = "render scene.ply -o out/ --orbit 2000 --size 96x64 --depth"


def assert_only_whole_views():
    count = len(written()) // 2
    assert written() == [f"{index:05d}.{kind}" for index in range(count) for kind in ("npy", "png")]
    for name in written():
        assert (np.load(f"out/{name}") if name.endswith("npy") else np.array(Image.open(f"out/{name}"))).any()


def test_an_interrupted_run_leaves_only_whole_files():
    with running("-m", "splatview", *ENDLESS.split()) as process:
        wait_for(process, lambda: os.path.exists("out/00003.png"))
        process.send_signal(signal.SIGINT)
        messages = process.communicate(timeout=120)[1]
    assert process.returncode == 130
    assert messages.endswith("splatview: interrupted\n")
    assert "Traceback" not in messages
    assert_only_whole_views()


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_between_a_views_depth_and_its_image_leaves_only_whole_views(command, monkeypatch, stop):
    def save(frame, path, camera, save=sv.Frame.save):
        if path.stem == "00003":
            os.kill(os.getpid(), stop)
        save(frame, path)

    monkeypatch.setattr(sv.Frame, "save", save)
    previous = signal.signal(stop, lambda *_: pytest.fail("the command let the signal through"))
    try:
        assert command(ENDLESS, status=130).err.endswith("splatview: interrupted\n")
    finally:
        signal.signal(stop, previous)
    assert "00003.png" in written()
    assert_only_whole_views()


@pytest.mark.parametrize("output", ["out/ --depth", "out/", "out/a.mp4"])
def test_a_disk_that_takes_no_more_gets_a_clear_error(command, monkeypatch, output):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)  # the limit would cut a .pyc short
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        last = command(f"render scene.ply --orbit 20 --size 160x120 -o {output}", status=1).err.splitlines()[
            -1
        ]
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert last.startswith("splatview: error: out/")
    assert last.endswith("File too large")
    assert written() == []


def test_an_unwritable_folder_gets_a_clear_error():
    os.mkdir("out", 0o555)
    as_a_user = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-all"] if os.geteuid() == 0 else []
    line = [*as_a_user, sys.executable, "-m", "splatview", "render", "scene.ply", "-o", "out"]
    process = subprocess.run(line, capture_output=True, text=True)
    assert process.returncode == 1
    assert process.stderr == "splatview: error: cannot write to the folder out: Permission denied\n"
