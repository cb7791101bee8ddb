"""What encode cannot use gets a clear error, before anything is recorded."""

from dataclasses import replace

import numpy as np
import pytest

import splatview as sv

from support.devices import plain_device
from support.embedding.hosting import (
    CAMERA,
    HEIGHT,
    SCENE,
    SIZE,
    WIDTH,
    assert_close,
    expected,
    pixels,
    texture,
)


def depth(device, format="depth32float", usage="RENDER_ATTACHMENT|TEXTURE_BINDING", **options):
    return texture(device, format, usage=usage, **options)


# The error, words of its message, and the arguments that differ from good ones.
CASES = [
    (TypeError, "encoder must be", lambda d: {"encoder": d}),
    (TypeError, "encoder must be", lambda d: {"encoder": d.create_command_encoder().begin_compute_pass()}),
    (
        ValueError,
        "encoder belongs to another",
        lambda d: {"encoder": plain_device().create_command_encoder()},
    ),
    (TypeError, "camera must be", lambda d: {"camera": np.eye(4)}),
    (ValueError, r"camera.resized\(56, 40\)", lambda d: {"camera": CAMERA.resized(8, 8)}),
    (TypeError, "target must be", lambda d: {"target": np.zeros((HEIGHT, WIDTH, 4))}),
    (ValueError, "target belongs to another", lambda d: {"target": texture(plain_device())}),
    (ValueError, "RENDER_ATTACHMENT", lambda d: {"target": texture(d, usage="COPY_SRC")}),
    (ValueError, "multisampled", lambda d: {"target": texture(d, usage="RENDER_ATTACHMENT", sample_count=4)}),
    (ValueError, "format must be one of", lambda d: {"target": texture(d, "r8unorm")}),
    (ValueError, "cannot be a view", lambda d: {"format": "bgra8unorm"}),
    (ValueError, "view_formats", lambda d: {"format": "rgba8unorm-srgb"}),
    (ValueError, "does not lie within", lambda d: {"viewport": (1, 0, *SIZE)}),
    (ValueError, "does not lie within", lambda d: {"viewport": (0, -1, *SIZE)}),
    *(
        (ValueError, "viewport must be", lambda d, box=box: {"viewport": box})
        for box in [SIZE, 4, "full", (0.5, 0, *SIZE), (np.nan, 0, *SIZE), (np.inf, 0, *SIZE), (0, 0, 0, 0)]
    ),
    *(
        (ValueError, "background must be", lambda d, colour=colour: {"background": colour})
        for colour in [(255, 0, 0), (0, 0, 0, 1), "000", 0.5, (np.nan, 0, 0)]
    ),
    (TypeError, "depth must be", lambda d: {"depth": True}),
    (ValueError, "depth belongs to another", lambda d: {"depth": depth(plain_device())}),
    (ValueError, "TEXTURE_BINDING", lambda d: {"depth": depth(d, usage="RENDER_ATTACHMENT")}),
    (ValueError, "depth is multisampled", lambda d: {"depth": depth(d, sample_count=4)}),
    (ValueError, "depth format", lambda d: {"depth": depth(d, "r32float")}),
    (ValueError, "but the target is", lambda d: {"depth": depth(d, size=(8, 8))}),
    (ValueError, "fisheye", lambda d: {"depth": depth(d), "camera": replace(CAMERA, projection="fisheye")}),
    (
        ValueError,
        "finite far",
        lambda d: {"depth": depth(d), "camera": replace(CAMERA, projection="orthographic")},
    ),
]


@pytest.mark.parametrize(("error", "words", "changes"), CASES)
def test_encode_refuses(one_renderer, error, words, changes):
    device = one_renderer.device
    good = {"encoder": device.create_command_encoder(), "camera": CAMERA, "target": texture(device)}
    with pytest.raises(error, match=words):
        one_renderer.encode(**good | changes(device))


def test_an_encoder_is_still_good_after_a_refusal(renderer):
    renderer.add(SCENE)
    encoder, target = renderer.device.create_command_encoder(), texture(renderer.device)
    with pytest.raises(ValueError):
        renderer.encode(encoder, CAMERA, target, format="rgba8unorm-srgb")
    renderer.encode(encoder, CAMERA, target, viewport=np.array([0, 0, *SIZE], float))
    renderer.device.queue.submit([encoder.finish()])
    assert_close(pixels(renderer.device, target)[..., :3], expected().colour)


@pytest.mark.parametrize(
    ("error", "words", "options"),
    [
        (ValueError, "method must be", {"method": "points"}),
        (ValueError, "depth_bits must be", {"depth_bits": 8}),
        (TypeError, "device must be", {"device": "cpu"}),
        (ValueError, "not both", {"device": object(), "adapter": "cpu"}),
        (TypeError, "expected Splats", {"splats": "scene.ply"}),
    ],
)
def test_a_renderer_refuses(error, words, options):
    with pytest.raises(error, match=words):
        sv.Renderer(**options)
