"""The engine that draws with shaders, on a wgpu device."""

import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import wgpu
from numpy.typing import NDArray

from ..camera import Camera
from ..errors import DeviceError, FormatError
from ..gpu import memory
from ..gpu.adapters import check_usable
from ..gpu.timers import time_commands
from .capture_options import COLOUR_OUTPUTS, CaptureOptions, feature_shape
from .contributions import ContributionGroup, ContributionTotals
from .engine import CaptureRequest, Engine, FinishedCapture, PendingCapture, PickedSplat, WeightedView
from .features import FeatureGroup, read_features
from .frames.cache import FrameCache, PathChooser
from .frames.projection import VISIBLE
from .frames.spec import Composite, FrameSettings, Job
from .host import EncodeCall, HostTargets
from .instance_table import InstanceTable, SceneData
from .outputs import COLOUR
from .picking import ListHits, strongest_hit
from .rasterizers import rasterizers_for
from .readback import Readback
from .refusals import check_finest_level
from .results import Contribution, Stats
from .settings import Optics, RenderOptions
from .storage.scene import GpuScene


class GpuEngine(Engine):
    """Every kind of frame goes the same way: a `Job`, then `FrameSettings`, then commands from the cache."""

    fills_tensors = True

    def __init__(
        self, device: wgpu.GPUDevice, table: InstanceTable, options: RenderOptions, chooser: PathChooser
    ) -> None:
        super().__init__(table, options)
        self.device = device
        self.scene = GpuScene(device, table)
        self.cache = FrameCache(device, chooser)
        self._host_targets = HostTargets(device)
        self._max_side = device.limits["max-texture-dimension-2d"]
        self._latest_camera: Camera | None = None
        self.follow_table()

    def admit(self, data: SceneData, plain_slots: int) -> None:
        self.check_usable()
        self.scene.admit(data, plain_slots)

    def forget_instances(self) -> None:
        self.scene.forget_instances()
        self.cache.forget_latest()

    def set_budget(self, budget: int | None) -> None:
        self.cache.forget_latest()
        self.scene.set_budget(budget)

    @property
    def loading(self) -> int:
        return self.scene.selection.loading

    @property
    def load_errors(self) -> list[str]:
        return self.scene.load_errors

    def check_usable(self) -> None:
        check_usable(self.device)

    def check_size(self, camera: Camera) -> None:
        if camera.width > self._max_side or camera.height > self._max_side:
            raise DeviceError(
                f"{camera.width}x{camera.height} exceeds the device's limit of {self._max_side} pixels a side"
            )

    def close(self) -> None:
        self.scene = GpuScene(self.device, self.table)
        self._host_targets = HostTargets(self.device)
        self.cache.close()

    def settings_for(
        self, camera: Camera, rows: bytes, job: Job, views: int = 1, *, wait: bool
    ) -> FrameSettings:
        """Resolve the scene for some views, and return all that their frame depends on but the rows."""
        scene = self.scene.resolve(camera, rows, wait=wait)
        self._latest_camera = camera
        return FrameSettings(self.options, Optics.of(camera), scene, job, views)

    def encode(self, encoder: wgpu.GPUCommandEncoder, camera: Camera, call: EncodeCall) -> None:
        """Record a frame for a host, without waiting for anything."""
        self.record(encoder, camera, self._host_targets.job_for(call, self.cache.latest_job))

    def record(self, encoder: wgpu.GPUCommandEncoder, camera: Camera, job: Job) -> None:
        rows = self.rows_for(camera)
        settings = self.settings_for(camera, rows, job, wait=False)
        frame = self.cache.frame(settings)
        if self.cache.follow_demand(frame):
            frame = self.cache.frame(settings)
        self.scene.pin_for(encoder, settings.scene.layout)
        frame.record(encoder, rows)

    def batches_match_single_views(self, options: CaptureOptions) -> bool:
        job = Job(options.outputs)
        return rasterizers_for(self.options.method, job, self.device)[0].batches_match_single_views

    def max_views(self, camera: Camera, options: CaptureOptions) -> int:
        scene = self.scene.resolve_for_batches(self.rows_for(camera))
        if scene is None:
            return 1
        job = self._capture_job(camera, options, slice(0, 1), upload=False)
        return self.cache.max_views(FrameSettings(self.options, Optics.of(camera), scene, job))

    def start_capture(self, request: CaptureRequest) -> PendingCapture:
        camera, rows, options, frames, first = request
        job = self._capture_job(camera, options, slice(first, first + request.views), upload=True)
        settings = self.settings_for(camera, rows, job, request.views, wait=True)
        if options.features is None:
            return Readback(self.cache, settings, rows, frames)

        groups, cluster_rows = self.attribute_for(options.features, settings)
        # The features need the frame's tile lists, so they are finished before any other frame starts.
        readback = Readback(self.cache, settings, rows, frames)
        readback.start_copy(caller_is_idle=False)
        read_features(readback.frame, self.cache.staging, groups, cluster_rows, frames[0])
        return FinishedCapture(readback.finish())

    def make_room(self, max_views: int | None) -> None:
        self.cache.make_room(max_views)

    def attribute_for(
        self, name: str, settings: FrameSettings
    ) -> tuple[list[wgpu.GPUBuffer], wgpu.GPUTextureView]:
        """Return an attribute's buffer for each group of channels, and the clusters' rows in them."""
        layout, group = settings.scene.layout, settings.job.follow_up
        assert isinstance(group, FeatureGroup)
        groups, first_rows = self.scene.attributes.get(name, layout.contents.scenes, group.channels)
        return groups, layout.cluster_rows(first_rows)

    def _capture_job(self, camera: Camera, options: CaptureOptions, views: slice, upload: bool) -> Job:
        """Return the job for some views of a capture. Without upload, its textures are only named."""
        images = {"background_image": options.background_image, "occluder": options.occluder}
        textures: list[tuple[str, Any]] = [
            (name, _upload_images(self.device, image, views) if upload else None)
            for name, image in images.items()
            if image is not None
        ]
        follow_up = None
        if options.features is not None:
            channels = math.prod(feature_shape(self.table, options.features))
            pixels = camera.width * camera.height
            follow_up = FeatureGroup.for_attribute(self.device, channels, self.table.plain_slots, pixels)
        return Job(
            options.outputs, options.background, tuple(textures), follow_up=follow_up, may_repeat=not textures
        )

    def pick(self, camera: Camera, pixel: tuple[int, int]) -> PickedSplat | None:
        rows, job = self.rows_for(camera), Job(outputs=(), origin=pixel, follow_up=ListHits())
        settings = None
        # Where a chunk is damaged, other levels take its place, as they do on the screen.
        with suppress(FormatError):
            settings = self.settings_for(camera, rows, job, wait=True)
        settings = settings or self.settings_for(camera, rows, job, wait=False)
        return strongest_hit(self.cache.frame(settings), rows)

    def contributions(self, views: Iterator[WeightedView], channels: int) -> list[Contribution]:
        counts = [len(entry.data.splats) for entry in self.table]
        totals = ContributionTotals(self.device, self.cache.staging, counts, channels)
        for camera, weights in views:
            check_finest_level(self.scene.selection.is_limited)
            rows = self.rows_for(camera)
            job = Job(follow_up=ContributionGroup(totals.group_channels, is_weighted=weights is not None))
            totals.add_view(self.cache.frame(self.settings_for(camera, rows, job, wait=True)), rows, weights)
        return totals.read()

    def stats(self, frames: int) -> Stats:
        """The view is drawn as it would be onto a window."""
        camera = self._latest_camera
        if camera is None:
            return Stats()
        size, usage = (camera.width, camera.height), wgpu.TextureUsage.RENDER_ATTACHMENT
        target = memory.create_texture(self.device, "image", size, COLOUR.format, usage).create_view()
        composite = Composite(COLOUR.format, linear=False, over=False)
        job = Job(textures=(("target", target),), composite=composite, is_for_host=True, may_repeat=False)
        rows = self.rows_for(camera)
        frame = self.cache.frame(self.settings_for(camera, rows, job, wait=False))
        named = [("project", command) for command in frame.parameter_commands(rows)] + frame.named_commands
        shader_ms = time_commands(
            self.device, [(f"{stage}: {each.name}", each) for stage, each in named], frames
        )
        stage_ms: dict[str, float] = defaultdict(float)
        for name, milliseconds in shader_ms.items():
            stage_ms[name.partition(":")[0]] += milliseconds
        plan = frame.plan
        intersections = 0 if plan.overflow is None else plan.memory.read(plan.overflow.buffer)["count"][0]
        return Stats(
            int(plan.memory.read(VISIBLE)["count"][0]), int(intersections), dict(stage_ms), shader_ms
        )


def _upload_images(device: wgpu.GPUDevice, images: NDArray[Any], views: slice) -> wgpu.GPUTextureView:
    """Upload the one image that all views share, or those of these views, one below the other."""
    chosen = images if images.ndim == 3 else images.reshape(-1, *images.shape[-3:])[views]
    format = "r32float" if images.shape[-1] == 1 else COLOUR_OUTPUTS[images.dtype.name].format
    return memory.upload_texture(device, chosen.reshape(-1, *images.shape[-2:]), format)
