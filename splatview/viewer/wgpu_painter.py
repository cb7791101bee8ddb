"""Drawing a frame with wgpu: the scene, then the marks, the text and the interface."""

import time
from collections.abc import Callable, Sequence
from importlib import resources
from typing import Any, NamedTuple

import numpy as np
import wgpu
from numpy.typing import NDArray
from PIL import Image

from ..camera import Camera
from ..errors import DeviceError
from ..gpu import describe
from ..render import Renderer
from ..render.method_choice import CPU
from .hosts import can_present
from .marks import SCREEN_LINE, Mark, screen_lines
from .painter import Area, Look, Painter
from .text import Rows, text_box

# Colours are blended over the target, whose alpha stays as it is.
BLEND = {
    "color": {"src_factor": "src-alpha", "dst_factor": "one-minus-src-alpha", "operation": "add"},
    "alpha": {"src_factor": "zero", "dst_factor": "one", "operation": "add"},
}
LINE_LAYOUT = {
    "array_stride": SCREEN_LINE.itemsize,
    "step_mode": "instance",
    "attributes": [
        {"shader_location": 0, "offset": 0, "format": "float32x4"},
        {"shader_location": 1, "offset": 16, "format": "float32x4"},
        {"shader_location": 2, "offset": 32, "format": "float32"},
        {"shader_location": 3, "offset": 36, "format": "float32x2"},
    ],
}


class Picture(NamedTuple):
    """A texture, ready to be copied to the canvas."""

    texture: wgpu.GPUTexture
    bind_group: wgpu.GPUBindGroup


class WgpuPainter(Painter):
    """Owns the canvas's wgpu context, and keeps the scene's picture in a texture.

    Attributes:
        format: The texture format of the canvas.
    """

    def __init__(self, renderer: Renderer, canvas: Any) -> None:
        super().__init__(renderer, canvas)
        self._device = renderer.device
        self._context = canvas.get_wgpu_context()
        if not can_present(self._context, self._device.adapter):
            adapter = describe(self._device)
            raise DeviceError(
                f"{adapter.name} ({adapter.backend}) cannot draw to this window. Install a Vulkan driver for "
                "the display, such as mesa-vulkan-drivers, choose another adapter, or use --serve"
            )
        # The colours of splats and of text are already encoded for the screen.
        self.format = self._context.get_preferred_format(self._device.adapter).removesuffix("-srgb")
        self._context.configure(device=self._device, format=self.format)

        self._pipelines: dict[tuple[str, str], wgpu.GPURenderPipeline] = {}
        self._sampler = self._device.create_sampler(mag_filter="linear")
        self._scene: Picture | None = None
        self._text: Picture | None = None
        self._text_corner = 0, 0
        self._text_inputs: object = None

    def present(
        self,
        area: Area,
        camera: Camera,
        marks: Sequence[Mark],
        rows: Rows,
        draw_interface: Callable[[wgpu.GPURenderPassEncoder], None] | None,
    ) -> None:
        encoder, target = self._device.create_command_encoder(), self._context.get_current_texture()
        render_pass = _begin_cleared(encoder, target, (0, 0, 0))
        render_pass.set_viewport(*area, 0, 1)
        if self._scene:
            self._stamp(render_pass, self._scene)
        self._draw_marks(render_pass, self.format, camera, marks)
        if rows:
            self._draw_text(render_pass, rows, area)
        if draw_interface:
            render_pass.set_viewport(0, 0, target.width, target.height, 0, 1)
            draw_interface(render_pass)
        render_pass.end()
        self._device.queue.submit([encoder.finish()])

    def _draw_scene(self, camera: Camera, look: Look, grid: Mark | None, *, is_timed: bool) -> float:
        size, queue = (camera.width, camera.height), self._device.queue
        if self._scene is None or self._scene.texture.size[:2] != size:
            # Whatever the canvas's format, the renderer can write this texture without a render pass.
            self._scene = self._new_picture(size, "RENDER_ATTACHMENT|STORAGE_BINDING|COPY_SRC")
        encoder, texture = self._device.create_command_encoder(), self._scene.texture
        if grid:
            render_pass = _begin_cleared(encoder, texture, look.background)
            self._draw_marks(render_pass, texture.format, camera, [grid], self.scale)
            render_pass.end()
        if is_timed:
            queue.on_submitted_work_done_sync()
        start = time.perf_counter()
        background = None if grid else look.background
        self._renderer.encode(encoder, camera, texture, background=background, show=look.show)
        commands = encoder.finish()
        if self._renderer.method != CPU:  # That method draws while it encodes. The others only record.
            start = time.perf_counter()
        queue.submit([commands])
        if is_timed:
            queue.on_submitted_work_done_sync()
        return time.perf_counter() - start

    def _scene_pixels(self) -> NDArray[np.uint8]:
        assert self._scene
        texture = self._scene.texture
        layout = {"bytes_per_row": 4 * texture.width}
        data = self._device.queue.read_texture({"texture": texture}, layout, texture.size)
        return np.frombuffer(data, np.uint8).reshape(texture.height, texture.width, 4)[..., :3]

    def _draw_marks(
        self,
        render_pass: wgpu.GPURenderPassEncoder,
        format: str,
        camera: Camera,
        marks: Sequence[Mark],
        scale: float = 1,
    ) -> None:
        lines = screen_lines(marks, camera, scale * self._canvas.get_pixel_ratio())
        if len(lines):
            vertices = self._device.create_buffer_with_data(data=lines.view(np.uint8), usage="VERTEX")
            render_pass.set_pipeline(self._pipeline("lines", format))
            render_pass.set_vertex_buffer(0, vertices)
            render_pass.draw(4, len(lines))

    def _draw_text(self, render_pass: wgpu.GPURenderPassEncoder, rows: Rows, area: Area) -> None:
        ratio = self._canvas.get_pixel_ratio()
        if self._text is None or self._text_inputs != (rows, area, ratio):
            box, self._text_corner = text_box(rows, area.width, area.height, ratio)
            self._text, self._text_inputs = self._upload(box), (rows, area, ratio)
        (left, top), (width, height, _) = self._text_corner, self._text.texture.size
        render_pass.set_viewport(area.x + left, area.y + top, width, height, 0, 1)
        self._stamp(render_pass, self._text)

    def _stamp(self, render_pass: wgpu.GPURenderPassEncoder, picture: Picture) -> None:
        render_pass.set_pipeline(self._pipeline("stamp", self.format))
        render_pass.set_bind_group(0, picture.bind_group)
        render_pass.draw(3)

    def _upload(self, image: Image.Image) -> Picture:
        picture = self._new_picture(image.size, "COPY_DST")
        layout = {"bytes_per_row": 4 * image.width}
        self._device.queue.write_texture(
            {"texture": picture.texture}, image.tobytes(), layout, (*image.size, 1)
        )
        return picture

    def _pipeline(self, name: str, format: str) -> wgpu.GPURenderPipeline:
        """Return the pipeline of a shader in `shaders/viewer/`, for a target of this format."""
        if (name, format) not in self._pipelines:
            source = resources.files("splatview.shaders").joinpath(f"viewer/{name}.wgsl").read_text("utf-8")
            shader = self._device.create_shader_module(code=source)
            self._pipelines[name, format] = self._device.create_render_pipeline(
                layout="auto",
                vertex={"module": shader, "buffers": [LINE_LAYOUT] if name == "lines" else []},
                primitive={"topology": "triangle-strip"},
                fragment={"module": shader, "targets": [{"format": format, "blend": BLEND}]},
            )
        return self._pipelines[name, format]

    def _new_picture(self, size: tuple[int, int], usage: str) -> Picture:
        texture = self._device.create_texture(
            size=(*size, 1), format="rgba8unorm", usage=f"{usage}|TEXTURE_BINDING"
        )
        entries = [
            {"binding": 0, "resource": texture.create_view()},
            {"binding": 1, "resource": self._sampler},
        ]
        layout = self._pipeline("stamp", self.format).get_bind_group_layout(0)
        return Picture(texture, self._device.create_bind_group(layout=layout, entries=entries))


def _begin_cleared(
    encoder: wgpu.GPUCommandEncoder, target: wgpu.GPUTexture, color: tuple[float, float, float]
) -> wgpu.GPURenderPassEncoder:
    attachment = wgpu.RenderPassColorAttachment(
        view=target.create_view(), load_op="clear", store_op="store", clear_value=(*color, 1)
    )
    return encoder.begin_render_pass(color_attachments=[attachment])
