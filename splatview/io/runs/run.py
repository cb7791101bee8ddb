"""A trained scene with the cameras and photographs that it came from."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ...camera import Camera
from ...camera.framing import sees_scene, up_of
from ...common.attributes import NoTypos
from ...errors import FormatError
from ...splats import Splats
from ..cameras.common import blaming
from ..cameras.world import moved
from .trainer import GIVE_DATA, Colour, Trainer, View
from .undistortion import Undistortion


def views_in_scene(trainer: Trainer, splats: Splats) -> list[View]:
    """The run's views in the splats' world, with the trainer's near and far planes."""
    with blaming(trainer.given):
        if not (views := trainer.views()):
            return []
        cameras, planes = [view.camera for view in views], trainer.planes()
        cameras = moved(cameras, trainer.world(cameras, splats))
        return [view._replace(camera=replace(c, **planes)) for view, c in zip(views, cameras, strict=True)]


def upright(splats: Splats, views: list[View]) -> Splats:
    """The splats with the up direction that leaves the photographs level, unless their file declares one."""
    cameras = [view.camera for view in views]
    if not cameras or splats.up != Splats.up or not sees_scene(cameras, splats):
        return splats
    return replace(splats, up=tuple(up_of(cameras)))


class Run(NoTypos):
    """What `load_run` returns. `cameras` holds every view, and `test_cameras` those that were held out."""

    trainer: str
    splats: Splats
    background: Colour
    cameras: list[Camera]
    test_cameras: list[Camera]

    def __init__(self, trainer: Trainer, splats: Splats, views: list[View], distortion: bool = False) -> None:
        self._trainer, self._distortion = trainer, distortion
        self._named: dict[str, list[View]] = {}  # names may repeat
        for view in views:
            self._named.setdefault(view.camera.name, []).append(view)
        self.trainer = trainer.name
        self.splats = splats
        self.background = trainer.background()
        with blaming(trainer.given):
            self.cameras = [self._undistortion(view).camera for view in views]
        self.test_cameras = [camera for camera, view in zip(self.cameras, views, strict=True) if view.test]

    def photo(self, camera: Camera) -> NDArray[np.uint8]:
        """A camera's photograph as the trainer saw it, (H, W, 3) at the camera's size."""
        view = self._view_of(camera)
        if view.photo is None:
            raise FormatError(f"{self._trainer.folder}: the run's photographs are not found; {GIVE_DATA}")
        pixels = self._undistortion(view).apply(
            np.asarray(view.photo.read(view.camera.width, view.camera.height))
        )
        return np.array(
            Image.fromarray(pixels).resize((camera.width, camera.height), Image.Resampling.BICUBIC)
        )

    def mask(self, camera: Camera) -> NDArray[np.bool_]:
        """(H, W): false where the trainer blacks out its picture, as gsplat does round a fisheye's."""
        mask = self._undistortion(self._view_of(camera)).mask
        if mask is None:
            return np.ones((camera.height, camera.width), bool)
        return np.array(Image.fromarray(mask).resize((camera.width, camera.height)))

    def _view_of(self, camera: Camera) -> View:
        if not (named := self._named.get(camera.name)):
            raise ValueError(f"the run has no camera named {camera.name!r}")
        return min(named, key=lambda view: np.abs(view.camera.view - camera.view).max())

    def _undistortion(self, view: View) -> Undistortion:
        as_taken = self._distortion and view.camera.lens
        return Undistortion(view.camera) if as_taken else self._trainer.undistortion(view.camera)

    def __repr__(self) -> str:
        return f"<Run of {self.trainer}: {len(self.splats):,} splats, {len(self.cameras):,} cameras>"
