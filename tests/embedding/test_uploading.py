"""A large scene is packed by a shader, which must give what NumPy gives."""

from dataclasses import replace

import numpy as np
import pytest

import splatview as sv
from splatview.gpu import memory, open_device
from splatview.render.storage import gpu_packing, pages

from support.devices import edit_shader, faulty_paths, limited_device, new_device, verdicts, words_in
from support.embedding.hosting import CAMERA
from support.render.scenes import cloud

ADAPTERS = [None, pytest.param("opengl", marks=pytest.mark.mesa)]


@pytest.fixture(autouse=True)
def small_scenes_take_the_shader(monkeypatch):
    """The shader serves any scene on any adapter, with several writes and several dispatches."""
    monkeypatch.setattr(gpu_packing, "is_cpu", lambda _: False)
    monkeypatch.setattr(gpu_packing, "MIN_SPLATS", 1)
    monkeypatch.setattr(gpu_packing, "MAX_SCRATCH_BYTES", 2**17)
    monkeypatch.setattr(gpu_packing, "BYTES_PER_WRITE", 2**14)


def uploaded(device, splats):
    """The shapes and the harmonics as 16-bit numbers, with a row for each splat, and the clusters' bounds."""
    shapes, harmonics, bounds = [], [], []
    for ranges in pages.ResidentSplats(device, splats).row_ranges(0):
        count, numbers = ranges.region.count, words_in(device, ranges.region.page).view(np.int16)
        shapes.append(numbers[: 16 * count].reshape(count, 16))
        harmonics.append(numbers[16 * count :].reshape(count, -1))
        bounds.append(ranges.bounds)
    return np.vstack(shapes), np.vstack(harmonics), np.vstack(bounds)


def assert_packed_as_by_numpy(device, splats):
    shapes, harmonics, bounds = uploaded(device, splats)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(gpu_packing, "compiler_for", lambda *_: None)
        wanted_shapes, wanted_harmonics, wanted_bounds = uploaded(device, splats)
    np.testing.assert_array_equal(shapes[:, :8], wanted_shapes[:, :8])
    assert np.isin(shapes[:, 8:] - wanted_shapes[:, 8:], (-1, 0, 1)).all()
    np.testing.assert_array_equal(harmonics, wanted_harmonics)
    np.testing.assert_allclose(bounds, wanted_bounds, rtol=0, atol=np.finfo(np.float32).smallest_normal)


def assert_shader_is_right(device, splats):
    assert_packed_as_by_numpy(device, splats)
    assert verdicts(device)["the packing of splats, fast"] == "right"


@pytest.mark.parametrize("adapter", ADAPTERS)
def test_the_packing_shader_rounds_every_half_and_every_tie_as_numpy_does(adapter):
    halves = np.arange(0x7C00, dtype=np.uint16).view(np.float16).astype(np.float32)
    ties = (halves[1:] + halves[:-1]) / 2
    extremes = np.array([1e-45, 1e-38, 1e-10, 65520, 3e38, np.inf, np.nan], np.float32)
    values = np.concatenate([halves, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), extremes])
    splats = cloud(3400, degree=4)
    splats.sh.flat[: 2 * len(values)] = np.concatenate([values, -values])
    assert_shader_is_right(open_device(adapter), splats)


@pytest.mark.parametrize("adapter", ADAPTERS)
def test_the_packing_shader_takes_quaternions_and_scales_of_any_size(adapter):
    splats, random = cloud(2000), np.random.default_rng(0)
    sizes = 10 ** np.linspace(-43, 38.5, len(splats))[:, None]
    splats.quats[:] = sizes * random.uniform(-1, 1, (len(splats), 4))
    splats.scales[:] = sizes * 10 ** random.uniform(-12, 0, (len(splats), 3))
    splats.scales[::7] = 0
    assert_shader_is_right(open_device(adapter), splats)


@pytest.mark.parametrize(("degree", "kernel"), [(0, "ellipse"), (1, "disc"), (2, "ray"), (3, "ellipse")])
def test_the_packing_shader_fills_a_scene_of_several_pages(degree, kernel):
    splats = cloud(6001, degree=degree, kernel=kernel)
    splats.sh.flags.writeable = False
    assert_shader_is_right(limited_device(max_storage_buffer_binding_size=2**18), splats)


def test_a_large_scene_that_moves_keeps_its_motion():
    motion = sv.Motion(np.zeros(300), np.ones(300), np.ones((300, 1, 3)))
    assert_packed_as_by_numpy(open_device(), replace(cloud(300), motion=motion))


@pytest.mark.parametrize(
    ("right", "wrong"),
    [("(bits & SIGN_BIT) >> 16u", "0u"), ("quat.zw", "quat.wz"), ("stride > 0u", "stride > 1u")],
    ids=["harmonics", "shapes", "bounds"],
)
def test_numpy_packs_the_splats_where_a_driver_gets_the_shader_wrong(right, wrong, monkeypatch, empty_cache):
    edit_shader(monkeypatch, gpu_packing.SHADER, right, wrong)
    device = new_device()
    with pytest.warns(RuntimeWarning, match="packs them on the CPU"):
        assert_packed_as_by_numpy(device, cloud(degree=1))
    assert len(faulty_paths(device)) == 2


def test_an_update_that_fails_between_two_dispatches_keeps_the_old_scene(one_renderer, monkeypatch):
    def run_out_of_memory(_):
        raise sv.DeviceError("no room")

    old = cloud()
    instance = one_renderer.add(old)
    wanted = one_renderer.capture(CAMERA)
    with monkeypatch.context() as patch, pytest.raises(sv.DeviceError, match="no room"):
        patch.setattr(memory, "flush", run_out_of_memory)
        instance.update(cloud(1000, seed=1, degree=2))
    assert instance.splats is old
    np.testing.assert_array_equal(one_renderer.capture(CAMERA).rgba, wanted.rgba)
