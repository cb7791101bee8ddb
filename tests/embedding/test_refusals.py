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
    (TypeError, "encoder must be", lambda device: {"encoder": device}),
    (
        TypeError,
        "encoder must be",
        lambda device: {"encoder": device.create_command_encoder().begin_compute_pass()},
    ),
    (
        ValueError,
        "encoder belongs to another",
        lambda device: {"encoder": plain_device().create_command_encoder()},
    ),
    (TypeError, "camera must be", lambda device: {"camera": np.eye(4)}),
    (ValueError, r"camera.resized\(56, 40\)", lambda device: {"camera": CAMERA.resized(8, 8)}),
    (TypeError, "target must be", lambda device: {"target": np.zeros((HEIGHT, WIDTH, 4))}),
    (ValueError, "target belongs to another", lambda device: {"target": texture(plain_device())}),
    (ValueError, "RENDER_ATTACHMENT", lambda device: {"target": texture(device, usage="COPY_SRC")}),
    (
        ValueError,
        "multisampled",
        lambda device: {"target": texture(device, usage="RENDER_ATTACHMENT", sample_count=4)},
    ),
    (ValueError, "format must be one of", lambda device: {"target": texture(device, "r8unorm")}),
    (ValueError, "cannot be a view", lambda device: {"format": "bgra8unorm"}),
    (ValueError, "view_formats", lambda device: {"format": "rgba8unorm-srgb"}),
    (ValueError, "does not lie within", lambda device: {"viewport": (1, 0, *SIZE)}),
    (ValueError, "does not lie within", lambda device: {"viewport": (0, -1, *SIZE)}),
    *(
        (ValueError, "viewport must be", lambda device, box=box: {"viewport": box})
        for box in [SIZE, 4, "full", (0.5, 0, *SIZE), (np.nan, 0, *SIZE), (np.inf, 0, *SIZE), (0, 0, 0, 0)]
    ),
    *(
        (ValueError, "background must be", lambda device, colour=colour: {"background": colour})
        for colour in [(255, 0, 0), (0, 0, 0, 1), "000", 0.5, (np.nan, 0, 0)]
    ),
    (TypeError, "depth must be", lambda device: {"depth": True}),
    (ValueError, "depth belongs to another", lambda device: {"depth": depth(plain_device())}),
    (ValueError, "TEXTURE_BINDING", lambda device: {"depth": depth(device, usage="RENDER_ATTACHMENT")}),
    (ValueError, "depth is multisampled", lambda device: {"depth": depth(device, sample_count=4)}),
    (ValueError, "depth format", lambda device: {"depth": depth(device, "r32float")}),
    (ValueError, "but the target is", lambda device: {"depth": depth(device, size=(8, 8))}),
    (
        ValueError,
        "fisheye",
        lambda device: {"depth": depth(device), "camera": replace(CAMERA, projection="fisheye")},
    ),
    (
        ValueError,
        "finite far",
        lambda device: {"depth": depth(device), "camera": replace(CAMERA, projection="orthographic")},
    ),
]


@pytest.mark.parametrize(("error", "words", "changes"), CASES)
def test_encode_refuses_a_wrong_argument_and_names_it(one_renderer, error, words, changes):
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
def test_a_renderer_refuses_a_wrong_argument_and_names_it(error, words, options):
    with pytest.raises(error, match=words):
        sv.Renderer(**options)
