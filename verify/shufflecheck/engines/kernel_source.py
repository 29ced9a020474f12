"""The source of the compiled loop, generated from a method's formulas."""

from dataclasses import dataclass, replace
from textwrap import indent

import sympy
from sympy.printing.pycode import PythonCodePrinter

from shufflecheck.language.method import Hyper
from shufflecheck.methods.formulas import COEFFICIENT, Formulas, gradient_names


@dataclass(frozen=True)
class Variant:
    """What is fixed when a loop is compiled. The first four name functions of `kernel_parts`."""

    add: str
    slope: str = "common_none"
    common: str = "common_none"
    prefetch: str = "no_prefetch"
    shape: str | None = None
    sizes: tuple[int, int] | None = None
    """(split, d), if they are constants: short loops are then unrolled."""
    batched: bool = False
    track: bool = False


LANES = 4
"""Runs that take their steps in turn. Each step waits on the one before, so one run leaves a core idle."""

_TEMPLATE = """\
import math
from numba import njit, uint64
from shufflecheck.engines.kernel_parts import {add} as add, {slope} as slope, {common} as common, {prefetch} as prefetch
from shufflecheck.engines.intrinsics import address, moved, on_stack
from shufflecheck.engines.permutations import fill_inlined as fill
{shape}

# Counting references to the arrays would cost more than a small step, so nothing is allocated here.
@njit(nogil=True, _nrt=False, error_model="numpy", fastmath={{"contract", "reassoc", "nsz"}})
def advance(
    data, states, points, reach, orders, work, taken, steps, first_epoch, recipes, listed, seed, n, batch, first_run,
    beta, r, coefficients, split, start,
):
    split = {sizes[0]}
    d = {sizes[1]}
    batch = {batch}
    per_epoch = (n + batch - 1) // batch
{allocate}
{coefficients}
    for j in range(d):
{clear}
    for leader in range(0, len(states), len(orders)):
        lanes = min(len(orders), len(states) - leader)
{load}
        for epoch in range(len(steps)):
            recipe = recipes[first_epoch + epoch]
            if epoch == 0 or recipe != recipes[first_epoch + epoch - 1]:
                for lane in range(lanes):
                    fill(orders[lane], taken, recipe, listed, seed, n, batch, first_run + leader + lane)
            lr = share = k = 0.0
{start_decays}
            for count in range(per_epoch):
                first = count * batch
                size = {size}
                share = size / n
                lr = steps[epoch] * share
                k = (first_epoch + epoch) * per_epoch + count + 1.0
{step}
{end_epoch}
{store}
"""
_GRADIENT = """\
for position in range(first, first + size):
    soon, later = indices[uint64(min(position + 6, n - 1))], indices[uint64(min(position + 12, n - 1))]
    prefetch(data, uint64(soon), uint64(later), d)
    add(data, slope, uint64(indices[uint64(position)]), {point}, sum{query}, 1.0 / size, d)"""
_TRACK = """\
distance = 0.0
for j in range(d):
    distance += ({point}[j] - start[j]) ** 2
reach[run] = max(reach[run], distance)"""
_OVER_ROW = """\
visited = uint64(indices[uint64(first)])
for entry in range(uint64(data[0][visited]), uint64(data[0][visited + uint64(1)])):"""
_DECAY = "_decay"
_RANGES = (("0", "split"), ("split", "d"))


class _Printer(PythonCodePrinter):  # type: ignore[misc]
    """Prefixes the names of the method's own values, so that they cannot clash with the loop's."""

    def _print_Symbol(self, symbol: sympy.Symbol) -> str:
        return str(symbol.name) if symbol.name in Hyper._fields else f"_{symbol.name}"

    def _print_Rational(self, number: sympy.Rational) -> str:
        return repr(number.p / number.q)


def rows_of(method: Formulas) -> dict[str, int]:
    """The row of the state that holds each slot. x and y share row 0, so the point is contiguous."""
    iterates = 2 if method.game else 1
    return {name: max(0, index - iterates + 1) for index, (name, _) in enumerate(method.slots)}


def _hoisted(expression: sympy.Expr, scalars: dict[sympy.Expr, sympy.Symbol]) -> sympy.Expr:
    """The expression, with whatever is the same for all coordinates named in `scalars`."""

    def scalar(part: sympy.Expr) -> bool:
        return all(
            symbol.name in Hyper._fields or symbol.name.startswith((_DECAY, COEFFICIENT))
            for symbol in part.free_symbols
        )

    if expression.is_Atom:
        return expression
    if scalar(expression):
        return scalars.setdefault(expression, sympy.Symbol(f"_scalar{len(scalars)}"))
    if not expression.is_Mul:
        return expression.func(*(_hoisted(part, scalars) for part in expression.args))
    factor = sympy.Mul(*filter(scalar, expression.args))
    return sympy.Mul(_hoisted(factor, scalars), *(_hoisted(p, scalars) for p in expression.args if not scalar(p)))


def _loops(
    method: Formulas, targets: list[tuple[int, str, sympy.Expr]], points: list[str], clear: bool, row_only: bool = False
) -> str:
    """For each block, a loop over its coordinates that assigns the targets (block, array, expression)."""
    printer, rows, lines = _Printer(), rows_of(method), []
    for block in range(2 if method.game else 1):
        own = [(array, expression) for b, array, expression in targets if b == block]
        if not own and not clear:
            continue
        scalars: dict[sympy.Expr, sympy.Symbol] = {}
        shared, values = sympy.cse([_hoisted(e, scalars) for _, e in own], sympy.numbered_symbols("_shared"))
        body = [f"_{name} = row{rows[name]}[j]" for name, b in method.slots if b == block]
        for query, point in enumerate(points):
            body.append(f"_{gradient_names(query, method.game)[block]} = sum{query}[j] + common(data, {point}[j])")
            body += [f"sum{query}[j] = 0.0"] if clear else []
        body += [f"{printer.doprint(name)} = {printer.doprint(value)}" for name, value in shared]
        body += [f"{array}[j] = {printer.doprint(value)}" for (array, _), value in zip(own, values, strict=True)]
        lines += [f"{printer.doprint(name)} = {printer.doprint(value)}" for value, name in scalars.items()]
        if row_only:
            lines += [_OVER_ROW, indent("\n".join(["j = data[1][entry]", *body]), "    ")]
        else:
            lines += [
                "for j in range(uint64({}), uint64({})):".format(*_RANGES[block]),
                indent("\n".join(body), "    "),
            ]
    return "\n".join(lines)


def _with_running_powers(method: Formulas) -> tuple[Formulas, dict[sympy.Symbol, float]]:
    """Replaces each c**k, for 0 < c < 1, by a name that the loop multiplies by c: a power is slow."""
    powers = {p for part in method.step for p in part.atoms(sympy.Pow) if p.exp == sympy.Symbol("k")}
    decaying = sorted((p for p in powers if p.base.is_Rational and 0 < p.base < 1), key=str)
    names = {p: sympy.Symbol(f"{_DECAY}{i}") for i, p in enumerate(decaying)}
    step = tuple(part.xreplace(names) for part in method.step)
    return replace(method, step=step), {name: float(p.base) for p, name in names.items()}


def kernel_source(method: Formulas, variant: Variant) -> str:
    method, decays = _with_running_powers(method)
    rows, step, points = rows_of(method), [], list[str]()
    iterates = tuple(sympy.Symbol(name) for name, row in rows.items() if row == 0)
    for query, point in enumerate(method.queries):
        where = "row0" if point == iterates else f"point{query}"
        if point != iterates:
            step.append(_loops(method, [(b, where, part) for b, part in enumerate(point)], points, False))
        step.append(_GRADIENT.format(point=where, query=query))
        step += [_TRACK.format(point=where)] if variant.track else []
        points.append(where)

    def changes(new: tuple[sympy.Expr, ...]) -> list[tuple[int, str, sympy.Expr]]:
        pairs = zip(method.slots, new, strict=True)
        return [(block, f"row{rows[name]}", value) for (name, block), value in pairs if value != sympy.Symbol(name)]

    # Where a zero gradient changes nothing, a sparse row's step touches only the row's own columns.
    at_rest = [part.subs("g0", 0) for part in method.step] == [sympy.Symbol(name) for name in rows]
    sparse = variant.add == "add_row" and variant.common == "common_none" and not variant.batched
    step.append(_loops(method, changes(method.step), points, True, sparse and at_rest and points == ["row0"]))
    end_epoch = [_loops(method, changes(method.end_epoch), [], False), "for j in range(d):"]
    end_epoch += ["    points[run, epoch, j] = row0[j]", *([_TRACK.format(point="row0")] if variant.track else [])]
    stored = sorted(set(rows.values()))
    scratch = [*(f"sum{query}" for query in range(len(points))), *sorted(set(points) - {"row0"})]

    def in_each_lane(*lines: str) -> str:
        heads = [f"row{row} = moved(lanes{row}, lane * stride)" for row in stored]
        body = ["run, indices = leader + lane, moved(address(orders), lane * n)", *heads, *lines]
        return "for lane in range(lanes):\n" + indent("\n".join(body), "    ")

    def copy(assignment: str) -> str:
        return indent(in_each_lane("for j in range(d):", *("    " + assignment.format(row) for row in stored)), " " * 8)

    # Each lane's row starts on a cache line.
    stride = "d" if variant.sizes is None else -(-variant.sizes[1] // 8) * 8
    room = "address(work[{}])" if variant.sizes is None else f"on_stack({LANES * int(stride)})"
    arrays = [*(f"lanes{row}" for row in stored), *scratch]
    starts = [f"_{name} = {c} ** float((first_epoch + epoch) * per_epoch)" for name, c in decays.items()]
    # The cut-off keeps them clear of subnormal numbers, which are slow too.
    decay = [f"_{name} *= {c} if _{name} > 1e-200 else 0.0" for name, c in decays.items()]
    return _TEMPLATE.format(
        add=variant.add,
        slope=variant.slope,
        common=variant.common,
        prefetch=variant.prefetch,
        shape="" if variant.shape is None else _SHAPE.format(shape=variant.shape),
        sizes=variant.sizes or ("split", "len(start)"),
        batch="batch" if variant.batched else "1",
        size="min(batch, n - first)" if variant.batched else "1",
        allocate=indent(
            "\n".join([f"stride = {stride}", *(f"{a} = {room.format(i)}" for i, a in enumerate(arrays))]), " " * 4
        ),
        coefficients="\n".join(f"    _{COEFFICIENT}{j} = coefficients[{j}]" for j in range(len(method.coefficients))),
        clear=indent("\n".join(f"{array}[j] = 0.0" for array in scratch) or "pass", " " * 8),
        load=copy("row{0}[j] = states[run, {0}, j]"),
        store=copy("states[run, {0}, j] = row{0}[j]"),
        start_decays=indent("\n".join(starts), " " * 12),
        step=indent("\n".join([*decay, in_each_lane(*step)]), " " * 16),
        end_epoch=indent(in_each_lane(*end_epoch), " " * 12),
    )


_SHAPE = """\
from shufflecheck_problems.separable import SHAPES
slope = njit(SHAPES[{shape!r}].slope, inline="always")
"""
