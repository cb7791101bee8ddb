"""Real scenes look as gsplat draws them."""

import pytest

from support.render.checks import all_methods, check_views, tiles_are_long
from support.shared import needs_shared, reference_views

pytestmark = needs_shared


@tiles_are_long
@pytest.mark.parametrize("name", reference_views())
def test_a_reference_view_matches_gsplat(name, method):
    check_views([name], [(method, "auto")])


@all_methods
@pytest.mark.parametrize("depth_bits", [16, 32])
@pytest.mark.long
def test_reference_views_match_gsplat_with_16_and_32_bit_sort_keys(method, depth_bits):
    check_views(["playbot-inside", "koala", "train-sh3"], [(method, depth_bits)])
