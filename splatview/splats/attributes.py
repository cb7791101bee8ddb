"""Users' own per-splat values, such as labels or features: checking them and joining them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Attributes = dict[str, NDArray[Any]]


def checked_attributes(attributes: Mapping[str, Any], count: int) -> Attributes:
    """Return a new dict of NumPy arrays that have one row for each of `count` splats."""
    if not isinstance(attributes, Mapping):
        raise ValueError(f"attributes must map names to arrays; got {type(attributes).__name__}")
    checked = {}
    for name, given in attributes.items():
        if not isinstance(name, str) or not name:
            raise ValueError(f"an attribute's name must be text; got {name!r}")
        is_tensor = hasattr(given, "detach")
        values = np.asarray(given.detach().cpu() if is_tensor else given)
        if values.dtype.kind not in "biuf" or values.dtype.itemsize > 8:
            raise ValueError(f"attributes[{name!r}] must hold numbers or booleans; got {values.dtype}")
        if values.ndim not in (1, 2) or len(values) != count or values.shape[1:] == (0,):
            raise ValueError(
                f"attributes[{name!r}] must have shape ({count},) or ({count}, D); got {values.shape}"
            )
        checked[name] = np.ascontiguousarray(values, values.dtype.newbyteorder("="))
    return checked


def select_attributes(attributes: Attributes, rows: Any) -> Attributes:
    """Return the rows that a mask, indices or a slice select."""
    return {name: values[rows] for name, values in attributes.items()}


def join_attributes(parts: Sequence[Attributes], counts: Sequence[int]) -> Attributes:
    """Join the attributes of several sets of splats. A set that lacks an attribute gets zeros."""
    joined = {}
    for name in dict.fromkeys(name for part in parts for name in part):
        present = [part[name] for part in parts if name in part]
        row_shapes = list(dict.fromkeys(values.shape[1:] for values in present))
        if len(row_shapes) > 1:
            raise ValueError(
                f"the scenes differ in the shape of a row of attributes[{name!r}]: "
                f"{row_shapes[0]} and {row_shapes[1]}"
            )
        dtype = np.result_type(*{values.dtype for values in present})
        joined[name] = np.concatenate(
            [
                part[name] if name in part else np.zeros((count, *row_shapes[0]), dtype)
                for part, count in zip(parts, counts, strict=True)
            ]
        )
    return joined
