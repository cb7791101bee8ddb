"""Writing a GLB with KHR_gaussian_splatting: one primitive, stood upright."""

import json
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from ...errors import FormatError
from ...splats import Splats
from ...splats.color_spaces import linear_from_srgb
from ...splats.rotations import unit_quats
from .gltf_container import CHUNK_HEADER, GLB_HEADER, WIDTHS
from .gltf_primitive import EXTENSION, LINEAR, SRGB, sh_names
from .packing import sizes_of, to_bytes, xyzw
from .record import RECORD_KEY
from .writer import SaveRequest, Writer

DEGREE = 3
FLOAT, BYTE, VERTEX_DATA, POINTS = 5126, 5121, 34962, 0  # glTF's codes
TYPES = {width: name for name, width in WIDTHS.items()}


def write(splats: Splats, file: BinaryIO, request: SaveRequest) -> None:
    is_linear = splats.color_space == "linear"
    colors = splats.colors.clip(0, 1)
    linear = colors if is_linear else linear_from_srgb(colors)
    own: dict[str, NDArray[Any]] = {
        "ROTATION": xyzw(unit_quats(splats.quats)).astype(np.float32),
        "SCALE": sizes_of(splats),
        "OPACITY": splats.opacities[:, None],
        **dict(zip(sh_names(DEGREE), splats.sh.swapaxes(0, 1), strict=False)),
    }
    # COLOR_0 is for programs that know no splats, and draw points.
    arrays: dict[str, NDArray[Any]] = {
        "POSITION": splats.means,
        "COLOR_0": to_bytes(255 * np.column_stack([linear, splats.opacities])),
    }
    arrays |= {f"{EXTENSION}:{name}": values for name, values in own.items()}

    views, accessors, size = [], [], 0
    for index, values in enumerate(arrays.values()):
        views.append({"buffer": 0, "byteOffset": size, "byteLength": values.nbytes, "target": VERTEX_DATA})
        kind = (
            {"componentType": FLOAT} if values.itemsize == 4 else {"componentType": BYTE, "normalized": True}
        )
        accessors.append({"bufferView": index, "count": len(values), "type": TYPES[values.shape[1]], **kind})
        size += values.nbytes
    if splats:
        accessors[0] |= {"min": splats.means.min(axis=0).tolist(), "max": splats.means.max(axis=0).tolist()}
    primitive = {
        "mode": POINTS,
        "attributes": {name: index for index, name in enumerate(arrays)},
        "extensions": {EXTENSION: {"kernel": "ellipse", "colorSpace": LINEAR if is_linear else SRGB}},
    }
    document = {
        "asset": {"version": "2.0", "generator": "splatview", "extras": {RECORD_KEY: request.record}},
        "extensionsUsed": [EXTENSION],
        "scene": 0,
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0} | ({"translation": splats.origin} if any(splats.origin) else {})],
        "meshes": [{"primitives": [primitive]}],
        "buffers": [{"byteLength": size}],
        "bufferViews": views,
        "accessors": accessors,
    }
    text = json.dumps(document, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 4)
    if (length := GLB_HEADER.size + 2 * CHUNK_HEADER.size + len(text) + size) >= 2**32:
        raise FormatError(f"a GLB holds 4 GiB, and the scene needs {length / 2**30:.1f}; use another format")
    file.write(GLB_HEADER.pack(b"glTF", 2, length) + CHUNK_HEADER.pack(len(text), b"JSON") + text)
    file.write(CHUNK_HEADER.pack(size, b"BIN\0"))
    for done, values in enumerate(arrays.values(), 1):
        file.write(values.tobytes())
        request.report(done / len(arrays))


WRITER = Writer(write, DEGREE, up=(0, 1, 0), stores_record=True, keeps=("origin",))
