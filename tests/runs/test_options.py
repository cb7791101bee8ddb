"""Each trainer's option that changes the test picture is applied, or is named as an approximation."""

import shutil

import numpy as np
import pytest
from PIL import Image

import splatview as sv
from splatview.io.runs import undistortion
from splatview.testing import psnr

from support.camera_files import assert_same_cameras, inria_document, ring, transforms_document, write_json
from support.run_folders import (
    blender_dataset,
    brush_run,
    colmap_dataset,
    gsplat_run,
    inria_run,
    lichtfeld_run,
    nerfstudio_run,
    numbered,
    numbers,
    put,
    scene,
    threedgrut_run,
    views,
)
from support.shared import SHARED, needs_shared

pytestmark = pytest.mark.filterwarnings("error")

BARREL = "OPENCV", [40, 41, 23, 17, -0.2, 0.05, 0.01, -0.02]
TRANSPARENT_GREY = np.full((32, 48, 4), (200, 200, 200, 0), np.uint8)


def size_of(camera):
    return camera.width, camera.height


def first_photo(folder):
    run = sv.load_run(folder)
    return run.photo(run.cameras[0])


# Photographs


@pytest.mark.parametrize(("suffix", "dtype", "white"), [(".png", "u2", 65535), (".tif", "f4", 1)])
def test_a_deep_grey_photograph_equals_its_8_bit_twin(tmp_path, suffix, dtype, white):
    folder = inria_run(tmp_path)
    levels = np.random.default_rng(0).integers(256, size=(32, 48))
    (tmp_path / "data/images/00.png").unlink()
    put(tmp_path / f"data/images/00{suffix}", (levels * white / 255).astype(dtype))
    np.testing.assert_array_equal(first_photo(folder), np.dstack([levels, levels, levels]))


@pytest.mark.parametrize(
    "make", [inria_run, gsplat_run, nerfstudio_run, brush_run, lichtfeld_run, threedgrut_run]
)
def test_a_photograph_of_another_shape_is_refused_and_stretches_no_camera(tmp_path, make):
    folder = make(tmp_path)
    put(tmp_path / "data/images/00.png", np.zeros((48, 32, 3), np.uint8))
    run = sv.load_run(folder)
    assert {size_of(camera) for camera in run.cameras} == {(48, 32)}
    with pytest.raises(sv.FormatError, match="32x48, which is not the shape of its camera, 48x32"):
        run.photo(run.cameras[0])


@pytest.mark.parametrize(
    ("settings", "level"),
    [({}, 200), ({"resolution": 2}, 0), ({"resolution": 2, "render_items": ["RGB"]}, 200)],
    ids=["whole size", "INRIA resizes with alpha", "2DGS resizes each channel"],
)
def test_inria_keeps_the_colour_under_a_colmap_photographs_alpha(tmp_path, settings, level):
    folder = inria_run(tmp_path, white_background=True, **settings)
    put(tmp_path / "data/images/00.png", TRANSPARENT_GREY)
    assert first_photo(folder).mean() == level


# INRIA and Mip-Splatting


@pytest.mark.parametrize(("settings", "size"), [({"kernel_size": 0.1}, (3, 2)), ({}, (16, 10))])
def test_a_resolution_of_16_divides_for_mip_splatting_and_is_a_width_for_inria(tmp_path, settings, size):
    assert size_of(sv.load_run(inria_run(tmp_path, resolution=16, **settings)).cameras[0]) == size


def test_inrias_split_follows_the_order_of_its_cameras_json(tmp_path):
    folder = inria_run(tmp_path)
    write_json(folder / "cameras.json", inria_document([views()[i] for i in (2, 5, 0, 1, 3, 4, 6, 7, 8)]))
    run = sv.load_run(folder)
    assert numbers(run, run.test_cameras) == [2, 5]


def test_inria_applies_a_views_exposure_and_scores_its_right_half(tmp_path):
    folder = inria_run(tmp_path, train_test_exp=True)
    write_json(folder / "cameras.json", inria_document(views()[::8] + views()))
    red_to_green_and_more_blue = [[0, 1, 0, 0], [0, 0, 0, 0], [0, 0, 1, 0.2]]
    write_json(folder / "exposure.json", {"08.png": red_to_green_and_more_blue})
    photo = np.zeros((32, 48, 3), np.uint8)
    photo[:, 24:] = 0, 100, 30 + 51
    put(tmp_path / "data/images/08.png", photo)
    run = sv.load_run(folder)
    assert (len(run.cameras), [camera.name for camera in run.test_cameras]) == (9, ["00.png", "08.png"])
    render = np.full((32, 48, 3), (100, 7, 30), np.uint8)
    assert run.score(run.test_cameras[1], render) == pytest.approx({"psnr": 100, "ssim": 1}, abs=1e-3)
    with pytest.raises(sv.FormatError, match=r"exposure\.json: '00\.png' is missing"):
        run.score(run.test_cameras[0], render)
    with pytest.raises(ValueError, match="render must have shape"):
        run.score(run.test_cameras[1], render[:5])


def test_models_that_lack_their_filter_or_their_exposures_are_named(tmp_path):
    folder = inria_run(tmp_path, kernel_size=0.1, train_test_exp=True)
    write_json(folder / "exposure.json", {})
    assert sv.load_run(folder).approximations == []
    filter_, exposures = sv.load_run(put(folder / "chkpnt100.pth", scene())).approximations
    assert "3D filter" in filter_
    assert "exposure.json" in exposures


# gsplat


def test_gsplat_takes_the_full_size_folder_when_the_dataset_says_it_has_no_suffix(tmp_path):
    folder = gsplat_run(tmp_path, data_factor=2)
    write_json(tmp_path / "data/ext_metadata.json", {"no_factor_suffix": True})
    assert_same_cameras(sv.load_run(folder).cameras, views())


def test_gsplat_crops_a_lens_whose_coefficients_are_all_zero(tmp_path):
    run = sv.load_run(gsplat_run(tmp_path, "OPENCV", [40, 41, 24, 16, 0, 0, 0, 0]))
    assert size_of(run.cameras[0]) == (47, 31)


def test_a_fisheyes_crop_is_that_of_testing_every_pixel():
    random = np.random.default_rng(4)
    rows, columns = np.arange(150), np.arange(200)
    for _ in range(40):
        focal, (cx, cy) = random.uniform(60, 140), random.normal((100, 75), 6)
        K = [[focal, 0, cx], [0, focal, cy], [0, 0, 1]]
        terms = random.uniform((-0.02, 0, 0, 0), (0.3, 0.05, 0.01, 0.002))
        camera = sv.Camera(np.eye(4), K, 200, 150, projection="fisheye", distortion=terms)
        _, inside = undistortion._sources(camera, rows, columns)
        expected = inside[inside.any(axis=1)][:, inside.any(axis=0)]
        np.testing.assert_array_equal(undistortion.to_equidistant(camera).make_mask(), expected)


def test_opening_a_fisheye_run_tests_few_of_its_pixels(tmp_path, monkeypatch):
    tested, sources = [], undistortion._sources

    def counting(lens, rows, columns):
        tested.append(len(rows) * len(columns))
        return sources(lens, rows, columns)

    monkeypatch.setattr(undistortion, "_sources", counting)
    K = [[900, 0, 2000], [0, 900, 1500], [0, 0, 1]]
    undistortion.to_equidistant(
        sv.Camera(np.eye(4), K, 4000, 3000, projection="fisheye", distortion=[0.01] * 4)
    )
    assert 0 < sum(tested) < 0.05 * 4000 * 3000


# nerfstudio


@needs_shared
def test_splatfacto_scales_its_cameras_by_camera_res_scale_factor():
    run = sv.load_run(SHARED / "runs/splatfacto-half-size/run")
    assert {size_of(camera) for camera in run.cameras} == {(96, 64)}
    camera = run.cameras[8]
    with Image.open(SHARED / "runs/splatfacto-half-size/data" / camera.name) as original:
        np.testing.assert_array_equal(run.photo(camera), original.resize((96, 64), Image.Resampling.BILINEAR))
        # The photographs are exact renders at their own size, which shows that the camera fits them.
        with sv.Renderer(run.splats, depth_bits=32, method="tiles") as renderer:
            assert psnr(renderer.capture(camera.resized(192, 128)).rgb, np.asarray(original)) > 50


# Brush


def test_brush_takes_the_colmap_model_with_most_images_before_a_transforms_json(tmp_path):
    folder = brush_run(tmp_path, views(3))
    colmap_dataset(tmp_path / "data", views(5), model="elsewhere/1", kind="text")
    write_json(tmp_path / "data/transforms.json", transforms_document(ring(7)))
    assert_same_cameras(sv.load_run(folder).cameras, views(5))


def test_brush_reads_the_datasets_args_and_skips_views_without_a_photograph(tmp_path):
    args = "--subsample-frames 2 --max-frames=6\r\n--eval-split-every 2 --max-resolution 25 --invert-masks"
    folder = brush_run(tmp_path, views(14), args=args)
    (tmp_path / "data/images/02.png").unlink()
    run = sv.load_run(folder)
    assert (numbers(run, run.cameras), numbers(run, run.test_cameras)) == ([0, 4, 6, 8, 10], [0, 6, 10])
    assert size_of(run.cameras[0]) == (25, 16)


def test_brush_trains_through_the_lens_unless_distortion_is_turned_off(tmp_path):
    folder = brush_run(tmp_path, views(), *BARREL)
    assert sv.load_run(folder).cameras[0].distortion == (-0.2, 0.05, 0.01, -0.02)
    assert sv.load_run(folder, distortion=False).cameras[0].distortion == ()


@pytest.mark.parametrize(("model", "terms"), [("OPENCV", (0.1, 0, 0, 0)), (None, ())])
def test_brush_takes_four_terms_from_a_transforms_json_that_names_its_model(tmp_path, model, terms):
    document = transforms_document(views(2)) | {"camera_model": model, "k1": 0.1, "k3": 0.3}
    write_json(tmp_path / "data/poses.json", document)
    run = sv.load_run(put(tmp_path / "data_exports/export_5.ply", scene()))
    assert run.cameras[0].distortion == terms


@pytest.mark.parametrize(
    ("args", "mask", "level"), [("", "", 0), ("--alpha-mode masked", "", 200), ("", "masks/00.png", 200)]
)
def test_brush_puts_alpha_on_black_unless_it_is_a_mask(tmp_path, args, mask, level):
    folder = brush_run(tmp_path, args=args)
    put(tmp_path / "data/images/00.png", TRANSPARENT_GREY)
    if mask:
        put(tmp_path / "data" / mask, np.zeros((32, 48), np.uint8))
    assert first_photo(folder).mean() == level


def test_brush_sizes_a_jpeg_from_its_reduced_decoding(tmp_path):
    cameras = ring(names=["a.jpg"], width=100, height=61)
    run = sv.load_run(brush_run(tmp_path, cameras, args="--max-resolution 25"))
    assert run.photo(run.cameras[0]).shape == (16, 25, 3)  # a quarter of 61, rounded up by the decoder


# LichtFeld Studio


def test_lichtfeld_holds_out_views_in_the_order_of_the_colmap_file(tmp_path):
    run = sv.load_run(lichtfeld_run(tmp_path, cameras=views()[::-1], data={"test_every": 5}))
    assert run.trainer == "LichtFeld Studio"
    assert_same_cameras(run.test_cameras, [views()[8], views()[3]])


@pytest.mark.parametrize(
    ("data", "size"),
    [({"resize_factor": 4}, (12, 8)), ({"max_width": 20}, (20, 13)), ({"images": "images_2"}, (24, 16))],
)
def test_lichtfeld_sizes_its_views(tmp_path, data, size):
    numbered(tmp_path / "data/images_2", views(), (24, 16))
    run = sv.load_run(lichtfeld_run(tmp_path, data=data))
    assert_same_cameras(run.cameras, [camera.resized(*size) for camera in views()])
    assert numbers(run, run.test_cameras) == [0, 8]


def test_lichtfeld_downscales_without_smoothing(tmp_path):
    folder = lichtfeld_run(tmp_path, data={"resize_factor": 4})
    stripes = np.zeros((32, 48, 3), np.uint8)
    stripes[:, 1::4] = 200  # each new pixel's centre lies between this column and a black one
    put(tmp_path / "data/images/00.png", stripes)
    assert (first_photo(folder) == 100).all()


def test_lichtfeld_turns_a_blender_world_about_y(tmp_path):
    folder = lichtfeld_run(tmp_path)
    shutil.rmtree(tmp_path / "data")
    blender_dataset(tmp_path / "data")
    positions = [camera.position for camera in sv.load_run(folder).cameras]
    np.testing.assert_allclose(positions, [camera.position * (-1, 1, -1) for camera in ring(3)], atol=1e-9)


def test_a_lichtfeld_project_may_have_any_name(tmp_path):
    folder = lichtfeld_run(tmp_path)
    project = (folder / "project.lfs").rename(folder / "garden.lfs")
    for given in folder, project, folder / "splat_30000.ply":
        assert len(sv.load_run(given).test_cameras) == 2


def test_an_older_lichtfeld_run_has_a_training_config_and_a_bare_model_is_no_run(tmp_path):
    folder = lichtfeld_run(tmp_path)
    (folder / "project.lfs").unlink()
    with pytest.raises(sv.FormatError, match="is not a training run"):
        sv.load_run(folder)
    write_json(folder / "training_config.json", {"dataset": {"data_path": "data", "resolution": 2}})
    run = sv.load_run(folder)
    assert (size_of(run.cameras[0]), run.test_cameras) == ((24, 16), [])


# 3DGRUT


def test_3dgrut_draws_along_rays_through_the_lens_and_divides_intrinsics_exactly(tmp_path):
    numbered(tmp_path / "data/images_5", views(), (10, 6))
    dataset = {"downsample_factor": 5, "test_split_interval": 4}
    folder = threedgrut_run(tmp_path, *BARREL, dataset=dataset, model={"background": {"color": "white"}})
    run = sv.load_run(folder)
    camera = run.cameras[0]
    assert (run.trainer, len(run.splats), run.splats.kernel, run.background) == (
        "3DGRUT",
        80,
        "ray",
        (1, 1, 1),
    )
    assert (size_of(camera), camera.distortion, camera.near) == ((10, 6), (-0.2, 0.05, 0.01, -0.02), 0.2)
    np.testing.assert_allclose(camera.K[:2], [[8, 0, 4.6], [0, 8.2, 3.4]])
    assert numbers(run, run.test_cameras) == [0, 4, 8]
    assert len(sv.load_run(folder / "ours_7000").splats) == 10


def test_3dgrut_normalises_its_world_as_gsplat_does(tmp_path):
    ours = sv.load_run(threedgrut_run(tmp_path, dataset={"normalize_world_space": True}))
    assert_same_cameras(ours.cameras, sv.load_run(gsplat_run(tmp_path, normalize_world_space=True)).cameras)


def test_3dgrut_tests_on_blenders_test_split_and_does_not_clamp_its_render(tmp_path):
    folder = threedgrut_run(tmp_path, dataset={"type": "nerf"}, model={"background": {"color": "white"}})
    blender_dataset(tmp_path / "data")
    run = sv.load_run(folder)
    assert_same_cameras(run.test_cameras, ring(5)[3:])
    assert run.score(run.test_cameras[0], np.full((32, 48, 3), 1.1))["psnr"] == pytest.approx(20, abs=0.01)


def test_3dgrt_opens_with_a_warning_about_its_kernel(tmp_path):
    folder = threedgrut_run(tmp_path, render={"method": "3dgrt", "particle_kernel_degree": 4})
    with pytest.warns(UserWarning, match="kernel of degree 4"):
        assert "render.method is '3dgrt'" in sv.load_run(folder).approximations[0]


# What is not reproduced


def brush_run_with_masks(folder, **options):
    put(folder / "data/masks/00.png", np.zeros((32, 48), np.uint8))
    return brush_run(folder, **options)


@pytest.mark.parametrize(
    ("make", "settings", "named"),
    [
        (gsplat_run, {"post_processing": "ppisp"}, "post_processing"),
        (gsplat_run, {"app_opt": True}, "app_opt"),
        (gsplat_run, {"with_ut": True}, "with_ut"),
        (gsplat_run, {"camera_model": "ftheta"}, "camera_model"),
        (nerfstudio_run, {"parser": {"mask_color": [1, 1, 1]}}, "mask_color"),
        (nerfstudio_run, {"parser": {"tiling_factor": 2}}, "tiling_factor"),
        (nerfstudio_run, {"parser": {"_target": "nerfstudio.data.ScanNetpp"}}, "ScanNetpp"),
        (nerfstudio_run, {"model": {"_target": "splatfactow.SplatfactoWModel"}}, "SplatfactoWModel"),
        (brush_run_with_masks, {"args": "--alpha-mode transparent"}, "--alpha-mode"),
        (lambda folder: lichtfeld_run(folder, *BARREL), {}, "--gut"),
        (lichtfeld_run, {"optimization": {"use_ppisp": True}}, "use_ppisp"),
        (threedgrut_run, {"post_processing": {"method": "ppisp"}}, "post_processing.method"),
        (threedgrut_run, {"render": {"splat": {"k_buffer_size": 16}}}, "k_buffer_size"),
        (threedgrut_run, {"dataset": {"camera_ids": [1]}}, "camera_ids"),
    ],
)
def test_an_option_that_is_not_reproduced_is_named(tmp_path, make, settings, named):
    (approximation,) = sv.load_run(make(tmp_path, **settings)).approximations
    assert named in approximation


@pytest.mark.parametrize(
    ("make", "settings"),
    [
        (inria_run, {"train_test_exp": False, "depths": "depths"}),
        (gsplat_run, {"post_processing": "bilateral_grid", "pose_opt": True, "random_bkgd": True}),
        (nerfstudio_run, {"model": {"use_bilateral_grid": True, "_target": "a.SplatfactoModel"}}),
        (brush_run_with_masks, {"args": "--background-color 1 1 1"}),
        (lichtfeld_run, {"optimization": {"use_bilateral_grid": True, "pose_optimization": "direct"}}),
        (threedgrut_run, {"post_processing": {"method": None}, "render": {"method": "3dgut"}}),
    ],
)
def test_options_that_act_only_in_training_are_no_approximations(tmp_path, make, settings):
    assert sv.load_run(make(tmp_path, **settings)).approximations == []


def test_opensplat_names_the_lens_that_its_cameras_json_leaves_out(tmp_path):
    ply = put(tmp_path / "run/splat.ply", scene())
    ply.write_bytes(ply.read_bytes().replace(b"Generated by splatview", b"Generated by opensplat"))
    write_json(tmp_path / "run/cameras.json", inria_document(views()))
    assert sv.load_run(ply, data=colmap_dataset(tmp_path / "plain", views())).approximations == []
    (approximation,) = sv.load_run(
        ply, data=colmap_dataset(tmp_path / "lens", views(), *BARREL)
    ).approximations
    assert "lens distortion" in approximation
