"""Moments against every path in rationals: the ball must be narrow, and contain the exact value."""

from fractions import Fraction

import pytest
from affine_runs import COUNTING, GIVEN, LAGGED, LINE, PROBLEMS, SAGA, SHARED_LINE, VARYING, agree, by_moments

from shufflecheck.kernel.runs.moments import chains
from shufflecheck.language.orders import Order
from shufflecheck_problems import Piecewise, PiecewiseGame, RationalQuadratic, regularise
from shufflecheck_problems.errors import TooLarge, Unsupported

ORDERS = ["ig", GIVEN, "so", "rr", "iid", "subsets"]
ACROSS = "F(Mean(w(t), (t, 0, T))) + dot(grad_f(2, w(T)), w(1)) + norm(Expect(w(T)))**4 + f(4, w(1))"


@pytest.mark.parametrize("order", ORDERS, ids=str)
@pytest.mark.parametrize("problem", PROBLEMS)
@pytest.mark.parametrize("schedule", ["constant", "given"])
def test_every_order_across_epochs(problem, order, schedule):
    quantity = "F(Mean(w(t), (t, 0, T))) + dot(grad_F(w(T)), m(1)) + norm(Expect(w(T)))**4"
    agree(PROBLEMS[problem], quantity, order, 2, schedule=schedule, batch=2)


@pytest.mark.parametrize("order", ORDERS, ids=str)
@pytest.mark.parametrize("problem", ["differing", "shared"])
def test_every_order_inside_an_epoch(problem, order):
    agree(
        PROBLEMS[problem],
        "Mean(norm(w(0, i) - w(0, 1))**2, (i, 0, n)) + dot(w(1, 1), v(0, 3))",
        order,
        5,
        clock="steps",
    )
    agree(PROBLEMS[problem], "mean-grad-sq", order, 5, clock="steps", schedule="given")


@pytest.mark.parametrize("order", ["ig", "so", "rr", "iid"])
@pytest.mark.parametrize("problem", [LINE, SHARED_LINE], ids=["differing", "shared"])
@pytest.mark.parametrize("method", [SAGA, LAGGED, VARYING, COUNTING], ids=["table", "lagged", "varying", "counting"])
def test_methods(problem, order, method):
    agree(problem, ACROSS.replace("f(4", "f(2"), order, 3, method=method)


@pytest.mark.parametrize("order", ["ig", Order.given([[0, 1], [1, 0]]), "so", "rr"], ids=str)
@pytest.mark.parametrize("problem", [LINE, SHARED_LINE], ids=["differing", "shared"])
@pytest.mark.parametrize(
    "term",
    [
        "norm(w(t + 1) - w(t))**2 + 1",
        "t*F(w(t))",
        "norm(w(t) - w(0))**2",
        "F(w(t)) + F(w(2))",
        "Expect(F(w(t)))**2*F(w(t))",
        "F(w(T - t))",
        "F(w(t)) + t",
    ],
)
def test_a_long_series_is_squared_only_where_its_terms_repeat(problem, order, term):
    agree(problem, f"Sum({term}, (t, 1, T - 1))", order, 7 if order == "rr" else 14, method="sgd")


def test_tables_prox_and_games():
    agree(LINE, "Mean(f(j, p(T)[j]), (j, 1, n))", "iid", 5, method=SAGA, clock="steps")
    proximal = {"step": ["w = w - lr*grad(w)"], "end_epoch": ["w = prox(lr*n, w)"]}
    ridge = regularise(PROBLEMS["differing"], ridge=2)
    agree(ridge, "last-gap", "rr", 2, method=proximal, assume=["regulariser"])
    with pytest.raises(Unsupported, match="ridge"):
        by_moments(
            regularise(PROBLEMS["differing"], l1=2), "last-gap", "rr", 2, method=proximal, assume=["regulariser"]
        )
    game = PiecewiseGame([[1], [2]], [1, -2], [1, 1], curvature=1, response=2, pulls=[1, -1])
    joint = RationalQuadratic([[[2, 1], [1, -1]], [[1, 2], [2, -2]]], [[1, 0], [-2, 1]], [1, 2], split=1)
    written = "F(x(T), y_star) - f(2, x(1), y(T)) + dot(grad_y(1, x(T), y(1)), y(T)) + dot(grad_x(x(1), y(0)), x(T))"
    for quantity in ("last-potential", "mean-grad-sq", "last-gap", written):
        agree(joint, quantity, "rr", 2, method="alt-sgda")
        agree(game, quantity.replace("y_star", "y(0)"), "rr", 2, method="sgda")


def test_a_run_that_is_not_random_takes_any_quantity():
    agree(PROBLEMS["differing"], "Min(norm(w(t))**2, (t, 0, T))*F(w(T))/F(w(1))", "ig", 2)


@pytest.mark.parametrize(
    ("quantity", "keys"),
    [
        ("Min(norm(w(t))**2, (t, 0, T))", {}),
        ("norm(w(T))", {}),
        ("F(w(T))**2", {}),
        ("F(w(T))*F(w(1))", {}),
        ("1/F(w(T))", {}),
        ("f(pick(0, 1), w(T))", {}),
        ("last-gap", {"method": "adam"}),
        ("last-gap", {"method": {"step": ["w = w - lr*F(w)*grad(w)"]}}),
        ("last-gap", {"method": {"step": ["w = w - lr*w*w"]}}),
    ],
)
def test_what_is_not_quadratic_is_refused(quantity, keys):
    with pytest.raises(Unsupported):
        by_moments(LINE, quantity, "rr", 2, **keys)


def test_flip_flop_is_refused():
    with pytest.raises(Unsupported, match="flip-flop"):
        by_moments(LINE, "last-gap", "flip-flop", 2)


@pytest.mark.parametrize("order", ["rr", "so", "iid"])
def test_a_million_components_and_a_trillion_epochs(order):
    """Mean estimation from 0: the limit is the variance of Σ (1 − a)ʲ·a·δ, for the step a."""
    n, eta = 10**6, Fraction(1, 1000)
    problem = Piecewise([[1], [1]], [1, -1], 0, counts=[n // 2, n // 2])
    limit = {"iid": eta / (2 * n), "rr": eta**3 / (24 * n), "so": eta**2 / (12 * n)}[order]
    for quantity in ("last-dist-sq", "mean-grad-sq"):
        found = by_moments(problem, quantity, order, 10**12, eta=eta, method="sgd")
        assert float(found) == pytest.approx(float(limit), rel=1e-4)


def test_what_is_past_a_limit_is_refused(monkeypatch):
    with pytest.raises(TooLarge, match="state of"):
        by_moments(Piecewise([[1]], [1], 1, counts=[2000]), "last-gap", "iid", 2, method=SAGA)
    with pytest.raises(TooLarge, match="terms that differ"):
        by_moments(LINE, "F(Mean(w(t), (t, 0, T)))", "rr", 10**7)
    with pytest.raises(TooLarge, match="steps that differ"):
        by_moments(LINE, "last-gap", "rr", 10**8, method=VARYING)
    monkeypatch.setattr(chains, "MAX_ENTRIES", 20)
    for problem, order, schedule in ((LINE, "rr", "constant"), (LINE, "so", "constant"), (SHARED_LINE, "so", "given")):
        with pytest.raises(TooLarge, match="too many cases"):
            by_moments(problem, "last-gap", order, 2, schedule=schedule)


def test_a_short_last_batch_and_a_component_that_does_not_exist_are_refused():
    with pytest.raises(Unsupported, match="short last batch"):
        by_moments(PROBLEMS["shared"], "last-gap", "rr", 2, batch=3)
    for component in (0, 3):
        with pytest.raises(Unsupported, match="the component"):
            by_moments(LINE, f"norm(grad_f({component}, w(T)))**2", "rr", 2)


@pytest.mark.parametrize("order", ["iid", "subsets"])
@pytest.mark.parametrize("problem", ["differing", "shared"])
def test_batches_that_do_not_divide_n_under_the_clock_of_steps(order, problem):
    agree(PROBLEMS[problem], "last-gap", order, 3, clock="steps", batch=3, method="sgd")


@pytest.mark.parametrize(("counts", "clock", "T"), [([4, 4], "epochs", 1), ([1, 1], "steps", 9)])
def test_draws_that_repeat_are_squared(counts, clock, T):
    problem = Piecewise([[1], [3]], [1, -2], 1, counts=counts)
    agree(problem, "mean-grad-sq" if clock == "steps" else "last-gap", "iid", T, clock=clock, method="sgd")


def test_a_series_inside_epochs_is_not_squared_under_the_clock_of_steps():
    agree(LINE, "Sum(norm(w(t, 1))**2, (t, 0, 10))", "ig", 30, clock="steps")
