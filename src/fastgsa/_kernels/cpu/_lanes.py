"""Short vectors for numba, which by itself keeps no block of sums in registers.

A `Lanes` value is a portable LLVM vector. It takes +, − and * with its own kind or with a number.
Arrays are addressed by flat position, must be C-contiguous, and are not checked for bounds.
"""

import operator
from functools import reduce
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core.cgutils import get_or_insert_function
from numba.extending import models, overload, register_model

LANE_BYTES = 64  # `load` gives 8 doubles or 16 floats
intrinsic: Any = extending.intrinsic  # its own annotation keeps the argument that numba supplies


class Lanes(types.Type):
    def __init__(self, dtype: Any, count: int | None = None) -> None:
        self.dtype, self.count = dtype, count or LANE_BYTES * 8 // dtype.bitwidth
        super().__init__(f"Lanes({dtype}, {self.count})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


@intrinsic
def zeros(_: Any, array: Any) -> Any:
    """Zeros of the type that `load(array, ...)` gives."""
    lanes = Lanes(array.dtype)
    return lanes(array), lambda context, *_: ir.Constant(context.get_value_type(lanes), None)


@intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    lanes = Lanes(array.dtype)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, values, lanes), align=1)

    return lanes(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, start: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, values, lanes), align=1)

    return types.void(array, types.intp, lanes), emit


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        parts = [builder.extract_element(values[0], ir.IntType(32)(i)) for i in range(lanes.count)]
        return reduce(builder.fadd, parts)

    return lanes.dtype(lanes), emit


@intrinsic
def add_to(_: Any, array: Any, start: Any, lanes: Any) -> Any:
    """`array.flat[start : start + count] += lanes`"""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        address = _address(context, builder, array, values, lanes)
        total = builder.fadd(builder.load(address, align=1), values[2], flags=["contract"])
        builder.store(total, address, align=1)

    return types.void(array, types.intp, lanes), emit


@intrinsic
def load_doubles(_: Any, array: Any, start: Any) -> Any:
    """Eight values of any float type, as doubles."""
    narrow, wide = Lanes(array.dtype, 8), Lanes(types.float64)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        loaded = builder.load(_address(context, builder, array, values, narrow), align=1)
        return builder.fpext(loaded, context.get_value_type(wide))

    return wide(array, types.intp), emit


@intrinsic
def repeat(_: Any, array: Any, position: Any) -> Any:
    """`array.flat[position]` in every lane."""
    lanes = Lanes(array.dtype)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        return _spread(
            context, builder, builder.load(builder.gep(data, values[1:])), array.dtype, lanes
        )

    return lanes(array, types.intp), emit


@intrinsic
def at_least(_: Any, lanes: Any, bound: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        bounds = _spread(context, builder, values[1], bound, lanes)
        return builder.select(builder.fcmp_ordered(">", values[0], bounds), values[0], bounds)

    return lanes(lanes, bound), emit


@intrinsic
def nearest_whole(_: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        name = f"llvm.rint.v{lanes.count}f{lanes.dtype.bitwidth}"
        signature = ir.FunctionType(values[0].type, [values[0].type])
        return builder.call(get_or_insert_function(builder.module, signature, name), values)

    return lanes(lanes), emit


@intrinsic
def power_of_two(_: Any, lanes: Any) -> Any:
    """2^k for whole k within the range of normal floats, written straight into the exponent."""
    bits = lanes.dtype.bitwidth
    mantissa, bias = {32: (23, 127), 64: (52, 1023)}[bits]

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        floats, integers = values[0].type, ir.VectorType(ir.IntType(bits), lanes.count)
        # Adding 2^mantissa leaves k + bias in the lowest bits.
        biased = builder.fadd(values[0], floats([2.0**mantissa + bias] * lanes.count))
        shifted = builder.shl(builder.bitcast(biased, integers), integers([mantissa] * lanes.count))
        return builder.bitcast(shifted, floats)

    return lanes(lanes), emit


@intrinsic
def powers(_: Any, base: Any) -> Any:
    """1, base, base², ..., as the eight doubles of one vector."""
    lanes = Lanes(types.float64)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        ones = result = context.get_value_type(lanes)([1.0] * lanes.count)
        square, flags = _spread(context, builder, values[0], base, lanes), ir.IntType(1)
        for bit in range(3):
            wanted = ir.VectorType(flags, lanes.count)([i >> bit & 1 for i in range(lanes.count)])
            result = builder.fmul(result, builder.select(wanted, square, ones))
            square = builder.fmul(square, square)
        return result

    return lanes(base), emit


def _address(context: Any, builder: Any, kind: Any, values: Any, lanes: Lanes) -> Any:
    array, start = values[:2]
    assert kind.layout == "C"
    assert kind.dtype == lanes.dtype
    first = builder.gep(context.make_array(kind)(context, builder, array).data, [start])
    return builder.bitcast(first, context.get_value_type(lanes).as_pointer())


def _spread(context: Any, builder: Any, value: Any, kind: Any, lanes: Lanes) -> Any:
    """`value` itself if it is a vector, or else the number in every lane."""
    if isinstance(kind, Lanes):
        return value
    empty, index = context.get_value_type(lanes)(ir.Undefined), ir.IntType(32)
    first = builder.insert_element(empty, context.cast(builder, value, kind, lanes.dtype), index(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(index, lanes.count)(None))


def _define(operation: Any, instruction: str) -> None:
    @intrinsic
    def apply(_: Any, lanes: Any, other: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
            right = _spread(context, builder, values[1], other, lanes)
            return getattr(builder, instruction)(values[0], right, flags=["contract"])

        return lanes(lanes, other), emit

    @overload(operation)
    def on_lanes(lanes, other):  # type: ignore[no-untyped-def]  # numba compares annotations
        return (lambda lanes, other: apply(lanes, other)) if isinstance(lanes, Lanes) else None


_define(operator.add, "fadd")
_define(operator.iadd, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
