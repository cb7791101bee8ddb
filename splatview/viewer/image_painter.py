"""Drawing a frame from captures with Pillow, on a machine that has no graphics driver at all."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from ..camera import Camera
from ..render import Renderer
from .marks import YELLOW, Mark, screen_lines
from .painter import Area, Look, Painter
from .text import Rows, text_box

HIGHLIGHT_OPACITY = 0.7


class ImagePainter(Painter):
    """Hands the canvas a finished image. It cannot draw Dear ImGui, but a page draws its own interface."""

    def __init__(self, renderer: Renderer, canvas: Any) -> None:
        super().__init__(renderer, canvas)
        self._context = canvas.get_bitmap_context()
        self._scene = Image.new("RGB", (1, 1))

    def present(
        self,
        area: Area,
        camera: Camera,
        marks: Sequence[Mark],
        rows: Rows,
        draw_interface: Callable[[Any], None] | None,
    ) -> None:
        ratio = self._canvas.get_pixel_ratio()
        image = self._scene.resize((area.width, area.height), Image.Resampling.BILINEAR)
        _draw_marks(image, marks, camera, ratio)
        if rows:
            box, corner = text_box(rows, area.width, area.height, ratio)
            image.paste(box, corner, box)
        self._context.set_bitmap(np.asarray(image.convert("RGBA")))

    def _draw_scene(self, camera: Camera, look: Look, grid: Mark | None, *, is_timed: bool) -> float:
        start, capture = time.perf_counter(), self._renderer.capture
        if look.show == "normals":
            image = capture(camera, normals=True).normals_image()
        elif look.show == "ids":
            image = capture(camera, ids=True).ids_image(by="instance")
        elif look.show != "colour":
            image = capture(camera, depth="median" if look.show == "median" else "expected").depth_image()
        elif grid:
            image = Image.new("RGB", (camera.width, camera.height), _as_bytes(look.background))
            _draw_marks(image, [grid], camera, self.scale * self._canvas.get_pixel_ratio())
            image = Image.fromarray(capture(camera, background=np.asarray(image)).rgb)
        else:
            image = Image.fromarray(capture(camera, background=look.background).rgb)
        self._highlight_selection(image, camera)
        self._scene = image
        return time.perf_counter() - start

    def _scene_pixels(self) -> NDArray[np.uint8]:
        return np.asarray(self._scene)

    def _highlight_selection(self, image: Image.Image, camera: Camera) -> None:
        """Tint the image where selected splats lie. Captures have no highlight, so those are drawn alone."""
        instances = [instance for instance in self._renderer.instances if instance.visible]
        if all(instance.selected is None for instance in instances):
            return
        hidden_masks = {instance: instance.hidden for instance in instances}
        try:
            for instance, hidden in hidden_masks.items():
                if instance.selected is None:
                    instance.visible = False
                else:
                    instance.hidden = ~instance.selected if hidden is None else ~instance.selected | hidden
            coverage = self._renderer.capture(camera, background=None).rgba[..., 3]
        finally:
            for instance, hidden in hidden_masks.items():
                instance.visible, instance.hidden = True, hidden
        image.paste(_as_bytes(YELLOW), mask=Image.fromarray((coverage * HIGHLIGHT_OPACITY).astype(np.uint8)))


def _draw_marks(image: Image.Image, marks: Sequence[Mark], camera: Camera, pixel_ratio: float) -> None:
    lines, pen = screen_lines(marks, camera, pixel_ratio), ImageDraw.Draw(image, "RGBA")
    # Pillow would walk every pixel of a line that runs far outside the image.
    lines = lines[(np.abs(lines["ends"]) < 8 * max(image.size)).all(axis=(1, 2))]
    for ends, color, radius in zip(
        *(lines[field].tolist() for field in ("ends", "color", "radius")), strict=True
    ):
        pen.line([*ends[0], *ends[1]], _as_bytes(color), max(round(2 * radius), 1))
        if radius > 2:
            pen.circle(ends[1], radius, _as_bytes(color))


def _as_bytes(color: Sequence[float]) -> tuple[int, ...]:
    return tuple(round(255 * channel) for channel in color)
