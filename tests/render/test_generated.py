"""Generated scenes look as the oracle draws them."""

from dataclasses import replace

import numpy as np
import pytest

import splatview as sv

from support import oracle
from support.render.checks import (
    all_methods,
    assert_close,
    assert_scene_depth,
    assert_shows,
    check_scenes,
    encoded,
    least_psnr,
)
from support.render.scenes import BACKGROUND, CAMERA, EMPTY, SCENES, cloud, scene, single

pytestmark = all_methods


@pytest.mark.parametrize("name", SCENES)
def test_colour_alpha_and_depth_are_the_oracle_s(name, method):
    splats, camera, picture = scene(name)
    renderer = sv.Renderer(splats, method=method, depth_bits=32)
    frame = renderer.capture(camera, background=BACKGROUND, depth=True, dtype=np.float32)
    assert_shows(renderer, frame, picture)
    # PSNR alone would forgive a few pixels that are quite wrong.
    assert np.abs(frame.rgb - picture.colour).max() < 0.03
    assert_scene_depth(name, frame.depth)
    assert not frame.depth[frame.alpha == 0].any()


@pytest.mark.parametrize("depth_bits", [16, 24])
@pytest.mark.parametrize(
    "name", ["one splat", "floaters", "orthographic floaters", "negative near", "equal depths", "fisheye"]
)
def test_short_keys_keep_the_picture(name, method, depth_bits):
    check_scenes([name], method, depth_bits)


@pytest.mark.parametrize("name", EMPTY)
def test_where_nothing_shows_there_is_only_background(name, method):
    splats, camera = EMPTY[name]()
    renderer = sv.Renderer(method=method)
    instance = renderer.add(cloud())
    renderer.capture(CAMERA, depth=True)
    instance.update(splats)
    frame = renderer.capture(camera, background=BACKGROUND, depth=True)
    assert (frame.rgba == [51, 102, 153, 0]).all() and not frame.depth.any()
    assert (encoded(renderer, camera) == [51, 102, 153]).all()


def test_a_renderer_without_instances_draws_the_background(method):
    assert (sv.Renderer(method=method).capture(CAMERA, background=BACKGROUND).rgba == [51, 102, 153, 0]).all()


def test_encode_draws_what_the_oracle_does(method):
    splats, camera, picture = scene("degree 3")
    renderer = sv.Renderer(splats, method=method, depth_bits=32)
    assert_close("colour", encoded(renderer, camera), picture.colour, least_psnr(method, 32))


def test_without_a_background_colour_is_straight(method):
    splats, camera, _ = scene("degree 0")
    picture = oracle.render(splats, camera, background=None)
    frame = sv.Renderer(splats, method=method, depth_bits=32).capture(camera, background=None)
    assert_close("rgba", frame.rgba, np.dstack([picture.colour, picture.alpha]), least_psnr(method, 32))


def test_32_bit_keys_tell_neighbouring_floats_apart(method):
    depths = np.float32([np.nextafter(np.float32(5), 9), 5, 1, 900])
    means = np.float32([[0, 0, 1], [0, 0, 1], [0.3, 0, 1], [-0.3, 0, 1]]) * depths[:, None]
    splats = sv.Splats.from_colors(means, [[1, 0, 0, 0]] * 4, [[0.05] * 3] * 4, [1] * 4, np.eye(4, 3))
    camera = sv.Camera(np.eye(4), [[100, 0, 40.5], [0, 100, 0.5], [0, 0, 1]], 81, 1)
    frame = sv.Renderer(splats, method=method, depth_bits=32).capture(camera)
    assert frame.rgb[0, 40].tolist() == [0, 255, 0]


def test_alpha_is_capped_and_faint_alpha_is_dropped(method):
    def alpha_of(opacity):
        renderer = sv.Renderer(single((0, 0, 4), [1e4] * 3, opacity), method=method, depth_bits=32)
        return renderer.capture(CAMERA, depth=True, dtype=np.float32).alpha

    np.testing.assert_allclose(alpha_of(1), 0.999, atol=6e-4)
    np.testing.assert_allclose(alpha_of(0.0040), 0.0040, atol=6e-4)
    assert not alpha_of(0.0039).any()


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_the_scene_s_unit_does_not_matter(method, unit):
    splats, camera, picture = scene("degree 1")
    view = np.array(camera.view)
    view[:3, 3] *= unit
    renderer = sv.Renderer(
        replace(splats, means=splats.means * unit, scales=splats.scales * unit), method=method
    )
    frame = renderer.capture(replace(camera, view=view, near=camera.near * unit), background=BACKGROUND)
    assert_shows(renderer, frame, picture)


def test_harmonics_above_the_chosen_degree_are_left_out(method):
    splats, camera, _ = scene("degree 4")
    renderer = sv.Renderer(splats, method=method, depth_bits=32)
    renderer.max_sh_degree = 1
    picture = oracle.render(replace(splats, sh=splats.sh[:, :4]), camera)
    assert_shows(renderer, renderer.capture(camera), picture)
