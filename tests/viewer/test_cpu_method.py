"""The viewer with the method "cpu": smaller pictures while the view moves, and no graphics driver at all."""

import numpy as np
import pytest
from PIL import Image

import splatview as sv
from splatview.render import engines
from splatview.viewer import controls
from splatview.viewer.painter import Look
from splatview.viewer.session import SHOWS
from splatview.viewer.wgpu_painter import WgpuPainter

from support.viewer.driving import alike, blobs


@pytest.fixture
def renderer():
    with sv.Renderer(blobs(), method="cpu") as renderer:
        yield renderer


@pytest.mark.parametrize(("full_frame_seconds", "moving_width"), [(0.04, 160), (0.16, 80), (9, 40)])
def test_slow_frames_shrink_while_the_view_moves_and_are_whole_at_rest(
    new_user, monkeypatch, full_frame_seconds, moving_width
):
    widths, draw = [], WgpuPainter._draw_scene

    def draw_at_a_set_pace(painter, camera, *arguments, **options):
        draw(painter, camera, *arguments, **options)
        widths.append(camera.width)
        return full_frame_seconds * (camera.width / 160) ** 2

    monkeypatch.setattr(WgpuPainter, "_draw_scene", draw_at_a_set_pace)
    monkeypatch.setattr(controls, "MAX_PAUSE_SECONDS", 3600)
    user = new_user()
    for _ in range(3):
        user.drag((80, 60), (90, 60))
    assert widths[-1] == moving_width and alike(user.picture(), user.expected(), min_psnr=25)
    monkeypatch.setattr(controls, "MAX_PAUSE_SECONDS", 0)
    user.viewer.poll()
    assert widths[-1] == 160 and alike(user.picture(), user.expected())


@pytest.fixture
def no_driver(monkeypatch):
    def refuse():
        raise sv.DeviceError("there is no adapter")

    monkeypatch.setattr(engines, "open_device", refuse)


def test_with_no_driver_the_viewer_draws_selects_and_saves_from_captures(no_driver, new_user, renderer):
    user = new_user()
    user.drag((80, 60), (110, 70))
    user.wait_for(lambda: user.viewer.painter.scale == 1 and not user.viewer._is_moving)
    assert np.array_equal(user.picture(), user.expected())
    user.press("6")
    user.drag((0, 0), (70, 120))
    user.press("6")
    user.wait_for(lambda: not user.viewer._is_moving)
    is_tinted = (user.picture() != user.expected()).any(axis=2)
    assert is_tinted[:, :70].any() and not is_tinted[:, 110:].any() and renderer.instances[0].hidden is None
    assert np.array_equal(Image.open(user.viewer.screenshot()), user.expected())
    user.press("m")
    assert "needs a graphics driver" in user.viewer.message


@pytest.mark.long
def test_with_no_driver_every_output_the_grid_and_the_marks_are_drawn(no_driver, new_user):
    user, pictures = new_user(), []
    viewer = user.viewer
    for show in SHOWS:
        viewer.show = show
        pictures.append(user.picture().tobytes())
    viewer.show = "colour"
    user.press("4")
    pictures.append(user.picture().tobytes())
    viewer.painter.paint_scene(
        viewer.camera, Look((0, 0, 0), "colour"), viewer.guides.grid(), instances_changed=False
    )
    pictures.append(viewer.painter._scene_pixels().tobytes())
    assert len(set(pictures)) == len(pictures)
