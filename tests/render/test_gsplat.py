"""Generated scenes look as gsplat drew them. These need no shared folder."""

import pytest

import splatview as sv
from splatview.testing import psnr

from support.render.checks import ALL_METHODS, assert_close, least_psnr
from support.render.generated_references import FOLDER, SCENES


def check(name):
    splats, camera = SCENES[name]()
    renderer = sv.Renderer(splats)
    for method in ALL_METHODS:
        renderer.method = method
        least = least_psnr(renderer.method, "auto")
        assert_close(f"{name}, {renderer.method}", renderer.capture(camera), FOLDER / f"{name}.png", least)


def test_the_demo_matches_gsplat():
    check("demo")


def test_antialiasing_matches_gsplat():
    check("antialiased")


def test_view_dependent_colour_matches_gsplat():
    check("degree-3")


def test_an_orthographic_view_matches_gsplat():
    check("orthographic")


@pytest.mark.parametrize("name", ["discs", "rays"])
def test_another_kernel_matches_gsplat(name):
    check(name)


def test_a_street_on_which_16_bits_fail_matches_gsplat():
    check("street")
    splats, camera = SCENES["street"]()
    coarse = sv.Renderer(splats, method="tiles", depth_bits=16).capture(camera)
    assert psnr(coarse, FOLDER / "street.png") < 48
