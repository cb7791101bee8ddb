"""One frame on the canvas: the scene, then the text and the panel."""

from __future__ import annotations

import time
from functools import cached_property
from typing import TYPE_CHECKING

import wgpu

from ..errors import DeviceError
from .overlay import Overlay, Rows

if TYPE_CHECKING:
    from .panel import Panel
    from .viewer import Viewer

TIMING_INTERVAL = 0.5  # seconds; timing a frame waits for the GPU, so the frames between go untimed


class Painter:
    def __init__(self, viewer: Viewer) -> None:
        self._viewer, self._device = viewer, viewer.renderer.device
        self._context = viewer.canvas.get_wgpu_context()
        try:
            # Splat colours are already encoded for the screen, and so are those of the text.
            self.format = self._context.get_preferred_format(self._device.adapter).removesuffix("-srgb")
            self._context.configure(device=self._device, format=self.format)
        except (RuntimeError, IndexError, ValueError) as error:
            raise DeviceError(
                f"{viewer.renderer.adapter.name} cannot draw to this window; choose another adapter, "
                f"or view in a browser with --serve ({error})"
            ) from error
        self.frame_ms: float | None = None
        self.visible = 0
        self.stage_ms: dict[str, float] = {}
        self._next_timing = 0.0

    @cached_property
    def _overlay(self) -> Overlay:
        return Overlay(self._device, self.format)

    def time_next_frame(self) -> None:
        self._next_timing = 0.0

    def paint_scene(self) -> None:
        queue, encoder = self._device.queue, self._device.create_command_encoder()
        self._viewer.encode(encoder, self._context.get_current_texture())
        commands = [encoder.finish()]
        if time.monotonic() < self._next_timing:
            queue.submit(commands)
            return
        queue.on_submitted_work_done_sync()
        start = time.perf_counter()
        queue.submit(commands)
        queue.on_submitted_work_done_sync()
        first, self.frame_ms = self.frame_ms is None, 1000 * (time.perf_counter() - start)
        stats = self._viewer.renderer.stats()
        self.visible, self.stage_ms = stats.visible, stats.stage_ms
        # Drivers compile during the first frame, so its time should not stand for long.
        self._next_timing = 0.0 if first else time.monotonic() + TIMING_INTERVAL

    def paint_on_top(self, rows: Rows, panel: Panel | None) -> None:
        if not rows and not panel:
            return
        encoder, texture = self._device.create_command_encoder(), self._context.get_current_texture()
        attachment = wgpu.RenderPassColorAttachment(
            view=texture.create_view(), load_op="load", store_op="store"
        )
        render_pass = encoder.begin_render_pass(color_attachments=[attachment])
        if panel:
            panel.draw(render_pass)
            render_pass.set_scissor_rect(0, 0, texture.width, texture.height)
        if rows:
            self._overlay.draw(render_pass, rows, texture.size[:2], self._viewer.canvas.get_pixel_ratio())
        render_pass.end()
        self._device.queue.submit([encoder.finish()])
