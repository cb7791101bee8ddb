"""Binning: from splats in depth order to a list, in that order, for each bin of the image."""

from collections import ChainMap
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...gpu import memory, wgsl
from ...gpu.shaders import ceil_div
from ...sort.passes import SortMemory
from ...sort.prefix_sum import scan_dispatches
from ..buffers import BINS
from .stage import Context, Step

SHARE = wgsl.constant("render/emit_pairs", "SHARE")
SEARCH_THREADS = wgsl.constant("render/find_bins", "THREADS")


def _with(frame: Any, more: dict[str, Any]) -> ChainMap[str, Any]:
    return ChainMap(more, frame)


def count_pairs(frame: Context) -> Sequence[Step]:
    sums, runs = list(frame["run_sums"].values()), frame.buffers.runs
    count, totals = (memory.upload(frame.device, "runs", np.array([runs, 0], np.uint32)) for _ in range(2))
    scan = scan_dispatches(frame.setup.compiler, sums[:2], sums[2:], totals, count)
    return [frame.shader("count_pairs").dispatch(runs, _with(frame, frame["run_sums"])), *scan]


def emit_pairs(frame: Context) -> list[Step]:
    """It counts the digits as it goes, which spares onesweep its histogram."""
    buffers, constants = frame.buffers, frame.buffers.bin_sort.constants
    shader = frame.shader(
        "emit_pairs", **{name: constants[name] for name in ("ONESWEEP", "PASSES", "DIGIT_BITS")}
    )
    resources = _with(frame, {**frame["run_sums"], "headers": frame["bin_headers"]})
    return [shader.dispatch(buffers.runs + ceil_div(buffers.pair_capacity, SHARE), resources)]


def sort(frame: Context) -> Sequence[Step]:
    keys, values = (frame["pair_keys"], frame["depth_keys"]), (frame["pair_slots"], frame["order"])
    held = SortMemory(keys, values, frame["bin_table"], frame["bin_headers"])
    passes = frame.buffers.bin_sort.from_pass(0, held, frame["pairs"])
    return [*passes, frame.dispatch("find_bins", ceil_div(BINS + 1, SEARCH_THREADS))]
