"""A method that treats every coordinate alike, as sympy formulas for one coordinate.

This is the form that the fastest compiled loop and the PyTorch optimisers need."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import sympy

from shufflecheck.language.arithmetic import Arithmetic
from shufflecheck.language.expr import OF_THE_STEP, Call, Expr, Local, Name, Shape
from shufflecheck.language.method import Hyper, Method, Value, WrittenMethod, program_of
from shufflecheck.language.program import Line
from shufflecheck.symbolic import to_sympy
from shufflecheck_problems.errors import Unsupported

_SCALARS = {OF_THE_STEP.get(name, name): sympy.Symbol(name) for name in Hyper._fields}
COEFFICIENT = "_coefficient"


def gradient_names(query: int, game: bool) -> tuple[str, ...]:
    return (f"gx{query}", f"gy{query}") if game else (f"g{query}",)


@dataclass(frozen=True)
class Formulas:
    """Expressions in the slots, the fields of `Hyper` and the gradients (`gradient_names`)."""

    name: str
    game: bool
    slots: tuple[tuple[str, int], ...]
    start: tuple[sympy.Expr, ...]
    """The first value of each slot, from the iterates'."""
    queries: tuple[tuple[sympy.Expr, ...], ...]
    """Where each gradient of a step is taken."""
    step: tuple[sympy.Expr, ...]
    """The new value of each slot."""
    end_epoch: tuple[sympy.Expr, ...]
    coefficients: tuple[str, ...] = ()
    """Further parameters. The symbol of each is `COEFFICIENT` followed by its place here."""

    @property
    def expressions(self) -> list[sympy.Expr]:
        return [*(part for point in self.queries for part in point), *self.step, *self.end_epoch]

    @cached_property
    def symbols(self) -> frozenset[str]:
        return frozenset(symbol.name for part in self.expressions for symbol in part.free_symbols)

    @property
    def starts_at_zero(self) -> bool:
        """Whether every buffer does."""
        return not any(value != 0 for value in self.start[1 + self.game :])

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
        """Whether moving the origin moves the iterates and the query points by as much, and no buffer at all.

        That is so exactly if each of these has the derivative 1 in its own block's iterate, and all else has 0."""
        for block in range(1 + self.game):
            iterate = sympy.Symbol(self.slots[block][0])
            for parts in (*self.queries, self.start, self.step, self.end_epoch):
                if any(sympy.expand(part.diff(iterate)) != int(place == block) for place, part in enumerate(parts)):
                    return False
        return True


def formulas(method: Method, *, coefficients: bool = False) -> Formulas:
    """Raises `Unsupported` unless the method uses only vectors, the batch's gradient and the fields of `Hyper`.

    With `coefficients`, it may also use any parameter."""
    program_of(method)
    assert isinstance(method, WrittenMethod)
    return _formulas(method, coefficients)


@lru_cache(maxsize=256)
def _formulas(method: WrittenMethod, coefficients: bool) -> Formulas:
    program, queries = method.program, list[tuple[sympy.Expr, ...]]()
    reserved = {*Hyper._fields, *(name for query in range(100) for name in gradient_names(query, method.game))}
    for slot in program.slots:
        if slot.table or slot.shape is Shape.SCALAR or slot.name in reserved:
            raise Unsupported(f"the state {slot.name} of {method.name} is not one number for each coordinate")
    slots = tuple(method.slots.items())
    further = tuple(sorted(program.parameters - _SCALARS.keys())) if coefficients else ()

    def after(lines: tuple[Line, ...]) -> tuple[sympy.Expr, ...]:
        values = {name: sympy.Symbol(name) for name, _ in slots}

        def leaf(expr: Expr) -> sympy.Expr:
            match expr:
                case Local():
                    return values[expr.name]
                case Name() if expr.name in _SCALARS:
                    return _SCALARS[expr.name]
                case Name() if expr.name in further:
                    return sympy.Symbol(f"{COEFFICIENT}{further.index(expr.name)}")
                case Call(word="grad" | "batch_x" | "batch_y"):
                    point = tuple(to_sympy(argument, leaf) for argument in expr.arguments)
                    if point not in queries:
                        queries.append(point)
                    return sympy.Symbol(gradient_names(queries.index(point), method.game)[expr.word == "batch_y"])
            what = getattr(expr, "name", None) or getattr(expr, "word", "")
            raise Unsupported(f"{method.name} uses {what}, so it is not a formula for each coordinate")

        for line in lines:
            values |= {assignment.target.name: to_sympy(assignment.value, leaf) for assignment in line}
        return tuple(values[name] for name, _ in slots)

    start, step, end_epoch = after(program.start), after(program.step), after(program.end_epoch)
    return Formulas(method.name, method.game, slots, start, tuple(queries), step, end_epoch, further)


def formulas_if_any(method: Method) -> Formulas | None:
    try:
        return formulas(method)
    except Unsupported:
        return None


@lru_cache(maxsize=256)
def with_arithmetic(method: Method, arithmetic: Arithmetic[Value]) -> Method:
    """With `RIGOROUS`, the method's constants are exact: 0.9 is 9/10."""
    program = program_of(method)
    assert isinstance(method, WrittenMethod)
    return WrittenMethod(method.name, method.text, program, arithmetic)
