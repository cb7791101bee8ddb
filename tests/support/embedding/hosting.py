"""A small scene, and the textures and passes of a host that embeds it."""

from functools import cache

import numpy as np

import splatview as sv
from splatview.testing import psnr

from support import oracle
from support.devices import submit

WIDTH, HEIGHT = SIZE = 56, 40
CAMERA = sv.Camera.look_at((0.4, -0.3, -3), (0, 0, 0), width=WIDTH, height=HEIGHT)
SIDE_CAMERA = sv.Camera.look_at((3, -1, 0.5), (0, 0, 0), width=WIDTH, height=HEIGHT)
BACKGROUND = 0.2, 0.4, 0.6
MIN_PSNR = 48
STORAGE = "RENDER_ATTACHMENT|COPY_SRC|STORAGE_BINDING"


def cloud(count=150, degree=0, seed=0, **settings):
    """Return splats of many shapes, whose centres lie from -1 to 1 on each axis."""
    random = np.random.default_rng(seed)
    sh = random.uniform(-0.4, 0.4, (count, (degree + 1) ** 2, 3))
    sh[:, 0] *= 4
    shapes = random.normal(size=(count, 4)), random.uniform(0.02, 0.2, (count, 3))
    means, opacities = random.uniform(-1, 1, (count, 3)), random.uniform(0.2, 0.95, count)
    return sv.Splats(means, *shapes, opacities, sh, **settings)


def balls(means, radius, opacities):
    """Round white splats."""
    count = len(means)
    shapes = np.tile([1, 0, 0, 0], (count, 1)), np.full((count, 3), radius)
    return sv.Splats.from_colors(means, *shapes, np.broadcast_to(opacities, count), np.ones((count, 3)))


SCENE = cloud()


@cache
def expected(camera=CAMERA, background=(0, 0, 0)):
    """Return the oracle's picture of SCENE."""
    return oracle.render(SCENE, camera, background)


def placement(offset=(0, 0, 0), quat=(1, 0, 0, 0), scale=1):
    """Return the 4x4 matrix that scales, rotates by a wxyz quaternion, and then moves."""
    matrix = np.eye(4)
    matrix[:3, :3] = oracle.rotations(np.array([quat], float))[0] * scale
    matrix[:3, 3] = offset
    return matrix


def assert_close(image, wanted):
    score = psnr(image, wanted)
    assert score >= MIN_PSNR, f"{score:.1f} dB"


def assert_shows(renderer, splats, camera=CAMERA):
    """splats is a Splats, or a list of (splats, transform)."""
    assert_close(renderer.capture(camera), oracle.render(splats, camera).colour)


def to_linear(colour):
    colour = np.asarray(colour)
    return np.where(colour <= 0.04045, colour / 12.92, ((colour + 0.055) / 1.055) ** 2.4)


def to_srgb(light):
    return np.where(light <= 0.0031308, light * 12.92, 1.055 * light ** (1 / 2.4) - 0.055)


def box_depths(camera, boxes):
    """Camera-space z of the nearest box at each pixel. A box is a matrix for the cube from -1 to 1."""
    # Rays are linear in the pixel's position, so three of them give the rest.
    rows, columns = np.indices((camera.height, camera.width)).reshape(2, -1) + 0.5
    weights = np.stack([1 - columns - rows, columns, rows], axis=1)
    corners = (0, 0), (1, 0), (0, 1)
    start, end = (weights @ [[*camera.unproject(x, y, z), 1] for x, y in corners] for z in (0, 1))
    nearest = np.full(len(weights), np.inf)
    for box in boxes:
        origin, step = (points @ np.linalg.inv(box)[:3].T for points in (start, end - start))
        with np.errstate(divide="ignore"):
            planes = (np.array([-1, 1])[:, None, None] - origin) / step
        enters, leaves = planes.min(axis=0).max(axis=1), planes.max(axis=0).min(axis=1)
        nearest = np.minimum(nearest, np.where(enters < leaves, enters, np.inf))
    return nearest.reshape(camera.height, camera.width)


def assert_among_boxes(image, meshes, parts, camera, boxes):
    """Assert that splats and boxes hide each other correctly in a host's sRGB `image`.

    `meshes` is the host's image without the splats, `parts` is as `oracle.render` takes it, and `boxes` is
    as `box_depths` takes it.
    """

    def mixed(depths):
        colour, alpha, *_ = oracle.render(parts, camera, None, depths)
        under = to_linear(meshes[..., :3] / 255)
        return to_srgb(under + alpha[..., None] * (to_linear(colour) - under))

    depths = box_depths(camera, boxes)
    wanted = mixed(depths)
    for wrong in None, np.where(depths < np.inf, -np.inf, np.inf):  # splats, then boxes, always on top
        assert psnr(wanted, mixed(wrong)) < 40
    # A rasteriser snaps corners to a grid, so a pixel whose centre is on an outline may go either way.
    inner, outer = (box_depths(camera, [box @ placement(scale=s) for box in boxes]) for s in (0.998, 1.002))
    certain = np.isclose(inner, outer, atol=0.1)
    assert certain.mean() > 0.995
    assert_close(image[certain][None, :, :3], wanted[certain][None])


def texture(device, format="rgba8unorm", size=SIZE, usage="RENDER_ATTACHMENT|COPY_SRC", **options):
    return device.create_texture(size=(*size, 1)[:3], format=format, usage=usage, **options)


def clear(device, target, colour):
    attachment = {
        "view": target.create_view(),
        "clear_value": colour,
        "load_op": "clear",
        "store_op": "store",
    }
    submit(device, lambda encoder: encoder.begin_render_pass(color_attachments=[attachment]).end())


def pixels(device, target, level=0, layer=0):
    """What a texture stores, as (H, W, 4) floats in RGBA order."""
    width, height, half = target.width >> level, target.height >> level, target.format == "rgba16float"
    source = {"texture": target, "mip_level": level, "origin": (0, 0, layer)}
    data = device.queue.read_texture(
        source, {"bytes_per_row": width * (8 if half else 4)}, (width, height, 1)
    )
    if target.format == "rgb10a2unorm":
        fields = np.frombuffer(data, np.uint32).reshape(height, width, 1) >> [0, 10, 20, 30]
        return (fields & 1023) / [1023, 1023, 1023, 3]
    stored = np.frombuffer(data, np.float16 if half else np.uint8).reshape(height, width, 4).astype(float)
    if target.format.startswith("bgra"):
        stored = stored[..., [2, 1, 0, 3]]
    return stored if half else stored / 255


def draw(renderer, target, camera=CAMERA, **options):
    """Encode and submit one frame, and return what the target's texture then holds."""
    submit(renderer.device, lambda encoder: renderer.encode(encoder, camera, target, **options))
    return pixels(renderer.device, getattr(target, "texture", target))
