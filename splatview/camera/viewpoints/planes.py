"""Finding the planes that bound a cloud of points: its floor, walls and ceiling."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...common.arrays import Matrix

Mask = NDArray[np.bool_]

CANDIDATES = 150  # This many planes are proposed, each fitted to the patch of points about one point.
PATCH_SIZE = 14
MAX_TRIES = 14  # This many of the candidates are examined.
HALF_THICKNESS = 0.07  # Of a plane, in standard deviations of the points along their second longest axis.
MIN_PLANE_SHARE = 0.03  # A plane holds at least this share of the points.


@dataclass(frozen=True, eq=False)
class Plane:
    """A surface that has the scene on one side.

    Attributes:
        normal: (3,) A unit vector that points to the scene.
        offset: The plane's position along its normal.
        members: Which of the points lie in the plane.
    """

    normal: Matrix
    offset: float
    members: Mask

    def heights(self, points: Matrix) -> Matrix:
        """Return the signed distance of each point (N, 3) from the plane."""
        return points @ self.normal - self.offset


def principal_axes(points: Matrix) -> tuple[Matrix, Matrix]:
    """Return the standard deviations along the principal axes, least first, and those axes in rows."""
    variances, axes = np.linalg.eigh(np.cov(points.T))
    # Each axis's largest component is made positive, since its sign would otherwise be LAPACK's choice.
    largest = axes[np.abs(axes).argmax(axis=0), range(3)]
    return np.sqrt(np.maximum(variances, 0)), (axes * np.sign(largest)).T


def distances_between(some: Matrix, others: Matrix) -> Matrix:
    """Return the distance (N, M) from each of N points to each of M others."""
    squares = (some**2).sum(axis=1)[:, None] + (others**2).sum(axis=1) - 2 * some @ others.T
    return np.sqrt(np.maximum(squares, 0))


def bounding_planes(points: Matrix) -> list[Plane]:
    """Return the planes that have nearly all the other points on one side.

    This is sequential RANSAC: the candidate with the most points left is refined, and its points are removed.
    """
    spread, axes = principal_axes(points)
    if spread[1] <= 1e-4 * spread[2]:  # The points form a line.
        return []
    thickness = HALF_THICKNESS * spread[1]
    votes = _candidate_votes(points, points @ axes.T / np.maximum(spread, spread[1]), thickness)
    free, planes = np.ones(len(points), bool), []
    for _ in range(MAX_TRIES):
        best = (votes @ free).argmax()
        members = (votes[best] > 0) & free
        votes[best] = 0
        if members.sum() < PATCH_SIZE:
            break
        plane = _refined(points, members, free, thickness)
        heights = plane.heights(points)
        # A slice of something solid or curved has about as many points in the next slice.
        in_next_slice = free & (np.abs(heights - 2 * thickness) < thickness)
        is_flat = in_next_slice.sum() < 0.4 * plane.members.sum()
        if is_flat and plane.members.mean() >= MIN_PLANE_SHARE:
            free &= ~plane.members
            is_broad = principal_axes(points[plane.members])[0][1] > 0.2 * spread[1]  # A ridge is not.
            if is_broad and (heights < -2 * thickness).mean() < 0.1:
                planes.append(plane)
    return planes


def _candidate_votes(points: Matrix, squeezed: Matrix, thickness: float) -> NDArray[np.float32]:
    """Return each point's vote for each candidate plane, (CANDIDATES, N).

    Patches are chosen among the `squeezed` points, whose longest axis is shrunk. Otherwise a patch of a long,
    sparse street would span its whole width.
    """
    nearest = np.argpartition(distances_between(squeezed[:CANDIDATES], squeezed), PATCH_SIZE, axis=1)
    patches = points[nearest[:, :PATCH_SIZE]]
    centres = patches.mean(axis=1)
    normals = np.linalg.svd(patches - centres[:, None], full_matrices=False)[2][:, 2]
    apart = np.abs(normals @ points.T - (normals * centres).sum(axis=1, keepdims=True)) / thickness
    # Points just beside a candidate count against it, or slices of a solid would use up the tries.
    return np.select([apart < 1, apart < 3], [1, -0.5]).astype(np.float32)


def _refined(points: Matrix, members: Mask, free: Mask, thickness: float) -> Plane:
    """Fit a plane to its members and choose them again from the free points, a few times over."""
    for _ in range(4):
        normal = principal_axes(points[members])[1][0]
        offset = float(np.median(points[members] @ normal))
        heights = points @ normal - offset
        members = free & (np.abs(heights) < thickness)
        if members.sum() < PATCH_SIZE:
            break
    if np.abs(heights).max() < 2 * thickness:  # All that stands on it is low, so only skewness tells.
        faces_scene = (heights**3).sum() >= 0
    else:
        faces_scene = (heights > thickness).sum() >= (heights < -thickness).sum()
    return Plane(normal, offset, members) if faces_scene else Plane(-normal, -offset, members)
