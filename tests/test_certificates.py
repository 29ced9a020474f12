"""Certificates cannot be broken, are near the best, and say why an assumption fails."""

import math
from fractions import Fraction

import cvxpy as cp
import numpy as np
import pytest
from flint import arb
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import minimize

from shufflecheck import InputError, certify, load_problem
from shufflecheck_problems import Custom, Piecewise, PiecewiseGame, Quadratic, QuadraticGame, generators, strategies
from shufflecheck_problems.assumptions import LOWER_BOUNDS
from shufflecheck_problems.float_matrices import gram
from shufflecheck_problems.matrices import exact, is_psd
from shufflecheck_problems.probing import broken_constants
from shufflecheck_problems.separable import SHAPES

SMALL = st.integers(-4, 4).map(lambda k: k / 2)


@st.composite
def piecewise_problems(draw):
    knots = sorted(draw(st.sets(SMALL, max_size=3)))
    pieces = st.lists(SMALL, min_size=len(knots) + 1, max_size=len(knots) + 1)
    slopes, offsets, start = [draw(pieces), draw(pieces)], [draw(SMALL), draw(SMALL)], draw(SMALL)
    if draw(st.booleans()):
        return Piecewise(slopes, offsets, start, knots=knots, counts=[1, 3])
    spread, pull = draw(SMALL), draw(SMALL)
    slopes = [[s * (1 + sign * spread) for s in slopes[0]] for sign in (1, -1)] if draw(st.booleans()) else slopes
    coupling = {"curvature": abs(draw(SMALL)), "response": draw(SMALL), "scales": [1 + spread, 1 - spread]}
    return PiecewiseGame(slopes, offsets, (start, draw(SMALL)), knots=knots, pulls=[pull, -pull], **coupling)


def probe(problem, constants, tries=150, seed=0):
    random, broken = np.random.default_rng(seed), {}
    for _ in range(tries):
        scale = 10 ** random.uniform(-2, 2)
        a = scale * random.normal(size=problem.d)
        broken |= broken_constants(problem, constants, a, a + scale * 0.1 * random.normal(size=problem.d))
    return broken


@given(strategies.minimisation_problems() | strategies.games(), st.integers(0, 99))
def test_no_certificate_breaks_at_random_points(problem, seed):
    assert probe(problem, certify(problem).constants, 25, seed) == {}


@given(piecewise_problems())
def test_piecewise_certificates_do_not_break(problem):
    constants = certify(problem).constants
    assert probe(problem, constants, 40) == {}
    for knot in problem.knots:
        point = np.full(problem.d, float(knot))
        assert broken_constants(problem, constants, point, point + 1e-3) == {}


def adversarial_points(problem, constants):
    """Where each inequality of a quadratic is closest to failing."""
    for hessian in (*problem.hessians, problem.hessians.mean(axis=0)):
        yield from np.linalg.eigh(hessian)[1].T
    yield np.zeros(problem.d)

    def slack(z):
        gradients = problem.gradients(z)
        return float(constants["Theta"]) * np.sum(gradients.mean(axis=0) ** 2) - gradients.var(axis=0).sum()

    yield minimize(slack, np.zeros(problem.d)).x


def broken_adversarially(problem, constants):
    points = adversarial_points(problem, constants)
    return {name for z in points for name in broken_constants(problem, constants, z, 0 * z)}


@given(strategies.quadratics(max_n=4, max_d=3))
def test_quadratic_certificates_hold_at_adversarial_points(problem):
    assert broken_adversarially(problem, certify(problem).constants) == set()


@pytest.mark.parametrize("name", ["L", "Delta", "g0", "sigma", "mu_pl", "mu", "R"])
def test_a_constant_that_is_a_thousandth_better_does_break(name):
    problem = generators.quadratic(spread=0.1, kappa=2, seed=3)
    constants = certify(problem).constants
    constants[name] *= Fraction(1001, 1000) if name in LOWER_BOUNDS else Fraction(999, 1000)
    assert broken_adversarially(problem, constants) == {name}
    assert problem.certificate.rejects(constants)


@pytest.mark.parametrize(
    ("problem", "name"),
    [
        ("huber", "G"),
        ("cosine", "L"),
        ("cosine", "sigma"),
        ("piecewise", "G"),
        ("piecewise", "sigma"),
        ("nonconvex-pl:d=1", "mu_pl"),
    ]
    + [("game:dx=1,dy=1", name) for name in ("L", "tau", "mu1", "mu2", "V0")]
    + [("game-nonconvex:d=1", name) for name in ("L", "mu2")],
)
def test_shrunk_certificates_break_at_random_points(problem, name):
    problem = load_problem(problem)
    constants = certify(problem).constants
    constants[name] *= Fraction(5, 4) if name in LOWER_BOUNDS else Fraction(4, 5)
    assert name in probe(problem, constants, 400)


def test_the_variance_curve_is_the_semidefinite_programs():
    problem = Quadratic(*(np.random.default_rng(1).normal(size=shape) for shape in ((5, 3, 3), (5, 3), 3)))
    rows = np.concatenate([problem.hessians, problem.offsets[..., None]], axis=2)
    mean = rows.mean(axis=0)
    variance = sum(row.T @ row for row in rows - mean) / 5
    for theta, sigma in certify(problem).curve():
        least = cp.Variable()
        cp.Problem(cp.Minimize(least), [theta * mean.T @ mean + least * np.diag([0, 0, 0, 1]) - variance >> 0]).solve(
            cp.CLARABEL
        )
        assert sigma == pytest.approx(math.sqrt(least.value), rel=1e-4)
    assert problem.certificate.curve.sigma(Fraction(problem.certificate.curve.least_theta * 0.999)) is None


@pytest.mark.parametrize("L", [1.0, 37.0])
def test_generators_hit_their_constants(L):
    def constants(problem):
        assert not problem.certificate.tolerant
        return {name: float(value) for name, value in certify(problem).constants.items()}

    quadratic = constants(generators.quadratic(n=9, d=20, rank=15, L=L, kappa=50, spread=0.3))
    assert (quadratic["L"], quadratic["mu_pl"]) == pytest.approx((L, L / 50), rel=1e-5)
    game = generators.quadratic_game(dx=6, dy=5, rank_x=4, rank_y=3, L=L, kappa1=8, kappa2=5, noise=2)
    found = constants(game)
    assert (found["L"], found["mu1"], found["mu2"], found["tau"]) == pytest.approx((L, L / 8, L / 5, 2), rel=1e-3)
    assert np.linalg.eigvalsh(game.hessians[0, :6, :6])[0] < 0


def test_failures_name_their_reason():
    def reasons(A, b):
        return certify(Quadratic(A, b, [1, 1])).failures

    assert "indefinite" in reasons(np.diag([1.0, -1.0]), [[0, 0]])["bounded-below"]
    assert "linear along a line" in reasons(np.diag([1.0, 0.0]), [[0, 1]])["bounded-below"]
    assert "variance grows" in reasons([np.diag([1.0, 1.0]), np.diag([1.0, -1.0])], np.zeros((2, 2)))["variance"]
    bilinear = QuadraticGame([[0]], [[1]], [[0]], [[0]], [[0]], [1], [1])
    assert "Φ is infinite" in certify(bilinear).failures["dual-pl"]
    assert certify("quadratic").as_json()["constants"]["G"] is None


def test_a_matrix_that_is_singular_only_to_rounding_rests_on_the_tolerance():
    basis = np.linalg.qr(np.random.default_rng(0).normal(size=(4, 4)))[0]
    A = basis * [0, 0, 0.5, 2] @ basis.T
    result = certify(Quadratic(A, [A @ np.ones(4)], np.zeros(4)))
    assert float(result.constants["mu_pl"]) == pytest.approx(0.5, rel=1e-5)
    assert result.as_json()["rank_tolerance"] == 1e-12


def test_constants_on_a_ball_hold_there_and_not_far_outside():
    problem = load_problem("game-differing")
    constants, random = certify(problem, radius=2).constants, np.random.default_rng(0)
    directions = [v / np.linalg.norm(v) for v in random.normal(size=(50, problem.d))]
    assert not any(broken_constants(problem, constants, problem.start + 2 * v, problem.start) for v in directions)
    assert "tau" in broken_constants(problem, constants, problem.start + 200 * directions[0], problem.start)


def test_the_wavy_shapes_pl_constant_by_intervals():
    shape, mu = SHAPES["wavy"], arb(17) / 100
    # Below 0.1, φ' ≥ 7.9w and φ ≤ 4w². Above 4, φ' ≥ 2w − 3 ≥ 1.25w and φ ≤ w² + 3 ≤ 1.2w².
    assert shape.pl == Fraction(17, 100)
    for k in range(400, 16_001):
        w = arb(k / 4000, 1 / 4000)
        assert shape.slope(w) * shape.slope(w) > 2 * mu * shape.value(w)


def test_declared_constants_are_spot_checked_and_marked():
    def declared(L):
        return certify(Custom(lambda i, w: (i + 1) * np.sin(w), n=2, start=[1.0], constants={"L": L, "G": 2}))

    assert declared(2).as_json()["declared"] and declared(2).constants["L"] == 2
    assert "declared L is wrong" in declared(1.5).failures["smooth"]


def test_a_constant_that_is_set_must_be_certified():
    assert certify("huber", set={"L": 2}).constants["L"] == 2
    with pytest.raises(InputError, match=r"L = 0\.9 is not certified"):
        certify("huber", set={"L": 0.9})


def test_exact_linear_algebra():
    random = np.random.default_rng(0)
    X = random.normal(size=(30, 3)) * 10.0 ** random.integers(-30, 30, size=(30, 3))
    product = exact(X).transpose() * exact(X)
    assert gram(X, X) == product == gram(sparse.csr_array(X), sparse.csr_array(X))
    tiny = Fraction(1, 10**30)
    assert is_psd(exact([[1, 1], [1, 1]])) and is_psd(exact([[1, 1], [1, 1 + tiny]]))
    assert not is_psd(exact([[1, 1], [1, 1 - tiny]])) and not is_psd(exact([[0, tiny], [tiny, 1]]))
