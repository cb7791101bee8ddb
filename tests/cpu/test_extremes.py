"""Compiled code checks no bounds, so scenes of every size and shape are drawn, with the checks off and on."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import splatview as sv
from splatview.splats import KERNELS, Motion

from support.render.scenes import cloud
from support.shared import ROOT

PROJECTIONS = ["perspective", "orthographic", "fisheye", "equirectangular", "lidar"]


def extreme(random, values, share=0.2):
    """Return the values, with a share of them multiplied by anything from 1e-38 to 1e38, or by zero."""
    factors = 10.0 ** random.uniform(-38, 38, np.shape(values)) * (random.random(np.shape(values)) > 0.1)
    return np.where(random.random(np.shape(values)) < share, values * factors, values).clip(-3e38, 3e38)


def extreme_splats(random):
    count = random.choice([0, 1, 15, 16, 17, 200, 2049])
    splats = cloud(count, random.integers(99), random.integers(5), kernel=random.choice(KERNELS))
    motion = Motion(
        extreme(random, np.ones(count)),
        np.maximum(extreme(random, np.ones(count)), 1e-38),
        extreme(random, splats.means[:, None]),
        extreme(random, splats.quats),
    )
    return replace(
        splats,
        means=extreme(random, splats.means),
        scales=extreme(random, splats.scales),
        sh=extreme(random, splats.sh),
        opacities=np.minimum(extreme(random, splats.opacities), 1),
        blur=random.choice([0, 0.3, 1e30]),
        antialiased=random.random() < 0.3,
        color_space=random.choice(["srgb", "linear"]),
        motion=motion if random.random() < 0.3 else None,
        attributes={"value": random.normal(size=(count, 17))},
    )


def extreme_camera(random, projection):
    width, height = map(int, random.choice([1, 3, 31, 32, 33, 70, 290], 2))
    if projection == "lidar":
        return sv.Camera.lidar(np.eye(4), random.uniform(-1.5, 1.5, height), width)
    fov = random.choice([1e-5, 50, 179.9])
    eye = random.normal(size=3) * random.choice([1e-3, 3, 1e9])
    camera = sv.Camera.look_at(eye, (0, 0, 0), fov=fov, width=width, height=height, projection=projection)
    if projection in ("perspective", "fisheye") and random.random() < 0.4:
        camera = replace(camera, distortion=tuple(random.normal(size=4)))
    return replace(camera, near=random.choice([1e-30, 0.01]))


@pytest.mark.parametrize("projection", PROJECTIONS)
def test_extreme_scenes_give_finite_outputs_and_valid_ids(projection):
    random, covered = np.random.default_rng(PROJECTIONS.index(projection)), 0
    for _ in range(25):
        renderer, camera = sv.Renderer(method="cpu"), extreme_camera(random, projection)
        for _ in range(random.integers(1, 3)):
            instance = renderer.add(extreme_splats(random), np.diag([*extreme(random, np.ones(3), 0.05), 1]))
            instance.hidden = random.random(len(instance.splats)) < 0.1
        frames = (
            renderer.capture(camera, dtype=np.float32),
            renderer.capture(camera, depth=True, features="value", background=None, dtype=np.float32),
            renderer.capture(camera, depth="median", ids=True, normals=True),
        )
        found = renderer.contributions([camera])
        for array in [each.total for each in found] + [
            a for frame in frames for a in frame.arrays().values()
        ]:
            assert np.isfinite(array).all()
        counts = np.array([len(instance.splats) for instance in renderer.instances] + [0])
        assert (frames[2].index < counts[frames[2].instance]).all()
        hit = renderer.pick(camera, camera.width - 1, camera.height - 1)
        assert (hit is not None) == (frames[0].alpha[-1, -1] > 0)
        covered += frames[0].alpha.any()
    assert covered > 8


def python_with_bounds_checks(*arguments):
    environment = os.environ | {"SPLATVIEW_BOUNDS_CHECKS": "1"}
    return subprocess.run(
        [sys.executable, *arguments], env=environment, cwd=ROOT, capture_output=True, text=True
    )


@pytest.mark.long
def test_the_cpu_method_s_tests_pass_with_bounds_checks():
    folders = "tests/cpu/test_extremes.py", "tests/cpu/test_stages.py", "tests/render", "tests/embedding"
    result = python_with_bounds_checks("-m", "pytest", "-q", "-m", "not long", "-k", "cpu", *folders)
    assert result.returncode == 0, result.stdout[-4000:]


@pytest.mark.long
def test_bounds_checks_notice_lanes_that_pass_the_end_of_an_array():
    result = python_with_bounds_checks(
        "-c",
        "import numpy as np; from splatview.render.cpu.lifting import add_to_slots\n"
        "sums, peaks = np.ones((1, 15), np.float32), np.ones(1, np.float32)\n"
        "add_to_slots(np.zeros(1, np.int32), sums, peaks, sums, peaks)",
    )
    assert "IndexError" in result.stderr
