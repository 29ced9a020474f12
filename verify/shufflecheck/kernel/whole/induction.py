"""The state between two ticks, and the potential V that a `Goal` asks for.

V is a combination of fixed features of the state, with unknown coefficients that keep their values through the run. It
may also be a polynomial in the number of ticks so far. If the steps never rise it may be V₀ + ηᵏ·V₁ with V₁ ≥ 0, where
η is the step of the tick at hand: passing to the next tick's step can then only lower it.

A proof method supplies the inequality for one tick. The other inequalities are here."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, TypeAlias

from shufflecheck.kernel.gram.facts import Fact
from shufflecheck.kernel.gram.linear import UNIT, Basis, Form, Vector, basis_vector, same_vector, scalar
from shufflecheck.kernel.whole.contraction import Contraction, contracted
from shufflecheck.kernel.whole.forms import Obligations, as_ratio, products
from shufflecheck.kernel.whole.goal import Goal, Terms, logarithm, read_goal, without_earlier_step
from shufflecheck.kernel.whole.problem import Problem, coordinate, unknown
from shufflecheck.kernel.whole.ratio import ONE, ZERO, Ratio
from shufflecheck.kernel.whole.symbols import POSITIVE, STEP
from shufflecheck.kernel.whole.system import KNOWN, System, Unknown
from shufflecheck.kernel.whole.values import Symbolic, Value, as_form, as_vector
from shufflecheck.language.claim import Claim
from shufflecheck.language.evaluate import PAST, Scope
from shufflecheck.language.expr import Shape
from shufflecheck.language.method import WrittenMethod
from shufflecheck.language.program import Interpreter, Tick
from shufflecheck.language.program import State as ProgramState
from shufflecheck_problems.errors import Unsupported

State: TypeAlias = dict[str, Vector]
Moment: TypeAlias = tuple[Ratio, Ratio | None]
"""The arguments of w(t) or w(t, i)."""


@dataclass(frozen=True)
class Features:
    """What V may contain, besides the buffers and the distance from the solution."""

    values: bool = True
    gradients: bool = False
    time_degree: Literal[0, 1, 2] = 0
    step_power: Literal[0, 1, 2] = 1
    """Of η in the products of buffers and gradients, if the steps fall."""
    savings: tuple[Ratio, ...] = ()
    """Numbers c for which V may hold c, c·t and c·T. They carry what the ticks have to spare to the start, or back."""


class Induction:
    takes_tables = False

    def __init__(
        self, claim: Claim, features: Features, inner: frozenset[str] = frozenset(), earlier_step: bool = False
    ) -> None:
        """`inner` names the variables that change inside a tick. `earlier_step` keeps η_{t−1} in the goal."""
        if not isinstance(claim.method, WrittenMethod):
            raise Unsupported("a method that has no formulas")
        self.program = claim.method.program
        if any((slot.table and not self.takes_tables) or slot.shape is Shape.SCALAR for slot in self.program.slots):
            raise Unsupported("a method that keeps a table or a number")
        self.claim, self.features, self.inner = claim, features, inner
        self.arithmetic = Symbolic(claim)
        self.symbols = self.arithmetic.symbols
        self.goal: Goal = read_goal(self.arithmetic)
        if not earlier_step:
            self.goal = without_earlier_step(self.symbols, self.goal)
        self.atoms_of_the_claim = frozenset(self.symbols.atoms)
        """Those of its requirements and its goal, before the method is run."""
        self.obligations = Obligations()
        self.problems: dict[str, Problem] = {}
        """That of each obligation, for display."""
        self.blocks = {slot.name: int(slot.shape is Shape.DUAL) for slot in self.program.slots}
        self.iterates = list(self.blocks)[: 2 if claim.game else 1]
        self.share = self.arithmetic.batch / self.symbols.names["n"]
        self.tied: set[str] = set()
        """The buffers that, between ticks, are what the method's start would make of the present iterates."""
        self.constants: list[Ratio] = []
        """The constants, such as σ², of which V may hold a multiple."""

    def skip_zero_steps(self, idle: bool) -> None:
        """Leaves out the ticks whose step is 0, if they add nothing to the goal and either leave the state alone, which
        `idle` says, or come after all others. A limit such as η²Θ ≤ 1 can then be solved for Θ."""
        goal, symbols = self.goal, self.symbols
        promises = [promise for promise in symbols.promises if symbols.depends_on(promise) & symbols.varying]
        silent = all(symbols.box.defined(c) and not c.at(STEP, 0) for c in (*goal.tick.values(), *promises))
        harmless = idle or (symbols.falling_steps and not goal.final)
        if goal.rule == "sum" and not self.features.time_degree and silent and harmless:
            symbols.intervals[STEP] = POSITIVE

    def lower_factor(self, k: int) -> None:
        """Puts side number k of a Max in place of the goal's factor, or (1 + x/k)ᵏ in place of exp(x).

        That is no larger, since exp(x/k) ≥ 1 + x/k, if the proof shows that 1 + x/k ≥ 0. A factor between 0 and the
        goal's will do, if the proof also shows that the term of the start which it multiplies is nonnegative."""
        goal, symbols = self.goal, self.symbols
        atom, x = symbols.atoms.get(repr(goal.factor)), logarithm(symbols, goal.factor)
        if self.claim.lemma:
            raise Unsupported("a smaller factor in a lemma")
        if x is not None:
            symbols.promises.append(1 + x / k)
            smaller = (1 + x / k) ** k
        elif atom is not None and atom.word == "Max":
            smaller = atom.arguments[k - 1]
            symbols.promises.append(goal.factor - smaller)
        else:
            raise Unsupported("a factor that is neither a Max nor an exponential")
        self._take_smaller(replace(goal, factor=smaller))

    def contract(self, plan: Contraction) -> None:
        self._take_smaller(contracted(self.symbols, self.goal, plan, 1 / self.share))

    def _take_smaller(self, goal: Goal) -> None:
        """A goal with a smaller factor needs `initial` to be nonnegative."""
        self.goal, problem = goal, self.problem()
        self.conclude_at_the_start("smaller factor", problem, self.any_state(problem, first=True))

    @cached_property
    def interpreter(self) -> Interpreter[Value]:
        return Interpreter(self.program, self.arithmetic)

    def problem(self) -> Problem:
        """For a further obligation."""
        return Problem(self.arithmetic)

    def past(self, problem: Problem, state: Mapping[str, Vector], slot: str, entry: Value | None) -> Vector:
        return state[slot]

    def tick(self) -> Tick[Value]:
        epoch = self.symbols.now + 1 if self.claim.clock == "epochs" else None
        return Tick(Ratio.symbol(STEP) * self.share, self.share, t=epoch)

    def vectors(self, state: ProgramState[Value]) -> State:
        return {name: as_vector(value) for name, value in state.items() if not isinstance(value, tuple)}

    def point(self, state: Mapping[str, Vector]) -> Vector:
        return sum((state[name] for name in self.iterates), Vector())

    def started_at(self, problem: Problem, point: Vector) -> State:
        step = Ratio.symbol(STEP) * self.share if self.symbols.constant_steps else None
        blocks = tuple(point.block(block) for block in problem.blocks)
        return self.vectors(self.interpreter.start(blocks, problem.scope(), Tick[Value](step, self.share)))  # type: ignore[arg-type]

    def weight(self, name: str) -> Ratio:
        """How much of the iterate a slot starts with: 1 for a point, and 0 for a direction."""
        first = self.started_at(self.problem(), unknown("w", (0, 1)))[name]
        return as_ratio(first.terms.get(Basis("w", self.blocks[name]), ZERO))

    def any_state(self, problem: Problem, first: bool = False) -> State:
        """Any state between two ticks, or the first."""
        point = unknown("the iterate", problem.blocks) + (problem.solution_point if problem.has_solution else Vector())
        started = self.started_at(problem, point)
        for name, block in self.blocks.items():
            if not first and name not in (*self.iterates, *self.tied):
                started[name] = point.block(block) * self.weight(name) + basis_vector(f"{name}₀", block)
        return started

    def tie_buffers(self, last_lines: Callable[[Problem, State], State]) -> None:
        """Finds the buffers that the last lines of a tick always set as the start does."""
        problem = self.problem()
        after = last_lines(problem, {name: basis_vector(f"any {name}", block) for name, block in self.blocks.items()})
        again = self.started_at(problem, self.point(after))
        self.tied = {
            name for name in self.blocks if name not in self.iterates and same_vector(after[name], again[name])
        }

    def offsets(self, problem: Problem, state: State) -> dict[str, tuple[Vector, int]]:
        """The vectors of a state that do not change when the problem is translated, each with its block."""
        found = {}
        for name, block in self.blocks.items():
            if name in self.iterates and problem.has_solution:
                found[f"{name} − {name}*"] = state[name] - problem.solution_point.block(block), block
            elif name not in (*self.iterates, *self.tied):
                found[name] = state[name] - coordinate(self.point(state), block) * self.weight(name), block
        return found

    def _features(self, problem: Problem, state: State) -> dict[str, Form]:
        point, vectors, scalars = self.point(state), self.offsets(problem, state), dict[str, Form]()
        has_envelope = bool(self.claim.words & {"Phi", "grad_Phi"})
        if self.features.gradients:
            vectors |= {
                "∇F" + "′" * block: (coordinate(problem.at(point).gradient, block), block) for block in problem.blocks
            }
            vectors |= {"∇Φ": (problem.envelope.at(coordinate(point, 0)).gradient, 0)} if has_envelope else {}
            vectors |= (
                {"∇F(w*)": (problem.solution().gradient, 0)} if problem.regularised and problem.has_solution else {}
            )
        if self.features.values and has_envelope:
            top = problem.envelope.at(coordinate(point, 0)).value
            scalars = {"Φ − Φ*": top - problem.infimum(), "Φ − F": top - problem.at(point).value}
        elif self.features.values and problem.has_infimum and not self.claim.game:
            gap = problem.at(point).value - problem.infimum()
            scalars = {"the gap": gap + problem.psi(point) if problem.regularised else gap}
        scalars |= {str(constant): scalar(UNIT) * constant for constant in (*self.constants, *self._savings())}
        return quadratic(vectors) | scalars

    def _savings(self) -> tuple[Ratio, ...]:
        """Each c and c·T. With t in V, no tick may be left out or stand for one step of an epoch."""
        savings, symbols = self.features.savings, self.symbols
        if savings and (self.goal.every_step or not symbols.constant_steps):
            raise Unsupported("a saving with changing steps, or with a factor in each step")
        if any(not symbols.lasts(number) or symbols.depends_on(number) & self.inner for number in savings):
            raise Unsupported("a saving that does not keep its value through the run")
        return (*savings, *(number * symbols.names["T"] for number in savings))

    def potential(
        self, obligation: str, problem: Problem, state: State, time: Ratio, factor: Ratio, slope: bool = False
    ) -> None:
        """Adds factor·V, or with `slope` V₁, to an obligation."""
        if self.claim.lemma:
            return
        for feature, form in self._features(problem, state).items():
            step = self.step_weight(feature)
            if slope:
                step = ZERO if step == ONE else ONE
            is_saving = feature in map(str, self.features.savings)
            for power in range(max(self.features.time_degree, is_saving) + 1):
                name = f"V[{feature}]" + (f" t^{power}" if power else "")
                self.obligations.unknowns[name] = Unknown(independent_of=self.symbols.varying | self.inner)
                self.obligations.add(obligation, name, form * (factor * step * time**power))

    def step_weight(self, feature: str) -> Ratio:
        """ηᵏ for a feature of V₁, and 1 for one of V₀."""
        in_slope = self._weighted_by_step() and feature.startswith("⟨") and "*" not in feature
        return Ratio.symbol(STEP) ** self.features.step_power if in_slope else ONE

    def _weighted_by_step(self) -> bool:
        return self.symbols.falling_steps and self.features.step_power > 0 and not self.claim.lemma

    def form(
        self,
        terms: Terms,
        problem: Problem,
        moments: Mapping[Moment, Mapping[str, Vector]],
        scope: Scope[Value] | None = None,
    ) -> Form:
        """The terms, which may speak of the run only at these moments."""

        def past(slot: str, tick: Ratio, inner: Ratio | None, entry: Value | None) -> Value:
            if slot not in moments.get((tick, inner), {}):
                raise Unsupported("an iterate that this kind of induction does not hold")
            return self.past(problem, moments[tick, inner], slot, entry)

        scope = (scope or problem.scope() | {"t": self.symbols.now}).with_oracles({PAST: past})
        values = ((self.arithmetic.value(expr, scope, problem.series), weight) for expr, weight in terms.items())
        return sum((as_form(value) * weight for value, weight in values), Form())

    def conclude(self, obligation: str, problem: Problem, known: Form, facts: list[Fact] | None = None) -> None:
        self.problems[obligation] = problem
        self.obligations.add(obligation, KNOWN, known)
        self.obligations.may_use(obligation, problem.facts() if facts is None else facts, self.inner)

    def conclude_at_the_start(self, obligation: str, problem: Problem, first: State, factor: Ratio = ONE) -> None:
        """Adds factor·initial. Only such an obligation may use what is assumed of the first iterates."""
        known = self.form(self.goal.initial, problem, {(ZERO, None): first}) * factor
        self.conclude(obligation, problem, known, problem.facts({name: first[name] for name in self.iterates}))

    def allow_constants(self, facts: list[Fact]) -> list[Ratio]:
        """The constant terms of the facts, such as σ², that keep their values through the run."""
        found = [as_ratio(fact.form.scalars[UNIT]) for fact in facts if UNIT in fact.form.scalars]
        return list(
            dict.fromkeys(c for c in found if not self.symbols.depends_on(c) & (self.symbols.varying | self.inner))
        )

    def system(self, start: bool = True) -> System:
        """Adds the inequalities at the two ends of the run, or without `start` only that at its end.

        It also adds the signs that the argument has taken for granted: the factor's, each promise's, and that of V₁."""
        goal, ticks = self.goal, self.symbols.names["T"]
        if goal.factor != ONE:
            self.obligations.add("the factor", KNOWN, scalar(UNIT) * goal.factor)
        if not start and not self.symbols.box.positive(ticks):
            raise Unsupported("a run that may have no tick")
        if start and not self.claim.lemma:
            problem = self.problem()
            state = self.any_state(problem, first=True)
            self.potential("start", problem, state, ZERO, -ONE)
            self.conclude_at_the_start("start", problem, state)
        if not self.claim.lemma:
            problem = self.problem()
            state = self.any_state(problem)
            self.potential("finish", problem, state, ticks, ONE)
            self.conclude("finish", problem, self.form(goal.final, problem, {(ticks, None): state}))
        if self._weighted_by_step():
            problem = self.problem()
            self.potential("smaller step", problem, self.any_state(problem), self.symbols.now + 1, ONE, slope=True)
            self.conclude("smaller step", problem, Form())
        # Last, since the evaluation of any term may add a promise.
        for index, promise in enumerate(dict.fromkeys(self.symbols.promises)):
            self.obligations.add(f"sign {index + 1}", KNOWN, scalar(UNIT) * promise)
        return replace(self.obligations.system(self.symbols.region), origin=self)


def quadratic(vectors: Mapping[str, tuple[Vector, int]]) -> dict[str, Form]:
    return products(
        {name: pair[0] for name, pair in vectors.items()}, {name: pair[1] for name, pair in vectors.items()}
    )
