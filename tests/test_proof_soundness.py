"""Every fact that a program relies on must hold for real functions, run by the method's own definition."""

from dataclasses import dataclass
from itertools import permutations, product

import numpy as np
import pytest
from scipy.optimize import brentq

from shufflecheck.library import make_claim
from shufflecheck.methods import Hyper
from shufflecheck.proofs.linear import SCALAR
from shufflecheck.proofs.program import build
from shufflecheck.proofs.statement import DEGREES, make_statement

GRID = np.linspace(-40, 40, 80_001)


@dataclass
class Wavy:
    """f_i(z) = z'Az/2 + b_i'z + Σ_j a_ij·cos(z_j + p_ij) in two variables. Only a game couples them."""

    A: np.ndarray
    b: np.ndarray
    a: np.ndarray
    p: np.ndarray

    def value(self, i, z):
        return z @ self.A @ z / 2 + np.mean(np.atleast_2d(self.b[i] * z + self.a[i] * np.cos(z + self.p[i])), 0).sum()

    def gradient(self, i, z):
        return self.A @ z + np.mean(np.atleast_2d(self.b[i] - self.a[i] * np.sin(z + self.p[i])), 0)

    def deviations(self, j):
        slopes = self.b[:, j, None] - self.a[:, j, None] * np.sin(GRID + self.p[:, j, None])
        return slopes - slopes.mean(0)

    def along(self, j):
        """The mean's part in coordinate j on the grid, without the coupling, and its derivative."""
        phase = GRID + self.p[:, j, None]
        value = self.A[j, j] * GRID**2 / 2 + (self.b[:, j, None] * GRID + self.a[:, j, None] * np.cos(phase)).mean(0)
        return value, self.A[j, j] * GRID + (self.b[:, j, None] - self.a[:, j, None] * np.sin(phase)).mean(0)


ALL = slice(None)


def instance(kind, n, rng):
    """The functions, the constants of their class, F* or Φ*, and w*."""
    curvature, wave = {"nonconvex": (0.1, 0.9), "convex": (0.6, 0.4), "game": (0.5, 0.1)}[kind]
    A = np.array([[-0.1, 0.6], [0.6, -0.6]]) if kind == "game" else np.eye(2) * curvature
    a = wave * rng.uniform(0.9, 1, (n, 2)) * ([1, 0] if kind == "game" else 1)
    f = Wavy(A, rng.normal(size=(n, 2)) * 0.3, a, rng.normal(size=(n, 2)))
    variances = [(f.deviations(j) ** 2).mean(0).max() * (1 + 1e-6) for j in range(2)]
    constants = {"sigma": sum(variances), "tau": max(variances)}
    if kind == "game":
        x_part, x_slope = f.along(0)
        pull = 0.6 * GRID + f.b[:, 1].mean()
        curves = [(x_part + pull**2 / 1.2, x_slope + pull)]
    else:
        curves = [f.along(0), f.along(1)]
    best = np.array([GRID[value.argmin()] for value, _ in curves])
    if kind == "convex":
        best = np.array([brentq(lambda w, j=j: f.gradient(ALL, np.full(2, w))[j], -40, 40, xtol=1e-14) for j in (0, 1)])
        constants["sigma_star"] = np.mean([f.gradient(i, best) @ f.gradient(i, best) for i in range(n)])
        return f, constants, f.value(ALL, best), best
    return f, constants, sum(value.min() for value, _ in curves) - 1e-6, best


def run(method, f, z0, order, step, beta, ratio):
    """The iterates, by plain floats."""
    state, iterates = method.init(*(z0 if method.game else [z0])), [z0]
    for epoch in order:
        for i in epoch:
            hyper = Hyper(step / len(epoch), 1 / len(epoch), beta, ratio, 1)
            state = method.step(state, lambda *z, i=i: f.gradient(i, np.hstack(z)), hyper)
        state = method.end_epoch(state, hyper)
        iterates.append(np.hstack([getattr(state, name) for name in method.iterates]))
    return iterates


def realise(window, f, z0, order, best, game):
    """The basis vectors of one run, and each value that its functions take as a (form, number)."""
    sizes, functions = window.space.dimensions, window.functions
    keys = [2 * i + block for block, size in enumerate(sizes) for i in range(size)]
    masks = np.array([np.eye(2)[key % 2] if game else np.ones(2) for key in keys])

    def row(vector):
        return np.array([float(vector.terms.get(key, 0)) for key in keys])

    def peak(z):
        return np.array([z[0], z[0] + f.b[:, 1].mean() / 0.6])

    components = [
        (c, i) for visit, epoch in zip(window.visits, order, strict=True) for c, i in zip(visit, epoch, strict=True)
    ]
    basis = np.zeros((len(keys), 2))
    # Each basis vector depends only on earlier ones, so this settles.
    for _ in range(200):

        def place(sample, basis=basis):
            return z0 + row(sample.point) @ basis

        known = [(s.gradient, f.gradient(i, place(s))) for c, i in components for s in c.samples]
        known += [(s.gradient, f.gradient(ALL, place(s))) for s in functions.objective.samples]
        if game:
            known += [(i.vectors[-1][1], peak(place(i.sample)) - place(i.sample)) for i in window.iterates]
        if functions.minimiser:
            known.append((functions.minimiser.point, best - z0))
        rows, wanted = np.array([row(vector) for vector, _ in known]), np.array([value for _, value in known])
        if np.allclose(rows @ basis, wanted, atol=1e-11, rtol=0):
            break
        basis = np.transpose([np.linalg.lstsq(rows * masks[:, k], wanted[:, k])[0] for k in range(2)])
    else:
        pytest.fail("no vectors give these gradients")

    values = [
        (s.value - c.samples[0].value, f.value(i, place(s)) - f.value(i, place(c.samples[0])))
        for c, i in components
        for s in c.samples
    ]
    level = f.value(ALL, peak(z0) if game else z0)
    values += [(s.value, f.value(ALL, place(s)) - level) for s in functions.objective.samples]
    gram = {(a, b): basis[i] @ basis[j] for i, a in enumerate(keys) for j, b in enumerate(keys)}
    return gram, values, level, [place(iterate.sample) for iterate in window.iterates]


def orders(kind, n, rng):
    """Equally likely runs of two epochs."""
    every = list(permutations(range(n)))
    one = [every[k] for k in rng.choice(len(every), 2, replace=False)]
    return {
        "ig": [[every[0]] * 2],
        "fixed": [[one[0]] * 2],
        "any": [one],
        "so": [[p, p] for p in every],
        "rr": list(product(every, repeat=2)),
        "iid": list(product(product(range(n), repeat=n), repeat=2)),
    }[kind]


CLASSES = {
    "nonconvex": (["smooth", "bounded-below", "variance"], "last-grad-sq", "Delta + g0**2 + sigma**2", {}),
    "convex": (
        ["smooth", "bounded-below", "strongly-convex", "pl", "variance"],
        "last-dist-sq",
        "Delta + R**2 + sigma_star**2 + sigma**2",
        {"mu": "1/5", "mu_pl": "1/5"},
    ),
    "game": (
        ["smooth", "bounded-below", "variance", "dual-pl", "primal-pl"],
        "last-potential",
        "V0 + tau**2",
        {"mu2": "3/5", "mu1": "1/4", "L": "11/10"},
    ),
}


def violations(kind, method, order, n, seed=0, *, modelled=None, settings=None):
    """By how much real functions miss the window's inequalities and equations, at worst."""
    rng = np.random.default_rng(seed)
    assume, quantity, bound, usual = CLASSES[kind]
    keys = {"method": method, "order": modelled or order, "assume": assume, "quantity": quantity, "bound": bound}
    claim = make_claim(keys)
    statement = make_statement(claim, n, 2, {"eta": "9/10", "beta": "2/5", "r": 3} | usual | (settings or {}))
    window = build(statement, span=2).blocks[0].window
    f, constants, least, best = instance(kind, n, rng)
    z0, runs = rng.normal(size=2) * 2, []
    for sequence in orders(order, n, rng):
        runs.append(realise(window, f, z0, sequence, best, claim.game))
        assert np.allclose(runs[-1][3], run(claim.method, f, z0, sequence, 0.9, 0.4, 3))
    gram = {key: np.mean([one[0][key] for one in runs]) for key in runs[0][0]}
    forms, numbers = [form for form, _ in runs[0][1]], np.mean([[x for _, x in one[1]] for one in runs], 0)
    level, gradient = runs[0][2], f.gradient(ALL, z0)
    constants |= {
        "1": 1,
        "Delta": level - least,
        "g0": gradient @ gradient,
        "R": (z0 - best) @ (z0 - best),
        "V0": 4 * (level - least) + level - f.value(ALL, z0),
    }
    assert set(window.functions.constants) <= {"1", *DEGREES}
    known = [*zip(forms, numbers, strict=True), (window.functions.infimum, least - level)]
    known += [(form, constants[name]) for name, form in window.functions.constants.items()]

    def split(form):
        scalars = [float(form.terms.get((SCALAR, k), 0)) for k in range(window.space.scalars)]
        return np.array(scalars), sum(float(c) * gram[key] for key, c in form.terms.items() if key[0] != SCALAR)

    rows, wanted = np.array([split(form)[0] for form, _ in known]), [x - split(form)[1] for form, x in known]
    scalars = np.linalg.lstsq(rows, wanted, rcond=None)[0]

    def evaluate(form):
        return split(form)[0] @ scalars + split(form)[1]

    return max(
        np.abs(rows @ scalars - wanted).max(),
        -scalars.min(),
        *(-evaluate(form) for form in window.space.nonnegative),
        *(abs(evaluate(form)) for form in window.space.zero),
    )


@pytest.mark.parametrize("order", ["ig", "fixed", "any", "so", "rr", "iid"])
@pytest.mark.parametrize(
    ("kind", "method"),
    [("nonconvex", "smg"), ("nonconvex", "ssmg"), ("convex", "sgd-momentum"), ("game", "sgda"), ("game", "alt-sgda")],
)
def test_real_functions_satisfy_every_fact(kind, method, order):
    for seed in range(1 if order in ("rr", "iid") else 3):
        assert violations(kind, method, order, 2 if order == "iid" else 3, seed) < 1e-8


@pytest.mark.parametrize(
    ("kind", "method", "order", "wrong"),
    [
        ("nonconvex", "smg", "any", {"modelled": "rr"}),
        ("convex", "sgd", "so", {"modelled": "rr"}),
        ("convex", "sgd", "rr", {"modelled": "iid"}),
        ("nonconvex", "smg", "any", {"settings": {"L": "1/2"}}),
        ("convex", "sgd", "ig", {"settings": {"mu": "3/5"}}),
        ("convex", "sgd", "ig", {"settings": {"mu_pl": "19/20"}}),
        ("game", "sgda", "any", {"settings": {"mu2": "2/3"}}),
        ("game", "sgda", "any", {"settings": {"mu1": "7/10"}}),
    ],
)
def test_functions_outside_the_class_break_some_fact(kind, method, order, wrong):
    assert max(violations(kind, method, order, 3, seed, **wrong) for seed in range(2)) > 1e-4
