"""Sixteen float32 values at once, for kernels that visit short, scattered runs of pixels.

numba only vectorises long loops. These are LLVM's own vectors, which it maps to whatever the CPU has.
Lanes take `+`, `-`, `*`, `max` and `min`; everything here works inside kernels only.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

WIDTH = 16
Lanes = Any
"""For annotations: Python has no value of this type."""

intrinsic: Any = extending.intrinsic  # Its annotations do not hide the first parameter from callers.

_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_BYTES = ir.VectorType(ir.IntType(8), WIDTH)
_INTEGERS = ir.VectorType(ir.IntType(32), WIDTH)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


_LANES = _LanesType()


@extending.register_model(_LanesType)
class _LanesModel(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    vector = _BYTES if signature.args[0].dtype == types.uint8 else _FLOATS
    return builder.bitcast(builder.gep(data, [values[1]]), vector.as_pointer())


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}"), values)


@intrinsic
def load(_: Any, array: Any, at: Any) -> Any:
    """From a contiguous float32 or uint8 array, starting at a flat index. Never bounds-checked."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        loaded = builder.load(_address(context, builder, signature, values), align=1)
        return builder.uitofp(loaded, _FLOATS) if loaded.type == _BYTES else loaded

    return _LANES(array, types.intp), build


@intrinsic
def store(_: Any, array: Any, at: Any, lanes: Any) -> Any:
    """The reverse of `load`. For uint8, values must be in range and are truncated."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        stored = values[2]
        if array.dtype == types.uint8:
            stored = builder.trunc(builder.fptosi(stored, _INTEGERS), _BYTES)
        builder.store(stored, _address(context, builder, signature, values), align=1)

    return types.void(array, types.intp, _LANES), build


@intrinsic
def spread(_: Any, value: Any) -> Any:
    """One number in every lane."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = builder.insert_element(_FLOATS(ir.Undefined), values[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, _INTEGERS(None))

    return _LANES(types.float32), build


@intrinsic
def above(_: Any, lanes: Any, limits: Any) -> Any:
    """1 in each lane that is above its limit, and 0 in the others."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.uitofp(builder.fcmp_ordered(">", *values), _FLOATS)

    return _LANES(_LANES, _LANES), build


@intrinsic
def positive(_: Any, lanes: Any) -> Any:
    """An integer with bit k set if lane k is above 0."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(">", values[0], _FLOATS(None)), ir.IntType(WIDTH))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(_LANES), build


@intrinsic
def lowest_lane(_: Any, bits: Any) -> Any:
    """The first lane in a non-zero result of `positive`, and the bits that remain."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lane = builder.cttz(values[0], cgutils.true_bit)
        rest = builder.and_(values[0], builder.sub(values[0], values[0].type(1)))
        return context.make_tuple(builder, signature.return_type, (lane, rest))

    return types.UniTuple(types.int64, 2)(types.int64), build


def _unary(name: str) -> Any:
    @intrinsic
    def apply(_: Any, lanes: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return _call(builder, f"{name}.v{WIDTH}f32", _FLOATS, values[0])

        return _LANES(_LANES), build

    return apply


def _binary(function: Any, instruction: Callable[[Any, Any, Any], Any]) -> None:
    extending.type_callable(function)(lambda _: lambda a, b: _LANES if a == b == _LANES else None)
    extending.lower_builtin(function, _LANES, _LANES)(
        lambda _, builder, __, values: instruction(builder, *values)
    )


floor, sqrt = _unary("floor"), _unary("sqrt")
_binary(operator.add, lambda builder, a, b: builder.fadd(a, b, flags=["contract"]))
_binary(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=["contract"]))
_binary(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=["contract"]))
_binary(max, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
_binary(min, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
