"""The GPU commands of a frame: those that a spec decides, and those of one frame with all its settings."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import wgpu

from ...camera import Lens
from ...gpu import memory, recording, wgsl
from ...gpu.commands import Command
from ...gpu.parameters import ParameterWriter
from ..settings import Optics
from .memory import Allocations, FrameMemory
from .pipeline import frame_stages
from .rasterizer import Rasterizer
from .spec import FrameResources, FrameSettings, FrameSpec
from .stage import FRAME_FIELDS, Stage, StageBuilder, Step, Texture

FRAME_PACKER = wgsl.Packer(FRAME_FIELDS)
ZERO_FRAME = dict.fromkeys(FRAME_FIELDS.names or (), 0)
OVER_BACKGROUND, STRAIGHT_ALPHA, PREMULTIPLIED_ALPHA = (
    wgsl.constant("frame/frame", name)
    for name in ("OVER_BACKGROUND", "STRAIGHT_ALPHA", "PREMULTIPLIED_ALPHA")
)
MAX_FLOAT = 3e38  # An infinite near or far is sent as this.

NamedCommand = tuple[str, Command]  # With the name of its stage.


def all_stages(spec: FrameSpec, rasterizer: Rasterizer | None) -> list[Stage]:
    """Return the frame's stages and then its follow-up's, which is all that needs the frame's memory."""
    stages = frame_stages(spec, rasterizer)
    return stages if spec.follow_up is None else [*stages, spec.follow_up.stage(spec)]


class FramePlan:
    """A spec's memory, shaders and bind groups. Making one is slow, so `FrameCache` keeps them."""

    def __init__(
        self,
        spec: FrameSpec,
        rasterizer: Rasterizer | None,
        allocations: Allocations,
        textures: dict[Texture, wgpu.GPUTextureView],
    ) -> None:
        self.spec = spec
        self.rasterizer = rasterizer
        self.overflow = None if rasterizer is None else rasterizer.overflow
        stages = all_stages(spec, rasterizer)
        self.memory = FrameMemory(spec, stages, allocations, textures)
        self.writer = ParameterWriter(spec.compiler, self.memory.parameters)
        built = [(stage.name, stage.build(StageBuilder(stage, spec, self.memory.get))) for stage in stages]
        self._follow_up_steps = list(built.pop()[1]) if spec.follow_up is not None else []
        self._steps = [(name, step) for name, steps in built for step in steps]
        self._has_compiled = False
        self._lens_tables: dict[Lens, wgpu.GPUBuffer] = {}  # It holds only the latest lens.

    def prepare(self, settings: FrameSettings) -> "PreparedFrame":
        """Return the commands for these settings. Raises ShaderError if a shader does not compile."""
        layout, job = settings.scene.layout, settings.job
        named: dict[str, Any] = dict(job.textures, masks=settings.scene.masks)
        if self.spec.surface:
            named["owners"] = layout.owners
        if settings.optics.lens.shader_table is not None:
            named["lens_table"] = self._lens_table(settings.optics.lens)
        resources = FrameResources(layout, named, job.origin)
        named_commands = [
            (name, command) for name, step in self._steps for command in _commands_of(step, resources)
        ]
        commands = [command for _, command in named_commands]
        if not self._has_compiled:
            recording.wait_for_shaders([*self.writer.write(bytes(4)), *commands])
            self._has_compiled = bool(layout.pages)  # Without pages, projection had no command.
        offset = self.memory.rows_offset
        parameters = self._packed_parameters(settings)[:offset].ljust(offset, b"\0")
        return PreparedFrame(self, settings, resources, parameters, named_commands, commands)

    def _lens_table(self, lens: Lens) -> wgpu.GPUBuffer:
        if lens not in self._lens_tables:
            assert lens.shader_table is not None
            table = memory.upload(self.spec.device, "lens table", lens.shader_table, memory.Usage.UNIFORM)
            self._lens_tables = {lens: table}
        return self._lens_tables[lens]

    def follow_up_commands(self, resources: FrameResources) -> list[Command]:
        return [command for step in self._follow_up_steps for command in _commands_of(step, resources)]

    def _packed_parameters(self, settings: FrameSettings) -> bytes:
        """Return the shaders' Frame."""
        optics, job, layout = settings.optics, settings.job, settings.scene.layout
        textures = self.spec.textures
        alpha_mode = OVER_BACKGROUND
        if job.background is None:
            alpha_mode = PREMULTIPLIED_ALPHA if job.is_for_host else STRAIGHT_ALPHA
        fields: dict[str, Any] = {
            **ZERO_FRAME,
            "slots": settings.views * layout.slots,
            "max_sh_degree": settings.options.max_sh_degree,
            "size": optics.size,
            "near": min(max(optics.near, -MAX_FLOAT), MAX_FLOAT),
            "far": min(max(optics.far, -MAX_FLOAT), MAX_FLOAT),
            "origin": job.origin,
            # A host's target that is written directly becomes opaque, as one that is composited on does.
            "background": (*(job.background or (0, 0, 0)), "colour_image" in textures),
            "occluder_decoding": _depth_decoding(optics)
            if job.is_for_host and "occluder" in textures
            else (0, 0, 0),
            "alpha_mode": alpha_mode,
            "views": settings.views,
            "slots_per_view": layout.slots,
            "instances_per_view": len(layout.contents.scenes),
            **optics.lens.shader_uniforms,
        }
        if self.rasterizer is not None:
            fields |= self.rasterizer.parameters(self.spec, layout.slots)
        return FRAME_PACKER.pack(**fields)


def _commands_of(step: Step, resources: FrameResources) -> list[Command]:
    return list(step(resources)) if callable(step) else [step]


def _depth_decoding(optics: Optics) -> tuple[float, float, float]:
    """Return the numbers with which shaders/frame/occluder.wgsl inverts the depth of `Camera.to_matrices`."""
    near, far = optics.near, optics.far
    if optics.lens.has_parallel_rays:
        first, last = (far, near) if optics.reversed_z else (near, far)
        return first, last - first, 0
    # Perspective depth is counted from the far plane, so that nothing cancels.
    return 1 / far, 1 / near - 1 / far, 0 if optics.reversed_z else 1


class PreparedFrame(NamedTuple):
    """The commands of one frame. They can be recorded any number of times, with other instance rows."""

    plan: FramePlan
    settings: FrameSettings
    resources: FrameResources
    parameters: bytes  # The instance rows follow them in the same buffer, so that a frame needs one write.
    named_commands: list[NamedCommand]
    commands: list[Command]

    def parameter_commands(self, rows: bytes) -> list[Command]:
        return self.plan.writer.write(self.parameters + rows)

    def record(self, encoder: wgpu.GPUCommandEncoder, rows: bytes) -> None:
        recording.record(encoder, self.parameter_commands(rows) + self.commands)

    def record_follow_up(self, encoder: wgpu.GPUCommandEncoder, named: Mapping[str, Any]) -> None:
        """Record the job's follow-up, with more resources. No other frame may have run since this one."""
        resources = self.resources._replace(named={**self.resources.named, **named})
        recording.record(encoder, self.plan.follow_up_commands(resources))
