"""Compiled shaders, kept with their device, whose resources are bound by name."""

import os
from collections.abc import Callable, Hashable, Mapping
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import wgpu

from ..common.threads import Helpers
from ..errors import DeviceError
from . import native, wgsl
from .adapters import is_cpu
from .native import Dispatch

T = TypeVar("T")
SUBGROUP_FEATURES = {"subgroup", "subgroup-barrier"}
SHORTCUTS = {*SUBGROUP_FEATURES, "immediates", "shader-f16"}  # features that only make shaders faster
OVER = {"src_factor": "one", "dst_factor": "one-minus-src-alpha", "operation": "add"}


class Slice(NamedTuple):
    """Part of a buffer, to bind."""

    buffer: wgpu.GPUBuffer
    offset: int
    size: int


Resources = Mapping[str, Any]  # buffers, slices and texture views


def per_device(device: wgpu.GPUDevice, key: Hashable, make: Callable[[], T]) -> T:
    """Make something once for a device. It lives on the device, so it is freed with it."""
    made = vars(device).setdefault("_splatview", {})
    if key not in made:
        made[key] = make()
    return made[key]


def ceil_div(amount: int, unit: int) -> int:
    return -(-amount // unit)


class Shader:
    """A pipeline, and the layout of its resources: in compute, or with targets, from vertex to fragment."""

    def __init__(
        self, device: wgpu.GPUDevice, name: str, code: str, bindings: list[wgsl.Binding], state: Any
    ) -> None:
        self.device, self.name = device, name
        formats, blend, immediates = state
        stages = wgpu.ShaderStage.VERTEX | wgpu.ShaderStage.FRAGMENT if formats else wgpu.ShaderStage.COMPUTE
        self._groups = [
            [b for b in bindings if b.group == n] for n in range(1 + max(b.group for b in bindings))
        ]
        self._layouts = [
            device.create_bind_group_layout(entries=[{**b.layout, "visibility": stages} for b in group])
            for group in self._groups
        ]
        self.late_names = [binding.name for binding in bindings if binding.group]
        layout = device.create_pipeline_layout(bind_group_layouts=self._layouts, immediate_size=immediates)

        def build() -> Any:
            if os.environ.get("SPLATVIEW_BOUNDS_CHECKS") == "1":
                module = device.create_shader_module(label=name, code=code)
            else:
                module = native.trusted_module(device, name, code)
            if not formats:
                compute = {"module": module, "entry_point": "main"}
                return device.create_compute_pipeline(label=name, layout=layout, compute=compute)
            targets = [
                {"format": f, "blend": {"color": OVER, "alpha": OVER} if blend else None} for f in formats
            ]
            vertex, fragment = ({"module": module, "entry_point": entry} for entry in ("vertex", "fragment"))
            return device.create_render_pipeline(
                label=name, layout=layout, vertex=vertex, fragment={**fragment, "targets": targets}
            )

        # A frame's shaders compile side by side, which a first start gains most from. GL has one context.
        pool = Helpers(1)
        self._pipeline = pool.submit(build)
        pool.shutdown(wait=device.adapter.info["backend_type"] == "OpenGL")

    @cached_property
    def handle(self) -> Any:
        """The native pipeline. It waits for the compiler, and raises its error."""
        return self._pipeline.result()._internal

    def bind(self, resources: Resources, group: int = 0) -> wgpu.GPUBindGroup:
        """A bind group of those resources that the shader names."""
        entries: list[Any] = []
        for binding in self._groups[group]:
            resource = resources[binding.name]
            entry = resource._asdict() if isinstance(resource, Slice) else resource
            entries.append({"binding": binding.layout["binding"], "resource": entry})
        return self.device.create_bind_group(layout=self._layouts[group], entries=entries)

    def bind_late(self, resources: Resources) -> list[wgpu.GPUBindGroup]:
        """The groups after the first. Each is made once, and lasts as long as its resource."""
        groups = []
        for group, name in enumerate(self.late_names, 1):
            made = resources[name].__dict__.setdefault("_splatview", {})
            groups.append(made.get(self) or made.setdefault(self, self.bind(resources, group)))
        return groups

    def over(self, groups: int, *bind_groups: wgpu.GPUBindGroup) -> Dispatch:
        """A dispatch of at least this many workgroups, in rows where one dimension is too short."""
        longest = self.device.limits["max-compute-workgroups-per-dimension"]
        rows = ceil_div(groups, longest) or 1
        if rows > longest:
            raise DeviceError(
                f"{self.name} needs {groups:,} workgroups; the device's limit is {longest**2:,}"
            )
        return Dispatch(self.name, self, bind_groups, ceil_div(groups, rows) or 1, rows)

    def dispatch(self, groups: int, resources: Resources) -> Dispatch:
        return self.over(groups, self.bind(resources))


class Compiler:
    """Makes a device's shaders: with the shortcuts that it offers or, if plain, with none."""

    def __init__(self, device: wgpu.GPUDevice, plain: bool) -> None:
        self.device, self.plain = device, plain
        self.features = set() if plain else SHORTCUTS & device.features
        info = device.adapter.info
        if info["backend_type"] == "Metal" and not info["device"].startswith("Apple"):
            self.features -= SUBGROUP_FEATURES  # AMD's are 64 wide, and naga keeps 32 votes of a ballot
        if is_cpu(device):
            self.features.discard("shader-f16")  # it would only convert back and forth
        # A CPU adapter gains nothing from unrolled code, and takes long to compile it.
        self.traits = {"SUBGROUPS": "subgroup" in self.features, "UNROLL": not is_cpu(device)}

    def shader(
        self, name: str, targets: tuple[str, ...] = (), blend: bool = False, **constants: Hashable
    ) -> Shader:
        """targets are the formats that it draws into; with blend, premultiplied colours go over theirs."""
        device, state = self.device, (targets, blend, constants.get("IMMEDIATE_BYTES", 0))

        def load() -> Shader:
            code, bindings = wgsl.source(name, self.traits | constants)
            return per_device(device, (code, state), lambda: Shader(device, name, code, bindings, state))

        return per_device(device, (self, name, state, *constants.items()), load)


def compiler(device: wgpu.GPUDevice, plain: bool = False) -> Compiler:
    return per_device(device, (Compiler, plain), lambda: Compiler(device, plain))
