"""A small preprocessor for WGSL, and ways to read a shader's bindings, structs and constants from Python.

A shader is named by its path under shaders/, without ".wgsl". It is given *constants* by Python. Those that
are numbers or booleans are declared as WGSL constants. The preprocessor understands:

    #import common/scan        Inserts that file, unless it has been inserted already.
    #if NAME, #if not NAME     Keeps or drops the lines up to #else or #endif, by a constant.
    #for NAME ... #endfor      Repeats the lines for each row of a constant that is a tuple of NamedTuples.
                               The row's fields are constants there, and so are nth (from 0) and last.
    $NAME, ${NAME}             Is replaced by the constant's text.
    @unroll for (var i = 0u; i < COUNT; i++) { ... }
                               Is written out COUNT times, unless the constant UNROLL is false.
    @bind var<storage> x: T;   Declares a resource in group 0. Bindings are numbered in order.
    @bind_late var x: T;       Declares one in a group of its own, so that it can change from frame to frame.
"""

import re
import struct
from collections.abc import Iterator, Mapping
from functools import cache
from importlib.resources import files
from importlib.resources.abc import Traversable
from itertools import takewhile
from string import Template
from typing import Any, NamedTuple

import numpy as np

Constants = Mapping[str, Any]

UNROLL = re.compile(r"@unroll for \(var (\w+) = 0u; \1 < (\w+); \1\+\+\) \{")
LAST_GROUP = 3  # WebGPU promises only four bind groups, so any further late resources share the last.
BINDING = re.compile(r"@bind(_late)? (var(?:<([^>]+)>)? (\w+): ([^;]+);)")
ANY_RESOURCE = re.compile(r"@bind|var<(storage|uniform)|var\s+\w+\s*:\s*(texture_|sampler)")
SAMPLE_TYPES = {"texture_2d<f32>": "unfilterable-float", "texture_2d<i32>": "sint"}
BUFFER_TYPES = {"uniform": "uniform", "storage": "read-only-storage", "storage, read_write": "storage"}
# The types that a struct may have if Python is to read it, each with its NumPy type and its alignment.
FIELD_TYPES = {
    "u32": (np.dtype("<u4"), 4),
    "atomic<u32>": (np.dtype("<u4"), 4),
    "f32": (np.dtype("<f4"), 4),
    **{f"vec{n}u": (np.dtype(("<u4", (n,))), 8 if n == 2 else 16) for n in (2, 3, 4)},
    **{f"vec{n}f": (np.dtype(("<f4", (n,))), 8 if n == 2 else 16) for n in (2, 3, 4)},
    **{f"mat{n}x4f": (np.dtype(("<f4", (n, 4))), 16) for n in (2, 3, 4)},
}


class Binding(NamedTuple):
    """A resource that a shader declares."""

    group: int
    name: str
    layout: dict[str, Any]  # its entry in a bind group layout, without the visibility


class _Line(NamedTuple):
    """A line of code without its comment."""

    code: str
    origin: str  # such as "shaders/sort/keys.wgsl:12"


@cache
def text(name: str) -> str:
    """Return a shader file's text."""
    return files("splatview.shaders").joinpath(f"{name}.wgsl").read_text(encoding="utf-8")


@cache
def all_names() -> list[str]:
    """Return the names of all shader files, sorted."""

    def names_in(folder: Traversable, prefix: str) -> Iterator[str]:
        for entry in folder.iterdir():
            if entry.is_dir():
                yield from names_in(entry, f"{prefix}{entry.name}/")
            elif entry.name.endswith(".wgsl"):
                yield prefix + entry.name.removesuffix(".wgsl")

    return sorted(names_in(files("splatview.shaders"), ""))


def source(name: str, constants: Constants) -> tuple[str, list[Binding]]:
    """Preprocess a shader. Return it as plain WGSL, with the resources that it declares."""
    code = "\n".join(line.code for line in _expand(_lines(name), constants, {name}))
    if ANY_RESOURCE.search(BINDING.sub("", code)):
        raise ValueError(f"shaders/{name}.wgsl declares a resource in a way that is not understood")
    numbered, bindings = _number_bindings(code)
    return f"{_unroll(numbered, constants)}\n{_declarations(code, constants)}", bindings


def line_origins(name: str, constants: Constants) -> list[str]:
    """Return the file and line that each line of `source` came from."""
    lines = list(_expand(_lines(name), constants, {name}))
    # Unrolling copies lines, so each carries its origin through that step as a comment.
    marked = _unroll("\n".join(f"{line.code}//{line.origin}" for line in lines), constants)
    origins: list[str] = []
    for line in reversed(
        marked.splitlines()
    ):  # A line that unrolling split has its comment in the last part.
        origins.append(line.partition("//")[2] or origins[-1])
    return origins[::-1] + ["a constant from Python"] * (len(constants) + 1)


def _lines(name: str) -> Iterator[_Line]:
    return iter(_split(name, text(name)))


@cache
def _split(name: str, file_text: str) -> list[_Line]:
    numbered = enumerate(file_text.splitlines(), start=1)
    return [_Line(line.partition("//")[0].rstrip(), f"shaders/{name}.wgsl:{n}") for n, line in numbered]


def _expand(lines: Iterator[_Line], constants: Constants, imported: set[str]) -> Iterator[_Line]:
    """Carry out the directives that start with # or $, and drop blank lines."""
    conditions: list[bool] = []  # one for each open #if
    for line in lines:
        directive, _, argument = line.code.strip().partition(" ")
        try:
            if directive == "#if":
                # Among dropped lines, the constant need not exist.
                conditions.append(all(conditions) and _holds(argument, constants))
            elif directive == "#else":
                conditions[-1] = not conditions[-1]
            elif directive == "#endif":
                conditions.pop()
            elif not all(conditions) or not line.code:
                continue
            elif directive == "#for":
                body = list(takewhile(lambda inner: inner.code.strip() != "#endfor", lines))
                rows = constants[argument]
                for nth, row in enumerate(rows):
                    position = {"nth": nth, "last": "true" if nth == len(rows) - 1 else "false"}
                    yield from _expand(iter(body), {**constants, **row._asdict(), **position}, imported)
            elif directive == "#import":
                name = Template(argument).substitute(constants)
                if name not in imported:
                    imported.add(name)
                    yield from _expand(_lines(name), constants, imported)
            elif "$" in line.code:
                yield _Line(Template(line.code).substitute(constants), line.origin)
            else:
                yield line
        except KeyError as error:
            raise ValueError(f"{line.origin} needs the constant {error}, which was not given") from None
    if conditions:
        raise ValueError(f"an #if has no #endif before {line.origin}")


def _holds(condition: str, constants: Constants) -> bool:
    if condition.startswith("not "):
        return not constants[condition.removeprefix("not ")]
    return bool(constants[condition])


def _unroll(code: str, constants: Constants) -> str:
    """WGSL has no unroll hint, and an array that a loop variable indexes may not stay in registers."""
    if not constants.get("UNROLL", True):
        return code.replace("@unroll ", "")
    while loop := UNROLL.search(code):
        depth, end = 1, loop.end()
        while depth:  # Find the brace that closes the loop.
            depth += {"{": 1, "}": -1}.get(code[end], 0)
            end += 1
        variable, bound = loop.groups()
        count = int(constants[bound]) if bound in constants else _whole_number(code, bound)
        body = code[loop.end() : end]
        copies = "".join(f"{{ const {variable} = {i}u;{body}\n" for i in range(count))
        code = code[: loop.start()] + copies + code[end:]
    return code


def _number_bindings(code: str) -> tuple[str, list[Binding]]:
    """Replace each @bind and @bind_late by a @group and a @binding."""
    bindings: list[Binding] = []

    def number(found: re.Match[str]) -> str:
        is_late, declaration, address_space, variable, wgsl_type = found.groups()
        group = 0
        if is_late:
            group = min(1 + max((binding.group for binding in bindings), default=0), LAST_GROUP)
        index = sum(binding.group == group for binding in bindings)
        bindings.append(Binding(group, variable, {"binding": index, **_layout(address_space, wgsl_type)}))
        return f"@group({group}) @binding({index}) {declaration}"

    return BINDING.sub(number, code), bindings


def _layout(address_space: str | None, wgsl_type: str) -> dict[str, Any]:
    if address_space in BUFFER_TYPES:
        return {"buffer": {"type": BUFFER_TYPES[address_space]}}
    if storage := re.fullmatch(r"texture_storage_2d<(\w+), write>", wgsl_type):
        return {"storage_texture": {"access": "write-only", "format": storage[1]}}
    if wgsl_type in SAMPLE_TYPES:
        return {"texture": {"sample_type": SAMPLE_TYPES[wgsl_type]}}
    raise ValueError(f"cannot bind a var<{address_space}> of {wgsl_type}")


def _declarations(code: str, constants: Constants) -> str:
    """Declare the booleans and numbers that the code mentions. Integers become u32."""
    words = set(re.findall(r"\w+", code))
    lines = []
    for name in sorted(words & constants.keys()):
        value = constants[name]
        if isinstance(value, bool):
            lines.append(f"const {name} = {str(value).lower()};\n")
        elif isinstance(value, int):
            lines.append(f"const {name} = {value}u;\n")
        elif isinstance(value, float):
            lines.append(f"const {name} = {value};\n")
    return "".join(lines)


def _whole_number(code: str, name: str) -> int:
    """Return the value of a literal such as "8u", or of a constant that the code sets to one."""
    found = re.fullmatch(r"(\d+)u", name) or re.search(rf"^const {name} = (\d+)u;", code, re.MULTILINE)
    if not found:
        raise ValueError(f"{name} is not a constant that is a plain u32")
    return int(found[1])


def constant(name: str, constant_name: str) -> int:
    """Return the value of a u32 constant that a shader file declares."""
    return _whole_number(text(name), constant_name)


def struct_dtype(name: str, type_name: str) -> np.dtype[np.void]:
    """Return the NumPy type with the layout of a struct in a shader file. Its fields are of FIELD_TYPES."""
    lines = _lines(name)
    if not any(line.code == f"struct {type_name} {{" for line in lines):  # This consumes the lines up to it.
        raise ValueError(f"shaders/{name}.wgsl has no struct {type_name}")
    names, formats, offsets = [], [], []
    offset, struct_alignment = 0, 4
    for line in takewhile(lambda line: line.code != "}", lines):
        if not line.code:
            continue
        field = re.fullmatch(r"(\w+): (.+),", line.code.strip())
        if not field or field[2] not in FIELD_TYPES:
            raise ValueError(f"{line.origin}: a field of {type_name} is not understood: {line.code.strip()}")
        dtype, alignment = FIELD_TYPES[field[2]]
        offset += -offset % alignment
        names.append(field[1])
        formats.append(dtype)
        offsets.append(offset)
        offset += dtype.itemsize
        struct_alignment = max(struct_alignment, alignment)
    size = offset + -offset % struct_alignment
    return np.dtype({"names": names, "formats": formats, "offsets": offsets, "itemsize": size})


def offset_of(dtype: np.dtype[np.void], field: str) -> int:
    """Return the byte offset of a struct's field."""
    assert dtype.fields
    return int(dtype.fields[field][1])


class Packer:
    """Packs one struct from its fields by name, several times faster than NumPy does."""

    __slots__ = ("_is_vector", "_layout", "size")

    def __init__(self, dtype: np.dtype[np.void]) -> None:
        layout, end = "<", 0
        self._is_vector = {}
        for name, (field, offset, *_) in (dtype.fields or {}).items():
            word = "f" if field.base.kind == "f" else "I"
            layout += f"{offset - end}x{field.itemsize // 4}{word}"  # padding, then the field's words
            end = offset + field.itemsize
            self._is_vector[name] = bool(field.shape)
        self._layout = struct.Struct(f"{layout}{dtype.itemsize - end}x")
        self.size = dtype.itemsize

    def pack(self, **fields: Any) -> bytes:
        """Return the struct's bytes. A vector or matrix is given as a flat list or tuple."""
        values: list[float] = []
        for name, is_vector in self._is_vector.items():
            if is_vector:
                values.extend(fields[name])
            else:
                values.append(fields[name])
        return self._layout.pack(*values)
