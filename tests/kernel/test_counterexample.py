"""Each bad file differs from a good one in one respect, which one guard alone stops."""

import json
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import pytest
from flint import arb, fmpq

from shufflecheck import replay
from shufflecheck.kernel import counterexample
from shufflecheck.kernel.counterexample import Comparison, Evidence, compare, decide
from shufflecheck.kernel.counterexample_file import counterexample_text, read_instance, replay_counterexample
from shufflecheck_problems.errors import InvalidEvidence, Unsupported

V1 = Path(__file__).parents[1] / "stored" / "v1"
CLAIM = {
    "method": "sgd",
    "order": "fixed",
    "assume": ["smooth", "strongly-convex"],
    "require": ["eta <= n/L"],
    "quantity": "last-dist-sq",
    "bound": "R**2 + sigma_star**2/(10*L**2)",
}
VALUES = {"n": "2", "T": "2", "eta": "2", "L": "1", "mu": "1", "R": "0", "sigma_star": "1"}
PROBLEM = {"family": "piecewise", "counts": [1, 1], "slopes": [["1"], ["1"]], "offsets": ["1", "-1"], "start": "0"}


def stored(claim=(), values=(), **changes):
    """Each step jumps to its component's minimiser, so the run ends at 1, and the bound is 1/10."""
    return {
        "format": "shufflecheck-counterexample",
        "version": 2,
        "name": "small",
        "claim": CLAIM | dict(claim),
        "problem": PROBLEM,
        "values": {name: value for name, value in (VALUES | dict(values)).items() if value is not None},
        "schedule": "constant",
        "order": "ig",
        "engine": "rationals",
        "bits": 192,
    } | changes


def test_a_good_file_replays_and_is_written_as_it_was_read():
    instance = replay_counterexample(stored())
    assert (instance.comparison.value, instance.comparison.bound) == (1, fmpq(1, 10))
    again = json.loads(counterexample_text(instance))
    assert again["found"] == {"value": 1.0, "bound": 0.1, "ratio": pytest.approx(10)}
    assert {key: again[key] for key in ("version", "values", "engine", "bits")} == {
        "version": 2,
        "values": VALUES,
        "engine": "rationals",
        "bits": 192,
    }
    assert replay_counterexample(again).refutes


BAD = {
    "a constant that is not valid": (stored(values={"sigma_star": "0.5"}), "sigma_star = 0.5 is not certified"),
    "a constant that is left out": (stored(values={"mu": None}), "no value is given for mu"),
    "a value for no parameter": (stored(values={"G": "1"}), "only for"),
    "another order in each epoch": (stored(order="given", cycle=[[[1, 2], [0, 1]], [[0, 2]]]), "not of the claim's"),
    "a random order": (stored(order="so"), "not of the claim's kind"),
    "file order for a random one": (stored({"order": "rr"}), "not of the claim's kind"),
    "steps of another schedule": (stored(schedule="given", weights=["1", "1"]), "not of the claim's kind"),
    "a step just too long": (stored(values={"eta": "2.00000000000000000000001"}), "eta <= n/L is not met"),
    "a strict requirement at its edge": (stored({"require": ["eta < n/L"]}), "eta < n/L is not met"),
    "a requirement that fails at one tick": (stored({"require": ["eta(t)*t <= 3"]}), "is not met"),
    "another n": (stored(values={"n": "4"}), "n = 2 components"),
    "another dimension": (stored({"require": ["d >= 2"]}, {"d": "2"}), "dimension d = 1"),
    "a value that equals its bound": (stored({"bound": "1"}), "is not above"),
    "a bound that does not exist": (stored({"bound": "-1/R"}), "is not above"),
    "a run that breaks an assumption": (stored({"assume": [*CLAIM["assume"], "norm(w(t)) <= 1/2"]}), "every path"),
    "a component that does not exist": (stored(order="given", cycle=[[[0, 3]]]), "do not exist"),
    "an epoch of no components": (stored(order="given", cycle=[[]]), "do not exist"),
    "a component twice": (stored(order="given", cycle=[[[1, 2], [1, 2]]]), "permutation"),
    "a precision without end": (stored(bits=10**9), "bits"),
    "a run without end": (stored(values={"T": "1e12"}), "limited"),
}


@pytest.mark.parametrize("fault", BAD)
def test_a_bad_file_is_refused(fault):
    data, reason = BAD[fault]
    with pytest.raises(InvalidEvidence, match=reason):
        replay_counterexample(data)


@pytest.mark.parametrize(
    ("assumption", "holds"),
    [
        ("norm(w(t)) <= 1", True),
        ("norm(w(t + 1) - w(t)) <= 1", True),
        ("norm(w(t, 1) - w(t)) <= 1", False),
        ("norm(w(t))*t <= 1", False),
        ("norm(w(t) - w(1)) <= 0", False),
        ("norm(grad_f(j, w(t))) <= 2", True),
        ("dot(grad_f(j, w(T)), w(T)) >= 1", False),
        ("dot(grad_f(j, w(T)), w(T)) <= 1", False),
        ("norm(w(t + 5)) <= 1", False),
        ("dot(w, w(t)) <= 1", False),
    ],
)
@pytest.mark.parametrize("engine", ["rationals", "moments"])
def test_an_assumption_about_the_run_is_tested_at_every_tick_and_component(assumption, holds, engine):
    data = stored({"assume": [*CLAIM["assume"], assumption], "quantity": "norm(w(1))**2"}, engine=engine)
    if holds and engine == "rationals":
        assert replay_counterexample(data).refutes
    else:
        with pytest.raises(InvalidEvidence):
            replay_counterexample(data)


def test_balls_that_overlap_decide_nothing():
    evidence = Evidence("paths", 192)
    overlapping = Comparison(arb(1.1, 0.2), fmpq(1), evidence)
    assert not (overlapping.above or overlapping.within or overlapping.sharp or overlapping.tight)
    assert not Comparison(fmpq(1), arb("-inf"), evidence).above
    assert not Comparison(fmpq(1), arb("inf"), evidence).within
    assert Comparison(fmpq(1), fmpq(0), evidence).ratio == float("inf")


def test_a_tie_is_decided_in_rationals():
    problem, setting, _ = read_instance(stored({"bound": "1/81"}, {"eta": "2/3", "T": "1"}))
    comparison = decide(problem, setting)
    assert (comparison.within, comparison.evidence.engine) == (True, "rationals")
    assert setting.values["eta"] == Fraction(2, 3)


@pytest.mark.parametrize("name", ["adam-beta", "ahead", "eta-product", "let-lam"])
def test_a_wrong_verdict_of_the_first_release_is_reported(name):
    with pytest.raises(InvalidEvidence, match="not a counterexample"):
        replay(V1 / "wrong" / f"{name}.counterexample.json")


def test_replay_prints_the_claim_and_every_value_and_loads_only_trusted_code(tmp_path):
    (path := tmp_path / "small.json").write_text(json.dumps(stored()))
    code = f"import sys, shufflecheck; print(shufflecheck.replay({str(path)!r})); print(*sys.modules)"
    *text, modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.splitlines()
    assert all(line in "\n".join(text) for line in ("require: eta <= n/L", CLAIM["bound"], "eta = 2", "sigma_star = 1"))
    untrusted = ("sympy", "scipy", "numba", "shufflecheck.search", "shufflecheck.checks", "shufflecheck.engines")
    assert not [name for name in modules.split() if name.startswith(untrusted)]


@pytest.mark.parametrize("name", ["order-rr", "gamma", "users-method"])
def test_a_counterexample_of_the_first_release_replays_with_its_value(name):
    data = json.loads((V1 / "counterexamples" / f"{name}.json").read_text(encoding="utf-8"))
    assert float(replay_counterexample(data).comparison.value) == pytest.approx(data["found"]["value"])


def test_an_assumption_may_not_speak_of_both_the_run_and_every_point():
    with pytest.raises(InvalidEvidence, match="both of the run and of every point"):
        replay_counterexample(stored({"assume": [*CLAIM["assume"], "dot(w, w(t)) <= 1"]}))


def test_only_the_engine_of_rationals_gives_a_rational():
    problem, setting, _ = read_instance(stored())
    assert isinstance(compare(problem, setting, Evidence("paths", 192)).value, arb)
    assert isinstance(compare(problem, setting, Evidence("rationals", 192)).value, fmpq)


@pytest.mark.parametrize(
    ("value", "bound", "sharp"),
    [
        (arb(100, 0.9e-7), arb(1), True),
        (arb(100, 1.1e-7), arb(1), False),
        (arb(100), arb(1000, 90), True),
        (arb(100), arb(1000, 110), False),
        (arb(0, 0.9e-16), arb(100), True),
        (arb(0, 1.1e-16), arb(100), False),
        (arb(0), arb(0), True),
    ],
)
def test_a_value_is_sharp_if_it_has_nine_digits_or_is_negligible_beside_its_bound(value, bound, sharp):
    assert Comparison(value, bound, Evidence("paths", 192)).sharp is sharp


@pytest.mark.parametrize(
    ("value", "bound", "tight"),
    [
        (arb(100, 0.4e-58), arb(100, 0.4e-58), True),
        (arb(100, 0.6e-58), arb(100, 0.6e-58), False),
        (arb(0, 1e-161), arb(0), True),
        (arb(101), arb(100), False),
        (arb(99), arb(100), False),
    ],
)
def test_a_comparison_is_tight_if_sixty_digits_do_not_decide_it(value, bound, tight):
    assert Comparison(value, bound, Evidence("paths", 192)).tight is tight


UNDECIDED, ROUGHLY_ABOVE, ROUGHLY_WITHIN, TIED = arb(1, 0.5), arb(3, 0.5), arb(0, 0.5), arb(1, 1e-70)


@pytest.mark.parametrize(
    ("values", "chosen", "tried"),
    [
        ([arb(2), arb(2), arb(2)], 0, [0]),
        ([UNDECIDED, arb(0), arb(0)], 1, [0, 1]),
        ([UNDECIDED, ROUGHLY_ABOVE, UNDECIDED], 1, [0, 1, 2]),
        ([ROUGHLY_WITHIN, UNDECIDED, UNDECIDED], 0, [0, 1, 2]),
        ([TIED, TIED, arb(1)], 2, [0, 2]),
        ([None, None, arb(2)], 2, [0, 2]),
    ],
)
def test_attempts_end_at_a_sharp_decision_and_never_lose_a_rough_one(values, chosen, tried, monkeypatch):
    """The bound is 1, and None stands for an engine that refuses."""
    attempts, made = [Evidence("paths", 192), Evidence("paths", 768), Evidence("rationals", 192)], []

    def scripted(problem, setting, evidence):
        made.append(attempts.index(evidence))
        if values[made[-1]] is None:
            raise Unsupported("refused")
        return Comparison(values[made[-1]], fmpq(1), evidence)

    monkeypatch.setattr(counterexample, "compare", scripted)
    assert decide(None, None, attempts).evidence == attempts[chosen]
    assert made == tried
