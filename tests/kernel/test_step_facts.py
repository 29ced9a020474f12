"""What a proof about one step uses, evaluated on real steps of real functions.

A real vector is an array by batch, component and coordinate. The steps are written out here in NumPy, and each unknown
vector and scalar of the derivation is then given its real value."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest

from shufflecheck.kernel.gram.linear import UNIT, Basis
from shufflecheck.kernel.whole.draw import BATCH
from shufflecheck.kernel.whole.problem import DEVIATIONS, SOLUTION
from shufflecheck.kernel.whole.ratio import Ratio, polynomial_terms
from shufflecheck.kernel.whole.step import StepPlan, Steps
from shufflecheck.kernel.whole.system import KNOWN
from shufflecheck.library import load_claim

N, L, MU, LR, LASSO = 4, 1.0, 0.2, 0.3, 0.4


def number(ratio, values):
    ratio = Ratio.of(ratio)
    top, bottom = (
        sum(
            float(c) * math.prod(values[name] ** k for name, k in powers.items())
            for powers, c in polynomial_terms(part)
        )
        for part in (ratio.top, ratio.bottom)
    )
    return top / bottom


class World:
    """fⱼ(z) = zᵀAⱼz/2 + bⱼᵀz + wave·cos(z₁) with curvature in [μ, L], or in a game a strongly monotone field."""

    def __init__(self, claim, plan, b, seed):
        self.rng = rng = np.random.default_rng(seed)
        self.game, self.size = claim.game, 2 * (1 + claim.game)
        self.lasso = LASSO * ("regulariser" in claim.assume)
        self.wave = 0.0 if plan.quadratic or claim.game else 0.1
        low, high = MU + self.wave, MU if plan.quadratic else L - self.wave
        turns = [np.linalg.qr(rng.normal(size=(self.size, self.size)))[0] for _ in range(N)]
        self.a = np.array([q @ np.diag(rng.choice([low, high], self.size)) @ q.T for q in turns])
        self.signs = np.repeat([1.0, -1.0][: 1 + claim.game], 2)
        if claim.game:
            self.a = 0.3 * self.a + np.diag(0.6 * self.signs)
        self.b = rng.normal(size=(N, self.size)) * (not plan.noiseless)
        draws = (
            itertools.product(range(N), repeat=b) if claim.order.name == "iid" else itertools.combinations(range(N), b)
        )
        self.batches = np.array([np.bincount(draw, minlength=N) / b for draw in draws])
        self.shape = len(self.batches), N, self.size
        self.solution = np.zeros(self.shape)
        for _ in range(1500):
            self.solution = self.prox(0.3, self.solution - 0.3 * self.signs * self.mean(self.solution)[1])
        self.values = {"n": N, "b": b, "L": high + self.wave, "L_F": L, "mu": MU, "eta": LR * N / b, "t": 3, "r": 1}
        self.values["sigma_star"] = math.sqrt((self.component(self.solution)[1] ** 2).sum(axis=2).mean())

    def each(self, z):
        """Values and gradients, with a last but one axis for the component."""
        product = np.einsum("jkl,...l->...jk", self.a, z)
        values = ((product / 2 + self.b) * z[..., None, :]).sum(axis=-1) + self.wave * np.cos(z[..., :1])
        return values, product + self.b - self.wave * np.sin(z[..., None, :1]) * np.eye(self.size)[0]

    def mean(self, z):
        values, gradients = self.each(z)
        return values.mean(axis=-1), gradients.mean(axis=-2)

    def component(self, z):
        values, gradients = self.each(z)
        return np.einsum("bjj->bj", values), np.einsum("bjjk->bjk", gradients)

    def batch_gradient(self, z):
        return np.einsum("bl,bjlk->bjk", self.batches, self.each(z)[1])

    def drawn(self, table):
        return np.broadcast_to(np.einsum("bj,bjk->bk", self.batches, table)[:, None], self.shape)

    def prox(self, step, z):
        return np.sign(z) * np.maximum(np.abs(z) - step * self.lasso, 0)

    def psi(self, z):
        return self.lasso * np.abs(z).sum(axis=-1)


class Reals:
    def __init__(self, world):
        self.world, self.vectors, self.scalars = world, {}, {UNIT: 1.0}

    def set(self, name, array):
        """Splits it into its mean, what depends on the component, and what depends on the batch."""
        array = np.broadcast_to(array, self.world.shape)
        mean = array.mean(axis=(0, 1), keepdims=True)
        by_component, by_batch = array.mean(axis=0, keepdims=True) - mean, array.mean(axis=1, keepdims=True) - mean
        assert np.allclose(mean + by_component + by_batch, array)
        # The same function of the other kind of draw has the same name.
        if np.abs(by_component).max() > 1e-9:
            by_batch = self.world.drawn(np.broadcast_to(by_component, array.shape))
        elif len(self.world.batches) == N:
            by_component = by_batch.transpose(1, 0, 2)
        for kind, part in ((0, mean), (DEVIATIONS, by_component), (BATCH, by_batch)):
            for block in range(1 + self.world.game):
                mask = np.arange(self.world.size) // 2 == block
                self.vectors[Basis(name, kind + block)] = np.broadcast_to(part * mask, array.shape)

    def knows(self, vector):
        return vector.terms.keys() <= self.vectors.keys()

    def vector(self, vector):
        known = (number(c, self.world.values) * self.vectors[b] for b, c in vector.terms.items() if b in self.vectors)
        return sum(known, np.zeros(self.world.shape))

    def solve(self, vector, wanted):
        for name in {basis.name for basis in vector.terms if basis not in self.vectors}:
            self.set(name, wanted - self.vector(vector))
        assert np.allclose(self.vector(vector), wanted, atol=1e-7)

    def form(self, form):
        products = (
            (self.vector(a) * self.vector(b)).sum(axis=2).mean() * number(c, self.world.values)
            for (a, b), c in form.products.items()
        )
        return sum(products) + sum(
            self.scalars[name] * number(c, self.world.values) for name, c in form.scalars.items()
        )

    def value(self, sample, wanted):
        for name in sample.value.scalars.keys() - self.scalars.keys():
            self.scalars[name] = 0.0
            self.scalars[name] = wanted.mean() - self.form(sample.value)
        assert self.form(sample.value) == pytest.approx(wanted.mean(), abs=1e-7)

    def problem(self, problem):
        world = self.world
        waiting = [(f, sample) for f in (problem.mean, problem.own_points, problem.regulariser) for sample in f.samples]
        for _ in range(len(waiting)):
            for function, sample in list(waiting):
                if function is problem.regulariser and sample.gradient and sample.name != SOLUTION:
                    before = sample.point + sample.gradient * (Ratio.symbol("eta") / Ratio.symbol("n"))
                    if self.knows(before):
                        self.solve(sample.gradient, (self.vector(before) - world.prox(LR, self.vector(before))) / LR)
                if not self.knows(sample.point):
                    continue
                waiting.remove((function, sample))
                point = self.vector(sample.point)
                if function is problem.regulariser:
                    self.value(sample, world.psi(point))
                    continue
                value, gradient = world.mean(point) if function is problem.mean else world.component(point)
                self.solve(sample.gradient, gradient)
                self.value(sample, value)
                if function is problem.mean and sample.name in problem.deviations:
                    self.solve(problem.deviations[sample.name], world.component(point)[1] - gradient)
        assert not waiting


def saga(world, w, table):
    """Its slack, with V as in the library."""
    gradient = world.batch_gradient(w) - world.drawn(world.component(table)[1])
    after = world.prox(LR, w - LR * (gradient + world.component(table)[1].mean(axis=1, keepdims=True)))

    def potential(w, table):
        best_value, best_gradient = world.component(world.solution)
        bregman = world.component(table)[0] - best_value - (best_gradient * (table - world.solution)).sum(axis=2)
        return bregman.mean() + ((w - world.solution) ** 2).sum(axis=2).mean() / (2 * N * LR * (1 - LR * MU))

    return (1 - LR * MU) * potential(w, table) - potential(after, np.where(np.eye(N)[:, :, None], w, table))


def sgd(world, w, _):
    after = w - LR * world.batch_gradient(w)
    value, gradient = world.mean(after)
    return -(value + (gradient * (after - world.solution)).sum(axis=2)).mean()


def extragradient(world, z, _):
    ahead = z - LR * world.signs * world.batch_gradient(z)
    after = z - LR * world.signs * world.batch_gradient(ahead)
    return -((after - world.solution) ** 2).sum(axis=2).mean()


SGD = load_claim("minibatch").edited(
    assume=["smooth", "strongly-convex", "mean-smooth"],
    quantity="F(w(t + 1)) + dot(grad_F(w(t + 1)), w(t + 1) - w_star)",
    bound="0*F(w(t))",
)
GAME = load_claim("extragradient").edited(
    order="iid",
    assume=["smooth", "strongly-monotone"],
    require=[],
    quantity="norm(x(t + 1) - x_star)**2 + norm(y(t + 1) - y_star)**2",
    bound="0*norm(x(t))**2",
)
PLAIN = StepPlan()
CASES = {
    "a table": (load_claim("saga"), PLAIN, 1, saga),
    "a table and a prox": (load_claim("prox-saga"), PLAIN, 1, saga),
    "subsets": (SGD, PLAIN, 2, sgd),
    "the whole set": (SGD, PLAIN, N, sgd),
    "independent draws": (SGD.edited(order="iid"), PLAIN, 2, sgd),
    "one curvature": (SGD, replace(PLAIN, quadratic=True), 3, sgd),
    "no noise at the solution": (SGD, replace(PLAIN, noiseless=True), 2, sgd),
    "one draw at two points": (GAME, PLAIN, 1, extragradient),
}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("case", CASES)
def test_the_facts_hold_and_the_goal_is_the_real_one(case, seed):
    claim, plan, b, real_slack = CASES[case]
    steps, world = Steps(claim, plan), World(claim, plan, b, seed)
    steps.step()
    w = np.broadcast_to(world.rng.normal(size=world.size), world.shape)
    table = np.broadcast_to(world.rng.normal(size=world.shape[1:]), world.shape)
    reals = Reals(world)
    reals.set(SOLUTION, world.solution)
    for name in ("w₀", "x₀", "y₀"):
        reals.set(name, w - world.solution)
    reals.set("p₀", table - w)
    reals.problem(steps.problems["step"])

    forms = dict(steps.as_written["step"])
    assert reals.form(forms.pop(KNOWN)) == pytest.approx(real_slack(world, w, table), abs=1e-7)
    assert len(forms) > 5
    for name, negated in forms.items():
        assert reals.form(negated) <= 1e-7, name

    # The batch's deviations have the share of the components' inner products that the proof gives them.
    share = number(steps.variance_share(), world.values)
    names = [basis.name for basis in reals.vectors if basis.block == BATCH and (b == 1 or basis.name.startswith("ξ"))]
    assert names or plan.noiseless
    for first, second in itertools.product(names, repeat=2):
        of_batch, of_component = (
            (reals.vectors[Basis(first, kind)] * reals.vectors[Basis(second, kind)]).mean()
            for kind in (BATCH, DEVIATIONS)
        )
        assert of_batch == pytest.approx(share * of_component, abs=1e-9)
