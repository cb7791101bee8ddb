"""The Windows wheel under Wine, on DX12 with Microsoft's shader compiler FXC."""

import re

import numpy as np
import pytest

from splatview.gpu import open_device

from support.portability import jobs
from support.portability.commands import render_reference, run
from support.render.checks import assert_close, assert_depth
from support.render.scenes import cloud
from support.shared import ROOT, SHARED, needs_shared

pytestmark = [needs_shared, pytest.mark.xdist_group("wine")]


@pytest.fixture(scope="module")
def python():
    run(tool := SHARED / "tools/windows-python", "--install", ROOT)
    return tool


def test_on_dx12_the_sort_is_right_and_tiles_match_linux(python, tmp_path):
    find_support = f"import sys; sys.path.append({str(ROOT / 'tests')!r})"
    code = f"{find_support}; from support.portability import jobs; jobs.on_dx12('f')"
    run(python, "-c", code, cwd=tmp_path)
    jobs.assert_per_splat_results_match(tmp_path / "f per splat.npz")
    found = np.load(tmp_path / "f.npz")
    for name, linux in jobs.frames(open_device()):
        there = {field: found[f"{name} {field}"] for field in linux.arrays()}
        if name == "4K":  # so that more than 65,535 workgroups have work
            assert np.mean(linux.alpha > 0) > 0.6
        assert_close(name, *(rgba.reshape(-1, *rgba.shape[-2:]) for rgba in (there["rgba"], linux.rgba)), 50)
        assert_depth(
            there["depth"], linux.depth, linux.rgba[..., 3] / 255 if "median" not in name else linux.depth
        )
        if "batch" in name:
            assert set(linux.instance.flat) == {-1, 0, 1, 2}
            assert np.mean((there["instance"] == linux.instance) & (there["index"] == linux.index)) > 0.999
            assert np.quantile(abs(there["normals"] - linux.normals), 0.999) < 0.01


def test_on_dx12_render_meets_the_floors_with_default_settings(python, tmp_path):
    """Wine's render passes draw black, so the first use must turn quads down, though they compile."""
    (warning,) = render_reference(python, tmp_path, "playbot", "tiles")
    assert "(D3D12) gets the quads method wrong (a known picture" in warning and "with tiles" in warning


def test_on_windows_info_prints_any_file_name_into_a_pipe(python, tmp_path):
    cloud(7).save(tmp_path / "考拉.ply")
    out = run(python, "-m", "splatview", "info", "考拉.ply", cwd=tmp_path).stdout
    assert r"\u8003\u62c9.ply" in out and re.search(r"^splats +7\s", out, re.MULTILINE)
