"""Which splats a frame draws, and the slot that each one takes.

A slot is the place of one splat of one instance in a view's buffers. Slots are handed out in clusters of
CLUSTER_SIZE, and each row range starts a new cluster.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import wgpu
from numpy.typing import NDArray

from ...gpu import memory
from ..instance_table import CLUSTER_SIZE
from .assignments import Assignments
from .clusters import ClusterWords, describe_clusters, fields_of, upload_clusters
from .pages import ResidentSplats, RowRanges, consolidate
from .streamed_levels import DrawnRanges, StreamedLevels
from .streams import STREAMS

TABLE_TEXTURE_WIDTH = 2048  # WebGPU allows 8192 rows everywhere, so a table may have 16M entries.

StoredScene = ResidentSplats | StreamedLevels


def table_texture(device: wgpu.GPUDevice, words: NDArray[Any]) -> wgpu.GPUTextureView:
    """Upload a list of 32-bit integers as the texture that shaders/common/table.wgsl reads."""
    width = min(max(len(words), 1), TABLE_TEXTURE_WIDTH)
    texels = np.zeros((max(-(-len(words) // width), 1), width, 1), np.int32)
    texels.reshape(-1)[: len(words)] = words.view(np.int32)
    return memory.upload_texture(device, texels, "r32sint")


class PageClusters(NamedTuple):
    """The clusters that lie in one page, which one dispatch projects."""

    page: wgpu.GPUBuffer
    clusters: wgpu.GPUBuffer
    words: ClusterWords  # The host's copy of the clusters.
    assignments: wgpu.GPUTextureView | None = None  # The shader's table, if the layout lists assignments.
    assignment_count: int = 0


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


def _streamed_pages(device: wgpu.GPUDevice, drawn: DrawnRanges, first_number: int) -> Iterator[PageClusters]:
    """Number the clusters of these ranges in turn, from first_number on, and yield those of each page."""
    lengths = drawn.levels.cluster_counts.take(drawn.ranges)
    columns = {"number": first_number + np.arange(lengths.sum()), "instance": drawn.instances.repeat(lengths)}
    if drawn.faded is not None:
        columns["faded"] = drawn.faded.repeat(lengths)
    for page, positions, words in drawn.levels.clusters_of(drawn.ranges):
        for name, column in columns.items():
            fields_of(words)[name] = column[positions]
        yield PageClusters(page, upload_clusters(device, words), words)


def _cluster_count(pages: Sequence[PageClusters]) -> int:
    return sum(len(page.words) for page in pages)


def _with_tables(
    device: wgpu.GPUDevice, pages: Sequence[PageClusters], assignments: Assignments
) -> list[PageClusters]:
    tables = assignments.tables([fields_of(page.words)["number"] for page in pages])
    return [
        page._replace(assignments=table_texture(device, table), assignment_count=count)
        for page, (table, count) in zip(pages, tables, strict=True)
    ]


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
        self.plain_clusters = _cluster_count(self.plain_pages)


class Layout:
    """The plain splats and the ranges that were chosen from levels, each with its slots. It never changes.

    Args:
        contents: The scenes.
        drawn: The ranges of each `Levels`, which are all present. Their clusters are numbered in this
            order, after those of the plain splats.
        slots_to_reserve: How many slots a view may come to have as more ranges arrive.
        assignments: Without them, all views draw every cluster, in the order of their numbers.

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
        assignments: Assignments | None = None,
    ) -> None:
        self.contents = contents
        self.pins = [each.levels.pin(each.ranges) for each in drawn]
        self.pages = list(contents.plain_pages)
        self._assignments = assignments
        for each in drawn:
            self.pages.extend(_streamed_pages(contents.device, each, _cluster_count(self.pages)))
        if assignments is None:
            self.slots = _cluster_count(self.pages) * CLUSTER_SIZE
        else:
            self.slots = assignments.slots_per_view
            self.pages = _with_tables(contents.device, self.pages, assignments)
        self.slots_to_reserve = max(slots_to_reserve, self.slots)

    @property
    def lists_assignments(self) -> bool:
        return self._assignments is not None

    def locate(self, slots: Any) -> tuple[Any, Any]:
        """Return the instance of each slot of the first view, and the splat's row in its scene."""
        instances, first_rows = self._cluster_owners[0, slots // CLUSTER_SIZE].T
        return instances, first_rows + slots % CLUSTER_SIZE

    @cached_property
    def _cluster_owners(self) -> NDArray[np.int32]:
        """(views, clusters, 2): each cluster's instance, and the row of its first splat in that instance."""
        owners = np.zeros((_cluster_count(self.pages) + 1, 2), np.int32)  # The last is for NO_CLUSTER.
        for page in self.pages:
            clusters = fields_of(page.words)
            owners[clusters["number"]] = np.column_stack([clusters["instance"], clusters["first_row"]])
        clusters_per_view = max(self.slots // CLUSTER_SIZE, 1)  # A buffer cannot be empty.
        if self._assignments is None:
            return owners[None, :clusters_per_view]
        views, _, first_slots, numbers = self._assignments
        assigned = np.zeros((views * clusters_per_view, 2), np.int32)
        assigned[first_slots // CLUSTER_SIZE] = owners[numbers]
        return assigned.reshape(views, clusters_per_view, 2)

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
