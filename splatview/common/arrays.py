"""Checks on the values and small arrays that callers pass."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Matrix = NDArray[np.float64]


def finite_array(name: str, values: ArrayLike, shape: tuple[int, ...], row_axes: int = 0) -> Matrix:
    """A read-only float64 copy of the values, which must be finite and of this shape.

    An error names the row at fault, by the first row_axes of its index.
    """
    try:
        array = np.array(np.asarray(values), dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of numbers: {error}") from error
    if array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}; got {array.shape}")
    if not np.isfinite(array).all():
        finite = np.isfinite(array).reshape(*shape[:row_axes], -1).all(axis=-1)
        refuse_rows(name, ~finite, "holds NaN or infinite values")
    array.flags.writeable = False
    return array


def refuse_rows(name: str, faulty: NDArray[Any] | np.bool_, fault: str) -> None:
    """Raise if any row is faulty, and name the first."""
    if faulty.any():
        place = ", ".join(map(str, np.argwhere(faulty)[0]))
        raise ValueError(f"{name}[{place}] {fault}" if place else f"{name} {fault}")


def affine_matrix(name: str, values: ArrayLike, many: tuple[int, ...] = ()) -> Matrix:
    """A checked 4x4 transform for column vectors, or an array of so many of them."""
    matrix = finite_array(name, values, (*many, 4, 4), len(many))
    wrong = (np.abs(matrix[..., 3, :] - (0, 0, 0, 1)) > 1e-5).any(axis=-1)
    refuse_rows(name, wrong, "must have 0, 0, 0, 1 as its last row. Is it transposed?")
    return matrix


def unit(vector: ArrayLike) -> Matrix:
    """The direction of a vector, however long or short it is."""
    scaled = np.asarray(vector, np.float64) / np.abs(np.asarray(vector, np.float64)).max()
    return scaled / np.linalg.norm(scaled)


def one_of(name: str, value: object, choices: tuple[object, ...]) -> None:
    if not isinstance(value, Hashable) or value not in choices:
        raise ValueError(f"{name} must be one of {choices}; got {value!r}")
