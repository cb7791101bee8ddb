"""Changes to the objects, their undoing, and the scene that they make."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..camera import Matrix
from ..common.attributes import NoTypos
from ..errors import SplatviewError
from ..levels import Levels, Scene, outline
from ..render import Instance, Renderer
from ..splats import Splats

Step = dict[tuple[Instance, str], Any]  # the values that some instances' settings had
MOST_BAKED = 30_000_000  # splats of one streamed scene


class Part(NamedTuple):
    """An instance as it is now, safe to hand to another thread."""

    splats: Scene
    transform: Matrix
    crop: tuple[Matrix, Matrix] | None

    def cropped(self, step: int = 1) -> Splats:
        splats = self._finest(self.splats) if isinstance(self.splats, Levels) else self.splats
        splats = splats[::step] if step > 1 else splats
        if self.crop is None:
            return splats
        with np.errstate(over="ignore"):
            low, high = np.array(self.crop, np.float32)  # as the GPU compares them
        return splats[((splats.means >= low) & (splats.means <= high)).all(axis=1)]

    def _finest(self, levels: Levels) -> Splats:
        """Of the leaves that the crop box touches."""
        low, high = self.crop or (-np.inf, np.inf)
        leaves = np.flatnonzero(((levels.bounds[:, 1] >= low) & (levels.bounds[:, 0] <= high)).all(axis=1))
        if (count := levels.run_counts[0, leaves].sum()) > MOST_BAKED:
            raise SplatviewError(
                f"Crop it first: {count:,} streamed splats are over the limit of {MOST_BAKED:,}"
            )
        return levels[levels.rows_of(leaves)]


def visible_parts(renderer: Renderer) -> list[Part]:
    return [Part(item.splats, item.transform, item.crop) for item in renderer.instances if item.visible]


def baked(parts: Iterable[Part], up: Matrix) -> Splats:
    """One scene that gives the picture of these."""
    scenes = []
    for part in parts:
        splats = replace(part.cropped(), up=tuple(up))
        scenes.append(splats if (part.transform == np.eye(4)).all() else splats.transformed(part.transform))
    if not any(scenes):
        raise SplatviewError("There is nothing to save: no splat is on show")
    try:
        return Splats.concatenate(filter(len, scenes))
    except ValueError as error:
        raise SplatviewError(f"Hide some objects, and save them in turn: {error}") from error


def extent(instance: Instance) -> Matrix:
    """The corners of a box that holds all but the floaters, in the coordinates of a crop box."""
    means = outline(instance.splats).means
    if not len(means):
        return np.array([[-1.0] * 3, [1.0] * 3])
    low, high = np.percentile(means[:: len(means) // 5000 + 1].astype(np.float64), [1, 99], axis=0)
    margin = (high - low) / 10 + ((high - low).max() or 1) / 1000
    return np.array([low - margin, high + margin])


def crop_box(instance: Instance) -> Matrix:
    """The instance's crop box, with its extent on the sides that have none."""
    box = np.array(extent(instance) if instance.crop is None else instance.crop)
    return np.sort(np.where(np.isfinite(box), box, extent(instance)), axis=0)


def to_world(instance: Instance, points: Matrix) -> Matrix:
    """From the coordinates of its means."""
    return (points + np.array(instance.splats.origin)) @ instance.transform[:3, :3].T + instance.transform[
        :3, 3
    ]


def about_centre(instance: Instance, transform: Matrix, linear: Matrix, shift: Matrix) -> Matrix:
    """A transform of the instance, followed by a 3x3 about the object's own centre and a shift."""
    centre, change = transform[:3] @ [*extent(instance).mean(axis=0) + instance.splats.origin, 1], np.eye(4)
    change[:3] = np.column_stack([linear, centre - linear @ centre + shift])
    return change @ transform


class Edits(NoTypos):
    def __init__(self, renderer: Renderer, redraw: Callable[[], None]) -> None:
        self._renderer, self._redraw = renderer, redraw
        self._selected: Instance | None = None
        self._done: list[Step] = []
        self._undone: list[Step] = []
        self._gesture: object = None

    def __len__(self) -> int:
        """The steps that can be undone."""
        return len(self._done)

    @property
    def selected(self) -> Instance | None:
        """The object that the keys and the panel act on; at first, the first."""
        instances = self._renderer.instances
        return self._selected if self._selected in instances else next(iter(instances), None)

    @selected.setter
    def selected(self, instance: Instance | None) -> None:
        self._selected = instance

    def change(self, instance: Instance, *, gesture: object = None, **settings: Any) -> None:
        """Set an instance's transform, visible or crop. Changes with one gesture are undone together."""
        before = self._swap({(instance, name): value for name, value in settings.items()})
        if gesture is not None and gesture is self._gesture:
            before |= self._done.pop()
        self._done.append(before)
        self._undone, self._gesture = [], gesture

    def undo(self) -> bool:
        return self._travel(self._done, self._undone)

    def redo(self) -> bool:
        return self._travel(self._undone, self._done)

    def _travel(self, source: list[Step], sink: list[Step]) -> bool:
        self._gesture, present = None, set(self._renderer.instances)
        while source:
            if step := {key: value for key, value in source.pop().items() if key[0] in present}:
                sink.append(self._swap(step))
                return True
        return False

    def _swap(self, step: Step) -> Step:
        before = {key: getattr(*key) for key in step}
        for key, value in step.items():
            setattr(*key, value)
        self._redraw()
        return before
