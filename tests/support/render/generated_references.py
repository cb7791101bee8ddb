"""Generated scenes that gsplat has drawn into tests/render/references/, for tests in a lone clone.

benchmarks/draw_references.py draws them again.
"""

from dataclasses import replace

import splatview as sv
from splatview.demo import load_demo

from support.render.deep_street import street
from support.render.scenes import CAMERA, cloud, with_lens
from support.shared import ROOT

FOLDER = ROOT / "tests/render/references"


def demo(**settings):
    splats = replace(load_demo()[::4], **settings)
    return splats, sv.Camera.look_at((1.5, -2, -3), (0, 0, 0), width=160, height=120)


SCENES = {
    "demo": demo,
    "antialiased": lambda: demo(antialiased=True),
    "degree-3": lambda: (cloud(degree=3, seed=3), CAMERA),
    "orthographic": lambda: (cloud(degree=1), with_lens(25, 20, projection="orthographic")),
    "discs": lambda: (cloud(kernel="disc", spread=1, scales=(0.05, 0.2)), CAMERA),
    "rays": lambda: (cloud(kernel="ray", spread=1, scales=(0.05, 0.2)), CAMERA),
    "street": lambda: street(40_000, 192, 108),
}
