"""The renderer's instances as objects that can be edited."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...camera import Matrix
from ...levels import Scene, sample_of
from ...render import Instance, Renderer
from ...splats import Splats
from ..rig import affine

EXTENT_SAMPLES = 5000
EXTENT_PERCENTILES = (1, 99)  # These leave out the floaters.

Mask = NDArray[np.bool_]
Box = tuple[Matrix, Matrix]


def in_box(means: NDArray[np.float32], box: ArrayLike) -> Mask:
    """Return which of (N, 3) centres lie in a crop box, by the comparison that the GPU makes."""
    with np.errstate(over="ignore"):
        low, high = np.array(box, np.float32)
    inside = np.ones(len(means), bool)
    for axis in range(3):
        inside &= (means[:, axis] >= low[axis]) & (means[:, axis] <= high[axis])
    return inside


class SceneObject:
    """An instance, with the edits that the renderer has no setting for.

    Such edits are applied to the splats that the program or the file gave, and the result is uploaded in
    their place. When new splats arrive, as from a watched file, the edits are applied to those.

    Attributes:
        instance: The renderer's instance. Its transform, visibility and crop box are edited directly.
        leveling: A 4x4 transform that is baked into the splats, or None. A crop box lies along the splats'
            own axes, so only a baked turn can line it up with the floor.
        last_crop: The crop box from before cropping was switched off.
    """

    __slots__ = ("_applied_leveling", "_edited", "_extent", "_original", "instance", "last_crop", "leveling")
    _original: Scene
    _edited: Scene
    _applied_leveling: Matrix | None
    _extent: Matrix | None

    def __init__(self, instance: Instance) -> None:
        self.instance = instance
        self.leveling: Matrix | None = None
        self.last_crop: Box | None = None
        self._adopt(instance.splats)

    @property
    def splats(self) -> Scene:
        """The splats with their edits, before the instance's transform."""
        self.update()
        return self._edited

    def update(self) -> None:
        """Bring the renderer's splats into line with the edits."""
        if self.instance.splats is not self._edited:
            self._adopt(self.instance.splats)
        if self.leveling is not self._applied_leveling and isinstance(self._original, Splats):
            edited = self._original if self.leveling is None else self._original.transformed(self.leveling)
            self.instance.update(edited)
            self._edited, self._applied_leveling, self._extent = edited, self.leveling, None

    @property
    def extent(self) -> Matrix:
        """The low and high corner of a box round all but the floaters, in the coordinates of a crop box."""
        means = sample_of(self.splats).means
        if not len(means):
            return np.array([[-1.0] * 3, [1.0] * 3])
        if self._extent is None:
            sample = means[:: len(means) // EXTENT_SAMPLES + 1].astype(np.float64)
            low, high = np.percentile(sample, EXTENT_PERCENTILES, axis=0)
            margin = (high - low) / 10 + ((high - low).max() or 1) / 1000
            self._extent = np.array([low - margin, high + margin])
        return self._extent

    @property
    def crop_box(self) -> Matrix:
        """The box that the crop tool shows. Sides that the crop lacks are those of `extent`."""
        box = np.array(self.instance.crop or self.last_crop or self.extent)
        return np.sort(np.where(np.isfinite(box), box, self.extent), axis=0)

    @property
    def centre(self) -> Matrix:
        """The point in the world that the object is turned and scaled about."""
        return self.to_world(self.extent.mean(axis=0))

    @property
    def world_matrix(self) -> Matrix:
        """The 4x4 matrix from the coordinates of the splats' means to the world."""
        return self.instance.transform @ affine(np.eye(3), np.array(self.splats.origin))

    def to_world(self, points: ArrayLike) -> Matrix:
        """Return (..., 3) points in the world, given in the coordinates of the splats' means."""
        matrix = self.world_matrix
        return np.asarray(points, np.float64) @ matrix[:3, :3].T + matrix[:3, 3]

    def _adopt(self, splats: Scene) -> None:
        self._original = self._edited = splats
        self._applied_leveling = None
        self._extent = None


def about_point(point: Matrix, linear: Matrix) -> Matrix:
    """Return the 4x4 matrix that applies a 3x3 matrix about a point, which stays where it is."""
    return affine(linear, point - linear @ point)


class SceneObjects:
    """An object for each of a renderer's instances, whoever added it."""

    def __init__(self, renderer: Renderer) -> None:
        self.renderer = renderer
        self._objects: dict[Instance, SceneObject] = {}

    def __iter__(self) -> Iterator[SceneObject]:
        self._objects = {instance: self.of(instance) for instance in self.renderer.instances}
        return iter(list(self._objects.values()))

    def of(self, instance: Instance) -> SceneObject:
        if instance not in self._objects:
            self._objects[instance] = SceneObject(instance)
        return self._objects[instance]

    def visible(self) -> list[SceneObject]:
        return [item for item in self if item.instance.visible]

    def update(self) -> None:
        """Bring the renderer into line with every object's edits."""
        for item in self:
            item.update()
