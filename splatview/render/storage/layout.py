"""Which splats a frame draws, and the slot that each one takes.

A slot is the place of one splat of one instance in a view's buffers. Slots are handed out in clusters of
CLUSTER_SIZE, and each row range starts a new cluster.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import wgpu
from numpy.typing import NDArray

from ...gpu import memory, wgsl
from ..instance_table import CLUSTER_SIZE
from .pages import ResidentSplats, RowRanges, consolidate
from .streamed_levels import StreamedLevels
from .streams import STREAMS

CLUSTER = wgsl.struct_dtype("streams/splat", "Cluster")
WORDS_PER_CLUSTER = CLUSTER.itemsize // 4
TABLE_TEXTURE_WIDTH = 2048  # WebGPU allows 8192 rows everywhere, so a table may have 16M entries.

StoredScene = ResidentSplats | StreamedLevels


def table_texture(device: wgpu.GPUDevice, words: NDArray[Any]) -> wgpu.GPUTextureView:
    """Upload a list of 32-bit integers as a texture, row by row. Shaders divide an index by its width."""
    width = min(max(len(words), 1), TABLE_TEXTURE_WIDTH)
    texels = np.zeros((max(-(-len(words) // width), 1), width, 1), np.int32)
    texels.reshape(-1)[: len(words)] = words.view(np.int32)
    return memory.upload_texture(device, texels, "r32sint")


class PageClusters(NamedTuple):
    """The clusters that lie in one page, which one dispatch projects. The names are those of the shader."""

    page: wgpu.GPUBuffer
    clusters: wgpu.GPUBuffer
    cluster_count: int
    is_shared: bool = True  # Whether all views draw these clusters. If not, each cluster names its view.


class ClusterTables(NamedTuple):
    """Row ranges that have been given slots."""

    pages: list[PageClusters]
    # (3, ranges), in the order of their slots: each range's first cluster, its instance, and its first row.
    owners: NDArray[np.int64]
    cluster_count: int

    def extended(self, device: wgpu.GPUDevice, groups: Sequence[RowRanges]) -> "ClusterTables":
        """Return these tables with more ranges after them.

        The new ranges take slots in the order of their instances and rows, wherever their pages lie. Splats
        with equal sort keys are blended in slot order, so the picture does not depend on the paging.
        """
        if not groups:
            return self
        by_page: dict[wgpu.GPUBuffer, list[RowRanges]] = {}
        for group in groups:
            by_page.setdefault(group.region.page, []).append(group)
        groups = [group for in_page in by_page.values() for group in in_page]

        instances = np.concatenate([group.instances for group in groups])
        scene_rows = np.concatenate([group.scene_rows for group in groups])
        counts = np.concatenate([group.counts for group in groups])
        lengths = (counts + CLUSTER_SIZE - 1) // CLUSTER_SIZE  # In clusters.
        order = (instances << 32 | scene_rows).argsort()
        first_clusters = np.empty_like(lengths)
        first_clusters[order] = self.cluster_count + lengths[order].cumsum() - lengths[order]
        clusters = _cluster_rows(groups, instances, scene_rows, counts, first_clusters)

        ranges_in_pages = [sum(len(group.counts) for group in in_page) for in_page in by_page.values()]
        page_ends = lengths.cumsum()[np.cumsum(ranges_in_pages) - 1]
        pages = [
            PageClusters(page, memory.upload(device, "clusters", own), len(own))
            for page, own in zip(by_page, np.split(clusters, page_ends[:-1]), strict=True)
        ]
        owners = np.array([first_clusters, instances, scene_rows]).take(order, axis=1)
        count = self.cluster_count + len(clusters)
        return ClusterTables(self.pages + pages, np.hstack([self.owners, owners]), count)


def _cluster_rows(
    groups: Sequence[RowRanges],
    instances: NDArray[np.int64],
    scene_rows: NDArray[np.int64],
    counts: NDArray[np.int64],
    first_clusters: NDArray[np.int64],
) -> NDArray[np.uint32]:
    """Return the shader's Cluster, as words, for each cluster of these ranges in turn."""
    ranges_in_groups = [len(group.counts) for group in groups]
    stream_starts = np.repeat([group.region.stream_starts for group in groups], ranges_in_groups, axis=0)
    vectors = np.repeat([group.region.vectors for group in groups], ranges_in_groups, axis=0)
    region_rows = np.concatenate([group.region_rows for group in groups])
    bounds = np.concatenate([group.bounds for group in groups])

    # Plain words are repeated several times faster than a structured array is.
    words = np.zeros((len(counts), WORDS_PER_CLUSTER), np.uint32)
    firsts = words.view(CLUSTER)[:, 0]
    firsts["stream_starts"][:, : len(STREAMS)] = stream_starts + region_rows[:, None] * vectors
    firsts["number"], firsts["instance"], firsts["first_row"] = first_clusters, instances, scene_rows
    firsts["low"][:, :3], firsts["high"] = bounds[:, :3], bounds[:, 4:]

    lengths = (counts + CLUSTER_SIZE - 1) // CLUSTER_SIZE
    words = words.repeat(lengths, axis=0)
    clusters = words.view(CLUSTER)[:, 0]
    in_range = (np.arange(len(words)) - (lengths.cumsum() - lengths).repeat(lengths)).astype(np.uint32)
    rows_before = in_range * np.uint32(CLUSTER_SIZE)
    for stream in range(len(STREAMS)):
        clusters["stream_starts"][:, stream] += rows_before * vectors[:, stream].astype(np.uint32).repeat(
            lengths
        )
    clusters["number"] += in_range
    clusters["first_row"] += rows_before
    clusters["count"] = np.minimum(counts.repeat(lengths) - rows_before, CLUSTER_SIZE)
    return words


class SceneContents:
    """All that follows from the list of the instances' scenes alone.

    Attributes:
        scenes: The stored scene of each instance.
        streamed: The numbers of the instances of each `Levels`.
        plain_counts: (N,) each instance's splats, or zero for `Levels`.
        plain_tables: The clusters of all plain splats. They take the first slots of every frame.
    """

    def __init__(self, device: wgpu.GPUDevice, scenes: Sequence[StoredScene]) -> None:
        self.device = device
        self.scenes = scenes
        distinct = [scene.splats for scene in dict.fromkeys(scenes)]
        self.sh_degree = max((splats.sh_degree for splats in distinct), default=0)
        self.kernels = tuple(sorted({splats.kernel for splats in distinct})) or ("ellipse",)
        self.colour_spaces = tuple(sorted({splats.color_space for splats in distinct})) or ("srgb",)
        self.modifiers = tuple(
            stream.name for stream in STREAMS if stream.is_modifier and any(map(stream.vectors, distinct))
        )

        self.streamed: dict[StreamedLevels, list[int]] = {}
        self.plain_counts = np.zeros(len(scenes), np.int64)
        plain: dict[int, ResidentSplats] = {}
        for instance, scene in enumerate(scenes):
            if isinstance(scene, StreamedLevels):
                self.streamed.setdefault(scene, []).append(instance)
            else:
                plain[instance] = scene
                self.plain_counts[instance] = len(scene.splats)
        consolidate(device, (region for scene in plain.values() for region in scene.regions))
        groups = [group for instance, scene in plain.items() for group in scene.row_ranges(instance)]
        self.plain_tables = ClusterTables([], np.zeros((3, 0), np.int64), 0).extended(device, groups)


class Layout:
    """The plain splats and the ranges that were chosen from levels, each with its slots. It never changes.

    Attributes:
        pages: The clusters in each page.
        slots: How many slots a view has.
        slots_to_reserve: How many it may come to have as more ranges arrive.
        pins: While this object lives, the chosen ranges are not evicted.
    """

    def __init__(
        self,
        contents: SceneContents,
        chosen: Sequence[RowRanges] = (),
        slots_to_reserve: int = 0,
        pins: object = None,
    ) -> None:
        self.contents = contents
        self.pages, self._owners, cluster_count = contents.plain_tables.extended(contents.device, chosen)
        self.slots = cluster_count * CLUSTER_SIZE
        self.slots_to_reserve = max(slots_to_reserve, self.slots)
        self.pins = pins

    def locate(self, slots: Any) -> tuple[Any, Any]:
        """Return the instance that each slot belongs to, and the splat's row in that instance's scene."""
        ranges = self._owners[0].searchsorted(slots // CLUSTER_SIZE, side="right") - 1
        first_clusters, instances, first_rows = self._owners[:, ranges]
        return instances, first_rows + slots - first_clusters * CLUSTER_SIZE

    @cached_property
    def _cluster_owners(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        return self.locate(np.arange(0, self.slots, CLUSTER_SIZE))

    @cached_property
    def owners(self) -> wgpu.GPUBuffer:
        """The buffer of shaders/frame/owners.wgsl. A binding cannot be empty."""
        owners = np.column_stack(self._cluster_owners) if self.slots else np.zeros((1, 2))
        return memory.upload(self.contents.device, "owners", owners.astype(np.int32))

    def cluster_rows(self, first_rows: NDArray[np.int64]) -> wgpu.GPUTextureView:
        """Return the texture of shaders/frame/array_rows.wgsl.

        first_rows says where each instance's splats start in an array, and is -1 for one that has no rows.
        """
        instances, rows = self._cluster_owners
        starts = first_rows[instances]
        return table_texture(self.contents.device, np.where(starts < 0, -1, starts + rows).astype(np.int32))
