"""Writing a GLB with KHR_gaussian_splatting: one primitive, stood upright."""

import json
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from ...common.arrays import unit
from ...errors import FormatError
from ...splats import Splats
from ...splats.harmonics import color_of
from ...splats.rotations import rotations_of, unit_quats
from .gltf_container import CHUNK_HEADER, GLB_HEADER, WIDTHS
from .gltf_primitive import EXTENSION, SRGB, sh_names
from .packing import sizes_of, to_bytes, xyzw
from .progress import Progress

DEGREE = 3
FLOAT, BYTE, VERTEX_DATA, POINTS = 5126, 5121, 34962, 0  # glTF's codes
TYPES = {width: name for name, width in WIDTHS.items()}


def write(splats: Splats, file: BinaryIO, progress: Progress) -> None:
    splats = _upright(splats)
    srgb = color_of(splats.sh[:, 0]).clip(0, 1)
    linear = np.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)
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
        "extensions": {EXTENSION: {"kernel": "ellipse", "colorSpace": SRGB}},
    }
    document = {
        "asset": {"version": "2.0", "generator": "splatview"},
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
        progress.report(done / len(arrays))


def _upright(splats: Splats) -> Splats:
    """With up turned to +Y by the shortest arc, or from -Y by half a turn about Z.

    The turn is baked in, since splat-transform refuses a node that has a transform.
    """
    x, y, z = unit(splats.up)
    matrix = np.eye(4)
    matrix[:3, :3] = rotations_of(np.array([[1 + y, -z, 0, x] if y > -1 + 1e-12 else [0, 0, 0, 1]]))[0]
    return splats.transformed(matrix)
