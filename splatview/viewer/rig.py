"""A camera that orbits, pans, zooms and flies. Plain maths: no canvas and no GPU."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
from pyrr import vector

from ..camera import Camera, Matrix
from ..camera.rotations import rotation_about, upright_frame

UP_AXES = {
    "-y": (0, -1, 0),
    "+z": (0, 0, 1),
    "+y": (0, 1, 0),
    "-z": (0, 0, -1),
    "+x": (1, 0, 0),
    "-x": (-1, 0, 0),
}
STEEPEST = math.radians(89.5)
CLOSEST, FARTHEST = 1e-4, 1e3  # zoom limits, in scene radii
LEVEL = 0.3  # the sine of the most roll that still counts as level


def _swing(start: Matrix, end: Matrix, spare_axis: Matrix) -> Matrix:
    """The shortest rotation between two unit vectors; about the spare axis where they are opposed."""
    axis = np.cross(start, end)
    sine = float(np.linalg.norm(axis))
    return rotation_about(axis if sine > 1e-9 else spare_axis, math.atan2(sine, start @ end))


def _axes(camera: Camera) -> Matrix:
    """The camera's right, down and forward directions in the world, as unit rows."""
    return vector.normalise(camera.view[:3, :3])


def fitted(camera: Camera, width: int, height: int) -> Camera:
    """The same view at another size, never stretched. Only a wide view's flanks may be cut off."""
    scale = min(height / camera.height, width / min(camera.width, camera.height))
    K = np.diag([scale, scale, 1]) @ camera.K
    K[:2, 2] += (width - scale * camera.width) / 2, (height - scale * camera.height) / 2
    return replace(camera, K=K, width=width, height=height)


def up_for(camera: Camera, preferred: Matrix) -> Matrix:
    """The up direction that a camera was levelled to: the preferred one, a world axis, or its own."""
    right, down, _ = _axes(camera)
    axes = sorted(np.array(list(UP_AXES.values()), dtype=np.float64), key=lambda axis: axis @ down)
    level = (up for up in (preferred, *axes) if abs(up @ right) < LEVEL and up @ down < -1e-6)
    return next(level, -down)


@dataclass(frozen=True, eq=False)
class Rig:
    """A camera with the point and the axis that it turns about. Every move gives a new rig."""

    camera: Camera
    target: Matrix
    up: Matrix  # of unit length
    radius: float  # the scene's size, which bounds zoom and sets the slowest flight

    @property
    def distance(self) -> float:
        return max(float(np.linalg.norm(self.target - self.camera.position)), CLOSEST * self.radius)

    def orbited(self, rightward: float, downward: float) -> Rig:
        """After the scene was dragged round the target by these angles."""
        return self._turned(rightward, downward, self.target)

    def looked(self, rightward: float, downward: float) -> Rig:
        """After the camera turned on the spot by these angles."""
        return self._turned(rightward, downward, self.camera.position)

    def panned(self, dx: float, dy: float, size: tuple[int, int]) -> Rig:
        """After the target was dragged by so many pixels of a picture of this size."""
        camera = fitted(self.camera, *size)
        x, y, depth = camera.project(self.target)
        return self._shifted(camera.unproject(x, y, depth) - camera.unproject(x + dx, y + dy, depth))

    def zoomed(self, factor: float) -> Rig:
        """With the scene this many times as far away."""
        camera = self.camera
        if camera.projection == "orthographic":
            span = camera.height / camera.K[1, 1]
            gain = span / np.clip(span * factor, CLOSEST * self.radius, FARTHEST * self.radius)
            return replace(self, camera=replace(camera, K=camera.K @ np.diag([gain, gain, 1])))
        limit = max(FARTHEST * self.radius, self.distance)
        distance = min(max(self.distance * factor, CLOSEST * self.radius), limit)
        moved = self._shifted(_axes(camera)[2] * (self.distance - distance)).camera
        return replace(self, camera=replace(moved, near=min(camera.near, distance / 20)))

    def flown(self, rightward: float, upward: float, forward: float) -> Rig:
        """After a flight of so many paces. A pace follows the distance to the target."""
        right, _, ahead = _axes(self.camera)
        pace = max(self.distance, self.radius / 20)
        return self._shifted(pace * (rightward * right + upward * self.up + forward * ahead))

    def focused(self, point: Matrix) -> Rig:
        """Facing the point from where the camera stands, and with that as the target."""
        right, _, forward = _axes(self.camera)
        wanted = vector.normalise(point - self.camera.position)
        if self.camera.projection == "orthographic":  # its rays are parallel, so step sideways
            offset = point - self.camera.position
            return replace(self._shifted(offset - (offset @ forward) * forward), target=point)
        turned = self._rotated(_swing(forward, wanted, right), self.camera.position)
        return replace(turned._levelled(math.pi), target=point)

    def with_up(self, up: Matrix) -> Rig:
        """Carried round the target, so that the new up points where the old one did on screen."""
        # Each up has one frame, so any series of changes that ends at the first up ends at the first view.
        return replace(self._rotated(upright_frame(up).T @ upright_frame(self.up), self.target), up=up)

    def flags(self, width: int, height: int) -> str:
        """This view as options of `splatview render`."""
        camera = fitted(self.camera, width, height)
        right, down, forward = _axes(camera)
        upright = abs(right @ self.up) < 1e-6 and down @ self.up < -1e-3
        # Enough decimals to place the eye within a hundredth of a pixel, however far from the origin.
        decimals = max(0, math.ceil(-math.log10(self.distance)) + 6)

        def triple(values: Matrix, places: int) -> str:
            return ",".join(np.format_float_positional(round(v, places) + 0.0, trim="-") for v in values)

        return (
            f"--eye={triple(camera.position, decimals)} "
            f"--target={triple(camera.position + self.distance * forward, decimals)} "
            f"--up={triple(self.up if upright else -down, 6)} "
            f"--fov={camera.fov or 50:.6g} --size={width}x{height}"
        )

    def _turned(self, rightward: float, downward: float, pivot: Matrix) -> Rig:
        right, _, forward = _axes(self.camera)
        dip = math.asin(np.clip(-forward @ self.up, -1, 1))
        across = np.cross(forward, self.up)
        across = across if np.linalg.norm(across) > 1e-6 else right
        pitch = rotation_about(across, dip - np.clip(dip + downward, -STEEPEST, STEEPEST))
        turned = self._rotated(rotation_about(self.up, -rightward) @ pitch, pivot)
        # A photograph's roll fades as the view turns away from it, instead of going at a stroke.
        return turned._levelled(math.hypot(rightward, downward))

    def _levelled(self, most: float) -> Rig:
        right, down, forward = _axes(self.camera)
        roll = math.atan2(right @ self.up, -down @ self.up)
        return self._rotated(rotation_about(forward, np.clip(roll, -most, most)), self.camera.position)

    def _rotated(self, rotation: Matrix, pivot: Matrix) -> Rig:
        return self._moved(rotation, pivot - rotation @ pivot)

    def _shifted(self, offset: Matrix) -> Rig:
        return self._moved(np.eye(3), offset)

    def _moved(self, rotation: Matrix, offset: Matrix) -> Rig:
        undo = np.eye(4)
        undo[:3] = np.column_stack([rotation.T, -rotation.T @ offset])
        camera = replace(self.camera, view=self.camera.view @ undo)
        return replace(self, camera=camera, target=rotation @ self.target + offset)
