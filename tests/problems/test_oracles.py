"""Every family's oracles agree with one another, in floats, on rationals and on intervals, and along batch axes."""

from contextlib import suppress
from fractions import Fraction

import numpy as np
import pytest
from flint import arb, ctx

import shufflecheck_problems as families
from shufflecheck import check
from shufflecheck_problems import Custom, LeastSquares, Piecewise, PiecewiseGame, Quadratic, generators
from shufflecheck_problems.errors import InputError, Unsupported
from shufflecheck_problems.formulas import formulas
from shufflecheck_problems.grouping import grouped
from shufflecheck_problems.rational import lift
from shufflecheck_problems.stored import problem_data, problem_from_data

HESSIANS = [[[1, 1], [1, 1]], [[2, -0.5], [-0.5, 1]]]
SLOPES = [[1, 0], [-1, 1], [0.5, -2]]
SAMPLES = {
    "quadratic": lambda: generators.quadratic(n=3, d=3, rank=2, spread=0.3),
    "game": lambda: generators.quadratic_game(n=3, dx=2, dy=2, rank_x=1, spread=0.1),
    "least-squares": lambda: generators.least_squares(n=5, d=3, density=0.5),
    "logistic": lambda: generators.logistic(n=5, d=3, density=0.5),
    "huber": lambda: generators.separable("huber", n=3, spread=0.3),
    "wavy": lambda: generators.separable("wavy", n=3, spread=0.3),
    "separable-game": lambda: generators.nonconvex_game(n=3),
    "piecewise": lambda: Piecewise([[1, -1, 2], [2, 0, 1]], [1, -3], 2, knots=[-0.5, 0.25], counts=[2, 1]),
    "piecewise-game": lambda: PiecewiseGame(
        [[1, 3], [2, 1]], [1, -3], (2, 1), knots=[0.5], curvature=2, response=0.5, scales=[0.5, 1.5], pulls=[1, -1]
    ),
    "rational": lambda: families.RationalQuadratic(HESSIANS, [[1, 0], [-1, 3]], [1, 2], counts=[1, 2], levels=[1, 2]),
    "rational-game": lambda: families.RationalQuadratic([[[1, 2], [2, -1]]] * 2, [[1, 0], [-1, 3]], [1, 2], split=1),
    "bilinear": lambda: families.RationalQuadratic([[[0, 1], [1, 0]]], [[1, 2]], [1, 2], split=1),
    "kinked": lambda: families.Kinked(
        [[1, 0, 2], [0, -1, 1]], [1, -3], 2, knots=[-0.5, 0.25], jumps=[[1, 3], [0, 2]], counts=[2, 1]
    ),
    "lower": lambda: families.Envelope([SLOPES, SLOPES[1:]], [[0, 1, 0.5], [0, 1]], [1, 2], mu=0.25, L=2),
    "upper": lambda: families.Envelope([SLOPES], [[0, 1, 0.5]], [1, 2], mu=-1, L=1, upper=True, tilts=[[1, 0], [0, 2]]),
    "maximum": lambda: families.max_of_affine(SLOPES, [0, 1, 0.5], [3, 2], minimiser=[0, 0], tilts=[[1, 0], [0, 2]]),
    "cone": lambda: families.Cone([np.eye(2) / 4, [[0, 1], [1, 0]], [[1, 0], [0, -1]]], [1, 2], n=2),
    "squared-hinges": lambda: families.Hinges(SLOPES, [0, 1, 0.5], [3, 2], minimiser=[0, 0], counts=[1, 2, 1]),
    "huber-regression": lambda: families.Hinges(
        SLOPES, [0, 0, 0], [3, 2], minimiser=[0, 0], below=0.5, above=1, mu=0.25, weights=[1, 2, 3]
    ),
    "coupled": lambda: families.CoupledGame(
        Piecewise([[3, 4], [4, 3]], [1, -2], 0, knots=[1]),
        Piecewise([[1, 2], [2, 1]], [0, 1], 0, knots=[0.5]),
        [1, 2],
        response=0.5,
    ),
    "copies": lambda: families.Copies(SAMPLES["piecewise"](), [[1], [-2], [0]], [1, 0.5, 2]),
    "copies-of-a-game": lambda: families.Copies(SAMPLES["rational-game"](), [[1, 2], [-2, 0]], [1, 0.5]),
    "lasso": lambda: families.regularise(SAMPLES["least-squares"](), l1=0.05, ridge=0.1),
    "huber-in-a-box": lambda: families.regularise(
        Piecewise([[0, 1, 0]], [0.5], 2, knots=[-1, 1]), l1=0.25, low=-8, high=8
    ),
    "polyhedral": lambda: families.Regularised(SAMPLES["rational"](), slopes=SLOPES, levels=[0, 1, 0.5]),
}


@pytest.fixture(params=SAMPLES, scope="module")
def problem(request):
    return SAMPLES[request.param]()


def points(problem, *shape):
    return np.round(np.random.default_rng(0).normal(size=(*shape, problem.d)) * 1024) / 512 + 2.0**-12


def oracles(problem):
    """Those that the problem has, as functions of z."""
    last, split = problem.n - 1, problem.split
    found = [lambda z: problem.gradient(last, z), lambda z: problem.value(last, z)]
    found += [problem.mean_gradient, problem.mean_value, problem.gap]
    if problem.game:
        found += [lambda z: problem.primal_value(z[..., :split]), lambda z: problem.primal_gradient(z[..., :split])]
        found += [problem.dual_gap]
    else:
        found += [lambda z: problem.prox(lift(0.5, z.dtype == object), z), problem.regulariser_value]
    for oracle in found:
        with suppress(Unsupported):
            oracle(points(problem))
            yield oracle


def test_a_gradient_is_the_slope_of_the_value(problem):
    z, step = points(problem), 1e-6 * np.eye(problem.d)
    for i in range(problem.n):
        slopes = (problem.value(i, z + step) - problem.value(i, z - step)) / 2e-6
        assert problem.gradient(i, z) == pytest.approx(slopes, abs=1e-6)


def test_the_mean_is_the_mean_of_the_components(problem):
    z, every = points(problem), np.arange(problem.n)
    assert problem.mean_gradient(z) == pytest.approx(problem.gradient(every, z).mean(axis=0))
    assert problem.mean_value(z) == pytest.approx(problem.value(every, z).mean())
    assert sum(problem.counts) == problem.n
    assert (problem.gradient(every, z) == problem.gradient(problem.kind_starts[problem.kind(every)], z)).all()


def test_batch_axes_broadcast(problem):
    z, i = points(problem, 2, 3), np.array([0, problem.n - 1, 1 % problem.n])
    for oracle in oracles(problem):
        assert oracle(z) == pytest.approx(np.array([[oracle(point) for point in row] for row in z]))
    for oracle in (problem.gradient, problem.value):
        assert oracle(i, z) == pytest.approx(np.array([[oracle(*pair) for pair in zip(i, row)] for row in z]))  # noqa: B905


def test_rationals_agree_with_floats_and_intervals_hold_them(problem):
    z = points(problem, 2)
    wide = np.frompyfunc(lambda x: arb(x + 0.2, 0.25), 1, 1)(z)
    for oracle in oracles(problem):
        with ctx.workprec(200):
            exactly = oracle(lift(z, True))
        assert exactly.dtype == object and exactly.astype(float) == pytest.approx(oracle(z), abs=1e-9)
        assert oracle(lift(z[0], True)).astype(float) == pytest.approx(oracle(z[0]), abs=1e-9)
        for ball, value in zip(oracle(wide).ravel(), exactly.ravel(), strict=True):
            assert ball == value or arb(ball).overlaps(arb(value))


def test_the_gap_and_the_solution(problem):
    z = points(problem, 20)
    with suppress(Unsupported):
        assert problem.gap(z) == pytest.approx(problem.objective(z) - problem.least_value(False), abs=1e-9)
        assert problem.gap(z).min() >= 0
        assert problem.gap(problem.solution(False)) == pytest.approx(0, abs=1e-12)
        if not problem.regularised:
            assert problem.mean_gradient(problem.solution(True)).astype(float) == pytest.approx(0, abs=1e-12)
    if problem.game:
        with suppress(Unsupported):
            x, step = z[0, : problem.split], 1e-6 * np.eye(problem.split)
            slopes = (problem.primal_value(x + step) - problem.primal_value(x - step)) / 2e-6
            assert problem.primal_gradient(x) == pytest.approx(slopes, abs=1e-6)
            assert problem.dual_gap(z).min() >= 0


def test_the_quadratic_forms_are_the_oracles(problem):
    first = problem.kind_starts
    with suppress(Unsupported):
        for z in points(problem, 10):
            inside = [r for r in problem.regions(False) if not r.interval or r.interval[0] <= z[0] <= r.interval[1]]
            assert any(
                r.hessians @ z + r.offsets == pytest.approx(problem.gradient(first, z))
                and (r.hessians @ z / 2 + r.offsets) @ z + r.levels == pytest.approx(problem.value(first, z))
                for r in inside
            )
    if field := problem.affine_piece(False):
        hessians, offsets = field.components()
        start, u = problem.start.astype(float), np.append(field.start, 1)
        assert field.centre + field.start == pytest.approx(start)
        assert hessians @ field.start + offsets == pytest.approx(problem.gradient(first, start))
        for name, value in problem.measures(start[None]).items():
            assert u @ field.forms[name] @ u == pytest.approx(value[0], abs=1e-12)


def test_a_stored_problem_is_the_same_problem(problem):
    again, z = problem_from_data(problem_data(problem)), points(problem)
    assert problem_data(again) == problem_data(problem)
    assert (again.gradients(z) == problem.gradients(z)).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [({"offsets": ["1e299", "-1"]}, "sizes over"), ({"rounded": True}, "rounded"), ({"counts": [1.5, 1]}, "count")],
)
def test_hostile_stored_problems_are_refused(change, message):
    with pytest.raises(InputError, match=message):
        problem_from_data(problem_data(SAMPLES["piecewise"]()) | change)


def test_a_tiny_gap_does_not_cancel():
    kinked = Piecewise([[1.25, 1], [1, 1.25]], [-1, -1.25], 2, knots=[-5])
    assert kinked.gap(np.array([1 + 2.0**-40])) == pytest.approx(1.125 / 2 * 2.0**-80, rel=1e-12, abs=0)
    field = kinked.affine_piece(True)
    assert field.valid == (-6, np.inf) and not field.forms["gap"][1].any()


def test_a_knot_at_which_nothing_changes_does_not_end_a_piece():
    assert Piecewise([[1, 1], [2, 2]], [1, -1], 3, knots=[1]).affine_piece(True).valid is None


def test_repeated_rows_become_kinds_with_one_hessian():
    y = np.array([5.0, 0, 0, 0, 0, -7])
    data = LeastSquares([[1, 2]] * 5 + [[-1, -2]], y)
    same = Quadratic([[1, 2], [2, 4]], -y[:, None] * data.X.toarray(), [0, 0])
    assert data.counts == same.counts == [1, 4, 1]
    assert (data.affine_piece(True).covariance == same.affine_piece(True).covariance).all()
    assert LeastSquares([[1, 2], [1, -2]], [0, 1]).affine_piece(True).covariance is None


def test_code_on_floats_gives_no_exact_value():
    custom = Custom(lambda i, w: w + i, n=2, start=[1.0], constants={"L": 1})
    assert custom.mean_gradient(np.zeros((3, 1))).tolist() == [[0.5]] * 3
    with pytest.raises(Unsupported):
        custom.gradient(0, lift([Fraction(1)], True))


def test_every_family_is_written_out(problem):
    *components, start = formulas(problem)
    assert start.startswith("start: ") and (
        "f_i" in components[0] or "h_i" in components[0] or problem.name == "logistic"
    )


def test_identical_components_that_lie_apart_are_grouped():
    X, y = np.tile([[1.0, 0], [2, 1], [1, 0]], (20, 1)), np.tile([1.0, 1, 1], 20)
    for problem in (LeastSquares(X, y), Quadratic(X[:, :, None] * X[:, None], -X, [0, 0])):
        together = grouped(problem)
        assert sorted(together.counts) == [20, 40] and len(problem.counts) == 41
        assert together.best_constants() == problem.best_constants()
        assert grouped(together) is together


def test_a_check_is_exact_on_repeated_rows_in_any_arrangement():
    X, y = np.tile([[1.0], [2.0]], (30, 1)), np.tile([1.0, -1], 30)
    mixed, apart = (check("smg-2", LeastSquares(X[rows], y[rows]), epochs=3) for rows in (range(60), np.argsort(y)))
    assert mixed.as_json() == apart.as_json() and mixed.verdict == "holds"
