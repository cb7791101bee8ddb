"""`splatview render` from a copy of the package whose subgroup functions are spoilt, as a driver's may be."""

import shutil
import sys

import pytest

from support.portability.commands import render_reference
from support.shared import ROOT, needs_shared

VOTES = "subgroupBallot(vote)"
SPOILINGS = {
    "unanimity lost": (VOTES, f"select({VOTES}, vec4u(0u), subgroupAll(vote))"),
    "inverted": (VOTES, f"(~{VOTES})"),
    "all votes": (VOTES, "vec4u(0xffffffffu)"),
    "no shuffles": ("subgroupShuffle(", "max("),
    "huge totals": (
        "subgroupAdd(",
        "~subgroupAdd(",
    ),  # which leave the sort right, and count the splats wrong
}
# As on a desktop's GPU. Its workgroups wait for each other.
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
def test_it_meets_the_floors_with_one_warning(tmp_path, spoiling, view, method, tuning):
    package = shutil.copytree(ROOT / "splatview", tmp_path / "splatview")
    for path in shutil.copytree(ROOT / "shaders", package / "shaders").glob("*/*.wgsl"):
        path.write_text(path.read_text().replace(*SPOILINGS[spoiling]))
    with open(package / "sort/tuning.py", "a") as file:
        file.write(tuning)
    (warning,) = render_reference(sys.executable, tmp_path, view, method, "--method", method)
    assert "without subgroups" in warning and "Validation Error" not in warning
