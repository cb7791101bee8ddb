"""The compiled stages: their maths, their order, and that neither threads nor bins change a byte."""

from dataclasses import replace

import numpy as np
import pytest

import splatview as sv
from splatview.render.cpu import sorting, tasks
from splatview.render.cpu.workspace import Workspace

from support import oracle
from support.render.checks import assert_close, assert_shows
from support.render.scenes import BACKGROUND, CAMERA, cloud, flat_camera, scattered, scene

EVERYTHING = {"depth": "median", "ids": True, "normals": True, "features": "value", "dtype": np.float32}


def all_results(renderer, camera):
    weights = np.random.default_rng(0).normal(size=(1, camera.height, camera.width, 2))
    (found,) = renderer.contributions([camera], weights)
    frames = renderer.capture(camera), renderer.capture(camera, **EVERYTHING)
    return [array for frame in frames for array in frame.arrays().values()], found


@pytest.fixture
def busy_view():
    splats = cloud(40_000, scales=(0.003, 0.05), attributes={"value": np.arange(40_000.0)})
    return sv.Renderer(splats, method="cpu"), CAMERA.resized(260, 170)


def test_any_number_of_threads_gives_the_same_bytes(busy_view, monkeypatch):
    monkeypatch.setattr(sorting, "MIN_PART_SIZE", 1000)
    results = []
    for threads in "1", "2", "7":
        monkeypatch.setenv("SPLATVIEW_THREADS", threads)
        images, found = all_results(*busy_view)
        results.append([array.tobytes() for array in (*images, found.total, found.peak)])
    assert results[0] == results[1] == results[2]


def test_bins_of_several_tiles_give_the_same_images_from_shorter_lists(busy_view, monkeypatch):
    renderer, camera = busy_view
    images, found = all_results(renderer, camera)
    intersections = renderer.stats().pairs
    monkeypatch.setattr(sorting, "ALWAYS_ALLOWED_INTERSECTIONS", 0)
    monkeypatch.setattr(sorting, "MAX_INTERSECTIONS_PER_SPLAT", 1.1)
    coarse_images, coarse = all_results(renderer, camera)
    assert renderer.stats().pairs <= 44_000 < intersections
    for image, coarse_image in zip(images, coarse_images, strict=True):
        np.testing.assert_array_equal(image, coarse_image)
    np.testing.assert_allclose(coarse.total, found.total, atol=1e-4)
    np.testing.assert_array_equal(coarse.peak, found.peak)


@pytest.mark.parametrize("count", [0, 1, 70_001])
def test_the_cpu_s_radix_sort_is_stable_and_drops_culled_slots(count):
    random = np.random.default_rng(count)
    keys = random.choice(random.integers(0, 2**32, 5000, np.uint32), count)
    keys[1::7] = 2**32 - 1
    order = sorting.sort_by_depth(keys.view(np.int32), Workspace()) & 0xFFFF_FFFF
    np.testing.assert_array_equal(order, np.argsort(keys, kind="stable")[: np.sum(keys < 2**32 - 1)])


def test_float_frames_of_the_cpu_method_are_within_the_cut_off_of_the_oracle():
    splats, camera, picture = scene("degree 4")
    frame = sv.Renderer(splats, method="cpu").capture(camera, background=BACKGROUND, dtype=np.float32)
    assert_close("colour", frame.rgb, picture.colour, 85)


@pytest.mark.parametrize("size", [(2**15, 3), (3, 2**15), (2100, 70)], ids=str)
@pytest.mark.parametrize("kernel", ["ellipse", "disc"])
def test_long_images_are_right_on_the_cpu(size, kernel):
    camera = flat_camera(*size)
    splats = scattered(camera, 12, scales=(3, 200), kernel=kernel)
    renderer = sv.Renderer(splats, method="cpu")
    assert_shows(renderer, renderer.capture(camera), oracle.render(splats, camera))


def test_edits_in_place_show_only_after_an_update():
    splats = cloud()
    renderer = sv.Renderer(splats, method="cpu")
    before = renderer.capture(CAMERA)
    splats.opacities[:] = 0
    np.testing.assert_array_equal(renderer.capture(CAMERA).rgba, before.rgba)
    renderer.instances[0].update(splats)
    assert before.alpha.any() and not renderer.capture(CAMERA).alpha.any()


@pytest.mark.parametrize("threads", ["0", "-1", "many"])
def test_a_wrong_number_of_threads_is_refused(monkeypatch, threads):
    monkeypatch.setenv("SPLATVIEW_THREADS", threads)
    with pytest.raises(ValueError, match="SPLATVIEW_THREADS"):
        tasks.thread_count()


@pytest.mark.long
def test_the_cpu_method_draws_more_splats_than_a_software_driver_can():
    splats = cloud(100_000, scales=(0.003, 0.02))
    renderer = sv.Renderer(method="cpu")
    for _ in range(90):
        renderer.add(splats)
    renderer.add(replace(splats[:1], means=[[1.2, -0.8, -3.2]], opacities=[1]))
    frame = renderer.capture(CAMERA, ids=True)
    assert renderer.stats().visible > 8_400_000 and frame.instance.max() == 90
