"""`splatview FILE` where no window opens."""

import socket

import numpy as np
import pytest
from PIL import Image
from viewer.driving import alike, blobs, command

from splatview.cli import main


def test_with_no_display_the_first_view_goes_to_a_new_file(tmp_path, first_picture):
    blobs().save(tmp_path / "scene.ply")
    (tmp_path / "splatview-001.png").write_text("precious")
    with command(tmp_path, "scene.ply", "--size", "160x120", SSH_TTY="/dev/pts/0") as run:
        run.ends_cleanly()
        assert "splatview-002.png" in run.stderr and "--serve" in run.stderr
    assert (tmp_path / "splatview-001.png").read_text() == "precious"
    assert alike(np.asarray(Image.open(tmp_path / "splatview-002.png")), first_picture(blobs(), 160, 120))


def test_with_no_file_it_is_the_demo_scene(tmp_path):
    with command(tmp_path, "--size", "96x64", display=":unreachable") as run:
        run.ends_cleanly()
    assert np.asarray(Image.open(tmp_path / "splatview-001.png")).std() > 20


@pytest.mark.parametrize(
    ("words", "status", "text"),
    [
        ("scene.ply bad.ply", 1, "bad.ply"),
        ("typo.ply --watch", 1, "typo.ply"),
        ("--serve bad.ply", 1, "bad.ply"),
        ("scene.ply --size 99999x10", 1, "--size exceeds"),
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
