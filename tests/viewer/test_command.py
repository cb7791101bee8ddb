"""`splatview FILE` where no window opens."""

import re
import socket
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from rendercanvas.offscreen import OffscreenRenderCanvas

import splatview as sv
from splatview.cli import main, view

from support.shared import SHARED, needs_shared
from support.viewer.driving import alike, blobs


def test_with_no_display_the_first_view_goes_to_a_new_file(no_display, monkeypatch, capsys, first_picture):
    monkeypatch.setenv("SSH_TTY", "/dev/pts/0")
    blobs().save("scene.ply")
    Path("splatview-001.png").write_text("precious")
    assert main(["scene.ply", "--size", "160x120"]) == 0
    assert re.search("splatview-002.png.*--serve", capsys.readouterr().err)
    assert Path("splatview-001.png").read_text() == "precious"
    assert alike(np.asarray(Image.open("splatview-002.png")), first_picture(blobs(), 160, 120))


def test_with_no_file_it_is_the_demo_scene(no_display, monkeypatch):
    monkeypatch.setenv("DISPLAY", ":unreachable")
    assert main(["--size", "96x64"]) == 0
    assert np.asarray(Image.open("splatview-001.png")).std() > 20


@pytest.fixture
def viewer_of(tmp_path, monkeypatch):
    """Runs the command offscreen, and calls a check where the viewer would run."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(view, "new_canvas", lambda _: OffscreenRenderCanvas(size=(64, 48)))

    def start(words, check):
        monkeypatch.setattr(sv.Viewer, "run", check)
        assert main(words) == 0

    return start


def test_numbered_files_are_a_sequence_on_request(viewer_of):
    names, seen = ["10.ply", "9.ply"], []
    for name in names:
        blobs(int(name[:-4])).save(name)
    for flags in [], ["--sequence", "--fps", "12"]:
        viewer_of(
            names + flags,
            lambda v: seen.append(
                ([len(i.splats) for i in v.renderer.instances], v.files.player.count, v.files.player.fps)
            ),
        )
    assert seen == [([10, 9], 0, 30), ([9], 2, 12)]


@needs_shared
def test_a_run_brings_its_background_unless_the_flag_gives_one(viewer_of):
    def open_in_turn(viewer):
        seen.append(tuple(viewer.background))
        for path in "scene.ply", run:
            viewer.files.open(path)
            seen.append(tuple(viewer.background))

    run, seen = str(SHARED / "faults/white-run"), []
    blobs().save("scene.ply")
    viewer_of([run], open_in_turn)
    viewer_of([run, "--background", "black"], open_in_turn)
    assert [colour[0] for colour in seen] == [1, 0, 1, 0, 0, 0]


@pytest.mark.parametrize(
    ("words", "status", "text"),
    [
        ("scene.ply bad.ply", 1, "bad.ply"),
        ("typo.ply --watch", 1, "typo.ply"),
        ("--serve bad.ply", 1, "bad.ply"),
        ("scene.ply --size 99999x10", 1, "--size exceeds"),
        ("scene.ply --sequence", 1, "two or more numbered"),
        ("scene.ply typo.ply --sequence", 1, "typo.ply"),
        ("--sequence", 2, "--sequence needs"),
        ("--watch", 2, "--watch needs"),
        ("scene.ply --serve 65536", 2, "port from 0 to 65535"),
    ],
)
def test_a_bad_start_is_refused_before_any_window_opens(tmp_path, monkeypatch, capsys, words, status, text):
    monkeypatch.chdir(tmp_path)
    blobs().save("scene.ply")
    (tmp_path / "bad.ply").write_text("not a scene")
    assert main(words.split()) == status
    assert text in capsys.readouterr().err.splitlines()[-1]


def test_a_port_that_is_taken_is_named(capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert main(["--serve", str(port)]) == 1
    assert f"port {port}: Address already in use" in capsys.readouterr().err
