"""Splats from arrays, from colours and from a trainer's parameters."""

import pickle
from dataclasses import FrozenInstanceError, replace

import numpy as np
import pytest

import splatview as sv

from support.scene_checks import assert_same, random_scene, strict
from support.scene_writers import C0, params

pytestmark = strict

SCENE = replace(random_scene(6, 1), antialiased=True, blur=0.1, up=(0, 0, 1))
PARAMS = params(SCENE)


def test_lists_become_float32_arrays_and_settings_have_defaults():
    splats = sv.Splats([[0, 0, 0]], [[2, 0, 0, 0]], [[1, 1, 0]], [1], [[[0, 0, 0]]])
    assert {array.dtype.name for array in (splats.means, splats.opacities, splats.sh)} == {"float32"}
    assert (len(splats), splats.sh_degree) == (1, 0)
    assert (splats.antialiased, splats.blur, splats.up) == (False, 0.3, (0, -1, 0))


def test_splats_are_frozen_compared_by_identity_and_picklable():
    with pytest.raises(FrozenInstanceError):
        SCENE.blur = 1
    copy = pickle.loads(pickle.dumps(SCENE))
    assert len({SCENE, copy}) == 2
    assert_same(copy, SCENE, 0)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("means", np.zeros((6, 2)), r"means must have shape \(N, 3\)"),
        ("means", np.full((6, 3), np.nan), "means holds NaN"),
        ("means", np.full((6, 3), 1e300), "means holds NaN or infinite"),
        ("means", "scene.ply", "means must be an array of numbers"),
        ("quats", np.ones((5, 4)), r"quats must have shape \(6, 4\)"),
        ("quats", np.eye(6, 4), "zero quaternion"),
        ("scales", PARAMS["scales"], "must be linear.*from_params"),
        ("opacities", np.full(6, 2), r"0\.\.1.*from_params"),
        ("sh", np.zeros((6, 3)), "from_colors"),
        ("sh", np.zeros((6, 5, 3)), "K in"),
        ("blur", -1, "blur must be"),
        ("up", (0, 0, 0), "up must be"),
    ],
)
def test_a_wrong_value_is_named(name, value, message):
    with pytest.raises(ValueError, match=message):
        replace(SCENE, **{name: value})


@pytest.mark.parametrize(
    ("selection", "rows"),
    [(np.arange(6) > 3, [4, 5]), ([5, 0], [5, 0]), (slice(None, None, 3), [0, 3]), (-1, [5]), ([], [])],
)
def test_a_selection_keeps_the_settings(selection, rows):
    chosen = SCENE[selection]
    np.testing.assert_array_equal(chosen.sh, SCENE.sh[rows])
    assert (chosen.antialiased, chosen.blur, chosen.up) == (True, 0.1, (0, 0, 1))


def test_from_colors():
    geometry, colors = (SCENE.means, SCENE.quats, SCENE.scales, SCENE.opacities), np.eye(6, 3)
    np.testing.assert_allclose(
        0.5 + C0 * sv.Splats.from_colors(*geometry, colors).sh[:, 0], colors, atol=1e-6
    )
    with pytest.raises(ValueError, match="divide 8-bit colours by 255"):
        sv.Splats.from_colors(*geometry, colors * 255)
    with pytest.raises(ValueError, match="one row for each mean"):
        sv.Splats.from_colors(*geometry, colors[:5])


def test_from_params_activates_and_copies():
    splats = sv.Splats.from_params(PARAMS)
    assert_same(splats, SCENE)
    assert not np.shares_memory(splats.means, PARAMS["means"])


def test_from_params_takes_flat_colours_column_opacities_and_infinite_logits():
    logits = np.c_[[np.inf, -np.inf] * 3]
    splats = sv.Splats.from_params(
        PARAMS | {"sh0": SCENE.sh[:, 0], "shN": SCENE.sh[:, :0], "opacities": logits}
    )
    assert_same(splats, replace(SCENE, opacities=[1, 0] * 3, sh=SCENE.sh[:, :1]))


def test_a_trainers_tensors_are_detached():
    class Tensor:
        """Like torch's, it gives its values only once detached and on the CPU."""

        def __init__(self, values, steps=()):
            self.values, self.steps = values, steps

        def __getattr__(self, step):
            if step not in ("detach", "cpu", "float"):
                raise AttributeError(step)
            return lambda: Tensor(self.values, (*self.steps, step))

        def __array__(self, dtype=None, copy=None):
            assert {"detach", "cpu"} <= set(self.steps)
            return self.values

    assert_same(sv.Splats.from_params({name: Tensor(values) for name, values in PARAMS.items()}), SCENE)
    geometry = [Tensor(getattr(SCENE, name)) for name in ("means", "quats", "scales", "opacities")]
    assert_same(sv.Splats(*geometry, Tensor(SCENE.sh)), SCENE)
    coloured = sv.Splats.from_colors(*geometry, Tensor(0.5 + C0 * SCENE.sh[:, 0]))
    assert_same(coloured, replace(SCENE, sh=SCENE.sh[:, :1]))


def test_from_params_takes_splatfactos_names():
    geometry = {name: values for name, values in PARAMS.items() if not name.startswith("sh")}
    colours = {"features_dc": SCENE.sh[:, 0], "features_rest": SCENE.sh[:, 1:]}
    assert_same(sv.Splats.from_params(geometry | colours), SCENE)


def test_from_params_says_what_is_wrong():
    with pytest.raises(ValueError, match=r"no 'sh0'; it has \['splats', 'step'\]"):
        sv.Splats.from_params({"step": 1, "splats": PARAMS})
    with pytest.raises(ValueError, match="shN must have shape"):
        sv.Splats.from_params(PARAMS | {"shN": np.zeros((6, 9))})


def test_finite_values_whose_squares_overflow_are_accepted():
    splats = sv.Splats([[3e38, 0, 0]], [[3e38, 0, 0, 0]], [[1, 1, 1]], [1], np.full((1, 1, 3), -3e38))
    assert splats.means[0, 0] == np.float32(3e38)
