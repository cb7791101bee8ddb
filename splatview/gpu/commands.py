"""GPU commands as plain data. They are built once, and `recording.record` puts them into any encoder."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import wgpu

Box = tuple[int, int, int, int]  # x, y, width and height, in pixels


class CompiledShader(Protocol):
    """What a command needs of its shader. `shaders.Shader` provides it."""

    @property
    def pipeline(self) -> Any:
        """The wgpu compute or render pipeline."""


@dataclass(eq=False, slots=True)
class Dispatch:
    """A compute dispatch of x by y workgroups."""

    name: str
    shader: CompiledShader
    bind_groups: Sequence[wgpu.GPUBindGroup]
    x: int
    y: int
    immediates: bytes = b""  # WebGPU's name for push constants
    # wgpu_private.py fills this when it first records the dispatch.
    native_handles: list[Any] = field(default_factory=list, repr=False)

    def with_immediates(self, data: bytes) -> "Dispatch":
        """Return a copy that passes data to the shader's `var<immediate>`."""
        return Dispatch(self.name, self.shader, self.bind_groups, self.x, self.y, data, self.native_handles)


class Draw(NamedTuple):
    """A render pass that holds one draw call, confined to a box of its targets."""

    name: str
    shader: CompiledShader
    bind_groups: Sequence[wgpu.GPUBindGroup]
    targets: Sequence[wgpu.GPUTextureView]
    box: Box
    # A vertex count, or an indexed indirect draw: (16-bit indices, arguments, the arguments' offset).
    vertices: int | tuple[wgpu.GPUBuffer, wgpu.GPUBuffer, int]
    clear: bool = False  # On an H100, a clear costs as much as drawing every pixel.


class Write(NamedTuple):
    """Data for the start of a buffer, which arrives between the commands before and after it.

    `queue.write_buffer` cannot do that: its data arrives before everything in the next submit.
    """

    device: wgpu.GPUDevice
    buffer: wgpu.GPUBuffer
    data: bytes
    name: str = "write"


Command = Dispatch | Draw | Write


class Timestamps(NamedTuple):
    """The query that receives a pass's start time. The next query receives its end time."""

    queries: wgpu.GPUQuerySet
    first: int
