"""Cameras in OpenCV axes (+X right, +Y down, +Z forward), and their forms in host engines."""

from __future__ import annotations

import math
from dataclasses import KW_ONLY, dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..common.arrays import Matrix, affine_matrix, finite_array, unit
from ..splats import Splats
from .lens import COUNTS, Lens, lens_of
from .place import Place
from .rotations import direction, level_direction
from .subject import Subject

PROJECTIONS = ("perspective", "orthographic", "fisheye")
FLIP_YZ = np.diag([1.0, -1.0, -1.0, 1.0])  # between OpenCV and OpenGL axes, either way
NARROWEST_FOV = 1e-6  # degrees
TILT = math.radians(15)  # how far a first view looks down
FILL = 0.85  # how much of that view the scene may take
WIDEST = 4 / 3  # a wider view only adds flanks, so that a window can be narrowed


@dataclass(frozen=True, eq=False)
class Camera:
    """A pose and a lens. Pixel (i, j) is sampled at (i + 0.5, j + 0.5)."""

    view: Matrix  # (4, 4) world-to-camera
    K: Matrix  # (3, 3) in pixels
    width: int
    height: int
    _: KW_ONLY
    near: float = 0.01
    far: float = math.inf
    projection: str = "perspective"
    reversed_z: bool = False  # how a host's depth buffer is encoded
    name: str = ""
    # OpenCV's (k1, k2, p1, p2[, k3[, k4, k5, k6]]), or for a fisheye (k1, k2, k3, k4).
    distortion: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "view", affine_matrix("view", self.view))
        object.__setattr__(self, "K", finite_array("K", self.K, (3, 3)))
        for side in "width", "height":
            value = getattr(self, side)
            if not (1 <= value < math.inf and value == int(value)):
                raise ValueError(f"{side} must be a whole number of pixels, at least 1; got {value!r}")
            object.__setattr__(self, side, int(value))
        if np.linalg.det(self.view) == 0:
            raise ValueError("view cannot be inverted")
        (fx, skew, _), (shear, fy, _), last = self.K.tolist()
        if fx <= 0 or fy <= 0 or abs(skew) > 1e-6 * fx or shear or last != [0, 0, 1]:
            raise ValueError(
                f"K must be [[fx, 0, cx], [0, fy, cy], [0, 0, 1]], fx, fy > 0; got {self.K.tolist()}"
            )
        if self.projection not in PROJECTIONS:
            raise ValueError(f"projection must be one of {PROJECTIONS}; got {self.projection!r}")
        if not -math.inf < self.near < self.far:
            raise ValueError(f"near must be finite and less than far; got {self.near} and {self.far}")
        if self.near <= 0 and self.projection != "orthographic":
            raise ValueError(f"near must be positive for a {self.projection} camera; got {self.near}")
        count, counts = np.size(self.distortion), COUNTS[self.projection]
        if count and count not in counts:
            allowed = " or ".join(map(str, counts)) or "no"
            raise ValueError(f"distortion of a {self.projection} camera has {allowed} numbers; got {count}")
        terms = finite_array("distortion", np.ravel(self.distortion), (count,)).tolist() if count else ()
        object.__setattr__(self, "distortion", tuple(terms))

    def _key(self) -> tuple[Any, ...]:
        values = (getattr(self, field.name) for field in fields(self))
        return tuple(tuple(value.flat) if isinstance(value, np.ndarray) else value for value in values)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Camera) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    @property
    def position(self) -> Matrix:
        """The camera's centre in the world."""
        return np.linalg.inv(self.view)[:3, 3].astype(np.float64)

    @property
    def fov(self) -> float:
        """The vertical field of view in degrees; 0 for an orthographic camera."""
        half = self.height / 2 / self.K[1, 1]
        angles = {"perspective": math.atan(half), "fisheye": half, "orthographic": 0}
        return math.degrees(2 * angles[self.projection])

    @property
    def lens(self) -> Lens | None:
        """The distortion as a model, where there is any."""
        return lens_of(self.projection, self.distortion) if any(self.distortion) else None

    @classmethod
    def from_pose(
        cls,
        camera_to_world: ArrayLike,
        K: ArrayLike,
        width: int,
        height: int,
        *,
        axes: str = "opencv",
        **settings: Any,
    ) -> Camera:
        """From where the camera is. axes="opengl" is +Y up and -Z forward, as in MuJoCo and Blender."""
        if axes not in ("opencv", "opengl"):
            raise ValueError(f"axes must be 'opencv' or 'opengl'; got {axes!r}")
        pose = affine_matrix("camera_to_world", camera_to_world)
        if np.linalg.det(pose) == 0:
            raise ValueError("camera_to_world cannot be inverted")
        view = np.linalg.inv(pose @ FLIP_YZ if axes == "opengl" else pose).astype(np.float64)
        return cls(view, finite_array("K", K, (3, 3)), width, height, **settings)

    @classmethod
    def look_at(
        cls,
        eye: ArrayLike,
        target: ArrayLike,
        *,
        up: ArrayLike = (0, -1, 0),
        fov: float = 50,
        width: int = 1280,
        height: int = 720,
        projection: str = "perspective",
        **settings: Any,
    ) -> Camera:
        """A camera at eye. fov is vertical, in degrees.

        An orthographic camera frames at the target what a perspective one would.
        """
        position, upward = finite_array("eye", eye, (3,)), direction("up", up)
        forward = finite_array("target", target, (3,)) - position
        if not forward.any():
            raise ValueError("eye and target are the same point")
        widest = 360 if projection == "fisheye" else 180
        if not NARROWEST_FOV <= fov < widest:
            raise ValueError(f"fov must lie between {NARROWEST_FOV:g} and {widest} degrees; got {fov!r}")
        half = math.radians(fov) / 2
        spans = {"fisheye": half, "orthographic": math.tan(half) * math.hypot(*forward)}
        focal = height / 2 / spans.get(projection, math.tan(half))
        forward = unit(forward)
        right = np.cross(forward, upward)
        if np.linalg.norm(right) < 1e-9:  # looking along up: any roll will do
            right = np.cross(forward, level_direction(upward))
        right /= np.linalg.norm(right)
        view = np.eye(4)
        view[:3, :3] = right, np.cross(forward, right), forward
        view[:3, 3] = -view[:3, :3] @ position
        K = np.array([[focal, 0, width / 2], [0, focal, height / 2], [0, 0, 1]])
        return cls(view, K, width, height, projection=projection, **settings)

    @classmethod
    def framing(
        cls,
        splats: Splats,
        *,
        width: int = 1280,
        height: int = 720,
        fov: float = 50,
        turntable: bool = False,
        up: ArrayLike | None = None,
    ) -> Camera:
        """An upright first view: of a subject whatever the floaters, inside a room, or along a street.

        up is splats.up, a vector, or "auto": from the scene's shape where that is clear, else splats.up.
        With turntable, the view suits a whole turn about the up axis. Levels are framed by their sample.
        """
        splats = getattr(splats, "sample", splats)
        return framed(splats, width=width, height=height, fov=fov, turntable=turntable, up=up).camera

    @classmethod
    def from_matrices(cls, view: ArrayLike, projection: ArrayLike, width: int, height: int) -> Camera:
        """From a host engine's matrices: -Z forward, +Y up, column vectors, clip depth 0..1 or 1..0."""
        clip = finite_array("projection", projection, (4, 4))
        perspective = clip[3, 2] != 0
        if (clip[2, 3] == -1 and clip[3, 2] not in (0, -1)) or clip[3, :2].any():
            raise ValueError(f"projection's last row is {clip[3]}. Is it transposed?")
        scale = -clip[3, 2] if perspective else clip[3, 3]
        if scale <= 0 or (perspective and (clip[3, 3] or not clip[2, 3])):
            raise ValueError(f"projection's last row must be 0, 0, -1, 0 or 0, 0, 0, 1; got {clip[3]}")
        clip = clip / scale
        off_axis = clip[:2, 3] if perspective else clip[:2, 2]
        if np.abs([clip[0, 1], clip[1, 0], *clip[2, :2], *off_axis]).max() > 1e-6:
            raise ValueError("projection is sheared or oblique, which a Camera cannot express")
        slope, offset = clip[2, 2:].tolist()
        if perspective:
            ends = [offset / (slope + z) if (slope + z) * offset > 0 else math.inf for z in (0, 1)]
            shift_x, shift_y = -clip[:2, 2]
        elif slope:
            ends = [(offset - z) / slope for z in (0, 1)]
            shift_x, shift_y = clip[:2, 3]
        else:
            raise ValueError("projection maps every depth to the same value")
        # A host that mirrors an axis in its projection gets that mirror in the view.
        mirror = np.diag([np.sign(clip[0, 0]) or 1, np.sign(clip[1, 1]) or 1, 1, 1])
        K = np.diag([abs(clip[0, 0]) * width / 2, abs(clip[1, 1]) * height / 2, 1])
        K[:2, 2] = (1 + shift_x) * width / 2, (1 - shift_y) * height / 2
        return cls(
            FLIP_YZ @ mirror @ affine_matrix("view", view),
            K,
            width,
            height,
            near=min(ends),
            far=max(ends),
            projection="perspective" if perspective else "orthographic",
            reversed_z=ends[0] > ends[1],
        )

    def to_matrices(self) -> tuple[Matrix, Matrix]:
        """The view and projection with which a host draws in line with this camera."""
        if self.projection == "fisheye":
            raise ValueError("a fisheye camera has no projection matrix")
        (fx, _, cx), (_, fy, cy), _ = self.K
        near, far = self.near, self.far
        shift = np.array([2 * cx / self.width - 1, 1 - 2 * cy / self.height])
        clip = np.diag([2 * fx / self.width, 2 * fy / self.height, 0, 0])
        if self.projection == "perspective":
            stretch = 1 / (1 - near / far)
            clip[:2, 2] = -shift
            clip[2:, 2:] = [[-stretch, -near * stretch], [-1, 0]]
        elif far == math.inf:
            raise ValueError("an orthographic camera needs a finite far to have a projection matrix")
        else:
            clip[:2, 3] = shift
            clip[2:, 2:] = [[-1 / (far - near), -near / (far - near)], [0, 1]]
        if self.reversed_z:
            clip[2] = clip[3] - clip[2]
        return FLIP_YZ @ self.view, clip

    def resized(self, width: int, height: int) -> Camera:
        """The same view at another size: the intrinsics scale with each side."""
        if not (width > 0 and height > 0):
            raise ValueError(f"width and height must be at least 1; got {width!r} and {height!r}")
        K = np.diag([width / self.width, height / self.height, 1]) @ self.K
        return replace(self, K=K, width=width, height=height)

    def refitted(self, width: int, height: int) -> Camera:
        """The same vertical view at another size, widened or narrowed where resized would stretch it."""
        camera = self.resized(width, height)
        K = np.diag([height / self.height] * 2 + [1]) @ self.K
        K[0, 2] += (width - self.width * height / self.height) / 2
        return replace(camera, K=K)

    def project(self, points: ArrayLike) -> Matrix:
        """Image x, y and camera-space z of world points (..., 3). Only z has meaning behind the camera."""
        local = np.asarray(points, dtype=np.float64) @ self.view[:3, :3].T + self.view[:3, 3]
        offset, depth = local[..., :2], local[..., 2:]
        if self.projection == "perspective":
            offset = offset / np.maximum(depth, 1e-30)
        elif self.projection == "fisheye":
            radius = np.maximum(np.linalg.norm(offset, axis=-1, keepdims=True), 1e-30)
            offset = offset * np.arctan2(radius, depth) / radius
        if lens := self.lens:
            offset = lens.distort(offset)
        return np.concatenate([offset * np.diag(self.K)[:2] + self.K[:2, 2], depth], axis=-1)

    def unproject(self, x: ArrayLike, y: ArrayLike, depth: ArrayLike) -> Matrix:
        """The world points (..., 3) at camera-space z = depth that land on image positions (x, y).

        The three arguments broadcast. A position that no ray of the lens reaches gives NaN.
        """
        *pixel, z = np.broadcast_arrays(
            *(np.asarray(value, np.float64)[..., None] for value in (x, y, depth))
        )
        offset = (np.concatenate(pixel, axis=-1) - self.K[:2, 2]) / np.diag(self.K)[:2]
        if lens := self.lens:
            offset = lens.undistort(offset)
        if self.projection == "fisheye":
            angle = np.maximum(np.linalg.norm(offset, axis=-1, keepdims=True), 1e-30)
            offset = offset * np.tan(angle) / angle
        if self.projection != "orthographic":
            offset = offset * z
        pose = np.linalg.inv(self.view)
        return np.concatenate([offset, z], axis=-1) @ pose[:3, :3].T + pose[:3, 3]


class View(NamedTuple):
    """A camera, with the point and the axis that it orbits."""

    camera: Camera
    target: Matrix
    up: Matrix


def framed(
    splats: Splats,
    *,
    up: ArrayLike | None = None,
    turntable: bool = False,
    ahead: Matrix | None = None,
    **lens: Any,
) -> View:
    """The view of Camera.framing. ahead is the way to look at a subject; lens holds width, height and fov."""
    subject = Subject.of(splats)
    place = Place.of(subject.surroundings)
    if isinstance(up, str):
        if up != "auto":
            raise ValueError(f"up must be three numbers, None or 'auto'; got {up!r}")
        up = place.up
    upward = direction("up", splats.up if up is None else up)
    lens |= {"up": upward, "near": min(0.01, subject.radius / 100)}
    if inside := place.viewpoint(upward, turntable):
        eye, target = subject.centre + np.array(inside)
        return View(Camera.look_at(eye, target, **lens), target, upward)
    if ahead is None:
        ahead = math.cos(TILT) * level_direction(upward) - math.sin(TILT) * upward
    aimed = Camera.look_at((0, 0, 0), ahead, **lens)
    slopes = FILL * np.array([min(aimed.width, WIDEST * aimed.height), aimed.height]) / 2 / aimed.K[1, 1]
    view = np.array(aimed.view)
    eye = subject.viewpoint(view[:3, :3], slopes, upward if turntable else None)
    view[:3, 3] = -view[:3, :3] @ eye
    return View(replace(aimed, view=view), eye + ahead * (ahead @ (subject.centre - eye)), upward)
