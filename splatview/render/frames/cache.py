"""The one cache of a renderer's frames, and the working memory that they share."""

import math
import time
from typing import NamedTuple, Protocol

import wgpu

from ...errors import DeviceError
from ...gpu import memory, wgsl
from ...gpu.adapters import is_discrete
from ...gpu.recording import Download
from ...gpu.shaders import Compiler, ShaderError
from ..instance_table import CLUSTER_SIZE
from ..storage.pages import max_slots
from .memory import Allocations, lifetimes
from .plan import FramePlan, PreparedFrame, all_stages
from .rasterizer import Rasterizer
from .spec import WIDE_KERNEL, FrameSettings, FrameSpec, Job, max_reserved_slots

MAX_PLANS = 32
MAX_PLAN_PIXELS = 2**25  # In the images of all plans together, unless there are only two.
# When an allocation grows, this many recent plans move to the new one, and the others are dropped.
MAX_REBUILT_PLANS = 4
MAX_BATCH_SLOTS = 2**23  # A slot takes about 70 bytes.
# The GPU is mostly idle while a frame's last long lists are blended. So fewer and larger frames are faster,
# where there is memory for them.
DISCRETE_GPU_BATCH_FACTOR = 2
MAX_BATCH_BUFFER_BYTES = 2**29
# Batches stay smaller for this long after one did not fit. By then another program may have freed its memory.
SHORTAGE_SECONDS = 60
FRAMES_BETWEEN_POLLS = 64


class DrawingPath(NamedTuple):
    """The rasterizer that draws a frame, and the compiler of its shaders."""

    rasterizer: Rasterizer
    compiler: Compiler


class Shortage(NamedTuple):
    """A limit on batches, after the device had no room for one."""

    max_slots: int  # In all views of a batch together.
    end_seconds: float  # The clock's time at which it ends.


class PathChooser(Protocol):
    """Decides how a frame is drawn on an adapter, which may get some paths wrong."""

    def choose(self, settings: FrameSettings) -> DrawingPath: ...

    def report(self, settings: FrameSettings, path: DrawingPath, error: ShaderError) -> None:
        """Learn that a shader of this path does not compile, so that `choose` gives another or raises."""


class FrameCache:
    """Turns `FrameSettings` into commands, and does as little of that work again as it can.

    The settings are all that it is given, so nothing that a frame depends on can be missing from the key. It
    keeps the latest frame's commands, and the plans of the latest specs.
    """

    def __init__(self, device: wgpu.GPUDevice, chooser: PathChooser) -> None:
        self._device = device
        self._chooser = chooser
        self.staging = memory.Staging(device)
        self.staging.spare.append(self.staging.lend(4))  # So that even a steady frame's poll creates nothing.
        self._shortage = Shortage(0, -math.inf)
        self._start_empty(0)

    def _start_empty(self, slots_per_view: int) -> None:
        self._slots_per_view = slots_per_view
        self._allocations: Allocations = {}
        self._plans: dict[FrameSpec, FramePlan] = {}  # The most recently used is last.
        self._latest: PreparedFrame | None = None
        self._max_views: dict[FrameSpec, int] = {}  # For the latest spec that was asked about.
        self._demand = 0  # See `FrameSpec.demand`.
        self._frames = 0
        self._poll: Download | None = None  # A read-back of the rasterizer's `max_wanted`, on its way.

    @property
    def latest_job(self) -> Job | None:
        return None if self._latest is None else self._latest.settings.job

    def forget_latest(self) -> None:
        """Let go of the latest frame, and so of the pages and the textures that it uses."""
        self._latest = None

    def close(self) -> None:
        self.staging.spare.clear()
        self._start_empty(0)

    def frame(self, settings: FrameSettings) -> PreparedFrame:
        """Return the commands for these settings."""
        if self._latest is not None and self._latest.settings == settings:
            return self._latest
        self._latest = None
        while True:
            path = self._chooser.choose(settings)
            try:
                frame = self._plan(*self._spec(settings, path)).prepare(settings)
            except ShaderError as error:
                self._chooser.report(settings, path, error)
            else:
                self._latest = frame if settings.job.may_repeat else None
                return frame

    def max_views(self, settings: FrameSettings) -> int:
        """Return how many views are best drawn as one frame, given the settings of a single view."""
        spec, rasterizer = self._spec(settings, self._chooser.choose(settings))
        if spec not in self._max_views:
            largest_buffer = max(buffer.nbytes(spec) for buffer in lifetimes(all_stages(spec, rasterizer)))
            factor = DISCRETE_GPU_BATCH_FACTOR if is_discrete(self._device) else 1
            limits = [
                factor * MAX_BATCH_SLOTS // spec.slots,
                self._device.limits["max-texture-dimension-2d"] // spec.size[1],
                min(memory.binding_limit(self._device), MAX_BATCH_BUFFER_BYTES) // largest_buffer,
                None if rasterizer is None else rasterizer.max_views(spec),
            ]
            self._max_views = {spec: min(limit for limit in limits if limit is not None)}
        views = self._max_views[spec]
        if time.monotonic() < self._shortage.end_seconds:
            views = min(views, self._shortage.max_slots // spec.slots)
        return max(views, 1)

    def make_room(self, max_views: int | None) -> None:
        """Free the working memory. After a batch that did not fit, max_views limits batches for a while."""
        if max_views is not None:
            self._shortage = Shortage(max_views * self._slots_per_view, time.monotonic() + SHORTAGE_SECONDS)
        self.staging.spare.clear()
        self._start_empty(self._slots_per_view)
        memory.flush(self._device)  # wgpu frees a buffer only once the work that uses it is done.

    def _spec(self, settings: FrameSettings, path: DrawingPath) -> tuple[FrameSpec, Rasterizer | None]:
        job, lens, layout = settings.job, settings.optics.lens, settings.scene.layout
        contents = layout.contents
        rasterizer = path.rasterizer if job.outputs else None
        self._reserve_slots(layout.slots_to_reserve)
        spec = FrameSpec(
            compiler=path.compiler,
            method="" if rasterizer is None else rasterizer.name,
            views=settings.views,
            size=settings.optics.size,
            lens_shader=lens.shader,
            lens_constants=lens.shader_constants,
            slots_per_view=self._slots_per_view,
            # A power of two lets many counts of instances share a spec.
            instances_per_view=1 << len(contents.scenes).bit_length(),
            demand=self._demand,
            sh_degree=contents.sh_degree,
            kernels=(WIDE_KERNEL,) if lens.is_wide else contents.kernels,
            colour_spaces=contents.colour_spaces,
            modifiers=settings.scene.modifiers,
            lists_assignments=layout.lists_assignments,
            depth_bits=settings.options.depth_bits,
            sorts_by_distance=settings.sorts_by_distance,
            outputs=job.outputs,
            textures=tuple(name for name, _ in job.textures),
            composite=job.composite,
            follow_up=job.follow_up,
            is_for_host=job.is_for_host,
        )
        return spec, rasterizer

    def _reserve_slots(self, slots: int) -> None:
        """Resize the buffers if they have too few slots for a view, or waste memory on too many."""
        slots = max(slots, CLUSTER_SIZE)
        if slots <= self._slots_per_view <= max_reserved_slots(slots):
            return
        if 0 < self._slots_per_view < slots:  # A scene that has grown is likely to grow again.
            slots = min(slots + slots // 8, max_slots(self._device)) // CLUSTER_SIZE * CLUSTER_SIZE
        self._start_empty(slots)  # This frees the old memory before any new is taken.

    def _plan(self, spec: FrameSpec, rasterizer: Rasterizer | None) -> FramePlan:
        """Return the plan of a spec, and make it if it is not kept."""
        plans = self._plans
        plan = plans.pop(spec, None)
        if plan is None:
            while len(plans) >= MAX_PLANS or (
                len(plans) > 1 and sum(math.prod(other.image_size) for other in plans) > MAX_PLAN_PIXELS
            ):
                del plans[next(iter(plans))]  # It is the least recently used.
            before = dict(self._allocations)
            plan = FramePlan(spec, rasterizer, self._allocations, {})
            if any(self._allocations[name] is not buffer for name, buffer in before.items()):
                recent = list(plans.values())[-MAX_REBUILT_PLANS:]
                plans.clear()
                for old in recent:
                    plans[old.spec] = FramePlan(
                        old.spec, old.rasterizer, self._allocations, old.memory.textures
                    )
        plans[spec] = plan
        return plan

    def grow_for(self, frame: PreparedFrame, wanted: int) -> bool:
        """Make room for as much as a frame's rasterizer wanted. Return False if there is no memory for it."""
        plan = frame.plan
        assert plan.overflow is not None
        self._reserve_slots(frame.settings.scene.layout.slots_to_reserve)
        spec = plan.spec._replace(slots_per_view=self._slots_per_view, demand=self._demand)
        if wanted <= plan.overflow.capacity(spec):
            return True
        before = self._allocations, self._plans, self._demand
        self._allocations, self._plans, self._demand = dict(self._allocations), {}, wanted + wanted // 4
        self._latest = None
        try:
            self._plan(spec._replace(demand=self._demand), plan.rasterizer)
        except DeviceError:
            self._allocations, self._plans, self._demand = before
            return False
        return True

    def follow_demand(self, frame: PreparedFrame) -> bool:
        """Grow the rasterizer's buffers if earlier frames wanted more. It asks now and then, and never waits.

        Returns whether they grew, so that the frame should be prepared again.
        """
        overflow = frame.plan.overflow
        if overflow is None:
            return False
        demand = self._demand
        if self._poll is not None and self._poll.arrived:
            poll, self._poll = self._poll, None
            wanted = poll.wait().cast("I")[0]
            self.staging.take_back(poll)
            self.grow_for(frame, wanted)
        # The first frames ask more often: after 1, 2, 4, 8 frames and so on.
        frames = self._frames
        self._frames += 1
        is_due = frames > 0 and (frames.bit_count() == 1 or frames % FRAMES_BETWEEN_POLLS == 0)
        if self._poll is None and is_due:
            # This takes a submit of its own, because the host's encoder may be submitted late, or never.
            report = overflow.buffer
            encoder, staged = self._device.create_command_encoder(), self.staging.lend(4)
            offset = wgsl.offset_of(report.element, "max_wanted")
            encoder.copy_buffer_to_buffer(frame.plan.memory.get(report).buffer, offset, staged, 0, 4)
            self._poll = Download(self._device, encoder, staged)
        return self._demand != demand
