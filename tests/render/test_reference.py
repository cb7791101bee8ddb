"""Real scenes look as gsplat draws them."""

import pytest
from devices import call_on
from render.checks import both_methods, check_views
from support import needs_shared, reference_views

pytestmark = needs_shared


@pytest.mark.parametrize("depth_bits", [16, 32])
@both_methods
@pytest.mark.parametrize("name", reference_views())
def test_a_reference_view_meets_the_psnr_table(name, method, depth_bits):
    check_views([name], [(method, depth_bits)])


@pytest.mark.mesa
def test_reference_views_meet_it_on_gl_with_no_vulkan_driver():
    call_on("gl", check_views, ["playbot-far", "train-sh3"], [("quads", 32), ("tiles", 32)])
