"""The embedding examples run, and their pictures are right."""

import runpy
import sys

import numpy as np
import oracle
import pytest
from devices import run_python
from embedding.hosting import assert_close, cloud
from support import ROOT

import splatview as sv


@pytest.fixture
def scene(tmp_path):
    cloud(120, seed=3).save(path := tmp_path / "scene.ply")
    return str(path)


@pytest.mark.parametrize("name", ["wgpu_loop", "pygfx_scene", "numpy_animation"])
def test_an_example_with_a_window(name, scene):
    code = f"from embedding import example_runs; example_runs.{name}({scene!r}); print('checked')"
    assert "checked" in run_python(code, RENDERCANVAS_FORCE_OFFSCREEN="1")


def test_the_robots_frames_match_its_poses(scene, tmp_path, monkeypatch):
    folder, splats = tmp_path / "out", sv.load(scene)
    monkeypatch.setattr(
        sys, "argv", ["robot", str(folder), "--scene", scene, "--steps", "3", "--width", "64"]
    )
    example = runpy.run_path(str(ROOT / "examples/robot_rgbd.py"), run_name="__main__")
    matrix = example["scene_to_world"](splats)
    assert np.linalg.det(matrix) > 0
    assert matrix[2, :3] @ splats.up == pytest.approx(np.linalg.norm(matrix[2, :3]))
    assert len(list(folder.iterdir())) == 6
    for step in range(3):
        saved = np.load(folder / f"{step:04}.npz")
        camera = sv.Camera(np.linalg.inv(saved["camera_to_world"]), saved["K"], 64, 48, near=0.1)
        assert np.angle(complex(*camera.position[:2]) / np.exp(2j * np.pi * step / 3)) == pytest.approx(0)
        colour, alpha, depth, *_ = oracle.render([(splats, matrix)], camera)
        assert_close(folder / f"{step:04}.png", colour)
        assert (alpha > 0.51).sum() > 200
        np.testing.assert_allclose(saved["depth"][alpha > 0.51], depth[alpha > 0.51], rtol=0.01)
        assert not saved["depth"][alpha < 0.49].any()
