"""What sampled runs may establish, and what they may not."""

import json
import subprocess
import sys
from fractions import Fraction
from unittest.mock import patch

import numpy as np
import pytest

from shufflecheck import check, replay
from shufflecheck.checks.sampled import sampled
from shufflecheck.checks.sampled_counterexample import refute_by_sampling, why_not_sampled
from shufflecheck.engines.sides import sides
from shufflecheck.kernel.counterexample import confirm
from shufflecheck.kernel.counterexample_file import counterexample_text
from shufflecheck.library.claims import make_claim
from shufflecheck.resolver import Policy, resolve
from shufflecheck_problems import Logistic, Piecewise
from shufflecheck_problems.errors import InvalidEvidence
from shufflecheck_problems.kinked import Kinked

NOISY = Piecewise([[1, 2], [1, 2]], [1, -1], 0, knots=[0], counts=[5, 5])
RARE = Piecewise([[1, 1], [4, 4.0001]], [0, 0], 1, knots=[1e60])


def setting_for(problem, bound, quantity="last-dist-sq", values=None, **keys):
    keys = {"method": "sgd", "order": "iid", "assume": ["smooth", "convex"], **keys}
    claim = make_claim({"quantity": quantity, "bound": bound, **keys})
    constants = {name: problem.best_constants(claim.assume)[name] or 1 for name in claim.constants if name != "R"}
    constants |= {"R": problem.best_constants()["R"]} if "R" in claim.constants else {}
    given = {"n": problem.n, "T": 30, "eta": Fraction(1, 2), **constants, **(values or {})}
    return resolve(claim, Policy(given=given)).setting


def outcome(problem, setting, **options):
    return sampled(problem, setting, seed=0, refutable=True, **options).outcome


def test_a_rare_path_keeps_a_sampled_mean_from_holding():
    """One path in 2⁴⁰ ends at 3⁴⁰, and all others at 0. So the mean is 4.5⁴⁰."""
    setting = setting_for(RARE, "R**2", values={"T": 20, "eta": 2})
    evidence = sampled(RARE, setting, seed=0, refutable=True)
    assert (evidence.value, evidence.outcome) == (0, "survived")
    assert check(setting.claim, RARE, epochs=20, eta=2).verdict != "holds"


def test_a_proven_range_lets_a_sampled_mean_hold():
    assert outcome(NOISY, setting_for(NOISY, "1/5")) == "holds"
    assert outcome(NOISY, setting_for(NOISY, "1/5", method="smg")) == "survived"
    assert outcome(NOISY, setting_for(NOISY, "1/500")) == "refuted"


@pytest.mark.parametrize(
    ("quantity", "bound", "keys", "reason"),
    [
        ("dot(w(T), w(1))*1000 + 1", "0", {"method": "smg"}, "no limit is proven"),
        ("last-dist-sq", "norm(w(T - 1))**2/100", {"method": "smg"}, "no limit is proven"),
        ("Min(Expect(norm(w(t))**2), (t, 1, T))", "0", {}, "Expect"),
        ("last-dist-sq", "0", {"assume": ["smooth", "convex", "norm(w(t)) <= 9"]}, "every path"),
        ("Abs(ceiling(norm(3*(w(T) + w(1)) - 3*w(1) - 3*w(T))))", "0", {}, "a side rounds"),
        ("last-dist-sq", "0", {"order": "ig"}, "not random"),
        ("last-dist-sq", "0", {"method": {"step": ["w = floor(100*(w - lr*grad(w)))/100"]}}, "rounds its state"),
    ],
)
def test_what_cannot_be_justified_is_refused(quantity, bound, keys, reason):
    setting = setting_for(NOISY, bound, quantity, **keys)
    assert reason in why_not_sampled(NOISY, setting)
    assert refute_by_sampling(NOISY, setting, attempt=1) is None


def test_a_random_bound_with_a_proven_limit_can_be_refuted():
    setting = setting_for(NOISY, "norm(w(T - 1))**2/1000 - 1/100", "norm(w(T))**2 - 1/100")
    assert refute_by_sampling(NOISY, setting, attempt=1).ratio == np.inf


def test_a_kink_and_an_unknown_least_value_are_refused():
    kinked = Kinked([[0, 0]] * 2, [1, 1], 1, knots=[0], jumps=[[2], [2]])
    assert "kink" in why_not_sampled(kinked, setting_for(kinked, "0", assume=["convex"]))
    data = Logistic([[1.0], [2.0]], [1, -1])
    assert "least value" in why_not_sampled(data, setting_for(data, "1/100", "last-gap", assume=["smooth"]))


def test_rounding_refutes_nothing():
    """Both components have their minimiser at 1/3, which no float is."""
    problem = Piecewise([[3], [6]], [-1, -2], 1)
    setting = setting_for(problem, "(1 - lr)**(n*T)*R**2", values={"T": 1000, "eta": Fraction(1, 100)})
    for eta in (Fraction(1, 10), Fraction(1, 7)):
        stalled = setting.with_values(eta=eta)
        found = sides(problem, stalled, range(64))
        assert found.quantity.mean() > 1e6 * found.bound.mean()
        assert refute_by_sampling(problem, stalled, attempt=1) is None


def test_a_run_that_only_rounding_moves_refutes_nothing():
    """The start is the minimiser, so the true run stays there. The step is too long, so floats fall into a cycle."""
    for start in (Fraction(1, 3), Fraction(2, 7), Fraction(3, 11), Fraction(5, 13)):
        problem = Piecewise([[0, 7, 0]] * 2, [-7 * start] * 2, start, knots=[start - 1, start + 1])
        setting = setting_for(problem, "1/100", "Max(norm(w(t) - w_star), (t, 0, T))", {"T": 100, "eta": 1})
        assert refute_by_sampling(problem, setting, attempt=1) is None


UNEVEN = Piecewise([[1, 2], [3, 1], [1, 1]], [1, -1, "0.3"], "0.7", knots=[0], counts=[5, 3, 4])
FLAT = Piecewise([["0.1", 0], ["0.2", 0], [1, 0]], ["0.1", "0.2", "-0.3"], 99, knots=[0], counts=[4, 4, 4])
SETTLING = Piecewise([[1, 2], [2, 1]], [0, 0], "0.7", knots=[0], counts=[5, 5])


@pytest.mark.parametrize(
    ("problem", "zero"),
    [
        (UNEVEN, "norm(Sum(w(t) - w(t - 1), (t, 1, T)) - w(T) + w(0))"),
        (UNEVEN, "norm(grad_F(w(T)) - Mean(grad_f(j, w(T)), (j, 1, n)))"),
        (UNEVEN, "Abs(norm(w(T) - w(1))**2 - norm(w(T))**2 + 2*dot(w(T), w(1)) - norm(w(1))**2)"),
        (SETTLING, "Abs(norm(w(T))**2 + 1 - 1 - norm(w(T))**2)"),
        (FLAT, "norm(Mean(grad_f(j, w(T)), (j, 1, n)))"),
    ],
)
def test_the_rounding_of_terms_that_cancel_refutes_nothing(problem, zero):
    setting = setting_for(problem, "0", zero, order="rr")
    assert sides(problem, setting, range(64)).quantity.max() > 0
    assert outcome(problem, setting) != "refuted"
    assert outcome(problem, setting_for(problem, "0", f"{zero} + 1e-7", order="rr")) == "refuted"


def test_a_lemma_is_tested_at_its_worst_t():
    setting = setting_for(NOISY, "(t - 20)**2 + 1/500", "norm(w(t))**2")
    evidence = sampled(NOISY, setting, seed=0, refutable=True, ticks=range(31))
    assert (evidence.outcome, evidence.t) == ("refuted", 20)
    assert outcome(NOISY, setting_for(NOISY, "9", "norm(w(t))**2"), ticks=range(31)) == "survived"


@pytest.fixture(scope="module")
def stored():
    return json.loads(refute_by_sampling(NOISY, setting_for(NOISY, "1/500"), attempt=2).file_text())


def replayed(data, folder):
    (folder / "found.json").write_text(json.dumps(data))
    return replay(folder / "found.json")


def test_a_sampled_counterexample_replays_and_says_that_it_is_sampled(stored, tmp_path):
    result = replayed(stored, tmp_path)
    assert result.as_json()["evidence"] == "sampled" and result.as_json()["level"] == pytest.approx(1e-12 / 6, abs=0)
    assert result.ratio == stored["found"]["ratio"] > 5
    assert "sampled" in str(result)


@pytest.mark.parametrize(
    ("key", "change", "reason"),
    [
        ("runs", 3, "3 runs do not show"),
        ("attempt", 0, "attempt"),
        ("claim", {"bound": "1/5"}, "do not show"),
        ("claim", {"require": ["eta < 1/4"]}, "requirement"),
        ("values", {"L": "1"}, "L"),
        ("values", {"T": "1000000000000"}, "would take more"),
    ],
)
def test_a_sampled_file_that_was_changed_does_not_replay(stored, key, change, reason, tmp_path):
    changed = stored | {key: stored[key] | change if isinstance(change, dict) else change}
    with pytest.raises(InvalidEvidence, match=reason):
        replayed(changed, tmp_path)


def test_the_prose_of_a_sampled_file_may_be_edited(stored, tmp_path):
    edited = stored | {"name": "other", "claim": stored["claim"] | {"title": "Other", "about": "Other."}}
    assert replayed(edited, tmp_path).ratio == stored["found"]["ratio"]


def test_no_instance_can_be_fitted_to_the_draws_of_an_attempt():
    """The claim is true. Eight components in a million move the start, and they lie where eight runs have drawn."""
    n = 10**6
    step = {"values": {"T": 1, "eta": n // 2, "sigma_star": Fraction(3, 1000)}, "clock": "steps"}
    alike, picked = Piecewise([[1]], [0], 0, counts=[n]), []
    for run in range(1, 9):
        with patch("shufflecheck.checks.sampled_counterexample._FIRST_RUNS", run):
            mean = refute_by_sampling(alike, setting_for(alike, "0", "Abs(pick(0, 1))", **step), attempt=1).value
        picked.append(round(mean * run) - sum(picked))
    ends = sorted([0, *picked, *(pick - 1 for pick in picked), n])
    fitted = Piecewise([[1]] * 17, [0, 1, 0, -1] * 4 + [0], 0, counts=np.diff(ends).tolist())
    setting = setting_for(fitted, "2*lr**2*(sigma_star**2 + L**2*R**2)", "norm(w(1) - w(0))**2", **step)
    assert why_not_sampled(fitted, setting) is None
    assert refute_by_sampling(fitted, setting, attempt=1) is None


def test_a_file_whose_spelled_steps_are_all_zero_does_not_replay(tmp_path):
    setting = setting_for(NOISY, "0", "1", values={"T": 1}, schedule="any")
    data = json.loads(counterexample_text(confirm(NOISY, setting))) | {"schedule": "spelled", "weights": ["0"]}
    data["claim"]["bound"] = "ceiling(eta(1))"
    with pytest.raises(InvalidEvidence, match="every step is 0"):
        replayed(data, tmp_path)


def test_replaying_an_exact_counterexample_loads_no_sampling(tmp_path):
    problem = Piecewise([[1], [1]], [1, -1], 0)
    (tmp_path / "exact.json").write_text(
        counterexample_text(confirm(problem, setting_for(problem, "0", values={"T": 1})))
    )
    code = "import sys, shufflecheck; shufflecheck.replay('exact.json'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "shufflecheck.kernel.counterexample" in loaded.stdout
    assert "sampl" not in loaded.stdout and "numba" not in loaded.stdout
