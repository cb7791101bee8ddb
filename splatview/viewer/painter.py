"""Drawing one frame on the canvas: the scene, then the marks, the interface and the text.

The scene's picture is kept in a texture, so that a message or a pointer over the panel costs no splats.
"""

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
from ..render import Renderer, Stats
from .hosts import can_present
from .marks import SCREEN_LINE, Mark, screen_lines
from .text import Rows, typeset

TIMING_INTERVAL = 0.5  # Seconds. Timing a frame waits for the GPU, so the frames in between go untimed.
MAX_STATS_SHARE = 0.1  # Of the viewer's time, for the extra frames that measure the stages.
TEXT_MARGIN = 10  # In logical pixels.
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


class Area(NamedTuple):
    """A rectangle of the canvas, in physical pixels."""

    x: int
    y: int
    width: int
    height: int


class Look(NamedTuple):
    """The viewer's own settings that decide the scene's picture."""

    background: tuple[float, float, float]
    show: str


class Picture(NamedTuple):
    """A texture, ready to be copied to the canvas."""

    texture: wgpu.GPUTexture
    bind_group: wgpu.GPUBindGroup


class Painter:
    """Owns the canvas's wgpu context, and the scene's picture.

    Attributes:
        format: The texture format of the canvas.
        frame_ms: The GPU's time for a recent frame, in milliseconds, once one has been timed.
    """

    def __init__(self, renderer: Renderer, canvas: Any) -> None:
        self._renderer = renderer
        self._device = renderer.device
        self._canvas = canvas
        self._context = canvas.get_wgpu_context()
        if not can_present(self._context, self._device.adapter):
            adapter = renderer.adapter
            raise DeviceError(
                f"{adapter.name} ({adapter.backend}) cannot draw to this window. Install a Vulkan driver for "
                "the display, such as mesa-vulkan-drivers, choose another adapter, or use --serve"
            )
        # The colours of splats and of text are already encoded for the screen.
        self.format = self._context.get_preferred_format(self._device.adapter).removesuffix("-srgb")
        self._context.configure(device=self._device, format=self.format)
        self.frame_ms: float | None = None

        self._pipelines: dict[tuple[str, str], wgpu.GPURenderPipeline] = {}
        self._scene: Picture | None = None
        self._scene_inputs: object = None  # All that the scene's picture was drawn from, but the instances.
        self._scene_grid: Mark | None = None
        self._text: Picture | None = None
        self._text_inputs: object = None
        self._settings: object = None
        self._stats = Stats()
        self._stats_are_stale = False
        self._next_timing = self._next_stats = 0.0

    def paint_scene(self, camera: Camera, look: Look, grid: Mark | None, *, instances_changed: bool) -> None:
        """Bring the scene's picture up to date. The grid goes behind the splats."""
        renderer = self._renderer
        settings = renderer.method, renderer.depth_bits, renderer.max_sh_degree, renderer.budget
        if settings != self._settings:
            self._settings = settings
            self._next_timing = self._next_stats = 0.0
        inputs = camera, look, settings
        if not instances_changed and inputs == self._scene_inputs and grid is self._scene_grid:
            return
        self._scene_inputs = None  # It stays so if the frame fails.

        size = camera.width, camera.height
        if self._scene is None or self._scene.texture.size[:2] != size:
            # Whatever the canvas's format, the renderer can write this texture without a render pass.
            self._scene = self._new_picture(size, "RENDER_ATTACHMENT|STORAGE_BINDING|COPY_SRC")
        encoder, texture = self._device.create_command_encoder(), self._scene.texture
        if grid:
            render_pass = _begin_cleared(encoder, texture, look.background)
            self._draw_marks(render_pass, texture.format, camera, [grid])
            render_pass.end()
        renderer.encode(
            encoder, camera, texture, background=None if grid else look.background, show=look.show
        )
        self._submit_timed(encoder)
        self._scene_inputs, self._scene_grid, self._stats_are_stale = inputs, grid, True

    def bare_picture(self, camera: Camera, look: Look) -> NDArray[np.uint8]:
        """Draw the scene alone, and return its (H, W, 3) pixels."""
        self.paint_scene(camera, look, None, instances_changed=True)
        assert self._scene
        texture = self._scene.texture
        layout = {"bytes_per_row": 4 * texture.width}
        data = self._device.queue.read_texture({"texture": texture}, layout, texture.size)
        return np.frombuffer(data, np.uint8).reshape(texture.height, texture.width, 4)[..., :3]

    @property
    def stats_are_due(self) -> bool:
        """Whether `stats` would measure anew."""
        return self._stats_are_stale and time.monotonic() >= self._next_stats

    def stats(self) -> Stats:
        """Return the counts and the stage times of a recent frame."""
        if self.stats_are_due:
            start, self._stats_are_stale = time.monotonic(), False
            self._stats = self._renderer.stats()
            self._next_stats = start + max(TIMING_INTERVAL, (time.monotonic() - start) / MAX_STATS_SHARE)
        return self._stats

    def present(
        self,
        area: Area,
        camera: Camera,
        marks: Sequence[Mark],
        rows: Rows,
        draw_interface: Callable[[wgpu.GPURenderPassEncoder], None] | None,
    ) -> None:
        """Put the scene's picture on an area of the canvas, and all else over it."""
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

    def _submit_timed(self, encoder: wgpu.GPUCommandEncoder) -> None:
        queue, commands = self._device.queue, [encoder.finish()]
        if time.monotonic() < self._next_timing:
            queue.submit(commands)
            return
        queue.on_submitted_work_done_sync()
        start = time.perf_counter()
        queue.submit(commands)
        queue.on_submitted_work_done_sync()
        is_first = self.frame_ms is None
        self.frame_ms = 1000 * (time.perf_counter() - start)
        # Drivers compile during the first frame, so its time should not stand for long.
        self._next_timing = 0.0 if is_first else time.monotonic() + TIMING_INTERVAL

    def _draw_marks(
        self, render_pass: wgpu.GPURenderPassEncoder, format: str, camera: Camera, marks: Sequence[Mark]
    ) -> None:
        lines = screen_lines(marks, camera, self._canvas.get_pixel_ratio())
        if len(lines):
            vertices = self._device.create_buffer_with_data(data=lines.view(np.uint8), usage="VERTEX")
            render_pass.set_pipeline(self._pipeline("lines", format))
            render_pass.set_vertex_buffer(0, vertices)
            render_pass.draw(4, len(lines))

    def _draw_text(self, render_pass: wgpu.GPURenderPassEncoder, rows: Rows, area: Area) -> None:
        """Put a box of text in the bottom left corner."""
        ratio = self._canvas.get_pixel_ratio()
        margin = min(round(TEXT_MARGIN * ratio), (min(area.width, area.height) - 1) // 2)
        if self._text is None or self._text_inputs != (rows, area, ratio):
            self._text_inputs = rows, area, ratio
            self._text = self._upload(typeset(rows, area.width - 2 * margin, area.height - 2 * margin, ratio))
        width, height, _ = self._text.texture.size
        render_pass.set_viewport(area.x + margin, area.y + area.height - margin - height, width, height, 0, 1)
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
        entries = [{"binding": 0, "resource": texture.create_view()}]
        layout = self._pipeline("stamp", self.format).get_bind_group_layout(0)
        return Picture(texture, self._device.create_bind_group(layout=layout, entries=entries))


def _begin_cleared(
    encoder: wgpu.GPUCommandEncoder, target: wgpu.GPUTexture, color: tuple[float, float, float]
) -> wgpu.GPURenderPassEncoder:
    attachment = wgpu.RenderPassColorAttachment(
        view=target.create_view(), load_op="clear", store_op="store", clear_value=(*color, 1)
    )
    return encoder.begin_render_pass(color_attachments=[attachment])
