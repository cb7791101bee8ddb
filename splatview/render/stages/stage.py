"""What a stage is, and what it is given to build its commands from."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ...gpu.native import Command
from ...gpu.shaders import Shader
from ..buffers import FrameBuffers
from ..frame_inputs import FrameInputs

# A command, or a function for commands that depend on a frame's inputs.
Step = Command | Callable[[FrameInputs], Sequence[Command]]


class Stage(NamedTuple):
    name: str
    build: Callable[["Context"], Sequence[Step]]
    reads: str
    writes: str


class Context(Mapping[str, Any]):
    """The frame's buffers by name, as far as the stage has declared them."""

    def __init__(self, stage: Stage, buffers: FrameBuffers) -> None:
        self.setup, self.buffers, self.device = buffers.setup, buffers, buffers.setup.compiler.device
        self._declared = {*stage.reads.split(), *stage.writes.split()}

    def __getitem__(self, name: str) -> Any:
        if name not in self._declared:
            raise KeyError(f"the stage has not declared {name}")
        return self.buffers.get(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._declared)

    def __len__(self) -> int:
        return len(self._declared)

    def shader(self, name: str, **constants: Any) -> Shader:
        return self.setup.compiler.shader(f"render/{name}", **self.setup.switches() | constants)

    def dispatch(self, name: str, groups: int, **constants: Any) -> Step:
        shader = self.shader(name, **constants)
        dispatch = shader.dispatch(groups, self)
        if not shader.late_names:
            return dispatch
        own = {
            name: self[name]
            for name in shader.late_names
            if name in self._declared and name not in self.setup.textures
        }
        first = dispatch.bind_groups[0]
        return lambda inputs: [
            replace(dispatch, bind_groups=(first, *shader.bind_late(own | inputs.textures)))
        ]
