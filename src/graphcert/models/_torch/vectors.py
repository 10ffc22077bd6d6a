"""Vectors of a fixed length for kernels. They stay in registers through a loop, which sums that
Numba keeps in an array do not. Places count along the memory of a contiguous array, unchecked."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model


class _Vector(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, length: int) -> None:
        self.dtype, self.length = dtype, length
        super().__init__(f"Vector({dtype}, {length})")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _Vector) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.length))


def _address(context: Any, builder: Any, signature: Any, arguments: Any, vector: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), vector.as_pointer())


def _spread(context: Any, builder: Any, value: Any, own: Any, kind: _Vector) -> Any:
    """A number in every place. A vector stays as it is."""
    if own == kind:
        return value
    vector = context.get_value_type(kind)
    number = context.cast(builder, value, own, kind.dtype)
    one = builder.insert_element(vector(None), number, cgutils.int32_t(0))
    return builder.shuffle_vector(one, one, ir.VectorType(cgutils.int32_t, kind.length)(None))


def _zeros(typing_context: Any, array: Any, length: Any) -> Any:
    """Of the array's type. The length is a constant."""
    if not isinstance(length, types.IntegerLiteral):
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.get_value_type(signature.return_type)(None)

    return _Vector(array.dtype, length.literal_value)(array, length), generate


def _load(typing_context: Any, array: Any, at: Any, like: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments, arguments[2].type)
        return builder.load(address, align=1)

    fits = array.layout == "C" and array.dtype == like.dtype
    return (like(array, types.int64, like), generate) if fits else None


def _store(typing_context: Any, array: Any, at: Any, vector: Any) -> Any:
    """Whole numbers without a sign may go into a wider type."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = context.get_value_type(_Vector(array.dtype, vector.length))
        value = arguments[2] if array.dtype == vector.dtype else builder.zext(arguments[2], kind)
        builder.store(value, _address(context, builder, signature, arguments, kind), align=1)

    widens = (vector.dtype, array.dtype) == (types.uint16, types.uint32)
    fits = array.layout == "C" and (array.dtype == vector.dtype or widens)
    return (types.void(array, types.int64, vector), generate) if fits else None


def _of_two(on_floats: Callable[..., Any], on_integers: Callable[..., Any]) -> Any:
    """An operation on a vector, and another or a number."""

    def typed(typing_context: Any, vector: Any, other: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            operation = on_floats if isinstance(vector.dtype, types.Float) else on_integers
            second = _spread(context, builder, arguments[1], other, vector)
            return operation(builder, arguments[0], second)

        return vector(vector, other), generate

    return intrinsic(typed)


def _plus_times(typing_context: Any, total: Any, vector: Any, factor: Any) -> Any:
    """`total + vector * factor` of floats, rounded once where the processor can."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        spread = _spread(context, builder, arguments[2], factor, vector)
        product = builder.fmul(arguments[1], spread, flags=["contract"])
        return builder.fadd(arguments[0], product, flags=["contract"])

    return vector(vector, vector, factor), generate


def _where_set(typing_context: Any, word: Any, vector: Any) -> Any:
    """0 in the places whose bit is not set in the word."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        chosen = builder.bitcast(arguments[0], ir.VectorType(cgutils.bool_t, 64))
        return builder.select(chosen, arguments[1], arguments[1].type(None))

    return vector(types.uint64, vector), generate


_Builder = ir.IRBuilder
zeros: Callable[[Any, int], Any] = intrinsic(prefer_literal=True)(_zeros)
load: Callable[[Any, Any, Any], Any] = intrinsic(_load)
store: Callable[[Any, Any, Any], None] = intrinsic(_store)
where_set: Callable[[Any, Any], Any] = intrinsic(_where_set)
plus_times: Callable[[Any, Any, Any], Any] = intrinsic(_plus_times)
plus = _of_two(_Builder.fadd, _Builder.add)
times = _of_two(_Builder.fmul, _Builder.mul)
over = _of_two(_Builder.fdiv, _Builder.sdiv)
# A NaN stays.
at_least = _of_two(
    lambda make, a, b: make.select(make.fcmp_ordered("<", a, b), b, a),
    lambda make, a, b: make.select(make.icmp_signed("<", a, b), b, a),
)
