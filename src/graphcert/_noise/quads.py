"""Four 64-bit words as one value of a kernel, whose operators are single vector instructions."""

import operator
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 4
_VECTOR = ir.VectorType(ir.IntType(64), WIDTH)


class _Quad(numba.types.Type):  # type: ignore[misc]
    pass


_QUAD, _WORD = _Quad("Quad"), numba.uint64


@register_model(_Quad)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def _everywhere(builder: Any, value: Any) -> Any:
    if value.type == _VECTOR:
        return value
    one = builder.insert_element(_VECTOR(None), value, cgutils.int32_t(0))
    return builder.shuffle_vector(one, one, ir.VectorType(cgutils.int32_t, WIDTH)(None))


def _define(operation: Any, instruction: str) -> None:
    """For two quads, or a quad and one word for all its four."""

    def typer(left: Any, right: Any) -> Any:
        return _QUAD if left == _QUAD and right in (_QUAD, _WORD) else None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return getattr(builder, instruction)(arguments[0], _everywhere(builder, arguments[1]))

    type_callable(operation)(lambda context: typer)
    for right in (_QUAD, _WORD):
        lower_builtin(operation, _QUAD, right)(generate)


_define(operator.add, "add")
_define(operator.and_, "and_")
_define(operator.or_, "or_")
_define(operator.xor, "xor")
_define(operator.lshift, "shl")
_define(operator.rshift, "lshr")


def _column(context: Any, builder: Any, kind: Any, matrix: Any, column: Any) -> list[Any]:
    """The addresses in four rows. Where the matrix has fewer, its first stands in."""
    array = context.make_array(kind)(context, builder, matrix)
    height, wanted = builder.extract_value(array.shape, 0), map(cgutils.intp_t, range(WIDTH))
    rows = (builder.select(builder.icmp_signed("<", r, height), r, r.type(0)) for r in wanted)
    return [cgutils.get_item_pointer(context, builder, kind, array, [row, column]) for row in rows]


def _load(typing_context: Any, matrix: Any, column: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        quad = _VECTOR(None)
        for row, address in enumerate(_column(context, builder, matrix, *arguments)):
            quad = builder.insert_element(quad, builder.load(address), cgutils.int32_t(row))
        return quad

    return _QUAD(matrix, numba.intp), generate


def _store(typing_context: Any, matrix: Any, column: Any, quad: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        for row, address in enumerate(_column(context, builder, matrix, *arguments[:2])):
            builder.store(builder.extract_element(arguments[2], cgutils.int32_t(row)), address)

    return numba.void(matrix, numba.intp, _QUAD), generate


def _where(typing_context: Any, condition: Any, this: Any, that: Any) -> Any:
    """As `np.where`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        is_set = builder.icmp_unsigned("!=", arguments[0], _VECTOR(None))
        return builder.select(is_set, *arguments[1:])

    return _QUAD(_QUAD, _QUAD, _QUAD), generate


def _any_set(typing_context: Any, quad: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        whole = ir.IntType(64 * WIDTH)
        return builder.icmp_unsigned("!=", builder.bitcast(arguments[0], whole), whole(0))

    return numba.boolean(_QUAD), generate


load: Callable[[Any, Any], Any] = intrinsic(_load)
store: Callable[[Any, Any, Any], None] = intrinsic(_store)
where: Callable[[Any, Any, Any], Any] = intrinsic(_where)
any_set: Callable[[Any], bool] = intrinsic(_any_set)
