"""The cameras and worlds of `Renderer.capture_batch`, checked and put into one form."""

import math
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from ..camera import Camera
from ..common.arrays import Matrix, affine_matrix, finite_array, refuse_rows
from .instance_table import InstanceTable
from .instances import checked_tints
from .settings import Optics
from .tensors import as_host_values


class Batch(NamedTuple):
    """V views of B worlds, in each of which the N instances may have other transforms and tints."""

    camera: Camera  # It gives the size, the lens, near and far of all views.
    shape: tuple[int, ...]  # (B,), or (B, C) for C cameras in each world.
    views: Matrix  # (V, 4, 4)
    Ks: Matrix  # (V, 3, 3)
    transforms: Matrix | None  # (B, N, 4, 4)
    tints: Matrix | None  # (B, N, 4)

    @classmethod
    def checked(
        cls,
        camera: Any,
        views: ArrayLike | None,
        Ks: ArrayLike | None,
        transforms: ArrayLike | None,
        tints: ArrayLike | None,
        instance_count: int,
    ) -> Self:
        """Check the arguments that `Renderer.capture_batch` documents."""
        views, Ks, transforms, tints = map(as_host_values, (views, Ks, transforms, tints))
        if views is None:
            camera, views, own_Ks = _unpack_cameras(camera)
        elif isinstance(camera, Camera):
            own_Ks = camera.K
        else:
            raise TypeError(f"with views, camera must be one Camera; got {type(camera).__name__}")
        poses = _checked_views(views)
        shape = poses.shape[:-2]
        intrinsics = np.broadcast_to(own_Ks, (*shape, 3, 3)) if Ks is None else _checked_Ks(Ks, shape)

        if Ks is not None:
            _refuse_other_lenses(camera, intrinsics)

        # Transforms and tints are given for each instance of each world, or once for all worlds.
        each_world, all_worlds = (shape[0], instance_count), (instance_count,)
        if transforms is not None:
            axes = all_worlds if _shape("transforms", transforms) == (instance_count, 4, 4) else each_world
            transforms = np.broadcast_to(affine_matrix("transforms", transforms, axes), (*each_world, 4, 4))
        if tints is not None:
            axes = all_worlds if _shape("tints", tints) == (instance_count, 4) else each_world
            tints = np.broadcast_to(checked_tints("tints", tints, (*axes, 4)), (*each_world, 4))
        return cls(camera, shape, poses.reshape(-1, 4, 4), intrinsics.reshape(-1, 3, 3), transforms, tints)

    def rows(self, table: InstanceTable, first: int, end: int) -> bytes:
        """Return the instance rows of the views from first up to end."""
        worlds = np.arange(first, end) // math.prod(self.shape[1:])
        transforms = None if self.transforms is None else self.transforms[worlds]
        tints = None if self.tints is None else self.tints[worlds]
        return table.rows_for_views(self.views[first:end], self.Ks[first:end], transforms, tints)


def _shape(name: str, values: ArrayLike) -> tuple[int, ...]:
    try:
        return np.shape(values)
    except ValueError as error:
        raise ValueError(f"{name} must be an array of numbers: {error}") from error


def _unpack_cameras(given: Any) -> tuple[Camera, Matrix, Matrix]:
    """Return the first of a list of cameras, or of a list of such lists, and the views and Ks of all."""
    if isinstance(given, Camera):
        raise TypeError(
            "capture_batch takes a list of cameras, or one camera and views; for one image, use capture"
        )
    cameras = np.array(list(given), object)
    if cameras.ndim > 2 or not cameras.size or not all(isinstance(each, Camera) for each in cameras.flat):
        raise ValueError(
            "cameras must be a list of one or more cameras, or a list of such lists of equal length"
        )
    first = cameras.flat[0]
    differs = np.array([Optics.of(each) != Optics.of(first) for each in cameras.flat]).reshape(cameras.shape)
    refuse_rows(
        "cameras", differs, "differs from the first in size, lens, near or far; use capture_many for that"
    )
    views = np.array([each.view for each in cameras.flat]).reshape(*cameras.shape, 4, 4)
    return first, views, np.array([each.K for each in cameras.flat]).reshape(*cameras.shape, 3, 3)


def _checked_views(views: ArrayLike) -> Matrix:
    shape = _shape("views", views)
    if len(shape) not in (3, 4) or shape[-2:] != (4, 4):
        raise ValueError(f"views must have shape (B, 4, 4) or (B, C, 4, 4); got {shape}")
    poses = affine_matrix("views", views, shape[:-2])
    refuse_rows("views", np.linalg.det(poses) == 0, "cannot be inverted")
    return poses


def _checked_Ks(Ks: ArrayLike, shape: tuple[int, ...]) -> Matrix:
    matrices = finite_array("Ks", Ks, (*shape, 3, 3), len(shape))
    focal_lengths = matrices[..., [0, 1], [0, 1]]
    is_skewed = np.abs(matrices[..., 0, 1]) > 1e-6 * focal_lengths[..., 0]
    has_wrong_constants = (matrices[..., [1, 2, 2, 2], [0, 0, 1, 2]] != (0, 0, 0, 1)).any(axis=-1)
    is_wrong = (focal_lengths <= 0).any(axis=-1) | is_skewed | has_wrong_constants
    refuse_rows("Ks", is_wrong, "must be [[fx, 0, cx], [0, fy, cy], [0, 0, 1]], with fx, fy > 0")
    return matrices


def _refuse_other_lenses(camera: Camera, Ks: Matrix) -> None:
    """Raise a ValueError if any K makes a wide view of a narrow camera, or the reverse.

    The two are drawn by different shaders, so they cannot share a batch. Only the views with the shortest
    and the longest focal lengths are tried.
    """
    focal_lengths = Ks.reshape(-1, 9)[:, [0, 4]]
    extremes = {*focal_lengths.argmin(axis=0), *focal_lengths.argmax(axis=0)} if Ks.size else set()
    differs = np.zeros(len(focal_lengths), bool)
    for view in extremes:
        differs[view] = replace(camera, K=Ks.reshape(-1, 3, 3)[view]).lens != camera.lens
    kind = "narrow" if camera.lens.is_wide else "wide"
    fault = f"makes a {kind} view, unlike the camera's own K; draw wide and narrow views in separate batches"
    refuse_rows("Ks", differs.reshape(Ks.shape[:-2]), fault)
