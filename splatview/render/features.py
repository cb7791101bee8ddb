"""Blending an attribute of many channels on the GPU.

A frame is projected, sorted and binned once. Its tile lists are then walked again for each group of channels,
and each group's image is read back while the next one is blended. So the GPU holds one group at a time.
"""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import wgpu
from numpy.typing import NDArray

from ..errors import DeviceError
from ..frame import Frame
from ..gpu import memory
from ..gpu.recording import Download
from ..gpu.shaders import ceil_div
from .copying import ArrayCopies, Copy
from .frames.plan import PreparedFrame
from .frames.spec import FrameSpec
from .frames.stage import Buffer, Stage, StageBuilder, Step
from .rasterizers import tile_sizes, tiles

MAX_GROUP_VECTORS = 8  # A thread holds twice this many vectors of sums, in registers.
GROUPS_IN_FLIGHT = 2


def _feature_vectors(spec: FrameSpec) -> int:
    width, height = spec.image_size
    return (width * height + tile_sizes.max_partial_sums(spec)) * spec.follow_up.vectors


FEATURE_SUMS = Buffer("feature_sums", (np.float32, 4), _feature_vectors)


class FeatureGroup(NamedTuple):
    """The follow-up of a frame that blends one group of an attribute's channels, in vectors of four."""

    vectors: int
    is_only_result: bool = False

    @classmethod
    def for_attribute(cls, device: wgpu.GPUDevice, channels: int, slots: int, pixels: int) -> "FeatureGroup":
        """Return the widest group that fits the device, narrowed so that the last one wastes little."""
        largest_count = max(slots, pixels + tile_sizes.partial_sums_bound(slots))
        limit = max(1, min(MAX_GROUP_VECTORS, memory.binding_limit(device) // (16 * largest_count)))
        vectors = ceil_div(channels, 4)
        group_count = ceil_div(vectors, limit)
        return cls(ceil_div(vectors, group_count))

    @property
    def channels(self) -> int:
        return 4 * self.vectors

    def stage(self, spec: FrameSpec) -> Stage:
        reads = (*tiles.walked_buffers(spec), tiles.PARTIAL_SUMS, tiles.TILE_LISTS)
        return Stage("features", self._build, reads, writes=(FEATURE_SUMS,))

    def _build(self, stage: StageBuilder) -> list[Step]:
        check_storage_buffers(stage.spec, "Features", extra=3)
        return [
            tiles.walk(stage, "tiles/blend_features", FEATURE_VECTORS=self.vectors, BLENDED=()),
            tiles.over_cut_pixels(stage, "tiles/merge_features", FEATURE_VECTORS=self.vectors),
        ]


def check_storage_buffers(spec: FrameSpec, what: str, extra: int) -> None:
    """Raise unless a shader can bind the storage buffers of tiles/walk.wgsl, and `extra` more."""
    needed = len(tiles.walked_buffers(spec)) - 1 + extra  # FRAME is a uniform, and does not count.
    limit = spec.device.limits["max-storage-buffers-per-shader-stage"]
    if needed > limit:
        raise DeviceError(
            f"{what} of a scene this large need {needed} storage buffers in a shader, and the device's "
            f"limit is {limit}. Request it with higher limits, or let the Renderer open its own"
        )


def read_features(
    frame: PreparedFrame,
    staging: memory.Staging,
    groups: list[wgpu.GPUBuffer],
    cluster_rows: wgpu.GPUTextureView,
    into: Frame,
) -> None:
    """Blend every group of channels for a frame that was just drawn, and wait until all are in the array."""
    spec, group = frame.plan.spec, frame.plan.spec.follow_up
    width, height = spec.image_size
    assert into.features is not None
    features = into.features.reshape(height, width, -1)

    def start_groups() -> Iterator[tuple[int, Download]]:
        for number, values in enumerate(groups):
            encoder = spec.device.create_command_encoder()
            image = staging.lend(4 * group.channels * width * height)
            frame.record_follow_up(encoder, {"attribute_values": values, "cluster_rows": cluster_rows})
            encoder.copy_buffer_to_buffer(frame.plan.memory.get(FEATURE_SUMS).buffer, 0, image, 0, image.size)
            yield number * group.channels, Download(spec.device, encoder, image)

    def finish_group(first_channel: int, download: Download) -> None:
        target = features[..., first_channel : first_channel + group.channels]
        source: NDArray[np.float32] = np.ndarray((height, width, group.channels), np.float32, download.wait())
        copy = Copy(target, source[..., : target.shape[2]])
        ArrayCopies([copy], download, caller_is_idle=True).result()
        staging.take_back(download)

    in_flight: deque[tuple[int, Download]] = deque()
    for started in start_groups():
        in_flight.append(started)
        if len(in_flight) == GROUPS_IN_FLIGHT:
            finish_group(*in_flight.popleft())
    for started in in_flight:
        finish_group(*started)
