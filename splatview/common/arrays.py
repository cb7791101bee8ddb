"""Checks on the small arrays that callers pass."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Matrix = NDArray[np.float64]


def finite_array(name: str, values: ArrayLike, shape: tuple[int, ...]) -> Matrix:
    """A read-only float64 copy of the values, which must be finite and of this shape."""
    try:
        array = np.array(np.asarray(values), dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of numbers: {error}") from error
    if array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}; got {array.shape}")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} holds NaN or infinite values")
    array.flags.writeable = False
    return array


def affine_matrix(name: str, values: ArrayLike) -> Matrix:
    """A checked 4x4 transform for column vectors."""
    matrix = finite_array(name, values, (4, 4))
    x, y, z, w = matrix[3].tolist()
    if max(abs(x), abs(y), abs(z), abs(w - 1)) > 1e-5:
        raise ValueError(f"the last row of {name} must be 0, 0, 0, 1; got {matrix[3]}. Is it transposed?")
    return matrix


def unit(vector: ArrayLike) -> Matrix:
    """The direction of a vector, however long or short it is."""
    scaled = np.asarray(vector, np.float64) / np.abs(np.asarray(vector, np.float64)).max()
    return scaled / np.linalg.norm(scaled)
