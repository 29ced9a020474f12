"""`holds` is established, or it is not said; and `check` takes the whole language."""

from fractions import Fraction

import numpy as np
import pytest

from shufflecheck import InputError, Method, check, load_claim, make_claim, run
from shufflecheck.engines.choice import Chooser
from shufflecheck_problems import Custom, LeastSquares, Piecewise, Quadratic, RationalQuadratic, regularise
from shufflecheck_problems.errors import TooLarge

SMOOTH = {"method": "sgd", "assume": ["smooth", "bounded-below", "variance"], "quantity": "last-grad-sq"}
INTERPOLATING = {"order": "ig", "assume": ["smooth", "strongly-convex"], "quantity": "last-dist-sq"}


def test_one_outlier_among_many_rows_is_not_missed():
    rows, labels = np.ones((20_000, 1)), np.zeros(20_000)
    labels[7_000] = 20_000
    claim = make_claim(SMOOTH | {"order": "rr", "require": ["eta <= n/(2*L)"], "bound": "2*L*Delta + sigma**2/100"})
    result = check(claim, LeastSquares(rows, labels), epochs=1)
    assert (result.verdict, result.evidence) == ("refuted", "exact")


def test_a_rare_path_that_carries_the_mean_is_not_missed():
    rare = Piecewise([[1, 1], [4, 4.0001]], [0, 0], 1, knots=[1e60])
    keys = {"order": "iid", "assume": ["smooth", "convex"], "quantity": "last-dist-sq", "bound": "R**2"}
    result = check(make_claim(SMOOTH | keys), rare, eta=2, epochs=20)
    assert result.verdict == "refuted" and result.value == pytest.approx(4.5**40)


@pytest.mark.parametrize("knot", [-5, 1.5], ids=["on a piece", "across a knot"])
def test_a_gap_that_cancels_in_floats_is_not_taken_for_0(knot):
    kinked = Piecewise([[1.25, 1], [1, 1.25]], [-1, -1.25], 2, knots=[knot])
    keys = {"order": "ig", "quantity": "last-gap", "require": ["eta <= 1/(4*L)"], "bound": "1e-30 + 0*L"}
    result = check(make_claim(SMOOTH | keys), kinked)
    assert result.verdict == "refuted"
    if knot < 0:
        assert result.value == pytest.approx(1.0005e-21, rel=1e-4)


def test_a_step_below_the_resolution_of_floats_is_followed():
    # n·T steps of 1e-17 shrink the gradient by the factor e, and a float would not move at all.
    problem = Piecewise([[1], [1]], [1, -1], 1, counts=[50_000, 50_000])
    options = {"epochs": 10**12, "eta": "1e-12"}
    for bound, verdict in (("0.1353", "refuted"), ("0.1354", "holds")):
        assert check(make_claim(SMOOTH | {"order": "rr", "bound": bound}), problem, **options).verdict == verdict
    assert run(problem, method="sgd", exact=True, **options).grad_sq[-1] == pytest.approx(np.exp(-2), rel=1e-9)


def test_a_buffer_that_holds_a_position_is_not_shifted():
    method = {"start": {"prev": "0"}, "step": ["w, prev = w - lr*(grad(w) + prev/2), w"]}
    claim = make_claim(
        INTERPOLATING | {"method": method, "require": ["eta <= 1/(2*L)"], "bound": "(1 - eta*mu)**T*R**2"}
    )
    result = check(claim, Quadratic([[1.0]], [[-3.0], [-3.0]], w0=[4.0]), epochs=20)
    assert result.verdict == "refuted" and result.value == pytest.approx(1)


class EpochNorm(Method):
    name, buffers = "epoch-norm", ("v",)

    def step(self, s, grad, p):
        g = grad(s.w)
        return s.replace(w=s.w - p.lr * g / (1 + s.v) ** 0.5, v=s.v + np.sum(g * g))

    def end_epoch(self, s, p):
        return s.replace(v=0 * s.v)


@pytest.mark.parametrize(("bound", "verdict"), [("2.4", "inconclusive"), ("4", "survived")])
def test_a_method_without_formulas_runs_as_written_and_establishes_nothing(bound, verdict):
    claim = make_claim(INTERPOLATING | {"method": "epoch-norm", "bound": bound}, method=EpochNorm())
    result = check(claim, Quadratic(np.eye(16), np.zeros((2, 16)), w0=np.ones(16)), epochs=1, eta=1)
    assert result.verdict == verdict and result.value == pytest.approx(3.0887, abs=1e-4)


def test_floats_alone_give_survived():
    declared = Custom(lambda i, w: w + (-1) ** i, n=2, start=[0.0], constants={"L": 1, "Delta": 0, "sigma": 1})
    result = check(make_claim(SMOOTH | {"order": "ig", "bound": "9"}), declared, epochs=3)
    assert result.verdict == "survived" and "float64" in result.note


def test_a_rare_component_is_put_where_it_hurts():
    # Its gradient at the start is that of the rest, so only its curvature gives it away.
    slopes, offsets, counts = [[1], [400], [1]], [-1, -1, -1], [500, 1, 499]
    claim = make_claim(
        SMOOTH | {"order": "fixed", "bound": "0.01 + 0*L", "quantity": "norm(w(T) - 0*w(0) - w(T - 1, n - 1))**2"}
    )
    assert check(claim, Piecewise(slopes, offsets, 0, counts=counts), epochs=2, eta=2).verdict == "refuted"


def test_every_order_must_be_established_for_holds():
    two = Piecewise([[1], [2]], [1, -1], 1)
    claim = make_claim(SMOOTH | {"order": "any", "bound": "9"})
    assert check(claim, two, epochs=3).verdict == "holds"
    assert check(claim, two, epochs=30).verdict == "survived"


def test_exact_refuses_digits_that_it_cannot_give():
    stalls = Custom(lambda i, w: w - 0.1, n=2, start=[1.0], constants={"L": 1})
    assert run(stalls, method="sgd", order="ig", eta=1, epochs=3, exact=True).grad_sq[-1] == pytest.approx(0.81 / 4**6)
    with pytest.raises(TooLarge, match="loses the digits"):
        run(stalls, method="sgd", order="ig", eta=1, epochs=100, exact=True)


@pytest.mark.parametrize(
    ("bound", "verdict"),
    [("4*Delta/Sum(eta(t), (t, 1, 2))", "holds"), ("Sum(log(Sum(0, (t, 1, T))), (t, 0, 1000))", "inapplicable")],
)
def test_sums_in_a_bound(bound, verdict):
    keys = {"order": "ig", "schedule": "any", "require": ["eta(1) <= 1/L"], "bound": bound}
    assert check(make_claim(SMOOTH | keys), "quadratic").verdict == verdict


def test_a_value_outside_its_domain_is_an_error():
    with pytest.raises(InputError, match="L must be positive"):
        check("smg-2", "quadratic", set={"L": 0})


def halves(n, start=0):
    return Piecewise([[1], [1]], [1, -1], start, counts=[n // 2, n // 2])


def test_a_lemma_is_tried_at_every_t():
    keys = {"order": "rr", "quantity": "norm(w(t) - w(t - 1))**2", "require": ["eta <= 1/(10*L)"]}
    true = check(make_claim(SMOOTH | keys | {"bound": "1/t"}), halves(2, start=1))
    assert true.verdict == "holds" and "every t from 1 to 100" in true.note
    false = check(make_claim(SMOOTH | keys | {"bound": "(t - 37)**2"}), halves(2, start=1))
    assert (false.verdict, false.parameters["t"], false.origins["t"]) == ("refuted", 37, "closest to failing")
    assert check(false.claim, halves(2, start=1), set={"t": 5}).verdict == "holds"


def test_every_symbol_is_shown_with_its_origin():
    keys = {
        "method": "sgd",
        "order": "subsets",
        "batch": "b",
        "clock": "steps",
        "parameters": ["s"],
        "assume": ["smooth", "strongly-convex", "Mean(norm(grad_f(j, w) - grad_F(w))**2, (j, 1, n)) <= s**2"],
        "require": ["lr <= 1/L"],
        "quantity": "last-dist-sq",
        "bound": "R**2 + lr*s**2*d/(b*mu)",
    }
    result = check(make_claim(keys), halves(100), set={"b": 7, "lr": "1/2"})
    assert result.verdict == "holds" and result.value == pytest.approx(93 / (7 * 99) / 3)
    assert (result.parameters["s"], result.parameters["eta"]) == (1, Fraction(50, 7))
    origins = result.as_json()["origins"]
    assert [origins[name] for name in ("n", "d", "b", "T", "s", "L")] == [
        *["of the problem"] * 2,
        "given",
        "default",
        *["certified"] * 2,
    ]
    assert all(f"{name} = " in str(result) for name in result.claim.parameters)


def test_an_assumption_about_the_run_is_tested():
    claim = make_claim(SMOOTH | {"order": "rr", "parameters": ["D"], "assume": ["norm(w(t)) <= D"], "bound": "D**2"})
    options = {"epochs": 3, "eta": 1}
    assert check(claim, halves(2), **options, set={"D": 1}).verdict == "holds"
    assert check(claim, halves(2), **options, set={"D": "1/10"}).verdict == "inapplicable"
    assert check(claim, halves(200), **options, set={"D": 1}).verdict == "inapplicable"


def test_each_engine_says_why_it_leaves_a_claim():
    setting = check(make_claim(SMOOTH | {"method": "adam", "order": "rr", "bound": "9"}), halves(2), epochs=2).setting
    chooser = Chooser(halves(200), setting.with_values(n=200))
    assert chooser.estimate() is None
    assert "adam is not affine" in chooser.reasons["moments"] and "too many paths" in chooser.reasons["enumeration"]


WITNESSES = {
    "drift-lemma": (halves(2000), {"epochs": 1}),
    "minibatch": (halves(1000), {"epochs": 10**6, "set": {"b": 100}}),
    "saga": (RationalQuadratic([[[1]]], [[0]], [1], counts=[12]), {"epochs": 12}),
    "rr-convex-average": (halves(1000), {"epochs": 20}),
    "prox-rr": (regularise(Piecewise([[1], [1]], [101, 99], -50, counts=[500, 500]), ridge=1), {"set": {"lr": "1e-3"}}),
}


@pytest.mark.parametrize("name", WITNESSES)
def test_a_slip_falls_where_its_theorem_stands(name, shared):
    problem, options = WITNESSES[name]
    slip, theorem = (load_claim(shared / "claims" / folder / f"{name}.toml") for folder in ("slips", "published"))
    assert check(slip, problem, **options).verdict == "refuted"
    assert check(theorem, problem, **options).verdict == "holds"


def test_samples_establish_nothing_from_constants_that_hold_only_on_a_ball():
    keys = {"method": "adam", "order": "rr", "assume": ["smooth", "bounded-gradient"], "bound": "1e9*G**2"}
    result = check(make_claim(SMOOTH | keys), "quadratic", epochs=3, eta="1e-3")
    assert (result.verdict, result.evidence) == ("survived", "sampled") and "no limit is proven" in result.note


@pytest.mark.parametrize(
    ("quantity", "bound", "verdict"),
    [
        ("last-gap", "9", "holds"),
        ("last-gap", "1/100", "inconclusive"),
        ("last-dist-sq", "9", "inapplicable"),
        ("F(w(T))", "9 - F_star", "inapplicable"),
    ],
)
def test_an_unknown_least_value_only_bounds_the_gap(quantity, bound, verdict):
    claim = make_claim({"method": "sgd", "order": "ig", "quantity": quantity, "bound": bound})
    result = check(claim, "logistic:n=4,d=2", epochs=3)
    assert result.verdict == verdict and result.claim is claim
    assert verdict == "inapplicable" or (
        "F* is not known" in result.note and result.value == pytest.approx(0.5175, 1e-3)
    )
