"""Reading files with other programs' decoders, which scripts/set_up.sh installs from npm."""

import json
import subprocess
from pathlib import Path

import numpy as np

import splatview as sv

from .shared import ROOT

NODE_MODULES = ROOT / ".venv/node/node_modules"
PACKAGES = {"Cesium": "@spz-loader/core", "Spark 2.0": "spark-2.0", "Spark 2.4": "@sparkjsdev/spark"}
SH_C0 = 0.28209479177387814


def run_splat_transform(*arguments):
    command = [NODE_MODULES / ".bin/splat-transform", "--quiet", *map(str, arguments)]
    subprocess.run(command, check=True, timeout=300)


def splat_transform(source, target, *options):
    """Convert a file with splat-transform, and load the result."""
    run_splat_transform("--overwrite", *options, source, target)
    return sv.load(target)


def read_with(viewer, *paths):
    """Return for each file the viewer's splats, without their higher SH, or the text of its error."""
    script = Path(__file__).with_name("read_with_viewer.mjs")
    command = ["node", script, NODE_MODULES, PACKAGES[viewer], *paths]
    results = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE, timeout=120).stdout)
    return [result["error"] if "error" in result else _splats(**result) for result in results]


def _splats(means, quats, scales, opacities, colors):
    wxyz = np.roll(np.reshape(quats, (-1, 4)), 1, axis=1)
    dc = (np.reshape(colors, (-1, 1, 3)) - 0.5) / SH_C0
    return sv.Splats(np.reshape(means, (-1, 3)), wxyz, np.reshape(scales, (-1, 3)), opacities, dc)
