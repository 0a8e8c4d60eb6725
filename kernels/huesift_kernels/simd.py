"""Explicit vectors for kernels, as generic LLVM types that every CPU can run.

Vectors take + - * / & | ^ << >> and comparisons, with a vector of the same type or a scalar on the right.
Offsets count elements from the start of a C-contiguous array of any rank. Lane counts are constants.
"""

import operator
from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from huesift_kernels.jit import inline

_INT32 = ir.IntType(32)


class Vector(types.Type):  # type: ignore[misc]
    """`lanes` values of `dtype`, held in registers."""

    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}x{lanes})")


#: Emits one lanewise operation: (builder, vector type, left, right).
Join = Callable[[Any, Vector, Any, Any], Any]


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(
            manager, kind, ir.VectorType(manager.lookup(kind.dtype).get_value_type(), kind.lanes)
        )


def _instruction(define: Callable[..., Any]) -> Callable[..., Any]:
    return intrinsic(prefer_literal=True)(define)  # type: ignore[no-any-return]


def _is_float(kind: Vector) -> bool:
    return isinstance(kind.dtype, types.Float)


def _pick(builder: Any, value: Any, lanes: Any) -> Any:
    lanes = list(lanes)
    return builder.shuffle_vector(value, value, ir.Constant(ir.VectorType(_INT32, len(lanes)), lanes))


def _spread(context: Any, builder: Any, value: Any, source: Any, kind: Vector) -> Any:
    if isinstance(source, Vector):
        return value
    empty = ir.Constant(context.get_value_type(kind), ir.Undefined)
    first = builder.insert_element(empty, context.cast(builder, value, source, kind.dtype), _INT32(0))
    return _pick(builder, first, [0] * kind.lanes)


def _address(context: Any, builder: Any, signature: Any, args: Any, target: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    offset = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [offset]), target.as_pointer())


@_instruction
def load(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """Read `lanes` elements."""
    if not isinstance(lanes, types.IntegerLiteral):
        return None
    kind = Vector(array.dtype, lanes.literal_value)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(
            _address(context, builder, signature, args, context.get_value_type(kind)), align=1
        )

    return kind(array, offset, lanes), build


@_instruction
def store(_: Any, array: Any, offset: Any, value: Any) -> Any:
    """Write a vector's bytes."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args, args[2].type), align=1)

    return types.none(array, offset, value), build


@_instruction
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Start loading the cache line of an element."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature, args, ir.IntType(8))
        shape = ir.FunctionType(ir.VoidType(), [address.type, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(function, [address, _INT32(0), _INT32(3), _INT32(1)])

    return types.none(array, offset), build


@_instruction
def splat(_: Any, value: Any, dtype: Any, lanes: Any) -> Any:
    """Repeat a scalar."""
    if not isinstance(lanes, types.IntegerLiteral):
        return None
    kind = Vector(dtype.dtype, lanes.literal_value)
    return kind(value, dtype, lanes), lambda context, builder, _, args: _spread(
        context, builder, args[0], value, kind
    )


@_instruction
def convert(_: Any, value: Any, dtype: Any) -> Any:
    """Convert each lane as a C cast does."""
    kind = Vector(dtype.dtype, value.lanes)

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        wider = kind.dtype.bitwidth > value.dtype.bitwidth
        if _is_float(value):
            step = ("fpext" if wider else "fptrunc") if _is_float(kind) else "fptosi"
        elif _is_float(kind):
            step = "sitofp" if value.dtype.signed else "uitofp"
        elif kind.dtype.bitwidth == value.dtype.bitwidth:
            return args[0]
        else:
            step = ("sext" if value.dtype.signed else "zext") if wider else "trunc"
        return getattr(builder, step)(args[0], context.get_value_type(kind))

    return kind(value, dtype), build


@_instruction
def view(_: Any, value: Any, dtype: Any) -> Any:
    """The same bytes as lanes of another type."""
    kind = Vector(dtype.dtype, value.lanes * value.dtype.bitwidth // dtype.dtype.bitwidth)
    return kind(value, dtype), lambda context, builder, _, args: builder.bitcast(
        args[0], context.get_value_type(kind)
    )


@_instruction
def every(_: Any, value: Any, start: Any, step: Any) -> Any:
    """Lanes `[start::step]`, for constant arguments."""
    if not (isinstance(start, types.IntegerLiteral) and isinstance(step, types.IntegerLiteral)):
        return None
    lanes = range(value.lanes)[start.literal_value :: step.literal_value]
    return Vector(value.dtype, len(lanes))(value, start, step), lambda _, builder, __, args: _pick(
        builder, args[0], lanes
    )


def shuffler(lanes: Iterable[int]) -> Callable[..., Any]:
    """An instruction that picks those lanes of its argument, in that order."""
    picked = [int(lane) for lane in lanes]

    def define(_: Any, value: Any) -> Any:
        return Vector(value.dtype, len(picked))(value), lambda _, builder, __, args: _pick(
            builder, args[0], picked
        )

    return _instruction(define)


@_instruction
def gather(_: Any, array: Any, offsets: Any) -> Any:
    """Read one element for each lane of `offsets`."""
    kind = Vector(array.dtype, offsets.lanes)

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        data = context.make_array(array)(context, builder, args[0]).data
        found = ir.Constant(context.get_value_type(kind), ir.Undefined)
        for lane in map(_INT32, range(kind.lanes)):
            element = builder.load(builder.gep(data, [builder.extract_element(args[1], lane)]))
            found = builder.insert_element(found, element, lane)
        return found

    return kind(array, offsets), build


@_instruction
def madd(_: Any, a: Any, b: Any) -> Any:
    """Multiply int16 lanes and add neighbouring products into int32 (one `pmaddwd` on x86)."""

    def build(_: Any, builder: Any, __: Any, args: Any) -> Any:
        # Multiplying before picking the lanes is the shape that LLVM turns into that instruction.
        products = builder.mul(*(builder.sext(x, ir.VectorType(_INT32, a.lanes)) for x in args))
        return builder.add(*(_pick(builder, products, range(first, a.lanes, 2)) for first in (0, 1)))

    return Vector(types.int32, a.lanes // 2)(a, b), build


@_instruction
def madd_bytes(_: Any, a: Any, b: Any) -> Any:
    """Multiply uint8 by int8 lanes and add neighbouring products into int16, saturating (`pmaddubsw`)."""

    def build(_: Any, builder: Any, __: Any, args: Any) -> Any:
        half = a.lanes // 2
        wide, kind = ir.VectorType(_INT32, half), Vector(types.int32, half)
        even, odd = (
            builder.mul(
                *(
                    widen(_pick(builder, x, range(first, a.lanes, 2)), wide)
                    for widen, x in zip((builder.zext, builder.sext), args, strict=True)
                )
            )
            for first in (0, 1)
        )
        sums = _larger(builder, kind, builder.add(even, odd), wide([-32768] * half))
        return builder.trunc(
            _smaller(builder, kind, sums, wide([32767] * half)), ir.VectorType(ir.IntType(16), half)
        )

    return Vector(types.int16, a.lanes // 2)(a, b), build


def _fold(join: Join) -> Callable[..., Any]:
    def define(_: Any, value: Any) -> Any:
        def build(_: Any, builder: Any, __: Any, args: Any) -> Any:
            rest, half = args[0], value.lanes // 2
            while half:
                rest = join(
                    builder,
                    value,
                    _pick(builder, rest, range(half)),
                    _pick(builder, rest, range(half, 2 * half)),
                )
                half //= 2
            return builder.extract_element(rest, _INT32(0))

        return value.dtype(value), build

    return _instruction(define)


def _compare(builder: Any, kind: Vector, sign: str, a: Any, b: Any) -> Any:
    if _is_float(kind):
        return builder.fcmp_ordered(sign, a, b)
    return (builder.icmp_signed if kind.dtype.signed else builder.icmp_unsigned)(sign, a, b)


def _larger(builder: Any, kind: Vector, a: Any, b: Any) -> Any:
    return builder.select(_compare(builder, kind, ">", a, b), a, b)


def _smaller(builder: Any, kind: Vector, a: Any, b: Any) -> Any:
    return builder.select(_compare(builder, kind, "<", a, b), a, b)


def _lanewise(join: Join) -> Callable[..., Any]:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        a, b = signature.args
        return join(builder, a, args[0], _spread(context, builder, args[1], b, a))

    return build


def _binary(join: Join) -> Callable[..., Any]:
    return _instruction(lambda _, a, b: (a(a, b), _lanewise(join)))


def _arithmetic(for_floats: str, for_signed: str, for_unsigned: str) -> Join:
    def join(builder: Any, kind: Vector, a: Any, b: Any) -> Any:
        signed = getattr(kind.dtype, "signed", False)
        return getattr(builder, for_floats if _is_float(kind) else for_signed if signed else for_unsigned)(
            a, b
        )

    return join


#: Sum of the lanes, and the largest lane, for a power-of-two count.
total = _fold(_arithmetic("fadd", "add", "add"))
largest = _fold(_larger)
maximum = _binary(_larger)
minimum = _binary(_smaller)


@_instruction
def where(_: Any, mask: Any, a: Any, b: Any) -> Any:
    """Lanes of `a` where the mask holds, else of the vector or scalar `b`."""

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.select(args[0], args[1], _spread(context, builder, args[2], b, a))

    return a(mask, a, b), build


@_instruction
def sqrt(_: Any, value: Any) -> Any:
    """Square root of each float lane."""

    def build(_: Any, builder: Any, __: Any, args: Any) -> Any:
        name, shape = f"llvm.sqrt.v{value.lanes}f{value.dtype.bitwidth}", args[0].type
        return builder.call(
            cgutils.get_or_insert_function(builder.module, ir.FunctionType(shape, [shape]), name), args
        )

    return value(value), build


@_instruction
def bits(_: Any, mask: Any) -> Any:
    """A mask of up to 64 lanes as an int64, lane 0 lowest."""

    def build(_: Any, builder: Any, __: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(args[0], ir.IntType(mask.lanes)), ir.IntType(64))

    return types.int64(mask), build


@inline
def first_lanes(count: int) -> int:
    """The bits of the first `count` of 64 lanes."""
    return -1 if count >= 64 else (1 << count) - 1


@_instruction
def lowest_bit(_: Any, word: Any) -> Any:
    """Position of the lowest set bit of a non-zero int64."""
    return types.int64(types.int64), lambda _, builder, __, args: builder.cttz(args[0], ir.IntType(1)(1))


@_instruction
def popcount(_: Any, value: Any) -> Any:
    """How many bits are set in an integer, or in each integer lane."""

    def build(_: Any, builder: Any, __: Any, args: Any) -> Any:
        if not isinstance(value, Vector):
            return builder.ctpop(args[0])
        name, shape = f"llvm.ctpop.v{value.lanes}i{value.dtype.bitwidth}", args[0].type
        return builder.call(
            cgutils.get_or_insert_function(builder.module, ir.FunctionType(shape, [shape]), name), args
        )

    return value(value), build


def _define(name: str, join: Join, *, mask: bool = False) -> None:
    """Lower an operator straight to its instruction; `overload` would compile a function for each type."""

    def result(a: Any, b: Any) -> Any:
        if isinstance(a, Vector) and (a == b or isinstance(b, types.Number)):
            return Vector(types.boolean, a.lanes) if mask else a
        return None

    for each in [f"__{name}__"] if mask else [f"__{name}__", f"__i{name}__"]:
        type_callable(getattr(operator, each))(lambda _: result)
        for right in (Vector, types.Number):
            lower_builtin(getattr(operator, each), Vector, right)(_lanewise(join))


def _comparison(sign: str) -> Join:
    return lambda builder, kind, a, b: _compare(builder, kind, sign, a, b)


for _name, _steps in {
    "add": ("fadd", "add", "add"),
    "sub": ("fsub", "sub", "sub"),
    "mul": ("fmul", "mul", "mul"),
    "truediv": ("fdiv", "sdiv", "udiv"),
    "and": ("", "and_", "and_"),
    "or": ("", "or_", "or_"),
    "xor": ("", "xor", "xor"),
    "lshift": ("", "shl", "shl"),
    "rshift": ("", "ashr", "lshr"),
}.items():
    _define(_name, _arithmetic(*_steps))
for _name, _sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _define(_name, _comparison(_sign), mask=True)
