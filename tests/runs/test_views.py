"""A run's cameras, test split and photographs."""

import shutil
import sys
from dataclasses import replace

import numpy as np
import pytest
from plyfile import PlyData, PlyElement

import splatview as sv

from support.camera_files import assert_same_cameras, inria_document, ring, write_json
from support.run_folders import (
    blender_dataset,
    colmap_dataset,
    gsplat_run,
    inria_run,
    nerfstudio_run,
    numbered,
    numbers,
    put,
    scene,
    views,
)
from support.shared import SHARED, needs_shared

pytestmark = pytest.mark.filterwarnings("error")

# What gsplat 1.5.3's own Parser gives for the dataset of gsplat_run.
GSPLAT_WORLD = np.array(
    [
        [0.32104486, -0.00546126, -0.0476912, -0.04354685],
        [-0.04761959, 0.0044397, -0.32107124, 0.00782105],
        [0.00605393, 0.32453743, 0.00358974, 0.04417323],
    ]
)
BARREL = "OPENCV", [40, 41, 23, 17, -0.2, 0.05, 0.01, -0.02]
FISHEYE = "OPENCV_FISHEYE", [30, 30, 24, 16, 0.2, 0.05, 0, 0]


@pytest.mark.parametrize(
    ("resolution", "photo", "size"),
    [
        (-1, (48, 32), (48, 32)),
        (-1, (24, 16), (24, 16)),
        (-1, (1800, 1200), (1600, 1066)),
        (4, (47, 31), (12, 8)),
        (20, (48, 32), (20, 13)),
    ],
)
def test_inria_holds_out_each_eighth_at_its_trained_size(tmp_path, resolution, photo, size):
    numbered(tmp_path / "data/small", views(), photo)
    run = sv.load_run(inria_run(tmp_path, resolution=resolution, images="small"))
    assert_same_cameras(run.test_cameras, [camera.resized(*size) for camera in views()[::8]])
    assert numbers(run, run.cameras) == [0, 8, 1, 2, 3, 4, 5, 6, 7]
    photo = run.photo(run.cameras[0].resized(10, 7))
    assert (photo.shape, photo.dtype) == ((7, 10, 3), np.uint8)


def test_inria_tells_blenders_splits_apart_though_they_share_names(tmp_path):
    folder = inria_run(tmp_path, white_background=True)
    blender_dataset(tmp_path / "data")
    listed = [replace(ring(5)[index], name=f"r_{index % 3}") for index in (3, 4, 0, 1, 2)]
    write_json(folder / "cameras.json", inria_document(listed))
    run = sv.load_run(folder)
    assert_same_cameras(run.test_cameras, ring(5)[3:])
    assert [run.photo(camera).mean() for camera in run.cameras] == [255, 255, 0, 0, 0]
    shutil.rmtree(tmp_path / "data")
    assert sv.load_run(folder).test_cameras == run.test_cameras


@pytest.mark.parametrize("signs", [(1, 1, 1), (1, -1, -1), (-1, 1, -1), (-1, -1, 1)])
@pytest.mark.parametrize("kind", ["binary", "text"])
def test_gsplats_world_is_found_whatever_signs_its_solver_chose(tmp_path, signs, kind):
    world = np.diag(signs) @ GSPLAT_WORLD
    drift = np.random.default_rng(0).normal(0, 0.02, (80, 3))
    means = (scene().means + drift) @ world[:, :3].T + world[:, 3]
    folder = gsplat_run(tmp_path, splats=replace(scene(), means=means), kind=kind, normalize_world_space=True)
    run, scale = sv.load_run(folder), np.linalg.norm(world[0, :3])
    for camera, original in zip(run.cameras, views(), strict=True):
        expected = original.project(scene().means + drift) * (1, 1, scale)
        np.testing.assert_allclose(camera.project(means), expected, atol=1e-3)
    np.testing.assert_allclose(run.splats.up, -world[:, 1] / scale, atol=0.02)
    assert sv.load(folder).up == run.splats.up


@pytest.mark.parametrize(("suffix", "size", "level"), [(".png", (9, 6), 200), (".jpg", (10, 6), 30)])
def test_gsplat_takes_downscaled_pngs_but_makes_its_own_for_jpegs(tmp_path, suffix, size, level):
    for camera in views():
        put((tmp_path / "data/images_5" / camera.name).with_suffix(suffix), np.full((6, 9, 3), 200, np.uint8))
    run = sv.load_run(gsplat_run(tmp_path, data_factor=5, test_every=3))
    assert [camera.name for camera in run.test_cameras] == ["00.png", "03.png", "06.png"]
    camera = run.test_cameras[1]
    assert ((camera.width, camera.height), run.photo(camera).mean()) == (size, level)
    np.testing.assert_allclose(camera.K[:2], views()[0].K[:2] / 5 * [[size[0] / 9], [1]])


def ramp(camera):
    """A photograph whose red and green are 5 times the x and y of each pixel's centre."""
    y, x = np.mgrid[: camera.height, : camera.width] + 0.5
    return np.rint(5 * np.dstack([x, y, 0 * x])).astype(np.uint8)


@pytest.mark.parametrize(
    ("make", "projection", "pixels"),
    [
        (lambda folder: gsplat_run(folder, *BARREL), "perspective", 0.4),
        (lambda folder: gsplat_run(folder, *FISHEYE, camera_model="fisheye"), "fisheye", 0.4),
        (lambda folder: nerfstudio_run(folder, fields={"k1": -0.2, "p2": 0.02}), "perspective", 0.2),
        (lambda folder: nerfstudio_run(folder, fields={"k1": 0.2, "is_fisheye": True}), "perspective", 0.2),
    ],
)
def test_an_undistorted_photograph_fits_its_camera(tmp_path, make, projection, pixels):
    folder = make(tmp_path)
    run, raw = sv.load_run(folder), sv.load_run(folder, distortion=True)
    camera, taken = run.cameras[0], raw.cameras[0]
    put(tmp_path / "data/images/00.png", ramp(taken))
    assert (camera.distortion, camera.projection) == ((), projection)
    np.testing.assert_array_equal(raw.photo(taken), ramp(taken))
    y, x = np.mgrid[: camera.height, : camera.width] + 0.5
    source = taken.project(camera.unproject(x, y, 1))[..., :2]
    inside = np.all((source > 1) & (source < (47, 31)), axis=-1)
    assert inside.mean() > 0.8
    assert np.abs(run.photo(camera)[..., :2] / 5 - source)[inside].max() < pixels
    assert run.mask(camera)[inside].all()
    assert run.mask(camera)[0, 0] == (projection != "fisheye")


def test_without_opencv_a_distorted_run_opens_and_its_photographs_ask_for_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "cv2", None)
    run = sv.load_run(gsplat_run(tmp_path, *BARREL))
    np.testing.assert_allclose(run.cameras[0].view, views()[0].view, atol=1e-9)
    with pytest.raises(sv.SplatviewError, match="the `eval` extra"):
        run.photo(run.cameras[0])


@pytest.mark.parametrize(
    ("settings", "held_out"),
    [
        ({}, [9, 18]),
        (
            {"data": "[data, transforms.json]", "parser": {"eval_mode": "interval", "eval_interval": 7}},
            [0, 7, 14],
        ),
        ({"fields": {"test_filenames": ["images/04.png"]}}, [4]),
    ],
)
def test_nerfstudio_holds_out_its_test_views_in_the_scenes_world(tmp_path, settings, held_out):
    run = sv.load_run(nerfstudio_run(tmp_path, **settings))
    assert_same_cameras(run.cameras, views(20))
    assert numbers(run, run.test_cameras) == held_out


def test_nerfstudio_halves_large_photographs_while_it_has_smaller_ones(tmp_path):
    cameras = views(2, width=7001, height=9)
    numbered(tmp_path / "data/images_2", cameras, (3500, 4))
    numbered(tmp_path / "data/images_4", cameras, (1750, 2))
    camera = sv.load_run(nerfstudio_run(tmp_path, cameras)).cameras[0]
    assert (camera.width, camera.height, camera.K[0, 2]) == (1750, 2, 7001 / 8)


def test_nerfstudio_splits_a_colmap_model_in_the_order_of_its_ids(tmp_path):
    folder = nerfstudio_run(tmp_path, parser={"colmap_path": ["sparse", "0"], "eval_mode": "interval"})
    colmap_dataset(tmp_path / "data", views(10)[::-1])
    run = sv.load_run(folder)
    assert [camera.name for camera in run.test_cameras] == ["09.png", "01.png"]
    assert numbers(run, run.test_cameras) == [0, 8]
    np.testing.assert_allclose(run.cameras[-1].position, views()[0].position / 2, atol=1e-9)


def test_nerfstudio_puts_blenders_test_images_on_its_alpha_color(tmp_path):
    blender_dataset(tmp_path / "data")
    run = sv.load_run(nerfstudio_run(tmp_path, parser={"alpha_color": "white"}))
    assert [(camera.name, run.photo(camera).mean()) for camera in run.test_cameras] == [
        ("./test/r_0", 255),
        ("./test/r_1", 255),
    ]


def test_brush_takes_the_dataset_beside_its_exports(tmp_path):
    colmap_dataset(tmp_path / "garden", views(2, width=3840, height=4))
    run = sv.load_run(put(tmp_path / "garden_exports/export_30000.ply", scene()))
    assert_same_cameras(run.cameras, views(2, width=1920, height=2))
    assert (numbers(run, run.cameras), run.test_cameras) == ([0, 1], [])


@pytest.mark.parametrize("make", [gsplat_run, nerfstudio_run])
def test_a_moved_dataset_is_named_and_the_scene_opens(tmp_path, monkeypatch, make):
    monkeypatch.chdir(tmp_path)
    folder = make(tmp_path)
    cameras = sv.load_run(folder).cameras
    shutil.move("data", "elsewhere")
    with pytest.warns(UserWarning, match="no longer at 'data'.*--data"):
        run = sv.load_run(folder)
    assert (len(run.splats), len(sv.load(folder)), run.cameras, run.test_cameras) == (80, 80, [], [])
    assert sv.load_run(folder, data="elsewhere").cameras == cameras
    with pytest.raises(sv.FormatError, match="is not this run's dataset"):
        sv.load_run(folder, data=folder)


def test_inrias_cameras_need_no_dataset_but_its_photographs_do(tmp_path):
    run = sv.load_run(inria_run(tmp_path, source_path="/another/machine"))
    assert_same_cameras(run.test_cameras, views()[::8])
    with pytest.raises(sv.FormatError, match="--data"):
        run.photo(run.cameras[0])
    with pytest.raises(ValueError, match="no camera named 'view_0"):
        run.photo(ring()[0])


@pytest.mark.parametrize(
    "name", ["../outside.png", "images/../../outside.png", "{}/outside.png", "images/link.png"]
)
def test_a_photograph_outside_the_dataset_is_not_opened(tmp_path, name):
    folder = nerfstudio_run(tmp_path, views(1))
    (tmp_path / "data/images/link.png").symlink_to(put(tmp_path / "outside.png", ramp(views()[0])))
    file = tmp_path / "data/transforms.json"
    file.write_text(file.read_text().replace("./images/00.png", name.format(tmp_path)))
    run = sv.load_run(folder)
    with pytest.raises(sv.FormatError, match="holds no photograph"):
        run.photo(run.cameras[0])


def test_the_folder_of_photographs_may_be_a_link_and_a_damaged_one_is_named(tmp_path):
    folder = nerfstudio_run(tmp_path, views(3))
    (tmp_path / "data/images").symlink_to((tmp_path / "data/images").rename(tmp_path / "disk"))
    put(tmp_path / "disk/02.png", (tmp_path / "disk/02.png").read_bytes()[:60])
    run = sv.load_run(folder)
    assert numbers(run, run.cameras[:2]) == [0, 1]
    with pytest.raises(sv.FormatError, match=r"02\.png: the photograph cannot be read"):
        run.photo(run.cameras[2])


def test_an_older_sharp_file_has_four_intrinsics_and_a_transposed_rotation(tmp_path):
    camera, path = views()[1], put(tmp_path / "photo.ply", scene())
    extrinsic = np.column_stack([camera.view[:3, :3].T, camera.view[:3, 3]]).ravel()
    elements = [
        PlyElement.describe(np.array(values, "f4").view([(name, "f4")]), name)
        for name, values in [("extrinsic", extrinsic), ("intrinsic", [*np.diag(camera.K)[:2], 48, 32])]
    ]
    PlyData([*PlyData.read(path, mmap=False), *elements]).write(path)
    assert_same_cameras(sv.load_run(path).cameras, [camera])


@needs_shared
def test_opensplat_and_sharp_bring_their_own_cameras():
    faults = SHARED / "faults"
    for path in faults / "opensplat", faults / "opensplat/splat.ply":
        run = sv.load_run(path)
        assert run.cameras == sv.load_cameras(faults / "opensplat/cameras.json")
        assert run.background == (0.6130, 0.0101, 0.3984)
        np.testing.assert_allclose(run.splats.up, (0, 0, 1), atol=1e-3)
    assert_same_cameras(
        sv.load_run(faults / "sharp.ply").cameras, sv.load_cameras(faults / "sharp.cameras.json")
    )


def test_a_photograph_is_not_enlarged_beyond_reason(tmp_path):
    run = sv.load_run(inria_run(tmp_path, resolution=300_000))
    with pytest.raises(sv.FormatError, match=r"300000x\d+, over 268,435,456 pixels"):
        run.photo(run.cameras[0])
