"""`splatview render` with other lenses and orders, and with features."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import splatview as sv
from splatview.testing import psnr

from support.camera_files import WRITERS, ring

SAME = 55  # dB
INSIDE = "--eye 0,0,-0.2 --target 0,0,1 --size 64x32"


def inside(**settings):
    return sv.Camera.look_at((0, 0, -0.2), (0, 0, 1), width=64, height=32, **settings)


@pytest.mark.parametrize(
    ("flags", "settings"),
    [
        ("--projection equirectangular", {"projection": "equirectangular"}),
        ("--projection fisheye --fov 200", {"projection": "fisheye", "fov": 200}),
        ("--projection orthographic", {"projection": "orthographic"}),
    ],
)
def test_projection_chooses_the_lens_and_only_a_panorama_is_marked_as_one(command, draw, flags, settings):
    command(f"render scene.ply -o out.png {INSIDE} {flags}")
    assert psnr("out.png", draw(inside(**settings))) > SAME
    with Image.open("out.png") as image:
        assert ("xmp" in image.info) == ("equirectangular" in flags)


def test_a_camera_files_poses_give_level_panoramas_and_a_spherical_film(command, draw, folder):
    eyes = (2, 0, 1), (0, 2, 1), (-2, 0, 1), (0, -2, 1)
    WRITERS["inria"](folder, [sv.Camera.look_at(eye, (0, 0, 0), up="z") for eye in eyes])
    line = "render scene.ply --cameras cameras.json --projection equirectangular --size 64x32 -o"
    command(line, "out/")
    level = sv.Camera.look_at(eyes[0], (0, 0, 1), up="z", width=64, height=32, projection="equirectangular")
    assert psnr(min(Path("out").glob("*.png")), draw(level)) > SAME
    command(line, "out.mp4")
    assert b"sv3d" in Path("out.mp4").read_bytes()


def test_a_camera_files_pose_is_kept_under_another_lens(command, draw, folder):
    WRITERS["inria"](folder, ring(1))
    command("render scene.ply -o out.png --cameras cameras.json --projection fisheye --fov 90")
    lens = sv.Camera.look_at((0, 0, 0), (0, 0, 1), width=48, height=32, projection="fisheye", fov=90)
    assert psnr("out.png", draw(replace(lens, view=ring(1)[0].view))) > SAME


def test_order_by_distance_is_the_renderers(command, draw, splats):
    command(f"render scene.ply -o out.png {INSIDE} --fov 100 --order distance")
    with sv.Renderer(splats, depth_bits=32) as renderer:
        renderer.order = "distance"
        assert (
            psnr("out.png", renderer.capture(inside(fov=100))) > SAME > psnr("out.png", draw(inside(fov=100)))
        )


@pytest.fixture
def featured(splats):
    random = np.random.default_rng(0)
    attributes = {
        "clip": np.float32(random.normal(size=(len(splats), 5))),
        "label": np.arange(len(splats), dtype=np.uint8),
    }
    replace(splats, attributes=attributes).save("scene.ply")
    return sv.load("scene.ply")


def test_features_are_written_beside_the_image_and_resume_tells_attributes_apart(command, featured):
    with sv.Renderer(featured, depth_bits=32) as renderer:
        for name in "clip", "label":
            command(f"render scene.ply -o out.png {INSIDE} --resume --features {name}")
            expected = renderer.capture(inside(), features=name).features
            np.testing.assert_allclose(np.load("out.features.npy"), expected, atol=1e-3, strict=True)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("-o a.png --features clip --budget 20", "does not go with --budget"),
        ("-o a.mp4 --orbit 2 --features clip", "--features needs images"),
        ("-o a.png --projection equirectangular --fov 90", "takes no --fov"),
        ("-o a.png --projection fisheye --fov 361", "360 for a fisheye"),
    ],
)
def test_a_lens_or_feature_that_cannot_be_drawn_is_refused(command, featured, flags, cause):
    assert cause in command(f"render scene.ply {flags}", status=2).err


def test_an_attribute_that_cannot_be_drawn_is_one_line_that_names_the_cause(command, featured):
    (message,) = command(f"render scene.ply -o a.png {INSIDE} --features dino", status=1).err.splitlines()
    assert "'dino'" in message and "clip" in message
    replace(featured, attributes={"clip": featured.attributes["label"]}).save("other.ply")
    assert "shapes" in command(f"render scene.ply other.ply -o a.png {INSIDE} --features clip", status=1).err
