"""Find how a copy of a run's model was turned when it was saved.

A format that cannot state an up direction gets a scene that is turned to stand upright, and other tools add
half turns between their axes. No file records that, but a copy's splats still lie where the model's do.
"""

from collections.abc import Iterable, Iterator
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from ...camera import Matrix
from ...splats import Splats
from ...splats.up import rotation_between
from .gsplat_world import CLEARLY_NEARER, HALF_TURNS

MAX_COPY_SPLATS_TRIED, MAX_MODEL_SPLATS_TRIED = 1000, 200_000
# A copy fits if its splats typically lie within this many spacings, or of their own sizes, from the model's.
MAX_MISFIT = 3
# Whoever saved the copy may have named an axis as up. The half turns cover Y, and each axis's other sign.
NAMED_UPS = (1, 0, 0), (0, 0, 1)


def world_of_copy(copy: Splats, model: Splats, ups: Iterable[ArrayLike]) -> Matrix | None:
    """Return the 4x4 change from the model's world to the copy's, or None if no usual change fits.

    `ups` are the directions in the model's world that may have been taken as up when the copy was saved.
    """
    from scipy.spatial import KDTree

    if not len(copy) or len(model) < 2:
        return np.eye(4)
    copy_step = len(copy) // MAX_COPY_SPLATS_TRIED + 1
    points = copy.means[::copy_step] + np.array(copy.origin)
    tree = KDTree(model.means[:: len(model) // MAX_MODEL_SPLATS_TRIED + 1] + np.array(model.origin))

    def misfit(to_copy: Matrix) -> float:
        in_model = (points - to_copy[:3, 3]) @ to_copy[:3, :3]
        distances, _ = tree.query(in_model, eps=0.5)
        return float(np.median(distances))

    best = min(_usual_changes(np.array(model.origin), [*ups, *NAMED_UPS]), key=misfit)
    if misfit(best) >= CLEARLY_NEARER * misfit(np.eye(4)):
        best = np.eye(4)
    neighbour_distances, _ = tree.query(tree.data[:: len(tree.data) // MAX_COPY_SPLATS_TRIED + 1], k=2)
    spacing = np.median(neighbour_distances[:, 1])
    size = np.median(copy.scales[::copy_step].max(axis=1))  # merged splats are large, and lie between others
    return best if misfit(best) <= MAX_MISFIT * max(spacing, size) else None


def _usual_changes(origin: Matrix, ups: Iterable[ArrayLike]) -> Iterator[Matrix]:
    """Yield turns about the model's origin. A format that cannot hold an origin also moves that to zero."""
    upright_turns = [rotation_between(up, (0, sign, 0)) for up in ups for sign in (-1, 1)]
    new_origins = [origin, np.zeros(3)] if origin.any() else [origin]
    for turn, signs, new_origin in product([np.eye(3), *upright_turns], HALF_TURNS, new_origins):
        matrix = np.eye(4)
        matrix[:3, :3] = signs[:, None] * turn
        matrix[:3, 3] = new_origin - matrix[:3, :3] @ origin
        yield matrix
