"""The CPU method in processes of its own: with no driver, after a fork, interrupted, and with odd caches."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import splatview as sv
from splatview.render.cpu import compiling, sorting

from support.processes import running, wait_for
from support.render.scenes import CAMERA, cloud
from support.run_folders import inria_run

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it hides drivers and forks as Linux does")

PREAMBLE = """
import numpy as np, splatview as sv
splats, camera = sv.load("scene.ply"), sv.load_cameras("cameras.json")[0]
"""


@pytest.fixture
def picture(tmp_path, monkeypatch):
    """Work in a folder that has a scene and a camera, on a machine with no driver. Return their picture."""
    monkeypatch.chdir(tmp_path)
    cloud(3000).save("scene.ply")
    sv.save_cameras([CAMERA], "cameras.json")
    for name in "VK_DRIVER_FILES", "VK_ICD_FILENAMES", "__EGL_VENDOR_LIBRARY_FILENAMES":
        monkeypatch.setenv(name, str(tmp_path / "absent.json"))
    for name in "SPLATVIEW_METHOD", "SPLATVIEW_ADAPTER":
        monkeypatch.delenv(name, raising=False)
    return sv.Renderer(sv.load("scene.ply"), method="cpu").capture(sv.load_cameras("cameras.json")[0]).rgb


def python(*arguments, status=0):
    result = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, timeout=300)
    assert result.returncode == status, result.stderr
    return result


def test_render_eval_info_and_bench_work_with_no_driver(picture, tmp_path):
    python("-m", "splatview", "render", "scene.ply", "--cameras", "cameras.json", "-o", "views")
    (file,) = Path("views").rglob("*.png")
    np.testing.assert_array_equal(np.asarray(Image.open(file))[..., :3], picture)
    assert "PSNR" in python("-m", "splatview", "eval", str(inria_run(tmp_path))).stdout
    info = json.loads(python("-m", "splatview", "info", "--check", "--json").stdout)
    assert (info["adapters"], info["chosen"], info["cpu_extra"]) == ([], None, True)
    assert [(check["name"], check["passed"]) for check in info["checks"]] == [("image by cpu", True)]
    report = json.loads(python("-m", "splatview", "bench", "scene.ply", "--size", "40x30", "--json").stdout)
    assert (report["adapter"], report["auto"]) == ("no adapter", "cpu") and report["ms"]["cpu"] > 0


def test_with_no_driver_and_no_extra_the_error_names_both_remedies(picture):
    error = python("-c", "import sys, splatview; sys.modules['numba'] = None; splatview.Renderer()", status=1)
    assert "splatview[cpu]" in error.stderr and "mesa-vulkan-drivers" in error.stderr


def test_old_and_new_renderers_draw_after_a_fork_and_from_the_cache(picture):
    script = """
import multiprocessing
from splatview.render.cpu import blending
renderer = sv.Renderer(splats)
renderer.capture(camera)
assert not sv.adapters() and blending.blend_plain.stats.cache_hits
def draw(is_new):
    return (sv.Renderer(splats) if is_new else renderer).capture(camera).rgb
with multiprocessing.get_context("fork").Pool(2) as pool:
    np.save("pictures.npy", pool.map(draw, [False, True]))
"""
    python("-c", PREAMBLE + script)
    np.testing.assert_array_equal(np.load("pictures.npy"), [picture, picture])


def test_ctrl_c_stops_a_capture_part_of_the_way_and_the_renderer_goes_on(picture):
    """Faint splats that each fill the image take many seconds."""
    script = """
import dataclasses, pathlib, threading, time
renderer, large = sv.Renderer(splats), camera.resized(4000, 4000)
before = renderer.capture(camera).rgba
fog = renderer.add(dataclasses.replace(splats, scales=splats.scales + 999, opacities=np.full(3000, 0.004)))
out = sv.Frame(np.zeros((1, 4000, 4000, 4), np.uint8))
def report_start():
    while not out.rgba[0, 0, 0, 3]:
        time.sleep(0.01)
    pathlib.Path("started").touch()
threading.Thread(target=report_start, daemon=True).start()
try:
    renderer.capture_batch([large], out=out)
except KeyboardInterrupt:
    renderer.remove(fog)
    assert out.alpha.any() and not out.alpha.all()
    assert np.array_equal(renderer.capture(camera).rgba, before)
    raise SystemExit(7)
"""
    with running("-c", PREAMBLE + script) as process:
        wait_for(process, lambda: os.path.exists("started"))
        process.send_signal(signal.SIGINT)
        assert process.wait(300) == 7, process.stderr.read()


def gather_boxes_anew():
    """Compile the smallest stage as a new process would. Return whether it came from the cache."""
    stage = compiling.stage(sorting._gather_boxes.py_func)
    order, boxes, areas = np.zeros(1, np.int64), np.array([2 << 32]), np.zeros(1, np.int64)
    stage(np.array([0, 1]), 1, order, boxes, boxes.copy(), areas, 1, 0)
    assert areas[0] == 3
    return bool(stage.stats.cache_hits)


def test_a_damaged_cache_of_compiled_code_is_made_again(empty_cache):
    assert [gather_boxes_anew(), gather_boxes_anew()] == [False, True]
    for pattern in "*.nbi", "*.nbc":
        (file,) = empty_cache.rglob(pattern)
        file.write_bytes(file.read_bytes()[:40])
        assert [gather_boxes_anew(), gather_boxes_anew()] == [False, True]


def test_code_is_compiled_where_no_cache_can_be_written(empty_cache):
    empty_cache.write_text("A file is in the folder's place.")
    assert not gather_boxes_anew()
