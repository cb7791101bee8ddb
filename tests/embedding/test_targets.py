"""encode puts the right values on every kind of target."""

import numpy as np
import pytest

import splatview as sv

from support import oracle
from support.calls import note_recorded_commands
from support.devices import plain_device, submit
from support.embedding.hosting import (
    BACKGROUND,
    CAMERA,
    HEIGHT,
    SCENE,
    SIDE_CAMERA,
    STORAGE,
    WIDTH,
    assert_close,
    balls,
    clear,
    draw,
    expected,
    pixels,
    texture,
    to_linear,
    to_srgb,
)

FORMATS = ["rgba8unorm", "rgba8unorm-srgb", "bgra8unorm", "bgra8unorm-srgb", "rgba16float", "rgb10a2unorm"]


def test_a_background_gives_every_format_the_same_picture(any_renderer):
    any_renderer.add(SCENE)
    targets = {format: texture(any_renderer.device, format) for format in FORMATS}
    images = {format: draw(any_renderer, target, background=BACKGROUND) for format, target in targets.items()}
    for format, image in images.items():
        assert_close(image[..., :3], expected(background=BACKGROUND).colour)
        assert (image[..., 3] == 1).all()
        if "8unorm" in format:
            assert np.array_equal(image, images["rgba8unorm"]), format
    captured = any_renderer.capture(CAMERA, background=BACKGROUND).rgb
    assert np.array_equal(captured / 255, images["rgba8unorm"][..., :3])


def test_an_srgb_target_holds_every_byte_value_exactly(one_renderer):
    target = texture(one_renderer.device, "rgba8unorm-srgb", (86, 1))
    camera, values = CAMERA.resized(1, 1), np.arange(258).clip(max=255).reshape(86, 3) / 255
    encoder = one_renderer.device.create_command_encoder()
    for x, colour in enumerate(values):
        one_renderer.encode(encoder, camera, target, background=colour, viewport=(x, 0, 1, 1))
    one_renderer.device.queue.submit([encoder.finish()])
    assert np.array_equal(pixels(one_renderer.device, target)[0, :, :3], values)


@pytest.mark.parametrize("format", FORMATS)
def test_without_a_background_splats_go_over_the_picture(renderer, format):
    renderer.add(SCENE, np.diag([0.5, 0.5, 0.5, 1]))  # small, so that some tiles are empty
    target, srgb = texture(renderer.device, format, (3 * WIDTH, HEIGHT)), format.endswith("-srgb")
    clear(renderer.device, target, (*BACKGROUND, 1))
    camera = CAMERA.refitted(3 * WIDTH, HEIGHT)
    colour, alpha, *_ = oracle.render([(SCENE, renderer.instances[0].transform)], camera, None)
    mixed = (to_linear(colour) if srgb else colour) * alpha[..., None] + (1 - alpha[..., None]) * BACKGROUND
    assert_close(draw(renderer, target, camera)[..., :3], to_srgb(mixed) if srgb else mixed)


def test_over_a_transparent_picture_the_result_is_premultiplied(any_renderer):
    any_renderer.add(SCENE)
    image = draw(any_renderer, texture(any_renderer.device))
    assert_close(image[..., :3], expected().colour)
    assert_close(image[..., 3], expected().alpha)


@pytest.mark.parametrize("format", ["rgba16float", "rgba8unorm"])
def test_linear_writes_linear_light(renderer, format):
    renderer.add(SCENE)
    target = texture(renderer.device, format)
    colour, alpha, *_ = expected(background=None)
    assert_close(draw(renderer, target, linear=True)[..., :3], to_linear(colour) * alpha[..., None])
    image = draw(renderer, target, background=BACKGROUND, linear=True)
    assert_close(image[..., :3], to_linear(expected(background=BACKGROUND).colour))


def test_a_float_target_keeps_colours_above_one(renderer):
    ball = balls([[0, 0, 0]], 20, 1)
    renderer.add(sv.Splats(ball.means, ball.quats, ball.scales, ball.opacities, 3 * ball.sh))
    target = texture(renderer.device, "rgba16float")
    for linear, wanted in (False, 2), (True, float(to_linear(2))):
        image = draw(renderer, target, background=(0, 0, 0), linear=linear)
        assert image[HEIGHT // 2, WIDTH // 2, :3] == pytest.approx([wanted] * 3, rel=0.01)


def test_render_attachment_is_the_only_usage_needed(renderer):
    renderer.add(SCENE)
    device, bare = renderer.device, texture(renderer.device, usage="RENDER_ATTACHMENT")
    for background in None, BACKGROUND, BACKGROUND:
        encoder = device.create_command_encoder()
        renderer.encode(encoder, CAMERA, bare, background=background)
        device.queue.submit([encoder.finish()])  # wgpu raises here if a usage is missing
    assert_close(draw(renderer, texture(device))[..., :3], expected().colour)


@pytest.mark.parametrize("usage", ["RENDER_ATTACHMENT|COPY_SRC", STORAGE])
@pytest.mark.parametrize("background", [None, BACKGROUND])
def test_a_viewport_leaves_the_rest_of_the_target_alone(renderer, usage, background):
    renderer.add(SCENE)
    target = texture(renderer.device, size=(WIDTH + 30, HEIGHT + 20), usage=usage)
    for _ in range(2):
        clear(renderer.device, target, (0, 0, 1, 1))
        image = draw(renderer, target, background=background, viewport=(13, 7, WIDTH, HEIGHT))[..., :3]
        inside = image[7 : 7 + HEIGHT, 13 : 13 + WIDTH]
        assert_close(inside, expected(background=background or (0, 0, 1)).colour)
        inside[:] = 0, 0, 1
        assert (image == (0, 0, 1)).all()


def test_a_storage_texture_is_written_from_compute_from_its_second_use(any_renderer, monkeypatch):
    any_renderer.add(SCENE)
    names = note_recorded_commands(monkeypatch)
    target = texture(any_renderer.device, usage=STORAGE)
    first = draw(any_renderer, target, background=BACKGROUND)
    clear(any_renderer.device, target, (0, 0, 0, 0))
    assert np.array_equal(draw(any_renderer, target, background=BACKGROUND), first)
    assert names.count("render/composite") == (0 if any_renderer.method == "cpu" else 1)
    assert_close(first[..., :3], expected(background=BACKGROUND).colour)


def test_a_view_may_have_another_format_than_its_texture(renderer):
    renderer.add(SCENE)
    target = texture(renderer.device, "bgra8unorm", view_formats=["bgra8unorm-srgb"])
    plain = draw(renderer, target.create_view(), background=BACKGROUND)
    assert_close(plain[..., :3], expected(background=BACKGROUND).colour)
    for surface in target, target.create_view(format="bgra8unorm-srgb"):
        clear(renderer.device, target, (0, 0, 0, 0))
        assert np.array_equal(draw(renderer, surface, background=BACKGROUND, format="bgra8unorm-srgb"), plain)


def test_a_view_chooses_a_layer_and_a_mip_level(renderer):
    renderer.add(SCENE)
    target = texture(renderer.device, size=(2 * WIDTH, 2 * HEIGHT, 2), mip_level_count=2)
    view = target.create_view(base_mip_level=1, base_array_layer=1)
    assert not draw(renderer, view, viewport=(0, 0, WIDTH, HEIGHT)).any()
    assert_close(pixels(renderer.device, target, level=1, layer=1)[..., :3], expected().colour)


def test_frames_of_different_sizes_share_an_encoder(any_renderer):
    any_renderer.add(SCENE)
    device, large = any_renderer.device, SIDE_CAMERA.resized(260, 150)  # it outgrows the first frame's layers
    split, whole = texture(device, size=(2 * WIDTH, HEIGHT)), texture(device, size=(260, 150))
    encoder = device.create_command_encoder()
    any_renderer.encode(encoder, CAMERA, split, background=BACKGROUND, viewport=(0, 0, WIDTH, HEIGHT))
    any_renderer.encode(encoder, large, whole)
    any_renderer.encode(encoder, SIDE_CAMERA, split, viewport=(WIDTH, 0, WIDTH, HEIGHT))
    assert not pixels(device, split).any(), "encode must not submit the caller's encoder"
    device.queue.submit([encoder.finish()])
    both = np.hstack([expected(background=BACKGROUND).colour, expected(SIDE_CAMERA).colour])
    assert_close(pixels(device, split)[..., :3], both)
    assert_close(pixels(device, whole)[..., :3], expected(large).colour)


def test_encoders_may_be_submitted_in_any_order_or_never(renderer):
    renderer.add(SCENE)
    cameras = [CAMERA, CAMERA.refitted(20, 20), SIDE_CAMERA]
    targets = [texture(renderer.device, size=(camera.width, camera.height)) for camera in cameras]
    encoders = [renderer.device.create_command_encoder() for _ in cameras]
    for frame in zip(encoders, cameras, targets, strict=True):
        renderer.encode(*frame)
    for index in 2, 0:
        renderer.device.queue.submit([encoders[index].finish()])
        assert_close(pixels(renderer.device, targets[index])[..., :3], expected(cameras[index]).colour)


def test_two_renderers_share_a_device_without_optional_features():
    device, depths = plain_device(), CAMERA.project(SCENE.means)[:, 2]
    far = sv.Renderer(SCENE[depths >= 3], device=device, method="tiles")
    near = sv.Renderer(SCENE[depths < 3], device=device, method="quads")
    target = texture(device)
    submit(device, lambda encoder: [layer.encode(encoder, CAMERA, target) for layer in (far, near)])
    assert_close(pixels(device, target)[..., :3], expected().colour)


def test_showing_depth_draws_near_warm_and_far_cool(any_renderer):
    spots = [(10, 2), (28, 3), (46, 4)]
    any_renderer.add(balls([CAMERA.unproject(x + 0.5, 20.5, z) for x, z in spots], 0.15, 1))
    target = texture(any_renderer.device, usage=STORAGE)
    for _ in range(2):
        image = draw(any_renderer, target, background=(0, 1, 0), show="depth")
        warmth = [image[20, x, 0] - image[20, x, 2] for x, _ in spots]
        assert warmth[0] > 0.5 > warmth[1] > warmth[2]
        assert warmth[2] < 0
        assert image[0, 0].tolist() == [0, 1, 0, 1]
