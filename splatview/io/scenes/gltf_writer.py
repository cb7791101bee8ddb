"""Writing a GLB with KHR_gaussian_splatting: one primitive of floats, with +Y up.

`save` has turned the splats themselves, because splat-transform refuses a node that has a transform. Only a
scene with an origin gets one.
"""

import json
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from ...errors import FormatError
from ...splats import Splats
from ...splats.color_spaces import linear_from_srgb
from ...splats.rotations import unit_quats
from .gltf_container import CHUNK_HEADER, COPYRIGHT, GLB_HEADER, WIDTHS
from .gltf_primitive import EXTENSION, LINEAR, SRGB, sh_names
from .packing import sizes_of, to_bytes, xyzw
from .record import RECORD_KEY
from .writer import SaveRequest, Writer

FLOAT, UNSIGNED_BYTE, ARRAY_BUFFER, POINTS = 5126, 5121, 34962, 0  # glTF's codes
TYPES = {width: name for name, width in WIDTHS.items()}


def write(splats: Splats, file: BinaryIO, request: SaveRequest) -> None:
    arrays = _attribute_arrays(splats)
    text = json.dumps(_document(splats, arrays, request.record), separators=(",", ":")).encode()
    text += b" " * (-len(text) % 4)
    size = sum(values.nbytes for values in arrays.values())
    length = GLB_HEADER.size + 2 * CHUNK_HEADER.size + len(text) + size
    if length >= 2**32:
        raise FormatError(f"a GLB holds 4 GiB, and the scene needs {length / 2**30:.1f}; use another format")
    file.write(GLB_HEADER.pack(b"glTF", 2, length) + CHUNK_HEADER.pack(len(text), b"JSON") + text)
    file.write(CHUNK_HEADER.pack(size, b"BIN\0"))
    for done, values in enumerate(arrays.values(), 1):
        file.write(values.tobytes())
        request.report(done / len(arrays))


def _attribute_arrays(splats: Splats) -> dict[str, NDArray[Any]]:
    """Return the primitive's (N, width) arrays, by their attributes' names."""
    colors = splats.colors.clip(0, 1)
    linear = colors if splats.color_space == "linear" else linear_from_srgb(colors)
    arrays: dict[str, NDArray[Any]] = {
        "POSITION": splats.means,
        # This is for programs that know no splats, and draw points.
        "COLOR_0": to_bytes(255 * np.column_stack([linear, splats.opacities])),
        f"{EXTENSION}:ROTATION": xyzw(unit_quats(splats.quats)).astype(np.float32),
        f"{EXTENSION}:SCALE": sizes_of(splats),
        f"{EXTENSION}:OPACITY": splats.opacities[:, None],
    }
    for index, name in enumerate(sh_names(splats.sh_degree)):
        arrays[f"{EXTENSION}:{name}"] = splats.sh[:, index]
    return arrays


def _document(splats: Splats, arrays: dict[str, NDArray[Any]], record: dict[str, Any]) -> dict[str, Any]:
    views, accessors, size = [], [], 0
    for index, values in enumerate(arrays.values()):
        views.append({"buffer": 0, "byteOffset": size, "byteLength": values.nbytes, "target": ARRAY_BUFFER})
        accessor = {"bufferView": index, "count": len(values), "type": TYPES[values.shape[1]]}
        if values.dtype == np.uint8:
            accessors.append(accessor | {"componentType": UNSIGNED_BYTE, "normalized": True})
        else:
            accessors.append(accessor | {"componentType": FLOAT})
        size += values.nbytes
    if splats:
        accessors[0] |= {"min": splats.means.min(axis=0).tolist(), "max": splats.means.max(axis=0).tolist()}
    color_space = LINEAR if splats.color_space == "linear" else SRGB
    primitive = {
        "mode": POINTS,
        "attributes": {name: index for index, name in enumerate(arrays)},
        "extensions": {EXTENSION: {"kernel": "ellipse", "colorSpace": color_space}},
    }
    node: dict[str, Any] = {"mesh": 0}
    if any(splats.origin):
        node["translation"] = splats.origin
    asset = {"version": "2.0", "generator": "splatview", "extras": {RECORD_KEY: record}}
    if notices := [line.removeprefix(COPYRIGHT) for line in splats.comments if line.startswith(COPYRIGHT)]:
        asset["copyright"] = "; ".join(notices)
    return {
        "asset": asset,
        "extensionsUsed": [EXTENSION],
        "scene": 0,
        "scenes": [{"nodes": [0]}],
        "nodes": [node],
        "meshes": [{"primitives": [primitive]}],
        "buffers": [{"byteLength": size}],
        "bufferViews": views,
        "accessors": accessors,
    }


WRITER = Writer(write, max_degree=3, up=(0, 1, 0), stores_record=True, keeps=("origin",))
