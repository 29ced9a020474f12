"""A proof method: one epoch of a permutation, for every n at once. The position in the epoch is a parameter.

`motion` writes the state after a share s of the epoch with a few vectors. An inner potential P(s) is quadratic in
those, linear in some sums of scalars, and a polynomial in s. With h = b/n, the obligations are

    step:   P(s + h) ≤ P(s) + h·(the goal's terms that are means over the steps),
    epoch:  V(after) − factor·V(before) − (the goal's other terms) ≤ P(1) − P(0).

If the factor applies in each step, then P(0) ≤ V(before), P(s + h) ≤ factor·P(s) and V(after) ≤ P(1).

A step may use the facts of `permutation`. At the end each component has been used once, so N = 0, h·Σ‖ξ‖² is at most
the variance, and the components' values at a fixed point add up to F there."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

from shufflecheck.kernel.gram.facts import Fact, Sample, at_most
from shufflecheck.kernel.gram.linear import UNIT, Form, Vector, dot, scalar, square
from shufflecheck.kernel.whole import box
from shufflecheck.kernel.whole.contraction import Contraction
from shufflecheck.kernel.whole.goal import Terms, added, linear_terms, logarithm
from shufflecheck.kernel.whole.induction import Features, Induction, Moment, State, quadratic
from shufflecheck.kernel.whole.motion import Anchor, Description, Frame, Moving, Sums, in_block
from shufflecheck.kernel.whole.permutation import bounded_sums, component_facts, order_facts
from shufflecheck.kernel.whole.problem import Problem, unknown
from shufflecheck.kernel.whole.ratio import ONE, ZERO, Ratio
from shufflecheck.kernel.whole.system import System, Unknown
from shufflecheck.kernel.whole.values import may_end_the_run
from shufflecheck.language.claim import Claim
from shufflecheck.language.expr import Past, Series, nodes
from shufflecheck_problems.errors import Unsupported

POSITION = "_position"
"""It runs from 0 at an epoch's first step to 1 at its last, so s = position·(1 − h)."""


@dataclass(frozen=True)
class EpochPlan:
    """Choices that decide whether a proof is found, and never whether it is right."""

    method: Literal["epoch"] = "epoch"
    anchor: Anchor = "start"
    compare_with: tuple[Literal["start", "end", "solution"], ...] = ()
    """Further points at which each step's component is compared, by its values."""
    frozen_path: bool = False
    """Whether it is also compared at the point that the steps so far would reach from the anchor with its gradients."""
    moving: Moving = "sums"
    """What P knows of the slots that move: the sums E, or each slot with or without its multiple of N."""
    noise: bool = False
    """Whether P has the vector N."""
    jensen: bool = False
    """Whether P has h·Σ‖e‖² in place of each sum E, for which Jensen's inequality gives ‖E‖² ≤ s·h·Σ‖e‖²."""
    linear_rate: bool = True
    """Whether 1 − x stands in for a factor exp(−x)."""
    degree: Literal[0, 1, 2, 3] = 2
    """Of P in s. The multipliers of a step have one less."""
    features: Features = field(default_factory=Features)
    contraction: Contraction | None = None


@dataclass(frozen=True)
class _Progress:
    """What P is a function of, besides the frame."""

    s: Ratio
    sums: Sums
    totals: Mapping[str, Form]
    """The sums of scalars so far."""
    end: Vector
    """The point at which the epoch will end."""


def _above_tangent(sample: Sample, anchor: Sample) -> Form:
    return sample.value - anchor.value - dot(anchor.gradient, sample.point - anchor.point)


class _Epoch:
    def __init__(self, claim: Claim, plan: EpochPlan) -> None:
        if claim.clock != "epochs" or not claim.order.permutes:
            raise Unsupported("an order or a clock without epochs of permutations")
        self.plan = plan
        self.induction = induction = Induction(claim, plan.features, frozenset({POSITION}))
        symbols = induction.symbols
        if plan.contraction is not None:
            induction.contract(plan.contraction)
        elif plan.linear_rate and not claim.lemma and logarithm(symbols, induction.goal.factor) is not None:
            induction.lower_factor(1)
        self.obligations, self.goal = induction.obligations, induction.goal
        if self.goal.rule == "sum" and plan.features.time_degree and symbols.box.positive(symbols.names["T"]):
            symbols.require(symbols.names["T"] - 1 - symbols.now)
        self.h = induction.share
        self.s = symbols.variable(POSITION, box.UNIT) * (1 - self.h)

        induction.tie_buffers(self._end_epoch)
        self.description = Description(induction, plan.anchor, plan.moving)
        idle = all(motion.idle for motion in self.description.motions.values())
        induction.skip_zero_steps(idle=idle and not induction.program.end_epoch)
        if self.goal.factor != ONE or plan.features.time_degree:
            induction.constants = induction.allow_constants(self._frame().problem.facts())
        self.constants: list[Ratio] = []
        """The constants of which P may hold a multiple."""

        self.running: dict[Series, Ratio] = {}
        self.other_terms: Terms = {}
        for expr, coefficient in self.goal.tick.items():
            if isinstance(expr, Series) and any(isinstance(n, Past) and n.inner is not None for n in nodes(expr)):
                self.running[expr] = coefficient
            else:
                self.other_terms[expr] = coefficient

        self.squared_noises = {
            in_block("‖ξ‖²", block): block for block in self.description.noises.values() if plan.noise
        }
        self.squared_changes = sorted(self.description.changes) if plan.jensen else []
        self.totals = [*(f"f at the {name}" for name in plan.compare_with), *self.squared_noises, *self.squared_changes]
        """The scalars whose sums P holds."""

    def _frame(self) -> Frame:
        return Frame(self.induction, self.plan.anchor)

    def _end_epoch(self, problem: Problem, state: State) -> State:
        induction = self.induction
        return induction.vectors(induction.interpreter.end_epoch(state, problem.scope(), induction.tick()))

    def _compared(self, frame: Frame, end: Vector) -> dict[str, Vector]:
        if "solution" in self.plan.compare_with:
            frame.problem.solution()
        points = {"start": self.induction.point(frame.start), "end": end, "solution": frame.problem.solution_point}
        return {name: points[name] for name in self.plan.compare_with}

    def _inner_potential(self, obligation: str, frame: Frame, at: _Progress, factor: Ratio) -> None:
        """Adds factor·P to an obligation."""
        plan, fixed = self.plan, frame.offsets | frame.gradients | frame.deviations
        for block in frame.problem.blocks if "end" in plan.compare_with else ():
            fixed[in_block("w⁺ − a", block)] = (at.end - frame.anchor.point).block(block), block
        left_out = {*self.squared_changes, *(() if plan.noise else self.description.noises)}
        moving = {
            name: (at.sums[name], block) for name, block in self.description.blocks.items() if name not in left_out
        }
        constant = quadratic(fixed) | {str(number): scalar(UNIT) * number for number in self.constants}
        for feature, form in {**quadratic(fixed | moving), **constant, **at.totals}.items():
            degree: int = plan.degree
            if feature in constant and degree > 0:
                degree += 1
            elif feature in at.totals and feature not in self.squared_changes:
                degree = 0
            for power in range(degree + 1):
                name = f"P[{feature}] s^{power}"
                self.obligations.unknowns[name] = Unknown(independent_of=frozenset({POSITION}))
                self.obligations.add(obligation, name, form * (factor * at.s**power))

    def _jensen(self, at: _Progress) -> Iterator[Fact]:
        """‖E‖² ≤ s·h·Σ‖e‖²."""
        for name in self.squared_changes:
            yield at_most(f"Jensen[{name}]", square(at.sums[name]), at.totals[name] * at.s)
            yield Fact(f"squares[{name}]", at.totals[name])

    def step(self) -> None:
        """The obligation (factor·P(s) − P(s + h))/h + (the step's terms of the goal) ≥ 0, for any values of the sums.

        The factor is 1 unless it applies in each step."""
        induction, description, plan, h, s = self.induction, self.description, self.plan, self.h, self.s
        frame = self._frame()
        problem, component, samples_before = frame.problem, frame.component, len(frame.problem.mean.samples)
        end = frame.anchor.point + unknown("w⁺ − a", problem.blocks)
        before = _Progress(s, description.unknown_sums(), {name: scalar(f"Σ {name}") for name in self.totals}, end)
        state = description.state(frame, s, before.sums)
        stepped = frame.step(state)
        gradients = [sample.gradient for sample in component.samples[1:]]
        known = self._running_terms(frame, state, stepped, end)
        uses_mean = len(problem.mean.samples) > samples_before or len(problem.regulariser.samples) > 1

        if plan.frozen_path:
            only_noise = description.zero_sums() | {name: before.sums[name] for name in description.noises}
            there = induction.point(description.state(frame, s, only_noise))
            first = induction.point(description.state(frame, ZERO, description.zero_sums()))
            component.at(frame.anchor.point + there - first, "frozen path")
        increments = description.increments(frame)
        terms = {name: square(increments[name]) for name in self.squared_changes}
        terms |= {name: square(frame.deviation.block(block)) for name, block in self.squared_noises.items()}
        for name, point in self._compared(frame, end).items():
            # An epoch's start and end are near the point of its last gradient, and the solution is not.
            sample = component.at(point, name, near=0 if name == "solution" else len(gradients))
            terms[f"f at the {name}"] = _above_tangent(sample, component.samples[0])
        sums = {name: vector + increments.get(name, Vector()) * h for name, vector in before.sums.items()}
        totals = {name: total + terms[name] * h for name, total in before.totals.items()}
        after = _Progress(s + h, description.matched(frame, s + h, sums, stepped), totals, end)

        facts = [
            *self._jensen(before),
            *order_facts(frame, plan.anchor, before.sums, s if plan.degree else None, self._needs_one_draw(frame)),
            *component_facts(frame, values=bool(plan.compare_with) or plan.frozen_path),
            *bounded_sums(frame, before.sums, s, gradients),
            *(problem.facts() if uses_mean or self.goal.every_step else ()),
        ]
        self.constants = induction.allow_constants(facts)
        self._inner_potential("step", frame, before, (self.goal.factor if self.goal.every_step else ONE) / h)
        self._inner_potential("step", frame, after, -1 / h)
        induction.conclude("step", problem, known, [part for fact in facts for part in self._by_position(fact)])

    def _needs_one_draw(self, frame: Frame) -> bool:
        """Whether a single ξ, and not only their sum, plays a part."""
        in_a_point = any(basis.name == "ξ" for sample in frame.component.samples for basis in sample.point.terms)
        in_a_slot = any(not motion.noise for motion in self.description.motions.values())
        return in_a_point or in_a_slot or self.plan.noise or bool(self.running)

    def _by_position(self, fact: Fact) -> Iterator[Fact]:
        """The fact times each term of a Bernstein basis, so that its multiplier is a polynomial in the position."""
        position, degree = Ratio.symbol(POSITION), max(self.plan.degree - 1, int(fact.equation))
        for k in range(degree + 1):
            yield Fact(f"{fact.name} {k}", fact.form * (position**k * (1 - position) ** (degree - k)), fact.equation)

    def _running_terms(self, frame: Frame, state: State, stepped: State, end: Vector) -> Form:
        """One step's share of the goal's means over the steps."""
        induction, now, done = self.induction, self.induction.symbols.now, self.s / self.h
        moments: dict[Moment, State] = {(now, None): frame.start, (now, ZERO): frame.start}
        moments |= {(now, done): state, (now, done + 1): stepped}
        if "end" in self.plan.compare_with:
            moments[now + 1, None] = {name: end.block(block) for block, name in enumerate(induction.iterates)}
        total, scope = Form(), frame.problem.scope() | {"t": now}
        for series, coefficient in self.running.items():
            first = induction.arithmetic.static(series.first, scope)
            count = induction.arithmetic.static(series.last, scope) - first + 1
            if series.word not in ("Sum", "Mean") or count != 1 / self.h or first not in (ZERO, ONE):
                raise Unsupported(f"a {series.word} inside an epoch, other than a sum or a mean over all its steps")
            inside = scope | {series.index: done + first}
            terms = added({}, linear_terms(series.body, induction.arithmetic, inside), coefficient)
            total += induction.form(terms, frame.problem, moments, inside) * (count if series.word == "Sum" else ONE)
        return total

    def _opening(self, obligation: str, frame: Frame, end: Vector) -> Form:
        """Adds factor·V(before) − P(0), and returns what a lemma has in place of V."""
        induction, now = self.induction, self.induction.symbols.now
        sums = self.description.matched(frame, ZERO, self.description.zero_sums(), frame.start)
        self._inner_potential(obligation, frame, _Progress(ZERO, sums, dict.fromkeys(self.totals, Form()), end), -ONE)
        factor = ONE if self.goal.every_step else self.goal.factor
        induction.potential(obligation, frame.problem, frame.start, now, factor)
        if not induction.claim.lemma:
            return Form()
        return induction.form(self.goal.initial, frame.problem, {(now, None): frame.start})

    def epoch(self) -> None:
        """The obligation that ties P to V. At s = 1 the noise N is 0, and the other sums have any values."""
        induction, description, now = self.induction, self.description, self.induction.symbols.now
        frame = self._frame()
        problem = frame.problem
        sums = description.unknown_sums() | dict.fromkeys(description.noises, Vector())
        reached = description.state(frame, ONE, sums)
        after = self._end_epoch(problem, reached)
        end = induction.point(after)
        totals = {name: scalar(f"Σ {name}") for name in self.totals}
        for name, point in self._compared(frame, end).items():
            totals[f"f at the {name}"] = _above_tangent(problem.at(point), frame.anchor)
        last = _Progress(ONE, sums, totals, end)
        self._inner_potential("epoch", frame, last, ONE)
        induction.potential("epoch", problem, after, now + 1, -ONE)

        moments: dict[Moment, State] = {(now, None): frame.start, (now, ZERO): frame.start}
        moments |= {(now, 1 / self.h): reached, (now + 1, None): after, (now + 1, ZERO): after}
        terms = added(self.other_terms, self.goal.final if induction.claim.lemma else {})
        known = induction.form(terms, problem, moments)
        if self.goal.every_step:
            first = self._frame()
            opened = self._opening("opening", first, first.anchor.point + unknown("w⁺ − a", problem.blocks))
            induction.conclude("opening", first.problem, opened)
        else:
            known += self._opening("epoch", frame, end)
        facts = [at_most(f"mean of {name}", totals[name], frame.variance(b)) for name, b in self.squared_noises.items()]
        induction.conclude("epoch", problem, known, [*facts, *self._jensen(last), *problem.facts()])


def derive(claim: Claim, plan: EpochPlan) -> System:
    epoch = _Epoch(claim, plan)
    epoch.step()
    epoch.epoch()
    if may_end_the_run(claim):
        epoch.induction.symbols.refuse_changing_roots(known=epoch.induction.atoms_of_the_claim)
    return epoch.induction.system()
