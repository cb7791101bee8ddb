"""A camera that orbits, pans, zooms and flies. This is plain geometry, with no canvas and no GPU."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from ..camera import Camera, Matrix
from ..camera.rotations import rotation_about, upright_frame
from ..common.arrays import unit

UP_AXES = {
    "-y": (0, -1, 0),
    "+z": (0, 0, 1),
    "+y": (0, 1, 0),
    "-z": (0, 0, -1),
    "+x": (1, 0, 0),
    "-x": (-1, 0, 0),
}
MAX_PITCH = math.radians(89.5)
MIN_ZOOM_DISTANCE = 1e-4  # In radii of the scene.
MAX_ZOOM_DISTANCE = 1e3
MAX_LEVEL_ROLL = 0.3  # The sine of the largest roll at which a camera still counts as level.


def camera_axes(camera: Camera) -> Matrix:
    """Return the camera's right, down and forward directions in the world, as unit rows."""
    rows = camera.view[:3, :3]
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def nearest_axis(direction: Matrix) -> str:
    """Return the name of the world axis that is closest to a direction."""
    return max(UP_AXES, key=lambda name: direction @ UP_AXES[name])


def fitted(camera: Camera, width: int, height: int) -> Camera:
    """Return the same view at another size, never stretched. Only the sides of a wide view are cut off."""
    if (camera.width, camera.height) == (width, height):
        return camera
    if camera.lens.is_panoramic:
        return camera.resized(width, height)
    scale = min(height / camera.height, width / min(camera.width, camera.height))
    K = np.diag([scale, scale, 1]) @ camera.K
    K[:2, 2] += (width - scale * camera.width) / 2, (height - scale * camera.height) / 2
    return replace(camera, K=K, width=width, height=height)


def carried(camera: Camera, transform: Matrix) -> Camera:
    """Return the camera after a rigid 4x4 transform has moved it through the world."""
    return replace(camera, view=camera.view @ np.linalg.inv(transform))


def up_for(camera: Camera, preferred: Matrix) -> Matrix:
    """Return the up direction that a camera was levelled to: the preferred one, a world axis, or its own."""
    right, down, _ = camera_axes(camera)
    axes = sorted(np.array(list(UP_AXES.values()), dtype=np.float64), key=lambda axis: axis @ down)
    for up in preferred, *axes:
        if abs(up @ right) < MAX_LEVEL_ROLL and up @ down < -1e-6:
            return up
    return -down


@dataclass(frozen=True, eq=False)
class Rig:
    """A camera, with the point and the axis that it turns about. Every move returns a new rig.

    Attributes:
        camera: The view.
        target: The point that the camera orbits, (3,).
        up: The unit vector that it orbits about, (3,).
        radius: The scene's size, which limits the zoom and sets the slowest flight.
    """

    camera: Camera
    target: Matrix
    up: Matrix
    radius: float

    @property
    def distance(self) -> float:
        """The distance from the camera to the target. It is never zero."""
        return max(math.dist(self.target, self.camera.position), MIN_ZOOM_DISTANCE * self.radius)

    def orbited(self, rightward: float, downward: float) -> Rig:
        """Drag the scene round the target by these angles, in radians."""
        return self._turned(rightward, downward, self.target)

    def looked(self, rightward: float, downward: float) -> Rig:
        """Turn the camera on the spot by these angles, in radians."""
        return self._turned(rightward, downward, self.camera.position)

    def panned(self, dx: float, dy: float, size: tuple[int, int]) -> Rig:
        """Drag the target by a number of pixels of a picture of this size."""
        camera = fitted(self.camera, *size)
        x, y, depth = camera.project(self.target)
        offset = camera.unproject(x, y, depth) - camera.unproject(x + dx, y + dy, depth)
        return self._shifted(offset) if np.isfinite(offset).all() else self

    def zoomed(self, factor: float) -> Rig:
        """Make the scene look `factor` times as far away."""
        camera = self.camera
        nearest, farthest = MIN_ZOOM_DISTANCE * self.radius, MAX_ZOOM_DISTANCE * self.radius
        if camera.lens.has_parallel_rays:
            span = camera.height / camera.K[1, 1]
            gain = span / np.clip(span * factor, nearest, farthest)
            return replace(self, camera=replace(camera, K=camera.K @ np.diag([gain, gain, 1])))
        distance = min(max(self.distance * factor, nearest), max(farthest, self.distance))
        moved = self._shifted(camera_axes(camera)[2] * (self.distance - distance)).camera
        return replace(self, camera=replace(moved, near=min(camera.near, distance / 20)))

    def flown(self, rightward: float, upward: float, forward: float) -> Rig:
        """Fly some paces. A pace is the distance to the target, so that zooming in slows the flight."""
        right, _, ahead = camera_axes(self.camera)
        pace = max(self.distance, self.radius / 20)
        return self._shifted(pace * (rightward * right + upward * self.up + forward * ahead))

    def focused(self, point: Matrix) -> Rig:
        """Face a point from where the camera stands, and make it the target."""
        right, _, forward = camera_axes(self.camera)
        offset = point - self.camera.position
        if self.camera.lens.has_parallel_rays:  # Turning would not centre the point, so step sideways.
            return replace(self._shifted(offset - (offset @ forward) * forward), target=point)
        turned = self._rotated(_swing(forward, unit(offset), right), self.camera.position)
        return replace(turned.leveled(), target=point)

    def seen_from(self, side: Matrix) -> Rig:
        """Go round the target until the camera is on this side of it, a unit vector, and level."""
        right, _, forward = camera_axes(self.camera)
        if abs(side @ self.up) < 0.999:
            return self._rotated(_swing(forward, -side, self.up), self.target).leveled()
        # Straight above or below there is no level, so the picture's right goes along the nearest axis.
        turned = self._rotated(_swing(forward, -side, right), self.target)
        right = camera_axes(turned.camera)[0]
        wanted = np.array(UP_AXES[nearest_axis(right)], np.float64)
        return turned._rotated(_swing(right, wanted, side), self.target)

    def with_up(self, up: Matrix) -> Rig:
        """Go round the target, so that the new up points where the old one did on the screen."""
        # Each up has one frame, so any series of changes that ends at the first up ends at the first view.
        return replace(self._rotated(upright_frame(up).T @ upright_frame(self.up), self.target), up=up)

    def leveled(self, max_angle: float = math.pi) -> Rig:
        """Roll the camera towards a level horizon, by at most this angle."""
        right, down, forward = camera_axes(self.camera)
        roll = math.atan2(right @ self.up, -down @ self.up)
        rotation = rotation_about(forward, np.clip(roll, -max_angle, max_angle))
        return self._rotated(rotation, self.camera.position)

    def moved(self, transform: Matrix) -> Rig:
        """Carry the camera and the target through the world by a rigid 4x4 transform."""
        return replace(self, camera=carried(self.camera, transform), target=transform[:3] @ [*self.target, 1])

    def between(self, end: Rig, fraction: float) -> Rig:
        """Return a rig on the way to another. It swings round the target, and not through it."""
        first, last = fitted(self.camera, end.camera.width, end.camera.height), end.camera
        turn = last.view[:3, :3] @ np.linalg.inv(first.view[:3, :3])
        if first.lens.name != last.lens.name or not np.allclose(turn @ turn.T, np.eye(3), atol=1e-3):
            return end
        if np.linalg.det(turn) < 0:  # No movement leads to a mirrored view.
            return end

        def mix(start: Matrix, finish: Matrix) -> Matrix:
            return start + fraction * (finish - start)

        target = mix(self.target, end.target)
        target_in_view = mix(first.view[:3] @ [*self.target, 1], last.view[:3] @ [*end.target, 1])
        view = np.eye(4)
        view[:3, :3] = (Rotation.from_matrix(turn) ** fraction).as_matrix() @ first.view[:3, :3]
        view[:3, 3] = target_in_view - view[:3, :3] @ target
        camera = replace(last, view=view, K=mix(first.K, last.K), near=min(first.near, last.near))
        return replace(end, camera=camera, target=target)

    def as_options(self, width: int, height: int) -> str:
        """Return this view as options of `splatview render`."""
        camera = fitted(self.camera, width, height)
        right, down, forward = camera_axes(camera)
        is_upright = abs(right @ self.up) < 1e-6 and down @ self.up < -1e-3
        # These decimals place the eye within a hundredth of a pixel, however far it is from the origin.
        decimals = max(0, math.ceil(-math.log10(self.distance)) + 6)
        options = [
            f"--eye={_comma_separated(camera.position, decimals)}",
            f"--target={_comma_separated(camera.position + self.distance * forward, decimals)}",
            f"--up={_comma_separated(self.up if is_upright else -down, 6)}",
            f"--fov={camera.fov or 50:.6g}",
            f"--size={width}x{height}",
            f"--near={camera.near:.6g}",
        ]
        if camera.far < math.inf:
            options.append(f"--far={camera.far:.6g}")
        return " ".join(options)

    def _turned(self, rightward: float, downward: float, pivot: Matrix) -> Rig:
        right, _, forward = camera_axes(self.camera)
        pitch = math.asin(np.clip(-forward @ self.up, -1, 1))
        pitch_axis = np.cross(forward, self.up)
        if np.linalg.norm(pitch_axis) <= 1e-6:
            pitch_axis = right
        tilt = rotation_about(pitch_axis, pitch - np.clip(pitch + downward, -MAX_PITCH, MAX_PITCH))
        turned = self._rotated(rotation_about(self.up, -rightward) @ tilt, pivot)
        # A photograph's roll fades as the view turns away from it, instead of vanishing at once.
        return turned.leveled(math.hypot(rightward, downward))

    def _rotated(self, rotation: Matrix, pivot: Matrix) -> Rig:
        return self.moved(affine(rotation, pivot - rotation @ pivot))

    def _shifted(self, offset: Matrix) -> Rig:
        return self.moved(affine(np.eye(3), offset))


def affine(linear: Matrix, offset: Matrix) -> Matrix:
    """Return the 4x4 matrix that applies a 3x3 matrix and then adds an offset."""
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = linear, offset
    return matrix


def _swing(start: Matrix, end: Matrix, spare_axis: Matrix) -> Matrix:
    """Return the shortest rotation between two unit vectors. Opposite ones turn about the spare axis."""
    axis = np.cross(start, end)
    sine = float(np.linalg.norm(axis))
    return rotation_about(axis if sine > 1e-9 else spare_axis, math.atan2(sine, start @ end))


def _comma_separated(values: Matrix, decimals: int) -> str:
    # Adding zero turns -0.0 into 0.0.
    return ",".join(np.format_float_positional(round(value, decimals) + 0.0, trim="-") for value in values)
