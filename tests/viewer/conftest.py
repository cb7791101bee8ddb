"""Renderers, users, desktops and servers for the tests of the viewer."""

import signal

import pytest

import splatview as sv

from support.viewer.browsing import trainer
from support.viewer.desktop import virtual_desktop
from support.viewer.driving import DISPLAY_SETTINGS, User, blobs


@pytest.fixture(scope="session")
def kept_renderer():
    with sv.Renderer() as renderer:
        yield renderer


@pytest.fixture
def renderer(kept_renderer):
    """An empty renderer whose shaders are already compiled."""
    settings = {"method": "auto", "depth_bits": "auto", "max_sh_degree": 4, "budget": None}
    yield kept_renderer
    for instance in list(kept_renderer.instances):
        kept_renderer.remove(instance)
    for name, value in settings.items():
        setattr(kept_renderer, name, value)


@pytest.fixture
def new_user(renderer, tmp_path, monkeypatch, caplog):
    """Makes users of offscreen viewers, and fails on an error that a canvas only logged."""
    monkeypatch.chdir(tmp_path)
    users = []

    def make(**options):
        users.append(User(renderer, **options))
        return users[-1]

    yield make
    for user in users:
        user.viewer.close()
    assert not [record.message for record in caplog.get_records("call") if record.name == "rendercanvas"]


@pytest.fixture
def user(renderer, new_user):
    renderer.add(blobs())
    return new_user()


@pytest.fixture
def first_picture(renderer):
    """What a viewer of this size should show at first."""

    def picture(splats, width, height, camera=None):
        instance = renderer.add(splats)
        frame = renderer.capture(camera or sv.Camera.framing(splats, width=width, height=height))
        renderer.remove(instance)
        return frame.rgb

    return picture


@pytest.fixture
def no_display(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path))
    for name in DISPLAY_SETTINGS:
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def desktop():
    with virtual_desktop() as desktop:
        yield desktop


@pytest.fixture(scope="module")
def kept_server(tmp_path_factory):
    with trainer(tmp_path_factory.mktemp("served")) as program:
        yield program
        program.process.send_signal(signal.SIGINT)
        program.ends_cleanly()
        assert "has its Ctrl+C" in program.stdout


@pytest.fixture
def server(kept_server):
    """A served viewer, which is put back as it was after each test."""
    yield kept_server
    kept_server.ask("[viewer.edits.undo() for _ in range(len(viewer.edits))]")
    kept_server.ask("setattr(viewer.tools, 'name', None), viewer.files.show([])")
