"""Any image size up to the device's limit."""

from dataclasses import replace

import numpy as np
import pytest

import splatview as sv
from splatview.gpu import open_device

from support import oracle
from support.render.checks import assert_shows, both_methods
from support.render.scenes import BACKGROUND, flat_camera, joined, scattered

pytestmark = both_methods


def check_size(renderer, width, height):
    camera = flat_camera(width, height)
    large = scattered(camera, 6, seed=1, scales=(30, 900), opacities=(0.1, 0.3))
    splats = joined(scattered(camera, max(width, height) // 8), large)
    instance = renderer.add(splats)
    frame = renderer.capture(camera, background=BACKGROUND)
    assert_shows(renderer, frame, oracle.render(splats, camera, BACKGROUND), f"{width}x{height}")
    renderer.remove(instance)


@pytest.mark.parametrize("size", [(2048, 9), (2049, 70), (40, 4100)], ids=str)
def test_long_images_are_right_where_cells_grow(method, size):
    check_size(sv.Renderer(method=method, depth_bits=32), *size)


def test_a_side_may_be_the_device_s_limit_and_no_more(method):
    renderer = sv.Renderer(method=method, depth_bits=32)
    longest = open_device().limits["max-texture-dimension-2d"]
    with pytest.raises(sv.DeviceError, match=f"{longest + 1}x3 exceeds the device's limit of {longest}"):
        renderer.capture(flat_camera(longest + 1, 3))
    check_size(renderer, longest, 3)
    check_size(renderer, 3, longest)


def test_one_renderer_follows_the_size_up_and_down(method):
    renderer = sv.Renderer(method=method, depth_bits=32)
    for size in (33, 31), (200, 64), (32, 32), (65, 300), (7, 5):
        check_size(renderer, *size)


@pytest.mark.long
def test_an_8k_image_is_right_in_its_corners_and_middle(method):
    camera, side = flat_camera(7680, 4320), 200
    corners = [(0, 0), (7680 - side, 0), (0, 4320 - side), (7680 - side, 4320 - side), (4000, 2000)]
    patch = scattered(flat_camera(side, side), 100)
    moved = [replace(patch, means=np.add(patch.means, [x, y, 0])) for x, y in corners]
    renderer = sv.Renderer(joined(*moved), method=method, depth_bits=32)
    rgba = renderer.capture(camera, background=BACKGROUND).rgba
    picture = oracle.render(patch, flat_camera(side, side), BACKGROUND)
    for x, y in corners:
        assert_shows(renderer, sv.Frame(rgba[y : y + side, x : x + side]), picture, f"at {x}, {y}")
    assert (rgba[400:1800] == [51, 102, 153, 0]).all()
