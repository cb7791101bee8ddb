"""Batches, surface outputs, tints, and mixing with a host's picture and depth."""

import gc
from dataclasses import replace

import numpy as np
import pytest
import wgpu

import splatview as sv
from splatview.gpu import memory
from splatview.render import capture
from splatview.render.frames import cache
from splatview.testing import psnr

from support import oracle
from support.embedding.hosting import (
    CAMERA,
    HEIGHT,
    SCENE,
    WIDTH,
    assert_close,
    cloud,
    expected,
    pixels,
    placement,
    texture,
)
from support.render.checks import assert_hits
from support.render.insides import note_views_of_frames
from support.render.scenes import scene

SMALL = CAMERA.resized(37, 21)
RANDOM = np.random.default_rng(0)
# A batch of three worlds, each with two cameras and two instances.
VIEWS = np.array([[CAMERA.view @ placement(RANDOM.normal(0, 0.4, 3)) for _ in range(2)] for _ in range(3)])
KS = SMALL.K * (1 + RANDOM.uniform(0, 0.3, (3, 2, 3, 3)) * [[1, 0, 1], [0, 1, 1], [0, 0, 0]])
TRANSFORMS = np.array(
    [[placement(RANDOM.normal(0, 0.5, 3), RANDOM.normal(size=4)) for _ in range(2)] for _ in range(3)]
)
TINTS = RANDOM.uniform(0.4, 1, (3, 2, 4))
PICTURES = RANDOM.integers(0, 256, (3, 2, 21, 37, 3), np.uint8)
OCCLUDERS = RANDOM.choice([0, np.inf, 2, 3], (3, 2, 21, 37))
EVERYTHING = {"depth": "median", "ids": True, "normals": True}


@pytest.mark.parametrize("name", ["degree 1", "crowd"])
def test_surface_outputs_and_normals_are_the_oracle_s_in_whole_and_cut_lists(name, one_renderer):
    splats, camera, _ = scene(name)
    parts = [(splats[:100], None), (splats[100:], None)]
    one_renderer.remove(one_renderer.add(SCENE))
    for part in parts:
        one_renderer.add(*part)
    frame, picture = one_renderer.capture(camera, **EVERYTHING), oracle.render(parts, camera)
    same = (frame.instance == picture.instance) & (frame.index == picture.index)
    assert same.mean() > 0.99 and set(frame.instance.flat) == set(picture.instance.flat) >= {0, 1}
    assert frame.index.dtype == frame.instance.dtype == np.int32
    assert_hits(frame.depth[same], picture.median[same])
    assert np.quantile(np.abs(frame.normals - picture.normals), 0.99) < 0.01
    # In half precision, a splat at the very cutoff of 1/255 may show where the oracle drops it.
    np.testing.assert_array_equal(frame.normals.any(axis=-1), frame.rgba[..., 3] > 0)
    assert frame.rgba[picture.alpha == 0, 3].max(initial=0) <= 1


def test_normals_and_expected_depth_come_from_either_method_and_leave_the_colour_alone(any_renderer):
    any_renderer.add(SCENE)
    frame = any_renderer.capture(CAMERA, depth="expected", normals=True)
    assert np.quantile(np.abs(frame.normals - expected().normals), 0.99) < 0.01
    assert np.quantile(np.abs(frame.depth - expected().depth), 0.99) < 0.01
    assert_close(frame, expected().colour)


def test_float_frames_are_finer_than_half_precision(renderer):
    splats, camera, picture = scene("crowd")
    renderer.add(splats)
    alpha = renderer.capture(camera, dtype=np.float32).alpha
    assert np.median(np.abs(alpha - picture.alpha)) < (2e-5 if renderer.method == "tiles" else 1e-3)
    assert (alpha.astype(np.float16) != alpha).mean() > 0.9


def test_a_tint_multiplies_colour_and_opacity(renderer):
    tinted, _ = renderer.add(SCENE), renderer.add(SCENE, moved := placement((1, 0, 0)))
    tinted.tint = 1.5, 0.5, 0, 0.25
    assert tinted.tint == (1.5, 0.5, 0, 0.25)
    assert_close(
        renderer.capture(CAMERA), oracle.render([(SCENE, None, tinted.tint), (SCENE, moved)], CAMERA).colour
    )
    for wrong in (1, 1, 1), (1, 1, -1, 1), (1, np.nan, 1, 1):
        with pytest.raises(ValueError, match="tint"):
            tinted.tint = wrong


def test_splats_lie_over_a_picture_and_behind_an_occluder(renderer):
    renderer.add(SCENE)
    picture, occluder = PICTURES[0, 0], OCCLUDERS[0, 0]
    wanted = oracle.render(SCENE, SMALL, picture / 255, np.where(occluder == 0, np.inf, occluder)).colour
    assert psnr(wanted, oracle.render(SCENE, SMALL, picture / 255).colour) < 30
    for background in picture, picture / 255:
        assert_close(renderer.capture(SMALL, background=background, occluder=occluder), wanted)


def singles(renderer, **options):
    """Yield the index of each view of the batch, and that view captured alone."""
    for world, place in enumerate(TRANSFORMS):
        renderer.transforms = place
        for instance, tint in zip(renderer.instances, TINTS[world], strict=True):
            instance.tint = tint
        for at in (world, 0), (world, 1):
            camera = replace(SMALL, view=VIEWS[at], K=KS[at])
            yield at, renderer.capture(camera, background=PICTURES[at], occluder=OCCLUDERS[at], **options)


@pytest.mark.parametrize("slots", [2**23, 4000], ids=["whole", "split"])
def test_each_image_of_a_batch_is_the_single_capture(renderer, slots, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BATCH_SLOTS", slots)
    renderer.add(SCENE)
    renderer.add(cloud(300, seed=3))
    options = EVERYTHING if renderer.method == "tiles" else {"depth": True}
    worlds = {
        "Ks": KS,
        "transforms": TRANSFORMS,
        "tints": TINTS,
        "background": PICTURES,
        "occluder": OCCLUDERS,
    }
    batch = renderer.capture_batch(SMALL, VIEWS, **worlds, **options)
    assert batch.rgba.shape == (3, 2, 21, 37, 4)
    assert (renderer.transforms == np.eye(4)).all() and renderer.instances[0].tint == (1, 1, 1, 1)
    for at, single in singles(renderer, **options):
        assert psnr(batch[at], single) > 55 and single.alpha.max() > 127
        if renderer.method == "tiles":
            np.testing.assert_equal(batch[at].arrays(), single.arrays())


def test_cut_lists_give_the_same_bytes_in_a_batch_and_in_a_list_of_cameras():
    splats, camera, _ = scene("crowd")
    cameras = [replace(camera, view=placement((x, 0, z))) for x, z in [(0, 0), (500, 0), (7, 30), (-9, 1)]]
    renderer = sv.Renderer(splats, method="tiles")
    batch = renderer.capture_batch(camera, [each.view for each in cameras], depth=True)
    for index, frame in enumerate(renderer.capture_many([*cameras, CAMERA], depth=True)):
        np.testing.assert_equal(
            frame.arrays(), renderer.capture([*cameras, CAMERA][index], depth=True).arrays()
        )
        assert index == 4 or np.array_equal(frame.rgba, batch.rgba[index])


@pytest.mark.parametrize(
    ("count", "frames"), [(4, [4]), (5, [4, 1]), (8, [6, 2]), (9, [8, 1]), (16, [8, 6, 2])]
)
def test_a_batch_and_a_list_of_cameras_end_with_a_small_request(count, frames, monkeypatch):
    monkeypatch.setattr(capture, "MAX_PIXELS_IN_LAST_REQUEST", 4 * SMALL.width * SMALL.height)
    monkeypatch.setattr(cache.FrameCache, "max_views", lambda *_: 8)
    renderer = sv.Renderer(SCENE, method="tiles")
    cameras = [replace(SMALL, view=SMALL.view @ placement((0.1 * step, 0, 0))) for step in range(count)]
    wanted = [renderer.capture(camera).rgba for camera in cameras]
    seen = note_views_of_frames(monkeypatch, renderer)
    np.testing.assert_array_equal([frame.rgba for frame in renderer.capture_many(cameras)], wanted)
    np.testing.assert_array_equal(renderer.capture_batch(SMALL, [each.view for each in cameras]).rgba, wanted)
    assert seen == 2 * frames


def test_a_batch_is_one_frame_and_reusing_its_out_argument_allocates_nothing(one_renderer, monkeypatch):
    one_renderer.add(SCENE)
    first = one_renderer.capture_batch(SMALL, VIEWS, background=PICTURES[0, 0])
    kept, frames = first.rgba.copy(), note_views_of_frames(monkeypatch, one_renderer)
    counts = []
    for _ in range(3):
        assert one_renderer.capture_batch(SMALL, VIEWS[::-1], background=PICTURES[0, 0], out=first) is first
        gc.collect()
        memory.flush(one_renderer.device)
        counts.append(
            {kind: row["count"] for kind, row in wgpu.diagnostics.wgpu_native_counts.get_dict().items()}
        )
    assert len(frames) == 3 and counts[0] == counts[2] and psnr(first.rgb[0, 0], kept[2, 0, ..., :3]) > 55
    assert one_renderer.capture_batch(SMALL, VIEWS[:0]).rgba.shape == (0, 2, 21, 37, 4)


def spoilt(array, at, value):
    array = np.array(array, float)
    array[at] = value
    return array


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"views": VIEWS[0, 0]}, r"views must have shape \(B, 4, 4\)"),
        ({"views": spoilt(VIEWS, (2, 1, 0, 3), np.nan)}, r"views\[2, 1\] holds NaN"),
        ({"views": spoilt(VIEWS, (1, 0, 3, 0), 2)}, r"views\[1, 0\] .*transposed"),
        ({"views": spoilt(VIEWS, (1, 1, 0), 0)}, r"views\[1, 1\] cannot be inverted"),
        ({"Ks": KS[:2]}, r"Ks must have shape \(3, 2, 3, 3\)"),
        ({"Ks": spoilt(KS, (0, 1, 0, 0), -5)}, r"Ks\[0, 1\] must be"),
        ({"Ks": spoilt(KS, (2, 1, 0, 0), 2)}, r"Ks\[2, 1\] makes a wide view"),
        ({"transforms": TRANSFORMS[:, :1]}, r"transforms must have shape \(3, 2, 4, 4\)"),
        ({"transforms": spoilt(TRANSFORMS, (2, 0, 1, 1), np.inf)}, r"transforms\[2, 0\] holds"),
        ({"tints": spoilt(TINTS, (1, 1, 2), np.nan)}, r"tints\[1, 1\] holds"),
        ({"occluder": OCCLUDERS[0]}, r"occluder must have shape \(21, 37\) or \(3, 2, 21, 37\)"),
        ({"occluder": spoilt(OCCLUDERS, (2, 0, 5, 5), np.nan)}, r"occluder\[2, 0\] holds NaN"),
        ({"background": PICTURES.astype(float)}, r"background\[0, 0\] must lie in 0..1"),
        ({"background": PICTURES[0, 0, :5]}, "background must have shape"),
        ({"depth": "mean"}, "depth must be one of"),
        ({"out": sv.Frame(np.zeros((3, 2, 21, 37, 4), np.float32))}, "out must be like"),
    ],
)
def test_a_wrong_batch_names_the_argument_and_the_row(one_renderer, arguments, words):
    one_renderer.add(SCENE)
    one_renderer.add(SCENE)
    with pytest.raises(ValueError, match=words):
        one_renderer.capture_batch(SMALL, **{"views": VIEWS} | arguments)


@pytest.mark.parametrize("show", ["median", "normals", "ids"])
def test_an_output_can_be_shown_on_a_target(one_renderer, show):
    parts = [(SCENE, placement((x, 0, 0), scale=0.5)) for x in (-1, 1)]
    for part in parts:
        one_renderer.add(*part)
    device, picture = one_renderer.device, oracle.render(parts, CAMERA)
    target, encoder = texture(device, size=(WIDTH, HEIGHT)), device.create_command_encoder()
    one_renderer.encode(encoder, CAMERA, target, background=(0, 0, 0), show=show)
    device.queue.submit([encoder.finish()])
    solid = picture.alpha > 0.9
    image = pixels(device, target)[..., :3]
    colours = image[solid] / picture.alpha[solid, None]
    assert not image[picture.alpha == 0].any()
    if show == "normals":
        assert np.abs(colours - 0.5 - picture.normals[solid] * [0.5, -0.5, -0.5]).mean() < 0.01
    elif show == "median":
        assert np.corrcoef(colours[:, 0] - colours[:, 2], picture.median[solid])[0, 1] < -0.9
    else:
        left, right = (colours[picture.instance[solid] == number] for number in (0, 1))
        assert max(left.std(0).max(), right.std(0).max()) < 0.03
        assert np.abs(left.mean(0) - right.mean(0)).max() > 0.3
