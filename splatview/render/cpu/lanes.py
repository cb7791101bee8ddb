"""Vector instructions for compiled code: a type that holds 16 numbers, one in each *lane*.

Arithmetic, comparisons, `np.minimum`, `np.maximum`, `np.abs`, `np.sqrt` and `np.where` work on lanes as they
do on NumPy's arrays, and a single number is broadcast. Each becomes an operation on one of LLVM's vectors,
which LLVM fits to the processor: one register with AVX-512, two with AVX2, and four with NEON or SSE.

Unlike NumPy's, `minimum` and `maximum` return their second argument if either is NaN.

The functions here can be called only from compiled code.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, overload, register_model, type_callable
from numba.np.arrayobj import populate_array

from .compiling import OPTIONS, inlined, intrinsic

LANES = 16
I32, I64 = ir.IntType(32), ir.IntType(64)
FUSE = ("contract",)  # This lets a multiplication and an addition become one instruction.


class LanesType(types.Type):
    def __init__(self, dtype: types.Type) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(LanesType)
class LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: LanesType) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), LANES))


FLOATS, INTS, FLAGS = LanesType(types.float32), LanesType(types.int32), LanesType(types.boolean)


def _as_lanes(context: Any, builder: Any, value: Any, given: types.Type, wanted: LanesType) -> Any:
    """Return lanes as they are, and a single number in every lane."""
    if isinstance(given, LanesType):
        return value
    empty = context.get_value_type(wanted)(ir.Undefined)
    first = builder.insert_element(empty, context.cast(builder, value, given, wanted.dtype), I32(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(I32, LANES)(None))


def _common_type(operands: tuple[types.Type, ...]) -> LanesType | None:
    """Return the one type of lanes among some operands, if all the others are single numbers."""
    found: set[Any] = {each for each in operands if not isinstance(each, types.Number | types.Boolean)}
    return found.pop() if len(found) == 1 and found <= {FLOATS, INTS, FLAGS} else None


def _define(
    function: Any, arity: int, emitters: dict[LanesType, Callable[..., Any]], result: LanesType | None = None
) -> None:
    """Make a function work on lanes. Each emitter takes LLVM's builder and the operands, of its own type."""

    def result_type(*operands: types.Type) -> LanesType | None:
        common = _common_type(operands)
        return (result or common) if common in emitters else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        common = _common_type(signature.args)
        assert common is not None
        pairs = zip(values, signature.args, strict=True)
        return emitters[common](builder, *(_as_lanes(context, builder, *pair, common) for pair in pairs))

    if arity == 1:
        type_callable(function)(lambda _: lambda a: result_type(a))
        lower_builtin(function, LanesType)(lower)
    else:
        type_callable(function)(lambda _: lambda a, b: result_type(a, b))
        for operands in (LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType):
            lower_builtin(function, *operands)(lower)


def _instruction(name: str, *first: str, **options: Any) -> Callable[..., Any]:
    return lambda builder, *operands: getattr(builder, name)(*first, *operands, **options)


def _call_llvm(builder: Any, name: str, result: Any, *operands: Any) -> Any:
    signature = ir.FunctionType(result, [each.type for each in operands])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), operands)


def _float_function(name: str) -> Callable[..., Any]:
    return lambda builder, a: _call_llvm(builder, f"llvm.{name}.v{LANES}f32", a.type, a)


def _choose_by(comparison: str, symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(getattr(builder, comparison)(symbol, a, b), a, b)


def _define_operators() -> None:
    for name in "add", "sub", "mul":
        emitters = {FLOATS: _instruction(f"f{name}", flags=FUSE), INTS: _instruction(name)}
        _define(getattr(operator, name), 2, emitters)
        _define(getattr(operator, f"i{name}"), 2, emitters)
    for name in "and", "or":
        emitters = dict.fromkeys([INTS, FLAGS], _instruction(f"{name}_"))
        _define(getattr(operator, f"{name}_"), 2, emitters)
        _define(getattr(operator, f"i{name}"), 2, emitters)
    for name, symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
        emitters = {FLOATS: _instruction("fcmp_ordered", symbol), INTS: _instruction("icmp_signed", symbol)}
        _define(getattr(operator, name), 2, emitters, FLAGS)
    for function, symbol in (np.minimum, "<"), (np.maximum, ">"):
        choices = {FLOATS: _choose_by("fcmp_ordered", symbol), INTS: _choose_by("icmp_signed", symbol)}
        _define(function, 2, choices)
    _define(operator.truediv, 2, {FLOATS: _instruction("fdiv")})
    _define(operator.lshift, 2, {INTS: _instruction("shl")})
    _define(operator.rshift, 2, {INTS: _instruction("ashr")})
    _define(operator.neg, 1, {FLOATS: _instruction("fneg")})
    _define(operator.invert, 1, dict.fromkeys([INTS, FLAGS], _instruction("not_")))
    _define(np.abs, 1, {FLOATS: _float_function("fabs")})
    _define(np.sqrt, 1, {FLOATS: _float_function("sqrt")})


_define_operators()


@type_callable(np.where)
def _type_where(context: Any) -> Any:
    def result_type(flags: Any, a: Any, b: Any) -> LanesType | None:
        return (_common_type((a, b)) or FLOATS) if flags == FLAGS else None

    return result_type


@lower_builtin(np.where, LanesType, types.Any, types.Any)
def _lower_where(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    pairs = zip(values[1:], signature.args[1:], strict=True)
    choices = [_as_lanes(context, builder, *pair, signature.return_type) for pair in pairs]
    return builder.select(values[0], *choices)


def _conversion(source: types.Type, target: types.Type, emit: Callable[..., Any]) -> Any:
    """Return a function of one argument. `emit` takes LLVM's builder, the value and the result's type."""

    def convert(typing: Any, value: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return emit(builder, values[0], context.get_value_type(target))

        return target(source), lower

    return intrinsic(convert)


def _flags_to_bits(builder: Any, flags: Any, result: Any) -> Any:
    return builder.zext(builder.bitcast(flags, ir.IntType(LANES)), result)


def _count_zeros(name: str) -> Callable[..., Any]:
    return lambda builder, bits, result: getattr(builder, name)(bits, cgutils.false_bit)


def _greatest(builder: Any, floats: Any, result: Any) -> Any:
    return _call_llvm(builder, f"llvm.vector.reduce.fmax.v{LANES}f32", result, floats)


# This rounds towards zero. The result is undefined for NaN and beyond the range of int32, so clamp first.
to_ints = _conversion(FLOATS, INTS, _instruction("fptosi"))
to_floats = _conversion(INTS, FLOATS, _instruction("sitofp"))
bits_of = _conversion(FLOATS, INTS, _instruction("bitcast"))
from_bits = _conversion(INTS, FLOATS, _instruction("bitcast"))
mask_of = _conversion(FLAGS, types.int64, _flags_to_bits)  # It has a bit for each lane that is true.
greatest = _conversion(FLOATS, types.float32, _greatest)
trailing_zeros = _conversion(types.int64, types.int64, _count_zeros("cttz"))
leading_zeros = _conversion(types.int64, types.int64, _count_zeros("ctlz"))


@intrinsic
def broadcast(typing: Any, number: Any) -> Any:
    """Return float lanes that all hold one number."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _as_lanes(context, builder, values[0], signature.args[0], FLOATS)

    return FLOATS(number), lower


@intrinsic
def lane_numbers(typing: Any) -> Any:
    """Return 0, 1, 2 and so on."""
    return INTS(), lambda *_: ir.VectorType(I32, LANES)(list(range(LANES)))


def _element(context: Any, builder: Any, array_type: Any, value: Any, indices: list[Any], span: int) -> Any:
    """Return a pointer to an element of an array, from which `span` elements will be used."""
    array = context.make_array(array_type)(context, builder, value)
    if context.enable_boundscheck:
        lengths = cgutils.unpack_tuple(builder, array.shape)
        cgutils.do_boundscheck(context, builder, builder.add(indices[-1], I64(span - 1)), lengths[-1])
    checks = context.enable_boundscheck
    return cgutils.get_item_pointer(context, builder, array_type, array, indices, boundscheck=checks)


def _lanes_at(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """Return a pointer to the lanes that the first two arguments name: an array, and an index into it."""
    array_type, index_type = signature.args[:2]
    if isinstance(index_type, types.Tuple | types.UniTuple):
        given = list(zip(cgutils.unpack_tuple(builder, values[1]), index_type.types, strict=True))
    else:
        given = [(values[1], index_type)]
    indices = [context.cast(builder, *pair, types.int64) for pair in given]
    indices += [I64(0)] * (array_type.ndim - len(indices))
    pointer = _element(context, builder, array_type, values[0], indices, LANES)
    return builder.bitcast(pointer, context.get_value_type(LanesType(array_type.dtype)).as_pointer())


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """Return 16 neighbours along an array's last axis. An index that leaves that axis out starts at 0."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_lanes_at(context, builder, signature, values), align=4)

    return LanesType(array.dtype)(array, index), lower


@intrinsic
def store(typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Write lanes to where `load` would read them."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _lanes_at(context, builder, signature, values), align=4)

    return types.none(array, index, LanesType(array.dtype)), lower


@intrinsic
def gather(typing: Any, table: Any, rows: Any, column: Any) -> Any:
    """Return `table[rows, column]`, where each lane has its own row."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = context.get_value_type(signature.return_type)(ir.Undefined)
        for lane in map(I32, range(LANES)):
            row = builder.zext(builder.extract_element(values[1], lane), I64)
            pointer = _element(context, builder, table, values[0], [row, values[2]], 1)
            lanes = builder.insert_element(lanes, builder.load(pointer), lane)
        return lanes

    return LanesType(table.dtype)(table, INTS, types.int64), lower


@intrinsic
def prefetch(typing: Any, table: Any, row: Any, column: Any) -> Any:
    """Start to bring `table[row, column]` into the processor's cache."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointer = _element(context, builder, table, values[0], list(values[1:]), 1)
        pointer = builder.bitcast(pointer, cgutils.voidptr_t)
        for_reading, keep_close, is_data = I32(0), I32(3), I32(1)
        _call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, for_reading, keep_close, is_data)

    return types.none(table, types.int64, types.int64), lower


def _array_over(context: Any, builder: Any, array_type: Any, pointer: Any, shape: list[Any]) -> Any:
    """Return a C-contiguous array over some memory."""
    strides = [I64(array_type.dtype.bitwidth // 8)]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    array = context.make_array(array_type)(context, builder)
    data = builder.bitcast(pointer, array.data.type)
    populate_array(array, data=data, shape=shape, strides=strides, itemsize=strides[-1], meminfo=None)
    return array._getvalue()


def scratch_maker(dtype: type, *shape: int) -> Any:
    """Return a function that gives its caller an uninitialised array, in that caller's stack frame."""
    array_type = types.Array(from_dtype(np.dtype(dtype)), len(shape), "C")

    def make(typing: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            with builder.goto_entry_block():
                memory = builder.alloca(ir.ArrayType(I32, int(np.prod(shape))))
            memory.align = 4 * LANES
            return _array_over(context, builder, array_type, memory, list(map(I64, shape)))

        return array_type(), lower

    return intrinsic(make)


@intrinsic
def array_at(typing: Any, address: Any, shape: Any, dtype: Any) -> Any:
    """Return the array that lies at an address. Unlike `numba.carray`, it needs no runtime."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = builder.inttoptr(values[0], cgutils.voidptr_t)
        return _array_over(
            context, builder, signature.return_type, pointer, cgutils.unpack_tuple(builder, values[1])
        )

    array_type = types.Array(dtype.instance_type, len(shape), "C")
    return array_type(types.int64, types.UniTuple(types.int64, len(shape)), dtype), lower


ROUNDER = 1.5 * 2**23  # Adding this to a small float32 leaves the nearest whole number in its low bits.


@inlined
def exp2(power: Any) -> Any:
    """Return 2**power, within 3 parts in a million. The result is meaningless beyond ±125."""
    rounded = power + ROUNDER
    rest = power - (rounded - ROUNDER)
    # A minimax polynomial for 2**rest, from -0.5 to 0.5.
    fraction = 1.0 + rest * (0.69312419 + rest * (0.24024099 + rest * (0.05590648 + rest * 0.00958287)))
    return from_bits(bits_of(fraction) + (bits_of(rounded) << 23))


@inlined
def log2(number: Any) -> Any:
    """Return the logarithm of positive numbers, within 1e-6."""
    # This splits off a power of two that leaves a number between √½ and √2.
    exponent = (bits_of(number) - 0x3F3504F3) >> 23
    rest = from_bits(bits_of(number) - (exponent << 23))
    ratio = (rest - 1.0) / (rest + 1.0)
    square = ratio * ratio
    series = 1.0 + square * (1 / 3 + square * (1 / 5 + square * (1 / 7)))
    return to_floats(exponent) + 2.8853900817779268 * ratio * series


@inlined
def clamp(values: Any, low: Any, high: Any) -> Any:
    """Keep lanes within two bounds. NaN becomes the lower one."""
    return np.minimum(np.maximum(values, low), high)


@overload(operator.pow, jit_options=OPTIONS, strict=False)
def _power(base: Any, exponent: Any) -> Any:
    """Raise lanes that are not negative to a power."""
    if base != FLOATS:
        return None
    return lambda base, exponent: exp2(clamp(exponent * log2(base), -125.0, 125.0))


@inlined
def load_vector(table: Any, row: int) -> tuple[Any, Any, Any]:
    """Return three rows of a table that has a column for each lane."""
    return load(table, row), load(table, row + 1), load(table, row + 2)


@inlined
def store_vector(table: Any, row: int, vector: tuple[Any, Any, Any]) -> None:
    store(table, row, vector[0])
    store(table, row + 1, vector[1])
    store(table, row + 2, vector[2])


@inlined
def flags_of(mask: int) -> Any:
    """Undo `mask_of`."""
    return (mask >> lane_numbers() & 1) == 1
