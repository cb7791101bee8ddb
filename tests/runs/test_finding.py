"""Which model a path stands for, and what is taken from a run's settings."""

import inspect
import pickle
import warnings
from pathlib import Path

import numpy as np
import pytest

import splatview as sv
from splatview.io import resolve

from support.run_folders import gsplat_run, inria_run, nerfstudio_run, put, scene
from support.shared import SHARED, needs_shared

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    "models",
    [
        "ckpts/ckpt_999_rank0.pt ply/point_cloud_999.ply ply/point_cloud_6999.ply ckpts/ckpt_29999_rank0.pt",
        "ckpts/ckpt_999.pt ckpts/ckpt_1999.pt",
        "nerfstudio_models/step-000002000.ckpt nerfstudio_models/step-000029999.ckpt",
        "chkpnt900.pth point_cloud/iteration_900/point_cloud.ply chkpnt1000.pth",
        "export_5000.ply export_30000.ply",
    ],
)
def test_a_folder_follows_its_newest_model(tmp_path, monkeypatch, models):
    monkeypatch.chdir(tmp_path)
    for name in models.split():
        put(Path("run", name), b"")
        assert resolve("run") == resolve(f"run/{name}") == Path("run", name)


def test_a_part_of_a_run_stands_for_its_own_models_and_the_config_for_all(tmp_path):
    run = gsplat_run(tmp_path)
    ply = put(run / "ply/point_cloud_9999.ply", scene())
    assert resolve(run / "ckpts") == run / "ckpts/ckpt_6999_rank0.pt"
    assert resolve(run / "cfg.yml") == resolve(run / "ply") == ply
    assert len(sv.load_run(run / "cfg.yml").cameras) == len(sv.load_run(ply).cameras) == 9


def test_the_ply_of_a_run_on_several_gpus_is_passed_over_or_refused(tmp_path):
    run = gsplat_run(tmp_path)
    ply = put(run / "ply/point_cloud_9999.ply", scene())
    put(run / "ckpts/ckpt_6999_rank1.pt", b"")
    assert resolve(run) == run / "ckpts/ckpt_6999_rank0.pt"
    with pytest.raises(sv.FormatError, match=r"only part of the scene.*2 GPUs"):
        sv.load(ply)


@needs_shared
def test_a_run_on_two_gpus_gives_the_splats_of_both():
    assert len(sv.load(SHARED / "runs/gsplat-two-gpus")) == 200


def test_arguments_of_load_win_over_the_runs_settings(tmp_path):
    run = gsplat_run(tmp_path, with_eval3d=True, antialiased=True)
    options = {"kernel": "ellipse", "up": "-y"}
    for splats in sv.load(run, **options), sv.load_run(run, **options).splats:
        assert (splats.kernel, splats.antialiased, splats.up) == ("ellipse", True, (0, -1, 0))


def test_a_run_without_a_model_and_a_scene_without_a_run_say_so(tmp_path):
    run = gsplat_run(tmp_path)
    (run / "ckpts/ckpt_6999_rank0.pt").unlink()
    with pytest.raises(sv.FormatError, match="gsplat has saved no model there yet"):
        sv.load(run)
    for name in "cameras.json", "config.yml", "cfg.yml", "export_1.ply":
        put(tmp_path / name, "{}")
    with pytest.raises(sv.FormatError, match="is not a training run"):
        sv.load_run(put(tmp_path / "scene.ply", scene()))
    with pytest.raises(FileNotFoundError):
        sv.load_run(tmp_path / "absent")


def test_a_newer_checkpoint_that_cannot_be_read_leaves_the_ply(tmp_path):
    put((run := inria_run(tmp_path)) / "chkpnt9000.pth", b"PK\3\4")
    with pytest.warns(UserWarning, match="chkpnt9000.pth.*Taking the older .*iteration_7000"):
        assert len(sv.load(run)) == 80


@pytest.mark.parametrize(
    ("make", "settings", "expected"),
    [
        (inria_run, {}, ("ellipse", False, 0.3, 0.2, (0, 0, 0))),
        (inria_run, {"white_background": True, "kernel_size": 0.2}, ("ellipse", True, 0.2, 0.2, (1, 1, 1))),
        (gsplat_run, {"antialiased": True, "near_plane": 0.5}, ("ellipse", True, 0.3, 0.5, (0, 0, 0))),
        (gsplat_run, {"with_ut": True, "with_eval3d": True}, ("ray", False, 0.3, 0.01, (0, 0, 0))),
        (gsplat_run, {"model_type": "2dgs"}, ("disc", False, 0.3, 0.2, (0, 0, 0))),
        (nerfstudio_run, {}, ("ellipse", False, 0.3, 0.01, (0.1490, 0.1647, 0.2157))),
        (
            nerfstudio_run,
            {"model": {"rasterize_mode": "antialiased", "background_color": "white"}},
            ("ellipse", True, 0.3, 0.01, (1, 1, 1)),
        ),
    ],
)
def test_a_run_brings_its_trainers_settings(tmp_path, make, settings, expected):
    folder = make(tmp_path, **settings)
    run = sv.load_run(folder)
    for splats in run.splats, sv.load(folder), sv.load(resolve(folder)):
        assert (
            splats.kernel,
            splats.antialiased,
            splats.blur,
            run.cameras[0].near,
            run.background,
        ) == expected


def test_another_file_in_a_run_has_its_cameras_but_keeps_its_own_kernel(tmp_path):
    run = sv.load_run(put(gsplat_run(tmp_path, with_eval3d=True) / "edited.ply", scene()[:5]))
    assert (len(run.splats), run.splats.kernel, len(run.cameras)) == (5, "ellipse", 9)


def test_no_code_in_a_config_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    inria, gsplat = inria_run(tmp_path), gsplat_run(tmp_path)
    put(inria / "cfg_args", "Namespace(a=open('ran', 'w'), white_background=True)")
    put(gsplat / "cfg.yml", "a: !!python/object/apply:builtins.open [ran, w]\nantialiased: true")
    assert sv.load_run(inria).background == (1, 1, 1)
    assert sv.load(gsplat).antialiased
    assert not Path("ran").exists()


EXPONENTIAL_YAML = "a0: &a0 {k: 1}\n" + "".join(
    f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}], b: [*a{n}, *a{n}]}}\n" for n in range(60)
)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "a: [",
        "- " * 2000,
        "a: !!bool x",
        "\xff\0",
        " " * 300_000,
        "test_every: 0",
        EXPONENTIAL_YAML + "antialiased: *a60",
    ],
    ids=range(8),
)
def test_a_damaged_config_is_a_warning_and_the_scene_opens(tmp_path, text):
    put((run := gsplat_run(tmp_path)) / "cfg.yml", text)
    with pytest.warns(UserWarning, match="cfg.yml: "):
        opened = sv.load_run(run, data=tmp_path / "data")
    assert len(opened.splats) == 80
    assert "cfg.yml: " in opened.approximations[0]


@pytest.mark.parametrize("make", [inria_run, gsplat_run, nerfstudio_run])
def test_a_config_saved_on_windows_reads_the_same(tmp_path, make):
    run = make(tmp_path)
    cameras = sv.load_run(run).cameras
    (config,) = run.glob("c*f*g*")
    put(config, "\ufeff" + config.read_text().replace("\n", "\r\n") + "\r\n")
    assert sv.load_run(run).cameras == cameras


@pytest.mark.parametrize("make", [inria_run, gsplat_run, nerfstudio_run])
def test_damaged_bytes_in_a_config_never_keep_the_scene_from_opening(tmp_path, make):
    run, random, warned = make(tmp_path), np.random.default_rng(2), 0
    (config,) = run.glob("c*f*g*")
    clean = config.read_bytes()
    for _ in range(25):
        data = bytearray(clean)
        data[random.integers(len(data))] = random.choice([random.integers(256), *b"0-9:[ \n"])
        config.write_bytes(data)
        with warnings.catch_warnings(record=True, action="always") as caught:
            assert len(sv.load_run(run).splats) == 80
        warned += bool(caught)
    assert warned


def test_load_keeps_its_signature_and_can_be_sent_to_a_worker():
    assert {"path", "level", "max_splats", "progress"} <= inspect.signature(sv.load).parameters.keys()
    assert pickle.loads(pickle.dumps(sv.load)) is sv.load


@needs_shared
@pytest.mark.parametrize("trainer", ["gsplat", "inria", "nerfstudio"])
def test_a_folder_of_bare_checkpoints_opens_without_cameras(trainer):
    run = sv.load_run(SHARED / "runs/checkpoints" / trainer)
    assert (run.trainer.lower(), run.cameras, run.background) == (trainer, [], (0, 0, 0))
    np.testing.assert_array_equal(run.splats.means, sv.load(SHARED / "scenes/train-1000.ply").means[:200])
