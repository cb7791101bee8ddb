"""The names of a splat PLY's columns."""

import re
from collections.abc import Sequence

from ...errors import FormatError
from ...splats import SH_COUNTS

MEANS = ["x", "y", "z"]
NORMALS = ["nx", "ny", "nz"]
DC = ["f_dc_0", "f_dc_1", "f_dc_2"]
SCALES = ["scale_0", "scale_1", "scale_2"]
QUATS = ["rot_0", "rot_1", "rot_2", "rot_3"]

# This is written in place of an infinite logarithm or logit, which some readers reject. In float32 it still
# decodes to exactly 0, 1 or infinity.
MAX_LOGARITHM = 110.0

_REST_COUNTS = [3 * (count - 1) for count in SH_COUNTS]


def rest_names(degree: int) -> list[str]:
    """Return the higher SH columns as files order them: all of red, then green, then blue."""
    return [f"f_rest_{index}" for index in range(_REST_COUNTS[degree])]


def rest_order(degree: int) -> list[str]:
    """Return the higher SH columns as `Splats.sh` orders them: red, green and blue of each coefficient."""
    names, each = rest_names(degree), SH_COUNTS[degree] - 1
    return [name for coefficient in range(each) for name in names[coefficient::each]]


def degree_of(names: Sequence[str]) -> int:
    """Return the SH degree of a PLY that has these columns."""
    found = sum(1 for name in names if re.fullmatch(r"f_rest_\d+", name))
    if found not in _REST_COUNTS:
        raise FormatError(f"it has {found} f_rest columns, but degrees 0 to 4 have {_REST_COUNTS}")
    return _REST_COUNTS.index(found)


def require(names: Sequence[str], needed: Sequence[str]) -> None:
    """Refuse a PLY whose columns, `names`, lack any that are needed."""
    present = set(names)
    if missing := [name for name in needed if name not in present]:
        raise FormatError(f"the PLY lacks columns that splats need: {', '.join(missing)}")
