"""The record: JSON that splatview stores in a file, in a place that other programs ignore.

A scene is turned before it is saved, so that other viewers show it upright. The record holds that turn, and
the settings and comments for which the format has no place. Loading undoes the turn, so the scene has the
coordinates that it had, and its cameras still fit.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from ...common.arrays import Matrix
from ...errors import FormatError
from ...splats import SCENE_FIELDS, Splats
from ...splats.arrays import Arrays
from ..document import Json

RECORD_KEY = "splatview"  # its name, in a file that has JSON of its own


def make_record(splats: Splats, turn: Matrix, *, with_origin: bool) -> dict[str, Any]:
    """Return the record of a scene that is saved after the 3x3 rotation `turn`."""
    record = {name: getattr(splats, name) for name in SCENE_FIELDS}
    if not (with_origin and any(splats.origin)):
        del record["origin"]
    if not np.array_equal(turn, np.eye(3)):
        record["turn"] = turn.tolist()
    return record


def recorded_settings(record: Json) -> dict[str, Any]:
    """Return the keyword arguments of `Splats` that a record holds."""
    settings = {name: record[name].value for name in SCENE_FIELDS if name in record}
    try:
        checked = replace(Splats(**vars(Arrays.zeros(0, 0))), **settings)
    except (TypeError, ValueError, OverflowError) as error:
        raise FormatError(f"the settings that splatview recorded in it are damaged: {error}") from error
    return {name: getattr(checked, name) for name in settings}


def recorded_turn(record: Json) -> Matrix:
    """Return the 3x3 rotation that the scene was given before it was saved."""
    if "turn" not in record:
        return np.eye(3)
    turn = record["turn"].numbers(9).reshape(3, 3)
    if not np.allclose(turn @ turn.T, np.eye(3), atol=1e-5):
        raise record["turn"].wrong("a rotation")
    return turn
