"""Messages and the help as an image, for a canvas that has neither HTML nor Dear ImGui to draw them."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageFont

from .theme import COLORS

Rows = Sequence[tuple[str, str]]  # Each row has a label, which may be empty, and a text.

FONT_SIZE = 15  # In logical pixels.
MIN_FONT_SIZE = 8
LINE_HEIGHT = 1.45  # In font sizes.
MARGIN = 10  # In logical pixels.


def text_box(rows: Rows, width: int, height: int, pixel_ratio: float) -> tuple[Image.Image, tuple[int, int]]:
    """Return the rows as a box for the bottom left of a picture of this size, and its top left pixel."""
    margin = min(round(MARGIN * pixel_ratio), (min(width, height) - 1) // 2)
    box = typeset(rows, width - 2 * margin, height - 2 * margin, pixel_ratio)
    return box, (margin, height - margin - box.height)


def typeset(rows: Rows, width: int, height: int, pixel_ratio: float) -> Image.Image:
    """Return the rows in a box of at most this size. To fit, they are wrapped, then shrunk, then cut."""
    for logical_size in range(FONT_SIZE, MIN_FONT_SIZE - 1, -1):
        size = max(1, round(logical_size * pixel_ratio))
        font, line_height = ImageFont.load_default(size), round(size * LINE_HEIGHT)
        indent = size + max(font.getlength(f"{label}      ") if label else 0 for label, _ in rows)
        lines = []
        for label, text in rows:
            character_width = 1.1 * font.getlength(text) / max(len(text), 1)
            columns = int((width - indent - size) / max(character_width, 0.1))
            for number, line in enumerate(textwrap.wrap(text, max(1, columns), break_on_hyphens=False)):
                lines.append((label if number == 0 else "", line))
        box_height = len(lines) * line_height + size
        if box_height <= height:
            break
    box_width = round(indent + max((font.getlength(line) for _, line in lines), default=0)) + size
    image = Image.new("RGBA", (min(box_width, width), min(box_height, height)), COLORS["panel"] + "e6")
    pen = ImageDraw.Draw(image)
    for number, (label, line) in enumerate(lines):
        middle = size / 2 + (number + 0.5) * line_height
        pen.text((size, middle), label, COLORS["warning"], font, anchor="lm")
        pen.text((indent, middle), line, COLORS["text"], font, anchor="lm")
    return image
