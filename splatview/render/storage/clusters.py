"""The host's form of the shaders' Cluster, which says where up to CLUSTER_SIZE splats lie in a page."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import wgpu
from numpy.typing import NDArray

from ...gpu import memory, wgsl
from ...gpu.shaders import bind_ahead
from ...levels.levels import Indices
from ..instance_table import CLUSTER_SIZE
from .pages import RowRanges

CLUSTER = wgsl.struct_dtype("streams/splat", "Cluster")
WORDS_PER_CLUSTER = CLUSTER.itemsize // 4

# (N, WORDS_PER_CLUSTER). Plain words are copied several times faster than a structured array is.
ClusterWords = NDArray[np.uint32]


def fields_of(words: ClusterWords) -> NDArray[Any]:
    """Return a view of clusters that has the shader's fields."""
    return words.view(CLUSTER)[:, 0]


def clusters_for(counts: Indices) -> Indices:
    """Return how many clusters row ranges of these lengths take."""
    return (counts + CLUSTER_SIZE - 1) // CLUSTER_SIZE


def describe_clusters(groups: Sequence[RowRanges]) -> ClusterWords:
    """Return a cluster for each range, none of which is longer than one. They have no slots yet."""
    ranges_in_groups = [len(group.counts) for group in groups]
    stream_starts = np.repeat([group.region.stream_starts for group in groups], ranges_in_groups, axis=0)
    vectors = np.repeat([group.region.vectors for group in groups], ranges_in_groups, axis=0)
    region_rows = np.concatenate([group.region_rows for group in groups])
    bounds = np.concatenate([group.bounds for group in groups])

    words = np.zeros((len(region_rows), WORDS_PER_CLUSTER), np.uint32)
    clusters = fields_of(words)
    clusters["stream_starts"] = stream_starts + region_rows[:, None] * vectors
    clusters["instance"] = np.concatenate([group.instances for group in groups])
    clusters["count"] = np.concatenate([group.counts for group in groups])
    clusters["first_row"] = np.concatenate([group.scene_rows for group in groups])
    clusters["low"], clusters["high"] = bounds[:, :3], bounds[:, 4:]
    return words


def upload_clusters(device: wgpu.GPUDevice, words: ClusterWords) -> wgpu.GPUBuffer:
    """Upload some clusters. They arrive with the next submit."""
    buffer = memory.create_buffer(device, "clusters", words.nbytes)
    memory.stage_write(device, buffer, 0, words)
    bind_ahead(device, buffer)  # The streaming thread makes new tables for almost every frame.
    return buffer
