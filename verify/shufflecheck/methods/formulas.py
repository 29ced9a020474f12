"""A method as formulas: what its one definition gives when it is run on symbols."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import sympy

from shufflecheck.arithmetic import FLOATS, Arithmetic, evaluator
from shufflecheck.methods.base import Gradient, Hyper, Method, State
from shufflecheck.methods.registry import BUILT_IN
from shufflecheck_problems.errors import InputError, Unsupported


def gradient_names(query: int, game: bool) -> tuple[str, ...]:
    return (f"gx{query}", f"gy{query}") if game else (f"g{query}",)


@dataclass(frozen=True)
class Formulas:
    """Expressions in the slots, the fields of `Hyper` and the gradients (`gradient_names`)."""

    name: str
    game: bool
    slots: tuple[tuple[str, int], ...]
    queries: tuple[tuple[sympy.Expr, ...], ...]
    """Where each gradient of a step is taken."""
    step: tuple[sympy.Expr, ...]
    """The new value of each slot."""
    end_epoch: tuple[sympy.Expr, ...]

    @property
    def expressions(self) -> list[sympy.Expr]:
        return [*(part for point in self.queries for part in point), *self.step, *self.end_epoch]

    @cached_property
    def symbols(self) -> frozenset[str]:
        return frozenset(symbol.name for part in self.expressions for symbol in part.free_symbols)

    @cached_property
    def linear(self) -> bool:
        """Whether the update is linear in the state and the gradients."""
        vectors = [sympy.Symbol(name) for name in self.symbols - set(Hyper._fields)]
        return all(
            not any(part.diff(vector).has(*vectors) for vector in vectors) and part.subs(dict.fromkeys(vectors, 0)) == 0
            for part in self.expressions
        )

    @property
    def time_invariant_linear(self) -> bool:
        """Whether every step is the same linear map, as propagating moments needs."""
        return self.linear and "k" not in self.symbols

    @cached_property
    def shift_invariant(self) -> bool:
        """Whether moving the origin only moves the iterates, which weight decay would break."""
        names = ("x", "y") if self.game else ("w",)
        for block, iterate in enumerate(sympy.symbols(names)):
            moved = [*(point[block] for point in self.queries), self.step[block], self.end_epoch[block]]
            if any(sympy.expand(part.diff(iterate)) != int(part in moved) for part in self.expressions):
                return False
        return True


def _exact(value: Any) -> sympy.Expr:
    """The expression with each float replaced by the fraction that its author meant."""

    def meant(number: float) -> sympy.Rational:
        near = Fraction(number).limit_denominator(10**6)
        return sympy.Rational(near if abs(near - number) <= 1e-14 * abs(number) else repr(number))

    expression = sympy.sympify(value, strict=True)
    return expression.xreplace({atom: meant(float(atom)) for atom in expression.atoms(sympy.Float)})


@lru_cache(maxsize=256)
def formulas(method: Method) -> Formulas:
    if isinstance(method, FormulaMethod):
        return method.formulas
    queries: list[tuple[sympy.Expr, ...]] = []

    def grad(*point: Any) -> Any:
        if len(point) != len(method.iterates):
            raise InputError(f"method {method.name!r} must call grad({', '.join(method.iterates)})")
        gradient = sympy.symbols(gradient_names(len(queries), method.game))
        queries.append(tuple(map(_exact, point)))
        return gradient if method.game else gradient[0]

    def slot_values(state: State) -> tuple[sympy.Expr, ...]:
        if not isinstance(state, State) or set(vars(state)) != set(method.slots):
            raise InputError(f"method {method.name!r} must return s.replace(...) of {', '.join(method.slots)}")
        return tuple(_exact(getattr(state, name)) for name in method.slots)

    reserved = {*Hyper._fields, "replace", *(g for q in range(9) for g in gradient_names(q, method.game))}
    for name in method.slots:
        if name in reserved or not name.isidentifier() or name.startswith("_"):
            raise InputError(f"method {method.name!r} cannot call a buffer {name!r}")
    state = State(**{name: sympy.Symbol(name) for name in method.slots})
    hyper = Hyper(*sympy.symbols(Hyper._fields))
    try:
        step = slot_values(method.step(state, grad, hyper))
        end_epoch = slot_values(method.end_epoch(state, hyper))
    except (TypeError, AttributeError, IndexError, np.linalg.LinAlgError, sympy.SympifyError) as error:
        raise Unsupported(f"method {method.name!r} is not plain arithmetic (+ - * / **): {error}") from error
    traced = Formulas(method.name, method.game, tuple(method.slots.items()), tuple(queries), step, end_epoch)
    if method not in BUILT_IN.values() and not _same_on_arrays(method, FormulaMethod(traced, FLOATS)):
        raise Unsupported(f"method {method.name!r} is not plain arithmetic: it mixes coordinates, or branches")
    return traced


def _same_on_arrays(method: Method, traced: Method) -> bool:
    """A symbol passes silently through np.sum(g*g) or `if p.k == 1`, and would give other formulas."""

    def grad(*point: Any) -> Any:
        gradient = tuple(np.sin(3 * sum(point) + block) for block in range(len(point)))
        return gradient if method.game else gradient[0]

    random = np.random.default_rng(0)
    for k in (*range(1, 257), 1000):
        slots, p = (
            dict(zip(method.slots, random.random((len(method.slots), 3)), strict=True)),
            Hyper(0.1, 0.2, k % 4 / 4, 3.0, k),
        )
        with np.errstate(all="ignore"):
            results = [m.end_epoch(m.step(State(**copy.deepcopy(slots)), grad, p), p) for m in (method, traced)]
        first, second = ([getattr(result, name) for name in slots] for result in results)
        if not all(np.allclose(a, b, rtol=1e-9, equal_nan=True) for a, b in zip(first, second, strict=True)):
            return False
    return True


def formulas_if_any(method: Method) -> Formulas | None:
    """None for a method that only the reference engine can run."""
    try:
        return formulas(method)
    except Unsupported:
        return None


class FormulaMethod(Method):
    """Formulas as a method again. With `RIGOROUS`, its constants are exact: 0.9 is 9/10."""

    def __init__(self, source: Formulas, arithmetic: Arithmetic) -> None:
        self.formulas, self._arithmetic = source, arithmetic
        self.name, self.game = source.name, source.game
        extra = source.slots[len(self.iterates) :]
        self.buffers, self.dual_buffers = (tuple(s for s, b in extra if b == block) for block in (0, 1))
        self._queries = [[evaluator(part, arithmetic) for part in point] for point in source.queries]
        self._step = [evaluator(part, arithmetic) for part in source.step]
        self._end_epoch = [evaluator(part, arithmetic) for part in source.end_epoch]

    def __reduce__(self) -> tuple[Any, ...]:
        return FormulaMethod, (self.formulas, self._arithmetic)

    def step(self, s: State, grad: Gradient, p: Hyper) -> State:
        values = vars(s) | p._asdict()
        for query, point in enumerate(self._queries):
            gradient = grad(*(part(values) for part in point))
            names = gradient_names(query, self.game)
            values.update(zip(names, gradient if self.game else (gradient,), strict=True))
        return self._updated(self._step, values)

    def end_epoch(self, s: State, p: Hyper) -> State:
        return self._updated(self._end_epoch, vars(s) | p._asdict())

    def _updated(self, parts: list[Any], values: Mapping[str, Any]) -> State:
        new = {}
        for (name, _), part in zip(self.formulas.slots, parts, strict=True):
            value, old = part(values), values[name]
            # A slot that is reset to a number keeps its shape.
            new[name] = value if type(value) is type(old) else 0 * old + value
        return State(**new)


@lru_cache(maxsize=256)
def with_arithmetic(method: Method, arithmetic: Arithmetic) -> Method:
    return FormulaMethod(formulas(method), arithmetic)
