"""Where the viewer stands in a scene: the present view, the home view and a dataset's views."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from ..camera import Camera, Matrix, bulk_sphere, finite_array
from ..camera.camera import framed
from ..camera.framing import focus_point, stated_up, up_of
from ..camera.rotations import direction
from ..splats import Splats
from .editing.baking import world_sample
from .editing.objects import SceneObjects
from .rig import UP_AXES, Rig, camera_axes, nearest_axis, up_for

EASING_SECONDS = 0.35


class Navigation:
    """The viewer's camera. Views are worked out when first needed, so a scene may arrive after its viewer.

    Attributes:
        home: The view that a reset returns to. None stands for a view of whatever the renderer holds.
        views: A dataset's cameras.
        eases: Whether jumps are animated. That needs a canvas that draws by itself.
    """

    def __init__(self, objects: SceneObjects, *, eases: bool) -> None:
        self.home: Rig | None = None
        self.views: Sequence[Camera] = ()
        self.view_index = 0
        self.eases = eases
        self._objects = objects
        self._rig: Rig | None = None  # None while the camera is at home.
        # A camera that was set, but has no target yet. Finding one is slow, and a program that sets a camera
        # for every frame never needs it.
        self._bare_camera: Camera | None = None
        self._up_cycle: dict[str, Matrix] = {}
        self._jump: tuple[Rig, Rig, float] | None = None  # An eased jump's start, end and starting time.

    @property
    def camera(self) -> Camera:
        """The present view. During an eased jump, it is already the destination."""
        return self._bare_camera or self.rig.camera

    @camera.setter
    def camera(self, camera: Camera) -> None:
        if not isinstance(camera, Camera):
            raise TypeError(f"camera must be a splatview.Camera; got {type(camera).__name__}")
        self._bare_camera = camera

    @property
    def rig(self) -> Rig:
        """The present view, with the point and the axis that it orbits."""
        rig = self._rig or self.home or self._rig_for(None)
        if self._bare_camera:
            rig = self._rig_for(self._bare_camera, up=up_for(self._bare_camera, rig.up))
            self.rig = rig
        elif self._rig is None and any(len(item.splats) for item in self._objects):
            self._rig = rig
        return rig

    @rig.setter
    def rig(self, rig: Rig) -> None:
        self._rig, self._bare_camera = rig, None

    @property
    def latest_rig(self) -> Rig:
        """A rig whose up and radius hold for the present view, found without searching for a target."""
        return self._rig or self.rig

    @contextmanager
    def easing(self) -> Iterator[None]:
        """Animate the jump that the block makes, if it makes one."""
        if not self.eases:
            yield
            return
        before = self.rig
        start = self._eased_rig() or before
        yield
        if self.rig.camera != before.camera:
            self._jump = start, self.rig, time.monotonic()

    def drawn_camera(self) -> Camera:
        """Return the view to draw at this moment, which lags behind `camera` during an eased jump."""
        eased = self._eased_rig()
        return eased.camera if eased else self.camera

    @property
    def is_easing(self) -> bool:
        return self._jump is not None

    def stop_easing(self) -> None:
        self._jump = None

    def set_home(
        self, camera: Camera | None, target: ArrayLike | None, up: ArrayLike | None, views: Sequence[Camera]
    ) -> None:
        """Set the home view and go there. See `Viewer.set_home`."""
        views = tuple(views)
        if views:
            camera = camera or views[0]
            up = up_of(views) if up is None else up
        if camera is None and target is None and up is None:
            self.home = None
        else:
            self.home = self._rig_for(camera, target, up)
        self.views = views
        self.go_home()

    def go_home(self) -> None:
        self._rig = self._bare_camera = None
        self.view_index = 0

    def visit(self, index: int) -> str:
        """Go to one of the dataset's views, and return words for it. The index wraps round."""
        self.view_index = index % len(self.views)
        view = self.views[self.view_index]
        self.rig = self._rig_for(view, up=self.rig.up)
        return f"View {self.view_index + 1} of {len(self.views)}  {view.name}".strip()

    def cycle_up(self) -> str:
        """Make the next axis the up direction, and return its name."""
        names = list(UP_AXES)
        name = names[(names.index(nearest_axis(self.rig.up)) + 1) % len(names)]
        self.choose_up(name)
        return name

    def choose_up(self, name: str) -> None:
        """Make an axis the up direction, here and at home."""
        rig = self.rig
        if not any(np.array_equal(rig.up, up) for up in self._up_cycle.values()):
            self._up_cycle = {name: np.array(axis, np.float64) for name, axis in UP_AXES.items()}
            # A tilted up takes the place of its nearest axis, so that the cycle comes back to it.
            self._up_cycle[nearest_axis(rig.up)] = rig.up
        up = self._up_cycle[name]
        self.home = (self.home or self._rig_for(None)).with_up(up)
        self.rig = rig.with_up(up)

    def frame_visible(self, camera: Camera) -> None:
        """Fill this camera's picture with the visible splats, seen from the same side."""
        scene = world_sample(self._objects)
        if not len(scene):
            return
        is_pinhole = camera.lens.is_rectilinear and not camera.lens.has_parallel_rays
        view = framed(
            scene,
            up=self.rig.up,
            ahead=camera_axes(camera)[2],
            width=camera.width,
            height=camera.height,
            fov=camera.fov if is_pinhole else 50,
        )
        self.rig = Rig(view.camera, view.target, view.up, bulk_sphere(scene)[1])

    @property
    def up_is_a_guess(self) -> bool:
        """Whether the up direction seems to be only the default, which neither file nor cameras gave."""
        return not self.views and np.array_equal(self.latest_rig.up, Splats.up)

    def _eased_rig(self) -> Rig | None:
        """Return the rig of this moment in an eased jump. Any other move of the camera ends the jump."""
        if self._jump is None:
            return None
        start, end, start_time = self._jump
        elapsed = (time.monotonic() - start_time) / EASING_SECONDS
        if elapsed >= 1 or self.camera is not end.camera:
            self._jump = None
            return None
        return start.between(end, elapsed * elapsed * (3 - 2 * elapsed))

    def _rig_for(
        self, camera: Camera | None, target: ArrayLike | None = None, up: ArrayLike | None = None
    ) -> Rig:
        """Return a rig, with whatever is not given worked out from the visible splats."""
        scene = world_sample(self._objects)
        if camera is None:
            view = framed(scene, up=(stated_up(scene) or "auto") if up is None else up)
            rig = Rig(view.camera, view.target, view.up, bulk_sphere(scene)[1])
        else:
            upward = up_for(camera, direction("up", scene.up)) if up is None else direction("up", up)
            rig = Rig(camera, focus_point(camera, scene), upward, bulk_sphere(scene)[1])
        return rig if target is None else replace(rig, target=finite_array("target", target, (3,)))
