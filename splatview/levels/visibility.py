"""Leaf visibility: how large each leaf of a scene is in a view, and whether it is in that view at all.

Sizes are given as priorities, which are logarithms in whole numbers. Adding two priorities multiplies the
lengths that they stand for. So a leaf's priority in a view, plus that of the spacing between its splats, says
how far apart those splats are on the screen.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..camera import Camera
from ..camera.lenses import ImageBounds
from ..splats.rotations import Array
from .levels import Indices, Levels

PRIORITIES_PER_OCTAVE = 16  # A length that doubles gains this much priority.
MAX_OCTAVES = 48  # Lengths are clipped to between 2 ** -48 and 2 ** 48.
MAX_COORDINATE = 1e15  # Its square still fits in a float32.

# A leaf that is not wholly in view counts as farther away than it is, since some of its splats are wasted.
# Its distance is multiplied by a penalty. That rises from 1 to this as the leaf crosses the edge of the view.
PENALTY_AT_EDGE = 4.0
RADII_TO_ENTER = 0.75  # A leaf that reaches this many of its radii into the view has no penalty.
PENALTY_PER_RADIAN = 64.0  # Beyond the edge it rises on by this much, so that the leaf is ready for a turn.
# A coarse splat beside the camera can reach far into the image. So the penalty is at most this for a leaf
# that is one radius away, and that limit grows with the square of the distance.
MAX_PENALTY_AT_RADIUS = 9.0
MAX_RADIANS_NEAR_VIEW = 0.25  # A leaf is near the view if it is no farther than this beyond the edge.

Priorities = NDArray[np.int16]


def _priorities(lengths: Array) -> Priorities:
    """Return the logarithms of lengths, as whole numbers that are never negative. NaN counts as zero."""
    octaves = np.log2(np.fmin(np.fmax(lengths, 2.0**-MAX_OCTAVES), 2.0**MAX_OCTAVES))
    return (PRIORITIES_PER_OCTAVE * (MAX_OCTAVES + octaves)).astype(np.int16)


class LeafVisibility(NamedTuple):
    """How a view sees each leaf of each instance of a scene.

    The arrays have the shape (instances, leaves), or (views, instances, leaves) for several views.

    Attributes:
        priorities: The angle that a unit of length at the leaf covers, as a priority.
        in_view: Whether the leaf's box meets both the frustum and the crop box.
        near_view: Whether it does, or a small turn of the camera would make it so.
    """

    priorities: Priorities
    in_view: Array
    near_view: Array


class LeafTable:
    """What choosing levels needs to know of a scene's leaves, in arrays laid out for use in every frame.

    Attributes:
        counts: (levels * leaves,). The number of splats in each row range.
        spacings: (levels * leaves,). The distance between the splats of each row range, as a priority.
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
        """Work out how one view, or each of several, sees the leaves.

        A view's result has the same bits alone as among others, because each product of matrices is its own.

        Args:
            camera: Gives the lens, the image's size, and near and far. Its pose is not used.
            intrinsics: (4,) or (views, 4). fx, fy, cx and cy, in pixels.
            to_camera: (instances, 3, 4) or (views, instances, 3, 4). From each instance's coordinates to the
                camera's.
            crop_low: (instances, 3). The low corner of each instance's crop box.
            crop_high: (instances, 3). The high corner.
        """
        with np.errstate(all="ignore"):
            to_camera = np.ascontiguousarray(to_camera)
            instance_scales = np.sqrt(np.square(to_camera[..., :3]).sum(axis=-1).sum(axis=-1) / 3)[..., None]
            radii = instance_scales * self._radii
            if camera.lens.has_parallel_rays:
                # Size does not depend on distance here, so the width of the view takes its place.
                distances = camera.width / intrinsics[..., 0, None, None]
            else:
                centres = to_camera @ self._boxes[:4]
                distances = np.sqrt(np.square(centres, out=centres).sum(axis=-2))
                distances = np.maximum(distances - radii / 2, radii / 2)

            inside = self._distances_inside(_frustums(camera, intrinsics), to_camera)
            in_view = inside >= 0
            near_view = inside >= -MAX_RADIANS_NEAR_VIEW * distances
            share_in_view = np.fmin(np.fmax(inside / (RADII_TO_ENTER * radii), PENALTY_AT_EDGE**-2), 1)
            penalised = distances / np.sqrt(share_in_view) - PENALTY_PER_RADIAN * np.minimum(inside, 0)
            if not camera.lens.has_parallel_rays:
                max_penalties = MAX_PENALTY_AT_RADIUS * np.square(distances / radii)
                penalised = np.fmin(penalised, max_penalties * distances)
            angles = instance_scales / penalised

            if max(crop_low.max(), -crop_high.min()) > -MAX_COORDINATE:
                overlaps = (self._high >= crop_low[..., None]) & (self._low <= crop_high[..., None])
                in_crop = overlaps.all(axis=1)
                angles = np.where(in_crop, angles, 0)
                in_view &= in_crop
                near_view &= in_crop
            return LeafVisibility(_priorities(angles), in_view, near_view)

    def _distances_inside(self, planes: Array, to_camera: Array) -> Array:
        """Return (..., instances, leaves): how far each box reaches into the frustum. Negative is outside."""
        local_planes = planes[..., None, :, :3] @ to_camera
        local_planes[..., 3] += planes[..., None, :, 3]
        # One product gives the signed distance of each box's innermost corner from each plane.
        factors = np.concatenate([local_planes, abs(local_planes[..., :3])], axis=-1)
        return (factors @ self._boxes).min(axis=-2)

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
            scales = abs(to_camera[..., :3]).max(axis=(1, 2), keepdims=True)
            distances = np.linalg.norm(to_camera @ matrices[..., 3:], axis=1, keepdims=True)
            matrices[..., :3] /= scales
            matrices[..., 3:] /= np.maximum(distances, scales * self._radii[watched_leaves, None, None])
        return matrices


def _frustums(camera: Camera, intrinsics: Array) -> Array:
    """Return the (..., planes, 4) of the frustum for each of (..., 4) intrinsics. Most views share theirs."""
    of_views = [tuple(own) for own in intrinsics.reshape(-1, 4).tolist()]
    numbers = {own: number for number, own in enumerate(dict.fromkeys(of_views))}
    edges = [ImageBounds.of(fx, fy, cx, cy, camera.width, camera.height) for fx, fy, cx, cy in numbers]
    distinct = np.array([camera.lens.frustum(own, camera.near, camera.far) for own in edges], np.float32)
    return distinct[[numbers[own] for own in of_views]].reshape(*intrinsics.shape[:-1], -1, 4)
