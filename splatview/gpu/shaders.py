"""Compiling shaders once for each device, and binding their resources by name."""

import re
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any, NamedTuple

import wgpu

from ..common.threads import ThreadPool
from ..errors import DeviceError
from . import recording, wgsl
from .adapters import is_cpu
from .attached import attached, per_device
from .commands import Dispatch

SUBGROUP_FEATURES = {"subgroup", "subgroup-barrier"}
# These features only make shaders faster. The plain compiler does without them.
SPEED_FEATURES = {*SUBGROUP_FEATURES, "immediates", "shader-f16"}
PREMULTIPLIED_OVER = {"src_factor": "one", "dst_factor": "one-minus-src-alpha", "operation": "add"}


class ShaderError(DeviceError):
    """A shader does not compile on this device. The message names the file, and the line if that is known."""


class Slice(NamedTuple):
    """A range of a buffer to bind, in bytes."""

    buffer: wgpu.GPUBuffer
    offset: int
    size: int


Resources = Mapping[str, Any]  # buffers, slices and texture views, by their names in the shader


class PipelineState(NamedTuple):
    """What a pipeline depends on besides its code."""

    target_formats: tuple[str, ...]  # A compute shader has none.
    blend: bool
    immediate_bytes: int


def ceil_div(amount: int, unit: int) -> int:
    """Divide, rounding up."""
    return -(-amount // unit)


def _with_our_lines(report: str, origins: list[str]) -> str:
    """Rewrite the compiler's report, which counts lines of preprocessed code, to name our files and lines."""
    kept, latest_quote = [], ""
    for line in map(str.strip, report.splitlines()):
        if quote := re.match(r"(\d+) │[ │╭]*(.*)", line):
            latest_quote = f"{origins[int(quote[1]) - 1]}: {quote[2]}"
        elif re.match(r"[│ ]+\^", line):  # Carets point at the line above. Other quotes are only context.
            kept.append(latest_quote)
        elif line and not line.startswith(("┌", "│", "·", "=", "Validation Error", "Caused by", "In wgpu")):
            kept.append(line)
    return "\n".join(kept)


def _group_layout(
    device: wgpu.GPUDevice, bindings: list[dict[str, Any]], stages: int
) -> wgpu.GPUBindGroupLayout:
    """Return the device's one layout for such bindings. Shaders that share it can share bind groups."""
    entries: list[Any] = [{**binding, "visibility": stages} for binding in bindings]
    return per_device(device, repr(entries), lambda: device.create_bind_group_layout(entries=entries))


class LateGroup(NamedTuple):
    """A bind group of `@bind_late` resources. It is kept on the first of them, under its layout."""

    bind_group: wgpu.GPUBindGroup
    other_resources: list[Any]


def bind_ahead(device: wgpu.GPUDevice, buffer: wgpu.GPUBuffer) -> None:
    """Make the bind group for a compute shader's `@bind_late var<storage>` now, so that no frame has to."""
    binding = {"binding": 0, "buffer": {"type": wgsl.BUFFER_TYPES["storage"]}}
    layout = _group_layout(device, [binding], wgpu.ShaderStage.COMPUTE)
    entries: list[Any] = [{"binding": 0, "resource": buffer}]
    attached(buffer)[layout] = LateGroup(device.create_bind_group(layout=layout, entries=entries), [])


class Shader:
    """A compute or render pipeline, with the layout of its resources. `Compiler.shader` makes them.

    A compute shader's entry point is `main`. A render shader's are `vertex` and `fragment`.
    """

    def __init__(
        self,
        device: wgpu.GPUDevice,
        name: str,
        code: str,
        bindings: list[wgsl.Binding],
        state: PipelineState,
        line_origins: Callable[[], list[str]],
    ) -> None:
        self.device = device
        self.name = name
        self.late_names = [binding.name for binding in bindings if binding.group]  # those of @bind_late
        self._code = code
        self._state = state
        self._line_origins = line_origins
        group_count = 1 + max(binding.group for binding in bindings)
        self._groups = [[b for b in bindings if b.group == group] for group in range(group_count)]

        stages = wgpu.ShaderStage.COMPUTE
        if state.target_formats:
            stages = wgpu.ShaderStage.VERTEX | wgpu.ShaderStage.FRAGMENT
        with self._explaining_errors():
            self._group_layouts = [
                _group_layout(device, [binding.layout for binding in group], stages) for group in self._groups
            ]
            self._layout = device.create_pipeline_layout(
                bind_group_layouts=self._group_layouts, immediate_size=state.immediate_bytes
            )

        # A frame's shaders compile side by side, each on a thread. OpenGL has one context, so there we wait.
        pool = ThreadPool(1, finish_at_exit=True)
        self._compiling = pool.submit(self._compile)
        pool.shutdown(wait=device.adapter.info["backend_type"] == "OpenGL")

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        """Turn wgpu's errors into ShaderError, or into DeviceError where the shader is not at fault."""
        try:
            yield
        except wgpu.GPUError as error:
            recording.check_not_lost(self.device)
            lacks_memory = re.search(r"out of memory|not enough memory", str(error), re.IGNORECASE)
            if lacks_memory or isinstance(error, wgpu.GPUOutOfMemoryError):
                raise DeviceError(f"The device has no room for the shader {self.name}") from error
            report = _with_our_lines(str(error), self._line_origins())
            raise ShaderError(f"shaders/{self.name}.wgsl does not compile: {report}") from error

    def _compile(self) -> Any:
        device, state = self.device, self._state
        with self._explaining_errors():
            module = recording.create_shader_module(device, self.name, self._code)
            if not state.target_formats:
                compute: Any = {"module": module, "entry_point": "main"}
                return device.create_compute_pipeline(label=self.name, layout=self._layout, compute=compute)
            blend = {"color": PREMULTIPLIED_OVER, "alpha": PREMULTIPLIED_OVER} if state.blend else None
            targets = [{"format": format, "blend": blend} for format in state.target_formats]
            return device.create_render_pipeline(
                label=self.name,
                layout=self._layout,
                vertex={"module": module, "entry_point": "vertex"},
                fragment={"module": module, "entry_point": "fragment", "targets": targets},
            )

    @cached_property
    def pipeline(self) -> Any:
        """The wgpu pipeline. Asking for it waits for the compiler, and raises the compiler's error."""
        try:
            return self._compiling.result()
        except ShaderError:
            raise
        except DeviceError:  # There was no memory for it then, but there may be now.
            return self._compile()

    def bind(self, resources: Resources, group: int = 0) -> wgpu.GPUBindGroup:
        """Create a bind group from the resources that the shader declares in it. Others are ignored."""
        entries: list[Any] = []
        for binding in self._groups[group]:
            resource = resources[binding.name]
            if isinstance(resource, Slice):
                resource = resource._asdict()
            entries.append({"binding": binding.layout["binding"], "resource": resource})
        return self.device.create_bind_group(layout=self._group_layouts[group], entries=entries)

    def bind_late(self, resources: Resources) -> list[wgpu.GPUBindGroup]:
        """Return the bind groups of the `@bind_late` resources. Each is kept on its first resource."""
        groups = []
        for group, bindings in enumerate(self._groups[1:], start=1):
            first, *others = (resources[binding.name] for binding in bindings)
            made, layout = attached(first), self._group_layouts[group]
            if layout not in made or made[layout].other_resources != others:
                made[layout] = LateGroup(self.bind(resources, group), others)
            groups.append(made[layout].bind_group)
        return groups

    def over(self, groups: int, *bind_groups: wgpu.GPUBindGroup) -> Dispatch:
        """Return a dispatch of at least this many workgroups, with bind groups that already exist.

        If one dimension cannot hold the workgroups, they are laid out in rows, and a few may be surplus.
        """
        limit = self.device.limits["max-compute-workgroups-per-dimension"]
        rows = max(ceil_div(groups, limit), 1)
        if rows > limit:
            raise DeviceError(f"{self.name} needs {groups:,} workgroups; the device's limit is {limit**2:,}")
        return Dispatch(self.name, self, bind_groups, max(ceil_div(groups, rows), 1), rows)

    def dispatch(self, groups: int, resources: Resources) -> Dispatch:
        """Bind the resources, and return a dispatch of at least this many workgroups."""
        return self.over(groups, self.bind(resources))


class Compiler:
    """Makes a device's shaders. The fast compiler uses the device's SPEED_FEATURES, and the plain one none.

    Attributes:
        features: The speed features that its shaders may use.
        traits: The constants that every shader is given.
    """

    __slots__ = ("device", "features", "plain", "traits")

    def __init__(self, device: wgpu.GPUDevice, plain: bool) -> None:
        self.device = device
        self.plain = plain
        self.features = set() if plain else SPEED_FEATURES & device.features
        info = device.adapter.info
        if info["backend_type"] == "Metal" and not info["device"].startswith("Apple"):
            self.features -= SUBGROUP_FEATURES  # AMD's are 64 wide, and naga keeps 32 votes of a ballot.
        if is_cpu(device):
            self.features.discard("shader-f16")  # A CPU would only convert back and forth.
        # A CPU adapter gains nothing from unrolled code, and takes long to compile it.
        self.traits = {"SUBGROUPS": "subgroup" in self.features, "UNROLL": not is_cpu(device)}

    def shader(
        self, name: str, targets: tuple[str, ...] = (), blend: bool = False, **constants: Hashable
    ) -> Shader:
        """Return a shader, which starts to compile when it is first asked for.

        Args:
            name: Its path under shaders/, without ".wgsl".
            targets: The texture formats that a render shader draws into.
            blend: Whether its premultiplied colours are blended over what the targets hold.
            **constants: For the preprocessor in wgsl.py. IMMEDIATE_BYTES is also the size of its immediates.
        """
        device = self.device
        immediate_bytes: Any = constants.get("IMMEDIATE_BYTES", 0)
        state = PipelineState(targets, blend, immediate_bytes)

        def load() -> Shader:
            all_constants = self.traits | constants
            code, bindings = wgsl.source(name, all_constants)
            origins = partial(wgsl.line_origins, name, all_constants)
            # Constants that the shader does not use give the same code, and then the same pipeline.
            return per_device(
                device, (code, state), lambda: Shader(device, name, code, bindings, state, origins)
            )

        return per_device(device, (self, name, state, *constants.items()), load)


def compiler(device: wgpu.GPUDevice, plain: bool = False) -> Compiler:
    """Return the device's fast or plain compiler, unchecked. `trust` gives out checked ones."""
    return per_device(device, (Compiler, plain), lambda: Compiler(device, plain))
