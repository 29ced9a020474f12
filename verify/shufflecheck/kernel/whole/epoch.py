"""One epoch of a permutation, for every n at once. The position in the epoch is a parameter.

An epoch has 1/h steps, with h = b/n. After a share s of them, the state is written with a few vectors. With an *anchor*
a, which is the epoch's start or the solution, a step's gradient is ∇F(a) + ξ + e: the deviation ξ of its component at
a, and the change e from there. N = h·Σξ and E = h·Σe are their sums so far. An inner potential P(s) is quadratic in
such sums and in vectors that stay fixed through the epoch, and is a polynomial in s. The obligations are

    step:   P(s + h) ≤ P(s) + h·(the goal's terms that are means over the steps),
    epoch:  V(after) − factor·V(before) − (the goal's other terms) ≤ P(1) − P(0).

If the factor applies in each step, then P(0) ≤ V(before), P(s + h) ≤ factor·P(s) and V(after) ≤ P(1).

The order enters only through the facts below, where Var is the variance of the components' gradients at the anchor.

- Every permutation ends with N = 0, has h·Σ‖ξ‖² ≤ Var, so h‖ξ‖² ≤ Var, and ‖N‖² ≤ s(1 − s)·Var, and averages the
  components' values to F.
- A uniform permutation that is independent of the anchor has E‖ξ‖² ≤ Var and E‖N‖² = s(1 − s)·Var/(n − 1), which is at
  most s(1 − s)·Var·(n + 2)/n². Both ξ and N are then orthogonal, in expectation, to whatever it is independent of.

docs/whole-proofs.md proves them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import combinations, product
from typing import Literal

from shufflecheck.kernel.gram.facts import Fact, Sample, at_most
from shufflecheck.kernel.gram.linear import UNIT, Basis, Form, Vector, basis_vector, dot, same_vector, scalar, square
from shufflecheck.kernel.whole import box
from shufflecheck.kernel.whole.forms import as_ratio
from shufflecheck.kernel.whole.goal import Terms, added, linear_terms, without_exponential
from shufflecheck.kernel.whole.induction import Features, Induction, Moment, State, quadratic
from shufflecheck.kernel.whole.problem import DEVIATIONS, Function, Problem, curvature_facts, unknown
from shufflecheck.kernel.whole.ratio import ONE, ZERO, Ratio
from shufflecheck.kernel.whole.symbols import STEP
from shufflecheck.kernel.whole.system import System, Unknown
from shufflecheck.kernel.whole.values import Value, as_vector
from shufflecheck.language.claim import Claim
from shufflecheck.language.expr import Past, Series, nodes
from shufflecheck.language.orders import Law
from shufflecheck_problems.errors import Unsupported

POSITION = "_position"
"""It runs from 0 at an epoch's first step to 1 at its last, so s = position·(1 − h)."""


@dataclass(frozen=True)
class EpochPlan:
    """Choices that decide whether a proof is found, and never whether it is right."""

    method: Literal["epoch"] = "epoch"
    anchor: Literal["start", "solution"] = "start"
    compare_with: tuple[Literal["start", "end", "solution"], ...] = ()
    """Further points at which each step's component is compared, by its values."""
    frozen_path: bool = False
    """Whether it is also compared at the point that the steps so far would reach from the anchor with its gradients."""
    moving: Literal["sums", "slots less noise", "slots"] = "sums"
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


@dataclass(frozen=True)
class _Motion:
    """A slot is base + s·drift + noise·N + Σ coefficient·E, plus its own vector if it has no `sums`."""

    drift: Vector
    noise: Ratio
    sums: dict[Basis, Ratio] | None

    @property
    def idle(self) -> bool:
        """Whether a step of 0 leaves the slot alone."""
        speeds = [self.noise, *map(as_ratio, self.drift.terms.values()), *(self.sums or {}).values()]
        return self.sums is not None and not any(
            speed.numerator.at(STEP, 0) or STEP in speed.denominator.variables for speed in speeds
        )


class _Frame:
    """What stays fixed through an epoch. Every frame of a proof gives the same names to the same vectors."""

    def __init__(self, induction: Induction, plan: EpochPlan) -> None:
        self.problem = problem = Problem(induction.arithmetic)
        if plan.anchor == "solution":
            problem.solution()
        self.start = induction.any_state(problem)
        self.anchor = problem.solution() if plan.anchor == "solution" else problem.at(induction.point(self.start), "w₀")
        # With a factor in each step, the start's weight would fall exponentially, which no polynomial follows.
        self.fixed = {} if induction.goal.every_step else induction.offsets(problem, self.start)
        for block in problem.blocks:
            if self.anchor.gradient:
                self.fixed["∇F(a)" + "′" * block] = self.anchor.gradient.block(block), block
            deviations = problem.deviation(self.anchor).block(block + DEVIATIONS)
            self.fixed["ξ(a)" + "′" * block] = deviations, block + DEVIATIONS
        vectors = [self.anchor.point, self.anchor.gradient, *self.start.values()]
        self.known = {basis for vector in vectors for basis in vector.terms}
        """The basis vectors that are settled before the epoch's permutation is drawn."""
        self.deviation = unknown("ξ", problem.blocks)
        self.component = Function("f", problem.blocks)
        self.component.add(Sample("a", self.anchor.point, self.anchor.gradient + self.deviation, scalar("f(a)")))
        self.induction = induction

    def variance(self, block: int) -> Form:
        return square(self.problem.deviation(self.anchor).block(block + DEVIATIONS))

    def points(self, names: tuple[str, ...], end: Vector) -> dict[str, Vector]:
        if "solution" in names:
            self.problem.solution()
        points = {"start": self.induction.point(self.start), "end": end, "solution": self.problem.solution_point}
        return {name: points[name] for name in names}

    def step(self, state: State) -> State:
        def gradient(*parts: Value) -> Vector:
            return self.component.at(sum(map(as_vector, parts), Vector()), near=-1).gradient

        oracles = {
            "grad": gradient,
            "batch_x": lambda x, y: gradient(x, y).block(0),
            "batch_y": lambda x, y: gradient(x, y).block(1),
        }
        scope = self.problem.scope().with_oracles(oracles)
        return self.induction.vectors(self.induction.interpreter.step(state, scope, self.induction.tick()))


def _above_tangent(sample: Sample, anchor: Sample) -> Form:
    return sample.value - anchor.value - dot(anchor.gradient, sample.point - anchor.point)


class _Epoch:
    def __init__(self, claim: Claim, plan: EpochPlan) -> None:
        if claim.clock != "epochs" or not claim.order.permutes:
            raise Unsupported("an order or a clock without epochs of permutations")
        self.plan = plan
        self.induction = induction = Induction(claim, plan.features, frozenset({POSITION}))
        if plan.linear_rate:
            induction.goal = without_exponential(induction.symbols, induction.goal)
        if induction.goal.rule == "sum" and plan.features.time_degree:
            induction.symbols.require(induction.symbols.names["T"] - 1 - induction.symbols.now)
        self.obligations, self.goal = induction.obligations, induction.goal
        self.h = induction.share
        self.s = induction.symbols.variable(POSITION, box.UNIT) * (1 - self.h)
        induction.tie_buffers(self.end_epoch)
        self.motions = self._motions()
        induction.skip_zero_steps(idle=not induction.program.end_epoch and all(m.idle for m in self.motions.values()))
        if self.goal.factor != ONE or plan.features.time_degree:
            induction.constants = induction.allow_constants(_Frame(induction, plan).problem.facts())
        self.constants: list[Ratio] = []
        self.inside: Terms = {}
        self.outside: Terms = {}
        for expr, coefficient in self.goal.tick.items():
            has_inner = any(isinstance(node, Past) and node.inner is not None for node in nodes(expr))
            (self.inside if has_inner and isinstance(expr, Series) else self.outside)[expr] = coefficient

    def end_epoch(self, problem: Problem, state: State) -> State:
        induction = self.induction
        return induction.vectors(induction.interpreter.end_epoch(state, problem.scope(), induction.tick()))

    def _motions(self) -> dict[str, _Motion]:
        """A guess at how each slot moves, from one step at an arbitrary state. `step` checks it."""
        blocks = self.induction.blocks
        free = {name: basis_vector(f"any {name}", block) for name, block in blocks.items()}
        stepped = _Frame(self.induction, self.plan).step(free)
        moving = {name: free[name] for name in blocks if not same_vector(stepped[name], free[name])}
        frame = _Frame(self.induction, self.plan)
        stepped, motions = frame.step(frame.start | moving), {}
        for name in moving:
            speed = {basis: as_ratio(c) / self.h for basis, c in (stepped[name] - moving[name]).terms.items()}
            noise = speed.pop(Basis("ξ", blocks[name]), ZERO)
            drift = Vector({basis: speed.pop(basis) for basis in list(speed) if basis in frame.known})
            follows = {other for other in moving if moving[other].terms.keys() & speed.keys()}
            if follows - {name} or "n" in noise.variables or self.plan.moving == "slots":
                motions[name] = _Motion(Vector(), ZERO, None)
            else:
                motions[name] = _Motion(drift, noise, speed if self.plan.moving == "sums" and not follows else None)
        return motions

    def unknown_sums(self) -> dict[str, tuple[Vector, int]]:
        """The vectors that change from step to step."""
        blocks = self.induction.blocks
        names = {f"N{'′' * block}": block for block in set(blocks.values())}
        for slot, motion in self.motions.items():
            names |= {f"{slot}̃": blocks[slot]} if motion.sums is None else {_sum_of(b): b.block for b in motion.sums}
        return {name: (basis_vector(name, block), block) for name, block in sorted(names.items())}

    def _base(self, frame: _Frame, slot: str) -> Vector:
        return frame.anchor.point.block(self.induction.blocks[slot]) * self.induction.weight(slot)

    def state(self, frame: _Frame, s: Ratio, sums: Mapping[str, tuple[Vector, int]]) -> State:
        state = dict(frame.start)
        for slot, motion in self.motions.items():
            moved = motion.drift * s + sums[f"N{'′' * self.induction.blocks[slot]}"][0] * motion.noise
            if motion.sums is None:
                state[slot] = self._base(frame, slot) + sums[f"{slot}̃"][0] + moved
            else:
                state[slot] = sum((sums[_sum_of(b)][0] * c for b, c in motion.sums.items()), state[slot] + moved)
        return state

    def _with_own_vectors(
        self, frame: _Frame, s: Ratio, sums: dict[str, tuple[Vector, int]], wanted: State
    ) -> dict[str, tuple[Vector, int]]:
        """The sums, with each slot's own vector set so that the state is the wanted one."""
        present = self.state(frame, s, sums)
        for slot, motion in self.motions.items():
            if motion.sums is None:
                vector, block = sums[f"{slot}̃"]
                sums = sums | {f"{slot}̃": (vector + wanted[slot] - present[slot], block)}
        if not all(same_vector(vector, wanted[slot]) for slot, vector in self.state(frame, s, sums).items()):
            raise Unsupported("a method whose state is not a sum of its steps")
        return sums

    def inner_potential(
        self,
        obligation: str,
        frame: _Frame,
        end: Vector,
        s: Ratio,
        sums: Mapping[str, tuple[Vector, int]],
        totals: Mapping[str, Form],
        factor: Ratio,
    ) -> None:
        """Adds factor·P(s) to an obligation. `totals` are the sums of scalars so far."""
        fixed = dict(frame.fixed)
        if "end" in self.plan.compare_with:
            fixed |= {"w⁺ − a" + "′" * b: ((end - frame.anchor.point).block(b), b) for b in frame.problem.blocks}
        left_out = {*(() if self.plan.noise else ("N", "N′")), *self._squared_sums()}
        moving = {name: pair for name, pair in sums.items() if name not in left_out}
        constant = quadratic(fixed) | {str(c): scalar(UNIT) * c for c in self.constants}
        for feature, form in (quadratic(fixed | moving) | constant | dict(totals)).items():
            degree = self.plan.degree + (feature in constant and self.plan.degree > 0)
            if feature in totals and feature not in self._squared_sums():
                degree = 0
            for power in range(degree + 1):
                name = f"P[{feature}] s^{power}"
                self.obligations.unknowns[name] = Unknown(independent_of=frozenset({POSITION}))
                self.obligations.add(obligation, name, form * (factor * s**power))

    def step(self) -> None:
        induction, plan, h, s = self.induction, self.plan, self.h, self.s
        frame = _Frame(induction, plan)
        problem, component = frame.problem, frame.component
        sums = self.unknown_sums()
        state = self.state(frame, s, sums)
        samples = len(problem.mean.samples)
        stepped = frame.step(state)
        increments = {_sum_of(b): Vector({b: ONE}) for motion in self.motions.values() for b in motion.sums or ()}
        increments |= {f"N{'′' * block}": frame.deviation.block(block) for block in problem.blocks}
        after = {name: (vector + increments.get(name, Vector()) * h, block) for name, (vector, block) in sums.items()}
        after = self._with_own_vectors(frame, s + h, after, stepped)

        end = frame.anchor.point + unknown("w⁺ − a", problem.blocks)
        known = self._running(frame, state, stepped, end)
        uses_mean = len(problem.mean.samples) > samples or bool(problem.regulariser.samples[1:]) or self.goal.every_step
        gradients = [sample.gradient for sample in component.samples[1:]]
        if plan.frozen_path:
            noise = zeros(sums) | {n: sums[n] for n in ("N", "N′") if n in sums}
            moved = induction.point(self.state(frame, s, noise)) - induction.point(self.state(frame, ZERO, zeros(sums)))
            component.at(frame.anchor.point + moved, "frozen path")
        terms = {
            f"f at the {name}": _above_tangent(component.at(point, name), component.samples[0])
            for name, point in frame.points(plan.compare_with, end).items()
        }
        terms |= {f"‖ξ‖²{'′' * b}": square(frame.deviation.block(b)) for b in problem.blocks if plan.noise}
        terms |= {name: square(increments[name]) for name in self._squared_sums()}
        totals = {name: scalar(f"Σ {name}") for name in terms}
        facts = [
            *self._jensen(sums, totals, s),
            *self._order_facts(frame, sums),
            *self._component_facts(frame),
            *self._bounded_sums(frame, sums, s, gradients),
            *(problem.facts() if uses_mean else ()),
        ]
        self.constants = induction.allow_constants(facts)

        factor = self.goal.factor if self.goal.every_step else ONE
        self.inner_potential("step", frame, end, s, sums, totals, factor / h)
        self.inner_potential("step", frame, end, s + h, after, {n: totals[n] + terms[n] * h for n in terms}, -1 / h)
        position, weighted = Ratio.symbol(POSITION), []
        for fact in facts:
            degree = max(plan.degree - 1, int(fact.equation))
            weights = [position**k * (1 - position) ** (degree - k) for k in range(degree + 1)]
            weighted += [
                Fact(f"{fact.name} {k}", fact.form * weight, fact.equation) for k, weight in enumerate(weights)
            ]
        induction.conclude("step", problem, known, weighted)

    def _running(self, frame: _Frame, state: State, stepped: State, end: Vector) -> Form:
        """One step's term in the goal's means over the steps."""
        induction, now, done = self.induction, self.induction.symbols.now, self.s / self.h
        moments: dict[Moment, State] = {(now, None): frame.start, (now, ZERO): frame.start}
        moments |= {(now, done): state, (now, done + 1): stepped}
        if "end" in self.plan.compare_with:
            moments[now + 1, None] = {name: end.block(block) for block, name in enumerate(induction.iterates)}
        total, scope = Form(), frame.problem.scope() | {"t": now}
        for series, coefficient in self.inside.items():
            assert isinstance(series, Series)
            first = induction.arithmetic.static(series.first, scope)
            count = induction.arithmetic.static(series.last, scope) - first + 1
            if series.word not in ("Sum", "Mean") or count != 1 / self.h or first not in (ZERO, ONE):
                raise Unsupported(f"a {series.word} inside an epoch, other than a sum or a mean over all its steps")
            inside = scope | {series.index: done + first}
            terms = added({}, linear_terms(series.body, induction.arithmetic, inside), coefficient)
            total += induction.form(terms, frame.problem, moments, inside) * (count if series.word == "Sum" else ONE)
        return total

    def _order_facts(self, frame: _Frame, sums: Mapping[str, tuple[Vector, int]]) -> Iterator[Fact]:
        order, n, s = self.induction.claim.order, self.induction.symbols.names["n"], self.s
        fresh = order.laws == {Law.SHUFFLE}
        once = order.law(1) is Law.SHUFFLE and order.laws <= {Law.SHUFFLE, Law.REPEAT, Law.REVERSE}
        uniform = fresh or (once and self.plan.anchor == "solution")
        independent = {name: pair for name, pair in frame.fixed.items() if fresh or name.startswith("∇F(a)")}
        points = [sample.point for sample in frame.component.samples]
        moves_with_one_draw = any(not motion.noise for motion in self.motions.values())
        moves_with_one_draw |= any(basis.name == "ξ" for point in points for basis in point.terms)
        for block in frame.problem.blocks:
            prime, variance = "′" * block, frame.variance(block)
            noises = {f"N{prime}": (sums[f"N{prime}"][0], s * (1 - s) * ((n + 2) / n**2 if uniform else ONE))}
            if self.plan.noise or moves_with_one_draw or self.inside:
                noises[f"ξ{prime}"] = frame.deviation.block(block), ONE if uniform else 1 / self.h
            if not self.plan.degree:
                noises[f"N{prime}"] = sums[f"N{prime}"][0], 1 / (2 * n) if uniform else ONE / 4
            for letter, (noise, share) in noises.items():
                yield at_most(f"size of {letter}", square(noise), variance * share)
                for name, (vector, its_block) in independent.items():
                    if uniform and its_block == block:
                        yield Fact(f"unbiased[{letter}; {name}]", dot(noise, vector), equation=True)

    def _bounded_sums(
        self, frame: _Frame, sums: Mapping[str, tuple[Vector, int]], s: Ratio, gradients: list[Vector]
    ) -> Iterator[Fact]:
        """If every gradient has norm at most G, then ‖h·Σg‖ ≤ s·G over the steps so far."""
        for number, gradient in enumerate(gradients if "bounded-gradient" in frame.problem.assume else ()):
            changes = (gradient - frame.component.samples[0].gradient).terms
            if all(_sum_of(basis) in sums for basis in changes):
                parts = (sums[_sum_of(basis)][0] * weight for basis, weight in changes.items())
                total = sum(parts, frame.anchor.gradient * s + sums["N"][0])
                limit = scalar(UNIT) * s * self.induction.symbols.names["G"] ** 2
                yield at_most(f"sum of gradients {number + 1}", square(total), limit * s)
                for other, sign in product(frame.component.samples, (1, -1)):
                    name = f"Cauchy–Schwarz[sum {number + 1}; {other.name}; {sign:+}]"
                    yield at_most(name, dot(total, other.gradient) * sign, limit)

    def _component_facts(self, frame: _Frame) -> Iterator[Fact]:
        """The mean of a batch has the curvature of its components, but may not meet another assumption about each."""
        problem, component = frame.problem, frame.component
        component.closed = True
        for i, j in combinations(component.samples, 2):
            for fact in curvature_facts("f", *problem.component_curvature(), i, j):
                if self.plan.compare_with or self.plan.frozen_path or not fact.form.scalars:
                    yield fact
        for inequality in problem.claim.inequalities:
            if inequality.every_component and (
                self.induction.arithmetic.batch == 1 or inequality.origin == "bounded-gradient"
            ):
                for fact in problem.instances(inequality, component.samples, component.at):
                    yield Fact(f"component's {fact.name}", fact.form)

    def opening(self, obligation: str, frame: _Frame, end: Vector) -> Form:
        """Adds factor·V(before) − P(0), and returns what a lemma has in place of V."""
        induction, now = self.induction, self.induction.symbols.now
        sums = self._with_own_vectors(frame, ZERO, zeros(self.unknown_sums()), frame.start)
        self.inner_potential(obligation, frame, end, ZERO, sums, dict.fromkeys(self._totals(), Form()), -ONE)
        induction.potential(
            obligation, frame.problem, frame.start, now, ONE if self.goal.every_step else self.goal.factor
        )
        return induction.form(
            self.goal.initial if induction.claim.lemma else {}, frame.problem, {(now, None): frame.start}
        )

    def _totals(self) -> list[str]:
        squares = [f"‖ξ‖²{'′' * b}" for b in sorted(set(self.induction.blocks.values())) if self.plan.noise]
        return [*(f"f at the {name}" for name in self.plan.compare_with), *squares, *self._squared_sums()]

    def _squared_sums(self) -> list[str]:
        names = {_sum_of(basis) for motion in self.motions.values() for basis in motion.sums or ()}
        return sorted(names) if self.plan.jensen else []

    def _jensen(self, sums: Mapping[str, tuple[Vector, int]], totals: Mapping[str, Form], s: Ratio) -> Iterator[Fact]:
        for name in self._squared_sums():
            yield at_most(f"Jensen[{name}]", square(sums[name][0]), totals[name] * s)
            yield Fact(f"squares[{name}]", totals[name])

    def epoch(self) -> None:
        induction, now = self.induction, self.induction.symbols.now
        frame = _Frame(induction, self.plan)
        problem = frame.problem
        sums = self.unknown_sums() | {f"N{'′' * block}": (Vector(), block) for block in problem.blocks}
        reached = self.state(frame, ONE, sums)
        after = self.end_epoch(problem, reached)
        end = induction.point(after)
        points = frame.points(self.plan.compare_with, end)
        totals = {f"f at the {name}": _above_tangent(problem.at(point), frame.anchor) for name, point in points.items()}
        totals |= {name: scalar(f"Σ {name}") for name in self._totals() if name not in totals}
        self.inner_potential("epoch", frame, end, ONE, sums, totals, ONE)
        induction.potential("epoch", problem, after, now + 1, -ONE)
        moments: dict[Moment, State] = {(now, None): frame.start, (now, ZERO): frame.start}
        moments |= {(now, 1 / self.h): reached, (now + 1, None): after, (now + 1, ZERO): after}
        known = induction.form(added(self.outside, self.goal.final if induction.claim.lemma else {}), problem, moments)
        if self.goal.every_step:
            first = _Frame(induction, self.plan)
            opened = self.opening("opening", first, first.anchor.point + unknown("w⁺ − a", problem.blocks))
            induction.conclude("opening", first.problem, opened)
        else:
            known += self.opening("epoch", frame, end)
        squares = [(f"‖ξ‖²{'′' * block}", block) for block in problem.blocks if self.plan.noise]
        facts = [at_most(f"mean of {name}", totals[name], frame.variance(block)) for name, block in squares]
        induction.conclude("epoch", problem, known, [*facts, *self._jensen(sums, totals, ONE), *problem.facts()])


def zeros(sums: Mapping[str, tuple[Vector, int]]) -> dict[str, tuple[Vector, int]]:
    return {name: (Vector(), block) for name, (_, block) in sums.items()}


def _sum_of(basis: Basis) -> str:
    return f"Σ{basis.name}{'′' * basis.block}"


def derive(claim: Claim, plan: EpochPlan) -> System:
    epoch = _Epoch(claim, plan)
    epoch.step()
    epoch.epoch()
    return epoch.induction.system()
