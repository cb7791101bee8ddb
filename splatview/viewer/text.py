"""Messages and the help as a picture. Pillow sets it, so it needs no extra."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageFont

Rows = Sequence[tuple[str, str]]  # a label, which may be empty, and a text

FONT_SIZE, SMALLEST_FONT = 15, 8  # logical pixels
LINE_HEIGHT = 1.45  # in font sizes
BOX, LABEL, TEXT = (24, 26, 32, 225), (255, 205, 110, 255), (240, 240, 240, 255)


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
