"""A host's meshes hide the splats behind them, however its depth buffer is encoded."""

from dataclasses import replace

import numpy as np
import pytest

import splatview as sv
from splatview.gpu.attached import per_device
from splatview.testing import psnr

from support import oracle
from support.devices import submit
from support.embedding.hosting import (
    CAMERA,
    HEIGHT,
    SCENE,
    SIZE,
    STORAGE,
    WIDTH,
    assert_close,
    balls,
    draw,
    expected,
    texture,
)

VIEW = np.diag([1, -1, -1, 1]) @ CAMERA.view
DEPTH_USAGE = "RENDER_ATTACHMENT|TEXTURE_BINDING"
WALL_WIDTH, WALL_DEPTHS = 40, (2.2, 3.6)  # the wall leaves the image's right side open
WALL_SHADER = "@vertex fn main(@location(0) clip: vec4f) -> @builtin(position) vec4f { return clip; }"


def perspective(near, far, shift=(0, 0)):
    """As an engine writes it. near and far are where the clip depth is 0 and 1."""
    if np.inf in (near, far):
        depth = [-1, -near] if far == np.inf else [0, far]
    else:
        depth = [far / (near - far), near * far / (near - far)]
    return np.array([[1.5, 0, shift[0], 0], [0, 2.1, shift[1], 0], [0, 0, *depth], [0, 0, -1, 0]], np.float32)


def orthographic(near, far):
    depth = [1 / (near - far), near / (near - far)]
    return np.array([[0.6, 0, 0, 0.1], [0, 0.8, 0, -0.1], [0, 0, *depth], [0, 0, 0, 1]], np.float32)


PROJECTIONS = {
    "plain": perspective(0.5, 20),
    "off-centre": perspective(0.5, 20, (0.3, -0.2)),
    "reversed": perspective(20, 0.5),
    "infinite": perspective(0.1, np.inf),
    "reversed infinite": perspective(np.inf, 0.1),
    "orthographic": orthographic(0.5, 20),
    "orthographic, near behind": orthographic(-500, 500),
    "orthographic, reversed": orthographic(20, 0.5),
    "orthographic, very deep": orthographic(0, 1e8),
}


def draw_wall(device, view, camera, matrix, corner=(0, 0), size=WALL_WIDTH):
    """Rasterise a slanted wall through the host's matrix, and return its camera-space depth at each pixel."""
    edges = zip((0, size), WALL_DEPTHS, strict=True)
    corners = [[*camera.unproject(x, y, z), 1] for x, z in edges for y in (0, HEIGHT)]
    vertices = device.create_buffer_with_data(data=np.float32(corners @ matrix.T), usage="VERTEX")
    format = view.texture.format

    def pipeline():
        layout = {
            "array_stride": 16,
            "attributes": [{"format": "float32x4", "offset": 0, "shader_location": 0}],
        }
        return device.create_render_pipeline(
            layout="auto",
            vertex={"module": device.create_shader_module(code=WALL_SHADER), "buffers": [layout]},
            primitive={"topology": "triangle-strip"},
            depth_stencil={"format": format, "depth_write_enabled": True, "depth_compare": "always"},
        )

    def record(encoder):
        attachment = {"view": view, "depth_load_op": "clear", "depth_store_op": "store"}
        attachment["depth_clear_value"] = float(not camera.reversed_z)
        if "stencil" in format:
            attachment |= {"stencil_load_op": "clear", "stencil_store_op": "store"}
        raster = encoder.begin_render_pass(color_attachments=[], depth_stencil_attachment=attachment)
        raster.set_pipeline(per_device(device, ("wall", format), pipeline))
        raster.set_viewport(*corner, *SIZE, 0, 1)
        raster.set_vertex_buffer(0, vertices)
        raster.draw(4)
        raster.end()

    submit(device, record)
    power, columns = (1 if camera.projection == "orthographic" else -1), np.arange(WIDTH) + 0.5
    depths = np.interp(columns, (0, size), np.power(WALL_DEPTHS, power)) ** power
    return np.tile(np.where(columns < size, depths, np.inf), (HEIGHT, 1))


def assert_hidden_by_wall(image, camera, wall):
    wanted = oracle.render(SCENE, camera, host_depth=wall).colour
    assert psnr(wanted, expected(camera).colour) < 30, "the wall must hide something"
    assert_close(image[..., :3], wanted)


def matrix_of(camera):
    view, projection = camera.to_matrices()
    return projection @ view


@pytest.mark.parametrize("name", PROJECTIONS)
def test_a_host_s_depth_hides_splats_under_every_kind_of_projection_matrix(renderer, name):
    renderer.add(SCENE)
    camera = sv.Camera.from_matrices(VIEW, PROJECTIONS[name], *SIZE)
    depth = texture(renderer.device, "depth32float", usage=DEPTH_USAGE)
    wall = draw_wall(renderer.device, depth.create_view(), camera, PROJECTIONS[name] @ VIEW)
    assert_hidden_by_wall(draw(renderer, texture(renderer.device), camera, depth=depth), camera, wall)


def check_format(renderer, format, as_views):
    renderer.add(SCENE)
    device, camera = renderer.device, replace(CAMERA, near=1, far=10)
    depth = texture(device, format, usage=DEPTH_USAGE)
    wall = draw_wall(device, depth.create_view(), camera, matrix_of(camera))
    for as_view in as_views:
        image = draw(renderer, texture(device), camera, depth=depth.create_view() if as_view else depth)
        assert_hidden_by_wall(image, camera, wall)


@pytest.mark.parametrize("format", ["depth32float", "depth24plus-stencil8"])
@pytest.mark.long
def test_a_host_s_depth_works_with_or_without_stencil_on_every_backend(any_renderer, format):
    check_format(any_renderer, format, [False])


@pytest.mark.parametrize("format", ["depth24plus", "depth24plus-stencil8", "depth16unorm"])
def test_depth_may_be_a_view_and_is_only_read(one_renderer, format):
    check_format(one_renderer, format, [True, False])


def test_depth_follows_the_viewport_and_the_layer_of_a_view(renderer):
    renderer.add(SCENE)
    device, size = renderer.device, (WIDTH + 9, HEIGHT + 5)
    view = texture(device, "depth32float", (*size, 2), DEPTH_USAGE).create_view(base_array_layer=1)
    wall = draw_wall(device, view, CAMERA, matrix_of(CAMERA), corner=(9, 5))
    image = draw(renderer, texture(device, size=size), depth=view, viewport=(9, 5, *SIZE))
    assert_hidden_by_wall(image[5:, 9:], CAMERA, wall)


def test_each_frame_uses_its_own_depth_buffer_or_none(renderer):
    renderer.add(SCENE)
    device, target = renderer.device, texture(renderer.device, usage=STORAGE)
    for size in WIDTH, 30:
        depth = texture(device, "depth32float", usage=DEPTH_USAGE)
        wall = draw_wall(device, depth.create_view(), CAMERA, matrix_of(CAMERA), size=size)
        assert_hidden_by_wall(draw(renderer, target, depth=depth, background=(0, 0, 0)), CAMERA, wall)
    assert_close(draw(renderer, target, background=(0, 0, 0))[..., :3], expected().colour)


@pytest.mark.parametrize("far", [1e3, 1.2e5])
def test_cleared_depth_hides_nothing_before_the_far_plane(one_renderer, far):
    camera = replace(CAMERA, far=far)
    one_renderer.add(balls([camera.unproject(50.5, 20.5, 0.9999 * far)], far / 20, 1))
    depth = texture(one_renderer.device, "depth32float", usage=DEPTH_USAGE)
    draw_wall(one_renderer.device, depth.create_view(), camera, matrix_of(camera))
    assert draw(one_renderer, texture(one_renderer.device), camera, depth=depth)[20, 50].min() > 0.99
