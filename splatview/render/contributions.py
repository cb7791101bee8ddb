"""Summing each splat's blend weights over many views on the GPU. It is the transpose of blending features.

Each view is drawn, and its tile lists are walked again for each group of the weights' channels. The totals
stay on the GPU until the last view is done.
"""

from collections import deque
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import wgpu
from numpy.typing import NDArray

from ..gpu import memory, recording, wgsl
from ..gpu.shaders import ceil_div
from .features import check_storage_buffers
from .frames.plan import PreparedFrame
from .frames.spec import FrameSpec, max_reserved_slots
from .frames.stage import Buffer, Stage, StageBuilder, Step
from .instance_table import CLUSTER_SIZE
from .rasterizers import tiles
from .results import Contribution
from .storage.layout import Layout

WIDE_GROUP = 4  # A group of channels fills an RGBA texture. If that takes too much memory, it is one channel.
WEIGHT_FORMATS = {
    ("uint8", 1): "r8unorm",
    ("uint8", WIDE_GROUP): "rgba8unorm",
    ("float32", 1): "r32float",
    ("float32", WIDE_GROUP): "rgba32float",
}
UNIT_SCALES = np.ones((2, 4), np.float32)
MAX_SUBMITS_IN_FLIGHT = 4  # Each holds an image of weights, so this bounds the memory.


def _words_per_slot(channels: int) -> int:
    """Return the shader's WORDS_PER_SLOT: a 64-bit sum for each channel, and the greatest blend weight."""
    return 2 * channels + 1


VIEW_CONTRIBUTIONS = Buffer(
    "view_contributions", np.uint32, lambda spec: spec.slots * _words_per_slot(spec.follow_up.channels)
)
WEIGHT_SCALES = Buffer(
    "weight_scales", wgsl.struct_dtype("tiles/view_contributions", "WeightScales"), lambda _: 1
)


class ContributionGroup(NamedTuple):
    """The follow-up of a frame that adds its contributions to the totals, for one group of channels."""

    channels: int
    is_weighted: bool
    is_only_result: bool = True

    def stage(self, spec: FrameSpec) -> Stage:
        reads = (*tiles.walked_buffers(spec), tiles.PARTIAL_SUMS, WEIGHT_SCALES)
        return Stage("contributions", self._build, reads, writes=(VIEW_CONTRIBUTIONS,))

    def _build(self, stage: StageBuilder) -> list[Step]:
        check_storage_buffers(stage.spec, "Contributions", extra=2)
        constants = {"WEIGHT_CHANNELS": self.channels, "WEIGHTED": self.is_weighted}
        return [
            tiles.walk(stage, "tiles/sum_contributions", **constants),
            stage.dispatch("tiles/keep_contributions", ceil_div(stage.spec.slots, CLUSTER_SIZE), **constants),
        ]


def _scales_of(texels: NDArray[Any]) -> NDArray[np.float32]:
    """Return the shader's WeightScales for an image of weights."""
    scales = UNIT_SCALES.copy()
    # One channel at a time is many times quicker than max(axis=(0, 1)) with a short last axis.
    for channel in range(texels.shape[2]):
        plane = texels[..., channel]
        least = 0 if texels.dtype == np.uint8 else plane.min()
        scales[:, channel] = max(float(plane.max()), -float(least), 1e-30)
    if texels.dtype == np.uint8:
        scales[0] /= 255
    return scales


class ContributionTotals:
    """The running totals of some instances, which have a row for each of their splats."""

    def __init__(
        self, device: wgpu.GPUDevice, staging: memory.Staging, counts: list[int], channels: int
    ) -> None:
        self._device = device
        self._staging = staging
        self._channels = channels
        self._starts = np.cumsum([0, *counts])
        # VIEW_CONTRIBUTIONS is the largest buffer, so it decides whether wide groups fit the device.
        slots = sum(counts) + CLUSTER_SIZE * len(counts)
        wide_bytes = 4 * _words_per_slot(WIDE_GROUP) * max_reserved_slots(slots)
        self.group_channels = WIDE_GROUP if channels > 1 and wide_bytes <= memory.binding_limit(device) else 1
        size = 4 * (self.group_channels + 1) * sum(counts)
        self._totals = [
            memory.create_buffer(device, "contributions", size)
            for _ in range(0, channels, self.group_channels)
        ]
        self._cluster_rows: dict[Layout, wgpu.GPUTextureView] = {}  # For the latest layout.
        self._weights: dict[object, wgpu.GPUTextureView] = {}  # For the latest shape and type.
        self._in_flight: deque[recording.Download] = deque()

    def add_view(self, frame: PreparedFrame, rows: bytes, weights: NDArray[Any] | None) -> None:
        """Draw a view, and add its contributions. weights is (H, W, channels)."""
        layout = frame.settings.scene.layout
        if layout not in self._cluster_rows:
            self._cluster_rows = {layout: layout.cluster_rows(self._starts[:-1])}
        for number, totals in enumerate(self._totals):
            encoder = self._device.create_command_encoder()
            if number == 0:
                frame.record(encoder, rows)
            resources = {"contributions": totals, "cluster_rows": self._cluster_rows[layout]}
            scales = UNIT_SCALES
            if weights is not None:
                texels = self._group_of(weights, number)
                scales = _scales_of(texels)
                resources["pixel_weights"] = self._upload_weights(texels)
            scales_buffer = frame.plan.memory.get(WEIGHT_SCALES).buffer
            memory.write(self._device, scales_buffer, 0, scales)  # It arrives just before this submit.
            frame.record_follow_up(encoder, resources)
            self._submit(encoder)

    def _upload_weights(self, texels: NDArray[Any]) -> wgpu.GPUTextureView:
        """Return a texture that holds these weights.

        The latest texture is filled again if it suits. That is safe, as the queue orders writes with submits.
        """
        key = texels.shape, texels.dtype
        if key not in self._weights:
            format = WEIGHT_FORMATS[texels.dtype.name, self.group_channels]
            self._weights = {key: memory.upload_texture(self._device, texels, format)}
        else:
            texture, layout = self._weights[key].texture, {"bytes_per_row": texels[0].nbytes}
            with memory.allocating("weights", texels.nbytes):
                self._device.queue.write_texture({"texture": texture}, texels, layout, texture.size)
        return self._weights[key]

    def _group_of(self, weights: NDArray[Any], number: int) -> NDArray[Any]:
        """Return one group of the weights' channels. The last group is padded with zeros."""
        given = weights[..., number * self.group_channels : (number + 1) * self.group_channels]
        if given.shape[2] == self.group_channels:
            return np.ascontiguousarray(given)
        padded = np.zeros((*given.shape[:2], self.group_channels), weights.dtype)
        padded[..., : given.shape[2]] = given
        return padded

    def _submit(self, encoder: wgpu.GPUCommandEncoder) -> None:
        """Submit, and wait until few enough earlier submits are unfinished."""
        marker = self._staging.lend(4)
        encoder.clear_buffer(marker)
        self._in_flight.append(recording.Download(self._device, encoder, marker))
        if len(self._in_flight) > MAX_SUBMITS_IN_FLIGHT:
            self._staging.take_back(self._in_flight.popleft())

    def read(self) -> list[Contribution]:
        """Wait for all views, and return each instance's contributions."""
        while self._in_flight:
            self._staging.take_back(self._in_flight.popleft())
        count, width = int(self._starts[-1]), self.group_channels
        # A splat's row has the totals of the group's channels, and then its peak.
        groups = (
            memory.read(self._device, buffer, np.float32, count * (width + 1)).reshape(count, width + 1)
            for buffer in self._totals
        )
        first = next(groups)
        total, peak = first[:, : self._channels], first[:, width]  # One group needs no copy.
        if len(self._totals) > 1:
            total, peak = np.empty((count, self._channels), np.float32), peak.copy()
            for start, rows in zip(range(0, self._channels, width), chain([first], groups), strict=True):
                group_total = total[:, start : start + width]
                group_total[:] = rows[:, : group_total.shape[1]]
        ranges = (slice(start, end) for start, end in zip(self._starts[:-1], self._starts[1:], strict=True))
        return [Contribution(total[own], peak[own]) for own in ranges]
