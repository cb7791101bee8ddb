"""Generated scenes, each a pair of splats and a camera, and the oracle's pictures of them."""

from dataclasses import replace
from functools import cache

import numpy as np

import splatview as sv
from splatview.splats import ARRAYS

from support import oracle

BACKGROUND = (0.2, 0.4, 0.6)
# Off every axis, and of no round size.
CAMERA = sv.Camera.look_at((1.5, -1, -4), (0, 0, 0), up=(0.2, -1, 0), width=101, height=67)


def cloud(count=300, seed=0, degree=0, spread=1.6, scales=(0.03, 0.3), opacities=(0.05, 1), **settings):
    """Splats of every shape and colour around the origin."""
    random = np.random.default_rng(seed)
    sh = random.normal(0, 0.3, (count, (degree + 1) ** 2, 3))
    sh[:, 0] *= 3
    return sv.Splats(
        random.uniform(-1, 1, (count, 3)) * spread,
        random.normal(size=(count, 4)),
        np.exp(random.uniform(*np.log(scales), (count, 3))),
        random.uniform(*opacities, count),
        sh,
        **settings,
    )


def joined(*parts):
    return replace(parts[0], **{name: np.concatenate([getattr(p, name) for p in parts]) for name in ARRAYS})


def seen_at(camera, points):
    """World positions for camera-space points."""
    return (np.asarray(points) - camera.view[:3, 3]) @ camera.view[:3, :3]


def single(point, scales, opacity=0.9):
    means = seen_at(CAMERA, [point])
    return sv.Splats.from_colors(means, [[0.9, 0.1, 0.3, 0.5]], [scales], [opacity], [[1, 0.6, 0.1]])


def shaped(scales, **settings):
    """A cloud whose splats all have these scales."""
    splats = cloud(**settings)
    return replace(splats, scales=np.broadcast_to(scales, splats.scales.shape))


def with_lens(fx, fy, cx=50.5, cy=33.5, **settings):
    return replace(CAMERA, K=[[fx, 0, cx], [0, fy, cy], [0, 0, 1]], **settings)


def flat_camera(width, height):
    """Orthographic, with the world's x and y in pixels."""
    return sv.Camera(np.eye(4), np.eye(3), width, height, projection="orthographic")


def scattered(camera, count=300, seed=0, scales=(1, 12), **settings):
    """A cloud all over a flat camera's image."""
    splats = cloud(count, seed, scales=scales, spread=0.5, **settings)
    return replace(splats, means=(splats.means + 0.5) * [camera.width, camera.height, 9] + [0, 0, 1])


def floaters():
    """A tight object, a ground that runs into the distance, and floaters a million units away."""
    ground = cloud(200, seed=1, scales=(0.05, 0.1))
    depths = np.geomspace(6, 3000, 200)[:, None]
    rays = ground.means * [0.4, 0.25, 0] + [0, 0, 1]
    ground = replace(ground, means=seen_at(CAMERA, rays * depths), scales=ground.scales * depths)
    far = [single((x * 1e6, 0, z * 1e6), [4e4] * 3) for x, z in [(-0.5, 1), (1.5, 3), (0, 900)]]
    return joined(cloud(800, spread=(1.2, 1.2, 0.3)), ground, *far, single((0, 0, 0.011), [1e-4] * 3))


def flat_floaters():
    """Seen along an axis: from any other direction, float32 would misplace them by a pixel."""
    camera = replace(flat_camera(101, 67), near=-1e7)
    far = replace(cloud(2, scales=(3, 5), opacities=(0.8, 1)), means=[[20, 30, 1e6], [80, 30, -1e6]])
    return joined(scattered(camera, 600), far), camera


def equal_depths():
    camera = flat_camera(70, 50)
    splats = scattered(camera, 600, scales=(1, 5))
    return replace(splats, means=splats.means * [1, 1, 0] + [0, 0, 2]), camera


def crowd():
    """Thousands to a tile, and all of them show."""
    camera = flat_camera(40, 36)
    return scattered(camera, 6000, scales=(0.1, 0.5), opacities=(0.1, 0.4)), camera


def bright():
    """Colours above one, which may only be clamped after blending, and below zero."""
    splats = cloud(opacities=(0.02, 0.2))
    return replace(splats, sh=splats.sh * 8), CAMERA


EMPTY = {
    "no splats": lambda: (cloud(0), CAMERA),
    "all behind the camera": lambda: (joined(*(single((0, 0, -z), [2] * 3) for z in (1e-3, 1, 9))), CAMERA),
    "all too faint": lambda: (cloud(opacities=(0, 0.0039)), CAMERA),
    "all beyond far": lambda: (cloud(), replace(CAMERA, far=1)),
    "points without blur": lambda: (shaped(0, blur=0), CAMERA),
    "antialiased points": lambda: (shaped(0, antialiased=True), CAMERA),
}
SCENES = {
    "one splat": lambda: (single((0.3, 0.1, 4), (0.9, 0.3, 0.5)), CAMERA),
    "one filling the screen": lambda: (single((0, 0, 2), (3, 4, 5), opacity=1), CAMERA),
    "centre off screen": lambda: (single((3.5, -2.2, 3), (3, 2, 2.5)), CAMERA),
    "needles": lambda: (shaped((3, 1e-4, 1e-4), count=100), CAMERA),
    "needles far longer than the screen": lambda: (shaped((300, 1e-3, 1e-3), count=60), CAMERA),
    "flat discs": lambda: (shaped((0.3, 0.3, 0)), CAMERA),
    "zero scales": lambda: (shaped(0, count=1000), CAMERA),
    "huge scales": lambda: (joined(cloud(), cloud(8, 1, scales=(1e3, 1e9), opacities=(0.1, 0.2))), CAMERA),
    "one of scale 1e8": lambda: (single((0.2, 0.1, 3), (1e8, 1e8, 1e8)), CAMERA),
    "one of scale 1e12": lambda: (single((0.2, 0.1, 3), (1e12, 1e11, 1e12)), CAMERA),
    "floaters": lambda: (floaters(), CAMERA),
    "one pixel": lambda: (cloud(40, opacities=(0.02, 0.1)), CAMERA.resized(1, 1)),
    "one row": lambda: (cloud(), CAMERA.resized(300, 1)),
    "inside the cloud": lambda: (cloud(spread=5, count=1000), CAMERA),
    "between near and far": lambda: (cloud(), replace(CAMERA, near=4, far=5)),
    "off-centre lens": lambda: (cloud(spread=3, scales=(0.1, 0.8)), with_lens(90, 60, 15, 50)),
    "antialiased": lambda: (cloud(1500, scales=(0.005, 0.1), antialiased=True), CAMERA),
    "wide blur": lambda: (cloud(blur=2.5), CAMERA),
    "no blur": lambda: (cloud(blur=0), CAMERA),
    "fisheye": lambda: (cloud(1000, spread=5, degree=1), with_lens(30, 28, projection="fisheye")),
    "orthographic": lambda: (cloud(degree=1), with_lens(25, 20, projection="orthographic")),
    "negative near": lambda: (cloud(1500, spread=7), with_lens(9, 9, projection="orthographic", near=-2)),
    "orthographic floaters": flat_floaters,
    "equal depths": equal_depths,
    "crowd": crowd,
    "bright": bright,
    **{f"degree {d}": lambda d=d: (cloud(degree=d, seed=d), CAMERA) for d in range(5)},
}


@cache
def scene(name):
    """Splats, camera, and the right picture."""
    splats, camera = SCENES[name]()
    return splats, camera, oracle.render(splats, camera, BACKGROUND)


def shell(radius, count):
    """Return a closed sphere of flat, opaque splats about the origin."""
    heights, angles = np.linspace(-1, 1, 2 * count + 1)[1::2], np.pi * (3 - 5**0.5) * np.arange(count)
    rings = np.sqrt(1 - heights**2)
    outward = np.column_stack([rings * np.cos(angles), rings * np.sin(angles), heights])
    quats = np.column_stack([1 + heights, -outward[:, 1], outward[:, 0], np.zeros(count)])
    scales = np.tile(np.array([1, 1, 0.01]) * 2.5 * radius / count**0.5, (count, 1))
    return sv.Splats.from_colors(radius * outward, quats, scales, np.ones(count), 0.5 + 0.5 * outward)
