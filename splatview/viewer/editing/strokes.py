"""The drags that select splats: a rectangle, a lasso, a brush and a sphere."""

import math

import numpy as np
from PIL import Image, ImageDraw

from ...camera import Camera, Matrix
from ..marks import YELLOW, Mark, polyline, ring, segments
from .masks import Mask
from .selection import Selection

MIN_STEP = 2  # Pixels between two points of a lasso.
BRUSH_OPACITY = 0.12  # Of one segment. Several overlap at each pixel.


class Stroke:
    """A drag in the picture, which shows its outline as it goes and selects when it ends."""

    def __init__(self, camera: Camera, start: Matrix) -> None:
        self.camera = camera
        self.points = [start]

    def move(self, pixel: Matrix) -> None:
        self.points.append(pixel)

    def marks(self) -> list[Mark]:
        return [polyline(np.array([*self.points, self.points[0]]), YELLOW, 0.75)]

    def select(self, selection: Selection, mode: str) -> None:
        selection.select_region(self.camera, self._region(), mode)

    def _region(self) -> Mask:
        image = Image.new("L", (self.camera.width, self.camera.height))
        # Pillow puts a pixel's centre at whole coordinates, and a camera half a pixel further on.
        self._draw(ImageDraw.Draw(image), [(x - 0.5, y - 0.5) for x, y in self.points])
        return np.asarray(image).view(bool)

    def _draw(self, pen: ImageDraw.ImageDraw, points: list[tuple[float, float]]) -> None:
        if len(points) > 2:
            pen.polygon(points, fill=1)


class RectangleStroke(Stroke):
    def move(self, pixel: Matrix) -> None:
        start = self.points[0]
        self.points = [start, np.array([pixel[0], start[1]]), pixel, np.array([start[0], pixel[1]])]


class LassoStroke(Stroke):
    def move(self, pixel: Matrix) -> None:
        if math.dist(pixel, self.points[-1]) >= MIN_STEP:
            self.points.append(pixel)


class BrushStroke(Stroke):
    def __init__(self, camera: Camera, start: Matrix, radius: float, pixel_ratio: float) -> None:
        """`radius` is in logical pixels."""
        super().__init__(camera, start)
        self._radius = radius
        self._pixel_ratio = pixel_ratio

    def move(self, pixel: Matrix) -> None:
        # The last point follows the pointer, and is left behind once it is far enough from the one before.
        if len(self.points) > 1 and math.dist(*self.points[-2:]) < self._radius * self._pixel_ratio / 2:
            self.points.pop()
        self.points.append(pixel)

    def marks(self) -> list[Mark]:
        lines = segments(np.array([self.points[0], *self.points]))
        return [Mark(lines, YELLOW, self._radius, BRUSH_OPACITY, has_rim=False)]

    def _draw(self, pen: ImageDraw.ImageDraw, points: list[tuple[float, float]]) -> None:
        radius = self._radius * self._pixel_ratio
        pen.line(points, fill=1, width=round(2 * radius))
        for point in points:
            pen.circle(point, radius, fill=1)


class SphereStroke(Stroke):
    """A sphere about the point of the scene where the drag began, which reaches to the pointer."""

    def __init__(self, camera: Camera, start: Matrix, centre: Matrix) -> None:
        super().__init__(camera, start)
        self._centre = centre
        self._radius = 0.0

    def move(self, pixel: Matrix) -> None:
        depth = self.camera.project(self._centre)[2]
        radius = math.dist(self._centre, self.camera.unproject(pixel[0], pixel[1], depth))
        self._radius = radius if math.isfinite(radius) else self._radius

    def marks(self) -> list[Mark]:
        towards_eye = self.camera.position - self._centre
        outline = ring(self._centre, towards_eye / np.linalg.norm(towards_eye), self._radius)
        meridians = np.concatenate([segments(ring(self._centre, axis, self._radius)) for axis in np.eye(3)])
        return [Mark(meridians, YELLOW, 0.5, 0.6, has_rim=False), polyline(outline, YELLOW, 0.75)]

    def select(self, selection: Selection, mode: str) -> None:
        if self._radius:
            selection.select_sphere(self.camera, self._centre, self._radius, mode)
