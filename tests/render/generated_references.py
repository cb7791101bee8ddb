"""Generated scenes that gsplat has drawn into references/, so that a lone clone can compare with it.

To draw them again, on a machine with CUDA and gsplat 1.5.3:
PYTHONPATH=tests:. python tests/render/generated_references.py [FOLDER]
"""

import sys
from dataclasses import replace
from pathlib import Path

from render.scenes import CAMERA, cloud, with_lens

import splatview as sv
from benchmarks.deep_street import street
from splatview.demo import load_demo

FOLDER = Path(__file__).with_name("references")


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


def main(folder):
    from PIL import Image

    from benchmarks.harness import gsplat_call, pixels_of

    folder.mkdir(exist_ok=True)
    for name, scene in SCENES.items():
        Image.fromarray(pixels_of(gsplat_call(*scene())())).save(folder / f"{name}.png", optimize=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else FOLDER)
