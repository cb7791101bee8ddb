"""The first stage: it culls, projects and colours 16 splats at a time. A task is one cluster.

For each slot it writes a depth key, or CULLED. For a splat that shows, it also writes a record and a box of
tiles. The stage is compiled twice. The plain one knows only the colour of ellipses through a straight lens,
and so it is ready sooner.
"""

from typing import Any, NamedTuple

import numpy as np

from ..instance_table import NO_MASK
from ..kernels import dot
from . import records, tasks
from .colouring import colour_group, highlight, keep_colour, match_colour_space
from .compiling import inlined, stage
from .lanes import (
    LANES,
    array_at,
    bits_of,
    flags_of,
    mask_of,
    store,
    trailing_zeros,
)
from .lenses import LensFunction
from .placing import (
    BOX_HIGH,
    BOX_LOW,
    HIDDEN_START,
    SELECTED_START,
    SH_DEGREE,
    View,
    new_results,
    place,
)
from .rays import Rays
from .shaping import any_shape, plain_shape
from .sorting import CULLED

# The columns of the table of clusters. A cluster is some groups of one instance that lie side by side.
SHAPES_ADDRESS, HARMONICS_ADDRESS, SHAPE_FIELDS, HARMONIC_FIELDS = range(4)
GROUPS, INSTANCE, FIRST_ROW, FIRST_SLOT, CLUSTER_COLUMNS = range(4, 9)


class Inputs(NamedTuple):
    clusters: Any  # (clusters, CLUSTER_COLUMNS) int64
    floats: Any  # (instances, words). The instances' rows, read as float32.
    words: Any  # The same memory, read as uint32.
    masks: Any  # `InstanceTable.mask_words`


class Outputs(NamedTuple):
    """Each has a row for each slot."""

    keys: Any  # int32
    boxes: Any  # (slots, 2). The bits of each number are the column and the row of a tile.
    records: Any


@stage
def project_plain(queue: Any, turns: int, view: View, inputs: Inputs, outputs: Outputs) -> None:
    _project_clusters(queue, turns, view, inputs, outputs, plain_shape, keep_colour, None)


@stage
def project_any(
    queue: Any, turns: int, view: View, inputs: Inputs, outputs: Outputs, lens: LensFunction, rays: Rays
) -> None:
    _project_clusters(queue, turns, view, inputs, outputs, any_shape, match_colour_space, (lens, rays))


@inlined
def _project_clusters(
    queue: Any,
    turns: int,
    view: View,
    inputs: Inputs,
    outputs: Outputs,
    shape: Any,
    recolour: Any,
    optics: Any,
) -> None:
    """`shape` and `recolour` are the steps in which the two stages differ, and `optics` is for `shape`."""
    results = new_results()
    for _ in range(turns):
        task = tasks.next_task(queue)
        if task < 0:
            return
        cluster = inputs.clusters[task]
        floats, words = inputs.floats[cluster[INSTANCE]], inputs.words[cluster[INSTANCE]]
        shapes = array_at(
            cluster[SHAPES_ADDRESS], (cluster[GROUPS], cluster[SHAPE_FIELDS], LANES), np.float32
        )
        harmonics = array_at(
            cluster[HARMONICS_ADDRESS], (cluster[GROUPS], cluster[HARMONIC_FIELDS], LANES), np.float32
        )
        for group in range(cluster[GROUPS]):
            row, first_slot = cluster[FIRST_ROW] + LANES * group, cluster[FIRST_SLOT] + LANES * group
            splats, shows = place(view, floats, shapes[group])
            shown = mask_of(shows) & ~_masked(inputs.masks, words[HIDDEN_START], row)
            if shown:
                shown = shape(view, floats, words, splats, shown, results, outputs.records, optics)
            if shown:
                selected = _masked(inputs.masks, words[SELECTED_START], row)
                degree = min(np.int64(words[SH_DEGREE]), view.max_sh_degree)
                colour_group(floats, degree, splats, harmonics[group], results)
                recolour(view, words, results)
                if selected and view.highlights_selection:
                    highlight(selected, results)
            distance = np.sqrt(dot(splats.centre, splats.centre)) if view.sorts_by_distance else splats.depth
            _write(first_slot, shown, distance, results, outputs)


@inlined
def _masked(masks: Any, start: Any, row: int) -> Any:
    """Return a mask's bits for the group that starts at a row. The bits above those mean nothing."""
    return 0 if start == NO_MASK else np.int64(masks[start + (row >> 5)]) >> (row & 31)


@inlined
def _write(first_slot: int, shown: int, distance: Any, results: Any, outputs: Outputs) -> None:
    # These bits, as an unsigned number, are in the same order as the floats.
    bits = bits_of(distance)
    keys = np.where(bits < 0, ~bits, bits | -(2**31))
    store(outputs.keys, first_slot, np.where(flags_of(shown), keys, CULLED))
    while shown:
        lane = trailing_zeros(shown)
        shown &= shown - 1
        slot = np.uint64(first_slot + lane)
        outputs.boxes[slot, 0], outputs.boxes[slot, 1] = results[BOX_LOW, lane], results[BOX_HIGH, lane]
        for column in range(records.PLAIN_COLUMNS):
            outputs.records[slot, column] = results[column, lane]
        for column in range(records.PLAIN_COLUMNS, outputs.records.shape[1]):
            outputs.records[slot, column] = results[column, lane]
