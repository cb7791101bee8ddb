"""From a depth for each slot to the visible slots in depth order."""

from collections.abc import Sequence

from ...sort.passes import SortMemory
from .stage import Context, Step


def fit_keys(frame: Context) -> list[Step]:
    return [frame.dispatch("fit_keys", frame.setup.views)]


def _memory(frame: Context) -> SortMemory:
    keys, values = (frame["depth_keys"], frame["spare_keys"]), (frame["order"], frame["spare_values"])
    if frame.buffers.depth_sort.passes % 2:
        keys, values = keys[::-1], values[::-1]
    return SortMemory(keys, values, frame["depth_table"], frame["depth_headers"])


def compact(frame: Context) -> Sequence[Step]:
    """Depths become keys. The sort's first pass then drops the culled slots as it orders the finest digit."""
    passes, held, slots = frame.buffers.depth_sort, _memory(frame), frame["frame"]
    resources = {"frame": slots, "bands": frame["bands"]}
    keys = passes.make_keys(held, slots, "frame/sort_key", resources)
    return [keys, *passes.one_pass(0, held, slots, compacts=True)]


def sort(frame: Context) -> Sequence[Step]:
    return frame.buffers.depth_sort.from_pass(1, _memory(frame), frame["visible"])
