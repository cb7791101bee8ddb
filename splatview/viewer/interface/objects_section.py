"""The sidebar's list of objects, and the numbers of the selected one."""

from functools import partial

import numpy as np

from ...camera.rotations import angles_of, rotation_of
from .. import widgets
from ..editing.objects import SceneObject, about_point
from ..rig import affine
from ..session import Session
from ..widgets import Widget

MAX_LISTED_OBJECTS = 50
MIN_SCALE, MAX_SCALE = 1e-6, 1e6
DRAG_PIXELS = 300  # A drag of a number over this many pixels changes it by the object's size.


class ObjectsSection:
    """Describes that section."""

    def __init__(self, session: Session) -> None:
        self._session = session
        # Several sets of angles give the same rotation, so those that the user typed are remembered.
        self._angles = np.zeros(3)

    def describe(self) -> list[Widget]:
        session = self._session
        objects, selected = list(session.objects), session.edits.selected
        children = [
            self._list_row(item, index, item.instance is selected)
            for index, item in enumerate(objects[:MAX_LISTED_OBJECTS])
        ]
        if len(objects) > MAX_LISTED_OBJECTS:
            children.append(widgets.text(f"and {len(objects) - MAX_LISTED_OBJECTS:,} more", "muted"))
        if selected is None:
            return [widgets.text("There is no scene yet.", "muted")]
        item = session.objects.of(selected)
        return [*children, *self._placement(item), *self._crop(item)]

    def _list_row(self, item: SceneObject, index: int, is_selected: bool) -> Widget:
        edits, instance = self._session.edits, item.instance
        name = self._session.name_of(item) or f"Object {index + 1}"
        choose = widgets.button(
            f"object.{index}",
            name,
            partial(setattr, edits, "selected", instance),
            style="list",
            active=is_selected,
            detail=f"{item.count_left:,}",
        )
        show_or_hide = widgets.button(
            f"object.{index}.visible",
            f"Hide {name}" if instance.visible else f"Show {name}",
            partial(edits.change, instance, visible=not instance.visible),
            icon="visible" if instance.visible else "hidden",
            icon_only=True,
            tooltip="Hide" if instance.visible else "Show",
        )
        return widgets.row(choose, show_or_hide)

    def _placement(self, item: SceneObject) -> list[Widget]:
        """Return fields for how far the object is moved, turned and scaled, about its own centre."""
        transform, centre = item.instance.transform, item.centre
        left, stretches, right = np.linalg.svd(transform[:3, :3])
        scale = float(stretches.mean()) or MIN_SCALE
        rotation = left @ right * np.sign(np.linalg.det(left @ right))
        if not np.allclose(rotation_of(self._angles), rotation):
            self._angles = angles_of(rotation)
        step = float(np.ptp(item.extent, axis=0).max()) * scale / DRAG_PIXELS
        offset = centre - item.extent.mean(axis=0) - item.splats.origin
        offset[np.abs(offset) < 1e-6 * step] = 0  # Rounding errors would fill the fields with digits.

        def move(new_offset: list[float]) -> None:
            self._session.edits.change(
                item.instance, transform=affine(np.eye(3), new_offset - offset) @ transform
            )

        def turn(degrees: list[float]) -> None:
            self._angles = np.radians(degrees)
            change = about_point(centre, rotation_of(self._angles) @ rotation.T)
            self._session.edits.change(item.instance, transform=change @ transform)

        def resize(new_scale: list[float]) -> None:
            factor = np.clip(new_scale[0], MIN_SCALE, MAX_SCALE) / scale
            self._session.edits.change(
                item.instance, transform=about_point(centre, factor * np.eye(3)) @ transform
            )

        degrees = np.degrees(self._angles).round(6) + 0.0
        return [
            widgets.numbers(
                "position", "Position", offset, step, move, axes=True, tooltip="How far it has moved"
            ),
            widgets.numbers(
                "rotation", "Rotation", degrees, 0.5, turn, axes=True, tooltip="Degrees about X, Y, Z"
            ),
            widgets.numbers("size", "Size", [scale], scale / 200, resize, tooltip="Times its own size"),
        ]

    def _crop(self, item: SceneObject) -> list[Widget]:
        edits, instance, box = self._session.edits, item.instance, item.crop_box

        def switch(on: bool) -> None:
            if on:
                edits.change(instance, crop=item.last_crop or box)
            else:
                edits.apply({(item, "last_crop"): instance.crop, (instance, "crop"): None})

        def set_sides(axis: int, sides: list[float]) -> None:
            changed = box.copy()
            changed[:, axis] = sorted(sides)
            edits.change(instance, crop=changed)

        tooltip = "Leave out the splats whose centres are outside a box"
        children = [widgets.checkbox("crop", "Crop box", instance.crop is not None, switch, tooltip=tooltip)]
        if instance.crop is not None:
            step = float(np.ptp(item.extent, axis=0).max()) / DRAG_PIXELS
            for axis, name in enumerate("XYZ"):
                change = partial(set_sides, axis)
                children.append(
                    widgets.numbers(f"crop.{name}", f"{name} from, to", box[:, axis], step, change)
                )
        return children
