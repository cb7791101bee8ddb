"""Training runs in the commands, and `splatview eval`."""

import glob
import json
import os
import shutil
import sys
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import splatview as sv
from splatview.testing import psnr
from splatview.viewer.scene_files import read_source, stamp_of

from support.run_folders import gsplat_run, inria_run, nerfstudio_run, put, scene, views
from support.shared import SHARED, needs_shared

SAME = 55
SAME_WHEN_PACKED = 40  # a .splat rounds colours and rotations to 8 bits
FAULTS = SHARED / "faults"


@pytest.fixture(scope="module")
def picture():
    with sv.Renderer(scene(), adapter="cpu", depth_bits=32, method="tiles") as renderer:
        yield renderer.capture


@pytest.mark.parametrize(
    ("flags", "background"), [("", (0.1490, 0.1647, 0.2157)), ("--background black", (0, 0, 0))]
)
def test_a_run_is_seen_from_its_camera_on_its_background(command, folder, picture, flags, background):
    assert "warning" not in command(f"render -o out.png --method tiles {flags}", nerfstudio_run(folder)).err
    assert psnr("out.png", picture(views()[0], background=background)) > SAME


def test_a_flag_wins_over_the_runs_kernel_and_blur(command, folder):
    run = gsplat_run(folder, with_eval3d=True, antialiased=True)
    for flags, expected in ("", ("ray", True)), ("--kernel disc --no-antialiased", ("disc", False)):
        command(f"convert {flags}", run, "new.ply")
        assert (sv.load("new.ply").kernel, sv.load("new.ply").antialiased) == expected


def test_an_exported_scene_may_take_a_runs_cameras(command, folder, picture):
    put(folder / "export.ply", scene())
    command("render export.ply -o out/ --every 8 --method tiles --cameras", gsplat_run(folder))
    assert sorted(glob.glob("*.png", root_dir="out")) == ["00.png", "08.png"]
    assert psnr("out/08.png", picture(views()[8])) > SAME


def test_a_moved_dataset_names_the_flag_that_finds_it(command, folder):
    run = gsplat_run(folder)
    shutil.move("data", "elsewhere")
    assert "--data" in command("render -o out.png --size 16x12", run).err
    (message,) = command("eval", run, status=1).err.splitlines()
    assert "--data" in message
    assert "08.png" in command("eval --data elsewhere", run).out


@pytest.mark.parametrize("name", ["render", "eval"])
def test_a_runs_photographs_are_never_replaced(command, folder, name):
    run = gsplat_run(folder)
    before = (folder / "data/images/00.png").read_bytes()
    assert "dataset's own images" in command(f"{name} -o data/images/", run, status=1).err
    assert (folder / "data/images/00.png").read_bytes() == before


def test_eval_measures_each_test_view_and_shows_it(command, folder, picture):
    run = inria_run(folder)
    renders = [picture(camera).rgb for camera in views()[::8]]
    photos = [renders[0].copy(), renders[1] ^ 4]  # the second is off by four levels everywhere
    for name, photo in zip(("00", "08"), photos, strict=True):
        put(folder / f"data/images/{name}.png", photo)
    result = command("eval --json -o out", run)
    report = json.loads(result.out)
    same, off = report["images"]
    assert "2/2" in result.err
    assert (same["name"], off["name"]) == ("00", "08")
    assert same["psnr"] > 70
    assert off["psnr"] == pytest.approx(20 * np.log10(255 / 4), abs=0.05)
    assert off["ssim"] < 0.9 < same["ssim"]
    assert report["psnr"] == pytest.approx((same["psnr"] + off["psnr"]) / 2)
    render, photo, error = np.hsplit(np.array(Image.open("out/08.png")), 3)
    assert psnr(render, renders[1]) > SAME
    np.testing.assert_array_equal(photo, photos[1])
    assert error.mean() == pytest.approx(16, abs=1)
    assert command("eval", run).out.split()[-3:] == ["mean", f"{report['psnr']:.3f}", f"{report['ssim']:.4f}"]


def test_eval_names_a_missing_run_split_or_extra(command, folder, monkeypatch):
    run = inria_run(folder, eval=False)
    assert "add --cameras RUN" in command("eval scene.ply", status=1).err
    assert "--every 8" in command("eval", run, status=1).err
    assert [image["name"] for image in json.loads(command("eval --json --every 5", run).out)["images"]] == [
        "00",
        "05",
    ]
    monkeypatch.setitem(sys.modules, "cv2", None)
    assert "the `eval` extra" in command("eval", run, status=1).err


@needs_shared
def test_photographs_that_are_renders_score_as_such(command):
    report = json.loads(command("eval --json", SHARED / "runs/gsplat-with-photos/run").out)
    assert [image["name"] for image in report["images"]] == ["000.png", "008.png"]
    assert report["psnr"] >= 48
    assert report["ssim"] > 0.999


@needs_shared
@pytest.mark.parametrize(
    ("given", "right", "cameras", "background"),
    [
        ("white-run", "white-run", "white-run/cameras.json", (1, 1, 1)),
        ("near-run", "koala.right.ply", "koala.cameras.json", (0, 0, 0)),
        ("near-run --cameras koala.cameras.json", "koala.right.ply", "koala.cameras.json", (0, 0, 0)),
        ("opensplat/splat.ply", "opensplat/splat.ply", "opensplat/cameras.json", (0.6130, 0.0101, 0.3984)),
        ("sharp.ply", "sharp.ply", "sharp.cameras.json", (0, 0, 0)),
    ],
)
def test_render_of_a_run_gives_its_trainers_first_picture(
    command, folder, monkeypatch, given, right, cameras, background
):
    monkeypatch.chdir(FAULTS)
    command(f"render {given} --size 64x48 -o", folder / "out.png")
    with sv.Renderer(sv.load(right), depth_bits=32) as renderer:
        expected = renderer.capture(sv.load_cameras(cameras)[0].resized(64, 48), background=background)
    assert psnr(folder / "out.png", expected) > SAME


def test_watching_a_run_takes_up_each_new_model_with_the_runs_kernel(folder):
    run = gsplat_run(folder, model_type="2dgs")
    before = stamp_of(run)
    put(run / "ckpts/ckpt_29999_rank0.pt", scene()[:7])
    source = read_source(run, sv.load)
    assert source.watch.last_read != before
    assert (len(source.splats), source.splats.kernel) == (7, "disc")


def test_eval_of_a_folder_of_runs_names_one(command, folder):
    run = gsplat_run(folder)
    assert f"such as {run}" in command("eval", run.parent, status=1).err


@needs_shared
@pytest.mark.parametrize(
    ("arguments", "views"),
    [
        ("brush-two-camera-files/data_exports --every 8", "00 08"),
        ("brush-lens/data_exports --every 8", "00 08"),
        ("inria-exposure/run", "00 08 16 24 32"),
        ("inria-masks/run", "00 08"),
    ],
)
def test_eval_of_runs_whose_photographs_are_exact_gives_50_db(command, monkeypatch, arguments, views):
    monkeypatch.chdir(SHARED / "runs")
    report = json.loads(command(f"eval --json {arguments}").out)
    assert [image["name"][-6:-4] for image in report["images"]] == views.split()
    assert min(image["psnr"] for image in report["images"]) >= 50


def test_eval_refuses_an_option_that_it_cannot_reproduce_unless_told_to_approximate(command, folder):
    run = gsplat_run(folder, post_processing="ppisp")
    (message,) = command("eval -o out", run, status=1).err.splitlines()
    assert "post_processing is 'ppisp'" in message
    assert not os.path.exists("out")
    result = command("eval --approximate --json", run)
    assert "not the trainer's" in result.err
    assert "ppisp" in json.loads(result.out)["approximations"][0]


def test_eval_scores_any_scene_on_a_runs_views_beside_the_runs_own_model(command, folder, picture):
    run = inria_run(folder, white_background=True)
    for camera in views()[::8]:
        put(folder / "data/images" / camera.name, picture(camera, background=(1, 1, 1)).rgb)
    scene()[:60].save("thinned.ply")
    report = json.loads(command("eval thinned.ply --json --cameras", run).out)
    baseline = report["baseline"]
    assert (report["splats"], baseline["splats"]) == (60, 80)
    assert report["psnr"] < 35 < 70 < baseline["psnr"]
    table = command("eval thinned.ply --cameras", run).out
    assert f"{report['psnr'] - baseline['psnr']:+.3f}" in table
    assert "60 splats, against 80" in table


def test_eval_draws_an_exported_scene_with_the_runs_kernel(command, folder):
    run = gsplat_run(folder, antialiased=True)
    scene().save("export.ply")
    report = json.loads(command("eval export.ply --json --cameras", run).out)
    assert report["images"] == report["baseline"]["images"]


@pytest.mark.parametrize("antialiased", [False, True])
def test_eval_finds_the_antialiasing_that_inria_does_not_record(command, folder, antialiased):
    run = inria_run(folder, train_test_exp=False)
    with sv.Renderer(replace(scene(), antialiased=antialiased), depth_bits=32, method="tiles") as renderer:
        for camera in views():
            put(folder / "data/images" / camera.name, renderer.capture(camera).rgb)
    result = command("eval --json", run)
    assert json.loads(result.out)["psnr"] > 70
    assert ("does not record antialiasing" in result.err) == antialiased


def test_an_inria_run_given_as_cameras_brings_its_size_and_background(command, folder, picture):
    put(folder / "export.ply", scene())
    run = inria_run(folder, white_background=True, resolution=2)
    command("render export.ply -o out.png --every 9 --method tiles --cameras", run)
    assert psnr("out.png", picture(views()[0].resized(24, 16), background=(1, 1, 1))) > SAME


def test_a_run_is_undistorted_as_trained_and_a_camera_file_keeps_its_lenses(command, folder, monkeypatch):
    run, drawn, capture_many = (
        gsplat_run(folder, "SIMPLE_RADIAL", [40, 24, 16, 0.1]),
        [],
        sv.Renderer.capture_many,
    )

    def watched(renderer, cameras, **options):
        drawn.extend(camera.distortion for camera in cameras)
        return capture_many(renderer, cameras, **options)

    monkeypatch.setattr(sv.Renderer, "capture_many", watched)
    for flags in "", "--distortion", "--cameras data --no-distortion", "--cameras data":
        command(f"render -o out.png --every 9 {flags}", run)
    assert drawn == [(), (0.1, 0, 0, 0), (), (0.1, 0, 0, 0)]


@needs_shared
def test_a_gsplat_runs_own_colmap_model_is_put_into_the_runs_world(command):
    root = SHARED / "runs/gsplat-with-photos"
    model = root / "run/ply/point_cloud_29999.ply"
    command("render -o out.png --every 100 --method tiles --cameras", root / "data/sparse/0", model)
    assert psnr("out.png", root / "data/images/000.png") > 48


def test_a_nerfstudio_runs_own_dataset_is_put_into_its_world_and_other_files_are_not(
    command, folder, picture
):
    run = nerfstudio_run(folder)
    sv.save_cameras(views(20), "data/saved.json")
    for cameras in "data/transforms.json", "data/saved.json":
        command(f"render -o out.png --every 20 --method tiles --background black --cameras {cameras}", run)
        assert psnr("out.png", picture(views()[0])) > SAME


@needs_shared
@pytest.mark.parametrize("name", ["copy.splat", "copy.glb"])
def test_eval_follows_the_turn_that_a_format_gave_a_converted_run(command, name):
    run = SHARED / "runs/gsplat-with-photos/run"
    command("convert", run, name)
    result = command(f"eval {name} --json --cameras", run)
    assert json.loads(result.out)["psnr"] > 40
    assert "warning" not in result.err


@pytest.mark.parametrize("make_run", [gsplat_run, inria_run, nerfstudio_run])
@pytest.mark.parametrize("up", ["x", "-z"])
def test_render_follows_the_turn_of_a_copy_that_is_given_a_runs_cameras(
    command, folder, picture, make_run, up
):
    run = make_run(folder)
    command(f"convert --up {up}", run, "copy.splat")
    result = command("render copy.splat -o out/ --every 8 --method tiles --background black --cameras", run)
    assert "was turned" in result.err
    assert psnr("out/08.png", picture(views()[8])) > SAME_WHEN_PACKED


@pytest.mark.parametrize("flags", ["", "--cameras data/sparse/0 --every 20"])
def test_render_follows_the_turn_of_a_copy_that_lies_in_the_run(command, folder, picture, flags):
    run = gsplat_run(folder)
    command("convert --up z", run, run / "copy.splat")
    command(f"render -o out.png --method tiles {flags}", run / "copy.splat")
    assert psnr("out.png", picture(views()[0])) > SAME_WHEN_PACKED


def test_a_camera_transform_is_not_joined_by_the_turn_of_a_copy(command, folder, picture):
    run = inria_run(folder)
    command("convert --up z", run, "copy.splat")
    np.save("turn.npy", [[1, 0, 0, 0], [0, 0, -1, 0], [0, 1, 0, 0]])
    command("render copy.splat -o out/ --every 8 --method tiles --camera-transform turn.npy --cameras", run)
    assert psnr("out/08.png", picture(views()[8])) > SAME_WHEN_PACKED


@needs_shared
def test_render_follows_a_copy_that_was_stood_upright_by_the_runs_photographs(command):
    run = SHARED / "runs/gsplat-with-photos/run"
    command("convert", run, "copy.splat")
    command("render copy.splat -o copy/ --every 8 --method tiles --cameras", run)
    command("render -o model/ --every 8 --method tiles", run)
    assert psnr("copy/008.png", "model/008.png") > SAME_WHEN_PACKED


def test_eval_warns_of_a_scene_that_was_moved_out_of_the_runs_world(command, folder):
    replace(scene(), means=scene().means + 2).save("moved.ply")
    assert "does not lie where" in command("eval moved.ply --cameras", gsplat_run(folder)).err
