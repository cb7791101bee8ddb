"""Marks that help the user find their way: a ground grid, and the dataset's cameras."""

import math
from collections.abc import Sequence

import numpy as np

from ..camera import Camera, Matrix, bulk_sphere
from ..camera.rotations import upright_frame
from .editing.baking import world_sample
from .editing.objects import SceneObjects
from .marks import BLUE, Mark, frusta, pixel_distances
from .navigation import Navigation

GRID_CELLS = 14  # The cells from the grid's centre to its edge.
GRID_COLOR = (0.55, 0.58, 0.64)
FLOOR_PERCENTILE = 1  # Floaters below the floor must not pull the grid down.
MAX_FRUSTA = 2000  # A larger dataset shows every second camera, or third, and so on.
FRUSTUM_GRIP = 8  # Logical pixels within which a click hits a frustum.


class Guides:
    """Works out the grid and the frusta once, and keeps them until the scene or its up direction changes."""

    def __init__(self, objects: SceneObjects, navigation: Navigation) -> None:
        self._objects = objects
        self._navigation = navigation
        self._grid: Mark | None = None
        self._grid_up = np.zeros(3)
        self._views: Sequence[Camera] = ()
        self._frusta = np.zeros((0, 8, 2, 3))
        self._eyes = np.zeros((0, 3))
        self._view_step = 1

    def forget_grid(self) -> None:
        """Have the grid laid anew, under the scene as it is by then."""
        self._grid = None

    def grid(self) -> Mark | None:
        """Return a grid at the height of the scene's floor, or None while there is no scene."""
        up = self._navigation.latest_rig.up
        if self._grid is None or not np.array_equal(up, self._grid_up):
            self._grid, self._grid_up = self._new_grid(up), up
        return self._grid

    def camera_marks(self, camera: Camera) -> list[Mark]:
        """Return the dataset's cameras as frusta."""
        lines = self._visible_frusta(camera).reshape(-1, 2, 3)
        return [Mark(lines, BLUE, radius=0.6, opacity=0.75, has_rim=False)] if len(lines) else []

    def view_at(self, camera: Camera, pixel: Matrix, pixel_ratio: float) -> int | None:
        """Return the index of the dataset's camera whose frustum is at this pixel, if any."""
        edges = self._visible_frusta(camera)
        if not len(edges):
            return None
        distances = (
            pixel_distances(edges.reshape(-1, 2, 3), camera, pixel).reshape(len(edges), -1).min(axis=1)
        )
        nearest = int(distances.argmin())
        return nearest * self._view_step if distances[nearest] <= FRUSTUM_GRIP * pixel_ratio else None

    def _visible_frusta(self, camera: Camera) -> Matrix:
        """Return every frustum's edges, or none while the view is one of the dataset's own."""
        navigation = self._navigation
        if navigation.views is not self._views:
            self._views = navigation.views
            self._view_step = len(self._views) // MAX_FRUSTA + 1
            shown = self._views[:: self._view_step]
            self._eyes = np.reshape([view.position for view in self._views], (-1, 3))
            self._frusta = frusta(shown, navigation.latest_rig.radius / 12) if shown else self._frusta[:0]
        if len(self._eyes):
            nearest_eye = np.linalg.norm(self._eyes - camera.position, axis=1).min()
            if nearest_eye < 1e-6 * navigation.latest_rig.radius:
                return self._frusta[:0]
        return self._frusta

    def _new_grid(self, up: Matrix) -> Mark | None:
        scene = world_sample(self._objects)
        if not len(scene):
            return None
        centre, radius = bulk_sphere(scene)
        frame = upright_frame(up)
        spacing = _round_length(radius / 5 or 1)
        floor = np.percentile(scene.means @ up, FLOOR_PERCENTILE) + up @ scene.origin
        middle = np.array([*np.round(frame[:2] @ centre / spacing) * spacing, floor]) @ frame

        # Each side of a cell is a segment of its own, so that the grid can fade towards its edge.
        steps = np.arange(-GRID_CELLS, GRID_CELLS + 1)
        starts = np.stack(np.meshgrid(steps[:-1], steps), axis=-1).reshape(-1, 2)
        along_first_axis = np.stack([starts, starts + np.array([1, 0])], axis=1)
        cells = np.concatenate([along_first_axis, along_first_axis[..., ::-1]])
        opacities = 0.5 * (1 - np.linalg.norm(cells.mean(axis=1), axis=1) / GRID_CELLS)
        kept = opacities > 0
        lines = middle + spacing * cells[kept] @ frame[:2]
        return Mark(lines, GRID_COLOR, radius=0.5, opacity=opacities[kept], has_rim=False)


def _round_length(length: float) -> float:
    """Return the nearest length that is 1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10(length))
    return min((power * factor for factor in (1, 2, 5, 10)), key=lambda value: abs(math.log(value / length)))
