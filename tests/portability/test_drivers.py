"""The sort and frames on lavapipe at each subgroup width, on other drivers, and with bounds checks."""

import pytest

from support.portability.drivers import MESA_26, call_on
from support.portability.jobs import assert_per_splat_results_match, save_per_splat_results, sort_everything
from support.render.checks import METHODS, both_methods, check_scenes, check_views
from support.shared import needs_shared, reference_views

pytestmark = pytest.mark.mesa
NEW_MESA = pytest.param("mesa 26", marks=pytest.mark.skipif(not MESA_26, reason="micromamba installs it"))


@pytest.mark.parametrize("driver", [4, 8, 16, NEW_MESA, "swiftshader", "gl"])
def test_the_sort_and_the_scan_are_right_on_each_driver(driver):
    call_on(driver, sort_everything)


@pytest.mark.parametrize("width", [4, 8, 16])
def test_tiles_are_right_at_each_subgroup_width(width):
    call_on(width, check_scenes, ["crowd", "needles", "floaters"], "tiles", "auto")


@needs_shared
@pytest.mark.parametrize("driver", [NEW_MESA, "swiftshader", "gl"])
def test_reference_views_meet_the_floors_on_each_driver(driver):
    call_on(driver, check_views, ["playbot-far", "train-sh3"], [(method, "auto") for method in METHODS])


@pytest.mark.parametrize("driver", ["bounds checks", 4, NEW_MESA, "gl"])
def test_features_and_contributions_are_the_same_on_each_driver(driver, tmp_path):
    call_on(driver, save_per_splat_results, str(tmp_path / "results.npz"))
    assert_per_splat_results_match(tmp_path / "results.npz")


@both_methods
def test_generated_scenes_are_right_with_bounds_checks(method):
    call_on("bounds checks", check_scenes, ["crowd", "needles", "floaters"], method, "auto")


@needs_shared
@both_methods
def test_every_reference_view_meets_the_floors_with_bounds_checks(method):
    call_on("bounds checks", check_views, list(reference_views()), [(method, "auto")])
