"""`splatview render` from a copy of the package whose subgroup functions are spoilt, as a driver's may be."""

import shutil
import sys

import pytest

from support.portability.commands import render_reference
from support.shared import ROOT, needs_shared

pytestmark = pytest.mark.mesa
VOTES = "subgroupBallot(vote)"
SPOILINGS = {
    "unanimity lost": (VOTES, f"select({VOTES}, vec4u(0u), subgroupAll(vote))"),
    "inverted": (VOTES, f"(~{VOTES})"),
    "all votes": (VOTES, "vec4u(0xffffffffu)"),
    "no shuffles": ("subgroupShuffle(", "max("),
    # This leaves the sort right, but miscounts the splats.
    "huge totals": ("subgroupAdd(", "~subgroupAdd("),
}
# Appended to sort/tuning.py, this picks a discrete GPU's algorithm, whose workgroups wait for each other.
ONESWEEP = """
def fastest_algorithm(compiler):
    return "reduce_scan" if compiler.plain else "onesweep"
"""


@needs_shared
@pytest.mark.parametrize(
    ("spoiling", "view", "method", "tuning"),
    [
        ("unanimity lost", "playbot", "auto", ""),
        ("inverted", "train-sh3", "tiles", ONESWEEP),
        ("all votes", "train-sh3", "quads", ""),
        ("no shuffles", "train-sh3", "quads", ONESWEEP),
        ("huge totals", "train-sh3", "quads", ""),
    ],
    ids=SPOILINGS,
)
def test_a_render_with_spoilt_subgroups_falls_back_and_meets_the_floors(
    tmp_path, spoiling, view, method, tuning
):
    package = shutil.copytree(ROOT / "splatview", tmp_path / "splatview")
    for path in shutil.copytree(ROOT / "shaders", package / "shaders").rglob("*.wgsl"):
        path.write_text(path.read_text().replace(*SPOILINGS[spoiling]))
    with open(package / "sort/tuning.py", "a") as file:
        file.write(tuning)
    (warning,) = render_reference(sys.executable, tmp_path, view, method, "--method", method)
    assert "without subgroups" in warning and "Validation Error" not in warning
