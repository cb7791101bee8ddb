"""The interface's colours, sizes and icons. The page and the window both draw from these."""

import math

COLORS = {
    "panel": "#1b1d23",
    "bar": "#15171c",
    "field": "#292c35",
    "hover": "#363a46",
    "border": "#2e313b",
    "text": "#e8eaf0",
    "muted": "#9aa1b2",
    "accent": "#3b6fe8",
    "accent-hover": "#4f80f2",
    "accent-soft": "#25355f",
    "highlight": "#8fb2ff",
    "warning": "#ffcc6e",
    "axis-x": "#f55c61",
    "axis-y": "#73d15c",
    "axis-z": "#5494ff",
}
# In logical pixels. Below the narrow width, the sidebar is folded away until it is asked for.
SIZES = {"bar": 44, "rail": 44, "sidebar": 296, "track": 40, "font": 13, "narrow": 640}

Stroke = list[tuple[float, float]]


def _line(*coordinates: float) -> Stroke:
    """Return a stroke through points, which are given as x, y, x, y and so on."""
    return list(zip(coordinates[::2], coordinates[1::2], strict=True))


def _arc(x: float, y: float, radius: float, start: float = 0, end: float = 360, squash: float = 1) -> Stroke:
    """Return an arc between two angles in degrees, clockwise from the right. `squash` scales its height."""
    steps = max(2, round(abs(end - start) / 15))
    angles = [math.radians(start + (end - start) * step / steps) for step in range(steps + 1)]
    return [
        (round(x + radius * math.cos(angle), 2), round(y + radius * squash * math.sin(angle), 2))
        for angle in angles
    ]


def _box(left: float, top: float, right: float, bottom: float) -> Stroke:
    return _line(left, top, right, top, right, bottom, left, bottom, left, top)


def _mirrored(strokes: list[Stroke]) -> list[Stroke]:
    return [[(24 - x, y) for x, y in stroke] for stroke in strokes]


_CORNERS = [
    _line(4, 8, 4, 4, 8, 4),
    _line(16, 4, 20, 4, 20, 8),
    _line(20, 16, 20, 20, 16, 20),
    _line(8, 20, 4, 20, 4, 16),
]
_EYE = [_arc(12, 17, 10, 210, 330), _arc(12, 7, 10, 30, 150), _arc(12, 12, 2.4)]
_UNDO = [_line(9, 5, 4, 10, 9, 15), [(4, 10), *_arc(15, 14.5, 4.5, -90, 90), (11, 19)]]
_NEXT = [_line(9, 6, 15, 12, 9, 18)]

# Each icon is a list of strokes in a square of 24 units, with y down.
ICONS: dict[str, list[Stroke]] = {
    "pointer": [_line(5, 4, 19, 10.5, 12.7, 12.7, 10.5, 19, 5, 4)],
    "move": [
        _line(12, 3, 12, 21),
        _line(3, 12, 21, 12),
        _line(9.5, 5.5, 12, 3, 14.5, 5.5),
        _line(9.5, 18.5, 12, 21, 14.5, 18.5),
        _line(5.5, 9.5, 3, 12, 5.5, 14.5),
        _line(18.5, 9.5, 21, 12, 18.5, 14.5),
    ],
    "turn": [[*_arc(12, 12, 8, 15, 320), (20, 9)], _line(20, 4, 20, 9, 15, 9)],
    "scale": [_box(4, 13, 11, 20), _line(13, 11, 20, 4), _line(14.5, 4, 20, 4, 20, 9.5)],
    "crop": [_line(7, 3, 7, 17, 21, 17), _line(3, 7, 17, 7, 17, 21)],
    "measure": [
        _line(3, 16, 16, 3, 21, 8, 8, 21, 3, 16),
        _line(6.5, 12.5, 8.5, 14.5),
        _line(9.5, 9.5, 11.5, 11.5),
        _line(12.5, 6.5, 14.5, 8.5),
    ],
    "rectangle": [
        *_CORNERS,
        _line(11, 4, 13, 4),
        _line(11, 20, 13, 20),
        _line(4, 11, 4, 13),
        _line(20, 11, 20, 13),
    ],
    "lasso": [_arc(12, 10, 9, 150, 480, 0.68), _arc(6, 15, 2.2), _line(6.5, 17.3, 7, 19, 6, 21)],
    "brush": [
        _line(9.5, 12.5, 18, 3.5, 20.5, 6, 11.5, 14.5),
        [*_arc(8.5, 16, 3.3, 180, 430), (6.5, 20), (3, 20), (4.7, 18.3), (5.2, 16)],
    ],
    "sphere": [_arc(12, 12, 8.5), _arc(12, 12, 8.5, 0, 180, 0.4)],
    "level": [_line(3, 19, 21, 19), _line(3, 19, 19, 8), _arc(3, 19, 11, -34, 0), _line(21, 11, 21, 15)],
    "home": [_line(3.5, 11.5, 12, 4, 20.5, 11.5), _line(6, 10, 6, 20, 18, 20, 18, 10), _box(10, 14, 14, 20)],
    "frame": [*_CORNERS, _arc(12, 12, 2.8)],
    "grid": [
        _box(4, 4, 20, 20),
        _line(9.3, 4, 9.3, 20),
        _line(14.7, 4, 14.7, 20),
        _line(4, 9.3, 20, 9.3),
        _line(4, 14.7, 20, 14.7),
    ],
    "undo": _UNDO,
    "redo": _mirrored(_UNDO),
    "camera": [_line(3, 8, 7.5, 8, 9, 5, 15, 5, 16.5, 8, 21, 8, 21, 19, 3, 19, 3, 8), _arc(12, 13, 3.2)],
    "save": [_line(12, 4, 12, 15), _line(7.5, 10.5, 12, 15, 16.5, 10.5), _line(4, 16, 4, 20, 20, 20, 20, 16)],
    "help": [_arc(12, 12, 9), [*_arc(12, 9.7, 2.6, 190, 410), (12, 12.7), (12, 13.5)], _arc(12, 16.7, 0.3)],
    "sidebar": [_box(3.5, 5, 20.5, 19), _line(14.5, 5, 14.5, 19)],
    "visible": _EYE,
    "hidden": [*_EYE[:2], _line(4, 4, 20, 20)],
    "play": [_line(8, 5, 19, 12, 8, 19, 8, 5)],
    "pause": [_line(9, 5, 9, 19), _line(15, 5, 15, 19)],
    "next": _NEXT,
    "previous": _mirrored(_NEXT),
    "expanded": [_line(6, 9, 12, 15, 18, 9)],
    "check": [_line(6, 12.5, 10.5, 17, 18, 8)],
    "add": [_line(12, 5, 12, 19), _line(5, 12, 19, 12)],
    "close": [_line(6, 6, 18, 18), _line(18, 6, 6, 18)],
    "delete": [
        _line(4, 7, 20, 7),
        _line(6, 7, 7, 20, 17, 20, 18, 7),
        _line(9.5, 7, 9.5, 4, 14.5, 4, 14.5, 7),
    ],
    "copy": [_box(9, 9, 20, 20), _line(5.5, 15, 4, 15, 4, 4, 15, 4, 15, 5.5)],
    "search": [_arc(10.5, 10.5, 6.5), _line(15.3, 15.3, 20, 20)],
}
