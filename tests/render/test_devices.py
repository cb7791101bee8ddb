"""The renderer on devices with low limits, few features, and other drivers."""

import gc
import weakref
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import wgpu

import splatview as sv
from splatview.gpu import open_device, shaders, trust
from splatview.gpu.adapters import is_cpu
from splatview.render.rasterizers import tiles
from splatview.sort import tuning

from support import oracle
from support.devices import edit_shader, limited_device, new_device, plain_device
from support.render.checks import (
    METHODS,
    assert_scene_depth,
    assert_shows,
    both_methods,
    check_scenes,
)
from support.render.insides import latest_layout, plans_of
from support.render.scenes import BACKGROUND, CAMERA, cloud, flat_camera, scattered, scene, seen_at

MEBIBYTE = 2**20
HARD_SCENES = ["crowd", "needles", "floaters"]


def small_bindings():
    return limited_device(max_storage_buffer_binding_size=MEBIBYTE, max_storage_buffers_per_shader_stage=8)


@cache
def large_scene():
    """Return 40,000 splats of degree 3 and their picture. One in twenty shows, to keep the oracle quick."""
    splats = cloud(40_000, degree=3, scales=(0.02, 0.1))
    shown = np.arange(len(splats))[:, None] % 20 == 19
    splats = replace(splats, means=np.where(shown, splats.means, seen_at(CAMERA, [0, 0, -1])))
    return splats, oracle.render(splats, CAMERA, BACKGROUND)


def check_large_scene(device, method):
    splats, picture = large_scene()
    renderer = sv.Renderer(splats, device=device, method=method, depth_bits=32)
    assert_shows(renderer, renderer.capture(CAMERA, background=BACKGROUND), picture)
    return renderer


@both_methods
def test_a_scene_larger_than_a_binding_is_split(method):
    renderer = check_large_scene(small_bindings(), method)
    assert len(latest_layout(renderer).pages) > 2
    assert plans_of(renderer)[-1].spec.splits_projected


@both_methods
def test_more_workgroups_draw_than_one_dimension_allows(method):
    check_large_scene(limited_device(max_compute_workgroups_per_dimension=100), method)


@both_methods
def test_no_optional_feature_and_webgpu_s_default_limits_suffice(method):
    check_scenes(HARD_SCENES, method, device=plain_device())


def test_depth_is_right_without_float32_blending():
    splats, camera, _ = scene("floaters")
    renderer = sv.Renderer(splats, device=plain_device(), method="quads", depth_bits=32)
    assert_scene_depth("floaters", renderer.capture(camera, depth=True).depth)


@pytest.mark.long
def test_the_unrolled_shaders_and_the_sort_that_gpus_get_draw_the_same(monkeypatch):
    """With onesweep, each frame relies on what the one before left in the sorter's tables."""
    monkeypatch.setattr(shaders, "is_cpu", lambda _: False)
    monkeypatch.setattr(tuning, "fastest_algorithm", lambda *_: "onesweep")
    splats, camera, picture = scene("crowd")
    renderer = sv.Renderer(splats, device=new_device(), method="tiles")
    for far in 4, 0.5, 9:
        assert_shows(renderer, renderer.capture(camera, background=BACKGROUND), picture)
        renderer.capture(replace(camera, far=far))
        renderer.pick(camera, 5, 5)


@both_methods
def test_a_scene_that_does_not_fit_names_size_and_limit_and_leaves_the_renderer_usable(method):
    splats, camera, picture = scene("degree 3")
    renderer = sv.Renderer(splats, device=small_bindings(), method=method, depth_bits=32)
    too_many = cloud(2**17)
    for attempt in renderer.add, renderer.instances[0].update:
        with pytest.raises(sv.DeviceError, match=r"131,072 splats.* 2\.0 MiB.* limit is 1\.0 MiB"):
            attempt(too_many)
    assert_shows(renderer, renderer.capture(camera, background=BACKGROUND), picture)


def limit_allocations(patch, device, allowed):
    """Let `allowed` buffers and textures be made, then fail as wgpu does when memory runs out."""
    left = iter(range(allowed))

    def rationed(create):
        def attempt(**arguments):
            if next(left, None) is None:
                raise wgpu.GPUValidationError("Validation Error\n\nCaused by:\n  Not enough memory left.")
            return create(**arguments)

        return attempt

    for name in "create_buffer", "create_texture":
        patch.setattr(device, name, rationed(getattr(device, name)))


@both_methods
def test_running_out_of_memory_at_any_point_raises_device_error_and_is_survived(method):
    splats, camera, picture = scene("one splat")
    for allowed in range(200):
        renderer = sv.Renderer(method=method, depth_bits=32)
        with pytest.MonkeyPatch.context() as patch:
            limit_allocations(patch, renderer.device, allowed)
            try:
                renderer.add(splats)
                renderer.capture(camera, background=BACKGROUND)
                break
            except sv.DeviceError as error:
                assert "no room for" in str(error) and "Not enough memory" in str(error)
        if allowed % 4 == 1:
            if not renderer.instances:
                renderer.add(splats)
            assert_shows(renderer, renderer.capture(camera, background=BACKGROUND), picture)
    assert 10 < allowed < 199


@pytest.fixture
def held_bytes(monkeypatch):
    """Gives the size of the buffers made since the test began that are still alive."""
    device, alive = open_device(), weakref.WeakSet()
    create = device.create_buffer

    def tracked(**arguments):
        alive.add(buffer := create(**arguments))
        return buffer

    def total():
        gc.collect()
        return sum(buffer.size for buffer in alive)

    monkeypatch.setattr(device, "create_buffer", tracked)
    # A bind group keeps its buffers on the GPU, whether or not Python does.
    bind = device.create_bind_group

    def keeping(**arguments):
        group = bind(**arguments)
        group.kept = arguments["entries"]
        return group

    monkeypatch.setattr(device, "create_bind_group", keeping)
    return total


@both_methods
def test_a_splat_of_degree_3_takes_at_most_300_bytes_and_close_frees_them(method, held_bytes):
    def bytes_for(count):
        splats = cloud(1000, degree=3, scales=(0.001, 0.01))[np.arange(count) % 1000]
        with sv.Renderer(splats, method=method) as renderer:
            renderer.capture(replace(CAMERA, far=3))
            held = held_bytes()
        assert held_bytes() < 1000
        return held

    for_the_image = bytes_for(1)
    for count in 100_000, 400_000:
        assert 128 * count < bytes_for(count) - for_the_image <= 300 * count


def test_auto_is_one_of_the_methods():
    assert sv.Renderer().method in METHODS


@pytest.mark.parametrize("settings", [{"method": "points"}, {"depth_bits": 8}], ids=str)
def test_wrong_settings_are_refused(settings):
    with pytest.raises(ValueError, match=f"{next(iter(settings))} must be one of"):
        sv.Renderer(**settings)


@pytest.fixture(scope="module")
def half_device():
    """A CPU adapter has the feature, but gains nothing from it, and so must be made to use it."""
    device = new_device()
    assert "shader-f16" in device.features or not is_cpu(device)
    shaders.compiler(device).features |= {"shader-f16"} & device.features
    return device


def test_blending_in_half_precision_meets_the_usual_psnr(half_device):
    check_scenes(
        [*HARD_SCENES, "no blur", "bright", "huge scales", "antialiased"], "tiles", device=half_device
    )


@pytest.mark.long
@pytest.mark.parametrize("depth", [False, True], ids=["half precision", "float32"])
def test_the_longer_steps_of_blending_that_gpus_get_draw_the_same(half_device, monkeypatch, depth):
    splats, camera, picture = scene("crowd")
    monkeypatch.setattr(tiles, "is_cpu", lambda _: False)
    renderer = sv.Renderer(splats, device=half_device, method="tiles")
    assert_shows(renderer, renderer.capture(camera, background=BACKGROUND, depth=depth), picture)


def test_depth_is_right_by_default_where_a_nearly_opaque_pixel_shows_something_very_far(half_device):
    """Half precision would know the transmittance in front of the far splat only to about a tenth."""
    camera = flat_camera(16, 8)
    splats = scattered(camera, 2, scales=(60, 70))
    splats.means[:, 2], splats.opacities[:] = (1, 1000), (0.995, 1)
    frame = sv.Renderer(splats, device=half_device, method="tiles").capture(camera, depth=True)
    np.testing.assert_allclose(frame.depth, oracle.render(splats, camera).depth, rtol=0.01)


def test_which_splats_a_block_drops_does_not_depend_on_the_race_between_segments(monkeypatch):
    """On a GPU that choice moves the rounding. Here it is made to show, by dropping too many."""
    camera = flat_camera(32, 32)
    splats = scattered(camera, 9000, scales=(0.3, 1.2), opacities=(0.3, 1))
    edit_shader(monkeypatch, "tiles/walk", "touches(splat, box)", "touches(splat, box + vec4f(1, 1, -1, -1))")

    def pixels():
        return sv.Renderer(splats, device=new_device(), method="tiles").capture(camera, dtype=np.float32).rgba

    monkeypatch.setattr(trust, "first_fault", lambda *_: None)  # The spoilt shaders pass unchecked.
    skipping = pixels()
    edit_shader(
        monkeypatch, "tiles/saturation", "hides(atomicLoad(&saturation[index]), segment_number)", "false"
    )
    np.testing.assert_array_equal(pixels(), skipping)
