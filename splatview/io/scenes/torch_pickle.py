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
# Objects of these types are not needed, and read as None.
IGNORED = (
    # Learning rates are NumPy scalars.
    "numpy.core.multiarray.scalar",
    "numpy._core.multiarray.scalar",
    "numpy.dtype",
    "_codecs.encode",
    # 3DGRUT stores its settings as OmegaConf objects, which name the Python types that they hold.
    "omegaconf.dictconfig.DictConfig",
    "omegaconf.listconfig.ListConfig",
    "omegaconf.base.ContainerMetadata",
    "omegaconf.base.Metadata",
    "omegaconf.nodes.AnyNode",
    "collections.defaultdict",
    "typing.Any",
    *(f"__builtin__.{name}" for name in ("dict", "list", "long")),
)
FLOATS = {"torch.FloatStorage": "f4", "torch.HalfStorage": "f2", "torch.DoubleStorage": "f8"}
OTHER_TYPES = [
    f"torch.{name}Storage" for name in ("BFloat16", "Long", "Int", "Short", "Char", "Byte", "Bool")
]
GLOBALS = {TENSOR, PARAMETER, STATE_DICT, *IGNORED, *FLOATS, *OTHER_TYPES}

MAX_DIMENSIONS = 8
MAX_ELEMENTS = 2**48  # in an offset, a size or a stride

# The opcodes that push their own argument.
_LITERALS = {
    "NONE",
    "BININT",
    "BININT1",
    "BININT2",
    "LONG1",
    "BINFLOAT",
    "BINUNICODE",
    "SHORT_BINUNICODE",
    "BINBYTES",
    "SHORT_BINBYTES",
}


@dataclass(frozen=True, slots=True)
class Global:
    """The name of a class or a function that the pickle refers to. It is never imported."""

    name: str


@dataclass(frozen=True, slots=True)
class Tensor:
    """Where in the archive a tensor's values lie. The offset and strides count elements."""

    type: str
    storage: str
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


def parse(data: bytes) -> Any:
    """Return the pickled value, made of Tensors, plain values, tuples, lists, and dicts with text keys."""
    stack: list[Any] = []
    outer: list[list[Any]] = []  # the stacks that marks have set aside
    memo: dict[int, Any] = {}
    try:
        for opcode, argument, _ in pickletools.genops(data):
            marked: list[Any] = []  # the items since the last mark, for opcodes that take them
            if pickletools.markobject in opcode.stack_before:
                marked, stack = stack, outer.pop()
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
                case "TUPLE":
                    stack.append(tuple(marked))
                case "EMPTY_TUPLE" | "TUPLE1" | "TUPLE2" | "TUPLE3":
                    stack.append(tuple(_pop(stack, len(opcode.stack_before))))
                case "EMPTY_LIST" | "EMPTY_DICT":
                    stack.append([] if opcode.name == "EMPTY_LIST" else {})
                case "APPEND" | "APPENDS":
                    items = _pop(stack, 1) if opcode.name == "APPEND" else marked
                    list.extend(stack[-1], items)
                case "SETITEM" | "SETITEMS":
                    items = _pop(stack, 2) if opcode.name == "SETITEM" else marked
                    _set_items(stack[-1], items)
                case "GLOBAL":
                    stack.append(_global(*str(argument).split(" ", 1)))
                case "STACK_GLOBAL":
                    stack.append(_global(*_pop(stack, 2)))
                case "REDUCE" | "NEWOBJ":
                    stack.append(_result(*_pop(stack, 2)))
                case "BUILD":  # the state of an ignored object, or a state dict's _metadata
                    stack.pop()
                case "PROTO" | "FRAME" | "STOP" | "BINPERSID":  # a storage's id stands for the storage
                    pass
                case name:
                    raise ValueError(f"unexpected {name}")
        return stack.pop()
    except (ValueError, TypeError, IndexError, DeprecationWarning) as error:  # the last under -W error
        raise FormatError(f"the checkpoint's pickle is damaged: {str(error)[:80]!r}") from error


def _set_items(target: Any, items: list[Any]) -> None:
    """Store alternating keys and values. Only text keys are kept, since others may take long to hash."""
    if target is None:  # an ignored object
        return
    pairs = zip(items[::2], items[1::2], strict=True)
    dict.update(target, ((key, value) for key, value in pairs if isinstance(key, str)))


def _pop(stack: list[Any], count: int) -> list[Any]:
    """Remove the top items, and return them in the order in which they were pushed."""
    return [stack.pop() for _ in range(count)][::-1]


def _global(*parts: str) -> Global:
    if (name := ".".join(parts)) not in GLOBALS:
        raise FormatError(
            f"its pickle asks for {name[:80]!r}, which is no part of a plain checkpoint, and no code in a "
            "file is run. Export a PLY, or if you trust the file, torch.load it and use Splats.from_params"
        )
    return Global(name)


def _result(function: Any, arguments: Any) -> Any:
    """Return what stands for the result of a call, without making the call."""
    match function, arguments:
        case Global(name), [storage, offset, tuple(shape), tuple(strides), *_] if name == TENSOR:
            return _tensor(storage, offset, shape, strides)
        case Global(name), [Tensor() as tensor, *_] if name == PARAMETER:
            return tensor
        case Global(name), [] if name == STATE_DICT:
            return {}
        case Global(name), _ if name in IGNORED:
            return None
    raise ValueError("a call in it does not make a tensor")


def _tensor(storage: Any, offset: Any, shape: tuple[Any, ...], strides: tuple[Any, ...]) -> Tensor:
    match storage:
        case ["storage", Global(kind), str(key), *_] if len(shape) == len(strides) <= MAX_DIMENSIONS:
            numbers = offset, *shape, *strides
            if not all(type(number) is int and 0 <= number < MAX_ELEMENTS for number in numbers):
                raise ValueError("a tensor's offset, shape or strides are out of range")
            return Tensor(kind, key, offset, shape, strides)
    raise ValueError("a call in it does not make a tensor")
