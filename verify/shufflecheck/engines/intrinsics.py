"""The few operations of the compiled loop that numba does not offer. Vectors are raw pointers to floats."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core import cgutils

from shufflecheck.engines.jit import intrinsic

_DOUBLE = ir.DoubleType()
_RELAXED = ("contract", "reassoc", "nsz")
_WIDEST = 64


@intrinsic
def address(_: Any, array: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.make_array(array)(context, builder, arguments[0]).data

    return types.CPointer(array.dtype)(array), emit


@intrinsic
def moved(_: Any, pointer: Any, count: Any) -> Any:
    return pointer(pointer, types.intp), lambda context, builder, _, arguments: builder.gep(arguments[0], arguments[1:])


@intrinsic
def on_stack(_: Any, count: Any) -> Any:
    """Room for a fixed number of floats. The compiler knows that nothing overlaps it."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        room = cgutils.alloca_once(builder, ir.ArrayType(_DOUBLE, count.literal_value))
        room.align = 64
        return builder.bitcast(room, _DOUBLE.as_pointer())

    return types.CPointer(types.float64)(count), emit


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        place = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [place, *map(cgutils.int32_t, (0, 3, 1))])

    return types.void(array, types.uint64), emit


def _width(length: Any) -> int:
    """A short, constant length is one vector: LLVM would unroll its loop and then leave it scalar."""
    constant = getattr(length, "literal_value", 0)
    return constant if 0 < constant <= _WIDEST else 1


@contextmanager
def _pieces(builder: Any, width: int, length: Any, *pointers: Any) -> Iterator[list[Any]]:
    """Code in this block runs on each piece of the vectors: the whole of them, or one float at a time."""
    if width > 1:
        yield [builder.bitcast(pointer, ir.VectorType(_DOUBLE, width).as_pointer()) for pointer in pointers]
    else:
        with cgutils.for_range(builder, length) as loop:
            yield [builder.gep(pointer, [loop.index]) for pointer in pointers]


@intrinsic
def dot(_: Any, first: Any, second: Any, length: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        width, total = _width(length), cgutils.alloca_once_value(builder, _DOUBLE(0))
        with _pieces(builder, width, arguments[2], *arguments[:2]) as pieces:
            product = builder.fmul(*(builder.load(piece, align=8) for piece in pieces), flags=_RELAXED)
            if width > 1:
                kind = ir.FunctionType(_DOUBLE, [_DOUBLE, product.type])
                add_up = cgutils.get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.fadd.v{width}f64")
                product = builder.call(add_up, [_DOUBLE(0), product], fastmath=_RELAXED)
            builder.store(builder.fadd(builder.load(total), product, flags=_RELAXED), total)
        return builder.load(total)

    return types.float64(first, second, length), emit


@intrinsic
def add_multiple(_: Any, target: Any, factor: Any, source: Any, length: Any) -> Any:
    """target += factor * source."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        width, scale = _width(length), arguments[1]
        if width > 1:
            one = builder.insert_element(ir.VectorType(_DOUBLE, width)(None), scale, cgutils.int32_t(0))
            scale = builder.shuffle_vector(one, one, ir.VectorType(cgutils.int32_t, width)(None))
        with _pieces(builder, width, arguments[3], arguments[0], arguments[2]) as (into, outof):
            product = builder.fmul(scale, builder.load(outof, align=8), flags=_RELAXED)
            builder.store(builder.fadd(builder.load(into, align=8), product, flags=_RELAXED), into, align=8)

    return types.void(target, types.float64, source, length), emit
