"""Marks: the lines and dots that the viewer draws with the splats, such as boxes, handles and the grid."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..camera import Camera, Matrix
from ..camera.rotations import upright_frame

Color = tuple[float, float, float]

YELLOW = (1.0, 0.8, 0.43)
BLUE = (0.4, 0.75, 1.0)
AXIS_COLORS = ((0.96, 0.36, 0.38), (0.45, 0.82, 0.36), (0.33, 0.58, 1.0))  # X, Y and Z.
CIRCLE_SEGMENTS = 48
RIM_OPACITY = 0.55

# A box's corner is a choice of the low or the high side on each axis. An edge changes one choice.
BOX_CORNERS = np.array(list(itertools.product((0, 1), repeat=3)))
BOX_EDGES = [pair for pair in itertools.combinations(range(8), 2) if (pair[0] ^ pair[1]).bit_count() == 1]
# Points 0 to 3 of a frustum are the corners of its picture, and point 4 is the eye.
FRUSTUM_EDGES = [(0, 1), (1, 2), (2, 3), (3, 0), (4, 0), (4, 1), (4, 2), (4, 3)]

# One line as shaders/viewer/lines.wgsl reads it. Lengths are in physical pixels.
SCREEN_LINE = np.dtype(
    [("ends", "f4", (2, 2)), ("color", "f4", 4), ("radius", "f4"), ("picture_size", "f4", 2)]
)


class Mark(NamedTuple):
    """Line segments of one style.

    Attributes:
        lines: The ends of each segment: (N, 2, 3) in the world, or (N, 2, 2) in the picture's pixels.
        color: Red, green and blue, from 0 to 1.
        radius: Half the width of a line, in logical pixels.
        opacity: One value, or one for each segment.
        has_rim: Whether a dark rim sets the lines off from any picture.
    """

    lines: Matrix
    color: Color
    radius: float = 1
    opacity: float | Matrix = 1
    has_rim: bool = True


def dots(points: ArrayLike, color: Color, radius: float = 5) -> Mark:
    """Return a dot at each world point. A dot is a line of no length."""
    return Mark(np.reshape(points, (-1, 1, 3)).repeat(2, axis=1), color, radius)


def segments(points: Matrix) -> Matrix:
    """Return the (N - 1, 2, D) segments that join N points."""
    return np.stack([points[:-1], points[1:]], axis=1)


def polyline(points: Matrix, color: Color, radius: float = 1) -> Mark:
    return Mark(segments(points), color, radius)


def unit_circle() -> Matrix:
    """Return (N, 2) points round the origin, of which the last is the first."""
    angles = np.linspace(0, math.tau, CIRCLE_SEGMENTS + 1)
    return np.column_stack([np.cos(angles), np.sin(angles)])


def ring(centre: Matrix, axis: Matrix, radius: float) -> Matrix:
    """Return (N, 3) points of a circle about a unit axis, in the direction of a positive rotation."""
    return centre + radius * unit_circle() @ upright_frame(axis)[:2]


def box_edges(box: Matrix) -> Matrix:
    """Return the (12, 2, 3) edges of a box, given its low and high corner."""
    return box[BOX_CORNERS, range(3)][BOX_EDGES]


def frusta(cameras: Sequence[Camera], depth: float) -> Matrix:
    """Return the (N, 8, 2, 3) edges of a pyramid for each camera, from its eye to this depth."""
    corners = np.array([(-1, -1, 1), (1, -1, 1), (1, 1, 1), (-1, 1, 1), (0, 0, 0)])
    edges = np.zeros((len(cameras), len(FRUSTUM_EDGES), 2, 3))
    for index, camera in enumerate(cameras):
        slopes = np.array([camera.width, camera.height]) / 2 / np.diag(camera.K)[:2]
        slopes /= max(1, slopes.max())  # A wide lens would give a huge pyramid.
        pose = np.linalg.inv(camera.view)
        axes = pose[:3, :3] / np.linalg.norm(pose[:3, :3], axis=0)
        edges[index] = (depth * corners * [*slopes, 1] @ axes.T + pose[:3, 3])[FRUSTUM_EDGES]
    return edges


def project_lines(lines: Matrix, camera: Camera) -> tuple[Matrix, NDArray[np.bool_]]:
    """Return the (M, 2, 2) pixels of the world's lines that are in front of a camera, and which those are."""
    beyond_near = lines @ camera.view[2, :3] + camera.view[2, 3] - camera.near
    in_front = beyond_near.max(axis=1) > 0
    lines, beyond_near = lines[in_front], beyond_near[in_front, :, None]
    # An end that is behind the near plane slides along its line up to that plane.
    behind = np.maximum(-beyond_near, 0)
    fraction = behind / np.maximum(behind + beyond_near[:, ::-1], 1e-30)
    return camera.project(lines + (lines[:, ::-1] - lines) * fraction)[..., :2], in_front


def pixel_distances(lines: Matrix, camera: Camera, pixel: Matrix) -> Matrix:
    """Return how far a pixel is from each of the world's (N, 2, 3) lines; infinity for those behind."""
    ends, in_front = project_lines(lines, camera)
    along, offsets = ends[:, 1] - ends[:, 0], pixel - ends[:, 0]
    fraction = (offsets * along).sum(axis=1) / np.maximum((along * along).sum(axis=1), 1e-30)
    distances = np.full(len(lines), np.inf)
    distances[in_front] = np.linalg.norm(offsets - along * fraction.clip(0, 1)[:, None], axis=1)
    return distances


def screen_lines(marks: Sequence[Mark], camera: Camera, pixel_ratio: float) -> NDArray[np.void]:
    """Return a `SCREEN_LINE` for each line that is in front of the camera."""
    parts = [np.zeros(0, SCREEN_LINE)]
    for mark in marks:
        ends, opacities = mark.lines, np.broadcast_to(mark.opacity, len(mark.lines))
        if mark.lines.shape[2] == 3:
            ends, in_front = project_lines(mark.lines, camera)
            opacities = opacities[in_front]
        part = np.zeros(len(ends), SCREEN_LINE)
        part["ends"] = ends
        part["color"][:, :3] = mark.color
        part["color"][:, 3] = opacities
        part["radius"] = mark.radius * pixel_ratio
        part["picture_size"] = camera.width, camera.height
        if mark.has_rim:  # All the rims go first, so that none cuts across a joint.
            rims = part.copy()
            rims["color"] *= (0, 0, 0, RIM_OPACITY)
            rims["radius"] += pixel_ratio
            parts.append(rims)
        parts.append(part)
    return np.concatenate(parts)
