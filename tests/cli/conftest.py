"""A folder with a small scene, and the command run inside this process."""

from typing import NamedTuple

import numpy as np
import pytest

import splatview as sv
from splatview.cli import main


class Result(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture(scope="session")
def splats():
    random = np.random.default_rng(5)
    return sv.Splats.from_colors(
        random.uniform(-0.8, 0.8, (60, 3)),
        random.normal(size=(60, 4)),
        random.uniform(0.02, 0.2, (60, 3)),
        random.uniform(0.3, 0.9, 60),
        random.random((60, 3)),
    )


@pytest.fixture(scope="session")
def draw(splats):
    """What the library itself makes of scene.ply."""
    with sv.Renderer(splats, adapter="cpu", depth_bits=32) as renderer:
        yield renderer.capture


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, splats):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SPLATVIEW_ADAPTER", "cpu")
    splats.save("scene.ply")
    return tmp_path


@pytest.fixture
def command(capsys):
    """Runs a line of words, then any further arguments as they are, and checks the exit status."""

    def run(line, *arguments, status=0):
        result = Result(main([*line.split(), *map(str, arguments)]), *capsys.readouterr())
        assert result.status == status, result.err
        return result

    return run
