"""The state that frames are made from: the instances, the working memory and the settings."""

from collections.abc import Callable
from typing import Any

import wgpu

from ..camera import Camera
from ..errors import DeviceError
from ..gpu.shaders import Compiler
from .frame_inputs import Colour, Composite, FrameInputs, FrameSetup
from .outputs.table import Output
from .scene.instances import InstanceTable
from .workspace import Workspace


class Drawer:
    """compiler_for gives a method's compiler, or raises DeviceError if the method does not work."""

    def __init__(self, device: wgpu.GPUDevice, method: str, compiler_for: Callable[[str], Compiler]) -> None:
        self.device, self.method, self._compiler_for = device, method, compiler_for
        self.table, self.workspace = InstanceTable(device), Workspace(device)
        self.key_bits, self.max_degree = 24, 4
        self.last_camera: Camera | None = None
        self._longest = device.limits["max-texture-dimension-2d"]
        self._blends_floats = "float32-blendable" in device.features

    def checked(self, camera: Camera) -> Camera:
        if not isinstance(camera, Camera):
            raise TypeError(f"camera must be a Camera; got {type(camera).__name__}")
        if max(camera.width, camera.height) > self._longest:
            raise DeviceError(
                f"{camera.width}x{camera.height} exceeds the device's limit of {self._longest} pixels a side"
            )
        return camera

    def method_for(self, outputs: tuple[Output, ...]) -> str:
        """A rasteriser cannot find a surface, and not every one can sum in float32."""
        for output in outputs:
            if not output.layer or ("32" in output.layer and not self._blends_floats):
                return "tiles"
        return self.method

    def setup(
        self,
        camera: Camera,
        outputs: tuple[Output, ...],
        textures: tuple[str, ...] = (),
        composite: Composite | None = None,
        views: int = 1,
    ) -> FrameSetup:
        method, layout = self.method_for(outputs), self.table.layout()
        compiler = self._compiler_for(method)
        return FrameSetup(
            compiler=compiler,
            method=method,
            views=views,
            size=(camera.width, camera.height),
            projection=camera.projection,
            distorted=any(camera.distortion),
            view_slots=self.workspace.room_for(compiler, layout.room),
            view_rows=1 << len(layout.datasets).bit_length(),
            degree=layout.contents.degree,
            kernels=layout.contents.kernels,
            depth_bits=self.key_bits,
            outputs=outputs,
            textures=textures,
            composite=composite,
        )

    def inputs(
        self,
        camera: Camera,
        background: Colour | None,
        textures: dict[str, Any],
        origin: tuple[int, int] = (0, 0),
    ) -> FrameInputs:
        layout = self.table.layout()
        self.last_camera, layout.latest_frame = camera, None
        return FrameInputs(camera, layout, self.max_degree, background, textures, origin)

    def rows(self, camera: Camera) -> bytes:
        return self.table.seen_from(camera.view[None], camera.K)
