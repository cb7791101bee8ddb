"""Which splats a frame draws, and the slot that each one takes.

A slot is the place of one splat of one instance in a view's buffers. Slots are handed out in clusters of
CLUSTER_SIZE, and each row range starts a new cluster.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import wgpu
from numpy.typing import NDArray

from ...gpu import memory
from ...levels.levels import Indices
from ...levels.refinement import NO_RANGE
from ..instance_table import CLUSTER_SIZE
from .clusters import ClusterWords, describe_clusters, fields_of, upload_clusters
from .pages import ResidentSplats, RowRanges, consolidate
from .streamed_levels import StreamedLevels
from .streams import STREAMS

TABLE_TEXTURE_WIDTH = 2048  # WebGPU allows 8192 rows everywhere, so a table may have 16M entries.
UNUSED = -1  # It stands in place of a cluster's number where no cluster fills some slots.

StoredScene = ResidentSplats | StreamedLevels


def table_texture(device: wgpu.GPUDevice, words: NDArray[Any]) -> wgpu.GPUTextureView:
    """Upload a list of 32-bit integers as the texture that shaders/common/table.wgsl reads."""
    width = min(max(len(words), 1), TABLE_TEXTURE_WIDTH)
    texels = np.zeros((max(-(-len(words) // width), 1), width, 1), np.int32)
    texels.reshape(-1)[: len(words)] = words.view(np.int32)
    return memory.upload_texture(device, texels, "r32sint")


class PageClusters(NamedTuple):
    """The clusters that lie in one page, which one dispatch projects. The names are those of the shader."""

    page: wgpu.GPUBuffer
    clusters: wgpu.GPUBuffer
    words: ClusterWords  # The host's copy of the clusters.
    placements: wgpu.GPUTextureView | None = None  # As shaders/render/placements.wgsl has them.
    placement_count: int = 0


class Placements(NamedTuple):
    """Which clusters fill the slots of each view, as shaders/render/placements.wgsl describes."""

    views: int
    clusters_per_view: int
    # The arrays have an entry for each placement.
    positions: Indices  # Where its slots start. This counts clusters, from the first view's first slot.
    numbers: Indices  # The number of its cluster, or UNUSED.


class DrawnRanges(NamedTuple):
    """The row ranges that a frame draws of one `Levels`. The arrays have an entry for each."""

    levels: StreamedLevels
    instances: Indices  # The number of the instance that draws it.
    ranges: Indices
    faded: NDArray[np.float32] | None = None  # The share of its opacity that it lacks.

    @classmethod
    def of_instances(
        cls, levels: StreamedLevels, instances: Indices, ranges: Indices, faded: NDArray[Any] | None = None
    ) -> Self:
        """List one view's ranges, but not NO_RANGE. ranges and faded have a row for each instance."""
        is_drawn = ranges != NO_RANGE
        owners = instances.repeat(is_drawn.sum(axis=1))
        return cls(levels, owners, ranges[is_drawn], None if faded is None else faded[is_drawn])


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


def _with_placements(
    device: wgpu.GPUDevice, pages: Sequence[PageClusters], placements: Placements
) -> Iterator[PageClusters]:
    """Give each page the placements of its own clusters. The first also takes those of the unused slots."""
    # For each cluster's number, these have its page and its index in that page. The last entry is for UNUSED.
    page_numbers = np.zeros(_cluster_count(pages) + 1, np.uint16)
    indices = np.full(len(page_numbers), UNUSED, np.int32)
    for page_number, page in enumerate(pages):
        numbers = fields_of(page.words)["number"]
        page_numbers[numbers], indices[numbers] = page_number, np.arange(len(numbers))

    placed_pages, placed_indices = page_numbers.take(placements.numbers), indices.take(placements.numbers)
    for page_number, page in enumerate(pages):
        is_own = placed_pages == page_number
        positions = placements.positions[is_own]
        table = np.concatenate([[len(positions)], positions, placed_indices[is_own]], dtype=np.int32)
        yield page._replace(placements=table_texture(device, table), placement_count=len(positions))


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
        placements: Without them, all views draw every cluster, in the order of their numbers.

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
        placements: Placements | None = None,
    ) -> None:
        self.contents = contents
        self.pins = [each.levels.pin(each.ranges) for each in drawn]
        self.pages = list(contents.plain_pages)
        self._placements = placements
        for each in drawn:
            self.pages.extend(_streamed_pages(contents.device, each, _cluster_count(self.pages)))
        if placements is None:
            self.slots = _cluster_count(self.pages) * CLUSTER_SIZE
        else:
            self.slots = placements.clusters_per_view * CLUSTER_SIZE
            self.pages = list(_with_placements(contents.device, self.pages, placements))
        self.slots_to_reserve = max(slots_to_reserve, self.slots)

    @property
    def lists_placements(self) -> bool:
        return self._placements is not None

    def locate(self, slots: Any) -> tuple[Any, Any]:
        """Return the instance of each slot of the first view, and the splat's row in its scene."""
        instances, first_rows = self._cluster_owners[0, slots // CLUSTER_SIZE].T
        return instances, first_rows + slots % CLUSTER_SIZE

    @cached_property
    def _cluster_owners(self) -> NDArray[np.int32]:
        """(views, clusters, 2): each cluster's instance, and the row of its first splat in that instance."""
        owners = np.zeros((_cluster_count(self.pages) + 1, 2), np.int32)  # The last is for UNUSED.
        for page in self.pages:
            clusters = fields_of(page.words)
            owners[clusters["number"]] = np.column_stack([clusters["instance"], clusters["first_row"]])
        if self._placements is None:
            return owners[None, : max(self.slots // CLUSTER_SIZE, 1)]
        views, clusters_per_view, positions, numbers = self._placements
        placed = np.zeros((views * clusters_per_view, 2), np.int32)
        placed[positions] = owners[numbers]
        return placed.reshape(views, clusters_per_view, 2)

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
