"""The `Camera` class: a pose, a lens and an image size."""

from __future__ import annotations

import math
from dataclasses import KW_ONLY, dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..common.arrays import Matrix, affine_matrix, finite_array, one_of, unit
from ..splats import Splats
from .host_matrices import ASSUMED_CLIP_DEPTH, FLIP_YZ, HostProjection, compose, decompose
from .lenses import LENSES, ImageBounds, Lens, lens_for
from .rotations import direction, look_rotation
from .viewpoints import first_viewpoint
from .viewpoints.subject import Subject


@dataclass(frozen=True, eq=False)
class Camera:
    """An immutable pose and lens, in gsplat's conventions.

    Camera space has OpenCV's axes: +X is right, +Y is down and +Z is forward. Only a lidar keeps the axes of
    its sensor. Pixel (i, j) is sampled at (i + 0.5, j + 0.5). `dataclasses.replace` makes a changed copy.

    *Depth* is camera-space z. For a panorama, a lidar and a fisheye of over 180° it is the distance from the
    eye instead, and `camera.lens.depth_is_range` is true.

    Attributes:
        view: The world-to-camera matrix, (4, 4), for column vectors.
        K: The intrinsics `[[fx, 0, cx], [0, fy, cy], [0, 0, 1]]`, in pixels.
        width: The image's width in pixels.
        height: The image's height in pixels.
        near: A splat whose centre has a smaller depth is left out. It must be positive unless the camera is
            orthographic.
        far: A splat whose centre has a greater depth is left out.
        projection: `"perspective"`, `"orthographic"`, `"fisheye"` (equidistant), `"equirectangular"` or
            `"lidar"`.
        reversed_z: Whether a host's depth buffer holds 1 at the near plane and 0 at the far plane.
        name: The name of the image that the camera took.
        distortion: OpenCV's `(k1, k2, p1, p2[, k3[, k4, k5, k6]])` for a perspective camera, or its
            `(k1, k2, k3, k4)` for a fisheye. Other projections have none.
        elevations: A lidar's angle above the horizon for each row, in radians. `Camera.lidar` sets it.

    Raises:
        ValueError: A value is not finite, has the wrong shape, or describes a lens that cannot exist.
    """

    view: Matrix
    K: Matrix
    width: int
    height: int
    _: KW_ONLY
    near: float = 0.01
    far: float = math.inf
    projection: str = "perspective"
    reversed_z: bool = False
    name: str = ""
    distortion: tuple[float, ...] = ()
    elevations: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        # The class is frozen, so the checked values go straight into the instance's dictionary.
        vars(self).update(
            view=affine_matrix("view", self.view),
            K=_checked_intrinsics(self.K),
            width=_pixel_count("width", self.width),
            height=_pixel_count("height", self.height),
            distortion=_finite_tuple("distortion", self.distortion),
            elevations=_finite_tuple("elevations", self.elevations),
        )
        if np.linalg.det(self.view) == 0:
            raise ValueError("view cannot be inverted")
        one_of("projection", self.projection, tuple(LENSES))
        lens_class = LENSES[self.projection]
        if not -math.inf < self.near < self.far:
            raise ValueError(f"near must be finite and less than far; got {self.near} and {self.far}")
        if self.near <= 0 and not lens_class.has_parallel_rays:
            raise ValueError(f"near must be positive unless the camera is orthographic; got {self.near}")
        if self.distortion and len(self.distortion) not in lens_class.distortion_counts:
            allowed = " or ".join(map(str, lens_class.distortion_counts)) or "no"
            raise ValueError(
                f"the {self.projection} projection takes {allowed} distortion coefficients; "
                f"got {len(self.distortion)}"
            )
        lens_class.check(self.image_bounds, (self.width, self.height), self.elevations)

    def __getstate__(self) -> dict[str, Any]:
        """Pickle the fields alone, so that a stored camera does not depend on the lens classes."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def _key(self) -> tuple[Any, ...]:
        values = self.__getstate__().values()
        return tuple(tuple(value.flat) if isinstance(value, np.ndarray) else value for value in values)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Camera) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    @cached_property
    def lens(self) -> Lens:
        """The projection as a hashable object, with the flags `is_wide` and `depth_is_range`."""
        return lens_for(self.projection, self.distortion, self.elevations, self.image_bounds)

    @cached_property
    def image_bounds(self) -> ImageBounds:
        """The image's left, right, top and bottom edges, measured from (cx, cy) in focal lengths."""
        (fx, _, cx), (_, fy, cy), _ = self.K.tolist()
        return ImageBounds.of(fx, fy, cx, cy, self.width, self.height)

    @property
    def position(self) -> Matrix:
        """The camera's centre in the world, (3,)."""
        return np.linalg.inv(self.view)[:3, 3].astype(np.float64)

    @property
    def fov(self) -> float:
        """The vertical field of view in degrees, as `look_at` takes it. It is 0 for an orthographic camera.

        It follows from fy and the height alone: neither distortion nor the principal point counts.
        """
        half_height = self.height / 2 / self.K[1, 1]
        undistorted = type(self.lens)(elevations=self.elevations)
        return undistorted.fields_of_view(ImageBounds(0, 0, -half_height, half_height))[1]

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
        """Make a camera from where it is in the world.

        Args:
            camera_to_world: The pose, (4, 4), for column vectors.
            K: The intrinsics, (3, 3), in pixels.
            width: The image's width in pixels.
            height: The image's height in pixels.
            axes: The pose's camera axes. `"opencv"` has +Y down and +Z forward. `"opengl"` has +Y up and -Z
                forward, as MuJoCo, Blender and nerfstudio do.
            **settings: Any other fields of `Camera`, such as `near` or `distortion`.

        Returns:
            The camera.

        Raises:
            ValueError: The pose cannot be inverted, or another value is wrong.
        """
        one_of("axes", axes, ("opencv", "opengl"))
        pose = affine_matrix("camera_to_world", camera_to_world)
        if np.linalg.det(pose) == 0:
            raise ValueError("camera_to_world cannot be inverted")
        if axes == "opengl":
            pose = pose @ FLIP_YZ
        view = np.linalg.inv(pose).astype(np.float64)
        return cls(view, finite_array("K", K, (3, 3)), width, height, **settings)

    @classmethod
    def lidar(
        cls, camera_to_world: ArrayLike, elevations: ArrayLike, columns: int, **settings: Any
    ) -> Camera:
        """Make a spinning lidar, whose image has a row for each beam and spans a full turn.

        The sensor's axes are those of ROS: +X is forward, +Y is left and +Z is up. They are the camera's
        space too, so `view` is the inverse of the pose. The middle of the image looks forward, and columns
        run clockwise as seen from above: column i has the azimuth `π - 2π (i + 0.5) / columns`.

        Args:
            camera_to_world: The sensor's pose, (4, 4), for column vectors.
            elevations: Each beam's angle above the horizon, (rows,), in radians and in any order.
            columns: The number of samples in a turn.
            **settings: Any other fields of `Camera`. `near` and `far` are the least and greatest range.

        Returns:
            A camera of width `columns` and height `len(elevations)`, whose depth is the range.

        Raises:
            ValueError: The elevations are not finite or lie beyond ±π/2, or another value is wrong.
        """
        beams, columns = _finite_tuple("elevations", elevations), _pixel_count("columns", columns)
        if not beams or np.ndim(elevations) != 1:
            raise ValueError(f"elevations must be a list of angles; got the shape {np.shape(elevations)}")
        K = np.array([[columns / math.tau, 0, columns / 2], [0, 1, 0], [0, 0, 1]])
        return cls.from_pose(
            camera_to_world, K, columns, len(beams), projection="lidar", elevations=beams, **settings
        )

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
        """Make a camera that stands at one point and looks at another.

        Args:
            eye: Where the camera stands, (3,).
            target: The point in the middle of the image, (3,).
            up: The world's up direction: a vector (3,), or an axis such as `"z"` or `"-y"`.
            fov: The vertical field of view in degrees: under 180, or up to 360 for a fisheye. An orthographic
                camera frames at the target what a perspective one would. An equirectangular camera ignores
                it, and shows the whole sphere.
            width: The image's width in pixels.
            height: The image's height in pixels.
            projection: `"perspective"`, `"orthographic"`, `"fisheye"` or `"equirectangular"`.
            **settings: Any other fields of `Camera`, such as `near` or `distortion`.

        Returns:
            The camera.

        Raises:
            ValueError: The eye is at the target, the lens cannot have that field of view, or another value
                is wrong.
        """
        position = finite_array("eye", eye, (3,))
        forward = finite_array("target", target, (3,)) - position
        if not forward.any():
            raise ValueError("eye and target are the same point")
        one_of("projection", projection, tuple(LENSES))
        width, height = _pixel_count("width", width), _pixel_count("height", height)
        fx, fy = LENSES[projection].focal_lengths(fov, width, height, math.hypot(*forward))
        K = np.array([[fx, 0, width / 2], [0, fy, height / 2], [0, 0, 1]])
        view = _view_matrix(position, forward, direction("up", up))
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
        """Make an upright first view of a scene: of an object from outside, or of a place from within.

        Args:
            splats: The scene, as `Splats` or `Levels`.
            width: The image's width in pixels.
            height: The image's height in pixels.
            fov: The vertical field of view in degrees.
            turntable: Whether the view must suit a whole orbit about the up axis.
            up: A vector (3,), an axis such as `"z"`, or `None` for `splats.up`. `"auto"` finds the ground of
                a place, and takes `splats.up` for an object.

        Returns:
            A perspective camera.

        Raises:
            ValueError: `up` names no direction, or the size or field of view is wrong.
        """
        splats = getattr(splats, "sample", splats)
        return framed(splats, width=width, height=height, fov=fov, turntable=turntable, up=up).camera

    @classmethod
    def from_matrices(
        cls,
        view: ArrayLike,
        projection: ArrayLike,
        width: int,
        height: int,
        *,
        clip_depth: tuple[float, float] = ASSUMED_CLIP_DEPTH,
    ) -> Camera:
        """Make a camera from a host engine's matrices, which have -Z forward, +Y up and column vectors.

        Args:
            view: The host's world-to-camera matrix, (4, 4).
            projection: Its perspective or orthographic projection matrix, (4, 4). Reversed depth and an
                infinite far plane are recognised.
            width: The viewport's width in pixels.
            height: The viewport's height in pixels.
            clip_depth: The range of the host's clip-space depth: `(0, 1)` for WebGPU, Vulkan, Metal and
                Direct3D, or `(-1, 1)` for OpenGL.

        Returns:
            A camera that draws on the same pixels as the host.

        Raises:
            ValueError: A matrix is transposed or sheared, or belongs to the other range of clip depth.
        """
        host, mirror = decompose(projection, width, height, clip_depth)
        return cls(
            FLIP_YZ @ mirror @ affine_matrix("view", view),
            host.K,
            width,
            height,
            near=host.near,
            far=host.far,
            projection="perspective" if host.is_perspective else "orthographic",
            reversed_z=host.reversed_z,
        )

    def to_matrices(self, *, clip_depth: tuple[float, float] = (0, 1)) -> tuple[Matrix, Matrix]:
        """Return the matrices with which a host engine draws on the same pixels as this camera.

        Args:
            clip_depth: The range of the host's clip-space depth: `(0, 1)`, or `(-1, 1)` for OpenGL.

        Returns:
            The view and the projection matrix, (4, 4) each, as `from_matrices` takes them.

        Raises:
            ValueError: The lens bends straight lines, or the camera is orthographic with an infinite `far`.
        """
        if not self.lens.has_projection_matrix:
            kind = "distorted" if self.lens.is_rectilinear else self.projection
            raise ValueError(f"no projection matrix can express this {kind} camera")
        host = HostProjection(self.K, self.near, self.far, not self.lens.has_parallel_rays, self.reversed_z)
        return FLIP_YZ @ self.view, compose(host, self.width, self.height, clip_depth)

    def resized(self, width: int, height: int) -> Camera:
        """Return the same view at another size. If the image's shape changes, it is stretched.

        Args:
            width: The new width in pixels.
            height: The new height in pixels. A lidar's cannot change.

        Returns:
            A camera whose intrinsics are scaled with each side.

        Raises:
            ValueError: A side is not a whole number of pixels.
        """
        width, height = _pixel_count("width", width), _pixel_count("height", height)
        K = np.diag([width / self.width, height / self.height, 1]) @ self.K
        return replace(self, K=K, width=width, height=height)

    def refitted(self, width: int, height: int) -> Camera:
        """Return the same vertical view at another size. If the image's shape changes, more or less shows.

        Args:
            width: The new width in pixels.
            height: The new height in pixels.

        Returns:
            A camera whose pixels keep their shape. A panorama keeps its whole view instead, as in `resized`.

        Raises:
            ValueError: A side is not a whole number of pixels.
        """
        camera = self.resized(width, height)
        if self.lens.is_panoramic:
            return camera
        scale = height / self.height
        K = np.diag([scale, scale, 1]) @ self.K
        K[0, 2] += (width - self.width * scale) / 2
        return replace(camera, K=K)

    def project(self, points: ArrayLike) -> Matrix:
        """Find where points of the world land in the image.

        Args:
            points: Positions in the world, (..., 3).

        Returns:
            Each point's image x and y in pixels, and its depth, (..., 3). Where the depth is negative, the
            point is behind the camera and x and y may mean nothing.
        """
        lens = self.lens
        local = np.asarray(points, dtype=np.float64) @ self.view[:3, :3].T + self.view[:3, 3]
        x, y, z = np.moveaxis(local, -1, 0)
        with np.errstate(over="ignore", invalid="ignore"):  # Points behind a pinhole land at infinity.
            u, v = lens.project(x, y, z, lens.parameters)
        if lens.is_panoramic:  # Of all the angles that name this direction, take the one in the image.
            middle = (self.image_bounds.left + self.image_bounds.right) / 2
            u = u - math.tau * np.round((u - middle) / math.tau)
        (fx, _, cx), (_, fy, cy), _ = self.K
        return np.stack([fx * u + cx, fy * v + cy, lens.depth(x, y, z)], axis=-1)

    def unproject(self, x: ArrayLike, y: ArrayLike, depth: ArrayLike) -> Matrix:
        """Find the points of the world that land at given places in the image, at given depths.

        The three arguments are numbers or arrays, and broadcast together.

        Args:
            x: Image x in pixels. The middle of column i is at i + 0.5.
            y: Image y in pixels.
            depth: The depth, as `project` and a frame's depth image give it.

        Returns:
            Positions in the world, (..., 3). A place that no ray of the lens reaches gives NaN.
        """
        lens = self.lens
        x, y, depth = (np.asarray(values, np.float64) for values in (x, y, depth))
        (fx, _, cx), (_, fy, cy), _ = self.K
        u, v = np.broadcast_arrays((x - cx) / fx, (y - cy) / fy)
        with np.errstate(all="ignore"):
            ray_x, ray_y, ray_z, has_ray = lens.ray(u, v, lens.parameters)
            ray_depth = lens.depth(ray_x, ray_y, ray_z)
            steps = np.where(has_ray & (ray_depth > 0), depth / ray_depth, np.nan)
            local = np.stack([ray_x * steps, ray_y * steps, ray_z * steps], axis=-1)
        if lens.has_parallel_rays:
            local[..., 0] += u
            local[..., 1] += v
        pose = np.linalg.inv(self.view)
        return local @ pose[:3, :3].T + pose[:3, 3]


def _pixel_count(name: str, value: float) -> int:
    if not (1 <= value < math.inf and value == int(value)):
        raise ValueError(f"{name} must be a whole number of pixels, at least 1; got {value!r}")
    return int(value)


def _finite_tuple(name: str, values: ArrayLike) -> tuple[float, ...]:
    if isinstance(values, tuple) and not values:  # This is the usual case, and it is on every frame's path.
        return ()
    flat = np.ravel(values)
    return tuple(finite_array(name, flat, flat.shape).tolist())


def _checked_intrinsics(K: ArrayLike) -> Matrix:
    matrix = finite_array("K", K, (3, 3))
    (fx, skew, _), (shear, fy, _), last_row = matrix.tolist()
    if fx <= 0 or fy <= 0 or abs(skew) > 1e-6 * fx or shear or last_row != [0, 0, 1]:
        raise ValueError(
            f"K must be [[fx, 0, cx], [0, fy, cy], [0, 0, 1]], fx, fy > 0; got {matrix.tolist()}"
        )
    return matrix


class OrbitView(NamedTuple):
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
    width: int = 1280,
    height: int = 720,
    fov: float = 50,
) -> OrbitView:
    """Return the view of `Camera.framing`. `ahead` is the unit direction in which to look at an object."""
    if isinstance(up, str) and up == "auto":
        upward = None
    else:
        upward = direction("up", splats.up if up is None else up)
    subject = Subject.of(splats)
    near = min(0.01, subject.radius / 100)
    camera = Camera.look_at((0, 0, 0), (0, 0, 1), fov=fov, width=width, height=height, near=near)
    half_extents = camera.image_bounds.right, camera.image_bounds.bottom
    eye, target, upward = first_viewpoint(
        splats, subject, up=upward, half_extents=half_extents, turntable=turntable, ahead=ahead
    )
    return OrbitView(replace(camera, view=_view_matrix(eye, target - eye, upward)), target, upward)


def _view_matrix(eye: Matrix, forward: Matrix, up: Matrix) -> Matrix:
    view = np.eye(4)
    view[:3, :3] = look_rotation(unit(forward), up)
    view[:3, 3] = -view[:3, :3] @ eye
    return view
