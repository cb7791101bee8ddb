"""The theme in Dear ImGui's terms: its colours, its typeface and its icons."""

from importlib import resources
from typing import Any

from imgui_bundle import imgui
from PIL import ImageColor

from ..theme import COLORS, ICONS, SIZES

Point = tuple[float, float]

FONT_SIZE = SIZES["font"] + 2  # ImGui measures a whole line, where CSS measures the letters.
CONTROL_HEIGHT = 26
ROUNDING = 5
GAP = 6
# The theme's colour for each of ImGui's.
STYLE_COLORS = {
    "text": ("text",),
    "muted": ("text_disabled",),
    "panel": ("window_bg", "popup_bg", "scrollbar_bg"),
    "field": ("frame_bg", "button"),
    "hover": ("frame_bg_hovered", "frame_bg_active", "button_hovered", "header_hovered", "scrollbar_grab"),
    "border": ("border", "separator"),
    "accent": ("slider_grab", "text_selected_bg", "button_active", "header_active"),
    "accent-hover": ("slider_grab_active", "nav_cursor"),
    "accent-soft": ("header",),
}


def rgba(color: str, alpha: float = 1) -> imgui.ImVec4:
    """Return one of the theme's colours by its name, or any CSS colour."""
    red, green, blue = ImageColor.getrgb(COLORS.get(color, color))[:3]
    return imgui.ImVec4(red / 255, green / 255, blue / 255, alpha)


def packed(color: str, alpha: float = 1) -> int:
    """Return a colour as draw lists take it, dimmed inside a disabled widget."""
    return imgui.get_color_u32(rgba(color, alpha))


def apply_theme() -> None:
    """Style the current ImGui context."""
    font = resources.files("imgui_bundle").joinpath("assets/fonts/Roboto/Roboto-Regular.ttf")
    imgui.get_io().fonts.add_font_from_file_ttf(str(font), FONT_SIZE)
    style = imgui.get_style()
    style.frame_rounding = style.grab_rounding = style.popup_rounding = style.scrollbar_rounding = ROUNDING
    style.frame_padding = imgui.ImVec2(7, (CONTROL_HEIGHT - FONT_SIZE) / 2)
    style.item_spacing = imgui.ImVec2(GAP, GAP)
    style.window_min_size = imgui.ImVec2(1, 1)
    style.window_border_size = 0
    style.scrollbar_size = 9
    style.disabled_alpha = 0.4
    for color, names in STYLE_COLORS.items():
        for name in names:
            style.set_color_(getattr(imgui.Col_, name), rgba(color))


def draw_icon(name: str, centre: Point, size: float, color: int) -> None:
    draw_list, scale = imgui.get_window_draw_list(), size / 24
    for stroke in ICONS[name]:
        points: list[Any] = [(centre[0] + (x - 12) * scale, centre[1] + (y - 12) * scale) for x, y in stroke]
        is_closed = points[0] == points[-1]
        flags = imgui.ImDrawFlags_.closed if is_closed else 0
        draw_list.add_polyline(points[:-1] if is_closed else points, color, thickness=1.4, flags=flags)


def draw_text(words: str, left: float, middle: float, color: int) -> None:
    """Draw one line of text, centred on a height. Unlike a widget's label, it may hold any characters."""
    imgui.get_window_draw_list().add_text((round(left), round(middle - FONT_SIZE / 2)), color, words)


def text_width(words: str) -> float:
    return imgui.calc_text_size(words).x


def shortened(words: str, width: float) -> str:
    """Return the words, cut short with an ellipsis if they are wider than this."""
    if text_width(words) <= width:
        return words
    kept = min(len(words), max(int(width / 3), 0))  # No letter is narrower than three pixels.
    while kept and text_width(words[:kept] + "…") > width:
        kept -= 1
    return words[:kept] + "…" if kept else ""
