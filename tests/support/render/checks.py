"""Holding a renderer to the oracle's pictures and to the reference images."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import wgpu
from PIL import Image

import splatview as sv
from splatview.testing import psnr

from support.devices import submit
from support.render.scenes import BACKGROUND, scene
from support.shared import SHARED, camera_of, reference_views

METHODS = ["quads", "tiles"]  # Those that run shaders.
ALL_METHODS = [*METHODS, "cpu"]
DEPTH_TOLERANCE = 0.01  # relative, for 99 in 100 of the pixels that are more than half covered

both_methods = pytest.mark.parametrize("method", METHODS)  # Without the CPU method.
all_methods = pytest.mark.parametrize("method", ALL_METHODS)
tiles_and_cpu = pytest.mark.parametrize("method", ["tiles", "cpu"])  # The methods that have every output.
# For a test that leaves the method to "auto": it runs on the shaders, and again on the CPU method.
on_cpu_too = pytest.mark.usefixtures("each_engine")
# For a test that takes the fixture `renderer`, and looks at what only the shaders have.
shaders_only = pytest.mark.parametrize("renderer", METHODS, indirect=True)
# On a CPU, a real scene takes tiles ten times as long.
tiles_are_long = pytest.mark.parametrize(
    "method", ["quads", pytest.param("tiles", marks=pytest.mark.long), "cpu"]
)


def least_psnr(method, depth_bits):
    """Return the PSNR in dB that a method must reach. Quads and 16-bit sort keys are less exact."""
    return 55 if method != "quads" and depth_bits != 16 else 48


def assert_close(name, image, expected, least):
    found = psnr(image, expected)
    assert found >= least, f"{name}: {found:.1f} dB, below {least}"


def assert_depth(depth, expected, alpha):
    covered = alpha > 0.5
    error = np.abs(depth - expected)[covered] / np.maximum(np.abs(expected[covered]), 1)
    assert error.size
    assert np.quantile(error, 0.99) < DEPTH_TOLERANCE, np.quantile(error, [0.5, 0.99, 1])


def assert_hits(depth, expected):
    """Compare median depths. The shaders approximate the hit on a thick ellipse, and any hit's bounds."""
    error = np.abs(depth - expected) / np.maximum(expected, 1)
    assert np.median(error) < 1e-4 and np.quantile(error, 0.99) < 0.005, np.quantile(error, [0.5, 0.99, 1])


def assert_scene_depth(name, depth):
    picture = scene(name)[2]
    # A saturated pixel may stop or go on, and a floater behind it makes that a large difference in depth.
    undefined = (picture.alpha > 0.999) & ("floaters" in name)
    assert_depth(depth, picture.depth, np.where(undefined, 0, picture.alpha))


def assert_shows(renderer, frame, picture, name=""):
    """Assert that a frame's colour and alpha match the oracle's picture, as closely as its method must."""
    least = least_psnr(renderer.method, renderer.depth_bits)
    assert_close(f"{name} colour, {renderer.method}", frame.rgb, picture.colour, least)
    assert_close(f"{name} alpha, {renderer.method}", frame.alpha, picture.alpha, least)


def check_scenes(names, method, depth_bits=32, device=None):
    """Assert that each named scene of `scenes.SCENES` looks as the oracle draws it."""
    for name in names:
        splats, camera, picture = scene(name)
        renderer = sv.Renderer(splats, device=device, method=method, depth_bits=depth_bits)
        assert_shows(renderer, renderer.capture(camera, background=BACKGROUND), picture, name)


def target_for(renderer, camera):
    usage = wgpu.TextureUsage.RENDER_ATTACHMENT | wgpu.TextureUsage.COPY_SRC
    size = camera.width, camera.height, 1
    return renderer.device.create_texture(size=size, format="rgba8unorm", usage=usage)


def encoded(renderer, camera):
    """The colours of one frame drawn through encode."""
    device, target = renderer.device, target_for(renderer, camera)
    submit(device, lambda encoder: renderer.encode(encoder, camera, target, background=BACKGROUND))
    data = device.queue.read_texture({"texture": target}, {"bytes_per_row": 4 * camera.width}, target.size)
    return np.frombuffer(data, np.uint8).reshape(camera.height, camera.width, 4)[..., :3]


loaded = cache(sv.load)


def splats_of(view):
    settings = {name: view[name] for name in ("antialiased", "kernel") if name in view}
    return replace(loaded(SHARED / "scenes" / view["scene"]), **settings)


def assert_matches_reference(view, colour, alpha, depth, least):
    folder, name = SHARED / "reference", view["name"]
    assert_close(f"{name} colour", colour, folder / f"{name}.png", least)
    expected_alpha = np.asarray(Image.open(folder / f"{name}.alpha.png"))
    assert_close(f"{name} alpha", alpha, expected_alpha, least)
    if "depth" in view:
        assert_depth(depth, np.load(folder / view["depth"]).astype(float), expected_alpha / 255)


def check_views(names, settings):
    """Assert that each named reference view matches its images, with each (method, depth_bits)."""
    for view in map(reference_views().get, names):
        renderer = sv.Renderer(splats_of(view))
        for method, depth_bits in settings:
            renderer.method, renderer.depth_bits = method, depth_bits
            options = {"background": view.get("background", (0, 0, 0)), "depth": "depth" in view}
            frame = renderer.capture(camera_of(view), **options)
            least = least_psnr(renderer.method, renderer.depth_bits)
            assert_matches_reference(view, frame.rgb, frame.alpha, frame.depth, least)
