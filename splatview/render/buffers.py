"""The buffers and textures of a frame: how large each is, and which of them share memory."""

from functools import cached_property
from typing import Any

import wgpu

from ..gpu import memory, wgsl
from ..gpu.adapters import is_cpu
from ..gpu.parameters import PIECE
from ..gpu.shaders import Slice, ceil_div
from ..sort.passes import SortPasses
from .frame_inputs import FRAME_FIELDS, FrameSetup
from .scene.instances import ROW

VISIBLE, PAIRS = (wgsl.struct_dtype("frame/counts", name) for name in ("Visible", "Pairs"))
BANDS = wgsl.constant("frame/depth_key", "BANDS")
BINS = wgsl.constant("frame/footprint", "BINS")
RUN_LENGTH = 1 << wgsl.constant("frame/runs", "RUN_BITS")
RUN_PAIRS, SHARE = (wgsl.constant("frame/runs", name) for name in ("RUN_PAIRS", "SHARE"))
CLASSES = wgsl.constant("frame/plans", "CLASSES")
TILE = wgsl.constant("frame/segments", "TILE")
PAIRS_PER_SLOT = 2  # at first; the lists grow when a frame wants more
PAIRS_PER_TILE = 1024
# A cut balances the load, but a segment may blend what those before it hide.
LEAST_SPARE_SEGMENTS, MOST_SPARE_SEGMENTS, SLOTS_PER_SPARE_SEGMENT = 256, 2048, 8192
BATCH_SLOTS = 2**23
LARGEST_BATCH_BUFFER = 2**29
LARGEST_TEXEL = 48  # bytes of a sheet
USAGE = memory.STORAGE | memory.Usage.UNIFORM | memory.Usage.INDIRECT


class FrameBuffers:
    """Makes a setup's resources as its stages ask for them, with buffers from a pool that setups share."""

    def __init__(
        self, setup: FrameSetup, pool: dict[str, wgpu.GPUBuffer], images: dict[str, Any], pairs_wanted: int
    ) -> None:
        self.setup, self._pool, self._device = setup, pool, setup.compiler.device
        self._limit = memory.binding_limit(self._device)
        self.images = images
        self.tiles = ceil_div(setup.size[0], TILE) * ceil_div(setup.size[1], TILE)  # of one view
        pairs = PAIRS_PER_SLOT * setup.slots + PAIRS_PER_TILE * min(self.tiles * setup.views, BINS)
        self.pair_capacity = min(max(pairs, pairs_wanted), self._pair_ceiling(setup.slots)) * (
            setup.method == "tiles"
        )
        spare = self._spare_segments(setup.view_slots)
        self.segments, self.cut_tiles = (
            setup.views * (self.tiles + spare),
            setup.views * min(self.tiles, spare),
        )
        self.runs, self.helpers = ceil_div(setup.slots, RUN_LENGTH), self.pair_capacity // SHARE + 1
        self.depth_sort = SortPasses(setup.compiler, setup.depth_bits, setup.slots, keeps_keys=False)
        self.bin_sort = SortPasses(setup.compiler, BINS.bit_length() - 1, self.pair_capacity)
        # The rows start over the lens's fields if those are unused, so that the usual frame is one write.
        used = FRAME_FIELDS.itemsize if setup.distorted else wgsl.offset_of(FRAME_FIELDS, "lens_fold")
        self.rows_at = used + -used % self._device.limits["min-storage-buffer-offset-alignment"]

    def most_views(self) -> int:
        """How many views of this setup, which has one, are best drawn in one frame."""
        longest, height = self._device.limits["max-texture-dimension-2d"], self.setup.size[1]
        room = min(self._limit, LARGEST_BATCH_BUFFER) // max(self._sizes.values())
        return max(1, min(BATCH_SLOTS // self.setup.slots, BINS // self.tiles, longest // height, room))

    def _spare_segments(self, slots: int) -> int:
        wanted = max(min(slots // 1024 + self.tiles, LEAST_SPARE_SEGMENTS), slots // SLOTS_PER_SPARE_SEGMENT)
        return min(wanted, MOST_SPARE_SEGMENTS, self._limit // (2 * TILE**2 * LARGEST_TEXEL))

    def _pair_ceiling(self, slots: int) -> int:
        """Beyond this the splats are so large that larger bins serve them as well."""
        return min(max(2**25, 8 * slots), self._limit // 4)

    def tile_budget(self, view_slots: int) -> tuple[int, int, int]:
        """A frame's pair capacity, pair ceiling and spare segments.

        The last two depend on the scene alone, not on the room that there is, and so then does the image.
        """
        ceiling = self._pair_ceiling(self.setup.views * view_slots)
        return min(self.pair_capacity, ceiling), ceiling, self._spare_segments(view_slots)

    @cached_property
    def _sizes(self) -> dict[str, int]:
        """In bytes."""
        setup, views, spare = self.setup, self.setup.views, self._spare_segments(self.setup.view_slots)
        records = 16 * setup.record_vectors * setup.slots // (1 + setup.split_records)
        cut_texels = self.cut_tiles * TILE**2
        return {
            "parameters": ceil_div(self.rows_at + ROW.itemsize * views * setup.view_rows, PIECE) * PIECE,
            **{"records": records, "odd_records": records, "footprints": 4 * setup.slots},
            **{"surveys": views * (12 + 4 * BANDS), "bands": views * 16 * BANDS},
            **{"counters": 8 * (RUN_PAIRS + self.runs), "helpers": 8 * self.helpers},
            **{"visible": VISIBLE.itemsize, "pairs": PAIRS.itemsize},
            **dict.fromkeys(
                ["depth_keys", "order", "spare_keys", "spare_values"],
                4 * max(setup.slots, self.pair_capacity),
            ),
            **{"depth_table": self.depth_sort.table_bytes, "depth_headers": self.depth_sort.header_bytes},
            **{"bin_table": self.bin_sort.table_bytes, "bin_headers": self.bin_sort.header_bytes},
            **{
                "classes": 4 * views * CLASSES,
                "segments": 16 * self.segments,
                "tile_plans": 16 * views * self.tiles,
            },
            **{
                "sheets": 8 * setup.sheet_stride * (views * spare * TILE**2 + cut_texels),
                "saturation": 4 * cut_texels,
            },
        }

    def get(self, name: str) -> Any:
        # Four arrays serve both sorts and picking in turn. The depth sort starts so that it ends in order.
        shared = {
            "depths": "spare_keys" if self.depth_sort.passes % 2 else "depth_keys",
            **{"sorted_footprints": "depth_keys", "pair_keys": "spare_keys", "pair_slots": "spare_values"},
            **{"hit_depths": "depth_keys", "hit_alphas": "spare_keys", "hit_slots": "spare_values"},
        }
        if name.endswith(("_image", "_layer")):
            return self.images.get(name) or self.images.setdefault(name, self._texture(*name.rsplit("_", 1)))
        if name in ("frame", "instances"):
            buffer, _, size = self.get("parameters")
            return (
                Slice(buffer, 0, FRAME_FIELDS.itemsize)
                if name == "frame"
                else Slice(buffer, self.rows_at, size - self.rows_at)
            )
        name = shared.get(name, name)
        size = max(self._sizes[name], 4)
        if name not in self._pool or self._pool[name].size < size:
            self._pool[name] = memory.create_buffer(self._device, name.replace("_", " "), size, USAGE)
        return Slice(self._pool[name], 0, size)

    def _texture(self, name: str, kind: str) -> wgpu.GPUTextureView:
        output = next(output for output in self.setup.outputs if output.name == name)
        format, usage = output.format, wgpu.TextureUsage.STORAGE_BINDING | wgpu.TextureUsage.COPY_SRC
        if kind == "layer":
            # Mesa rounds f16 towards zero at each blend, and a CPU is no slower in f32.
            wide = name == "colour" and is_cpu(self._device) and "float32-blendable" in self._device.features
            format, usage = "rgba32float" if wide else output.layer, wgpu.TextureUsage.RENDER_ATTACHMENT
        usage |= wgpu.TextureUsage.TEXTURE_BINDING
        return memory.create_texture(
            self._device, "image", self.setup.image_size, format, usage
        ).create_view()
