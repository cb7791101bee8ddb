"""`Splats.attributes` as columns of a PLY.

A column that splats do not use is an attribute of its own name and type, and the columns clip_0 to clip_11
are one attribute, "clip", of shape (N, 12). An attribute that would not read back by that rule, such as
one of int64 or one with a space in its name, is declared in a comment.
"""

import json
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import count, takewhile
from typing import Any

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured
from numpy.typing import NDArray

from ...splats.attributes import Attributes
from .ply_columns import NORMALS
from .ply_container import PLY_TYPES, PlyFile

DECLARATION = "splatview attribute: "
_DTYPES = {np.dtype(code).name for code in ("?", "i8", "u8", "f2", *PLY_TYPES)}
# Trainers write normals of zero, which say nothing. One of them misspells nx.
_PLACEHOLDERS = (*NORMALS, "nxx")
# Names that change how programs read the splats. No attribute's column is given one.
_RESERVED = re.compile(r"f_rest_\d+|opacity_linear|opacity_excess|filter_3D|packed_position")
# Names that mean something to our own reader, unless they are declared.
_MEANINGFUL = re.compile(r"trbf_center|t_scale|scale_t|f_anchor_feat_0|f_t_0|(motion|omega)_\d+|nxx")


@dataclass(frozen=True)
class AttributeLayout:
    """Where an attribute is in a PLY."""

    name: str
    dtype: str
    row_shape: tuple[int, ...]  # () or (D,)
    columns: tuple[str, ...]  # A 64-bit integer may take two: its low word, then its high word.


def _numbered(stem: str, width: int | None) -> tuple[str, ...]:
    return (stem,) if width is None else tuple(f"{stem}_{index}" for index in range(width))


def declared_layouts(ply: PlyFile) -> tuple[list[AttributeLayout], list[str]]:
    """Return the layouts that the comments declare, and the other comments."""
    available = set(ply.columns("vertex"))
    layouts, others = [], []
    for comment in ply.comments:
        layout = _parse_declaration(comment, len(available))
        if layout is None:
            others.append(comment)
        elif available.issuperset(layout.columns):  # Another program may have removed the columns.
            available.difference_update(layout.columns)
            layouts.append(layout)
    return layouts, others


def _parse_declaration(comment: str, max_columns: int) -> AttributeLayout | None:
    if not comment.startswith(DECLARATION):
        return None
    try:
        declaration = json.loads(comment.removeprefix(DECLARATION))
    except (ValueError, RecursionError):
        return None
    match declaration:
        case {"name": str(name), "dtype": str(dtype), "shape": [] | [int()] as shape, "column": str(stem)}:
            words = declaration.get("words", 1)
            values = shape[0] if shape else 1
            fits_the_type = words == 1 or (words == 2 and dtype in ("int64", "uint64"))
            if name and dtype in _DTYPES and fits_the_type and 0 < values <= max_columns:
                width = int(values * words) if shape or words == 2 else None
                return AttributeLayout(name, dtype, tuple(map(int, shape)), _numbered(stem, width))
    return None


def _inferred_layouts(columns: Mapping[str, tuple[str, str]]) -> list[AttributeLayout]:
    """Group columns into attributes. `columns` maps each one's name to its name in the file and its dtype."""
    groups = {}
    for name, (_, dtype) in columns.items():
        stem = name.removesuffix("_0")
        if stem and stem not in columns:
            members = list(takewhile(columns.__contains__, (f"{stem}_{index}" for index in count())))
            if len(members) > 1 and all(columns[member][1] == dtype for member in members):
                groups[name] = AttributeLayout(
                    stem, dtype, (len(members),), tuple(columns[m][0] for m in members)
                )
    grouped = {column for layout in groups.values() for column in layout.columns}
    return [
        groups.get(name) or AttributeLayout(name, dtype, (), (column,))
        for name, (column, dtype) in columns.items()
        if name in groups or column not in grouped
    ]


class AttributeReader:
    """Gathers the attributes from blocks of vertex rows, which may come on several threads."""

    def __init__(self, ply: PlyFile, declared: list[AttributeLayout], unused: Mapping[str, str]) -> None:
        """`unused` maps the name of each other column that splats do not use to its name in the file."""
        inferred = _inferred_layouts(
            {
                ply.spelling(name): (column, ply.type_of("vertex", column).name)
                for name, column in unused.items()
            }
        )
        self._layouts = [*inferred, *declared]
        self._placeholders = {layout.name for layout in inferred if layout.name in _PLACEHOLDERS}
        self._has_normals = False
        self._arrays = [
            np.zeros((ply.counts["vertex"], *layout.row_shape), layout.dtype) for layout in self._layouts
        ]

    def decode(self, rows: slice, block: NDArray[Any]) -> None:
        for layout, array in zip(self._layouts, self._arrays, strict=True):
            if len(layout.columns) == 1:
                values = block[layout.columns[0]]
            else:
                values = structured_to_unstructured(block[list(layout.columns)])
            if layout.name in self._placeholders:
                if not values.any():  # An array of zeros takes no memory until it is written to.
                    continue
                self._has_normals = True
            if values.size > array[rows].size:
                values = np.ascontiguousarray(values, "<u4").view(array.dtype.newbyteorder("<"))
            array[rows] = values.reshape(array[rows].shape)

    def finish(self) -> Attributes:
        return {
            layout.name: array
            for layout, array in zip(self._layouts, self._arrays, strict=True)
            if self._has_normals or layout.name not in self._placeholders
        }


def encode(
    attributes: Attributes, taken: Collection[str]
) -> tuple[list[tuple[NDArray[Any], AttributeLayout]], list[str]]:
    """Return each attribute as an (N, C) array of a PLY type with its layout, and the comments to write.

    `taken` has the names of the splats' own columns.
    """
    names, encoded, declarations = set(taken), [], {}
    for name, values in attributes.items():
        row_shape = values.shape[1:]
        stored = _in_ply_type(values if row_shape else values[:, None])
        words = 2 if stored.size > values.size else 1
        width = stored.shape[1] if row_shape or words == 2 else None
        stem = re.sub("[^!-~]", "_", name)
        while any(column in names or _RESERVED.fullmatch(column) for column in _numbered(stem, width)):
            stem = f"attribute_{stem}"
        layout = AttributeLayout(name, values.dtype.name, row_shape, _numbered(stem, width))
        names.update(layout.columns)
        encoded.append((stored, layout))
        declaration = {
            "name": name,
            "dtype": layout.dtype,
            "shape": row_shape,
            "column": stem,
            "words": words,
        }
        declarations[layout] = DECLARATION + json.dumps(declaration)

    columns = {column: (column, stored.dtype.name) for stored, layout in encoded for column in layout.columns}
    inferred = set(_inferred_layouts(columns))
    reads_back = all(
        layout in inferred
        and not any(map(_MEANINGFUL.fullmatch, layout.columns))
        and (layout.name not in NORMALS or stored.any())
        for stored, layout in encoded
    )
    return encoded, [] if reads_back else list(declarations.values())


def _in_ply_type(values: NDArray[Any]) -> NDArray[Any]:
    """Return (N, D) values in a little-endian type that PLY has and that holds them exactly."""
    if values.dtype == bool:
        return values.view(np.uint8)
    if values.dtype == np.float16:
        return values.astype("<f4")
    little_endian = np.ascontiguousarray(values, values.dtype.newbyteorder("<"))
    if values.dtype.kind == "f" or values.dtype.itemsize < 8:
        return little_endian
    low, high = int(values.min(initial=0)), int(values.max(initial=0))
    if low >= -(2**31) and high < 2**31:
        return values.astype("<i4")
    return values.astype("<f8") if max(-low, high) <= 2**53 else little_endian.view("<u4")
