"""A trained scene with the cameras and photographs that it came from."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from ...camera import Camera
from ...camera.framing import sees_scene, up_of
from ...common.metrics import Picture, score
from ...errors import FormatError
from ...splats import Splats
from ..cameras.common import blaming
from ..cameras.world import moved
from .photos import Colour
from .trainer import GIVE_DATA, DatasetView, Trainer
from .undistortion import Undistortion, to_pinhole


def views_in_scene(trainer: Trainer, splats: Splats) -> list[DatasetView]:
    """List the run's views in the splats' world, with the trainer's near and far planes."""
    with blaming(trainer.given):
        views = trainer.views()
        if not views:
            return []
        cameras = moved([view.camera for view in views], trainer.world(splats))
        planes = trainer.planes()
        return [
            view._replace(camera=replace(camera, **planes))
            for view, camera in zip(views, cameras, strict=True)
        ]


def upright(splats: Splats, views: list[DatasetView]) -> Splats:
    """Give the splats the up direction that leaves the photographs level, unless their file declares one."""
    cameras = [view.camera for view in views]
    if not cameras or splats.up != Splats.up or not sees_scene(cameras, splats):
        return splats
    return replace(splats, up=tuple(up_of(cameras)))


class Run:
    """A training run: the trained splats, with the cameras and photographs that they were trained on.

    `load_run` makes one.

    Attributes:
        trainer: The trainer's name, such as "gsplat".
        splats: The model, with the trainer's kernel and blur. Unless its file declares an up direction, up
            is the direction that leaves the photographs level.
        background: The colour that the trainer draws its test views on, as RGB in 0..1.
        cameras: Every view, in the splats' world, at the size that was trained on, with the trainer's near
            and far planes.
        test_cameras: Those of `cameras` that were held out of training.
    """

    __slots__ = (
        "_distortion",
        "_trainer",
        "_views_by_name",
        "background",
        "cameras",
        "splats",
        "test_cameras",
        "trainer",
    )

    def __init__(
        self, trainer: Trainer, splats: Splats, views: list[DatasetView], distortion: bool | None = None
    ) -> None:
        """Put a run together from its parts. Programs call `load_run` instead.

        Args:
            trainer: The reader of the run's folder.
            splats: The model.
            views: The dataset's views, in the splats' world.
            distortion: How lenses are treated, as in `load_run`.
        """
        self._trainer = trainer
        self._distortion = distortion
        self._views_by_name: dict[str, list[DatasetView]] = {}  # Blender's splits share their names
        for view in views:
            self._views_by_name.setdefault(view.camera.name, []).append(view)
        self.trainer: str = trainer.name
        self.splats: Splats = splats
        self.background: Colour = trainer.background()
        with blaming(trainer.given):
            self.cameras: list[Camera] = [self._undistortion(view).camera for view in views]
        self.test_cameras: list[Camera] = [
            camera for camera, view in zip(self.cameras, views, strict=True) if view.is_test
        ]

    @property
    def approximations(self) -> list[str]:
        """The run's options that change its test pictures in a way that splatview does not reproduce.

        Each is a sentence that names the option. If there are any, `score` is not the trainer's own figure.
        """
        with blaming(self._trainer.given):
            named = list(self._trainer.approximations())
        return self._trainer.config.faults + named

    def photo(self, camera: Camera) -> NDArray[np.uint8]:
        """Read a view's photograph, resized and undistorted as the trainer did it.

        Args:
            camera: One of `cameras`, or a resized copy of one.

        Returns:
            The RGB picture, of shape (H, W, 3) at the camera's size.

        Raises:
            ValueError: The run has no camera of this name.
            FormatError: The photograph is missing or damaged, or does not have its camera's shape.
            SplatviewError: The photograph must be undistorted, and OpenCV is not installed.
        """
        view = self._view_of(camera)
        if view.photo is None:
            raise FormatError(f"{self._trainer.folder}: the run's photographs are not found; {GIVE_DATA}")
        as_taken = np.asarray(view.photo.read(view.camera.width, view.camera.height))
        undistorted = Image.fromarray(self._undistortion(view).apply(as_taken))
        return np.array(undistorted.resize((camera.width, camera.height), Image.Resampling.BICUBIC))

    def mask(self, camera: Camera) -> NDArray[np.bool_]:
        """Find where the trainer blacks out its own render, as gsplat does round a fisheye's picture.

        Args:
            camera: One of `cameras`, or a resized copy of one.

        Returns:
            An (H, W) array that is false in the blacked-out pixels.

        Raises:
            ValueError: The run has no camera of this name.
        """
        make_mask = self._undistortion(self._view_of(camera)).make_mask
        if make_mask is None:
            return np.ones((camera.height, camera.width), bool)
        return np.array(Image.fromarray(make_mask()).resize((camera.width, camera.height)))

    def compared_pictures(self, camera: Camera, render: ArrayLike) -> tuple[Picture, Picture]:
        """Prepare a render and its photograph as the trainer does before it measures them.

        The render gets the view's mask and learnt exposure. Both are cut to the part that is scored.

        Args:
            camera: One of `cameras`, or a resized copy of one.
            render: The (H, W, 3) picture from that camera on `background`, as floats in 0..1 or as uint8.

        Returns:
            The render and the photograph, as float32 RGB arrays of equal shape in which 1 is white.

        Raises:
            ValueError: The run has no camera of this name, or the render has the wrong shape.
            FormatError: The photograph or the exposure cannot be read.
        """
        pixels = np.asarray(render)
        if pixels.shape != (camera.height, camera.width, 3):
            raise ValueError(f"render must have shape {(camera.height, camera.width, 3)}; got {pixels.shape}")
        if pixels.dtype == np.uint8:
            pixels = pixels / 255
        pixels = pixels * self.mask(camera)[..., None]
        exposure = self._trainer.exposure(camera)
        if exposure is not None:
            pixels = pixels @ exposure[:, :3] + exposure[:, 3]
        columns = self._trainer.scored_columns(camera.width)
        return pixels[:, columns].astype(np.float32), self.photo(camera)[:, columns] / np.float32(255)

    def score(self, camera: Camera, render: ArrayLike) -> dict[str, float]:
        """Measure a render against the view's photograph by the trainer's conventions, as `eval` does.

        Args:
            camera: One of `cameras`, or a resized copy of one.
            render: The (H, W, 3) picture from that camera on `background`. Capture it with
                `dtype=np.float32`, since some trainers do not round theirs to 8 bits.

        Returns:
            "psnr" in dB, at most 100, and "ssim".

        Raises:
            ValueError: The run has no camera of this name, or the render has the wrong shape.
            FormatError: The photograph or the exposure cannot be read.
            SplatviewError: OpenCV, the `eval` extra, is not installed.
        """
        return score(*self.compared_pictures(camera, render), self._trainer.METRICS)

    def _view_of(self, camera: Camera) -> DatasetView:
        views = self._views_by_name.get(camera.name)
        if not views:
            raise ValueError(f"the run has no camera named {camera.name!r}")
        return min(views, key=lambda view: np.abs(view.camera.view - camera.view).max())

    def _undistortion(self, view: DatasetView) -> Undistortion:
        if self._distortion and view.camera.lens.is_distorted:
            return Undistortion(view.camera)
        as_trained = self._trainer.undistortion(view.camera)
        if self._distortion is False and as_trained.camera.lens.is_distorted:
            return to_pinhole(view.camera, exact=True)
        return as_trained

    def __repr__(self) -> str:
        return f"<Run of {self.trainer}: {len(self.splats):,} splats, {len(self.cameras):,} cameras>"
