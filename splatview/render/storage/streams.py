"""The streams of per-splat data that a page holds, and how each is packed.

A stream gives each splat a whole number of 16-byte vectors. It is read by the file of its name in
shaders/streams/, whose header has the layout. To add one, write both, and list it in STREAMS.
For a large scene, `gpu_packing.py` packs the first two streams in a shader instead.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...gpu import wgsl
from ...gpu.shaders import ceil_div
from ...levels import Scene
from ...splats import Splats
from ...splats.arrays import clipped_opacities

VECTOR_BYTES = 16
SHAPE_VECTORS = wgsl.constant("streams/shape", "SHAPE_VECTORS")
MOTION_VECTORS = wgsl.constant("streams/motion", "MOTION_VECTORS")
MAX_HALF = 65504
UNBOUNDED = 1e18  # As a bound, it culls nothing, and the shader's sums with it stay finite.

Packed = list[NDArray[Any]]  # An array for each stream, with a row for each splat.


class Stream(NamedTuple):
    """One kind of per-splat data."""

    name: str
    vectors: Callable[[Scene], int]  # How many vectors each splat of a scene takes. It may be none.
    pack: Callable[[Splats, slice], NDArray[Any]]
    is_modifier: bool = False  # Whether its `apply_NAME` changes a splat between loading and projection.


def sh_vectors(degree: int) -> int:
    return ceil_div(3 * (degree + 1) ** 2, 8)


def _columns(rows: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return a transposed copy. NumPy is several times quicker on a few long rows than on many short ones."""
    return rows.T.copy()


@np.errstate(invalid="ignore", divide="ignore")
def _pack_shapes(splats: Splats, rows: slice) -> NDArray[np.float32]:
    """Pack the means, quaternions, scales and opacities, in the layout of shaders/streams/shape.wgsl.

    Arrays that were edited in place may hold any value. Projection culls a shape that is not finite.
    """
    scales, quats = _columns(splats.scales[rows]), _columns(splats.quats[rows])
    opacities = clipped_opacities(splats.opacities[rows])
    np.abs(scales, out=scales)
    if splats.kernel == "disc":
        scales[2] = 0
    largest = scales.max(axis=0)
    # The steps work in place, because new arrays take longer to get than to fill.
    scales /= np.where(largest > 0, largest, 1)
    np.sqrt(scales, out=scales)
    scales *= 65535
    quats /= np.abs(quats).max(axis=0)
    quats *= 32767

    packed = np.empty((len(largest), 4 * SHAPE_VECTORS), np.float32)
    # With the three floats of a mean as one item, all are copied in one loop.
    packed[:, :3].view("V12")[:] = splats.means[rows].view("V12")
    packed[:, 3] = largest
    # In Fortran's order, NumPy's inner loop goes along the splats, and not along a splat's few fields.
    np.rint(quats.T, out=packed.view(np.int16)[:, 8:12], casting="unsafe", order="F")
    np.rint(scales.T, out=packed.view(np.uint16)[:, 12:15], casting="unsafe", order="F")
    np.rint(opacities * 65535, out=packed.view(np.uint16)[:, 15], casting="unsafe")
    return packed


def _pack_harmonics(splats: Splats, rows: slice) -> NDArray[np.float16]:
    sh = splats.sh[rows]
    packed = np.zeros((len(sh), 8 * sh_vectors(splats.sh_degree)), np.float16)
    packed[:, : sh[0].size] = np.clip(sh.reshape(len(sh), -1), -MAX_HALF, MAX_HALF)
    return packed


def _motion_vectors(scene: Scene) -> int:
    return MOTION_VECTORS if isinstance(scene, Splats) and scene.motion is not None else 0


def _pack_motion(splats: Splats, rows: slice) -> NDArray[np.float32]:
    motion = splats.motion
    assert motion is not None
    displacement = motion.displacement[rows]
    packed = np.zeros((len(displacement), MOTION_VECTORS, 4), np.float32)
    packed[:, : displacement.shape[1], :3] = displacement
    packed[:, 0, 3] = motion.peak_times[rows]
    packed[:, 1, 3] = 1 / np.maximum(motion.durations[rows], 1e-30)
    if motion.spin is not None:
        # The stream of shapes scales each quaternion in this way.
        packed[:, 3] = motion.spin[rows] / np.abs(_columns(splats.quats[rows])).max(axis=0)[:, None]
    return packed.reshape(len(packed), -1)


STREAMS = (
    Stream("shape", lambda _: SHAPE_VECTORS, _pack_shapes),
    Stream("harmonics", lambda scene: sh_vectors(scene.sh_degree), _pack_harmonics),
    Stream("motion", _motion_vectors, _pack_motion, is_modifier=True),
)


def vectors_of(scene: Scene) -> tuple[int, ...]:
    """Return how many vectors a splat of this scene takes in each stream."""
    return tuple(stream.vectors(scene) for stream in STREAMS)


def pack(splats: Splats, rows: slice) -> Packed:
    """Pack some rows, of which there is at least one, for every stream."""
    count = len(splats.means[rows])
    return [
        stream.pack(splats, rows) if stream.vectors(splats) else np.empty((count, 0), np.uint8)
        for stream in STREAMS
    ]


def bounds_of(packed: Packed, starts: NDArray[np.int64]) -> NDArray[np.float32]:
    """Return the bounds (R, 8) of the row ranges that begin at these rows, from 0 on, for culling.

    Each has the least x, y, z and largest scale of its splats, and then the greatest.
    """
    columns = _columns(packed[0][:, :4])
    # The columns are reduced end to end, because with two axes NumPy would keep the GIL.
    flat_starts = (starts + np.arange(0, columns.size, columns.shape[1])[:, None]).ravel()
    low = np.minimum.reduceat(columns.ravel(), flat_starts).reshape(4, -1).T
    high = np.maximum.reduceat(columns.ravel(), flat_starts).reshape(4, -1).T
    if any(stream.is_modifier and data.size for stream, data in zip(STREAMS, packed, strict=True)):
        low[:, :3], high[:, :3] = -UNBOUNDED, UNBOUNDED  # A modifier may move a splat anywhere.
    return np.hstack([low, high])
