"""Blending in compute: each tile of the image works through its bin's list."""

import wgpu

from ..errors import DeviceError
from ..gpu import memory
from ..gpu.shaders import Kernel, Resources, ceil_div, kernel
from .bins import Bins
from .layers import Layers, Size
from .project import Projector, Stages
from .shot import Shot

TILE = 32
SHEET_PIXELS = TILE * TILE
BLOCKS_PER_TILE = 16
BLEND = {"THREADS": 32, "STRIDE": 4, "LOADS": 3}
SHORTEST_CUT = 1536
MOST_SPARE_SEGMENTS = 2048
PLAN_THREADS = 256
MERGE_THREADS = 256
PAIRS_PER_SLOT = 3
PAIRS_PER_TILE = 1024


def tile_count(size: Size) -> int:
    return ceil_div(size[0], TILE) * ceil_div(size[1], TILE)


class Tiles(Layers):
    def __init__(self, projector: Projector, size: Size) -> None:
        super().__init__(projector, size, ("rgba16float", "r32float"), wgpu.TextureUsage.STORAGE_BINDING)
        self._limit = memory.binding_limit(self.device)
        self._most_pairs = self._limit // 4
        tiles, spare = tile_count(size), self._spare_segments(projector.slots)
        self._cut_tiles = min(tiles, spare)
        self._sheet_pixels = (spare + self._cut_tiles) * SHEET_PIXELS
        sizes = {
            "segments": 16 * (tiles + spare),
            "tile_plans": 8 * tiles,
            "sheets": 8 * self._sheet_pixels,
            "shade": 4 * self._cut_tiles * SHEET_PIXELS,
        }
        self._buffers = {
            name: memory.create_buffer(self.device, "tiles", size) for name, size in sizes.items()
        }
        pairs = PAIRS_PER_SLOT * projector.slots + PAIRS_PER_TILE * min(tiles, 4096)
        self.bins = Bins(projector, min(pairs, self._most_pairs))
        self._bind_groups: dict[Kernel, wgpu.GPUBindGroup] = {}

    # The next two depend on the scene alone, not on this object's size, and so then does the image.

    def _spare_segments(self, slots: int) -> int:
        return min(max(slots // 512, 256), MOST_SPARE_SEGMENTS, self._limit // (16 * SHEET_PIXELS))

    def _pair_ceiling(self, slots: int) -> int:
        """Beyond this the splats are so large that larger bins serve them as well."""
        return min(max(2**25, 8 * slots), self._most_pairs)

    def grow(self, pairs: int) -> None:
        """Make room for this many pairs, with some to spare."""
        wanted = pairs + pairs // 4
        try:
            self.bins = Bins(self.projector, min(wanted, self._pair_ceiling(self.projector.slots)))
            self._bind_groups = {}
        except DeviceError:  # frames are still right: they use larger bins
            self._most_pairs = self.bins.capacity

    def budget(self, shot: Shot) -> tuple[int, int, int]:
        """The frame's pair capacity, pair ceiling and spare segments."""
        ceiling = self._pair_ceiling(shot.layout.slots)
        return min(self.bins.capacity, ceiling), ceiling, self._spare_segments(shot.layout.slots)

    def resources(self, depth: bool) -> Resources:
        resources = {**super().resources(depth), **self._buffers, **self.bins.resources}
        if depth:
            size = 4 * self._sheet_pixels
            resources["depth_sheets"] = self.once(
                "sheets", lambda: memory.create_buffer(self.device, "tiles", size)
            )
        return resources

    def stages(self, shot: Shot) -> Stages:
        tiles = tile_count((shot.camera.width, shot.camera.height))
        segments = tiles + self._spare_segments(shot.layout.slots)
        device = self.device
        switches = {"DEPTH": shot.depth, "HOST_DEPTH": shot.host_depth is not None}
        plan = kernel(device, "render/plan", THREADS=PLAN_THREADS, SHORTEST_CUT=SHORTEST_CUT)
        # Unrolled on a CPU too, where Mesa 22 allows an invocation only 65,535 turns of its loops.
        blend = kernel(
            device,
            "render/blend",
            **BLEND,
            **switches,
            **self.projector.record_constants(),
            UNROLL=True,
        )
        merge = kernel(device, "render/merge", THREADS=MERGE_THREADS, DEPTH=shot.depth)
        for step in plan, blend, merge:
            if step not in self._bind_groups:
                self._bind_groups[step] = step.bind(self.resources(shot.depth))
        bound, host = self._bind_groups, self.host_groups(blend, shot.host_depth)
        blending = [
            plan.over(1, bound[plan]),
            blend.over(segments * BLOCKS_PER_TILE, bound[blend], *host),
            merge.over(tiles * SHEET_PIXELS // MERGE_THREADS, bound[merge]),
        ]
        return [*self.bins.stages, ("blend", blending)]
