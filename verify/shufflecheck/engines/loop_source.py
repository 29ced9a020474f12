"""The source of the plain loop, generated from a method's lines.

It fixes only the form of the lines. Their numbers and parameters, the sizes, the order and the problem's oracles are
all arguments. A vector is a pointer to d floats, of which x takes the first `split` and y the rest."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import count
from textwrap import indent
from typing import assert_never

from shufflecheck.engines.rewriting import COMPONENT, ROW, SLOPE, Lines, is_costly, locals_in
from shufflecheck.language.expr import (
    EVERY_COMPONENT,
    OF_THE_STEP,
    Call,
    Expr,
    Local,
    Name,
    Number,
    Past,
    Series,
    Shape,
    Term,
    apply,
    children,
    free_names,
    nodes,
)
from shufflecheck.language.program import Assignment
from shufflecheck.language.words import WORDS
from shufflecheck_problems.errors import Unsupported

REFRESH_EPOCHS = 8
FAULTS = {
    1: "the method asks for a component or an entry that is not a whole number from 1 to n",
    2: "a Mean, Min or Max in the method has no terms",
    3: "the step of a prox must not be negative",
}
"""What the loop may return in place of 0."""

_TEMPLATE = """\
import math
import numpy as np
from numba import njit, uint64
from shufflecheck.engines.addresses import call
from shufflecheck.engines.intrinsics import address, dot, moved, prefetch
from shufflecheck.engines.loop_parts import looked_up, record, snapped
from shufflecheck.engines.permutations import draws_whole_batches, fill

@njit(nogil=True, _nrt=False, error_model="numpy", fastmath={{"contract"}})
def advance(
    oracles, constants, terms, solution, offsets, failed, etas, by_steps, split, d, recipes, listed, seed, n, batch,
    first_run, states, work, indices, taken, spans, times, records, begin, end,
):
    per_epoch, stride = (n + batch - 1) // batch, (d + 7) // 8 * 8
    star, origin = address(solution), moved(address(solution), d)
{fixed}
    for run in range(len(states)):
        state = moved(address(states), run * states.shape[1])
        written = moved(address(records), run * records.shape[1])
{slots}
        mark, k, filled = 0, max(begin, 0), -1
        if begin < 0:
            share, t = batch / n, 1
            lr, k = etas[0] * share, 1
{start}
            k = 0
        while k < end:
            epoch = k // per_epoch
            t = epoch + 1
            if recipes[epoch] != filled:
                filled = recipes[epoch]
                fill(indices, taken, filled, listed, seed, n, batch, first_run + run)
            if k == epoch * per_epoch:
                if epoch % {refresh_epochs} == 0:
{refresh}
{begin_epoch}
            lr = share = 0.0
            for step in range(k - epoch * per_epoch, min(per_epoch, end - epoch * per_epoch)):
                if times[mark] == 2 * k + 1:
                    written = record(state, spans, written)
                    mark += 1
                first = step * batch
                size = {size}
                share = size / n
                lr = etas[uint64(min(k if by_steps else epoch, len(etas) - 1))] * share
                k += 1
                component = np.int64(indices[uint64(first)])
                state[0] = component + 1
{prefetch}
{step}
                if failed[0]:
                    return 0
            if k == t * per_epoch:
                if times[mark] == 2 * k:
                    written = record(state, spans, written)
                    mark += 1
{end_epoch}
        if times[mark] == 2 * k + 1:
            record(state, spans, written)
    return 0
"""
_PREFETCH = """\
ahead = run * states.shape[1] + offsets[{}] + np.int64(indices[min(first + 2, n - 1)]) * d
for j in range(0, min(d, 512), 8): prefetch(states, uint64(ahead + j))"""
"""A large table misses the cache, and the order is known ahead."""
_BATCH_SIZE = "batch if by_steps and draws_whole_batches(filled, listed, n) else min(batch, n - first)"
_FUNCTIONS = {
    "+": "({} + {})",
    "-": "({} - {})",
    "*": "({} * {})",
    "/": "({} / {})",
    "**": "({} ** {})",
    "neg": "(-{})",
    "exp": "np.exp({})",
    "log": "np.log({})",
    "sqrt": "np.sqrt({})",
    "cos": "np.cos({})",
    "sin": "np.sin({})",
    "Abs": "abs({})",
    "floor": "np.floor(snapped({}))",
    "ceiling": "np.ceil(snapped({}))",
    "Max": "np.maximum({}, {})",
    "Min": "np.minimum({}, {})",
}
_POWERS = {Fraction(2): "({} ** 2)", Fraction(3): "({} ** 3)", Fraction(1, 2): "np.sqrt({})"}
_FOLDS = {
    "Sum": ("+", "0.0"),
    "Mean": ("+", "0.0"),
    "Product": ("*", "1.0"),
    "Min": ("Min", "np.inf"),
    "Max": ("Max", "-np.inf"),
}
_ORACLES = {
    **dict.fromkeys(("F", "F_xy"), "mean_value"),
    **dict.fromkeys(("grad_F", "grad_x", "grad_y"), "mean_gradient"),
    **dict.fromkeys(("f", "f_xy"), "value"),
    **dict.fromkeys(("grad_f", "grad_f_x", "grad_f_y", "grad", "batch_x", "batch_y"), "gradient"),
    "psi": "regulariser_value",
    "prox": "prox",
    "Phi": "primal_value",
    "grad_Phi": "primal_gradient",
    SLOPE: "slope",
    ROW: "row",
}
"""The function of `loop_oracles` behind each word."""
_OF_THE_BATCH = ("grad", "batch_x", "batch_y")
_SAME_CALL = {"grad_y": "grad_x", "grad_f_y": "grad_f_x", "batch_y": "batch_x"}
"""One call gives both blocks of a game's gradient."""
_SOLUTIONS = ("w_star", "x_star", "y_star")
_RANGES = {Shape.PRIMAL: "uint64(split)", Shape.DUAL: "uint64(split), uint64(d)"}


@dataclass(frozen=True)
class Source:
    text: str
    constants: tuple[Expr, ...]
    """The scalars that are the same throughout a run."""
    oracles: tuple[str, ...]
    lookups: tuple[Call | Term, ...]
    """Each eta(...) and each term of a sequence, whatever its index. They follow the oracles."""
    rows: int
    """How many vectors of scratch it needs."""
    needs_solution: bool


class _Writer:
    def __init__(self, lines: Lines, batched: bool, track: bool) -> None:
        self._lines, self._batched, self._track = lines, batched, track
        self._numbers = count()
        self._out: list[str] = []
        self._depth = 0
        self._known: dict[Expr, str] = {}
        """What has been computed, and is still valid here."""
        self._indices: dict[str, str] = {}
        self._slots = {slot.name: f"slot{place}" for place, slot in enumerate(lines.slots)}
        self._temporaries: dict[tuple[str, Shape], str] = {}
        self.constants: list[Expr] = []
        self.oracles: list[str] = []
        self.lookups: list[Call | Term] = []
        self.fixed: list[str] = []
        self.rows = 0
        self.needs_solution = False

    def part(self, assignments: tuple[Assignment, ...], depth: int, *, in_step: bool = False) -> str:
        self._out, self._known = [], {}
        self._indices = {OF_THE_STEP[name]: name for name in ("lr", "share")}
        self._indices |= {OF_THE_STEP[name]: f"float({name})" for name in "kt"}
        if in_step and not self._batched:
            self._indices[COMPONENT.name] = "(component + 1.0)"
        for assignment in assignments:
            self._assign(assignment)
        return indent("\n".join(self._out) or "pass", "    " * depth)

    def end_epoch(self, depth: int) -> str:
        self.part(self._lines.end_epoch, 0)
        self._visit("slot0")
        return indent("\n".join(self._out) or "pass", "    " * depth)

    # Writing.

    def _write(self, line: str) -> None:
        self._out.append("    " * self._depth + line)

    def _named(self, code: str) -> str:
        name = f"s{next(self._numbers)}"
        self._write(f"{name} = {code}")
        return name

    def _row(self, room: int = 1) -> str:
        name = f"row{self.rows}"
        self.fixed.append(f"{name} = moved(address(work), {self.rows} * stride)")
        self.rows += room
        return name

    def _each(self, shape: Shape | None, statement: str) -> None:
        """For each coordinate j of a block, or of the whole point."""
        self._write(f"for j in range({'uint64(d)' if shape is None else _RANGES[shape]}): {statement}")

    @contextmanager
    def _loop(self, first: str, last: str, index: str, body: Expr) -> Iterator[None]:
        for expr in _invariant_parts(body, frozenset({index})):
            self._value(expr)
        known, indices, name = self._known, self._indices, f"at{next(self._numbers)}"
        self._known = {expr: code for expr, code in known.items() if index not in free_names(expr)}
        self._indices = {**indices, index: f"float({name})"}
        self._write(f"for {name} in range({first}, {last} + 1):")
        self._depth += 1
        yield
        self._depth -= 1
        self._known, self._indices = known, indices

    # Assignments.

    def _assign(self, assignment: Assignment) -> None:
        target = assignment.target
        if assignment.fills_table:
            with self._loop("1", "n", EVERY_COMPONENT, assignment.value):
                self._store(target, assignment.value)
        else:
            self._store(target, assignment.value)
        self._known = {expr: code for expr, code in self._known.items() if target.name not in locals_in(expr)}

    def _store(self, target: Local, value: Expr) -> None:
        code, place = self._value(value), self._place(target)
        if target.shape is Shape.SCALAR:
            self._write(f"{place}[0] = {code}")
        else:
            self._each(target.shape, f"{place}[j] = {code}")

    def _place(self, local: Local) -> str:
        if local.entry is not None:
            width = "1" if local.shape is Shape.SCALAR else "d"
            return self._named(f"moved({self._slots[local.name]}, {self._component(local.entry)} * {width})")
        if local.name in self._slots:
            return self._slots[local.name]
        if (local.name, local.shape) not in self._temporaries:
            self._temporaries[local.name, local.shape] = self._row()
        return self._temporaries[local.name, local.shape]

    def _component(self, expr: Expr) -> str:
        """Counted from 0, and certainly one of the n."""
        code = self._value(expr)
        if expr == COMPONENT:
            return "component"
        self._write(f"if not (0.5 < {code} < n + 0.5 and abs({code} - np.rint({code})) <= 1e-9): return 1")
        return self._named(f"int({code} - 0.5)")

    # Expressions.

    def _value(self, expr: Expr) -> str:
        """Writes whatever must come first, and gives a scalar's name, or the code of a vector's coordinate j."""
        if isinstance(expr, Call) and expr.word in _SAME_CALL:
            expr = replace(expr, word=_SAME_CALL[expr.word], shape=Shape.PRIMAL)
        if expr not in self._known:
            code = self._computed(expr)
            self._known[expr] = code if expr.shape is not Shape.SCALAR or code.isidentifier() else self._named(code)
        return self._known[expr]

    def _computed(self, expr: Expr) -> str:
        if self._is_constant(expr):
            self.constants.append(expr)
            self.fixed.append(f"constant{len(self.constants)} = constants[{len(self.constants) - 1}]")
            return f"constant{len(self.constants)}"
        match expr:
            case Name() if expr.name in self._indices:
                return self._indices[expr.name]
            case Name():
                raise Unsupported(f"{expr.name} has no value here")
            case Local():
                return f"{self._place(expr)}[{0 if expr.shape is Shape.SCALAR else 'j'}]"
            case Call():
                return self._call(expr)
            case Series():
                return self._series(expr)
            case Term():
                return self._lookup(expr, expr.index)
            case Number() | Past():
                raise Unsupported("a method cannot look back at the run")
            case _:
                assert_never(expr)

    def _is_constant(self, expr: Expr) -> bool:
        if expr.shape is not Shape.SCALAR or free_names(expr) & {*self._indices, *OF_THE_STEP.values()}:
            return False
        of_the_batch = any(isinstance(node, Call) and node.word in _OF_THE_BATCH for node in nodes(expr))
        return not of_the_batch and not any(isinstance(node, Local | Past) for node in nodes(expr))

    def _call(self, call: Call) -> str:
        match call:
            case Call(word="**", arguments=(Call(word="norm", arguments=(vector,)), Number(value=2))):
                return self._dot(vector, vector)
            case Call(word="**", arguments=(base, Number() as exponent)) if exponent.value in _POWERS:
                return _POWERS[exponent.value].format(self._value(base))
            case Call(word="-", arguments=(Number(value=1), Call(word="**", arguments=(base, power)))):
                if self._is_constant(base) and power.shape is Shape.SCALAR:
                    # A power is slow, and a bias correction soon rounds to 1.
                    c, k, rate = map(self._value, (base, power, apply("log", base)))
                    return f"(1.0 if {k} * {rate} < -40 else 1.0 - {c} ** {k})"
            case Call(word="norm", arguments=(vector,)):
                return f"np.sqrt({self._dot(vector, vector)})"
            case Call(word="dot", arguments=(left, right)):
                return self._dot(left, right)
            case Call(word="eta", arguments=(index,)):
                return self._lookup(call, index)
        if call.word in _FUNCTIONS:
            return _FUNCTIONS[call.word].format(*map(self._value, call.arguments))
        if call.word in _SOLUTIONS:
            self.needs_solution = True
            return "star[j]"
        if call.word in _ORACLES:
            return self._oracle(call)
        raise Unsupported(f"the compiled loop does not know {WORDS[call.word].spelling}")

    def _pointer(self, *blocks: tuple[Expr, Shape]) -> str:
        """To a vector with these blocks."""
        codes = [self._value(expr) for expr, _ in blocks]
        if codes == ["slot0[j]", "slot1[j]"][: len(codes)]:
            return "slot0"
        if len(codes) == 1 and codes[0].removesuffix("[j]").isidentifier() and codes[0].endswith("[j]"):
            return codes[0].removesuffix("[j]")
        row = self._row()
        for code, (_, shape) in zip(codes, blocks, strict=True):
            self._each(shape, f"{row}[j] = {code}")
        return row

    def _dot(self, left: Expr, right: Expr) -> str:
        shape = right.shape if left.shape is Shape.SCALAR else left.shape
        if shape is Shape.SCALAR:
            raise Unsupported("an inner product needs a vector")
        first = self._pointer((left, shape))
        second = first if right == left else self._pointer((right, shape))
        if shape is Shape.PRIMAL:
            return f"dot({first}, {second}, split)"
        return f"dot(moved({first}, split), moved({second}, split), d - split)"

    def _oracle(self, call: Call) -> str:
        name, arguments = _ORACLES[call.word], list(call.arguments)
        component, scalar = "component" if call.word in _OF_THE_BATCH else "0", "0.0"
        if name in ("gradient", "value", "slope", "row") and call.word not in _OF_THE_BATCH:
            component = self._component(arguments.pop(0))
        if name in ("prox", "row"):
            scalar = self._value(arguments.pop(0))
        if name == "prox":
            self._write(f"if {scalar} < 0: return 3")
        point = self._pointer(*zip(arguments, (Shape.PRIMAL, Shape.DUAL), strict=False))
        if name not in self.oracles:
            self.fixed.append(f"{name}, {name}_data = oracles[{len(self.oracles)}, 0], oracles[{len(self.oracles)}, 1]")
            self.oracles.append(name)
        if name != "row":
            self._visit(point)
        out, start = self._row(3), f"call({name}, {name}_data"
        if call.shape is Shape.SCALAR:
            return f"{start}, {component}, {scalar}, {point}, {out})"
        self._write(f"{start}, {component}, {scalar}, {point}, {out})")
        if call.word in _OF_THE_BATCH and self._batched:
            other = self._row(3)
            self._write("for place in range(first + 1, first + size):")
            self._write(f"    {start}, np.int64(indices[place]), 0.0, {point}, {other})")
            self._write(f"    for j in range(uint64(d)): {out}[j] += {other}[j]")
            self._each(None, f"{out}[j] /= size")
        return f"{out}[j]"

    def _visit(self, point: str) -> None:
        """state[1] is the largest squared distance from the start so far."""
        if self._track:
            self._write("distance = 0.0")
            self._each(None, f"distance += ({point}[j] - origin[j]) ** 2")
            self._write("state[1] = np.maximum(state[1], distance)")

    def _lookup(self, expr: Call | Term, index: Expr) -> str:
        others = [part for part in children(expr) if part is not index]
        varying = any(locals_in(part) or free_names(part) & set(OF_THE_STEP.values()) for part in others)
        if expr.shape is not Shape.SCALAR or varying:
            raise Unsupported("the compiled loop takes only lists and recurrences of numbers that are known in advance")
        self.lookups.append(expr)
        return f"looked_up(terms, oracles, {len(self.lookups) - 1}, {self._value(index)}, address(work))"

    def _series(self, series: Series) -> str:
        ends = [self._value(end) for end in (series.first, series.last)]
        self._write(f"if not abs({ends[0]}) + abs({ends[1]}) < 1e15: return 1")
        first = self._named(f"int(np.ceil(snapped({ends[0]})))")
        last = self._named(f"int(np.floor(snapped({ends[1]})))")
        if series.word not in ("Sum", "Product"):
            self._write(f"if {last} < {first}: return 2")
        word, neutral = _FOLDS[series.word]
        scalar = series.shape is Shape.SCALAR
        total = f"s{next(self._numbers)}" if scalar else f"{self._row()}[j]"

        def becomes(code: str) -> None:
            if scalar:
                self._write(f"{total} = {code}")
            else:
                self._each(series.shape, f"{total} = {code}")

        becomes(neutral)
        with self._loop(first, last, series.index, series.body):
            becomes(_FUNCTIONS[word].format(total, self._value(series.body)))
        if series.word == "Mean":
            becomes(f"{total} / ({last} - {first} + 1)")
        return total


def _invariant_parts(expr: Expr, indices: frozenset[str]) -> Iterator[Expr]:
    """The costly parts of a loop's body that are the same in every round."""
    if is_costly(expr) and not free_names(expr) & indices:
        yield expr
    elif not isinstance(expr, Term):
        for child in children(expr):
            yield from _invariant_parts(child, indices | {expr.index} if isinstance(expr, Series) else indices)


def loop_source(lines: Lines, *, batched: bool, track: bool) -> Source:
    writer = _Writer(lines, batched, track)
    parts = {
        "start": writer.part(lines.start, 3),
        "refresh": writer.part(lines.refresh, 5),
        "begin_epoch": writer.part(lines.begin_epoch, 4),
        "step": writer.part(lines.step, 4, in_step=True),
        "end_epoch": writer.end_epoch(4),
    }
    slots = [f"slot{place} = moved(state, offsets[{place}])" for place in range(len(lines.slots))]
    tables = [place for place, slot in enumerate(lines.slots) if slot.table and slot.shape is not Shape.SCALAR]
    text = _TEMPLATE.format(
        fixed=indent("\n".join(writer.fixed), "    "),
        slots=indent("\n".join(slots), " " * 8),
        size=_BATCH_SIZE if batched else "1",
        prefetch=indent("\n".join(_PREFETCH.format(place) for place in tables), " " * 16),
        refresh_epochs=REFRESH_EPOCHS,
        **parts,
    )
    constants, oracles, lookups = tuple(writer.constants), tuple(writer.oracles), tuple(writer.lookups)
    return Source(text, constants, oracles, lookups, writer.rows, writer.needs_solution)
