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

from ...gpu import memory
from ...levels.levels import Indices, expand_ranges
from ..instance_table import CLUSTER_SIZE
from .clusters import (
    CLUSTER,
    WORDS_PER_CLUSTER,
    ClusterWords,
    describe_clusters,
    fields_of,
    upload_clusters,
)
from .pages import ResidentSplats, RowRanges, consolidate
from .streamed_levels import StreamedLevels
from .streams import STREAMS

TABLE_TEXTURE_WIDTH = 2048  # WebGPU allows 8192 rows everywhere, so a table may have 16M entries.
# One entry of a table stands for up to this many empty clusters, as shaders/streams/splat.wgsl says.
MAX_EMPTY_CLUSTERS = 32

StoredScene = ResidentSplats | StreamedLevels
Tables = dict[wgpu.GPUBuffer, ClusterWords]  # The clusters in each page.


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
    words: ClusterWords  # The host's copy of the clusters, without the empty ones that may follow them.
    is_shared: bool = True  # Whether all views draw these clusters. If not, each cluster names its view.

    @property
    def cluster_count(self) -> int:
        return self.clusters.size // CLUSTER.itemsize


class DrawnRanges(NamedTuple):
    """The row ranges that a frame draws of one `Levels`."""

    levels: StreamedLevels
    instances: Indices  # The numbers of the instances that draw them.
    ranges: Indices  # (views, instances, N) range numbers or NO_RANGE. One view may stand for all.
    faded: NDArray[np.float32] | None = None  # Like ranges: the share of its opacity that each lacks.


def _plain_pages(device: wgpu.GPUDevice, groups: Sequence[RowRanges]) -> list[PageClusters]:
    """Give slots to the clusters of plain splats in the order given, wherever their pages lie.

    Splats with equal sort keys are blended in slot order, so the picture does not depend on the paging.
    """
    if not groups:
        return []
    words = describe_clusters(groups)
    fields_of(words)["number"] = np.arange(len(words))
    pages = {page: number for number, page in enumerate(dict.fromkeys(group.region.page for group in groups))}
    page_numbers = np.repeat(
        [pages[group.region.page] for group in groups], [len(group.counts) for group in groups]
    )
    of_pages = {page: words[page_numbers == number] for page, number in pages.items()}
    return [PageClusters(page, upload_clusters(device, own), own) for page, own in of_pages.items()]


def _with_columns(words: ClusterWords, columns: dict[str, NDArray[Any]]) -> ClusterWords:
    """Set some fields of clusters in place, and return the clusters."""
    clusters = fields_of(words)
    for name, column in columns.items():
        clusters[name] = column
    return words


class SceneContents:
    """All that follows from the list of the instances' scenes alone.

    Attributes:
        scenes: The stored scene of each instance.
        streamed: The numbers of the instances of each `Levels`.
        plain_counts: (N,) each instance's splats, or zero for `Levels`.
        plain_pages: The clusters of all plain splats. They take the first slots of every frame.
        plain_clusters: How many those are.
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
        self.plain_pages = _plain_pages(device, groups)
        self.plain_clusters = sum(page.cluster_count for page in self.plain_pages)


class Layout:
    """The plain splats and the ranges that were chosen from levels, each with its slots. It never changes.

    Args:
        contents: The scenes.
        drawn: The ranges of each `Levels`, which are all present. They take slots in this order.
        slots_to_reserve: How many slots a view may come to have as more ranges arrive.
        min_slots: A view that has fewer slots is given empty ones.

    Attributes:
        pages: The clusters in each page.
        slots: How many slots a view has.
        pins: While this object lives, the chosen ranges are not evicted.
    """

    def __init__(
        self,
        contents: SceneContents,
        drawn: Sequence[DrawnRanges] = (),
        slots_to_reserve: int = 0,
        min_slots: int = 0,
    ) -> None:
        self.contents = contents
        self.pins = [each.levels.pin(each.ranges) for each in drawn]
        self._views = len(drawn[0].ranges) if drawn else 1  # How many views have clusters of their own.
        tables: Tables = {}
        cluster_counts = np.full(self._views, contents.plain_clusters)
        for each in drawn:
            cluster_counts += self._add_ranges(tables, each, cluster_counts)

        clusters_per_view = int(cluster_counts.max())
        if clusters_per_view:
            clusters_per_view = max(clusters_per_view, min_slots // CLUSTER_SIZE)
        empty = self._empty_clusters(cluster_counts, clusters_per_view - cluster_counts)
        if len(empty) and not tables:
            tables = {contents.plain_pages[0].page: empty[:0]}

        self.pages = list(contents.plain_pages)
        for number, (page, words) in enumerate(tables.items()):
            # Empty clusters read nothing, so they can all join the first page's table.
            buffer = upload_clusters(contents.device, words, empty if number == 0 else empty[:0])
            self.pages.append(PageClusters(page, buffer, words, is_shared=self._views == 1))
        self.slots = clusters_per_view * CLUSTER_SIZE
        self.slots_to_reserve = max(slots_to_reserve, self.slots)

    def _add_ranges(self, tables: Tables, drawn: DrawnRanges, first_numbers: Indices) -> Indices:
        """Number each view's clusters of these ranges from its first number on. Return how many each has."""
        lengths = drawn.levels.cluster_counts.take(drawn.ranges)
        of_instances = lengths.sum(axis=2)
        of_views = of_instances.sum(axis=1)
        columns = self._place_columns(first_numbers, of_views)
        instances = np.tile(drawn.instances, self._views).astype(np.uint32)
        columns["instance"] = instances.repeat(of_instances.ravel())
        if drawn.faded is not None:
            columns["faded"] = drawn.faded.repeat(lengths.ravel())
        for page, positions, words in drawn.levels.clusters_of(drawn.ranges.ravel()):
            tables[page] = _with_columns(words, {name: column[positions] for name, column in columns.items()})
        return of_views

    def _empty_clusters(self, first_numbers: Indices, counts: Indices) -> ClusterWords:
        """Return the entries by which projection culls each view's unused clusters."""
        entries = (counts + MAX_EMPTY_CLUSTERS - 1) // MAX_EMPTY_CLUSTERS
        columns = self._place_columns(np.zeros_like(entries), entries)
        before = MAX_EMPTY_CLUSTERS * columns["number"]
        columns["number"] = first_numbers.repeat(entries) + before
        columns["first_row"] = np.minimum(counts.repeat(entries) - before, MAX_EMPTY_CLUSTERS)
        return _with_columns(np.zeros((len(before), WORDS_PER_CLUSTER), np.uint32), columns)

    def _place_columns(self, first_numbers: Indices, counts: Indices) -> dict[str, NDArray[Any]]:
        """Return the fields of Cluster that place each view's clusters, one view after another."""
        columns: dict[str, NDArray[Any]] = {"number": expand_ranges(first_numbers, counts)}
        if self._views > 1:
            columns["only_view"] = np.arange(1, self._views + 1, dtype=np.uint32).repeat(counts)
        return columns

    def locate(self, slots: Any) -> tuple[Any, Any]:
        """Return the instance of each slot of the first view, and the splat's row in its scene."""
        instances, first_rows = self._cluster_owners[0, slots // CLUSTER_SIZE].T
        return instances, first_rows + slots % CLUSTER_SIZE

    @cached_property
    def _cluster_owners(self) -> NDArray[np.int32]:
        """(views, clusters, 2): each cluster's instance, and the row of its first splat in that instance."""
        owners = np.zeros((self._views, max(self.slots // CLUSTER_SIZE, 1), 2), np.int32)
        for page in self.pages:
            clusters = fields_of(page.words)
            views = slice(None) if page.is_shared else clusters["only_view"] - 1
            owners[views, clusters["number"], 0] = clusters["instance"]
            owners[views, clusters["number"], 1] = clusters["first_row"]
        return owners

    @cached_property
    def owners(self) -> wgpu.GPUBuffer:
        """The buffer of shaders/frame/owners.wgsl."""
        return memory.upload(self.contents.device, "owners", self._cluster_owners)

    def cluster_rows(self, first_rows: NDArray[np.int64]) -> wgpu.GPUTextureView:
        """Return the texture of shaders/frame/array_rows.wgsl.

        first_rows says where each instance's splats start in an array, and is -1 for one that has no rows.
        One texture serves all views: they differ only in their levels, and a batch has no rows for those.
        """
        instances, rows = self._cluster_owners[0].T
        starts = first_rows[instances]
        return table_texture(self.contents.device, np.where(starts < 0, -1, starts + rows).astype(np.int32))
