"""Giving memory to the buffers and textures that a frame's stages declare."""

from collections.abc import Sequence
from typing import Any

import wgpu
from numpy.typing import NDArray

from ...gpu import memory, wgsl
from ...gpu.parameters import PIECE_BYTES
from ...gpu.shaders import Slice, ceil_div
from .spec import FrameSpec
from .stage import FRAME, FRAME_FIELDS, INSTANCES, Buffer, Resource, Stage, Texture

USAGE = memory.STORAGE | memory.Usage.UNIFORM | memory.Usage.INDIRECT

Allocations = dict[str, wgpu.GPUBuffer]  # By name. All the specs of one renderer share them.


def lifetimes(stages: Sequence[Stage]) -> dict[Buffer, range]:
    """Return the positions of the stages from each buffer's first use to its last."""
    found: dict[Buffer, range] = {}
    for position, stage in enumerate(stages):
        for resource in (*stage.reads, *stage.writes):
            if isinstance(resource, Buffer):
                first = found[resource].start if resource in found else position
                found[resource] = range(first, position + 1)
    return found


def assign_allocations(stages: Sequence[Stage], spec: FrameSpec) -> dict[Buffer, str]:
    """Return the name of each buffer's allocation. Transient buffers share one if their lives are apart."""
    lives = lifetimes(stages)
    names = {buffer: buffer.name for buffer in lives if not buffer.is_transient}
    busy_stages: list[set[int]] = []  # For each shared allocation.
    # The largest are placed first, so that small buffers fill the large ones' idle stages.
    for buffer in sorted(lives, key=lambda buffer: -buffer.nbytes(spec)):
        if buffer.is_transient:
            free = (number for number, busy in enumerate(busy_stages) if busy.isdisjoint(lives[buffer]))
            number = next(free, len(busy_stages))
            if number == len(busy_stages):
                busy_stages.append(set())
            busy_stages[number].update(lives[buffer])
            names[buffer] = f"shared memory {number}"
    return names


class FrameMemory:
    """The memory of one spec's stages.

    Frames run one after another on the GPU, so all specs use the same allocations, which grow as needed.

    Attributes:
        parameters: The buffer that the host writes for each frame: the Frame, and then the instance rows.
        rows_offset: Where the rows start in it.
        textures: The spec's own textures, each made when it is first asked for.
    """

    def __init__(
        self,
        spec: FrameSpec,
        stages: Sequence[Stage],
        allocations: Allocations,
        textures: dict[Texture, wgpu.GPUTextureView],
    ) -> None:
        self._spec = spec
        self.textures = textures
        # Without distortion the rows overlay the Frame's lens fields, so that a usual frame is one write.
        is_distorted = dict(spec.lens_constants)["DISTORTED"]
        used = FRAME_FIELDS.itemsize if is_distorted else wgsl.offset_of(FRAME_FIELDS, "lens_fold")
        alignment = spec.device.limits["min-storage-buffer-offset-alignment"]
        self.rows_offset = ceil_div(used, alignment) * alignment

        names = assign_allocations(stages, spec)
        del names[FRAME], names[INSTANCES]
        parameter_bytes = ceil_div(self.rows_offset + INSTANCES.nbytes(spec), PIECE_BYTES) * PIECE_BYTES
        sizes = {"parameters": parameter_bytes}
        for buffer, name in names.items():
            sizes[name] = max(sizes.get(name, 0), buffer.nbytes(spec))
        for name, size in sizes.items():
            if name not in allocations or allocations[name].size < size:
                allocations[name] = memory.create_buffer(spec.device, name.replace("_", " "), size, USAGE)

        self.parameters = Slice(allocations["parameters"], 0, parameter_bytes)
        self._slices = {
            buffer: Slice(allocations[name], 0, buffer.nbytes(spec)) for buffer, name in names.items()
        }
        self._slices[FRAME] = Slice(self.parameters.buffer, 0, FRAME.nbytes(spec))
        self._slices[INSTANCES] = Slice(self.parameters.buffer, self.rows_offset, INSTANCES.nbytes(spec))

    def get(self, resource: Resource) -> Any:
        """Return a buffer's slice, or a texture's view."""
        if isinstance(resource, Buffer):
            return self._slices[resource]
        if resource not in self.textures:
            usage = sum(getattr(wgpu.TextureUsage, name) for name in resource.usage.split("|"))
            spec = self._spec
            texture = memory.create_texture(spec.device, "image", spec.image_size, resource.format, usage)
            self.textures[resource] = texture.create_view()
        return self.textures[resource]

    def read(self, buffer: Buffer, count: int = 1) -> NDArray[Any]:
        """Wait for the GPU, and return a buffer's first elements."""
        return memory.read(self._spec.device, self._slices[buffer].buffer, buffer.dtype, count)
