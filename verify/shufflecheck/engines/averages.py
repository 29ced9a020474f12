"""The sum of all iterates under the clock "steps", kept by the method itself, so that no step need be recorded.

With a buffer s that adds w before each step, s(k) is w(0) + ... + w(k − 1)."""

from dataclasses import replace
from functools import lru_cache

from shufflecheck.language.expr import Expr, Local, Name, Past, Series, apply, number, unused_name, with_children
from shufflecheck.language.formula import Formula
from shufflecheck.language.method import WrittenMethod
from shufflecheck.language.program import Assignment
from shufflecheck.language.vocabulary import Slot

_T = Name("T")
_BEFORE_T = apply("-", _T, number(1))


@lru_cache(maxsize=256)
def with_running_sums(
    method: WrittenMethod, formulas: tuple[Formula, ...]
) -> tuple[WrittenMethod, tuple[Formula, ...]]:
    """The same runs and the same values. Only sums from 0 or 1 to T, or from 0 to T − 1, are rewritten."""
    program = method.program
    sums: dict[Local, Local] = {}

    def rewritten(expr: Expr) -> Expr:
        match expr:
            case Series(word="Sum" | "Mean", body=Past(inner=None, entry=None) as past) if past.tick == Name(
                expr.index
            ):
                name = unused_name(f"sum_of_{past.slot}", frozenset(program.targets))
                total: Expr = Past(name, past.shape, _T)
                count: Expr = _T
                if (expr.first, expr.last) == (number(0), _T):
                    total, count = apply("+", total, replace(past, tick=_T)), apply("+", _T, number(1))
                elif (expr.first, expr.last) == (number(1), _T):
                    total = apply("+", apply("-", total, replace(past, tick=number(0))), replace(past, tick=_T))
                elif (expr.first, expr.last) != (number(0), _BEFORE_T):
                    return expr
                sums[Local(name, past.shape)] = Local(past.slot, past.shape)
                return total if expr.word == "Sum" else apply("/", total, count)
        return with_children(expr, rewritten)

    changed = tuple(Formula(rewritten(formula.expr)) for formula in formulas)
    if not sums:
        return method, formulas
    longer = replace(
        program,
        slots=(*program.slots, *(Slot(total.name, total.shape) for total in sums)),
        start=(*program.start, *((Assignment(total, number(0)),) for total in sums)),
        step=(*((Assignment(total, apply("+", total, term)),) for total, term in sums.items()), *program.step),
    )
    return WrittenMethod(method.name, method.text, longer), changed
