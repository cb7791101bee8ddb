"""Choosing, for a view and within the budget, which row ranges of the `Levels` a frame draws."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...camera import Camera
from ...errors import DeviceError
from ...levels.levels import Indices
from ...levels.refinement import choose_ranges
from ...levels.visibility import LeafVisibility
from ..instance_table import CLUSTER_SIZE
from ..settings import Optics
from .layout import Layout, SceneContents
from .pages import max_slots
from .streamed_levels import StreamedLevels

MAX_UPLOAD_BYTES = 2**22  # In a frame that does not wait for loading.
# A moving view keeps its choice until it has turned this far, in radians, or moved as far for its distance.
MAX_VIEW_DRIFT = 0.05
MAX_FRAMES_WHILE_LOADING = 8  # While ranges arrive, it chooses again after this many frames.
# The fields of the instances' rows, besides the poses, that a choice depends on.
DECIDING_FIELDS = ("visible", "intrinsics", "crop_low", "crop_high")


class Choice(NamedTuple):
    """What a view wants of one `Levels`."""

    levels: StreamedLevels
    instances: Indices  # The numbers of its visible instances.
    to_camera: NDArray[np.float32]  # Their poses when the choice was made.
    visibility: LeafVisibility
    wanted: Indices  # (instances, leaves) range numbers.
    drift_matrices: NDArray[np.float64]  # They estimate how far a change of pose moves the view, in radians.

    def still_suits(self, rows: NDArray[Any]) -> bool:
        moved = rows["to_camera"].take(self.instances, axis=0) - self.to_camera
        return bool(abs(moved @ self.drift_matrices).max() < MAX_VIEW_DRIFT)


class LevelSelection:
    """Keeps the latest layout, and makes a new one when the view has changed enough.

    Attributes:
        layout: The latest layout.
        loading: How many splats the latest view wants that have not arrived.
        is_limited: Whether the budget is too small for all splats, so that the layout depends on the view.
    """

    def __init__(self, contents: SceneContents, budget: int | None) -> None:
        self.layout = Layout(contents)
        self.loading = 0
        self._contents = contents
        self._budget = math.inf if budget is None else budget
        total = sum(len(scene.splats) for scene in contents.scenes)
        self.is_limited = bool(contents.streamed) and total > self._budget
        self._choices: list[Choice] = []
        self._drawn: list[Indices] = []  # The layout's ranges, for each choice.
        self._conditions: object = None  # What the choices depend on but poses. None if they did not finish.
        self._poses = b""  # Those of the latest frame.
        self._visible = b""  # Which instances were visible in the latest choice.
        self._slots_to_reserve = 0
        self._budget_left: float = self._budget  # What the visible plain splats leave for the levels.
        self._frames_since_choice = 0
        self._has_drifted = False  # Whether the view has moved since the choices were made.

    def layout_for(self, camera: Camera, rows: NDArray[Any], wait: bool) -> Layout:
        """Return the layout for one view. rows are the instances as that view sees them.

        With wait, it blocks until all that the view wants is loaded, and the result depends on no earlier
        view. Without, it draws what is there, and keeps its choice while the view moves only a little.
        """
        conditions = wait, Optics.of(camera), [rows[name].tobytes() for name in DECIDING_FIELDS]
        poses = rows["to_camera"].tobytes() if self.is_limited else b""
        is_at_rest = poses == self._poses
        self._poses = poses
        self._frames_since_choice += 1
        if conditions == self._conditions:
            if is_at_rest and not self._has_drifted and not self.loading:
                return self.layout
            has_waited = self.loading and self._frames_since_choice >= MAX_FRAMES_WHILE_LOADING
            if not (wait or is_at_rest or has_waited) and all(
                each.still_suits(rows) for each in self._choices
            ):
                self._has_drifted = True
                self._upload_arrivals()
                return self.layout
        self._conditions = None
        self._choose(camera, rows, wait)
        self._update_layout(wait)
        self._conditions, self._has_drifted, self._frames_since_choice = conditions, False, 0
        return self.layout

    def _upload_arrivals(self) -> None:
        for choice in self._choices:
            choice.levels.upload_arrivals(choice.wanted, MAX_UPLOAD_BYTES / len(self._choices))

    def _choose(self, camera: Camera, rows: NDArray[Any], wait: bool) -> None:
        """Work out which ranges the view wants."""
        is_visible = rows["visible"] != 0
        self._budget_left = max(self._budget - self._contents.plain_counts @ is_visible, 0)
        members = {
            levels: np.compress(is_visible[instances], instances)
            for levels, instances in self._contents.streamed.items()
            if is_visible[instances].any()
        }
        if is_visible.tobytes() != self._visible:
            self._slots_to_reserve, self._drawn = self._slots_for_full_budget(members), []
            self._visible = is_visible.tobytes()

        visibilities = []
        for levels, instances in members.items():
            own = rows.take(instances)
            poses, crop = own["to_camera"], (own["crop_low"], own["crop_high"])
            visibilities.append(levels.leaves.visibility(camera, own["intrinsics"][0], poses, *crop))
        steps = [levels.all_steps if wait else levels.undamaged_steps for levels in members]
        all_wanted = choose_ranges(steps, visibilities, self._budget_left)
        self._choices = []
        for (levels, instances), visibility, wanted in zip(
            members.items(), visibilities, all_wanted, strict=True
        ):
            poses = rows["to_camera"].take(instances, axis=0)
            drift_matrices = levels.leaves.drift_matrices(poses, visibility, wanted)
            self._choices.append(Choice(levels, instances, poses, visibility, wanted, drift_matrices))

    def _update_layout(self, wait: bool) -> None:
        """Load the wanted ranges or start to, and lay out those that can be drawn now."""
        choices = self._choices
        self.loading = 0
        if wait:
            for choice in choices:
                choice.levels.wait_for(choice.wanted)
        else:
            self._upload_arrivals()
            self.loading = sum(choice.levels.request(choice.wanted, choice.visibility) for choice in choices)

        drawn = [choice.wanted for choice in choices]
        if self.loading:
            steps = [choice.levels.fallback_steps(choice.wanted, choice.visibility) for choice in choices]
            drawn = choose_ranges(steps, [choice.visibility for choice in choices], self._budget_left)
        if not (self._drawn and all(map(np.array_equal, drawn, self._drawn))):
            groups, pins = [], []
            for choice, ranges in zip(choices, drawn, strict=True):
                groups += choice.levels.row_ranges(choice.instances, ranges)
                pins.append(choice.levels.pin(ranges))
            self.layout = Layout(self._contents, groups, self._slots_to_reserve, pins)
            self._drawn = drawn
        self._check_fits(self.layout.slots)

    def _slots_for_full_budget(self, members: dict[StreamedLevels, Indices]) -> int:
        """Return the slots to reserve, so that the frame's buffers need not grow as the ranges arrive."""
        finest_clusters = leaves = 0
        for levels, instances in members.items():
            clusters_of_leaves = (levels.splats.range_counts[0] + CLUSTER_SIZE - 1) // CLUSTER_SIZE
            finest_clusters += len(instances) * int(clusters_of_leaves.sum())
            leaves += len(instances) * len(levels.leaves)
        clusters = finest_clusters
        if self.is_limited:
            # Each range that is drawn may leave the last of its clusters part empty.
            full_clusters = int(self._budget_left) // CLUSTER_SIZE + 1
            clusters = min(clusters, full_clusters + min(leaves, full_clusters + 256))
        clusters += self._contents.plain_tables.cluster_count
        self._check_fits(min(clusters * CLUSTER_SIZE, self._budget))
        return min(clusters, max_slots(self._contents.device) // CLUSTER_SIZE) * CLUSTER_SIZE

    def _check_fits(self, slots: float) -> None:
        limit = max_slots(self._contents.device)
        if slots > limit:
            raise DeviceError(
                f"This frame needs room for {slots:,} splats, and the device's limit is {limit:,}: "
                "set a lower renderer.budget (--budget)"
            )
