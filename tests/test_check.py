"""`check` gives each verdict when it should, and `refuted` only then."""

from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings

from shufflecheck import InputError, Method, Schedule, check, load_claim, load_problem, make_claim, run
from shufflecheck.library import THEOREMS
from shufflecheck_problems import Custom, Piecewise, Quadratic, strategies

CLAIMS = Path(__file__).parent / "claims"
NO_NOISE = load_claim("smg-2").edited(bound="4*Delta/((1 - beta)*S1)")


def scaled(name, factor):
    claim = load_claim(name)
    return claim.edited(bound=f"({claim.text.bound})*{factor}")


@pytest.mark.parametrize("name", THEOREMS)
def test_the_theorems_hold_on_generated_problems(name):
    @given(strategies.games(max_n=4) if load_claim(name).game else strategies.minimisation_problems(max_n=3))
    @settings(max_examples=12)
    def holds(problem):
        result = check(name, problem, epochs=20)
        assert result.verdict in ("holds", "survived") or "assumption" in result.note, result

    holds()


@pytest.mark.parametrize(
    ("name", "problem", "evidence"),
    [
        ("smg-1", "quadratic-indefinite:n=3", "exact"),
        ("smg-2", "quadratic", "exact"),
        ("smg-2", "cosine", "sampled"),
        ("smg-3", "logistic:n=4,d=2", "exact"),
        ("sgda-1", "game-singular", "exact"),
        ("sgda-2", "game", "exact"),
        ("sgda-1", "game-nonconvex", "sampled"),
    ],
)
def test_the_verdict_turns_where_the_bound_crosses_the_value(name, problem, evidence):
    options = {"epochs": 10, "set": {"Theta": check(name, problem, epochs=10).parameters.get("Theta")}}
    ratio, margin = check(name, problem, **options).ratio, 1e-4 if evidence == "exact" else 0.05
    above, below = (check(scaled(name, ratio * (1 + sign * margin)), problem, **options) for sign in (1, -1))
    assert above.verdict in ("holds", "survived")
    assert (below.verdict, below.evidence) == ("refuted", evidence)


def test_the_value_is_the_step_weighted_mean():
    claim = make_claim({"method": "sgd", "order": "ig", "schedule": "any", "quantity": "mean-grad-sq", "bound": "9"})
    result = check(claim, Quadratic([[1.0]], [[0.0]], [2.0]), epochs=3, schedule=Schedule.given([0.5, 0.25, 0]))
    assert result.value == pytest.approx((0.5 * 4 + 0.25 * 1) / 0.75)


@pytest.mark.parametrize("L", [1.0, 3.0, 0.1, 1 / 3, 1e-7])
def test_a_tight_bound_is_never_refuted(L):
    result = check(CLAIMS / "true" / "gd-nonconvex-tight.toml", Quadratic([[L]], [[0.0]], [0.7]))
    assert result.verdict == "holds" and result.ratio == pytest.approx(1, abs=1e-5)


def test_a_violation_far_below_float64_is_still_found():
    problem = Quadratic([[1.0]], [[0.0]], [1.0])
    assert check(scaled(CLAIMS / "true" / "gd-nonconvex-tight.toml", "(1 - 1e-25)"), problem).verdict == "refuted"


def test_stalling_in_float64_is_not_a_violation():
    problem = Piecewise([[1, 2]], [-0.3], 5, knots=[0.1])
    assert check(CLAIMS / "true" / "gd-strongly-convex-tight.toml", problem, epochs=400).verdict == "holds"


@pytest.mark.parametrize(
    ("claim", "problem", "options", "reason"),
    [
        ("smg-1", "quadratic", {"eta": 1}, "eta(1) <="),
        ("smg-1", "quadratic", {"set": {"L": 0.5}}, "not certified"),
        ("smg-1", "quadratic-indefinite", {"set": {"Theta": 0}}, "no sigma is finite"),
        ("smg-1", "quadratic", {"schedule": Schedule.given([0.01, 0.02]), "epochs": 2}, "nonincreasing"),
        ("smg-1", "game", {}, "minimisation"),
        ("smg-3", "nonconvex-pl", {}, "bounded-gradient"),
        ("sgda-2", "game-nonconvex", {}, "primal-pl"),
        ("sgda-1", "game", {"ratio": 10}, "r >="),
    ],
)
def test_inapplicable_names_what_is_not_met(claim, problem, options, reason):
    result = check(claim, problem, **options)
    assert result.verdict == "inapplicable" and reason in result.note


def test_any_order_is_searched_not_assumed_to_be_file_order():
    alternating = Quadratic([[1.0]], [[1.0], [-1.0]] * 2000, [0.0])
    assert check(load_claim("smg-2").edited(order="ig"), alternating).verdict == "holds"
    assert check(load_claim("smg-2").edited(order="any"), alternating).verdict == "refuted"
    assert check("smg-1", alternating).verdict == "survived"


def test_theta_is_the_point_of_the_curve_with_the_smallest_bound():
    best = check("smg-2", "quadratic-indefinite:n=4")
    for factor in (Fraction(3, 4), Fraction(3, 2), 10):
        other = check("smg-2", "quadratic-indefinite:n=4", set={"Theta": best.parameters["Theta"] * factor})
        assert other.verdict == "inapplicable" or other.bound > best.bound


def test_only_certified_constants_refute():
    basis = np.linalg.qr(np.random.default_rng(0).normal(size=(3, 3)))[0]
    A = basis * [0, 1, 2] @ basis.T
    rounded = Quadratic(A, [A[0], -A[0]], np.zeros(3))
    declared = Custom(lambda i, w: w + (-1) ** i, n=2, start=[0.0], constants={"L": 1, "Delta": 0, "sigma": 1})
    assert check(NO_NOISE, Piecewise([[1], [1]], [1, -1], 0), epochs=3).verdict == "refuted"
    for claim, problem, reason in (
        (NO_NOISE, rounded, "rank tolerance"),
        (NO_NOISE, declared, "declared"),
        (scaled("smg-3", 1e-9), "quadratic", "ball"),
    ):
        result = check(claim, problem, epochs=3)
        assert result.verdict == "inconclusive" and reason in result.note


def test_a_run_must_stay_in_its_ball():
    assert "stayed within" in check("sgda-1", "game-differing").note
    diverging = load_claim("smg-3").edited(require=[])
    assert check(diverging, "quadratic", eta=500, epochs=300).verdict == "inapplicable"


@pytest.mark.parametrize("problem", ["quadratic", "nonconvex-pl"])
def test_divergence_refutes_and_has_no_ratio(problem):
    result = check(load_claim("smg-2").edited(require=[]), problem, eta=400, epochs=300)
    assert result.verdict == "refuted" and result.as_json()["ratio"] is None


def test_more_seeds_are_drawn_only_when_the_bound_is_near():
    problem = load_problem("cosine", start=0)
    far = check("smg-2", problem, set={"Theta": 0})
    near = check(scaled("smg-2", far.ratio * 1.03), problem, set={"Theta": 0})
    assert near.seeds > far.seeds and far.interval[0] < far.value < far.interval[1]


class Normalised(Method):
    name = "normalised"

    def step(self, s, grad, p):
        g = grad(s.w)
        return s.replace(w=s.w - p.lr * g / np.sum(g * g) ** 0.5)


class WarmsUp(Method):
    name = "warms-up"

    def step(self, s, grad, p):
        return s.replace(w=s.w - (0.1 if p.k == 1 else 1) * p.lr * grad(s.w))


@pytest.mark.parametrize(("method", "expected"), [(Normalised(), 16.0), (WarmsUp(), 20.25)])
def test_a_method_that_is_not_plain_arithmetic_runs_as_it_is_written(method, expected):
    problem = Quadratic(np.eye(2), [[0, 0]], [3, 4])
    claim = make_claim({"method": method.name, "order": "ig", "quantity": "last-grad-sq", "bound": "99"}, method=method)
    assert check(claim, problem, epochs=1, eta=1).value == pytest.approx(expected)
    assert run(problem, method=method, epochs=1, eta=1).grad_sq[1] == pytest.approx(expected)
    with pytest.raises(InputError, match="plain arithmetic"):
        run(problem, method=method, epochs=1, eta=1, engine="compiled")


@pytest.mark.parametrize("scale", [1e-60, 1e60])
def test_the_scale_of_a_problem_does_not_matter(scale):
    ratios = [check("smg-2", Quadratic([[s]], [[s], [-s]], [1.0])).ratio for s in (1.0, scale)]
    assert ratios[1] == pytest.approx(ratios[0], rel=1e-4)


def test_a_sum_of_no_vectors_has_the_norm_0():
    sides = {"quantity": "norm(Sum(grad_F(w(s)), (s, 0, t - 1)))**2", "bound": "(L*R*t)**2"}
    lemma = make_claim({"method": "sgd", "order": "ig", "assume": ["smooth", "convex"], **sides})
    assert check(lemma, Piecewise([[1]], [0], 1), epochs=3, eta="1/2").verdict == "holds"


def test_a_run_that_divides_0_by_0_is_said_to_have_no_value():
    method = {"step": "w = w - lr*grad(w)/norm(grad(w))"}
    keys = {"method": method, "order": "ig", "assume": ["convex"], "quantity": "last-dist-sq", "bound": "R**2"}
    result = check(make_claim(keys), Piecewise([[1]], [0], 1), epochs=3, eta=1)
    assert result.verdict == "inconclusive"
    assert "divides 0 by 0" in result.note


def test_a_step_too_small_to_be_chosen_is_not_called_impossible(tmp_path):
    (tmp_path / "huge").write_text("1 1:1e100\n-1 1:1\n")
    result = check("smg-2", load_problem(tmp_path / "huge"))
    assert result.verdict == "inapplicable"
    assert "by any values from 1e-140 to 1e+140" in str(result)
