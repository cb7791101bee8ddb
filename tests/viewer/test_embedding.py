"""The viewer in someone else's program."""

import re
import runpy
import subprocess
import sys

import pytest
from IPython.core.formatters import DisplayFormatter
from rendercanvas.offscreen import OffscreenRenderCanvas

import splatview as sv
from splatview.viewer import session
from splatview.viewer.notebook import NotebookCanvas

from support.shared import ROOT
from support.viewer.driving import alike, blobs, running, until


def test_importing_splatview_loads_no_toolkit_and_no_extra():
    loaded = subprocess.check_output(
        [sys.executable, "-c", "import splatview, sys; print(*sys.modules)"], text=True
    )
    assert not {"glfw", "imgui_bundle", "uvicorn", "anywidget", "PySide6"} & set(loaded.split())


def test_poll_draws_once_for_any_number_of_requests_and_never_at_rest(user):
    viewer, frames = user.viewer, user.viewer.frames_drawn
    user.send("pointer_move", x=5, y=5, button=0, buttons=())
    user.press("j")
    assert viewer.poll() and viewer.frames_drawn == frames
    viewer.renderer.instances[0].update(blobs(1234, seed=1))
    viewer.request_draw()
    viewer.request_draw()
    assert viewer.poll() and viewer.poll() and viewer.frames_drawn == frames + 1
    assert re.match(r"1,234 splats \| \d+\.\d ms", viewer.title)
    viewer.close()
    assert not viewer.poll()


def test_poll_follows_a_resize(user):
    frames = user.viewer.frames_drawn
    user.canvas.set_logical_size(70, 90)
    user.viewer.poll()
    assert user.viewer.frames_drawn == frames + 1
    assert user.picture().shape == (90, 70, 3)
    assert alike(user.picture(), user.expected())


def test_a_frame_that_the_device_refuses_is_one_message_and_the_viewer_goes_on(user, monkeypatch, capsys):
    def refuse(*_, **__):
        raise sv.DeviceError("too large")

    with monkeypatch.context() as patch:
        patch.setattr(sv.Renderer, "encode", refuse)
        user.drag((10, 10), (50, 50))
    assert capsys.readouterr().err == "splatview: too large\n"
    user.viewer.say("")
    assert alike(user.picture(), user.expected())


def test_wrong_arguments_are_named(renderer):
    with pytest.raises(TypeError, match=r"use show\(\)"):
        sv.Viewer(blobs())
    with pytest.raises(TypeError, match="rendercanvas canvas"):
        sv.Viewer(renderer, "window")
    with pytest.raises(TypeError, match=r"load\(path\)"):
        sv.show("scene.ply")


def test_show_without_a_display_points_to_serving(no_display):
    with pytest.raises(sv.SplatviewError, match=r"no display.*--serve"):
        sv.show(blobs())


def test_an_unknown_attribute_is_refused(user):
    viewer = user.viewer
    slips = {"backgroud": viewer, "my_step": viewer, "wacth": viewer.files, "playng": viewer.files.player}
    for name, owner in (slips | {"second": viewer.camera_path, "selcted": viewer.edits}).items():
        with pytest.raises(AttributeError, match=name):
            setattr(owner, name, 1)
    with pytest.raises(ValueError, match="show must be one of"):
        viewer.show = "color"


def test_python_takes_the_names_that_the_command_takes(renderer):
    renderer.add(blobs())
    viewer = sv.Viewer(renderer, OffscreenRenderCanvas(size=(32, 24)), background="white")
    viewer.set_home(up="z")
    assert viewer.canvas.draw()[0, 0].tolist() == [255] * 4
    assert viewer.edited_scene().up == (0, 0, 1)
    with pytest.raises(ValueError, match="background"):
        viewer.background = "whiet"


def test_a_notebook_that_is_busy_with_a_cell_still_gets_every_polled_frame(renderer, monkeypatch):
    instance, pictures = renderer.add(blobs()), []
    monkeypatch.setattr(NotebookCanvas, "send", lambda canvas, message, buffers: pictures.extend(buffers))
    viewer = sv.Viewer(renderer, NotebookCanvas((48, 32)))
    for count in range(1, 6):  # The page confirms none of these.
        instance.update(blobs(10 * count))
        viewer.request_draw()
        until(lambda count=count: viewer.poll() and len(pictures) == count)
    viewer.close()
    assert not viewer.poll()


def test_a_frame_is_an_image_in_a_notebook(user):
    data, _ = DisplayFormatter().format(user.viewer.renderer.capture(user.viewer.camera))
    assert "image/png" in data


def test_the_training_example_draws_as_it_goes(monkeypatch, capsys):
    monkeypatch.setattr(session, "new_canvas", lambda: OffscreenRenderCanvas(size=(64, 48)))
    monkeypatch.setattr(sys, "argv", ["example", "--steps", "10"])
    runpy.run_path(ROOT / "examples/viewer_in_training_loop.py", run_name="__main__")
    frames = re.fullmatch(r"Trained for 10 steps, with (\d+) frames drawn\n", capsys.readouterr().out)[1]
    assert int(frames) >= 3


def test_the_qt_example_shows_the_scene_and_takes_input(tmp_path):
    blobs().save(tmp_path / "scene.ply")
    with running(
        tmp_path,
        ROOT / "tests/support/viewer/qt_user.py",
        ROOT / "examples/qt_widget.py",
        "scene.ply",
        QT_QPA_PLATFORM="offscreen",
    ) as app:
        app.ends_cleanly()
        assert app.stdout == "closed: True\n"
