"""Checks on the values and small arrays that callers pass."""

import math
import os
from collections.abc import Hashable
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Matrix = NDArray[np.float64]


def finite_array(name: str, values: ArrayLike, shape: tuple[int, ...], row_axes: int = 0) -> Matrix:
    """Return a read-only float64 copy of the values, which must be finite and of this shape.

    Args:
        name: What an error calls the values.
        values: The caller's argument.
        shape: The shape that it must have.
        row_axes: How many leading axes count rows. An error names the first bad row, as in `views[2, 0]`.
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
    """Raise a ValueError that names the first faulty row, if any. `faulty` has a flag for each row."""
    if faulty.any():
        place = ", ".join(map(str, np.argwhere(faulty)[0]))
        raise ValueError(f"{name}[{place}] {fault}" if place else f"{name} {fault}")


def affine_matrix(name: str, values: ArrayLike, many: tuple[int, ...] = ()) -> Matrix:
    """Return a checked 4x4 transform for column vectors, or an array of them of the shape `many`."""
    matrix = finite_array(name, values, (*many, 4, 4), len(many))
    wrong = (np.abs(matrix[..., 3, :] - (0, 0, 0, 1)) > 1e-5).any(axis=-1)
    refuse_rows(name, wrong, "must have 0, 0, 0, 1 as its last row. Is it transposed?")
    return matrix


def unit(vector: ArrayLike) -> Matrix:
    """Return the vector at a length of 1. Its square need not fit a float."""
    scaled = np.asarray(vector, np.float64) / np.abs(np.asarray(vector, np.float64)).max()
    return scaled / math.hypot(*scaled)


def one_of(name: str, value: object, choices: tuple[object, ...]) -> None:
    """Raise a ValueError unless the value is one of the choices."""
    if not isinstance(value, Hashable) or value not in choices:
        raise ValueError(f"{name} must be one of {choices}; got {value!r}")


def map_npy(path: str | os.PathLike[str]) -> NDArray[Any]:
    """Map a .npy file read-only. Any damage is a ValueError, whereas NumPy's own errors are of many kinds."""
    try:
        return np.lib.format.open_memmap(path, "r")
    except (ValueError, TypeError, EOFError, OverflowError, SyntaxError, TokenError) as error:
        raise ValueError("it is damaged, or is not a .npy file") from error
