"""SIMD for the innermost loops that numba does not vectorise, in LLVM's portable vector types.

All of it works inside kernels only, takes C-contiguous arrays, and checks no bounds. A vector is sixteen
float32 values, and takes `+`, `-`, `*`, `/`, `max` and `min`.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

WIDTH = 16
WINDOW = 8
FAR_PAST = 1 - (1 << 30)
TILE_ROWS = 6
TILE_COLUMNS = 32
WEIGHT_BITS = 11

_intrinsic: Any = extending.intrinsic  # Its stubs do not know that callers omit the first parameter.
_I16, _I32, _I64 = ir.IntType(16), ir.IntType(32), ir.IntType(64)
_FLOATS, _WORDS = ir.VectorType(ir.FloatType(), WIDTH), ir.VectorType(_I32, WINDOW)


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__("Vector")


_VECTOR = _VectorType()


@extending.register_model(_VectorType)
class _VectorModel(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


def _pointer(builder: Any, data: Any, index: Any, kind: Any) -> Any:
    return builder.bitcast(builder.gep(data, [index]), kind.as_pointer())


def _load(builder: Any, data: Any, index: Any, kind: Any) -> Any:
    return builder.load(_pointer(builder, data, index, kind), align=1)


def _store(builder: Any, data: Any, index: Any, value: Any) -> None:
    builder.store(value, _pointer(builder, data, index, value.type), align=1)


def _pick(builder: Any, vector: Any, lanes: Any) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_I32, len(lanes))(list(lanes)))


def _splat(builder: Any, value: Any, count: int) -> Any:
    return _pick(
        builder, builder.insert_element(ir.VectorType(value.type, 1)(None), value, _I32(0)), [0] * count
    )


def _call(builder: Any, name: str, value: Any) -> Any:
    kind = ir.FunctionType(value.type, [value.type])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}"), [value])


def _unpack(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """Arrays as pointers to their data, and integers as 64 bits."""
    return [
        context.make_array(kind)(context, builder, value).data
        if isinstance(kind, types.Array)
        else context.cast(builder, value, kind, types.int64)
        if isinstance(kind, types.Integer)
        else value
        for kind, value in zip(signature.args, values, strict=True)
    ]


@_intrinsic
def load(_: Any, array: Any, at: Any) -> Any:
    """From a float32 array, starting at a flat index."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data, at = _unpack(context, builder, signature, values)
        return _load(builder, data, at, _FLOATS)

    return _VECTOR(array, at), generate


@_intrinsic
def store(_: Any, array: Any, at: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        _store(builder, *_unpack(context, builder, signature, values))

    return types.void(array, at, _VECTOR), generate


@_intrinsic
def splat(_: Any, value: Any) -> Any:
    """One number in every lane."""
    return _VECTOR(types.float32), lambda _, builder, __, values: _splat(builder, values[0], WIDTH)


@_intrinsic
def where(_: Any, test: Any, chosen: Any, other: Any) -> Any:
    """`chosen` in the lanes where `test` is above 0."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", values[0], _FLOATS(None)), *values[1:])

    return _VECTOR(_VECTOR, _VECTOR, _VECTOR), generate


@_intrinsic
def positive(_: Any, vector: Any) -> Any:
    """An integer with bit k set if lane k is above 0."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = builder.fcmp_ordered(">", values[0], _FLOATS(None))
        return builder.zext(builder.bitcast(bits, ir.IntType(WIDTH)), _I64)

    return types.int64(_VECTOR), generate


@_intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """The first lane in a non-zero result of `positive`."""
    return types.int64(types.int64), lambda _, builder, __, values: builder.cttz(values[0], cgutils.true_bit)


@_intrinsic
def floor(_: Any, vector: Any) -> Any:
    return _VECTOR(_VECTOR), lambda _, builder, __, values: _call(builder, f"floor.v{WIDTH}f32", values[0])


def _binary(function: Any, instruction: Callable[[Any, Any, Any], Any]) -> None:
    extending.type_callable(function)(lambda _: lambda a, b: _VECTOR if a == b == _VECTOR else None)
    extending.lower_builtin(function, _VECTOR, _VECTOR)(
        lambda _, builder, __, values: instruction(builder, *values)
    )


_binary(operator.add, lambda builder, a, b: builder.fadd(a, b, flags=["contract"]))
_binary(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=["contract"]))
_binary(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=["contract"]))
_binary(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))
_binary(max, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
_binary(min, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))


@_intrinsic
def fill_window(_: Any, source: Any, span: Any, origin: Any, target: Any, at: Any) -> Any:
    """Store `WINDOW` float64 from `source`, less `origin`, as int32 in `target[at:]`.

    `span` is the first index, and the range of valid ones. Values outside it become `FAR_PAST`, and the
    others are clipped to from there up to twice as far ahead.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        source, span, origin, target, at = _unpack(context, builder, signature, values)
        first, low, high = cgutils.unpack_tuple(builder, span)
        floats, lanes = ir.VectorType(ir.DoubleType(), WINDOW), _WORDS(list(range(WINDOW)))
        rank, count = (
            _splat(builder, builder.trunc(builder.sub(n, low), _I32), WINDOW) for n in (first, high)
        )
        times = builder.fsub(_load(builder, source, first, floats), _splat(builder, origin, WINDOW))
        for beyond, limit in (("<", floats([FAR_PAST] * WINDOW)), (">", floats([-2 * FAR_PAST] * WINDOW))):
            times = builder.select(builder.fcmp_ordered(beyond, times, limit), limit, times)
        inside = builder.icmp_unsigned("<", builder.add(rank, lanes), count)
        _store(
            builder,
            target,
            at,
            builder.select(inside, builder.fptosi(times, _WORDS), _WORDS([FAR_PAST] * WINDOW)),
        )

    return types.void(source, types.UniTuple(types.int64, 3), types.float64, target, at), generate


@_intrinsic
def copy_window(_: Any, source: Any, first: Any, target: Any, at: Any) -> Any:
    """Copy `WINDOW` int32."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        source, first, target, at = _unpack(context, builder, signature, values)
        _store(builder, target, at, _load(builder, source, first, _WORDS))

    return types.void(source, first, target, at), generate


@_intrinsic
def least_gap(_: Any, source: Any, first: Any, value: Any) -> Any:
    """How near `WINDOW` int32 come to a `value`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        source, first, value = _unpack(context, builder, signature, values)
        gaps = builder.sub(
            _load(builder, source, first, _WORDS), _splat(builder, builder.trunc(value, _I32), WINDOW)
        )
        gaps = builder.select(builder.icmp_signed("<", gaps, _WORDS(None)), builder.neg(gaps), gaps)
        for half in (4, 2, 1):
            other = _pick(builder, gaps, [lane ^ half for lane in range(WINDOW)])
            gaps = builder.select(builder.icmp_unsigned("<", gaps, other), gaps, other)
        return builder.extract_element(gaps, _I32(0))

    return types.uint32(source, first, value), generate


@_intrinsic
def dense_tile(
    _: Any, inputs: Any, depth: Any, weights: Any, biases: Any, floor: Any, out: Any, width: Any
) -> Any:
    """`out = clip((inputs @ weights + biases) >> WEIGHT_BITS, floor, 32767)` on one tile of a layer.

    `inputs` and `out` are int16 with rows of `depth` and `width`, and `biases` is int32. `weights` is int16,
    `(depth / 2, TILE_COLUMNS, 2)`: processors multiply and add such pairs in one instruction.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        inputs, depth, weights, biases, floor, out, width = _unpack(context, builder, signature, values)
        # Two vectors to a row keep all the sums in registers.
        lanes = 16 if "+avx512bw" in context.codegen().magic_tuple()[2] else 8
        sums, pairs = ir.VectorType(_I32, lanes), ir.VectorType(_I16, 2 * lanes)
        wide = ir.VectorType(_I32, 2 * lanes)

        def index(base: Any, times: int, plus: int) -> Any:
            return builder.add(builder.mul(base, _I64(times)), _I64(plus))

        for left in range(0, TILE_COLUMNS, 2 * lanes):
            cells = [(row, column) for row in range(TILE_ROWS) for column in (left, left + lanes)]
            totals = [
                cgutils.alloca_once_value(builder, _load(builder, biases, _I64(c), sums)) for _, c in cells
            ]
            with cgutils.for_range_slice(builder, _I64(0), depth, _I64(2)) as (k, _count):
                for total, (row, column) in zip(totals, cells, strict=True):
                    pair = _load(builder, inputs, builder.add(index(depth, row, 0), k), _I32)
                    ours = builder.bitcast(_splat(builder, pair, lanes), pairs)
                    theirs = _load(builder, weights, index(k, TILE_COLUMNS, 2 * column), pairs)
                    products = builder.mul(builder.sext(ours, wide), builder.sext(theirs, wide))
                    even, odd = (_pick(builder, products, range(n, 2 * lanes, 2)) for n in (0, 1))
                    builder.store(builder.add(builder.load(total), builder.add(even, odd)), total)
            limits = (("<", _splat(builder, builder.trunc(floor, _I32), lanes)), (">", sums([32767] * lanes)))
            for total, (row, column) in zip(totals, cells, strict=True):
                value = builder.ashr(builder.load(total), sums([WEIGHT_BITS] * lanes))
                for beyond, limit in limits:
                    value = builder.select(builder.icmp_signed(beyond, value, limit), limit, value)
                _store(
                    builder, out, index(width, row, column), builder.trunc(value, ir.VectorType(_I16, lanes))
                )

    return types.void(inputs, depth, weights, biases, floor, out, width), generate
