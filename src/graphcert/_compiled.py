"""How hot loops are compiled, and the bit operations that Numba lacks."""

import gc
import secrets
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import bytecode, caching, cgutils, event
from numba.extending import intrinsic, register_jitable

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Numba makes a float of uint64 mixed with int64, so kernels use these constants on words.
ZERO, ONE, ALL_BITS = np.uint64(0), np.uint64(1), np.uint64(2**64 - 1)

# Numba names compiled helpers by a counter, so two processes can cache `sort` and `argsort` under
# one name. A third that loads both then calls the wrong one, silently. Random names never meet.
bytecode.FunctionIdentity._unique_ids = iter(lambda: secrets.randbits(60), None)

_BARE = {"_nrt": False, "fastmath": {"reassoc", "contract", "nsz"}}


class _NoCollecting(event.Listener):  # type: ignore[misc]
    """Collecting garbage would take a tenth of the compiler's time. It compiles under a lock."""

    def __init__(self) -> None:
        self._was_enabled: list[bool] = []

    def on_start(self, started: Any) -> None:
        self._was_enabled.append(gc.isenabled())
        gc.disable()

    def on_end(self, ended: Any) -> None:
        if self._was_enabled and self._was_enabled.pop():
            gc.enable()


event.register("numba:compile", _NoCollecting())


def kernel(function: _Function) -> _Function:
    """Compile on first use, cache on disk, and release the GIL."""
    return _cached(function)


def bare(function: _Function) -> _Function:
    """For kernels to call, and quick to compile. It makes no array and returns none, and so counts
    no references. It may add floats in any order. Called from Python, it runs as Python."""
    return cast(_Function, register_jitable(error_model="numpy", **_BARE)(function))


def bare_kernel(function: _Function) -> _Function:
    """A kernel with the rules of `bare`."""
    return _cached(function, **_BARE)


def nested(function: _Function) -> _Function:
    """Like `bare`, but it may make arrays and return them, and adds floats in order."""
    return cast(_Function, register_jitable(error_model="numpy")(function))


def uncounted_kernel(function: _Function) -> _Function:
    """A kernel that makes no array and returns none, like `bare`, but adds floats in order."""
    return _cached(function, _nrt=False)


def _cached(function: _Function, **options: Any) -> _Function:
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    compiled: Any = numba.njit(**options)(function)
    with suppress(RuntimeError):  # No folder is writable, so there is nowhere to cache.
        compiled._cache = _Cache(function)
    return cast(_Function, compiled)


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Numba reads an index before it sees that it is stale, and one of an earlier release may
        name a class that is gone."""
        try:
            return super().load_overload(sig, target_context)
        except (AttributeError, ImportError):
            self.flush()
            return None


def inlined(function: _Function) -> _Function:
    """Compile into each kernel that calls it; a real call would count references to arrays."""
    return cast(_Function, numba.njit(inline="always", error_model="numpy")(function))


def uncounted(function: _Function) -> _Function:
    """Like `inlined`, where loops or branches keep Numba from dropping those counts. It must make
    no array, and return none."""
    return cast(_Function, numba.njit(forceinline=True, _nrt=False, error_model="numpy")(function))


@bare
def dot(one: Any, other: Any) -> float:
    """Over the length of the first."""
    total = 0.0
    for at in range(len(one)):
        total += one[at] * other[at]
    return total


def _trailing_zeros(typing_context: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], context.get_constant(numba.boolean, False))

    return numba.int64(numba.uint64), generate


def _population_count(typing_context: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return numba.int64(numba.uint64), generate


def _prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], kind)
        # For reading, into every cache level, as data.
        builder.call(function, [address, *map(cgutils.int32_t, (0, 3, 1))])

    return numba.void(array, index), generate


def _add_eight(typing_context: Any, target: Any, to: Any, source: Any, at: Any, bits: Any) -> Any:
    """`target[to + i] += source[at + i]` for each set bit i of a byte, as one vector operation."""
    words = numba.uint64[::1]

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(ir.IntType(64), 8)

        def address(array: Any, index: Any) -> Any:
            data = context.make_array(words)(context, builder, array).data
            return builder.bitcast(builder.gep(data, [index]), vector.as_pointer())

        sums, terms = address(*arguments[:2]), address(*arguments[2:4])
        chosen = builder.bitcast(arguments[4], ir.VectorType(cgutils.bool_t, 8))
        added = builder.select(chosen, builder.load(terms, align=8), vector(None))
        builder.store(builder.add(builder.load(sums, align=8), added), sums, align=8)

    return numba.void(words, numba.uint64, words, numba.uint64, numba.uint8), generate


_FLOATS = ir.VectorType(ir.FloatType(), 8)


def _addresses(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    """Of eight float32 in each of two contiguous arrays. An index follows each array."""
    arrays = (context.make_array(signature.args[i])(context, builder, arguments[i]) for i in (0, 2))
    places = (builder.gep(a.data, [i]) for a, i in zip(arrays, arguments[1:4:2], strict=True))
    return [builder.bitcast(place, _FLOATS.as_pointer()) for place in places]


def _copy_eight(typing_context: Any, target: Any, to: Any, source: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        written, read = _addresses(context, builder, signature, arguments)
        builder.store(builder.load(read, align=4), written, align=4)

    return numba.void(target, numba.uint64, source, numba.uint64), generate


def _add_scaled(
    typing_context: Any, target: Any, to: Any, source: Any, at: Any, count: Any, weight: Any
) -> Any:
    """`target[to + i] += weight * source[at + i]` for i below `count` and 8, as one vector
    operation. `target` must have room for all eight."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, places = _FLOATS, ir.VectorType(cgutils.int32_t, 8)

        def everywhere(value: Any, kind: Any) -> Any:
            one = builder.insert_element(kind(None), value, cgutils.int32_t(0))
            return builder.shuffle_vector(one, one, places(None))

        sums, terms = _addresses(context, builder, signature, arguments)
        wanted = builder.icmp_signed("<", places(list(range(8))), everywhere(arguments[4], places))
        given = [terms, cgutils.int32_t(4), wanted, vector(None)]
        kind = ir.FunctionType(vector, [each.type for each in given])
        load = cgutils.get_or_insert_function(builder.module, kind, "llvm.masked.load.v8f32.p0")
        scaled = builder.fmul(builder.call(load, given), everywhere(arguments[5], vector))
        builder.store(builder.fadd(builder.load(sums, align=4), scaled), sums, align=4)

    index = numba.uint64
    return numba.void(target, index, source, index, numba.int32, numba.float32), generate


copy_eight: Callable[[Any, Any, Any, Any], None] = intrinsic(_copy_eight)
add_scaled: Callable[[Any, Any, Any, Any, Any, Any], None] = intrinsic(_add_scaled)
add_eight: Callable[[Any, Any, Any, Any, Any], None] = intrinsic(_add_eight)
prefetch: Callable[[Any, Any], None] = intrinsic(_prefetch)
lowest_bit: Callable[[Any], int] = intrinsic(_trailing_zeros)
count_bits: Callable[[Any], int] = intrinsic(_population_count)
