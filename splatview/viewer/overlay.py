"""Text on top of the picture: messages and the help. Pillow sets it, so it needs no extra."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from importlib import resources

import wgpu
from PIL import Image, ImageDraw, ImageFont

Rows = Sequence[tuple[str, str]]  # a label, which may be empty, and a text

FONT_SIZE, SMALLEST_FONT = 15, 8  # logical pixels
LINE_HEIGHT = 1.45  # in font sizes
BOX, LABEL, TEXT = (24, 26, 32, 225), (255, 205, 110, 255), (240, 240, 240, 255)
OVER = {"src_factor": "src-alpha", "dst_factor": "one-minus-src-alpha", "operation": "add"}
KEEP = {"src_factor": "zero", "dst_factor": "one", "operation": "add"}


def typeset(rows: Rows, width: int, height: int, pixel_ratio: float) -> Image.Image:
    """The rows in a box no larger than the given size: wrapped, then in smaller type, then cut."""
    for logical in range(FONT_SIZE, SMALLEST_FONT - 1, -1):
        size = max(1, round(logical * pixel_ratio))
        font, leading = ImageFont.load_default(size), round(size * LINE_HEIGHT)
        indent = size + max(font.getlength(f"{label}      ") if label else 0 for label, _ in rows)
        lines = []
        for label, text in rows:
            columns = (width - indent - size) * len(text) / max(1, 1.1 * font.getlength(text))
            wrapped = textwrap.wrap(text, max(1, int(columns)), break_on_hyphens=False)
            lines += [("" if number else label, line) for number, line in enumerate(wrapped)]
        if len(lines) * leading + size <= height:
            break
    right = round(indent + max((font.getlength(line) for _, line in lines), default=0)) + size
    image = Image.new("RGBA", (min(right, width), min(len(lines) * leading + size, height)), BOX)
    pen = ImageDraw.Draw(image)
    for number, (label, line) in enumerate(lines):
        middle = size / 2 + (number + 0.5) * leading
        pen.text((size, middle), label, LABEL, font, anchor="lm")
        pen.text((indent, middle), line, TEXT, font, anchor="lm")
    return image


class Overlay:
    """Draws a box of text in the bottom left corner, and sets it anew only when it changes."""

    def __init__(self, device: wgpu.GPUDevice, format: str) -> None:
        self._device = device
        source = resources.files("splatview.shaders").joinpath("viewer/overlay.wgsl").read_text("utf-8")
        shader = device.create_shader_module(code=source)
        self._pipeline = device.create_render_pipeline(
            layout="auto",
            vertex={"module": shader},
            fragment={
                "module": shader,
                "targets": [{"format": format, "blend": {"color": OVER, "alpha": KEEP}}],
            },
        )
        self._made_for: object = None

    def draw(
        self, render_pass: wgpu.GPURenderPassEncoder, rows: Rows, size: tuple[int, int], ratio: float
    ) -> None:
        margin = min(round(10 * ratio), (min(size) - 1) // 2)
        if self._made_for != (rows, size, ratio):
            self._made_for = rows, size, ratio
            self._upload(typeset(rows, size[0] - 2 * margin, size[1] - 2 * margin, ratio))
        render_pass.set_viewport(margin, size[1] - margin - self._size[1], *self._size, 0, 1)
        render_pass.set_pipeline(self._pipeline)
        render_pass.set_bind_group(0, self._bind_group)
        render_pass.draw(3)

    def _upload(self, image: Image.Image) -> None:
        device, extent = self._device, (*image.size, 1)
        texture = device.create_texture(size=extent, format="rgba8unorm", usage="TEXTURE_BINDING|COPY_DST")
        device.queue.write_texture(
            {"texture": texture}, image.tobytes(), {"bytes_per_row": 4 * image.width}, extent
        )
        self._size = image.size
        self._bind_group = device.create_bind_group(
            layout=self._pipeline.get_bind_group_layout(0),
            entries=[{"binding": 0, "resource": texture.create_view()}],
        )
