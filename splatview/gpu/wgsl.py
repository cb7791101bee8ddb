"""Loading WGSL, and reading bindings, structs and constants back from it.

#import common/scan             the file's text, once
#if NAME, #if not NAME          lines kept or dropped by a constant, up to #else or #endif
#for NAME, #endfor              lines repeated for each row of a table, with $field, $nth and $last replaced
$NAME                           a constant that is text
@unroll for (var i = 0u; i < NAME; i++) { ... }
@bind var<storage> name: T;     a resource of group 0, numbered in order
@bind_late var name: T;         one with a group of its own, which may change from frame to frame
"""

import re
import struct
from collections.abc import Iterator, Mapping
from functools import cache
from importlib.resources import files
from itertools import takewhile
from string import Template
from typing import Any, NamedTuple

import numpy as np

Constants = Mapping[str, Any]

UNROLL = re.compile(r"@unroll for \(var (\w+) = 0u; \1 < (\w+); \1\+\+\) \{")
BINDING = re.compile(r"@bind(_late)? (var(?:<([^>]+)>)? (\w+): ([^;]+);)")
FIELD = re.compile(r"(\w+): (?:([fu])32|atomic<u32>|vec([234])([fu])|mat([234])x4f),")
SAMPLED = {"texture_2d<f32>": "unfilterable-float", "texture_2d<i32>": "sint"}
BUFFERS = {"uniform": "uniform", "storage": "read-only-storage", "storage, read_write": "storage"}


@cache
def text(name: str) -> str:
    return files("splatview.shaders").joinpath(f"{name}.wgsl").read_text(encoding="utf-8")


def _code(name: str) -> list[str]:
    return [line.partition("//")[0].rstrip() for line in text(name).splitlines()]


def _expanded(lines: Iterator[str], constants: Constants, seen: set[str]) -> Iterator[str]:
    kept: list[bool] = []
    for line in lines:
        directive, _, argument = line.strip().partition(" ")
        if directive == "#if":
            name = argument.removeprefix("not ")
            kept.append(all(kept) and bool(constants[name]) == (name == argument))
        elif directive == "#else":
            kept[-1] = not kept[-1]
        elif directive == "#endif":
            kept.pop()
        elif not all(kept):
            continue
        elif directive == "#for":
            body = list(takewhile(lambda line: line.strip() != "#endfor", lines))
            for nth, row in enumerate(constants[argument]):
                place = {"nth": nth, "last": str(nth == len(constants[argument]) - 1).lower()}
                yield from _expanded(iter(body), {**constants, **row._asdict(), **place}, seen)
        elif directive == "#import":
            if (name := Template(argument).substitute(constants)) not in seen:
                seen.add(name)
                yield from _expanded(iter(_code(name)), constants, seen)
        elif line:
            yield Template(line).substitute(constants) if "$" in line else line
    if kept:
        raise ValueError("an #if has no #endif")


def _unrolled(code: str, constants: Constants) -> str:
    """WGSL has no unroll hint, and an array indexed by a loop variable may leave the registers."""
    while loop := UNROLL.search(code):
        depth, end = 1, loop.end()
        while depth:
            depth += {"{": 1, "}": -1}.get(code[end], 0)
            end += 1
        variable, bound = loop.groups()
        count = int(constants[bound]) if bound in constants else _whole_number(code, bound)
        copies = "".join(f"{{ const {variable} = {i}u;{code[loop.end() : end]}\n" for i in range(count))
        code = code[: loop.start()] + copies + code[end:]
    return code


class Binding(NamedTuple):
    group: int
    name: str
    layout: dict[str, Any]  # a bind group layout entry, less its visibility


def _layout(space: str | None, kind: str) -> dict[str, Any]:
    if space in BUFFERS:
        return {"buffer": {"type": BUFFERS[space]}}
    if storage := re.fullmatch(r"texture_storage_2d<(\w+), write>", kind):
        return {"storage_texture": {"access": "write-only", "format": storage[1]}}
    if kind in SAMPLED:
        return {"texture": {"sample_type": SAMPLED[kind]}}
    raise ValueError(f"cannot bind a var<{space}> of {kind}")


def source(name: str, constants: Constants) -> tuple[str, list[Binding]]:
    """A shader as plain WGSL, with the numbers that it uses (integers are u32), and its resources."""
    code = "\n".join(_expanded(iter(_code(name)), constants, {name}))
    bindings: list[Binding] = []

    def number(found: re.Match[str]) -> str:
        late, declaration, space, variable, kind = found.groups()
        group = 1 + max((binding.group for binding in bindings), default=0) if late else 0
        index = sum(binding.group == group for binding in bindings)
        bindings.append(Binding(group, variable, {"binding": index, **_layout(space, kind)}))
        return f"@group({group}) @binding({index}) {declaration}"

    numbered = BINDING.sub(number, code)
    if re.search(r"@bind|var<(storage|uniform)|: (texture_|sampler)", BINDING.sub("", code)):
        raise ValueError(f"{name} declares a resource in a way that is not understood")
    words = set(re.findall(r"\w+", code))
    numbers = "".join(
        f"const {key} = {str(value).lower()}{'u' * (type(value) is int)};\n"
        for key, value in sorted(constants.items())
        if key in words and isinstance(value, int | float)
    )
    unroll = constants.get("UNROLL", True)
    body = _unrolled(numbered, constants) if unroll else numbered.replace("@unroll ", "")
    return f"{body}\n{numbers}", bindings


def _whole_number(code: str, name: str) -> int:
    found = re.fullmatch(r"(\d+)u", name) or re.search(rf"^const {name} = (\d+)u;", code, re.MULTILINE)
    if not found:
        raise ValueError(f"{name} is not a constant that is a plain u32")
    return int(found[1])


def constant(name: str, constant_name: str) -> int:
    """A shader's own u32 constant, for Python."""
    return _whole_number(text(name), constant_name)


def struct_dtype(name: str, type_name: str) -> np.dtype[np.void]:
    """The NumPy twin of a struct of 32-bit scalars, vectors and matrices with four rows."""
    lines = _code(name)
    fields, offset, widest = {}, 0, 4
    for line in filter(None, takewhile("}".__ne__, lines[lines.index(f"struct {type_name} {{") + 1 :])):
        if not (found := FIELD.fullmatch(line.strip())):
            raise ValueError(f"{type_name} in {name} has a field that is not understood: {line.strip()}")
        field, scalar, length, element, columns = found.groups()
        shape = (int(columns), 4) if columns else (int(length),) if length else ()
        dtype = np.dtype((f"<{scalar or element or ('f' if columns else 'u')}4", shape))
        alignment = {(): 4, (2,): 8}.get(shape, 16)
        offset += -offset % alignment
        fields[field] = dtype, offset
        offset += dtype.itemsize
        widest = max(widest, alignment)
    formats, offsets = zip(*fields.values(), strict=True)
    size = offset + -offset % widest
    return np.dtype({"names": list(fields), "formats": formats, "offsets": offsets, "itemsize": size})


def offset_of(dtype: np.dtype[np.void], field: str) -> int:
    assert dtype.fields
    return int(dtype.fields[field][1])


class Packer:
    """Packs one struct from its fields by name, several times quicker than NumPy does."""

    def __init__(self, dtype: np.dtype[np.void]) -> None:
        layout, end = "<", 0
        self._is_vector = {}
        for name, (field, offset, *_) in (dtype.fields or {}).items():
            layout += f"{offset - end}x{field.itemsize // 4}{'f' if field.base.kind == 'f' else 'I'}"
            end = offset + field.itemsize
            self._is_vector[name] = bool(field.shape)
        self._layout = struct.Struct(f"{layout}{dtype.itemsize - end}x")
        self.size = dtype.itemsize

    def pack(self, **fields: Any) -> bytes:
        values: list[float] = []
        for name, is_vector in self._is_vector.items():
            values += fields[name] if is_vector else (fields[name],)
        return self._layout.pack(*values)
