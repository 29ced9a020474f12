"""Every fact and every identity that a proof for all parameters uses, evaluated on real runs of real functions.

The runs are written out here in NumPy. Each unknown vector and scalar of a derivation is then given its real value."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from scipy.optimize import minimize

from shufflecheck.kernel.gram.linear import UNIT, Basis
from shufflecheck.kernel.whole import epoch, windows
from shufflecheck.kernel.whole.epoch import POSITION, EpochPlan
from shufflecheck.kernel.whole.goal import step_sums
from shufflecheck.kernel.whole.induction import Features, Induction
from shufflecheck.kernel.whole.motion import Frame
from shufflecheck.kernel.whole.ratio import Ratio, polynomial_terms
from shufflecheck.kernel.whole.symbols import BEFORE, FIRST, TICK
from shufflecheck.kernel.whole.values import Symbolic
from shufflecheck.language.schedules import Schedule
from shufflecheck.library import load_claim, make_claim

DIMENSION = 2
FUNCTIONS = {
    "root": lambda base, degree: base ** (1 / degree),
    "power": pow,
    "exp": math.exp,
    "log": math.log,
    "cos": math.cos,
    "pi": lambda: math.pi,
    "Max": max,
    "Min": min,
}


def number(ratio, values):
    def polynomial(part):
        terms = polynomial_terms(part)
        return sum(float(c) * math.prod(values[name] ** k for name, k in powers.items()) for powers, c in terms)

    ratio = Ratio.of(ratio)
    return polynomial(ratio.top) / polynomial(ratio.bottom)


def with_atoms(symbols, values):
    values = dict(values)
    for name, atom in symbols.atoms.items():
        if atom.word in FUNCTIONS:
            values[name] = FUNCTIONS[atom.word](*(number(argument, values) for argument in atom.arguments))
    return values


class Components:
    """fⱼ(z) = zᵀAⱼz/2 + bⱼᵀz + wave·cos(cⱼᵀz), with unit vectors cⱼ. In a game, z is x and then y."""

    def __init__(self, rng, n, low, high, wave, game=False):
        size = DIMENSION * (1 + game)
        turns = [np.linalg.qr(rng.normal(size=(size, size)))[0] for _ in range(n)]
        self.a = np.array([q @ np.diag(rng.choice([low + wave, high - wave], size)) @ q.T for q in turns])
        if game:
            self.a = self.a * 0.2 + np.diag([0.0] * DIMENSION + [-0.7] * DIMENSION)
        self.b, self.c = rng.normal(size=(n, size)), np.array([q[0] for q in turns])
        self.n, self.wave = n, wave

    def values(self, z):
        return self.a @ z @ z / 2 + self.b @ z + self.wave * np.cos(self.c @ z)

    def gradients(self, z):
        return self.a @ z + self.b - self.wave * np.sin(self.c @ z)[:, None] * self.c

    def mean(self, z, members=slice(None)):
        return self.values(z)[members].mean(), self.gradients(z)[members].mean(axis=0)

    def envelope(self, x):
        def negated(y):
            value, gradient = self.mean(np.concatenate([x[:DIMENSION], y]))
            return -value, -gradient[DIMENSION:]

        best = minimize(negated, np.zeros(DIMENSION), jac=True, tol=1e-14).x
        value, gradient = self.mean(np.concatenate([x[:DIMENSION], best]))
        return value, np.concatenate([gradient[:DIMENSION], 0 * best])


class Reals:
    """The real value of each basis vector and scalar. A vector of block k is a row of a (2, d) array."""

    def __init__(self, values, blocks):
        self.values, self.blocks, self.vectors, self.scalars = values, blocks, {}, {UNIT: 1.0}

    def set(self, name, z):
        for block, part in enumerate(np.reshape(z, (-1, DIMENSION))):
            self.vectors[Basis(name, block)] = part

    def part(self, vector, block):
        terms = [(b, c) for b, c in vector.terms.items() if b.block == block and b in self.vectors]
        return sum((number(c, self.values) * self.vectors[basis] for basis, c in terms), np.zeros(DIMENSION))

    def vector(self, vector):
        assert all(basis in self.vectors for basis in vector.terms)
        return np.concatenate([self.part(vector, block) for block in range(self.blocks)])

    def solve(self, vector, wanted, offset=0):
        """Gives its one new basis vector in each block the value that makes it the wanted one."""
        for block in range(self.blocks):
            part = wanted[..., block * DIMENSION : (block + 1) * DIMENSION] - self.part(vector, block + offset)
            new = [basis for basis in vector.terms if basis.block == block + offset and basis not in self.vectors]
            if new:
                (basis,) = new
                self.vectors[basis] = part / number(vector.terms[basis], self.values)
            else:
                assert np.allclose(part, 0, atol=1e-6)

    def form(self, form):
        products = (
            (self.vectors[a] * self.vectors[b]).sum() * number(c, self.values) for (a, b), c in form.entries().items()
        )
        return sum(products) + sum(self.scalars[name] * number(c, self.values) for name, c in form.scalars.items())

    def sample(self, sample, function):
        value, gradient = function(self.vector(sample.point))
        self.solve(sample.gradient, gradient)
        for name in sample.value.scalars.keys() - self.scalars.keys():
            self.scalars[name] = 0.0
            self.scalars[name] = value - self.form(sample.value)

    def problem(self, problem, components):
        for sample in problem.mean.samples:
            self.sample(sample, components.mean)
        for sample in problem.envelope.samples:
            self.sample(sample, components.envelope)
        for name, deviation in problem.deviations.items():
            point = self.vector(next(sample for sample in problem.mean.samples if sample.name == name).point)
            gradients = components.gradients(point)
            self.solve(deviation, (gradients - gradients.mean(axis=0)) / math.sqrt(components.n), offset=2)


@pytest.fixture
def derived(monkeypatch):
    """Derives a system, and keeps for each obligation its problem, its facts and the frame that it was made in."""
    found, frames = {}, {}
    conclude, frame_init = Induction.conclude, Frame.__init__

    def keep_facts(self, obligation, problem, known, facts=None):
        facts = problem.facts() if facts is None else facts
        found[obligation] = self, problem, facts, frames.get(problem)
        conclude(self, obligation, problem, known, facts)

    def keep_frame(self, *arguments):
        frame_init(self, *arguments)
        frames[self.problem] = self

    monkeypatch.setattr(Induction, "conclude", keep_facts)
    monkeypatch.setattr(Frame, "__init__", keep_frame)
    return found


def run_epoch(method, components, z, m, batches, eta, beta, r):
    """The states before each step and after the last."""
    lr, states, v = eta / len(batches), [], 0 * z
    for batch in batches:
        states.append({"z": z, "m": m, "v": v})
        g = components.mean(z, batch)[1]
        if method in ("sgda", "alt-sgda"):
            x, y = np.split(z, 2)
            x = x - lr / r * g[:DIMENSION]
            g = components.mean(np.concatenate([x, y]), batch)[1] if method == "alt-sgda" else g
            z = np.concatenate([x, y + lr * g[DIMENSION:]])
        elif method == "ssmg":
            m = beta * m + (1 - beta) * g
            z = z - lr * m
        else:
            z, v = z - lr * (beta * m + (1 - beta) * g if method == "smg" else g), v + g / len(batches)
    return [*states, {"z": z, "m": m, "v": v}]


NONCONVEX = ["smooth", "bounded-below", "variance"]
CONVEX = ["smooth", "strongly-convex", "bounded-below"]
GAME = [*NONCONVEX, "dual-pl"]
GRADIENTS = Features(gradients=True)
CASES = [
    ("smg", "rr", 3, 1, NONCONVEX, EpochPlan(noise=True, features=GRADIENTS)),
    ("smg", "any", 3, 1, NONCONVEX, EpochPlan(noise=True, features=GRADIENTS)),
    ("smg", "rr", 4, 2, NONCONVEX, EpochPlan(jensen=True)),
    ("sgd", "rr", 2, 1, NONCONVEX, EpochPlan()),
    ("sgd", "rr", 1, 1, NONCONVEX, EpochPlan()),
    ("sgd", "any", 8, 1, [*NONCONVEX, "bounded-gradient"], EpochPlan(jensen=True, compare_with=("end",))),
    ("ssmg", "any", 3, 1, NONCONVEX, EpochPlan(noise=True)),
    ("sgd", "so", 3, 1, CONVEX, EpochPlan(anchor="solution", compare_with=("start", "end"))),
    ("sgd", "rr", 3, 1, CONVEX, EpochPlan(compare_with=("solution",), moving="slots")),
    ("sgd", "so", 2, 1, CONVEX, EpochPlan(anchor="solution", moving="slots less noise", degree=0, frozen_path=True)),
    ("sgd", "ig", 2, 1, CONVEX, EpochPlan(anchor="solution", moving="slots less noise", degree=0, frozen_path=True)),
    ("sgda", "rr", 3, 1, GAME, EpochPlan()),
    ("alt-sgda", "rr", 3, 1, GAME, EpochPlan(features=GRADIENTS)),
]


@pytest.mark.parametrize(("method", "order", "n", "batch", "assume", "plan"), CASES)
def test_the_facts_of_an_epoch_hold_and_its_potential_telescopes(derived, method, order, n, batch, assume, plan):
    game, convex, rng = assume is GAME, assume is CONVEX, np.random.default_rng(n)
    keys = {"method": method, "order": order, "batch": batch, "assume": assume}
    claim = make_claim(keys | {"quantity": "mean-grad-sq", "bound": "1"})
    derivation = epoch._Epoch(claim, plan)
    derivation.step()
    derivation.epoch()
    components = Components(rng, n, 0.3 if convex else -1, 1, 0.1 if convex or game else 0.4, game)
    start, m, steps = rng.normal(size=DIMENSION * (1 + game)), rng.normal(size=DIMENSION), n // batch
    solution = minimize(components.mean, start, jac=True, tol=1e-14).x if convex else 0 * start
    values = {"n": n, "L": 1, "mu": 0.3, "mu2": 0.45, "eta": 0.7, "beta": 0.4, "r": 3, "Theta": 0.5, TICK: 1}
    anchor = solution if plan.anchor == "solution" else start
    at_anchor = components.gradients(anchor)

    runs = {}
    for permutation in itertools.islice(itertools.permutations(range(n)), None if order in ("rr", "so") else 6):
        batches = np.reshape(permutation, (steps, batch))
        # Under one shuffle, a later epoch starts where the same permutation has led.
        first = run_epoch(method, components, start, m, batches, 0.7, 0.4, 3)[-1]["z"] if order == "so" else start
        runs[permutation] = batches, run_epoch(method, components, first, m, batches, 0.7, 0.4, 3)
    points = [solution, *(state["z"] for _, states in runs.values() for state in states)]
    values["G"] = max(np.linalg.norm(components.gradients(z), axis=1).max() for z in points)
    values["sigma"] = values["tau"] = max(np.sqrt(components.gradients(z).var(axis=0).sum()) for z in points)
    values["sigma_star"] = np.sqrt((components.gradients(solution) ** 2).sum() / n)

    def reals(position, states):
        found = Reals(values | {POSITION: position}, 1 + game)
        for name, z in (("w*", solution), ("the iterate", states[0]["z"] - solution), ("m₀", m)):
            found.set(name, z)
        found.set("w⁺ − a", states[-1]["z"] - anchor)
        found.scalars["the infimum"] = -1e3
        return found

    def with_state(found, frame, s, sums, state):
        """The sums must give the real state. A slot's own vector is whatever does."""
        described = derivation.description.state(frame, s, sums)
        found.solve(derivation.induction.point(described), state["z"])
        for slot in described.keys() & {"m", "v"}:
            found.solve(described[slot], state[slot])

    results, potentials = {}, {}
    for permutation, (batches, states) in runs.items():
        sums, totals = {}, dict.fromkeys(derivation.totals, 0.0)
        for index in range(steps + 1):
            obligation = "step" if index < steps else "epoch"
            _, problem, facts, frame = derived[obligation]
            found = reals(index / max(steps - 1, 1), states)
            found.sample(frame.anchor, components.mean)
            unknown = derivation.description.unknown_sums()
            for name, block in derivation.description.blocks.items():
                if not name.endswith("̃"):
                    found.vectors[Basis(name, block)] = sums.get(name, np.zeros(DIMENSION))
            found.scalars |= {f"Σ {name}": total for name, total in totals.items()}
            with_state(found, frame, Ratio.of(Fraction(index, steps)), unknown, states[index])
            found.problem(problem, components)
            for sample in frame.component.samples if index < steps else ():
                found.sample(sample, lambda z, members=batches[index]: components.mean(z, members))
            for fact in facts:
                results.setdefault((obligation, index, fact.name, fact.equation), []).append(found.form(fact.form))
            for name, form in derivation.obligations.parts[obligation].items():
                if name.startswith("P["):
                    key = permutation, name
                    potentials[key] = potentials.get(key, 0) + found.form(form) / (steps if index < steps else 1)
            if index == steps:
                assert np.allclose([sums[name] for name in sums if name.startswith("N")], 0)
                break
            deviation = (at_anchor[batches[index]].mean(axis=0) - at_anchor.mean(axis=0)).reshape(-1, DIMENSION)
            terms = {"N" + "′" * block: part for block, part in enumerate(deviation)}
            terms |= {f"Σ{basis.name}{'′' * basis.block}": vector for basis, vector in found.vectors.items()}
            sums = {name: sums.get(name, 0) + terms[name] / steps for name in unknown if name in terms}
            for name in totals:
                if name.startswith("f at the"):
                    z = {"start": states[0]["z"], "end": states[-1]["z"], "solution": solution}[name.split()[-1]]
                    (here, _), (there, slope) = (components.mean(p, batches[index]) for p in (z, anchor))
                    totals[name] += (here - there - slope @ (z - anchor)) / steps
                else:
                    totals[name] += (terms[name.replace("‖ξ‖²", "N")] ** 2).sum() / steps

    assert len(results) > 5 and potentials
    assert np.allclose(list(potentials.values()), 0, atol=1e-6)
    for (*where, equation), by_order in results.items():
        slack = np.mean(by_order) if order in ("rr", "so") else min(by_order)
        assert (abs(slack) if equation else -slack) < 1e-6, where


@pytest.mark.parametrize(("method", "n", "beta"), [("ssmg", 1, 0.5), ("ssmg", 4, 0.6), ("sgd-momentum", 3, 0.3)])
def test_an_epoch_of_momentum_is_a_mean_of_windows(derived, method, n, beta):
    claim = load_claim("smg-3").edited(method=method)
    windows.derive(claim, windows.WindowsPlan())
    induction, problem, facts, _ = derived["epoch"]
    rng, steps, share = np.random.default_rng(n), [0.09, 0.02, 0.07, 0.0, 0.04], 1 - beta if method == "ssmg" else 1
    components = Components(rng, n, 0.8, 1, 0.05)
    components.b += 9
    z, m, gradients, starts = np.zeros(DIMENSION), 0, [np.zeros(DIMENSION)] * 200, []
    for eta in steps:
        starts.append(z)
        for j in range(n):
            gradients.append(components.gradients(z)[j])
            m = beta * m + share * gradients[-1]
            z = z - eta / n * m
    starts.append(z)
    largest = max(np.linalg.norm(components.gradients(z), axis=1).max() for z in starts)
    for t in range(1, len(steps)):
        values = {"n": n, "beta": beta, "L": 1, "G": largest, "eta": steps[t], BEFORE: steps[t - 1], FIRST: steps[0]}
        found = Reals(with_atoms(induction.symbols, values), 1)
        end = 200 + (t + 1) * n
        means = np.array([np.mean(gradients[end - k - n : end - k], axis=0) for k in range(150)])
        weights = beta ** np.arange(150)
        found.set("the iterate", starts[t])
        found.set("e", np.average(means[:n], 0, weights[:n]) - components.mean(starts[t])[1])
        found.set("B", np.average(means[n:], 0, weights[n:]))
        found.scalars["the infimum"] = -1e3
        found.problem(problem, components)
        assert np.allclose(found.vector(problem.mean.samples[1].point), starts[t + 1])
        assert min(found.form(fact.form) for fact in facts) > -1e-9


@pytest.mark.parametrize("schedule", ["diminishing", "exponential", "cosine"])
def test_the_sums_of_a_named_schedule_are_enclosed(schedule):
    symbols = Symbolic(load_claim(f"smg-1-{schedule}")).symbols
    least_sum, most_cubes = step_sums(symbols)
    for ticks, lam, rho in itertools.product((2, 3, 10, 1000), (0, 1, 500), (1e-9, 0.3, 1)):
        steps = Schedule(schedule, 0.3, lam, rho).steps(ticks)
        values = with_atoms(symbols, {"T": ticks, "lam": lam, "rho": rho, FIRST: 0.3, "beta": 0, "Theta": 0})
        assert 0 < number(least_sum, values) <= steps.sum() * (1 + 1e-12)
        assert number(most_cubes, values) >= (steps[0] ** 3 + (steps[:-1] ** 3).sum()) * (1 - 1e-12)


REQUIREMENTS = [
    "eta <= 1/(L*sqrt(Max(5/2, 9*(Theta + 1)/(1 - beta))))",
    "eta >= 1/(L*sqrt(Max(5/2, Theta)))",
    "eta <= Min(1/(2*L), 1/(Theta*L**2*T)**(1/3))",
    "eta >= Min(1/L, Theta)",
    "eta*(Theta - 1) <= sqrt(L)",
    "eta <= 1/(E*sqrt(2)*L)",
    "eta >= pi/(7*L)",
    "eta <= log(T)/(L*T) + beta**n",
    "eta*exp(-Theta*T) <= (1 - beta)**(T - 1)",
    "1/(Theta - 1) <= eta",
    "Abs(Theta - 1) < eta + cos(L)",
    "eta**2 <= -log(1/2 + beta/2)",
]


@pytest.mark.parametrize("requirement", REQUIREMENTS)
def test_the_region_holds_every_point_that_a_requirement_allows(requirement):
    claim = load_claim("smg-1-constant").edited(require=[requirement])
    arithmetic, rng, allowed = Symbolic(claim), np.random.default_rng(0), 0
    symbols, (rule,) = arithmetic.symbols, claim.require
    region = symbols.region(frozenset(symbols.intervals))
    assert not arithmetic.unread
    for _ in range(150):
        values = dict(zip(("eta", "L", "Theta"), np.exp(rng.normal(-0.5, 1.5, 3)), strict=True))
        values |= {"beta": rng.random(), "n": int(rng.integers(1, 5)), "T": int(rng.integers(1, 5))}
        slack = arithmetic.static(rule.large.expr) - arithmetic.static(rule.small.expr)
        values = with_atoms(symbols, values)
        if number(slack, values) >= 0:
            allowed += 1
            assert all(number(condition.value, values) >= -1e-9 for condition in region.conditions)
            for name, interval in region.box.intervals.items():
                assert float(interval.low) <= values.get(name, float(interval.low)) <= float(interval.high or math.inf)
    assert 0 < allowed < 150
