"""examples/sort_in_a_pipeline.py."""

import runpy

import numpy as np

from support.shared import ROOT


def test_the_sorting_example_lists_the_near_points_nearest_first(capsys):
    example = runpy.run_path(str(ROOT / "examples/sort_in_a_pipeline.py"), run_name="__main__")
    distances = np.linalg.norm(example["cloud"][:, :3].astype(float), axis=1)
    near = np.flatnonzero(distances < example["RADIUS"])
    np.testing.assert_array_equal(np.sort(example["found"]), near)
    assert np.diff(distances[example["found"]]).min() > -1e-7  # the GPU rounds to float32
    assert f"{len(near):,} of 200,000 points" in capsys.readouterr().out
