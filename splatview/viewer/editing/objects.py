"""The renderer's instances as objects that can be edited."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...camera import Matrix
from ...edit import adjust_colors
from ...levels import Scene, sample_of
from ...render import Instance, Renderer
from ...splats import Splats
from ..rig import affine
from .masks import Mask, count_of, in_box, union
from .quantities import Axis, false_colored

EXTENT_SAMPLES = 5000
EXTENT_PERCENTILES = (1, 99)  # These leave out the floaters.

Box = tuple[Matrix, Matrix]


class Grade(NamedTuple):
    """The arguments of `adjust_colors`. A tint is not among them, since an instance has its own."""

    brightness: float = 1.0
    saturation: float = 1.0
    temperature: float = 0.0


NO_GRADE = Grade()


class LastResult:
    """Remembers the result of a function until it is called with other objects. Arrays have no cheap `==`."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._arguments: tuple[Any, ...] = ()
        self._result: Any = None

    def __call__(self, *arguments: Any) -> Any:
        if list(map(id, arguments)) != list(map(id, self._arguments)):
            self._result, self._arguments = self._function(*arguments), arguments
        return self._result


class SceneObject:
    """An instance, with the edits that the renderer has no setting for.

    Such edits are applied to the splats that the program or the file gave, and the result is uploaded in
    their place. When new splats arrive, as from a watched file, the edits are applied to those.

    Attributes:
        instance: The renderer's instance. Its transform, crop box, tint and masks are edited directly.
        leveling: A 4x4 transform that is baked into the splats, or None. A crop box lies along the splats'
            own axes, so only a baked turn can line it up with the floor.
        grade: The adjustment of the colours.
        false_colors: The quantity that the splats are coloured by, if any. It is shown, but never saved.
        deleted: The splats that the user deleted, or None. They are also among the instance's hidden ones.
        last_crop: The crop box from before cropping was switched off.
        parent: The object that this one was separated from, if it was.
        exists: False while that separation is undone. The instance stays, invisible, in case it is redone.
    """

    def __init__(self, instance: Instance) -> None:
        self.instance = instance
        self.leveling: Matrix | None = None
        self.grade = NO_GRADE
        self.false_colors: Axis | None = None
        self.deleted: Mask | None = None
        self.last_crop: Box | None = None
        self.parent: SceneObject | None = None
        self.exists = True
        self._adopt(instance.splats)

    def _adopt(self, splats: Scene) -> None:
        """Start again from splats that the program or a file gave. Their arrays may have changed in place."""
        self._original = self._uploaded = splats
        if self.deleted is not None and len(self.deleted) != len(splats):
            self.deleted = None
        self._leveled = LastResult(_leveled)
        self._graded = LastResult(_graded)
        self._painted = LastResult(_painted)
        self._extent = LastResult(_extent)
        self._cropped_away = LastResult(_cropped_away)
        self._count_left = LastResult(_count_left)

    @property
    def splats(self) -> Scene:
        """The splats, levelled and graded. They keep all their rows, and are not yet transformed."""
        if self.instance.splats is not self._uploaded:
            self._adopt(self.instance.splats)
        if not isinstance(self._original, Splats):
            return self._original
        return self._graded(self._leveled(self._original, self.leveling), self.grade)

    @property
    def is_plain(self) -> bool:
        """Whether the splats are in memory, and not streamed. Only those can be selected or graded."""
        return isinstance(self.instance.splats, Splats)

    @property
    def has_edits(self) -> bool:
        """Whether the splats have edits, or still show some that were undone."""
        is_reshaped = self.leveling is not None or self.deleted is not None
        return is_reshaped or self.grade != NO_GRADE or self._uploaded is not self._original

    @property
    def has_own_splats(self) -> bool:
        """Whether the renderer holds edited splats in place of those that it was given."""
        self.update()
        return self._uploaded is not self._original

    def update(self) -> None:
        """Bring the renderer's splats into line with the edits."""
        splats = self.splats
        shown = self._painted(splats, self.false_colors) if self.is_plain else splats
        if shown is not self._uploaded:
            self.instance.update(shown)
            self._uploaded = shown

    @property
    def cropped_away(self) -> Mask | None:
        """The splats that are outside the crop box, if there is one and the splats are plain."""
        return self._cropped_away(self.splats, self.instance.crop)

    @property
    def count_left(self) -> int:
        """How many splats are neither deleted nor cropped away. Of a streamed scene, it counts all."""
        if self.deleted is None and self.instance.crop is None:
            return len(self.instance.splats)
        return self._count_left(self.splats, self.deleted, self.cropped_away)

    @property
    def extent(self) -> Matrix:
        """The low and high corner of a box round all but the floaters, in the coordinates of a crop box."""
        return self._extent(self.splats, self.deleted)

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


def _leveled(splats: Splats, leveling: Matrix | None) -> Splats:
    return splats if leveling is None else splats.transformed(leveling)


def _graded(splats: Splats, grade: Grade) -> Splats:
    return splats if grade == NO_GRADE else adjust_colors(splats, **grade._asdict())


def _painted(splats: Splats, axis: Axis | None) -> Splats:
    return splats if axis is None else false_colored(splats, axis)


def _cropped_away(scene: Scene, crop: Box | None) -> Mask | None:
    return ~in_box(scene.means, crop) if crop and isinstance(scene, Splats) else None


def _count_left(scene: Scene, deleted: Mask | None, cropped_away: Mask | None) -> int:
    return len(scene) - count_of(union(deleted, cropped_away))


def _extent(scene: Scene, deleted: Mask | None) -> Matrix:
    means = sample_of(scene).means
    stride = len(means) // EXTENT_SAMPLES + 1
    sample = means[::stride] if deleted is None else means[::stride][~deleted[::stride]]
    if not len(sample):
        return np.array([[-1.0] * 3, [1.0] * 3])
    low, high = np.percentile(sample.astype(np.float64), EXTENT_PERCENTILES, axis=0)
    margin = (high - low) / 10 + ((high - low).max() or 1) / 1000
    return np.array([low - margin, high + margin])


def about_point(point: Matrix, linear: Matrix) -> Matrix:
    """Return the 4x4 matrix that applies a 3x3 matrix about a point, which stays where it is."""
    return affine(linear, point - linear @ point)


class SceneObjects:
    """An object for each of a renderer's instances, whoever added it.

    Attributes:
        false_colors: The quantity that all objects are coloured by, if any.
    """

    def __init__(self, renderer: Renderer) -> None:
        self.renderer = renderer
        self.false_colors: Axis | None = None
        self._objects: dict[Instance, SceneObject] = {}

    def __iter__(self) -> Iterator[SceneObject]:
        instances = self.renderer.instances
        if instances != list(self._objects):
            self._objects = {instance: self.of(instance) for instance in instances}
        return iter([item for item in self._objects.values() if item.exists])

    def of(self, instance: Instance) -> SceneObject:
        if instance not in self._objects:
            self._objects[instance] = SceneObject(instance)
        return self._objects[instance]

    def visible(self) -> list[SceneObject]:
        return [item for item in self if item.instance.visible]

    def update(self) -> None:
        """Bring the renderer into line with the edits. A separated part goes when its parent has gone."""
        for item in self:
            if item.parent and item.parent.instance not in self._objects:
                self._remove(item)
            elif self.false_colors or item.has_edits:  # A simulator's many other objects must cost little.
                item.false_colors = self.false_colors
                item.update()

    def discard_undone(self) -> None:
        """Remove the separated parts that can no longer be brought back."""
        for item in list(self._objects.values()):
            if not item.exists and item.instance in self.renderer.instances:
                self._remove(item)

    def _remove(self, item: SceneObject) -> None:
        self.renderer.remove(item.instance)
        del self._objects[item.instance]
