"""The history of edits, for undo and redo."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ...render import Instance
from .masks import PackedMask
from .objects import SceneObject, SceneObjects

# A step gives values to attributes, each named by its owner and its name. To undo a step is to apply the
# values from before it.
Step = dict[tuple[Any, str], Any]


class Edits:
    """The edits that can be undone, as `viewer.edits`. Its length is the number of such steps.

    Args:
        objects: The viewer's objects.
        redraw: A function that asks for a frame.
    """

    __slots__ = ("_done", "_gesture", "_last_gesture", "_objects", "_redraw", "_selected", "_undone")

    def __init__(self, objects: SceneObjects, redraw: Callable[[], None]) -> None:
        self._objects = objects
        self._redraw = redraw
        self._selected: Instance | None = None
        self._done: list[Step] = []
        self._undone: list[Step] = []
        self._gesture: Hashable = None
        self._last_gesture: Hashable = None

    def __len__(self) -> int:
        return len(self._done)

    @property
    def can_redo(self) -> bool:
        """Whether a step has been undone, and nothing changed since."""
        return bool(self._undone)

    @property
    def selected(self) -> Instance | None:
        """The instance that the tools and the panel act on. Until one is chosen, it is the first."""
        instances = [item.instance for item in self._objects]
        return self._selected if self._selected in instances else next(iter(instances), None)

    @selected.setter
    def selected(self, instance: Instance | None) -> None:
        self._selected = instance

    def change(self, instance: Instance, **settings: Any) -> None:
        """Change an instance in a step that can be undone.

        Args:
            instance: One of the renderer's instances.
            **settings: New values for its attributes, such as `transform`, `visible`, `crop`, `tint`,
                `hidden` or `selected`.

        Raises:
            ValueError: The instance refuses a value. Nothing is changed.
            AttributeError: It has no such attribute.
        """
        self.apply({(instance, name): value for name, value in settings.items()})

    def undo(self) -> bool:
        """Undo the latest step.

        Returns:
            False if there was none.
        """
        return self._move_step(self._done, self._undone)

    def redo(self) -> bool:
        """Redo the step that was undone last.

        Returns:
            False if there was none.
        """
        return self._move_step(self._undone, self._done)

    def apply(self, step: Step) -> None:
        """Set attributes of any of the viewer's parts, in a step that can be undone.

        Args:
            step: The new values, each under the pair of its owner and its name.
        """
        before = self._swap(step)
        if self._gesture is not None and self._gesture == self._last_gesture:
            before |= self._done.pop()
        self._done.append(before)
        if self._undone:
            self._undone = []
            self._objects.discard_undone()
        self._last_gesture = self._gesture

    @contextmanager
    def gesture(self, name: Hashable) -> Iterator[None]:
        """Join the block's changes to those just before it that had the same name, as for one drag.

        Args:
            name: Any value that stands for the gesture. None joins nothing.
        """
        self._gesture = name
        try:
            yield
        finally:
            self._gesture = None

    def _move_step(self, source: list[Step], destination: list[Step]) -> bool:
        self._last_gesture = None
        instances = set(self._objects.renderer.instances)

        while source:
            step = _still_possible(source.pop(), instances)
            if step:
                destination.append(self._swap(step))
                return True
        return False

    def _swap(self, step: Step) -> Step:
        """Apply a step, whole or not at all, and return the step that undoes it."""
        before = {(owner, name): _packed(getattr(owner, name)) for owner, name in step}
        try:
            self._set(step)
        except Exception:
            self._set(before)
            raise
        self._redraw()
        return before

    def _set(self, step: Step) -> None:
        for (owner, name), value in step.items():
            setattr(owner, name, value.unpacked() if isinstance(value, PackedMask) else value)
        if self._gesture is None:  # During a drag, the next frame does this once for many changes.
            self._objects.update()


def _still_possible(step: Step, instances: set[Instance]) -> Step:
    """Return a step without its changes to instances that have gone, or that have other splats by now.

    If that is all of the step's instances, what it did to the cameras is dropped along with them.
    """
    to_instances: Step = {}
    to_others: Step = {}
    for (owner, name), value in step.items():
        instance = owner.instance if isinstance(owner, SceneObject) else owner
        if not isinstance(instance, Instance):
            to_others[owner, name] = value
        elif instance in instances and (
            not isinstance(value, PackedMask) or value.length == len(instance.splats)
        ):
            to_instances[owner, name] = value
    return to_instances | to_others if to_instances or len(to_others) == len(step) else {}


def _packed(value: Any) -> Any:
    is_mask = isinstance(value, np.ndarray) and value.dtype == bool
    return PackedMask.of(value) if is_mask else value
