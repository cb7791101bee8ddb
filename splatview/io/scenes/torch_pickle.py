"""The pickle in a PyTorch file, read as data.

The pickle module is not used, even with its globals restricted: a file could still make it set attributes on
what it is given, size its memo at will, or hash a tuple without end. Here nothing is imported or called.
"""

import pickletools
from dataclasses import dataclass
from typing import Any

from ...errors import FormatError

TENSOR, PARAMETER = "torch._utils._rebuild_tensor_v2", "torch._utils._rebuild_parameter"
STATE_DICT = "collections.OrderedDict"
# Learning rates are NumPy scalars. They are not needed, and read as None.
IGNORED = "numpy.core.multiarray.scalar", "numpy._core.multiarray.scalar", "numpy.dtype", "_codecs.encode"
FLOATS = {"torch.FloatStorage": "f4", "torch.HalfStorage": "f2", "torch.DoubleStorage": "f8"}
OTHER_TYPES = [
    f"torch.{name}Storage" for name in ("BFloat16", "Long", "Int", "Short", "Char", "Byte", "Bool")
]
GLOBALS = {TENSOR, PARAMETER, STATE_DICT, *IGNORED, *FLOATS, *OTHER_TYPES}

_LITERALS = {"BININT", "BININT1", "BININT2", "LONG1", "BINFLOAT", "BINUNICODE", "SHORT_BINUNICODE"}
_LITERALS |= {"NONE", "BINBYTES", "SHORT_BINBYTES"}


@dataclass(frozen=True)
class Global:
    name: str


@dataclass(frozen=True)
class Tensor:
    """Where a tensor's values lie. The offset and strides count elements."""

    type: str
    storage: str
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


def parse(data: bytes) -> Any:
    """The pickled value: Tensors, plain values, tuples, lists, and dicts with only their text keys."""
    stack: list[Any] = []
    outer: list[list[Any]] = []  # the stacks that marks have set aside
    memo: dict[int, Any] = {}
    try:
        for opcode, argument, _ in pickletools.genops(data):
            taken: list[Any] = []
            if pickletools.markobject in opcode.stack_before:
                taken, stack = stack, outer.pop()
            match opcode.name:
                case name if name in _LITERALS:
                    stack.append(argument)
                case "NEWTRUE" | "NEWFALSE":
                    stack.append(opcode.name == "NEWTRUE")
                case "MARK":
                    outer.append(stack)
                    stack = []
                case "BINPUT" | "LONG_BINPUT" | "MEMOIZE":
                    memo[len(memo) if argument is None else argument] = stack[-1]
                case "BINGET" | "LONG_BINGET" if argument in memo:
                    stack.append(memo[argument])
                case "TUPLE" | "EMPTY_TUPLE" | "TUPLE1" | "TUPLE2" | "TUPLE3":
                    stack.append(
                        tuple(taken if opcode.name == "TUPLE" else _pop(stack, len(opcode.stack_before)))
                    )
                case "EMPTY_LIST" | "EMPTY_DICT":
                    stack.append([] if opcode.name == "EMPTY_LIST" else {})
                case "APPEND" | "APPENDS":
                    items = _pop(stack, 1) if opcode.name == "APPEND" else taken
                    list.extend(stack[-1], items)
                case "SETITEM" | "SETITEMS":
                    items = _pop(stack, 2) if opcode.name == "SETITEM" else taken
                    pairs = zip(items[::2], items[1::2], strict=True)
                    dict.update(stack[-1], (pair for pair in pairs if isinstance(pair[0], str)))
                case "GLOBAL":
                    stack.append(_global(*str(argument).split(" ", 1)))
                case "STACK_GLOBAL":
                    stack.append(_global(*_pop(stack, 2)))
                case "REDUCE":
                    stack.append(_result(*_pop(stack, 2)))
                case "BUILD":  # a state dict's _metadata, or a NumPy type's byte order
                    stack.pop()
                case "PROTO" | "FRAME" | "STOP" | "BINPERSID":  # a storage's id stands for the storage
                    pass
                case name:
                    raise ValueError(f"unexpected {name}")
        return stack.pop()
    except (ValueError, TypeError, IndexError, DeprecationWarning) as error:  # the last under -W error
        raise FormatError(f"the checkpoint's pickle is damaged: {str(error)[:80]!r}") from error


def _pop(stack: list[Any], count: int) -> list[Any]:
    return [stack.pop() for _ in range(count)][::-1]


def _global(*parts: str) -> Global:
    if (name := ".".join(parts)) not in GLOBALS:
        raise FormatError(
            f"its pickle asks for {name[:80]!r}, which is no part of a plain checkpoint, and no code in a "
            "file is run. Export a PLY, or if you trust the file, torch.load it and use Splats.from_params"
        )
    return Global(name)


def _result(function: Any, arguments: Any) -> Any:
    match function, arguments:
        case Global(name), [
            ["storage", Global(kind), str(key), *_],
            offset,
            tuple(shape),
            tuple(strides),
            *_,
        ] if name == TENSOR and len(shape) == len(strides) <= 8:
            if all(type(number) is int and 0 <= number < 2**48 for number in (offset, *shape, *strides)):
                return Tensor(kind, key, offset, shape, strides)
            raise ValueError("a tensor's offset, shape or strides are out of range")
        case Global(name), [Tensor() as tensor, *_] if name == PARAMETER:
            return tensor
        case Global(name), [] if name == STATE_DICT:
            return {}
        case Global(name), _ if name in IGNORED:
            return None
    raise ValueError("a call in it does not make a tensor")
