"""The engines agree with one another, and with formulas worked by hand."""

import math
from collections import Counter
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from flint import ctx
from hypothesis import given, settings
from hypothesis import strategies as st

from shufflecheck.catalog import load_problem
from shufflecheck.engines.curves import path_curves
from shufflecheck.engines.exact import Exact, expectation
from shufflecheck.engines.permutations import epoch_orders
from shufflecheck.engines.quantity import Quantity
from shufflecheck.methods import Method, Order, Plan, Schedule, get_method
from shufflecheck.running import run
from shufflecheck_problems import Piecewise, PiecewiseGame, Quadratic, generators
from shufflecheck_problems.errors import TooLarge, Unsupported

LINEAR = ["sgd", "smg", "ssmg", "sgd-momentum", "sgda", "alt-sgda"]
GIVEN = Order.given([[2, 0, 1], [1, 2, 0]])


class Decayed(Method):
    """Looks ahead and decays its weights, so it depends on where the origin is."""

    name = "decayed"
    buffers = ("m",)

    def step(self, s, grad, p):
        m = p.beta * s.m + grad(s.w - p.lr * p.beta * s.m) + 0.1 * s.w
        return s.replace(w=s.w - p.lr * m, m=m)


def plan(method, order, epochs, schedule="constant", eta="0.3"):
    order = order if isinstance(order, Order) else Order(order)
    return Plan(get_method(method), order, Schedule(schedule, Fraction(eta)), epochs, Fraction(2, 5), Fraction(3))


def off_centre(method, spread, n=3):
    if get_method(method).game:
        return generators.quadratic_game(n=n, dx=2, dy=1, spread=spread)
    problem = generators.quadratic(n=n, d=2, spread=spread)
    return Quadratic(problem.hessians if spread else problem.hessians[0], problem.offsets + 0.3, problem.start)


def assert_same(first, second, tolerance=1e-10):
    assert first.keys() == second.keys()
    for name in first:
        np.testing.assert_allclose(first[name].astype(float), second[name].astype(float), tolerance, 1e-14)


def test_smg_is_the_papers_algorithm():
    a, b, n, eta, beta = [1.0, 2.0, -0.5], [1.0, -2.0, 0.3], 3, 0.4, 0.3
    w, m, losses = 1.5, 0.0, []
    for _ in range(4):
        v = 0.0
        for i in range(n):
            g = a[i] * w + b[i]
            v, w = v + g / n, w - eta / n * (beta * m + (1 - beta) * g)
        m = v
        losses.append(np.mean(a) * w * w / 2 + np.mean(b) * w)
    problem = Quadratic(np.reshape(a, (3, 1, 1)), np.reshape(b, (3, 1)), [1.5])
    np.testing.assert_allclose(run(problem, method="smg", order="ig", epochs=4, eta=eta, beta=beta).loss[1:], losses)


@pytest.mark.parametrize("engine", ["compiled", "reference"])
def test_the_authors_losses_on_w8a(shared, engine):
    problem = load_problem(shared / "data" / "w8a.bz2", start=0.5)
    result = run(problem, method="smg", order="ig", epochs=3, eta=Fraction(problem.n, 100), engine=engine)
    authors = [6.1112995060599955, 0.2740763109568774, 0.42565572457020884, 0.2708279167830718]
    np.testing.assert_allclose(result.loss, authors, rtol=1e-10)


@pytest.mark.parametrize(
    ("problem", "method", "order", "schedule", "batch"),
    [
        ("quadratic-indefinite", "sgd", "iid", "cosine", 1),
        ("quadratic", "smg", "rr", "diminishing", 3),
        ("quadratic", Decayed(), "so", "constant", 1),
        ("logistic-sparse", "smg", "flip-flop", "exponential", 1),
        ("logistic", "adam", "rr", "constant", 5),
        ("least-squares", "sgd-momentum", "so", "constant", 1),
        ("huber", "ssmg", "ig", "constant", 1),
        ("cosine", "smg", "rr", "constant", 1),
        ("nonconvex-pl", "smg", "rr", "constant", 1),
        ("piecewise", "smg", Order.given([[3, 1, 0, 2], [0, 1, 3, 2]]), "constant", 1),
        ("game-differing", "alt-sgda", "rr", "constant", 2),
        ("game-nonconvex", "sgda", "rr", "constant", 1),
        (
            PiecewiseGame(
                [[0, 1, -1, 2]] * 2,
                [1, -1],
                (2, 1),
                knots=[-1, 1, 1.5],
                curvature=1,
                response=0.5,
                scales=[1.5, 0.5],
                pulls=[1, -1],
            ),
            "alt-sgda",
            "rr",
            "constant",
            1,
        ),
    ],
)
def test_compiled_agrees_with_reference(problem, method, order, schedule, batch):
    options = {"method": method, "order": order, "schedule": schedule, "batch": batch, "ratio": 3}
    compiled, reference = (
        run(problem, **options, epochs=6, eta=0.4, seeds=3, seed=5, engine=engine)
        for engine in ("compiled", "reference")
    )
    assert_same(compiled.means, reference.means)


def test_a_seed_gives_the_same_result_at_any_thread_count(monkeypatch):
    def curve(threads, seed):
        monkeypatch.setenv("SHUFFLECHECK_THREADS", str(threads))
        return run("quadratic", method="smg", eta=0.2, seeds=1500, seed=seed).grad_sq.tolist()

    assert curve(1, 0) == curve(3, 0) != curve(3, 1)


def test_orders_are_what_they_say():
    def drawn(kind, epochs):
        return [tuple(order) for order in epoch_orders(Order(kind), 4, range(epochs), seed=1)]

    counts = Counter(drawn("rr", 24_000))
    assert len(counts) == 24 and max(abs(count - 1000) for count in counts.values()) < 130
    assert len(set(drawn("so", 5))) == 1
    assert len(set(drawn("iid", 5000))) == 4**4
    flips = drawn("flip-flop", 8)
    assert all(flips[t + 1] == flips[t][::-1] for t in (0, 2, 4, 6)) and len(set(flips)) > 2


def test_divergence_is_a_result():
    result = run("quadratic", method="sgd", order="rr", epochs=400, eta=80)
    assert 0 < result.diverged_at < 400
    assert result.as_json()["grad_sq"][-1] is None


@pytest.mark.parametrize("schedule", ["constant", "diminishing"])
@pytest.mark.parametrize("spread", [0.0, 0.3])
@pytest.mark.parametrize("order", ["ig", "so", "rr", "iid", GIVEN])
@pytest.mark.parametrize("method", [*LINEAR, Decayed()])
def test_moments_agree_with_enumeration(method, order, spread, schedule):
    n, epochs = (2, 2) if order == "iid" else (3, 2 if order == "rr" else 5)
    problem, steps = off_centre(method, spread, n), plan(method, order, epochs, schedule)
    oracle = path_curves(problem, steps)
    assert_same(Exact(problem, steps).curves(), oracle)
    for quantity in (Quantity("grad_sq", mean=True), Quantity("gap")):
        expected = quantity.of(oracle[quantity.measure], steps.schedule.steps(epochs), np.array([1, epochs]))
        np.testing.assert_allclose(Exact(problem, steps).values(quantity, [1, epochs]), expected, rtol=1e-10)


@pytest.mark.parametrize("order", ["ig", "so", "rr", "iid"])
@pytest.mark.parametrize("slopes", [[[1], [1]], [[2], [-0.5]]])
@pytest.mark.parametrize(("numbers", "width"), [("balls", 1e-25), ("bounded", 1e-12)])
def test_intervals_enclose_the_rational_value(order, slopes, numbers, width):
    problem, steps = Piecewise(slopes, [1, -2], 0.7, counts=[2, 1]), plan("smg", order, 2)
    with ctx.workprec(100):
        rational = path_curves(problem, steps, "rationals")["grad_sq"]
        for curves in (Exact(problem, steps, numbers).curves(), path_curves(problem, steps, "balls")):
            for ball, exact in zip(curves["grad_sq"], rational, strict=True):
                assert (ball - exact).contains(0) and ball.rad() < width


@pytest.mark.parametrize(("method", "eta"), [("smg", "0.3"), ("sgd", "1e-5"), ("alt-sgda", "0.3")])
def test_the_compiled_subset_recursion_agrees_with_intervals(method, eta):
    game = get_method(method).game
    problem = PiecewiseGame if game else Piecewise
    coupling = {"curvature": 1, "response": 0.5} if game else {}
    slopes, offsets = [[0.1 * k] for k in range(1, 10)], [k - 4 for k in range(9)]
    problem = problem(slopes, offsets, (1, 0) if game else 0, **coupling)
    steps = plan(method, "rr", 3, eta=eta)
    with ctx.workprec(200):
        expected = float(Exact(problem, steps, "balls").values(Quantity("grad_sq"), [3])[0])
        assert Exact(problem, steps, "bounded").values(Quantity("grad_sq"), [3])[0].contains(expected)
    assert expectation(problem, steps, "grad_sq") == pytest.approx(expected, rel=1e-9, abs=0)


def test_a_billion_epochs_reach_the_stationary_error_near_1e_20():
    # Two components w²/2 ± w: an epoch is w ↦ (1 − h)²w ± h², with h = η/2.
    h = Fraction(1, 10**6) / 2
    stationary = float(h**4 / (1 - (1 - h) ** 4))
    problem = Quadratic([[1.0]], [[1.0 - 3], [-1.0 - 3]], [3.0])
    result = run(problem, method="sgd", order="rr", epochs=10**9, eta=2 * h, exact=True)
    assert stationary < 1e-19 and result.epochs[-1] == 10**9
    assert result.grad_sq[-1] == pytest.approx(stationary, rel=1e-10, abs=0)


@pytest.mark.parametrize("order", ["rr", "so"])
def test_the_closed_form_at_large_n_agrees_with_sampling(order):
    problem = generators.quadratic(n=300, distance=0)
    options = {"method": "smg", "order": order, "epochs": 3, "eta": 0.5}
    exact, sampled = run(problem, **options, exact=True), run(problem, **options, seeds=1000)
    assert np.all(np.abs(exact.grad_sq - sampled.grad_sq) <= 4 * sampled.errors["grad_sq"])


@pytest.mark.parametrize("schedule", ["constant", "diminishing"])
@pytest.mark.parametrize("numbers", ["floats", "bounded", "balls"])
def test_moments_serve_a_piece_only_if_no_order_can_leave_it(schedule, numbers):
    def huber(width):
        return Piecewise([[0, 1, 0]] * 2, [1, -1], 0, knots=[-width, width])

    steps = plan("smg", "rr", 4, schedule)
    assert_same(Exact(huber(3), steps, numbers).curves(), path_curves(huber(3), steps))
    with pytest.raises(Unsupported, match="leave"):
        Exact(huber(0.05), steps, numbers).curves()


@given(
    st.sampled_from(["sgd", "smg", "ssmg", "sgd-momentum", Decayed()]),
    st.sampled_from(["constant", "cosine"]),
    st.floats(0.01, 3),
    st.floats(-1, 1),
    st.floats(-2, 2),
    st.integers(2, 4),
)
@settings(max_examples=150)
def test_no_order_goes_past_the_bound_on_the_reach(method, schedule, eta, curvature, start, epochs):
    problem = Piecewise([[curvature]] * 2, [2, -1], start, counts=[1, 2], rounded=True)
    steps = plan(method, "rr", epochs, schedule, eta)
    visited, gradient, field = [], problem.gradient, problem.affine_piece(False)
    problem.gradient = lambda i, z: visited.extend(np.ravel(z) - field.centre[0]) or gradient(i, z)
    path_curves(problem, steps)
    farthest = max(map(abs, visited)) * (1 - 1e-9)
    problem.affine_piece = lambda exact: replace(field, valid=(-farthest, farthest))
    with pytest.raises(Unsupported, match="leave"):
        Exact(problem, steps).curves()


def test_exact_refuses_what_is_too_large():
    with pytest.raises(TooLarge, match="--seeds"):
        run("quadratic-indefinite:n=40", method="smg", eta=0.1, exact=True)
    with pytest.raises(TooLarge, match="adam"):
        run("quadratic", method="adam", eta=0.1, exact=True)
    assert math.isfinite(run("cosine:n=2", method="adam", eta=0.1, epochs=3, exact=True).loss[-1])


@pytest.mark.parametrize("problem", ["logistic:n=20000,d=22", "logistic-sparse:n=20000", "least-squares:n=20000,d=70"])
def test_long_runs_which_get_a_loop_of_their_own_agree_too(monkeypatch, problem):
    def curve(threads, epochs, engine="compiled", seeds=8):
        monkeypatch.setenv("SHUFFLECHECK_THREADS", str(threads))
        return run(problem, method="adam", eta=20, epochs=epochs, seeds=seeds, engine=engine).loss

    problem = load_problem(problem)
    assert curve(1, 50).tolist() == curve(8, 50).tolist()
    np.testing.assert_allclose(curve(1, 50, seeds=1)[:2], curve(1, 1, "reference", seeds=1), rtol=1e-10)


def test_a_sparse_step_touches_only_its_row_and_gives_the_same():
    problem = generators.least_squares(n=50, d=500, density=0.01)
    assert_same(
        *(run(problem, method="sgd", eta=20, epochs=3, seeds=2, engine=e).means for e in ("compiled", "reference"))
    )
