"""`splatview render` to one image."""

import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import splatview as sv
from splatview.testing import psnr

from support.camera_files import WRITERS, ring
from support.shared import SHARED, camera_of, needs_shared, reference_views

SAME = 55  # dB; a trip through PLY or JSON moves the last bit of a few values
SMALL = "--size 48x32"


def picture_of(scenes, camera):
    with sv.Renderer(depth_bits=32) as renderer:
        for splats in scenes:
            renderer.add(splats)
        return renderer.capture(camera)


def test_with_no_flags_it_frames_the_scene(command, draw, splats):
    assert command("render scene.ply -o out.png").err == "splatview: wrote out.png\n"
    assert psnr("out.png", draw(sv.Camera.framing(splats))) > SAME


def test_camera_flags_take_negative_values_as_typed(command, draw):
    command(f"render --eye -1,2,-3 scene.ply --target -.1,0,0 --up -z --fov 35 {SMALL} -o new/out.png")
    camera = sv.Camera.look_at((-1, 2, -3), (-0.1, 0, 0), up=(0, 0, -1), fov=35, width=48, height=32)
    assert psnr("new/out.png", draw(camera)) > SAME


def test_up_may_be_of_any_length(command, draw):
    command(f"render scene.ply --eye 0,0,3 --target 0,0,0 --up 1e300,1e300,0 {SMALL} -o out.png")
    assert (
        psnr("out.png", draw(sv.Camera.look_at((0, 0, 3), (0, 0, 0), up=(1, 1, 0), width=48, height=32)))
        > SAME
    )


def test_a_background_colour_leaves_no_alpha(command, draw, splats):
    command(f"render scene.ply -o out.png {SMALL} --background 3366ff")
    expected = draw(sv.Camera.framing(splats, width=48, height=32), background=(0.2, 0.4, 1))
    with Image.open("out.png") as image:
        assert (image.mode, image.getpixel((0, 0))) == ("RGB", (51, 102, 255))
    assert psnr("out.png", expected) > SAME


def test_a_transparent_image_has_straight_alpha(command):
    for name in "transparent", "white":
        command(f"render scene.ply -o {name}.png {SMALL} --background {name}")
    with Image.open("transparent.png") as image:
        assert image.getpixel((0, 0))[3] == 0
        assert psnr(Image.alpha_composite(Image.new("RGBA", image.size, "white"), image), "white.png") > 48


@pytest.mark.parametrize(("name", "kind"), [("out.JPG", "JPEG"), ("out.webp", "WEBP"), ("a b é.png", "PNG")])
def test_the_name_chooses_the_format(command, name, kind):
    command(f"render scene.ply {SMALL} -o", name)
    with Image.open(name) as image:
        assert (image.format, image.size) == (kind, (48, 32))


def test_several_files_are_framed_and_drawn_together(command, splats):
    other = replace(splats, means=splats.means + np.array([2, 0, 0]))
    other.save("other.ply")
    command(f"render scene.ply other.ply -o out.png {SMALL}")
    both = replace(splats[np.tile(np.arange(60), 2)], means=np.vstack([splats.means, other.means]))
    assert psnr("out.png", picture_of([splats, other], sv.Camera.framing(both, width=48, height=32))) > SAME


@pytest.mark.parametrize(
    ("declared", "flags", "used"),
    [
        ({"antialiased": True, "up": (0, 0, 1)}, "", {"antialiased": True, "up": (0, 0, 1)}),
        ({"antialiased": True, "up": (0, 0, 1)}, "--no-antialiased --up x", {"up": (1, 0, 0)}),
        ({}, "--antialiased --blur 2", {"antialiased": True, "blur": 2}),
        ({}, "--blur 0", {"blur": 0}),
    ],
)
def test_a_files_settings_are_used_unless_a_flag_overrides_them(command, splats, declared, flags, used):
    replace(splats, **declared).save("scene.ply")
    command(f"render scene.ply -o out.png {SMALL} {flags}")
    expected = replace(splats, **used)
    camera = sv.Camera.framing(expected, width=48, height=32)
    assert psnr("out.png", picture_of([expected], camera)) > SAME
    assert (
        psnr("out.png", picture_of([replace(expected, antialiased=not expected.antialiased, blur=1)], camera))
        < 45
    )


def test_falling_back_to_the_cpu_is_said_unless_it_was_asked_for(command, monkeypatch):
    monkeypatch.delenv("SPLATVIEW_ADAPTER")
    said = "drawing on the CPU" in command(f"render scene.ply -o out.png {SMALL}").err
    assert said == (sv.adapters()[0].kind == "cpu")
    assert "CPU" not in command(f"render scene.ply -o out.png {SMALL} --adapter cpu").err
    assert "CPU" not in command(f"render scene.ply -o out.png {SMALL} --method cpu").err


@pytest.fixture
def training_run(folder, splats):
    (folder / "run/point_cloud/iteration_7").mkdir(parents=True)
    splats.save("run/point_cloud/iteration_7/point_cloud.ply")
    return WRITERS["inria"](folder / "run", ring())


@pytest.mark.usefixtures("training_run")
@pytest.mark.parametrize("scene", ["run", "run/point_cloud/iteration_7/point_cloud.ply"])
def test_a_training_folder_gives_the_first_view_unstretched(command, draw, scene):
    command(f"render {scene} -o out.png --size 64x64")
    assert psnr("out.png", draw(ring(1, width=64, height=64)[0])) > SAME


def test_a_training_folder_gives_the_up_direction(command, draw, training_run):
    eyes = (3, 0, 1), (0, 3, 1), (-3, 0, 1), (0, -3, 1)
    WRITERS["inria"](training_run.parent, [sv.Camera.look_at(eye, (0, 0, 0), up=(0, 0, 1)) for eye in eyes])
    command(f"render run -o out.png {SMALL} --eye 2,2,2 --target 0,0,0")
    assert (
        psnr("out.png", draw(sv.Camera.look_at((2, 2, 2), (0, 0, 0), up=(0, 0, 1), width=48, height=32)))
        > SAME
    )


def test_a_training_folders_bad_cameras_do_not_stop_the_picture(command, draw, splats, training_run):
    entries = [entry | {"position": [0, 500, 0]} for entry in json.loads(training_run.read_text())]
    for text, cause in ("[{", "not valid JSON"), (json.dumps(entries), "almost none"):
        training_run.write_text(text)
        assert cause in command(f"render run -o out.png {SMALL}").err
        assert psnr("out.png", draw(sv.Camera.framing(splats, width=48, height=32))) > SAME


@needs_shared
@pytest.mark.parametrize(
    ("kind", "name"),
    [
        ("inria", "koala"),
        ("camera_path", "train-sh3"),
        ("transforms", "plant-off-centre"),
        ("colmap_text", "plant-off-centre"),
        ("colmap_binary", "skull-sh3-rolled"),
    ],
)
def test_a_reference_view_in_each_format_gives_its_image(command, folder, kind, name):
    view = reference_views()[name]
    path = WRITERS[kind](folder, [replace(camera_of(view), name="view.png")])
    command("render -o out.png --cameras", path, SHARED / "scenes" / view["scene"])
    assert psnr("out.png", SHARED / f"reference/{name}.png") >= 48


@needs_shared
def test_scenes_whose_ups_differ_stand_the_same_way_up(command):
    left, right = SHARED / "faults/cone-left.ply", SHARED / "faults/cone-right.glb"
    command("render -o out.png --size 96x64 --ids", left, right)
    with Image.open("out.png") as image:
        red, green, _ = np.moveaxis(np.asarray(image, int), 2, 0)
    for instance in 0, 1:
        cone = np.load("out.instance.npy") == instance
        tip = cone & (red > 2 * green + 30)
        assert np.nonzero(tip)[0].mean() < np.nonzero(cone)[0].mean()


def test_near_and_far_replace_the_planes_of_any_camera(command, draw, folder):
    camera = replace(ring(1)[0], near=2.9, far=3.3)
    WRITERS["inria"](folder, ring(1))
    eye = ",".join(map(str, camera.position))
    command("render scene.ply -o file.png --cameras cameras.json --near 2.9 --far 3.3")
    assert psnr("file.png", draw(camera)) > SAME > psnr("file.png", draw(ring(1)[0]))
    command(f"render scene.ply -o eye.png --eye {eye} --target 0,0,0 {SMALL} --near 2.9 --far 3.3")
    aimed = sv.Camera.look_at(camera.position, (0, 0, 0), width=48, height=32, near=2.9, far=3.3)
    assert psnr("eye.png", draw(aimed)) > SAME
    assert "less than far" in command("render scene.ply -o a.png --near 2 --far 1", status=2).err


@pytest.mark.parametrize(("flag", "distortion"), [("", (0.4, 0, 0, 0)), ("--no-distortion", ())])
def test_a_camera_files_lens_is_used_unless_it_is_turned_off(command, draw, flag, distortion):
    sv.save_cameras([replace(ring(1)[0], distortion=(0.4, 0, 0, 0))], "transforms.json")
    command(f"render scene.ply -o out.png --cameras transforms.json {flag}")
    assert psnr("out.png", draw(replace(ring(1)[0], distortion=distortion))) > SAME
