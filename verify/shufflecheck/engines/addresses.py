"""Functions and arrays that a compiled loop is given by address, so that one compilation serves all of them."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir  # type: ignore[import-untyped]
from numba import types

from shufflecheck.engines.jit import intrinsic

FLOATS_AT = types.CPointer(types.float64)
WHOLES_AT = types.CPointer(types.int64)
ORACLE = types.float64(WHOLES_AT, types.int64, types.float64, FLOATS_AT, FLOATS_AT)
"""oracle(data, i, h, z, out): of a component i, a scalar h and a point z. It returns a scalar, or writes a vector."""


def _reader(pointer: Any) -> Callable[..., Any]:
    def at(_: Any, address: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.inttoptr(arguments[0], context.get_value_type(pointer))

        return pointer(types.int64), emit

    return intrinsic(at)


floats_at = _reader(FLOATS_AT)
wholes_at = _reader(WHOLES_AT)
columns_at = _reader(types.CPointer(types.uint32))


@intrinsic
def call(_: Any, function: Any, data: Any, i: Any, h: Any, z: Any, out: Any) -> Any:
    """Calls the `ORACLE` at the address `function`, on the whole numbers at the address `data`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kinds = [context.get_value_type(kind) for kind in ORACLE.args]
        target = builder.inttoptr(arguments[0], ir.FunctionType(ir.DoubleType(), kinds).as_pointer())
        return builder.call(target, [builder.inttoptr(arguments[1], kinds[0]), *arguments[2:]])

    return types.float64(types.int64, types.int64, *ORACLE.args[1:]), emit
