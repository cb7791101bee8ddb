"""Lines and dots in the world, drawn over the splats: boxes, the ruler and the camera path."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..camera import Camera, Matrix

YELLOW, BLUE = (1.0, 0.8, 0.43), (0.4, 0.75, 1.0)
CORNERS = np.array(list(itertools.product((0, 1), repeat=3)))
EDGES = [pair for pair in itertools.combinations(range(8), 2) if (pair[0] ^ pair[1]).bit_count() == 1]


class Mark(NamedTuple):
    lines: Matrix  # (N, 2, 3)
    colour: tuple[float, float, float]
    radius: float = 1  # logical pixels


def dots(points: ArrayLike, colour: tuple[float, float, float]) -> Mark:
    return Mark(np.reshape(points, (-1, 1, 3)).repeat(2, axis=1), colour, 5)


def polyline(points: Matrix, colour: tuple[float, float, float]) -> Mark:
    return Mark(np.stack([points[:-1], points[1:]], axis=1), colour)


def box_edges(box: Matrix) -> Matrix:
    return box[CORNERS, range(3)][EDGES]


def on_screen(marks: Sequence[Mark], camera: Camera, pixel_ratio: float) -> NDArray[np.float32]:
    """A row for each line in front of the camera, as viewer/lines.wgsl takes them."""
    rows = [np.zeros((0, 10))]
    for lines, colour, radius in marks:
        beyond = lines @ camera.view[2, :3] + camera.view[2, 3] - camera.near
        lines, beyond = lines[beyond.max(axis=1) > 0], beyond[beyond.max(axis=1) > 0, :, None]
        # An end behind the near plane slides along its line up to that.
        behind = np.maximum(-beyond, 0)
        ends = lines + (lines[:, ::-1] - lines) * behind / np.maximum(behind + beyond[:, ::-1], 1e-30)
        style = *colour, radius * pixel_ratio, camera.width, camera.height
        rows.append(np.hstack([camera.project(ends)[..., :2].reshape(-1, 4), np.tile(style, (len(ends), 1))]))
    return np.vstack(rows).astype(np.float32)
