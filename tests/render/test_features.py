"""Blending attributes as features, and its transpose: summing the splats' contributions."""

import gc
import itertools
import tracemalloc
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import wgpu

import splatview as sv

from support import oracle
from support.calls import native_calls, note_recorded_commands
from support.devices import plain_device
from support.render.checks import loaded, on_cpu_too
from support.render.scenes import CAMERA, cloud, crowd, flat_camera, scattered, with_lens
from support.shared import SHARED, camera_of, needs_shared, reference_views

SMALL = CAMERA.resized(45, 30)
OTHER = sv.Camera.look_at((-3, 1, -2), (0, 0, 0), width=45, height=30)


def with_values(splats, *shape, seed=0):
    return replace(
        splats, attributes={"value": np.random.default_rng(seed).normal(size=(len(splats), *shape))}
    )


def oracle_features(splats, camera, **options):
    """Three channels at a time, as colours. The oracle clips its picture, so they are squeezed into 0..1."""
    values = splats.attributes["value"].reshape(len(splats), -1)
    scale, footprints, images = 2 * np.abs(values).max(), oracle.project(splats, camera), []
    for first in range(0, values.shape[1], 3):
        colours = (
            np.take(values[footprints.ids[:, 1]], range(first, first + 3), axis=1, mode="clip") / scale + 0.5
        )
        picture = oracle.blend(footprints._replace(colour=colours), camera, **options)
        images.append((picture.colour - 0.5 * picture.alpha[..., None]) * scale)
    return np.dstack(images)[..., : values.shape[1]]


def assert_features_match(found, wanted):
    error = np.mean((found.reshape(wanted.shape) - wanted) ** 2) / np.abs(wanted).max() ** 2
    assert -10 * np.log10(error) > 60


@pytest.mark.parametrize("shape", [(), (1,), (5,), (37,)], ids=str)
@on_cpu_too
def test_features_have_the_attribute_s_shape_and_the_oracle_s_values(shape):
    splats = with_values(cloud(100), *shape)
    features = sv.Renderer(splats).capture(SMALL, features="value").features
    assert (features.shape, features.dtype) == ((30, 45, *shape), np.float32)
    assert_features_match(features, oracle_features(splats, SMALL))


@pytest.mark.parametrize(("kernel", "lens"), [("disc", "orthographic"), ("ray", "fisheye")])
@on_cpu_too
@pytest.mark.long
def test_features_follow_the_kernel_and_the_lens(kernel, lens):
    splats, camera = with_values(cloud(60, kernel=kernel), 3), with_lens(25, 25, projection=lens)
    assert_features_match(
        sv.Renderer(splats).capture(camera, features="value").features, oracle_features(splats, camera)
    )


def test_features_of_cut_lists_are_merged():
    splats, camera = crowd()
    splats = with_values(splats, 3)
    assert_features_match(
        sv.Renderer(splats).capture(camera, features="value").features, oracle_features(splats, camera)
    )


@pytest.mark.parametrize("scale", [1e-20, -1e30])
@on_cpu_too
def test_features_of_any_size_keep_their_precision(scale):
    splats = with_values(cloud(100), 3)
    scaled = replace(splats, attributes={"value": splats.attributes["value"] * scale})
    found, plain = (sv.Renderer(each).capture(SMALL, features="value").features for each in (scaled, splats))
    np.testing.assert_allclose(found / np.float32(scale), plain, atol=1e-5)


@pytest.mark.long
def test_1024_channels_are_projected_and_sorted_once(monkeypatch):
    splats = with_values(cloud(20), 1024)
    renderer = sv.Renderer(splats)
    renderer.capture(SMALL, features="value")
    names = note_recorded_commands(monkeypatch)
    features = renderer.capture(SMALL, features="value").features
    assert (names.count("render/project"), names.count("tiles/blend_features")) == (1, 32)
    last = replace(splats, attributes={"value": splats.attributes["value"][:, -3:]})
    assert_features_match(features[..., -3:], oracle_features(last, SMALL))


@on_cpu_too
def test_an_instance_without_the_attribute_gives_zeros_and_still_hides_others():
    first, second = cloud(70), with_values(cloud(300, seed=1), 3)
    renderer = sv.Renderer(first)
    renderer.add(second)
    joined = sv.Splats.concatenate([replace(first, attributes={"value": np.zeros((70, 3))}), second])
    assert_features_match(renderer.capture(SMALL, features="value").features, oracle_features(joined, SMALL))


@on_cpu_too
def test_batches_and_streams_of_features_match_single_captures():
    renderer, occluder = sv.Renderer(with_values(cloud(100), 3)), np.full((30, 45), 4.2)
    wanted = [
        renderer.capture(camera, features="value", occluder=occluder).features for camera in (SMALL, OTHER)
    ]
    assert_features_match(
        wanted[0], oracle_features(renderer.instances[0].splats, SMALL, host_depth=occluder)
    )
    batch = renderer.capture_batch([SMALL, OTHER], features="value", occluder=occluder)
    np.testing.assert_array_equal(batch.features, wanted)
    frames = renderer.capture_many([SMALL, OTHER], features="value", occluder=occluder)
    np.testing.assert_array_equal([frame.features for frame in frames], wanted)


def test_an_attribute_is_uploaded_when_first_drawn_and_freed_with_its_scene():
    def gpu_bytes():
        gc.collect()
        return wgpu.diagnostics.object_counts.get_dict()["Buffer"]["resource_mem"]

    splats, size = with_values(cloud(20_000, scales=(1e-3, 2e-3)), 32), 20_000 * 32 * 4
    renderer = sv.Renderer(with_values(cloud(10), 32), method="tiles")
    before = gpu_bytes()
    instance = renderer.add(splats)
    assert gpu_bytes() - before < size / 2
    renderer.capture(SMALL, features="value")
    with native_calls() as calls:
        renderer.capture(SMALL, features="value")
    assert not calls["wgpuQueueWriteBuffer"]
    with_attribute = gpu_bytes()
    renderer.remove(instance)
    assert with_attribute - gpu_bytes() >= size


@pytest.mark.parametrize(
    ("attributes", "name", "words"),
    [
        ({"value": np.zeros(9)}, "colour", r"features='colour' names no attribute .* \['value'\]"),
        ({"value": np.zeros(9)}, np.zeros(9), "features must be the name"),
        ({"value": np.zeros((9, 1025))}, "value", "'value' has 1,025 channels"),
        ({"value": np.r_[np.zeros(8), np.nan]}, "value", "'value' cannot be drawn: row 8 is NaN"),
    ],
)
@on_cpu_too
def test_features_that_cannot_be_drawn_are_refused_by_name(attributes, name, words):
    with pytest.raises(ValueError, match=words):
        sv.Renderer(cloud(9, attributes=attributes)).capture(SMALL, features=name)


def test_instances_whose_attributes_differ_in_shape_are_refused():
    renderer = sv.Renderer(with_values(cloud(9), 3))
    renderer.add(with_values(cloud(9), 4))
    with pytest.raises(ValueError, match=r"'value' has the shapes \(3,\) and \(4,\)"):
        renderer.capture(SMALL, features="value")


def test_features_that_cannot_fit_in_memory_are_refused_before_any_work(monkeypatch):
    renderer = sv.Renderer(with_values(cloud(9), 1024))
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=2**30))
    with (
        native_calls() as calls,
        pytest.raises(sv.DeviceError, match=r"need 7\.9 GiB of memory, and 1\.0 GiB is free"),
    ):
        renderer.capture(CAMERA.resized(1920, 1080), features="value")
    assert not calls["wgpuQueueSubmit"]


@pytest.mark.parametrize("shape", [(), (6,)], ids=str)
@pytest.mark.parametrize("scene", [lambda: (cloud(), SMALL), crowd], ids=["whole lists", "cut lists"])
@on_cpu_too
def test_contributions_are_the_transpose_of_features(scene, shape):
    splats, camera = scene()
    renderer, random = sv.Renderer(), np.random.default_rng(1)
    parts = [with_values(part, *shape, seed=seed) for seed, part in enumerate([splats[:77], splats[77:]])]
    for part in parts:
        renderer.add(part)
    cameras = [camera, replace(camera, K=camera.K * [[1.1], [0.9], [1]])]
    weights = random.normal(size=(2, camera.height, camera.width, *shape))
    weights[1] *= 50  # Each view's weights are scaled on their own.
    found = renderer.contributions(iter(cameras), iter(weights))
    assert [each.total.shape for each in found] == [(len(part), *shape) for part in parts]

    by_splats = sum(
        np.sum(each.total * part.attributes["value"], axis=0) for each, part in zip(found, parts, strict=True)
    )
    products = [renderer.capture(each, features="value").features for each in cameras] * weights
    np.testing.assert_allclose(by_splats, products.sum(axis=(0, 1, 2)), atol=1e-6 * np.abs(products).sum())


@on_cpu_too
def test_without_weights_the_totals_add_up_to_the_coverage_and_the_peak_is_the_greatest_weight():
    splats = cloud(12, attributes={"own": np.eye(12)})
    renderer = sv.Renderer(splats)
    (found,) = renderer.contributions([SMALL, OTHER])
    weights = renderer.capture_batch([SMALL, OTHER], features="own").features
    np.testing.assert_allclose(found.total, weights.sum(axis=(0, 1, 2)), rtol=1e-4)
    np.testing.assert_allclose(found.peak, weights.max(axis=(0, 1, 2)), rtol=1e-5)
    assert found.peak.min() > 0


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int16])
@on_cpu_too
def test_masks_of_any_type_weigh_as_their_values_do(dtype):
    renderer, mask = sv.Renderer(cloud()), np.random.default_rng(0).integers(0, 4, (45, 30)).astype(dtype).T
    found, wanted = (renderer.contributions([SMALL], [each])[0].total for each in (mask, mask.astype(float)))
    np.testing.assert_allclose(found, wanted, rtol=1e-5, atol=1e-5)


def test_a_splat_that_covers_many_pixels_carries_into_the_high_word():
    camera = flat_camera(96, 64)
    splats = scattered(camera, 1, scales=(1e4, 2e4), opacities=(0.5, 0.5))
    weights = [np.full((64, 96), sign) for sign in (3.0, -1.0)]
    np.testing.assert_allclose(
        sv.Renderer(splats).contributions([camera] * 2, weights)[0].total, 64 * 96, rtol=1e-3
    )


def test_contributions_repeat_their_numbers_even_after_the_buffers_have_grown():
    camera = flat_camera(132, 40)
    splats = scattered(camera, 1900, scales=(2000, 4000), opacities=(0.0041, 0.0045))
    renderer = sv.Renderer(splats, method="tiles")
    (first,) = renderer.contributions([camera])
    renderer.capture(camera)  # It overflows.
    np.testing.assert_array_equal(renderer.contributions([camera])[0].total, first.total)


@on_cpu_too
def test_contributions_hold_only_a_few_of_the_views_weights_at_a_time():
    renderer, camera = sv.Renderer(cloud(5)), CAMERA.resized(128, 128)

    def peak_bytes(views):
        tracemalloc.start()
        renderer.contributions(
            itertools.repeat(camera, views), (np.ones((128, 128)) for _ in itertools.count())
        )
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    peak_bytes(1)
    assert peak_bytes(30) < 1.5 * peak_bytes(6)


@pytest.mark.long
def test_features_and_contributions_need_no_optional_feature():
    splats = with_values(cloud(100), 3)
    renderer = sv.Renderer(splats, device=plain_device())
    frame = renderer.capture(SMALL, features="value", dtype=np.float32)
    assert_features_match(frame.features, oracle_features(splats, SMALL))
    assert renderer.contributions([SMALL])[0].total.sum() == pytest.approx(frame.alpha.sum(), rel=1e-3)


@pytest.mark.parametrize(
    ("weights", "words"),
    [
        ([np.ones((30, 45))], "an image for each of 2 cameras; got 1"),
        (iter([np.ones((30, 45))]), "it ends after 1"),
        (iter([]), "it ends after 0"),
        ([np.ones((45, 30))] * 2, r"weights\[0\] must be numbers of shape \(30, 45\)"),
        (
            [np.ones((30, 45, 2)), np.ones((30, 45, 3))],
            r"weights\[1\] must be numbers of shape \(30, 45, 2\)",
        ),
        ([np.ones((30, 45)), np.full((30, 45), np.inf)], r"weights\[1\] holds NaN"),
    ],
)
def test_wrong_weights_are_refused_by_name(weights, words):
    with pytest.raises(ValueError, match=words):
        sv.Renderer(cloud(9)).contributions([SMALL, OTHER], weights)


@on_cpu_too
def test_contributions_of_levels_are_those_of_the_finest_and_need_a_budget_that_allows_it():
    levels = sv.Levels.build(cloud(1500, scales=(0.01, 0.05)), leaf_size=256)
    renderer = sv.Renderer(levels)
    wanted = sv.Renderer(levels.level(0)).contributions([SMALL])[0].total
    np.testing.assert_allclose(renderer.contributions([SMALL])[0].total, wanted, atol=1e-3)
    renderer.budget = 500
    with pytest.raises(ValueError, match="budget"):
        renderer.contributions([SMALL])


@needs_shared
@on_cpu_too
def test_the_koala_s_contributions_are_gsplat_s():
    view = reference_views()["koala"]
    (found,) = sv.Renderer(loaded(SHARED / "scenes" / view["scene"])).contributions([camera_of(view)])
    wanted = np.load(SHARED / "reference/koala.contributions.npy")
    assert np.abs(found.total - wanted).sum() < 0.01 * wanted.sum()
