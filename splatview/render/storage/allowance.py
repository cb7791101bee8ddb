"""How many splats and slots a view may spend on levels. It follows from the budget, and not from the view."""

from typing import NamedTuple, Self

import numpy as np
import wgpu
from numpy.typing import NDArray

from ...errors import DeviceError
from ..instance_table import CLUSTER_SIZE
from .layout import SceneContents
from .pages import max_slots

# Each range may leave its last cluster part empty. Room for that is reserved for one range in each cluster of
# the budget, and this many more. With more leaves, a view may need more slots than were reserved.
MAX_SPARE_CLUSTERS = 4096
FADING_SHARE = 0.25  # Ranges that are fading out may add this share to a view's splats, and to its slots.


class Allowance(NamedTuple):
    """The room in each view, for one set of visible instances."""

    splats: float  # What the visible plain splats leave of the budget.
    slots: int  # To reserve, so that the frame's buffers need not grow as the ranges arrive.
    fits_every_view: bool  # Whether no choice of levels can need more slots.
    fading_clusters: int  # For the ranges that are fading out.
    fading_splats: float

    @property
    def slots_with_fades(self) -> int:
        return self.slots + self.fading_clusters * CLUSTER_SIZE

    @classmethod
    def of(cls, contents: SceneContents, budget: float, is_visible: NDArray[np.bool_]) -> Self:
        """Work it out. Raises DeviceError if the device has too few slots for the budget."""
        splats = max(budget - int(contents.plain_counts @ is_visible), 0)
        all_clusters = leaves = 0
        for levels, instances in contents.streamed.items():
            copies = int(is_visible[instances].sum())
            of_leaves = levels.cluster_counts[:-1].reshape(-1, len(levels.leaves)).max(axis=0)
            all_clusters += copies * int(of_leaves.sum())
            leaves += copies * len(levels.leaves)
        full_clusters = int(min(splats / CLUSTER_SIZE, all_clusters))
        max_clusters = min(all_clusters, full_clusters + leaves)
        clusters = min(max_clusters, 2 * full_clusters + MAX_SPARE_CLUSTERS)
        check_fits(contents.device, min((contents.plain_clusters + clusters) * CLUSTER_SIZE, budget))

        room = max_slots(contents.device) // CLUSTER_SIZE - contents.plain_clusters
        clusters = min(clusters, room)
        fading_clusters = min(int(FADING_SHARE * clusters), room - clusters)
        fading_splats = FADING_SHARE * min(splats, clusters * CLUSTER_SIZE)
        slots = (contents.plain_clusters + clusters) * CLUSTER_SIZE
        return cls(splats, slots, clusters == max_clusters, fading_clusters, fading_splats)


def check_fits(device: wgpu.GPUDevice, slots: float) -> None:
    limit = max_slots(device)
    if slots > limit:
        raise DeviceError(
            f"This frame needs room for {slots:,} splats, and the device's limit is {limit:,}: "
            "set a lower renderer.budget (--budget)"
        )
