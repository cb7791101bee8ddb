"""The node that stands for splats in a pygfx scene graph."""

import math

import numpy as np
import pygfx as gfx
from numpy.typing import ArrayLike

from ..camera import Matrix
from ..camera.viewpoints.subject import Subject
from ..common.parsing import parse_color
from ..levels import Levels, Scene, sample_of
from ..render import Instance
from ..render.instances import checked_crop, checked_tints
from ..splats import Splats
from .attributes import FixedAttributes


class SplatObject(FixedAttributes, gfx.Mesh):
    """Splats as a node of the scene graph, which moves, hides and is framed like any other node.

    A `SplatPass` draws it.

    Args:
        splats: The `Splats` or `Levels` to show.
        crop: The first value of `crop`.
        tint: The first value of `tint`.
        name: The node's name in pygfx.

    Raises:
        TypeError: `splats` is neither `Splats` nor `Levels`.
        ValueError: `crop` or `tint` is malformed.
    """

    def __init__(
        self, splats: Scene, *, crop: ArrayLike | None = None, tint: ArrayLike = (1, 1, 1, 1), name: str = ""
    ) -> None:
        # pygfx clears its colour and depth only when it draws something, so it gets a triangle of no area.
        nothing = gfx.Geometry(positions=np.zeros((2, 3), np.float32), indices=np.zeros((1, 3), np.int32))
        super().__init__(nothing, gfx.MeshBasicMaterial(), name=name)
        self._splats_revision = 0
        self.splats, self.crop, self.tint = splats, crop, tint
        self._is_built = True

    @property
    def splats(self) -> Scene:
        """The `Splats` or `Levels`. Assigning uploads them at the next frame, even the same object."""
        return self._splats

    @splats.setter
    def splats(self, splats: Scene) -> None:
        if not isinstance(splats, Splats | Levels):
            raise TypeError(f"expected Splats or Levels, as from splatview.load; got {type(splats).__name__}")
        self._splats = splats
        self._splats_revision += 1

    @property
    def crop(self) -> Matrix | None:
        """`None`, or the low and high corners (2, 3) of a box in the node's own space.

        Only the splats whose centres are in the box are drawn. Its sides may be infinite.
        """
        return self._crop

    @crop.setter
    def crop(self, box: ArrayLike | None) -> None:
        self._crop = None if box is None else checked_crop(box)

    @property
    def tint(self) -> tuple[float, ...]:
        """The red, green, blue and alpha factors of each splat. It also takes a colour's name."""
        return self._tint

    @tint.setter
    def tint(self, tint: ArrayLike) -> None:
        if isinstance(tint, str):
            tint = (*parse_color(tint, "tint", math.inf), 1)
        self._tint = tuple(checked_tints("tint", tint, (4,)).tolist())

    def get_bounding_box(self) -> Matrix:
        """Return the corners (2, 3) of the box around the node's children and its splats.

        Floaters, and splats outside the crop box, are left out.
        """
        splats = sample_of(self._splats)
        if self._crop is not None:
            centres = splats.means + np.array(splats.origin)
            splats = splats[((centres >= self._crop[0]) & (centres <= self._crop[1])).all(axis=1)]
        subject = Subject.of(splats)
        centres, sizes = subject.centre + subject.offsets, subject.sizes[:, None]
        corners = (centres - sizes).min(axis=0), (centres + sizes).max(axis=0)
        self.geometry.positions.set_data(np.array(corners, np.float32))
        return super().get_bounding_box()


class NodeInstance:
    """A renderer's instance that follows one `SplatObject`."""

    def __init__(self, node: SplatObject, instance: Instance) -> None:
        self.node, self.instance = node, instance
        self._revision = node._splats_revision

    def update(self, is_visible: bool) -> None:
        """Give the instance the node's present splats and settings."""
        node, instance = self.node, self.instance
        if self._revision != node._splats_revision:
            instance.update(node.splats)
            self._revision = node._splats_revision
        instance.transform, instance.visible = node.world.matrix, is_visible
        # An instance measures its box from the splats' origin, and a node from its own.
        instance.crop = None if node.crop is None else node.crop - node.splats.origin
        instance.tint = node.tint
