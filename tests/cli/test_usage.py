"""Exit statuses, one-line errors, and values as people type them."""

import os
from argparse import ArgumentTypeError

import numpy as np
import pytest

from splatview.cli import values

from support.camera_files import WRITERS, ring


@pytest.mark.parametrize("name", ["", "render", "eval", "info", "convert"])
def test_every_command_has_help(command, name):
    assert f"usage: splatview {name}" in command(f"{name} --help").out


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("render scene.ply", "-o/--output"),
        ("render scene.ply -o a.png --size 0x5", "WIDTHxHEIGHT"),
        ("render scene.ply -o a.png --eye 1,2", "X,Y,Z"),
        ("render scene.ply -o a.png --eye 1,2,3 --target 1,2,3", "same point"),
        ("render scene.ply -o a.png --fov 180", "under 180 degrees"),
        ("render scene.ply -o a.png --background 255,0,0", "rgb(255, 0, 0)"),
        ("render scene.ply -o a.png --orbit 3", "3 views do not fit in one image"),
        ("render scene.ply -o a.png --cameras cameras.json", "3 views do not fit in one image"),
        ("render scene.ply -o a.png --fps 24", "--fps needs a video"),
        ("render scene.ply -o a.png --camera-transform m.json", "needs --cameras"),
        ("render scene.ply -o a.jpg --background transparent", "no transparency"),
        ("render scene.ply -o a.gif --orbit 3", "-o takes an image"),
        ("render scene.ply -o scene.ply", "-o takes an image"),
        ("render scene.ply -o a.mp4", "needs --orbit"),
        ("render scene.ply -o a.mp4 --orbit 3 --depth", "--depth needs images"),
        ("render scene.ply -o a.mp4 --orbit 3 --background transparent", "needs images"),
        ("render scene.ply -o a/ --orbit -3", "at least 1"),
        ("render scene.ply -o a/ --orbit 3 --interpolate 3", "not allowed with"),
        ("render scene.ply -o a/ --every 2", "--every needs --cameras"),
        ("render scene.ply -o a/ --cameras cameras.json --every 5 --interpolate 9", "at least two cameras"),
        ("render scene.ply -o a/ --cameras cameras.json --eye 1,2,3", "do not go with"),
        ("render scene.ply -o a/ --orbit 1000000000", "limit is 1,000,000"),
        ("render scene.ply -o a/ --cameras cameras.json --interpolate 1000001", "limit is 1,000,000"),
        ("render missing.ply -o a.png --orbit 1000000", "do not fit in one image"),
        ("render scene.ply -o a.png --fov 1e-300", "at least 1e-06"),
        ("render scene.ply -o a.png --target 1e300,0,0", "at most 1e+15"),
        ("render scene.ply -o a.png --blur 1e300", "from 0 to 1e+15"),
        ("render scene.ply -o a.mp4 --orbit 2 --fps 1e999999999", "0.01 to 1000"),
        ("render scene.ply -o a/ --camera-transform 1,0,0,1e300,0,1,0,0,0,0,1,0", "more than 1e15"),
        ("render scene.ply -o ~nosuchuser/a.png", "~nosuchuser is no user's home"),
        ("render scene.ply -o a/ --cameras ~nosuchuser/c.json", "~nosuchuser is no user's home"),
        ("render scene.ply -o a/ --camera-transform ~nosuchuser/m.npy", "~nosuchuser is no user's home"),
        ("convert scene.ply a.obj", ".ply"),
        ("info scene.ply --check", "takes no file"),
    ],
)
def test_bad_usage_exits_with_2_and_writes_nothing(command, folder, line, cause):
    WRITERS["inria"](folder, ring())
    assert cause in command(line, status=2).err.splitlines()[-1]
    assert sorted(os.listdir()) == ["cameras.json", "scene.ply"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("render missing.ply -o a.png", "missing.ply: No such file"),
        ("render empty.ply -o a.png", "empty.ply: the file is empty"),
        ("render scene.ply -o a/ --cameras missing.json", "missing.json: No such file"),
        ("render scene.ply -o a/ --cameras scene.ply", "scene.ply: is not valid JSON"),
        ("render scene.ply -o a.png --adapter no-such-gpu", "no-such-gpu"),
        ("render scene.ply -o a.png --size 100000x100000", "100000"),
        ("render scene.ply -o a.png --max-splats 10", "60"),
        ("render scene.ply -o empty.ply/ --orbit 2", "cannot write to the folder empty.ply: it is a file"),
        ("render ~nosuchuser/a.ply -o a.png", "~nosuchuser/a.ply: No such file"),
        ("info empty.ply", "empty.ply: the file is empty"),
        ("convert empty.ply a.ply", "empty.ply: the file is empty"),
        ("convert scene.ply missing/a.ply", "missing/a.ply: No such file"),
    ],
)
def test_a_bad_file_or_device_exits_with_1_and_one_line(command, folder, line, cause):
    (folder / "empty.ply").touch()
    (message,) = command(line, status=1).err.splitlines()
    assert message.startswith("splatview: error: ")
    assert cause in message
    assert sorted(os.listdir()) == ["empty.ply", "scene.ply"]


@pytest.mark.parametrize(
    ("parse", "texts", "value"),
    [
        (
            values.point,
            ["-1,.5,3", "(-1, 0.5, 3)", "[-1.  0.5  3. ]", "\N{MINUS SIGN}1 5e-1 +3"],
            (-1, 0.5, 3),
        ),
        (values.direction, ["-y", "-Y", "0,-1,0", "0,-1e300,0", "0,-1e-300,0"], (0, -1, 0)),
        (values.direction, ["z", "+Z"], (0, 0, 1)),
        (
            values.size,
            ["640x360", "640X360", "640 x 360", "640,360", "640\N{MULTIPLICATION SIGN}360"],
            (640, 360),
        ),
        (
            values.background,
            ["red", "Red", "#f00", "FF0000", "1,0,0", "rgb(255, 0, 0)", "hsl(0, 900%, 50%)"],
            (1, 0, 0),
        ),
        (values.background, ["transparent", "None"], None),
        (values.frame_rate, ["12.5", "25/2"], 12.5),
    ],
)
def test_each_spelling_gives_the_same_value(parse, texts, value):
    assert [parse(text) for text in texts] == [value] * len(texts)


@pytest.mark.parametrize(
    ("parse", "text"),
    [
        (values.point, "1,2,nan"),
        (values.point, "1,5 2,5 3,5"),
        (values.direction, "0,0,0"),
        (values.size, "1080p"),
        (values.background, "#ff000080"),
        (values.frame_rate, "1/0"),
        (values.transform, "1,0,0,1"),
        (values.transform, ",".join("0" * 12)),
    ],
)
def test_a_doubtful_value_is_refused(parse, text):
    with pytest.raises(ArgumentTypeError):
        parse(text)


def test_a_matrix_may_be_typed_as_numpy_prints_it():
    matrix = np.array([[0, -2, 0, 1], [2, 0, 0, -0.5], [0, 0, 2, 3], [0, 0, 0, 1]])
    for text in str(matrix), str(matrix.tolist()), str(matrix[:3]):
        np.testing.assert_array_equal(values.transform(text), matrix)
