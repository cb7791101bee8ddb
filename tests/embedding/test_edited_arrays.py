"""Arrays that are edited in place are not checked again, so each way to pack them must take any value."""

import numpy as np
import pytest

import splatview as sv
from splatview.render.storage import gpu_packing
from splatview.testing import psnr

from support.embedding.hosting import CAMERA, cloud

EDITED = slice(None, None, 10)


@pytest.fixture(params=["NumPy", "the shader", "the CPU method"])
def packing_renderer(request, monkeypatch):
    if request.param == "the shader":
        monkeypatch.setattr(gpu_packing, "is_cpu", lambda _: False)
        monkeypatch.setattr(gpu_packing, "MIN_SPLATS", 1)
    with sv.Renderer(method="cpu" if request.param == "the CPU method" else "tiles") as renderer:
        yield renderer


def picture_after(renderer, name, edit):
    splats = cloud()
    instance = renderer.add(splats)
    array = getattr(splats, name)
    array[EDITED] = edit(array[EDITED])
    instance.update(splats)
    frame = renderer.capture(CAMERA, depth=True)
    renderer.remove(instance)
    return frame


def assert_alike(frame, wanted, unedited):
    assert psnr(frame, wanted) > 55 > psnr(unedited, wanted) + 10
    assert np.isfinite(frame.depth).all()


@pytest.mark.parametrize(("value", "nearest"), [(1.01, 1), (7, 1), (np.inf, 1), (-0.01, 0), (np.nan, 0)])
def test_an_opacity_is_clipped(packing_renderer, value, nearest):
    edits = lambda _: value, lambda _: nearest, lambda old: old
    assert_alike(*(picture_after(packing_renderer, "opacities", edit) for edit in edits))


def test_the_sign_of_a_scale_does_not_matter(packing_renderer):
    edits = lambda old: old * (-3, 1, -1), lambda old: old * (3, 1, 1), lambda old: old
    assert_alike(*(picture_after(packing_renderer, "scales", edit) for edit in edits))


@pytest.mark.parametrize("name", ["means", "quats", "scales"])
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_a_splat_whose_shape_is_not_finite_is_left_out(packing_renderer, name, value):
    def spoil_one_column(rows):
        rows[:, 1] = value
        return rows

    assert_alike(
        picture_after(packing_renderer, name, spoil_one_column),
        picture_after(packing_renderer, "opacities", lambda _: 0),
        picture_after(packing_renderer, "opacities", lambda old: old),
    )


def test_a_splat_whose_quaternion_is_zero_is_left_out(packing_renderer):
    assert_alike(
        picture_after(packing_renderer, "quats", lambda _: 0),
        picture_after(packing_renderer, "opacities", lambda _: 0),
        picture_after(packing_renderer, "opacities", lambda old: old),
    )
