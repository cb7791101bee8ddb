"""Binning: from splats in depth order to a list, in that order, for each bin of the image."""

from collections import ChainMap
from collections.abc import Sequence
from typing import Any

from ...sort.passes import SortMemory
from .stage import Context, Step


def count_pairs(frame: Context) -> list[Step]:
    return [frame.dispatch("count_pairs", frame.buffers.runs)]


def emit_pairs(frame: Context) -> list[Step]:
    """It counts the digits as it goes, which spares onesweep its histogram."""
    buffers, constants = frame.buffers, frame.buffers.bin_sort.constants
    shader = frame.shader(
        "emit_pairs", **{name: constants[name] for name in ("ONESWEEP", "PASSES", "DIGIT_BITS")}
    )
    resources = ChainMap[str, Any]({"headers": frame["bin_headers"]}, frame)  # type: ignore[arg-type]
    return [shader.dispatch(buffers.helpers + buffers.runs, resources)]


def sort(frame: Context) -> Sequence[Step]:
    keys, values = (frame["pair_keys"], frame["depth_keys"]), (frame["pair_slots"], frame["order"])
    held = SortMemory(keys, values, frame["bin_table"], frame["bin_headers"])
    return frame.buffers.bin_sort.from_pass(0, held, frame["pairs"])
