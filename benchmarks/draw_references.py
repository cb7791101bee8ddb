"""Draw the tests' generated scenes with gsplat 1.5.3. This needs CUDA.

PYTHONPATH=tests python benchmarks/draw_references.py [FOLDER]
"""

import sys
from pathlib import Path

from harness import gsplat_call, pixels_of
from PIL import Image

from support.render.generated_references import FOLDER, SCENES

if __name__ == "__main__":
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else FOLDER
    folder.mkdir(exist_ok=True)
    for name, scene in SCENES.items():
        splats, camera = scene()
        draw = gsplat_call(splats, camera)
        Image.fromarray(pixels_of(draw())).save(folder / f"{name}.png", optimize=True)
