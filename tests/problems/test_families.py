"""What is particular to each family: ties, interpolation, proxes, and the formulas that describe it."""

import json
import math
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from flint import arb, fmpq

from shufflecheck import certify, load_problem
from shufflecheck.problems import (
    Cone,
    Copies,
    CoupledGame,
    Custom,
    Envelope,
    Kinked,
    Piecewise,
    Quadratic,
    RationalQuadratic,
    Regularised,
    Triples,
    formulas,
    generators,
    interpolating,
    max_of_affine,
    regularise,
)
from shufflecheck_problems import max_affine, projection
from shufflecheck_problems.boxes import quadratic_max_on_box
from shufflecheck_problems.errors import InputError, Unsupported
from shufflecheck_problems.interpolation import cone_like
from shufflecheck_problems.rational import lift
from shufflecheck_problems.stored import problem_data, problem_from_data

TINY = Fraction(1, 10**30)


def exactly(*coordinates):
    return lift(coordinates, True)


def intervals(*coordinates):
    return np.array(coordinates, dtype=object)


def test_a_rational_quadratic_has_no_rank_tolerance():
    def certificate(eigenvalue):
        return RationalQuadratic([[[1, 0], [0, eigenvalue]]], [[0, 0]], [1, 1]).certificate

    assert certificate(TINY).found["mu"].value == TINY and not certificate(TINY).tolerant
    assert certificate(0).found["mu_pl"].value == 1 and certificate(0).failure("strongly-convex")
    assert certificate(-TINY).failure("convex") and certificate(-TINY).failure("bounded-below")


def test_any_valid_eigenvalue_bound_is_admitted():
    third = Fraction(1, 3)
    certificate = RationalQuadratic([[[third]]], [[0]], [1]).certificate
    assert certificate.rejects({"L": third, "mu": third, "L_F": third, "mu_pl": third}) is None
    assert certificate.rejects({"L": third - TINY}) and certificate.rejects({"mu": third + TINY})


def test_a_bilinear_game_is_monotone_and_has_no_primal_function():
    game = RationalQuadratic([[[0, 1, 0], [1, 0, 0], [0, 0, 0]]], [[-2, -1, 0]], [4, 6, 7], split=1)
    assert game.solution(True).tolist() == [1, 2, 7] and game.certificate.found["R"].value == 5
    assert game.certificate.failure("strongly-monotone") and game.certificate.failure("bounded-below")
    assert "no zero" in RationalQuadratic([np.zeros((2, 2))], [[0, 1]], [0, 0], split=1).certificate.failure("monotone")


def test_at_a_kink_the_mean_gradient_is_smallest_and_an_interval_holds_both_sides():
    problem = Kinked([[0, 0], [0, 0]], [3, 1], 1, knots=[0], jumps=[[4], [2]])
    assert problem.gradient(np.arange(2), exactly(0))[:, 0].tolist() == [fmpq(1, 3), fmpq(-1, 3)]
    assert problem.gradient(0, intervals(arb(0)))[0].rad() < 1e-9
    (across,) = problem.gradient(0, intervals(arb(0, 1e-30)))
    assert across.contains(-1) and across.contains(3)
    assert problem.certificate.failure("smooth") and problem.certificate.failure("mean-smooth")
    with pytest.raises(InputError, match="upwards"):
        Kinked([[0, 0]], [0], 1, knots=[0], jumps=[[-1]])


def test_a_kink_that_is_only_a_local_minimum_has_no_pl_constant():
    assert Kinked([[1, 1]], [Fraction(1, 2)], 1, knots=[0], jumps=[[1]]).certificate.failure("pl") is None
    two_wells = Kinked([[1, -1, 1]], [1], 1, knots=[0, 3], jumps=[[2, 0]])
    assert two_wells.certificate.failure("bounded-below") is None and two_wells.certificate.failure("pl")


def test_the_first_largest_piece_wins_and_an_open_tie_gives_the_hull():
    problem = Envelope([[[1, 0, 1], [0, 1, 1]]], [[0, 0]], [0, 0, 0])
    loose = arb(1, 0.5)
    assert problem.gradient(0, intervals(fmpq(2), fmpq(2), loose)).tolist() == [1, 0, 1]
    assert problem.gradient(0, intervals(loose, fmpq(2), loose)).tolist() == [0, 1, 1]
    hull = problem.gradient(0, intervals(loose, fmpq(1), fmpq(0)))
    assert all(ball.contains(0) and ball.contains(1) for ball in hull[:2])
    assert arb(problem.value(0, intervals(fmpq(1), loose, fmpq(0)))[()]).contains(1.5)


def test_a_pieces_own_point_counts_only_if_it_is_largest_there():
    problem = Envelope([[[1], [-1], [5]]], [[0, 0, -9]], [1], points=[[[7], [0], [1]]])
    assert [problem.gradient(0, exactly(w))[0] for w in (0, 1)] == [-1, 1]
    assert [problem.gradient(0, np.array([w]))[0] for w in (0.0, 1.0)] == [-1, 1]
    at_the_end = Envelope([[[1], [0]]], [[0, 0]], [1], points=[[[7], [0]]]).gradient(0, intervals(arb(1, 1)))
    assert at_the_end[0].contains(0) and at_the_end[0].contains(1)


@pytest.mark.parametrize(
    ("mu", "L", "upper"), [(0, 2, False), (0, 2, True), (1, 3, False), (-2, 2, None), (0, None, None), (1, None, None)]
)
def test_triples_from_a_function_of_the_class_are_interpolated(mu, L, upper):
    random = np.random.default_rng(0)
    source = Envelope([random.integers(-3, 4, (6, 3))], [random.integers(-3, 4, 6)], [0, 0, 0], mu=mu, L=L)
    points = lift(random.integers(-2, 3, (12, 3)), True)
    gradients, values = source.gradient(0, points), source.value(0, points)
    problem = interpolating([Triples(points, gradients, values)], points[0], mu=mu, L=L, upper=upper)
    assert (problem.gradient(0, points) == gradients).all() and (problem.value(0, points) == values).all()
    if L is not None:
        near = np.frompyfunc(lambda x: arb(x) + arb(1e-9, 2e-9), 1, 1)(points)
        for ball, gradient in zip(problem.gradient(0, near).flat, gradients.flat, strict=True):
            assert ball.contains(gradient) and ball.rad() < 1e-7
    values[3] += 100
    with pytest.raises(InputError, match="no function of the class"):
        interpolating([Triples(points, gradients, values)], points[0], mu=mu, L=L, upper=upper)


def test_equal_curvatures_give_a_quadratic():
    problem = interpolating([Triples([[1], [3]], [[0], [4]], [5, 9])], [3], mu=2, L=2, tilts=[[1], [-1]])
    assert problem.best_constants()["R"] == 2 and problem.least_value(True) == 5


def test_gradient_descents_worst_case_becomes_a_function():
    # Drori and Teboulle: after N steps of size 1/L the gap is LR²/(4N + 2).
    steps, slope = 4, Fraction(1, 9)
    points = [1 - k * slope for k in range(steps + 1)]
    values = [slope * x - slope**2 / 2 for x in points]
    triples = Triples([[x] for x in [*points, 0]], [[slope]] * len(points) + [[0]], [*values, 0])
    problem = interpolating([triples], [1], L=1, minimiser=[0])
    w = exactly(1)
    for _ in range(steps):
        w = w - problem.gradient(0, w)
    assert problem.gap(w) == fmpq(1, 18)
    assert problem.certificate.rejects({"L": Fraction(1), "R": Fraction(1), "G": slope}) is None


def test_a_cone_attains_the_worst_case_of_the_secant_inequality():
    # Each gradient is μx plus a new direction, and has the norm L‖x‖. With the step 0.1, ‖x‖² falls by 0.99 a step.
    x, points, gradients = np.eye(5)[0], [], []
    for k in range(1, 5):
        points.append(x)
        gradients.append(0.1 * x + math.sqrt(0.99) * np.linalg.norm(x) * np.eye(5)[k])
        x = x - 0.1 * gradients[-1]
    cone = cone_like(np.array(points), np.array(gradients), margin=1e-3)
    w = lift(cone.start, True)
    for _ in range(4):
        w = w - cone.gradient(0, w) / 10
    assert 0.999 * 0.99**4 < float(w @ w) < 0.99**4
    with pytest.raises(InputError, match="positive definite"):
        Cone([np.diag([1, 0])], [1, 1])


def test_weights_that_do_not_solve_the_envelopes_program_are_not_believed(monkeypatch):
    problem = Envelope([[[1], [-1]]], [[0, 0]], [1], L=1)
    for weights in ([1, 0], [1.5, -0.5], [0.75, 0.75]):
        monkeypatch.setattr(max_affine, "best_weights", lambda *_, weights=weights, **__: lift(weights, True))
        with pytest.raises(Unsupported):
            problem.gradient(0, exactly(2 if min(weights) < 0 else 0))


def test_the_nearest_minimiser_is_a_projection_and_a_false_one_is_ignored():
    square = max_of_affine([[1, 0], [-1, 0], [0, 1], [0, -1], [0, 0]], [-1, -1, -1, -1, 0], [4, 5], minimiser=[0, 0])
    assert square.solution(True).tolist() == [1, 1] and square.best_constants()["R"] == 5
    false = problem_from_data(problem_data(square) | {"minimiser": ["2", "0"]})
    assert false.certificate.failure("convex") and false.certificate.failure("bounded-below")


def test_the_prox_minimises():
    problem = regularise(Piecewise([[1]], [0], 0), l1=0.5, ridge=2, low=-0.25, high=1)
    grid = np.linspace(-2, 2, 4001)[:, None]
    for z in np.linspace(-4, 4, 17):
        best = grid[np.argmin(0.7 * problem.regulariser_value(grid) + (grid[:, 0] - z) ** 2 / 2)]
        assert problem.prox(0.7, np.array([z])) == pytest.approx(best, abs=1e-3)
    assert problem.regulariser_value(exactly(2))[()] > 10**9
    assert not problem.regulariser_value(intervals(arb(1, 0.1)))[()] > 0
    absolute = Regularised(Piecewise([[1]], [0], 0), slopes=[[1], [-1]], levels=[0, 0])
    assert absolute.prox(1, lift([[3], [0.5]], True))[:, 0].tolist() == [2, 0]
    assert absolute.prox(intervals(arb(1, 0.5))[0], exactly(3))[0].contains(1.5)


def test_a_regularised_minimiser_is_verified():
    linear = regularise(RationalQuadratic([np.zeros((2, 2))], [[1, -2]], [0, 0]), low=-1, high=1)
    assert linear.solution(True).tolist() == [-1, 1] and linear.best_constants()["Delta"] == 3
    assert linear.with_start(2).certificate.failure("bounded-below")
    assert problem_from_data(problem_data(linear) | {"minimiser": ["1", "1"]}).certificate.failure("convex")
    hill = Regularised(Piecewise([[-1]], [0], 1), low=-1, high=1, minimiser=[0])
    assert hill.certificate.failure("bounded-below") and hill.certificate.failure("mean-convex")


def test_one_of_many_minimisers_is_not_called_the_nearest():
    valley = Regularised(RationalQuadratic([np.ones((2, 2))], [[-3, -3]], [0, 5]), l1=1, minimiser=[2, 0])
    assert valley.least_value(True) == -2
    with pytest.raises(Unsupported, match="several"):
        valley.solution(True)


def test_a_regulariser_by_name():
    problem = load_problem("least-squares", regulariser="l1=0.02, box=-0.5:")
    assert certify(problem).failures.keys() == {"bounded-gradient", "pl", "strongly-convex"}
    assert problem.solution(False).min() >= -0.5 and problem.name == "least-squares with l1=0.02,low=-0.5"
    assert certify(load_problem("logistic", regulariser="ridge=1")).constants["Delta"] > math.log(2)
    for text in ("l2=1", "l1", "l1=1,l1=2", "box=1", "box=2:1", "l1=-1", "ridge=x"):
        with pytest.raises(InputError):
            load_problem("least-squares", regulariser=text)
    with pytest.raises(InputError, match="minimisation"):
        load_problem("game", regulariser="l1=1")


def test_copies_keep_the_caveats_of_their_base():
    assert Copies(Custom(lambda i, w: w, n=1, start=[1.0], constants={"L": 1}), [[1], [2]]).certificate.declared
    assert Copies(Quadratic(np.diag([1, 1e-17]), [[0, 0]], [1, 1]), [[1, 2]]).certificate.tolerant


def test_the_supremum_on_a_box_against_a_grid():
    random = np.random.default_rng(0)
    intervals = [(-1, 2), (0, math.inf), (-math.inf, 1), (-math.inf, math.inf)]
    for xs, ys, _ in product(intervals, intervals, range(25)):
        form = random.integers(-1, 2, (3, 3))
        form = form + form.T - np.diag(random.integers(0, 3, 3))
        near = np.arange(-40, 41) / 2
        x, y = np.meshgrid(*(np.clip([*near, *(near * 1e4)], *interval) for interval in (xs, ys)))
        u = np.stack([x, y, np.ones_like(x)], axis=-1)
        seen = np.einsum("...i,ij,...j", u, form, u).max()
        peak = quadratic_max_on_box([[Fraction(int(entry)) for entry in row] for row in form], xs, ys)
        assert seen > 1000 if peak == math.inf else seen <= peak < seen + 1, (form, xs, ys, seen, peak)


@pytest.mark.parametrize("number", ["1e100", "1e-299"])
def test_extreme_stored_numbers_give_a_certificate_or_a_clear_error(number):
    plane = RationalQuadratic([[[7, 0], [0, 1]], [[1, 0], [0, 7]]], [[7, 1], [1, 1]], [7, 1])
    line = Kinked([[7, 1], [1, 1]], [7, 1], 7, knots=[1], jumps=[[7], [1]])
    for problem, digit in product((plane, line, regularise(plane, l1=1), Copies(line, [[7]], [7])), "17"):
        text = json.dumps(problem_data(problem)).replace(f'"{digit}"', f'"{number}"')
        try:
            assert certify(problem_from_data(json.loads(text))).as_json()["n"] == 2
        except InputError as error:
            assert "size" in str(error) or "rescale" in str(error)


def test_formulas():
    plane = RationalQuadratic([[[2, -1], [-1, 0]]], [[0, 0.5]], [1, 2], counts=[3])
    assert formulas(regularise(plane, l1=1, low=0)) == [
        "i = 1..3: f_i(w) = w1^2 - w1*w2 + 0.5*w2",
        "psi(w) = |w|_1 for 0 <= each coordinate, and else infinite",
        "start: w = (1, 2)",
    ]
    assert formulas(Kinked([[0, 1]], [1], 2, knots=[0], jumps=[[3]])) == [
        "i = 1: f_i(0) = 0, with the derivative",
        "    -2   for w < 0",
        "    0   at w = 0",
        "    w + 1   for 0 < w",
        "start: w = 2",
    ]
    assert formulas(Envelope([[[1], [-2]]], [[0, 3]], [1], mu=1, L=5, tilts=[[-1]])) == [
        "i = 1: f_i(w) = 0.5*|w|^2 + e(w) - w",
        "e(w) is the least value over p of m(p) + 2*|w - p|^2",
        "m(w) is the largest of these:",
        "    w",
        "    -2*w + 3",
        "start: w = 1",
    ]
    assert formulas(generators.logistic(n=2, d=1))[0].startswith("<Logistic")


@pytest.mark.parametrize("multipliers", [[0, 0], [0, 5], [0, -1]])
def test_a_projection_is_believed_only_with_its_multipliers(monkeypatch, multipliers):
    monkeypatch.setattr(projection, "best_weights", lambda *_, **__: lift(multipliers, True))
    start = 1 if min(multipliers) < 0 else 4
    problem = Envelope([[[0], [1]]], [[0, -2]], [start], L=1, minimiser=[0])
    with pytest.raises(Unsupported, match="nearest"):
        problem.solution(True)


def test_an_envelope_needs_a_class_and_a_minimiser():
    for curvatures in ({"mu": 2, "L": 1}, {"mu": -2, "L": -1}, {"upper": True}):
        with pytest.raises(InputError):
            Envelope([[[1]]], [[0]], [1], **curvatures)
    assert "Delta" not in Envelope([[[1]]], [[0]], [1], mu=1, L=2).best_constants()
    assert Envelope([[[1]]], [[0]], [1], mu=1, L=2, minimiser=[-1]).best_constants()["mu_pl"] == 1


def test_a_coupled_game_names_a_saddle_point_only_if_it_is_the_only_one():
    bowl, flat = Piecewise([[2]], [0], 0), Piecewise([[1, 0, 1]], [0], 0, knots=[-1, 1])
    constant, wells = Piecewise([[0]], [0], 0), Piecewise([[1, -1, 1]], [0], 0, knots=[-1, 1])
    assert CoupledGame(bowl, bowl, [3, 1], response=1).best_constants()["mu1"] == 2
    for many in (flat, constant, wells):
        for parts in ((bowl, many), (many, bowl)):
            with pytest.raises(Unsupported, match="nearest"):
                CoupledGame(*parts, [3, 1], response=1).solution(True)
    kinked = Kinked([[1, 1]], [0], 0, knots=[0], jumps=[[1]])
    for other in (kinked, Piecewise([[2]], [0], 0, rounded=True), Piecewise([[2]], [0], 0, counts=[2])):
        for parts in ((bowl, other), (other, bowl)):
            with pytest.raises(InputError):
                CoupledGame(*parts, [3, 1], response=1)
