"""One step that needs no position in an epoch: its batch is drawn afresh, or there is only one component.

The step is run on any state, and its obligation is that of the `Goal`: in expectation over the batch,

    V(after) ≤ factor·V(before) + tick.

A lemma has no V, and with one component it may speak of several steps in a row."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from shufflecheck.kernel.gram.linear import UNIT, Basis, Form, Vector, basis_vector, dot, scalar, square
from shufflecheck.kernel.whole.contraction import Contraction
from shufflecheck.kernel.whole.draw import BATCH, DRAWN, Draw, has_part, in_components
from shufflecheck.kernel.whole.forms import as_ratio
from shufflecheck.kernel.whole.goal import Terms, added, logarithm
from shufflecheck.kernel.whole.induction import Features, Induction, Moment, State
from shufflecheck.kernel.whole.problem import COMPONENT, DEVIATIONS, Problem
from shufflecheck.kernel.whole.ratio import ONE, ZERO, Ratio
from shufflecheck.kernel.whole.symbols import POSITIVE, Atom, Symbols
from shufflecheck.kernel.whole.system import KNOWN, System
from shufflecheck.kernel.whole.values import Value, as_form, as_vector
from shufflecheck.language.claim import Claim
from shufflecheck.language.evaluate import PAST, Scope
from shufflecheck.language.expr import EVERY_COMPONENT, OF_THE_STEP, Expr, Local, Past, nodes, number, with_children
from shufflecheck.language.orders import Law
from shufflecheck.language.program import Line, Tick
from shufflecheck_problems.errors import Unsupported

MAX_STEPS = 4
"""That one lemma may span."""
_OF_THE_BATCH = frozenset({"grad", "batch_x", "batch_y"})


@dataclass(frozen=True)
class StepPlan:
    """Choices that decide whether a proof is found, and never whether it is right."""

    method: Literal["step"] = "step"
    single: bool = False
    """Whether n = 1 is used. The proof must then show it."""
    quadratic: bool = False
    """Whether it is used that F's smoothness is at most μ. The proof must then show it."""
    noiseless: bool = False
    """Whether σ* = 0 is used. The proof must then show it."""
    growth: Ratio = ONE
    """If the bound has a power qᵀ with q ≥ 1, this may be q. After t ticks, V then has the factor q^(T − t)."""
    smaller_factor: Literal[0, 1, 2] = 0
    """If the goal's factor is a Max, 1 or 2 puts that side in its place. If it is exp(x), k puts (1 + x/k)ᵏ there."""
    first_apart: bool = False
    """Whether the first step has an obligation of its own, so that V need only fit from then on."""
    shift: Ratio = ZERO
    """V may also hold the gap at w + shift·m, for the first buffer m, such as the iterate before."""
    features: Features = field(default_factory=Features)
    contraction: Contraction | None = None


def _entries_as_past(expr: Expr) -> Expr:
    """Inside a method, a table is read through the oracle of the run."""
    if isinstance(expr, Local) and expr.entry is not None:
        return Past(expr.name, expr.shape, number(0), None, expr.entry)
    return with_children(expr, _entries_as_past)


def grows(symbols: Symbols, base: Ratio) -> bool:
    """Whether it is evidently at least 1, as exp(x) is if x is at least 0."""
    x = logarithm(symbols, base)
    return symbols.box.nonnegative(base - 1 if x is None else x)


def _as_draw(problem: Problem) -> Draw:
    assert isinstance(problem, Draw)
    return problem


class Steps(Induction):
    takes_tables = True

    def __init__(self, claim: Claim, plan: StepPlan) -> None:
        super().__init__(claim, plan.features)
        self.plan = plan
        self.tables = [slot.name for slot in self.program.slots if slot.table]
        self.as_written: dict[str, dict[str, Form]] = {}
        """The forms while they still speak of the batch, for display."""
        if plan.contraction is not None:
            self.contract(plan.contraction)
        elif plan.smaller_factor:
            self.lower_factor(plan.smaller_factor)
        self._check_clock()
        self.weights = self._growth_weights()
        if plan.single:
            self.obligations.add("one component", KNOWN, scalar(UNIT) * (1 - self.symbols.names["n"]))
        if plan.quadratic:
            excess = self.problem().smoothness[0] - self.symbols.names["mu"]
            self.obligations.add("one curvature", KNOWN, scalar(UNIT) * -excess)
        if plan.noiseless:
            noise = self.problem().names["sigma_star"]
            self.obligations.add("no noise", KNOWN, scalar(UNIT) * -noise)
        if self.goal.factor != ONE or plan.features.time_degree:
            problem = self.problem()
            state = self.any_state(problem)
            problem.typical(self.point(state))
            self.constants = self.allow_constants(problem.facts())

    def _check_clock(self) -> None:
        """A tick must be one step, unless the goal's factor applies in each step and nothing else counts them."""
        claim, program = self.claim, self.program
        if not claim.symmetric:
            raise Unsupported("a claim that treats some component apart from the others")
        if self.plan.single:
            return
        draws = program.words & _OF_THE_BATCH or OF_THE_STEP["i"] in program.names
        if draws and claim.order.laws not in ({Law.REPLACEMENT}, {Law.SUBSETS}):
            raise Unsupported("a step whose batch depends on the earlier ones")
        if program.end_epoch:
            raise Unsupported("lines at the end of an epoch of several steps")
        stepwise = self.goal.every_step and self.symbols.constant_steps and not self.features.time_degree
        if claim.clock == "epochs" and (claim.lemma or not stepwise):
            raise Unsupported("a bound that counts epochs of several steps")

    def _growth_weights(self) -> dict[Ratio, Ratio]:
        """q^(T − t) at each time t that an obligation speaks of.

        In a tick of the run t + 1 ≤ T, so q^(T − t − 1) lies between 1 and qᵀ."""
        symbols, base = self.symbols, self.plan.growth
        if base == ONE:
            return {}
        ticks, now = symbols.names["T"], symbols.now
        if self.goal.rule != "sum" or not symbols.lasts(base) or not grows(symbols, base):
            raise Unsupported("a growth that may be below 1")
        whole = symbols.power(base, ticks)
        left = symbols.atom(Atom("power", (base, ticks - now - 1), below=(ONE,), above=(whole,)), POSITIVE)
        return {ZERO: whole, now: left * base, now + 1: left, ticks: ONE}

    def problem(self) -> Draw:
        return Draw(self.arithmetic, self.plan.single, self.plan.quadratic, self.plan.noiseless)

    def potential(
        self, obligation: str, problem: Problem, state: State, time: Ratio, factor: Ratio, slope: bool = False
    ) -> None:
        super().potential(obligation, problem, state, time, factor * self.weights.get(time, ONE), slope)

    def _run(self, lines: tuple[Line, ...], problem: Draw, state: State, scope: Scope[Value]) -> State:
        """The state after these lines. A table's typical entry may not depend on the batch, so a change to the drawn
        entry is kept beside it, as `table[i]`."""
        values: dict[str, Value] = dict(state)

        def entry(table: str, _tick: Value, _inner: None, index: Value) -> Vector:
            return problem.entry({name: v for name, v in values.items() if isinstance(v, Vector)}, table, index)

        scope = (scope | {EVERY_COMPONENT: COMPONENT}).with_oracles({PAST: entry}).with_state(values)
        for line in lines:
            changes: dict[str, Value] = {}
            for assignment in line:
                target, before = assignment.target, problem.entries_changed
                value = self.arithmetic.value(_entries_as_past(assignment.value), scope, problem.series)
                if target.entry is None:
                    changes[target.name] = value
                elif not assignment.fills_table:
                    if self.arithmetic.value(target.entry, scope) != DRAWN:
                        raise Unsupported("a change to another entry than the drawn one")
                    changes[f"{target.name}[i]"] = value
                elif (
                    f"{target.name}[i]" in values
                    or problem.entries_changed > before
                    or has_part(as_vector(value), BATCH)
                ):
                    raise Unsupported("a table that is filled again after a draw")
                else:
                    changes[target.name] = value
            values.update(changes)
        kept = [*self.blocks, *(f"{table}[i]" for table in self.tables)]
        return {name: as_vector(values[name]) for name in kept if name in values}

    def started_at(self, problem: Problem, point: Vector) -> State:
        lr = self.symbols.step(ONE) * self.share
        scope = problem.scope() | Tick[Value](lr, self.share).names()
        state = {name: point.block(block) for block, name in enumerate(self.iterates)}
        return self._run(self.program.start, _as_draw(problem), state, scope)

    def any_state(self, problem: Problem, first: bool = False) -> State:
        if first:
            return super().any_state(problem, first)
        # A buffer of a game may be called w, so each vector takes the name of its own slot.
        state = {name: basis_vector(f"{name}₀", block) for block, name in enumerate(self.iterates)}
        if problem.has_solution:
            state = {name: vector + problem.solution_point.block(self.blocks[name]) for name, vector in state.items()}
        point = self.point(state)
        problem.at(point)
        for name, block in self.blocks.items():
            if name not in self.iterates:
                state[name] = point.block(block) * self.weight(name) + basis_vector(f"{name}₀", block)
            if name in self.tables and not self.plan.single:
                state[name] += basis_vector(f"{name}₀", block + DEVIATIONS)
        return state

    def offsets(self, problem: Problem, state: State) -> dict[str, tuple[Vector, int]]:
        return {name: pair for name, pair in super().offsets(problem, state).items() if name not in self.tables}

    def _features(self, problem: Problem, state: State) -> dict[str, Form]:
        features, draw = super()._features(problem, state), _as_draw(problem)
        if self.goal.rule == "sum" and self.goal.final and problem.has_infimum:
            features["the infimum"] = problem.infimum()
        if self.plan.shift:
            features["the shifted gap"] = self._shifted_gap(draw, state)
        for table in self.tables if problem.has_solution and not self.claim.game else ():
            for name in self._of_entry(draw, state, table, COMPONENT):
                mean = draw.mean_over_components(lambda j: self._of_entry(draw, state, table, j)[name])  # noqa: B023
                features[f"mean {name}"] = as_form(mean)
        return features

    def _shifted_gap(self, problem: Draw, state: State) -> Form:
        buffers = [vector for name, (vector, _) in self.offsets(problem, state).items() if name in self.blocks]
        symbols, shift = self.symbols, self.plan.shift
        lasting = symbols.box.defined(shift) and not symbols.depends_on(shift) & symbols.varying
        if self.claim.game or problem.regularised or not (buffers and problem.has_infimum and lasting):
            raise Unsupported("a shifted gap in this claim")
        return problem.at(state["w"] + buffers[0] * shift).value - problem.infimum()

    def momentum(self) -> tuple[Ratio, Ratio]:
        """a and u, if the first buffer m becomes a·m, and w moves by u·m, apart from gradients. For the search."""
        problem = self.problem()
        before = self.any_state(problem)
        after = self._stepped(problem, before, self.symbols.now + 1)
        name = list(self.blocks)[1]
        parts = (self.offsets(problem, after)[name][0], after["w"])
        a, u = (as_ratio(vector.terms.get(Basis(f"{name}₀"), ZERO)) for vector in parts)
        return a, u

    def _of_entry(self, problem: Draw, state: State, table: str, index: Ratio) -> dict[str, Form]:
        """How far an entry, which is a point or else a gradient, is from its value at the solution."""
        entry, best = problem.entry(state, table, index), problem.component(index, problem.solution_point)
        if self.weight(table) != 1:
            return {f"‖{table}[j] − ∇f(w*)‖²": square(entry - best.gradient)}
        sample = problem.component(index, entry)
        return {
            f"‖{table}[j] − w*‖²": square(entry - best.point),
            f"‖∇f({table}[j]) − ∇f(w*)‖²": square(sample.gradient - best.gradient),
            f"D({table}[j], w*)": sample.value - best.value - dot(best.gradient, entry - best.point),
        }

    def past(self, problem: Problem, state: Mapping[str, Vector], slot: str, entry: Value | None) -> Vector:
        return state[slot] if entry is None else _as_draw(problem).entry(state, slot, entry)

    def _stepped(self, problem: Draw, state: State, tick: Ratio) -> State:
        """After tick number `tick`."""
        single = self.plan.single
        count = tick if single or self.claim.clock == "steps" else None
        lr = self.symbols.step(tick) * self.share
        names = Tick[Value](lr, self.share, k=count, t=tick if single else None, i=DRAWN).names()
        scope = problem.scope().with_oracles(problem.batch_oracles()) | names
        state = self._run(self.program.step, problem, state, scope)
        if single:
            # The one entry is the whole table.
            state |= {table: state.pop(f"{table}[i]") for table in self.tables if f"{table}[i]" in state}
        return self._run(self.program.end_epoch, problem, state, scope)

    def _window(self, terms: Terms) -> range:
        """The ticks that the terms speak of, counted from the present one."""
        scope = self.arithmetic.scope | {"t": self.symbols.now}
        ticks = [node.tick for expr in terms for node in nodes(expr) if isinstance(node, Past)]
        offsets = [self.arithmetic.whole(self.arithmetic.static(tick, scope) - self.symbols.now) for tick in ticks]
        window = range(min([0, *offsets]), max(offsets, default=0) + 1) if self.claim.lemma else range(2)
        if len(window) > (MAX_STEPS + 1 if self.plan.single else 2):
            raise Unsupported(f"a lemma about {len(window) - 1} steps in a row")
        if not self.symbols.constant_steps and window != range(2):
            raise Unsupported("a lemma with changing steps that is not about one step")
        return window

    def step(self) -> None:
        goal, now, problem = self.goal, self.symbols.now, self.problem()
        terms = goal.tick
        if self.claim.lemma:
            terms = added(added(goal.tick, goal.final), goal.initial, goal.factor)
        window = self._window(terms)
        if self.plan.first_apart:
            self._first_step()
            now += 1
        state = self.any_state(problem)
        moments: dict[Moment, State] = {(now + window[0], None): state}
        for offset in window[1:]:
            moments[now + offset, None] = state = self._stepped(problem, state, now + offset)
        if not self.claim.lemma:
            self.potential("step", problem, moments[now, None], now, goal.factor)
            self.potential("step", problem, state, now + 1, -ONE)
        self.conclude("step", problem, self.form(terms, problem, moments))
        for obligation, parts in self.obligations.parts.items():
            self.as_written[obligation] = dict(parts)
            parts |= {unknown: in_components(form, self.variance_share()) for unknown, form in parts.items()}

    def _first_step(self) -> None:
        """V(after one step) ≤ factor·initial. The other steps then start after `now` + 1 ticks."""
        if self.claim.lemma or self.goal.rule == "sum" or not self.symbols.constant_steps:
            raise Unsupported("a first step that is set apart in a sum, in a lemma or with changing steps")
        problem = self.problem()
        state = self.any_state(problem, first=True)
        problem.at(self.point(state))
        self.potential("first step", problem, self._stepped(problem, state, ONE), ONE, -ONE)
        self.conclude_at_the_start("first step", problem, state, self.goal.factor)

    def variance_share(self) -> Ratio:
        n, b = self.symbols.names["n"], self.arithmetic.batch
        if self.claim.order.laws == {Law.SUBSETS} and not self.plan.single:
            return (n - b) / (b * (n - 1))
        return 1 / b


def derive(claim: Claim, plan: StepPlan) -> System:
    steps = Steps(claim, plan)
    steps.step()
    if plan.first_apart:
        steps.symbols.refuse_changing_roots(known=steps.atoms_of_the_claim)
    return steps.system(start=not plan.first_apart)
