"""What changes a splat between loading and blending: masks, motion, and linear light."""

from dataclasses import replace

import numpy as np
import pytest

import splatview as sv
from splatview.splats.color_spaces import linear_from_srgb, srgb_from_linear

from support import oracle
from support.calls import native_calls
from support.devices import limited_device, submit
from support.render.checks import all_methods, assert_close, encoded, on_cpu_too, target_for
from support.render.scenes import BACKGROUND, CAMERA, cloud
from support.shared import SHARED, needs_shared

SPLATS = cloud(700, scales=(0.03, 0.15), attributes={"value": np.arange(700.0)})
MASK = np.random.default_rng(0).random(700) < 0.5


def moving(splats, powers=3, turns=True):
    random, count = np.random.default_rng(1), len(splats)
    spin = random.normal(size=(count, 4)) if turns else None
    durations = np.where(random.random(count) < 0.2, np.inf, random.uniform(0.2, 1, count))
    motion = sv.Motion(
        random.random(count), durations, random.normal(size=(count, powers, 3)), spin, span=(0, 0.6)
    )
    return replace(splats, motion=motion)


@on_cpu_too
def test_hidden_splats_are_absent_from_every_output_and_from_picking():
    renderer, without = sv.Renderer(SPLATS[:40], depth_bits=32), sv.Renderer(SPLATS[:40], depth_bits=32)
    renderer.add(SPLATS).hidden = MASK
    without.add(SPLATS[~MASK])
    options = {"depth": "median", "ids": True, "normals": True, "features": "value"}
    found, wanted = renderer.capture(CAMERA, **options), without.capture(CAMERA, **options)
    for name in "rgba", "depth", "instance", "normals", "features":
        np.testing.assert_allclose(
            getattr(found, name), getattr(wanted, name), rtol=1e-4, atol=1e-5, err_msg=name
        )
    rows = np.flatnonzero(~MASK)
    np.testing.assert_array_equal(found.index[found.instance == 1], rows[wanted.index[wanted.instance == 1]])
    assert not renderer.contributions([CAMERA])[1].peak[MASK].any()
    hits = [renderer.pick(CAMERA, x, 33) for x in range(30, 70, 4)]
    picked = [hit.index for hit in hits if hit and hit.instance is renderer.instances[1]]
    assert len(picked) > 5 and not MASK[picked].any()


def test_a_mask_follows_its_rows_across_pages():
    splats = cloud(9000, scales=(0.005, 0.02), degree=3)
    hidden = np.random.default_rng(0).random(9000) < 0.5
    renderer = sv.Renderer(
        splats, device=limited_device(max_storage_buffer_binding_size=2**19), method="quads"
    )
    renderer.instances[0].hidden = hidden
    assert_close("colour", renderer.capture(CAMERA).rgb, sv.Renderer(splats[~hidden]).capture(CAMERA).rgb, 55)


@all_methods
def test_selected_splats_are_highlighted_in_encode_and_not_in_captures(method):
    renderer = sv.Renderer(SPLATS, method=method)
    plain, captured = encoded(renderer, CAMERA).astype(int), renderer.capture(CAMERA)
    is_left = CAMERA.project(SPLATS.means)[:, 0] < 35
    renderer.instances[0].selected = is_left
    change = encoded(renderer, CAMERA) - plain
    assert change[:, :35, 0].mean() > 10 and not change[:, 60:].any()
    np.testing.assert_array_equal(renderer.capture(CAMERA).rgba, captured.rgba)


def test_changing_masks_and_time_uploads_no_splats_and_leaves_recorded_frames_alone():
    renderer = sv.Renderer(moving(SPLATS))
    (instance,), device = renderer.instances, renderer.device
    instance.hidden = MASK
    wanted, target = encoded(renderer, CAMERA), target_for(renderer, CAMERA)

    def record_and_change(encoder):
        renderer.encode(encoder, CAMERA, target, background=BACKGROUND)
        instance.hidden, instance.selected, instance.time = ~MASK, MASK, 0.9
        assert not np.array_equal(encoded(renderer, CAMERA), wanted)

    with native_calls() as calls:
        submit(device, record_and_change)
    assert not calls["wgpuQueueWriteBuffer"]
    pixels = device.queue.read_texture({"texture": target}, {"bytes_per_row": 4 * CAMERA.width}, target.size)
    np.testing.assert_array_equal(np.frombuffer(pixels, np.uint8).reshape(67, 101, 4)[..., :3], wanted)


def test_a_mask_reads_back_and_lasts_while_the_count_of_splats_does():
    renderer = sv.Renderer()
    first, second = renderer.add(SPLATS), renderer.add(SPLATS)
    first.selected, second.hidden = MASK, MASK.tolist()
    assert (
        first.hidden is None and second.hidden.tolist() == MASK.tolist() and not second.hidden.flags.writeable
    )
    renderer.remove(first)
    second.update(SPLATS[::-1])
    assert_close(
        "colour", renderer.capture(CAMERA).rgb, oracle.render(SPLATS[::-1][~MASK], CAMERA).colour, 55
    )
    second.update(SPLATS[:50])
    assert second.hidden is None
    assert_close("colour", renderer.capture(CAMERA).rgb, oracle.render(SPLATS[:50], CAMERA).colour, 55)


@pytest.mark.parametrize("mask", [MASK[:5], MASK[:, None], MASK.astype(int), True])
def test_a_mask_of_the_wrong_shape_or_type_is_refused(mask):
    renderer = sv.Renderer(SPLATS)
    with pytest.raises(ValueError, match=r"hidden must be None, or a bool for each splat, of shape \(700,\)"):
        renderer.instances[0].hidden = mask


@all_methods
@pytest.mark.parametrize(("powers", "turns"), [(3, True), (1, False)])
def test_a_moving_scene_is_drawn_at_its_instance_s_time_beside_a_still_one(method, powers, turns):
    splats, still = moving(SPLATS, powers, turns), cloud(40, seed=2)
    renderer = sv.Renderer(still, method=method)
    instance = renderer.add(splats)
    for time, moment in (None, 0.3), (0.8, 0.8):
        instance.time = time
        wanted = oracle.render([(still, None), (splats.at(moment), None)], CAMERA)
        assert_close(f"time {moment}", renderer.capture(CAMERA).rgb, wanted.colour, 55)


@on_cpu_too
def test_splats_that_move_into_view_are_not_culled_by_where_they_started():
    far_away = replace(SPLATS, means=SPLATS.means + np.array([500, 0, 0]))
    motion = sv.Motion(np.zeros(700), np.full(700, np.inf), np.tile([[[-1000, 0, 0]]], (700, 1, 1)))
    found = sv.Renderer(replace(far_away, motion=motion)).capture(CAMERA)
    assert_close("colour", found.rgb, oracle.render(SPLATS, CAMERA).colour, 50)


@pytest.mark.parametrize("time", [np.nan, "noon", True])
def test_a_time_that_is_no_number_is_refused(time):
    renderer = sv.Renderer(SPLATS)
    with pytest.raises(ValueError, match="time must be a finite number"):
        renderer.instances[0].time = time


@all_methods
def test_linear_light_is_blended_as_stored_and_then_encoded(method):
    dark = replace(SPLATS, sh=np.minimum(SPLATS.sh, 1))  # so that the oracle clips nothing
    renderer = sv.Renderer(replace(dark, color_space="linear"), method=method)
    wanted = srgb_from_linear(oracle.render(dark, CAMERA, linear_from_srgb(np.array(BACKGROUND))).colour)
    assert_close("captured", renderer.capture(CAMERA, background=BACKGROUND).rgb, wanted, 55)
    assert_close("encoded", encoded(renderer, CAMERA), wanted, 55)
    straight = oracle.render(dark, CAMERA, None)
    solid = straight.alpha > 0.2
    found = renderer.capture(CAMERA, background=None).rgb
    assert np.abs(found / 255 - srgb_from_linear(straight.colour))[solid].mean() < 0.003


@on_cpu_too
def test_among_srgb_instances_a_linear_one_keeps_its_colours_and_changes_no_other():
    linear, other = cloud(100, color_space="linear"), cloud(100, seed=1)
    renderer = sv.Renderer(linear)
    renderer.add(other)
    wanted = oracle.render([(linear.in_color_space("srgb"), None), (other, None)], CAMERA)
    assert_close("colour", renderer.capture(CAMERA).rgb, wanted.colour, 50)


@needs_shared
@on_cpu_too
def test_the_linear_light_and_the_moving_scene_of_other_programs_look_right():
    faults = SHARED / "faults"
    (camera,) = sv.load_cameras(faults / "front.cameras.json")
    assert_close(
        "linear",
        sv.Renderer(sv.load(faults / "linear-light.glb")).capture(camera).rgb,
        faults / "linear-light.right.png",
        50,
    )
    found, wanted = (
        sv.Renderer(sv.load(faults / name)).capture(camera)
        for name in ("spacetime.ply", "spacetime.right.ply")
    )
    assert wanted.alpha.any()
    assert_close("spacetime", found.rgb, wanted.rgb, 55)
