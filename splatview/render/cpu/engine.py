"""The engine that draws with compiled Python, and needs no device."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...camera import Camera
from ...errors import DeviceError, FormatError
from ...frame import Frame
from ...levels import Levels
from .. import outputs
from ..capture_options import CaptureOptions
from ..engine import CaptureRequest, Engine, FinishedCapture, PendingCapture, PickedSplat, WeightedView
from ..instance_table import ROW, InstanceTable, SceneData
from ..refusals import check_finest_level, check_finite_attribute, check_fits_in_memory
from ..results import Contribution, Stats
from ..settings import Colour, RenderOptions
from . import blending
from .frame import NO_IMAGE, DrawnView, ViewSetup, as_image
from .grid import MAX_IMAGE_SIDE
from .lanes import LANES
from .scene import CpuScene
from .workspace import Workspace


class CpuEngine(Engine):
    def __init__(self, table: InstanceTable, options: RenderOptions) -> None:
        super().__init__(table, options)
        self.scene = CpuScene(table)
        self._workspace = Workspace()
        self._latest_camera: Camera | None = None
        self.follow_table()

    def admit(self, data: SceneData, plain_slots: int) -> None:
        self.scene.admit(data)

    def forget_instances(self) -> None:
        self.scene.forget_instances()

    def set_budget(self, budget: int | None) -> None:
        self.scene.set_budget(budget)

    @property
    def loading(self) -> int:
        return self.scene.loading

    @property
    def load_errors(self) -> list[str]:
        return self.scene.load_errors

    def check_usable(self) -> None:
        """There is no device to lose, and the threads start afresh after a fork."""

    def check_size(self, camera: Camera) -> None:
        if max(camera.width, camera.height) > MAX_IMAGE_SIDE:
            raise DeviceError(
                f"{camera.width}x{camera.height} exceeds the limit of {MAX_IMAGE_SIDE} pixels a side"
            )

    def close(self) -> None:
        self.scene, self._workspace = CpuScene(self.table), Workspace()

    def batches_match_single_views(self, options: CaptureOptions) -> bool:
        return True

    def max_views(self, camera: Camera, options: CaptureOptions) -> int:
        return 1

    def make_room(self, max_views: int | None) -> None:
        self._workspace = Workspace()

    def _setup(self, camera: Camera, rows: bytes | None = None, *, wait: bool = True) -> ViewSetup:
        instances = np.frombuffer(self.rows_for(camera) if rows is None else rows, ROW)
        layout = self.scene.layout_for(camera, instances, wait=wait)
        self._latest_camera = camera
        return ViewSetup(camera, instances, layout, self.table.mask_words, self.options)

    def start_capture(self, request: CaptureRequest) -> PendingCapture:
        camera, rows, options, (frame,), number = request
        size = sum(array.nbytes for array in frame.arrays().values())
        check_fits_in_memory(f"The outputs of {camera.width}x{camera.height} pixels", size)
        wants_median = outputs.MEDIAN in options.outputs
        view = DrawnView(
            self._setup(camera, rows), self._workspace, normals=frame.normals is not None, hits=wants_median
        )
        alpha_mode = blending.STRAIGHT_ALPHA if options.background is None else blending.OVER_BACKGROUND
        colour = blending.ColourOutput(
            as_image(frame.rgba), _as_floats(options.background), alpha_mode, 0.0, 1.0
        )
        occluder = _image_of_view(options.occluder, number)
        view.blend(frame, colour, occluder, _image_of_view(options.background_image, number), wants_median)
        if options.features is not None:
            self._draw_features(view, options.features, as_image(frame.features), occluder)
        return FinishedCapture([frame])

    def _draw_features(
        self, view: DrawnView, name: str, image: NDArray[np.float32], occluder: NDArray[np.float32]
    ) -> None:
        scenes, channels = [entry.data.splats for entry in self.table], image.shape[2]
        for first in range(0, channels, LANES):
            values = self._workspace.zeros("features", (view.layout.slots, LANES), np.float32)
            for instance, _, slots in view.layout.spans():
                scene = scenes[instance]
                if not isinstance(scene, Levels) and name in scene.attributes:
                    group = scene.attributes[name].reshape(len(scene), channels)[:, first : first + LANES]
                    with np.errstate(over="ignore"):
                        values[slots, : group.shape[1]] = group
                    check_finite_attribute(name, values[slots])
            view.draw_features(values, image, first, occluder)

    def draw_for_host(self, camera: Camera, frame: Frame, background: Colour | None) -> None:
        """Fill a frame as `encode` draws it: premultiplied or opaque, with the selection highlighted.

        Colours are not clipped if the frame holds floats.
        """
        setup = self._setup(camera, wait=False)._replace(highlights_selection=True)
        wants_median = frame.depth_kind == "median"
        view = DrawnView(setup, self._workspace, normals=frame.normals is not None, hits=wants_median)
        colour = blending.ColourOutput(
            as_image(frame.rgba),
            _as_floats(background),
            alpha_mode=blending.PREMULTIPLIED_ALPHA if background is None else blending.OVER_BACKGROUND,
            min_alpha=0.0 if background is None else 1.0,
            max_value=1.0 if frame.rgba.dtype == np.uint8 else math.inf,
        )
        view.blend(frame, colour, wants_median=wants_median)

    def pick(self, camera: Camera, pixel: tuple[int, int]) -> PickedSplat | None:
        try:
            setup = self._setup(camera)
        except FormatError:  # Other levels take the place of a damaged chunk, as they do on the screen.
            setup = self._setup(camera, wait=False)
        view = DrawnView(setup, self._workspace, hits=True)
        picked = view.pick(*pixel)
        if picked is None:
            return None
        slot, depth = picked
        instance, first_row = view.layout.owners[slot // LANES].tolist()
        return PickedSplat(instance, first_row + slot % LANES, depth)

    def contributions(self, views: Iterator[WeightedView], channels: int) -> list[Contribution]:
        counts = [len(entry.data.splats) for entry in self.table]
        found = [
            Contribution(np.zeros((count, channels), np.float32), np.zeros(count, np.float32))
            for count in counts
        ]
        for camera, weights in views:
            check_finest_level(self.scene.is_limited)
            view = DrawnView(self._setup(camera), self._workspace)
            image = NO_IMAGE if weights is None else np.require(weights, np.float32, ["C", "W", "A"])
            for first in range(0, channels, LANES):
                sums, peaks = view.lift(image, first)
                for instance, rows, slots in view.layout.spans():
                    total, peak = (
                        found[instance].total[rows, first : first + LANES],
                        found[instance].peak[rows],
                    )
                    total += sums[slots, : total.shape[1]]
                    np.maximum(peak, peaks[slots], out=peak)
        return found

    def stats(self, frames: int) -> Stats:
        camera = self._latest_camera
        if camera is None:
            return Stats()
        frame = Frame(np.empty((camera.height, camera.width, 4), np.uint8))
        colour = blending.ColourOutput(
            as_image(frame.rgba), _as_floats(None), blending.OVER_BACKGROUND, 0.0, 1.0
        )
        total_ms: Counter[str] = Counter()
        for _ in range(frames):
            view = DrawnView(self._setup(camera, wait=False), self._workspace)
            view.blend(frame, colour)
            total_ms.update(view.stage_ms)
        return Stats(view.visible, view.intersections, {stage: ms / frames for stage, ms in total_ms.items()})


def _as_floats(background: Colour | None) -> Colour:
    red, green, blue = background or (0, 0, 0)
    return float(red), float(green), float(blue)


def _image_of_view(images: NDArray[Any] | None, number: int) -> NDArray[np.float32]:
    """Return one view's image as floats, from one that all views share or from one for each."""
    if images is None:
        return NO_IMAGE
    image = images if images.ndim == 3 else images.reshape(-1, *images.shape[-3:])[number]
    return image / np.float32(255) if image.dtype == np.uint8 else np.ascontiguousarray(image)
