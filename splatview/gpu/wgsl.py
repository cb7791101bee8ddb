"""Loading WGSL: imports, switches and unrolling, and reading bindings and structs back from it.

#import common/scan      the file's text, once
#if NAME, #else, #endif  lines kept or dropped by a constant
@unroll for (var i = 0u; i < NAME; i++) { ... }
"""

import re
import struct
from collections.abc import Iterator, Mapping
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np

Constants = Mapping[str, bool | int | float]

UNROLL = re.compile(r"@unroll for \(var (\w+) = 0u; \1 < (\w+); \1\+\+\) \{")
BINDING = re.compile(r"@group\((\d)\) @binding\((\d+)\) var(?:<([^>]+)>)? (\w+): ([^;]+);")
FIELD = re.compile(r"^\s*(\w+): (?:atomic<)?(?:([fu])32|vec(\d)([fu])|mat(\d)x4f)", re.MULTILINE)


@cache
def _text(name: str) -> str:
    return files("splatview.shaders").joinpath(f"{name}.wgsl").read_text(encoding="utf-8")


def _lines(name: str, constants: Constants, seen: set[str]) -> Iterator[str]:
    seen.add(name)
    kept: list[bool] = []
    for line in _text(name).splitlines():
        directive, _, argument = line.strip().partition(" ")
        if directive == "#if":
            kept.append(all(kept) and bool(constants[argument]))
        elif directive == "#else":
            kept[-1] = not kept[-1]
        elif directive == "#endif":
            kept.pop()
        elif all(kept) and directive != "#import":
            yield line.partition("//")[0]
        elif all(kept) and argument not in seen:
            yield from _lines(argument, constants, seen)


def _unrolled(code: str, constants: Constants) -> str:
    """WGSL has no unroll hint, and an array indexed by a loop variable may leave the registers."""
    while loop := UNROLL.search(code):
        depth, end = 1, loop.end()
        while depth:
            depth += {"{": 1, "}": -1}.get(code[end], 0)
            end += 1
        variable, bound = loop.groups()
        count = int(constants[bound] if bound in constants else bound.rstrip("u"))
        copies = "".join(f"{{ const {variable} = {i}u;{code[loop.end() : end]}\n" for i in range(count))
        code = code[: loop.start()] + copies + code[end:]
    return code


def source(name: str, constants: Constants) -> str:
    """The whole text of a shader, after its constants. Integers are u32."""
    header = "".join(
        f"const {key} = {str(value).lower()}{'u' * (type(value) is int)};\n"
        for key, value in constants.items()
    )
    code = "\n".join(_lines(name, constants, set()))
    return header + (
        _unrolled(code, constants) if constants.get("UNROLL", True) else code.replace("@unroll ", "")
    )


class Binding(NamedTuple):
    group: int
    name: str
    layout: dict[str, Any]  # a bind group layout entry, less its visibility


def bindings(code: str) -> list[Binding]:
    """Every resource that the code declares."""
    found = []
    for group, number, space, name, kind in BINDING.findall(code):
        layout: dict[str, Any] = {"binding": int(number)}
        if space:
            kinds = {"uniform": "uniform", "storage": "read-only-storage", "storage, read_write": "storage"}
            layout["buffer"] = {"type": kinds[space]}
        elif storage := re.match(r"texture_storage_2d<(\w+)", kind):
            layout["storage_texture"] = {"access": "write-only", "format": storage[1]}
        else:
            layout["texture"] = {"sample_type": "unfilterable-float"}
        found.append(Binding(int(group), name, layout))
    return found


def struct_dtype(name: str, type_name: str) -> np.dtype[np.void]:
    """The NumPy twin of a struct of 32-bit scalars, vectors and matrices with four rows."""
    body = _text(name).partition(f"struct {type_name} {{")[2].partition("}")[0]
    fields, offset, widest = {}, 0, 4
    for field, scalar, length, element, columns in FIELD.findall(body):
        shape = (int(columns), 4) if columns else (int(length),) if length else ()
        dtype = np.dtype((f"<{scalar or element or 'f'}4", shape))
        alignment = {(): 4, (2,): 8}.get(shape, 16)
        offset += -offset % alignment
        fields[field] = dtype, offset
        offset += dtype.itemsize
        widest = max(widest, alignment)
    formats, offsets = zip(*fields.values(), strict=True)
    size = offset + -offset % widest
    return np.dtype({"names": list(fields), "formats": formats, "offsets": offsets, "itemsize": size})


class Packer:
    """Packs one struct from its fields by name, several times quicker than NumPy does."""

    def __init__(self, dtype: np.dtype[np.void]) -> None:
        layout, end = "<", 0
        self._is_vector = {}
        for name, (field, offset, *_) in (dtype.fields or {}).items():
            layout += f"{offset - end}x{field.itemsize // 4}{'f' if field.base.kind == 'f' else 'I'}"
            end = offset + field.itemsize
            self._is_vector[name] = bool(field.shape)
        self._layout = struct.Struct(layout)
        self.size = dtype.itemsize

    def pack(self, **fields: Any) -> bytes:
        values: list[float] = []
        for name, is_vector in self._is_vector.items():
            values += fields[name] if is_vector else (fields[name],)
        return self._layout.pack(*values)
