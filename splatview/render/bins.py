"""Binning: from splats in depth order to a list, in that order, for each bin of the image."""

from ..gpu import memory
from ..gpu.shaders import Resources, ceil_div, kernel
from ..sort import PrefixSum, RadixSorter
from .project import Projector, Stages

BIN_BITS = 12
THREADS = 256
RUN_BITS = 9
SHARE = 4096
SEARCH_THREADS = 64


class Bins:
    """Room for a number of (bin, splat) pairs, and the dispatches that list and sort them."""

    def __init__(self, projector: Projector, capacity: int) -> None:
        device = projector.device
        self.capacity = capacity
        runs = (
            ceil_div(projector.slots, 1 << RUN_BITS) + 1
        )  # the last is empty, so its offsets are the totals
        names = "usual_sums", "coarse_sums", "usual_offsets", "coarse_offsets"
        sums = [memory.create_buffer(device, "pair counts", 4 * runs) for _ in names]
        scan = PrefixSum(device).bind(sums[:2], sums[2:])
        keys, slots = (memory.create_buffer(device, "bin lists", 4 * capacity) for _ in range(2))
        sort = RadixSorter(device, BIN_BITS).bind(keys, slots, projector.status).tally
        self.resources: Resources = {
            "pair_keys": keys,
            "pair_slots": slots,
            "bin_starts": memory.create_buffer(device, "bin starts", 4 * (2**BIN_BITS + 1)),
        }
        resources = {
            **projector.resources,
            **self.resources,
            **dict(zip(names, sums, strict=True)),
            "sorted_footprints": projector.resources["depth_keys"],
            "headers": sort.headers,
        }
        shape = {"THREADS": THREADS, "PER_THREAD": (1 << RUN_BITS) // THREADS}
        count = kernel(device, "render/count_pairs", **shape)
        emit = kernel(device, "render/emit_pairs", **shape, **sort.constants, RUN_BITS=RUN_BITS, SHARE=SHARE)
        find = kernel(device, "render/find_bins", THREADS=SEARCH_THREADS)
        binning = [
            count.dispatch(runs, resources),
            *scan.dispatches,
            emit.dispatch(runs + ceil_div(capacity, SHARE), resources),
        ]
        search = find.dispatch(ceil_div(2**BIN_BITS + 1, SEARCH_THREADS), resources)
        self.stages: Stages = [("bin", binning), ("bin sort", [*sort.dispatches, search])]
