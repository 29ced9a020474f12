"""Every word of the language goes through every back end, which must give it its meaning or refuse it.

The words come from the language's own tables. Their meaning comes from `Model`, a few lines of NumPy that share nothing
with the product: a word that is added there and not here fails."""

import itertools
import math
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from shufflecheck import check, make_claim, show
from shufflecheck.engines.choice import ByMoments, ByPaths
from shufflecheck.engines.sides import sides
from shufflecheck.language import assumptions, orders
from shufflecheck.language.assumptions import Assumption, named_assumptions
from shufflecheck.language.expr import Shape
from shufflecheck.language.orders import ORDER_KINDS, Law, OrderKind
from shufflecheck.language.quantities import QUANTITIES
from shufflecheck.language.schedules import PROFILES
from shufflecheck.language.words import SERIES, WORDS, Argument, Place
from shufflecheck.proofs.statement import make_question
from shufflecheck.proofs.trials import first_proof
from shufflecheck.search.falsify import Pins, search
from shufflecheck.typesetting import spell
from shufflecheck.whole.covering import NoProof, find_proof
from shufflecheck_problems import RationalQuadratic
from shufflecheck_problems.errors import TooLarge, Unsupported
from shufflecheck_problems.regularising import regularise

HESSIANS = {False: [[[2, 1], [1, 3]], [[3, -1], [-1, 1]]], True: [[[2, 1], [1, -3]], [[2, 1], [1, -3]]]}
OFFSETS, START, ETA, RIDGE = [[1, -2], [0.5, 1]], [2, -1], 0.25, 0.5


class Model:
    """Two steps an epoch of SGD, or of SGDA with r = 1, on two quadratics in the plane."""

    def __init__(self, game, ridge=0.0, laws=(Law.SHUFFLE,) * 2, steps=(ETA,) * 2):
        self.game, self.ridge, self.steps = game, ridge, steps
        self.H, self.c = np.array(HESSIANS[game], float), np.array(OFFSETS)
        self.best = -np.linalg.solve(self.H.mean(0) + ridge * np.eye(2), self.c.mean(0))
        self.paths = [[]]
        for law in laws:
            self.paths = [[*path, epoch] for path in self.paths for epoch in self.epochs(law, path)]

    def epochs(self, law, path):
        both, before = [(0, 1), (1, 0)], path[-1] if path else ()
        drawn = list(itertools.product((0, 1), repeat=2))
        once = {Law.FILE: both[:1], Law.REPEAT: [before], Law.REVERSE: [before[::-1]]}
        return (once | {Law.SHUFFLE: both, Law.ADVERSARY: both, Law.REPLACEMENT: drawn, Law.SUBSETS: drawn})[law]

    def names(self, path):
        points = [np.array(START, float)]
        for eta, j in ((eta, j) for eta, epoch in zip(self.steps, path, strict=True) for j in epoch):
            points.append(points[-1] - eta / 2 * (self.H[j] @ points[-1] + self.c[j]) * [1, -1 if self.game else 1])

        def f(j, *z):
            z = np.concatenate(z)
            return z @ self.H[j - 1] @ z / 2 + self.c[j - 1] @ z

        def grad(*arguments):
            if not isinstance(arguments[0], int):
                return (grad(1, *arguments) + grad(2, *arguments)) / 2
            return self.H[arguments[0] - 1] @ np.concatenate(arguments[1:]) + self.c[arguments[0] - 1]

        def F(*z):
            return (f(1, *z) + f(2, *z)) / 2

        def response(x):
            return (x + self.c.mean(0)[1]) / 3

        def psi(v):
            return self.ridge / 2 * v @ v

        def at(block):
            return lambda t, i=0: points[2 * t + i][block]

        return {
            **{"w": at(slice(2)), "x": at(slice(1)), "y": at(slice(1, 2)), "T": len(path), "n": 2, "pi": math.pi},
            **{"exp": math.exp, "log": math.log, "sqrt": math.sqrt, "cos": math.cos, "sin": math.sin, "Abs": abs},
            **{"floor": math.floor, "ceiling": math.ceil, "Max": max, "Min": min, "norm": np.linalg.norm},
            **{"dot": np.dot, "eta": lambda t: self.steps[t - 1], "pick": lambda t, i: path[t][i - 1] + 1},
            **{
                "F": F,
                "f": f,
                "grad_F": grad,
                "grad_f": grad,
                "psi": psi,
                "prox": lambda h, v: v / (1 + h * self.ridge),
            },
            **{"w_star": self.best, "x_star": self.best[:1], "y_star": self.best[1:], "Phi_star": F(self.best)},
            **{"F_star": F(self.best) + psi(self.best), "Phi": lambda x: F(x, response(x)), "Expect": lambda a: a},
            **{"grad_x": lambda *z: grad(*z)[:1], "grad_y": lambda *z: grad(*z)[1:]},
            "grad_Phi": lambda x: grad(x, response(x))[:1],
        }

    def values(self, text):
        return np.array([eval(text, self.names(path)) for path in self.paths], float)


def problem_of(game, ridge=0.0):
    problem = RationalQuadratic(HESSIANS[game], OFFSETS, START, split=1 if game else None)
    return regularise(problem, ridge=ridge) if ridge else problem


def keys_of(game, regularised=False):
    assume = ["smooth", "strongly-monotone", "dual-pl", "bounded-below"] if game else ["smooth", "strongly-convex"]
    return {"method": "sgda" if game else "sgd", "order": "rr", "assume": assume + ["regulariser"] * regularised}


def through_every_back_end(keys, problem, expected, epochs=2):
    """The quantity has the value `expected` on the problem, so a bound just below it is false."""
    claim = make_claim(keys | {"bound": repr(float(expected) + 1)})
    assert show(claim).latex
    checked = check(claim, problem, epochs=epochs, eta=ETA)
    assert checked.verdict == "holds" and checked.value == pytest.approx(expected, rel=1e-9, abs=1e-12)

    setting = checked.setting
    for engine, numbers in itertools.product((ByMoments, ByPaths), ("floats", "balls")):
        with suppress(Unsupported, TooLarge):
            one = engine(problem, setting)
            one.require_supported(numbers)
            assert float(one.evaluate(numbers)[0][0]) == pytest.approx(expected, rel=1e-9, abs=1e-12)
    # An inner expectation hides the scatter of the runs, so that is taken from the same quantity without it.
    scattered = replace(setting, claim=claim.edited(quantity=keys["quantity"].replace("Expect", "")))
    sampled, scatter = (sides(problem, one, range(2000), long=False).quantity for one in (setting, scattered))
    assert abs(sampled.mean() - expected) <= 5 * scatter.std() / 2000**0.5 + 1e-9 * abs(expected) + 1e-12

    fixed = {name: value for name, value in setting.chosen.items() if name not in ("n", "T", "eta")}
    pinned = [f"{name} == {value}" for name, value in {"n": 2, "T": epochs, **fixed}.items()]
    false = make_claim(keys | {"bound": repr(float(expected) - 1e-3), "require": [*pinned, f"eta(1) == {ETA}"]})
    assert check(false, problem, epochs=epochs, eta=ETA).verdict == "refuted"
    with suppress(Unsupported):
        assert not first_proof(make_question(false, 2, epochs, {}).statement).proves
    with suppress(NoProof):
        assert not find_proof(false, effort=0.1)


def example(word):
    """A scalar expression in which the word stands once."""
    game = bool(word.game)
    primal = "x" if game else "w"
    arguments = {
        Argument.SCALAR: ["0.75"],
        Argument.PRIMAL: [f"{primal}(1)"],
        Argument.DUAL: ["y(T)"],
        Argument.VECTOR: ["w(1, 1)", "w(T)"],
        Argument.COMPONENT: ["2"],
        Argument.TICK: ["1", "2"],
        Argument.ANY: ["(0.3 + norm(w(T))**2)", "(1.5 + dot(w(0), w(1))/9)"],
    }
    typed = [arguments[kind][min(place, len(arguments[kind]) - 1)] for place, kind in enumerate(word.arguments)]
    if not word.typed.isidentifier():
        return f"-{typed[0]}" if word.name == "neg" else f" {word.name} ".join(typed)
    text = f"{word.typed}({', '.join(typed)})" if typed else word.typed
    return {Shape.PRIMAL: f"dot({text}, {primal}(T))", Shape.DUAL: f"dot({text}, y(1))"}.get(word.result, text)


# The words of a method's step are those of SGD and SGDA, which every case runs.
@pytest.mark.parametrize("name", [name for name, word in WORDS.items() if word.place is not Place.STEP])
def test_a_word(name):
    word = WORDS[name]
    game, ridge, text = bool(word.game), RIDGE * bool(word.needs), example(word)
    keys = keys_of(game, bool(ridge)) | {"quantity": text}
    read = make_claim(keys | {"bound": "0"}).quantity
    assert name in read.words | {"eta"}
    assert make_claim(keys | {"bound": spell(read.expr)}).bound == read
    through_every_back_end(keys, problem_of(game, ridge), Model(game, ridge).values(text).mean())


@pytest.mark.parametrize("name", SERIES)
def test_a_series(name):
    terms = np.array([Model(False).values(f"norm(w({t}) - w_star)**2") for t in (0, 1, 2)])
    joined = {"Sum": np.sum, "Product": np.prod, "Mean": np.mean, "Min": np.min, "Max": np.max}[name](terms, axis=0)
    keys = keys_of(False) | {"quantity": f"{name}(norm(w(t) - w_star)**2, (t, 0, T))"}
    through_every_back_end(keys, problem_of(False), joined.mean())


MEANINGS = {
    ("mean-grad-sq", False): "(norm(grad_F(w(0)))**2 + norm(grad_F(w(1)))**2)/2",
    ("mean-grad-sq", True): "(norm(grad_Phi(x(0)))**2 + norm(grad_Phi(x(1)))**2)/2",
    ("last-grad-sq", False): "norm(grad_F(w(2)))**2",
    ("last-grad-sq", True): "norm(grad_Phi(x(2)))**2",
    ("last-gap", False): "F(w(2)) - F_star",
    ("last-gap", True): "Phi(x(2)) - Phi_star",
    ("last-dist-sq", False): "norm(w(2) - w_star)**2",
    ("last-dist-sq", True): "norm(x(2) - x_star)**2 + norm(y(2) - y_star)**2",
    ("last-potential", True): "5*Phi(x(2)) - 4*Phi_star - F(x(2), y(2))",
}


@pytest.mark.parametrize(
    ("name", "game"), [(q.name, game) for q in QUANTITIES.values() for game in (False, True) if game or q.minimisation]
)
def test_a_named_quantity(name, game):
    expected = Model(game).values(MEANINGS[name, game]).mean()
    through_every_back_end(keys_of(game) | {"quantity": name}, problem_of(game), expected)


@pytest.mark.parametrize("name", PROFILES)
def test_a_schedule(name):
    t = np.arange(1, 4)
    shape = {"constant": t**0, "diminishing": (t + 1) ** (-1 / 3), "exponential": 0.1 ** (t / 3)}
    steps = (shape | {"cosine": 1 + np.cos(t * np.pi / 3)})[name]
    model = Model(False, laws=[Law.SHUFFLE] * 3, steps=ETA * steps / steps[0])
    keys = keys_of(False) | {"quantity": "last-dist-sq", "schedule": name}
    through_every_back_end(keys, problem_of(False), model.values("norm(w(3) - w_star)**2").mean(), epochs=3)


NEW_ORDERS = [
    OrderKind("twice", "reshuffled every other epoch", (), (Law.SHUFFLE, Law.REPEAT)),
    OrderKind("back-and-forth", "shuffled once, then reversed in each epoch", (Law.SHUFFLE,), (Law.REVERSE,)),
    OrderKind("warm-up", "one epoch with replacement, then reshuffled", (Law.REPLACEMENT,), (Law.SHUFFLE,)),
]


@pytest.mark.parametrize("kind", [*ORDER_KINDS.values(), *NEW_ORDERS], ids=lambda kind: kind.name)
def test_an_order_even_one_that_is_only_added_to_the_table(kind, monkeypatch):
    if kind in NEW_ORDERS:
        monkeypatch.setitem(orders.ORDER_KINDS, kind.name, kind)
        monkeypatch.setitem(orders.ORDERS, kind.name, kind.meaning)
    values = Model(False, laws=map(kind.law, (1, 2, 3)), steps=[ETA] * 3).values("norm(w(3) - w_star)**2")
    keys = keys_of(False) | {"quantity": "last-dist-sq", "order": kind.name}
    through_every_back_end(keys, problem_of(False), values.max() if kind.adversarial else values.mean(), epochs=3)


def test_an_order_that_no_engine_knows_is_refused(monkeypatch):
    kind = OrderKind("pendulum", "file order, then reversed in each epoch", (Law.FILE,), (Law.REVERSE,))
    monkeypatch.setitem(orders.ORDER_KINDS, kind.name, kind)
    monkeypatch.setitem(orders.ORDERS, kind.name, kind.meaning)
    claim = make_claim(keys_of(False) | {"quantity": "last-gap", "bound": "1", "order": kind.name})
    result = check(claim, problem_of(False))
    assert result.verdict == "inapplicable" and "must be file order" in result.note


@pytest.mark.parametrize(("name", "game"), [(name, game) for game in (False, True) for name in named_assumptions(game)])
def test_the_constants_of_an_assumption_meet_its_inequalities(name, game):
    ridge = RIDGE * (name == "regulariser")
    keys = keys_of(game) | {"assume": [name], "quantity": "0", "bound": "1"}
    checked = check(make_claim(keys), problem_of(game, ridge), epochs=2, eta=ETA)
    if name == "bounded-gradient":
        assert "ball" in checked.note or checked.verdict == "inapplicable"
        return
    model = Model(game, ridge)
    names = model.names(model.paths[0]) | {key: float(value) for key, value in checked.setting.constants.items()}
    names |= {"gap": lambda v: names["F"](v) - names["F_star"], "j_mean": lambda term: (term(1) + term(2)) / 2}
    names["V"] = lambda x, y: 5 * names["Phi"](x) - 4 * names["Phi_star"] - names["F"](x, y)
    for first, second, j in zip(*np.random.default_rng(0).normal(size=(2, 50, 2)) * 3, [1, 2] * 25, strict=True):
        points = (
            {"x": first[:1], "y": first[1:], "u": second[:1], "v": second[1:]} if game else {"w": first, "v": second}
        )
        for text in named_assumptions(game)[name].inequalities:
            text = text.replace("Mean(", "j_mean(lambda j: ").replace(", (j, 1, n))", ")")
            assert eval(text + " + 1e-9", names | {"j": j} | ({} if "(0)" in text else points)), text


def test_an_assumption_that_is_only_added_to_the_table_is_neither_ignored_nor_taken_on_trust(monkeypatch):
    contracts = Assumption("flat", "the gradient is small", (), ("norm(grad_F(w))**2 <= norm(w - w_star)**2/4",))
    monkeypatch.setattr(assumptions, "_MINIMISATION", (*assumptions._MINIMISATION, contracts))
    keys = {"method": "sgd", "order": "ig", "require": ["n == 1", "eta == 4"], "quantity": "last-dist-sq"}
    # With the curvature at most 1/2, a step of 4 does not move away. Without that, it does.
    true = make_claim(keys | {"assume": ["smooth", "convex", "flat"], "bound": "1.01*R**2*9**T"})
    steep = RationalQuadratic([[[5]]], [[0]], [1])
    assert check(true, steep, epochs=2).verdict == "inapplicable"
    assert check(true.edited(assume=["smooth", "convex"]), steep, epochs=2).verdict == "refuted"
    assert search(true, pins=Pins({"T": Fraction(2)}), rounds=2).verdict != "refuted"
