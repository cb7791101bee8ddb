"""Compiled shaders, kept with their device, whose resources are bound by name."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any, NamedTuple, TypeVar

import wgpu

from ..errors import DeviceError
from . import native, wgsl
from .adapters import is_cpu
from .native import Dispatch

T = TypeVar("T")


class Slice(NamedTuple):
    """Part of a buffer, to bind."""

    buffer: wgpu.GPUBuffer
    offset: int
    size: int


Resources = Mapping[str, wgpu.GPUBuffer | wgpu.GPUTextureView | Slice]


def per_device(device: wgpu.GPUDevice, key: Hashable, make: Callable[[], T]) -> T:
    """Make something once for a device. It lives on the device, so it is freed with it."""
    made = vars(device).setdefault("_splatview", {})
    if key not in made:
        made[key] = make()
    return made[key]


def has_subgroups(device: wgpu.GPUDevice) -> bool:
    return "subgroup" in device.features


def ceil_div(amount: int, unit: int) -> int:
    return -(-amount // unit)


class Shader:
    """A module and the layout of the resources that it declares."""

    def __init__(self, device: wgpu.GPUDevice, name: str, constants: wgsl.Constants, stages: int) -> None:
        self.device, self.name = device, name
        # A CPU adapter gains nothing from unrolled code, and takes long to compile it.
        traits = {"SUBGROUPS": has_subgroups(device), "UNROLL": not is_cpu(device)}
        code = wgsl.source(name, {**traits, **constants})
        self.module = native.trusted_module(device, name, code)
        found = wgsl.bindings(code)
        self._groups = [[b for b in found if b.group == group] for group in sorted({b.group for b in found})]
        self._layouts = [
            device.create_bind_group_layout(entries=[{**b.layout, "visibility": stages} for b in group])
            for group in self._groups
        ]
        immediates = int(constants.get("IMMEDIATE_BYTES", 0))
        self.layout = device.create_pipeline_layout(
            bind_group_layouts=self._layouts, immediate_size=immediates
        )

    def bind(self, resources: Resources, group: int = 0) -> wgpu.GPUBindGroup:
        """A bind group of those resources that the shader names."""
        entries: list[Any] = []
        for binding in self._groups[group]:
            resource = resources[binding.name]
            entry = resource._asdict() if isinstance(resource, Slice) else resource
            entries.append({"binding": binding.layout["binding"], "resource": entry})
        return self.device.create_bind_group(layout=self._layouts[group], entries=entries)


class Kernel(Shader):
    """A compute shader whose entry point is main."""

    def __init__(self, device: wgpu.GPUDevice, name: str, constants: wgsl.Constants) -> None:
        super().__init__(device, name, constants, wgpu.ShaderStage.COMPUTE)
        stage = {"module": self.module, "entry_point": "main"}
        self.pipeline = device.create_compute_pipeline(label=name, layout=self.layout, compute=stage)

    def over(self, groups: int, *bind_groups: wgpu.GPUBindGroup) -> Dispatch:
        """A dispatch of at least this many workgroups, in rows where one dimension is too short."""
        longest = self.device.limits["max-compute-workgroups-per-dimension"]
        rows = max(1, ceil_div(groups, longest))
        if rows > longest:
            raise DeviceError(
                f"{self.name} needs {groups:,} workgroups; the device's limit is {longest**2:,}"
            )
        return Dispatch(self.name, self.pipeline, bind_groups, max(1, ceil_div(groups, rows)), rows)

    def dispatch(self, groups: int, resources: Resources) -> Dispatch:
        return self.over(groups, self.bind(resources))


def kernel(device: wgpu.GPUDevice, name: str, **constants: bool | int | float) -> Kernel:
    return per_device(device, (name, *constants.items()), lambda: Kernel(device, name, constants))


class Drawing(Shader):
    """A render pipeline whose entry points are vertex and fragment."""

    def __init__(
        self,
        device: wgpu.GPUDevice,
        name: str,
        formats: tuple[str, ...],
        blend: bool,
        constants: wgsl.Constants,
    ) -> None:
        super().__init__(device, name, constants, wgpu.ShaderStage.VERTEX | wgpu.ShaderStage.FRAGMENT)
        over = {"src_factor": "one", "dst_factor": "one-minus-src-alpha", "operation": "add"}
        targets = [{"format": f, "blend": {"color": over, "alpha": over} if blend else None} for f in formats]
        self.pipeline = device.create_render_pipeline(
            label=name,
            layout=self.layout,
            vertex={"module": self.module, "entry_point": "vertex"},
            fragment={"module": self.module, "entry_point": "fragment", "targets": targets},
        )


def drawing(
    device: wgpu.GPUDevice, name: str, formats: tuple[str, ...], blend: bool, **constants: bool | int | float
) -> Drawing:
    """With blend, the fragments' premultiplied colours go over what the targets hold."""
    key = (name, formats, blend, *constants.items())
    return per_device(device, key, lambda: Drawing(device, name, formats, blend, constants))
