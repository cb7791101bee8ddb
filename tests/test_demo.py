"""The demo scene, and the script that makes it."""

import subprocess
import sys

import splatview as sv
from splatview.demo import load_demo
from splatview.testing import psnr

from support.shared import ROOT


def test_the_demo_is_small_and_is_what_the_script_makes(tmp_path):
    assert (ROOT / "assets/demo.splat").stat().st_size < 2_000_000
    subprocess.run([sys.executable, ROOT / "scripts/make_demo.py", tmp_path / "again.splat"], check=True)
    camera, frames = sv.Camera.framing(load_demo(), width=160, height=120), []
    # Pictures, not bytes: linear algebra rounds differently from one processor to the next.
    for splats in load_demo(), sv.load(tmp_path / "again.splat"):
        with sv.Renderer(splats, depth_bits=32) as renderer:
            frames.append(renderer.capture(camera))
    assert psnr(*frames) > 45
    assert 0.2 < (frames[0].alpha > 128).mean() < 0.6
