"""Each family's constants on random instances, against three things that do not share its reasoning: the language's
own inequalities at many points, the general routine for written-out assumptions, and the family's float mode."""

import math
from fractions import Fraction
from functools import cache

import numpy as np
import pytest

import shufflecheck_problems as families
from shufflecheck.kernel.certify import parameter_scope, unmet_inequality
from shufflecheck.kernel.oracles import problem_oracles
from shufflecheck.language.arithmetic import FLOATS
from shufflecheck.language.assumptions import named_assumptions
from shufflecheck.language.evaluate import PAST
from shufflecheck.language.expr import EVERY_COMPONENT, EVERY_POINT
from shufflecheck.library import make_claim
from shufflecheck_problems import generators
from shufflecheck_problems.assumptions import LOWER_BOUNDS, assumptions
from shufflecheck_problems.errors import InputError, Unsupported
from shufflecheck_problems.rational import lift

SEEDS = range(25)


class Draws:
    """Small halves, so that ties, flat pieces and singular matrices are common."""

    def __init__(self, seed, rounded):
        self.random, self.rounded = np.random.default_rng(seed), rounded

    def halves(self, *shape, low=-4):
        return self.random.integers(low, 5, size=shape) / 2

    def coin(self):
        return bool(self.random.integers(2))

    def tables(self):
        knots = sorted(set(self.halves(self.random.integers(4)).tolist()))
        slopes = self.halves(2, len(knots) + 1, low=int(self.random.choice([-2, 0, 1])))
        if len(knots) > 1 and self.coin():
            slopes[:, [0, -1]] = self.halves(low=0) * self.coin()
        options = {"knots": knots, "counts": [1, 3], "rounded": self.rounded}
        return (slopes.tolist(), self.halves(2).tolist()), options

    def piecewise(self):
        tables, options = self.tables()
        return families.Piecewise(*tables, self.halves(), **options)

    def kinked(self):
        tables, options = self.tables()
        return families.Kinked(*tables, self.halves(), jumps=self.halves(2, len(options["knots"]), low=0), **options)

    def piecewise_game(self):
        tables, options = self.tables()
        coupling = {"curvature": self.halves(low=0), "response": self.halves() / 4, "pulls": [3, -1]}
        return families.PiecewiseGame(*tables, self.halves(2), **coupling, **options)

    def coupled(self):
        return families.CoupledGame(self.piecewise(), self.piecewise(), self.halves(2), response=self.halves() / 4)

    def quadratic(self, split=None):
        factors = self.halves(3, 3, self.random.integers(1, 4))
        if self.coin():
            factors[:, 0] = factors[:, 1]
        hessians = factors @ factors.swapaxes(1, 2)
        if self.coin():
            hessians[0] -= hessians[1] / 2
        if self.coin():
            hessians[:] = hessians[2]
        if split:
            hessians[:, split:, split:] *= -self.coin()
        offsets = hessians @ self.halves(3) if self.coin() else self.halves(3, 3)
        family = families.RoundedQuadratic if self.rounded else families.RationalQuadratic
        return family(hessians, offsets, self.halves(3), counts=[1, 2, 1], split=split)

    def game(self):
        return self.quadratic(split=1)

    def envelope(self):
        mu, L = [(0, None), (0, 2), (0.5, 2), (0.5, None), (-1, 1), (-3, 1)][self.random.integers(6)]
        maxima = self.random.integers(1, 3)
        options = {"mu": mu, "L": L, "upper": L is not None and (mu < 0 or self.coin()), "rounded": self.rounded}
        pieces = self.halves(maxima, 4, 2), self.halves(maxima, 4)
        problem = families.Envelope(*pieces, 2 * self.halves(2), tilts=self.halves(2, 2), counts=[1, 3], **options)
        return problem.with_minimiser(self.halves(2))

    def hinges(self):
        below, above, mu = [(0, None, 0), (0, None, 0), (0, 1, 0), (1, 0.5, 0), (None, 1, 0), (1, 1, 0.5)][
            self.random.integers(6)
        ]
        rows, weights, minimiser = self.halves(3, 2, low=-1), self.halves(3, low=1), self.halves(2)
        residuals = self.halves(3) if below else -self.halves(3, low=0)
        slopes = np.clip(residuals, None if below is None else -below, above)
        tilt = -(np.array([1, 2, 1]) / 4 * weights * slopes) @ rows - mu * minimiser
        options = {"below": below, "above": above, "mu": mu, "weights": weights, "tilt": tilt, "counts": [1, 2, 1]}
        targets, start = rows @ minimiser - residuals, 2 * self.halves(2)
        return families.Hinges(rows, targets, start, minimiser=minimiser, rounded=self.rounded, **options)

    def regularised(self):
        base = self.quadratic() if self.coin() else self.piecewise()
        box = {"low": -1.5, "high": 2} if self.coin() else {}
        return families.regularise(base, l1=self.halves(low=0), ridge=self.coin() / 2, **box)

    def copies(self):
        base = [self.piecewise, self.kinked, self.game][self.random.integers(3)]()
        return families.Copies(base, self.halves(2, base.d)[[0, 1, 0]], self.halves(3, low=1))


EXACT_AND_BEST = ["piecewise", "kinked", "quadratic", "game", "piecewise_game"]
FAMILIES = [*EXACT_AND_BEST, "coupled", "envelope", "hinges", "regularised", "copies"]


@cache
def instance(family, seed, rounded=False):
    return getattr(Draws(seed, rounded), family)()


@cache
def meaning(assumption, game, regularised):
    assume = [assumption, *["regulariser"] * regularised]
    keys = {"method": "sgda" if game else "sgd", "order": "rr", "quantity": "last-grad-sq", "bound": "1"}
    return make_claim(keys | {"assume": assume}).inequalities


def certified(problem):
    """Each assumption that is certified, with its inequalities and its best constants."""
    for name, needed in assumptions(problem.game).items():
        certificate = problem.certificate.under([name])
        constants = certificate.constants()
        if needed and not certificate.failure(name) and set(needed) <= set(constants):
            values = {key: constants[key].best for key in needed}
            assert certificate.rejects(values) is None
            yield name, meaning(name, problem.game, problem.regularised), values


def worst_excess(inequality, problem, values, count):
    """By how much it fails, at best, on a grid of quarters and at points of all sizes."""
    random = np.random.default_rng(0)
    names = {EVERY_COMPONENT: random.integers(1, problem.n + 1, size=(count, 1)).astype(float)}
    for letter, name in EVERY_POINT.items():
        length = len(problem.start[problem.blocks[problem.game and letter in "yv"]])
        names[name] = random.normal(size=(count, length)) * 10 ** random.uniform(-1, 2, size=(count, 1))
        names[name][::2] = random.integers(-10, 11, size=names[name][::2].shape) / 4
    oracles = problem_oracles(problem, FLOATS, batched=True)
    oracles[PAST] = lambda slot, *_: lift(problem.start[problem.blocks[slot == "y"]], False)
    scope = (parameter_scope({**values, "n": problem.n}, None, exact=False) | names).with_oracles(oracles)
    small, large = inequality.small.floats(scope), inequality.large.floats(scope)
    return np.max((small - large) / (1 + np.abs(large)))


def test_the_families_and_the_language_name_the_same_assumptions():
    for game in (False, True):
        assert {name: named.constants for name, named in named_assumptions(game).items()} == assumptions(game)


@pytest.mark.parametrize("family", FAMILIES)
def test_no_certified_assumption_fails_at_any_point(family):
    tested = set()
    for seed in SEEDS:
        problem = instance(family, seed)
        for name, inequalities, values in certified(problem):
            for inequality in inequalities:
                try:
                    excess = worst_excess(inequality, problem, values, 16 if family == "envelope" else 400)
                except Unsupported:
                    assert family in ("envelope", "regularised") and not inequality.points
                    continue
                assert excess < 1e-8, (seed, inequality.text)
                tested.add(name)
    assert len(tested) >= 7


@pytest.mark.parametrize("family", EXACT_AND_BEST)
def test_the_general_routine_admits_each_constant_and_no_better_one(family):
    def holds(inequalities, values):
        scope = parameter_scope({**values, "n": problem.n}, None, exact=True)
        return not any(unmet_inequality(inequality, problem, scope) for inequality in inequalities)

    for seed in SEEDS[:10]:
        problem = instance(family, seed)
        for name, inequalities, values in certified(problem):
            if family == "piecewise_game" and len(inequalities[0].points) == 4:
                continue  # The routine is not complete in four variables on a box.
            assert holds(inequalities, values), (seed, name)
            for key, value in values.items():
                constant = problem.certificate.under([name]).constants()[key]
                if value > 1e-5 and key != "Theta" and not constant.free:
                    better = values | {key: value * Fraction(1001 if key in LOWER_BOUNDS else 999, 1000)}
                    assert not holds(inequalities, better), (seed, name, key)
                    assert problem.certificate.under([name]).rejects(better)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_float_mode_finds_the_same_constants(family):
    for seed in SEEDS:
        exact, rounded = instance(family, seed), instance(family, seed, rounded=True)
        expected = {name: float(value) for name, value in exact.best_constants().items()}
        assert rounded.best_constants() == pytest.approx(expected, rel=1e-5, abs=1e-7), seed
        least = exact.least_theta()
        assert rounded.least_theta() == pytest.approx(float(least), rel=1e-6, abs=1e-9), seed
        if least < math.inf:
            theta = Fraction(math.ceil(2 * least) + 1)
            assert rounded.noise_sq(float(theta)) == pytest.approx(float(exact.noise_sq(theta)), rel=1e-5, abs=1e-9)
        z = exact.start.astype(float)[None] + 0.3
        for name, value in exact.measures(z).items():
            assert name == "field_sq" or rounded.measures(z)[name] == pytest.approx(value, rel=1e-6, abs=1e-9)


@pytest.mark.parametrize("family", FAMILIES)
def test_no_point_is_below_the_least_value_and_no_minimiser_is_nearer(family):
    for seed in SEEDS:
        problem = instance(family, seed)
        try:
            solution = problem.solution(False)
            gap = problem.gap(solution)
        except Unsupported:
            continue
        assert gap == pytest.approx(0, abs=1e-9)
        start, random = problem.start.astype(float), np.random.default_rng(seed)
        points = solution + random.normal(size=(20, problem.d)) * 10 ** random.uniform(-2, 1, size=(20, 1))
        points = np.vstack([points, start, (start + 9 * solution) / 10])
        with np.errstate(invalid="ignore"):
            gaps = problem.gap(points) + (problem.dual_gap(points) if problem.game else 0)
        assert gaps.min() > -1e-9
        assert (
            np.linalg.norm(points[gaps < 1e-13] - start, axis=1).min(initial=np.inf) > math.dist(solution, start) - 1e-5
        )


@pytest.mark.parametrize(("second", "best"), [([0.6, 0.8], "1/2"), ([0.6, -0.8], "1/10"), ([0, -1], None)])
def test_the_pl_constant_of_two_squared_hinges_is_the_best(second, best):
    problem = families.Hinges([[0, 1], second], [0, 0], [3, 5], minimiser=[0, 0])
    if best is None:
        assert problem.certificate.failure("pl")
        return
    angles = np.linspace(0, 2 * np.pi, 20_001)
    measures = problem.measures(np.column_stack([np.cos(angles), np.sin(angles)]))
    above = measures["gap"] > 1e-9
    assert problem.best_constants()["mu_pl"] == Fraction(best)
    assert min(measures["grad_sq"][above] / (2 * measures["gap"][above])) == pytest.approx(float(Fraction(best)), 1e-4)


@pytest.mark.parametrize("wrong", [{"minimiser": [1, 1]}, {"mu": -1}, {"below": -1}, {"above": 0}, {"weights": [-1]}])
def test_hinges_refuse_what_would_void_their_constants(wrong):
    with pytest.raises(InputError):
        families.Hinges([[0, 1]], [0], [3, 5], **{"minimiser": [0, 0]} | wrong)


def test_a_certificate_fails_closed():
    certificate = families.Piecewise([[1], [-0.5]], [1, -1], 1).certificate
    assert certificate.failure("mean-strongly-convex") is None
    for name in ("convex", "strongly-convex", "monotone", "tame"):
        assert certificate.under(["mean-strongly-convex"]).failure(name)
    quarter = Fraction(1, 4)
    assert certificate.under(["mean-strongly-convex"]).rejects({"mu": quarter}) is None
    assert certificate.under(["mean-strongly-convex", "strongly-convex"]).rejects({"mu": quarter})
    for values in ({"mu": quarter}, {"mu_F": quarter}, {"kappa": quarter}, {"sigma": Fraction(99)}, {"L_F": -quarter}):
        assert certificate.rejects(values)
    assert certificate.rejects({"Theta": Fraction(99), "sigma": Fraction(-99)})
    assert certificate.rejects({"mu_pl": Fraction(0)})
    flat = generators.logistic().certificate
    assert flat.rejects({"Theta": Fraction(0), "sigma": flat.constants()["sigma"].value / 2})
    constant = families.RationalQuadratic([[[0]]], [[0]], [1])
    assert constant.certificate.rejects({"L": Fraction(-1)}) and not constant.certificate.rejects({"L": quarter})
    assert "ball" in constant.on_ball(1).caveat([])
