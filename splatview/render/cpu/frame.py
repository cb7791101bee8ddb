"""The stages of one view, first to last: project, sort, bin, and then blend or carry."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...camera import Camera
from ...frame import Frame
from ..instance_table import ROW
from ..kernels import MAX_FINITE
from ..settings import RenderOptions
from . import blending, lenses, lifting, placing, projection, records, shaping, sorting, tasks
from .grid import tiles_along
from .lanes import LANES
from .rays import NO_RAYS
from .scene import SlotLayout
from .walking import Projected
from .workspace import Workspace

NO_IMAGE = np.zeros((0, 0, 0), np.float32)
NO_MASKS = np.zeros(0, np.uint32)
NO_OWNERS = np.zeros((0, 2), np.int32)
NO_PEAKS = np.zeros(0, np.float32)
INTERSECTIONS_PER_CALL = 2**20  # For a stage that has no tasks. Ctrl+C can come between the calls.


class ViewSetup(NamedTuple):
    """All that one view is drawn from."""

    camera: Camera  # It gives the optics. The pose and the intrinsics are in the rows.
    rows: NDArray[Any]  # The instances, as this view sees them.
    layout: SlotLayout
    masks: NDArray[np.uint32] | None
    options: RenderOptions
    highlights_selection: bool = False


class DrawnView:
    """A view that has been projected, sorted and binned. It is valid until its workspace is next used.

    Attributes:
        visible: How many splats survive culling.
        intersections: How many tile intersections there are.
        stage_ms: The wall time of each stage so far.
    """

    def __init__(
        self, setup: ViewSetup, workspace: Workspace, *, normals: bool = False, hits: bool = False
    ) -> None:
        """With normals or hits, the records hold what those outputs need."""
        camera, rows, layout = setup.camera, setup.rows, setup.layout
        self.layout = layout
        self.stage_ms: dict[str, float] = {}
        self._workspace = workspace
        self._tile_counts = tiles_along(camera.width), tiles_along(camera.height)
        self._is_linear_light = bool(rows["linear_light"].all()) and len(rows) > 0
        view = _view_of(setup)
        has_traced_splats = view.is_wide or bool((rows["kernel"] != shaping.ELLIPSE_KERNEL).any())
        columns = records.COLUMNS_WITH_NORMALS if normals else records.PLAIN_COLUMNS
        self.rays = NO_RAYS
        if has_traced_splats or hits:
            columns = records.ALL_COLUMNS
            self.rays = workspace.rays_of(
                camera.lens, (view.fx, view.fy, view.cx, view.cy), (camera.width, camera.height)
            )

        with self._timing("project"):
            projected = self._project(setup, view, columns)
        with self._timing("sort"):
            order = sorting.sort_by_depth(projected.keys, workspace)
        with self._timing("bin"):
            lists = sorting.bin_into_tiles(
                order, projected.boxes.view(np.int64)[:, 0], self._tile_counts, workspace
            )
        self.visible, self.intersections = len(order), int(lists.starts[-1])
        depth_is_z = not (view.depth_is_range or view.has_parallel_rays)
        self.projected = Projected(
            projected.records, lists, camera.width, camera.height, has_traced_splats, depth_is_z
        )

    @contextmanager
    def _timing(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.stage_ms[stage] = 1000 * (time.perf_counter() - start)

    def _project(self, setup: ViewSetup, view: placing.View, columns: int) -> projection.Outputs:
        slots, clusters = self.layout.slots, self.layout.clusters
        words = setup.rows.view(np.uint32).reshape(-1, ROW.itemsize // 4).copy()
        masks = NO_MASKS if setup.masks is None else setup.masks
        inputs = projection.Inputs(clusters, words.view(np.float32), words, masks)
        outputs = projection.Outputs(
            self._workspace.array("keys", (slots,), np.int32),
            self._workspace.array("boxes", (slots, 2), np.float32),
            self._workspace.array("records", (slots, columns), np.float32),
        )
        needs_lens = view.bends_lines and not view.is_wide
        if columns == records.PLAIN_COLUMNS and not (needs_lens or view.mixes_colour_spaces):
            tasks.run(projection.project_plain, len(clusters), view, inputs, outputs)
        else:
            lens = lenses.projector(setup.camera.lens) if needs_lens else lenses.NO_FUNCTION
            tasks.run(projection.project_any, len(clusters), view, inputs, outputs, lens, self.rays)
        return outputs

    def _tiles_longest_first(self) -> NDArray[np.int64]:
        """Return the numbers of all tiles, in the order that keeps all threads busy until the end."""
        lists = self.projected.lists
        columns, rows = (np.arange(count) >> lists.bin_shift for count in self._tile_counts)
        lengths = np.diff(lists.starts)[rows[:, None] * lists.bins_across + columns]
        # Lists of about the same length stay in the image's order, since neighbours share splats.
        return np.argsort(-np.frexp(lengths.ravel())[1].astype(np.int8), kind="stable")

    def blend(
        self,
        frame: Frame,
        colour: blending.ColourOutput,
        occluder: NDArray[np.float32] = NO_IMAGE,
        background: NDArray[np.float32] = NO_IMAGE,
        wants_median: bool = False,
    ) -> None:
        """Fill a frame's arrays, but for its features. `colour.image` is a view of its rgba."""
        tiles = self._tiles_longest_first()
        others = [as_image(each) for each in (frame.depth, frame.normals, frame.instance, frame.index)]
        has_extras = any(len(image) for image in (*others, occluder, background))
        with self._timing("blend"):
            if not (has_extras or self.projected.has_traced_splats or self._is_linear_light):
                tasks.run(blending.blend_plain, len(tiles), tiles, self.projected, colour)
                return
            depth, normals, instance, index = others
            depth, median = (NO_IMAGE, depth) if wants_median else (depth, NO_IMAGE)
            owners = self.layout.owners if len(instance) else NO_OWNERS
            extras = blending.Extras(
                depth,
                median,
                normals,
                instance,
                index,
                occluder,
                background,
                owners,
                self.rays,
                self._is_linear_light,
            )
            tasks.run(blending.blend_any, len(tiles), tiles, self.projected, colour, extras)

    def draw_features(
        self,
        values: NDArray[np.float32],
        image: NDArray[np.float32],
        first_channel: int,
        occluder: NDArray[np.float32],
    ) -> None:
        """Blend values of shape (slots, LANES) into one group of channels of an (H, W, D) image."""
        tiles = self._tiles_longest_first()
        carrying = lifting.Carrying(True, image, first_channel, values, NO_PEAKS, occluder, self.rays)
        tasks.run(lifting.carry, len(tiles), tiles, self.projected, carrying)

    def lift(
        self, weights: NDArray[np.float32], first_channel: int
    ) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Return each slot's sums of one group of channels, (slots, LANES), and its greatest blend weight.

        weights is (H, W, D), or NO_IMAGE for ones.
        """
        lists, count = self.projected.lists, self.intersections
        sums = self._workspace.zeros("sums", (count, LANES), np.float32)
        peaks = self._workspace.zeros("peaks", (count,), np.float32)
        carrying = lifting.Carrying(False, weights, first_channel, sums, peaks, NO_IMAGE, self.rays)
        # The tiles of one bin add to the same sums, so they take turns.
        tiles = self._tiles_longest_first()
        rows, columns = np.divmod(tiles, self._tile_counts[0])
        side = 2**lists.bin_shift
        turns = rows % side * side + columns % side
        for turn in np.unique(turns):
            own = tiles[turns == turn]
            tasks.run(lifting.carry, len(own), own, self.projected, carrying)

        slot_sums = self._workspace.zeros("slot sums", (self.layout.slots, LANES), np.float32)
        slot_peaks = self._workspace.zeros("slot peaks", (self.layout.slots,), np.float32)
        for first in range(0, count, INTERSECTIONS_PER_CALL):
            own = slice(first, min(first + INTERSECTIONS_PER_CALL, count))
            lifting.add_to_slots(lists.slots[own], sums[own], peaks[own], slot_sums, slot_peaks)
        return slot_sums, slot_peaks

    def pick(self, x: int, y: int) -> tuple[int, float] | None:
        """Return the slot with the greatest blend weight at a pixel, and the depth of its hit there."""
        slot, depth = lifting.strongest_at(self.projected, x, y, self.rays)
        return None if slot < 0 else (slot, depth)


def as_image(array: NDArray[Any] | None) -> NDArray[np.float32]:
    """Return an array's memory as an (H, W, C) image of four-byte words, which is how the stages take it."""
    return NO_IMAGE if array is None else array.reshape(*array.shape[:2], -1).view(np.float32)


def _view_of(setup: ViewSetup) -> placing.View:
    camera, rows, lens = setup.camera, setup.rows, setup.camera.lens
    fx, fy, cx, cy = (
        rows["intrinsics"][0].tolist() if len(rows) else camera.K[[0, 1, 0, 1], [0, 1, 2, 2]].tolist()
    )
    is_linear = rows["linear_light"]
    return placing.View(
        float(camera.width),
        float(camera.height),
        fx,
        fy,
        cx,
        cy,
        near=min(max(float(camera.near), -MAX_FINITE), MAX_FINITE),
        far=min(max(float(camera.far), -MAX_FINITE), MAX_FINITE),
        has_parallel_rays=lens.has_parallel_rays,
        is_rectilinear=lens.is_rectilinear,
        bends_lines=not lens.has_projection_matrix,
        is_wide=bool(lens.is_wide),
        depth_is_range=bool(lens.depth_is_range),
        sorts_by_distance=setup.options.order == "distance",
        mixes_colour_spaces=bool(is_linear.any() and not is_linear.all()),
        highlights_selection=setup.highlights_selection,
        max_sh_degree=setup.options.max_sh_degree,
    )
