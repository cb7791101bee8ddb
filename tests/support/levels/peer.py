"""Running PlayCanvas's splat-transform, the peer that levels and decimation are checked against."""

import subprocess

from support.shared import ROOT


def splat_transform(*arguments):
    tool = ROOT / ".venv/node/node_modules/.bin/splat-transform"
    subprocess.run([tool, "--quiet", "--gpu", "cpu", *map(str, arguments)], check=True, timeout=300)
