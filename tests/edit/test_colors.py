"""edit.adjust_colors, judged by the pictures that it gives."""

from dataclasses import replace

import numpy as np
import pytest

import splatview as sv
from splatview.edit import adjust_colors
from splatview.edit.colors import LUMA

from support.scene_checks import random_scene

CAMERA = sv.Camera.look_at((2, -3, -6), (0, 0, 0), width=48, height=48)
SCENE = replace(random_scene(300, 2), attributes={"label": np.arange(300)}, comments=("mine",))
MILD = replace(SCENE, sh=SCENE.sh * 0.2)  # No colour of it is clamped, from any side.


def picture(splats, tint=(1, 1, 1, 1)):
    with sv.Renderer() as renderer:
        renderer.add(splats).tint = tint
        return renderer.capture(CAMERA, dtype=np.float32).rgb


@pytest.mark.parametrize("color_space", ["srgb", "linear"])
def test_a_baked_tint_gives_the_picture_of_the_tinted_instance(color_space):
    scene, tint = replace(SCENE, color_space=color_space), (0.9, 0.2, 1.3, 1.4)
    baked = adjust_colors(scene, tint=tint)
    np.testing.assert_allclose(picture(baked), picture(scene, tint), atol=0.01)
    assert baked.comments == ("mine",) and baked.attributes["label"][7] == 7


def test_brightness_and_saturation_change_the_picture_as_they_would_an_image():
    before = picture(MILD)
    grey = (before @ LUMA)[..., None]
    after = picture(adjust_colors(MILD, brightness=0.7, saturation=1.5))
    np.testing.assert_allclose(after, 0.7 * (grey + 1.5 * (before - grey)), atol=2e-3)
    assert np.ptp(picture(adjust_colors(MILD, saturation=0)), axis=2).max() < 2e-3 < before.max()


def test_a_higher_temperature_is_redder_and_keeps_the_brightness_of_grey():
    grey = replace(SCENE, sh=0 * SCENE.sh)
    red, green, blue = warm = adjust_colors(grey, temperature=1).colors[0]
    assert red > 1.1 * green > 1.21 * blue and warm @ LUMA == pytest.approx(0.5)


def test_a_tint_may_be_a_name_and_no_adjustment_changes_no_bit():
    np.testing.assert_allclose(adjust_colors(SCENE, tint="red").colors, SCENE.colors * [1, 0, 0], atol=1e-6)
    assert adjust_colors(SCENE).sh is SCENE.sh


BAD = [
    ("tint", (1, 1)),
    ("tint", (1, 1, 1, -1)),
    ("brightness", -1),
    ("saturation", np.inf),
    ("temperature", 6500),
]


@pytest.mark.parametrize(("name", "value"), BAD)
def test_adjust_colors_names_a_bad_argument(name, value):
    with pytest.raises(ValueError, match=name):
        adjust_colors(SCENE, **{name: value})
