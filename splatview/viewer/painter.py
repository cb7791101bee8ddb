"""One frame on the canvas: the scene, then the marks, the panel and the text.

The scene's picture is kept, so that a message or a pointer over the panel does not cost a whole frame.
"""

import time
from collections.abc import Callable, Sequence
from importlib import resources
from typing import Any, NamedTuple

import wgpu
from PIL import Image

from ..camera import Camera
from ..errors import DeviceError
from ..render import Renderer, Stats
from .hosts import can_present
from .marks import Mark, on_screen
from .text import Rows, typeset

Encode = Callable[[wgpu.GPUCommandEncoder, wgpu.GPUTexture], None]

TIMING_INTERVAL = 0.5  # seconds; timing a frame waits for the GPU, so the frames between go untimed
STATS_SHARE = 0.1  # of the time, at most, goes to the extra frames that measure the stages
TEXT_MARGIN = 10  # logical pixels
OVER = {"src_factor": "src-alpha", "dst_factor": "one-minus-src-alpha", "operation": "add"}
KEEP = {"src_factor": "zero", "dst_factor": "one", "operation": "add"}
LINE_LAYOUT = {
    "array_stride": 40,
    "step_mode": "instance",
    "attributes": [
        {"shader_location": place, "offset": 16 * place, "format": f"float32x{count}"}
        for place, count in enumerate((4, 4, 2))
    ],
}


class Picture(NamedTuple):
    texture: wgpu.GPUTexture
    bind_group: wgpu.GPUBindGroup


class Painter:
    def __init__(self, renderer: Renderer, canvas: Any, encode: Encode) -> None:
        self._renderer, self._device, self._canvas, self._encode = renderer, renderer.device, canvas, encode
        self._context = canvas.get_wgpu_context()
        if not can_present(self._context, self._device.adapter):
            adapter = renderer.adapter
            raise DeviceError(
                f"{adapter.name} ({adapter.backend}) cannot draw to this window. Install a Vulkan driver for "
                "the display, such as mesa-vulkan-drivers, choose another adapter, or use --serve"
            )
        # Splat colours are already encoded for the screen, and so are those of the text.
        self.format = self._context.get_preferred_format(self._device.adapter).removesuffix("-srgb")
        self._context.configure(device=self._device, format=self.format)
        self._pipeline = self._new_pipeline("stamp")
        self._line_pipeline: wgpu.GPURenderPipeline | None = None
        self.frame_ms: float | None = None
        self._scene: Picture | None = None
        self._text: Picture | None = None
        self._view: object = None  # what the scene's picture was drawn from
        self._words: object = None  # and the text's
        self._settings: object = None
        self._stats = Stats()
        self._stats_stale = False
        self._next_timing = self._next_stats = 0.0

    def paint_scene(self, camera: Camera, look: object, *, changed: bool) -> None:
        """Bring the scene's picture up to date, if the scene changed or the view did."""
        renderer, size = self._renderer, (camera.width, camera.height)
        order = renderer.depth_bits, renderer.refines_order
        settings = renderer.method, order, renderer.max_sh_degree, renderer.budget
        if settings != self._settings:
            self._settings, changed = settings, True
            self.measure_soon()
        view = camera, look
        if not changed and view == self._view:
            return
        self._view = None  # until the picture is good again
        if self._scene is None or self._scene.texture.size[:2] != size:
            # Whatever the window's format: the renderer writes such a texture without a render pass.
            self._scene = self._new_picture(size, "RENDER_ATTACHMENT|STORAGE_BINDING|COPY_SRC")
        encoder = self._device.create_command_encoder()
        self._encode(encoder, self._scene.texture)
        self._submit_timed(encoder)
        self._view, self._stats_stale = view, True

    def scene_pixels(self) -> bytes:
        """The scene's picture as rows of RGBA."""
        assert self._scene
        texture = self._scene.texture
        layout = {"bytes_per_row": 4 * texture.width}
        return bytes(self._device.queue.read_texture({"texture": texture}, layout, texture.size))

    def measure_soon(self) -> None:
        self._next_timing = self._next_stats = 0.0

    @property
    def stats_due(self) -> bool:
        return self._stats_stale and time.monotonic() >= self._next_stats

    def stats(self) -> Stats:
        """The counts and stage times of a recent frame."""
        if self.stats_due:
            start, self._stats_stale = time.monotonic(), False
            self._stats = self._renderer.stats()
            self._next_stats = start + max(TIMING_INTERVAL, (time.monotonic() - start) / STATS_SHARE)
        return self._stats

    def present(
        self,
        camera: Camera,
        marks: Sequence[Mark],
        rows: Rows,
        panel: Callable[[wgpu.GPURenderPassEncoder], None] | None,
    ) -> None:
        encoder, target = self._device.create_command_encoder(), self._context.get_current_texture()
        attachment = wgpu.RenderPassColorAttachment(
            view=target.create_view(), load_op="clear", store_op="store", clear_value=(0, 0, 0, 1)
        )
        render_pass = encoder.begin_render_pass(color_attachments=[attachment])
        if self._scene:
            self._stamp(render_pass, self._scene)
        if marks:
            self._draw_marks(render_pass, camera, marks)
        if panel:
            panel(render_pass)
            render_pass.set_scissor_rect(0, 0, target.width, target.height)
        if rows:
            self._write(render_pass, rows, target.width, target.height)
        render_pass.end()
        self._device.queue.submit([encoder.finish()])

    def _submit_timed(self, encoder: wgpu.GPUCommandEncoder) -> None:
        queue, commands = self._device.queue, [encoder.finish()]
        if time.monotonic() < self._next_timing:
            queue.submit(commands)
            return
        queue.on_submitted_work_done_sync()
        start = time.perf_counter()
        queue.submit(commands)
        queue.on_submitted_work_done_sync()
        first, self.frame_ms = self.frame_ms is None, 1000 * (time.perf_counter() - start)
        # Drivers compile during the first frame, so its time should not stand for long.
        self._next_timing = 0.0 if first else time.monotonic() + TIMING_INTERVAL

    def _draw_marks(
        self, render_pass: wgpu.GPURenderPassEncoder, camera: Camera, marks: Sequence[Mark]
    ) -> None:
        if len(lines := on_screen(marks, camera, self._canvas.get_pixel_ratio())):
            self._line_pipeline = self._line_pipeline or self._new_pipeline("lines", LINE_LAYOUT)
            render_pass.set_pipeline(self._line_pipeline)
            render_pass.set_vertex_buffer(0, self._device.create_buffer_with_data(data=lines, usage="VERTEX"))
            render_pass.draw(4, len(lines))

    def _write(self, render_pass: wgpu.GPURenderPassEncoder, rows: Rows, width: int, height: int) -> None:
        """Put a box of text in the bottom left corner."""
        ratio = self._canvas.get_pixel_ratio()
        margin = min(round(TEXT_MARGIN * ratio), (min(width, height) - 1) // 2)
        if self._text is None or self._words != (rows, width, height, ratio):
            self._words = rows, width, height, ratio
            self._text = self._uploaded(typeset(rows, width - 2 * margin, height - 2 * margin, ratio))
        box_width, box_height, _ = self._text.texture.size
        render_pass.set_viewport(margin, height - margin - box_height, box_width, box_height, 0, 1)
        self._stamp(render_pass, self._text)

    def _stamp(self, render_pass: wgpu.GPURenderPassEncoder, picture: Picture) -> None:
        render_pass.set_pipeline(self._pipeline)
        render_pass.set_bind_group(0, picture.bind_group)
        render_pass.draw(3)

    def _uploaded(self, image: Image.Image) -> Picture:
        picture = self._new_picture(image.size, "COPY_DST")
        layout = {"bytes_per_row": 4 * image.width}
        self._device.queue.write_texture(
            {"texture": picture.texture}, image.tobytes(), layout, (*image.size, 1)
        )
        return picture

    def _new_pipeline(self, name: str, *buffers: Any) -> wgpu.GPURenderPipeline:
        source = resources.files("splatview.shaders").joinpath(f"viewer/{name}.wgsl").read_text("utf-8")
        shader = self._device.create_shader_module(code=source)
        return self._device.create_render_pipeline(
            layout="auto",
            vertex={"module": shader, "buffers": buffers},
            primitive={"topology": "triangle-strip"},
            fragment={
                "module": shader,
                "targets": [{"format": self.format, "blend": {"color": OVER, "alpha": KEEP}}],
            },
        )

    def _new_picture(self, size: tuple[int, int], usage: str) -> Picture:
        texture = self._device.create_texture(
            size=(*size, 1), format="rgba8unorm", usage=f"{usage}|TEXTURE_BINDING"
        )
        entries = [{"binding": 0, "resource": texture.create_view()}]
        layout = self._pipeline.get_bind_group_layout(0)
        return Picture(texture, self._device.create_bind_group(layout=layout, entries=entries))
