"""A check of the MuJoCo example. It needs a process of its own, since MuJoCo chooses its GL at import."""

import runpy
import sys
from dataclasses import replace

import numpy as np
from scipy.ndimage import maximum_filter, minimum_filter

import splatview as sv

from support import oracle
from support.embedding.hosting import assert_close
from support.shared import ROOT

STEPS = 3


def check(scene, folder):
    """MuJoCo can draw the boxes that the splat cubes stand for, which gives the true masks and depths."""
    example = runpy.run_path(str(ROOT / "examples/mujoco_sensor.py"))
    observe, truths, splats = example["Sensor"].observe, [], sv.load(scene)

    def observed(sensor, data):
        parts = sensor.splat_renderer.instances
        result = observe(sensor, data)
        for index, name in enumerate(["front", "wrist"]):
            meshes = sensor.draw_meshes(data, index)
            sensor.shown.geomgroup[3] = True
            drawn = [(each.splats, each.transform, each.tint) for each in parts]
            truths.append((name, drawn, meshes, sensor.draw_meshes(data, index)))
            sensor.shown.geomgroup[3] = False
        return result

    scan_lidar, true_scans = example["Sensor"].scan, []

    def scanned(sensor, data):
        site = data.site("lidar")
        pose = example["pose"](site.xmat, site.xpos)
        lidar = sv.Camera.lidar(pose, example["LIDAR_ELEVATIONS"], example["LIDAR_COLUMNS"])
        sensor.shown.geomgroup[3] = True
        true_scans.append(sensor.cast_rays(data, site.xpos, oracle.rays(lidar)[1] @ pose[:3, :3].T))
        sensor.shown.geomgroup[3] = False
        return scan_lidar(sensor, data)

    example["Sensor"].observe, example["Sensor"].scan = observed, scanned
    sys.argv = ["example", folder, "--scene", scene, "--steps", str(STEPS), "--width", "96"]
    example["main"]()

    scan, near, far, robot = 1, 2, 3, 4  # MuJoCo's ids of the bodies. The scan is the backdrop of splats.
    hides_robot = seen = 0
    for number, (name, drawn, (colour, behind, meshes), (_, depth, bodies)) in enumerate(truths):
        saved = np.load(stem := f"{folder}/{number // 2:04}_{name}.npz")
        # Splats reach a pixel past a box's outline, and MuJoCo knows nothing of the scan.
        inner = (minimum_filter(bodies, 3) == maximum_filter(bodies, 3)) & (saved["bodies"] != scan)
        assert (saved["bodies"] == bodies)[inner].mean() > 0.995
        assert np.quantile(np.abs(saved["depth"] - depth)[inner & np.isin(bodies, [near, far])], 0.9) < 0.015
        assert np.median(np.abs(saved["depth"] - depth)[bodies == robot]) == 0
        hides_robot += ((meshes == robot) & (saved["bodies"] == near)).sum()
        seen += np.bincount(saved["bodies"].ravel() + 1, minlength=6)
        if number == 0:
            camera = sv.Camera(saved["view"], saved["K"], 96, 72)
            wanted = oracle.render(drawn, camera, colour / 255, np.where(behind, behind, np.inf))
            assert_close(stem.replace(".npz", ".png"), wanted.colour)
            assert ((oracle.render(drawn[:1], camera).instance == 0) & (saved["bodies"] == robot)).sum() > 30
    assert len(truths) == 2 * STEPS and hides_robot > 30 and seen.min() > 100
    first, last = (truths[at][1][1][1][:3, 3] for at in (0, -1))
    assert np.linalg.norm(last - first) > 0.1  # the robot has pushed the near cube

    on_cubes = 0
    for step, (ranges, bodies) in enumerate(true_scans):
        saved = np.load(f"{folder}/{step:04}_lidar.npz")
        assert (saved["bodies"] == bodies)[saved["bodies"] != scan].mean() > 0.98
        both = np.isin(bodies, [near, far]) & (saved["bodies"] == bodies)
        assert np.quantile(np.abs(saved["ranges"] - ranges)[both], 0.9) < 0.005
        assert saved["points"].shape == (np.count_nonzero(saved["ranges"]), 3)
        on_cubes += both.sum()
    assert len(true_scans) == STEPS and on_cubes > 100

    for up in (0, -1, 0), (0, 0, 1), (1, 2, 0):
        matrix = example["fitted"](replace(splats, up=up), 0.7)[:3, :3]
        assert np.linalg.det(matrix) > 0 and np.allclose((matrix @ up)[:2], 0) and (matrix @ up)[2] > 0
