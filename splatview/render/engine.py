"""What draws a renderer's instances. `Renderer` checks the arguments and leaves the work to an `Engine`."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from ..camera import Camera
from ..common.recycling import Recycler
from ..frame import Frame
from .capture_options import CaptureOptions
from .instance_table import InstanceTable, SceneData
from .results import Contribution, Stats
from .settings import RenderOptions


def views_within(stacked: Frame, camera: Camera, first: int, end: int) -> Frame:
    """Return some views of a frame in which they lie one below the other. No pixel is copied."""
    rows = slice(first * camera.height, end * camera.height)
    arrays: dict[str, Any] = {name: array[rows] for name, array in stacked.arrays().items()}
    return Frame(**arrays)


class CaptureRequest(NamedTuple):
    """Some views to draw in one go, and the arrays to put them in."""

    camera: Camera  # It gives the optics of all views. Their poses and intrinsics are in the rows.
    rows: bytes  # From `InstanceTable.rows_for_views`.
    options: CaptureOptions
    frames: list[Frame]  # One for each view, or a single one in which the views lie one below the other.
    first_view: int = 0  # Its position in the whole batch, which chooses among the options' images.

    @property
    def views(self) -> int:
        return len(self.frames) * len(self.frames[0].rgba) // self.camera.height

    def part(self, first: int, end: int) -> "CaptureRequest":
        """Return the request for the views from first up to end."""
        if len(self.frames) == 1:
            frames = [views_within(self.frames[0], self.camera, first, end)]
        else:
            frames = self.frames[first:end]
        bytes_per_view = len(self.rows) // self.views
        rows = self.rows[first * bytes_per_view : end * bytes_per_view]
        return self._replace(rows=rows, frames=frames, first_view=self.first_view + first)


class PendingCapture(Protocol):
    """A capture that has started. It is first drawn, and then copied into its arrays. It may be dropped."""

    @property
    def is_drawn(self) -> bool:
        """Whether `start_copy` would not have to wait."""

    def start_copy(self, caller_is_idle: bool) -> None:
        """Wait until it is drawn, and start to copy it. An idle caller may take a share of that.

        Raises NoRoomError if its views turn out to need more memory together than there is.
        """

    @property
    def is_copied(self) -> bool:
        """Whether `finish` would not have to wait."""

    def finish(self) -> list[Frame]:
        """Wait until it is copied, and return the request's frames."""


class FinishedCapture:
    """A `PendingCapture` that has nothing left to do."""

    is_drawn = is_copied = True

    def __init__(self, frames: list[Frame]) -> None:
        self._frames = frames

    def start_copy(self, caller_is_idle: bool) -> None:
        pass

    def finish(self) -> list[Frame]:
        return self._frames


class WeightedView(NamedTuple):
    """One view of `Renderer.contributions`."""

    camera: Camera
    weights: NDArray[np.float32 | np.uint8] | None  # (H, W, D), all finite. Every view has the same D.


class PickedSplat(NamedTuple):
    instance: int
    row: int  # In the instance's splats.
    depth: float


class Engine(ABC):
    """Draws the instances of one table.

    Attributes:
        table: The instances. It tells the engine of each new scene and of each change.
        options: The renderer's settings.
        arrays: Where captures get their arrays from.
    """

    fills_tensors: ClassVar[bool] = False
    """Whether `start_capture` can write into PyTorch tensors. If not, arrays are converted afterwards."""

    def __init__(self, table: InstanceTable, options: RenderOptions) -> None:
        self.table = table
        self.options = options
        self.arrays = Recycler()

    def follow_table(self) -> None:
        """Take in the scenes that the table has, and ask to be told of later ones."""
        for entry in self.table:
            self.admit(entry.data, self.table.plain_slots)
        self.table.stores.add(self)

    def rows_for(self, camera: Camera) -> bytes:
        return self.table.rows_for_view(camera.view, camera.K)

    @abstractmethod
    def admit(self, data: SceneData, plain_slots: int) -> None:
        """Copy a scene unless that is done, or raise if all instances would then need too many slots."""

    @abstractmethod
    def forget_instances(self) -> None:
        """Drop all that was worked out from the list of instances, which has changed."""

    @abstractmethod
    def set_budget(self, budget: int | None) -> None:
        """Set the most splats in a frame, which is met by choosing among levels."""

    @property
    @abstractmethod
    def loading(self) -> int:
        """As `Renderer.loading`."""

    @property
    @abstractmethod
    def load_errors(self) -> list[str]:
        """As `Renderer.load_errors`."""

    @abstractmethod
    def check_usable(self) -> None:
        """Raise if the engine can no longer draw, as after a fork."""

    @abstractmethod
    def check_size(self, camera: Camera) -> None:
        """Raise if the camera's image is too large."""

    @abstractmethod
    def batches_match_single_views(self, options: CaptureOptions) -> bool:
        """Return whether a view has the same pixels in a batch as alone."""

    @abstractmethod
    def max_views(self, camera: Camera, options: CaptureOptions) -> int:
        """Return how many views like this camera's one request should have."""

    @abstractmethod
    def start_capture(self, request: CaptureRequest) -> PendingCapture:
        """Start to draw. The result shows the instances as they are now.

        Raises NoRoomError if the views do not fit in memory.
        """

    @abstractmethod
    def make_room(self, max_views: int | None) -> None:
        """Free the working memory. After a batch that did not fit, max_views limits batches for a while."""

    @abstractmethod
    def pick(self, camera: Camera, pixel: tuple[int, int]) -> PickedSplat | None:
        """Return the splat with the greatest blend weight at a pixel."""

    @abstractmethod
    def contributions(self, views: Iterator[WeightedView], channels: int) -> list[Contribution]:
        """Return each instance's contributions, with totals of shape (N, channels)."""

    @abstractmethod
    def stats(self, frames: int) -> Stats:
        """Draw the latest camera's view again `frames` times, and measure that."""

    @abstractmethod
    def close(self) -> None:
        """Let go of all memory."""
