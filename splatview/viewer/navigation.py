"""Where the viewer stands in a renderer's scene: the present view, the home view and a dataset's views."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from ..camera import Camera, Matrix, bulk_sphere, finite_array
from ..camera.camera import framed
from ..camera.framing import SAMPLE_SIZE, focus_point, sample_of, stated_up, up_of
from ..camera.rotations import direction
from ..levels import outline
from ..render import Renderer
from ..splats import Splats
from .edits import visible_parts
from .rig import UP_AXES, Rig, up_for

MOST_INSTANCES = 500  # in a sample
NOTHING = Splats.from_colors([[0, 0, 0]], [[1, 0, 0, 0]], [[0, 0, 0]], [0], [[0, 0, 0]])[:0]


class Navigation:
    """Views are worked out when first needed, so a scene may arrive after its viewer."""

    def __init__(self, renderer: Renderer) -> None:
        self._renderer = renderer
        self._home: Rig | None = None  # None: frame whatever the renderer holds
        self._rig: Rig | None = None  # None: at home
        self._placed: Camera | None = None  # spares a caller who sets every frame the search for a target
        self.views: Sequence[Camera] = ()
        self._index = 0
        self._ups: dict[str, Matrix] = {}  # the cycle of up directions

    @property
    def camera(self) -> Camera:
        return self._placed or self.rig.camera

    @camera.setter
    def camera(self, camera: Camera) -> None:
        if not isinstance(camera, Camera):
            raise TypeError(f"camera must be a splatview.Camera; got {type(camera).__name__}")
        self._placed = camera

    @property
    def rig(self) -> Rig:
        rig = self._rig or self._home or self._rig_for(None)
        if self._placed:
            self.rig = rig = self._rig_for(self._placed, up=up_for(self._placed, rig.up))
        elif self._rig is None and any(len(instance.splats) for instance in self._renderer.instances):
            self._rig = rig
        return rig

    @rig.setter
    def rig(self, rig: Rig) -> None:
        self._rig, self._placed = rig, None

    def set_home(
        self, camera: Camera | None, target: ArrayLike | None, up: ArrayLike | None, views: Sequence[Camera]
    ) -> None:
        self.views, self._index = tuple(views), 0
        if self.views:
            camera, up = camera or self.views[0], up_of(self.views) if up is None else up
        unset = camera is None and target is None and up is None
        self._home = None if unset else self._rig_for(camera, target, up)
        self.go_home()

    def go_home(self) -> None:
        self._rig, self._placed, self._index = None, None, 0

    def step(self, count: int) -> str:
        """Go so many of the dataset's views on, and describe the one reached."""
        self._index = (self._index + count) % len(self.views)
        view = self.views[self._index]
        self.rig = self._rig_for(view, up=self.rig.up)
        return f"View {self._index + 1} of {len(self.views)}  {view.name}".strip()

    def cycle_up(self) -> str:
        """Make the next axis the up direction, here and at home, and name it."""
        rig, names = self.rig, list(UP_AXES)
        nearest = max(names, key=lambda name: rig.up @ UP_AXES[name])
        name = names[(names.index(nearest) + 1) % len(names)]
        if not any(np.array_equal(rig.up, up) for up in self._ups.values()):
            # A tilted up stands in for its nearest axis, so that the cycle comes back to it.
            self._ups = {name: np.array(axis, np.float64) for name, axis in UP_AXES.items()} | {
                nearest: rig.up
            }
        up = self._ups[name]
        self._home = (self._home or self._rig_for(None)).with_up(up)
        self.rig = rig.with_up(up)
        return name

    def frame_visible(self, camera: Camera) -> None:
        """Fill this camera's picture with what is on show, from its side."""
        if len(scene := self._sample()):
            fov = camera.fov if camera.projection == "perspective" else 50
            ahead = direction("view", camera.view[2, :3])
            view = framed(
                scene, up=self.rig.up, ahead=ahead, width=camera.width, height=camera.height, fov=fov
            )
            self.rig = Rig(*view, bulk_sphere(scene)[1])

    @property
    def up_is_a_guess(self) -> bool:
        """Whether up is only the default, as far as can be told."""
        return not self.views and np.array_equal(self.rig.up, Splats.up)

    def _rig_for(
        self, camera: Camera | None, target: ArrayLike | None = None, up: ArrayLike | None = None
    ) -> Rig:
        scene = self._sample()
        if camera is None:
            camera, point, upward = framed(scene, up=(stated_up(scene) or "auto") if up is None else up)
        else:
            upward = up_for(camera, direction("up", scene.up)) if up is None else direction("up", up)
            point = focus_point(camera, scene)
        if target is not None:
            point = finite_array("target", target, (3,))
        return Rig(camera, point, upward, bulk_sphere(scene)[1])

    def _sample(self) -> Splats:
        """A few of the splats on show, in world space."""
        parts = visible_parts(self._renderer)
        parts = [p._replace(splats=outline(p.splats)) for p in parts[:: len(parts) // MOST_INSTANCES + 1]]
        step, scenes = max(1, sum(len(part.splats) for part in parts) // SAMPLE_SIZE), []
        for part in parts:
            splats, matrix = part.cropped(step), part.transform
            means, origin = (
                (splats.means @ matrix[:3, :3].T).astype(np.float32),
                tuple(matrix[:3] @ [*splats.origin, 1]),
            )
            scales = splats.scales * np.linalg.norm(matrix[:3, :3], 2)
            scenes.append(replace(splats, means=means, scales=scales, origin=origin))
        return sample_of(scenes or [NOTHING])
