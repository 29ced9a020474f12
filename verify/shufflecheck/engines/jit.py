"""numba's decorators, with types, and with machine code kept in the project's cache.

numba's own cache lies beside the source, and fails where that cannot be written or where a file is damaged.
"""

import inspect
import pickle
import sys
import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast

import numba
import numba.extending
from numba.core import serialize
from numba.core.ccallback import CFunc
from numba.core.compiler import CompileResult

import shufflecheck_problems
from shufflecheck.execution.store import cache_folder, digest, installed_version, keep, kept

F = TypeVar("F", bound=Callable[..., Any])

_BARE: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "fastmath": {"contract"}}
_LOADING = threading.Lock()
_ADDRESSED: list[object] = []


@cache
def _shared_inputs() -> str:
    """All that a loop's machine code depends on, besides its own source."""
    names = ("jit", "kernel_parts", "intrinsics", "permutations", "addresses", "loop_parts")
    inlined_files = [Path(__file__).with_name(f"{name}.py") for name in names]
    inlined_files.append(Path(shufflecheck_problems.__path__[0]) / "separable.py")
    versions = (sys.version, numba.__version__, installed_version("llvmlite"))
    return digest(*versions, *(path.read_bytes() for path in inlined_files))


class _MachineCode:
    """Stands in for the cache of one of numba's compiled functions."""

    def __init__(self, source: str) -> None:
        self._source = source

    @property
    def cache_path(self) -> Path:
        return cache_folder() / "kernels" / "__pycache__"

    def _path(self, signature: object, codegen: Any) -> Path:
        processor = repr(codegen.magic_tuple())
        return self.cache_path / f"{digest(self._source, _shared_inputs(), repr(signature), processor)}.nbc"

    def load_overload(self, signature: object, context: Any) -> Any:
        context.refresh()
        content = kept(self._path(signature, context.codegen()))
        return None if content is None else CompileResult._rebuild(context, *pickle.loads(content))

    def save_overload(self, signature: object, compiled: Any) -> None:
        # Code that holds addresses of this process is of no use to another.
        if not compiled.library.has_dynamic_globals:
            keep(self._path(signature, compiled.codegen), serialize.dumps(compiled._reduce()))


def keep_compiled(function: Any, source: str) -> None:
    """From now on, the machine code of this compiled function is kept under the text that it was made from."""
    function._cache = _MachineCode(source)


def inlined(function: F) -> F:
    return cast(F, numba.njit(inline="always")(function))


def _identity(function: Callable[..., Any]) -> str:
    source = Path(inspect.getfile(function)).read_text(encoding="utf-8")
    return f"{function.__module__}.{function.__qualname__}\n{source}"


def cached(function: F) -> F:
    """Compiled once, kept on disk, and run without the interpreter's lock."""
    compiled = numba.njit(nogil=True, fastmath={"contract"})(function)
    keep_compiled(compiled, _identity(function))
    return cast(F, compiled)


def bare(function: F) -> F:
    """As `cached`, for a function that a loop calls. It allocates nothing, and counts no references."""
    compiled = numba.njit(nogil=True, **_BARE)(function)
    keep_compiled(compiled, _identity(function))
    return cast(F, compiled)


def function_address(function: Callable[..., Any], signature: Any) -> int:
    """Of the function's machine code, which stays in memory."""
    with _LOADING:
        compiled = CFunc(function, (signature.args, signature.return_type), locals={}, options=_BARE)
        keep_compiled(compiled, _identity(function))
        compiled.compile()
        _ADDRESSED.append(compiled)
    return cast(int, compiled.address)


def generated(source: str) -> Any:
    """The function `advance` of a module with this source."""
    name = f"shufflecheck_kernel_{digest(source)}"
    with _LOADING:
        if name not in sys.modules:
            module = ModuleType(name)
            exec(compile(source, name, "exec"), vars(module))
            keep_compiled(module.advance, source)
            sys.modules[name] = module
        return sys.modules[name].advance


def intrinsic(function: Callable[..., Any]) -> Callable[..., Any]:
    return cast(Callable[..., Any], numba.extending.intrinsic(prefer_literal=True)(function))
