"""The embedding examples run, and their pictures are right."""

import runpy

import numpy as np
import pytest
from PIL import Image

import splatview as sv

from support.devices import run_python
from support.embedding.hosting import cloud
from support.shared import ROOT


@pytest.fixture
def scene(tmp_path):
    cloud(120, seed=3).save(path := tmp_path / "scene.ply")
    return str(path)


@pytest.mark.parametrize("name", ["wgpu_loop", "pygfx_scene", "numpy_animation"])
@pytest.mark.long
def test_an_example_with_a_window_draws_the_oracle_s_picture(name, scene):
    code = f"from support.embedding import example_runs; example_runs.{name}({scene!r}); print('checked')"
    assert "checked" in run_python(code, RENDERCANVAS_FORCE_OFFSCREEN="1")


@pytest.mark.long
def test_the_mujoco_example_agrees_with_mujoco_s_own_depths_and_ids(scene, tmp_path):
    check = f"mujoco_run.check({scene!r}, {str(tmp_path)!r})"
    code = f"from support.embedding import mujoco_run; {check}; print('checked')"
    assert "checked" in run_python(code, MUJOCO_GL="egl")


@pytest.mark.long
def test_the_lifting_example_cuts_out_the_green_object_with_its_features(tmp_path):
    parts = [cloud(300, seed=seed) for seed in (0, 1)]
    places, colours = (
        np.repeat([[-1.6, 0, 0], [1.6, 0, 0]], 300, 0),
        np.repeat([[0.1, 0.8, 0.2], [0.8, 0.2, 0.2]], 300, 0),
    )
    both = sv.Splats.concatenate(parts)
    means = 0.5 * both.means + places
    labels = {"is_green": np.arange(600) < 300}
    sv.Splats.from_colors(
        means, both.quats, 0.4 * both.scales, both.opacities, colours, attributes=labels
    ).save(tmp_path / "two.ply")
    example = runpy.run_path(str(ROOT / "examples/lift_masks.py"))
    example["main"].__globals__["SIZE"] = 64
    example["main"](str(tmp_path / "two.ply"), tmp_path / "out")

    found = sv.load(tmp_path / "out/object.ply")
    assert found.attributes["is_green"].all() and len(found) > 0.95 * 300
    assert (found.attributes["feature"][:, :3].argmax(axis=1) == 1).all()
    assert np.asarray(Image.open(tmp_path / "out/features.png")).std() > 10


@pytest.mark.long
@pytest.mark.parametrize("torch_device", [None, "cpu"])
def test_the_gymnasium_example_can_be_solved_from_its_pictures(scene, torch_device):
    example = runpy.run_path(str(ROOT / "examples/gymnasium_env.py"))
    worlds = example["FaceTheScene"](sv.load(scene), 4, torch_device)
    observations, _ = worlds.reset(seed=0)
    assert np.asarray(observations) in worlds.observation_space
    observations, rewards, *_ = worlds.step(example["turn_to_the_light"](observations))
    np.testing.assert_allclose(rewards, example["TURN"])
    assert type(observations).__name__ == ("Tensor" if torch_device else "ndarray")
