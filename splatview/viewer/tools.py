"""What the pointer does to objects: move, turn, scale, crop and measure."""

import math
from collections.abc import Callable

import numpy as np

from ..camera import Camera, Matrix
from ..camera.rotations import rotation_about
from ..common.arrays import unit
from ..render import Hit, Instance, Renderer
from .edits import Edits, about_centre, crop_box, to_world
from .marks import YELLOW, Mark, box_edges, dots, polyline

Drag = Callable[[Matrix], None]  # takes the pointer's offset from where it went down, in physical pixels

ADVICE = {
    "move": "Drag an object",
    "turn": "Drag an object sideways, or up and down",
    "scale": "Drag an object to the right or left",
    "crop": "Click an object, and drag the dots on its box",
    "measure": "Click two points",
}
GRIP = 16  # logical pixels about a dot


def hit_at(renderer: Renderer, camera: Camera, pixel: Matrix) -> Hit | None:
    x, y = map(math.floor, pixel)
    return renderer.pick(camera, x, y) if 0 <= x < camera.width and 0 <= y < camera.height else None


def _handles(box: Matrix) -> Matrix:
    """The middles of a box's faces: (side, axis, 3)."""
    return np.where(np.eye(3, dtype=bool), box[:, None], box.mean(axis=0))


class Tools:
    def __init__(self, renderer: Renderer, edits: Edits) -> None:
        self.name: str | None = None  # a key of ADVICE
        self._renderer, self._edits = renderer, edits
        self._ruler: list[tuple[Instance, Matrix]] = []  # in each object's own space, so as to follow it

    def grab(self, camera: Camera, pixel: Matrix, up: Matrix, pixel_ratio: float) -> Drag | None:
        """What a drag from this pixel does. None leaves it to the view."""
        if self.name in (None, "measure"):
            return None
        if self.name == "crop":
            instance = self._edits.selected
            return self._grab_face(instance, camera, pixel, GRIP * pixel_ratio) if instance else None
        if (hit := hit_at(self._renderer, camera, pixel)) is None:
            return None
        instance = self._edits.selected = hit.instance
        tool, start, (x, y, depth) = self.name, instance.transform, camera.project(hit.position)

        def drag(offset: Matrix) -> None:
            linear, shift, (across, down) = np.eye(3), np.zeros(3), offset / camera.height
            if tool == "move":
                shift = camera.unproject(x + offset[0], y + offset[1], depth) - hit.position
            elif tool == "scale":
                linear *= math.exp(2 * np.clip(across - down, -3, 3))
            elif abs(across) >= abs(down):  # one axis at a time, so that an upright object stays so
                linear = rotation_about(up, math.tau * across)
            else:
                linear = rotation_about(unit(camera.view[0, :3]), math.tau * down)
            self._edits.change(instance, gesture=drag, transform=about_centre(instance, start, linear, shift))

        return drag

    def _grab_face(self, instance: Instance, camera: Camera, pixel: Matrix, grip: float) -> Drag | None:
        start = crop_box(instance)
        handles = _handles(start)
        seen = camera.project(to_world(instance, handles))
        apart = np.where(seen[..., 2] > camera.near, np.linalg.norm(seen[..., :2] - pixel, axis=2), np.inf)
        side, axis = np.unravel_index(apart.argmin(), apart.shape)
        if apart[side, axis] > grip:
            return None
        nudge = np.ptp(start, axis=0).max() / 100 or 0.01
        moved = camera.project(to_world(instance, handles[side, axis] + nudge * np.eye(3)[axis]))
        track = (moved - seen[side, axis])[:2]  # on screen, for a nudge along the axis

        def drag(offset: Matrix) -> None:
            box = start.copy()
            box[side, axis] += nudge * (offset @ track) / max(track @ track, 0.01)
            self._edits.change(instance, gesture=drag, crop=np.sort(box, axis=0))

        return drag

    def click(self, camera: Camera, pixel: Matrix) -> None:
        if self.name is None or (hit := hit_at(self._renderer, camera, pixel)) is None:
            return
        if self.name == "measure":
            point = np.linalg.lstsq(
                hit.instance.transform[:3, :3], hit.position - hit.instance.transform[:3, 3]
            )[0]
            kept = self._ruler if len(self._ruler) == len(self._ends()) == 1 else []
            self._ruler = [*kept, (hit.instance, point.astype(np.float64))]
        else:
            self._edits.selected = hit.instance

    def _ends(self) -> Matrix:
        present = (end for end in self._ruler if end[0] in self._renderer.instances)
        return np.reshape([instance.transform[:3] @ [*point, 1] for instance, point in present], (-1, 3))

    @property
    def distance(self) -> float | None:
        ends = self._ends()
        return math.dist(*ends) if len(ends) == 2 else None

    @property
    def status(self) -> str:
        if self.name == "measure" and (distance := self.distance) is not None:
            return f"Distance: {distance:.5g}"
        return ADVICE[self.name] if self.name else ""

    def marks(self) -> list[Mark]:
        if self.name == "measure":
            return [polyline(self._ends(), YELLOW), dots(self._ends(), YELLOW)]
        if self.name is None or (instance := self._edits.selected) is None:
            return []
        box = crop_box(instance)
        handles = [dots(to_world(instance, _handles(box)), YELLOW)] if self.name == "crop" else []
        return [Mark(to_world(instance, box_edges(box)), YELLOW), *handles]
