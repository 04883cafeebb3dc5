"""Vectors for kernels, where the compiler would not find them by itself.

These are LLVM's portable vectors: it maps them to whatever the processor has. Arithmetic takes a
vector and a vector or a number. A comparison gives a mask: an integer with one bit for each lane.
Loads and stores are unchecked, so arrays are padded by one vector.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from montecarlo.neighbours.compress import WORD, store_selected
from montecarlo.neighbours.target import TARGET

LANES, TILE = TARGET.lanes, TARGET.tile
BITS = ir.VectorType(ir.IntType(1), LANES)


class Vector(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Vector({dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, LANES))


def call(builder: Any, name: str, result: Any, vector: Any, *args: Any) -> Any:
    """Call the LLVM intrinsic `name`, in its version for this type of vector."""
    signature = ir.FunctionType(result, [arg.type for arg in args])
    name = f"llvm.{name}.v{LANES}{vector.type.element.intrinsic_name}"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


def spread(context: Any, builder: Any, value: Any, given: Any, vector: Vector) -> Any:
    if isinstance(given, Vector):
        return value
    empty = ir.Constant(context.get_value_type(vector), ir.Undefined)
    lane = context.cast(builder, value, given, vector.dtype)
    first = builder.insert_element(empty, lane, WORD(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(WORD, LANES)(None))


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, args[0])
    many = isinstance(index_type, types.BaseTuple)
    values, kinds = (
        (cgutils.unpack_tuple(builder, args[1]), index_type) if many else ([args[1]], [index_type])
    )
    index = [context.cast(builder, v, t, types.intp) for v, t in zip(values, kinds, strict=True)]
    return cgutils.get_item_pointer(context, builder, array_type, array, index)


def _bits(builder: Any, mask: Any) -> Any:
    return builder.bitcast(builder.trunc(mask, ir.IntType(LANES)), BITS)


def _lanewise(emit: Callable[..., Any], gives: Any = None) -> Any:
    """An operation on a vector and on a vector or a number."""

    @intrinsic
    def operation(_: Any, a: Any, b: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return emit(builder, args[0], spread(context, builder, args[1], b, a))

        return (gives or a)(a, b), generate

    return operation


def _comparison(symbol: str) -> Any:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        mask = builder.bitcast(builder.fcmp_ordered(symbol, a, b), ir.IntType(LANES))
        return builder.zext(mask, ir.IntType(64))

    return _lanewise(emit, types.int64)


def _reduction(name: str) -> Any:
    @intrinsic
    def operation(_: Any, a: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            reduced = call(builder, f"vector.reduce.{name}", args[0].type.element, args[0], args[0])
            reduced.fastmath.add("nnan")
            return reduced

        return a.dtype(a), generate

    return operation


def _as_operator(symbol: Any, operation: Any) -> None:
    overload(symbol, jit_options={"forceinline": True})(
        lambda a, b: (lambda a, b: operation(a, b)) if isinstance(a, Vector) else None
    )


def _is_whole(vector: Any) -> bool:
    return isinstance(vector.type.element, ir.IntType)


def _add(builder: Any, a: Any, b: Any) -> Any:
    return builder.add(a, b) if _is_whole(a) else builder.fadd(a, b)


def _extreme(symbol: str) -> Any:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        compare = builder.icmp_signed if _is_whole(a) else builder.fcmp_ordered
        return builder.select(compare(symbol, a, b), a, b)

    return _lanewise(emit)


_as_operator(operator.add, _lanewise(_add))
_as_operator(operator.sub, _lanewise(ir.IRBuilder.fsub))
_as_operator(operator.and_, _lanewise(ir.IRBuilder.and_))
_as_operator(operator.or_, _lanewise(ir.IRBuilder.or_))
_as_operator(operator.lt, _comparison("<"))
_as_operator(operator.le, _comparison("<="))
minimum, maximum = _extreme("<"), _extreme(">")
least, greatest = _reduction("fmin"), _reduction("fmax")


@intrinsic
def splat(_: Any, x: Any) -> Any:
    """A number in every lane."""
    return Vector(x)(x), lambda c, builder, s, args: spread(c, builder, args[0], x, Vector(x))


@intrinsic
def single(_: Any, a: Any) -> Any:
    """In single precision."""
    rounded = ir.VectorType(ir.FloatType(), LANES)
    return Vector(types.float32)(a), lambda c, builder, s, args: builder.fptrunc(args[0], rounded)


@intrinsic
def reread(_: Any, a: Any) -> Any:
    """The bits of single-precision numbers as integers, or the reverse."""
    other = Vector(types.int32 if a.dtype == types.float32 else types.float32)
    return other(a), lambda c, builder, s, args: builder.bitcast(args[0], c.get_value_type(other))


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a·b + c."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        factor = spread(context, builder, args[1], b, a)
        return call(builder, "fmuladd", factor.type, factor, args[0], factor, args[2])

    return a(a, b, c), generate


@intrinsic
def where(_: Any, mask: Any, a: Any, b: Any) -> Any:
    """a in the mask's lanes, and b in the rest."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        other = spread(context, builder, args[2], b, a)
        return builder.select(_bits(builder, args[0]), args[1], other)

    return a(types.int64, a, b), generate


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The vector that starts at array[index], along the last axis."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = context.get_value_type(signature.return_type)
        address = builder.bitcast(_address(context, builder, signature, args), vector.as_pointer())
        return builder.load(address, typ=vector, align=1)

    return Vector(array.dtype)(array, index), generate


@intrinsic
def load_rows(_: Any, array: Any, first: Any, last: Any, column: Any) -> Any:
    """A vector down a column of any table, from row `first` on. Beyond `last`, that one repeats."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        table = context.make_array(array)(context, builder, args[0])
        first, last, column = args[1:]
        vector = context.get_value_type(signature.return_type)

        def place(row: Any) -> Any:
            return cgutils.get_item_pointer(context, builder, array, table, [row, column])

        result = cgutils.alloca_once(builder, vector)
        whole = builder.icmp_signed("<=", builder.add(first, first.type(LANES - 1)), last)
        adjacent = whole if array.layout == "F" else cgutils.false_bit
        with builder.if_else(adjacent) as (at_once, one_by_one):
            with at_once:
                address = builder.bitcast(place(first), vector.as_pointer())
                builder.store(builder.load(address, typ=vector, align=1), result)
            with one_by_one:
                values = ir.Constant(vector, ir.Undefined)
                for lane in range(LANES):
                    row = builder.add(first, first.type(lane))
                    row = builder.select(builder.icmp_signed("<", row, last), row, last)
                    values = builder.insert_element(values, builder.load(place(row)), WORD(lane))
                builder.store(values, result)
        return builder.load(result)

    return Vector(array.dtype)(array, types.intp, types.intp, types.intp), generate


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Begin to fetch array[index] from memory. It need not exist."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = builder.bitcast(_address(context, builder, signature, args), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, WORD, WORD, WORD])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, WORD(0), WORD(2), WORD(1)])  # to read, soon, as data

    return types.void(array, index), generate


@intrinsic
def store(_: Any, array: Any, index: Any, values: Any) -> Any:
    """Write a vector from array[index] on."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, signature, args)
        builder.store(args[2], builder.bitcast(address, args[2].type.as_pointer()), align=1)

    return types.void(array, index, values), generate


@intrinsic
def store_some(_: Any, array: Any, index: Any, values: Any, mask: Any) -> Any:
    """Write the mask's lanes in a row, from array[index] on. The rest of a vector is spoilt."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        store_selected(builder, _address(context, builder, signature, args), *args[2:])

    return types.void(array, index, values, types.int64), generate


@intrinsic
def load_tile(_: Any, array: Any, index: Any) -> Any:
    """A tuple of the TILE vectors that start at array[index]."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = context.get_value_type(signature.return_type.dtype)
        start = builder.bitcast(_address(context, builder, signature, args), vector.as_pointer())
        places = [cgutils.gep(builder, start, i) for i in range(TILE)]
        return cgutils.pack_array(builder, [builder.load(p, typ=vector, align=1) for p in places])

    return types.UniTuple(Vector(array.dtype), TILE)(array, index), generate


@intrinsic
def rolled(_: Any) -> Any:
    """Keeps the loop that it stands in from being unrolled, which would spill its registers."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], side_effect=True)

    return types.void(), generate


@intrinsic
def count(_: Any, mask: Any) -> Any:
    """How many lanes a mask has."""
    return types.int64(types.int64), lambda c, builder, s, args: builder.ctpop(args[0])


@intrinsic
def first(_: Any, mask: Any) -> Any:
    """The lowest lane of a mask."""
    return types.int64(types.int64), lambda c, b, s, args: b.cttz(args[0], cgutils.true_bit)


@intrinsic
def leading(_: Any, n: Any) -> Any:
    """The mask of the first n lanes, or of them all."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        one, lanes = args[0].type(1), args[0].type(LANES)
        n = builder.select(builder.icmp_signed("<", args[0], lanes), args[0], lanes)
        return builder.sub(builder.shl(one, n), one)

    return types.int64(types.int64), generate
