"""Real scenes look as gsplat draws them."""

import pytest
from render.checks import both_methods, check_views
from support import needs_shared, reference_views

pytestmark = needs_shared


@pytest.mark.parametrize("depth_bits", ["auto", 16])
@both_methods
@pytest.mark.parametrize("name", reference_views())
def test_a_reference_view_meets_the_psnr_table(name, method, depth_bits):
    check_views([name], [(method, depth_bits)])
