"""Every fact that a proof may use must hold for real functions, run by plain floats.

A window's basis vectors are solved for from the real gradients at its own points. Under a random order, that is done
for every outcome, and the facts are tested on the mean."""

from dataclasses import dataclass
from itertools import permutations, product

import numpy as np
import pytest

from shufflecheck.kernel.gram.linear import UNIT, Basis
from shufflecheck.kernel.unrolled.identities import goals, identity
from shufflecheck.kernel.unrolled.monomials import LEAST_VALUE, Monomial
from shufflecheck.kernel.unrolled.statement import Layout
from shufflecheck.library import make_claim
from shufflecheck.proofs.statement import make_question

GRID = np.linspace(-30, 30, 12_001)
ALL = slice(None)
L1 = 0.3


@dataclass
class Wavy:
    """fᵢ(z) = zᵀAz/2 + bᵢᵀz + Σⱼ aᵢⱼ·cos(zⱼ + pᵢⱼ) in two variables. Only a game couples them."""

    A: np.ndarray
    b: np.ndarray
    a: np.ndarray
    p: np.ndarray

    def value(self, i, z):
        return z @ self.A @ z / 2 + np.atleast_2d(self.b[i] * z + self.a[i] * np.cos(z + self.p[i])).mean(0).sum()

    def gradient(self, i, z):
        return self.A @ z + np.atleast_2d(self.b[i] - self.a[i] * np.sin(z + self.p[i])).mean(0)

    def variances(self):
        slopes = self.b[:, :, None] - self.a[:, :, None] * np.sin(GRID + self.p[:, :, None])
        return slopes.var(axis=0).max(axis=1) * (1 + 1e-4)

    def ridge(self, z):
        """Where a game, which is quadratic in y, is largest at this x."""
        return np.array([z[0], -(self.A[1, 0] * z[0] + self.b[:, 1].mean()) / self.A[1, 1]])


def shrink(z, h):
    return np.sign(z) * np.maximum(np.abs(z) - h * L1, 0)


# The Hessian, the height of the waves, the assumptions, and the values of their constants.
CLASSES = {
    "nonconvex": (np.eye(2) / 10, 0.9, ["smooth", "bounded-below", "variance"], {}),
    "convex": (
        np.eye(2) * 0.6,
        0.4,
        ["smooth", "bounded-below", "strongly-convex", "pl", "variance"],
        {"mu": "1/5", "mu_pl": "1/5"},
    ),
    "regularised": (np.eye(2) * 0.6, 0.4, ["smooth", "strongly-convex", "regulariser", "variance"], {"mu": "1/5"}),
    "game": (
        np.array([[-0.1, 0.6], [0.6, -0.6]]),
        0.1,
        ["smooth", "bounded-below", "variance", "dual-pl", "primal-pl"],
        {"mu2": "3/5", "mu1": "1/4", "L": "11/10", "r": 3},
    ),
    "monotone": (
        np.array([[0.5, 0.6], [0.6, -0.4]]),
        0.1,
        ["smooth", "strongly-monotone", "variance"],
        {"mu": "2/5", "r": 1},
    ),
}
METHODS = {
    "prox": {"step": ["w = prox(lr, w - lr*grad(w))"]},
    "svrg": {"start": {"s": "w"}, "step": ["w = w - lr*(grad(w) - grad(s) + grad_F(s))"]},
    "saga": {
        "start": {"p[j]": "w"},
        "step": ["g = grad(w) - grad(p[i]) + Mean(grad_f(j, p[j]), (j, 1, n))", "p[i] = w", "w = w - lr*g"],
    },
    "extragradient": {
        "step": ["gx, gy = grad(x, y)", "gx, gy = grad(x - lr*gx, y + lr*gy)", "x, y = x - lr*gx, y + lr*gy"]
    },
}


def solution(kind, f):
    """The minimiser, the saddle, or the minimiser of Φ."""
    if kind == "nonconvex":
        return np.array([min(GRID[::10], key=lambda x: f.value(ALL, x * unit)) for unit in np.eye(2)])
    z = np.zeros(2)
    for _ in range(600):
        step = f.gradient(ALL, z) * ([1, -1] if kind in ("game", "monotone") else 1)
        z = shrink(z - step / 3, 1 / 3) if kind == "regularised" else z - step / 3
        z = f.ridge(z) if kind == "game" else z
    return z


def outcomes(window, n, rng):
    """Equally likely choices of a real component for each member of each draw."""
    options = []
    for draw in window.problem.draws:
        every = list(permutations(range(n), len(draw.members)))
        options.append(every if draw.shuffled else [every[rng.integers(len(every))]])
    return [dict(zip(window.problem.draws, chosen, strict=True)) for chosen in product(*options)]


class Realisation:
    def __init__(self, window, f, start, best, chosen):
        self.problem, self.f, self.best, self.chosen = window.problem, f, best, chosen
        self.keys = list(window.space.basis)
        self.game = len(window.space.blocks) == 2
        masks = np.array([np.eye(2)[key.block] if self.game else np.ones(2) for key in self.keys])
        self.tilt = f.gradient(ALL, best) * (self.problem.regulariser is not None)
        origin = [(np.array([key.name == "w" for key in self.keys], dtype=float), start)]
        self.basis = np.zeros((len(self.keys), 2))
        inverse = None
        # Each basis vector depends only on earlier ones, so this settles.
        for _ in range(200):
            rows, wanted = map(np.array, zip(*origin, *((self.row(v), x) for v, x in self.known()), strict=True))
            if np.allclose(rows @ self.basis, wanted, atol=1e-11, rtol=0):
                return
            inverse = inverse or [np.linalg.pinv(rows * masks[:, k]) for k in range(2)]
            self.basis = np.transpose([inverse[k] @ wanted[:, k] for k in range(2)])
        pytest.fail("no vectors give these gradients")

    def row(self, vector):
        return np.array([float(vector.terms.get(key, 0)) for key in self.keys])

    def at(self, vector):
        return self.row(vector) @ self.basis

    def functions(self):
        yield self.problem.objective, ALL
        for draw, indices in self.chosen.items():
            yield from zip(draw.members, indices, strict=True)

    def known(self):
        problem = self.problem
        for function, i in self.functions():
            yield from (
                (s.gradient, self.f.gradient(i, self.at(s.point)) - self.tilt) for s in function.samples.values()
            )
        if problem.solution is not None:
            yield from ((problem.solution.vector, self.best), (problem.tilt, self.tilt))
        for name, move in problem.to_maximiser.items():
            z = self.at(problem.objective.samples[name].point)
            yield move, self.f.ridge(z) - z
        for sample in list(problem.regulariser.samples.values())[1:] if problem.regulariser else ():
            # x = v − h·s is the prox of v.
            h = -float(sample.point.terms[Basis(f"∇ψ({sample.name})")])
            v = self.at(sample.point) + h * (self.at(sample.gradient) - self.tilt)
            yield sample.gradient, (v - shrink(v, h)) / h + self.tilt

    def values(self):
        """Forms, each with the number that it stands for."""
        f, best = self.f, self.best

        def tilted(i, sample):
            z = self.at(sample.point)
            return f.value(i, z) - self.tilt @ (z - best)

        for function, i in self.functions():
            first = next(iter(function.samples.values()))
            level = f.value(ALL, best) + tilted(i, first) - tilted(ALL, first)
            yield from ((sample.value, tilted(i, sample) - level) for sample in function.samples.values())
        for sample in self.problem.regulariser.samples.values() if self.problem.regulariser else ():
            z = self.at(sample.point)
            yield sample.value, L1 * (np.abs(z).sum() - np.abs(best).sum()) + self.tilt @ (z - best)


def violation(kind, method, order, n, seed=0, *, real=None, settings=None, layout=None, **keys):
    """By how much real functions miss the window's inequalities and equations, at worst.

    `real` changes the draws of the real run, so that it is no longer of the claim's order."""
    rng = np.random.default_rng(seed)
    hessian, wave, assume, usual = CLASSES[kind]
    game, solved = kind in ("game", "monotone"), kind in ("convex", "regularised", "monotone")
    quantity = {"nonconvex": "last-grad-sq", "game": "last-potential"}.get(kind, "last-dist-sq")
    keys |= {
        "method": METHODS.get(method, method),
        "order": order,
        "assume": assume,
        "quantity": quantity,
        "bound": "1",
    }
    statement = make_question(make_claim(keys), n, 2, {"eta": "9/10"} | usual | (settings or {})).statement
    [goal] = goals(statement, Layout(span=2, minimiser=solved, **(layout or {})))
    whole = identity(goal, statement)
    [block] = whole.blocks
    window = block.window

    heights = wave * rng.uniform(0.9, 1, (n, 2)) * ([1, 0] if game else 1)
    f = Wavy(hessian, rng.normal(size=(n, 2)) * 0.3, heights, rng.normal(size=(n, 2)))
    start, best = rng.normal(size=2) * 2, solution(kind, f)
    runs = [Realisation(window, f, start, best, chosen) for chosen in (real or list)(outcomes(window, n, rng))]
    gram = np.mean([run.basis @ run.basis.T for run in runs], axis=0)
    forms = [form for form, _ in runs[0].values()]
    numbers = np.mean([[x for _, x in run.values()] for run in runs], axis=0)

    top, gradient = f.value(ALL, f.ridge(start)) if game else 0, f.gradient(ALL, start)
    constants = {
        "sigma^2": f.variances().sum(),
        "tau^2": f.variances().max(),
        "sigma_star^2": np.mean([np.sum(f.gradient(i, best) ** 2) for i in range(n)]),
        "R^2": np.sum((start - best) ** 2),
        "Delta^1": f.value(ALL, start) - f.value(ALL, best),
        "g0^2": gradient @ gradient,
        "V0^1": 4 * (top - f.value(ALL, best)) + top - f.value(ALL, start),
        UNIT: 1,
        str(LEAST_VALUE): 0,
    }
    names = list(window.space.scalars)

    def split(form):
        products = sum(float(c) * runs[0].row(u) @ gram @ runs[0].row(v) for (u, v), c in form.products.items())
        outside = sum(float(c) * constants[str(m)] for m, c in form.scalars.items() if isinstance(m, Monomial))
        return np.array([float(form.scalars.get(name, 0)) for name in names]), products + outside

    rows = np.array([split(form)[0] for form in forms])
    scalars = np.linalg.lstsq(rows, numbers)[0]

    def evaluate(form):
        own, rest = split(form)
        return own @ scalars + rest

    misses = [np.abs(rows @ scalars - numbers).max()]
    for fact in whole.facts(window, lambda _: True).values():
        misses.append(abs(evaluate(fact.form)) if fact.equation else -evaluate(fact.form))
    for spread in whole.inequalities.values():
        outside = sum(float(c) * constants[str(m)] for m, c in spread.constants.terms.items())
        misses.append(-outside - sum(evaluate(form) for _, form in spread.pieces))
    return max(misses)


ORDERS = [("ig", 3), ("any", 3), ("so", 3), ("rr", 2), ("flip-flop", 3), ("iid", 2)]


@pytest.mark.parametrize(("order", "n"), ORDERS)
@pytest.mark.parametrize(
    ("kind", "method"),
    [
        ("nonconvex", "smg"),
        ("convex", "sgd-momentum"),
        ("convex", "svrg"),
        ("regularised", "prox"),
        ("game", "alt-sgda"),
        ("monotone", "extragradient"),
    ],
)
def test_real_functions_satisfy_every_fact(kind, method, order, n):
    assert violation(kind, method, order, n) < 1e-8


@pytest.mark.parametrize(
    ("method", "order", "n", "options"),
    [
        ("sgd", "rr", 4, {"batch": 2, "clock": "steps"}),
        ("sgd", "rr", 3, {"clock": "steps"}),
        ("sgd", "subsets", 3, {"batch": 2, "clock": "steps"}),
        ("sgd", "iid", 2, {"batch": 2, "clock": "steps"}),
        ("saga", "so", 3, {}),
        ("saga", "iid", 2, {"clock": "steps", "layout": {"enumerated": True}}),
    ],
)
def test_so_they_do_with_batches_and_tables(method, order, n, options):
    assert violation("convex", method, order, n, **options) < 1e-8


@pytest.mark.parametrize(("order", "n"), [("any", 2), ("so", 2), ("rr", 2), ("iid", 2)])
@pytest.mark.parametrize(("kind", "method"), [("nonconvex", "smg"), ("convex", "sgd"), ("regularised", "prox")])
def test_so_they_do_at_the_points_of_descent(kind, method, order, n):
    clock = "steps" if order == "iid" else "epochs"
    assert violation(kind, method, order, n, layout={"descents": 1 + (order == "any")}, clock=clock) < 1e-8


@pytest.mark.parametrize(
    ("kind", "method", "order", "wrong"),
    [
        ("nonconvex", "smg", "so", {"real": lambda every: every[:1]}),
        ("convex", "sgd", "rr", {"real": lambda every: every[::7]}),
        ("nonconvex", "smg", "any", {"settings": {"L": "1/2"}}),
        ("convex", "sgd", "ig", {"settings": {"mu": "3/5"}}),
        ("convex", "sgd", "ig", {"settings": {"mu_pl": "19/20"}}),
        ("regularised", "prox", "ig", {"settings": {"mu": "3/5"}}),
        ("game", "sgda", "any", {"settings": {"mu2": "2/3"}}),
        ("game", "sgda", "any", {"settings": {"mu1": "7/10"}}),
        ("monotone", "sgda", "any", {"settings": {"mu": "3/5"}}),
    ],
)
def test_functions_or_orders_outside_the_claim_break_some_fact(kind, method, order, wrong):
    assert max(violation(kind, method, order, 3, seed, **wrong) for seed in range(2)) > 1e-4
