"""antimatter15's .splatv, which holds a SpacetimeGaussians model as a texture for a web viewer.

The file has a magic number, the length of its JSON, that JSON, and then the parts that the JSON lists.
"""

import struct
from pathlib import Path

import numpy as np

from ...errors import FormatError
from ...splats.harmonics import dc_of
from ..document import Json
from .draft import Draft
from .ply_motion import WIDTH_PER_DURATION
from .request import Request, cut_short

MAGIC = struct.pack("<I", 0x674B)
HEADER = struct.Struct("<4sI")
RECORD = np.dtype(
    [
        ("mean", "<f4", 3),
        ("quat", "<f2", 4),
        ("scale", "<f2", 4),  # The last value is padding.
        ("color", "u1", 4),
        ("displacement", "<f2", 10),  # The last value is padding.
        ("spin", "<f2", 4),
        ("peak_time", "<f2"),
        ("width", "<f2"),
    ]
)


def read(path: Path, request: Request) -> Draft:
    records = _records(path.read_bytes())
    request.admit(len(records), 0)
    draft = Draft.zeros(len(records), 0)
    draft.means[:] = records["mean"]
    draft.quats[:] = records["quat"]
    draft.scales[:] = records["scale"][:, :3]
    draft.sh[:, 0] = dc_of(records["color"][:, :3] / np.float32(255))
    draft.opacities[:] = records["color"][:, 3] / np.float32(255)
    # A very brief splat's width is rounded to zero in half precision.
    widths = np.maximum(abs(records["width"]), np.finfo(np.float16).smallest_subnormal).astype(np.float32)
    draft.motion = {
        "peak_times": records["peak_time"].astype(np.float32),
        "durations": widths / WIDTH_PER_DURATION,
        "displacement": records["displacement"][:, :9].astype(np.float32).reshape(-1, 3, 3),
        "spin": records["spin"].astype(np.float32),
    }
    return draft


def _records(data: bytes) -> np.ndarray:
    """Return the splats' records, without the zeros that fill the texture's last row."""
    if len(data) < HEADER.size:
        raise cut_short(len(data), HEADER.size, "header bytes")
    start = HEADER.size + HEADER.unpack_from(data)[1]
    for part in Json.parse(data[HEADER.size : start]).entries():
        size = part["size"].whole()
        if part["type"].text() == "splat":
            count = size // RECORD.itemsize
            if start + size > len(data):
                raise cut_short((len(data) - start) // RECORD.itemsize, count)
            records = np.frombuffer(data, RECORD, count, start)
            used = np.flatnonzero(records["quat"].any(axis=1))
            return records[: used[-1] + 1 if len(used) else 0]
        start += size
    raise FormatError("its JSON lists no part of the type 'splat'")
