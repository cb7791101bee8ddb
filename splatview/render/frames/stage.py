"""What a stage of a frame is, and how it declares the buffers and textures that it uses."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from ...gpu import wgsl
from ...gpu.commands import Command
from ...gpu.shaders import Shader
from ..instance_table import ROW
from ..outputs import Output
from .spec import FrameResources, FrameSpec


@dataclass(frozen=True, eq=False)
class Buffer:
    """The declaration of one of a frame's buffers.

    Attributes:
        name: What the shaders call it.
        dtype: The type of one element.
        count: Gives the number of elements for a frame.
        is_transient: Whether it matters only from the first stage that uses it to the last. Transient buffers
            whose stages do not overlap share memory, so one starts with arbitrary contents. Any other buffer
            starts as zeros, and keeps its contents from frame to frame.
    """

    name: str
    dtype: DTypeLike
    count: Callable[[FrameSpec], int]
    is_transient: bool = False

    @property
    def element(self) -> np.dtype[Any]:
        return np.dtype(self.dtype)

    def nbytes(self, spec: FrameSpec) -> int:
        return max(self.element.itemsize * self.count(spec), 4)


class Texture(NamedTuple):
    """The declaration of one of a frame's textures. It has the size of all views together."""

    name: str
    format: str
    usage: str


Resource = Buffer | Texture

# The host writes these two before the first stage.
FRAME_FIELDS = wgsl.struct_dtype("frame/frame", "Frame")
FRAME = Buffer("frame", FRAME_FIELDS, lambda _: 1)
INSTANCES = Buffer("instances", ROW, lambda spec: spec.views * spec.instances_per_view)


def image_of(output: Output) -> Texture:
    """Return the texture that holds a finished output."""
    return Texture(f"{output.name}_image", output.format, "STORAGE_BINDING|TEXTURE_BINDING|COPY_SRC")


# A step is a command, or a function that makes commands once a frame's own resources are known.
Step = Command | Callable[[FrameResources], Sequence[Command]]


class Stage(NamedTuple):
    """One stage of a frame.

    Attributes:
        name: What `Renderer.stats` reports its time under. Several stages may share a name.
        build: Makes its steps. It is called once for each spec.
        reads: What it only reads.
        writes: What it writes, and may read too.
    """

    name: str
    build: Callable[["StageBuilder"], Sequence[Step]]
    reads: tuple[Resource, ...]
    writes: tuple[Resource, ...]


class StageBuilder(Mapping[str, Any]):
    """Helps one stage to make its steps. As a mapping, it gives the stage's declared resources by name.

    A shader that names any other resource is an error, so the declarations cannot fall out of date.
    """

    def __init__(self, stage: Stage, spec: FrameSpec, memory: Callable[[Resource], Any]) -> None:
        self.spec = spec
        self._memory = memory
        self._declared = {resource.name: resource for resource in (*stage.reads, *stage.writes)}

    def __getitem__(self, name: str) -> Any:
        if name not in self._declared:
            raise KeyError(f"the stage has not declared {name}")
        return self._memory(self._declared[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self._declared)

    def __len__(self) -> int:
        return len(self._declared)

    def shader(self, name: str, **constants: Any) -> Shader:
        return self.spec.compiler.shader(name, **self.spec.constants() | constants)

    def dispatch(self, name: str, workgroups: int, **constants: Any) -> Step:
        """Return the step that runs a compute shader.

        Resources that the shader declares with `@bind_late` are bound for each frame. They come from the
        frame's named resources, or else from the stage's own.
        """
        shader = self.shader(name, **constants)
        bind_group = shader.bind(self)
        if not shader.late_names:
            return shader.over(workgroups, bind_group)
        own_names = [n for n in shader.late_names if n in self._declared and n not in self.spec.textures]
        own = {late_name: self[late_name] for late_name in own_names}
        return lambda resources: [
            shader.over(workgroups, bind_group, *shader.bind_late({**own, **resources.named}))
        ]
