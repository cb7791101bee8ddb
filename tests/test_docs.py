"""The docs' code runs, and their links and file names lead somewhere."""

import json
import os
import re
import subprocess
import sys

import pytest

import splatview as sv
from splatview.demo import load_demo

from support.docs import PAGES, samples
from support.shared import ROOT

# A sample may define tests, which are then called.
CALL_TESTS = (
    "\nfor name, test in list(globals().items()):\n    if name.startswith('test_'):\n        test()\n"
)


def write_the_files_that_samples_open(folder):
    splats = load_demo()[::200]
    splats.save(folder / "scene.ply")
    camera = sv.Camera.framing(splats, width=64, height=48)
    pose = {"position": camera.position.tolist(), "rotation": camera.view[:3, :3].T.tolist()}
    lens = {"width": 64, "height": 48, "fx": camera.K[0, 0], "fy": camera.K[1, 1]}
    cameras = [{"id": index, "img_name": f"view{index}", **pose, **lens} for index in range(3)]
    (folder / "cameras.json").write_text(json.dumps(cameras))


@pytest.mark.parametrize("page", [page for page in PAGES if samples(page)], ids=lambda page: page.name)
@pytest.mark.long
def test_the_samples_of_a_page_run_in_order(page, tmp_path):
    write_the_files_that_samples_open(tmp_path)
    script = tmp_path / "samples.py"
    script.write_text("\n".join(samples(page)) + CALL_TESTS, encoding="utf-8")
    settings = {"RENDERCANVAS_FORCE_OFFSCREEN": "1", "SPLATVIEW_UPDATE_GOLDENS": "1"}
    run = subprocess.run(
        [sys.executable, script],
        cwd=tmp_path,
        env=os.environ | settings,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert run.returncode == 0, run.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_named_files_exist(page):
    text = page.read_text(encoding="utf-8")
    links = [page.parent / link for link in re.findall(r"\]\((?!https?:)([^)#]+)", text)]
    names = re.findall(r"`((?:splatview|shaders|benchmarks|examples|scripts)/[\w/.]*)`", text)
    assert [path for path in [*links, *(ROOT / name for name in names)] if not path.exists()] == []
