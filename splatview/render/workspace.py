"""A renderer's working memory, and the commands that it keeps for each setup of a frame."""

import math
from typing import NamedTuple

import wgpu

from ..common.recycling import Recycler
from ..errors import DeviceError
from ..gpu import native, wgsl
from ..gpu.memory import Staging
from ..gpu.parameters import ParameterWriter
from ..gpu.shaders import Compiler
from ..gpu.timers import PassTimer
from .buffers import PAIRS, FrameBuffers
from .frame_inputs import FrameInputs, FrameSetup
from .frame_stages import frame_stages
from .scene.instances import most_slots
from .scene.pages import CHUNK
from .stages.stage import Context, Step

MOST_PLANS = 32
MOST_REBUILT = 4
MOST_PIXELS = 2**25  # in the images of all plans, unless there are only two
FRAMES_BETWEEN_POLLS = 64


class Plan(NamedTuple):
    buffers: FrameBuffers
    steps: list[tuple[str, Step]]  # each with its stage's name
    writer: ParameterWriter


class PreparedFrame(NamedTuple):
    """A frame's commands. With other instance rows, it shows other poses."""

    plan: Plan
    parameters: bytes  # the rows follow them in one buffer, for one write a frame
    stages: list[str]
    commands: list[native.Command]

    def record(self, encoder: wgpu.GPUCommandEncoder, rows: bytes) -> None:
        native.record(encoder, self.plan.writer.write(self.parameters + rows) + self.commands)

    def record_timed(self, encoder: wgpu.GPUCommandEncoder, rows: bytes, timer: PassTimer) -> None:
        """Each command is a pass of its own, since only a pass can be timed."""
        writing = [("project", command) for command in self.plan.writer.write(self.parameters + rows)]
        for stage, command in [*writing, *zip(self.stages, self.commands, strict=True)]:
            timed = not isinstance(command, native.Write)
            native.record(encoder, [command], timer.stamps(f"{stage}: {command.name}") if timed else None)


class Workspace:
    """Frames run one after another on the GPU, so any number of them can use the same memory."""

    def __init__(self, device: wgpu.GPUDevice) -> None:
        self.device = device
        self.staging = Staging(device)
        self.staging.spare.append(self.staging.lend(4))  # for the polls of steady frames
        self._start_afresh(None, 0)

    def _start_afresh(self, compiler: Compiler | None, slots: int) -> None:
        self._compiler, self._slots = compiler, slots
        self._pool: dict[str, wgpu.GPUBuffer] = {}
        self._plans: dict[FrameSetup, Plan] = {}  # the latest last
        self._most_views: dict[FrameSetup, int] = {}  # of the latest that was asked about
        self.arrays = Recycler()
        self._pairs_wanted = self._frames = 0
        self._poll: native.Download | None = None

    def close(self) -> None:
        self.staging.spare.clear()
        self._start_afresh(None, 0)

    def room_for(self, compiler: Compiler, slots: int) -> int:
        """The slots of a view: enough, and not so many as to waste memory."""
        slots = max(slots, CHUNK)
        if compiler is not self._compiler or not slots <= self._slots <= 2 * slots + 2**16:
            if 0 < self._slots < slots:  # it will grow again
                slots = min(slots + slots // 8, most_slots(self.device)) // CHUNK * CHUNK
            self._start_afresh(compiler, slots)  # which frees the old memory before taking more
        return self._slots

    def most_views(self, setup: FrameSetup) -> int:
        if setup not in self._most_views:
            self._most_views = {setup: FrameBuffers(setup, {}, {}, 0).most_views()}
        return self._most_views[setup]

    def _built(self, setup: FrameSetup, images: dict[str, wgpu.GPUTextureView]) -> Plan:
        buffers = FrameBuffers(setup, self._pool, images, self._pairs_wanted)
        stages = frame_stages(setup)
        steps = [(stage.name, step) for stage in stages for step in stage.build(Context(stage, buffers))]
        return Plan(buffers, steps, ParameterWriter(setup.compiler, buffers.get("parameters")))

    def _plan(self, setup: FrameSetup) -> Plan:
        plans = self._plans
        plan = plans.pop(setup, None)
        if plan is None:
            while len(plans) >= MOST_PLANS or (
                len(plans) > 1 and sum(math.prod(s.image_size) for s in plans) > MOST_PIXELS
            ):
                del plans[next(iter(plans))]
            before = dict(self._pool)
            plan = self._built(setup, {})
            if (
                not before.items() <= self._pool.items()
            ):  # a buffer grew, and the others must let the old one go
                latest = list(plans.items())[-MOST_REBUILT:]
                plans.clear()
                plans.update({other: self._built(other, old.buffers.images) for other, old in latest})
        plans[setup] = plan
        return plan

    def prepare(self, setup: FrameSetup, inputs: FrameInputs) -> PreparedFrame:
        plan = self._plan(setup)
        stages, commands = [], []
        for stage, step in plan.steps:
            for command in step(inputs) if callable(step) else (step,):
                stages.append(stage)
                commands.append(command)
        data = inputs.parameters(setup.views, plan.buffers.tile_budget(inputs.layout.slots))
        rows_at = plan.buffers.rows_at
        return PreparedFrame(plan, data[:rows_at].ljust(rows_at, b"\0"), stages, commands)

    def make_room(self, setup: FrameSetup, pairs: int) -> bool:
        """Whether the bin lists could be made to hold this many pairs. If not, frames use larger bins."""
        if pairs <= self._plan(setup).buffers.pair_capacity:
            return True
        kept = self._pool, self._plans, self._pairs_wanted
        self._pool, self._plans, self._pairs_wanted = dict(self._pool), {}, pairs + pairs // 4
        try:
            self._plan(setup)
        except DeviceError:
            self._pool, self._plans, self._pairs_wanted = kept
            return False
        return True

    def follow_demand(self, setup: FrameSetup) -> bool:
        """Grow the bin lists if earlier frames wanted more. It asks now and then, and never waits.

        Returns whether prepared frames are still up to date.
        """
        if setup.method != "tiles" or "pairs" not in self._pool:
            return True
        wanted = self._pairs_wanted
        self._frames += 1
        if self._poll is not None and self._poll.arrived:
            poll, self._poll = self._poll, None
            pairs = poll.wait()[0].cast("I")[0]
            self.staging.take_back(poll)
            self.make_room(setup, pairs)
        if self._poll is None and (self._frames.bit_count() == 1 or self._frames % FRAMES_BETWEEN_POLLS == 0):
            # A submit of its own: the caller's encoder may be submitted late, or never.
            encoder, offset = self.device.create_command_encoder(), wgsl.offset_of(PAIRS, "most_wanted")
            buffer = self.staging.lend(4)
            encoder.copy_buffer_to_buffer(self._pool["pairs"], offset, buffer, 0, 4)
            self._poll = native.Download(self.device, encoder, [buffer])
        return wanted == self._pairs_wanted
