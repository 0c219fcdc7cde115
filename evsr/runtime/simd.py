"""The two innermost loops, in LLVM's portable vector types, since numba does not vectorise them.

Both are for kernels to call, take C-contiguous arrays, and check no bounds.
"""

from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

WINDOW = 8
TILE_ROWS = 6
TILE_COLUMNS = 32
WEIGHT_BITS = 11

_intrinsic: Any = extending.intrinsic  # Its stubs do not know that callers omit the first parameter.
_I16, _I32, _I64 = ir.IntType(16), ir.IntType(32), ir.IntType(64)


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


def _unpack(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """Arrays as pointers to their data, and integers as 64 bits."""
    return [
        context.make_array(kind)(context, builder, value).data
        if isinstance(kind, types.Array)
        else context.cast(builder, value, kind, types.int64)
        for kind, value in zip(signature.args, values, strict=True)
    ]


@_intrinsic
def copy_window(_: Any, source: Any, first: Any, low: Any, high: Any, target: Any, at: Any) -> Any:
    """Copy `WINDOW` float64 from `source[first:]` to `target[at:]`; those outside `low:high` become 1e25."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        source, first, low, high, target, at = _unpack(context, builder, signature, values)
        floats = ir.VectorType(ir.DoubleType(), WINDOW)
        lanes = ir.VectorType(_I64, WINDOW)(list(range(WINDOW)))
        ranks = builder.add(_splat(builder, builder.sub(first, low), WINDOW), lanes)
        inside = builder.icmp_unsigned("<", ranks, _splat(builder, builder.sub(high, low), WINDOW))
        window = builder.select(inside, _load(builder, source, first, floats), floats([1e25] * WINDOW))
        _store(builder, target, at, window)

    return types.void(source, first, low, high, target, at), generate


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
