"""A method's formulas as in-place operations on lists of tensors."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeAlias

import sympy
import torch

from shufflecheck.methods import Hyper, Method
from shufflecheck.methods.formulas import Formulas, formulas, gradient_names
from shufflecheck_problems.errors import Unsupported

Vectors: TypeAlias = Mapping[str, list[torch.Tensor]]
"""For each slot and gradient, one tensor a parameter."""
Kernel: TypeAlias = Callable[[Vectors, Hyper], None]

POINT = "query point"
"""Where a query's kernel writes. No slot can have this name."""

_SCALARS = sympy.symbols(Hyper._fields)


def _function(arguments: Sequence[sympy.Symbol], results: Sequence[sympy.Expr]) -> Callable[..., Any]:
    roots = {"sqrt": lambda value: value**0.5}
    function: Callable[..., Any] = sympy.lambdify(arguments, list(results), [roots], cse=True, dummify=True)
    return function


def _vectors_in(*expressions: sympy.Expr) -> list[sympy.Symbol]:
    return sorted(sympy.Tuple(*expressions).free_symbols - set(_SCALARS), key=str)


def _combination(target: str, expression: sympy.Expr) -> Kernel:
    """target ← a linear combination, in one pass over memory for each term and with no temporary."""
    own = sympy.expand(expression.diff(sympy.Symbol(target)))
    others = [vector for vector in _vectors_in(expression) if vector.name != target]
    names = [vector.name for vector in others]
    coefficients = _function(_SCALARS, [own, *(expression.diff(vector) for vector in others)])

    def apply(vectors: Vectors, hyper: Hyper) -> None:
        out = vectors[target]
        scale, *weights = coefficients(*hyper)
        if scale == 0:
            torch._foreach_zero_(out)
        elif scale != 1:
            torch._foreach_mul_(out, scale)
        for name, weight in zip(names, weights, strict=True):
            if weight != 0:
                torch._foreach_add_(out, vectors[name], alpha=weight)

    return apply


def _in_place(updates: Mapping[str, sympy.Expr]) -> Kernel | None:
    """Linear updates one after another. None if each order would read a slot that is already new."""
    waiting, steps = dict(updates), []
    while waiting:
        read = {v.name for name, value in waiting.items() for v in _vectors_in(value) if v.name != name}
        target = next((name for name in waiting if name not in read), None)
        if target is None:
            return None
        steps.append(_combination(target, waiting.pop(target)))

    def apply(vectors: Vectors, hyper: Hyper) -> None:
        for step in steps:
            step(vectors, hyper)

    return apply


def _through_temporaries(updates: Mapping[str, sympy.Expr]) -> Kernel:
    inputs = _vectors_in(*updates.values())
    function = _function([*_SCALARS, *inputs], list(updates.values()))
    aliased = [value.is_Symbol for value in updates.values()]

    def apply(vectors: Vectors, hyper: Hyper) -> None:
        for index, targets in enumerate(zip(*(vectors[name] for name in updates), strict=True)):
            numbers = function(*hyper, *(vectors[v.name][index] for v in inputs))
            results = [torch.as_tensor(number, dtype=targets[0].dtype) for number in numbers]
            values = [value.clone() if alias else value for value, alias in zip(results, aliased, strict=True)]
            for target, value in zip(targets, values, strict=True):
                target.copy_(value)

    return apply


@dataclass(frozen=True)
class Block:
    """What a method does to one player's parameters."""

    iterate: str
    buffers: tuple[str, ...]
    gradients: tuple[str, ...]
    start: Kernel
    queries: tuple[Kernel, ...]
    step: Kernel
    end_epoch: Kernel
    epoch_means: tuple[str, ...]
    """The buffers that sum share·(something) over an epoch, and are then cleared."""


@dataclass(frozen=True)
class Kernels:
    blocks: tuple[Block, ...]
    needs_closure: bool
    """Whether a step takes any gradient but the one at the current parameters."""
    needs_epochs: bool


def _is_epoch_mean(name: str, step: sympy.Expr, end_epoch: sympy.Expr) -> bool:
    buffer, share = sympy.Symbol(name), sympy.Symbol("share")
    if end_epoch != 0 or not step.has(share):
        return False
    term = sympy.expand((step - buffer) / share)
    return not term.has(buffer, share)


def _block(source: Formulas, block: int) -> Block:
    iterate, *buffers = names = [name for name, owner in source.slots if owner == block]
    gradients = tuple(gradient_names(query, source.game)[block] for query in range(len(source.queries)))

    def kernel(values: Mapping[str, sympy.Expr]) -> Kernel:
        changed = {name: value for name, value in values.items() if value != sympy.Symbol(name)}
        if any(vector.name not in (*names, *gradients) for vector in _vectors_in(*changed.values())):
            raise Unsupported(f"method {source.name!r} mixes x's and y's tensors, whose shapes differ")
        return (_in_place(changed) if source.linear else None) or _through_temporaries(changed)

    def own(values: Sequence[sympy.Expr]) -> dict[str, sympy.Expr]:
        return {name: value for (name, _), value in zip(source.slots, values, strict=True) if name in names}

    start = _through_temporaries({name: own(source.start)[name] for name in buffers})
    queries = tuple(kernel({POINT: point[block]}) for point in source.queries)
    step, end_epoch = kernel(own(source.step)), kernel(own(source.end_epoch))
    means = tuple(name for name in buffers if _is_epoch_mean(name, own(source.step)[name], own(source.end_epoch)[name]))
    return Block(iterate, tuple(buffers), gradients, start, queries, step, end_epoch, means)


def kernels(method: Method) -> Kernels:
    source = formulas(method)
    return _kernels(source, len(method.iterates))


@lru_cache(maxsize=64)
def _kernels(source: Formulas, players: int) -> Kernels:
    unchanged = tuple(sympy.Symbol(name) for name, _ in source.slots)
    return Kernels(
        blocks=tuple(_block(source, block) for block in range(players)),
        needs_closure=source.queries != (unchanged[:players],),
        needs_epochs="share" in source.symbols or source.end_epoch != unchanged,
    )
