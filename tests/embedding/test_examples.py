"""The embedding examples run, and their pictures are right."""

import pytest

from support.devices import run_python
from support.embedding.hosting import cloud


@pytest.fixture
def scene(tmp_path):
    cloud(120, seed=3).save(path := tmp_path / "scene.ply")
    return str(path)


@pytest.mark.parametrize("name", ["wgpu_loop", "pygfx_scene", "numpy_animation"])
def test_an_example_with_a_window(name, scene):
    code = f"from support.embedding import example_runs; example_runs.{name}({scene!r}); print('checked')"
    assert "checked" in run_python(code, RENDERCANVAS_FORCE_OFFSCREEN="1")


def test_the_mujoco_example(scene, tmp_path):
    check = f"mujoco_run.check({scene!r}, {str(tmp_path)!r})"
    code = f"from support.embedding import mujoco_run; {check}; print('checked')"
    assert "checked" in run_python(code, MUJOCO_GL="egl")
