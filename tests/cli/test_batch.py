"""File names for cameras, and frames written in bounded memory."""

import threading
import unicodedata
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import splatview as sv
from splatview.batch import MAX_WRITERS, file_stems, is_written, write_frames

from support.camera_files import ring

CAMERA = ring(1)[0]


def stems_of(names):
    return file_stems([replace(CAMERA, name=name) for name in names])


@pytest.mark.parametrize(
    ("names", "stems"),
    [
        (["./train/r_0", "images\\b.JPEG", "shot.0001", " café 1.png "], ["r_0", "b", "shot.0001", "café 1"]),
        (["images/left/1.png", "images/right/1.png", "images/left/2.png"], ["left_1", "right_1", "2"]),
        (["a.png", "A.jpg", "a_2.png", "a.png"], ["a", "A_3", "a_2", "a_4"]),
        (["", "..", "/", ".hidden.png"], ["00000", "00001", "00002", "hidden"]),
        (["C:evil", "nul.png", "a\0b\n"], ["C_evil", "_nul", "a_b"]),
    ],
)
def test_a_file_is_named_for_its_cameras_image(names, stems):
    assert stems_of(names) == stems


def test_any_names_give_distinct_files_inside_the_folder(folder):
    random = np.random.default_rng(2)
    pieces = ["a", "A", "_2", "/", "\\", "..", ".", ".png", " ", "é", "e\u0301", "\ud800", ":", "写" * 90]
    names = [
        "".join(pieces[i] for i in random.integers(len(pieces), size=random.integers(6))) for _ in range(600)
    ]
    stems = stems_of(names)
    assert len({unicodedata.normalize("NFC", stem).lower() for stem in stems}) == len(names)
    for stem in stems:
        (folder / f"{stem}.png").touch(exist_ok=False)
    assert len(list(folder.glob("[!.]*.png"))) == len(names)


class HeldFrame:
    """A frame whose saving ends only once the frame after it has been drawn."""

    arrays = dict

    def __init__(self, saved):
        self.saved, self.next_is_drawn = saved, threading.Event()

    def to_numpy(self):
        return self

    def save(self, path, camera):
        assert self.next_is_drawn.wait(60), "drawing waited for saving"
        self.saved.append(path)


def test_saving_overlaps_drawing_and_holds_few_frames():
    saved, backlog = [], []

    def frames():
        for index in range(100):
            backlog.append(index - len(saved))
            frame = HeldFrame(saved)
            yield frame
            frame.next_is_drawn.set()

    paths = [Path(f"{index}.png") for index in range(100)]
    write_frames(frames(), paths)
    assert sorted(saved) == sorted(paths)
    assert max(backlog) <= MAX_WRITERS


def test_paths_may_be_strings(tmp_path):
    size, path = (CAMERA.height, CAMERA.width), str(tmp_path / "a.png")
    write_frames([sv.Frame(np.zeros((*size, 4), np.uint8), np.ones(size, np.float32))], [path])
    assert is_written(CAMERA, path, depth=True)


def test_median_depth_is_filed_under_its_own_name(tmp_path):
    size = CAMERA.height, CAMERA.width
    frame = sv.Frame(np.zeros((*size, 4), np.uint8), np.ones(size, np.float32), depth_kind="median")
    write_frames([frame], [tmp_path / "a.png"])
    assert [file.name for file in tmp_path.glob("a*.npy")] == ["a.median.npy"]


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.npy"])
@pytest.mark.parametrize("kept", [0, 30, -20])
def test_a_view_with_a_cut_off_file_is_not_written(name, kept):
    pixels = np.random.default_rng(0).integers(0, 256, (CAMERA.height, CAMERA.width, 4), np.uint8)
    image = name.replace("npy", "png")
    write_frames([sv.Frame(pixels, np.float32(pixels[..., 0]))], [image])
    Path(name).write_bytes(Path(name).read_bytes()[:kept])
    assert not is_written(CAMERA, image, depth=True)
