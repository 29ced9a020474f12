"""For a bound in T or ε alone, whose requirements tie T to the step and the constants, as η = R/(σ√T) does.

Each such condition is solved for a constant that stands in no matrix, before a chart is sought. What is left is the
system for any step, with other names for its constants."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from shufflecheck.kernel.gram.linear import UNIT
from shufflecheck.kernel.whole.goal import NUMBER, Goal
from shufflecheck.kernel.whole.induction import Features, Induction
from shufflecheck.kernel.whole.ratio import ZERO, Ratio
from shufflecheck.kernel.whole.region import Change, Condition, Limit, Region
from shufflecheck.kernel.whole.system import Inequality, System
from shufflecheck.language.claim import Claim
from shufflecheck.whole.charts import Range, changes_for, essential, outer_root, rank
from shufflecheck_problems.errors import Unsupported


def savings(claim: Claim, goal: Goal) -> list[tuple[Ratio, ...]]:
    """The sets of numbers that the potential may need, the likeliest first. Other claims have none."""
    ties = any("T" in requirement.names and len(requirement.names) > 1 for requirement in claim.require)
    is_counted = goal.rule in ("sum", "last iterate") and claim.schedule == "constant"
    if not ties or not is_counted or "eta" in claim.bound.names:
        return []
    try:
        induction = Induction(claim, Features())
        problem = induction.problem()
        state = induction.any_state(problem, first=True)
        problem.typical(induction.point(state))
        noises = induction.allow_constants(problem.facts())
        if goal.rule == "last iterate":
            return [tuple(induction.allow_constants(problem.facts({name: state[name] for name in induction.iterates})))]
    except Unsupported:
        return []
    sets = [[goal.tick[NUMBER]], noises] if NUMBER in goal.tick else [noises]
    return [tuple(numbers) for numbers in sets if numbers]


@dataclass(frozen=True)
class _Option:
    order: tuple[int, bool, bool, bool, int, tuple[int, str]]
    """The best comes first."""
    numbers: frozenset[int]
    """Of the conditions that it uses up."""
    limits: Range


class _Solver:
    def __init__(self, system: System) -> None:
        matrices = [old for old in system.inequalities if old.rows != (repr(UNIT),)]
        self.in_matrices = {"n"} | {name for old in matrices for c in old.coefficients for name in c.variables}
        self.region = system.region
        self.changes: list[Change] = []
        self.open = set(range(len(system.region.conditions)))
        """The numbers of the conditions that are still to be solved."""
        self.used: set[int] = set()
        self.made: set[str] = set()
        """The variables that stand for a condition, which is lost if they are changed again."""

    def apply(self, change: Change) -> None:
        self.region = self.region.changed(change)
        self.changes.append(change)
        if change.symbol in self.in_matrices:
            self.in_matrices |= self.region.express(Ratio.symbol(change.symbol)).variables

    def leave_out_zeros(self) -> None:
        """Of each constant x that a condition x·g − a ≥ 0 keeps from 0. Then x − condition/(1 + g) is positive."""
        for name in sorted(self.region.box.intervals.keys() - self.in_matrices):
            box, symbol = self.region.box, Ratio.symbol(name)
            for number, condition in enumerate(self.region.conditions):
                if box.positive(symbol) or name in condition.value.denominator.variables:
                    continue
                at_zero = condition.value.at(name, 0)
                slope = (condition.value - at_zero) / symbol
                if box.positive(-at_zero) and box.nonnegative(slope):
                    self.apply(Change(name, Limit(ZERO, number, 1 / (1 + slope)), unit=None))
                    break

    def solve_one(self) -> bool:
        """The best for which there is evidence."""
        for option in sorted(self._options(), key=lambda option: option.order):
            limits = option.limits
            [change] = changes_for(self.region, [limits], {limits.symbol: None})
            if (change.low.value, None if change.high is None else change.high.value) == (limits.low, limits.high):
                self.apply(change)
                self.used |= option.numbers
                self.made.add(change.variable)
                return True
        return False

    def _options(self) -> Iterator[_Option]:
        """Equations come first, then upper limits, which keep a product a product, and then lower limits."""
        box = self.region.box
        values = {k: essential(box, self.region.conditions[k].value) for k in sorted(self.open - self.used)}
        for number, value in values.items():
            opposite = {k for k, other in values.items() if other == -value}
            for name in sorted(value.variables - self.made):
                constant, *middle, leading = value.coefficients(name)
                power, degree = -constant / leading, len(middle) + 1
                if any(middle) or not power or not box.nonnegative(power):
                    continue
                low, high = (outer_root(box, power, degree, upper) for upper in (False, True))
                if low is None:
                    continue
                is_close = high is not None and box.nonnegative(low * 11 / 10 - high)
                # A symbol of the matrices may become a power of its own root, but no function of other constants.
                others = value.variables - self.in_matrices
                if name in self.in_matrices and others and len(value.variables) > 2:
                    continue
                if opposite and is_close:
                    kind, limits = int(name in self.in_matrices), Range(name, low, high)
                elif opposite and name.startswith("_root"):
                    kind, limits = 4, Range(name, low, None)
                elif opposite or not is_close or name in self.in_matrices or len(value.variables) == 1:
                    continue
                elif box.nonnegative(leading):
                    kind, limits = 3, Range(name, low, None)
                else:
                    kind, limits = 2, Range(name, ZERO, high)
                elsewhere = not opposite and sum(name in other.variables for other in values.values()) > 1
                order = kind, low != high, "T" not in value.variables, elsewhere, len(value.variables), rank(name)
                yield _Option(order, frozenset({number, *opposite}), limits)

    def region_that_is_left(self) -> Region:
        """A `Limit` names a condition by its number, so 0 ≥ 0 takes the place of one that is left out."""
        region = self.region
        limited = self.in_matrices | {change.variable for change in self.changes if change.high is not None}
        conditions = []
        for number, condition in enumerate(region.conditions):
            names = essential(region.box, condition.value).variables
            is_kept = number not in self.used and names and names <= limited
            conditions.append(condition if is_kept else Condition(ZERO))
        return replace(region, conditions=tuple(conditions))


def with_constants_solved(system: System) -> tuple[System, tuple[Change, ...]]:
    """The system after some changes of variables, and those changes."""
    solver = _Solver(system)
    solver.leave_out_zeros()
    while solver.solve_one():
        pass
    region = solver.region_that_is_left()

    def expressed(old: Inequality) -> Inequality:
        entries = {at: {name: region.express(c) for name, c in entry.items()} for at, entry in old.entries.items()}
        return replace(old, entries=entries)

    inequalities = tuple(map(expressed, system.inequalities))
    return replace(system, region=region, inequalities=inequalities), tuple(solver.changes)
