"""The lens of a spinning lidar, which has one row of pixels for each beam."""

import math
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ...common.arrays import Matrix
from .distortion import Values
from .equirectangular import refuse_more_than_a_turn
from .lens import ImageBounds, Lens

MAX_BEAMS = 1024  # The shaders' table of beams then fills the smallest uniform buffer that a GPU may have.
LONE_BEAM_HEIGHT = math.radians(1)  # The height of the row of a lidar that has a single elevation.

# The rows of `Lidar.parameters`. The first three have an entry for each row of the image: its beam's
# elevation, and how much the elevation changes from there to the row's top edge and to its bottom edge.
# The last two list the beams from the lowest up: the elevation at which each one's row ends, and that row.
ELEVATION, TO_TOP_EDGE, TO_BOTTOM_EDGE, SORTED_CEILING, SORTED_ROW = range(5)


class Lidar(Lens):
    """A sensor in the axes of ROS: +X is forward, +Y is left and +Z is up.

    u is the angle from +X in radians, clockwise as seen from above, so the image looks like a panorama.
    v counts rows, and beam i is at v = i + 0.5. A row reaches halfway to the beams above and below its own.
    """

    name = "lidar"
    is_panoramic = True

    @staticmethod
    def project(x: Values, y: Values, z: Values, parameters: Matrix) -> tuple[Values, Values]:
        elevation = np.arctan2(z, np.hypot(x, y))
        beams = parameters.shape[1]
        rank = np.minimum(np.searchsorted(parameters[SORTED_CEILING], elevation), beams - 1)
        row = np.int64(parameters[SORTED_ROW][rank])
        from_beam = elevation - parameters[ELEVATION][row]
        # The two edges lie on opposite sides of the beam, so at most one of these shares is above zero.
        to_top = np.maximum(from_beam / parameters[TO_TOP_EDGE][row], 0.0)
        to_bottom = np.maximum(from_beam / parameters[TO_BOTTOM_EDGE][row], 0.0)
        v = row + 0.5 + 0.5 * (to_bottom - to_top)
        # A point beyond the outermost beam must leave the image, even if that beam's row is not at its edge.
        v = v - row * (to_top > 1 + 1e-9) + (beams - 1 - row) * (to_bottom > 1 + 1e-9)
        return np.arctan2(-y, x), v

    @staticmethod
    def ray(u: Values, v: Values, parameters: Matrix) -> tuple[Values, Values, Values, Values]:
        beams = parameters.shape[1]
        row = np.int64(np.fmin(np.fmax(v, 0.0), beams - 1))
        to_bottom = 2 * (v - row - 0.5)  # This is -1 at the row's top edge, and 1 at its bottom edge.
        elevation = (
            parameters[ELEVATION][row]
            + np.maximum(-to_bottom, 0.0) * parameters[TO_TOP_EDGE][row]
            + np.maximum(to_bottom, 0.0) * parameters[TO_BOTTOM_EDGE][row]
        )
        level = np.cos(elevation)
        return level * np.cos(u), -level * np.sin(u), np.sin(elevation), (v >= 0) & (v <= beams)

    @classmethod
    def focal_lengths(cls, fov: float, width: int, height: int, distance: float) -> tuple[float, float]:
        raise ValueError("a lidar needs a table of elevations; make it with Camera.lidar")

    def fields_of_view(self, bounds: ImageBounds) -> tuple[float, float]:
        vertical = max(self.elevations) - min(self.elevations)
        return math.degrees(bounds.right - bounds.left), math.degrees(vertical)

    @classmethod
    def check(cls, bounds: ImageBounds, size: tuple[int, int], elevations: tuple[float, ...]) -> None:
        width, height = size
        if not 1 <= len(elevations) <= MAX_BEAMS:
            raise ValueError(
                f"a lidar has 1 to {MAX_BEAMS} elevations; got {len(elevations)}. Make it with Camera.lidar"
            )
        steepest = max(elevations, key=abs)
        if abs(steepest) > math.pi / 2 + 1e-6:
            raise ValueError(f"elevations are radians, from -π/2 to π/2; got {steepest:g}. Are they degrees?")
        if (height, bounds.top, bounds.bottom) != (len(elevations), 0, len(elevations)):
            raise ValueError(
                f"a lidar has one row for each of its {len(elevations)} elevations, so its height must be "
                f"{len(elevations)}, with fy = 1 and cy = 0; got a height of {height}"
            )
        refuse_more_than_a_turn(cls.name, bounds, width)

    @cached_property
    def parameters(self) -> Matrix:
        """A table of shape (5, beams), whose rows are described at the top of this file."""
        elevations = np.array(self.elevations)
        distinct, rank = np.unique(elevations, return_inverse=True)
        gaps = np.diff(distinct) if len(distinct) > 1 else np.array([LONE_BEAM_HEIGHT])
        gaps = np.concatenate([gaps[:1], gaps, gaps[-1:]])  # The outermost rows are symmetric.
        downwards, upwards = -gaps[rank] / 2, gaps[rank + 1] / 2
        if elevations[0] >= elevations[-1]:
            to_top_edge, to_bottom_edge = upwards, downwards
        else:  # The table starts with its lowest beam, so the image is upside down.
            to_top_edge, to_bottom_edge = downwards, upwards
        rows = np.argsort(elevations, kind="stable")
        return np.array([elevations, to_top_edge, to_bottom_edge, (elevations + upwards)[rows], rows])

    @cached_property
    def shader_table(self) -> NDArray[np.float32]:
        elevations = np.array(self.elevations)
        rows = np.argsort(elevations, kind="stable")
        columns = np.cos(elevations), np.sin(elevations), elevations[rows], rows
        table = np.zeros((MAX_BEAMS, 4), np.float32)  # With one size, the same shaders serve every lidar.
        table[: len(rows)] = np.column_stack(columns)
        return table

    @classmethod
    def sample_intrinsics(cls, width: int, height: int, is_wide: bool) -> tuple[Matrix, tuple[float, ...]]:
        K = np.array([[width / math.tau, 0, width / 2], [0, 1, 0], [0, 0, 1]])
        return K, tuple(np.linspace(0.5, -0.7, height).tolist())
