"""The tools: what a drag or a click in the picture does, in place of moving the view."""

import math
from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np

from ...camera import Camera, Matrix
from ...camera.rotations import rotation_about
from ...render import Hit, Instance, Renderer
from ..marks import YELLOW, Mark, box_edges, dots, polyline, unit_circle
from ..rig import affine, camera_axes
from .handles import Handle, crop_handles, handle_at, move_handles, turn_handles
from .history import Edits, Step
from .objects import SceneObjects, about_point
from .selection import Selection
from .strokes import BrushStroke, LassoStroke, RectangleStroke, SphereStroke, Stroke


class Tool(NamedTuple):
    key: str
    label: str
    advice: str


SELECTING_ADVICE = "Shift adds, Ctrl subtracts, and a right drag orbits"
# A tool's name is also that of its icon.
TOOLS = {
    "move": Tool("1", "Move", "Drag an arrow to move along its axis, or drag the object itself"),
    "turn": Tool("2", "Turn", "Drag a ring to turn about its axis, or drag the object itself"),
    "scale": Tool("3", "Scale", "Drag an object to the right to enlarge it"),
    "crop": Tool("4", "Crop", "Click an object, and drag the dots on its box"),
    "measure": Tool("5", "Measure", "Click two points"),
    "level": Tool("0", "Level", "Click three points of the floor, far apart"),
    "rectangle": Tool("6", "Select with a rectangle", f"Drag a rectangle. {SELECTING_ADVICE}"),
    "lasso": Tool("7", "Select with a lasso", f"Draw round the splats. {SELECTING_ADVICE}"),
    "brush": Tool("8", "Select with a brush", f"Paint over the splats. {SELECTING_ADVICE}"),
    "sphere": Tool(
        "9", "Select with a sphere", f"Drag outwards from a point of the scene. {SELECTING_ADVICE}"
    ),
}
HANDLES = {"move": move_handles, "turn": turn_handles, "crop": crop_handles}
SELECTING_TOOLS = ("rectangle", "lasso", "brush", "sphere")
POINTS_NEEDED = {"measure": 2, "level": 3}


Drag = Callable[[Matrix], None]  # It takes each pixel of the picture that the pointer moves to.


class Press(NamedTuple):
    """Where and how the pointer went down."""

    camera: Camera
    pixel: Matrix
    pixel_ratio: float
    up: Matrix
    modifiers: Collection[str]


def hit_at(renderer: Renderer, camera: Camera, pixel: Matrix) -> Hit | None:
    """Return the splat at a pixel, which may lie outside the picture."""
    x, y = math.floor(pixel[0]), math.floor(pixel[1])
    return renderer.pick(camera, x, y) if 0 <= x < camera.width and 0 <= y < camera.height else None


class Tools:
    """The tool in the user's hand, and the points that were clicked with it.

    Attributes:
        brush_radius: In logical pixels.
        pointer: The pixel that the pointer is over, while the brush is in hand.
    """

    def __init__(
        self, objects: SceneObjects, edits: Edits, selection: Selection, level: Callable[[Matrix], None]
    ) -> None:
        """`level` levels the scene, given three points of its floor."""
        self._objects = objects
        self._edits = edits
        self._selection = selection
        self._level = level
        self.brush_radius = 24.0
        self.pointer: Matrix | None = None
        self._stroke: Stroke | None = None
        self._stroke_mode = "new"
        self._name: str | None = None
        # Each point is in its instance's own space, so that it follows the instance.
        self._points: list[tuple[Instance, Matrix]] = []

    @property
    def name(self) -> str | None:
        """A key of `TOOLS`, or None while a drag only moves the view."""
        return self._name

    @name.setter
    def name(self, name: str | None) -> None:
        if "level" in (name, self._name):  # The ruler's ends are kept, but are no points of the floor.
            self._points = []
        self._name = name
        self.pointer = self._stroke = None

    @property
    def selects(self) -> bool:
        return self.name in SELECTING_TOOLS

    @property
    def takes_points(self) -> bool:
        """Whether each click places a point."""
        return self.name in POINTS_NEEDED

    def grab(self, press: Press) -> Drag | None:
        """Return what a drag from here does, or None if it should move the view."""
        if self.selects:
            return self._begin_stroke(press)
        handle = handle_at(self._handles(press.camera, press.pixel_ratio), *press[:3])
        if handle:
            return self._edit_by_drag(lambda pixel: handle.drag(press.pixel, pixel))
        if self.name in ("move", "turn", "scale"):
            hit = hit_at(self._objects.renderer, press.camera, press.pixel)
            return self._grab_object(hit, press) if hit else None
        return None

    def release(self) -> None:
        """End a drag. A stroke then selects what it covers."""
        stroke, self._stroke = self._stroke, None
        if stroke:
            stroke.select(self._selection, self._stroke_mode)

    def cancel(self) -> None:
        """Drop a stroke, as when a second finger turns it into a pinch."""
        self._stroke = None

    def click(self, camera: Camera, pixel: Matrix) -> None:
        """Place a point, or choose the object under the pointer."""
        hit = hit_at(self._objects.renderer, camera, pixel) if self.name and not self.selects else None
        if hit is None:
            return
        if self.name not in POINTS_NEEDED:
            self._edits.selected = hit.instance
            return
        placed = len(self._world_points())
        if placed != len(self._points) or placed == POINTS_NEEDED[self.name]:
            self._points = []
        transform = hit.instance.transform
        point = np.linalg.lstsq(transform[:3, :3], hit.position - transform[:3, 3])[0]
        self._points.append((hit.instance, point.astype(np.float64)))
        if self.name == "level" and len(self._points) == POINTS_NEEDED["level"]:
            floor, self._points = self._world_points(), []
            self._level(floor)
            self.name = None

    @property
    def distance(self) -> float | None:
        """The distance between the two measured points, in the scene's units."""
        points = self._world_points()
        return math.dist(*points) if len(points) == 2 else None

    @property
    def status(self) -> str:
        """The measurement, or else how to use the tool."""
        if self.name == "measure" and self.distance is not None:
            return f"Distance: {self.distance:.5g}"
        return TOOLS[self.name].advice if self.name else ""

    def marks(self, camera: Camera, pixel_ratio: float) -> list[Mark]:
        if self.selects:
            marks = self._stroke.marks() if self._stroke else []
            if self.name == "brush" and self.pointer is not None:
                outline = self.pointer + self.brush_radius * pixel_ratio * unit_circle()
                marks.append(polyline(outline, YELLOW, 0.75))
            return marks
        if self.takes_points:
            points = self._world_points()
            return [polyline(points, YELLOW), dots(points, YELLOW)]
        instance = self._edits.selected
        if self.name is None or instance is None:
            return []
        item = self._objects.of(instance)
        edges = item.to_world(box_edges(item.crop_box))
        box = Mark(edges, YELLOW) if self.name == "crop" else Mark(edges, YELLOW, 0.5, 0.6, has_rim=False)
        return [box, *(mark for handle in self._handles(camera, pixel_ratio) for mark in handle.marks)]

    def _handles(self, camera: Camera, pixel_ratio: float) -> list[Handle]:
        instance = self._edits.selected
        if self.name not in HANDLES or instance is None:
            return []
        return HANDLES[self.name](self._objects.of(instance), camera, pixel_ratio)

    def _begin_stroke(self, press: Press) -> Drag | None:
        camera, pixel = press.camera, press.pixel
        if self.name == "sphere":
            hit = hit_at(self._objects.renderer, camera, pixel)
            self._stroke = SphereStroke(camera, pixel, np.array(hit.position, np.float64)) if hit else None
        elif self.name == "brush":
            self._stroke = BrushStroke(camera, pixel, self.brush_radius, press.pixel_ratio)
        else:
            self._stroke = (
                RectangleStroke(camera, pixel) if self.name == "rectangle" else LassoStroke(camera, pixel)
            )
        if "Shift" in press.modifiers:
            self._stroke_mode = "add"
        elif "Control" in press.modifiers or "Meta" in press.modifiers:
            self._stroke_mode = "subtract"
        else:
            self._stroke_mode = self._selection.mode
        return self._stroke.move if self._stroke else None

    def _edit_by_drag(self, edit_at: Callable[[Matrix], Step]) -> Drag:
        """Return a drag whose edits are undone as one step."""

        def move(pixel: Matrix) -> None:
            with self._edits.gesture(move):
                self._edits.apply(edit_at(pixel))

        return move

    def _grab_object(self, hit: Hit, press: Press) -> Drag:
        """Return a drag of the object itself, which is not bound to one of the world's axes."""
        self._edits.selected = hit.instance
        tool, camera, start = self.name, press.camera, hit.instance.transform
        centre = self._objects.of(hit.instance).centre
        x, y, depth = camera.project(hit.position)

        def edit_at(pixel: Matrix) -> Step:
            dx, dy = pixel - press.pixel
            if tool == "move":
                change = affine(np.eye(3), camera.unproject(x + dx, y + dy, depth) - hit.position)
            elif tool == "scale":
                factor = math.exp(2 * np.clip((dx - dy) / camera.height, -3, 3))
                change = about_point(centre, factor * np.eye(3))
            elif abs(dx) >= abs(dy):  # It turns about one axis at a time, so that it can stay upright.
                change = about_point(centre, rotation_about(press.up, math.tau * dx / camera.height))
            else:
                right = camera_axes(camera)[0]
                change = about_point(centre, rotation_about(right, math.tau * dy / camera.height))
            return {(hit.instance, "transform"): change @ start}

        return self._edit_by_drag(edit_at)

    def _world_points(self) -> Matrix:
        instances = self._objects.renderer.instances
        points = [owner.transform[:3] @ [*point, 1] for owner, point in self._points if owner in instances]
        return np.reshape(points, (-1, 3))
