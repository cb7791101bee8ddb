"""Selecting splats, and deleting, hiding or separating them. Every change is a step that can be undone."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, cast

import numpy as np

from ...camera import Camera, Matrix
from ...edit import floaters
from ...errors import SplatviewError
from ...splats import Splats
from ..jobs import Callback, Jobs
from ..messages import Messages
from . import masks
from .history import Edits, Step
from .masks import Mask, count_of, union
from .objects import LastResult, SceneObject, SceneObjects
from .quantities import Histogram, Quantity, histogram_of

MODES = ("new", "add", "subtract")
# A splat is visible if its blend weight somewhere reaches the first of these, or the second times its
# opacity, which lets faint splats count while those behind a surface do not.
MIN_VISIBLE_WEIGHT = 0.05
MIN_VISIBLE_SHARE = 0.2

Find = Callable[[SceneObject], Mask | None]  # It returns an object's splats that a gesture covers.


class Counts(NamedTuple):
    """How many splats the visible objects have. Hidden splats are among those that are left."""

    left: int = 0
    selected: int = 0
    hidden: int = 0


class Selection:
    """Works on the `selected` and `hidden` masks of the visible instances that hold plain splats.

    Attributes:
        mode: How a gesture changes the selection: "new", "add" or "subtract".
        only_visible: Whether a gesture in the picture passes over splats that lie behind others.
        quantity: What the histogram shows.
        chosen_range: The values that were last selected from it.
        floater_gap: The `gap` of `edit.floaters`.
    """

    def __init__(self, objects: SceneObjects, edits: Edits, messages: Messages) -> None:
        self.mode = "new"
        self.only_visible = False
        self.quantity = Quantity()
        self.chosen_range: tuple[float, float] | None = None
        self.floater_gap = 1.0
        self._objects = objects
        self._edits = edits
        self._messages = messages
        self._jobs = Jobs(messages)
        self._histogram = LastResult(_histogram)

    def tick(self) -> None:
        self._jobs.tick()

    @property
    def is_searching(self) -> bool:
        return bool(self._jobs.pending)

    def plain_objects(self) -> list[SceneObject]:
        return [item for item in self._objects.visible() if item.is_plain]

    def counts(self) -> Counts:
        left = selected = hidden = 0
        for item in self._objects.visible():
            left += item.count_left
            selected += count_of(_selected(item))
            hidden += max(count_of(item.instance.hidden) - count_of(item.deleted), 0)
        return Counts(left, selected, hidden)

    def histogram(self) -> Histogram:
        """Return the histogram of `quantity`, over the splats that are not deleted."""
        parts = [part for item in self.plain_objects() for part in (item.splats, item.deleted)]
        return self._histogram(self.quantity, *parts)

    def select_region(self, camera: Camera, region: Mask, mode: str) -> None:
        """Select the splats whose centres are seen in an (H, W) region of a camera's picture."""
        self._select(
            lambda item: masks.in_region(_means(item), item.world_matrix, camera, region), mode, camera
        )

    def select_sphere(self, camera: Camera, centre: Matrix, radius: float, mode: str) -> None:
        """Select the splats whose centres are in a sphere. The camera decides which are visible."""
        self._select(
            lambda item: masks.in_sphere(_means(item), item.world_matrix, centre, radius), mode, camera
        )

    def select_range(self, low: float, high: float) -> None:
        """Select the splats whose `quantity` is from `low` to `high`."""

        def find(item: SceneObject) -> Mask | None:
            values = self.quantity.values(cast(Splats, item.splats))
            return None if values is None else (values >= low) & (values <= high)

        self._select(find, self.mode)
        self.chosen_range = low, high

    def select_all(self) -> None:
        self._select(lambda item: np.ones(len(item.splats), bool), "new")

    def invert(self) -> None:
        def find(item: SceneObject) -> Mask:
            selected = item.instance.selected
            return np.ones(len(item.splats), bool) if selected is None else ~selected

        self._select(find, "new")

    def clear(self) -> bool:
        """Select nothing. Return whether anything was selected."""
        self.chosen_range = None
        step: Step = {
            (item.instance, "selected"): None for item in self._objects if item.instance.selected is not None
        }
        if step:
            self._edits.apply(step)
        return bool(step)

    def find_floaters(self) -> None:
        """Search for floaters in the background, and select them, so that the user sees what would go."""
        scenes = {item: (_drawn_splats(item), _unreachable(item)) for item in self._require_plain_objects()}
        gap, mode = self.floater_gap, self.mode

        def search() -> list[Callback]:
            found = {item: _floaters_among(*scene, gap) for item, scene in scenes.items()}
            return [partial(finish, found)]

        def finish(found: dict[SceneObject, Mask]) -> None:
            # The scene may have been replaced during the search.
            fitting = {
                item: found[item]
                for item in self.plain_objects()
                if len(found.get(item, ())) == len(item.splats)
            }
            self._select(fitting.get, mode)
            count = sum(map(count_of, fitting.values()))
            self._messages.say(
                f"Found {count:,} floating splats" if count else "Found no floaters", seconds=8
            )

        self._messages.say("Looking for floaters", seconds=3600)
        self._jobs.start(search)

    def delete(self) -> int:
        """Delete the selected splats, and return their number."""
        return self._take_out(lambda item, selected: {(item, "deleted"): union(item.deleted, selected)})

    def hide(self) -> int:
        """Hide the selected splats, and return their number."""
        return self._take_out(lambda item, selected: {})

    def separate(self) -> int:
        """Move each object's selected splats into a new object, and return their number."""

        def split_off(item: SceneObject, selected: Mask) -> Step:
            instance = self._objects.renderer.add(item.splats[selected], item.instance.transform)
            instance.tint, instance.time, instance.visible = item.instance.tint, item.instance.time, False
            part = self._objects.of(instance)
            part.parent, part.exists = item, False
            self._edits.selected = instance
            return {
                (item, "deleted"): union(item.deleted, selected),
                (part, "exists"): True,
                (instance, "visible"): True,
            }

        return self._take_out(split_off)

    def show_all(self) -> None:
        """Show every hidden object and every hidden splat. Deleted splats stay away."""
        step: Step = {}
        for item in self._objects:
            if not item.instance.visible:
                step[item.instance, "visible"] = True
            if count_of(item.instance.hidden) > count_of(item.deleted):
                step[item.instance, "hidden"] = item.deleted
        if step:
            self._edits.apply(step)

    def _take_out(self, further_changes: Callable[[SceneObject, Mask], Step]) -> int:
        """Hide the selected splats, with some further changes for each object, and return their number."""
        step: Step = {}
        count = 0
        for item in self.plain_objects():
            selected = _selected(item)
            if selected is not None and selected.any():
                count += count_of(selected)
                step[item.instance, "hidden"] = union(item.instance.hidden, selected)
                step[item.instance, "selected"] = None
                step |= further_changes(item, selected)
        if step:
            self._edits.apply(step)
            self.chosen_range = None
        return count

    def _require_plain_objects(self) -> list[SceneObject]:
        objects = self.plain_objects()
        if not objects and self._objects.visible():
            raise SplatviewError(
                "Streamed splats cannot be selected. Open the scene with --level 0, or save a crop of it"
            )
        return objects

    def _select(self, find: Find, mode: str, camera: Camera | None = None) -> None:
        """Combine the splats that `find` returns with the selection."""
        found = {item: find(item) for item in self._require_plain_objects()}
        visible = self._visible_splats(camera) if camera and self.only_visible else {}
        step: Step = {}
        for item, mask in found.items():
            mask = np.zeros(len(item.splats), bool) if mask is None else mask
            if item in visible:
                mask = mask & visible[item]
            unreachable, before = _unreachable(item), item.instance.selected
            if unreachable is not None:
                mask = mask & ~unreachable
            if mode == "subtract":
                after = None if before is None else before & ~mask
            else:
                after = union(before, mask) if mode == "add" else mask
            after = after if count_of(after) else None
            if before is not None or after is not None:
                step[item.instance, "selected"] = after
        self.chosen_range = None
        if step:
            self._edits.apply(step)

    def _visible_splats(self, camera: Camera) -> dict[SceneObject, Mask]:
        renderer = self._objects.renderer
        try:
            contributions = dict(zip(renderer.instances, renderer.contributions([camera]), strict=True))
        except ValueError as error:
            raise SplatviewError(f"Select all the way through instead: {error}") from error
        visible = {}
        for item in self.plain_objects():
            min_weights = np.minimum(
                MIN_VISIBLE_WEIGHT, MIN_VISIBLE_SHARE * cast(Splats, item.splats).opacities
            )
            visible[item] = contributions[item.instance].peak > min_weights
        return visible


def _drawn_splats(item: SceneObject) -> Splats:
    """Return a plain object's splats at the moment that is drawn."""
    return cast(Splats, item.splats).at(item.instance.time)


def _means(item: SceneObject) -> masks.Means:
    return _drawn_splats(item).means


def _unreachable(item: SceneObject) -> Mask | None:
    """Return the splats that are not drawn, and so cannot be selected."""
    return union(item.instance.hidden, item.cropped_away)


def _selected(item: SceneObject) -> Mask | None:
    """Return the selected splats, without any that were cropped away or hidden since."""
    selected = item.instance.selected
    unreachable = None if selected is None else _unreachable(item)
    return selected if selected is None or unreachable is None else selected & ~unreachable


def _floaters_among(splats: Splats, left_out: Mask | None, gap: float) -> Mask:
    if left_out is None:
        return floaters(splats, gap=gap)
    found = np.zeros(len(splats), bool)
    found[~left_out] = floaters(splats[~left_out], gap=gap)
    return found


def _histogram(quantity: Quantity, *parts: object) -> Histogram:
    """Take each scene and its deleted splats as arguments of their own, which `LastResult` can compare."""
    return histogram_of(
        quantity, cast(list[tuple[Splats, Mask | None]], list(zip(parts[::2], parts[1::2], strict=True)))
    )
