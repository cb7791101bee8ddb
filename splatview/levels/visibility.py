"""Leaf visibility: how large each leaf of a scene is in a view, and whether it is in that view at all.

Sizes are given as priorities, which are logarithms in whole numbers. Adding two priorities multiplies the
lengths that they stand for. So a leaf's priority in a view, plus that of the spacing between its splats, says
how far apart those splats are on the screen.
"""

from typing import NamedTuple

import numpy as np

from ..camera import Camera
from ..camera.lenses import ImageBounds
from ..splats.rotations import Array
from .levels import Indices, Levels

PRIORITIES_PER_OCTAVE = 16  # A length that doubles gains this much priority.
MAX_OCTAVES = 48  # Lengths are clipped to between 2 ** -48 and 2 ** 48.
MAX_COORDINATE = 1e15  # Its square still fits in a float32.

# A leaf out of view counts as farther away than it is, so that it stays coarse but is ready for a turn.
# Its distance is multiplied by the first number, plus the second for each radian beyond the edge of the view.
PENALTY_AT_EDGE = 4.0
PENALTY_PER_RADIAN = 64.0


def _priorities(lengths: Array) -> Indices:
    """Return the logarithms of lengths, as whole numbers that are never negative."""
    octaves = np.log2(lengths.clip(2.0**-MAX_OCTAVES, 2.0**MAX_OCTAVES))
    return (PRIORITIES_PER_OCTAVE * (MAX_OCTAVES + octaves)).astype(np.int64)


class LeafVisibility(NamedTuple):
    """How one view sees each leaf of each instance of a scene.

    Attributes:
        priorities: (instances, leaves). The angle that a unit of length at the leaf covers, as a priority.
        in_view: (instances, leaves) bool. Whether the leaf's box meets both the frustum and the crop box.
    """

    priorities: Indices
    in_view: Array


class LeafTable:
    """What choosing levels needs to know of a scene's leaves, in arrays laid out for use in every frame.

    Attributes:
        counts: (levels * leaves,). The number of splats in each row range.
        spacings: (levels * leaves,). The distance between the splats of each row range, as a priority.
        ranges: The numbers of the row ranges that can be drawn: leaf by leaf, and coarsest first in each.
    """

    def __init__(self, levels: Levels) -> None:
        low, high = levels.bounds.clip(-MAX_COORDINATE, MAX_COORDINATE).transpose(1, 2, 0)
        half_sizes = (high - low) / 2
        self._low = low.astype(np.float32, order="C")
        self._high = high.astype(np.float32, order="C")
        self._radii = np.linalg.norm(half_sizes, axis=0).astype(np.float32)
        # (7, leaves): each box's centre in homogeneous coordinates, and then its half sizes.
        boxes = np.vstack([low + half_sizes, np.ones(len(levels.bounds)), half_sizes])
        self._boxes = boxes.astype(np.float32, order="C")

        self.counts = levels.range_counts.ravel()
        self.spacings = _priorities(self._estimate_spacings(half_sizes, levels.range_counts)).ravel()

        # An empty range of the finest level stays in the list: that leaf is empty once it is fully refined.
        numbers = np.arange(self.counts.size).reshape(levels.range_counts.shape)
        by_leaf = numbers[::-1].T.ravel()
        is_finest = by_leaf < len(self)
        self.ranges = by_leaf[(self.counts[by_leaf] > 0) | is_finest]

    def _estimate_spacings(self, half_sizes: Array, counts: Indices) -> Array:
        """Return (levels, leaves) distances between splats, as if they covered the faces of their box."""
        face_areas = (half_sizes * np.roll(half_sizes, 1, axis=0)).sum(axis=0)
        sides = np.sqrt(face_areas + 0.01 * self._radii**2)  # The second term gives a thin box some area.
        # No level may seem sparser than a coarser one, or the order of a leaf's steps would break.
        counts = np.maximum.accumulate(counts[::-1].clip(1))[::-1]
        spacings = sides / np.sqrt(counts)
        # Floaters swell a box, so each estimate is pulled halfway to the median of its level.
        return np.sqrt(spacings * np.median(spacings, axis=1, keepdims=True))

    def __len__(self) -> int:
        return len(self._radii)

    def visibility(
        self, camera: Camera, intrinsics: Array, to_camera: Array, crop_low: Array, crop_high: Array
    ) -> LeafVisibility:
        """Work out how a view sees the leaves.

        Args:
            camera: Gives the lens, the image's size, and near and far. Its pose is not used.
            intrinsics: (4,). fx, fy, cx and cy, in pixels.
            to_camera: (instances, 3, 4). From each instance's coordinates to the camera's.
            crop_low: (instances, 3). The low corner of each instance's crop box.
            crop_high: (instances, 3). The high corner.
        """
        with np.errstate(all="ignore"):
            instance_scales = np.sqrt(np.square(to_camera[..., :3]).sum(axis=(1, 2)) / 3)[:, None]
            if camera.lens.has_parallel_rays:
                # Size does not depend on distance here, so the width of the view takes its place.
                distances = np.full((1, len(self)), camera.width / intrinsics[0], np.float32)
            else:
                centres = to_camera @ self._boxes[:4]
                margins = instance_scales * self._radii / 2
                distances = np.sqrt(np.einsum("ijk,ijk->ik", centres, centres))
                distances = np.maximum(distances - margins, margins)

            fx, fy, cx, cy = intrinsics.tolist()
            edges = ImageBounds.of(fx, fy, cx, cy, camera.width, camera.height)
            planes = camera.lens.frustum(edges, camera.near, camera.far).astype(np.float32)
            outside = self._distances_outside(planes, to_camera)
            in_view = outside <= 0
            penalised = PENALTY_AT_EDGE * distances + PENALTY_PER_RADIAN * outside
            angles = instance_scales / np.where(in_view, distances, penalised)

            if max(crop_low.max(), -crop_high.min()) > -MAX_COORDINATE:
                overlaps = (self._high >= crop_low[..., None]) & (self._low <= crop_high[..., None])
                in_crop = overlaps.all(axis=1)
                angles = np.where(in_crop, angles, 0)
                in_view &= in_crop
            return LeafVisibility(_priorities(np.fmax(angles, 0)), in_view)

    def _distances_outside(self, planes: Array, to_camera: Array) -> Array:
        """Return (instances, leaves): how far each box lies outside the frustum. Negative is inside."""
        local_planes = planes[:, :3] @ to_camera
        local_planes[..., 3] += planes[:, 3]
        # One product gives the signed distance of each box's innermost corner from each plane.
        factors = np.concatenate([local_planes, abs(local_planes[..., :3])], axis=2)
        return -(factors @ self._boxes).min(axis=1)

    def drift_matrices(self, to_camera: Array, visibility: LeafVisibility, chosen: Indices) -> Array:
        """Return matrices that estimate how far a change of pose moves the view, in radians.

        The view drift is the largest entry of `abs((new_to_camera - to_camera) @ matrices)`. Its first three
        columns measure turning. The last measures travel, against the distance to the leaf that is largest
        on the screen among those that could still be refined.

        Args:
            to_camera: (instances, 3, 4). The poses for which the choice was made.
            visibility: The leaf visibility at those poses.
            chosen: (instances, leaves). The row range that was chosen for each leaf, or NO_RANGE.

        Returns:
            An array of shape (instances, 4, 4).
        """
        can_refine = (chosen < 0) | (chosen >= len(self))
        watched_leaves = np.where(can_refine, visibility.priorities, 0).argmax(axis=1)
        matrices = np.tile(np.eye(4), (len(watched_leaves), 1, 1))
        matrices[..., 3] = self._boxes[:4, watched_leaves].T
        with np.errstate(all="ignore"):
            matrices[..., :3] /= abs(to_camera[..., :3]).max(axis=(1, 2), keepdims=True)
            matrices[..., 3:] /= np.linalg.norm(to_camera @ matrices[..., 3:], axis=1, keepdims=True)
        return matrices
